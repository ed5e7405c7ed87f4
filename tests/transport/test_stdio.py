import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.harness import (
    ENVELOPE,
    HELLO,
    PROGRAM,
    Process,
    RawStdio,
    not_on_windows,
    request,
    run,
    skill,
    wait_for,
    without_folder,
    write,
)

LOAD = {"name": "load_skill", "arguments": {"name": "a"}}


@pytest.mark.parametrize("through", ["pipes", "files"])
def test_calls_in_flight_are_answered_at_the_end_of_input_and_only_protocol_is_printed(
    root, tmp_path, through
):
    skill(root, "a", "word " * 7000)
    write(root / "broken/SKILL.md", "")
    search = {"name": "search_skills", "arguments": {"query": "word"}}
    calls = [
        request("initialize", HELLO, 0),
        *(request("tools/call", LOAD, n) for n in range(1, 100)),
    ]
    sent = "\r\n".join(map(json.dumps, [*calls, request("tools/call", search, 100)])).encode()
    if through == "pipes":
        printed = subprocess.run(
            [*PROGRAM, "serve", root], input=sent, capture_output=True, check=True
        ).stdout
    else:
        with (
            write(tmp_path / "in", sent).open("rb") as source,
            (tmp_path / "out").open("wb") as output,
        ):
            subprocess.run([*PROGRAM, "serve", root], stdin=source, stdout=output, check=True)
        printed = (tmp_path / "out").read_bytes()
    replies = list(map(json.loads, printed.splitlines()))
    assert sorted(reply["id"] for reply in replies if "result" in reply) == list(range(101))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_the_server_even_while_its_client_does_not_read(root, number):
    skill(root, "a", files={"big.txt": "x" * 2_000_000})
    with RawStdio(root) as server:
        server.greet()
        for at in range(3):
            server.send(request("resources/read", {"uri": "skill://a/big.txt"}, at))
        server.process.stdout.read(1)
        server.process.send_signal(number)
        assert server.process.wait(5) == 0


@not_on_windows("Windows has neither signals nor the fork that the early scan needs")
def test_sigterm_during_the_launch_is_a_clean_exit(root):
    for number in range(3000):  # so that the early scan lasts long enough to be seen
        skill(root, f"s{number}")
    with RawStdio(root) as server:
        [scanner] = wait_for(lambda: psutil.Process(server.process.pid).children())
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(5) == 0
        wait_for(lambda: not scanner.is_running() or scanner.status() == psutil.STATUS_ZOMBIE)


def test_launch_imports_nothing_that_only_other_uses_need(root):
    skill(root, "a")
    with RawStdio(root, env={"PYTHONPROFILEIMPORTTIME": "1"}) as server:
        server.greet()
        assert "Do it." in server.tool("load_skill", name="a")
    imported = {line.rpartition("|")[2].strip() for line in server.log.splitlines()}
    assert "mcp" in imported
    assert imported.isdisjoint({"uvicorn.config", "rich", "jwt", "tomlkit", "markdown_it"})


def test_bad_lines_are_refused_and_the_session_goes_on(root):
    skill(root, "a")
    with RawStdio(root) as server:
        server.greet()
        too_long = json.dumps(request("ping", {"x": "x" * 9_000_000}, 7)).encode()
        lone_surrogate = json.dumps(
            {"params": {"id": 7, "x": "\ud800"}, "method": "ping", "id": 8, "jsonrpc": "2.0"}
        ).encode()
        for line, number, code in (
            (b"\xff{", None, -32700),
            (b"[]", None, -32600),
            (too_long, 7, -32600),
            (lone_surrogate, 8, -32700),
        ):
            server.send(line)
            reply = server.receive()
            assert (reply["id"], reply["error"]["code"]) == (number, code)
        assert "Do it." in server.tool("load_skill", name="a", arguments='{"x": "\\ud800"}')


