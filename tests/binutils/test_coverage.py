"""Reports on binutils through a mount equal those from its build tree."""

from binutils import FLAGS, ROOT, compile_tree, differing, training
from support import Mount, gcovr_report, lcov_report, parallel, run_all

TREE = ROOT / "coverage"


def reports(directory, *gcovr_options):
    return parallel(lambda report: report(), [
        lambda: lcov_report(directory),
        lambda: lcov_report(directory, "--initial"),
        lambda: gcovr_report(directory, ROOT, "--gcov-ignore-parse-errors", *gcovr_options),
    ])


def check_view(view, expected):
    # gcovr ignores the compile directory in the notes. All relative names resolve from bfd.
    found = reports(view, "--object-directory", TREE / "bfd")
    assert list(map(differing, found, expected)) == [[], [], []]


def test_lcov_and_gcovr_agree_with_the_build_tree(tmp_path):
    compile_tree("coverage", *FLAGS["coverage"])
    commands = training(TREE / "binutils")
    with Mount(tmp_path / "prof", patience=3600).start() as mount:
        run_all(commands, 16, env={"GCOV_PREFIX": mount})
        run_all(commands, 1)
        expected = ran, built, lines = reports(TREE)
        print(f"\n{len(ran)} of {len(built)} sources ran; gcovr reports",
              sum(map(len, lines.values())), "lines")
        assert 100 < len(ran) < len(built)
        check_view(mount, expected)

        snapshot = mount.snapshot("old")
        compile_tree("coverage", "-O1", "--coverage")
        run_all(commands, 16, env={"GCOV_PREFIX": mount})
        check_view(snapshot, expected)
        assert mount.status()["rejected"] == 0
