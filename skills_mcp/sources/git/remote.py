"""A git source as the user writes it."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit

from skills_mcp.format.credentials import is_ambiguous, public_form, without_secrets_of
from skills_mcp.format.paths import join
from skills_mcp.format.text import one_line
from skills_mcp.sources.git import pages
from skills_mcp.sources.git.environment import Login
from skills_mcp.sources.unpacking import BadName, inner_path

# In each of these, no part may start with a hyphen: git or ssh would take it for an option.
_URL = re.compile(
    r"""
      (?:git\+)? (?:https?|ssh|git) ://       # https://me:secret@host:8443/team/skills.git
      (?!-) (?: [^/@]*@ (?!-) )?              #   user and password
      (?: \[[^/@\]]+\] | [^/@:]+ ) (?::\d+)?  #   host and port
      (?: /.* )?                              #   path
    | git\+file://.+                          # git+file:///srv/skills.git
    | \w[\w.-]* @ \w[\w.-]* : (?!-).+         # git@host:team/skills.git
    | \w[\w.-]+ : (?![-:]|//) [^@]+ \.git/?   # alias:team/skills.git
    """,
    re.VERBOSE,
)
# "main", "release/2.0", "pack@1.0"; not "a b", "+main" or "v1^".
_REF = re.compile(r"(?![-+])[^\s~^:?*\[\\\x00-\x1f]+")
# "me:secret@" in "https://me:secret@host/skills".
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@]*@")
_ENCODING_ADVICE = "In a password, write / as %2F, # as %23, ? as %3F and @ as %40."


@dataclass(frozen=True, repr=False)
class Remote:
    """A repository, a ref and a folder in it. Each may hold a secret: show only `label`."""

    url: str
    ref: str
    subfolder: str
    ref_may_go_on: bool = field(default=False, compare=False)
    """It was read from a page's address, so the first folders may belong to the ref."""

    @classmethod
    def parse(cls, spec: str) -> "Remote":
        """`URL`, `URL#ref`, `URL#ref:subfolder`, `URL#:subfolder`, or a page's address.

        Raises `ValueError`.
        """
        url, _, fragment = spec.partition("#")
        ref, _, subfolder = fragment.partition(":")
        page = pages.page_at(spec)
        repository = pages.repository_at(spec)
        if page:
            url = page.url
            ref, _, subfolder = page.place.partition("/")
        elif repository and "?tab=" in url:  # "?tab=readme-ov-file#usage" names a heading
            return cls.parse(repository)
        elif repository:
            url = repository

        if not url.isprintable() or not _URL.fullmatch(url):
            raise _refusal(spec, "is not a git URL")
        if ref and not _REF.fullmatch(ref):
            raise _refusal(spec, "has a ref that is not a branch, tag or commit")
        try:
            subfolder = inner_path(subfolder.replace("\\", "/"))
        except BadName:
            raise _refusal(spec, "has a subfolder that is not a folder in a repository") from None
        ref_may_go_on = page is not None and subfolder != ""
        return cls(url.removeprefix("git+"), ref or "HEAD", subfolder, ref_may_go_on)

    def with_longer_ref(self, folders: int) -> "Remote":
        """As it reads if that many of the subfolder's first names belong to the ref."""
        names = self.subfolder.split("/")
        ref = "/".join([self.ref, *names[:folders]])
        return replace(self, ref=ref, subfolder="/".join(names[folders:]), ref_may_go_on=False)

    @property
    def label(self) -> str:
        if self._is_ambiguous:
            return public_form(self._spec)
        return join(public_form(self.url).rstrip("/"), self.subfolder)

    @property
    def key(self) -> str:
        """A new password does not change it, so the cached copy outlives a token."""
        key = f"{_USER_AND_PASSWORD.sub('', self.url, count=1)}#{self.ref}"
        if self.ref_may_go_on:
            return f"{key}:{self.subfolder}"
        return key

    @property
    def folder_name(self) -> str:
        path = join(self.url.partition("?")[0].rstrip("/"), self.subfolder)
        return re.split("[/:@]", path)[-1].removesuffix(".git")

    @property
    def is_ssh(self) -> bool:
        return self.url.startswith("ssh://") or "://" not in self.url

    def login_with(self, token: str) -> Login:
        """Raises `ValueError` if the URL is not one that takes a token."""
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https"):
            raise ValueError(f"{self.label} takes no token. Give the repository's https URL.")
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        # GitHub, GitLab and Azure DevOps take any name with a token.
        return Login(origin, unquote(parts.username or "x-access-token"), token)

    def explain(self, said: str) -> str:
        """Words about this remote, such as git's, made fit for the log."""
        if self._is_ambiguous:
            return f"The cause is not shown, since it may quote a secret. {_ENCODING_ADVICE}"
        return one_line(without_secrets_of(self.url, said))

    @property
    def _spec(self) -> str:
        if self.ref == "HEAD" and not self.subfolder:
            return self.url
        return f"{self.url}#{self.ref}:{self.subfolder}".removesuffix(":")

    @property
    def _is_ambiguous(self) -> bool:
        """Whether what git takes for a host, a path or a ref may be part of a secret."""
        query_may_go_on = "?" in self.url and self._spec != self.url
        return query_may_go_on or is_ambiguous(self._spec)


def _refusal(spec: str, fault: str) -> ValueError:
    shown = public_form(spec)
    message = f"{one_line(shown)} {fault}."
    if shown != spec:
        message += f" {_ENCODING_ADVICE}"
    return ValueError(message)
