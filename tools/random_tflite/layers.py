"""Recipes for convolutions, matrix products, pools and resizing."""

from __future__ import annotations

import math
import struct
from typing import Any

import numpy as np
from net import Net, Tensor, schema
from recipes import FLOAT, REAL, SIGNED, recipe


def activation(n: Net) -> dict[str, Any]:
    return {"fusedActivationFunction": n.pick(0, 0, 1, 2, 3)}


def window(n: Net) -> dict[str, Any]:
    return {"padding": n.pick(0, 0, 1), "strideH": n.between(1, 3), "strideW": n.between(1, 3)}


def dilation(n: Net) -> dict[str, Any]:
    return {"dilationHFactor": n.pick(1, 1, 2, 3), "dilationWFactor": n.pick(1, 1, 2)}


def as_int4(n: Net, values: np.ndarray, w: Tensor) -> None:
    nibbles = np.append(values, [0] * (values.size % 2)).astype("u1") & 15
    n.graph.tensors[w.index].type = schema.TensorType.INT4
    n.graph.tensors[w.index].buffer = n.buffer((nibbles[::2] | nibbles[1::2] << 4).tobytes())


def float_weights(n: Net, shape: list[int], axis: int, gain: float) -> Tensor:
    """As they are, or dequantised from float16 or int8."""
    storage = n.pick("float32", "float32", "float16", "int8")
    if storage == "int8":
        scales = n.numbers.uniform(0.5, 1.5, n.pick(1, shape[axis])) * gain / 64
        w = n.constant(n.noise(shape, "int8"), (scales, 0), axis)
    else:
        w = n.constant((n.noise(shape, "float32") * 2 ** round(math.log2(gain))).astype(storage))
    return w if storage == "float32" else n.op("DEQUANTIZE", [w], to=n.tensor("float32", []))


