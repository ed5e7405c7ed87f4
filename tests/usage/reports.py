"""The `usage` command, run in this process: a launch would cost half a second each time."""

import json
from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner

from skills_mcp.cli import commands


def usage(*arguments):
    words = ["usage", *map(str, arguments)]
    with ThreadPoolExecutor(1) as thread:  # the command has an event loop of its own
        return thread.submit(CliRunner().invoke, commands, words, catch_exceptions=False).result()


def report(*arguments):
    done = usage(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def loads(*arguments):
    return {one["id"] or one["name"]: one["loads"] for one in report(*arguments)["most_used"]}


def in_vain(*arguments):
    return {
        one["query"]: one["without_load"] for one in report(*arguments)["searches_without_load"]
    }
