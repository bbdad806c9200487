#!/usr/bin/env python3
"""Write seeded random training runs, with what Keras's own fit() gives. Needs both Kerases.

A run is a small model with a random recipe, in one archive; check_runs.py repeats it with ingot.
Seven samples in batches of three make every third batch a smaller one.
"""

import argparse
import io
import json
import logging
import random
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

SAMPLES, BATCH, EPOCHS = 7, 3, 3
STEPS, TOKENS, CLASSES = 4, 9, 3
REFUSALS = ValueError, TypeError, KeyError, AttributeError, RuntimeError, tf.errors.OpError


def npy(array: Any) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write_archive(path: Path, members: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 9)


def write_run(path: Path, k: Any, model: Any, ending: str, x: Any, y: Any, **facts: Any) -> None:
    """`x` and `y` are as fit() takes them. `facts` go into run.json."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "model" + ending)
        model.save(saved)
        members = {saved.name: saved.read_bytes()}
    losses = model.fit(x, y, BATCH, EPOCHS, verbose=0, shuffle=False).history["loss"]
    if not np.isfinite(losses).all():
        raise ValueError("the loss is not finite")
    for i, array in enumerate(keras.tree.flatten(model(x, training=False))):
        members[f"after{i or ''}.npy"] = npy(array)
    for stem, arrays in ("x", x), ("y", y):
        members.update({f"{stem}{i}.npy": npy(a) for i, a in enumerate(keras.tree.flatten(arrays))})
    run = {"oracle": f"{k.__name__} {k.__version__}", "batch": BATCH, "losses": losses, **facts}
    write_archive(path, {**members, "run.json": json.dumps(run).encode()})


class Recipe:
    """Makes each choice by the seed or, if some are given, takes those and the plainest others."""

    def __init__(self, seed: int, given: dict[str, Any] | None = None) -> None:
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.given = given
        self.choices: dict[str, Any] = {}
        self.excuses: list[str] = []  # a refusal must have one of these words
        self.dialect = self.pick("dialect", "keras3", "keras3", "keras2", "legacy")
        self.k = keras if self.dialect == "keras3" else tf_keras
        self.ending = self.pick("ending", ".keras", ".h5")
        self.k.utils.set_random_seed(seed)

    def pick(self, name: str, *options: Any) -> Any:
        drawn = self.random.choice(options)
        self.choices[name] = drawn if self.given is None else self.given.get(name, options[0])
        return self.choices[name]

    def rarely(self, name: str, odds: int, *options: Any) -> Any:
        return self.pick(name, *[None] * (odds - 1) * len(options), *options)

    def own(self, what: str, built_in: Any) -> Any:
        """Rarely, a user's class or function of the same name."""
        kind = self.rarely(f"own {what}", 40, "registered", "plain")
        # Of what is not registered, a file has only the name, unless it is a class in a .keras.
        is_told = self.ending == ".keras" and isinstance(built_in, type)
        if not kind or (kind == "plain" and not is_told):
            return built_in
        if isinstance(built_in, type):
            twin: Any = type(built_in.__name__, (built_in,), {"__module__": "mine"})
        else:

            def twin(y: Any, p: Any) -> Any:
                return 2 * built_in(y, p)

            twin.__name__ = built_in.__name__
        self.choices["must refuse"] = True
        self.excuses.append(built_in.__name__)
        if kind == "registered":
            self.k.saving.register_keras_serializable("Mine")(twin)
        return twin

    def penalties(self, name: str, role: str) -> dict[str, Any]:
        options = {}
        kind = self.rarely(f"{name} regulariser", 5, "L1", "L2", "L1L2")
        if kind:
            factors = [0.02, 0.03][: len(kind) // 2]
            made = self.own("regulariser", getattr(self.k.regularizers, kind))(*factors)
            options[f"{role}_regularizer"] = made
        if kind := self.rarely(f"{name} constraint", 50, "NonNeg", "MaxNorm"):
            options[f"{role}_constraint"] = getattr(self.k.constraints, kind)()
            self.excuses.append("constraint")
        return options

    def hidden(self, x: Any) -> Any:
        k, L = self.k, self.k.layers
        first = L.Dense(3, "tanh", **self.penalties("hidden", "kernel"))
        second = self.pick("second", "Dense", "Dense", "BatchNormalization", "LayerNormalization")
        layers = [first, L.Dense(3, "elu") if second == "Dense" else getattr(L, second)()]
        frozen = self.rarely("frozen", 2, "layer", "second", "model", "model but one")
        first.trainable, layers[1].trainable = frozen != "layer", frozen != "second"
        if not (frozen or "").startswith("model") and not self.rarely("nested", 4, True):
            return layers[1](first(x))
        start = k.Input(x.shape[1:])
        # Keras 2 does not save whether a Sequential is trainable.
        is_told = k is keras or frozen != "model but one"
        if is_told and self.pick("sequential", True, False):
            inner = k.Sequential([start, *layers])
        else:
            inner = k.Model(start, layers[1](first(start)))
        if (frozen or "").startswith("model"):
            inner.trainable = False
            first.trainable = frozen == "model but one"
        return inner(x)

    def body(self) -> tuple[Any, Any, Any]:
        """The input, its data, and a sequence of features."""
        k, L = self.k, self.k.layers
        kind = self.pick("input", "numbers", "numbers", "tokens", "tokens", "tokens twice")
        if kind == "numbers":
            x = k.Input((STEPS, 2))
            return x, self.numbers.uniform(-1, 1, (SAMPLES, STEPS, 2)).astype("f4"), self.hidden(x)
        x = k.Input((STEPS,), dtype="int32")
        start = k.initializers.RandomUniform(-1, 1)
        table = L.Embedding(TOKENS, 3, start, **self.penalties("table", "embeddings"))
        y = table(x) if kind == "tokens" else L.Multiply()([table(x), L.Dense(3)(table(x))])
        return x, self.numbers.integers(0, TOKENS, (SAMPLES, STEPS)).astype("i4"), self.hidden(y)

    def head(self, x: Any, name: str) -> Any:
        k, L = self.k, self.k.layers
        if self.pick(f"{name} pooled", True, False):
            x = L.GlobalAveragePooling1D()(x)
        activation = self.pick(f"{name} activation", "softmax", "sigmoid", "linear", "softplus")
        place = self.pick(f"{name} place", "dense", "dense", "layer", "function", "time", "axis")
        after = self.rarely(f"{name} after", 2, "reshape", "linear", "identity", "dropout", "model")
        # Large logits reach the clipping of probabilities.
        low = self.pick(f"{name} bias", 0.3, 0.3, 0.3, -20.0)
        last = None if after else name
        if place == "time" and len(x.shape) == 3:
            dense = L.Dense(CLASSES, activation)
            y = L.TimeDistributed(dense, name=last)(x)
        elif place in ("dense", "time") or after == "model":
            dense = L.Dense(CLASSES, activation, name=last)
            inner = k.Input(x.shape[1:])
            y = k.Model(inner, dense(inner), name=name)(x) if after == "model" else dense(x)
        else:
            dense = L.Dense(CLASSES)
            if activation == "softmax" and place != "function":
                y = L.Softmax(1 if place == "axis" else -1, name=last)(dense(x))
            elif place == "function" and after and activation in ("softmax", "sigmoid"):
                y = getattr(keras.ops if k is keras else tf.nn, activation)(dense(x))
            else:
                y = L.Activation(activation, name=last)(dense(x))
        dense.bias.assign([0.5, 0.4, low])
        if after == "reshape":
            return L.Reshape(y.shape[1:], name=name)(y)
        if after == "dropout":
            return L.Dropout(0.0, name=name)(y)
        if after == "identity":
            return L.Identity(name=name)(y)
        return L.Activation("linear", name=name)(y) if after == "linear" else y

    def loss(self, name: str, shape: tuple[int, ...]) -> tuple[Any, Any]:
        """A loss, and its targets."""
        spellings = {
            "categorical": ["categorical_crossentropy", "CategoricalCrossentropy"],
            "sparse": ["sparse_categorical_crossentropy", "SparseCategoricalCrossentropy"],
            "binary": ["binary_crossentropy", "bce", "BCE", "BinaryCrossentropy"],
            "squared": ["mean_squared_error", "mse", "MSE", "MeanSquaredError"],
            "absolute": ["mean_absolute_error", "mae", "MAE", "MeanAbsoluteError"],
        }
        kind = self.pick(f"{name} loss", *spellings, "categorical", "sparse", "binary")
        names, form = spellings[kind], self.pick(f"{name} form", "text", "class", "function")
        labels = self.numbers.integers(0, CLASSES, (SAMPLES, *shape[1:-1])).astype("i4")
        targets = labels if kind == "sparse" else np.eye(CLASSES, dtype="f4")[labels]
        if kind != "sparse" and self.rarely(f"{name} soft targets", 3, True):
            targets = self.numbers.uniform(0, 1, targets.shape).astype("f4")
        if form == "text":
            return self.pick(f"{name} spelling", *names), targets
        if form == "function":
            return self.own("loss", getattr(self.k.losses, names[0])), targets
        options = {}
        if "entropy" in names[0]:
            options["from_logits"] = self.pick(f"{name} from_logits", False, True)
        if kind in ("categorical", "binary"):
            options["label_smoothing"] = self.pick(f"{name} smoothing", 0.0, 0.2)
            options["axis"] = self.pick(f"{name} axis", -1, -1, -1, len(shape) - 1, 1)
            # Among several outputs, a loss may be paired with one of another rank.
            last = len(shape) - 1 if self.choices["outputs"] == name else -1
            self.excuses += ["axis"] * (options["axis"] not in (-1, last))
        if kind == "sparse" and self.rarely(f"{name} ignore_class", 12, True):
            options["ignore_class"] = 0
            self.excuses.append("ignore_class")
        if how := self.rarely(f"{name} reduction", 8, "sum", "none", "None", "mean"):
            means = "mean_with_sample_weight" if self.k is keras else "sum_over_batch_size"
            options["reduction"] = {"None": None, "mean": means}.get(how, how)
            self.excuses += ["reduction"] * (how != "mean")
        return self.own("loss", getattr(self.k.losses, names[-1]))(**options), targets

    def optimizer(self) -> Any:
        is_legacy = self.dialect == "legacy"
        kind = self.pick("optimiser", "SGD", "Adam", "RMSprop", "SGD" if is_legacy else "AdamW")
        rate: Any = 0.1 if kind == "SGD" else 0.02
        options: dict[str, Any] = {}
        if kind != "SGD":
            options["epsilon"] = self.pick("epsilon", 1e-4, 1e-3, 1e-2)
        if kind.startswith("Adam"):
            options["beta_1"], options["beta_2"] = self.pick("betas", (0.9, 0.999), (0.5, 0.6))
            options["amsgrad"] = self.pick("amsgrad", False, True)
        else:
            options["momentum"] = self.pick("momentum", 0.0, 0.7)
            switch = "nesterov" if kind == "SGD" else "centered"
            options[switch] = self.pick(switch, False, True)
        if kind == "RMSprop":
            options["rho"] = self.pick("rho", 0.9, 0.8)
        if self.rarely("decay", 3, True):
            options["decay" if is_legacy else "weight_decay"] = 0.3
        limits = {"clipvalue": 0.01, "clipnorm": 0.03, "global_clipnorm": 0.08}
        pairs = [] if self.k is keras else ["clipvalue clipnorm", "clipvalue global_clipnorm"]
        for key in (self.rarely("clipping", 2, *limits, *pairs) or "").split():
            options[key] = limits[key]
        if schedule := self.rarely("schedule", 4, "smooth", "staircase"):
            decay = self.own("schedule", self.k.optimizers.schedules.ExponentialDecay)
            rate = decay(rate, 2, 0.7, schedule == "staircase")
        others = {"use_ema": True, "gradient_accumulation_steps": 2, "loss_scale_factor": 8.0}
        if not is_legacy and (key := self.rarely("setting", 15, *others)):
            options[key] = others[key]
            self.excuses += [key] * (key != "loss_scale_factor")
        module = self.k.optimizers.legacy if is_legacy else self.k.optimizers
        return self.own("optimiser", getattr(module, kind))(rate, **options)

    def arrange(self, what: str, values: list[Any], names: list[str], keys: list[str]) -> Any:
        """One value for each output, in one of the ways that compile() takes them."""
        form = self.pick(what, "list", "tuple", "names", "keys", "keys", "one")
        if form == "one":
            return values[0]
        gap = self.rarely(f"{what} gap", 4, "none", "absent") if len(values) > 1 else None
        if gap:
            values = [None, *values[1:]]
        if form in ("list", "tuple"):
            return values if form == "list" else tuple(values)
        pairs = list(zip(names if form == "names" else keys, values))
        return dict(pairs[gap == "absent" :])

    def write(self, path: Path) -> None:
        x, data, features = self.body()
        names = list(self.pick("outputs", "b", "b", "ba", "ab", "cab"))
        outputs = [self.head(features, name) for name in names]
        pairs = [self.loss(name, y.shape) for name, y in zip(names, outputs)]
        losses, targets = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        keys = self.rarely("dictionary", 2, names, list("zyx"), list("ABC"))
        weights = None
        if self.pick("weighted", False, True):
            weights = self.arrange("weights", [0.3, 1.5, 0.7][: len(names)], names, keys or names)
        loss = self.arrange("losses", losses, names, keys or names)
        if keys and self.choices["losses"] == "names":
            self.excuses.append("no output a loss")
        # Where a loss wants rows, Keras would broadcast class numbers.
        if self.choices["losses"] == "one" and targets[0].dtype == "f4":
            targets = [t if t.dtype == "f4" else np.eye(CLASSES, dtype="f4")[t] for t in targets]
        results, y = (
            dict(zip(keys, items)) if keys else items if len(names) > 1 else items[0]
            for items in (outputs, targets)
        )
        model = self.k.Model(x, results)
        model.compile(self.optimizer(), loss, loss_weights=weights)
        write_run(path, self.k, model, self.ending, data, y, **self.facts())

    def facts(self) -> dict[str, Any]:
        choices = {name: choice for name, choice in self.choices.items() if choice is not None}
        must_refuse = choices.pop("must refuse", False)
        return {"choices": choices, "excuses": self.excuses, "must_refuse": must_refuse}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            Recipe(seed).write(arguments.folder / f"{seed}.zip")
        except REFUSALS as error:
            cause = str(error).strip().splitlines()[-1]
            print(f"{seed}: Keras refuses it: {cause[:150]}", flush=True)


if __name__ == "__main__":
    main()