def layer(
    n: Net, x: Tensor, shape: list[int], axis: int = 0, int4: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """Weights with their output channels along `axis`, a bias, and an output to suit them."""
    channels = shape[axis]
    gain = (math.prod(shape) / channels) ** -0.5 / 2
    if not n.quantised:
        return (
            float_weights(n, shape, axis, gain),
            n.constant(n.noise([channels], n.dtype)),
            n.result(),
        )
    is_unsigned, is_int4 = n.dtype == "uint8", int4 and n.dtype == "int8" and n.between(0, 5) == 0
    count, top = 1 if is_unsigned else n.pick(1, channels, channels), 7 if is_int4 else 127
    scales = (n.numbers.uniform(0.3, 1.5, count) * gain * 2 / top).astype("f4")
    values = (
        n.noise(shape, "uint8") if is_unsigned else n.numbers.integers(-top, top + 1, shape, "i1")
    )
    w = n.constant(values, (scales, n.between(100, 150) if is_unsigned else 0), axis)
    if is_int4:
        as_int4(n, values, w)
    biases = n.numbers.uniform(-1, 1, channels) / (scales * x.scale)
    bias_type = n.pick("int64", "int64", "int32") if n.dtype == "int16" else "int32"
    return (
        w,
        n.constant(biases.astype(bias_type), (scales * np.float32(x.scale), 0)),
        n.result(x.scale),
    )


def bias_type(bias: Tensor) -> dict[str, Any]:
    return {"quantizedBiasType": getattr(schema.TensorType, bias.dtype.upper())}


@recipe(REAL)
def conv(n: Net) -> Tensor:
    x = n.data(image=True)
    groups = n.pick(1, 1, *(g for g in (2, 4) if x.shape[3] % g == 0))
    shape = [groups * n.pick(1, 2, 3, 5, 9), n.between(1, 4), n.between(1, 4), x.shape[3] // groups]
    w, bias, y = layer(n, x, shape)
    return n.op(
        "CONV_2D",
        [x, w, bias],
        "Conv2D",
        y,
        **window(n),
        **dilation(n),
        **activation(n),
        **bias_type(bias),
    )


@recipe(REAL)
def depthwise_conv(n: Net) -> Tensor:
    x = n.data(image=True)
    times = n.pick(1, 1, 2, 3)
    w, bias, y = layer(n, x, [1, n.between(1, 5), n.between(1, 5), x.shape[3] * times], 3)
    options = {**window(n), **dilation(n), **activation(n), "depthMultiplier": times}
    n.require(n.dtype != "int16" or bias.dtype == "int64")
    return n.op("DEPTHWISE_CONV_2D", [x, w, bias], "DepthwiseConv2D", y, **options)


@recipe(REAL)
def transpose_conv(n: Net) -> Tensor:
    x, options = n.data(image=True), window(n)
    w, bias, y = layer(
        n, x, [n.between(1, 4), n.between(1, 4), n.between(1, 4), x.shape[3]], int4=False
    )
    shape = [x.shape[0], 0, 0, w.shape[0]]
    for i, stride in (1, options["strideH"]), (2, options["strideW"]):
        shape[i] = (x.shape[i] - 1) * stride + (w.shape[i] if options["padding"] else 1)
        shape[i] += n.between(0, stride - 1)
    inputs = [n.constant(shape), w, x, bias][: n.pick(3, 4, 4)]
    return n.op(
        "TRANSPOSE_CONV", inputs, "TransposeConv", y, **options, **activation(n), **bias_type(bias)
    )


@recipe(REAL)
def fully_connected(n: Net) -> Tensor:
    x, keep = n.data(1, 4), n.flip()
    features = x.shape[-1] if keep else math.prod(x.shape[n.between(0, x.rank - 1) :])
    w, bias, y = layer(n, x, [n.pick(1, 2, 7, 19), features])
    inputs = [x, w, n.pick(bias, bias, None)]
    return n.op(
        "FULLY_CONNECTED",
        inputs,
        "FullyConnected",
        y,
        keepNumDims=keep,
        **activation(n),
        **bias_type(bias),
    )


@recipe(FLOAT, "CONV_2D", "DEPTHWISE_CONV_2D", chains=False)
def hybrid_conv(n: Net, name: str) -> Tensor:
    x, axis = n.data(image=True), 0 if name == "CONV_2D" else 3
    shape = [1 if axis else 4, 3, 3, x.shape[3]]
    w = n.constant(
        n.numbers.integers(-127, 128, shape, "int8"),
        (n.numbers.uniform(0.002, 0.004, shape[axis]), 0),
        axis,
    )
    n.tolerance = 0.03  # TFLite rounds the input to 8 bits
    options: dict[str, Any] = {"depthMultiplier": 1} if axis else {}
    inputs = [x, w, n.constant(n.noise([shape[axis]], n.dtype))]
    return n.op(name, inputs, "DepthwiseConv2D" if axis else "Conv2D", **window(n), **options)


@recipe(FLOAT, chains=False)
def hybrid_fully_connected(n: Net) -> Tensor:
    x = n.data(1, 3)
    w = n.constant(
        n.numbers.integers(-127, 128, [9, x.shape[-1]], "int8"),
        (n.numbers.uniform(0.005, 0.01, n.pick(1, 9)), 0),
    )
    n.tolerance = 0.03
    return n.op(
        "FULLY_CONNECTED", [x, w, None], "FullyConnected", asymmetricQuantizeInputs=n.flip()
    )


def sparse_level(present: np.ndarray) -> Any:
    level = schema.DimensionMetadataT()
    level.format = schema.DimensionType.SPARSE_CSR
    level.arraySegmentsType, level.arrayIndicesType = 1, 3
    level.arraySegments, level.arrayIndices = schema.Int32VectorT(), schema.Uint8VectorT()
    level.arraySegments.values = [0, *np.cumsum(present.sum(1))]
    level.arrayIndices.values = list(np.nonzero(present)[1])
    return level


@recipe(FLOAT)
def sparse_weights(n: Net) -> Tensor:
    x = n.data(1, 3)
    block = [n.pick(1, 2), n.pick(*(k for k in (1, 2, 3, 4) if x.shape[-1] % k == 0))]
    present = n.noise([n.between(1, 5), x.shape[-1] // block[1]], "bool")
    n.require(present.any() and present.shape[1] < 256)
    w = n.constant(n.noise([int(present.sum()), *block], n.dtype) / 4)
    entry = n.graph.tensors[w.index]
    entry.shape = [present.shape[0] * block[0], x.shape[-1]]
    blocked = [axis for axis in (0, 1) if block[axis] > 1]
    entry.sparsity = schema.SparsityParametersT()
    entry.sparsity.traversalOrder, entry.sparsity.blockMap = list(range(2 + len(blocked))), blocked
    levels = entry.sparsity.dimMetadata = []
    for size in present.shape[0], 0, *(block[axis] for axis in blocked):
        levels.append(schema.DimensionMetadataT() if size else sparse_level(present))
        levels[-1].denseSize = size
    return n.op("FULLY_CONNECTED", [x, n.op("DENSIFY", [w]), None], "FullyConnected")


@recipe(SIGNED)
def batch_matmul(n: Net) -> Tensor:
    x, adj_x, adj_y = n.data(2, 4), n.flip(), n.flip()
    inner = x.shape[-2 if adj_x else -1]

    batch = [n.pick(1, size if size > 1 else 2) for size in x.shape[n.between(0, x.rank - 2) : -2]]
    if adj_x:  # TFLite merges a broadcast batch into the rows, though they are the columns
        batch = x.shape[:-2]
    y = n.operand(batch + [inner, n.between(1, 9)][:: -1 if adj_y else 1])
    return n.op(
        "BATCH_MATMUL",
        [x, y],
        "BatchMatMul",
        n.result(x.scale * 3 * inner**0.5),
        adjX=adj_x,
        adjY=adj_y,
    )


@recipe(REAL, "AVERAGE_POOL_2D", "MAX_POOL_2D")
@recipe(FLOAT, "L2_POOL_2D")
def pool(n: Net, name: str) -> Tensor:
    x = n.data(image=True)
    height, width = n.pick(x.shape[1:3], *[(n.between(1, 4), n.between(1, 4))] * 3)
    return n.op(
        name, [x], "Pool2D", filterHeight=height, filterWidth=width, **window(n), **activation(n)
    )


@recipe(REAL, "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(n: Net, name: str) -> Tensor:
    x, mode = n.data(image=True), n.between(0, 2)
    sides = [n.pick(2 * side, n.between(1, 17)) for side in x.shape[1:3]]
    if name == "RESIZE_BILINEAR" and n.dtype == "uint8":
        # Only with weights that are exact in binary do all builds of TFLite round ties alike.
        sides = [(side - (mode == 1)) * n.pick(1, 2, 4) + (mode == 1) for side in x.shape[1:3]]
    size = n.constant(sides)
    options = "ResizeBilinear" if name == "RESIZE_BILINEAR" else "ResizeNearestNeighbor"
    return n.op(name, [x, size], options, alignCorners=mode == 1, halfPixelCenters=mode == 2)


def custom(
    n: Net, name: str, inputs: list[Tensor], shapes: list[list[int]], *fields: int
) -> list[Tensor]:
    """One of MediaPipe's operators, which only TFLite's XNNPACK delegate runs."""
    n.kernels = "BUILTIN"
    outputs = [n.tensor("float32", shape) for shape in shapes]
    n.add(name, inputs, outputs).customOptions = list(struct.pack(f"<{len(fields)}i", *fields))
    return outputs


@recipe(FLOAT, chains=False)
def mediapipe_transpose_conv(n: Net) -> list[Tensor]:
    x, stride, padding = n.data(image=True), n.between(1, 2), n.pick(1, 2)
    w = n.constant(n.noise([3, n.between(2, 4), n.between(2, 4), x.shape[3]], n.dtype))
    last = [x.shape[i] - 1 for i in (1, 2)]
    ends = [min(k, at % stride + 1) if padding == 1 else k for at, k in zip(last, w.shape[1:3])]
    size = [stride * at + end for at, end in zip(last, ends)]
    inputs = [x, w, n.constant(n.noise([3], n.dtype))]
    return custom(
        n, "Convolution2DTransposeBias", inputs, [[x.shape[0], *size, 3]], padding, stride, stride
    )


@recipe(FLOAT, chains=False)
def mediapipe_unpool(n: Net) -> list[Tensor]:
    side, small = n.pick(2, 3), [1, n.between(1, 4), n.between(1, 4), n.between(1, 5)]
    shape = [1, small[1] * side, small[2] * side, small[3]]
    distinct = n.numbers.permutation(3 * math.prod(shape)).astype("float32")
    fields = [1, side, side, side, side, 0, 0, 0, 0, 0]
    x = n.given(distinct.reshape(3, *shape))
    pooled = custom(n, "MaxPoolingWithArgmax2D", [x], [small, small], *fields)
    return custom(n, "MaxUnpooling2D", pooled, [shape], *fields)
