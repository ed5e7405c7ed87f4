"""An archive at a URL."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import anyio

from skills_mcp.format import limits
from skills_mcp.format.credentials import public_form
from skills_mcp.format.problems import Unreadable
from skills_mcp.sources.fetched.packed import write_packed
from skills_mcp.sources.fetched.upstream import DamagedDownload, FetchFailed, Part, Upstream
from skills_mcp.sources.unpacking import TreeWriter
from skills_mcp.sources.web.client import Web, new_client, typed_url, without_login

DOWNLOAD_SECONDS = 600.0

_ARCHIVE = "archive"
_ETAG = "etag"
_SUFFIX = re.compile(r"(?:\.tar)?\.\w+$")
_USABLE_ETAG = re.compile(r"[!-~]+")


class ArchiveUpstream(Upstream):
    """A version is the SHA-256 of the archive. Raises `ValueError` for a malformed URL."""

    kind = "url"
    place = "a web server"
    noun = "archive"

    def __init__(self, url: str, token: str) -> None:
        self._token = token
        self._url = typed_url(url)
        self.label = public_form(url)
        # Another user may be shown other skills.
        self.key = f"{without_login(self._url)}\0{self._url.username}\0{token}"

    async def fetch(self, download: Path, version: str | None) -> str:
        download.mkdir(exist_ok=True)
        draft = download / "draft"
        try:
            with anyio.fail_after(DOWNLOAD_SECONDS):
                await self._download(draft, download)
        except TimeoutError:  # which is an OSError, and would be taken for the cache's
            raise FetchFailed(f"The download took over {DOWNLOAD_SECONDS:g} s.") from None
        finally:
            draft.unlink(missing_ok=True)
        latest = await anyio.to_thread.run_sync(_digest_of, download / _ARCHIVE)
        if version not in (None, latest):
            raise FetchFailed("The archive has been replaced since.")
        return latest

    async def _download(self, draft: Path, download: Path) -> None:
        etag = await anyio.to_thread.run_sync(_etag_in, download)
        async with new_client() as client:
            with draft.open("wb") as file:
                answer = await Web(client, self._url, self._token).get(
                    self._url, file.write, limits.ARCHIVE_BYTES, may_be_private=True, etag=etag
                )
        if not answer.is_unchanged:
            digest = await anyio.to_thread.run_sync(_digest_of, draft)
            draft.replace(download / _ARCHIVE)
            (download / _ETAG).write_text(f"{digest} {answer.etag}", encoding="utf-8")

    def unpack(self, download: Path, version: str, tree: TreeWriter) -> None:
        if _digest_of(download / _ARCHIVE) != version:
            raise DamagedDownload("The downloaded archive is another one.")
        try:
            write_packed(download / _ARCHIVE, tree)
        except Unreadable as error:
            raise FetchFailed(error.problem.message) from error

    def part_of(self, version: str) -> Part:
        return Part("", _SUFFIX.sub("", self._url.path.rpartition("/")[2]))

    def describe(self, version: str) -> str:
        return f"version {version[:12]}"


def _digest_of(archive: Path) -> str:
    try:
        with archive.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        raise DamagedDownload("The downloaded archive is gone.") from None


def _etag_in(download: Path) -> str:
    """What the server called the archive that is there, if that is still as it came."""
    with suppress(FileNotFoundError, DamagedDownload):
        digest, _, etag = (download / _ETAG).read_text(errors="replace").partition(" ")
        if _USABLE_ETAG.fullmatch(etag) and digest == _digest_of(download / _ARCHIVE):
            return etag
    return ""
