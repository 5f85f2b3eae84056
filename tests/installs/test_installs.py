"""The main job from real installations, which take minutes to build."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from installing import (AS_NOBODY, NOBODY, SOURCE, Project, isolated, private_devices,
                        public_directory, recipe, stage)
from support import CACHE, TESTS, gcdafs_json, run

QUICK_BUILD = ("--werror", "-Doptimization=1", "-Ddebug=false")


def do_the_main_job(prefix):
    """PGO through a mount and coverage through `run`, as root and as an ordinary user."""
    ordinary = (*isolated(private_devices("666")), *AS_NOBODY)
    for uid, user in ((0, ()), (NOBODY, ordinary)):
        with public_directory() as directory:
            project = Project(directory, prefix)
            os.chown(directory, uid, uid)
            assert f" {prefix}/lib" in project.shell("gcdafs doctor", user).stdout
            trainee = Project(directory / "trainee", prefix, "trainee")
            os.chown(trainee.path, uid, uid)
            assert "Unmounted" in trainee.follow("With a mount", "pgo.md", wrapper=user).stdout
            assert (trainee / "prof/.gcdafs").stat().st_uid == uid
            assert ".text.unlikely" in run("objdump", "-h", trainee / "program.o").stdout
            assert project.follow("meson", "per-test.md", wrapper=user).stdout.split()[-2:] == ["1", "negate"]


def test_the_debian_package(tmp_path):
    if Path("/usr/bin/gcdafs").exists():
        pytest.skip("gcdafs is installed already, and this test would remove it")
    package = run(SOURCE / "tools/dev", "package").stdout.strip()
    try:
        run("dpkg", "--path-include=*", "--install", package)
        files = [path for path in run("dpkg", "--listfiles", "gcdafs").stdout.splitlines()
                 if "gcdafs" in path]
        do_the_main_job("/usr")
        assert "libiberty" in Path("/usr/share/doc/gcdafs/copyright").read_text()
        assert run("dpkg", "--field", package, "Built-Using").stdout.startswith("libiberty (= ")
        assert "--allow-other" in run("man", "mount.gcdafs").stdout
        run("systemd-analyze", "verify", "gcdafs@srv-prof.service")
        run("mount", "-t", "gcdafs", "gcdafs", tmp_path)
        assert "Unmounted" in run("/usr/bin/gcdafs", "unmount", tmp_path).stdout
    finally:
        run("dpkg", "--purge", "gcdafs")
    assert not any(map(os.path.lexists, files))


def test_a_clone_under_another_prefix():
    with public_directory() as root:
        run("git", "clone", SOURCE.as_uri(), root / "clone")
        run("meson", "setup", "build", *QUICK_BUILD, "--prefix", root / "opt", cwd=root / "clone")
        run("meson", "install", "-C", root / "clone/build")
        shutil.rmtree(root / "clone")
        do_the_main_job(root / "opt")


def test_the_newest_libfuse():
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    libfuse = CACHE / "libfuse"
    if not (libfuse / "lib/pkgconfig/fuse3.pc").exists():
        run("micromamba", "create", "-qy", "-p", libfuse, "-c", "conda-forge", "libfuse3")
    build = SOURCE / "build-libfuse"
    if not (build / "build.ninja").exists():
        run("meson", "setup", build, SOURCE, *QUICK_BUILD, f"--pkg-config-path={libfuse}/lib/pkgconfig")
    run("ninja", "-C", build)
    assert str(libfuse) in run("ldd", build / "tools/gcdafs").stdout
    suites = [TESTS / f"e2e/test_{name}.py" for name in ("mounting", "operations", "dumps", "users")]
    with public_directory() as public:  # Other users may be unable to enter the cache.
        for library in libfuse.glob("lib/libfuse3.so.*"):
            shutil.copy(library, public)
        result = run(sys.executable, "-m", "pytest", "-c", TESTS / "pytest.ini", "-q", *suites,
                     env={"GCDAFS": build / "tools/gcdafs", "CI": "true", "LD_LIBRARY_PATH": public})
    print(max(libfuse.glob("lib/libfuse3.so.3.*")).name, result.stdout.splitlines()[-1])


def test_the_cmake_recipe_on_googletest(tmp_path):
    """googletest's own library and two of its samples, of which one is discovered."""
    project = Project(tmp_path / "project", stage(tmp_path / "stage"))
    blocks = recipe("CMake and CTest", "per-test.md")
    (project / "CMakeLists.txt").write_text(blocks["cmake"].split("add_library")[0] + """
        set(BUILD_GMOCK OFF CACHE BOOL "")
        add_subdirectory(/usr/src/googletest googletest)
        set(samples /usr/src/googletest/googletest/samples)
        add_executable(sample1 ${samples}/sample1.cc ${samples}/sample1_unittest.cc)
        add_executable(sample4 ${samples}/sample4.cc ${samples}/sample4_unittest.cc)
        target_link_libraries(sample1 gtest_main)
        target_link_libraries(sample4 gtest_main)
        include(GoogleTest)
        gtest_discover_tests(sample1 DISCOVERY_MODE PRE_TEST)
        add_test(NAME counter COMMAND sample4)
    """)
    result = project.shell(blocks["sh"].replace("_C_FLAGS", "_CXX_FLAGS").replace("negate", "Factorial"))
    print(result.stderr.splitlines()[-1])

    def labels(function):
        return {row["label"] for row in gcdafs_json("which", project / "build", function)["labels"]}

    assert labels("Factorial") == {f"FactorialTest.{name}" for name in ("Negative", "Zero", "Positive")}
    assert labels("Counter::Increment") == {"counter"}
    assert len(labels("testing::TestInfo::Run")) == 7
