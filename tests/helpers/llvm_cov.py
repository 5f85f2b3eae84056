"""`gcdafs report` on LLVM's profiles, beside `llvm-cov export`."""

import os
from collections import Counter, defaultdict

from support import gcdafs_json, run


def new_file():
    return {"lines": {}, "functions": Counter(), "branches": defaultdict(list)}


def settled(files):
    for file in files.values():
        file["branches"] = {line: sorted(counts) for line, counts in file["branches"].items()}
        file["functions"] = dict(file["functions"])
    return dict(files)


def exported(llvm, index, *programs):
    """Each source's counts: of lines, of functions by symbol and line, and of each line's branches."""
    def count_of(text):
        return 0 if text == "-" or int(text) >= 2 ** 63 else int(text)

    text = run(llvm.tool("llvm-cov"), "export", "-format=lcov", f"-instr-profile={index}", programs[0],
               *[f"-object={program}" for program in programs[1:]]).stdout
    files, starts = defaultdict(new_file), {}
    for record in text.splitlines():
        kind, _, rest = record.partition(":")
        fields = rest.split(",")
        if kind == "SF":
            file = files[os.path.realpath(rest)]
        elif kind == "FN":
            starts[fields[1]] = int(fields[0])
        elif kind == "FNDA":
            file["functions"][fields[1].rpartition(":")[2], starts[fields[1]]] += int(fields[0])
        elif kind == "DA":
            file["lines"][int(fields[0])] = count_of(fields[1])
        elif kind == "BRDA":
            file["branches"][int(fields[0])].append(count_of(fields[3]))
    return settled(files)


def reported(profile, *options):
    """The same from gcdafs, which must have no doubts."""
    report = gcdafs_json("report", profile, "--unfiltered", *options)
    assert not report["doubts"]["unmapped_programs"]
    files = defaultdict(new_file)
    for source in report["files"]:
        file = files[os.path.join(report["root"], source["file"])]
        for function in source["functions"]:
            file["functions"][function["symbol"], function["lineno"]] += function["execution_count"]
        for line in source["lines"]:
            file["lines"][line["line_number"]] = line["count"]
            for branch in line["branches"]:
                file["branches"][line["line_number"]].append(branch["count"])
    return settled(files)
