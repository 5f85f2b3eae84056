"""After an edit: which labels are stale, rerunning them, and what the other commands say."""

import os
import signal
from pathlib import Path

import pytest

import gcda
from running import runs_by_label, started_run, summary, under_run
from support import COVERAGE, GCC, GCDAFS, gcdafs, gcdafs_json, profiles, run

SOURCES = {
    "main.c": """
        int one(int), two(int), three(int);
        int main(int argc, char **argv)
        {
            for (int i = 1; i < argc; i++)
                (*argv[i] == '1' ? one : *argv[i] == '2' ? two : three)(i);
            return 0;
        }
    """,
    "pair.c": """
        int one(int x)
        {
            return x + 1;
        }
        int two(int x)
        {
            return x + 2;
        }
    """,
    "third.c": """
        extern const int table[];
        int three(int x)
        {
            return table[x % 2];
        }
    """,
    "table.c": "const int table[] = {3, 4};\n",
}
TESTS = {"one": "1", "two": "2", "three": "3"}

SAME_LAYOUT = ("pair.c", "x + 1", "x * 7")
MOVED_LINES = ("pair.c", "return x + 1;", "x *= 7;\n\nreturn x;")
NEW_BRANCH = ("pair.c", "return x + 1;", "if (x > 5)\nreturn 0;\nreturn x * 7;")
NEW_DATA = ("table.c", "3, 4", "5, 6")
TWO = "return x + 2;"


class Suite:
    """A program with three tests, each of which calls one function. They have run into `profile`."""

    def __init__(self, compiler, directory, profile=None, link=()):
        self.compiler, self.directory, self.link = compiler, directory, link
        self.profile = profile or directory
        directory.mkdir()
        for name, text in SOURCES.items():
            (directory / name).write_text(text)
        self.program = compiler.build(directory, *SOURCES, link=link)
        self.run(TESTS)

    def edit(self, name, old, new):
        text = (self.directory / name).read_text()
        assert old in text
        (self.directory / name).write_text(text.replace(old, new))

    def compile(self, name, *flags):
        run(self.compiler.cc, *COVERAGE, *flags, "-c", name, cwd=self.directory)
        run(self.compiler.cc, *COVERAGE, *(Path(name).with_suffix(".o") for name in SOURCES),
            *self.link, "-o", self.program.path, cwd=self.directory)

    def rebuild(self, edit):
        self.edit(*edit)
        self.compile(edit[0])

    def script(self, tests):
        prefix = f"GCOV_PREFIX={self.profile}" if self.link else ""
        return "\n".join(f"{prefix} GCDAFS_LABEL={label} {self.program.path} {arguments}"
                         for label, arguments in tests.items())

    def shell(self, script, *options):
        return under_run(self.profile, "sh", "-ec", script, options=options, cwd=self.directory)

    def run(self, tests, *options):
        return self.shell(self.script(tests), *options)

    def stale(self):
        return stale(self.profile)

    def lines(self, stem):
        return self.program.lines("/" if self.profile == self.directory else self.profile, stem)

    def assert_is_as_a_clean_run(self, tests=TESTS):
        clean = self.directory.parent / "clean"
        for arguments in tests.values():
            self.program.run(*arguments.split(), into=clean)
        assert ({Path(path).name for path in profiles(self.profile)}
                == {Path(path).name for path in profiles(clean)})
        for stem in ("main", "pair", "third"):
            notes = self.program.gcda(clean, stem).with_suffix(".gcno")
            notes.symlink_to(self.directory / notes.name)
            assert self.lines(stem) == self.program.lines(clean, stem)


def stale(profile):
    return gcdafs("stale", profile).stdout.splitlines()


def calls(profile, function, **options):
    answer = gcdafs_json("which", profile, function, **options)
    return {row["label"]: row["count"] for row in answer["labels"]}


def files_outside_the_store(directory):
    return {path: (path.read_bytes(), path.stat().st_ctime_ns)
            for path in directory.iterdir() if path.is_file()}


