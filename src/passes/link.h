/* How an axis of a node's output relates to the axes of its inputs. This is what lets a pass
 * compute only some positions along that axis: the ones that are read, or the newest of a stream.
 */
#pragma once

#include "build/compose.h"

/* Output index i reads the input's `axis` at start + i * step + j * dilation, for each j < taps. An
 * index outside the input is padding, or in a concatenation another input's. `axis` is -1 where
 * every output index reads the same. An input's axis that nothing links to is read whole. */
typedef struct {
    int axis;
    int64_t start, step, taps, dilation;
} Link;

/* False if the node cannot compute a part of that axis; the answer is the same for each input. */
bool link_find(const Node *node, int axis, int input, Link *link);
/* Whether the node cuts that axis into frames. */
bool link_is_framing(const Node *node, int axis);
/* The axis of `to` that indexes the same elements as `axis` of `from` after a reshape, or -1. */
int link_reshaped_axis(Shape from, int axis, Shape to);

/* A node like `node` on other inputs, with an output of `shape`. `links` are those of the first
 * input, by output axis; one with no taps leaves that axis as it was. */
Tensor *link_rebuild(Builder *b, const Node *node, Tensor *const *inputs, int count, Shape shape,
                     const Link *links);
