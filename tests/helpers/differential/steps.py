"""The steps of which scripts are made.

Each is one line of shell that is valid after any other, so a script can be shrunk by leaving steps
out. A step may fail, as long as it fails on both sides. No step gives one object's counts the name
of another, which would make a damaged file.
"""

from dataclasses import dataclass

from . import differences

OBJECTS = ("main", "obj/lib")
OTHER_NAMES = ("{stem}.old", "keep/{name}.gcda", "/top/stash/{name}.gcda", "cov/{stem}.gcda")
INHERITED = ""  # stands for the label of the `run`
NO_CHANGE = ()


@dataclass(frozen=True)
class Step:
    text: str
    runs: tuple = None  # the label of each run that it adds; None if labels cannot be predicted
    resets: bool = False


class Steps:
    """Each method makes a random step of one kind."""

    def __init__(self, random, compiler):
        self.random, self.compiler = random, compiler
        self.edits = 3
        # A script keeps to few names, so that its steps often meet each other's files.
        self.objects = (*OBJECTS, *[random.choice(OBJECTS)] * 3)
        self.other_names = random.sample(OTHER_NAMES, 2)

    def pick(self, *choices):
        return self.random.choice(choices)

    def profile(self):
        return self.pick(*self.objects) + ".gcda"

    def two_names(self):
        """Two places for the counts of one object. One is nearly always where its dumps go."""
        stem = self.pick(*self.objects)
        first, second = (pattern.format(stem=stem, name=stem.split("/")[-1])
                         for pattern in self.random.sample(self.other_names, 2))
        own = f"{stem}.gcda"
        return self.pick(*[(own, first)] * 5, *[(first, own)] * 4, (first, second))

    def command(self, program="./prog"):
        errands = self.pick(*[""] * 6, " fork", " flush", " fail", " flush fork")
        return f"{program} {self.random.randint(1, 9)}{errands}"

    def labelled(self, command):
        label = self.pick(INHERITED, INHERITED, "red", "green")
        return Step(f"GCDAFS_LABEL={label} {command}" if label else command, (label,))

    # Programs

    def run(self):
        return self.labelled(self.command())

    def run_static(self):
        return Step(self.command("./static"), ("default",))

    def run_in_a_harness(self):
        # In the copy, the prefix is all that keeps dumps away from the original.
        cleared = "env -i ${GCOV_PREFIX:+GCOV_PREFIX=$GCOV_PREFIX GCOV_PREFIX_STRIP=2}"
        harness = self.pick(cleared, cleared, "LD_PRELOAD=libm.so.6", "env LD_PRELOAD=",
                            "env -u LD_PRELOAD", "timeout 60", "setsid -w", "busybox env")
        return self.labelled(f"{harness} {self.command()}")

    def run_in_parallel(self):
        kinds = (self.run, self.run, self.run_in_a_harness, self.run_static)
        jobs = [self.pick(*kinds)() for _ in range(self.random.randint(2, 4))]
        text = "".join(f"for i in 1 2 3 4 5; do {job.text}; done & " for job in jobs) + "wait"
        return Step(text, sum((job.runs for job in jobs), ()) * 5)

    def run_as_nobody(self):
        step = self.labelled(self.pick(f"as_nobody {self.command()}", "./prog 2 drop",
                                       "./prog 3 fork drop"))
        return Step(f"{differences.LET_EVERYONE_WRITE}; {step.text}", step.runs)

    def run_without_rights(self):
        return Step(f"{differences.WITHOUT_SYMLINKS}; ./prog 1; {differences.KEEPING_RIGHTS} "
                    f"./prog 2 {self.pick('', 'fork ')}drop", (INHERITED,) * 2)

    def run_with_a_prefix(self):
        prefix = self.pick("$PWD/cov", "$PWD/cov", "$PWD/cov/", "cov", "$PWD/keep/../cov")
        return Step(f"GCOV_PREFIX={prefix} GCOV_PREFIX_STRIP={self.pick(2, 2, 2, 0)} "
                    + self.command(self.pick("./prog", "./prog", "./prog", "./static")))

    def run_under_busybox(self):
        path, name = self.two_names()
        reader = self.pick(":", f"busybox md5sum <{self.profile()} >/dev/null",
                           f"busybox cat {self.profile()} >/tmp/seen")
        then, runs = self.pick(*[(reader, (INHERITED,) * 2)] * 2, (f"busybox mv {path} {name}", None),
                               (f"busybox rm {path}", None))
        return Step(f": >/tmp/seen; busybox sh -c '{self.command()}; {then}; {self.command()}'; "
                    "show /tmp/seen", runs)

    def print_environment(self):
        return Step(self.pick("env -i A=1 env", "LD_PRELOAD=libm.so.6 printenv LD_PRELOAD",
                              "printenv LD_PRELOAD"), NO_CHANGE)

    def set_umask(self):
        return Step(f"umask {self.pick('000', '002', '022', '027', '077')}", NO_CHANGE)

    # Readers

    def read(self):
        path = self.profile()
        return Step(self.pick(
            f"show {path}", f"show $PWD/keep/../{path}", f"(cd obj && show lib.gcda ../{path})",
            "show *.gcda */*.gcda", f"cat <{path} >/tmp/seen && show /tmp/seen",
            f"cp {path} /tmp/seen && show /tmp/seen", f"wc -c {path}", f"test -s {path}",
            f"tar cf - -h {path} | tar xOf - >/tmp/seen; show /tmp/seen",
            f"stat -L -c '%s %a %u:%g %h' {path}", f"$GCOV -t {path}", "$GCOV -n -o obj lib.c"),
            NO_CHANGE)

    def read_another_name(self):
        return Step("show " + " ".join(self.random.sample(self.two_names(), 2)), NO_CHANGE)

    def list_names(self):
        return Step(self.pick("ls -A . obj", "echo *.gcda */*.gcda", "find . -name '*.gcda'",
                              "find . -type d", "tar cf - . | tar tf -"), NO_CHANGE)

    def examine(self):
        return Step(self.pick("look .", "look /top", "find . -name '*.gcda' -size +0",
                              "busybox find . -name '*.gcda' -size +0"), NO_CHANGE)

    # Writers

    def move_or_copy(self):
        tool = self.pick("mv", "mv", "mv", "cp", "cp", "cp -a", "cp --remove-destination", "install -m 640")
        return Step(" ".join((tool, *self.two_names())))

    def link(self):
        target, name = self.two_names()
        absolute = target if target.startswith("/") else f"$PWD/{target}"
        return Step(self.pick(f"ln -f {target} {name}", f"ln -sf {absolute} {name}",
                              f"mv {name} {target} && ln -sr {target} {name}"))

    def remove(self):
        return Step(self.pick(
            f"rm {self.profile()}", f"unlink {self.profile()}", "rm -f *.gcda", "rm */*.gcda",
            "find obj/ -name '*.gcda' -delete", f"truncate -c -s 0 {self.profile()}",
            "lcov -q -z -d .", "lcov -q -z -d obj"))

    def remove_another_name(self):
        return Step(self.pick(f"rm {self.two_names()[1]}", "rm -r cov", "rm -f keep/* /top/stash/*.gcda"))

    def reset(self):
        return Step("find /top -name '*.gcda' " + self.pick("-delete", "-exec rm -f {} +"), resets=True)

    def change_rights(self):
        return Step(f"{self.pick('chmod 600', 'chmod 664', 'chown 65534:65534', 'touch -c')} "
                    + self.profile(), NO_CHANGE)

    def archive(self):
        return Step(self.pick("tar cf counts.tar *.gcda obj/*.gcda", "tar xmf counts.tar",
                              "tar xf counts.tar --warning=no-timestamp", "tar cf - cov | tar tf -",
                              f"tar cf counts.tar --remove-files {self.profile()}"))

    def move_a_directory(self):
        return Step(self.pick(
            "if [ -L obj ]; then rm obj && mv real obj; else mv obj real && ln -s real obj; fi",
            f"mv obj aside; {self.command()}; show aside/lib.gcda obj/lib.gcda; rm -r obj; mv aside obj",
            "rm -rf cov2; mv cov cov2", "rm -rf cov; mv cov2 cov", "rm -rf /top/stash/moved; mv cov /top/stash/moved",
            "rm -rf cov; mkdir -p cov3; ln -s cov3 cov",
            "rm -rf cov; mkdir -p /top/stash/cov; ln -s /top/stash/cov cov"))

    def use_gcov_tool(self):
        if self.compiler.is_clang:
            return self.read()
        # Without input it crashes, and prints addresses that vary.
        return Step(f"gcov-tool-{self.compiler.major} " + self.pick(
            "merge obj obj -o merged", "merge obj obj -o obj", "rewrite -s 2 obj -o merged",
            "rewrite -s 3 obj -o obj") + " 2>/dev/null; show merged/lib.gcda")

    def damage(self):
        return Step(f"{differences.WITHOUT_SYMLINKS}; ./prog 1; {differences.damaging(self.profile())}; "
                    "./prog 2; show main.gcda obj/lib.gcda")

    # The whole tree

    def copy_the_tree(self):
        return Step(self.pick("rm -rf /top/copy; cp -a /top/tree /top/copy",
                              "rm -rf /top/baseline; cp -aL /top/tree /top/baseline"), NO_CHANGE)

    def replace_the_tree(self):
        return Step(self.pick(
            "[ -d /top/copy ] && cd /top && rm -rf tree && cp -a copy tree",
            "cd /top && mv tree aside && show aside/main.gcda && mv aside tree"))

    def clean(self):
        removal = self.pick("rm -rf /top/tree", "rm -rf /top/tree", "rm -rf /top/tree/*",
                            "find /top/tree -mindepth 1 -delete",
                            "find . \\( -name '*.o' -o -name '*.gc??' \\) -delete")
        return Step(f"{differences.BEFORE_A_REBUILD}; {removal}; build")

    def recompiling(self):
        """Returns an object, whether its source changes, and the commands that build it again."""
        self.edits += 1
        stem, edit = self.pick(
            ("main", ""), ("obj/lib", ""),
            ("obj/lib", f"sed -i 's/% [0-9]*/% {self.edits}/' ../src/lib.c; "),
            # A new function alone would leave the counts of the old one in place.
            ("obj/lib", f"sed -i 's/% [0-9]*/% {100 + self.edits}/' ../src/lib.c; "
                        f"echo 'int added{self.edits}(void) {{ return 0; }}' >>../src/lib.c; "))
        return stem, bool(edit), f"{edit}compile {stem}"

    def rebuild_and_reset(self):
        reset = self.pick("lcov -q -z -d .", "rm *.gcda obj/*.gcda", "find . -name '*.gcda' -delete")
        return Step(f"{differences.BEFORE_A_REBUILD}; {self.recompiling()[2]}; ls . obj; {reset}")

    def rebuild_and_run(self):
        stem, edited, commands = self.recompiling()
        return Step(f"{differences.BEFORE_A_REBUILD}; ./prog 1; {commands}; "
                    f"{differences.before_the_next_dump(stem, edited)}; {self.command()}")

    def rebuild_last(self):
        """Only for the end of a `run`."""
        stem, edited, commands = self.recompiling()
        # The labels go stale, which would also hide their counts in an object that was rebuilt before.
        return Step(f"{differences.BEFORE_A_REBUILD}; rm -f *.gcda obj/*.gcda; ./prog 1; {commands}; "
                    + differences.when_the_run_ends(stem, edited))

    # With DIR far from the tree

    def read_far(self):
        return Step(self.pick(f"show {self.profile()}", f"$GCOV -t {self.profile()}",
                              "echo *.gcda */*.gcda", "find . -name '*.gcda'"))

    def remove_far(self):
        return Step(self.pick(f"rm {self.profile()}", "rm -f *.gcda obj/*.gcda", "lcov -q -z -d .",
                              "find . -name '*.gcda' -delete"))


