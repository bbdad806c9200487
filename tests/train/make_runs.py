#!/usr/bin/env python3
"""Write tests/train/runs and recipes: small models, and what the frameworks' fit() gives.

Needs both Kerases, tools/ on PYTHONPATH, and tfjs on NODE_PATH. Each run is one archive of the
model, the data, and run.json. version-1.checkpoint belongs to batch-statistics-keras2.zip.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tf_keras
from random_recipes import SAMPLES, Recipe, write_archive, write_run

HERE = Path(__file__).parent
Run = tuple[Any, list[np.ndarray], list[np.ndarray]]
rng = np.random.default_rng(0)


def noise(*shape: int) -> np.ndarray:
    return rng.uniform(-1, 1, (SAMPLES, *shape)).astype("f4")


def classes(count: int, *shape: int) -> np.ndarray:
    return rng.integers(0, count, (SAMPLES, *shape)).astype("i4")


def batch_statistics(k: Any) -> Run:
    L = k.layers
    model = k.Sequential(
        [
            k.Input((6, 6, 2)),
            L.Conv2D(4, 3, 2, "same", use_bias=False, kernel_regularizer=k.regularizers.L2(0.01)),
            L.BatchNormalization(momentum=0.8),
            L.ReLU(6.0),
            L.SeparableConv2D(4, 2, depth_multiplier=2, activation="swish"),
            L.BatchNormalization(trainable=False),
            L.AveragePooling2D(2, 1, "same"),
            L.Flatten(),
            L.Dense(3, "softmax", bias_regularizer=k.regularizers.L1L2(0.01, 0.02)),
        ]
    )
    model.compile(k.optimizers.SGD(0.05, 0.9, True), "sparse_categorical_crossentropy")
    return model, [noise(6, 6, 2)], [classes(3)]


def called_for_inference(k: Any) -> Run:
    L = k.layers
    layers = [L.Conv1D(4, 3, use_bias=False), L.BatchNormalization(), L.PReLU(shared_axes=[1])]
    backbone = k.Sequential([k.Input((8, 2)), *layers, L.MaxPooling1D()])
    x = k.Input((8, 2))
    frozen = L.Conv1D(3, 2, trainable=False, kernel_regularizer="l2")(backbone(x, training=False))
    model = k.Model(x, L.Dense(3)(L.GlobalMaxPooling1D()(frozen)))
    rate = k.optimizers.schedules.ExponentialDecay(0.02, 4, 0.5)
    loss = k.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    model.compile(k.optimizers.AdamW(rate, 0.1, global_clipnorm=0.5), loss)
    return model, [noise(8, 2)], [np.eye(3, dtype="f4")[classes(3)]]


def recurrent(k: Any) -> Run:
    L = k.layers
    tokens = k.Input((5,), dtype="int32")
    x = L.Bidirectional(L.LSTM(3, return_sequences=True))(L.Embedding(6, 3, mask_zero=True)(tokens))
    model = k.Model(tokens, L.Dense(1, "sigmoid")(L.GRU(3)(x)))
    model.compile(k.optimizers.RMSprop(0.01, momentum=0.5, centered=True), "binary_crossentropy")
    return model, [classes(6, 5)], [classes(2).astype("f4")]


def attention(k: Any) -> Run:
    L = k.layers
    x, extra = k.Input((4, 4)), k.Input((2,))
    y = L.LayerNormalization()(L.Add()([x, L.MultiHeadAttention(2, 2, use_bias=False)(x, x)]))
    pooled = L.Concatenate()([L.GlobalAveragePooling1D()(y), extra])
    outputs = [L.Dense(3, "softmax", name="tags")(y), L.Dense(2, "gelu", name="size")(pooled)]
    model = k.Model([x, extra], outputs)
    optimizer = k.optimizers.Adam(0.01, amsgrad=True, clipnorm=0.3)
    model.compile(optimizer, ["sparse_categorical_crossentropy", "mae"], loss_weights=[1.0, 0.5])
    return model, [noise(4, 4), noise(2)], [classes(3, 4), noise(2)]


def autoencoder(k: Any) -> Run:
    L = k.layers
    layers = [L.Conv2D(4, 3, 2, "same", groups=2), L.GroupNormalization(2), L.LeakyReLU()]
    layers += [L.MaxPooling2D(), L.UpSampling2D(interpolation="bilinear")]
    model = k.Sequential([k.Input((8, 8, 2)), *layers, L.Conv2DTranspose(2, 3, 2, "same")])
    optimizers = k.optimizers.legacy if k is tf_keras else k.optimizers
    model.compile(optimizers.RMSprop(0.01, epsilon=1e-3, clipvalue=0.05), "mse")
    x = noise(8, 8, 2)
    return model, [x], [x]


KERAS_2, LEGACY = {"dialect": "keras2"}, {"dialect": "legacy"}
TOKENS, TWO = {"input": "tokens"}, {"outputs": "ba", "a loss": "squared"}
KEYED = {**TWO, "dictionary": list("yz"), "losses": "keys"}
CLIPPED = {"b activation": "softplus", "b bias": -20.0}

# Choices of tools/random_recipes.py.
RECIPES: dict[str, dict[str, Any]] = {
    "sigmoid-categorical": {"b activation": "sigmoid"},
    "softmax-binary": {**KERAS_2, "b loss": "binary", "b spelling": "bce"},
    "logits-lost-in-a-reshape": {"b activation": "sigmoid", "b after": "reshape"},
    "logits-kept-by-a-model": {"b activation": "sigmoid", "b after": "model"},
    "targets-of-any-sum": {"b soft targets": True},
    "sparse-linear": {"b activation": "linear", "b loss": "sparse"},
    "binary-clipped-keras2": {**KERAS_2, **CLIPPED, "b loss": "binary"},
    "binary-clipped-keras3": {**CLIPPED, "b loss": "binary"},
    "weights-by-layer": {**KEYED, "weighted": True, "weights": "names"},
    "weights-by-key-keras2": {**KERAS_2, **KEYED, "weighted": True, "weights": "keys"},
    "losses-by-layer-h5": {**KERAS_2, **KEYED, "ending": ".h5", "losses": "names"},
    "output-without-loss": {**KERAS_2, **TWO, "losses": "names", "losses gap": "absent"},
    "no-decay-without-loss": {**KEYED, "losses gap": "none", "decay": True},
    "unfrozen-in-a-frozen-model": {"frozen": "model but one"},
    "frozen-with-its-model": {**KERAS_2, "frozen": "model but one"},
    "legacy-clips-twice": {**LEGACY, "clipping": "clipvalue clipnorm"},
    "keras2-clips-once": {**KERAS_2, "clipping": "clipvalue clipnorm"},
    "slices-squared": {"input": "tokens twice", "optimiser": "Adam"},
    "slices-clipped": {**KERAS_2, **TOKENS, "clipping": "clipnorm"},
    "slices-made-dense": {**TOKENS, "optimiser": "Adam", "table regulariser": "L2"},
    "unread-rows-stay": {**LEGACY, **TOKENS, "momentum": 0.7},
    "own-loss-function": {"b form": "function", "own loss": "registered"},
    "own-loss-class": {"b form": "class", "own loss": "plain"},
    "own-optimiser": {**KERAS_2, "own optimiser": "plain"},
    "own-regulariser": {"hidden regulariser": "L2", "own regulariser": "plain"},
}
TFJS_SEEDS = 0, 1, 3, 5, 10, 13  # chosen for unlike losses and optimisers


def main() -> None:
    makers = [batch_statistics, called_for_inference, recurrent, attention, autoencoder]
    for index, make in enumerate(makers):
        for k, ending in (tf_keras, ".h5"), (keras, ".keras" if index else ".h5"):
            k.utils.set_random_seed(1)
            model, *data = make(k)
            x, y = (arrays if len(arrays) > 1 else arrays[0] for arrays in data)
            name = f"{make.__name__.replace('_', '-')}-keras{k.__version__[0]}.zip"
            write_run(HERE / "runs" / name, k, model, ending, x, y)
    for name, choices in RECIPES.items():
        Recipe(1, choices).write(HERE / f"recipes/{name}.zip")
    with tempfile.TemporaryDirectory() as scratch:
        writer = HERE.parents[1] / "tools/random_recipes.mjs"
        subprocess.run([writer, scratch, "0", str(max(TFJS_SEEDS) + 1)], check=True)
        for run in (Path(scratch, str(seed)) for seed in TFJS_SEEDS):
            members = {path.name: path.read_bytes() for path in sorted(run.iterdir())}
            write_archive(HERE / f"recipes/tfjs-{run.name}.zip", members)


if __name__ == "__main__":
    main()
