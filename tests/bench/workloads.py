"""The instrumented programs that the benchmarks time. They are kept in the cache between runs."""

import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import binutils
import gcda
from measure import SCALE
from support import CACHE, COMPILERS, COVERAGE, GCC, GCDAFS, TESTS, environment, parallel, profiles, run

HELPERS = GCDAFS.parent.parent / "tests/bench"


@dataclass
class Workload:
    name: str
    command: tuple
    count: int  # runs in one measurement

    def repeat(self, jobs, wrapper=(), into=None, count=None):
        """Runs the command `count` times, `jobs` at a time, and returns what went to stderr."""
        command = (*wrapper, HELPERS / "repeat", count or self.count, jobs, *self.command)
        env = environment({"GCOV_PREFIX": into} if into else {})
        return subprocess.run(list(map(str, command)), env=env, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True, check=True).stderr

    def one_run(self, directory):
        """The files that a single run writes on a plain directory, by path."""
        shutil.rmtree(directory, ignore_errors=True)
        self.repeat(1, into=directory, count=1)
        return profiles(directory)


def check_counts(view, one_run, runs):
    """Every arc counter in `view` must be `runs` times that of one run."""
    found = profiles(view)
    assert found.keys() == one_run.keys()
    for path, image in one_run.items():
        single, merged = gcda.parse(image), gcda.parse(found[path])
        assert merged.runs == single.runs * runs, path
        assert merged.arcs == [arc * runs for arc in single.arcs], path


def object_source(number, functions, branches):
    """`entry` calls every other function, and each gets through at most 20 of its branches."""
    tests = "".join(f"if (x & {1 << bit}) s += {bit};" if bit < 20 else f"if (x != {-bit}) return s;"
                    for bit in range(branches))
    return ("".join(f"int f{number}_{index}(int x) {{ int s = 0; {tests} return s; }}\n"
                    for index in range(functions))
            + f"int entry{number}(int x) {{ return 0"
            + "".join(f" + f{number}_{index}(x + {index})" for index in range(0, functions, 2))
            + "; }\n")


def shallow_source(number, functions, branches, step):
    """`entry` calls one function in `step`, and each gets through all of its branches."""
    tests = "".join(f"if (x & {1 << bit % 5}) s += {bit + 1};" for bit in range(branches))
    return ("".join(f"int f{number}_{index}(int x) {{ int s = 0; {tests} return s; }}\n"
                    for index in range(functions))
            + f"int entry{number}(int x) {{ int s = 0;\n"
            + "".join(f"s += f{number}_{index}(x + {index});\n" for index in range(0, functions, step))
            + "return s; }\n")


def generated(objects, *shape, source=object_source, compiler=GCC):
    sources = {f"object{number}.c": source(number, *shape) for number in range(objects)}
    sources["main.c"] = ("".join(f"int entry{number}(int);\n" for number in range(objects))
                         + "int main(int argc, char **argv) {\n"
                         + "".join(f"entry{number}(argc);\n" for number in range(objects)) + "}\n")
    digest = hashlib.sha256(repr((sources, COVERAGE, compiler)).encode()).hexdigest()
    directory = CACHE / "bench" / digest[:8]
    if not (directory / "program").exists():
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in sources.items():
            (directory / name).write_text(text)
        parallel(lambda name: run(compiler.cc, *COVERAGE, "-c", name, cwd=directory), sources, 2)
        run(compiler.cc, *COVERAGE, *(Path(name).with_suffix(".o") for name in sources),
            "-o", "program", cwd=directory)
    return (directory / "program",)


def small_objects(compiler=GCC, times=1):
    count = 429 * times * SCALE
    name = f"{count} small objects" + ("" if compiler == GCC else f", {compiler}")
    return Workload(name, generated(count - 1, 6, 4, compiler=compiler), max(400 // (times * SCALE), 100))


def objdump():
    command = (binutils.instrumented("pgo") / "objdump", "-h", shutil.which("cat"))
    return Workload("`objdump -h`, PGO", command, 500)


def large_objects():
    """Each .gcda is just over 1 MB."""
    count = 3 * SCALE
    return Workload(f"{count} objects of 1 MB", generated(count, 520, 500), max(100 // SCALE, 30))


def other_large_objects():
    """The same size as `large_objects` at SCALE 1, from other code or other compilers."""
    shapes = {"36,000 functions each": generated(3, 36000, 3, 50, source=shallow_source),
              "every branch run": generated(3, 1300, 100, 1, source=shallow_source)}
    for compiler in COMPILERS:
        if compiler.name in ("gcc-11", "clang-19"):  # these runtimes write whole blocks
            shapes[f"every branch run, {compiler}"] = generated(3, 1300, 100, 1, source=shallow_source, compiler=compiler)
    return [Workload(f"3 objects of 1 MB, {name}", command, 100) for name, command in shapes.items()]


def flushing(how, count):
    """The small objects under a `main` that runs them all `count` times, and does `how` after each."""
    directory = small_objects().command[0].parent
    objects = sorted(directory.glob("object*.o"))
    source = ("#include <stdio.h>\n#include <gcdafs.h>\nvoid __gcov_dump(void), __gcov_reset(void);\n"
              + "".join(f"int entry{number}(int);\n" for number in range(len(objects)))
              + f"int main(int argc, char **argv) {{ for (int i = 0; i < {count}; i++) {{\n"
              + "".join(f"entry{number}(argc);\n" for number in range(len(objects)))
              + f'char label[16]; sprintf(label, "case%d", i); {how}; }} }}\n')
    path = directory / f"flushing-{hashlib.sha256(source.encode()).hexdigest()[:8]}"
    run(GCC.cc, f"-I{TESTS.parent}/tools/include", *objects, "-xc", "-", "-lgcov", "-o", path, input=source)
    return Workload("", (path,), 1)


def three_programs():
    return [small_objects(), objdump(), large_objects()]
