"""Live servers of each clang and of Rust, beside the same requests without gcdafs."""

import random
import shutil
import threading

import pytest

from llvm import FRONT_END, IR, RAW, Llvm, raw_files, train
from llvm_serving import KILL, build_requests, calls_by_label, flush_between_workloads
from running import shell_under_run, under_run
from serving import serving
from support import PROGRAMS, gcdafs, run

MAJORS = (14, 19, 22)


def check_server(llvm, program, tmp_path):
    prof, calls = flush_between_workloads(llvm, program, tmp_path)
    assert calls_by_label(prof) == calls
    shell_under_run(tmp_path / "killed", KILL, program, "KILL", cwd=tmp_path, options=["--set", "unfinished=all"])
    assert calls_by_label(tmp_path / "killed") == {"default": 5}
    gcdafs("merge", "-o", tmp_path / "c.profdata", prof / ".labels/c")
    return tmp_path / "c.profdata"


@pytest.mark.parametrize("major, flags", [
    *((major, flags) for major in MAJORS for flags in (IR, FRONT_END)),
    (19, (*FRONT_END, "-fcoverage-mcdc")), (19, (*IR, "-fsanitize=address"))],
    ids=str)
def test_clang(major, flags, tmp_path):
    llvm = Llvm(major)
    index = check_server(llvm, build_requests(llvm, tmp_path / "build", *flags), tmp_path)
    llvm.build(tmp_path / "use.o", "-O2", "-c", "-Werror", f"-fprofile-use={index}", source=PROGRAMS / "requests.c")


@pytest.mark.parametrize("flag", ["-Cprofile-generate", "-Cinstrument-coverage"])
def test_rust(flag, tmp_path):
    def rustc(*flags):
        return run("rustc", "-O", *flags, PROGRAMS / "requests.rs", cwd=tmp_path).stderr

    rustc(flag)
    index = check_server(Llvm(22), tmp_path / "requests", tmp_path)
    if flag == "-Cprofile-generate":
        assert rustc(f"-Cprofile-use={index}", "-Cllvm-args=-pgo-warn-missing-function") == ""


@pytest.mark.parametrize("flags", [IR, FRONT_END], ids=["ir", "front-end"])
@pytest.mark.parametrize("major", MAJORS)
def test_random_requests_among_flushes_count_each_call_once(major, flags, tmp_path):
    program = build_requests(Llvm(major), tmp_path / "build", *flags)
    plugin = shutil.copy(tmp_path / "build/library.so", tmp_path / "plugin.so")
    chance, prof, done = random.Random(major), tmp_path / "prof", threading.Event()
    steps = [chance.choice([[chance.randrange(50_000)], [1], ["write"], [f"load={plugin}", 2, "unload"]])
             for _ in range(300)]
    requests = [request for step in [*steps[:150], ["fork"], *steps[150:]] for request in step]

    def keep_flushing():
        while not done.is_set():
            gcdafs("flush", prof, "--as", "outside", status=None)

    with serving(prof, program, options=["--strict"], cwd=tmp_path) as service:
        flusher = threading.Thread(target=keep_flushing)
        flusher.start()
        for request in requests:
            service.serve(request)
            done.wait(0.002)
        done.set()
        flusher.join()
        assert service.finish()[0] == 0
    calls = sum(request for request in requests if isinstance(request, int))
    assert calls_by_label(prof).keys() == {"default", "outside"}
    assert sum(calls_by_label(prof).values()) == calls
    assert sum(calls_by_label(prof, "in_library").values()) == calls + requests.count("unload")


@pytest.mark.parametrize("sanitizer", [(), ("-fsanitize=address",)], ids=str)
@pytest.mark.parametrize("major", MAJORS[:2])
def test_calls_of_the_runtime_and_continuous_mode(major, sanitizer, tmp_path):
    program = build_requests(Llvm(major), tmp_path / "build", *IR, *sanitizer, "-mllvm", "-runtime-counter-relocation")
    for name, pattern, requests in (("write", "%m", "1 write 2 write _exit"), ("mapped", "%c%m", "1 fork 2")):
        under_run(tmp_path / name, program, input=requests, options=["--strict", "--label", "own"],
                  env={"LLVM_PROFILE_FILE": tmp_path / name / f"{pattern}.profraw"})
        assert calls_by_label(tmp_path / name) == {"own": 3}


@pytest.mark.parametrize("flag", ["-fsanitize=thread", "-fsanitize=memory"])
def test_a_sanitizer_that_wraps_exit_handlers_allows_only_dumps(flag, tmp_path):
    program = build_requests(Llvm(19), tmp_path / "build", *IR, flag)
    with serving(tmp_path / "prof", program, options=["--strict", "--label", "own"], cwd=tmp_path) as service:
        service.serve(3)
        assert "only its own runtime" in gcdafs("flush", tmp_path / "prof", status=1).stderr
        service.serve("write")
        service.serve(4)
        assert service.finish()[0] == 0
    assert calls_by_label(tmp_path / "prof") == calls_by_label(tmp_path / "prof", "in_library") == {"own": 7}


@pytest.mark.parametrize("major", MAJORS)
def test_a_program_that_starts_the_runtime_by_hand(major, tmp_path):
    program = Llvm(major).build(tmp_path / "program", *IR, "-DBY_HAND",
                                source=PROGRAMS / "requests.c")
    under_run(tmp_path / "prof", program, input="file=made 1 write 2 write 4", cwd=tmp_path,
              options=["--strict", "--label", "own"])
    assert calls_by_label(tmp_path / "prof") == {"own": 3} and (tmp_path / "made").exists()


def test_continuous_mode_from_the_compiler_alone(tmp_path):
    program = build_requests(Llvm(22), tmp_path / "build", *IR, "-fprofile-continuous")
    under_run(tmp_path / "prof", program, input="1 2", cwd=tmp_path, options=["--strict", "--label", "own"])
    assert calls_by_label(tmp_path / "prof") == {"own": 3} and raw_files(tmp_path) == []


@pytest.mark.parametrize("source, flags", [
    ("virtual.cpp", (*IR, "--driver-mode=g++", "-mllvm", "-enable-vtable-value-profiling")),
    ("sample.c", (*IR, "-mllvm", "-pgo-block-coverage")), ("sample.c", (*FRONT_END, "-fcoverage-mcdc"))], ids=str)
@pytest.mark.parametrize("major", MAJORS[1:])
def test_an_image_from_memory_says_what_the_runtime_would(major, source, flags, tmp_path):
    llvm = Llvm(major)
    program = llvm.build(tmp_path / "program", *flags, source=RAW / "src" / source)
    train(program, tmp_path / "plain/%p.profraw", 3)
    under_run(tmp_path / "prof", program, 3, env={"LLVM_PROFILE_FILE": tmp_path / "prof/%m.profraw"})
    assert llvm.text(*raw_files(tmp_path / "prof")) == llvm.text(*raw_files(tmp_path / "plain"))
