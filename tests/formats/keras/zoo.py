"""Models as users write them, and models that reach every layer. `k` is Keras 2 or Keras 3."""

from typing import Any

import numpy as np
import tensorflow as tf


def is_keras3(k: Any) -> bool:
    return bool(k.__version__.startswith("3"))


def squeeze_excite(k: Any) -> Any:
    L = k.layers
    image = k.Input((12, 10, 3), name="image")
    x = L.Rescaling(1 / 127.5, -1)(image)
    x = L.RandomFlip()(x)
    x = L.Activation("swish")(L.BatchNormalization()(L.Conv2D(8, 3, 2, "same", use_bias=False)(x)))
    y = L.ReLU(6.0)(L.BatchNormalization()(L.DepthwiseConv2D(3, padding="same")(x)))
    gate = L.Dense(2, activation="relu")(L.GlobalAveragePooling2D()(y))
    gate = L.Reshape((1, 1, 8))(L.Dense(8, activation="hard_sigmoid")(gate))
    x = L.Add()([x, L.Conv2D(8, 1)(L.Multiply()([y, gate]))])
    x = L.Dropout(0.2)(L.GlobalMaxPooling2D()(L.SpatialDropout2D(0.1)(x)))
    return k.Model(image, L.Dense(3, activation="softmax", name="classes")(x))


def autoencoder(k: Any) -> Any:
    L = k.layers
    encoder = k.Sequential(
        [
            k.Input((12, 12, 1)),
            L.Conv2D(4, 3, 2, "same"),
            L.BatchNormalization(trainable=False),
            L.LeakyReLU(),
            L.Conv2D(4, 3, padding="same", activation="relu"),
            L.BatchNormalization(),
            L.MaxPooling2D(),
            L.Flatten(),
            L.Dense(5),
        ],
        name="encoder",
    )
    decoder = k.Sequential(
        [
            k.Input((5,)),
            L.Dense(36, activation="elu"),
            L.Reshape((3, 3, 4)),
            L.Conv2DTranspose(3, 3, 2, "same", activation="relu"),
            L.UpSampling2D(),
            L.Conv2D(1, 3, padding="same", activation="sigmoid"),
        ],
        name="decoder",
    )
    image = k.Input((12, 12, 1))
    return k.Model(image, decoder(encoder(image)))


def crnn(k: Any) -> Any:
    L = k.layers
    return k.Sequential(
        [
            k.Input((12, 8, 1)),
            L.Conv2D(3, 3, padding="same", activation="relu"),
            L.MaxPooling2D((2, 4)),
            L.Reshape((6, -1)),
            L.Bidirectional(L.LSTM(4, return_sequences=True)),
            L.GRU(5, return_sequences=True),
            L.TimeDistributed(L.Dense(4, activation="softmax")),
        ]
    )


def spatial(k: Any) -> Any:
    L = k.layers
    volume, image, signal = k.Input((5, 6, 4, 2)), k.Input((7, 8, 4)), k.Input((11, 4))
    frames = k.Sequential([k.Input((6, 4, 2)), L.Conv2D(2, 2), L.BatchNormalization(), L.Flatten()])
    outputs = [
        L.Conv3D(3, (2, 3, 2), (2, 1, 2), "same")(volume),
        L.Conv3DTranspose(2, (3, 2, 2), 2, "same")(volume),
        L.Conv3DTranspose(2, (2, 2, 1), (3, 1, 1))(volume),
        L.AveragePooling3D(2, padding="same")(L.ZeroPadding3D((1, 0, 1))(volume)),
        L.GlobalAveragePooling3D()(L.MaxPooling3D((3, 2, 1), 2)(L.UpSampling3D()(volume))),
        L.Cropping3D(((1, 0), (0, 2), (1, 1)))(volume),
        L.TimeDistributed(frames)(volume),
        L.Conv2D(6, 3, padding="same", dilation_rate=2, groups=2)(image),
        L.Conv2DTranspose(2, 3, 2, "same", output_padding=0)(image),
        L.Conv2DTranspose(2, 4, 2, "same", output_padding=1)(image),
        L.Conv2DTranspose(2, (1, 2), 3)(image),
        L.Conv2DTranspose(2, 1, 2, "same")(image),
        L.SeparableConv2D(3, 2, 2, "same", depth_multiplier=2)(image),
        L.Resizing(5, 11, "nearest")(image),
        L.Resizing(4, 9, crop_to_aspect_ratio=True)(image),
        L.CenterCrop(4, 5)(image),
        L.CenterCrop(9, 6)(image),
        L.UpSampling2D((3, 2), interpolation="bilinear")(image),
        L.ZeroPadding2D((1, 2))(image),
        L.Conv1D(3, 3, padding="causal", dilation_rate=2)(signal),
        L.Conv1DTranspose(2, 4, 3)(signal),
        L.DepthwiseConv1D(3, 2, "same", depth_multiplier=2)(signal),
        L.AveragePooling1D(4, 3, "same")(signal),
    ]
    return k.Model([volume, image, signal], outputs)


