"""A random Keras model in the making. Every step is tried on real values before it is kept."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
NOT_IN_TFJS = (
    "(Unit|Group|)Normalization|ActivityRegularization|Subtract|Identity|Random.*|Conv1DTranspose|"
    "(Cropping|ZeroPadding|UpSampling|DepthwiseConv|SeparableConv)[13]D|Global.*3D|"
    "SpatialDropout[23]D|causal|exponential|leaky_relu|hard_silu|hard_tanh|log_sigmoid"
)


@dataclass
class Flow:
    """A symbolic tensor, and its value for the first sample."""

    symbol: Any
    value: Any
    is_exact: bool  # no rounding went into it, so a comparison of it has one right answer
    origin: str
    is_read: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return str(self.value.dtype.name)


class Unfit(Exception):
    """The step does not suit the tensors at hand."""


class Net:
    def __init__(self, keras: Any, dialect: str, rng: random.Random, recipes: list[Recipe]) -> None:
        self.keras, self.dialect, self.rng, self.recipes = keras, dialect, rng, recipes
        self.numbers = np.random.default_rng(rng.getrandbits(32))
        self.flows: list[Flow] = []
        self.inputs: list[Flow] = []
        self.log: list[str] = []
        self.shared: list[tuple[Any, Flow]] = []
        self.depth = 0

    def any(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def maybe(self, chance: float = 0.5) -> bool:
        return self.rng.random() < chance

    def some(self, **choices: Sequence[Any]) -> dict[str, Any]:
        """About half of these keywords, each with one of its values."""
        return {key: self.any(*values) for key, values in choices.items() if self.maybe()}

    def axis(self, x: Flow, first: int = 1) -> int:
        if x.rank <= first:
            raise Unfit
        return self.rng.randrange(first, x.rank) - self.any(0, x.rank)

    def new_size(self, x: Flow) -> list[int]:
        """Integers are doubled, since other weights are not exact and so round ties either way."""
        if x.dtype == "float32":
            return [self.any(2, 7), self.any(3, 5)]
        return [2 * size for size in x.shape[1:3]]

    def values(self, shape: Sequence[int], dtype: str) -> np.ndarray:
        """With ties, and with whole steps of zeros for masks to find."""
        if dtype == "float32":
            x = self.numbers.integers(-10, 11, shape) / 4
        elif dtype in ("uint8", "int8") and self.maybe():
            x = self.numbers.integers(0, 256, shape)
        else:
            x = self.numbers.integers(0, 2 if dtype == "bool" else 7, shape)
        if len(shape) > 1 and shape[1] > 2:
            x[:, self.rng.sample(range(shape[1]), 2 if shape[1] > 3 else 1)] = 0
        return x.astype(dtype)

    def add_input(self, value: Any, is_exact: bool = True, batch: int | None = None) -> Flow:
        symbol = self.keras.Input(tuple(value.shape[1:]), batch_size=batch, dtype=value.dtype.name)
        flow = Flow(symbol, tf.convert_to_tensor(value), is_exact, "input")
        self.inputs.append(flow)
        self.flows.append(flow)
        return flow

    def pick(self, *ranks: int, exact: bool = False, dtype: str = "", like: Any = None) -> Flow:
        """Late tensors are likelier, and so are those with a mask."""
        fit = [
            x
            for x in self.flows
            if x.rank in (ranks or range(1, 6))
            and (x.is_exact or not exact)
            and dtype in x.dtype
            and (like is None or x.shape[: len(like)] == tuple(like))
        ]
        if not fit:
            raise Unfit
        masked = [getattr(x.value, "_keras_mask", None) is not None for x in fit]
        return self.rng.choices(fit, [(2 + i) * (1 + 2 * m) for i, m in enumerate(masked)])[0]

    def mask(self, shape: Sequence[int]) -> Flow:
        """A new input to pass as a mask."""
        if self.depth or self.dialect == "tfjs":
            raise Unfit
        dtype = self.any("bool", "bool", "float32", "int32")
        return self.add_input(self.numbers.choice([0, 1, 1], shape).astype(dtype))

    def make(self, name: str, *arguments: Any, **options: Any) -> Any:
        if not hasattr(self.keras.layers, name):
            raise Unfit
        words = [name, *map(str, options.values())]
        if self.dialect == "tfjs" and any(re.fullmatch(NOT_IN_TFJS, word) for word in words):
            raise Unfit
        if self.maybe(0.03):
            options["dtype"] = self.any("int32", "int64", "float32")
        return getattr(self.keras.layers, name)(*arguments, **options)

    def call(self, layer: Any, x: Flow | list[Flow], exact: bool = False, **keywords: Any) -> None:
        """Keywords may hold flows."""
        if self.maybe(0.1) and self.dialect != "tfjs":
            keywords["training"] = self.any(False, False, True)
        nest = [x, keywords]
        flat = tf.nest.flatten(nest)

        def function(*tensors: Any) -> Any:
            rest = iter(tensors)
            filled = [next(rest) if isinstance(item, Flow) else item for item in flat]
            first, others = tf.nest.pack_sequence_as(nest, filled)
            if tf.is_tensor(tensors[0]) and not hasattr(tensors[0], "_keras_history"):
                self.scramble(layer)
                others.pop("training", None)
            return layer(first, **others)

        flows = [item for item in flat if isinstance(item, Flow)]
        self.apply(f"{layer.name}{list(keywords) or ''}", function, *flows, exact=exact)
        if isinstance(x, Flow) and not keywords:
            self.shared.append((layer, x))

    def scramble(self, layer: Any) -> None:
        if any(layer is known for known, _ in self.shared) or isinstance(layer, self.keras.Model):
            return
        for weight in layer.weights:
            low = 0.3 if "variance" in weight.name else -0.7
            weight.assign(tf.cast(self.numbers.uniform(low, 0.7, weight.shape), weight.dtype))

    def apply(self, name: str, function: Any, *xs: Flow, exact: bool = False) -> None:
        symbols = tf.nest.flatten(function(*(x.symbol for x in xs)))
        values = tf.nest.flatten(function(*(x.value for x in xs)))
        for symbol, value in zip(symbols, values, strict=True):
            array = value.numpy()
            declared = tuple(symbol.shape)
            if len(declared) != array.ndim or not 0 < array.size < 1500 or array.ndim > 5:
                raise Unfit
            if any(size not in (None, real) for size, real in zip(declared, array.shape)):
                raise Unfit
            if not (abs(array.astype(float)) < 1e5).all() or array.dtype in ("f2", "f8"):
                raise Unfit
        reads = ", ".join(f"{x.origin}:{x.dtype}{list(x.shape)}" for x in xs)
        self.log.append(f"{'  ' * self.depth}{name}({reads})")
        exact = exact and all(x.is_exact for x in xs)
        for x in xs:
            x.is_read = True
        for symbol, value in zip(symbols, values):
            self.flows.append(Flow(symbol, value, exact or not value.dtype.is_floating, name))

    def grow(self, steps: int) -> None:
        goal = len(self.flows) + steps
        for _ in range(8 * steps):
            if len(self.flows) >= goal:
                break
            try:
                self.any(*self.recipes)(self)
            except Exception:  # The frameworks refuse a step with any kind of exception.
                continue

    def outputs(self) -> list[Flow]:
        made = [x for x in self.flows if x.origin != "input"]
        return [x for x in made if not x.is_read or (not self.depth and self.maybe(0.6))]

    def model(self, outputs: list[Flow]) -> Any:
        inputs, symbols = [x.symbol for x in self.inputs], [x.symbol for x in outputs]
        return self.keras.Model(*(each if each[1:] else each[0] for each in (inputs, symbols)))

    def inner(self, values: list[Any], exact: bool) -> Net:
        """A net for a model inside this one."""
        if self.depth > 1 or (values[1:] and self.dialect == "tfjs"):
            raise Unfit
        net = Net(self.keras, self.dialect, self.rng, self.recipes)
        net.depth, net.log = self.depth + 1, self.log
        for value in values:
            net.add_input(value.numpy(), exact)
        return net


Recipe = Callable[[Net], None]
