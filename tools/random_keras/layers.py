"""Recipes that add one layer, with random options and call arguments."""

from __future__ import annotations

from typing import Any

from net import Flow, Net, Recipe, Unfit

BOTH = (False, True)
FORMATS = ("channels_last", "channels_first")
ACTIVATIONS = """linear relu relu6 tanh sigmoid hard_sigmoid softmax softplus softsign elu selu
    swish gelu mish exponential leaky_relu hard_silu hard_tanh log_sigmoid tanh_shrink celu
    log_softmax""".split()


def layout(n: Net) -> dict[str, Any]:
    return {"data_format": "channels_first"} if n.maybe(0.15) else {}


def masking(n: Net) -> None:
    n.call(n.make("Masking", n.any(0.0, 0.0, 0.0, 1.0)), n.pick(3, 3, 4), exact=True)


def embedding(n: Net) -> None:
    x = n.pick(2, 3, exact=True)
    if x.value.numpy().min() < 0 or x.origin != "input":
        raise Unfit
    layer = n.make("Embedding", 256 if "8" in x.dtype else 7, n.any(2, 3), mask_zero=n.maybe(0.8))
    n.call(n.make("TimeDistributed", layer) if x.rank == 3 and n.maybe() else layer, x)


def dense(n: Net) -> None:
    options = n.some(activation=ACTIVATIONS, use_bias=BOTH)
    if n.maybe(0.8) or n.dialect == "tfjs":
        return n.call(n.make("Dense", n.any(2, 3), **options), n.pick(2, 3, 4))
    equation, shape = n.any(
        ("abc,cd->abd", (None, 3)), ("...c,cd->...d", 3), ("abc,cde->abde", (None, 2, 3))
    )
    n.call(n.make("EinsumDense", equation, shape, **n.some(bias_axes="d")), n.pick(3))


def activation(n: Net) -> None:
    x = n.pick()
    name, options = n.any(
        ("Activation", {"activation": n.any(*ACTIVATIONS)}),
        ("ReLU", n.some(max_value=(1.5, 6), negative_slope=(0.2,), threshold=(0.3,))),
        ("LeakyReLU", {}),
        ("ELU", {} if n.dialect == "tfjs" else n.some(alpha=(0.5,))),
        ("PReLU", n.some(shared_axes=([1],))),
        ("ThresholdedReLU", {"theta": 0.3}),
    )
    n.call(n.make(name, **options), x)


def softmax(n: Net) -> None:
    x = n.pick(2, 3, 4)
    layer = n.make("Softmax", **n.some(axis=(1, -1, [1, 2])))
    n.call(layer, x, False, **({"mask": n.mask(x.shape)} if n.maybe(0.3) else {}))


def idle(n: Net) -> None:
    name, *arguments = n.any(
        ("Identity",),
        ("ActivityRegularization",),
        *((name, 0.2) for name in "Dropout SpatialDropout1D SpatialDropout2D".split()),
        *((name, 0.2) for name in "AlphaDropout GaussianDropout GaussianNoise".split()),
        ("RandomFlip",),
        (f"Random{n.any('Brightness', 'Contrast', 'Rotation', 'Zoom', 'Height', 'Width')}", 0.2),
        (f"Random{n.any('Hue', 'Saturation', 'Shear')}", 0.2),
        ("RandomTranslation", 0.1, 0.1),
    )
    n.call(n.make(name, *arguments), n.pick(), exact=True)


def merge(n: Net) -> None:
    x = n.pick()
    name = n.any(*"Add Subtract Multiply Maximum Minimum Average Concatenate Dot".split())
    others = [n.pick(like=x.shape[: n.any(2, 5)]) for _ in range(n.any(1, 1, 2))]
    options: dict[str, Any] = {}
    if name == "Concatenate":
        options = {"axis": n.any(-1, n.axis(x))}
    if name == "Dot":
        options = {"axes": n.axis(x), "normalize": n.maybe(0.3)}
    n.call(n.make(name, **options), [x, *others])


