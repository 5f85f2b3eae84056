"""Lua and a Rust crate, against llvm-profdata's merge of one raw file for each run."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from edits.patching import unified_diff
from installing import recipe
from llvm import FRONT_END, IR, Llvm, index_version, raw_files, train
from llvm_cov import check_conditions, exported, reported
from lua import build_lua, compile_lua
from support import GCDAFS, PROGRAMS, Mount, environment, gcdafs, parallel, run

LLVMS = [Llvm(14), Llvm(19), Llvm(22)]
KINDS = {"ir": ["-fprofile-generate"], "front-end": ["-fprofile-instr-generate", "-fcoverage-mapping"]}
WAYS = ["mount", "run", "merge"]
SCRIPTS = [f"""local t = {{}}
for i = 1, {200 * n} do t[i] = string.format("%d:%s", i * 7919 % {97 + n}, ("ab"):rep(i % {n + 2})) end
table.sort(t)
local words = 0
for _ in table.concat(t, " "):gmatch("%d+") do words = words + 1 end
local squares = coroutine.wrap(function() for i = 1, {n} do coroutine.yield(i * i) end end)
for _ = 1, {n} do words = words + math.floor(math.sqrt(squares())) end
assert(pcall(error, words) == false and load("return " .. words)() == words)""" for n in range(1, 25)]


def commands_of(lua):
    return [[lua, "-e", script] for script in SCRIPTS]


@contextmanager
def trained(way, directory, commands, *settings, pattern="%4m.profraw"):
    """Runs the commands in parallel, and gives the view that has their counts."""
    def run_all(into, name=pattern, prefix=()):
        parallel(lambda command: run(*prefix, *command, env={"LLVM_PROFILE_FILE": into / name}), commands)

    if way == "mount":
        with Mount(directory, patience=900) as mount:
            run_all(mount.start(*settings).path)
            yield mount.snapshot("trained")
        return
    if way == "run":
        run_all(directory, "%p-%m.profraw", (GCDAFS, "run", directory, "--"))
    else:
        run_all(directory / "runs", "%p-%m.profraw")
        gcdafs("merge", *settings, "-o", directory / "merged", directory / "runs")
    yield directory if way == "run" else directory / "merged"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("llvm", LLVMS, ids=str)
def test_lua_compiles_to_the_same_objects(llvm, kind, tmp_path):
    mcdc = ["-fcoverage-mcdc"] if kind == "front-end" and llvm.major >= 18 else []
    lua = build_lua(llvm.tool("clang"), tmp_path / "build", KINDS[kind] + mcdc)
    indexes = {}
    for way in WAYS:
        with trained(way, tmp_path / way, commands_of(lua)) as view:
            indexes[way] = (view / "default.profdata").read_bytes()
            llvm.merge(tmp_path / f"{way}.profdata", *raw_files(view))
    theirs = llvm.merge(tmp_path / "theirs.profdata", *raw_files(tmp_path / "merge/runs"))
    assert indexes["mount"] == indexes["run"] == indexes["merge"]
    ours = tmp_path / "merge/merged/default.profdata"
    assert llvm.text(ours) == llvm.text(theirs) == llvm.text(tmp_path / "mount.profdata")
    assert index_version(ours) == (7 if not mcdc else 12 if llvm.major < 22 else 13)
    if kind == "front-end":
        assert llvm.export(ours, lua) == llvm.export(theirs, lua)
    objects = [compile_lua(llvm.tool("clang"), tmp_path / "build", f"-fprofile-use={index}",
                           "-Werror=profile-instr-out-of-date") for index in (ours, theirs)]
    assert objects[0] == objects[1] and len(objects[0]) == 33


@pytest.mark.parametrize("major, flags, version", [
    (18, IR, 7), (18, FRONT_END, 7), (18, (*FRONT_END, "-fcoverage-mcdc"), 11),
    (22, FRONT_END, 7), (22, (*FRONT_END, "-fcoverage-mcdc"), 12)])
def test_a_small_program_gets_a_version_that_its_compiler_reads(major, flags, version, tmp_path):
    """Its hashes cannot show that they are from clang 22."""
    llvm = Llvm(major)
    program = llvm.build(tmp_path / "program", *flags)
    train(program, tmp_path / "runs/%p.profraw", 1, 2, 3)
    ours, theirs = tmp_path / "ours.profdata", tmp_path / "theirs.profdata"
    gcdafs("merge", "-o", ours, tmp_path / "runs")
    llvm.merge(theirs, *raw_files(tmp_path / "runs"))
    assert index_version(ours) == version
    gcdafs("merge", "-o", tmp_path / "again", theirs)
    assert llvm.text(tmp_path / "again/default.profdata") == llvm.text(theirs)
    gcdafs("merge", "-o", tmp_path / "raw", tmp_path / "runs")
    assert llvm.text(*raw_files(tmp_path / "raw")) == llvm.text(theirs)
    objects = [llvm.build(tmp_path / "use.o", "-O2", "-c", "-Werror", f"-fprofile-use={index}").read_bytes()
               for index in (ours, theirs)]
    assert objects[0] == objects[1]
    assert flags == IR or llvm.export(ours, program) == llvm.export(theirs, program)


@pytest.mark.parametrize("llvm", LLVMS, ids=str)
def test_the_report_on_lua_has_the_counts_of_llvm_cov(llvm, tmp_path):
    lua = build_lua(llvm.tool("clang"), tmp_path / "build", KINDS["front-end"])
    with trained("mount", tmp_path / "prof", commands_of(lua)) as view:
        ours, theirs = reported(view), exported(llvm, view / "default.profdata", lua)
    assert ours.keys() == theirs.keys()
    for path, file in theirs.items():
        assert ours[path]["functions"] == file["functions"]
        assert ours[path]["lines"].items() >= file["lines"].items()
        assert ours[path]["branches"] == file["branches"] or llvm.major > 19
    # docs/llvm.md tells of these lines, and of the branches of later versions.
    assert sum(len(ours[path]["lines"]) - len(file["lines"]) for path, file in theirs.items()) <= 4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("major", [18, 19, 22])
def test_random_decisions_cover_the_conditions_that_llvm_cov_says(major, seed, tmp_path):
    check_conditions(Llvm(major), tmp_path, seed)


def test_ten_trainings_give_one_index_and_killed_writers_damage_nothing(tmp_path):
    llvm = Llvm(19)
    lua = build_lua(llvm.tool("clang"), tmp_path / "build", KINDS["ir"])
    chance = random.Random(1)
    indexes = set()
    for number in range(10):
        commands = chance.sample(commands_of(lua), len(SCRIPTS))
        with trained("mount", tmp_path / f"prof-{number}", commands, "--set", "reproducible=yes") as view:
            indexes.add((view / "default.profdata").read_bytes())
    assert len(indexes) == 1

    command = [lua, "-e", "return"]
    run(*command, env={"LLVM_PROFILE_FILE": tmp_path / "one.profraw"})
    with Mount(tmp_path / "killed", patience=900) as mount:
        env = environment({"LLVM_PROFILE_FILE": mount.start() / "%m.profraw"})

        def run_and_kill(delay):
            process = subprocess.Popen(command, env=env)
            time.sleep(delay)
            process.send_signal(signal.SIGKILL)
            return process.wait() == 0

        finished = sum(parallel(run_and_kill, [chance.uniform(0, 0.02) for _ in range(600)], jobs=4))
        status = mount.status()
        print(f"{finished} finished, {status['dumps']} taken, {status['rejected']} cut short")
        assert 0 < finished <= status["dumps"] < 600
        assert llvm.text(mount / "default.profdata") == llvm.text(*[tmp_path / "one.profraw"] * status["dumps"])


@pytest.mark.parametrize("way", WAYS)
def test_a_rust_crate(way, tmp_path):
    llvm = LLVMS[-1]  # Its tools must read what rustc writes.
    crate = shutil.copytree(PROGRAMS / "crate", tmp_path / "crate")

    def cargo(flags, *arguments, **env):
        run("cargo", *arguments, "--offline", cwd=crate, env={"RUSTFLAGS": flags} | env)

    cargo("-Cinstrument-coverage", "test", LLVM_PROFILE_FILE=tmp_path / "tests/%p-%m.profraw")
    programs = sorted(path for path in (crate / "target/debug/deps").iterdir() if not path.suffix)
    theirs = llvm.merge(tmp_path / "theirs.profdata", *raw_files(tmp_path / "tests"))
    command = ["env", "-C", crate, "RUSTFLAGS=-Cinstrument-coverage", "cargo", "test", "--offline"]
    with trained(way, tmp_path / "coverage", [command]) as view:
        assert llvm.export(view / "default.profdata", *programs) == llvm.export(theirs, *programs)
        assert "primes::sieve" in gcdafs("show", view).stdout
        unknown = programs if way == "merge" else []
        ours, expected = reported(view, *[f"--binary={path}" for path in unknown]), exported(llvm, theirs, *programs)
        # The program that never ran adds no second copy of its functions.
        main = str(crate / "src/main.rs")
        assert ours.pop(main)["lines"] == expected.pop(main)["lines"] and ours == expected

    cargo("-Cprofile-generate", "build", "--release")
    commands = [[shutil.copy(crate / "target/release/primes", tmp_path), limit] for limit in range(1000, 9000, 1000)]
    for command in commands:
        run(*command, env={"LLVM_PROFILE_FILE": tmp_path / "alone/%p.profraw"})
    with trained(way, tmp_path / "pgo", commands) as view:
        ours = (view / "default.profdata").read_bytes()
    theirs = llvm.merge(tmp_path / "theirs.profdata", *raw_files(tmp_path / "alone")).read_bytes()
    optimised = []
    for index in (ours, theirs, None):
        (tmp_path / "use.profdata").write_bytes(index or b"")
        shutil.rmtree(crate / "target")
        cargo(f"-Cprofile-use={tmp_path}/use.profdata" if index else "", "build", "--release")
        optimised.append((crate / "target/release/primes").read_bytes())
    assert optimised[0] == optimised[1] != optimised[2]


def test_a_rust_crate_is_followed_through_edits(tmp_path):
    crate = shutil.copytree(PROGRAMS / "crate", tmp_path / "crate")
    library, prof = crate / "src/lib.rs", crate / "target/prof"
    code, mark, unit = library.read_text().partition("#[test]")
    library.write_text(mark + unit + code)  # rustc gives a test another hash when it moves.
    targets = {"unit": ["--lib"], "twins": ["--test", "twins"]}

    def cargo(*arguments, wrapper=(), **env):
        run(*wrapper, "cargo", *arguments, "--offline", cwd=crate, env={"RUSTFLAGS": "-Cinstrument-coverage"} | env)

    def test(labels, into=prof):
        for label in labels:
            cargo("test", *targets[label], wrapper=(GCDAFS, "run", into, "--replace", "--"), GCDAFS_LABEL=label)

    def affected(text):
        return gcdafs("which", prof, "--diff", "-", cwd=crate, status=None, input=unified_diff(
            {"src/lib.rs": library.read_text()}, {"src/lib.rs": text})).stdout.split()

    cargo("test", "--no-run")
    test(targets)
    assert affected(library.read_text().replace("primes: &[usize]", "primes: &Vec<usize>")) == ["twins", "unit"]
    for old, new, labels in [(".windows(2)", ".windows(1 + 1)", ["twins"]),
                             ("primes.push(number);", "if limit > 2 { primes.push(number); }", ["twins", "unit"])]:
        edited = library.read_text().replace(old, new)
        assert affected(edited) == labels
        library.write_text(edited)
        cargo("test", "--no-run")
        assert gcdafs("stale", prof).stdout.split() == labels
        test(labels)
        test(targets, into=tmp_path / "clean")
        assert reported(prof) == reported(tmp_path / "clean")
        gcdafs("report", prof, "--fail-under", 80)
    assert reported(prof)[str(crate / "src/main.rs")]["lines"][2] == 0


def test_the_lines_for_cargo_in_the_manual(tmp_path):
    crate = shutil.copytree(PROGRAMS / "crate", tmp_path / "crate")
    output = run("sh", "-ec", recipe("With cargo", "llvm.md")["sh"], cwd=crate,
                 env={"PATH": f"{os.path.dirname(GCDAFS)}:{os.environ['PATH']}", "CARGO_NET_OFFLINE": "true"}).stdout
    assert "src/main.rs" in output and (crate / "coverage/index.html").exists()
