"""Plays a script with and without gcdafs, and compares what the two sides print."""

import difflib
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import gcda
from support import GCDAFS

from . import differences
from .scripts import generate, shrink

HERE = Path(__file__).resolve().parent
NAMESPACES = ("unshare", "--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child")
PATIENCE = 60


def play(script, side):
    with tempfile.TemporaryDirectory(prefix="gcdafs-") as scratch:
        path = Path(scratch, "script")
        path.write_text(script)
        command = ("timeout", "--foreground", "-sKILL", str(PATIENCE), "prlimit", "--core=0", *NAMESPACES,
                   "sh", HERE / "sandbox.sh", scratch, GCDAFS, path, side)
        return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace").stdout


def decoded(words, stamps):
    """Describes a file that `show` printed. Stamps are times, so each gives way to its number."""
    image = b"".join(struct.pack("<I", int(word, 16)) for word in words)
    words[2:3] = [stamps.get(word, word) for word in words[2:3]]
    try:
        profile = differences.without_clangs_runs(gcda.parse(image))
    except (AssertionError, struct.error, StopIteration, UnboundLocalError):
        return " ".join(words)
    functions = [(ident, function.line_checksum, function.cfg_checksum,
                  {f"{tag >> 16:x}": [(site[0], sorted(site[1].items())) if isinstance(site, tuple) else site
                                      for site in sites] for tag, sites in function.counters.items()})
                 for ident, function in profile.functions.items()]
    return f"{' '.join(words[1:4])}, runs {profile.runs}, sum_max {profile.sum_max}, {functions}"


def comparable(output, script):
    """The lines of each step are sorted, since no directory promises an order."""
    stamps, steps = {}, [[""]]
    for line in output.splitlines():
        if line.startswith("$ "):
            steps.append([line])
        elif stamp := re.fullmatch(r"stamp (\w{8})", line):
            stamps.setdefault(stamp[1], f"stamp-{len(stamps) + 1}")
        elif shown := re.fullmatch(r"(\S+ holds)((?: \w{8})+)", line):
            steps[-1].append(f"{shown[1]} {decoded(shown[2].split(), stamps)}")
        elif not (differences.is_about_gcdafs(line) or differences.is_about_times(line)
                  or differences.is_a_copy_of_notes(line) or differences.is_clangs_runs(line, script)):
            steps[-1].append(line)
    return [(step[0], sorted(step[1:])) for step in steps]


def difference(script, side="gcdafs"):
    """Describes the first step at which `side` differs from the plain side, if there is one."""
    outputs = play(script, "plain"), play(script, side)
    assert outputs[0].endswith("finished\n"), outputs[0]
    for (step, expected), (_, found) in zip(*(comparable(output, script) for output in outputs)):
        if expected != found:
            lines = difflib.unified_diff(expected, found, "plain", side, n=0, lineterm="")
            said = [line for line in outputs[1].splitlines() if line.startswith("gcdafs: ")]
            return "\n".join([step, *(line for line in lines if not line.startswith("@@")), *said])
    return None if outputs[1].endswith("finished\n") else f"it did not finish:\n{outputs[1]}"


def check(seed, filesystem):
    script = generate(seed, filesystem)
    first = difference(script.text())
    if not first:
        return
    # Shrinking takes long, so this shows even if the test runs out of time.
    print(f"seed {seed} on {filesystem} differs at\n{first}", flush=True)
    reports = [first]

    def fails(shorter):
        report = difference(shorter.text())
        reports.extend([report] if report else [])
        return report

    raise AssertionError(f"To play this again: cd tests/helpers; python3 -m differential FILE\n\n"
                         f"{shrink(script, fails).text()}\n{reports[-1]}")
