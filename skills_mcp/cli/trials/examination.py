"""What `doctor` checks of one entry."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import chdir, suppress
from typing import TYPE_CHECKING

from skills_mcp.cli.entry_settings import Settings, settings_of
from skills_mcp.cli.host_flags import USUAL_NAME
from skills_mcp.cli.trials.findings import Ailment, Report
from skills_mcp.cli.trials.sources import Survey, guarded_sources, survey
from skills_mcp.format.credentials import form_to_paste
from skills_mcp.format.text import count
from skills_mcp.hosts import approvals, needs
from skills_mcp.hosts.editing.config import Config
from skills_mcp.hosts.entries import LocalEntry, is_turned_off
from skills_mcp.hosts.errors import BadEntry
from skills_mcp.hosts.machine import Machine
from skills_mcp.hosts.remote_entries import RemoteEntry, host_named_in, url_in
from skills_mcp.team.opening import team_file_among
from skills_mcp.transport.settings import is_for_a_network

if TYPE_CHECKING:
    from skills_mcp.cli.trials.servers import Visit

_RUN_CHECK = "Run skills-mcp check on the same sources."


class Examination:
    """One entry, for the length of its checks. A fault that leaves more to learn is no end."""

    def __init__(self, config: Config, name: str, config_path: str | None) -> None:
        self._config = config
        self._host = config.host
        self._name = name
        self._written = config.servers[name]
        self._config_path = config_path
        self._sources: Sequence[str] = ["SOURCE"]
        """As `install` must be given them to keep them."""
        self._report = Report()

    def run(self) -> Report:
        try:
            if is_turned_off(self._written):
                remedy = "Turn it on in the host, or in this file."
                raise Ailment("The entry is turned off.", remedy)
            if url_in(self._written):
                self._examine_remote(RemoteEntry.read(self._host, self._written))
            else:
                self._examine_local(LocalEntry.read(self._host, self._written))
        except BadEntry as error:
            self._report.failed(Ailment(str(error), "Correct the entry."))
        except Ailment as ailment:
            self._report.failed(ailment)
        return self._report

    def _install(self, *options: str) -> str:
        """The command that would write this entry anew."""
        words = ["skills-mcp", "install", self._host.name, *self._sources, *options]
        if self._name != USUAL_NAME:
            words += ["--name", self._name]
        if self._config_path:
            words += ["--config", self._config_path]
        if sys.platform == "win32":
            return subprocess.list2cmdline(words)
        return shlex.join(words)

    def _keep_sources(self, sources: Sequence[str]) -> None:
        """One with a secret in it cannot be shown, and would not work without."""
        self._sources = [one if form_to_paste(one) == one else "URL" for one in sources]

    # An entry that starts us

    def _examine_local(self, entry: LocalEntry) -> None:
        from skills_mcp.cli.trials.servers import launch  # mcp is slow to import

        variables = entry.variables_in(self._host)
        settings = self._settings_of(entry, variables)
        if settings is not None:
            self._keep_sources(settings_of(entry.arguments, {}).get("sources", ()))
            self._check_keys(settings.get("for_host"))
            self._check_transport(entry, settings)
        self._check_program(entry.program, variables.get("PATH", os.defpath))
        found = None
        if settings is not None and "replay" not in settings:
            found = self._check_sources(entry, variables)

        skill = found.skill_for_model if found else None
        visit = launch(entry, variables, skill, self._install())
        self._check_speed("Launched", visit.seconds, "Name a smaller folder, or fewer sources.")
        if visit.skills:
            self._check_load(visit)
        elif found and found.skipped and not found.failed:
            raise Ailment(f"It serves no skills. {found.skipped}", _RUN_CHECK)
        elif not found or not found.failed:
            remedy = "Make one with skills-mcp new NAME, or install another SOURCE."
            raise Ailment("It serves no skills.", remedy)

    def _settings_of(self, entry: LocalEntry, variables: dict[str, str]) -> Settings | None:
        """None if we cannot tell. It may start another version, so the launch will."""
        with suppress(BadEntry):
            return settings_of(entry.arguments, variables)
        return None

    def _check_transport(self, entry: LocalEntry, settings: Settings) -> None:
        what = f"It listens on a port, but {self._host.title} speaks to it over stdio."
        if is_for_a_network(settings):
            raise Ailment(what, "Take --transport out of the entry.")
        # A file that cannot be read is reported with the other sources.
        with suppress(ValueError, OSError), chdir(entry.working_folder):
            file = team_file_among(settings.get("sources", ()))
            if file and is_for_a_network({**file.serve, **settings}):
                raise Ailment(what, f"Run: {self._install()}")

    def _check_program(self, program: str, path: str) -> None:
        found = shutil.which(program, path=path)
        if not found or not os.path.isabs(found):
            fault = "is not an absolute path"
            if os.path.isabs(program):
                fault = "does not exist or cannot be run"
            raise Ailment(
                f"The command {program} {fault}. Hosts may start it anywhere, without your PATH.",
                f"Run: {self._install()}",
            )
        folder = Machine().guarded_folder_of(found)
        if folder and self._host.may_be_denied_folders:
            what = f"The command is in {folder.name}, which macOS may keep from {self._host.title}."
            self._report.failed(Ailment(what, f"To give it a copy, run: {self._install()}"))

    def _check_sources(self, entry: LocalEntry, variables: dict[str, str]) -> Survey:
        found = survey(entry, variables)
        for ailment in (*found.failed, *found.out_of_reach):
            self._report.failed(ailment)
        for doubt in guarded_sources(self._host, found):
            self._report.note(doubt.what, doubt.remedy)
        for problem in found.unused_globs:
            self._report.note(problem.message, problem.fix)
        return found

    # An entry that names a URL

    def _examine_remote(self, entry: RemoteEntry) -> None:
        from skills_mcp.cli.trials.servers import Obstacle, Unreached, reach

        self._keep_sources([entry.url.removesuffix(f"?for={self._host.name}")])
        try:
            headers = entry.headers(self._host, os.environ)
        except KeyError as missing:
            remedy = f"Set it here, and wherever {self._host.title} is started."
            raise Ailment(f"The entry needs {missing.args[0]}, which is not set.", remedy) from None
        self._check_keys(host_named_in(entry.url))
        # Such as ${input:token}, for which the host asks the user.
        known = {name: value for name, value in headers.items() if "${" not in value}
        try:
            visit = reach(entry, known)
        except Unreached as unreached:
            is_left_to_host = unreached.obstacle is Obstacle.TOKEN and known != headers
            if unreached.obstacle is not Obstacle.SIGN_IN and not is_left_to_host:
                raise
            self._report.passed("The server answers.")
            self._report.note(f"Only {self._host.title} can sign in, so no skill was loaded.")
            return
        self._check_speed("Connected", visit.seconds, "See what slows the server or the network.")
        if not visit.skills:
            raise Ailment("It serves no skills.", "Run skills-mcp check where the server runs.")
        self._check_load(visit)

    # Either

    def _check_keys(self, fitted_to: str | None) -> None:
        host = self._host
        again = f"Run: {self._install()}"
        if fitted_to != host.name:
            self._report.note(f"The server is not fitted to {host.title}.", again)
        for need in needs.unmet_needs(host, self._written):
            setting = f"{need.key} = {json.dumps(need.value)}"
            what = f"Without {setting}, {host.title} {need.why}."
            if need.key in self._written:  # install leaves the user's value
                self._report.failed(Ailment(what, "Set that in the entry."))
            elif need.is_vital:
                self._report.failed(Ailment(what, again))
            else:
                self._report.note(what, again)
        if host.wait_key and host.wait_key not in self._config.whole:
            what = f"Without {host.wait_key}, {host.title} often starts without the server."
            self._report.note(what, again)
        for tool in approvals.TOOLS:
            key = needs.key_that_hides(host, self._written, tool)
            if key:
                what = f"The entry's {key} keeps {tool} from the model."
                self._report.failed(Ailment(what, f"Take {key} out of the entry."))
                break
        if host.approval and approvals.can_be_given(host):
            if not approvals.is_given(self._config, self._name, self._written):
                remedy = f"To allow them, run: {self._install('--allow')}"
                self._report.note(host.approval.advice, remedy)

    def _check_speed(self, verb: str, seconds: float, to_speed_up: str) -> None:
        host = self._host
        self._report.passed(f"{verb} and shook hands in {seconds:.1f} s.")
        limit = needs.seconds_waited(self._config)
        if seconds <= limit:
            return
        if seconds > host.waits_seconds:
            remedy = to_speed_up
        elif host.wait_key in self._config.whole:
            remedy = f"Raise {host.wait_key} in this file."
        else:
            remedy = f"Run: {self._install()}"
        self._report.failed(Ailment(f"{host.title} waits only {limit:g} s for it.", remedy))

    def _check_load(self, visit: "Visit") -> None:
        listed = count(len(visit.skills), "skill")
        if visit.has_more:
            listed += " or more"
        self._report.passed(f"It lists {listed}.")
        if not visit.loaded:
            raise Ailment(visit.refusal, _RUN_CHECK)
        self._report.passed(f"Loaded {visit.loaded}.")
