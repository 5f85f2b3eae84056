"""The files of `gcdafs report --html`."""

import pytest

from html_trees import RUNS, SOURCES, build, report
from installing import isolated
from support import GCDAFS, gcdafs, run


def files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def tree(tmp_path):
    return build(tmp_path / "tree", SOURCES, RUNS)


def test_the_same_counts_give_the_same_bytes(tree, tmp_path):
    other = build(tmp_path / "elsewhere", SOURCES, dict(reversed(RUNS.items())))
    assert files(report(tree, tmp_path / "a")) == files(report(other, tmp_path / "b/below"))


def test_a_report_replaces_only_a_report(tree, tmp_path):
    pages = report(tree, tmp_path / "pages")
    theirs = {"notes.html": b"1", "0123456789abcdef.js": b"2", "gcdafs-report/mine.js": b"3"}
    for name, content in theirs.items():
        (pages / name).write_bytes(content)
    report(tree, pages, "--include", "main.c")
    next(pages.glob("gcdafs-report/*.css")).write_text("damaged")
    report(tree, pages, "--include", "main.c")
    fresh = files(report(tree, tmp_path / "fresh", "--include", "main.c"))
    assert {str(name): content for name, content in files(pages).items() - fresh.items()} == theirs
    assert fresh.items() < files(pages).items()


@pytest.mark.parametrize("obstacle, cause", [
    ("mkdir out; echo '<html>mine' >out/index.html", "out/index.html is not a report of gcdafs"),
    ("mkdir out; : >out/index.html", "out/index.html is not a report of gcdafs"),
    ("mkdir out; echo >mine; ln -s ../mine out/index.html", "out/index.html is not a report of gcdafs"),
    ("echo >out", "out: Not a directory"),
    ("mkdir out; ln -s .. out/gcdafs-report", "out/gcdafs-report: Not a directory"),
])
def test_what_is_in_the_way_is_named_and_kept(tree, tmp_path, obstacle, cause):
    place = tmp_path / "place"
    place.mkdir()
    run("sh", "-ec", obstacle, cwd=place)
    before = files(place)
    assert cause in gcdafs("report", tree, "--html", place / "out", status=1).stderr
    assert files(place) == before


def test_a_full_disk_leaves_the_earlier_report(as_root, tree, tmp_path):
    pages = tmp_path / "pages"
    pages.mkdir()
    script = """"$0" report "$1" --html pages --include main.c >/dev/null; cp -r pages before
        cat /dev/zero >pages/filler 2>/dev/null || :
        "$0" report "$1" --html pages && exit 1
        rm pages/filler; diff -r before pages"""
    result = run(*isolated("mount -t tmpfs -o size=1m none pages"), "sh", "-ec", script, GCDAFS, tree,
                 cwd=tmp_path)
    assert result.stderr.count("No space left on device") == 1
