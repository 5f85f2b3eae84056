"""The long version of tests/e2e/test_differential.py."""

import pytest

from differential.playing import check
from hardship import SEED

SCRIPTS = 150  # for each filesystem


@pytest.mark.parametrize("filesystem", ["ext4", "overlay", "tmpfs", "ramfs"])
@pytest.mark.parametrize("seed", range(SEED * SCRIPTS, (SEED + 1) * SCRIPTS))
def test_a_script_does_the_same_under_run(seed, filesystem):
    check(seed, filesystem)
