#!/usr/bin/env python3
"""Print the manual's table of errors and cycles, beside TensorFlow's and ONNX Runtime's quantisers.

Each CASE is a float model with one input. An ONNX model is quantised by ONNX Runtime, statically
and by channel. A TFLite case NAME-float has TensorFlow's result beside it, as NAME-int8. The
samples are seeded, and uniform over the range that TensorFlow was calibrated for, or else over
the case's own: 100 to calibrate, and 50 others to score.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from corpus import Case, call, find_cases

CALIBRATED, SCORED = 100, 50


def quantize_with_onnx_runtime(case: Case, samples: Any, result: Path) -> Path:
    from onnxruntime.quantization import quantize_static

    feeds = iter([{case.spec["inputs"][0]["name"]: sample} for sample in samples])
    reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
    quantize_static(case.model, result, reader, per_channel=True)
    return result


def row(ingot: Path, case: Case, folder: Path) -> str:
    own = np.load(case.files("input")[0])
    low, high = own.min(), own.max()
    if case.model.suffix != ".onnx":
        twin = find_cases([Path(str(case.folder).replace("-float", "-int8"))])[0]
        edge = twin.spec["inputs"][0]
        low, high = (edge["scale"] * (end - edge["zero_point"]) for end in (-128, 127))
    shape = (CALIBRATED + SCORED, *own.shape[1:])
    samples = np.random.default_rng(0).uniform(low, high, shape).astype(own.dtype)
    np.save(folder / "calibration.npy", samples[:CALIBRATED])
    np.save(folder / "scored.npy", samples[CALIBRATED:])

    def measure(model: Path, *more: object) -> tuple[Any, float]:
        flags = ["--json", "--target", "cortex-m4", "-O", "time", *case.arguments, *more]
        ran = json.loads(call(ingot, "run", model, "-i", folder / "scored.npy", *flags))
        cycles = json.loads(call(ingot, "bench", model, *flags))["estimated_cycles"]
        return np.array(ran["outputs"][0]["values"], float).ravel(), cycles / 1e6

    if case.model.suffix == ".onnx":
        peer = "ONNX Runtime"
        theirs = quantize_with_onnx_runtime(case, samples[:CALIBRATED], folder / "peer.onnx")
    else:
        peer, theirs = "TensorFlow", twin.model
    exact, float_cycles = measure(case.model)
    calibration = ["--calibration", folder / "calibration.npy"]
    results = [measure(case.model, "--quantize", to, *calibration) for to in ("int8", "int16x8")]
    cells = [
        f"{np.sqrt(np.mean((values - exact) ** 2)) / exact.std():.2%}, {cycles:.1f}"
        for values, cycles in (*results, measure(theirs))
    ]
    return f"| {case.folder.name} | {float_cycles:.1f} | {' | '.join(cells)} | {peer} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ingot", type=Path)
    parser.add_argument("cases", type=Path, nargs="+", metavar="CASE")
    options = parser.parse_args()
    print("| model | float | `int8` | `int16x8` | the peer's int8 | peer |")
    print("|---|--:|--:|--:|--:|---|")
    for path in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            print(row(options.ingot.resolve(), find_cases([path])[0], Path(folder)), flush=True)


if __name__ == "__main__":
    main()
