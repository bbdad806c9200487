#!/usr/bin/env python3
"""Write converted.tar.xz: models as TensorFlow's converters and Keras write them, with answers.

    tests/formats/make_converted.py FOLDER

The cases stay in FOLDER too. Needs TensorFlow 2.19, tf-keras and tensorflow-model-optimization.
"""

import json
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from google.protobuf.json_format import MessageToDict
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow_model_optimization.python.core.quantization.keras import quantize, quantize_wrapper

TOP = Path(sys.argv[1])
RANDOM = np.random.default_rng(1)
Shape = tuple[int, ...]
Function = Callable[..., Any]


def noise(*shape: int) -> Any:
    return RANDOM.uniform(-1, 1, shape).astype("f4")


def write_case(name: str, file: str, function: Function, shape: Shape) -> Path:
    """Returns the path for the model."""
    folder = TOP / name
    folder.mkdir(parents=True, exist_ok=True)
    inputs = noise(2, 1, *shape)
    outputs = np.stack([np.asarray(function(tf.constant(x))) for x in inputs])
    np.save(folder / "input_0.npy", inputs)
    np.save(folder / "output_0.npy", outputs)
    case = {
        "model": file,
        "origin": "tests/formats/make_converted.py",
        "license": "the project's",
        "oracle": f"TensorFlow {tf.__version__}, before any conversion",
        "inputs": [{"name": "x", "shape": inputs.shape[1:], "dtype": "float32"}],
        "outputs": [{"name": "y", "shape": outputs.shape[1:], "dtype": "float32"}],
        "tolerance": 1e-4,
        "tier": 2,
    }
    (folder / "case.json").write_text(json.dumps(case))
    return folder / file


def model_of(k: Any, shape: Shape, body: Function) -> Any:
    x = k.Input(shape)
    ends = [k.layers.Flatten()(y) for y in tf.nest.flatten(body(k, x))]
    model = k.Model(x, k.layers.Concatenate()(ends) if len(ends) > 1 else ends[0])
    model.set_weights([noise(*w.shape) * 0.5 for w in model.weights])
    return model


def write_keras(name: str, model: Any, ending: str) -> None:
    shape = model.input_shape[1:]
    model.save(write_case(name, "model" + ending, lambda x: model(x, training=False), shape))


def traced(function: Function, shape: Shape) -> Any:
    spec = tf.TensorSpec((None, *shape), name="x")
    return tf.function(lambda x: function(x), autograph=False).get_concrete_function(spec)


