#!/usr/bin/env python3
"""Writes the case graph-operators: a frozen TensorFlow graph as TF.js stores one, with
TensorFlow's answers. Needs TensorFlow."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

RANDOM = np.random.default_rng(0)
KERNEL, BACKWARD, IMAGE = (
    RANDOM.normal(size=shape).astype(np.float32)
    for shape in [(3, 3, 4, 2), (3, 3, 2, 4), (1, 4, 4, 4)]
)
PADDING = [[0, 0], [1, 2], [0, 1], [0, 0]]


def functions(x: Any) -> list[Any]:
    whole = tf.cast(x * 3, tf.int32)
    return [
        tf.nn.leaky_relu(x, 0.3), tf.nn.selu(x), tf.nn.elu(x), tf.nn.relu6(x * 9),
        tf.math.log1p(tf.abs(x)), tf.math.erfc(x), tf.math.reciprocal(tf.square(x) + 1),
        tf.math.divide_no_nan(x, tf.floor(x)), tf.math.multiply_no_nan(x, tf.round(x)),
        tf.math.squared_difference(x, 0.5), tf.add_n([x, x, x]),
        tf.abs(whole), -whole, tf.sign(whole), tf.not_equal(whole, 0),
        x > 0, x >= 0.1, tf.logical_not(x < 0), tf.where(x > 0, x, 2 * x),
        tf.raw_ops.Select(condition=x[0, :, 0, 0] > 0, x=x[0], y=-x[0]),
        tf.one_hot(whole[0, 0] + 2, 5, axis=1), tf.range(1.0, 4.0, 0.5) * x[0, 0, 0, 0],
    ]


def moves(x: Any) -> list[Any]:
    blocks = tf.space_to_batch(x, [2, 2], [[0, 0], [1, 1]])
    return [
        tf.squeeze(x), *tf.split(x, 2, 3), *tf.split(x, [1, -1, 2], 1), *tf.unstack(x, axis=3),
        x[..., ::-2, None, 1], tf.tile(x, [1, 2, 1, 2]), tf.reverse(x, [1, -1]),
        tf.pad(x, PADDING), tf.pad(x, PADDING, constant_values=2.0),
        tf.pad(x, PADDING, "REFLECT"), tf.pad(x, PADDING, "SYMMETRIC"),
        tf.batch_to_space(blocks * 2, [2, 2], [[1, 0], [0, 1]]),
    ]


def layers(x: Any) -> list[Any]:
    return [
        tf.image.resize(x, (6, 3)),
        tf.raw_ops.ResizeBilinear(images=x, size=[5, 3], align_corners=True),
        tf.nn.conv2d(x, KERNEL, 2, "SAME"), tf.nn.conv2d(x, KERNEL, 1, PADDING),
        tf.nn.conv2d_transpose(x, BACKWARD, [1, 8, 8, 2], 2, "SAME"),
        tf.nn.max_pool2d(x, 2, 2, "VALID"), tf.reduce_mean(x, [1, 2]), tf.argmax(x, 3),
        tf.nn.softmax(x), tf.cumsum(x, 1, True), tf.math.top_k(x, 2)[1],
    ]


def model(x: Any) -> Any:
    results = functions(x) + moves(x) + layers(x)
    return tf.concat([tf.reshape(tf.cast(y, tf.float32), [-1]) for y in results], 0)


def main() -> None:
    traced = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec(IMAGE.shape))
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    entries, shard = [], b""
    for node in graph.node:
        if node.op == "Const":
            array = tf.make_ndarray(node.attr["value"].tensor)
            del node.attr["value"]
            array = array.astype(np.int32) if array.dtype == np.int64 else array
            entries.append({"name": node.name, "shape": array.shape, "dtype": array.dtype.name})
            shard += array.tobytes()
    folder = Path(__file__).parent / "graph-operators"
    folder.mkdir(exist_ok=True)
    manifest = [{"paths": ["weights.bin"], "weights": entries}]
    whole = {"modelTopology": MessageToDict(graph), "weightsManifest": manifest}
    (folder / "model.json").write_text(json.dumps(whole, separators=(",", ":"), sort_keys=True))
    (folder / "weights.bin").write_bytes(shard)
    case = {"model": "model.json", "oracle": f"TensorFlow {tf.__version__}", "tolerance": 1e-6}
    (folder / "case.json").write_text(json.dumps(case) + "\n")
    np.save(folder / "input_0.npy", IMAGE[None])
    np.save(folder / "output_0.npy", model(tf.constant(IMAGE)).numpy()[None])


if __name__ == "__main__":
    main()
