"""No files of a client import each other in a circle, even for types, which lint-imports skips."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

TYPESCRIPT = Path(__file__).resolve().parents[2] / "clients/typescript/src"


def lowest_first(imports):
    """Raises a CycleError that names the files."""
    return list(TopologicalSorter(imports).static_order())


def test_the_python_client_has_no_import_cycle():
    graph = grimp.build_graph("twotier", cache_dir=None)
    modules = graph.find_descendants("twotier.client")
    order = lowest_first({m: graph.find_modules_directly_imported_by(m) for m in modules})
    assert order.index("twotier.client._anthropic_tools") < order.index("twotier.client._user")


def test_the_typescript_client_has_no_import_cycle():
    def imported_by(file):
        paths = re.findall(r'(?:from |import ?\(?)"(\.[^"]*)\.js"', file.read_text("utf-8"))
        return {(file.parent / f"{path}.ts").resolve() for path in paths}

    order = lowest_first({file: imported_by(file) for file in TYPESCRIPT.rglob("*.ts")})
    assert order.index(TYPESCRIPT / "ai/turn.ts") < order.index(TYPESCRIPT / "ai/middleware.ts")
