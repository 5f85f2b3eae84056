"""Programs with LLVM's coverage mapping that are edited and built again, or that never ran."""

import os
import shutil
import subprocess

import pytest

from edits.patching import unified_diff
from llvm import FRONT_END, LLVM_19, raw_files
from llvm_cov import exported, reported
from support import gcdafs, gcdafs_json, run

SOURCES = {
    "limits.h": "enum { LIMIT = 3 };\n",
    "table.c": "const int table[] = {1, 2};\n",
    "tool.c": """#include "limits.h"
#include <assert.h>
#include <stdio.h>
extern const int table[];
static const char *word = "on";
int small(int n) {
    if (n < 5)
        return 1;
    return 0;
}
int limited(int n) {
    assert(n);
    return n > LIMIT ? puts(word) : table[1];
}
int main(int argc, char **argv) {
    if (argv[1][0] == 'w')
        puts("waiting"), fflush(stdout), getchar();
    return (argv[1][0] == 'l' ? limited(argc) : small(argc)) < 0;
}
"""}
LABELS = ["limited", "small"]


class Project:
    def __init__(self, directory, prof):
        self.directory, self.prof = directory, prof
        self.tool = directory / "tool"
        directory.mkdir()
        for name, text in SOURCES.items():
            (directory / name).write_text(text)
        self.build()

    def build(self):
        LLVM_19.build(self.tool, *FRONT_END, "table.c", source=self.directory / "tool.c")

    def edit(self, old, new, name="tool.c"):
        path = self.directory / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def test(self, labels, *options, prof=None):
        """Each test runs twice, since a module's later dumps take another way than its first."""
        gcdafs("run", prof or self.prof, *options, "--", "sh", "-c",
               'for test in "$@" "$@"; do GCDAFS_LABEL=$test "$0" $test; done', self.tool, *labels,
               env={"LLVM_PROFILE_FILE": (prof or self.prof) / "%m.profraw"})

    def stale(self):
        return gcdafs("stale", self.prof).stdout.split()

    def assert_is_as_a_clean_run(self):
        clean = self.prof.with_name("clean")
        self.test(LABELS, "--fresh", prof=clean)
        expected = exported(LLVM_19, clean / "default.profdata", self.tool)
        assert reported(self.prof) == expected
        assert exported(LLVM_19, self.prof / "default.profdata", self.tool) == expected
        gcdafs("report", self.prof, "--fail-under", 1)


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "source", tmp_path / "prof")
    made.test(LABELS)
    return made


def test_each_edit_makes_the_labels_stale_that_it_reaches(project):
    for edits, stale in [
            ([("int small", "// A comment.\n\nint small")], []),
            ([("n < 5", "n < 1")], ["small"]),  # The hash of the function stays the same.
            ([("return 0;", "return n ? 0 : 2;")], ["small"]),
            ([("int limited", "int added(int n) { return n ? 1 : 2; }\nint limited")], []),
            ([("3", "1", "limits.h"), ("// A comment.", "")], ["limited"]),
            ([("1, 2", "1, 3", "table.c"), ("int small", "\nint small")], LABELS),
            ([('"on"', '"no"')], LABELS)]:
        for edit in edits:
            project.edit(*edit)
        project.build()
        assert project.stale() == stale, edits
        project.test(stale, "--replace")
        assert project.stale() == []
        project.assert_is_as_a_clean_run()
    assert len(raw_files(project.prof)) == 1


def test_stale_names_an_edit_that_is_not_yet_compiled(project):
    project.edit("n < 5", "n < 1")
    assert "tool.c has changed since it was compiled" in gcdafs("stale", project.prof).stderr
    project.build()
    answer = gcdafs("stale", project.prof)
    assert (answer.stdout, answer.stderr) == ("small\n", "")


