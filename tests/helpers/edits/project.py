"""A made-up C and C++ project with a test per label, and random edits to it."""

import copy
import random
from dataclasses import dataclass, field

SOURCES = ("a.c", "b.c", "c.cc", "d.cc")
TESTS = 8

COMMON = """\
#pragma once
#include <assert.h>
#ifdef __cplusplus
extern "C" {{
#endif
#define LIMIT {limit}u
#define WORD "{word}"
extern const unsigned shared[4];
{declarations}
#ifdef __cplusplus
}}
#endif
"""
MAIN = """\
#include <stdlib.h>
{declarations}
static unsigned (*const tests[])(unsigned) = {{{names}}};
int main(int argc, char **argv)
{{
    tests[atoi(argv[1])](argc);
    return 0;
}}
"""
# Each has a branch on x or changes it, so that a fault in one function shows in those that follow.
STATEMENTS = (
    "if (x % {small} == 1)\n    x += {large};\nelse\n    x ^= {small};",
    "for (unsigned i = x % {small}; i > 0; i--)\n    x += i * {large};",
    "if (x % 16 > LIMIT)\n    x += {large};",
    "if (x % 8 > LEVEL)\n    x += {large};",
    "if (shared[x % 4] & 1)\n    x += {large};",
    "x += WORD[x % 4];",
    'x += "{word}"[x % 4];',
    "assert(x + {large} != x);",
)
SOURCE_STATEMENTS = (
    "x += numbers[x % 4];",
    "x += (unsigned)words[x % 2][1];",
    "switch (x % 7) {{\ncase 0: x += {large}; break;\ncase 1: x *= 3; break;\ncase 2: x ^= LIMIT; break;\n"
    "case 3: x >>= 1; break;\ncase 4: x -= {small};\ncase 5: x = ~x; break;\n}}",
)
HEADS = {"public": "unsigned", "static": "static unsigned", "helper": "static inline unsigned",
         "inline": "inline unsigned", "template": "template <class T> unsigned"}


@dataclass
class Function:
    name: str
    kind: str
    file: str
    body: list = field(default_factory=list)
    comments: int = 0  # lines above it

    def text(self):
        body = "".join(f"    {line}\n" for statement in self.body for line in statement.splitlines())
        return ("// A comment.\n" * self.comments +
                f"{self.head()}\n{{\n{body}    return x;\n}}\n\n")

    def head(self):
        return f"{HEADS[self.kind]} {self.name}(unsigned x)"

    def is_called_in(self, statement):
        return f" {self.name}(" in statement or f" {self.name}<" in statement

    def may_call(self, other):
        if other.kind == "static":
            return self.file == other.file
        return other.file != "inline.h" or self.file.endswith((".cc", "inline.h"))


@dataclass
class State:
    functions: list  # A function calls only earlier ones.
    order: list  # their names, as they are written
    limit: int
    word: str
    shared: list
    numbers: dict  # by source, as are the next two
    words: dict
    levels: dict


