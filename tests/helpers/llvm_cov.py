"""`gcdafs report` on LLVM's profiles, beside `llvm-cov export`."""

import json
import os
import random
from collections import Counter, defaultdict

from llvm import FRONT_END, raw_files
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


def check_conditions(llvm, directory, seed):
    """Builds and runs random decisions, and compares the conditions that are covered with llvm-cov's."""
    chance = random.Random(seed)

    def expression(size):
        if size == 1:
            return chance.choice(["(x >> {} & 1)", "!(x >> {} & 1)", "BIT({})"]).format(chance.randrange(8))
        left = chance.randrange(1, size)
        return f"({expression(left)} {chance.choice(['&&', '||'])} {expression(size - left)})"

    lines = ["#define BIT(n) (x >> n & 1)", "#define EITHER (x == 3 || x > 99)"]
    lines += [f"int f{n}(int x) {{ if {expression(chance.randrange(2, 7))} x++;\n"
              f"return {expression(chance.randrange(2, 7))}; }}" for n in range(30)]
    lines += ["int f30(int x) { if (x & 1 && EITHER) return 2;\nreturn x > 9 && 1 && x < 200; }",
              "int main(void) {", *(f"f{n}({chance.randrange(256)});" for n in range(31) for _ in range(9)), "}"]
    (directory / "decide.c").write_text("\n".join(lines))
    program = llvm.build(directory / "decide", *FRONT_END, "-fcoverage-mcdc", source=directory / "decide.c")
    run(program, env={"LLVM_PROFILE_FILE": directory / "runs/%m.profraw"})
    index = llvm.merge(directory / "theirs.profdata", *raw_files(directory / "runs"))
    [theirs] = json.loads(llvm.export(index, program))["data"][0]["files"]
    total = theirs["summary"]["mcdc"]
    assert 0 < total["covered"] < total["count"]
    for profile in (directory / "runs", index):
        [ours] = gcdafs_json("report", profile, "--binary", program)["files"]
        assert ours["totals"]["conditions"] == {"hit": 2 * total["covered"], "found": 2 * total["count"]}
        covered = {line["line_number"]: sum(term["true"] for term in line["conditions"])
                   for line in ours["lines"] if line.get("conditions")}
        assert covered == {record[0]: sum(next(field for field in record if isinstance(field, list)))
                           for record in theirs["mcdc_records"]}
