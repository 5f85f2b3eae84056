"""Many writers at once, with the compilers' own runtimes as the oracle."""

import itertools
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import gcda
from support import COVERAGE, PGO, SAMPLES, dump, environment, profiles, run, run_all, sample


@pytest.mark.parametrize("with_value_lists", [False, True])
def test_samples_merge_as_their_runtimes_did_in_every_order(mount, with_value_lists):
    cases = [str(path.parent.relative_to(SAMPLES)) for path in SAMPLES.glob("*/*/native-abc.gcda")
             if bool(gcda.read(path).counters(gcda.TOPN)) == with_value_lists]
    assert len(cases) >= 16
    for case in cases:
        (mount / case).mkdir(parents=True)
        for order in itertools.permutations("abc"):
            for name in order:
                dump(mount / case / f"{''.join(order)}.gcda", sample(f"run-{name}", case))
        orders = profiles(mount / case)
        merged, native = orders["abc.gcda"], sample("native-abc", case)
        first, *others = gcda.without_histograms(orders).values()
        assert others == [first] * 5, case
        if not with_value_lists:
            assert merged == native, case
            continue
        ours, theirs = gcda.parse(merged), gcda.parse(native)
        if "overflow" in case or ours.major < 11:
            for function in (*ours.functions.values(), *theirs.functions.values()):
                for tag in gcda.VALUE_LISTS:
                    function.counters.pop(tag, None)
        assert ours == theirs, case


def read_until(done, path):
    """Checks that every read is of a whole file whose counts never fall. Returns how many."""
    reads = total = 0
    while not done.wait(0.002):
        try:
            file = open(path, "rb", buffering=0)
        except FileNotFoundError:
            assert reads == 0
            continue
        with file:
            image = b"".join(iter(lambda: file.read(100), b""))
            assert os.fstat(file.fileno()).st_size == len(image)
        previous, total = total, sum(gcda.parse(image).arcs)
        assert total >= previous
        reads += 1
    return reads


def test_2000_runs_64_at_a_time_equal_a_serial_run(mount, each_runtime, tmp_path):
    build, flags = tmp_path / "build", (*COVERAGE, "-fPIC")
    static = each_runtime.build(build, "lifecycle.c", "multiples.c", flags=flags, link=["-static"])
    run(each_runtime.cc, *flags, "-shared", "multiples.o", "-o", "libmultiples.so", cwd=build)
    run(each_runtime.cc, *flags, "lifecycle.o", build / "libmultiples.so", "-o", "shared", cwd=build)
    kinds = itertools.product([static.path, build / "shared"], ["exit", "fork", "exec", "reset"])
    commands = [(*kind, number % 97) for number, kind in zip(range(2000), itertools.cycle(kinds))]

    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read_until, done, static.gcda(mount, "multiples"))
        try:
            run_all(commands, 64, env={"GCOV_PREFIX": mount})
        finally:
            done.set()
        assert reader.result() > 0
    run_all(commands, 1, env={"GCOV_PREFIX": tmp_path / "plain"})

    ours, native = profiles(mount), profiles(tmp_path / "plain")
    assert len(native) == 2 and mount.status()["rejected"] == 0
    if each_runtime.is_clang:  # whose runtime leaves some dumps out of its count of runs
        ours, native = ({name: gcda.parse(image).functions for name, image in files.items()}
                        for files in (ours, native))
    assert ours == native


def test_every_compiler_merges_like_its_runtime(mount, compiler, tmp_path):
    flags = [*COVERAGE]
    if not compiler.is_clang:
        flags += ["-fcondition-coverage"] * (compiler.major >= 14)
        flags += ["-fpath-coverage"] * (compiler.major >= 15)
    program = compiler.build(tmp_path / "build", "branches.c", flags=flags)
    commands = [(program.path, rounds, *["word"] * (rounds % 2)) for rounds in range(40)]
    run_all(commands, 8, env={"GCOV_PREFIX": mount})
    run_all(commands, 1, env={"GCOV_PREFIX": tmp_path / "plain"})
    assert (gcda.without_histograms(profiles(mount))
            == gcda.without_histograms(profiles(tmp_path / "plain")))
    assert program.lines(mount)["on_word();"] == 20


