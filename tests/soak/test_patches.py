"""The long version of the random patches in tests/e2e/test_which_diff.py."""

import random

import pytest

from edits.shop import shop
from hardship import SEED
from support import CLANG, GCC

PATCHES = 100


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=str)
@pytest.mark.parametrize("sources", [["shop.c", "shop.c", "shop.h", "main.c"], ["basket.cc"]], ids=["c", "c++"])
def test_every_test_that_a_patch_changes_is_named(tmp_path, sources, compiler, level):
    suite = shop(tmp_path, compiler, level, cxx=sources == ["basket.cc"])
    chance = random.Random(f"{SEED} {compiler} {level}")
    for _ in range(PATCHES):
        verdict = suite.judge_random_patch(sources, chance, sample=1)
        assert verdict.changed - verdict.named == set()
