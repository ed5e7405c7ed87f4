"""Bare MCP clients, so that what is timed is the server. An error reply raises."""

import asyncio
import ctypes
import itertools
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from benchmarks.data import environment

HANDSHAKE, MODERN = "2025-11-25", "2026-07-28"
_CLIENT = {"name": "benchmark", "version": "1"}
HELLO = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": _CLIENT}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_ids = itertools.count()


class Refused(Exception):
    pass


def request(method: str, params: dict | None, era: str) -> bytes:
    params = (params or {}) | ({"_meta": _ENVELOPE} if era == MODERN else {})
    number = {} if method.startswith("notifications/") else {"id": next(_ids)}
    return msgspec.json.encode({"jsonrpc": "2.0", **number, "method": method, "params": params})


def result_of(reply: bytes) -> dict:
    message = msgspec.json.decode(reply)
    if "error" in message or message["result"].get("isError"):
        raise Refused(message)
    return message["result"]


def timed(function, *arguments) -> float:
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def cpu_seconds(process: subprocess.Popen) -> float:
    """Of all its threads so far. psutil counts only in hundredths of a second."""
    clock = ctypes.c_int()
    failure = ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock))
    assert not failure
    return time.clock_gettime(clock.value)


def wait_until_quiet(process: subprocess.Popen) -> None:
    """Until it has done what it does by itself after a launch, such as building an index."""
    while True:
        before = cpu_seconds(process)
        time.sleep(0.5)
        if cpu_seconds(process) - before < 0.02:
            return


class Timings:
    """Calls of one kind to one server: the wall time of each, and its CPU time for them all."""

    def __init__(self, process: subprocess.Popen) -> None:
        self._process = process
        self._walls: list[float] = []
        self._cpu = 0.0

    def add(self, function, inputs) -> "Timings":
        before = cpu_seconds(self._process)
        self._walls += [timed(function, given) for given in inputs]
        self._cpu += cpu_seconds(self._process) - before
        return self

    @property
    def wall(self) -> float:
        """The median, in seconds."""
        return statistics.median(self._walls)

    @property
    def cpu(self) -> float:
        """The mean, in seconds. A few slow calls can put it above the median of wall time."""
        return self._cpu / len(self._walls)


def percentile(values: list[float], share: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]


class Stdio:
    def __init__(self, command: list[str], home: Path, era: str = HANDSHAKE) -> None:
        pipe, self._era = subprocess.PIPE, era
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment(home)
        )

    def greet(self) -> "Stdio":
        if self._era == MODERN:
            self.call("server/discover")
        else:
            self.call("initialize", HELLO)
            self.process.stdin.write(request("notifications/initialized", None, self._era) + b"\n")
        return self

    def call(self, method: str, params: dict | None = None) -> dict:
        self.process.stdin.write(request(method, params, self._era) + b"\n")
        self.process.stdin.flush()
        return result_of(self.process.stdout.readline())

    def tool(self, tool: str, **arguments: object) -> str:
        return self.call("tools/call", {"name": tool, "arguments": arguments})["content"][0]["text"]

    def every_page(self, method: str, key: str) -> int:
        total, params = 0, {}
        while True:
            page = self.call(method, params)
            total += len(page[key])
            if not page.get("nextCursor"):
                return total
            params = {"cursor": page["nextCursor"]}

    def wait_for_index(self) -> None:
        while "incomplete" in self.tool("search_skills", query="test").partition("\n")[0]:
            pass

    def __enter__(self) -> "Stdio":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        self.process.communicate()


class PeakMemory(threading.Thread):
    """The most resident memory, in MB, of a process and its children added together.

    Shared pages count for each.
    """

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self._process, self._peak, self._done = psutil.Process(pid), 0, threading.Event()
        self.start()

    def run(self) -> None:
        while not self._done.wait(0.02):
            with suppress(psutil.Error):
                family = [self._process, *self._process.children(recursive=True)]
                self._peak = max(self._peak, sum(process.memory_info().rss for process in family))

    def result(self) -> float:
        self._done.set()
        self.join()
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return max(self._peak, int(status.split("VmHWM:")[1].split()[0]) * 1024) / 1e6


@contextmanager
def listening(command_for, home: Path) -> Iterator[tuple[int, subprocess.Popen]]:
    """A server on a free loopback port. Its output goes to `home/log`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (home / "log").open("wb") as log:
        process = subprocess.Popen(command_for(port), stdout=log, stderr=log, env=environment(home))
    try:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield port, process
    finally:
        process.terminate()
        process.wait()


class Http:
    """One connection, and in the handshake era one session."""

    def __init__(self, port: int, era: str, token: str = "") -> None:
        self._port, self._era, self._session, self._writer = port, era, b"", None
        self._authorization = f"Authorization: Bearer {token}\r\n" if token else ""

    async def open(self) -> "Http":
        if self._era == HANDSHAKE:
            await self.call("initialize", HELLO)
            await self._send("POST", request("notifications/initialized", None, self._era))
        return self

    async def call(self, method: str, params: dict | None = None) -> dict:
        name = (params or {}).get("uri") or (params or {}).get("name")
        routing = f"Mcp-Method: {method}\r\n" + (f"Mcp-Name: {name}\r\n" if name else "")
        body = await self._send(
            "POST", request(method, params, self._era), routing if self._era == MODERN else ""
        )
        return result_of(body if body.startswith(b"{") else body.rpartition(b"\ndata:")[2].strip())

    async def close(self) -> None:
        if self._session:
            await self._send("DELETE", b"")
        self._writer.close()

    def vanish(self) -> None:
        """Close the connection, and leave the session open."""
        self._writer.close()

    async def _send(self, verb: str, body: bytes, extra: str = "") -> bytes:
        if self._writer is None or self._reader.at_eof():
            self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        head = (
            f"{verb} /mcp HTTP/1.1\r\nHost: 127.0.0.1:{self._port}\r\n"
            f"Content-Type: application/json\r\n{extra}{self._authorization}"
            f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {self._era}\r\n"
            f"Content-Length: {len(body)}\r\n"
        )
        self._writer.write(head.encode() + self._session + b"\r\n" + body)
        lines = (await self._reader.readuntil(b"\r\n\r\n")).lower().split(b"\r\n")[1:-2]
        headers = dict(line.split(b": ", 1) for line in lines)
        if b"mcp-session-id" in headers:
            self._session = b"Mcp-Session-Id: %s\r\n" % headers[b"mcp-session-id"]
        if b"transfer-encoding" not in headers:
            return await self._reader.readexactly(int(headers.get(b"content-length", 0)))
        reply = b""
        while True:
            size = int(await self._reader.readline(), 16)
            reply += (await self._reader.readexactly(size + 2))[:-2]
            if not size:
                return reply


def table(header: list[str], rows: list[list[object]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
