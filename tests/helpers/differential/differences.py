"""The intended differences between `gcdafs run` and a plain directory, as docs/run.md lists them.

Nothing else is tolerated. Each is either left out of the comparison, or acted out by shell words
that the steps take from here, so that what gcdafs does instead is checked too.
"""

import re


# 1. The store, and what `run` says.

def is_about_gcdafs(line):
    return line.startswith("gcdafs: ") or re.search(r"(^|/)\.gcdafs($|[/ ])", line)


# 2. After a rebuild, counts follow the code. The plain side does that by hand, for the files that
# the program writes next. Other copies of the old counts go first, since they may be stale too.

BEFORE_A_REBUILD = "remove_copies"


def before_the_next_dump(stem, edited):
    return f"if_plain truncate -s 0 {stem}.gcda" if edited else f"if_plain restamp {stem}"


def when_the_run_ends(stem, edited):
    return f"if_plain rm {stem}.gcda" if edited else f"if_plain restamp {stem}"


# The third and the sixth hold only for dumps that gcdafs takes, and a symlink may lead elsewhere.

WITHOUT_SYMLINKS = "find . -name '*.gcda' -type l -delete"


# 3. A process that has changed user keeps its counts. Either every user may write every file, or
# on the plain side the process keeps root's rights.

LET_EVERYONE_WRITE = "find /top -name .gcdafs -prune -o ! -type l -exec chmod a+rwX {} +"
KEEPING_RIGHTS = "$(if_plain echo setpriv --securebits +no_setuid_fixup)"


# 4. Dumps aimed outside DIR end up below it. They are moved back before the trees are compared.

FAR_DIR = "/top/far"
BRING_BACK = ("for name in main obj/lib; do "
              f"[ ! -e {FAR_DIR}/top/tree/$name.gcda ] || {{ [ ! -e $name.gcda ] && "
              f"mv {FAR_DIR}/top/tree/$name.gcda $name.gcda; }}; done; rm -rf {FAR_DIR}")


def is_a_copy_of_notes(line):
    """Notes that lie outside DIR are copied beside their counts."""
    return re.search(r"/top/tree/.*/top/tree/.*\.gcno|(cov\d?|moved)/top/tree/.*\.gcno", line)


# 5. The order of value lists, which gcda.parse does not keep, and clang's number of runs.

def without_clangs_runs(profile):
    if profile.major == 4:
        profile.runs = None
    return profile


def is_clangs_runs(line, script):
    return "start clang" in script and re.match(r" +-: +0:Runs:", line)


# 6. A damaged file is written again from the store. The plain side puts a copy back.

def damaging(path):
    return (f"cat {path} >/tmp/whole && echo damaged file >{path} && "
            f"if_plain dd if=/tmp/whole of={path} status=none")


# 7. File times, which no step prints but gcov, and readers that the library cannot see: no step
# runs beside a `run`, or holds a file open over a dump.

def is_about_times(line):
    return re.search("source file is newer than notes file|only once per source file|"
                     "0:Source is newer than graph", line)
