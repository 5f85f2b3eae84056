"""Makes a build tree in which `gcdafs run` of version 0.1.0 has collected two labels.

It was run once, with GCDAFS naming that version. Never make it again.
"""

import shutil
from pathlib import Path

from stores import keep_profile, pack_kept
from support import GCC, gcdafs

WORK = Path("/tmp/gcdafs-store")  # stored with the notes, so it says nothing of this machine
SOURCE = """int up(int x) {
    return x + 1;
}
int down(int x) {
    return x - 1;
}
int main(int argc, char **argv) {
    return argv[1][0] == 'u' ? up(argc) != 3 : down(argc) != 1;
}
"""


def make():
    (WORK / "prof").mkdir(parents=True)
    try:
        (WORK / "prof/steps.c").write_text(SOURCE)
        program = GCC.build(WORK / "prof", "steps.c")
        for label in ("up", "down"):
            gcdafs("run", WORK / "prof", "--label", label, "--", program.path, label)
        program.path.unlink()
        keep_profile(WORK)
        pack_kept(WORK, "run-1-tree")
    finally:
        shutil.rmtree(WORK)


if __name__ == "__main__":
    make()
