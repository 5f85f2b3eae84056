"""Real suites lose no process, count or label to gcdafs, under `run` on overlayfs or on a mount."""

import re
from collections import Counter

import pytest

from counts import differences
from running import summary

each_way_in = pytest.mark.parametrize("way", ["run", "mount"])

# The sources whose line counts depend on no clock, random number, address or order of events.
DETERMINISTIC = {
    # shtest feeds jq random bytes, and hash tables are seeded at random. These only compile.
    "jq": r"/(lexer|parser|bytecode|linker|locfile)\.[cly]$",
    # These work once per directive or request, however its bytes arrive.
    "nginx": r"_(auth_basic|autoindex|dav|index|limit_req|map|rewrite|static)_module\.c$",
    # Its tests poll and use random data. These only read old formats from fixed files.
    "redis": r"/(ziplist|zipmap)\.c$",
    "yaml-cpp": r"",
}


@pytest.fixture
def slack(project):
    """How much an object may count during a dump. Only redis's threads and handlers run then."""
    return 100 if project == "redis" else 0


def test_the_witness_agrees_with_the_runtimes_merge(outcomes, slack):
    plain = outcomes("plain")
    assert sorted(plain.witnessed.dumped) == sorted(plain.tests)
    assert plain.total and differences(plain.total, plain.witnessed.total, slack) == []


@each_way_in
def test_every_dump_counts_once(outcomes, way, slack):
    outcome = outcomes(way)
    assert outcome.total and differences(outcome.total, outcome.witnessed.total, slack) == []


@each_way_in
def test_every_dump_is_under_its_label(outcomes, way, slack):
    outcome = outcomes(way)
    assert sorted(outcome.by_label) == sorted(outcome.witnessed.dumped) == sorted(outcome.tests)
    assert [f"{label}: {line}" for label, objects in outcome.by_label.items()
            for line in differences(objects, outcome.witnessed.by_label[label], slack)[:1]] == []


@each_way_in
def test_lcov_reports_what_it_does_the_plain_way(project, outcomes, way):
    found, plain = outcomes(way).lines, outcomes("plain").lines
    assert sorted(found.keys() ^ plain.keys()) == []
    compared = [line for line in plain if re.search(DETERMINISTIC[project], line[0])]
    assert any(plain[line] for line in compared)
    assert [(line, found[line], plain[line]) for line in compared if found[line] != plain[line]] == []


@each_way_in
def test_check_finds_no_fault(outcomes, way):
    check = outcomes(way).check
    assert check.returncode == 0, check.stdout + check.stderr


def test_every_process_goes_through_the_library(outcomes):
    outcome = outcomes("run")
    runs = outcome.witnessed.dumped.total() + outcome.witnessed.silent.total()
    assert summary(outcome.result) == (runs, len(outcome.total), 0, 0)


def test_run_speaks_only_of_killed_processes(outcomes):
    outcome = outcomes("run")
    named = Counter()
    for line in outcome.result.stderr.splitlines()[:-1]:
        killed = re.fullmatch(r"gcdafs: counts are missing from (\d+) process(?:es)? of \S+, "
                              r"label (.*): it was killed by signal .*", line)
        assert killed, line
        named[killed[2]] += int(killed[1])
    assert named == outcome.witnessed.silent
