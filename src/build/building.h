/* What the builder's own files share. */
#pragma once

#include "build/builder.h"

/* What has been spent of the limits, by a builder and those of its scans. */
typedef struct Budget {
    int64_t nodes, folded_bytes, folded_work, encoded_work;
    Tensor *dummy;
} Budget;

/* A tensor of the builder's graph with the type, shape and scale of `like`. */
Tensor *builder_tensor(Builder *b, Role role, const Tensor *like);
/* Appends a node whose outputs are like those given. NULL on an error. */
Node *builder_append(Builder *b, const Node *node, const Tensor *outputs);
/* `tensor` as the builder's graph sees it: inside a scan, one from outside becomes an input. */
Tensor *builder_capture(Builder *b, Tensor *tensor);

/* These take a checked node that is in no graph yet, and return what stands for it, or NULL. */
Tensor *simplify_node(Builder *b, const Node *node);
Tensor *fold_node(Builder *b, const Node *node);
/* Its inputs are constants. */
const WeightEncoding *fold_encoding(Builder *b, const Node *node);
Tensor *defer_node(Builder *b, const Node *node);
