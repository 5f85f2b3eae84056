"""LLVM's runtimes dumping into a mount, against llvm-profdata's merge of one file for each run."""

import os
import shutil
import signal
import subprocess

import pytest

from llvm import FRONT_END, IR, LLVM_14, LLVM_19, RAW, raw_files, runs_of, train
from support import environment, eventually, gcdafs, gcdafs_json, parallel, run

CONTINUOUS = ("-mllvm", "-runtime-counter-relocation")
PGO = runs_of("clang19-pgo")


def alone(program, directory, *arguments):
    """One raw file for each run."""
    for number, argument in enumerate(arguments):
        train(program, directory / f"{number}.profraw", argument)
    return raw_files(directory)


def index_text(view, llvm=LLVM_19):
    return llvm.text(view / "default.profdata")


def dump(path, *samples):
    """Appends each file as a runtime does."""
    for sample in samples:
        with open(path, "ab") as file:
            file.write(sample if isinstance(sample, bytes) else sample.read_bytes())


@pytest.mark.parametrize("llvm", [LLVM_14, LLVM_19], ids=str)
def test_every_pattern_folds_into_the_module(llvm, mount, tmp_path):
    program = llvm.build(tmp_path / "program", *IR)
    expected = llvm.text(*alone(program, tmp_path / "alone", *range(1, 13)))
    patterns = ["same.profraw", "%p.profraw", "%m.profraw", "x-%h-%3m.profraw", "%p-%m.profclangr",
                "no-ending-%p", "shared.%m"]
    for number, pattern in enumerate(patterns):
        directory = mount / str(number)
        parallel(lambda n: train(program, directory / pattern, n), range(1, 13))
        [raw] = raw_files(directory)
        assert sorted(os.listdir(directory)) == ["default.profdata", raw.name]
        assert index_text(directory, llvm) == llvm.text(raw) == expected, pattern
    assert index_text(mount, llvm) == llvm.text(*raw_files(tmp_path / "alone") * len(patterns))
    status = mount.status()
    assert (status["dumps"], status["rejected"]) == (12 * len(patterns), 0)


def test_training_with_a_library_and_a_snapshot(mount, tmp_path):
    flags = ("-O2", f"-fprofile-generate={mount}")
    library = LLVM_19.build(tmp_path / "library.so", *flags, "-fPIC", "-shared", "-fno-builtin",
                            source=RAW / "src/library.c")
    program = LLVM_19.build(tmp_path / "program", *flags, "-fno-builtin", "-Wl,--no-as-needed", library)
    theirs = LLVM_19.merge(tmp_path / "theirs.profdata", *alone(program, tmp_path / "alone", 1, 2, 3))
    parallel(lambda n: run(program, n), (1, 2, 3))
    snapshot = mount.snapshot("trained")
    run(program, 50)
    assert len(raw_files(snapshot)) == 2 and index_text(snapshot) == LLVM_19.text(theirs)
    objects = [LLVM_19.build(tmp_path / "use.o", "-O2", "-fno-builtin", "-c", "-Werror",
                             f"-fprofile-use={profile}").read_bytes() for profile in (snapshot, theirs)]
    assert objects[0] == objects[1]

    mount.snapshot("more")
    assert mount.content_id("trained") != mount.content_id("more")
    mount.command("reset")
    assert os.listdir(mount) == []
    mount.command("restore", "trained")
    assert index_text(mount) == LLVM_19.text(theirs)


def test_labels_weights_policies_and_which(mount, tmp_path):
    program = LLVM_19.build(tmp_path / "program", *FRONT_END, "-fcoverage-mcdc")
    one, two = alone(program, tmp_path / "alone", 1, 2)
    train(program, mount / "%m.profraw", 1, label="one")
    train(program, mount / ".labels/two/%p.profraw", 2)
    for label, raw in (("one", one), ("two", two)):
        theirs = LLVM_19.merge(tmp_path / "theirs.profdata", raw)
        assert (LLVM_19.export(mount / ".labels" / label / "default.profdata", program)
                == LLVM_19.export(theirs, program))

    def labels(function):
        return {row["label"]: row["count"] for row in gcdafs_json("which", mount, function)["labels"]}

    assert (labels("square"), labels("negate"), labels("twice")) == (
        {"one": 100}, {"two": 200}, {"one": 900, "two": 1800})
    assert "no function" in gcdafs("which", mount, "absent", status=None).stderr

    mount.command("set", "weight.one=3")
    assert index_text(mount) == LLVM_19.text(one, one, one, two)
    mount.command("set", "weight.one=1", "policy=balanced")
    assert index_text(mount) == LLVM_19.text(one, one, two)
    mount.command("set", "policy=peak")
    [main] = [row for row in gcdafs_json("show", mount)["hottest_functions"] if row["function"] == "decide"]
    assert main["calls"] == 2000
    mount.command("set", "policy=sum")
    mount.command("reset", "--label", "two")
    assert index_text(mount) == LLVM_19.text(one)


