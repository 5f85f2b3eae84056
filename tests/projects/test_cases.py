"""yaml-cpp's test program, run once with the listener, tells what each case covers when run alone."""

import shlex
import time
from collections import Counter, defaultdict

from conftest import FIGURES
from single_tests import YamlCpp, link_without_witness
from support import TESTS, gcdafs, run
from trees import STAGE, TREE, built, overlaid

PROGRAM = TREE / YamlCpp.linked[0]


def link_with(listener):
    command = shlex.split((PROGRAM.parent / "CMakeFiles/yaml-cpp-tests.dir/link.txt").read_text())
    run(command[0], listener, *command[1:], cwd=PROGRAM.parent)


def measure(name, *command, **options):
    """The seconds that a command takes under `run`, and the count of each line by label."""
    started = time.perf_counter()
    gcdafs("run", STAGE / name, "--strict", "--", *command, cwd=TREE, **options)
    seconds = time.perf_counter() - started
    trace = gcdafs("report", STAGE / name, "--root", TREE, "--lcov", "-", "--per-label").stdout
    counts = defaultdict(Counter)
    for record in trace.splitlines():
        kind, _, rest = record.partition(":")
        if kind == "TN":
            lines = counts[rest]
        elif kind == "SF":
            source = rest
        elif kind == "DA" and not rest.endswith(",0"):
            line, count = map(int, rest.split(","))
            lines[source, line] = count
    return seconds, counts


def test_one_run_gives_the_lines_of_each_case(tmp_path_factory):
    tree = built("yaml-cpp", tmp_path_factory.mktemp("build"))
    with overlaid(tree, tmp_path_factory.mktemp("cases")):
        link_without_witness(YamlCpp)
        cases = dict(YamlCpp.tests())

        def each_alone(name, option=""):
            lines = "".join(f"GCDAFS_LABEL={case} {command}{option}\n" for case, command in cases.items())
            return measure(name, "xargs", "-L1", "env", input=lines)

        apart, alone = each_alone("alone")
        _, twice = each_alone("twice", " --gtest_repeat=2")
        run("g++-12", "-c", TESTS.parent / "tools/include/gcdafs/gtest.cc", "-o", TREE / "listener.o")
        link_with(TREE / "listener.o")
        at_once, together = measure("together", PROGRAM)

    # What a second round of a case runs is neither start-up nor one-time initialisation.
    repeated = {case: twice[case] - lines for case, lines in alone.items() if twice[case] - lines}
    assert len(repeated) > 0.99 * len(cases)
    assert [case for case in repeated if repeated[case] - together[case]] == []
    assert [case for case in repeated if together[case] - alone[case]] == []
    exact = sum(together[case] == repeated[case] for case in repeated)
    FIGURES.append(f"yaml-cpp: {len(cases)} cases take {at_once:.2f} s in one process and {apart:.2f} s in "
                   f"one each, {apart / at_once:.1f} times as long; {exact} have just the counts of a second round")
