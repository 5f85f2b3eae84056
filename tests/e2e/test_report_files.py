"""The files that `gcdafs report` writes, and the programs that read them."""

import json
import re
from xml.etree import ElementTree

import pytest

from offline import build
from reporting import GRADES, line_counts, report, run_labelled
from support import GCDAFS, gcdafs, lcov_report, run

RUNS = {"Grade.Pass": "70", "Grade/Pass": "80 90", "Grade_Pass": "-1", "<fail> & \"more\"\n": "20"}


@pytest.fixture
def grades(tmp_path):
    program = build(tmp_path / "grades", GRADES)
    run_labelled(program, RUNS)
    return program.directory


def records(trace):
    """{(test, source): sorted lines}"""
    found = re.findall(r"^TN:(.*)\nSF:(.*)\n((?:.*\n)*?)end_of_record\n", trace, re.M)
    return {(test, source): sorted(re.findall(r"^(?:DA|FN|FNDA|BRDA):.*", body, re.M))
            for test, source, body in found}


def tracefile(profile, *options):
    return gcdafs("report", profile, "--lcov=-", *options).stdout


def test_the_tracefile_is_lcovs_own_and_genhtml_reads_it(grades):
    gcdafs("report", ".", "--lcov", "all.info", cwd=grades)
    ours, theirs = records((grades / "all.info").read_text()), lcov_report(grades)
    for name in ("grade.c", "main.c"):
        assert ours["", name] == theirs[str(grades / name)]
    result = run("genhtml", "--branch-coverage", "all.info", "-o", "html", cwd=grades)
    assert result.stderr == ""
    assert re.findall(r"\((\d+) of (\d+)", result.stdout) == [("12", "15"), ("3", "4"), ("9", "10")]


@pytest.mark.threads
def test_each_label_has_a_section(grades):
    trace = tracefile(grades, "--per-label")
    found = records(trace)
    names = {"Grade.Pass": "Grade_Pass_2", "Grade/Pass": "Grade_Pass_3", "Grade_Pass": "Grade_Pass",
             "<fail> & \"more\"\n": "_fail_____more__"}
    assert {test for test, _ in found} == set(names.values())
    for label, name in names.items():
        for (_, source), lines in records(tracefile(grades, "--label", label)).items():
            assert found[name, source] == lines
    (grades / "tests.info").write_text(trace)
    result = run("genhtml", "--show-details", "tests.info", "-o", "html", cwd=grades)
    assert result.stderr == "" and "12 of 15 lines" in result.stdout


def test_a_source_that_no_label_ran_keeps_its_section(tmp_path):
    program = build(tmp_path, GRADES)
    program.run()
    found = records(tracefile(tmp_path, "--per-label"))
    assert list(found) == [("default", "grade.h"), ("default", "main.c"), ("", "grade.c")]


def test_gcovr_reads_the_json(grades):
    (grades / "all.json").write_text(gcdafs("report", grades, "--json").stdout)
    summary = json.loads(run("gcovr", "-a", "all.json", "--json-summary", cwd=grades).stdout)
    assert [summary[f"{kind}_{what}"] for kind in ("line", "function", "branch")
            for what in ("covered", "total")] == [12, 15, 3, 4, 9, 10]


def test_diff_cover_reads_the_xml_and_agrees(grades):
    git = ("git", "-c", "user.name=a", "-c", "user.email=a@example.org")
    run(*git, "init", "-b", "main", cwd=grades)
    run(*git, "commit", "--allow-empty", "-m", "start", cwd=grades)
    run(*git, "add", "grade.c", cwd=grades)
    gcdafs("report", ".", "--cobertura", "all.xml", cwd=grades)
    run("diff-cover", "all.xml", "--compare-branch=main", "--json-report", "diff.json", cwd=grades)
    theirs = json.loads((grades / "diff.json").read_text())["src_stats"]["grade.c"]
    ours = report(grades, "--diff=-", input=run(*git, "diff", "main", cwd=grades).stdout)
    counts = line_counts(ours["files"]["grade.c"])
    assert theirs["violation_lines"] == [line for line in counts if not counts[line]] == [9, 10, 11]
    assert theirs["percent_covered"] == pytest.approx(100 * 6 / len(counts))
    top = ElementTree.parse(grades / "all.xml").getroot()
    assert (top.get("line-rate"), top.get("branches-covered")) == ("0.8000", "9")
    assert top.find(".//class[@filename='grade.h']/lines/line[@number='2']").attrib == {
        "number": "2", "hits": "9", "branch": "true", "condition-coverage": "75% (3/4)"}


@pytest.mark.parametrize("options", [["--json"], ["--cobertura=-"], ["--lcov=-", "--per-label"]])
def test_the_same_counts_give_the_same_bytes(tmp_path, grades, options):
    for label, arguments in reversed(RUNS.items()):
        gcdafs("run", tmp_path / "again", "--label", label, "--", grades / "grade", *arguments.split(),
               env={"GCOV_PREFIX": tmp_path / "again"})
    assert (run("taskset", "-c", "0", GCDAFS, "report", tmp_path / "again", *options).stdout ==
            gcdafs("report", grades, *options).stdout)


def test_names_stay_text(tmp_path):
    name = "a<&\"'\x1b]]>\nend_of_record\udcff\uffff.c"
    build(tmp_path, {name: "int main(void) { return 0; }\n"}, name="program").run()
    shown = "a<&\"'\\x1b]]>\\x0aend_of_record\\xff\uffff.c"
    assert list(records(tracefile(tmp_path))) == [("", shown)]
    assert list(report(tmp_path)["files"]) == [shown]
    assert shown in gcdafs("report", tmp_path).stdout
    top = ElementTree.fromstring(gcdafs("report", tmp_path, "--cobertura=-").stdout)
    assert top.find(".//class").get("filename") == shown.replace("\uffff", "\\xef\\xbf\\xbf")


def test_a_file_that_cannot_be_written_is_named(grades):
    assert "cannot write no/x.info: No such" in gcdafs("report", ".", "--lcov=no/x.info", cwd=grades, status=1).stderr
    limited = run("sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "sh", GCDAFS, "report", grades / "main.gcda",
                  "--cobertura", grades / "x.xml", status=1)
    assert "x.xml: File too large" in limited.stderr
    assert not list(grades.glob("x.xml")) + list(grades.glob(".gcdafs-*"))


@pytest.mark.parametrize("options", [
    ["--json", "--lcov=-"], ["--per-label"], ["--by=line"], ["--fail-under=82,5"], ["--fail-under=101"],
    ["--fail-under="], ["--fail-under=nan"]], ids=" ".join)
def test_wrong_usage(tmp_path, options):
    assert gcdafs("report", tmp_path, *options, status=2).stdout == ""
