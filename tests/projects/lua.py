"""Debian's Lua, built so that equal runs do the same work."""

import shutil

from sources import source
from support import parallel, run

# Without these, Lua seeds its hashes from the clock, and sorts with random pivots.
FLAGS = ["-O2", "-DLUA_USE_POSIX", '-DDEB_HOST_MULTIARCH=""', "-Dluai_makeseed(L)=7", "-Dl_randomizePivot()=7"]


def copy_lua(directory):
    """Puts the interpreter's sources into a new directory."""
    shutil.copytree(source("lua5.4") / "src", directory, ignore=shutil.ignore_patterns("luac.c"))
    (directory / "lua5.4-deb-multiarch.h").touch()
    limits = directory / "llimits.h"  # Lua hashes addresses, which would make equal runs differ.
    limits.write_text(limits.read_text().replace("(size_t)(p) & UINT_MAX", "(p) != NULL"))


def compile_lua(cc, directory, *flags):
    """Gives the object files by name."""
    if not directory.exists():
        copy_lua(directory)
    parallel(lambda path: run(cc, *FLAGS, *flags, "-c", path.name, cwd=directory), list(directory.glob("*.c")), jobs=2)
    return {path.name: path.read_bytes() for path in directory.glob("*.o")}


def build_lua(cc, directory, flags):
    objects = compile_lua(cc, directory, *flags)
    run(cc, *flags, *sorted(objects), "-lm", "-o", "lua", cwd=directory)
    return directory / "lua"
