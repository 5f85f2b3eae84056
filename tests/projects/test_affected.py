"""`which --diff` names every test whose coverage or result a random patch then changes."""

import random
import statistics

import pytest

from conftest import FIGURES
from edits.patching import Suite
from single_tests import RECIPES, link_without_witness, make
from support import GCC
from trees import STAGE, TREE, built, overlaid

PATCHES = 50
SAMPLE = 10  # Only the tests that are not named can prove the answer wrong, and those all run.
# Left out are generated files, code that no test links, and headers that take minutes to build.
# So are most headers without code, since naming all tests proves little.
SOURCES = {"jq": ["src/*.c", "src/exec_stack.h", "src/jv_utf8_tables.h"],
           "yaml-cpp": ["src/*.cpp", "src/emitterstate.h", "src/exp.h", "src/regeximpl.h", "src/setting.h"]}
LEFT_OUT = {"lexer.c", "parser.c", "inject_errors.c"}


@pytest.fixture(scope="module", params=["yaml-cpp", "jq"])
def suite(request, tmp_path_factory):
    name, recipe = request.param, RECIPES[request.param]
    with overlaid(built(name, tmp_path_factory.mktemp("build")), tmp_path_factory.mktemp("patches")):
        link_without_witness(recipe)
        tests = {label: f"GTEST_PRINT_TIME=0 {command}" for label, command in recipe.tests()}
        suite = Suite(TREE, STAGE, GCC, tests, lambda: make(recipe, status=None).returncode == 0)
        suite.sources = sorted(str(path.relative_to(TREE)) for pattern in SOURCES[name]
                               for path in TREE.glob(pattern) if path.name not in LEFT_OUT)
        suite.verdicts = verdicts = []
        yield suite
    if verdicts:
        FIGURES.append(
            f"{name}: of {len(verdicts)} patches, {sum(bool(each.changed) for each in verdicts)} changed a test "
            f"and {sum(each.answer['all'] for each in verdicts)} were beyond knowing; a median of "
            f"{statistics.median(len(each.named) for each in verdicts):.0f} of {len(tests)} tests were named, "
            f"and a mean of {statistics.mean(len(each.named) for each in verdicts):.0f}")


@pytest.mark.parametrize("number", range(PATCHES))
def test_every_test_that_a_patch_changes_is_named(suite, number):
    verdict = suite.judge_random_patch(suite.sources, random.Random(number), SAMPLE)
    suite.verdicts.append(verdict)
    print(f"{len(verdict.changed)} changed, of {len(verdict.tried & verdict.named)} named ones that ran")
    assert verdict.changed - verdict.named == set()
