#!/usr/bin/env python3
"""Write the Keras and TF.js cases, here and in tests/cases/keras, with both Kerases.

    PYTHONPATH=tools tests/formats/keras/make_cases.py [NAME...]

Models are stored in zip archives, which is a tenth of the size, and a path that ingot takes.
"""

import json
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import keras
import make_case
import numpy as np
import tensorflow as tf
import tf_keras
import zoo
from google.protobuf.json_format import MessageToDict
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

HERE = Path(__file__).resolve().parent
WIDE, TYPICAL = HERE / "cases", HERE.parents[1] / "cases/keras"
CREDIT: dict[str, Any] = {"origin": "tests/formats/keras/zoo.py", "license": "the project's"}
CASES = [
    (TYPICAL, "squeeze_excite", tf_keras, ".h5"),
    (WIDE, "squeeze_excite", keras, ".keras"),
    (TYPICAL, "autoencoder", keras, ".h5"),
    (WIDE, "autoencoder", tf_keras, ".h5"),
    (TYPICAL, "crnn", keras, ".keras"),
    (WIDE, "crnn", tf_keras, ".keras"),
    (WIDE, "spatial", tf_keras, ".h5"),
    (WIDE, "spatial", keras, ".keras"),
    (WIDE, "elementwise", tf_keras, ".h5"),
    (WIDE, "elementwise", keras, ".keras"),
    (WIDE, "sequences", tf_keras, ".h5"),
    (WIDE, "sequences", keras, ".keras"),
    (WIDE, "transformer", tf_keras, ".keras"),
    (WIDE, "transformer", keras, ".keras"),
    (WIDE, "stateful", keras, ".keras"),
    (WIDE, "functions", tf_keras, ".h5"),
    (WIDE, "functions", keras, ".keras"),
]


def pack(path: Path, members: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 9)


def unpack(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def randomise(model: Any) -> None:
    rng = np.random.default_rng(1)
    for weight in model.weights:
        if "float" in str(weight.dtype):
            low = 0.3 if "variance" in weight.name else -0.6
            weight.assign(rng.uniform(low, low + 1.2, weight.shape).astype("f4"))


def joined(k: Any, model: Any) -> Any:
    """The same model with one output, so that the case is few files."""
    if len(model.outputs) == 1:
        return model
    flat = [k.layers.Flatten()(output) for output in model.outputs]
    return k.Model(model.inputs, k.layers.Concatenate()(flat))


def write_keras(folder: Path, name: str, k: Any, ending: str) -> None:
    k.backend.clear_session()
    model = joined(k, getattr(zoo, name)(k))
    randomise(model)
    tokens = np.array([[3, 1, 0, 7, 0, 0], [0, 0, 2, 9, 4, 4]])
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/model{ending}"
        model.save(path)
        case = make_case.make_case(
            path,
            str(folder),
            inputs={0: tokens} if name in ("sequences", "transformer") else None,
            samples=2,
            value_range=(0, 255) if name == "squeeze_excite" else None,
            tolerance=1e-5,
            **CREDIT,
        )[0]
    stored = folder / case["model"]
    if ending == ".keras":
        pack(stored, unpack(stored))
    else:
        pack(folder / "model.zip", {stored.name: stored.read_bytes()})
        stored.unlink()
        make_case.write_json(str(folder / "case.json"), {**case, "model": "model.zip"})


def write_graph(folder: Path) -> None:
    def function(x: Any) -> Any:
        return tf.concat([tf.reshape(y, [1, -1]) for y in zoo.graph_function(x)], 1)

    concrete = tf.function(function).get_concrete_function(tf.TensorSpec([1, 3, 4, 6]))
    graph = convert_variables_to_constants_v2(concrete).graph.as_graph_def()
    entries, shard = [], b""
    for node in graph.node:
        if node.op == "Const":
            value = tf.make_ndarray(node.attr.pop("value").tensor)
            value = value.astype("i4") if value.dtype == np.int64 else value
            entries.append({"name": node.name, "shape": value.shape, "dtype": value.dtype.name})
            shard += value.tobytes()
    topology = {
        "modelTopology": {"node": MessageToDict(graph)["node"][::-1]},
        "signature": {"outputs": {"y": {"name": "Identity:0"}}},
        "weightsManifest": [{"paths": ["weights.bin"], "weights": entries}],
    }
    folder.mkdir(parents=True)
    pack(folder / "model.zip", {"model.json": json.dumps(topology).encode(), "weights.bin": shard})
    xs = np.random.default_rng(0).uniform(-1, 1, (2, 1, 3, 4, 6)).astype("f4")
    np.save(folder / "input_0.npy", xs)
    np.save(folder / "output_0.npy", np.stack([function(tf.constant(x)) for x in xs]))
    case = {"model": "model.zip", **CREDIT, "oracle": f"TensorFlow {tf.__version__}"}
    make_case.write_json(str(folder / "case.json"), {**case, "tolerance": 1e-5, "tier": 1})


def main() -> None:
    for top, name, k, ending in CASES:
        folder = top / f"{name.replace('_', '-')}-keras{k.__version__[0]}"
        if len(sys.argv) == 1 or folder.name in sys.argv:
            shutil.rmtree(folder, ignore_errors=True)
            write_keras(folder, name, k, ending)
    if len(sys.argv) == 1 or "graph" in sys.argv:
        shutil.rmtree(WIDE / "graph", ignore_errors=True)
        write_graph(WIDE / "graph")


if __name__ == "__main__":
    main()
