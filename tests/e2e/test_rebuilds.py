"""A rebuild loses no counts, and old counts never lie over new code."""

import pytest

import gcda
from support import COVERAGE, GCC, profiles, run

ODD = "on_odd();"
NEW_BRANCH = ("    if (argc > 2)", "    if (argc > 5)\n        return 1;\n    if (argc > 2)")
SAME_CHECKSUMS = ("argc > 2", "argc > 9")


@pytest.fixture
def old(each_runtime, tmp_path):
    """The first build, under a name that later builds leave alone."""
    return each_runtime.build(tmp_path / "build", "branches.c", name="old")


def rebuild(program, edit=None, flags=COVERAGE, compiler=None):
    source = program.directory / "branches.c"
    if edit:
        assert edit[0] in source.read_text()
        source.write_text(source.read_text().replace(*edit))
    return (compiler or program.compiler).build(program.directory, source, flags=flags)


def builds(view):
    return list((view / ".builds").glob("**/branches.gcda/*/branches.gcda"))


def runs_by_build(view):
    return sorted(gcda.read(path).runs for path in builds(view))


def test_two_builds_of_one_object_run_by_turns(mount, old):
    new = rebuild(old, flags=(*COVERAGE, "-Don_word=renamed", "-O1"))
    for program in (old, new, old, new, old):
        program.run(10, into=mount)
    assert runs_by_build(mount) == [2, 3]
    assert gcda.read(new.gcda(mount)).runs == 2
    assert new.lines(mount)["if (argc > 2)"] == 2


def test_an_old_binary_dumps_after_the_rebuild(mount, old):
    old.run(10, "word", into=mount)
    new = rebuild(old, NEW_BRANCH)
    new.run(4, into=mount)
    old.run(10, "word", into=mount)
    assert new.lines(mount).items() >= {ODD: 2, "on_word();": 0}.items()
    assert runs_by_build(mount) == [1, 2]
    for path in builds(mount):
        assert run(*old.compiler.gcov, "-n", path, cwd=old.directory).stdout.count("Lines executed")


def test_an_old_binary_dumps_for_the_first_time_after_the_rebuild(mount, old):
    new = rebuild(old, NEW_BRANCH)
    old.run(10, "word", into=mount)
    assert set(new.lines(mount).values()) == {0}
    new.run(4, into=mount)
    assert new.lines(mount).items() >= {ODD: 2, "on_word();": 0}.items()
    assert runs_by_build(mount) == [1, 1]


def test_a_reverted_change_brings_its_counts_back(mount, old):
    old.run(10, into=mount)
    rebuild(old, NEW_BRANCH).run(100, into=mount)
    reverted = rebuild(old, NEW_BRANCH[::-1])
    reverted.run(4, into=mount)
    assert reverted.lines(mount)[ODD] == 7
    assert sum(runs_by_build(mount)) == 3


def test_counts_add_over_a_recompile_of_unchanged_source(mount, old):
    old.run(10, into=mount)
    new = rebuild(old)
    assert new.lines(mount)[ODD] == 5
    new.run(4, into=mount)
    assert new.lines(mount)[ODD] == 7


def test_counts_shown_after_a_recompile_can_be_reset(mount, old):
    old.run(10, into=mount)
    new = rebuild(old)
    run("lcov", "-q", "-z", "-d", mount)
    new.run(4, into=mount)
    assert new.lines(mount)[ODD] == 2


def test_counts_add_over_blank_lines(mount, old):
    old.run(10, "word", into=mount)
    new = rebuild(old, ("    long rounds", "\n\n\n    long rounds"))
    new.run(4, into=mount)
    assert new.lines(mount).items() >= {ODD: 7, "on_word();": 1}.items()


def test_counts_do_not_add_over_an_edit_that_changes_no_checksum(mount, old):
    old.run(10, "word", into=mount)
    new = rebuild(old, SAME_CHECKSUMS)
    new.run(4, into=mount)
    assert new.lines(mount).items() >= {ODD: 2, "on_word();": 0}.items()
    assert runs_by_build(mount) == [1, 1]


@pytest.mark.parametrize("edit", [NEW_BRANCH, SAME_CHECKSUMS], ids=["branch", "condition"])
def test_a_changed_source_with_no_rerun_shows_notes_alone(mount, old, edit):
    old.run(10, "word", into=mount)
    before = mount.snapshot("before")
    new = rebuild(old, edit)
    assert profiles(mount) == {}
    assert list(profiles(mount, ".gcno").values()) == [(new.directory / "branches.gcno").read_bytes()]
    assert runs_by_build(mount) == [1]
    assert gcda.read(old.gcda(before)).runs == 1

    mount.unmount()
    assert runs_by_build(mount.start()) == [1]


def test_two_compiler_versions_stay_apart(mount, program, compilers):
    program.run(10, into=mount)
    other = rebuild(program, compiler=compilers["gcc-11"])
    other.run(4, into=mount)
    assert other.lines(mount)[ODD] == 2
    assert sorted(gcda.read(path).major for path in builds(mount)) == [11, 12]


def test_the_build_setting_picks_the_build(mount, program):
    program.run(4, into=mount)
    rebuild(program, NEW_BRANCH).run(100, into=mount)
    rebuild(program, SAME_CHECKSUMS).run(10, into=mount)
    for choice, count in [("oldest", 2), ("busiest", 50), ("current", 5)]:
        mount.command("set", f"build={choice}")
        assert count in program.lines(mount).values()
        assert max(gcda.read(program.gcda(mount)).arcs) in (count, 2 * count)


def test_the_rebuild_setting_decides_what_adds(mount, program):
    program.run(2, into=mount)
    rebuild(program, SAME_CHECKSUMS).run(20, into=mount)
    rebuild(program).run(200, into=mount)
    for choice, count in [("fresh", 100), ("add", 111), ("auto", 110)]:
        mount.command("set", f"rebuild={choice}")
        assert program.lines(mount)[ODD] == count


def test_without_notes_the_build_dumped_last_is_shown(mount, tmp_path):
    flags = ("-O0", "-fprofile-generate")
    old = GCC.build(tmp_path / "build", "branches.c", flags=flags, name="old")
    new = rebuild(old, NEW_BRANCH, flags=flags)
    for program, runs in [(old, 1), (old, 2), (new, 1), (old, 3)]:
        program.run(into=mount)
        assert gcda.read(old.gcda(mount)).runs == runs


def test_removing_every_file_also_resets_what_an_edit_had_hidden(mount, old, tmp_path):
    old.run(10, into=mount)
    GCC.build(tmp_path / "other", "branches.c").run(into=mount)
    rebuild(old, NEW_BRANCH)
    run("lcov", "-q", "-z", "-d", mount)
    reverted = rebuild(old, NEW_BRANCH[::-1])
    reverted.run(2, into=mount)
    assert reverted.lines(mount)[ODD] == 1