@pytest.fixture
def suite(each_runtime, tmp_path):
    return Suite(each_runtime, tmp_path / "build")


@pytest.fixture
def gcc_suite(tmp_path):
    return Suite(GCC, tmp_path / "build")


@pytest.fixture(params=["at-rest", "mounted"])
def either(request, each_runtime, tmp_path):
    profile = request.getfixturevalue("mount") if request.param == "mounted" else None
    return Suite(each_runtime, tmp_path / "build", profile)


def test_rerunning_the_stale_labels_gives_a_clean_run(either):
    assert either.stale() == []
    either.rebuild(NEW_BRANCH)
    assert either.stale() == ["one"]
    assert gcdafs_json("check", either.profile)["faults"] == 0
    either.run({"one": "1"}, "--replace")
    assert either.stale() == []
    either.assert_is_as_a_clean_run()
    assert gcdafs_json("check", either.profile)["findings"] == []


def test_snapshots_archives_and_labels_tell_why(suite, tmp_path):
    gcdafs("snapshot", suite.profile, "before")
    suite.rebuild(MOVED_LINES)
    gcdafs("export", suite.profile, "-o", tmp_path / "after.gcdafs")
    gcdafs("snapshot", suite.profile, "after")
    why = [{"label": "one",
            "causes": [{"object": "pair.gcda", "change": "functions", "functions": ["one"]}]}]
    for profile in (suite.profile, f"{suite.profile}@after", tmp_path / "after.gcdafs",
                    suite.profile / ".labels/one"):
        assert gcdafs_json("stale", profile) == {"stale": why, "edited_sources": []}
    assert stale(f"{suite.profile}@before") == stale(suite.profile / ".labels/two") == []


def test_odd_labels_are_sorted_and_reach_a_script_whole(gcc_suite):
    labels = ["a b", "b\nc", "d\x1b[2J", "e\udcff"]
    for label in reversed(labels):
        under_run(gcc_suite.profile, gcc_suite.program.path, 1, options=["--label", label])
    gcc_suite.rebuild(SAME_LAYOUT)
    result = gcdafs("stale", gcc_suite.profile)
    assert result.stdout.splitlines() == ["a b", r"b\x0ac", r"d\x1b[2J", r"e\xff", "one"]
    assert "3 labels are printed with escapes" in result.stderr
    assert gcdafs("stale", "-0", gcc_suite.profile).stdout.split("\0") == [*labels, "one", ""]


def test_plain_files_cannot_tell(program):
    program.run()
    assert "no labels" in gcdafs("stale", program.directory, status=1).stderr


def test_every_reading_command_notices_a_rebuild_and_changes_no_file(gcc_suite, tmp_path):
    profile, archive = gcc_suite.profile, tmp_path / "out.gcdafs"

    def exported():
        gcdafs("export", profile, "-o", archive)
        return stale(archive) == ["one"]

    looks = [lambda: stale(profile) == ["one"],
             lambda: gcdafs_json("which", profile, "two", status=3)["stale_labels"] == 1,
             lambda: gcdafs_json("status", profile)["stale_labels"] == 1,
             lambda: gcdafs_json("check", profile)["stale_labels"] == 1,
             lambda: gcdafs_json("show", profile) != shown_before,
             exported]
    for number, look in enumerate(looks):
        shown_before = gcdafs_json("show", profile)
        gcc_suite.rebuild(("pair.c", "x + 1", f"x + 1 + {number + 2} * x"))
        before = files_outside_the_store(profile)
        assert look(), number
        assert files_outside_the_store(profile) == before
        gcc_suite.run({"one": "1"}, "--replace")


def test_status_which_and_check_give_the_remedy(suite):
    suite.rebuild(MOVED_LINES)
    assert "--replace" in gcdafs("status", suite.profile).stdout
    assert "1 label is stale" in gcdafs("which", suite.profile, "one", status=3).stderr
    line = (suite.directory / "pair.c").read_text().splitlines().index(12 * " " + TWO) + 1
    assert calls(suite.profile, f"pair.c:{line}", status=3) == {"two": 1}
    finding, = gcdafs_json("check", suite.profile)["findings"]
    assert (finding["kind"], finding["object"], finding["fault"]) == ("stale-labels", "pair.gcda", False)
    assert "--replace" in finding["remedy"]


