"""--diff, --baseline and --fail-under."""

import shutil

import pytest

from offline import build
from reporting import GRADES, calls, edit, line_counts, report, run_labelled, share
from support import gcdafs, run

BONUS = "    if (score == 100)\n        return 2;\n"


def rebuild(program):
    return build(program.directory, {name: (program.directory / name).read_text() for name in GRADES},
                 program.compiler)


def diff(directory, *options):
    return run("git", "diff", *options, cwd=directory).stdout


@pytest.fixture
def grades(tmp_path):
    program = build(tmp_path / "grades", GRADES)
    run("git", "init", program.directory)
    run("git", "add", *GRADES, cwd=program.directory)
    return program


def add_bonus(program):
    edit(program.directory / "grade.c", "    if (score >= 50)", "    // A bonus.\n" + BONUS + "    if (score >= 50)")
    return rebuild(program)


def test_the_threshold_sets_the_exit_status(grades):
    grades.run(70, 20, -1)
    for least in ("80", "80%", "0", "79.99"):
        gcdafs("report", grades.directory, "--fail-under", least)
    result = gcdafs("report", grades.directory, "--fail-under=80.01", status=4)
    assert "12 of 15 lines ran (80.0%), which is under 80.01%" in result.stderr
    assert "total" in result.stdout


def test_a_patch_limits_the_report(tmp_path, grades):
    shutil.copytree(grades.directory, tmp_path / "old")
    add_bonus(grades).run(70)
    patch = diff(grades.directory)
    patches = [patch, patch.replace("\n", "\r\n"), patch.rstrip("\n"), diff(grades.directory, "-U0", "--no-prefix"),
               run("diff", "-u", "old/grade.c", "grades/grade.c", cwd=tmp_path, status=1).stdout]
    for text in patches:
        (tmp_path / "patch").write_text(text)
        found = report(grades.directory, "--diff", tmp_path / "patch")
        assert {name: line_counts(file) for name, file in found["files"].items()} == {"grade.c": {6: 1, 7: 0}}
        assert calls(found["files"]["grade.c"]) == {"grade": 1} and share(found, "branches") == (1, 2)
    gcdafs("report", grades.directory, "--diff=-", "--fail-under=50", input=patch)
    result = gcdafs("report", grades.directory, "--diff=-", "--fail-under=51", input=patch, status=4)
    assert "1 of 2 changed lines" in result.stderr and result.stdout.splitlines()[1].endswith("grade.c             7")


def test_a_renamed_file_with_a_quoted_name(grades):
    run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m", "start", cwd=grades.directory)
    run("git", "mv", "grade.c", "nöte \"s\".c", cwd=grades.directory)
    (grades.directory / "grade.gcno").unlink()
    text = GRADES["grade.c"].replace("x *= 2", "x *= 3").rstrip("\n")
    build(grades.directory, {"nöte \"s\".c": text, "main.c": GRADES["main.c"]}).run()
    found = report(grades.directory, "--diff=-", input=diff(grades.directory, "HEAD"))
    assert {name: line_counts(file) for name, file in found["files"].items()} == {"nöte \"s\".c": {10: 0}}


def test_a_patch_without_code_passes_and_names_unbuilt_sources(grades):
    grades.run()
    result = gcdafs("report", grades.directory, "--diff=-", "--fail-under=100", input="")
    assert "no line of code" in result.stdout and "the patch is empty" in result.stderr
    (grades.directory / "windows").mkdir()
    for name in ("README", "windows/grade.c"):
        (grades.directory / name).write_text("int unbuilt;\n")
        run("git", "add", "-N", name, cwd=grades.directory)
    result = gcdafs("report", grades.directory, "--diff=-", "--fail-under=100", input=diff(grades.directory))
    assert result.stderr == "gcdafs: windows/grade.c: in the patch, but the profile has no code from it\n"


def test_a_patch_that_is_malformed_or_not_applied_is_refused(tmp_path, grades):
    add_bonus(grades).run(70)
    patch = diff(grades.directory)
    (tmp_path / "cut.patch").write_text(patch[:patch.index("+    if")])
    assert "cut.patch" in gcdafs("report", grades.directory, "--diff", tmp_path / "cut.patch", status=1).stderr
    result = gcdafs("report", grades.directory, "--diff=-", input=patch.replace("== 100", "== 99"), status=1)
    assert "grade.c does not have the lines that the patch gives it" in result.stderr


def changes(found):
    return {name: (file["gained"], file["lost"]) for name, file in found["files"].items()
            if file["gained"] or file["lost"]}


