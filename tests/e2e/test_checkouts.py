"""A tree that was built or run under several paths gives the report of one machine."""

import os
import shutil

import pytest

import gcda
from sharding import export
from support import CLANG, GCC, GCDAFS, gcdafs, gcdafs_json, lcov_report, profiles, run

SOURCES = {
    "src/calc.h": "static inline int one(void) { return LIMIT; }\n",
    "src/calc.c": '#include "calc.h"\n'
                  "static int half(int x) { return x / 2; }\n"
                  "int twice(int x) {\n  return x > one() ? x * 2 : half(x);\n}\n"
                  "int negate(int x) {\n  return -x;\n}\n",
    "test/t1.c": "int twice(int);\nint main(void) { return twice(2) != 4; }\n",
    "test/t2.c": "int negate(int);\nint main(void) { return negate(2) != -2; }\n",
    "test/t3.c": "int twice(int);\nint main(void) { return twice(0); }\n",
}
TESTS = ("t1", "t2", "t3")


def checkout(top, *flags, compiler=GCC, tests=TESTS, edit=("", ""), limit=1):
    """Builds as CMake does: in a directory of its own, from absolute paths."""
    build = top / "build"
    for directory in ("src", "test", "build"):
        (top / directory).mkdir(parents=True, exist_ok=True)
    for name, text in SOURCES.items():
        (top / name).write_text(text.replace(*edit))
    run(compiler.cc, "--coverage", f"-DLIMIT={limit}", *flags, "-c", top / "src/calc.c",
        *(top / f"test/{test}.c" for test in tests), cwd=build)
    for test in tests:
        run(compiler.cc, "--coverage", f"{test}.o", "calc.o", "-o", test, cwd=build)
    return build


def collect(directory, build, *tests):
    directory.mkdir(exist_ok=True)
    for test in tests:
        gcdafs("run", directory, "--label", test, "--", build / test, cwd=build)
    return directory


def report(directory, top, compiler=GCC):
    """What lcov finds, with the sources named from `top`, below which all must lie."""
    options = ()
    if compiler.is_clang:
        tool = directory.parent / "llvm-gcov"
        tool.write_text(f'#!/bin/sh\nexec {" ".join(compiler.gcov)} "$@"\n')
        tool.chmod(0o755)
        options = ("--gcov-tool", tool)
    return {os.path.relpath(source, top): records
            for source, records in lcov_report(directory, *options).items()}


def one_machine(tmp_path, tests=TESTS, compiler=GCC, **options):
    build = checkout(tmp_path / "reference", compiler=compiler, **options)
    for test in tests:
        run(build / test)
    found = report(build, build.parent, compiler)
    assert "src/calc.c" in found
    return found


def three_shards(tmp_path, naming="in-tree", compiler=GCC):
    shards = []
    for test, name in zip(TESTS, ("ci/1/p", "ci/2/p", "other-name")):
        top = tmp_path / name
        flags = [f"-fprofile-dir={top}/prof"] if naming == "mangled" else []
        build = checkout(top, *flags, compiler=compiler, tests=[test])
        directory = collect(build if naming == "in-tree" else top / "prof", build, test)
        shards.append(export(directory, tmp_path / f"{test}.gcdafs"))
    return shards


