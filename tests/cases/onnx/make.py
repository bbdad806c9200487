#!/usr/bin/env python3
"""Write the cases in this folder. Needs numpy, onnx and onnxruntime.

Each model has many outputs, because a case costs a run of the C compiler.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from random_steps import calibrated, quantized_weights, rounded
from writing import Model, port

HERE = Path(__file__).resolve().parent
node = helper.make_node


def constant(name: str, value: Any) -> Any:
    return node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


def graph(nodes: list[Any], inputs: list[Any], outputs: list[str]) -> Any:
    return helper.make_graph(nodes, "body", inputs, list(map(port, outputs)))


def loop_body(nodes: list[Any], carried: list[str], outputs: list[str]) -> Any:
    inputs = [port("i", np.int64(0)), port("go", np.bool_(True))]
    inputs += [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in carried]
    return graph(nodes, inputs, outputs)


def control_flow(m: Model) -> list[str]:
    """If on data; Loop as a scan, by a counter and written out; Scan; sequences."""
    x = m.input([4, 3])
    rising = m.add("Greater", m.add("ReduceSum", x, keepdims=0), 0.0)
    branches = {
        "then_branch": graph([node("Tanh", [x], ["yes"])], [], ["yes"]),
        "else_branch": graph([node("Neg", [x], ["no"])], [], ["no"]),
    }
    outputs = [m.add("If", c, **branches) for c in (rising, m.add("Not", rising))]
    step = [node("Add", ["s", x], ["sum"]), node("Tanh", ["sum"], ["next"])]
    keep = [node("Identity", ["go"], ["on"])]
    outputs += m.several(
        2, "Loop", 70, True, x, body=loop_body(step + keep, ["s"], ["on", "next", "sum"])
    )
    until = [constant("last", np.int64(2)), node("Less", ["i", "last"], ["on"])]
    outputs += [m.add("Loop", None, True, x, body=loop_body(step + until, ["s"], ["on", "next"]))]
    row = [node("Gather", [x, "i"], ["row"]), node("Mul", ["s", "row"], ["next"])]
    outputs += [m.add("Loop", 4, True, x, body=loop_body(row + keep, ["s"], ["on", "next"]))]
    grow = [node("Concat", ["s", x], ["next"], axis=0)]
    outputs += [m.add("Loop", 3, True, x, body=loop_body(grow + keep, ["s"], ["on", "next"]))]
    column = np.zeros(4, "f4")
    body = graph(
        [node("Add", ["s", "column"], ["next"]), node("Sin", ["next"], ["seen"])],
        [port("s", column), port("column", column)],
        ["next", "seen"],
    )
    backward = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [1]}
    outputs += m.several(2, "Scan", column, x, body=body, num_scan_inputs=1, **backward)
    lists = [
        node("SplitToSequence", [x], ["rows"], keepdims=0),
        constant("one", np.int64(1)),
        node("SequenceAt", ["rows", "one"], ["second"]),
        node("SequenceInsert", ["rows", "second"], ["more"]),
        node("SequenceErase", ["more", "one"], ["fewer"]),
        node("ConcatFromSequence", ["fewer"], ["joined"], axis=1, new_axis=1),
    ]
    listed = graph(lists, [], ["joined"])
    return outputs + [m.add("If", True, then_branch=listed, else_branch=listed)]


def quantized_cnn(m: Model) -> list[str]:
    """A QDQ network with uint8 activations, which must run on integers from edge to edge."""
    x = rounded(m, m.input([1, 3, 8, 8]), "u1")

    def conv(x: str, channels: int) -> str:
        weights = quantized_weights(m, m.noise([channels, m.shape(x)[1], 3, 3]), 0)
        return m.add("Conv", x, weights, m.noise([channels]), pads=[1] * 4)

    x = rounded(m, m.add("Relu", conv(x, 4)), "u1")
    x = rounded(m, m.add("BatchNormalization", x, *m.noise([3, 4]), m.noise([4]) + 2), "u1")
    x = rounded(m, m.add("Add", x, rounded(m, conv(x, 4), "u1")), "u1")
    x = rounded(m, m.add("Mul", x, m.add("Sigmoid", x)), "u1")
    pools = [
        m.add(kind, x, kernel_shape=[2, 2], strides=[2, 2]) for kind in ("MaxPool", "AveragePool")
    ]
    x = rounded(m, m.add("Concat", *(rounded(m, p, "u1") for p in pools), axis=1), "u1")
    weights = m.add("Transpose", quantized_weights(m, m.noise([5, 128]), 0))
    x = m.add("Add", m.add("MatMul", m.add("Flatten", x), weights), m.noise([5]))
    m.tolerance = 0.02
    return [rounded(m, x, "u1")]


def quantized_operators(m: Model) -> list[str]:
    """Each QLinear operator on the same input, so that none is off by more than a step."""
    real = m.input([1, 2, 4, 4])
    scaling = calibrated(m, real, "u1")
    x = [m.add("QuantizeLinear", real, *scaling), *scaling]
    wide, unit = (0.05, np.uint8(130)), (1 / 256, np.uint8(0))
    weights = (m.noise([3, 2, 3, 3]) * 127).astype("i1"), [0.004, 0.002, 0.003], np.zeros(3, "i1")
    matrix = (m.noise([4, 4]) * 127).astype("i1"), 0.004, np.int8(0)
    rows, bias = [m.add("Flatten", x[0], axis=3), *scaling], np.array([900, -400, 0, 70], "i4")
    ms = "com.microsoft."
    m.tolerance = 1
    return [
        m.add("QLinearConv", *x, *weights, *wide, bias[:3], pads=[1, 0, 1, 2]),
        m.add("QLinearMatMul", *x, *matrix, *wide),
        m.add(ms + "QGemm", *rows, *matrix, bias, *wide, transB=1),
        m.add(ms + "QLinearAdd", *x, np.array([3, 90, 200, 255], "u1"), *wide, *wide),
        m.add(ms + "QLinearMul", *x, *x, *wide),
        m.add(ms + "QLinearSigmoid", *x, *unit),
        m.add(ms + "QLinearLeakyRelu", *x, *wide, alpha=0.2),
        m.add(ms + "QLinearSoftmax", *x, *unit, axis=1, opset=13),
        m.add(ms + "QLinearAveragePool", *x, *wide, kernel_shape=[3, 3], pads=[1] * 4),
        m.add(ms + "QLinearGlobalAveragePool", *x, *wide, channels_last=1),
        m.add(ms + "QLinearConcat", *wide, *x, *x, axis=1),
        m.add("MaxPool", x[0], kernel_shape=[2, 2]),
        m.add("MatMulInteger", *m.several(3, "DynamicQuantizeLinear", real)[:1], matrix[0]),
    ]


def channels_first(m: Model) -> list[str]:
    """A ShuffleNet block, a decomposed GELU and a classifier, with its weights in another file."""
    x = m.add("Conv", m.input([1, 3, 6, 6]), m.noise([8, 3, 3, 3]), pads=[1] * 4)
    x = m.add("BatchNormalization", x, *m.noise([3, 8]), m.noise([8]) + 2)
    gate = m.add("Add", m.add("Erf", m.add("Div", x, 2**0.5)), 1.0)
    x = m.add("Mul", m.add("Mul", x, gate), 0.5)
    x = m.add("Transpose", m.add("Reshape", x, [1, 2, 4, 6, 6]), perm=[0, 2, 1, 3, 4])
    x = m.add("Conv", m.add("Reshape", x, [1, -1, 6, 6]), m.noise([4, 8, 1, 1]))
    x = m.add("Flatten", m.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    return [m.add("Gemm", x, m.noise([3, 36]), m.noise([3]), transB=1)]


def later_opsets(m: Model) -> list[str]:
    """What is newer than the official tests that Debian has, and other domains."""
    m.opset = 21
    x, ml, ms = m.input([1, 4, 6, 5]), "ai.onnx.ml.", "com.microsoft."
    rows = m.add("Reshape", x, [-1, 5])
    steps = (m.noise([4, 5]) * 100).astype("i1")
    linear = {"coefficients": m.noise([15]).tolist(), "intercepts": [0.1, 0.2, -0.3]}
    return [
        m.add("Resize", x, None, None, [3, 2], axes=[2, 3], mode="linear", antialias=1),
        m.add("Resize", x, None, None, [9, 9], axes=[2, 3], keep_aspect_ratio_policy="not_larger"),
        m.add("Pad", x, [2, 1], None, [-1], mode="wrap"),
        m.add("GroupNormalization", x, *m.noise([2, 4]), num_groups=2),
        m.several(3, "Split", x, axis=3, num_outputs=3)[2],
        m.add("Gelu", x, approximate="tanh"),
        m.add(
            "Mul",
            x,
            m.add(
                "Unsqueeze",
                m.add("DequantizeLinear", steps, m.noise([4, 3]) + 2, block_size=2),
                [1],
            ),
        ),
        m.add("Einsum", x, x, equation="bhqd,bhkd->bhqk"),
        m.add(ms + "BiasGelu", x, m.noise([5])),
        m.add(ms + "FastGelu", x),
        m.add(ms + "QuickGelu", x),
        m.add(ms + "FusedMatMul", x, x, transB=1, alpha=0.5),
        m.add(ml + "Scaler", rows, offset=m.noise([5]).tolist(), scale=[2.0] * 5),
        m.add(ml + "Normalizer", rows, norm="L1"),
        m.add(ml + "Normalizer", rows, norm="MAX"),
        m.add(ml + "LinearRegressor", rows, targets=3, **linear),
        *m.several(
            2,
            ml + "LinearClassifier",
            rows,
            classlabels_ints=[7, 8, 9],
            post_transform="SOFTMAX",
            **linear,
        ),
    ]


def masked_fill(m: Model) -> list[str]:
    """A scatter of one value at NonZero's cells, with each way to repeat the value."""
    x = m.input([3, 4])

    def cells(mask: str) -> str:
        return m.add("Transpose", m.add("NonZero", mask), perm=[1, 0])

    positive = cells(m.add("Greater", x, 0.0))
    count = m.add("Unsqueeze", m.add("Gather", m.add("Shape", positive), 0), [0])
    lowest = numpy_helper.from_array(np.array([-np.inf], "f4"))
    outputs = [m.add("ScatterND", x, positive, m.add("ConstantOfShape", count, value=lowest))]
    mean = m.add("Expand", m.add("ReduceMean", x, keepdims=0), count)
    outputs += [m.add("ScatterND", x, positive, mean, reduction="add")]

    by_axis = m.add("NonZero", m.add("Relu", m.add("Neg", x)))
    sevens = m.add("Tile", [7.0], m.add("Shape", by_axis, start=1))
    outputs += [m.add("ScatterND", x, m.add("Transpose", m.add("Identity", by_axis)), sevens)]

    rows = cells(m.add("Greater", m.add("Gather", x, 0, axis=1), 0.0))
    sizes = m.add("Concat", m.add("Slice", m.add("Shape", rows), [0], [1]), [4], axis=0)
    outputs += [m.add("ScatterND", x, rows, m.add("Reshape", m.add("Expand", 0.5, sizes), sizes))]

    none = cells(m.add("Greater", x, 9.0))
    zeros = m.add("ConstantOfShape", m.add("Shape", none, end=1))
    return outputs + [m.add("ScatterND", x, none, zeros)]