def normalization(n: Net) -> None:
    x = n.pick(2, 3, 4)
    affine = n.some(center=BOTH, scale=BOTH, axis=(n.axis(x),))
    name, options = n.any(
        # The CPU back end of tfjs, unlike its others, is right only for the last axis.
        ("BatchNormalization", affine | ({"axis": -1} if n.dialect == "tfjs" else {})),
        ("LayerNormalization", affine | n.some(axis=([1, 2],))),
        ("GroupNormalization", affine | {"groups": n.any(1, -1, 2)}),
        ("RMSNormalization", {"epsilon": 1e-3}),
        ("UnitNormalization", n.some(axis=(1, [1, 2]))),
        ("Normalization", n.some(axis=(None, 1), invert=BOTH) | {"mean": 0.5, "variance": 2.0}),
        ("Rescaling", {"scale": n.any(0.5, 2), "offset": n.any(0, -1.5)}),
    )
    n.call(n.make(name, **options), x)


def convolution(n: Net) -> None:
    x = n.pick(3, 4, 5)
    name = n.any("Conv{}D", "Conv{}D", "DepthwiseConv{}D", "SeparableConv{}D", "Conv{}DTranspose")
    options = n.some(padding=("same", "same", "causal"), activation=ACTIVATIONS, use_bias=BOTH)
    options |= n.any({}, {"strides": 2}, {"dilation_rate": 2}) | layout(n)
    if "Depthwise" not in name:
        options["filters"] = n.any(2, 3)
    if not name.startswith("Conv"):
        options |= n.some(depth_multiplier=(2,))
    n.call(n.make(name.format(x.rank - 2), kernel_size=n.any(1, 2, 3), **options), x)


def pooling(n: Net) -> None:
    x = n.pick(3, 4, 5)
    name = f"{n.any('Max', 'Average')}Pooling{x.rank - 2}D"
    if n.maybe(0.4):
        options = n.some(strides=(1, 2), padding=("same",)) | layout(n)
        return n.call(n.make(name, n.any(2, 3), **options), x)
    given = {"mask": n.mask(x.shape[:2])} if name == "AveragePooling1D" and n.maybe(0.2) else {}
    n.call(n.make("Global" + name, **n.some(keepdims=BOTH), **layout(n)), x, False, **given)


def movement(n: Net) -> None:
    x = n.pick(2, 3, 4, 5)
    axes = x.rank - 2
    blend = n.some(interpolation=("nearest", "bilinear"))
    name, arguments, options = n.any(
        ("Flatten", [], layout(n)),
        ("Reshape", [n.any((-1,), (x.shape[1], -1), (-1, 1, x.shape[-1]))], {}),
        ("Permute", [n.rng.sample(range(1, x.rank), x.rank - 1)], {}),
        ("RepeatVector", [5], {}),
        (f"ZeroPadding{axes}D", [n.any(1, (0, 1), ((1, 0), (2, 1)))], layout(n)),
        (f"Cropping{axes}D", [n.any(1, (0, 1), ((1, 0), (0, 1)))], layout(n)),
        (f"UpSampling{axes}D", [n.any(2, (1, 3))], blend if axes == 2 else {}),
        ("Resizing", n.new_size(x), blend | n.some(crop_to_aspect_ratio=BOTH)),
        ("CenterCrop", [n.any(2, 3, 7), n.any(2, 3)], {}),
    )
    if name in ("Resizing", "CenterCrop") and x.rank != 4:
        raise Unfit
    n.call(n.make(name, *arguments, **options), x)


def recurrent_layer(n: Net, kind: str, **options: Any) -> Any:
    cell = n.some(use_bias=BOTH, activation=("tanh", "relu", "softsign"))
    if kind != "SimpleRNN":
        cell |= n.some(recurrent_activation=("hard_sigmoid",))
    if kind == "GRU":
        cell["reset_after"] = n.maybe() and n.dialect != "tfjs"
    if n.maybe(0.2):
        return n.make("RNN", n.make(kind + "Cell", 3, **cell), **options)
    return n.make(kind, 3, **cell, **options)