@pytest.mark.parametrize("naming, compiler", [
    ("in-tree", GCC), ("absolute", GCC), ("mangled", GCC), ("in-tree", CLANG), ("absolute", CLANG),
], ids=str)
def test_an_empty_directory_names_the_sources_that_exist(naming, compiler, tmp_path):
    shards = three_shards(tmp_path, naming, compiler)
    for name in ("ci/1", "other-name"):
        shutil.rmtree(tmp_path / name)
    assert gcdafs("import", tmp_path / "forth", *shards).stderr == ""
    assert gcdafs("import", tmp_path / "back", *shards[::-1]).stderr == ""
    for shard in shards[::-1]:
        assert gcdafs("import", tmp_path / "singly", shard).stderr == ""
    gcdafs("merge", "-o", tmp_path / "merged", *shards)
    expected = one_machine(tmp_path, compiler=compiler)
    assert report(tmp_path / "merged", tmp_path / "ci/2/p", compiler) == expected
    assert len(profiles(tmp_path / "merged")) == 4
    for total in (tmp_path / "forth", tmp_path / "singly"):
        assert len(profiles(total)) == 4
        assert report(total, tmp_path / "ci/2/p", compiler) == expected
        assert gcdafs_json("import", total, *shards)["new"] == 0
        gcdafs("check", total)
    for ending in (".gcda", ".gcno"):
        assert profiles(tmp_path / "forth", ending) == profiles(tmp_path / "back", ending)
    assert len({export(tmp_path / name, tmp_path / f"{name}.out").read_bytes()
                for name in ("forth", "back")}) == 1
    gcdafs("set", tmp_path / "back", "rebuild=add")
    assert profiles(tmp_path / "forth") == profiles(tmp_path / "back")
    assert gcdafs("which", tmp_path / "back", "negate").stdout.split()[-1] == "t2"


@pytest.mark.parametrize("naming", ["in-tree", "absolute", "mangled"])
def test_a_fresh_build_takes_the_counts(naming, tmp_path):
    shards = three_shards(tmp_path, naming)
    build = checkout(tmp_path / "fresh")
    assert gcdafs("import", build, *shards).stderr == ""
    assert sorted(profiles(build)) == ["calc.gcda", "t1.gcda", "t2.gcda", "t3.gcda"]
    assert report(build, build.parent) == one_machine(tmp_path)


def test_map_reaches_source_paths(tmp_path):
    shards = three_shards(tmp_path)
    top = checkout(tmp_path / "elsewhere").parent
    total = tmp_path / "all"
    assert gcdafs("import", total, *shards, "--map", f"{tmp_path}/ci/1/p={top}").stderr == ""
    assert report(total, top) == one_machine(tmp_path)
    run("lcov", "-q", "-c", "-d", total, "-o", tmp_path / "all.info")
    assert run("genhtml", "-q", "-o", tmp_path / "html", tmp_path / "all.info").stderr == ""


def test_built_once_and_tested_elsewhere(each_runtime, tmp_path):
    build = checkout(tmp_path / "ci", compiler=each_runtime)
    (tmp_path / "ci").rename(tmp_path / "artifact")
    for test in TESTS:
        worker = shutil.copytree(tmp_path / "artifact", tmp_path / test) / "build"
        export(collect(worker, worker, test), tmp_path / f"{test}.gcdafs")
    shutil.rmtree(tmp_path / "ci", ignore_errors=True)
    (tmp_path / "artifact").rename(tmp_path / "ci")
    expected = one_machine(tmp_path, compiler=each_runtime)
    for total in (build, tmp_path / "all"):
        assert gcdafs("import", total, *tmp_path.glob("*.gcdafs")).stderr == ""
        assert len(profiles(total)) == 4
        assert report(total, build.parent, each_runtime) == expected


def test_prefixes_and_namesakes_stay_apart(tmp_path):
    jobs = {"a": ("unit", 1), "b": ("system", 1), "c": ("unit", 1), "d": ("unit", 0)}
    for name, (prefix, limit) in jobs.items():
        build = checkout(tmp_path / name, tests=["t1"], limit=limit)
        run(build / "t1", env={"GCOV_PREFIX": tmp_path / f"job-{name}" / prefix})
        (tmp_path / f"job-{name}" / prefix / build.relative_to("/") / "t1.gcda").unlink()
    inputs = sorted(tmp_path.glob("job-*"))
    gcdafs("import", tmp_path / "all", *inputs)
    gcdafs("merge", "-o", tmp_path / "merged", *inputs)
    for total in ("all", "merged"):
        assert {name: gcda.parse(image).runs for name, image in profiles(tmp_path / total).items()} == {
            f"{prefix}{tmp_path}/{name}/build/calc.gcda": runs
            for prefix, name, runs in (("unit", "a", 2), ("system", "b", 1), ("unit", "d", 1))}