def test_stale_counts_show_nowhere_until_the_edit_is_undone(project):
    before = reported(project.prof)
    gcdafs("snapshot", project.prof, "before")
    project.edit("n < 5", "n > 5")
    assert gcdafs_json("report", project.prof)["doubts"]["changed_sources"] == ["tool.c"]
    assert "tool.c" in gcdafs("which", project.prof, "tool.c:7", status=3).stderr
    project.build()
    gcdafs("report", project.prof, "--fail-under", 1, status=3)
    gcdafs("report", f"{project.prof}@before", "--fail-under", 1, status=3)
    assert gcdafs_json("stale", project.prof)["stale"] == [{"label": "small", "causes": [
        {"object": str(project.tool), "change": "functions", "functions": ["small"]}]}]
    project.test([])
    lines = exported(LLVM_19, project.prof / "default.profdata", project.tool)[str(project.directory / "tool.c")]["lines"]
    assert (lines[8], lines[13]) == (0, 2)

    gcdafs("export", project.prof, "-o", project.prof.with_name("shard"))
    assert gcdafs("stale", project.prof.with_name("shard")).stdout == "small\n"
    project.edit("n > 5", "n < 5")
    project.build()
    assert project.stale() == [] and reported(project.prof) == before


def test_shards_and_removed_files_go_with_the_builds(project, tmp_path):
    gcdafs("export", project.prof, "-o", tmp_path / "old")
    project.edit("n < 5", "n < 1")
    project.build()
    project.test(["small"])
    gcdafs("export", project.prof, "-o", tmp_path / "new")
    gcdafs("import", tmp_path / "joined", tmp_path / "new")
    gcdafs("import", tmp_path / "late", tmp_path / "old")
    assert gcdafs("stale", tmp_path / "late").stdout == "small\n"
    assert reported(tmp_path / "joined") == reported(tmp_path / "new") == reported(project.prof)

    project.edit("return (argv", "return argc && (argv")
    project.build()
    project.test(["small"])
    [shown] = raw_files(project.prof)
    assert project.stale() == ["limited"]
    shown.unlink()
    project.test([])
    assert project.stale() == [] and gcdafs_json("status", project.prof)["builds"] == 0


def test_a_copy_that_ran_and_is_gone_counts_only_for_the_same_text(project):
    copy = shutil.copy(project.tool, project.directory.parent / "copy")
    gcdafs("run", project.prof, "--fresh", "--", copy, "small")
    copy.unlink()
    gcdafs("report", project.prof, "--binary", project.tool, "--fail-under", 1)
    project.edit("n < 5", "n < 1")
    project.build()
    gcdafs("report", project.prof, "--binary", project.tool, "--fail-under", 1, status=3)


def affected(profile, path, old, new):
    text = path.read_text()
    assert old in text
    return gcdafs("which", profile, "--diff", "-", cwd=path.parent, status=None,
                  input=unified_diff({path.name: text}, {path.name: text.replace(old, new)})).stdout.split()


def test_a_patch_names_the_labels_that_ran_its_functions(project):
    for name, old, new, labels in [
            ("tool.c", "n < 5", "n < 6", ["small"]), ("tool.c", "table[1]", "table[0]", ["limited"]),
            ("tool.c", "return 1;", "return 1; // One.", []), ("tool.c", "== 'w'", "== 'x'", LABELS),
            ("tool.c", '"on"', '"no"', LABELS), ("table.c", "1, 2", "1, 3", LABELS), ("limits.h", "3", "1", LABELS)]:
        assert affected(project.prof, project.directory / name, old, new) == labels, old
    project.tool.unlink()
    assert affected(project.prof, project.directory / "tool.c", "n < 5", "n < 6") == LABELS


