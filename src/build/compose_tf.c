#include "build/compose_tf.h"

#include "base/arithmetic.h"

static bool has_bit(int64_t mask, int k) {
    return (uint64_t)mask >> k & 1;
}

Tensor *build_strided_slice(Builder *b, Tensor *x, const StridedSlice *s) {
    if (s->count > 2 * LIMIT_RANK) return builder_fail(b, "a slice has %d entries", s->count);
    int hidden = x->shape.rank, ellipses = 0, axis = 0;
    for (int k = 0; k < s->count; k++) {
        ellipses += has_bit(s->ellipsis_mask, k);
        hidden -= !has_bit(s->ellipsis_mask | s->new_axis_mask, k);
    }
    if (hidden < 0 || ellipses > 1)
        return builder_fail(b, "a slice has more entries than %s has axes, or two ellipses",
                            tensor_text(b->region, x));
    for (int k = 0; k < s->count && !builder_failed(b); k++) {
        if (has_bit(s->ellipsis_mask, k)) {
            axis += hidden;
        } else if (has_bit(s->new_axis_mask, k)) {
            x = build_expand_dims(b, x, axis++);
        } else if (has_bit(s->shrink_axis_mask, k)) {
            int64_t at = has_bit(s->begin_mask, k) ? 0 : s->begin[k];
            if (at < 0) at += x->shape.dim[axis];
            x = build_squeeze(b, build_slice(b, x, axis, at, 1, 1), axis);
        } else {
            bool forward = s->strides[k] > 0;
            int64_t first = forward ? INT64_MIN : INT64_MAX, last = forward ? INT64_MAX : INT64_MIN;
            x = build_slice_python(b, x, axis++, has_bit(s->begin_mask, k) ? first : s->begin[k],
                                   has_bit(s->end_mask, k) ? last : s->end[k], s->strides[k]);
        }
    }
    return x;
}

static bool check_blocks(Builder *b, const Tensor *x, const int64_t *block, const int64_t *edges,
                         int axes) {
    bool fit = axes < x->shape.rank && x->shape.rank + axes <= LIMIT_RANK;
    for (int k = 0; fit && k < axes; k++) fit = block[k] >= 1 && block[k] <= LIMIT_WINDOW;
    for (int k = 0; fit && k < 2 * axes; k++) fit = edges[k] >= 0 && edges[k] <= LIMIT_WINDOW;
    if (!fit) builder_fail(b, "the blocks or their edges do not fit %s", tensor_text(b->region, x));
    return !builder_failed(b);
}

static Tensor *pad_space(Builder *b, Tensor *x, const int64_t *edges, int axes, int sign,
                         double value) {
    int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    for (int k = 0; k < axes; k++, edges += 2) {
        before[1 + k] = sign * (int32_t)edges[0];
        after[1 + k] = sign * (int32_t)edges[1];
    }
    return build_pad(b, x, before, after, PAD_CONSTANT, value);
}

Tensor *build_space_to_batch(Builder *b, Tensor *x, const int64_t *block, const int64_t *paddings,
                             int axes, double value) {
    if (!check_blocks(b, x, block, paddings, axes)) return x;
    x = pad_space(b, x, paddings, axes, 1, value);
    Shape split = SHAPE(x->shape.dim[0]), result = x->shape;
    result.dim[0] = -1;
    for (int k = 1; k < x->shape.rank; k++) {
        if (k <= axes) result.dim[k] /= (int32_t)block[k - 1];
        split.dim[split.rank++] = result.dim[k];
        if (k <= axes) split.dim[split.rank++] = (int32_t)block[k - 1];
    }
    x = build_reshape(b, x, split);
    for (int k = 0; k < axes; k++) x = build_move_axis(b, x, 2 + 2 * k, k);
    return build_reshape(b, x, result);
}

Tensor *build_batch_to_space(Builder *b, Tensor *x, const int64_t *block, const int64_t *crops,
                             int axes) {
    if (!check_blocks(b, x, block, crops, axes)) return x;
    Shape split = {0}, result = x->shape;
    result.dim[0] = -1;
    for (int k = 0; k < axes; k++) {
        split.dim[split.rank++] = (int32_t)block[k];
        result.dim[1 + k] = saturate_i32(result.dim[1 + k] * block[k]);
    }
    for (int k = 0; k < x->shape.rank; k++) split.dim[split.rank++] = k ? x->shape.dim[k] : -1;
    x = build_reshape(b, x, split);
    for (int k = axes; k-- > 0;) x = build_move_axis(b, x, k, 2 + 2 * k);
    return pad_space(b, build_reshape(b, x, result), crops, axes, -1, 0);
}
