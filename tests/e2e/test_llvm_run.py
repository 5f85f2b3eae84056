"""`gcdafs run` takes LLVM's dumps as they are written, under their labels."""

import os
import re
import signal

import pytest

from llvm import FRONT_END, IR, LLVM_14, LLVM_19, raw_files, train
from llvm_serving import calls_by_label
from running import shell_under_run, summary, under_run
from support import PROGRAMS, TESTS, gcdafs, run

# The first run describes the module, so the others hand over only their counts.
FOUR_RUNS = """GCDAFS_LABEL=label1 "$1" 1
               for n in 2 3 4; do GCDAFS_LABEL=label$((n % 2)) "$1" $n & done; wait"""


def build_forks(path, *flags):
    return LLVM_19.build(path, *flags, "-s", f"-I{TESTS.parent}/tools/include", source=PROGRAMS / "forks.c")


@pytest.mark.parametrize("llvm, flags", [(LLVM_14, IR), (LLVM_19, IR), (LLVM_19, FRONT_END)], ids=str)
def test_any_pattern_or_none_gives_the_merge_of_one_file_per_run(llvm, flags, tmp_path):
    program = llvm.build(tmp_path / "program", *flags, "-s")
    train(program, tmp_path / "alone/%p.profraw", 1, 2, 3, 4)
    expected = llvm.text(*raw_files(tmp_path / "alone"))
    for number, name in enumerate(("%p.profraw", "%4m.profraw", "sub/same.other", None)):
        prof = tmp_path / f"prof{number}"
        result = shell_under_run(prof, FOUR_RUNS, program, cwd=tmp_path, options=["--strict"],
                                 env={"LLVM_PROFILE_FILE": prof / name} if name else {})
        assert summary(result)[:3] == (4, 1, 0)
        files = [path for path in prof.rglob("*") if path.is_file() and ".gcdafs" not in path.parts]
        [module] = [path for path in files if path.name != "default.profdata"]
        assert llvm.text(prof / "default.profdata") == llvm.text(module) == expected
    assert raw_files(tmp_path) == []
    gcdafs("merge", "-o", tmp_path / "odd.profdata", prof / ".labels/label1")
    train(program, tmp_path / "odd/%p.profraw", 1, 3)
    assert llvm.text(tmp_path / "odd.profdata") == llvm.text(*raw_files(tmp_path / "odd"))


def test_scripts_inside_the_command_see_each_run_once(tmp_path):
    program = LLVM_19.build(tmp_path / "program", *IR)
    train(program, tmp_path / "alone/%p.profraw", 2, 3)
    script = """export LLVM_PROFILE_FILE=prof/%p.profraw
                "$1" 1; rm prof/*.profraw; "$1" 2; "$1" 3
                "$2" merge -o seen.profdata prof/*.profraw; cp prof/default.profdata index.profdata"""
    shell_under_run(tmp_path / "prof", script, program, LLVM_19.tool("llvm-profdata"), cwd=tmp_path)
    assert (LLVM_19.text(tmp_path / "seen.profdata") == LLVM_19.text(tmp_path / "index.profdata")
            == LLVM_19.text(*raw_files(tmp_path / "alone")))


def test_a_file_that_is_aimed_elsewhere_is_written_there_too(mount, tmp_path):
    program = LLVM_19.build(tmp_path / "program", *IR)
    shell_under_run(mount, FOUR_RUNS, program, env={"LLVM_PROFILE_FILE": tmp_path / "own/%p.profraw"})
    files = raw_files(tmp_path / "own")
    assert len(files) == 4 and LLVM_19.text(mount / "default.profdata") == LLVM_19.text(*files)


@pytest.mark.parametrize("flags", [FRONT_END, IR], ids=["front-end", "ir"])
def test_forks_and_flushes_count_each_call_once(flags, tmp_path):
    program = build_forks(tmp_path / "forks", *flags)
    for how in ("fork", "flush"):
        under_run(tmp_path / how, program, how, cwd=tmp_path, options=["--strict"])
    assert calls_by_label(tmp_path / "fork") == {"default": 4}
    assert calls_by_label(tmp_path / "flush") == {"first": 1, "later": 2, "default": 1}
    if flags == IR:
        for how in ("fork", "flush"):
            targets = re.findall(r"work:(\d+)\n", LLVM_19.text(tmp_path / how / "default.profdata"))
            assert sum(map(int, targets)) == 4


@pytest.mark.parametrize("how, status", [("_exit", 0), ("term", -signal.SIGTERM)])
def test_a_process_that_never_dumps_is_kept_and_named(how, status, tmp_path):
    program = build_forks(tmp_path / "forks", *FRONT_END)
    result = under_run(tmp_path / "prof", program, how, cwd=tmp_path, status=status)
    assert "need unfinished=all" in result.stderr and raw_files(tmp_path / "prof") == []
    gcdafs("set", tmp_path / "prof", "unfinished=all")
    assert calls_by_label(tmp_path / "prof") == {"default": 4}


def test_what_cannot_be_merged_stays_an_ordinary_file(tmp_path):
    program = LLVM_19.build(tmp_path / "program", *IR, "-mllvm", "-pgo-temporal-instrumentation")
    prof = tmp_path / "prof"
    result = under_run(prof, program, 1, env={"LLVM_PROFILE_FILE": prof / "one.profraw"})
    assert "temporal" in result.stderr and sorted(os.listdir(prof)) == [".gcdafs", "one.profraw"]
    run(LLVM_19.tool("llvm-profdata"), "show", prof / "one.profraw")
