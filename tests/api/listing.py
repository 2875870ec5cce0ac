#!/usr/bin/env python3
"""Compares the public API of `tapeless` with listing.txt, or records what is new in that file.

An entry that has gone or changed may break a user's program. A new one is a promise to keep it.
Either fails the check until the file says the same.
"""

import argparse
import sys
from pathlib import Path

from api_entries import entries
from rustdoc_json import documented_crates

LISTING = Path(__file__).with_name("listing.txt")
COMMAND = "tests/api/listing.py --write"
HEADER = f"""\
# The public API of tapeless, with all its features. `{COMMAND}` records additions.
# Each line is a path after `tapeless::`, and what is there. A method ends with its impl block.
# `private::` marks what no program can name, and a sealed trait has such a supertrait. A trait's
# braces hold what each impl must have, and a type's hold all its fields or variants.
"""


def report(recorded: set[str], present: set[str]) -> str:
    """What differs and what to do about it, or nothing."""
    lines = []
    if gone := sorted(recorded - present):
        lines.append("These entries of the public API have gone or changed:")
        lines += [f"- {entry}" for entry in gone]
    if new := sorted(present - recorded):
        lines.append("These entries are not in the listing:")
        lines += [f"+ {entry}" for entry in new]
    if gone:
        lines.append(f"Put them back. Only if no program could break, run `{COMMAND} --force`.")
    elif new:
        lines.append(f"If they are meant to be public for good, record them with `{COMMAND}`.")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="record new entries")
    parser.add_argument("--force", action="store_true", help="with --write, drop old entries too")
    options = parser.parse_args()
    present = entries(documented_crates())
    lines = LISTING.read_text(encoding="utf-8").splitlines()
    recorded = {line for line in lines if not line.startswith("#")}
    if options.write and (options.force or recorded <= present):
        text = HEADER + "".join(f"{entry}\n" for entry in sorted(present))
        LISTING.write_text(text, encoding="utf-8")
    elif differences := report(recorded, present):
        sys.exit(differences)
    print(f"the public API is as listed: {len(present)} entries")


if __name__ == "__main__":
    main()