def test_handshake_is_accepted_after_discovery_and_default_folders_are_served(home):
    skill(home, ".agents/skills/a")
    with RawStdio() as server:
        discovered = server.ask("server/discover", {"_meta": ENVELOPE})["result"]
        assert server.greet()["instructions"] == discovered["instructions"]
        assert without_folder(server.tool("load_skill", name="a")) == "Do it."


def test_live_listing_tells_an_open_session(home):
    root = skill(home, "mine/a").parent
    with RawStdio("~/mine", "--live-listing") as server:
        assert server.greet()["capabilities"]["tools"] == {"listChanged": True}
        server.ask("ping")
        skill(root, "b")
        told = {server.receive()["method"] for _ in range(3)}
        assert told == {
            f"notifications/{kind}/list_changed" for kind in ("tools", "prompts", "resources")
        }
        assert "- b:" in server.ask("tools/list")["result"]["tools"][0]["description"]


def test_log_sums_up_problems_in_a_few_lines_of_plain_text(root):
    for number in range(50):
        write(root / f"bad\x1b[31m{number}/SKILL.md", "")
        skill(root, f"odd{number}", description="Use when: asked")
    with RawStdio(root) as server:
        wait_for(lambda: "47 more" in server.log)
    assert "50 repaired, 50 skipped" in server.log
    assert len(server.log.splitlines()) == 5
    assert "\x1b" not in server.log


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["--transport", "http"], "needs a SOURCE"),
        ([".", "--transport", "http", "--host", "0.0.0.0"], "--public"),
        ([".", "--transport", "sse", "--allow-host", "skills.example.com"], "--public"),
        ([".", "--transport", "http", "--token-file", "nowhere"], "No such file"),
    ],
)
def test_bad_start_is_one_line_and_a_failure(root, arguments, reason):
    done = run("serve", *arguments, cwd=root)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert reason in done.stderr


SOURCE_WITH_A_CHILD = """
import asyncio, subprocess, sys
from skills_mcp import Entry, serve

class Source:
    async def list(self):
        return [Entry("a", "A.")]

    async def load(self, entry):
        child = "import sys; print('Noise.'); sys.exit(len(sys.stdin.read()))"
        print("More noise.", flush=True)
        taken = await asyncio.to_thread(subprocess.call, [sys.executable, "-c", child])
        return f"The child took {taken} characters, and this took {len(sys.stdin.read())}."

serve(Source())
"""


def test_source_and_its_child_get_neither_the_input_nor_the_output(tmp_path):
    script = write(tmp_path / "server.py", SOURCE_WITH_A_CHILD)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with Process([sys.executable, script], **pipes) as server:
        replies = []
        # Each ping is sent when the one before it is answered, and so while the child runs.
        for batch in (
            [request("initialize", HELLO, 0)],
            [request("tools/call", LOAD, 1), request("ping", None, 2)],
            *([request("ping", None, number)] for number in range(3, 300)),
        ):
            server.process.stdin.write("".join(f"{json.dumps(m)}\n" for m in batch).encode())
            server.process.stdin.flush()
            replies.append(json.loads(server.process.stdout.readline()))
        replies.append(json.loads(server.process.stdout.readline()))
    results = {reply["id"]: reply["result"] for reply in replies}
    assert sorted(results) == list(range(300))
    assert results[1]["content"][0]["text"] == "The child took 0 characters, and this took 0."
    assert "Noise." in server.log


def test_subscription_that_is_cancelled_at_once_hears_nothing(root):
    skill(root, "a")
    wanted = {"_meta": ENVELOPE, "notifications": {"promptsListChanged": True}}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    lines = [request("subscriptions/listen", wanted, 1), cancel]
    lines.append(request("subscriptions/listen", wanted, 2))

    def subscription_of(message):
        return message["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"]

    with RawStdio(root, "--live-listing") as server:
        server.send("\n".join(map(json.dumps, lines)).encode())
        while subscription_of(server.receive()) != 2:  # until it is acknowledged
            pass
        for name in "bc":
            skill(root, name)
            assert subscription_of(server.receive()) == 2
