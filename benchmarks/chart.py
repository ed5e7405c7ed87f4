"""The chart of docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

_PANELS = {
    "first skill, s": "Launch to first skill (s)",
    "a first load (2025-11-25), ms": "A first load over stdio (ms)",
    "a repeated load (2025-11-25), ms": "A repeated load (ms)",
    "peak memory, MB": "Peak memory (MB)",
}
_COLOURS = {
    "skills-mcp": "#0072b2",
    "Python SDK": "#e69f00",
    "TypeScript SDK": "#009e73",
    "FastMCP": "#cc79a7",
}


def draw(results: dict, path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0"})
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for axes, (what, title) in zip(figure.subplots(1, len(_PANELS)), _PANELS.items(), strict=True):
        sizes = list(map(int, results[what]))
        for name in next(iter(results[what].values())):
            values = [by_name[name] for by_name in results[what].values()]
            style = "--o" if "warm" in name else "-o"
            axes.loglog(
                sizes,
                values,
                style,
                color=_COLOURS.get(name.partition(",")[0], "grey"),
                label=name,
                markersize=4,
            )
        axes.set(title=title, xlabel="skills")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes], fontsize=8)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.grid(alpha=0.3)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=6,
        frameon=False,
    )
    figure.savefig(
        path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
    )