def elementwise(k: Any) -> Any:
    L = k.layers
    x, v = k.Input((3, 4, 6)), k.Input((6,))
    y = L.Rescaling(5.0)(x)
    names = "relu6 selu softsign softplus mish gelu exponential hard_sigmoid tanh".split()
    if is_keras3(k):
        names += "leaky_relu hard_silu log_softmax log_sigmoid hard_tanh tanh_shrink celu".split()
    else:
        names.remove("relu6")
    adapted = L.Normalization()
    adapted.adapt(np.arange(18, dtype="f4").reshape(3, 6) % 5)
    outputs = [
        L.Concatenate()([L.Activation(name)(y if name != "exponential" else x) for name in names]),
        L.ReLU(3.0, 0.1, 0.5)(y),
        L.PReLU(shared_axes=[1])(y),
        L.Softmax(axis=[1, 3])(y),
        L.LayerNormalization(axis=[1, 3])(x),
        L.LayerNormalization(axis=[2, 3], center=False)(x),
        L.BatchNormalization(axis=1, scale=False)(x),
        L.GroupNormalization(3)(x),
        L.UnitNormalization(axis=[1, 2])(x),
        adapted(v),
        L.Normalization(axis=None, mean=2.0, variance=3.0, invert=True)(v),
        L.Average()([x, y, v]),
        L.Dot((3, 1))([x, v]),
        L.EinsumDense("...x,xy->...y", 2, bias_axes="y")(x),
        L.EinsumDense("abcd,cde->abe", (None, 5), "relu", bias_axes="e")(x),
    ]
    if is_keras3(k):
        outputs += [L.RMSNormalization()(x), L.Dense(2, activation=L.LeakyReLU(0.4))(v)]
    return k.Model([x, v], outputs)


def sequences(k: Any) -> Any:
    L = k.layers
    tokens, frames = k.Input((6,), dtype="int32"), k.Input((5, 4))
    words = L.Embedding(10, 4, mask_zero=True)(tokens)
    masked = L.Masking()(L.ReLU(threshold=0.6)(frames))
    encoded, h, c = L.LSTM(4, return_sequences=True, return_state=True)(words)
    both = L.Bidirectional(L.GRU(4, return_state=True, reset_after=False), merge_mode="ave")
    heads = L.MultiHeadAttention(2, 3, value_dim=2, output_shape=5)
    outputs = [
        L.LSTM(4, return_sequences=True)(masked, initial_state=[h, c]),
        L.SimpleRNN(3, go_backwards=True, return_sequences=True, use_bias=False)(words),
        L.RNN(L.GRUCell(3))(masked),
        *both(frames, initial_state=[h, c]),
        *L.Bidirectional(L.SimpleRNN(2, return_sequences=True), merge_mode=None)(words),
        L.GlobalAveragePooling1D()(L.Dense(3)(L.Add()([words, encoded]))),
        L.GRU(2)(L.Concatenate()([words, L.Multiply()([words, encoded])])),
        *heads(frames, words, return_attention_scores=True),
        L.MultiHeadAttention(2, 2)(words, words, use_causal_mask=True),
        L.Attention(use_scale=True)([encoded, words]),
        L.Attention(score_mode="concat")([frames, frames], use_causal_mask=True),
        L.AdditiveAttention()([frames, words, encoded]),
    ]
    if is_keras3(k):
        outputs.append(L.GroupQueryAttention(2, 4, 2)(frames, frames))
    return k.Model([tokens, frames], outputs)


def transformer(k: Any) -> Any:
    L = k.layers
    tokens = k.Input((6,), dtype="int32")
    x = L.Embedding(10, 4, mask_zero=True)(tokens)
    for _ in range(2):
        x = L.LayerNormalization()(L.Add()([x, L.MultiHeadAttention(2, 2)(x, x)]))
        x = L.LayerNormalization()(L.Add()([x, L.Dense(4)(L.Dense(6, activation="gelu")(x))]))
    return k.Model(tokens, L.Dense(2)(L.GlobalAveragePooling1D()(x)))


def stateful(k: Any) -> Any:
    L = k.layers
    signal = k.Input((3, 2), batch_size=1)
    x = L.LSTM(4, stateful=True, return_sequences=True)(signal)
    return k.Model(signal, L.GRU(3, stateful=True)(x))


