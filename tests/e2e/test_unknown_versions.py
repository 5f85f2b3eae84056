"""A version that gcdafs does not know is not damage. The oracle is the same job without gcdafs."""

import json
import struct

import pytest

import gcda
from running import shell_under_run, under_run
from support import CLANG, GCC, gcdafs, gcdafs_json, profiles, run, run_all

RUNS = 40
MANY = f'seq {RUNS} | xargs -P 8 -n 1 "$1"'
# So many counters that the file takes several writes, and is mostly zeros.
WIDE = "int wide(int x) {\n" + "".join(f"if (x == {n}) x++;\n" for n in range(3000)) + "return x; }\n"


def patch(program, *changes):
    content = program.path.read_bytes()
    for old, new in changes:
        assert old in content
        content = content.replace(old, new)
    program.path.write_bytes(content)


def build(directory, kind):
    """The version word changes in the objects and in the runtime's check alike."""
    directory.mkdir()
    (directory / "wide.c").write_text(WIDE)
    program = (CLANG if kind == "clang" else GCC).build(directory, "branches.c", "wide.c")
    program.run()
    version = program.gcda("/").read_bytes()[4:8]
    for path in directory.glob("*.gcda"):
        path.unlink()
    if kind == "future":  # a newer GCC, whose summary has another tag
        patch(program, (version, b"*10C"),
              (struct.pack("<I", gcda.SUMMARY), struct.pack("<I", 0xA5000000)))
    else:
        patch(program, (version, b"*403"))
    return program


@pytest.fixture(params=["gcc", "clang", "future"])
def stranger(request, tmp_path):
    return build(tmp_path / "build", request.param)


def run_many(program, *prefixes):
    run_all([(f"GCOV_PREFIX={prefixes[n % len(prefixes)]}", program.path, n + 1)
             for n in range(RUNS)], 8)


def plain(program, tmp_path):
    """The files after another round of runs without gcdafs."""
    run_many(program, tmp_path / "plain")
    return profiles(program.gcda(tmp_path / "plain").parent)


@pytest.mark.parametrize("place", ["inside", "outside", "mount"])
def test_under_run_it_goes_the_plain_way(stranger, place, mounts, tmp_path):
    directory = stranger.directory if place == "inside" else tmp_path / "prof"
    prefix = mounts().start().path if place == "mount" else "/"
    for _ in range(2):
        said = shell_under_run(directory, MANY, stranger.path, env={"GCOV_PREFIX": prefix}).stderr
        assert profiles(stranger.gcda(prefix).parent) == plain(stranger, tmp_path)
        notice, summary = said.splitlines()
        assert "2 files of version" in notice and "unknown" in notice and "0 rejected" in summary
    assert place != "outside" or not profiles(directory)
    under_run(directory, stranger.path, options=["--strict"], status=125)


def test_on_a_mount_its_runtime_merges_it(stranger, mount, tmp_path):
    def check():
        assert profiles(stranger.gcda(mount).parent) == plain(stranger, tmp_path)

    run_many(stranger, mount)
    check()
    run_many(stranger, mount, mount / ".labels/a", mount / ".labels/b")
    check()
    assert {row["kind"] for row in gcdafs_json("check", mount, status=1)["findings"]} == {
        "unknown-version"}
    mount.kill()
    mount.start().unmount()
    run_many(stranger, mount)
    check()
    run_many(stranger, mount.start())
    check()
    assert [row["kind"] for row in mount.json("log") if row["kind"] != "snapshot"] == ["unknown"]


def test_a_known_version_takes_the_name_again(mount, tmp_path):
    build(tmp_path / "build", "gcc").run(into=mount)
    mount.unmount()
    program = GCC.build(tmp_path / "build", "branches.c")
    program.gcda(mount).unlink()
    program.run(into=mount)
    program.run(into=mount.start(), label="new")
    assert gcdafs_json("show", program.gcda(mount))["runs"] == 2
    assert program.lines(mount / ".labels/new")["return 0;"] == 1


def test_its_dump_leaves_the_counts_of_a_known_version_alone(mount, tmp_path):
    stranger = build(tmp_path / "build", "gcc")
    known = GCC.build(stranger.directory, "branches.c", name="known")
    known.run(into=mount)
    before = known.gcda(mount).read_bytes()
    run(stranger.path, env={"GCOV_PREFIX": mount})
    assert known.gcda(mount).read_bytes() == before and mount.status()["rejected"] == 1
    said = shell_under_run(known.directory, "./known; ./branches", cwd=known.directory).stderr
    assert "1 rejected dump" in said and known.gcda("/").read_bytes() == before
    shell_under_run(known.directory, "rm *.gcda; ./branches; ./branches", cwd=known.directory)
    assert known.gcda("/").read_bytes()[4:8] == b"*403"
    assert struct.unpack_from("<I", known.gcda("/").read_bytes(), 24) == (2,)  # runs


def test_copied_and_renamed_into_a_mount(stranger, mount):
    stranger.run()
    source = stranger.gcda("/")
    run("cp", source, mount / "a.gcda")
    run("cp", source, mount / "temporary")
    (mount / "temporary").rename(mount / "b.gcda")
    assert profiles(mount) == dict.fromkeys(["a.gcda", "b.gcda"], source.read_bytes())


def test_commands_name_it_and_leave_it(stranger, mounts, tmp_path):
    directory = tmp_path / "prof"
    stranger.run(into=directory)
    before = profiles(directory)
    GCC.build(tmp_path / "known", "branches.c").run(into=directory)
    for _ in ("plain", "at rest"):
        results = [gcdafs("check", directory, "--json", status=1),
                   gcdafs("show", directory, "--json", status=1),
                   gcdafs("merge", "-o", tmp_path / "out", directory, "--skip-bad", "--json"),
                   gcdafs("import", tmp_path / "all", directory, status=1)]
        check, show, merge = (json.loads(result.stdout) for result in results[:3])
        assert [row["kind"] for row in check["findings"]] == ["unknown-version"] * 2
        assert (show["unknown_version"], show["damaged"], merge["skipped"]) == (2, 0, 2)
        for text in [results[0].stdout, *(result.stderr for result in results[1:])]:
            assert "which is unknown" in text and "damaged" not in text and "emove" not in text
        assert "damaged" not in under_run(directory, "true").stderr
    gcdafs("reset", directory)
    assert profiles(directory) == before
    assert profiles(mounts().start()).items() >= before.items()
