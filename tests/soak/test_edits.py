"""The long version of tests/e2e/test_edits.py."""

import pytest

from edits.playing import Trial
from hardship import SEED
from support import CLANG, COMPILERS, GCC

PROJECTS = 10  # for each compiler and level
STEPS = 40


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", [GCC, CLANG, *(c for c in COMPILERS if c.name == "clang-14")], ids=str)
@pytest.mark.parametrize("seed", range(SEED * PROJECTS, (SEED + 1) * PROJECTS))
def test_rerunning_the_stale_labels_gives_a_clean_run(tmp_path, seed, compiler, level):
    trial = Trial(tmp_path, compiler, level, f"{seed} {compiler} {level}")
    chance = trial.project.random
    for _ in range(STEPS):
        trial.step(*chance.choices(trial.project.EDITS, k=chance.choice([1, 1, 1, 2])))
    trial.switch_and_back()
