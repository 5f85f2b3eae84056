"""Plays a script that a failed test printed. Run it as root, with GCDAFS set or a build in build/."""

import argparse
import sys
from pathlib import Path

from .playing import difference, play

parser = argparse.ArgumentParser("python3 -m differential", description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("side", nargs="?", choices=("plain", "gcdafs"),
                    help="print all that this side prints, instead of the first difference")
arguments = parser.parse_args()
if arguments.side:
    print(play(arguments.file.read_text(), arguments.side), end="")
else:
    sys.exit(difference(arguments.file.read_text()))
