"""Which files of a skill are never served, by their names and by what they hold.

A path here is relative to its skill. Each reason completes "It is ...".
"""

import re
from functools import lru_cache

from skills_mcp.format import lazy
from skills_mcp.format.text import UTF16_MARKS

_UNSERVABLE = lazy.pattern("[\x00-\x1f\x7f\\\\\ud800-\udfff]")
_GENERATED = frozenset({"node_modules", "__pycache__", "__macosx"})
_PROSE = (".md", ".mdx", ".markdown", ".rst")

# All patterns are for names in lower case.
_LEFTOVER = lazy.pattern(
    r"""
      .* ~                                                  # SKILL.md~
    | .+ \. (?: bak | backup | old | orig | save ) [-_.0-9]*    # SKILL.md.bak, run.py.old.2
    | .+ \. (?: rej | sw[op] | \w+\.tmp | crdownload )      # notes.md.swp, notes.md.tmp
    | \# .* \#                                              # #notes.md#
    | ~\$ .*                                                # ~$report.docx
    | .* ___jb_ (?: tmp | old ) ___
    | .* (?: conflicted[ ]copy | \.sync-conflict- ) .*      # from Dropbox and Syncthing
    | .* zone\.identifier
    | (?: eh )? thumbs\.db | desktop\.ini
    """,
    re.VERBOSE,
)
_HARMLESS_DOTFILE = lazy.pattern(
    r"""
    \. (?: env (?: \.[\w-]+ )? [._-] (?: example | sample | template | dist )   # .env.example
         | (?: docker | eslint | helm | npm | prettier ) ignore
         | (?: node | python | ruby ) -version | tool-versions
         | editorconfig | nojekyll | flake8 | clang-format | clang-tidy
         | (?: babel | browserslist | commitlint | coverage | eslint | lintstaged | nvm
             | prettier | pylint | shellcheck | stylelint | swc ) rc (?: \.\w+ )?   # .eslintrc.json
         | (?: gitleaks | golangci | markdownlint | pre-commit-config | rubocop | ruff
             | rustfmt | spectral | swiftlint | yamllint ) (?: \.\w+ )?             # .ruff.toml
       )
    """,
    re.VERBOSE,
)
# Anywhere else, these belong to the skill's own repository.
_DOTFILE_AS_TEMPLATE = lazy.pattern(
    r"""
    (?: .*/ )? (?: asset | example | sample | starter | template ) s? / (?: .*/ )?
    \. (?: gitignore | gitattributes | github | gitlab-ci\.yml )    # templates/app/.gitignore
    """,
    re.VERBOSE,
)

_KEY_NAME = lazy.pattern(
    r"""
      id_ (?: rsa | dsa | ecdsa | ed25519 ) (?: _sk )?
    | .* \. (?: p8 | p12 | pfx | ppk | jks | keystore | kdbx | keytab )
    """,
    re.VERBOSE,
)
_DATA = r"""(?: json | ya?ml | toml | ini | cfg | conf | txt | csv | xml | properties | tfvars | dat
              | pickle | pkl | db | sqlite3? | key )"""
_SECRET = r"""(?: credentials? | creds | secrets? | token | passwords? | passwd | cookies
                | (?: api | access | secret | private | account ) [-_]? keys?
                | (?: access | auth | api | oauth | refresh ) [-_]? tokens? )"""
_WHICH_ONE = r"""(?: [ ]? \( [0-9]++ \)
                   | [-_. ]++ (?: [0-9]++ | copy | dev | development | live | local | new | old
                                | personal | prod | production | staging | test | work ) )*"""
