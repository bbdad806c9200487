#!/usr/bin/env python3
"""Print the table of docs/shrinking.md: the example's size, accuracy and time at each level.

Each row's generated C also runs on an emulated Cortex-M4, and must give what `ingot run` gives.
"""

from __future__ import annotations

import argparse
import json
import shutil
import tempfile
import zipfile
from pathlib import Path

from corpus import Case, call, read_npy
from emulate import cycles, emulate

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/ds-resnet"
MODEL, FEW, LABELLED = (EXAMPLE / name for name in ("model.tflite", "input_0.npy", "labelled.npz"))
CPU = "cortex-m4"
LEVELS = ["lossless", "low", "medium", "high"]
ROWS = [f"-c {level}" for level in LEVELS] + ["--quantize int8", "--quantize int8 -c high"]


def count_right(ingot: Path, flags: list[str], scratch: Path) -> int:
    with zipfile.ZipFile(LABELLED) as archive:
        labels = read_npy(Path(archive.extract("y_test.npy", scratch)))
    call(ingot, "run", MODEL, "-i", LABELLED, "-o", scratch, *flags)
    scores, wanted = read_npy(scratch / "output_0.npy").values(), labels.values()
    classes = labels.shape[1]
    rows = (range(first, first + classes) for first in range(0, len(scores), classes))
    return sum(wanted[max(row, key=scores.__getitem__)] == 1 for row in rows)


def measure(ingot: Path, row: str, level: str, scratch: Path) -> list[int]:
    flags = row.split() + ["-O", level]
    quantized = "--quantize" in flags
    if quantized:
        flags += ["--calibration", str(LABELLED)]
    right = count_right(ingot, flags, scratch)
    report = json.loads(call(ingot, "analyze", MODEL, "--json", "--target", CPU, *flags))
    call(ingot, "run", MODEL, "-i", shutil.copy(FEW, scratch), "-o", scratch, *flags)
    case = Case(scratch, {"model": MODEL, "tolerance": 0 if quantized else 1e-5})
    core = emulate(ingot, case, CPU, flags)
    sizes = [report["weights_bytes"], core["flash"], report["ram_bytes"]]
    return [*sizes, right, cycles(ingot, case, *flags)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ingot", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS, help="flags, in quotes, after --")
    parser.add_argument("-O", dest="level", default="ram")
    options = parser.parse_args()
    print("| flags | weights, B | with code, B | RAM, B | right of 300 | cycles |")
    print("|---|--:|--:|--:|--:|--:|")
    for row in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure(options.ingot, row, options.level, Path(scratch))
        print(f"| `{row}` | " + " | ".join(f"{n:,}" for n in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
