"""`merge` of raw files beside llvm-profdata on all cores."""

import os
import random
import subprocess

from llvm import IR, LLVM_19, raw_files, train
from measure import Row, compare, cost
from support import GCDAFS, run

FILES = 1000


def build_program(directory, functions):
    """Its argument chooses a tenth of the functions, which it calls through a table."""
    chance = random.Random(functions)
    bodies = ["return x + {n};", "return x % {k} ? x : x * {n};",
              "int s = 0; for (int i = 0; i < x % {k}; i++) s += i & 1 ? x : {n}; return s;"]
    lines = [f"int f{n}(int x) {{ {chance.choice(bodies).format(n=n, k=chance.randrange(2, 9))} }}"
             for n in range(functions)]
    lines += ["int (*table[])(int) = {" + ",".join(f"f{n}" for n in range(functions)) + "};",
              "int atoi(const char *); volatile int sink;",
              "int main(int argc, char **argv) { int seed = atoi(argv[1]);",
              f"for (int i = seed % 10; i < {functions}; i += 10) sink = table[i](seed); }}"]
    directory.mkdir()
    (directory / "program.c").write_text("\n".join(lines))
    return LLVM_19.build(directory / "program", *IR, "-O0", source=directory / "program.c")


def peak_megabytes(command):
    return int(run("/usr/bin/time", "-f", "%M", *command).stderr) * 1024 / 1e6


def merging(scratch, program, functions, distinct, rounds):
    """With fewer distinct files than FILES, each is named several times."""
    train(program, program.parent / "runs/%p.profraw", *range(distinct))
    files = raw_files(program.parent / "runs") * (FILES // distinct)
    ours, theirs = scratch / "ours.profdata", scratch / "theirs.profdata"
    commands = [[GCDAFS, "merge", "-o", ours, *files],
                [LLVM_19.tool("llvm-profdata"), "merge", "-j", str(os.cpu_count()), "-o", theirs, *files]]
    work = f"`merge`, {FILES} raw files of {functions} functions"
    yield compare(work, "llvm-profdata, all cores",
                  *[lambda command=command: cost(lambda: subprocess.run(
                      command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
                    for command in commands], faster=15, **rounds)
    assert LLVM_19.summary(ours) == LLVM_19.summary(theirs)
    our, their = map(peak_megabytes, commands)
    yield Row(f"{work}, peak memory", "llvm-profdata, all cores", f"{our:.1f} MB", f"{their:.1f} MB",
              f"{our / their:.2f}x", "below 1x", our < their)


def rows(scratch):
    yield from merging(scratch, build_program(scratch / "small", 1000), 1000, FILES, {})
    yield from merging(scratch, build_program(scratch / "large", 50_000), 50_000, 50, {"rounds": 1})