_SECRET_NAME = lazy.pattern(
    rf"""
      {_SECRET}                                                     # credentials
    | (?: .* [-_. ] )? {_SECRET} {_WHICH_ONE} [0-9]*+ \. {_DATA}    # gmail_token-prod (1).json
    | (?: client [-_] secret | service [-_]? account | storage [-_]? state ) .* \.json
    | .+ \.env {_WHICH_ONE}                                         # prod.env, app.env.local
    | .+ \. (?: tfstate | secrets? | token )
    | auth\.json | (?: api | master ) \.key | _?netrc | htpasswd | kubeconfig | pgpass\.conf
    """,
    re.VERBOSE,
)
_IN_A_FOLDER_OF_SECRETS = lazy.pattern(
    rf"(?: .*/ )? (?: secrets | credentials ) / [^/.]+ (?: \. {_DATA} )?", re.VERBOSE
)
_FOR_SHOW = lazy.pattern(
    r"""
      (?: ^ | / ) [._]? (?: example | sample | template ) s? /      # examples/token.json
    | (?<![a-z])
      (?: (?: dist | dummy | example | fake | mock | sample | schema | template | tmpl )
          [-_.]                             # fake_token.json, example.env
        | (?: external | sealed ) -?secret  # Kubernetes objects that hold no secret
      ) [^/]* \Z
    """,
    re.VERBOSE,
)

# The marker and then a real key's length of base64, so that code which only names it is served.
_KEY_TEXT = lazy.pattern(rb"PRIVATE KEY(?: BLOCK)?-----.{0,200}?[A-Za-z0-9+/]{60}", re.DOTALL)
# tokens.json is mostly a designer's colours, so what such a file holds has to decide.
_MAY_BE_SIGN_IN = lazy.pattern(r"(?:token|auth|cred|secret|session)[^/]*\.json\Z")
_SIGN_IN_TEXT = lazy.pattern(
    rb'"(?:refresh_?token|access_?token|client_?secret)"\s*:\s*"[\w./+=~-]{20,}"', re.IGNORECASE
)
_LFS_POINTER = lazy.pattern(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:.*\n)*?oid sha256:"
)
_LARGEST_LFS_POINTER = 1024


@lru_cache(maxsize=4096)  # every load asks about each file of its skill
def why_withheld(path: str, *, is_folder: bool = False) -> str:
    """Why the last name in `path` is never listed or served; "" if it may be."""
    path = path.lower()
    name = path.rpartition("/")[2]
    if is_unservable(name):
        return "a name that a URI cannot hold"
    if name.startswith("."):
        if not _HARMLESS_DOTFILE.fullmatch(name) and not _DOTFILE_AS_TEMPLATE.fullmatch(path):
            return "hidden"
    if name in _GENERATED:
        return "generated"
    if _LEFTOVER.fullmatch(name):
        return "left over from an editor or the system"
    if is_folder or is_prose(name):
        return ""
    if _KEY_NAME.fullmatch(name):
        return "a private key"
    is_secret = _SECRET_NAME.fullmatch(name) or _IN_A_FOLDER_OF_SECRETS.fullmatch(path)
    if is_secret and not _FOR_SHOW.search(path):
        return "named like a file of secrets"
    return ""


def why_path_is_withheld(path: str) -> str:
    """The same for a whole path, whose last name is a file's."""
    folders = path.split("/")[:-1]
    for depth in range(1, len(folders) + 1):
        reason = why_withheld("/".join(folders[:depth]), is_folder=True)
        if reason:
            return reason
    return why_withheld(path)


def why_content_is_withheld(path: str, data: bytes) -> str:
    """Why a file that holds this is never served, whatever its name. Prose may quote a secret."""
    path = path.lower()
    if is_prose(path):
        return ""
    if data.startswith(UTF16_MARKS):  # as PowerShell saves
        data = data.replace(b"\0", b"")
    if _KEY_TEXT.search(data):
        return "a private key"
    if _MAY_BE_SIGN_IN.search(path) and _SIGN_IN_TEXT.search(data) and not _FOR_SHOW.search(path):
        return "a saved sign-in"
    return ""


def is_lfs_pointer(data: bytes) -> bool:
    """What a checkout has in place of a large file that Git LFS did not fetch."""
    return len(data) < _LARGEST_LFS_POINTER and _LFS_POINTER.match(data) is not None


def is_unservable(name: str) -> bool:
    return _UNSERVABLE.search(name) is not None


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)
