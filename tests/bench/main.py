"""Runs the benchmarks and prints one table. Fails if a result is wrong or a target is missed."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "helpers"), str(HERE.parent / "binutils")]

NAMES = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
HEADINGS = ("work", "beside", "gcdafs", "other", "result: median (range)", "target", "met")


def parse_arguments():
    parser = argparse.ArgumentParser("tools/dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="any of " + ", ".join(NAMES))
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    parser.add_argument("--scale", type=int, default=1, help="multiply the size of the work")
    parser.add_argument("--rounds", type=int, default=5, help="measure each row this often")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(NAMES):
        parser.error(f"there is no benchmark '{name}'")
    return arguments


def cells(row):
    verdict = "" if not row.target else "yes" if row.met else "NO"
    return (row.work, row.beside, row.ours, row.theirs, row.result, row.target, verdict)


def print_table(lines, markdown):
    if markdown:
        for line in (HEADINGS, ["---"] * len(HEADINGS), *lines):
            print("| " + " | ".join(line) + " |")
        return
    lines = [[cell.replace("`", "") for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(HEADINGS, *lines)]
    for line in (HEADINGS, *lines):
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def main():
    arguments = parse_arguments()
    os.environ.update(BENCH_SCALE=str(arguments.scale), BENCH_ROUNDS=str(arguments.rounds))
    importlib.import_module("measure").adopt_orphans()
    rows = []
    for name in arguments.names or NAMES:
        with tempfile.TemporaryDirectory(prefix="gcdafs-bench-") as scratch:
            for row in importlib.import_module("bench_" + name).rows(Path(scratch)):
                print(f"{row.work}: {row.result}", file=sys.stderr)
                rows.append(row)
    print_table([cells(row) for row in rows], arguments.markdown)
    return not all(row.met for row in rows)


if __name__ == "__main__":
    sys.exit(main())
