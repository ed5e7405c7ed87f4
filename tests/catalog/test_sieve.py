"""The sieve only saves time: the rules allow the same skills with it as without."""

import os

from hypothesis import given, settings
from hypothesis import strategies as st

from skills_mcp import Entry
from skills_mcp.catalog.access.globs import Glob, Subject, roots_of
from skills_mcp.catalog.access.rules import Choice, Claim, Rules
from skills_mcp.catalog.access.sieve import Sieve

FOLDERS = ["hr", "HR Team", "a_b", "Café", "ｈｒ", "合同", "x[1]", ".old", "top"]
SPELLINGS = [*FOLDERS, "hr-team", "a-b", "cafe", "pay", "kit:pay", "real", "way", "own", "."]
PATTERNS = ["*", "**", "h*", "*eam", "?r", "[gh]r", "[!x]*", "p*y", "kit:*"]
TOP = os.path.abspath("/top/Städte")
ROOTS = roots_of([TOP, "https://example.com/a_b/hr"])
ENTRIES = [
    Entry(
        "pay" if outer == inner else "other",
        "",
        path=f"{outer}/{inner}",
        folder=inner,
        typed_name="合同" if inner == "top" else "",
        directory=os.path.abspath(f"/real/{inner}"),
        plugin_name="Kit" if outer == "hr" else "",
        prefix="own" if outer == "a_b" else "",
    )
    for outer in FOLDERS
    for inner in FOLDERS
]
SIEVE = Sieve(ENTRIES)
PARTS = [*SPELLINGS, *PATTERNS, "stadte"]


@st.composite
def globs(draw):
    start = draw(st.sampled_from(["", "", "", "/real/", f"{TOP}/"]))
    parts = draw(st.lists(st.sampled_from(PARTS), min_size=1, max_size=3))
    return Glob(start + "/".join(parts), TOP)


def test_no_glob_of_two_parts_loses_a_match():
    matches = 0
    for text in [*PARTS, *(f"{one}/{other}" for one in PARTS for other in ("*", "pay", "hr"))]:
        glob = Glob(text, TOP)
        for root in ROOTS:
            matched = {at for at, one in enumerate(ENTRIES) if glob.matches(Subject(one, root))}
            assert matched <= SIEVE.near(glob.forms, root), text
            matches += len(matched)
    assert matches > 1000


@settings(max_examples=150)
@given(
    own=st.lists(globs(), max_size=2),
    claimed=st.lists(globs(), min_size=1, max_size=2),
    root=st.sampled_from(ROOTS),
    way=st.sampled_from(["", "way", "way/café"]),
    deeper=st.sampled_from(["hr", "hr team/café", "x[1]"]),
)
def test_includes_and_claims_come_out_the_same(own, claimed, root, way, deeper):
    claims = [
        Claim(Rules(root, [Choice(claimed, ())]), way_from_it=way),
        Claim(Rules(root, ()), way_to_it=deeper),
    ]
    rules = Rules(root, [Choice(own, ())], claims)
    assert list(rules.allowed_in(SIEVE)) == list(filter(rules.allow, ENTRIES))


def test_few_pass_it():
    assert len(SIEVE.near(Glob("kit:pay").forms, ROOTS[0])) == 1
