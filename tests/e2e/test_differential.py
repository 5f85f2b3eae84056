"""Random shell scripts do the same with and without `gcdafs run`. The soak plays many more."""

import pytest

from differential.playing import check
from hardship import SEED


@pytest.mark.parametrize("filesystem", ["native", "overlay", "tmpfs", "ramfs"])
@pytest.mark.parametrize("seed", range(SEED, SEED + 3))
def test_a_script_does_the_same_under_run(as_root, seed, filesystem):
    check(seed, filesystem)
