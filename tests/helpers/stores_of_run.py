"""Makes the directories that `gcdafs run` of version 0.1.0 can leave with counts not taken in.

It was run once, with GCDAFS naming that version. Never make them again. Beside `prof`, each has
what the same runs leave without gcdafs: `plain/LABEL` for each label, and `all` for their sum.
"""

import os
import select
import shutil
import signal
import struct
import subprocess
from pathlib import Path

from stores import keep_profile, pack_kept
from support import GCC, GCDAFS, gcdafs, gcdafs_json

WORK = Path("/tmp/gcdafs-store")  # stored with the notes, so it says nothing of this machine
PROF = WORK / "prof"
SLOT = struct.Struct("=5Q")  # id, base, head, begun, tail


def planned(program, label, rounds):
    """Does the run without gcdafs, and returns the command for it."""
    for plain in (f"plain/{label or 'default'}", "all"):
        program.run(rounds, into=WORK / "kept" / plain)
    return ["env", f"GCDAFS_LABEL={label}", str(program.path), str(rounds)]


def leave_spool(small, large):
    """The spool holds every dump as unread, but the first two are in the journal too.

    A kill between the journal and the slot's tail leaves that. Here the tail is put back.
    """
    with subprocess.Popen([GCDAFS, "run", PROF, "--", "sh"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True, start_new_session=True) as shell:
        def do(*run):
            print(*planned(*run), ">/dev/null; echo $?", file=shell.stdin, flush=True)
            assert shell.stdout.readline() == "0\n"

        print("echo", file=shell.stdin, flush=True)
        shell.stdout.readline()
        engine = os.pidfd_open(gcdafs_json("status", PROF)["pid"])
        signal.pidfd_send_signal(engine, signal.SIGSTOP)
        do(small, "a", 1)
        do(large, "b", 2)
        with open(PROF / ".gcdafs/spool/0000", "r+b") as slot:
            head = slot.read(SLOT.size)
            signal.pidfd_send_signal(engine, signal.SIGCONT)
            gcdafs("status", PROF)
            signal.pidfd_send_signal(engine, signal.SIGSTOP)
            os.pwrite(slot.fileno(), head, 0)
        for run in ((small, "a", 4), (small, "a", 4), (large, "a", 8), (small, "c", 16),
                    (small, "", 32), (large, "b", 64)):
            do(*run)
        os.killpg(shell.pid, signal.SIGKILL)
        signal.pidfd_send_signal(engine, signal.SIGKILL)
        select.select([engine], [], [])


def leave_grown(small, large):
    """One file has grown from weighted counts, one is new, and one is as it was written."""
    for run in ((small, "a", 1), (small, "b", 2), (large, "b", 4)):
        gcdafs("run", PROF, "--", *planned(*run))
    gcdafs("set", PROF, "weight.b=3")
    for program, rounds in ((small, 8), (small, 16), (GCC.build(WORK / "new", "branches.c"), 32)):
        planned(program, "", rounds)
        program.run(rounds, into=PROF)


def make(name, leave):
    (WORK / "large").mkdir(parents=True)
    try:
        # Counters that stay zero are stored in the spool as gaps.
        idle = "".join(f"    if (count == {100 + i}) sink += {i};\n" for i in range(400))
        (WORK / "large/idle.c").write_text(
            "volatile int sink;\nint main(int count, char **words)\n{\n"
            f"    if (count > 9) {{\n{idle}    }}\n    return !words;\n}}\n")
        leave(GCC.build(WORK / "small", "branches.c"), GCC.build(WORK / "large", "idle.c"))
        keep_profile(WORK)
        pack_kept(WORK, name)
    finally:
        shutil.rmtree(WORK)


if __name__ == "__main__":
    make("run-1-spool", leave_spool)
    make("run-1-grown", leave_grown)
