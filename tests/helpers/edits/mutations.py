"""Random slips and additions in C or C++ text. Not all of them compile."""

import re

SIMPLE = r"^\s+(?!(?:case|default|else|if|for|while|do|using|typedef)\b)[\w*(+-][^{}]*;$"
OPERATORS = {"==": "!=", "!=": "==", "<": "<=", ">": ">=", "<=": "<", ">=": ">", "&&": "||", "||": "&&",
             "+": "-", "-": "+", "+=": "-=", "true": "false", "false": "true", "break;": "continue;"}
# It shows in the result of whatever runs it.
SHOUT = '{ __builtin_printf("patched\\n"); }'

# A pattern for one line, and what takes the place of its match.
KINDS = {
    "negate": (r"\b(if|while) \((.*)\)( \{|)$", r"\1 (!(\2))\3"),
    "operator": ("(?<= )(" + "|".join(map(re.escape, OPERATORS)) + r")(?=[ ;)]|$)",
                 lambda found: OPERATORS[found[0]]),
    "number": (r"(?<![\w.\\'])\d+(?![\w.'])", lambda found: str(int(found[0]) + 1)),
    "text": (r'(?<=[ (])"(?=[^"]*")', '"x'),
    "delete": (SIMPLE, ""),
    "repeat": (SIMPLE, r"\g<0>\n\g<0> /* again */"),
    "guard": (SIMPLE, r"if (0)\n\g<0>"),
    "insert before": (r"^\s+(?!else\b)[\w}].*[;{}:]$", lambda found: f"{SHOUT}\n{found[0]}"),
    "insert after": (r"^\s+.*[;{}:)]$", lambda found: f"{found[0]}\n{SHOUT}"),
    "drop a jump": (r"\b(break|continue|goto \w+|return);", ";"),
    "drop a case": (r"\bcase [\w:']+:(?!:)", ""),
    "drop an else": (r"\belse\b", ""),
    "comment": (r"^\s*$", "/* One line,\n   and another. */\n"),
}


def mutate(text, chance):
    """The text with one random edit."""
    lines = text.split("\n")
    while True:
        pattern, replacement = chance.choice(list(KINDS.values()))
        places = [number for number, line in enumerate(lines) if re.search(pattern, line)
                  and not re.match(r"\s*(//|/\*|\* |# *include)", line)]
        if places:
            number = chance.choice(places)
            lines[number] = re.sub(pattern, replacement, lines[number], count=1)
            return "\n".join(lines)
