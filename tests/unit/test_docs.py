"""The pages agree with each other. tests/e2e/test_examples.py runs their code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/*.md"))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in [README, *PAGES]:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(PAGES) <= {ROOT / path for path, _ in links(README)}


def test_the_readmes_typescript_is_the_type_checked_example():
    [code] = re.findall(r"```ts\n.*?```", README.read_text(), re.DOTALL)
    assert code in (ROOT / "docs/typescript.md").read_text()
