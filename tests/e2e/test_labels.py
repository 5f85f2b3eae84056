"""Per-test coverage from one parallel run."""

import os
from urllib.parse import unquote_to_bytes

import gcda
from offline import which
from support import gcdafs, gcdafs_json, lcov_report, parallel, profiles


def test_each_label_equals_its_test_run_alone(mount, each_runtime, tmp_path):
    program = each_runtime.build(tmp_path / "build", "branches.c")
    runs = [(f"test-{number % 6}", (number, *["word"] * (number % 3 == 0))) for number in range(24)]
    parallel(lambda each: program.run(*each[1], into=mount, label=each[0]), runs)
    for label, arguments in runs:
        program.run(*arguments, into=tmp_path / label)
        program.run(*arguments, into=tmp_path / "all")

    labels = sorted({label for label, _ in runs})
    for view in (mount, mount.snapshot("kept")):
        assert sorted(os.listdir(view / ".labels")) == labels
        assert profiles(view) == profiles(tmp_path / "all")
        for label in labels:
            assert profiles(view / ".labels" / label) == profiles(tmp_path / label)


def test_lcov_works_on_a_label(mount, program):
    program.run(5, "word", into=mount, label="other")
    program.run(8, into=mount, label="mine")
    program.run(8)
    assert lcov_report(mount / ".labels/mine") == lcov_report(program.directory) != {}


def test_a_label_view_follows_later_runs(mount, program):
    for runs in (1, 2):
        program.run(into=mount, label="test")
        assert gcda.read(program.gcda(mount / ".labels/test")).runs == runs


def test_no_label_and_an_empty_one_are_the_default(mount, program):
    program.run(into=mount)
    program.run(into=mount, label="")
    assert os.listdir(mount / ".labels") == ["default"]


def test_the_label_is_found_in_a_large_environment(mount, program):
    padding = {f"PADDING_{number}": "x" * 50_000 for number in range(4)}
    program.run(into=mount, label="last", env={"NOT_GCDAFS_LABEL": "decoy"} | padding)
    assert os.listdir(mount / ".labels") == ["last"]


def test_any_text_is_a_label(mount, program):
    labels = ["suite/case[a b]", "..", ".", "../../x", "/", "%2F", "a=b", "line\nbreak", "größe",
              "\x1b[31m", "'; DROP TABLE labels; --", "-n", "\udcff\udcfe", "long" * 60]
    for rounds, label in enumerate(labels):
        program.run(2 * rounds, into=mount, label=label)
    mount.unmount()
    mount.start()
    names = {os.fsdecode(unquote_to_bytes(os.fsencode(name))): name
             for name in os.listdir(mount / ".labels")}
    assert sorted(names) == sorted(labels)
    for rounds, label in enumerate(labels):
        assert program.lines(mount / ".labels" / names[label])["on_odd();"] == rounds
    for label in labels:
        mount.command("reset", f"--label={label}")
    assert profiles(mount) == {}


def test_labels_longer_than_a_file_name_stay_apart(mount, program):
    for rounds in (2, 4):
        program.run(rounds, into=mount, label="/" * 3000 + str(rounds))
    views = (mount / ".labels").iterdir()
    assert sorted(program.lines(view)["on_odd();"] for view in views) == [1, 2]


def test_reset_drops_one_label_after_a_snapshot(mount, program):
    program.run(10, into=mount, label="kept")
    program.run(100, into=mount, label="flaky/one")
    mount.command("reset", "--label", "flaky/one")
    assert os.listdir(mount / ".labels") == ["kept"]
    assert program.lines(mount)["on_odd();"] == 5
    [snapshot] = (mount / ".snapshots").iterdir()
    assert program.lines(snapshot)["on_odd();"] == 55
    assert "nobody" in mount.command("reset", "--label", "nobody", status=1).stderr


def test_reset_drops_several_labels_under_one_snapshot(mount, program):
    for label, rounds in (("kept", 10), ("a", 100), ("b", 1000)):
        program.run(rounds, into=mount, label=label)
    assert "'typo'" in mount.command("reset", "--label=a", "--label=typo", status=1).stderr
    assert program.lines(mount)["on_odd();"] == 555
    assert mount.json("reset", "--label=a", "--label=b", "--label=a") == {"objects": 1}
    assert program.lines(mount)["on_odd();"] == 5
    assert [line["label"] for line in mount.json("log", "--kind=reset")] == ["a", "b"]
    assert len(mount.json("snapshots")) == 1
    mount.command("restore", "--undo")
    assert program.lines(mount)["on_odd();"] == 555


def test_views_are_profiles_without_a_mount(mount, each_runtime, tmp_path):
    program = each_runtime.build(tmp_path / "build", "branches.c")
    program.run(10, into=mount, label="suite/a")
    program.run(100, into=mount, label="b")
    mount.snapshot("first")
    program.run(1000, into=mount, label="b")
    program.run(into=mount, label="late")
    file = program.gcda("")
    odd = {".labels/suite%2Fa": 5, ".labels/b/": 550, ".snapshots/first": 55,
           ".snapshots/latest/.labels/b": 50, f".labels/b/{file.parent}": 550,
           f".snapshots/first/{file}": 55, f".snapshots/first/.labels/b/{file}": 50}

    def answers(view, out):
        out.mkdir(parents=True)
        gcdafs("merge", "-o", out / "merged", view, cwd=mount)
        gcdafs("export", "-o", f"{out}/files/", view, cwd=mount)
        gcdafs("export", "-o", out / "archive", view, cwd=mount)
        gcdafs("import", out / "imported", view, cwd=mount)
        gcdafs("carry", "-o", out / "carried", view, view, cwd=mount)
        assert sum(which(view, "on_odd", cwd=mount).values()) == odd[view]
        shown = gcdafs_json("show", view, cwd=mount)
        return (profiles(out), shown["runs"], shown["hottest_functions"],
                gcdafs_json("check", view, cwd=mount),
                gcdafs("diff", view, out / "archive", cwd=mount).returncode)

    mounted = [answers(view, tmp_path / f"mounted/{n}") for n, view in enumerate(odd)]
    mount.unmount()
    assert [answers(view, tmp_path / f"unmounted/{n}") for n, view in enumerate(odd)] == mounted
    for view, cause in ((".labels/c", "no such label"), (".snapshots/second", "no snapshot"),
                        (".snapshots/first/.labels/late", "no such label"),
                        (".labels/b/other", "no such directory"), (".labels", "cannot open")):
        assert cause in gcdafs("show", mount / view, status=1).stderr
    assert "already" in mount.command("import", mount / ".labels/b" / file.parent, status=1).stderr
