"""After an edit, rerunning the stale labels gives the counts of a clean run of everything."""

import pytest

from edits.playing import Trial
from edits.project import Project
from running import under_run
from support import CLANG, GCC, gcdafs, run


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_rerunning_the_stale_labels_gives_a_clean_run(tmp_path, each_runtime, level):
    trial = Trial(tmp_path, each_runtime, level, f"{each_runtime} {level}")
    trial.step("comment", "move")
    # Each compiler gets every kind of edit, at one level or the other.
    for edit in Project.EDITS[(level == "-O2") ^ each_runtime.is_clang::2]:
        trial.step(edit)
    trial.switch_and_back()


# With -DV=1 in place of -DV=0 each does something else, though the text of its functions is the same.
HIDDEN = {
    "caught type": ("x.cc", [GCC, CLANG], [], """
        #if V
        typedef long Caught;
        #else
        typedef int Caught;
        #endif
        void fail() { throw (int *)0; }
        void other() { try { fail(); } catch (int *) {} catch (long *) {} }
        int main() { try { fail(); } catch (Caught *) { return 0; } catch (...) {} return 0; }"""),
    "static variables of one name": ("x.c", [GCC], [], """
        int first(void) { static int limit = 1 + V; return limit; }
        int second(void) { static int limit = 2 - V; return limit; }
        int main(void) { return first() > 5; }"""),
    "end of a shared string": ("x.c", [GCC], [], """
        #define TEXT (V ? "some text" : "some test")
        const char *tail(void) { return TEXT + 2; }
        int main(int argc, char **argv) { const char *text = TEXT; return !text[argc]; }"""),
    "end of a long string": ("x.c", [GCC], [], f"""
        #define SPELL(x) #x
        #define DIGIT(x) SPELL(x)
        int main(int argc, char **argv) {{ return !("{'a' * 70000}" DIGIT(V))[argc]; }}"""),
    "table that is indexed from before its start": ("x.c", [CLANG], ["-O2", "-fno-pie", "-no-pie"], """
        const long named[4] = {1, 2, 3, 4};
        int main(int argc, char **argv) {
            const long table[] = {3, 1, 4, 1, 5, 9 + V, 2, 6};
            return table[(long)argc - 1] - 3;
        }"""),
    "function that never returns": ("x.c", [GCC], [], """
        #include <stdlib.h>
        void leave(int x) { exit(0); }
        int choose(int x) { leave(V); if (x) return 3; return 4; }
        int main(int argc, char **argv) { return choose(argc); }"""),
    "target of an alias": ("x.c", [GCC], [], """
        int one(void) { return 1; }
        int two(void) { return 2; }
        #if V
        int chosen(void) __attribute__((alias("two")));
        #else
        int chosen(void) __attribute__((alias("one")));
        #endif
        int main(void) { return chosen() > 5; }"""),
    "new entry in a section": ("x.c", [GCC], [], """
        extern const int __start_list[], __stop_list[];
        const int first __attribute__((section("list"))) = 1;
        #if V
        const int second __attribute__((section("list"))) = 2;
        #endif
        int main(void) { return __stop_list - __start_list > 5; }"""),
    "number that is also a line's": ("x.c", [GCC], [], """
        #define KEEP(x) argc += (x)
        int over(int a, int b) { return a > b; }
        int main(int argc, char **argv) {
            KEEP(1);
            KEEP(1);
            return over(argc, 5 + V);
        }"""),
}


@pytest.mark.parametrize("case, compiler", ids=str,
                         argvalues=[(case, each) for case in HIDDEN for each in HIDDEN[case][1]])
def test_a_change_outside_the_text_of_functions_is_noticed(tmp_path, case, compiler):
    name, _, flags, text = HIDDEN[case]
    (tmp_path / name).write_text(text + "\n")
    program = compiler.build(tmp_path, name, flags=["--coverage", "-DV=0", *flags], link=["-lstdc++"])
    under_run(tmp_path, program.path, options=["--label", "test"])
    run(compiler.cc, "--coverage", "-DV=1", *flags, "-c", name, cwd=tmp_path)
    assert gcdafs("stale", tmp_path).stdout == "test\n"


@pytest.mark.parametrize("value, stale", [(0, ""), (1, "test\n")])
def test_a_source_of_data_is_compared_though_it_was_seen_half_compiled(tmp_path, each_runtime, value, stale):
    (tmp_path / "main.c").write_text("extern int value;\nint main(void) { return value; }\n")
    (tmp_path / "data.c").write_text("int value = V;\n")
    program = each_runtime.build(tmp_path, "main.c", "data.c", flags=["--coverage", "-DV=0"])
    under_run(tmp_path, program.path, options=["--label", "test"])
    run(each_runtime.cc, "--coverage", f"-DV={value}", "-c", "data.c", cwd=tmp_path)
    (tmp_path / "data.o").rename(tmp_path / "unfinished")
    under_run(tmp_path, "true")
    (tmp_path / "unfinished").rename(tmp_path / "data.o")
    assert gcdafs("stale", tmp_path).stdout == stale


def test_the_end_of_an_array_is_not_taken_for_the_variable_behind_it(tmp_path):
    (tmp_path / "x.cc").write_text("""
        struct Item { long value; ~Item() {} };
        static Item items[4];
        int unused() {
        #if V
            static int calls;
            calls++;
        #endif
            return 0;
        }
        int main() { return 0; }
    """)
    program = GCC.build(tmp_path, "x.cc", flags=["--coverage", "-DV=0"], link=["-lstdc++"])
    under_run(tmp_path, program.path, options=["--label", "test"])
    run(GCC.cc, "--coverage", "-DV=1", "-c", "x.cc", cwd=tmp_path)
    assert gcdafs("stale", tmp_path).stdout == ""
