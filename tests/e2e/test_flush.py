"""`gcdafs flush` and gcdafs_flush take what running processes have counted, exactly once."""

import os
import subprocess
import threading

import pytest

import gcda
from installing import public_directory
from running import under_run
from serving import AFTER_THE_END, EVEN, ODD, build_server, no_core_dumps, optimise_with, serving
from support import CLANG, COVERAGE, GCC, GCCS, GCDAFS, PGO, TESTS, gcdafs, gcdafs_json

RECENT_GCCS = [compiler for compiler in GCCS if compiler.major >= 9]


@pytest.fixture
def server(tmp_path):
    return build_server(GCC, tmp_path / "build")


def calls_by_label(directory, function):
    return {row["label"]: row["count"] for row in gcdafs_json("which", directory, function)["labels"]}


@pytest.mark.parametrize("compiler", RECENT_GCCS, ids=str)
@pytest.mark.parametrize("flags", [COVERAGE, PGO], ids=["coverage", "pgo"])
def test_three_labels_add_up_to_one_whole_run(compiler, flags, tmp_path):
    program = build_server(compiler, tmp_path / "build", flags)
    with serving(tmp_path / "prof", program.path, "sleeper+serve", options=["--strict"]) as service:
        for label, requests in (("a", 2), ("b", 40), ("c", 600)):
            service.serve(requests)
            assert gcdafs("flush", tmp_path / "prof", "--as", label).stdout == "flushed 1 process\n"
        if flags == COVERAGE:
            lines = program.lines(tmp_path / "prof")
            assert lines[ODD] == 326 and not any(lines[line] for line in AFTER_THE_END)
            assert calls_by_label(tmp_path / "prof", "on_odd") == {"a": 6, "b": 20, "c": 300}
        assert service.finish()[0] == 0
    with subprocess.Popen([program.path, "serve"], stdin=-1, stdout=-1, text=True, bufsize=1) as plain:
        for requests in (2, 40, 600):
            plain.stdout.readline()
            print(requests, file=plain.stdin)
        plain.stdout.readline()
        plain.communicate()
    ours, whole = gcda.read(program.gcda(tmp_path / "prof")), gcda.read(program.gcda("/"))
    assert (ours.runs, ours.arcs) == (4 if flags == PGO else 1, whole.arcs)
    assert gcdafs_json("check", tmp_path / "prof")["findings"] == []
    for label in ("a", "default"):  # One has calls that have not returned, and one their returns.
        gcdafs("merge", "-o", tmp_path / label, tmp_path / "prof/.labels" / label)
        assert gcdafs_json("check", tmp_path / "prof/.labels" / label)["findings"] == []
        if flags == PGO:
            optimise_with(program, tmp_path / label)
        else:
            assert all(0 <= count <= 30 for count in program.lines(tmp_path / label).values())
            assert gcdafs("report", tmp_path / "prof", "--label", label).stderr == ""
    if flags == PGO:  # A later flush alone is a whole profile too.
        gcdafs("merge", "-o", tmp_path / "c", tmp_path / "prof/.labels/c")
        assert gcda.read(program.gcda(tmp_path / "c")).runs == 1
        optimise_with(program, tmp_path / "c")


def test_into_a_mount_and_from_inside_the_command(server, mount, tmp_path):
    script = """mkfifo in out; "$1" serve <in >out & exec 3>in 4<out; read -r _ <&4
                "$2" flush "$3" --as 'a/b %'; "$2" flush "$3" --as idle; echo 8 >&3; read -r _ <&4
                "$2" flush "$3"; exec 3>&-; wait"""
    under_run(mount, "sh", "-ec", script, "sh", server.path, GCDAFS, mount, cwd=tmp_path,
              options=["--strict", "--label", "own"])
    assert calls_by_label(mount, "on_odd") == {"a/b %": 5, "own": 4}
    assert len(os.listdir(mount / ".labels")) == 2


def test_a_busy_process_is_caught_at_a_system_call(server):
    with serving(server.directory, server.path, "toiler+serve") as service:
        for _ in range(3):
            gcdafs("flush", server.directory)
            lines = server.lines("/")
            assert lines[ODD] == lines[EVEN] and lines[ODD] % 50000 == 5
        service.finish()


