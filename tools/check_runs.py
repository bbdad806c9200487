#!/usr/bin/env python3
"""Repeat training runs with ingot, and compare the losses and the trained model with their own.

The runs are the archives of random_recipes.py, or the folders of random_recipes.mjs. One may be
refused only with a word that it lists as an excuse. About one in 200 diverges and magnifies
rounding past the tolerance: a change in the last digit of its learning rate then moves it as far.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from corpus import mismatch, read_npy

TOLERANCE = 1e-4


def unpack(archive: Path, folder: Path) -> tuple[list[object], dict[str, Any]]:
    """The words that follow `train` to repeat the run, but for its length, and what it gave."""
    if archive.is_dir():
        shutil.copytree(archive, folder, dirs_exist_ok=True)
    else:
        shutil.unpack_archive(archive, folder)
    run = json.loads((folder / "run.json").read_text())
    inputs, targets = (sorted(folder.glob(f"{stem}?.npy")) for stem in "xy")
    words = [next(folder.glob("model.*")), "-i", *inputs, "--targets", *targets]
    return [*words, "--batch-size", run["batch"]], run


def call(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(w) for w in words], capture_output=True, text=True, check=False)


def fault(ingot: Path, archive: Path, folder: Path) -> str | None:
    """How ingot departs from the run, or None. The trained model is left in `folder`/out."""
    words, run = unpack(archive, folder)
    flags = ["--epochs", len(run["losses"]), "--no-shuffle", "--json", "-o", folder / "out"]
    done = call(ingot, "train", *words, *flags)
    if done.returncode:
        said = (done.stderr + done.stdout).replace(str(folder), "")
        is_excused = done.returncode == 1 and any(word in said for word in run.get("excuses", []))
        return None if is_excused else f"refused: {said.strip()}"
    if run.get("must_refuse"):
        return f"not refused: {run['excuses']}"
    losses = [epoch["loss"] for epoch in json.loads(done.stdout)["epochs"]]
    if len(losses) != len(run["losses"]) or any(
        abs(a - b) > TOLERANCE * max(abs(b), 1e-3) for a, b in zip(losses, run["losses"])
    ):
        return f"losses {losses}, expected {run['losses']}"
    saved = folder / "out" / next(folder.glob("model.*")).name
    done = call(ingot, "run", saved, "-i", *sorted(folder.glob("x?.npy")), "-o", folder)
    if done.returncode:
        return f"the saved model does not run: {done.stderr.strip()}"
    for i, wanted in enumerate(sorted(folder.glob("after*.npy"))):
        if why := mismatch(read_npy(folder / f"output_{i}.npy"), read_npy(wanted), TOLERANCE):
            return f"output {i} after training: {why}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ingot", type=Path)
    parser.add_argument("runs", type=Path, nargs="+", help="archives or folders")
    arguments = parser.parse_args()
    faults = 0
    for archive in arguments.runs:
        with tempfile.TemporaryDirectory() as scratch:
            if why := fault(arguments.ingot, archive, Path(scratch)):
                choices = json.loads(Path(scratch, "run.json").read_text()).get("choices")
                print(f"{archive}: {why}\n  {choices}")
                faults += 1
    print(f"{len(arguments.runs)} runs, {faults} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
