#!/usr/bin/env python3
"""Compare ingot with Keras 3, tf-keras or tfjs on seeded random models.

The models chain layers and functions, with masks, integer types, call arguments, sharing and
nesting. A wrong answer or a crash is a fault, and is kept as a case. Refusals are counted by cause.
For tfjs, $TFJS_DIR is a folder in which the npm package @tensorflow/tfjs is installed.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from layers import IN_TFJS, LAYERS, MASKERS
from net import INTEGERS, Net
from operations import OPERATIONS

TOLERANCE = 1e-3
SHAPES = [(5,), (5, 3), (5, 3), (5, 3), (3,), (5, 5), (5, 4, 3), (4, 6, 4), (3, 4, 3, 2)]


def mend_add() -> None:
    """On TensorFlow, Keras 3.15 adds [1, n, 1] to [1, n, n] along the wrong axis."""
    backend: Any = importlib.import_module("keras.src.backend").numpy
    add = backend.add

    def broadcast_first(x: Any, y: Any) -> Any:
        shapes = [tuple(getattr(each, "shape", ())) for each in (x, y)]
        if all(len(shape) > 1 and None not in shape for shape in shapes):
            y = tf.broadcast_to(y, np.broadcast_shapes(*shapes))
        return add(x, y)

    backend.add = broadcast_first


def random_net(dialect: str, seed: int) -> Net:
    keras = importlib.import_module("keras" if dialect == "keras3" else "tf_keras")
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    rng = random.Random(seed)
    recipes = rng.choice([LAYERS, LAYERS, LAYERS + OPERATIONS, OPERATIONS])
    net = Net(keras, dialect, rng, MASKERS)
    others = ("int32",) if dialect == "tfjs" else (*INTEGERS, "bool")
    batch = net.any(None, None, None, 1)
    for _ in range(net.any(1, 2, 3)):
        dtype = net.any(*others) if net.maybe(0.6 if recipes is OPERATIONS else 0.25) else "float32"
        net.add_input(net.values((1, *net.any(*SHAPES)), dtype), batch=batch)
    net.grow(net.any(0, 1, 2))
    net.recipes = IN_TFJS if dialect == "tfjs" else recipes
    if net.maybe(0.3):  # A few recipes meet each other more often than all do.
        net.recipes = rng.sample(net.recipes, 3)
    net.grow(net.any(2, 4, 6) if dialect == "tfjs" else net.any(5, 8, 12))
    net.inputs = [x for x in net.inputs if x.is_read]
    return net


@functools.cache
def tfjs_process() -> subprocess.Popen[str]:
    script = Path(__file__).with_name("tfjs.mjs")
    pipe = subprocess.PIPE
    return subprocess.Popen(["node", script], stdin=pipe, stdout=pipe, text=True)


def ask_tfjs(model: Any, inputs: list[np.ndarray], folder: Path) -> list[np.ndarray]:
    node = tfjs_process()
    assert node.stdin and node.stdout
    question = {
        "folder": str(folder),
        "topology": json.loads(model.to_json()),
        "inputs": [{"values": x.tolist(), "dtype": x.dtype.name} for x in inputs],
    }
    print(json.dumps(question), file=node.stdin, flush=True)
    if not (line := node.stdout.readline()):
        raise SystemExit("tfjs has stopped")
    if isinstance(answer := json.loads(line), str):
        raise ValueError(answer)
    return [np.array(y, "float32") for y in answer]


def predict(model: Any, inputs: list[np.ndarray]) -> list[np.ndarray]:
    xs = [tf.constant(x) for x in inputs]
    return [y.numpy() for y in tf.nest.flatten(model(xs if xs[1:] else xs[0], training=False))]


def write_arrays(folder: Path, stem: str, arrays: list[np.ndarray]) -> list[Path]:
    paths = [folder / f"{stem}_{k}.npy" for k in range(len(arrays))]
    for path, array in zip(paths, arrays):
        np.save(path, array[None].astype("i8" if array.dtype.name == "uint32" else array.dtype))
    return paths


def difference(got: np.ndarray, want: np.ndarray, dialect: str) -> str | None:
    """To a program in JavaScript, numbers are all of one type."""
    if got.shape != want.shape and want.ndim:
        return f"has the shape {got.shape}, not {want.shape}"
    if (got.dtype.kind == "f") != (want.dtype.kind == "f") and dialect != "tfjs":
        return f"is {got.dtype}, not {want.dtype}"
    error = abs(got.astype(float) - want).max()
    allowed = TOLERANCE * max(abs(want).max(), 0.1) if want.dtype.kind == "f" else 0
    return None if error <= allowed else f"is off by {error:.3g}"


def first_fault(
    folder: Path, names: list[str], wanted: list[np.ndarray], dialect: str
) -> str | None:
    for k, (name, want) in enumerate(zip(names, wanted)):
        if why := difference(np.load(folder / f"got/output_{k}.npy")[0], want, dialect):
            return f"output {k}, of {name}, {why}"
    return None


def keep(folder: Path, model: Path, dialect: str, seed: int, destination: Path) -> None:
    shutil.rmtree(folder / "got", ignore_errors=True)
    if dialect != "tfjs":
        with zipfile.ZipFile(folder / "model.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(model, model.name)
        model.unlink()
    spec = {
        "model": model.name if dialect == "tfjs" else "model.zip",
        "origin": "generated: tools/random_keras",
        "oracle": dialect,
        "tolerance": TOLERANCE,
    }
    (folder / "case.json").write_text(json.dumps(spec, indent=1) + "\n")
    shutil.copytree(folder, destination / f"{dialect}-{seed}", dirs_exist_ok=True)


def gist(message: str) -> str:
    """Without names and sizes, so that one cause gives one text."""
    return re.sub(r"^[- ]*layer \d+ '[^']*' |\[[\d, ]*\]|_\d+", "", message)[:150]


def judge(options: argparse.Namespace, seed: int, folder: Path) -> str:
    ingot, dialect = options.ingot, options.dialect
    net = random_net(dialect, seed)
    outputs, inputs = net.outputs(), [x.value.numpy() for x in net.inputs]
    is_h5 = net.maybe(0.7 if dialect == "keras2" else 0.15)
    path = folder / ("model.json" if dialect == "tfjs" else "model.h5" if is_h5 else "model.keras")
    try:
        model = net.model(outputs)
        if dialect != "tfjs":
            model.save(path)
        wanted = ask_tfjs(model, inputs, folder) if dialect == "tfjs" else predict(model, inputs)
    except Exception as error:
        return "left out: " + gist(str(error).strip().splitlines()[0])
    if not all(np.isfinite(y).all() for y in wanted):
        return "left out: the answer is not finite"
    flags = [word for file in write_arrays(folder, "input", inputs) for word in ("-i", str(file))]
    command = [str(ingot), "run", str(path), *flags, "-o", str(folder / "got")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if done.returncode == 1:
        return "refused: " + gist(done.stderr.strip().splitlines()[-1].split(f"{path}: ")[-1])
    names = [x.origin for x in outputs]
    fault = f"exit {done.returncode}" if done.returncode else None
    fault = fault or first_fault(folder, names, wanted, dialect)
    if fault and not done.returncode and dialect != "tfjs":
        # Saving loses some things, and only the file can be followed.
        try:
            wanted = predict(net.keras.models.load_model(path, compile=False), inputs)
        except Exception:
            fault += " (the framework cannot load the file)"
        else:
            fault = first_fault(folder, names, wanted, dialect)
    if fault or options.keep:
        print(f"seed {seed}: {fault or 'kept'}", *net.log, sep="\n    ", flush=True)
        write_arrays(folder, "output", wanted)
        keep(folder, path, dialect, seed, options.folder)
    return "wrong" if fault else "right"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ingot", type=Path)
    parser.add_argument("dialect", choices=["keras3", "keras2", "tfjs"])
    parser.add_argument("folder", type=Path, help="where faults are kept")
    parser.add_argument("seeds", nargs="+", help="such as 7 or 0-999")
    parser.add_argument("--keep", action="store_true", help="keep the right ones as cases too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tf.get_logger().setLevel("ERROR")
    importlib.import_module("absl.logging").set_verbosity("error")
    mend_add()
    verdicts: dict[str, list[int]] = {}
    for span in options.seeds:
        for seed in range(int(span.split("-")[0]), int(span.split("-")[-1]) + 1):
            with tempfile.TemporaryDirectory() as scratch:
                verdict = judge(options, seed, Path(scratch))
            verdicts.setdefault(verdict, []).append(seed)
    for verdict, count in Counter({k: len(v) for k, v in verdicts.items()}).most_common():
        print(f"{count:5} {verdict} (seed {verdicts[verdict][0]})")
    return int("wrong" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