def test_which_doubts_a_source_that_was_edited_but_not_compiled(suite):
    gcdafs("snapshot", suite.profile, "before")
    (suite.directory / "pair.c").touch()
    assert calls(suite.profile, "two") == {"two": 1}
    suite.edit(*MOVED_LINES)
    answer = gcdafs_json("which", suite.profile, "two", status=3)
    assert answer["edited_sources"] == [str(suite.directory / "pair.c")]
    assert calls(suite.profile, "three") == {"three": 1}
    assert calls(f"{suite.profile}@before", "two") == {"two": 1}


def test_check_finds_no_fault_after_a_change_of_flags(suite):
    suite.compile("third.c", "-O2")
    assert suite.stale() == ["three"]
    suite.run({"three": "2"}, "--replace")
    assert gcdafs_json("check", suite.profile)["faults"] == 0


def test_replace_drops_a_label_once_and_from_all_objects(either):
    either.shell(either.script({"three": "1", "new": "2"}) + "\n" + either.script({"three": "1 1"}),
                 "--replace")
    assert runs_by_label(either.profile) == {"one": 1, "two": 1, "three": 2, "new": 1}
    assert calls(either.profile, "three") == {}
    assert calls(either.profile, "one") == {"one": 1, "three": 3}
    assert gcdafs_json("check", either.profile)["faults"] == 0


def test_one_undo_takes_back_the_whole_rerun(gcc_suite):
    gcc_suite.run({"one": "2", "two": "3", "three": "1"}, "--replace")
    assert gcdafs_json("status", gcc_suite.profile)["snapshots"] == 1
    assert calls(gcc_suite.profile, "one") == {"three": 1}
    gcdafs("restore", gcc_suite.profile, "--undo")
    gcc_suite.assert_is_as_a_clean_run()


@pytest.mark.parametrize("outer, inner, runs", [("--replace", "", 3), ("", "--replace", 2),
                                                ("--replace", "--replace", 2)])
def test_each_of_nested_runs_replaces_once(gcc_suite, outer, inner, runs):
    nested = f"{GCDAFS} run . {inner} --label one -- ./main 1\n"
    gcc_suite.shell(2 * nested + gcc_suite.script({"one": "1"}), *outer.split())
    assert runs_by_label(gcc_suite.profile) == {"one": runs, "two": 1, "three": 1}


def test_a_run_beside_a_replacing_one_adds(gcc_suite):
    with started_run(gcc_suite.profile, "sh", "-c", "echo; cat", options=["--replace"]):
        gcc_suite.run({"one": "1"})
    assert runs_by_label(gcc_suite.profile)["one"] == 2


def test_replace_reaches_a_static_program_through_the_mount(mount, tmp_path):
    suite = Suite(GCC, tmp_path / "build", mount, link=["-static"])
    suite.shell(2 * (suite.script({"one": "2"}) + "\n"), "--replace")
    assert runs_by_label(mount) == {"one": 2, "two": 1, "three": 1}
    assert calls(mount, "one") == {}


def test_a_reader_inside_sees_every_file_that_lost_the_label(each_runtime, suite):
    (suite.directory / "alone.c").write_text("int main(void)\n{\nreturn 0;\n}\n")
    alone = each_runtime.build(suite.directory, "alone.c")
    suite.shell("GCDAFS_LABEL=three ./alone")
    suite.rebuild(NEW_BRANCH)
    suite.shell("cp pair.gcda first; GCDAFS_LABEL=two ./alone; GCDAFS_LABEL=three ./main 1\n"
                "cp alone.gcda second; GCDAFS_LABEL=one ./alone; cp third.gcda third", "--replace")
    assert gcda.read(suite.directory / "first").runs == 2
    assert gcda.read(suite.directory / "second").runs == 1
    assert not any(gcda.read(suite.directory / "third").arcs)
    suite.shell("GCDAFS_LABEL=three ./alone; cp third.gcda third", "--replace")
    assert gcda.read(suite.directory / "third").runs == 0
    assert list(profiles(suite.directory)) == [alone.gcda("/").name]


