"""An option that is given twice adds up or is refused."""

import re

from support import gcdafs

ADDING = {"--binary", "--set", "--config", "--map", "--notes", "--options", "reset --label",
          "report --label", "which --file", "--include", "--exclude"}


def test_no_second_value_takes_the_place_of_the_first(tmp_path):
    refused = set()
    for command in re.findall(r"^  (\w+)  ", gcdafs("--help").stdout, re.M):
        for option in re.findall(r"^  (?:-\w,|   ) (--[\w-]+) [^ \n]*[A-Z|]",
                                 gcdafs(command, "--help").stdout, re.M):
            # --help ends the command before it does anything.
            result = gcdafs(command, f"{option}=1", f"{option}=2", "--help", status=None,
                            cwd=tmp_path)
            if ADDING & {option, f"{command} {option}"}:
                assert result.returncode == 0, (command, option)
            else:
                assert result.returncode == 2, (command, option)
                assert f"{option} takes one value, but was given '1' and '2'" in result.stderr
                refused.add(f"{command} {option}")
    assert refused >= {"run --label", "export --label", "merge --output", "set --match"}


def test_saying_the_same_twice_is_harmless(program):
    program.run()
    assert (gcdafs("show", program.directory, "--json", "--top=1", "--json", "--top=1").stdout ==
            gcdafs("show", program.directory, "--json", "--top=1").stdout)
