"""What the tests of the commands that read profiles share."""

import os
import re
import shutil
from dataclasses import replace

from support import COVERAGE, GCC, GCDAFS, gcdafs, gcdafs_json, run

NOTED_PGO = ("-O2", "-fprofile-generate", "-ftest-coverage")


def build(directory, sources, compiler=GCC, flags=COVERAGE, **options):
    """Builds a program from {file name: text}. Headers are only written."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in sources.items():
        (directory / name).write_text(text)
    return compiler.build(directory, *(name for name in sources if not name.endswith(".h")),
                          flags=flags, **options)


def for_cxx(compiler):
    return replace(compiler, cc="clang++" + compiler.name[5:] if compiler.is_clang else "g++-12")


def train(program, into, *runs):
    """Each run is a string of arguments."""
    for arguments in runs:
        program.run(*arguments.split(), into=into)
    return into


def profile_use(program, profile, *flags, stem=None):
    """Compiles one source of a program with its counts from `profile`, and returns the messages."""
    shutil.copy(program.gcda(profile, stem), program.directory)
    return run(program.compiler.cc, "-O2", "-fprofile-use", *flags, "-c",
               f"{stem or program.stem}.c", cwd=program.directory, status=None).stderr


def gcov_lines(compiler, path, source, cwd):
    """{line number: count} for the lines of `source` that have code. `path` is a .gcda file."""
    text = compiler.annotate(path, cwd).stdout
    counts, current = {}, None
    for count, number, rest in re.findall(r"^ *([^ :]+): *(\d+):(.*)", text, re.M):
        if number == "0" and rest.startswith("Source:"):
            current = rest.rsplit("/")[-1].removeprefix("Source:")
        elif count != "-" and current == source:  # a template's instances follow its total
            counts.setdefault(int(number), 0 if count[0] in "#=" else int(count.rstrip("*")))
    return counts


def which(profile, *query, **options):
    """{label: count}"""
    return {row["label"]: row["count"]
            for row in gcdafs_json("which", profile, *query, **options)["labels"]}


def names(rows):
    return [row["function"] for row in rows]


def commands_of_check(profile, **options):
    """The commands that `check` prints for a person to type."""
    return re.findall(r"^    (\S.*)", gcdafs("check", profile, status=None, **options).stdout, re.M)


def follow_check(profile, rounds=4, **options):
    """Types those commands into a shell and asks again, until there are none. Returns them all."""
    typed = []
    for _ in range(rounds):
        commands = commands_of_check(profile, **options)
        if not commands:
            break
        run("bash", "-ec", "\n".join(commands), env={"PATH": f"{GCDAFS.parent}:{os.environ['PATH']}"}, **options)
        typed += commands
    return typed
