"""The commands of docs/pgo.md, run as they are printed. Those for Rust are in tests/projects."""

import re

import pytest

from installing import WITHOUT_SYS_ADMIN, Project, isolated, private_devices, recipe
from manual import DOCS
from support import gcdafs_json, run

PAGE = "pgo.md"
START = "Profile-guided optimisation"


@pytest.fixture
def project(tmp_path, prefix):
    return Project(tmp_path / "trainee", prefix, "trainee")


def functions_in(section, path):
    """Only a profile puts a function into .text.hot or .text.unlikely."""
    return set(re.findall(rf"F \.text\.{section}\S*\s+\w+ (\w+)$", run("objdump", "-t", path).stdout, re.M))


def test_gcc_and_what_to_do_if_it_is_slower(project):
    printed = project.follow(START, PAGE).stdout
    assert functions_in("unlikely", project / "program.o") == {"unused"}
    printed += project.follow("PGO made it slower", PAGE).stdout
    assert functions_in("hot", project / "program.o") == {"add", "mix"}
    examples = re.findall(r"^    .*", (DOCS / PAGE).read_text(), re.M)
    assert examples and {line[4:] for line in examples} <= set(printed.splitlines())
    assert gcdafs_json("check", project / "prof")["findings"] == []


def test_a_container_without_fuse(project, as_root):
    container = (*isolated(private_devices(None)), *WITHOUT_SYS_ADMIN)
    project.shell("gcdafs mount prof", container, status=1)
    project.follow(START, PAGE, wrapper=container)
    assert functions_in("unlikely", project / "program.o") == {"unused"}


@pytest.mark.parametrize("title, cc", [("With a mount", "gcc"), ("With a mount", "clang"), ("clang", "clang")])
def test_the_other_ways(project, mounts, title, cc):
    assert "gcdafs set prof policy=balanced" in project.follow(title, PAGE, env={"CC": cc}).stdout
    assert functions_in("unlikely", project / "program.o") & {"add", "unused"} == {"unused"}


def test_ccache_reuses_an_object_until_the_profile_changes(project, mounts):
    project.follow("With ccache", PAGE)
    assert functions_in("unlikely", project / "obj/program.o") == {"mix", "unused"}

    optimize, = (line for line in recipe("With ccache", PAGE)["sh"].splitlines() if "-fprofile-use" in line)
    project.shell(f"gcdafs mount prof; ccache --zero-stats; {optimize}; gcdafs unmount prof")
    assert "direct_cache_hit\t1\n" in project.shell("ccache --print-stats").stdout
    assert gcdafs_json("check", project / "prof")["findings"] == []

    project.shell(f"""gcdafs mount prof; ./program small.input
        gcdafs snapshot prof trained --force; {optimize}; gcdafs unmount prof""")
    assert functions_in("unlikely", project / "obj/program.o") == {"unused"}