def write_tflite(name: str, function: Function, shape: Shape) -> None:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(function, shape)])
    sets = tf.lite.OpsSet
    converter.target_spec.supported_ops = [sets.TFLITE_BUILTINS, sets.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    write_case(name, "model.tflite", function, shape).write_bytes(converter.convert())


def write_graph(name: str, function: Function, shape: Shape, lowered: bool) -> None:
    """Constants go to the shard, those of functions too, where each needs a name of its own."""
    frozen = convert_variables_to_constants_v2(traced(function, shape), lower_control_flow=lowered)
    graph = frozen.graph.as_graph_def()
    weights, shard = [], b""
    for owner in [None, *graph.library.function]:
        nodes = owner.node_def if owner else graph.node
        for node in (node for node in nodes if node.op == "Const"):
            value = tf.make_ndarray(node.attr["value"].tensor)
            if owner:
                old, node.name = node.name + ":", f"{owner.signature.name}/{node.name}"
                for reader in nodes:
                    reader.input[:] = [
                        f"{owner.signature.name}/{i}" if i.startswith(old) else i
                        for i in reader.input
                    ]
            weights.append({"name": node.name, "shape": value.shape, "dtype": value.dtype.name})
            shard += value.tobytes()
            del node.attr["value"]
    path = write_case(name, "model.json", function, shape)
    model = {
        "format": "graph-model",
        "modelTopology": MessageToDict(graph),
        "signature": {"outputs": {"y": {"name": frozen.outputs[0].name}}},
        "weightsManifest": [{"paths": ["weights.bin"], "weights": weights}],
    }
    path.write_text(json.dumps(model))
    path.with_name("weights.bin").write_bytes(shard)


def stacked(k: Any, x: Any) -> Any:
    """The last steps are masked."""
    x = k.layers.Masking()(k.layers.ZeroPadding1D((0, 2))(x))
    x = k.layers.Bidirectional(k.layers.GRU(3, return_sequences=True))(x)
    return x, k.layers.SimpleRNN(2)(x)


def by_hand(x: Any) -> Any:
    """A list that is written backwards and read again, around a loop whose list grows."""

    def outer(i: Any, rows: Any) -> Any:
        def inner(k: Any, terms: Any) -> Any:
            return k + 1, terms.write(k, x[:, :3] * tf.cast(k + i, "float32"))

        terms = tf.TensorArray("float32", 0, dynamic_size=True)
        terms = tf.while_loop(lambda k, _: k < 2, inner, (0, terms))[1].stack()
        return i + 1, rows.write(3 - i, tf.reduce_sum(terms, 0) + rows.read(4 - i))

    rows = tf.TensorArray("float32", 5, clear_after_read=False).write(4, x[:, 1:])
    rows = tf.while_loop(lambda i, _: i < 4, outer, (0, rows))[1]
    return rows.gather([0, 2, 4]) * tf.cast(rows.size(), "float32")


def running_sum(x: Any) -> Any:
    return tf.scan(lambda total, row: tf.tanh(total + row), tf.transpose(x, [1, 0, 2]))


def volumes(k: Any, x: Any) -> Any:
    layers = k.layers
    return (
        layers.Conv3D(2, (2, 3, 2), (1, 2, 3), "same", activation="relu")(x),
        layers.Conv3D(2, 2, dilation_rate=(1, 2, 3))(x),
        layers.Conv3DTranspose(2, (3, 2, 3), (2, 1, 3), "same")(x),
        layers.Conv3DTranspose(1, (2, 3, 1), (3, 2, 2))(x),
    )


def conv_lstms(k: Any, x: Any) -> Any:
    layers = k.layers
    steps, *states = layers.ConvLSTM2D(2, (2, 3), 2, return_sequences=True, return_state=True)(x)
    rows, cubes = layers.Reshape((3, 30, 2))(x), layers.Reshape((3, 3, 5, 2, 2))(x)
    both_ways = layers.Bidirectional(layers.ConvLSTM1D(2, 3, padding="same", return_sequences=True))
    return (
        steps,
        layers.ConvLSTM2D(2, 3, padding="same", go_backwards=True)(steps, initial_state=states),
        layers.ConvLSTM2D(1, 2, dilation_rate=2, use_bias=False, activation="relu")(x),
        both_ways(rows),
        layers.ConvLSTM3D(2, 2)(cubes),
    )


def pictures(k: Any, x: Any) -> Any:
    prepare = k.applications.imagenet_utils.preprocess_input
    product = keras.ops.tensordot if k is keras else tf.tensordot
    return (
        prepare(x, mode="caffe") / 100,
        prepare(x, mode="torch"),
        prepare(x, mode="tf"),
        prepare(k.layers.Permute((3, 1, 2))(x), "channels_first") / 100,
        k.layers.RandomCrop(3, 5)(x) if k is tf_keras else x,
        product(x, noise(3, 2), axes=1),
        product(x, noise(3, 2, 6), axes=[[1, 3], [2, 0]]),
    )


def aware() -> Any:
    layers = tf_keras.layers
    x = tf_keras.Input((6, 6, 2))
    y = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(3, 3, padding="same")(x)))
    y = layers.Add()([y, layers.DepthwiseConv2D(3, padding="same", activation="relu")(y)])
    y = layers.Activation("relu")(layers.Conv2DTranspose(2, 2)(layers.MaxPooling2D()(y)))
    y = layers.Flatten()(layers.AveragePooling2D()(y))
    model = quantize.quantize_model(tf_keras.Model(x, layers.Dense(4, activation="softmax")(y)))
    model(noise(8, 6, 6, 2), training=True)
    for weight in model.weights:
        if weight.name.endswith(("_min:0", "_max:0")) and "kernel" not in weight.name:
            weight.assign(weight * RANDOM.uniform(0.1, 0.4))
        if "bias" in weight.name:
            weight.assign(noise(*weight.shape) * 0.3)
    return model


def main() -> None:
    tf_keras.utils.set_random_seed(1)
    write_keras("quantisation-aware", aware(), ".h5")
    for k, ending in ((tf_keras, ".h5"), (keras, ".keras")):
        write_keras(f"conv-lstm-{k.__name__}", model_of(k, (3, 5, 6, 2), conv_lstms), ending)
        write_keras(f"pictures-{k.__name__}", model_of(k, (6, 7, 3), pictures), ending)
    write_tflite("volumes", model_of(tf_keras, (3, 4, 5, 2), volumes), (3, 4, 5, 2))
    loops = [("stacked", model_of(tf_keras, (4, 2), stacked), (4, 2)), ("by-hand", by_hand, (4,))]
    for name, function, shape in loops:
        write_tflite(f"flex-{name}", function, shape)
        write_graph(f"frames-{name}", function, shape, True)
        write_graph(f"functions-{name}", function, shape, False)
    with mock.patch.object(quantize_wrapper, "QuantizeWrapperV2", quantize_wrapper.QuantizeWrapper):
        write_keras("quantisation-aware-first-wrapper", aware(), ".h5")
    tf.compat.v1.disable_control_flow_v2()
    write_graph("tensor-arrays", running_sum, (4, 2), True)
    with tarfile.open(Path(__file__).with_name("converted.tar.xz"), "w:xz") as archive:
        for path in sorted(TOP.glob("*/*")):
            member = tarfile.TarInfo(str(path.relative_to(TOP)))
            member.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(member, file)


if __name__ == "__main__":
    main()
