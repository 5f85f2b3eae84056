"""yaml-cpp's suite, split over machines with different paths, gives the report of one machine."""

import os
import shutil
from pathlib import Path

import pytest

from sources import source
from support import GCC, gcdafs, lcov_report, run
from trees import built

CXX = GCC.cc.replace("gcc", "g++")
PATHS = ("runner-1/work/yaml-cpp", "runner-2/work/yaml-cpp", "home/checkout")
PATIENCE = 1800


def compile_checkout(top, cached):
    """Builds the library there. The tests are not instrumented, so their objects are reused."""
    shutil.copytree(source("yaml-cpp"), top, symlinks=True)
    run("cmake", "-B", "build", f"-DCMAKE_CXX_COMPILER={CXX}", "-DCMAKE_CXX_FLAGS=-O0 --coverage",
        "-DYAML_CPP_BUILD_TOOLS=OFF", "-DYAML_CPP_BUILD_TESTS=OFF", cwd=top, timeout=PATIENCE)
    for probe in top.glob("build/CMakeFiles/*/CompilerId*"):
        shutil.rmtree(probe)
    run("make", "-C", "build", f"-j{os.cpu_count()}", cwd=top, timeout=PATIENCE)
    run(CXX, "--coverage", *sorted(cached.glob("test/CMakeFiles/yaml-cpp-tests.dir/**/*.o")),
        "libyaml-cpp.a", cached / "lib/libgmock.a", cached / "lib/libgtest.a", "-o", "tests",
        cwd=top / "build", timeout=PATIENCE)


def share(index):
    return {"GTEST_TOTAL_SHARDS": str(len(PATHS)), "GTEST_SHARD_INDEX": str(index)}


def report(directory, top):
    return {name.removeprefix(f"{top}/"): records
            for name, records in lcov_report(directory).items()}


def run_share(tree, index, scratch):
    """Runs a share of the suite, and gives its archive."""
    build = tree / "build"
    gcdafs("run", build, "--label", f"share-{index}", "--", build / "tests", env=share(index))
    gcdafs("export", build, "-o", scratch / f"{index}.gcdafs")
    return scratch / f"{index}.gcdafs"


def clean(tree):
    shutil.rmtree(tree / "build/.gcdafs", ignore_errors=True)
    for counts in tree.rglob("*.gcda"):
        counts.unlink()


@pytest.fixture(scope="module")
def checkouts(tmp_path_factory):
    cached = built("yaml-cpp", tmp_path_factory.mktemp("yaml-cpp-build")) / "build"
    tops = [tmp_path_factory.getbasetemp() / "checkouts" / path for path in PATHS]
    for top in tops:
        compile_checkout(top, cached)
    return tops


@pytest.fixture(scope="module")
def one_machine(checkouts):
    for index in range(len(PATHS)):
        run(checkouts[0] / "build/tests", env=share(index))
    found = report(checkouts[0] / "build", checkouts[0])
    clean(checkouts[0])
    assert "src/scanner.cpp" in found
    return found


def assert_is(expected, directory, top):
    found = report(directory, top)
    assert sorted(found) == sorted(expected)
    # yaml-cpp keeps sets of pointers, so the counts in the standard library depend on addresses.
    own = [name for name in expected if not Path(name).is_absolute()]
    assert [name for name in own if found[name] != expected[name]] == []
    gcdafs("check", directory)
    lines = [line for name in own for line in found[name] if line.startswith("DA:")]
    print(f"{directory.name}: {sum(not line.endswith(',0') for line in lines)} of {len(lines)} lines")


def test_three_paths(checkouts, one_machine, tmp_path):
    shards = [run_share(top, index, tmp_path) for index, top in enumerate(checkouts)]
    for top in checkouts:
        clean(top)
    assert gcdafs("import", tmp_path / "all", *shards).stderr == ""
    assert_is(one_machine, tmp_path / "all", min(checkouts))
    assert gcdafs("import", checkouts[1] / "build", *shards).stderr == ""
    assert_is(one_machine, checkouts[1] / "build", checkouts[1])
    clean(checkouts[1])


def test_built_once_and_tested_elsewhere(checkouts, one_machine, tmp_path):
    top = checkouts[0]
    artifact = top.rename(tmp_path / "artifact")
    shards = [run_share(shutil.copytree(artifact, tmp_path / f"worker-{index}", symlinks=True),
                        index, tmp_path) for index in range(len(PATHS))]
    shutil.rmtree(top, ignore_errors=True)
    artifact.rename(top)
    for total in (tmp_path / "all", top / "build"):
        assert gcdafs("import", total, *shards).stderr == ""
        assert_is(one_machine, total, top)
    clean(top)
