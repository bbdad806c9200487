#!/usr/bin/env python3
"""Generate C for cases with two builds of ingot, and show what differs.

    replay.py OLD NEW FOLDER... [--only PATTERN] [--targets A,B] [--levels A,B] [-- more flags]

A change that should alter no output proves so by replaying: the generated files, or the refusal,
must be the same for every case, target and level. The exit status is 1 if any differs.
"""

from __future__ import annotations

import argparse
import difflib
import itertools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from corpus import Case, find_cases


def generate(ingot: Path, case: Case, flags: list[str]) -> dict[str, bytes]:
    """What ingot writes, by file name; or its refusal."""
    with tempfile.TemporaryDirectory() as scratch:
        # The header quotes the command, so both builds are given the same words.
        command = ["ingot", "generate", str(case.model.resolve()), "--name", "net", "-o", "."]
        done = subprocess.run(
            command + case.arguments + flags,
            executable=ingot,
            cwd=scratch,
            capture_output=True,
            timeout=600,
        )
        if done.returncode:
            return {f"(exit {done.returncode})": done.stderr}
        return {path.name: path.read_bytes() for path in Path(scratch).iterdir() if path.is_file()}


def differences(old: dict[str, bytes], new: dict[str, bytes], shown: int) -> list[str]:
    """For each file that differs, its sizes and the first `shown` lines of the difference."""
    report = []
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) == new.get(name):
            continue
        sizes = (f"{len(side[name]):,} bytes" if name in side else "absent" for side in (old, new))
        report.append(f"  {name}: {' -> '.join(sizes)}")
        if shown:
            before, after = (
                side.get(name, b"").decode(errors="replace").splitlines() for side in (old, new)
            )
            diff = difflib.unified_diff(before, after, n=0, lineterm="")
            report += [f"    {line[:160]}" for line in itertools.islice(diff, 2, 2 + shown)]
    return report


def main() -> int:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", default="", help="cases whose name has this regular expression")
    parser.add_argument("--tier", type=int, default=3, help="leave out cases above this tier")
    parser.add_argument("--targets", default="host,cortex-m4,cortex-m55", help="%(default)s")
    parser.add_argument("--levels", default="time,balanced,ram", help="%(default)s")
    parser.add_argument("--lines", type=int, default=8, help="of each difference: %(default)s")
    options = parser.parse_args(words[:split])
    builds = options.old.resolve(), options.new.resolve()
    found = find_cases(options.folders, options.tier)
    cases = [case for case in found if re.search(options.only, case.name)]
    same = refused = different = 0
    for case, target, level in itertools.product(
        cases, options.targets.split(","), options.levels.split(",")
    ):
        flags = ["--target", target, "-O", level, *words[split + 1 :]]
        old, new = (generate(ingot, case, flags) for ingot in builds)
        if old != new:
            different += 1
            print(f"DIFFERS {case.name} {target} {level}")
            print(*differences(old, new, options.lines), sep="\n", flush=True)
        elif "net.h" in old:
            same += 1
        else:
            refused += 1
    print(f"{same} the same, {refused} refused alike, {different} different")
    return 1 if different or not same else 0


if __name__ == "__main__":
    sys.exit(main())
