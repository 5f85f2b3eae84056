"""Every count of a report equals that of the compiler's own gcov, on real programs."""

import pytest

from gcov_oracle import compare
from trees import CASES, tree


@pytest.mark.parametrize("program, suite, level", CASES, ids=str)
def test_counts_equal_gcov(program, suite, level):
    differences, compared = compare(suite, tree(program, suite, level))
    print(*(f"{count} {kind}" for kind, count in compared.items() if count), sep=", ", end=" ")
    assert compared["lines"] and compared["branches"] and compared["functions"]
    assert (len(differences), differences[:10]) == (0, [])
