"""Loads by day, as the bars of a chart."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from skills_mcp.catalog.counted import Daily

DAYS = 30


class Bar(NamedTuple):
    day: date
    loads: int
    height: int
    """Of 100. A day with any load stands out from one with none."""


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    total: int
    most: int


def chart_of(daily: Daily | None) -> Chart | None:
    if daily is None:
        return None
    counts = [loads for _, loads in daily]
    most = max(counts)
    bars = []
    for day, loads in daily:
        height = 2
        if loads:
            height = max(round(100 * loads / most), 5)
        bars.append(Bar(day, loads, height))
    return Chart(bars, sum(counts), most)