def test_a_cache_in_an_edited_build_leaves_labels_stale(tmp_path):
    old = checkout(tmp_path / "old")
    cache = export(collect(old, old, *TESTS), tmp_path / "cache")
    edit = ("return -x;", "x = -x;\n  return x;")
    build = checkout(tmp_path / "new", edit=edit)
    assert f"'gcdafs stale {build}'" in gcdafs("import", build, cache).stderr
    gcdafs("check", build)
    assert report(build, build.parent)["src/calc.c"] == one_machine(
        tmp_path, ["t1", "t3"], edit=edit)["src/calc.c"]
    gcdafs("check", collect(build, build, "t2"))
    assert gcdafs("import", build, cache).stderr == ""


def test_an_edit_after_an_import_is_no_fault(tmp_path):
    old = checkout(tmp_path / "old")
    run(old / "t2")
    build = checkout(tmp_path / "new")
    gcdafs("import", build, old)
    checkout(tmp_path / "new", edit=("return -x;", "return x ? -x : 0;"))
    gcdafs("run", build, "--", build / "t2")
    gcdafs("check", build)


@pytest.mark.parametrize("command", ["merge", "import"])
def test_plain_trees_add_up_by_their_code(command, each_runtime, tmp_path):
    def join(total, *builds, **options):
        return gcdafs(command, *(["-o"] if command == "merge" else []), total, *builds, **options)

    builds = [checkout(tmp_path / test, compiler=each_runtime, tests=[test]) for test in TESTS]
    for build, test in zip(builds, TESTS):
        run(build / test)
    assert join(tmp_path / "all", *builds).stderr == ""
    assert report(tmp_path / "all", tmp_path / "t1", each_runtime) == one_machine(
        tmp_path, compiler=each_runtime)

    # Only a macro differs, so the notes do not.
    first = builds[0].rename(tmp_path / "first")
    run(checkout(tmp_path / "t1", compiler=each_runtime, tests=["t1"], limit=0) / "t1")
    assert "calc.gcda" in join(tmp_path / "mixed", first, builds[0], status=1).stderr


def test_a_file_that_grows_under_one_date(tmp_path):
    build = checkout(tmp_path / "tree", tests=["t1"])
    for runs in (1, 2):
        run(build / "t1")
        os.utime(build / "calc.gcda", (0, 0))
        gcdafs("import", tmp_path / "all", export(build, tmp_path / "shard"))
        assert gcda.read(tmp_path / "all/calc.gcda").runs == runs


@pytest.mark.parametrize("way", ["run", "plain"])
@pytest.mark.parametrize("flags", [
    ("-fprofile-dir=.", "-fprofile-prefix-path={top}"), ("-fprofile-dir=counts",),
    ("-fprofile-dir=counts", "-fprofile-prefix-path={top}/build"),
], ids=" ".join)
def test_notes_are_found_anywhere_in_the_tree(flags, way, tmp_path):
    top = tmp_path / "first"
    checkout(top, *(flag.format(top=top) for flag in flags), tests=["t1"])
    top = top.rename(tmp_path / "second")
    (top / "build").rename(top / "cache")
    run(*((GCDAFS, "run", ".", "--") if way == "run" else ()), "cache/t1", cwd=top)
    assert gcdafs("which", top, "twice").stdout.splitlines()[-1].split()[0] == "1"


def test_objects_from_ccache_add_up(tmp_path):
    env = {"CCACHE_DIR": tmp_path / "ccache", "CCACHE_NOHASHDIR": "1"}
    for test in TESTS:
        build = checkout(tmp_path / test, tests=[test])
        run("ccache", GCC.cc, "--coverage", "-DLIMIT=1", "-fprofile-dir=.",
            f"-fprofile-prefix-path={build}", "-c", build.parent / "src/calc.c", cwd=build,
            env=env | {"CCACHE_BASEDIR": build.parent})
        run(GCC.cc, "--coverage", f"{test}.o", "calc.o", "-o", test, cwd=build)
        export(collect(build, build, test), tmp_path / f"{test}.gcdafs")
    assert gcdafs("import", tmp_path / "all", *tmp_path.glob("*.gcdafs")).stderr == ""
    assert report(tmp_path / "all", tmp_path / "t1") == one_machine(tmp_path)