def test_training_counts_follow_name_and_hash_through_a_rebuild(mount, tmp_path):
    source = tmp_path / "sample.c"
    text = (RAW / "src/sample.c").read_text()
    files = []
    for number, edition in enumerate((text, text.replace("return 2 * x;", "return x ? 2 * x : 1;"))):
        source.write_text(edition)
        program = LLVM_19.build(tmp_path / "program", *IR, source=source)
        files += alone(program, tmp_path / f"alone-{number}", 1)
        train(program, mount / "%m.profraw", 1)
        mount.snapshot(f"edition-{number}")
    assert index_text(mount) == LLVM_19.text(*files)
    assert gcdafs("check", mount).returncode == 0


@pytest.mark.parametrize("pattern", ["%c.profraw", "%c%m.profraw"])
def test_continuous_mode_keeps_the_counts_of_a_killed_program(pattern, mount, tmp_path):
    source = tmp_path / "waits.c"
    source.write_text("#include <stdio.h>\nint step(int x) { return x + 1; }\nint (*call)(int) = step;\n"
                      "int main(void) { for (int i = 0; i < 70;) i = call(i);\n"
                      'puts("counted"); fflush(stdout); return getchar(); }\n')
    program = LLVM_19.build(tmp_path / "waits", "-O0", "-fprofile-generate", *CONTINUOUS, source=source)
    env = environment({"LLVM_PROFILE_FILE": mount / pattern, "GCDAFS_LABEL": "killed"})
    processes = [subprocess.Popen(program, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                 for _ in range(3)]
    for process in processes:
        assert process.stdout.readline() == b"counted\n"
    for process in processes:
        process.send_signal(signal.SIGKILL)
        process.communicate()
    eventually(lambda: [(row["label"], row["count"]) for row in gcdafs_json(
        "which", mount, "step", status=None)["labels"]] == [("killed", 210)])
    assert gcdafs_json("show", mount)["runs"] == 3 and mount.status()["rejected"] == 0
    assert "\n210\n" in index_text(mount)


def test_a_dump_is_taken_whole_or_not_at_all(mount):
    dump(mount / "x.profraw", PGO[0])
    two_modules = runs_of("clang19-shared")[0].read_bytes()
    pieces = [PGO[1].read_bytes()[:size] for size in (3, 100, 500, 776, 880)] + [two_modules[:-8]]
    for piece in pieces:
        with pytest.raises(OSError):
            dump(mount / "x.profraw", piece)
    # This writer dies with all but its values written.
    run("/usr/bin/python3", "-c", "import os, sys; os.write(os.open(sys.argv[1], os.O_RDWR | os.O_CREAT), "
        "open(sys.argv[2], 'rb').read(776)); os.kill(os.getpid(), 9)", mount / "y.profraw", PGO[1], status=-9)
    eventually(lambda: mount.status()["rejected"] == len(pieces) + 1)
    assert "y.profraw" in mount.command("log").stdout
    assert len(raw_files(mount)) == 1 and index_text(mount) == LLVM_19.text(PGO[0])


def test_dumps_survive_a_crash_and_shared_descriptors(mount):
    run("sh", "-c", '{ cat "$1"; cat "$2"; } > "$0"', mount / "both.profraw", *PGO[:2])
    run("cp", "-p", PGO[2], mount)
    mount.kill()
    assert index_text(mount.start()) == LLVM_19.text(*PGO)


@pytest.mark.parametrize("case, cause", [("temporal", "temporal"), ("correlated", "correlated")])
def test_what_cannot_be_merged_stays_an_ordinary_file(case, cause, mount):
    samples = runs_of(f"clang19-{case}")
    dump(mount / "odd.profraw", *samples)
    assert os.listdir(mount) == ["odd.profraw"]
    assert (mount / "odd.profraw").read_bytes() == b"".join(path.read_bytes() for path in samples)
    assert cause in mount.command("log").stdout and cause in gcdafs("check", mount, status=None).stdout
    dump(mount / "good.profraw", PGO[0])
    mount.unmount()
    assert (mount / "odd.profraw").exists() and index_text(mount) == LLVM_19.text(PGO[0])


def test_ordinary_raw_files_count_once_and_are_taken_over(mount, tmp_path):
    """A store of format 1 has such files."""
    program = LLVM_19.build(tmp_path / "program", *IR)
    train(program, tmp_path / "plain/%m.profraw", 1)
    [old] = raw_files(tmp_path / "plain")
    shutil.copy(old, mount / "copy")
    os.rename(mount / "copy", mount / old.name)
    mount.unmount()
    mount.start()
    assert (mount / old.name).read_bytes() == old.read_bytes()
    assert index_text(mount) == LLVM_19.text(old) and gcdafs_json("show", mount)["runs"] == 1
    train(program, mount / "%m.profraw", 2, label="new")
    [new] = alone(program, tmp_path / "alone", 2)
    assert index_text(mount) == LLVM_19.text(*raw_files(mount)) == LLVM_19.text(old, new)
    assert index_text(mount / ".labels/new") == LLVM_19.text(new)


def test_the_index_under_ordinary_tools(mount, mounts, tmp_path):
    (mount / "a/b").mkdir(parents=True)
    dump(mount / "a/b/x.profraw", PGO[0])
    for number, copy in enumerate(('cp -a "$0"/a "$1"', 'tar -C "$0" -c a | tar -C "$1" -x')):
        other = mounts(f"other-{number}").start()
        assert run("sh", "-c", copy, mount, other).stderr == ""
        dump(other / "a/b/x.profraw", PGO[1])
        assert index_text(other / "a") == index_text(other / "a/b") == LLVM_19.text(*PGO[:2])

    # A script that still runs llvm-profdata keeps its own file.
    LLVM_19.merge(mount / "default.profdata", *raw_files(mount / "a/b"), PGO[2])
    dump(mount / "a/b/x.profraw", PGO[1])
    assert index_text(mount) == LLVM_19.text(PGO[0], PGO[2])
    assert "remove it" in mount.command("log").stdout
    (mount / "default.profdata").unlink()
    assert index_text(mount) == LLVM_19.text(*PGO[:2])
    (mount / "default.profdata").rename(mount / "kept.profdata")
    assert run("rm", "-r", mount / "a").stderr == ""
    assert os.listdir(mount) == ["kept.profdata"]
    assert LLVM_19.text(mount / "kept.profdata") == LLVM_19.text(*PGO[:2])


def test_shards_add_once(mounts, tmp_path):
    for number, sample in enumerate(PGO[:2]):
        shard = mounts(f"shard-{number}").start()
        dump(shard / "x.profraw", sample)
        gcdafs("export", shard, "-o", tmp_path / f"{number}.gcdafs")
    for _ in range(2):
        gcdafs("import", tmp_path / "all", tmp_path / "0.gcdafs", tmp_path / "1.gcdafs")
    assert index_text(tmp_path / "all") == LLVM_19.text(*PGO[:2])
    gcdafs("export", tmp_path / "all", "-o", f"{tmp_path}/files/")
    assert index_text(tmp_path / "files") == LLVM_19.text(*PGO[:2])


def test_weak_functions_that_share_counters(mount, tmp_path):
    source = "__attribute__((weak)) int shared(int x) { int n = 0;" + "if (x & 1) n++;" * 200 + "return n; }"
    for number in range(6):
        (tmp_path / f"{number}.c").write_text(source)
    (tmp_path / "main.c").write_text("int shared(int); int main(int n, char **v) { return !shared(n | 1); }")
    program = LLVM_19.build(tmp_path / "program", "-w", *FRONT_END, *[f"{n}.c" for n in range(6)],
                            source=tmp_path / "main.c")
    train(program, mount / "%m.profraw", 1, 2, 3)
    mount.kill()
    assert index_text(mount.start()) == LLVM_19.text(*alone(program, tmp_path / "alone", 1, 2, 3))