class Project:
    EDITS = ("body", "comment", "move", "add", "remove", "table", "shared_table", "macro", "define",
             "header", "use_inline", "test", "revert")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.made = 0
        self.history = []
        self.state = State([], [], 7, self.word(), self.numbers(),
                           {name: self.numbers() for name in SOURCES},
                           {name: [self.word(), self.word()] for name in SOURCES},
                           dict.fromkeys((*SOURCES, "tests.c"), 3))
        for kind, file in [("helper", "helpers.h"), ("inline", "inline.h"), ("template", "inline.h")] * 2:
            self.new_function(kind, file)
        for kind in ("static", "public", "public"):
            for file in SOURCES:
                self.new_function(kind, file)
        for number in range(TESTS):
            self.new_function("public", "tests.c", f"test{number}")

    def word(self):
        return "".join(self.random.choices("abcdefgh", k=self.random.randint(4, 9)))

    def numbers(self):
        return self.random.choices(range(100), k=4)

    def pick(self, *files):
        return self.random.choice([function for function in self.state.functions if function.file in files])

    def callees(self, caller):
        earlier = self.state.functions[:self.state.functions.index(caller)]
        return [other for other in earlier if caller.may_call(other) and other.file != "tests.c"
                and (caller.file != "tests.c" or other.kind == "public")]

    def call(self, callee):
        name = callee.name + (f"<{self.random.choice(['int', 'char'])}>" if callee.kind == "template" else "")
        return self.random.choice(["", "if (x & 2)\n    "]) + f"x += {name}(x);"

    def statement(self, function):
        callees = self.callees(function)
        if function.file == "tests.c":
            return f"x += {self.random.randrange(99)};\n{self.call(self.random.choice(callees))}"
        if callees and self.random.random() < 0.4:
            return self.call(self.random.choice(callees))
        # All copies of an inline function must be the same, whatever their object's flags.
        choices = (STATEMENTS + SOURCE_STATEMENTS if function.file in SOURCES else
                   [text for text in STATEMENTS if "LEVEL" not in text])
        return self.random.choice(choices).format(
            small=self.random.randint(2, 5), large=self.random.randint(1, 99), word=self.word())

    def new_function(self, kind, file, name=None):
        self.made += 1
        function = Function(name or f"f{self.made}", kind, file)
        functions = self.state.functions
        functions.insert(len(functions) if name else sum(f.file != "tests.c" for f in functions), function)
        self.state.order.insert(self.random.randint(0, len(self.state.order)), function.name)
        function.body = [self.statement(function) for _ in range(3)]
        return function

    def edit(self, kind):
        if kind == "revert":
            self.history.append(self.state)
            self.state = copy.deepcopy(self.random.choice(self.history[-4:-1] or self.history))
        else:
            self.history.append(copy.deepcopy(self.state))
            getattr(self, f"edit_{kind}")()

    def change_body(self, function):
        at = self.random.randint(0, len(function.body))
        function.body[at:at + self.random.randint(0, 1)] = [self.statement(function)]

    def edit_body(self):
        self.change_body(self.pick(*SOURCES))

    def edit_header(self):
        self.change_body(self.pick("helpers.h", "inline.h"))

    def edit_test(self):
        self.change_body(self.pick("tests.c"))

    def edit_comment(self):
        self.random.choice(self.state.functions).comments += self.random.randint(1, 3)
        body = self.random.choice(self.state.functions).body
        body.insert(self.random.randint(0, len(body)), "/* Another\n   comment. */")

    def edit_move(self):
        name = self.random.choice(self.state.order[1:])
        self.state.order.remove(name)
        self.state.order.insert(0, name)

    def edit_add(self):
        function = self.new_function("public", self.random.choice(SOURCES))
        if self.random.random() < 0.7:
            self.pick("tests.c").body.append(self.call(function))

    def edit_remove(self):
        functions = self.state.functions
        candidates = [function for function in functions if function.file in SOURCES]
        gone = self.random.choice(candidates)
        if sum(function.file == gone.file and function.kind == "public" for function in candidates) < 2:
            return
        functions.remove(gone)
        self.state.order.remove(gone.name)
        for function in functions:
            function.body = [text for text in function.body if not gone.is_called_in(text)]

    def edit_table(self):
        source = self.random.choice(SOURCES)
        if self.random.random() < 0.5:
            self.state.numbers[source] = self.numbers()
        else:
            self.state.words[source][self.random.randrange(2)] = self.word()

    def edit_shared_table(self):
        self.state.shared = self.numbers()

    def edit_macro(self):
        if self.random.random() < 0.5:
            self.state.limit = self.random.randrange(15)
        else:
            self.state.word = self.word()

    def edit_define(self):
        self.state.levels[self.random.choice(SOURCES)] = self.random.randrange(7)

    def edit_use_inline(self):
        """The linker keeps the first copy, so this moves the kept one from one object to the other."""
        callee = self.pick("inline.h")
        users = [function for function in self.state.functions if function.file == "c.cc"]
        before = [user.body for user in users]
        for user in users:
            user.body = [text for text in user.body if not callee.is_called_in(text)]
        if before == [user.body for user in users]:
            self.random.choice(users).body.append(self.call(callee))

    def text_of(self, file):
        own = {function.name: function for function in self.state.functions if function.file == file}
        return ("".join(f"{function.head()};\n" for function in own.values() if function.kind != "public") +
                "".join(own[name].text() for name in self.state.order if name in own))

    def files(self):
        state = self.state
        public = sorted(f"{function.head()};\n" for function in state.functions if function.kind == "public")
        files = {
            "common.h": COMMON.format(limit=state.limit, word=state.word, declarations="".join(public)),
            "helpers.h": '#include "common.h"\n' + self.text_of("helpers.h"),
            "inline.h": '#include "helpers.h"\n' + self.text_of("inline.h"),
            "data.c": f"const unsigned shared[4] = {{{str(state.shared)[1:-1]}}};\n",
            "tests.c": '#include "common.h"\n' + self.text_of("tests.c"),
            "main.c": MAIN.format(declarations="".join(line for line in public if " test" in line),
                                  names=", ".join(f"test{number}" for number in range(TESTS))),
        }
        for name in SOURCES:
            numbers = ", ".join(map(str, state.numbers[name]))
            words = ", ".join(f'"{word}"' for word in state.words[name])
            files[name] = (
                f'#include "{"inline.h" if name.endswith(".cc") else "helpers.h"}"\n'
                f"__attribute__((used)) static const unsigned numbers[4] = {{{numbers}}};\n"
                f"__attribute__((used)) static const char *const words[2] = {{{words}}};\n" +
                self.text_of(name))
        return files

    def flags(self, source):
        return [f"-DLEVEL={self.state.levels[source]}u"] if source in self.state.levels else []