def tensorflow_functions(x: Any) -> list[Any]:
    a, b = tf.split(x, [1, -1], axis=2)
    flat = tf.reshape(x, [tf.shape(x)[0], -1, 6])
    return [
        2.0 - tf.nn.gelu(x, approximate=True) / (1 + tf.abs(x)),
        tf.concat([b, a * np.arange(6, dtype="f4")], 2)[:, ::-2, 1, tf.newaxis],
        x[..., 1:-1],
        tf.matmul(flat, flat, transpose_b=True),
        tf.where(x > 0.1, tf.sqrt(tf.abs(x)), -x),
        tf.reduce_mean(tf.square(x), [1, 2], keepdims=True),
        tf.math.reduce_std(x, -1),
        tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "REFLECT"),
        tf.stack(tf.unstack(tf.transpose(x, [0, 3, 1, 2]), axis=2), -1),
        tf.cast(tf.argmax(x, 3), "float32"),
        tf.nn.l2_normalize(tf.clip_by_value(x, -0.5, 0.3), -1),
        tf.nn.softmax(tf.tile(tf.expand_dims(tf.squeeze(a, 2), 1), [1, 2, 1, 1]), 2),
        tf.nn.depth_to_space(tf.gather(x, [0, 5, 2, 2], axis=3), 2),
        tf.image.resize(tf.nn.leaky_relu(x, 0.1), (5, 6)),
        tf.cumsum(tf.reverse(x, [1]), 2, exclusive=True),
    ]


def keras_functions(ops: Any, x: Any) -> list[Any]:
    a, b = ops.split(x, [1], axis=2)
    flat = ops.reshape(x, (-1, 12, 6))
    return [
        2.0 - ops.gelu(x) / (1 + ops.abs(x)),
        ops.concatenate([b, a * np.arange(6, dtype="f4")], 2)[:, ::-2, 1, None],
        x[..., 1:-1],
        ops.matmul(flat, ops.swapaxes(flat, 1, 2)),
        ops.einsum("abc,adc->abd", flat, flat),
        ops.where(x > 0.1, ops.sqrt(ops.abs(x)), -x),
        ops.mean(ops.square(x), (1, 2), keepdims=True),
        ops.std(x, -1),
        ops.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "reflect"),
        ops.stack(ops.unstack(ops.moveaxis(x, 3, 1), axis=2), -1),
        ops.cast(ops.argmax(x, 3), "float32"),
        ops.normalize(ops.clip(x, -0.5, 0.3)),
        ops.softmax(ops.tile(ops.expand_dims(ops.squeeze(a, 2), 1), [1, 2, 1, 1]), 2),
        ops.repeat(ops.take(x, [0, 5, 2], axis=3), 2, 1),
        ops.image.resize(ops.leaky_relu(x, 0.1), (5, 6)),
        ops.cumsum(ops.flip(ops.hard_sigmoid(x), 1), 2),
    ]


def functions(k: Any) -> Any:
    x = k.Input((3, 4, 6))
    return k.Model(x, keras_functions(k.ops, x) if is_keras3(k) else tensorflow_functions(x))


def graph_function(x: Any) -> list[Any]:
    """For a TF.js graph model."""
    rng = np.random.default_rng(0)

    def weights(*shape: int) -> Any:
        return rng.uniform(0.1, 1, shape).astype("f4")

    y = tf.nn.bias_add(tf.nn.conv2d(x, weights(2, 3, 6, 4) - 0.5, (1, 2), "SAME"), weights(4))
    norm = [weights(4) for _ in range(4)]
    return tensorflow_functions(x) + [
        tf.compat.v1.nn.fused_batch_norm(tf.nn.elu(y), *norm, is_training=False)[0],
        tf.nn.depthwise_conv2d(x, weights(2, 2, 6, 2), [1] * 4, "SAME", dilations=[2, 2]),
        tf.nn.conv2d_transpose(y, weights(3, 3, 2, 4), [1, 6, 3, 2], 2, "SAME"),
        tf.nn.avg_pool2d(x, 2, 1, "SAME") + tf.nn.max_pool2d(x, 3, 1, "SAME"),
        tf.compat.v1.image.resize_bilinear(x, (4, 7), align_corners=True),
        tf.one_hot(tf.argmin(x, 2), 4, axis=1) * tf.range(6.0),
        tf.math.top_k(tf.math.divide_no_nan(x, tf.round(x)) + x, 2)[0],
        tf.slice(tf.einsum("abcd,de->abe", x, weights(6, 3)), [0, 1, 0], [-1, -1, 2]),
    ]