def test_rebuilds_on_a_mount_need_no_reset_and_leave_little(mount, tmp_path):
    project = Project(tmp_path / "source", mount.path)
    env = {"LLVM_PROFILE_FILE": mount / "%m.profraw"}
    run(project.tool, "small", env=env)
    with subprocess.Popen([project.tool, "wait"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as old:
        old.stdout.readline()
        project.edit("n < 5", "n < 1")
        project.build()
        assert not (mount / "default.profdata").exists() and project.stale() == ["default"]
        assert gcdafs_json("report", mount)["files"][0]["lines"][0]["count"] == 0
    assert project.stale() == ["default"]
    for _ in range(4):
        project.edit("return 0;", "n = n ? 1 : 2; return 0;")
        project.build()
        run(project.tool, "small", env=env)
    assert project.stale() == [] and len(raw_files(mount)) == 1 and mount.status()["builds"] == 2
    assert reported(mount)[str(project.directory / "tool.c")]["functions"]["small", 6] == 1
    gcdafs("report", mount, "--fail-under", 1)
    mount.kill()
    mount.start()
    assert project.stale() == [] and mount.status()["builds"] == 2


@pytest.mark.parametrize("part", [None, 100], ids=["removed", "half_written"])
def test_a_look_while_the_linker_works_does_not_hide_the_rebuild(mount, tmp_path, part):
    project = Project(tmp_path / "source", mount.path)
    run(project.tool, "small", env={"LLVM_PROFILE_FILE": mount / "%m.profraw"})
    assert project.stale() == []
    if part:
        os.truncate(project.tool, part)
    else:
        project.tool.unlink()
    assert project.stale() == []
    project.edit("n < 5", "n < 1")
    project.build()
    assert not (mount / "default.profdata").exists() and project.stale() == ["default"]


def build_host(directory):
    (directory / "host.c").write_text("#include <dlfcn.h>\nint main(int argc, char **argv) {\n"
                                      'return ((int (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "f"))(argc); }\n')
    return LLVM_19.build(directory / "bin/host", source=directory / "host.c")


def build_plugin(directory, body):
    (directory / "plugin.c").write_text(f"int f(int n) {{ return {body}; }}\n")
    return LLVM_19.build(directory / "plugins/f.so", *FRONT_END, "-shared", source=directory / "plugin.c")


def test_a_library_that_dlopen_loads_is_followed(tmp_path):
    host = build_host(tmp_path)
    for body in ("n > 2", "n > 3 ? 1 : 0"):
        gcdafs("run", tmp_path / "prof", "--", host, build_plugin(tmp_path, body))
        assert reported(tmp_path / "prof")[str(tmp_path / "plugin.c")]["functions"] == {("f", 1): 1}


def test_each_new_library_of_a_short_process_is_found(mount, tmp_path):
    """Several, since a process that ends before the engine looks is a matter of chance."""
    host = build_host(tmp_path)
    expected = {}
    for number in range(4):
        directory = tmp_path / f"plugin{number}"
        directory.mkdir()
        gcdafs("run", mount, "--", host, build_plugin(directory, " ? 1 : ".join(["n > 9"] * (number + 1))))
        expected[str(directory / "plugin.c")] = {("f", 1): 1}
    assert {path: file["functions"] for path, file in reported(mount).items()} == expected


def test_a_library_that_was_gone_for_a_while_is_still_followed(mount, tmp_path):
    host = build_host(tmp_path)
    for body in ("n > 2", "n > 3", "n > 4"):
        plugin = build_plugin(tmp_path, body)
        gcdafs("run", mount, "--", host, plugin)
        assert reported(mount)[str(tmp_path / "plugin.c")]["functions"] == {("f", 1): 1}
        plugin.unlink()
        assert gcdafs("stale", mount).stdout == ""


def test_programs_that_never_ran_count_and_outdated_ones_do_not(project):
    def add(name, text, *flags):
        (project.directory / f"{name}.c").write_text(text)
        return LLVM_19.build(project.directory / "more" / name, *FRONT_END, *flags,
                             source=project.directory / f"{name}.c")

    outdated = shutil.copy(project.tool, project.directory / "tool-0123")
    project.edit("int small", "\n\nint small")
    os.utime(outdated, (1, 1))
    project.build()
    idle = add("idle", "int main(void) { return 0; }\n")
    plugin = add("plugin.so", "int f(void) { return 0; }\n", "-shared")
    add("deleted", "int main(void) { return 0; }\n")
    (project.directory / "deleted.c").unlink()
    expected = exported(LLVM_19, project.prof / "default.profdata", project.tool)
    report = reported(project.prof)
    assert report.pop(f"{idle.parent.parent}/idle.c")["lines"] == {1: 0}
    assert report.pop(f"{plugin.parent.parent}/plugin.so.c")["lines"] == {1: 0}
    assert report == expected


def test_a_patch_to_a_source_of_no_known_program_fails_the_gate(project):
    def gate(name, line, status):
        (project.directory / name).write_text(f"{line}\n")
        return gcdafs("report", project.prof, "--diff", "-", "--fail-under", 50, status=status,
                      input=f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n").stderr

    assert "new.cc: in the patch and has functions" in gate("new.cc", "int main() { return 0; }", 3)
    gate("new.rs", "fn f<'a>(x: &'a u8) -> [u8; 2] { [*x, 1] }", 3)
    gate("new.h", "int f(void); /* f() { */", 0)
    gate("mod.rs", "#[derive(Debug)] pub struct S { a: u8 }", 0)
    LLVM_19.build(project.directory / "new", *FRONT_END, source=project.directory / "new.cc")
    gate("new.cc", "int main() { return 0; }", 4)