# The kinds of step that each place allows, with their weights.
LABELS_STAY = {
    Steps.run: 20, Steps.run_static: 6, Steps.run_in_a_harness: 6, Steps.run_in_parallel: 4,
    Steps.run_as_nobody: 3, Steps.run_under_busybox: 3, Steps.print_environment: 1, Steps.set_umask: 3,
    Steps.read: 10, Steps.list_names: 4, Steps.examine: 2, Steps.reset: 2, Steps.change_rights: 2}
IN_ANY_TREE = LABELS_STAY | {
    Steps.run_with_a_prefix: 7, Steps.read_another_name: 5, Steps.move_or_copy: 12, Steps.link: 6,
    Steps.remove: 5, Steps.remove_another_name: 2, Steps.archive: 4, Steps.move_a_directory: 4,
    Steps.use_gcov_tool: 3}
IN_THE_ORIGINAL = IN_ANY_TREE | {
    Steps.copy_the_tree: 3, Steps.replace_the_tree: 2, Steps.clean: 2, Steps.rebuild_and_reset: 1}
ONLY_UNDER_RUN = {Steps.run_without_rights: 1, Steps.damage: 1, Steps.rebuild_and_run: 2}
FAR_FROM_DIR = {Steps.run: 6, Steps.run_in_a_harness: 2, Steps.read_far: 4, Steps.remove_far: 2}
