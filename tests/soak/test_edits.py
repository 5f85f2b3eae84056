"""The long version of tests/e2e/test_edits.py. Every other project is collected on a mount."""

import pytest

from edits.playing import Trial
from hardship import SEED
from support import CLANG, GCC, Mount

PROJECTS = 10  # for each compiler and level
STEPS = 40


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=str)
@pytest.mark.parametrize("seed", range(SEED * PROJECTS, (SEED + 1) * PROJECTS))
def test_rerunning_the_stale_labels_gives_a_clean_run(tmp_path, seed, compiler, level):
    with Mount(tmp_path / "prof", patience=3600) as mount:
        trial = Trial(tmp_path, compiler, level, f"{seed} {compiler} {level}",
                      mount.start() if seed % 2 else None)
        chance = trial.project.random
        for _ in range(STEPS):
            trial.step(*chance.choices(trial.project.EDITS, k=chance.choice([1, 1, 1, 2])))
        trial.switch_and_back()
