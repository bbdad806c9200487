/* What the standard Attention and ONNX Runtime's forms of it share. Queries, keys and values are
 * [batch, heads, steps, size], and scores [batch, heads, queries, keys]. */
#pragma once

#include "formats/onnx/reader.h"

typedef struct {
    Tensor *queries, *keys, *values; /* several heads of queries may share one of the others */
    Tensor *bias;                    /* what masks add to the scores, or NULL */
} Attention;

/* From [batch, steps, heads * size]; with four axes, x has its heads already. */
Tensor *attention_split(Builder *b, Tensor *x, int64_t heads);
Tensor *attention_join(Builder *b, Tensor *x);
/* Puts earlier keys and values, if there are any, before the new ones. Returns their length. */
int32_t attention_recall(Builder *b, Attention *a, Tensor *keys, Tensor *values);

/* The int32 place of each query, which starts at `first`, and of each key, along their axes of the
 * scores. */
Tensor *attention_query_places(Builder *b, const Attention *a, Tensor *first);
Tensor *attention_key_places(Builder *b, const Attention *a);
/* Whether a key comes before the end that `ends` has for each sample. */
Tensor *attention_before(Builder *b, const Attention *a, Tensor *ends);
/* Does nothing for NULL. */
void attention_add_bias(Builder *b, Attention *a, Tensor *bias);
/* Adds `penalty` where `allowed` is false. */
void attention_mask(Builder *b, Attention *a, Tensor *allowed, float penalty);
/* No query sees a key after its own place. */
void attention_mask_future(Builder *b, Attention *a, Tensor *first);

/* The steps from queries to the result. The first two read the attributes scale and softcap. */
Tensor *attention_scores(Op *op, const Attention *a);
Tensor *attention_capped(Op *op, Tensor *scores);
Tensor *attention_biased(Builder *b, const Attention *a, Tensor *scores);
Tensor *attention_result(Op *op, const Attention *a, Tensor *shares);

/* Turns pairs of the first elements of each head. `cos` and `sin` are [batch or 1, steps, pairs],
 * or tables [places, pairs] if there are `places`, [batch or 1, steps]. */
Tensor *attention_rotate(Builder *b, Tensor *x, Tensor *cos, Tensor *sin, Tensor *places,
                         bool interleaved);
