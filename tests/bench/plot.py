"""Runs in the peer's environment, which has matplotlib: `plot.py FIGURES.json OUT.svg`."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

_COLOURS = {"twotier": "#1f6feb", "plain cosine": "#8c959f", "mem0": "#d1820f"}
_STORES = {"both": "memories and\nmessages", "messages": "messages", "memories": "memories"}


def draw_quality(axes, recall):
    for n, (name, colour) in enumerate(_COLOURS.items()):
        places = [place + 0.27 * (n - 1) for place in range(len(_STORES))]
        bars = axes.bar(places, [recall[name][s] for s in _STORES], 0.25, color=colour, label=name)
        axes.bar_label(bars, fmt="%.0f", padding=2)
    axes.set_xticks(range(len(_STORES)), _STORES.values())
    axes.set(title="Evidence recall@10, % (higher is better)", ylim=(0, 100))


def draw_speed(axes, p50):
    sizes = sorted(map(int, p50))
    for name, colour in _COLOURS.items():
        times = [p50[str(size)][name.removeprefix("plain ")] for size in sizes]
        axes.loglog(sizes, times, "o-", color=colour)
    axes.set(title="Median search, ms (lower is better)", xlabel="the user's rows")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", alpha=0.3)


def main(source, target):
    figures = json.loads(Path(source).read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "twotier", "axes.titlesize": 11})
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    draw_quality(left, figures["quality"])
    draw_speed(right, figures["speed"])
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(target, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
