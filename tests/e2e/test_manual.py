"""Every link in the README and the manual leads somewhere, and the README leads to every page."""

import re

import pytest

from manual import DOCS, sections

pytestmark = pytest.mark.unsanitized

README = DOCS.parent / "README.md"
PAGES = sorted(DOCS.glob("*.md"))


def links(page):
    """The file and the anchor of each link that stays within the project."""
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
    for target in re.findall(r'(?:\]\(|<img src=")(?!https?:)([^)"]+)', prose):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title, _ in sections(page)}


def test_every_link_resolves():
    assert [f"{page.name}: {file.name}#{anchor}" for page in (README, *PAGES) for file, anchor in links(page)
            if not file.exists() or (anchor and anchor not in anchors(file))] == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == set()


def test_every_page_is_installed(prefix):
    assert {page.name for page in PAGES} == {page.name for page in (prefix / "share/doc/gcdafs").glob("*.md")}
