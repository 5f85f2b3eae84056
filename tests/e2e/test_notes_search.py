"""The search for notes stays in the build, and a moved or copied DIR follows its own notes."""

import re
import shutil
from pathlib import Path

import pytest

from offline import build, which
from running import under_run
from support import COVERAGE, GCC, GCDAFS, gcdafs, gcdafs_json, profiles, run

MAIN = "int main(int count, char **words) { return count > %d; }\n"


def compile_in(directory, name, compiler=GCC, output="", env=None):
    (directory / output).mkdir(parents=True, exist_ok=True)
    (directory / f"{name}.c").write_text(MAIN % 1)
    target = Path(output, name)
    run(compiler.cc, *COVERAGE, "-c", f"{name}.c", "-o", f"{target}.o", cwd=directory, env=env)
    run(compiler.cc, *COVERAGE, f"{target}.o", "-o", target, cwd=directory)
    return directory / target


def notes_in(view):
    return sorted(re.split("[/#]", path)[-1] for path in profiles(view, ".gcno"))


def in_private_root(root, script):
    """Runs a script with `root` as /, so that a search that strays finds only the test's files."""
    shutil.copy(GCDAFS, root)
    libraries = re.findall(r"/\S*lib\S+(?= \()", run("ldd", GCDAFS, "/bin/sh").stdout)
    run("cp", "-L", "--parents", "/bin/sh", *set(libraries), root)
    for name in ("proc", "dev"):
        (root / name).mkdir()
    for name in ("fuse", "null"):
        (root / "dev" / name).touch()
    return run("unshare", "--mount", "--pid", "--fork", "sh", "-ec", """
        mount -t proc proc proc; mount --bind /dev/fuse dev/fuse; mount --bind /dev/null dev/null
        exec chroot . /bin/sh -ec "$0" """, script, cwd=root, timeout=60).stdout


@pytest.mark.parametrize("strip", [0, 3])
def test_the_working_directory_in_bazel_paths_is_the_writers(as_root, mounts, each_runtime, tmp_path,
                                                             strip):
    for name, output in (("main", "out"), ("idle", "library")):
        compile_in(tmp_path / "ws", name, each_runtime, output, {"PWD": "/proc/self/cwd"})
    compile_in(tmp_path / "elsewhere", "unrelated")
    compile_in(tmp_path, "main", output="out")  # where the daemon's own directory would lead
    status = in_private_root(tmp_path, f"""/gcdafs mount /prof >&2; cd /ws
        GCOV_PREFIX=/prof GCOV_PREFIX_STRIP={strip} out/main
        /gcdafs status /prof; /gcdafs unmount /prof >&2""")
    assert re.findall("notes from +(.*)", status) == ["/ws"]
    assert notes_in(tmp_path / "prof") == ["idle.gcno", "main.gcno"]
    assert (tmp_path / "ws/out/main.gcno").read_bytes() in profiles(tmp_path / "prof", ".gcno").values()


@pytest.mark.parametrize("place", ["/", "/home/ann", "/root", "/tmp", "/usr/src"])
def test_a_directory_of_the_system_is_not_searched(as_root, mounts, tmp_path, place):
    top = tmp_path / place[1:]
    (tmp_path / "link").symlink_to(place)
    for name in ("main", "idle"):
        compile_in(top, name, output="objects", env={"PWD": "/proc/self/cwd"})
    compile_in(top / "other", "unrelated")
    status = in_private_root(tmp_path, """/gcdafs mount /prof >&2; cd /link
        GCOV_PREFIX=/prof objects/main; /gcdafs status /prof; /gcdafs unmount /prof >&2""")
    assert notes_in(tmp_path / "prof") == ["idle.gcno", "main.gcno"]
    assert ("not searched" in status) == (place != "/")  # sources in / do not make it a build


@pytest.mark.parametrize("kind", ["home", "sticky"])
def test_a_shared_directory_is_searched_only_when_asked(mounts, tmp_path, kind):
    shared = tmp_path / "shared"
    program = compile_in(shared, "main")
    compile_in(shared / "other", "unrelated")
    shared.chmod(0o1777 if kind == "sticky" else 0o755)
    mount = mounts().start(env={"HOME": shared} if kind == "home" else {})
    run(program, env={"GCOV_PREFIX": mount})
    assert mount.status()["notes_not_searched"] == [str(shared)]
    assert notes_in(mount) == ["main.gcno"]
    mount.command("set", f"notes={shared}")
    assert notes_in(mount) == ["main.gcno", "unrelated.gcno"]


def test_a_makefile_at_home_does_not_make_it_the_top_of_a_build(mounts, tmp_path):
    home = tmp_path / "home"
    program = compile_in(home / "project/tests", "main")
    compile_in(home / "project/library", "idle")
    compile_in(home / "other", "unrelated")
    for directory in (home, home / "project", home / "project/tests"):
        (directory / "Makefile").touch()
    mount = mounts().start(env={"HOME": home})
    run(program, env={"GCOV_PREFIX": mount})
    assert notes_in(mount) == ["idle.gcno", "main.gcno"]


def build_main(directory, compiler, edited=False):
    source = "int added(void) { return 1; }\n" * edited + MAIN % (1 + edited)
    return build(directory, {"main.c": source}, compiler)


def shown_and_outdated(directory):
    status = gcdafs_json("status", directory)
    return status["objects"], status["outdated"]


@pytest.mark.parametrize("command", ["cp -a", "cp -r", "mv"])
def test_a_build_tree_elsewhere_follows_the_notes_beside_it(each_runtime, tmp_path, command):
    original, copy = tmp_path / "build", tmp_path / "baseline"
    under_run(original, build_main(original, each_runtime).path, options=["--label=a"])
    gcdafs("snapshot", original, "early")
    run(*command.split(), original, copy)
    build_main(original, each_runtime, edited=True)
    compile_in(original, "later")
    for _ in range(2):
        # GCC's notes name the original's source, which has been edited.
        answer = gcdafs_json("which", copy, "main", status=0 if each_runtime.is_clang else 3)
        assert [(row["label"], row["count"]) for row in answer["labels"]] == [("a", 1)]
        assert gcdafs_json("status", copy)["notes_directories"] == [str(copy)]
        assert (copy / "main.gcda").exists()
        gcdafs("restore", copy, "early")
    build_main(copy, each_runtime, edited=True)
    gcdafs("snapshot", copy)
    assert shown_and_outdated(copy) == (0, 1)


@pytest.mark.parametrize("command, expected", [("cp -a", (1, 0)), ("mv", (0, 1))])
def test_a_profile_directory_follows_its_build_unless_it_is_a_copy(mounts, tmp_path, command,
                                                                   expected):
    mount = mounts().start()
    build_main(tmp_path / "build", GCC).run(into=mount)
    mount.unmount()
    run(*command.split(), mount, tmp_path / "baseline")
    program = build_main(tmp_path / "build", GCC, edited=True)
    other = mounts("baseline").start()
    assert shown_and_outdated(other) == expected
    program.run(into=other)
    assert which(other, "added") == {}
    assert other.status()["notes_directories"] == [str(program.directory)]
