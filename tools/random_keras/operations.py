"""Recipes that add one function: of keras.ops in Keras 3, of TensorFlow in Keras 2."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from net import INTEGERS, Flow, Net, Recipe, Unfit

BOTH = (False, True)
TYPES = (*INTEGERS, "float32", "bool")


def use(n: Net, names: str, *arguments: Any, exact: bool = False, **keywords: Any) -> None:
    """Calls the first of the names, which '|' separates, that the framework has."""
    spaces = [n.keras.ops, n.keras.ops.image] if n.dialect == "keras3" else [tf, tf.math, tf.nn]
    spaces += [] if n.dialect == "keras3" else [tf.image]
    found = [getattr(s, name) for name in names.split("|") for s in spaces if hasattr(s, name)]
    if not found:
        raise Unfit
    nest = [list(arguments), keywords]
    flat = tf.nest.flatten(nest)

    def function(*tensors: Any) -> Any:
        rest = iter(tensors)
        filled = [next(rest) if isinstance(item, Flow) else item for item in flat]
        positional, named = tf.nest.pack_sequence_as(nest, filled)
        return found[0](*positional, **named)

    shown = [item for item in flat if not isinstance(item, Flow)]
    flows = [item for item in flat if isinstance(item, Flow)]
    n.apply(" ".join(f"{names}{shown or ''}".split()), function, *flows, exact=exact)


def partner(n: Net, x: Flow, exact: bool = False) -> Any:
    """A tensor, a Python number or an array."""
    if n.maybe():
        return n.pick(x.rank, like=x.shape, exact=exact)
    array = n.values(x.shape[-1:], n.any(*TYPES, x.dtype))
    return n.any(2, 3, -2, 200, 0.5, 2.0, True, array, array, array.tolist())


def binary(n: Net) -> None:
    smooth = "add subtract multiply divide true_divide|truediv maximum minimum squared_difference"
    stepped = """floor_divide|floordiv mod|floormod power|pow equal not_equal less less_equal
        greater greater_equal logical_and logical_or"""
    name = n.any(*smooth.split(), *stepped.split())
    x = n.pick(exact=name not in smooth.split())
    pair = [x, partner(n, x, name not in smooth.split())]
    n.rng.shuffle(pair)
    use(n, name, *pair, exact=name in ("add", "subtract", "maximum", "minimum"))


def unary(n: Net) -> None:
    smooth = """square abs absolute negative exp sin cos arctan|atan erf relu relu6 sigmoid tanh
        softplus softsign selu hard_sigmoid hard_silu hard_tanh log_sigmoid silu gelu elu
        leaky_relu stop_gradient identity"""
    stepped = "sign floor ceil round logical_not reciprocal sqrt rsqrt log log1p"
    name = n.any(*smooth.split(), *stepped.split())
    options = n.some(approximate=BOTH) if name == "gelu" else {}
    use(n, name, n.pick(exact=name in stepped.split()), **options)


def retype(n: Net) -> None:
    x, dtype = n.pick(exact=True), n.any(*TYPES)
    if x.dtype == "float32" and dtype in INTEGERS[:3] and not 0 <= np.min(x.value) < 127:
        raise Unfit  # C leaves such a cast undefined.
    name = n.any("cast", "cast", "cast", "zeros_like", "ones_like")
    use(n, name, x, dtype=dtype if name == "cast" else n.any(None, dtype), exact=True)


def select(n: Net) -> None:
    x = n.pick()
    if n.maybe():
        return use(n, "clip|clip_by_value", x, n.any(0, -1, 0.5), n.any(2, 2.5, 300), exact=True)
    use(n, "where", n.pick(x.rank, like=x.shape, exact=True), partner(n, x), partner(n, x))


def reduction(n: Net) -> None:
    name = n.any(*"sum mean prod max min amax amin any all var|reduce_variance std".split())
    x = n.pick(exact=name in ("any", "all"))
    axis = n.any(None, n.axis(x), n.axis(x), [1, -1], [])
    use(n, f"{name}|reduce_{name}", x, axis=axis, **n.some(keepdims=BOTH))


def along_axis(n: Net) -> None:
    name = n.any(*"softmax log_softmax argmax argmin cumsum average normalize|l2_normalize".split())
    x = n.pick(exact=name.startswith("arg"))
    options = n.some(axis=(None, n.axis(x), n.axis(x), n.axis(x, 0)))
    if name == "cumsum":
        three = n.dialect == "keras3"
        options |= n.some(dtype=("int32", "float32")) if three else n.some(reverse=BOTH)
        x = n.pick(x.rank, exact="dtype" in options)
    if name == "average":
        options |= n.some(weights=(partner(n, x),))
    use(n, name, x, **options)


def product(n: Net) -> None:
    x = n.pick(2, 3, 4)
    if n.maybe() and n.dialect == "keras3":  # Keras 2 does not save the operands.
        return use(n, "einsum", "...a,...b->...ab", x, n.pick(x.rank, like=x.shape[:-1]))
    use(n, "matmul", x, n.any(n.pick(), n.values((x.shape[-1], 2), n.any(x.dtype, "float32"))))


def layout(n: Net) -> None:
    x = n.pick(2, 3, 4)
    axis = n.axis(x)
    widths = [[0, 0]] + [[n.any(0, 1), n.any(0, 1)] for _ in x.shape[1:]]
    mode = n.some(mode=("reflect", "symmetric")) or n.some(constant_values=(2, 1.5))
    name, arguments, options = n.any(
        ("reshape", [n.any([-1, x.shape[-1]], [1, -1], [-1, *x.shape[:0:-1]])], {}),
        ("transpose", n.any([], [[0, *n.rng.sample(range(1, x.rank), x.rank - 1)]]), {}),
        ("swapaxes", [axis, n.axis(x)], {}),
        ("moveaxis", [axis, n.axis(x)], {}),
        ("expand_dims", [axis], {}),
        ("squeeze", [], n.some(axis=(axis,))),
        ("flip|reverse", [], n.some(axis=(axis, [axis]))),
        ("tile", [[n.any(1, 2) for _ in x.shape[n.any(0, 0, 1) :]]], {}),
        ("repeat", [2], n.some(axis=(axis,))),
        ("broadcast_to", [[2, *x.shape[1:]]], {}),
        ("split", [n.any(2, 3, [1, 2], [1, -1])], {"axis": axis}),
        ("unstack", [], {"axis": axis}),
        ("pad", [widths], mode),
        ("take|gather", [n.any(1, [1, 0], np.array([0, -1]))], n.some(axis=(axis,))),
        ("resize", [tuple(n.new_size(x))], n.some(method=("nearest",), interpolation=("nearest",))),
        ("space_to_depth", [2], {}),
        ("depth_to_space", [2], {}),
    )
    if name == "resize" and x.rank != 4:
        raise Unfit
    use(n, name, x, *arguments, exact=name != "resize", **options)


def join(n: Net) -> None:
    x = n.pick()
    pieces = [x, n.pick(x.rank, like=x.shape)]
    use(n, n.any("concatenate|concat", "stack"), pieces, axis=n.axis(x), exact=True)


def index(n: Net) -> None:
    x = n.pick(2, 3, 4)
    entries = (0, -1, None, ..., slice(None), slice(-9, 3, 2), slice(1, None), slice(9, 0, -2))
    key = (slice(None), *(n.any(*entries) for _ in range(n.any(1, 2))))
    n.apply(f"index{key[1:]}", lambda tensor: tensor[key], x, exact=True)


OPERATIONS: list[Recipe] = [
    *(binary, binary, binary, unary, unary, retype, select, reduction, along_axis, product),
    *(layout, layout, join, index),
]
