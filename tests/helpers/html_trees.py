"""Small projects with labelled runs, for the tests of the HTML report."""

import os

from support import GCC, gcdafs, run

SIGN = """\
/* A comment with <b>markup</b>
   over two lines */
int sign(int number)
{
    if (number < 0)
        return -1;
    if (number > 1000)
        return 2;
    return number > 0;
}

int never(int number)
{
    number++;
    return number;
}
"""
SUM = """\
int sum(int last)
{
    int total = 0;
    for (int i = 0; i < last; i++)
        total += i;
    return total;
}
"""
MAIN = """\
int sign(int), sum(int), atoi(const char *);
int main(int argc, char **argv)
{
    sign(atoi(argv[1]));
    sum(atoi(argv[1]));
}
"""
SOURCES = {"lib/deep/sign.c": SIGN, "lib/sum.c": SUM, "main.c": MAIN}
RUNS = {"minus": -1, "plus.small": 3, "plus.large": 500}


def build(tree, sources, runs, compiler=GCC, flags=()):
    for name, text in sources.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(os.fsencode(text))
    run(compiler.cc, "--coverage", "-w", *flags, *sources, "-o", "program", cwd=tree)
    add_runs(tree, runs)
    return tree


def add_runs(tree, runs, *options):
    script = 'while [ $# -gt 0 ]; do GCDAFS_LABEL=$1 ./program "$2"; shift 2; done'
    words = [word for pair in runs.items() for word in pair]
    gcdafs("run", tree, *options, "--", "sh", "-ec", script, "sh", *words, cwd=tree)


def report(tree, directory, *options, **keywords):
    gcdafs("report", tree, "--root", tree, "--html", directory, *options, **keywords)
    return directory
