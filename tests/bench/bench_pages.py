"""How soon the HTML report answers in Chromium, for a long source and for many labels."""

import statistics

from browser import chromium
from measure import ROUNDS, SCALE, Row, duration_text
from support import COVERAGE, GCC, gcdafs

LABELS, LINES = 10000 * SCALE, 20000 * SCALE
PER_FUNCTION = 10  # lines
SMALL = 100  # times fewer of each

# From a new address to the frame after the one that shows it, in seconds.
GO = """
    const [address, done] = arguments, started = performance.now();
    const look = () => requestAnimationFrame(() => document.querySelector("main").ariaBusy === "false"
        ? setTimeout(() => done((performance.now() - started) / 1000)) : look());
    addEventListener("hashchange", look, {once: true});
    location.hash = address;
"""
STEPS = {
    "open the source": "path=long.c",
    "list the labels of a line that all ran": "path=long.c&line=3",
    "filter by a pattern": "path=long.c&line=3&label=*7",
    "go to its end, with heat": "path=long.c&line={last}&label=*7&heat=1",
}


def write_report(directory, labels, lines):
    """Each label calls the first function and 50 others, with numbers of its own."""
    functions = lines // PER_FUNCTION
    directory.mkdir()
    (directory / "long.c").write_text("".join(
        f"int f{number}(int x)\n{{\n    int s = 0; // a comment\n    if (x & 1)\n        s += {number};\n"
        "    for (int i = 0; i < x % 7; i++)\n        s ^= i;\n    return s;\n}\n\n"
        for number in range(functions)))
    names = [f"f{number}" for number in range(functions)]
    (directory / "main.c").write_text(f"""
        int {", ".join(name + "(int)" for name in names)}, atoi(const char *);
        int (*const all[])(int) = {{{", ".join(names)}}};
        int main(int argc, char **argv) {{
            const int label = atoi(argv[1]);
            f0(label);
            for (int i = 0; i < 50; i++) all[(label * 31 + i * (label % 97 + 1)) % {functions}](label + i);
        }}""")
    GCC.build(directory, "main.c", "long.c", flags=COVERAGE)
    commands = "".join(f"GCDAFS_LABEL=test{label} ./main {label}\n" for label in range(labels))
    gcdafs("run", directory, "--", "xargs", "-P2", "-L1", "env", input=commands, cwd=directory)
    gcdafs("report", directory, "--html", directory / "pages")
    return directory / "pages"


def time_steps(browser, pages, labels, lines):
    browser.open(pages)
    seconds = [browser.driver.execute_async_script(GO, address.format(last=lines - 2))
               for address in STEPS.values()]
    assert browser.texts("#matches") == [f"{labels // 10:,} of {labels:,}"]
    assert browser.texts(".line[aria-current] .number") == [str(lines - 2)]
    return seconds


def rows(scratch):
    sizes = (LABELS, LINES), (LABELS // SMALL, LINES // SMALL)
    reports = [(write_report(scratch / str(labels), labels, lines), labels, lines) for labels, lines in sizes]
    with chromium(scratch / "chromium") as browser:
        rounds = [[time_steps(browser, *report) for report in reports] for _ in range(ROUNDS)]
    for index, step in enumerate(STEPS):
        large, small = (statistics.median(both[side][index] for both in rounds) for side in (0, 1))
        yield Row(f"HTML of {LINES:,} lines and {LABELS:,} labels: {step}", f"{SMALL} times fewer of each",
                  duration_text(large), duration_text(small), f"{large / small:.1f}x the time",
                  "at most 10x", large <= 10 * small)