def test_every_gcc_optimises_as_from_its_runtime(mount, each_gcc, tmp_path):
    program = each_gcc.build(tmp_path / "build", "workloads.c", flags=PGO)
    commands = [(program.path, name, 1000) for name in "abdab"]
    run_all(commands, 4, env={"GCOV_PREFIX": mount})
    run_all(commands, 1)
    native = (program.use_flags("/") if each_gcc.major < 9
              else ("-fprofile-use", "-Werror=missing-profile"))
    code = []
    for flags in (native, program.use_flags(mount.snapshot("trained"))):
        run(each_gcc.cc, "-O2", "-c", "workloads.c", *flags, cwd=program.directory)
        code.append((program.directory / "workloads.o").read_bytes())
    assert code[0] == code[1]


@pytest.mark.parametrize("mode", ["dump", "reset"])
def test_an_early_dump_adds_to_the_one_at_exit(mount, each_runtime, tmp_path, mode):
    program = each_runtime.build(tmp_path / "build", "lifecycle.c", "multiples.c")
    program.run(mode, 30, into=tmp_path / "early", env={"NEXT_PREFIX": tmp_path / "late"})
    for _ in range(3):
        program.run(mode, 30, into=mount, env={"NEXT_PREFIX": mount})
    for stem in ("lifecycle", "multiples"):
        paths = [program.gcda(tmp_path / when, stem) for when in ("early", "late")]
        dumps = [gcda.read(path) for path in paths if path.exists()]
        merged = gcda.read(program.gcda(mount, stem))
        assert merged.arcs == [3 * sum(arc) for arc in zip(*(each.arcs for each in dumps))]
        assert merged.runs == 3 * sum(each.runs for each in dumps)


def test_a_writer_killed_in_mid_dump_changes_nothing(mount, each_runtime, tmp_path):
    source = tmp_path / "wide.c"
    source.write_text("".join(f"int f{n}(int x) {{ return x ? {n} : x; }}\n" for n in range(400))
                      + "int main(void) {" + "".join(f"f{n}(1);" for n in range(400)) + "}\n")
    program = each_runtime.build(tmp_path / "build", source)
    program.run(into=mount)
    before = program.gcda(mount).read_bytes()

    limits = [4, 4096, 8192, len(before) - 12]
    for limit in limits:  # the kernel kills a process that writes past its limit
        writer = subprocess.run(["prlimit", "--core=0", f"--fsize={limit}", program.path],
                                env=environment({"GCOV_PREFIX": mount}))
        assert writer.returncode == -signal.SIGXFSZ
        assert program.gcda(mount).read_bytes() == before

    program.run(into=mount)
    assert gcda.read(program.gcda(mount)).arcs == [2 * arc for arc in gcda.parse(before).arcs]
    assert mount.status()["rejected"] == len(limits)


def test_kill_9_of_the_daemon_loses_no_closed_dump(mount):
    image, closed, busy = sample("run-a"), [], threading.Event()

    def write_until_refused():
        with suppress(OSError):
            while True:
                dump(mount / "x.gcda", image)
                closed.append(True)
                if len(closed) >= 300:
                    busy.set()

    writers = 4
    with ThreadPoolExecutor(writers) as pool:
        for _ in range(writers):
            pool.submit(write_until_refused)
        was_busy = busy.wait(60)
        mount.kill()
    assert was_busy

    merged = gcda.read(mount.start() / "x.gcda")
    assert len(closed) <= merged.runs <= len(closed) + writers
    assert merged.arcs == [merged.runs * arc for arc in gcda.parse(image).arcs]


def test_repeated_crashes_keep_counts_labels_and_notes(mount, program):
    for crashes in range(1, 4):
        program.run(10, into=mount, label="test")
        mount.kill()
        mount.start()
        assert program.lines(mount)["on_odd();"] == 5 * crashes
        assert program.lines(mount / ".labels/test")["on_odd();"] == 5 * crashes
