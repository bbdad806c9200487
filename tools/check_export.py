#!/usr/bin/env python3
"""Exports cases as .tflite files, and runs those in TensorFlow Lite and in ingot.

    check_export.py INGOT FOLDER... [--tier N] [--quantize] [--only TEXT] [--keep FOLDER]

For each case, TensorFlow Lite's reference kernels must agree with `ingot run` on the file, integers
bit for bit, and with the case's expected outputs within its tolerance. Its default kernels, with
XNNPACK, must run the file too, and agree on a float model. With --quantize, float cases are
quantised on their own samples, and are held to the error that the quantiser printed. A refusal is
listed, and is no failure.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from corpus import Array, Case, Failure, call, find_cases, mismatch
from tensorflow.lite.python.interpreter import Interpreter, OpResolverType

Arrays = list[np.ndarray]
FLOAT_TOLERANCE = 1e-4
# Activations round as TensorFlow Lite's do, so the error is not the very one that was printed.
ERROR_MARGIN = 1.25


def interpret(path: Path, inputs: Arrays, kernels: Any) -> Arrays:
    interpreter = Interpreter(str(path), experimental_op_resolver_type=kernels, num_threads=1)
    interpreter.allocate_tensors()
    signature = interpreter.get_signature_list()["serving_default"]
    if len(signature["inputs"]) != len(inputs):
        raise Failure(f"the signature has the inputs {signature['inputs']}")
    rows = []
    for sample in zip(*inputs):
        for port, values in zip(interpreter.get_input_details(), sample):
            interpreter.set_tensor(port["index"], values)
        interpreter.invoke()
        rows.append([interpreter.get_tensor(p["index"]) for p in interpreter.get_output_details()])
    return [np.stack(column) for column in zip(*rows)]


def arranged(samples: np.ndarray, port: dict[str, Any], side: str, report: Any) -> np.ndarray:
    """The source's samples, in the layout of the exported port."""
    shape = port["shape"]
    if any(note.startswith(f"{side} '{port['name']}' was [") for note in report["notes"]):
        first = samples.reshape(len(samples), shape[0], shape[3], shape[1], shape[2])
        samples = np.moveaxis(first, 2, -1)
    return samples.reshape(len(samples), *shape).copy()


def noise(port: dict[str, Any]) -> np.ndarray:
    """Samples for a case that has none."""
    values = np.random.default_rng(0).random([2, *port["shape"]])
    return (values if port["type"] == "float32" else np.floor(values * 128)).astype(port["type"])


def run_ingot(ingot: str, path: Path, inputs: Arrays, count: int) -> Arrays:
    names = [path.parent / f"input_{k}.npy" for k in range(len(inputs))]
    for name, samples in zip(names, inputs):
        np.save(name, samples)
    call(ingot, "run", path, "-i", *names, "-o", path.parent)
    return [np.load(path.parent / f"output_{k}.npy") for k in range(count)]


def compare(what: str, got: np.ndarray, want: np.ndarray, tolerance: float) -> None:
    if got.shape != want.shape:
        raise Failure(f"{what}: the shape is {got.shape}, not {want.shape}")
    pair = [Array(a.dtype.str[1:], a.shape, a.tobytes()) for a in (got, want)]
    if fault := mismatch(pair[0], pair[1], tolerance):
        raise Failure(f"{what}: {fault}")


def compare_lossy(got: np.ndarray, want: np.ndarray, printed: float) -> str:
    rmse = float(np.sqrt(np.mean(np.square(got.astype(float) - want))))
    if not rmse <= ERROR_MARGIN * printed + FLOAT_TOLERANCE * np.abs(want).max():
        raise Failure(f"the RMSE is {rmse:.3g}, and {printed:.3g} was printed")
    return f"RMSE {rmse:.3g} (printed {printed:.3g})"


def check(ingot: str, case: Case, path: Path, report: Any) -> str:
    inputs = [
        arranged(np.load(file), port, "input", report).astype(port["type"])
        for file, port in zip(case.files("input"), report["inputs"])
    ]
    inputs = inputs or [noise(port) for port in report["inputs"]]
    outputs = interpret(path, inputs, OpResolverType.BUILTIN_REF)
    fast = interpret(path, inputs, OpResolverType.AUTO)
    is_float = not {"QUANTIZE", "CAST"} & set(report["operators"])
    own = run_ingot(ingot, path, inputs, len(outputs))
    tolerance = case.spec["tolerance"]
    remarks = [f"{sum(report['operators'].values())} operators, {report['float_operators']} float"]
    for k, port in enumerate(report["outputs"]):
        is_exact = outputs[k].dtype.kind != "f" or not report["float_operators"]
        usual = max(tolerance, FLOAT_TOLERANCE)
        compare(f"ingot run, output {k}", own[k], outputs[k], 0 if is_exact else usual)
        if is_float and not is_exact:
            compare(f"XNNPACK, output {k}", fast[k], outputs[k], 10 * usual)
        if k >= len(case.files("output")):
            continue
        want = arranged(np.load(case.files("output")[k]), port, "output", report)
        if "shrinking" in report:
            printed = report["shrinking"]["outputs"][k]["rmse"]
            remarks.append(compare_lossy(outputs[k], want, printed))
        else:
            compare(f"the source, output {k}", outputs[k], want, tolerance)
    return "; ".join(remarks)


def judge(ingot: str, case: Case, folder: Path, quantize: bool) -> tuple[str, str]:
    path = folder / case.name / "model.tflite"
    flags = list(case.arguments)
    if quantize:
        flags += ["--quantize", "int8", *(f"--calibration={file}" for file in case.files("input"))]
    try:
        report = json.loads(call(ingot, "export", case.model, *flags, "-o", path, "--json"))
    except Failure as failure:
        verdict = "refused" if " exit 1: " in str(failure) else "FAILED"
        return verdict, str(failure).split(f"{case.model.name}: ")[-1]
    try:
        return "ok", check(ingot, case, path, report)
    except (Failure, RuntimeError, ValueError) as failure:
        return "FAILED", " ".join(str(failure).split())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ingot")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--tier", type=int, default=3, help="the highest to check")
    parser.add_argument("--quantize", action="store_true")
    parser.add_argument("--only", action="append", help="cases whose name holds this; repeatable")
    parser.add_argument("--keep", type=Path, help="where to leave the files")
    args = parser.parse_args()
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        for case in find_cases(args.folders, args.tier):
            is_wanted = not args.only or any(text in case.name for text in args.only)
            if not is_wanted or "refuse" in case.spec:
                continue
            if args.quantize and not (case.spec["tolerance"] and case.files("input")):
                continue
            verdict, remark = judge(args.ingot, case, args.keep or Path(scratch), args.quantize)
            print(f"{verdict:8}{case.name}: {remark}", flush=True)
            verdicts.append(verdict)
    print(", ".join(f"{verdicts.count(v)} {v.lower()}" for v in ("ok", "refused", "FAILED")))
    return "FAILED" in verdicts


if __name__ == "__main__":
    sys.exit(main())
