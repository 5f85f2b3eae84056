"""Per-test coverage from one parallel run."""

import os
from collections import Counter
from urllib.parse import unquote_to_bytes

import pytest

import gcda
from offline import which
from support import (COVERAGE, GCC, PGO, dump, gcdafs, gcdafs_json, lcov_report, parallel, profiles,
                     run, sample)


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


@pytest.mark.parametrize("link", ["-pie -s", "-no-pie -s", "-static -s", "-static-pie"])
def test_the_label_survives_a_changed_process_title(mount, tmp_path, link):
    program = GCC.build(tmp_path / "build", "retitle.c", flags=(*COVERAGE, "-fPIE"), link=link.split())
    for style in ("redis", "nginx"):
        program.run(style, into=mount, label=f"{style} test")
        program.run(style, into=mount)
    runs = {view.name: gcda.read(program.gcda(view)).runs for view in (mount / ".labels").iterdir()}
    assert runs == {"redis test": 2, "nginx test": 2, "default": 4}
    assert mount.status()["unknown_labels"] == 0


@pytest.mark.parametrize("style", ["forget", "two-labels"])
def test_a_label_that_cannot_be_found_is_said_to_be_unknown(mount, tmp_path, style):
    program = GCC.build(tmp_path / "build", "retitle.c")
    program.run(style, into=mount, label="lost")
    assert os.listdir(mount / ".labels") == ["default"] and gcda.read(program.gcda(mount)).runs == 2
    assert mount.status()["unknown_labels"] == 2
    assert [(line["label"], line["objects"]) for line in mount.json("log")] == [("(unknown)", 1)] * 2
    assert "2 dumps went under 'default'" in mount.command("unmount").stderr
    assert "label of retitle" in (mount / ".gcdafs/daemon.log").read_text()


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


def test_a_prefix_below_a_label_dumps_under_that_label(mount, compiler, tmp_path):
    program = compiler.build(tmp_path / "build/deep/down", "branches.c")
    runs = [(f"test-{number % 3}", (number,)) for number in range(12)]
    parallel(lambda each: program.run(*each[1], into=mount / ".labels" / each[0], label="loses"), runs)
    for label, arguments in runs:
        program.run(*arguments, into=tmp_path / "plain" / label)
        program.run(*arguments, into=tmp_path / "all")
    labels = profiles(mount / ".labels")
    assert gcda.without_histograms(labels) == gcda.without_histograms(profiles(tmp_path / "plain"))
    mount.kill()
    assert profiles(mount.start() / ".labels") == labels
    assert (gcda.without_histograms(profiles(mount))
            == gcda.without_histograms(profiles(tmp_path / "all")))


def test_the_name_of_a_label_directory_is_unescaped(mount, program):
    long = "x" * 300
    spellings = {"a/b": ["a%2Fb", "a%2fb", "%61%2Fb"], "100%": ["100%", "100%25"],
                 ".x": [".x", "%2Ex"], "default": ["default"], long: [long]}
    parallel(lambda name: program.run(into=mount / ".labels" / name),
             4 * sum(spellings.values(), []))
    [shortened] = (mount / ".labels").glob("x*")
    program.run(into=shortened)
    assert Counter(line["label"] for line in mount.json("log")) == {
        label: 4 * len(names) + (label == long) for label, names in spellings.items()}
    assert set(os.listdir(mount / ".labels")) == {"a%2Fb", "100%25", "%2Ex", "default", shortened.name}


def test_a_label_directory_takes_dumps_again_after_a_reset(mount, program):
    for rounds in (100, 4):
        mount.command("reset")
        program.run(rounds, into=mount / ".labels/test")
    assert program.lines(mount)["on_odd();"] == program.lines(mount / ".labels/test")["on_odd();"] == 2
    assert not (mount / ".labels/other").exists()


def test_a_label_directory_on_top_of_profile_dir(mount, tmp_path):
    program = GCC.build(tmp_path / "build", "branches.c", flags=(*PGO, f"-fprofile-dir={mount}"))
    program.run()
    program.run(into=mount / ".labels/test")
    [(name, image)] = profiles(mount).items()
    assert gcda.parse(image).runs == 2 and gcda.read(mount / ".labels/test" / name).runs == 1


def test_a_label_directory_takes_nothing_but_dumps(mount, tmp_path):
    view, image = mount / ".labels/test", sample("run-a")
    view.mkdir()
    dump(view / "x.gcda", image)
    for attempt in ((view / "x.gcda").unlink, (view / "new").touch, view.rmdir,
                    lambda: (view / "x.gcda").write_bytes(image),
                    lambda: (view / "y.gcda").write_bytes(image),
                    lambda: dump(view / "z.gcda", image[:16] + b"\xff" * 8 + bytes(4)),
                    lambda: (view / "x.gcda").rename(mount / "y.gcda"),
                    (mount.snapshot("one") / ".labels/new").mkdir):
        with pytest.raises(OSError):
            attempt()
    run("gcov-tool-12", "merge", view, view, "-o", tmp_path / "sum")
    assert gcda.read(tmp_path / "sum/x.gcda").runs == 2
    run("gcov-tool-12", "rewrite", tmp_path / "sum", "-o", view / "out", status=None)
    assert profiles(view) == profiles(mount) == {"x.gcda": image}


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
