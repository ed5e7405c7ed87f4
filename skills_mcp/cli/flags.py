"""Arguments and options that several commands take."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from skills_mcp.catalog.options import MIN_CATALOG_CHARS, MIN_PAGE_BYTES, Options
from skills_mcp.catalog.roster import Roster
from skills_mcp.cli.output import Failure
from skills_mcp.team.opening import open_roster

F = TypeVar("F", bound=Callable[..., Any])

_NO_LIMIT = 10**12


def split_variable(value: str) -> list[str]:
    """A variable holds several values with commas or line ends between them."""
    parts = [part.strip() for part in re.split("[,\n]", value)]
    return [part for part in parts if part]


class Listed(click.ParamType[str]):
    """Text that may be given many times."""

    name = "text"

    def split_envvar_value(self, rv: str) -> Sequence[str]:
        return split_variable(rv)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)


class Number(click.ParamType[float]):
    """A number in a range. click's own show as "x>=1" in the help, "integer range" in errors."""

    name = "number"

    def __init__(self, kind: type[float], least: float, most: float = _NO_LIMIT) -> None:
        self._kind = kind
        self._least = least
        self._most = most

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        complaint = f"{value} is not {self._described()}."
        try:
            number = self._kind(value)
        except ValueError:
            self.fail(complaint, param, ctx)
        if not self._least <= number <= self._most:
            self.fail(complaint, param, ctx)
        return number

    def _described(self) -> str:
        kind = "a number"
        if self._kind is int:
            kind = "a whole number"
        if self._most == _NO_LIMIT:
            return f"{kind} from {self._least} up"
        return f"{kind} from {self._least} to {self._most}"


class _Source(Listed):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[Any]:
        return click.Path().shell_complete(ctx, param, incomplete)


def variable_for(name: str) -> str:
    """SKILLS_MCP_PAGE_BYTES, for `--page-bytes` or `page_bytes`."""
    return "SKILLS_MCP_" + name.removeprefix("--").replace("-", "_").upper()


def setting(flag: str, *names: str, **details: Any) -> Callable[[F], F]:
    """An option that can also come from the variable of the same name."""
    if details.get("multiple"):
        details["type"] = Listed()
    return click.option(flag, *names, envvar=variable_for(flag), show_default=True, **details)


def _with_excluded_by_variable(
    ctx: click.Context, param: click.Parameter, globs: tuple[str, ...]
) -> tuple[str, ...]:
    """Exclusions add up: if the command line won, it would serve what the variable withholds."""
    from_variable = split_variable(os.environ.get(variable_for("exclude"), ""))
    return tuple(dict.fromkeys([*from_variable, *globs]))


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


sources = click.argument(
    "sources", nargs=-1, type=_Source(), envvar=variable_for("sources"), metavar="[SOURCE]..."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
selection = together(
    setting(
        "--include", multiple=True, metavar="GLOB", help="Only skills whose name or folder matches."
    ),
    setting(
        "--exclude",
        multiple=True,
        callback=_with_excluded_by_variable,
        metavar="GLOB",
        help="No skills whose name or folder matches.",
    ),
)
pin = setting(
    "--pin", multiple=True, metavar="GLOB", help="Skills that come first in a full catalog."
)
catalog = together(
    setting(
        "--catalog-chars",
        type=Number(int, MIN_CATALOG_CHARS),
        default=Options.catalog_chars,
        metavar="N",
        help="The catalog's budget.",
    ),
    pin,
)
page_bytes = setting(
    "--page-bytes",
    type=Number(int, MIN_PAGE_BYTES),
    default=Options.page_bytes,
    metavar="N",
    help="The most in one tool result.",
)
as_member = click.option(
    "--as", "groups", multiple=True, metavar="GROUP", help="What a member of just this group gets."
)


def chosen(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the running command's parameters that were not left at their defaults."""
    source_of = click.get_current_context().get_parameter_source
    return {name: given[name] for name in given if source_of(name) != ParameterSource.DEFAULT}


def opened(specs: Sequence[str], options: Options) -> Roster:
    try:
        return open_roster(specs, options)
    except ValueError as error:
        raise Failure(str(error)) from None
