"""How to build jq and yaml-cpp again after an edit, and how to run each of their tests alone."""

import re

from support import COVERAGE, GCC, run
from trees import STAGE, TREE

CLEAN = STAGE / "clean"
# It also fixes the seed of jq's hash tables, so that a test always takes the same course.
NO_WITNESS = """
char *__real_getenv(const char *); char *__wrap_getenv(const char *n) { return __real_getenv(n); }
void __real___gcov_init(void *); void __wrap___gcov_init(void *o) { __real___gcov_init(o); }
unsigned arc4random(void) { return 1; }
int getentropy(void *to, unsigned long size) { return !__builtin_memset(to, 1, size); }
"""


class Jq:
    make = ("make", f"CFLAGS={' '.join(COVERAGE)}", "jq",
            f"LDFLAGS=--coverage -Wl,{TREE}/witness.o,--wrap=__gcov_init,--wrap=getenv")
    linked = ("libjq.la", "jq")

    @staticmethod
    def tests():
        for path in sorted(TREE.glob("tests/*.test")):
            text = re.sub(rb"(?m)^[ \t]*#.*\n", b"", path.read_bytes())
            for number, case in enumerate(re.split(rb"\n\s*\n", text.strip())):
                file = STAGE / f"{path.stem}-{number}"
                file.write_bytes(case + b"\n")
                yield file.name, f"LD_LIBRARY_PATH=.libs .libs/jq -L tests/modules --run-tests {file}"


class YamlCpp:
    make = ("make", "-C", "build", "yaml-cpp/fast", "yaml-cpp-tests/fast")
    linked = ("build/test/yaml-cpp-tests",)

    @classmethod
    def tests(cls):
        listed = run(TREE / cls.linked[0], "--gtest_list_tests", env={"GCOV_PREFIX": CLEAN}).stdout
        for suite, cases in re.findall(r"(?m)^(\S+\.)\n((?:  .*\n)+)", listed):
            for case in cases.split():
                if not case.startswith("DISABLED"):
                    yield suite + case, f"{cls.linked[0]} --gtest_filter={suite}{case}"


RECIPES = {"jq": Jq, "yaml-cpp": YamlCpp}


def make(recipe, **options):
    return run(*recipe.make, cwd=TREE, env={"GCOV_PREFIX": CLEAN}, **options)


def link_without_witness(recipe):
    run(GCC.cc, "-fPIC", "-fvisibility=hidden", "-c", "-xc", "-", "-o", TREE / "witness.o", input=NO_WITNESS)
    for path in recipe.linked:
        (TREE / path).unlink()
    make(recipe)
