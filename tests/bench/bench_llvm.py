"""`merge` of raw files, and `run` of a suite, beside llvm-profdata on all cores; `report` beside llvm-cov."""

import os
import random
import shutil
import subprocess
from dataclasses import replace

from llvm import FRONT_END, IR, LLVM_19, raw_files, train
from measure import Row, compare, cost
from support import GCDAFS, gcdafs, parallel, run
from workloads import HELPERS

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


def build_covered_program(directory, sources, functions):
    """Each source has that many functions of 12 lines, of which a run calls every other."""
    body = """static int f{n}(int x)
{{
    int sum = 0;
    if (x > {n} || x % 3 == 0)
        sum++;
    for (int i = 0; i < x % {k}; i++) {{
        if (i & 1)
            continue;
        sum += i > 2 ? x : {n};
    }}
    return sum;
}}
"""
    directory.mkdir()
    for number in range(sources):
        (directory / f"{number}.c").write_text(
            "".join(body.format(n=n, k=n % 7 + 2) for n in range(functions))
            + f"int (*table{number}[])(int) = {{{','.join(f'f{n}' for n in range(functions))}}};\n"
            + f"__attribute__((constructor)) static void start(void) "
              f"{{ for (int i = 0; i < {functions}; i += 2) table{number}[i](i); }}\n"
            + ("" if number else "int main(void) {}\n"))
    parallel(lambda path: run(LLVM_19.tool("clang"), *FRONT_END, "-c", path.name, cwd=directory),
             list(directory.glob("*.c")), jobs=os.cpu_count())
    run(LLVM_19.tool("clang"), *FRONT_END, *directory.glob("*.o"), "-o", directory / "program")
    return directory / "program"


def reporting(scratch, sources=200, functions=100):
    program = build_covered_program(scratch / "covered", sources, functions)
    prof, ours, theirs = scratch / "covered-prof", scratch / "ours.info", scratch / "theirs.info"
    gcdafs("run", prof, "--", program, env={"LLVM_PROFILE_FILE": prof / "%m.profraw"})

    def export():
        with open(theirs, "w") as file:
            subprocess.run([LLVM_19.tool("llvm-cov"), "export", "-format=lcov", f"-j={os.cpu_count()}",
                            f"-instr-profile={prof}/default.profdata", program], stdout=file, check=True)

    row = compare(f"`report --lcov`, {sources * functions} functions of clang's", "llvm-cov export, all cores",
                  lambda: cost(lambda: gcdafs("report", prof, "--lcov", ours)), lambda: cost(export), faster=10)
    our, their = (sorted(line for line in path.read_text().split() if line.startswith("DA:"))
                  for path in (ours, theirs))
    assert our == their
    least = compare("", "", lambda: cost(lambda: (gcdafs("status", prof), shutil.copy(theirs, ours))),
                    lambda: cost(export), as_speedup=True)
    return replace(row, result=f"{row.result}; `status` and a copy of the tracefile {least.result}")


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


def training(scratch, program, functions, pattern, rounds, **target):
    """A suite of short runs, up to the finished index."""
    ours, theirs = scratch / "ours", scratch / "theirs"

    def suite(directory, *wrapper):
        run(*wrapper, HELPERS / "repeat", FILES, 2, program, 7, env={"LLVM_PROFILE_FILE": directory / pattern})

    def plain():
        suite(theirs)
        run(LLVM_19.tool("llvm-profdata"), "merge", "-j", os.cpu_count(), "-o", theirs / "default.profdata",
            *raw_files(theirs))

    def timed(directory, action):
        shutil.rmtree(directory, ignore_errors=True)
        return cost(action)

    row = compare(f"`run`, {FILES} runs of {functions} functions", f"`{pattern[:2]}` and llvm-profdata",
                  lambda: timed(ours, lambda: suite(ours, GCDAFS, "run", ours, "--")),
                  lambda: timed(theirs, plain), cpu=True, **rounds, **target)
    assert LLVM_19.summary(ours / "default.profdata") == LLVM_19.summary(theirs / "default.profdata")
    shutil.rmtree(theirs)
    return row


def rows(scratch):
    yield reporting(scratch)
    for functions, distinct, rounds in ((1000, FILES, {}), (50_000, 50, {"rounds": 1})):
        program = build_program(scratch / str(functions), functions)
        yield from merging(scratch, program, functions, distinct, rounds)
        yield training(scratch, program, functions, "%p.profraw", rounds, faster=2 if distinct < FILES else 1)
        yield training(scratch, program, functions, "%m.profraw", {}, faster=1)
