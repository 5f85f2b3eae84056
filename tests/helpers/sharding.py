"""Helpers for the tests of export, import, push and pull."""

from support import gcdafs

ODD = "on_odd();"


def collect(directory, program, *arguments, label="default"):
    """One run into a gcdafs directory that is not mounted."""
    directory.mkdir(exist_ok=True)
    gcdafs("run", directory, "--label", label, "--", program.path, *arguments,
           env={"GCOV_PREFIX": directory})
    return directory


def export(profile, path, *options):
    gcdafs("export", profile, "-o", path, *options)
    return path
