"""What the tests of `gcdafs report` share."""

from support import gcdafs, gcdafs_json

GRADES = {
    "grade.h": """static inline int is_valid(int score) {
    return score >= 0 && score <= 100;
}
""",
    "grade.c": """#include "grade.h"
int grade(int score) {
    if (!is_valid(score))
        return -1;
    if (score >= 50)
        return 1;
    return 0;
}
int never(int x) {
    x *= 2;
    return x + 1;
}
""",
    "main.c": """#include <stdlib.h>
#include "grade.h"
int grade(int score);
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        grade(atoi(argv[i]));
    return !is_valid(argc);
}
""",
}


def report(profile, *options, **more):
    """The JSON report, with its files by name."""
    found = gcdafs_json("report", profile, *options, **more)
    return found | {"files": {file["file"]: file for file in found["files"]}}


def line_counts(file):
    return {line["line_number"]: line["count"] for line in file["lines"]}


def branch_counts(file):
    return {line["line_number"]: [branch["count"] for branch in line["branches"]]
            for line in file["lines"] if line["branches"]}


def calls(file):
    return {function["name"]: function["execution_count"] for function in file["functions"]}


def share(found, kind):
    return found["totals"][kind]["hit"], found["totals"][kind]["found"]


def run_labelled(program, runs, *options):
    """Each run is a label and a string of arguments. The build tree is the profile."""
    for label, arguments in runs.items():
        gcdafs("run", program.directory, "--label", label, *options, "--", program.path,
               *arguments.split())


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