def test_one_that_makes_no_system_call_keeps_its_counts(server):
    with serving(server.directory, server.path, "spinner+serve") as service:
        result = gcdafs("flush", server.directory, status=1)
        assert f"server, pid {service.serve(0)}: it has a thread that makes no" in result.stderr
        assert not server.gcda("/").exists()
        gcdafs("set", server.directory, "unfinished=all")
        gcdafs("flush", server.directory)
        assert server.lines("/")[ODD] >= 5
        service.finish()


@pytest.mark.parametrize("how, without, flushed", [
    ("other-user", [], 1), ("other-user+dumpable", ["sys_ptrace"], 1), ("other-user", ["sys_ptrace"], 0)])
def test_a_worker_that_has_changed_its_user(as_root, prefix, how, without, flushed):
    """Containers leave root without CAP_SYS_PTRACE by default."""
    with public_directory() as directory:
        program = build_server(GCC, directory / "build")
        confine = ["setpriv", *(f"--bounding-set=-{name}" for name in without)]
        with subprocess.Popen([*confine, prefix / "bin/gcdafs", "run", program.directory, "--",
                               program.path, f"{how}+serve"], stdin=-1, stdout=-1, stderr=-1) as process:
            process.stdout.readline()
            answer = gcdafs_json("flush", program.directory, "--as", "early", status=1 - flushed)
            assert answer["flushed"] == flushed
            assert flushed or "CAP_SYS_PTRACE" in answer["missed"][0]["cause"]
            process.communicate()
        assert calls_by_label(program.directory, "on_odd") == {"early" if flushed else "default": 5}


def test_what_cannot_be_flushed_is_named(tmp_path):
    program = build_server(CLANG, tmp_path)
    under_run(tmp_path, "true")
    assert "no 'gcdafs run' is going on" in gcdafs("flush", tmp_path, status=1).stderr
    with serving(tmp_path, program.path, "serve") as service:
        assert "only its own runtime can reach" in gcdafs("flush", tmp_path, status=1).stderr
        assert "past the limit" in gcdafs("flush", tmp_path, "--as", "x" * 5000, status=1).stderr
        assert service.finish()[0] == 0
    assert program.lines("/")[ODD] == 5


def test_a_process_in_another_pid_namespace(as_root, server):
    script = """mkfifo in out; "$1" serve <>in >out & exec 4<out; head -1 <&4
                read -r _; echo 4 >in; head -1 <&4; kill -9 $!"""
    with serving(server.directory, "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                 "sh", server.path, cwd=server.directory, options=["--strict"]) as service:
        gcdafs("flush", server.directory, "--as", "early")
        assert service.finish()[0] == 0
    assert calls_by_label(server.directory, "on_odd") == {"early": 5, "default": 2}


FIRST_SEED, SEEDS = int(os.environ.get("GCDAFS_SEED", 1)), int(os.environ.get("GCDAFS_SEEDS", 2))


@pytest.mark.parametrize("compiler", RECENT_GCCS, ids=str)
def test_random_forks_threads_dumps_resets_flushes_and_ends_count_each_call_once(compiler, tmp_path):
    compiler.build(tmp_path, "chaos.c", link=["-ldl"], flags=(
        *COVERAGE, "-pthread", "-w", "-fprofile-update=atomic", f"-I{TESTS.parent}/tools/include"))
    seeds = range(FIRST_SEED, FIRST_SEED + SEEDS)
    done = threading.Event()

    def keep_flushing():
        while not done.wait(0.01):
            gcdafs("flush", tmp_path, "--as", "outside", status=None)

    under_run(tmp_path, "true")
    flusher = threading.Thread(target=keep_flushing)
    flusher.start()
    try:
        result = under_run(tmp_path, "sh", "-ec", 'for seed; do ./chaos "$seed"; done', "sh", *seeds,
                           cwd=tmp_path, options=["--strict"], preexec_fn=no_core_dumps)
    finally:
        done.set()
        flusher.join()
    calls = sum(map(int, result.stdout.split()))
    assert sum(calls_by_label(tmp_path, "work").values()) == calls
