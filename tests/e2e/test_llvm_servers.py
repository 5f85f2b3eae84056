"""Under `gcdafs run`, LLVM's counts leave a process that is flushed, is killed or calls its runtime."""

import os
import signal

import pytest

from llvm import FRONT_END, IR, LLVM_14, LLVM_19, raw_files
from llvm_serving import KILL, build_requests, calls_by_label, flush_between_workloads
from running import shell_under_run, summary, under_run
from serving import serving
from support import PROGRAMS, eventually, gcdafs, gcdafs_json

CONTINUOUS = (*FRONT_END, "-mllvm", "-runtime-counter-relocation")


@pytest.fixture(scope="module")
def for_pgo(tmp_path_factory):
    return build_requests(LLVM_19, tmp_path_factory.mktemp("ir"), *IR)


@pytest.fixture(scope="module")
def for_coverage(tmp_path_factory):
    """It runs as usual without %c."""
    return build_requests(LLVM_14, tmp_path_factory.mktemp("front-end"), *CONTINUOUS)


def files_in(directory):
    return sorted(path.name.split("-")[0] for path in directory.iterdir() if path.is_file())


def test_each_flush_of_a_live_server_is_a_profile_for_pgo(for_pgo, tmp_path):
    prof, calls = flush_between_workloads(LLVM_19, for_pgo, tmp_path)
    assert calls_by_label(prof) == calls_by_label(prof, "in_library") == calls
    gcdafs("merge", "-o", tmp_path / "c.profdata", prof / ".labels/c")
    assert "work:600\n" in LLVM_19.text(tmp_path / "c.profdata")
    LLVM_19.build(tmp_path / "use.o", "-O2", "-c", "-Werror", f"-fprofile-use={tmp_path}/c.profdata",
                  source=PROGRAMS / "requests.c")


def test_each_flush_of_a_live_server_has_its_own_coverage(for_coverage, tmp_path):
    prof, calls = flush_between_workloads(LLVM_14, for_coverage, tmp_path)
    assert calls_by_label(prof) == calls_by_label(prof, "in_library") == calls


@pytest.mark.parametrize("name", ["KILL", "TERM"])
def test_an_idle_server_that_is_killed_leaves_its_profile(for_pgo, name, tmp_path):
    shell_under_run(tmp_path / "prof", KILL, for_pgo, name, cwd=tmp_path, options=["--strict", "--label", "own"])
    assert calls_by_label(tmp_path / "prof") == calls_by_label(tmp_path / "prof", "in_library") == {"own": 5}


def test_the_coverage_of_a_killed_server_is_kept_and_named(for_coverage, tmp_path):
    result = shell_under_run(tmp_path / "prof", KILL, for_coverage, "KILL", cwd=tmp_path)
    assert "need unfinished=all" in result.stderr and not (tmp_path / "prof/default.profdata").exists()
    gcdafs("set", tmp_path / "prof", "unfinished=all")
    assert calls_by_label(tmp_path / "prof") == {"default": 5}


@pytest.mark.parametrize("requests, calls", [
    ("1 write 2 write 4", 7), ("1 write reset 2 reset 4", 5), ("1 dump 2", 1), ("1 dump reset 2 dump", 3),
    ("1 name=prof/sub/%m.profraw file=made 2 write fork 4 write _exit", 7)])
def test_a_program_that_calls_its_runtime_keeps_its_label(for_pgo, requests, calls, tmp_path):
    prof = tmp_path / "prof"
    under_run(prof, for_pgo, input=requests, cwd=tmp_path, options=["--strict", "--label", "own"],
              env={"LLVM_PROFILE_FILE": prof / "%p.profraw"})
    assert calls_by_label(prof) == {"own": calls}
    assert {name for path in (prof, *prof.glob("sub")) for name in files_in(path)} == {"default.profdata", "module"}
    assert (tmp_path / "made").exists() == (prof / "sub/default.profdata").exists() == ("name=" in requests)


def test_what_it_writes_elsewhere_has_each_call_once_there_too(for_pgo, tmp_path):
    under_run(tmp_path / "prof", for_pgo, input="1 write 2 write 4", options=["--strict"],
              env={"LLVM_PROFILE_FILE": tmp_path / "own/%m.profraw"})
    assert calls_by_label(tmp_path / "prof") == {"default": 7}
    assert LLVM_19.text(tmp_path / "prof/default.profdata") == LLVM_19.text(*raw_files(tmp_path / "own"))


def test_a_flush_goes_where_the_program_has_aimed(for_pgo, tmp_path):
    with serving(tmp_path, for_pgo, cwd=tmp_path) as service:
        service.serve("name=sub/x.profraw")
        gcdafs("flush", tmp_path)
        assert files_in(tmp_path / "sub") == ["default.profdata", "module"]
        service.finish()


@pytest.mark.parametrize("pattern", ["%c%m.profraw", "same%c.profraw"])
def test_continuous_mode_keeps_labels(for_coverage, pattern, tmp_path):
    script = """for end in exit _exit fork; do echo 1 $end 2 | GCDAFS_LABEL=$end "$1"; done
                echo 4 | GCDAFS_LABEL=exit "$1" """
    result = shell_under_run(tmp_path, script, for_coverage, options=["--strict"],
                             env={"LLVM_PROFILE_FILE": tmp_path / pattern})
    assert calls_by_label(tmp_path) == calls_by_label(tmp_path, "in_library") == {"exit": 7, "_exit": 1, "fork": 3}
    assert summary(result)[0] == 4 and files_in(tmp_path) == ["default.profdata", "module", "module"]


def test_continuous_mode_is_flushed_and_outlasts_a_kill_from_outside(for_coverage, tmp_path):
    with serving(tmp_path, for_coverage, options=["--strict", "--label", "own"],
                 env=os.environ | {"LLVM_PROFILE_FILE": f"{tmp_path}/%c%m.profraw"}) as service:
        service.serve(3)
        assert gcdafs_json("flush", tmp_path, "--as", "early")["flushed"] == 1
        os.kill(service.serve(4), signal.SIGKILL)
        assert "missing" not in service.finish()[1]
    assert calls_by_label(tmp_path) == {"early": 3, "own": 4}
    assert files_in(tmp_path) == ["default.profdata", "module", "module"]


def test_a_program_that_cannot_count_in_a_file_keeps_its_own_files(for_pgo, tmp_path):
    result = under_run(tmp_path, for_pgo, input="update=made", cwd=tmp_path,
                       env={"LLVM_PROFILE_FILE": "%c%p.profraw"})
    assert files_in(tmp_path) == ["made"] and "counts are missing" in result.stderr


def test_under_run_into_a_mount(for_pgo, for_coverage, mount):
    with serving(mount, for_pgo, cwd=mount) as service:
        service.serve(3)
        gcdafs("flush", mount, "--as", "early")
        service.finish()
    assert calls_by_label(mount) == {"early": 3}
    gcdafs("reset", mount)
    under_run(mount, for_coverage, input="2 _exit", options=["--label", "own"],
              env={"LLVM_PROFILE_FILE": mount / "%c%m.profraw"})
    eventually(lambda: gcdafs_json("status", mount)["objects"] == 2)
    assert calls_by_label(mount) == {"own": 2}
