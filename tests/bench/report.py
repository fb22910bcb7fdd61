"""Figures as Markdown tables, printed and, on request, written into docs/benchmarks.md."""

import re
import sys
import time
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
_STARTED = time.monotonic()


def progress(text):
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {text}", file=sys.stderr, flush=True)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def at_most(value, limit, form="{:.2f}"):
    """The cells for a figure and its target."""
    return [_judged(form.format(value), value <= limit), f"at most {limit:g}"]


def at_least(value, limit, form="{:.1f}"):
    return [_judged(form.format(value), value >= limit), f"at least {limit:g}"]


def _judged(figure, is_met):
    return figure if is_met else f"{figure} (**missed**)"


def update_page(tables):
    """Each table replaces what stands between `<!-- its-name -->` and the next `<!-- end -->`."""
    page = PAGE.read_text(encoding="utf-8")
    for name, text in tables.items():
        place = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        page = f"{page[: place.start(1)]}{text}\n{page[place.end(1) :]}"
    PAGE.write_text(page, encoding="utf-8")