def test_a_baseline_follows_moved_lines(tmp_path, each_runtime):
    grades = build(tmp_path / "grades", GRADES, each_runtime)
    run_labelled(grades, {"one": "70 -1"})
    gcdafs("snapshot", grades.directory, "main")
    baseline = f"{grades.directory}@main"
    assert changes(report(grades.directory, "--baseline", baseline)) == {}

    # `never` moves to the top, and `grade` gets lines in its middle.
    text = GRADES["grade.c"]
    never = text[text.index("int never"):]
    (grades.directory / "grade.c").write_text(never + text.replace(never, ""))
    run_labelled(add_bonus(grades), {"one": "20 -1"}, "--replace")
    lines = (grades.directory / "grade.c").read_text().splitlines()
    gained, lost = lines.index("    return 0;") + 1, lines.index("        return 1;") + 1
    assert changes(report(grades.directory, "--baseline", baseline)) == {"grade.c": ([gained], [lost])}
    result = gcdafs("report", grades.directory, "--baseline", baseline)
    assert result.stderr == "" and "1 lost, 1 gained, and 1 of 2 new ones ran" in result.stdout
    assert [row.split() for row in result.stdout.splitlines()[-2:]] == [
        ["lost", "grade.c", str(lost)], ["gained", "grade.c", str(gained)]]


@pytest.mark.parametrize("known_by", ["index", "commit", "patch"])
def test_the_old_text_tells_apart_lines_that_look_alike(tmp_path, grades, known_by):
    """Without it, the line that is lost could be taken for the new one, and the new for the old."""
    git = ("git", "-C", grades.directory, "-c", "user.name=a", "-c", "user.email=a@example.org")
    run_labelled(grades, {"one": "70"})
    gcdafs("snapshot", grades.directory, "main")
    if known_by == "commit":
        run(*git, "commit", "-m", "before")
    edit(grades.directory / "grade.c", "    if (score >= 50)", BONUS + "    if (score >= 50)")
    run_labelled(rebuild(grades), {"one": "100"}, "--replace")
    patch, options = diff(grades.directory), ["--diff=-"] * (known_by == "patch")
    if known_by == "commit":
        run(*git, "commit", "-am", "after")
    elif known_by == "patch":
        shutil.rmtree(grades.directory / ".git")
    found = report(grades.directory, "--baseline", f"{grades.directory}@main", *options, input=patch)
    assert changes(found) == {"grade.c": ([], [7, 8])}


def test_a_baseline_from_another_checkout_with_a_renamed_file(tmp_path):
    build(tmp_path / "old", GRADES).run(70, -1)
    text = GRADES["grade.c"].replace("    if (!is", "    if (score == 3)\n        return 7;\n    if (!is")
    build(tmp_path / "new", {"grade.h": GRADES["grade.h"], "marks.c": text, "main.c": GRADES["main.c"]}).run(70, 3)
    assert changes(report(tmp_path / "new", "--baseline", tmp_path / "old")) == {"marks.c": ([], [6])}


@pytest.mark.threads
def test_lines_lost_outside_the_patch_are_listed(grades):
    run_labelled(grades, {"one": "70"})
    gcdafs("snapshot", grades.directory, "main")
    edit(grades.directory / "main.c", "i = 1", "i = 2")
    run_labelled(rebuild(grades), {"one": "70"}, "--replace")
    found = report(grades.directory, "--baseline", f"{grades.directory}@main", "--diff=-", input=diff(grades.directory))
    assert changes(found) == {"grade.c": ([], [2, 3, 5, 6]), "main.c": ([], [6])}
    assert share(found, "lines") == (1, 1)


def test_changed_sources_and_stale_labels_fail_the_gate(tmp_path, grades):
    run_labelled(grades, {"graded": "70", "idle": ""})
    gate = ("report", grades.directory, "--fail-under=1")
    (grades.directory / "grade.c").touch()
    assert gcdafs(*gate).stderr == ""
    gcdafs("export", grades.directory, "-o", tmp_path / "one.gcdafs")

    edit(grades.directory / "grade.c", ">= 50", ">= 60")
    assert "grade.c: changed since it was compiled" in gcdafs(*gate, status=3).stderr
    assert report(tmp_path / "one.gcdafs")["doubts"]["changed_sources"] == ["grade.c"]

    rebuild(grades)
    assert "graded: stale labels" in gcdafs(*gate, status=3).stderr
    gcdafs(*gate, "--label=idle")
    run_labelled(grades, {"graded": "70"}, "--replace")
    assert gcdafs(*gate).stderr == ""


def test_plain_counts_of_an_earlier_compilation_fail_the_gate(grades):
    grades.run(70)
    edit(grades.directory / "grade.c", ">= 50", ">= 60")
    assert "grade.c: newer than its .gcno file" in gcdafs("report", grades.directory).stderr
    rebuild(grades)
    assert "grade.gcda" in gcdafs("report", grades.directory, "--fail-under=0", status=3).stderr
    assert share(report(grades.directory), "lines") == (0, 15)