@pytest.mark.parametrize("is_mounted", [False, True], ids=["at-rest", "mounted"])
def test_a_killed_engine_replaces_no_label_twice(request, is_mounted, tmp_path):
    mount = request.getfixturevalue("mount") if is_mounted else None
    suite = Suite(GCC, tmp_path / "build", mount)
    script = "\n".join([suite.script({"one": "2"}), "echo; read -r go",
                        suite.script({"one": "2", "three": "2"}), "echo dumped; cat"])
    with started_run(suite.profile, "sh", "-c", script, options=["--replace"]) as process:
        engine = gcdafs_json("status", suite.profile)["worker_pid" if mount else "pid"]
        os.kill(engine, signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "dumped\n"
        if mount:
            mount.kill()
            mount.start()
        else:
            os.kill(engine, signal.SIGKILL)
    assert runs_by_label(suite.profile) == calls(suite.profile, "two") == {"one": 2, "two": 1, "three": 1}


def test_an_import_does_not_bring_back_what_was_replaced(gcc_suite, tmp_path):
    gcdafs("export", gcc_suite.profile, "-o", tmp_path / "old.gcdafs")
    gcc_suite.run({"one": "2"}, "--replace")
    gcdafs("import", gcc_suite.profile, tmp_path / "old.gcdafs", status=None)
    assert calls(gcc_suite.profile, "one") == {}


def test_reset_takes_globs_and_a_name_goes_first(gcc_suite):
    profile = gcc_suite.profile
    gcc_suite.run({"'t*'": "1", "'case[1]'": "1", "case1": "1"})
    gcdafs("reset", profile, "--label", "t*", "--label", "case[1]")
    assert runs_by_label(profile).keys() == {"one", "two", "three", "case1"}
    assert "'x*'" in gcdafs("reset", profile, "--label", "t*", "--label", "x*", status=1).stderr
    gcdafs("reset", profile, "--label", "t*", "--label", "two")
    assert runs_by_label(profile).keys() == {"one", "case1"}


def test_changed_data_is_stale_until_a_label_runs_again(either):
    either.rebuild(NEW_DATA)
    either.run({"two": "2"})
    assert either.stale() == ["one", "three"]
    assert gcdafs_json("stale", either.profile)["stale"][0]["causes"][0]["change"] == "data"
    either.run({"one": "1"}, "--replace")
    assert either.stale() == ["three"]
    either.rebuild((NEW_DATA[0], *NEW_DATA[:0:-1]))
    assert set(either.stale()) - {"two"} == {"one"}  # "two" has counts from both tables


def test_a_profile_whose_counts_are_all_stale_says_so(gcc_suite):
    gcc_suite.edit("main.c", "int i = 1", "int i = 2")
    for name in SOURCES:
        gcc_suite.compile(name)
    for command in ("check", "show"):
        assert "no counts of the current code" in gcdafs(command, gcc_suite.profile, status=1).stderr


def shard_with_other_data(suite, tmp_path):
    """Exports `suite`, and a checkout with a newer table in which only "new" ran."""
    other = Suite(suite.compiler, tmp_path / "other")
    other.rebuild(NEW_DATA)
    other.run({"new": "3"}, "--fresh")
    archives = tmp_path / "old.gcdafs", tmp_path / "new.gcdafs"
    for shard, archive in zip((suite, other), archives):
        gcdafs("export", shard.profile, "-o", archive)
    return other, archives


def test_an_import_into_a_build_with_other_data_is_stale(suite, tmp_path):
    other, (old, _) = shard_with_other_data(suite, tmp_path)
    assert "gcdafs stale" in gcdafs("import", other.profile, old).stderr
    assert other.stale() == sorted(TESTS)
    other.run(TESTS, "--replace")
    gcdafs("import", other.profile, old, status=None)
    assert other.stale() == []
    gcdafs("check", other.profile)


@pytest.mark.parametrize("order", [1, -1])
def test_shards_with_different_data_are_not_added_in_silence(suite, tmp_path, order):
    _, archives = shard_with_other_data(suite, tmp_path)
    total = tmp_path / "all"
    assert "table.gcda" in gcdafs("import", total, *archives[::order], status=1).stderr
    assert stale(total) == sorted(TESTS)
    assert calls(total, "three", status=3) == {"new": 1}
    assert "table.gcda" in gcdafs("check", total, status=1).stdout


def test_marks_of_changed_data_are_no_counts(mount, tmp_path):
    mounted = Suite(GCC, tmp_path / "build", mount)
    keys = ("objects", "builds", "labels", "runs", "never_ran", "outdated", "last_dump")
    before, files = mount.status(), profiles(mount)
    mounted.rebuild(NEW_DATA)
    assert mounted.stale() == sorted(TESTS)
    assert [mount.status()[key] for key in keys] == [before[key] for key in keys]
    assert profiles(mount) == files
    assert list((mount / ".builds").iterdir()) == []
    assert [row["kind"] for row in mount.json("check")["findings"]] == ["stale-labels"]

    mount.command("export", "-o", tmp_path / "marked.gcdafs")
    gcdafs("import", tmp_path / "copy", tmp_path / "marked.gcdafs")
    assert stale(tmp_path / "copy") == sorted(TESTS)
    assert profiles(tmp_path / "copy") == files
    gcdafs("verify", tmp_path / "copy")
    assert gcdafs_json("reset", tmp_path / "copy")["objects"] == 3

    run("lcov", "-q", "-z", "-d", mount)
    assert mounted.stale() == []
    mount.command("restore", "--undo")
    assert mounted.stale() == sorted(TESTS)
    run("rm", "-r", *mount.path.iterdir())
    assert list(mount.path.iterdir()) == mounted.stale() == []


@pytest.mark.parametrize("edit", [SAME_LAYOUT, MOVED_LINES, NEW_BRANCH],
                         ids=["same-layout", "moved-lines", "new-branch"])
def test_a_run_by_hand_after_a_rebuild_keeps_the_labels(compiler, tmp_path, edit):
    suite = Suite(compiler, tmp_path / "build")
    suite.rebuild(edit)
    run(suite.program.path, 2, 2)
    result = gcdafs("stale", suite.profile)
    assert result.stdout == "one\n"
    is_garbled = compiler.is_clang and edit == NEW_BRANCH  # by the runtime, as without gcdafs
    assert ("damaged" in result.stderr) == is_garbled
    by_hand = {} if is_garbled else {"default": 2}
    assert calls(suite.profile, "two", status=3) == {"two": 1} | by_hand
    assert calls(suite.profile, "one", status=3) == {}


@pytest.mark.parametrize("place", ["int two", "int one"])
@pytest.mark.parametrize("is_added", [True, False])
def test_a_run_by_hand_with_other_functions_adds_nothing_untrue(suite, place, is_added):
    edit = ("pair.c", place, "int more(void)\n{\nreturn 0;\n}\n" + place)
    suite.rebuild(edit)
    if not is_added:
        suite.run(TESTS, "--replace")
        suite.rebuild((edit[0], edit[2], edit[1]))
    run(suite.program.path, 2, 2)
    assert calls(suite.profile, "one") == {"one": 1}
    assert calls(suite.profile, "two") == {"two": 1} | ({} if suite.compiler.is_clang else {"default": 2})


def test_a_file_that_was_removed_before_the_run_by_hand_is_reset(suite):
    suite.rebuild(NEW_BRANCH)
    (suite.directory / "pair.gcda").unlink()
    suite.program.run(2)
    assert calls(suite.profile, "two") == {"default": 1}


def test_a_run_by_hand_adds_to_carried_counts_once(compiler, tmp_path):
    suite = Suite(compiler, tmp_path / "build")
    suite.rebuild(NEW_BRANCH)
    suite.shell(":")
    suite.program.run(2, 2)
    assert suite.lines("pair")[TWO] == 3
    assert summary(suite.run({"one": "1"}, "--replace"))[2] == 0
    assert calls(suite.profile, "two") == {"two": 1, "default": 2}
    suite.assert_is_as_a_clean_run(TESTS | {"default": "2 2"})


@pytest.mark.parametrize("output", ["main", "my-program", "a.out"])
def test_a_changed_macro_is_seen_without_an_object_file(tmp_path, output):
    (tmp_path / "main.c").write_text("""int limited(int number) {
            if (number > LIMIT)
                return 0;
            return 1;
        }
        int other(void);
        int main(int argc, char **argv) { return 0 * other() * (argc > 1 && limited(argc)); }
    """)

    def rebuild(limit, padding=""):
        (tmp_path / "other.c").write_text(f"{padding} int other(void) {{ return 0; }}")
        run(GCC.cc, "-c", "other.c", cwd=tmp_path)
        run(GCC.cc, "--coverage", f"-DLIMIT={limit}", "other.o", "main.c", "-o", output, cwd=tmp_path)
        return gcdafs("stale", tmp_path, status=None).stdout.split()

    rebuild(0)
    gcdafs("run", tmp_path, "--label", "bare", "--", tmp_path / output)
    gcdafs("run", tmp_path, "--label", "limits", "--", tmp_path / output, "word")
    assert rebuild(0, "int moved[999] = {1}; int more(void) { return moved[0]; }") == []
    assert rebuild(9) == ["limits"]
    gcdafs("run", tmp_path, "--label", "limits", "--", tmp_path / output, "word")
    assert [gcdafs("which", tmp_path, f"main.c:{line}", "--plain").stdout.split() for line in (3, 4, 7)] == [
        [], ["limits"], ["bare", "limits"]]


@pytest.mark.parametrize("steps", ["-o main main.c", "-flto -c main.c && $CC -flto -o main main.o"])
def test_changed_macros_and_tables_are_seen_without_machine_code(each_runtime, tmp_path, steps):
    (tmp_path / "main.c").write_text("""const int table[] = {1, ENTRY};
        int main(int argc, char **argv) {
            if (table[argc] > LIMIT)
                return 0;
            return 0 * argc;
        }
    """)

    def calls_after(entry, limit):
        run("sh", "-ec", "$CC " + steps, cwd=tmp_path,
            env={"CC": f"{each_runtime.cc} --coverage -DENTRY={entry} -DLIMIT={limit}"})
        under_run(tmp_path, tmp_path / "main")
        return calls(tmp_path, "main")["default"]

    assert [calls_after(*macros) for macros in [(5, 2), (5, 2), (5, 9), (5, 9), (12, 9)]] == [1, 2, 1, 2, 1]


def test_a_source_of_only_data_is_seen_with_lto(tmp_path):
    suite = Suite(GCC, tmp_path / "build")
    suite.compile("table.c", "-flto")
    suite.run(TESTS, "--replace")
    suite.compile("table.c", "-flto")
    assert suite.stale() == []
    suite.edit(*NEW_DATA)
    suite.compile("table.c", "-flto")
    assert suite.stale() == sorted(TESTS)


def test_stale_names_an_edit_that_is_not_yet_compiled(suite):
    assert gcdafs("stale", suite.profile).stderr == ""
    suite.edit(*SAME_LAYOUT)
    assert "pair.c has changed since it was compiled; rebuild" in gcdafs("stale", suite.profile).stderr
    assert gcdafs_json("stale", suite.profile) == {"stale": [], "edited_sources": [str(suite.directory / "pair.c")]}
    suite.compile("pair.c")
    answer = gcdafs("stale", suite.profile)
    assert (answer.stdout, answer.stderr) == ("one\n", "")