def four_bit_weights(m: Model) -> list[str]:
    """Products and lookups with weights of 4 bits in blocks, with each kind of zero point."""

    def packed(*shape: int) -> Any:
        return m.random.integers(0, 256, shape, "u1")

    def product(x: str, units: int, block: int, zeros: Any, *bias: Any) -> str:
        depth = m.shape(x)[-1]
        blocks = -(-depth // block)
        operands = packed(units, blocks, block // 2), m.noise([units * blocks]) / 8, zeros, None
        sizes = {"K": depth, "N": units, "block_size": block, "bits": 4}
        return m.add("com.microsoft.MatMulNBits", x, *operands, *bias, **sizes)

    def lookup(*zeros: Any) -> str:
        operands = packed(40, 64), rows, m.noise([40, 4]) / 8, *zeros
        return m.add("com.microsoft.GatherBlockQuantized", *operands, block_size=32)

    x, rows = m.input([1, 150]), m.input([3], np.array([39, 0, 7]))
    nibbles = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    signed = m.random.integers(-8, 8, [150, 64]).astype(nibbles)
    m.opset = 21
    weights = m.add("DequantizeLinear", signed, m.noise([5, 64]) / 8, axis=0, block_size=32)
    return [
        product(x, 64, 64, packed(64, 2), m.noise([64])),
        product(x, 33, 32, m.random.integers(0, 16, [33, 5]).astype("f4")),
        product(lookup(), 64, 32, None),
        lookup(packed(40, 2)),
        m.add("MatMul", x, weights),
    ]


def write(build: Callable[[Model], list[str]]) -> Path:
    model, folder = Model(), HERE / build.__name__.replace("_", "-")
    model.outputs = build(model)
    model.write_case(folder, " ".join((build.__doc__ or "").split()))
    return folder


def store_apart(folder: Path) -> None:
    """Moves the weights to a file of their own, and lists the nodes backward."""
    proto = onnx.load(folder / "model.onnx")
    nodes = list(proto.graph.node)[::-1]
    del proto.graph.node[:]
    proto.graph.node.extend(nodes)
    (folder / "weights.bin").unlink(missing_ok=True)
    onnx.save(
        proto,
        folder / "model.onnx",
        save_as_external_data=True,
        location="weights.bin",
        size_threshold=100,
    )


def write_refused(
    name: str, message: str, nodes: list[Any], shape: Any = (1, 1, 4, 4), **more: Any
) -> None:
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    proto = helper.make_model(graph(nodes, inputs, ["y"]), opset_imports=imports, **more)
    folder = HERE / f"refused-{name}"
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    (folder / "case.json").write_text(json.dumps({"model": "model.onnx", "refuse": message}) + "\n")


def write_refusals() -> None:
    relu = [node("Relu", ["x"], ["y"])]
    write_refused("free-axis", "--input-shape x=", relu, (1, "time", 4))
    write_refused(
        "attribute", "attribute 'slope' is not supported", [node("Relu", ["x"], ["y"], slope=1.0)]
    )
    blocked = [
        node("Det", ["x"], ["a"], "first"),
        node("NonZero", ["x"], ["b"], "second"),
        node("Resize", ["x"], ["c"], "third", mode="area"),
        node("Sum", ["a", "b", "c"], ["d"]),
        node("Bernoulli", ["d"], ["y"], "fourth"),
    ]
    write_refused("four-blockers", "4 things stand in the way", blocked)
    sized = [node("Cast", ["x"], ["n"], to=TensorProto.INT64), node("Reshape", ["x", "n"], ["y"])]
    write_refused("run-time-shape", "--input-value", sized, (1,))
    cells = [node("NonZero", ["x"], ["n"]), node("Transpose", ["n"], ["cells"])]
    picked = [node("GatherND", ["x", "cells"], ["y"])]
    write_refused("masked-gather", "nonzero's result depends on run-time data", cells + picked)
    counted = [node("Shape", ["cells"], ["y"])]
    write_refused("masked-count", "nonzero's result depends on run-time data", cells + counted)
    varied = [constant("values", np.arange(4, dtype="f4"))]
    varied += [node("ScatterND", ["x", "cells", "values"], ["y"])]
    write_refused("masked-values", "fill the masked cells with one value", cells + varied)
    call = [node("Again", ["x"], ["y"], domain="local")]
    again = helper.make_function("local", "Again", ["x"], ["y"], call, [])
    write_refused("recursion", "nest deeper than the limit", call, functions=[again])
    never = loop_body([], [], ["go", "i"])
    write_refused("endless-loop", "too many nodes", [node("Loop", ["", ""], ["y"], body=never)])


if __name__ == "__main__":
    for case in control_flow, quantized_cnn, quantized_operators, later_opsets, masked_fill:
        write(case)
    write(four_bit_weights)
    store_apart(write(channels_first))
    write_refusals()
