"""What benchmarks share. A file bench_NAME.py here has `rows(scratch)`, which yields Rows.

It checks the result of whatever it times.
"""

import ctypes
import os
import re
import resource
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

SCALE = int(os.environ.get("BENCH_SCALE", 1))  # multiplies the size of the work
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))


@dataclass
class Row:
    work: str
    beside: str
    ours: str
    theirs: str
    result: str
    target: str = ""
    met: bool = True


@dataclass
class Cost:
    wall: float
    cpu: float


def adopt_orphans():
    """Makes daemons our children, so that `cost` can count those that end."""
    pr_set_child_subreaper = 36
    assert ctypes.CDLL(None).prctl(pr_set_child_subreaper, 1, 0, 0, 0) == 0


def cpu_seconds(daemons):
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return (sum(usage.ru_utime + usage.ru_stime for usage in usages)
            + sum(time.clock_gettime(~pid << 3 | 2) for pid in set(daemons)))


def reap_orphans():
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass


def cost(action, daemons=(), per=1):
    """Times `action()`. CPU time includes all processes that end meanwhile, and those named."""
    reap_orphans()
    cpu, started = cpu_seconds(daemons), time.perf_counter()
    action()
    wall = time.perf_counter() - started
    reap_orphans()
    return Cost(wall / per, (cpu_seconds(daemons) - cpu) / per)


def duration_text(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def speed_text(speedups):
    """The median and the range. Below 1 they are told as the time that is added."""
    median, low, high = statistics.median(speedups), min(speedups), max(speedups)
    if median >= 1:
        return f"{median:.2f}x faster ({low:.2f}-{high:.2f})"
    return f"{1 / median - 1:.0%} slower ({1 / high - 1:.0%} to {1 / low - 1:.0%})"


def compare(work, beside, ours, theirs, faster=None, at_most=None, cpu=False, rounds=ROUNDS, as_speedup=False):
    """Calls `ours` and `theirs`, which return a Cost, by turns after one turn to warm up.

    The target is for the median of the rounds' ratios: `faster` times as fast, or `at_most` times
    as slow. With `cpu`, it must hold for CPU time as well. `as_speedup` words the result as for
    `faster`, with no target.
    """
    def turn(side):
        os.sync()  # or one side's fsync would pay for what the other wrote
        return side()

    pairs = [(turn(ours), turn(theirs)) for _ in range(rounds + 1)][1:]
    results, met = [], True
    for clock in ("wall", "cpu") if cpu else ("wall",):
        ratios = [getattr(our, clock) / getattr(their, clock) for our, their in pairs]
        ratios = [1 / ratio for ratio in ratios] if faster or as_speedup else ratios
        median = statistics.median(ratios)
        met &= median >= faster if faster else at_most is None or median <= at_most
        text = (speed_text(ratios) if faster or as_speedup else
                f"{median:.2f}x the time ({min(ratios):.2f}-{max(ratios):.2f})")
        results.append(f"CPU {text}" if clock == "cpu" else text)
    times = [duration_text(statistics.median(side.wall for side in sides)) for sides in zip(*pairs)]
    target = f"{faster}x faster" if faster else f"at most {at_most}x" if at_most else ""
    return Row(work, beside, *times, ", ".join(results), target, met)


def peak_megabytes(pids):
    """The sum of the processes' largest resident sizes so far."""
    texts = [Path(f"/proc/{pid}/status").read_text() for pid in set(pids)]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in texts) * 1024 / 1e6


def daemon_pids(mount):
    status = mount.status()
    return {status["pid"], status["worker_pid"]}
