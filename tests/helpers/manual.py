"""Reads the pages of the manual, so that tests can run their commands as they are printed."""

import re

from support import TESTS

DOCS = TESTS.parent / "docs"
# Code blocks are matched too, so that a comment in one is not taken for a heading.
HEADING_OR_BLOCK = re.compile(r"^#+ (?P<title>[^\n]*)|^```(?P<language>\w*)\n(?P<code>.*?)^```", re.M | re.S)


def sections(path):
    """Each heading of a page, with the code blocks that stand between it and the next heading."""
    found = []
    for match in HEADING_OR_BLOCK.finditer(path.read_text()):
        if match["title"]:
            found.append((match["title"], []))
        else:
            found[-1][1].append((match["language"], match["code"]))
    return found
