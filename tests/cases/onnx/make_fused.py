#!/usr/bin/env python3
"""Write the cases of attention, grids and ONNX Runtime's own operators. Needs what make.py does."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from make import write
from writing import Model

MS = "com.microsoft."


def int32(values: Any) -> Any:
    return np.asarray(values, "i4")


def given(m: Model, values: Any) -> str:
    """As run-time data."""
    return m.input([], values)


def angles(m: Model, *shape: int) -> list[Any]:
    turns = 3 * m.noise(shape)
    return [np.cos(turns), np.sin(turns)]


def fused_layers(m: Model) -> list[str]:
    """What ONNX Runtime fuses: activations into products, and sums into norms."""
    image, rows, x = m.input([1, 2, 4, 4]), m.input([3, 4]), m.input([2, 3, 4])
    weights, bias = m.constant(m.noise([2, 2, 3, 3])), m.constant(m.noise([2]))
    outputs = []
    for name, numbers in ("Clip", [-0.5, 1.0]), ("LeakyRelu", [0.3]), ("HardSigmoid", [0.1, 0.4]):
        settings = {"activation": name, "activation_params": numbers, "pads": [1] * 4}
        outputs += [m.add(MS + "FusedConv", image, weights, bias, **settings)]
    residual = [image, weights, bias, image]
    outputs += [m.add(MS + "FusedConv", *residual, activation="Relu", pads=[1] * 4)]
    named: list[dict[str, Any]] = [
        {"activation": "Tanh"},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.6},
        {"activation": "Selu", "activation_alpha": 1.5, "activation_gamma": 1.2},
    ]
    outputs += [m.add(MS + "FusedGemm", rows, m.noise([4, 2]), m.noise([2]), **s) for s in named]
    outputs += [m.add(MS + "FusedMatMul", x, x, transBatchA=1, transBatchB=1, transA=1, alpha=0.5)]
    gain, offset, shift = (m.constant(m.noise([4])) for _ in range(3))
    outputs += m.several(4, MS + "SkipLayerNormalization", x, rows, gain, offset, shift)[::3]
    outputs += [m.add(MS + "SkipSimplifiedLayerNormalization", x, x, gain, shift, epsilon=0.1)]
    outputs += [m.add("SimplifiedLayerNormalization", x, gain, epsilon=0.1)]
    tokens, flags = given(m, int32([[4, 0, 2], [1, 3, 0]])), given(m, int32([[1, 1, 0], [1, 0, 0]]))
    words, places, segments = m.noise([5, 4]), m.noise([6, 4]), m.noise([2, 4])
    embed = MS + "EmbedLayerNormalization"
    outputs += m.several(3, embed, tokens, flags, words, places, segments, gain, offset, flags)
    placed = [tokens, None, words, places, None, gain, offset, None, tokens]
    outputs += [m.add("GlobalLpPool", image)]
    return outputs + m.several(2, embed, *placed)


def fused_attention(m: Model) -> list[str]:
    """ONNX Runtime's attention layers, with each kind of mask and cache."""
    m.slow_to_compile = True
    x, other = m.input([2, 3, 8]), m.input([2, 4, 8])
    weights, bias = m.constant(m.noise([8, 24]) / 2), m.constant(m.noise([24]))
    seen = int32([[1, 1, 0], [0, 1, 1]])
    masks = [int32([2, 3]), int32([3, 2, 1, 0]), seen, int32([np.tri(3), np.eye(3)])]
    kind = MS + "Attention"
    outputs = [m.add(kind, x, weights, bias, given(m, mask), num_heads=2) for mask in masks]
    past = m.noise([2, 2, 2, 2, 4])
    outputs += m.several(2, kind, x, weights, bias, None, past, num_heads=2, unidirectional=1)
    uneven = {"num_heads": 2, "qkv_hidden_sizes": [6, 6, 12], "scale": 0.3}
    outputs += [m.add(kind, x, weights, bias, None, None, m.noise([1, 2, 3, 3]), **uneven)]

    kind, heads = MS + "MultiHeadAttention", m.input([2, 2, 5, 4])
    outputs += [m.add(kind, x, other, other, bias, int32([4, 2]), num_heads=2)]
    outputs += [m.add(kind, x, heads, heads, bias, num_heads=2)]
    causal = {"num_heads": 2, "unidirectional": 1}
    outputs += m.several(3, kind, x, x, x, None, None, None, heads, heads, **causal)

    kind, tables = MS + "GroupQueryAttention", angles(m, 8, 8)
    grouped = {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1}
    prompt = [m.input([1, 4, 64]), None, None, None, None, int32([3]), int32(4), *tables]
    outputs += m.several(3, kind, *prompt, local_window_size=2, softcap=1.5, **grouped)
    step = [m.input([2, 1, size]) for size in (32, 16, 16)]
    step += [m.input([2, 1, 4, 16]) for _ in range(2)]
    for last, length in ([1, 2], 3), ([4, 4], 5):
        lengths = given(m, int32(last)), int32(length)
        outputs += m.several(3, kind, *step, *lengths, *tables, rotary_interleaved=1, **grouped)
    kind = MS + "RotaryEmbedding"
    outputs += [m.add(kind, x, given(m, np.array([2])), *angles(m, 8, 2))]
    part = {"rotary_embedding_dim": 2, "num_heads": 2, "interleaved": 1}
    return outputs + [m.add(kind, heads, np.arange(10).reshape(2, 5), *angles(m, 10, 1), **part)]