def recurrent(n: Net) -> None:
    x, kind = n.pick(3), n.any("SimpleRNN", "GRU", "LSTM")
    options = n.some(go_backwards=BOTH, return_state=BOTH, zero_output_for_mask=BOTH, unroll=BOTH)
    layer = recurrent_layer(n, kind, return_sequences=n.maybe(0.7), **options)
    states = 1 + (kind == "LSTM")
    if n.maybe(0.3):
        layer = n.make("Bidirectional", layer, n.any("concat", "sum", "mul", "ave", None))
        states *= 2
    given: dict[str, Flow | list[Flow]] = {}
    if n.maybe(0.25):
        given["initial_state"] = [n.pick(2, like=(1, 3), dtype="float") for _ in range(states)]
    if n.maybe(0.15):
        given["mask"] = n.mask(x.shape[:2])
    n.call(layer, x, False, **given)


def multi_head(n: Net) -> None:
    query, value = n.pick(3, dtype="float"), n.pick(3, dtype="float")
    options = n.some(use_bias=BOTH, dropout=(0.0, 0.1))
    if n.maybe(0.3):
        layer = n.make("GroupQueryAttention", 2, 2, n.any(1, 2), **options)
    else:
        layer = n.make("MultiHeadAttention", 2, 2, **options, **n.some(value_dim=(3,)))
    given = n.some(use_causal_mask=BOTH, return_attention_scores=BOTH)
    if n.maybe(0.3):
        given["key"] = n.pick(3, like=value.shape[:2])
    if n.maybe(0.2):
        given["attention_mask"] = n.mask((1, query.shape[1], value.shape[1]))
    if n.maybe(0.1):
        given[n.any("query_mask", "value_mask", "key_mask")] = n.mask(value.shape[:2])
    n.call(layer, query, value=value, **given)


def attention(n: Net) -> None:
    xs = [n.pick(3) for _ in range(n.any(2, 3))]
    name, options = n.any(("AdditiveAttention", {}), ("Attention", n.some(score_mode=("concat",))))
    given = n.some(use_causal_mask=BOTH, return_attention_scores=BOTH)
    n.call(n.make(name, **options, **n.some(use_scale=BOTH)), xs, **given)


def nested(n: Net) -> None:
    xs = [n.pick() for _ in range(n.any(1, 1, 2))]
    inner = n.inner([x.value for x in xs], all(x.is_exact for x in xs))
    inner.grow(n.any(1, 2, 3))
    n.call(inner.model(inner.outputs()), xs[0] if len(xs) == 1 else xs)


def sequential(n: Net) -> None:
    x = n.pick()
    inner = n.inner([x.value], x.is_exact)
    for _ in range(n.any(1, 2, 3)):
        inner.grow(1)
        del inner.flows[:-1]
    layers = [layer for layer, _ in inner.shared]
    if not layers or len(set(layers)) < len(layers):  # Keras 3 saves a repeated layer only once.
        raise Unfit
    n.call(n.keras.Sequential(layers), x)


def time_distributed(n: Net) -> None:
    x = n.pick(3, 4, 5)
    inner = n.inner([x.value[:, 0]], x.is_exact)
    inner.grow(n.any(1, 1, 2))
    layer = inner.shared[0][0] if n.maybe(0.7) else inner.model(inner.outputs()[-1:])
    n.call(n.make("TimeDistributed", layer), x)


def again(n: Net) -> None:
    layer, first = n.any(*n.shared)
    if "embedding" in layer.name or not first.dtype.startswith("float"):
        raise Unfit
    n.call(layer, n.pick(first.rank, like=first.shape, exact=first.is_exact))


MASKERS: list[Recipe] = [masking, embedding]
IN_TFJS: list[Recipe] = [
    *MASKERS,
    *(dense, activation, softmax, idle, merge, merge, normalization, convolution, pooling),
    *(movement, recurrent, recurrent, nested, sequential, time_distributed, again),
]
LAYERS: list[Recipe] = [*IN_TFJS, multi_head, attention]
