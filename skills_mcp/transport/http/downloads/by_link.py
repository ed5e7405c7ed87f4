"""/download/: the archive that a load gave a link to."""

from functools import partial

from starlette.requests import Request
from starlette.types import ASGIApp, Scope

from skills_mcp.catalog.library import Library
from skills_mcp.catalog.session.downloading import Downloads, Grant, Linker
from skills_mcp.format.problems import SkillError
from skills_mcp.transport.http.auth.tokens import RefusalLog, current_caller
from skills_mcp.transport.http.downloads.base_url import base_url
from skills_mcp.transport.http.downloads.links import Expired, Links, NotSigned, Revoked
from skills_mcp.transport.http.downloads.streaming import no_archive, plain_refusal, stream
from skills_mcp.transport.network import Network


class DownloadEndpoint:
    """That of a running app."""

    def __init__(self, library: Library, network: Network) -> None:
        self._network = network
        self._library = library
        self._downloads = Downloads(library)
        self._links = Links(network, library.roster)
        self._refusals = RefusalLog()

    def linker_for(self, scope: Scope) -> Linker:
        """For the replies to one request."""
        return Linker(self._downloads, partial(self._link, scope))

    def _link(self, scope: Scope, grant: Grant) -> str | None:
        base = base_url(self._network, scope)
        if base is None:
            return None
        return base + self._links.make(grant, current_caller().token_digest)

    async def respond(self, request: Request) -> ASGIApp:
        named = request.path_params
        key = request.query_params.get("key", "")
        try:
            grant = self._links.check(named["skill_id"], named["version"], key)
        except NotSigned:
            self._refusals.note(
                "Its download link was altered, or is from a replica with another key. "
                "SKILLS_MCP_LINK_KEY gives replicas the same one."
            )
            return plain_refusal(403, "This is not a link that this server gave.")
        except Expired:
            return plain_refusal(410, "The link has expired. Load the skill again for a new one.")
        except Revoked:
            return plain_refusal(403, "The link was made for a token that no longer allows it.")

        viewer = self._library.remote_viewer.in_groups(grant.groups)
        try:
            contents = await self._downloads.granted(grant, viewer)
        except SkillError as refusal:
            return no_archive(refusal)
        send = partial(self._downloads.summaries.send, contents, grant.version)
        return partial(stream, send)