def opset_23(m: Model) -> list[str]:
    """The standard attention, rotary embeddings and RMS norm; Lp pools; a centred crop."""
    m.opset = 23
    q, k, v = m.input([2, 4, 3, 4]), m.input([2, 2, 5, 4]), m.input([2, 2, 5, 3])
    allowed = m.noise([3, 5]) > -0.4
    allowed[:, 0] = True
    outputs = [m.add("Attention", q, k, v, given(m, allowed), scale=0.3)]
    outputs += [m.add("Attention", q, k, v, is_causal=1), m.add("Attention", q, k, v, softcap=0.7)]
    x, y = m.input([2, 3, 8]), m.input([2, 3, 4])
    past = [m.input([2, 1, 2, 4]) for _ in range(2)]
    settings = {"q_num_heads": 2, "kv_num_heads": 1, "is_causal": 1, "qk_matmul_output_mode": 3}
    outputs += m.several(4, "Attention", x, y, y, m.noise([2, 1, 3, 5]), *past, **settings)
    places = given(m, np.array([[0, 1, 2], [5, 3, 4]]))
    outputs += [m.add("RotaryEmbedding", q, *angles(m, 6, 2), places)]
    part = {"rotary_embedding_dim": 2, "num_heads": 2, "interleaved": 1}
    outputs += [m.add("RotaryEmbedding", x, *angles(m, 2, 3, 1), **part)]
    window = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 0, 0, 0], "ceil_mode": 1}
    outputs += [m.add("LpPool", k, p=p, **window) for p in (1, 2, 3)]
    outputs += [m.add("CenterCropPad", k, [7, 2], axes=[-1, 2])]
    return outputs + [m.add("RMSNormalization", x, m.noise([3, 8]), axis=1)]


def grids(m: Model) -> list[str]:
    """GridSample in each mode and padding, well past the image's edges; AffineGrid."""
    m.opset, m.slow_to_compile = 20, True
    x, grid = m.input([2, 2, 4, 5]), m.input([2, 3, 4, 2])
    ways = [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)]
    outputs = [
        m.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=corners)
        for mode, (padding, corners) in itertools.product(["linear", "nearest", "cubic"], ways)
    ]
    outputs += [m.add("AffineGrid", m.input([2, 2, 3]), [2, 1, 3, 4])]
    return outputs + [m.add("AffineGrid", m.input([1, 3, 4]), [1, 1, 2, 3, 4], align_corners=1)]


