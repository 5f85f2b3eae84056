"""Runs each suite once in each way, for all the tests that look at it, and prints the figures."""

import functools
import os

import pytest

from trees import built
from ways import outcome_of

FIGURES = []
ROW = "{:10}{:7}{:>7}{:>11}{:>9}{:>15}{:>9}"


@pytest.fixture(scope="session", params=["jq", "nginx", "redis", "yaml-cpp"])
def project(request):
    return request.param


@pytest.fixture(scope="session")
def outcomes(project, tmp_path_factory):
    """`outcomes(way)` is what came of the project's suite in that way."""
    assert os.geteuid() == 0, "mounting overlayfs and changing users take root"
    tree = built(project, tmp_path_factory.mktemp(f"{project}-build"))
    tried = set()

    @functools.cache
    def outcome(way):
        assert way not in tried, "the suite has failed in this way; see the first failure"
        tried.add(way)
        result = outcome_of(project, way, tree, tmp_path_factory.mktemp(f"{project}-{way}"))
        FIGURES.append(ROW.format(
            project, way, len(result.tests), result.witnessed.dumped.total(),
            result.witnessed.silent.total(), f"{len(+result.lines)}/{len(result.lines)}",
            f"{result.seconds:.1f}"))
        return result

    return outcome


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for row in (ROW.format("PROJECT", "WAY", "LABELS", "RUNS", "NO DUMP", "LINES RUN", "SECONDS"),
                *FIGURES):
        terminalreporter.line(row)