def codes(m: Model, *shape: int, kind: str = "i1") -> Any:
    """Seven bits, so that ONNX Runtime's sums of pairs do not saturate on x86."""
    return (m.random.integers(-60, 60, shape) + 128 * (kind == "u1")).astype(kind)


def scaled_products(m: Model) -> list[str]:
    """Dynamic quantisation as ONNX Runtime fuses it, and pairs that round to 16 bits."""
    m.opset = 21
    x, scales = m.input([1, 3, 4]), m.noise([12]) / 200 + 0.01
    weights, bias = m.constant(codes(m, 4, 12)), m.constant(m.noise([12]))
    outputs = [m.add(MS + "DynamicQuantizeMatMul", x, weights, scales, None, bias)]
    stored, scale, zero = m.several(3, "DynamicQuantizeLinear", x)
    unsigned = [codes(m, 4, 2, kind="u1"), scale, 0.02, zero, np.uint8(120)]
    outputs += [m.add(MS + "MatMulIntegerToFloat", stored, *unsigned)]
    rest = [scale, scales, int32([2]), zero, np.zeros(12, "i1")]
    outputs += [m.add(MS + "QAttention", stored, weights, bias, *rest, num_heads=2)]
    for middle in np.uint16(40000), np.int16(-300):
        moved = m.add("Transpose", m.add("QuantizeLinear", x, 4e-5, middle))
        outputs += [m.add("DequantizeLinear", moved, 4e-5, middle), m.add("Cast", moved, to=1)]
    by_row = [[4e-5, 1e-4, 2e-5], np.array([0, 30000, 65535], "u2")]
    outputs += [m.add("DequantizeLinear", m.add("QuantizeLinear", x, *by_row), *by_row)]
    table = m.add("DequantizeLinear", np.array([0, 1, 40000, 65535], "u2"), 1e-4, np.uint16(32768))
    return outputs + [m.add("Mul", x, table)]


def quantized_layers(m: Model) -> list[str]:
    """Layers that may be a step from ONNX Runtime's: its 8-bit LSTM, and QOperator's on images."""
    m.tolerance = 0.02
    steps, outputs = m.input([4, 1, 3]), []
    for kind, each in ("i1", [2]), ("u1", [2, 8]):
        weights = [codes(m, 2, size, 8, kind=kind) for size in (3, 2)]
        zero = np.full(each, 128 * (kind == "u1"), kind)
        scaling = [part for _ in weights for part in (m.noise(each) / 200 + 0.01, zero)]
        inputs = [steps, *weights, m.noise([2, 16]), *[None] * 4, *scaling]
        both = {"hidden_size": 2, "direction": "bidirectional"}
        outputs += m.several(3, MS + "DynamicQuantizeLSTM", *inputs, **both)
    unit = [m.constant(0.016), m.constant(np.uint8(128))]
    x = m.add("QuantizeLinear", m.input([1, 4, 4, 2]), *unit)
    kernel = [codes(m, 3, 2, 3, 3), 0.004, np.int8(0)]
    conv = m.add(MS + "QLinearConv", x, *unit, *kernel, *unit, channels_last=1, pads=[1] * 4)
    results = [conv, m.add(MS + "NhwcMaxPool", x, kernel_shape=[2, 2])]
    results += [m.add("Resize", x, None, [1, 2, 1.5, 1], mode=way) for way in ("linear", "nearest")]
    chosen = m.noise([1, 4, 4, 2]) > 0
    results += [m.add(MS + "QLinearWhere", chosen, x, *unit, x, 0.01, np.uint8(100), *unit)]
    outputs += [m.add("DequantizeLinear", y, *unit) for y in results]
    picture = given(m, codes(m, 1, 1, 3, 3, kind="u1"))
    larger = m.add("Resize", picture, None, [1.0, 1, 2, 2], mode="linear")
    return outputs + [m.add("Cast", larger, to=1)]


if __name__ == "__main__":
    for case in fused_layers, fused_attention, opset_23, grids, scaled_products, quantized_layers:
        write(case)
