/* Moving data. */
#include "base/arithmetic.h"
#include "build/compose.h"
#include "ops/table.h"

int builder_axis(Builder *b, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    builder_fail(b, "there is no axis %lld among %d", (long long)axis, rank);
    return 0;
}

unsigned builder_axes(Builder *b, const int64_t *axes, int count, int rank) {
    unsigned set = 0;
    for (int i = 0; i < count; i++) set |= 1U << builder_axis(b, axes[i], rank);
    return set;
}

Shape builder_splice(Builder *b, Shape shape, int first, int end, Shape middle) {
    Shape result = {0};
    if (shape.rank - (end - first) + middle.rank > LIMIT_RANK)
        builder_fail(b, "a tensor has more axes than the limit of %d", LIMIT_RANK);
    if (builder_failed(b)) return result;
    for (int k = 0; k < first; k++) result.dim[result.rank++] = shape.dim[k];
    for (int k = 0; k < middle.rank; k++) result.dim[result.rank++] = middle.dim[k];
    for (int k = end; k < shape.rank; k++) result.dim[result.rank++] = shape.dim[k];
    return result;
}

Tensor *build_reshape(Builder *b, Tensor *x, Shape shape) {
    int open = -1;
    int64_t known = 1;
    for (int k = 0; k < MIN(shape.rank, LIMIT_RANK); k++) {
        if (shape.dim[k] == -1 && open < 0)
            open = k;
        else
            known = size_mul(known, MAX(shape.dim[k], 0));
    }
    if (open >= 0) {
        if (!known || tensor_count(x) % known)
            return builder_fail(b, "cannot reshape %s to %s", tensor_text(b->region, x),
                                shape_text(b->region, shape));
        shape.dim[open] = (int32_t)(tensor_count(x) / known);
    }
    return build_node(b, OP_RESHAPE, &(Attributes){.shape = shape}, &x, 1);
}

Tensor *build_expand_dims(Builder *b, Tensor *x, int64_t axis) {
    int k = builder_axis(b, axis, x->shape.rank + 1);
    return build_reshape(b, x, builder_splice(b, x->shape, k, k, SHAPE(1)));
}

Tensor *build_squeeze(Builder *b, Tensor *x, int64_t axis) {
    int k = builder_axis(b, axis, x->shape.rank);
    if (x->shape.dim[k] != 1)
        return builder_fail(b, "cannot squeeze axis %d of %s", k, tensor_text(b->region, x));
    return build_reshape(b, x, builder_splice(b, x->shape, k, k + 1, (Shape){0}));
}

Tensor *build_expand_axes(Builder *b, Tensor *x, unsigned axes) {
    Shape shape = x->shape;
    for (int k = 0; axes >> k; k++)
        if (axes >> k & 1) shape = builder_splice(b, shape, k, k, SHAPE(1));
    return build_reshape(b, x, shape);
}

Tensor *build_squeeze_axes(Builder *b, Tensor *x, unsigned axes) {
    Shape shape = {0};
    for (int k = 0; k < x->shape.rank; k++) {
        int32_t size = x->shape.dim[k];
        if (axes >> k & 1 && size != 1) return build_squeeze(b, x, k); /* for its error */
        if (axes ? !(axes >> k & 1) : size != 1) shape.dim[shape.rank++] = size;
    }
    return build_reshape(b, x, shape);
}

Tensor *build_along_axis(Builder *b, Tensor *vector, int axis, int rank) {
    Shape shape = {.rank = rank};
    for (int k = 0; k < rank; k++) shape.dim[k] = k == axis ? -1 : 1;
    return build_reshape(b, vector, shape);
}

static Attributes whole_copy(const Tensor *x) {
    Attributes attributes = {.copy.shape = x->shape};
    for (int k = 0; k < x->shape.rank; k++) {
        attributes.copy.axis[k] = k;
        attributes.copy.step[k] = 1;
    }
    return attributes;
}

Tensor *build_transpose(Builder *b, Tensor *x, const int32_t *order, int count) {
    if (count != x->shape.rank)
        return builder_fail(b, "an order of %d axes does not fit %s", count,
                            tensor_text(b->region, x));
    Attributes attributes = whole_copy(x);
    for (int k = 0; k < count; k++) {
        attributes.copy.axis[k] = builder_axis(b, order[k], count);
        attributes.copy.shape.dim[k] = x->shape.dim[attributes.copy.axis[k]];
    }
    return build_node(b, OP_COPY, &attributes, &x, 1);
}

Tensor *build_move_axis(Builder *b, Tensor *x, int64_t from, int64_t to) {
    int rank = x->shape.rank, source = builder_axis(b, from, rank),
        place = builder_axis(b, to, rank);
    int32_t order[LIMIT_RANK];
    for (int k = 0, next = 0; k < rank; k++) {
        next += next == source && k != place;
        order[k] = k == place ? source : next++;
    }
    return build_transpose(b, x, order, rank);
}

Tensor *build_slice(Builder *b, Tensor *x, int64_t axis, int64_t start, int64_t count,
                    int64_t step) {
    int k = builder_axis(b, axis, x->shape.rank);
    Attributes attributes = whole_copy(x);
    attributes.copy.shape.dim[k] = saturate_i32(count);
    attributes.copy.start[k] = count ? saturate_i32(start) : 0;
    attributes.copy.step[k] = count > 1 ? saturate_i32(step) : 1;
    return build_node(b, OP_COPY, &attributes, &x, 1);
}

static int64_t python_index(int64_t index, int64_t size, bool backward) {
    if (index < 0) index += size;
    return MAX(-(int64_t)backward, MIN(index, size - backward));
}

Tensor *build_slice_python(Builder *b, Tensor *x, int64_t axis, int64_t start, int64_t stop,
                           int64_t step) {
    int64_t size = x->shape.dim[builder_axis(b, axis, x->shape.rank)];
    step = saturate_i32(step);
    if (!step) return builder_fail(b, "a slice's step is 0");
    start = python_index(start, size, step < 0);
    stop = python_index(stop, size, step < 0);
    int64_t count = step > 0 ? div_ceil(stop - start, step) : div_ceil(start - stop, -step);
    return build_slice(b, x, axis, start, MAX(count, 0), step);
}

Tensor *build_reverse(Builder *b, Tensor *x, int64_t axis) {
    return build_slice_python(b, x, axis, INT64_MAX, INT64_MIN, -1);
}

Tensors build_split(Builder *b, Tensor *x, int64_t axis, const int64_t *sizes, int64_t count) {
    int64_t length = x->shape.dim[builder_axis(b, axis, x->shape.rank)], rest = length, start = 0;
    for (int64_t i = 0; sizes && i < count; i++) rest -= MAX(saturate_i32(sizes[i]), 0);
    if (count > LIMIT_NODES) builder_fail(b, "it has more than %d parts", LIMIT_NODES);
    Tensors pieces = {0};
    for (int64_t i = 0; i < count && !builder_failed(b); i++) {
        int64_t size = !sizes ? length / count : sizes[i] == -1 ? rest : saturate_i32(sizes[i]);
        LIST_PUSH(b->region, pieces, build_slice(b, x, axis, start, size, 1));
        start += size;
    }
    if (start != length)
        builder_fail(b, "its parts add up to %lld, not %lld", (long long)start, (long long)length);
    return pieces;
}

Tensor *build_broadcast(Builder *b, Tensor *x, Shape shape) {
    Shape aligned = shape;
    bool fits = shape.rank >= x->shape.rank && shape.rank <= LIMIT_RANK;
    for (int k = 0, extra = shape.rank - x->shape.rank; fits && k < shape.rank; k++) {
        aligned.dim[k] = k < extra ? 1 : x->shape.dim[k - extra];
        fits = aligned.dim[k] == 1 || aligned.dim[k] == shape.dim[k];
    }
    if (!fits)
        return builder_fail(b, "cannot broadcast %s to %s", tensor_text(b->region, x),
                            shape_text(b->region, shape));
    x = build_reshape(b, x, aligned);
    Attributes attributes = whole_copy(x);
    attributes.copy.shape = shape;
    for (int k = 0; k < shape.rank; k++) attributes.copy.step[k] = aligned.dim[k] == shape.dim[k];
    return build_node(b, OP_COPY, &attributes, &x, 1);
}

/* Repeats all that lies from the axis `split` on, which makes `axis` that many times as long. */
static Tensor *multiply_axis(Builder *b, Tensor *x, int axis, int split, int64_t times) {
    if (times < 0) return builder_fail(b, "cannot repeat %lld times", (long long)times);
    if (builder_failed(b) || times == 1) return x;
    Shape result = x->shape;
    int row_axis = MIN(MAX(shape_row_axis(result), 0), split);
    int32_t rows = row_axis < split ? result.dim[row_axis] : 1;
    Shape spread = SHAPE((int32_t)shape_product(result, 0, row_axis) * rows,
                         (int32_t)shape_product(result, MIN(row_axis + 1, split), split), 1,
                         (int32_t)shape_product(result, split, result.rank));
    x = build_reshape(b, x, spread);
    spread.dim[2] = saturate_i32(times);
    result.dim[axis] = saturate_i32(size_mul(result.dim[axis], times));
    return build_reshape(b, build_broadcast(b, x, spread), result);
}

Tensor *build_tile(Builder *b, Tensor *x, int64_t axis, int64_t times) {
    int k = builder_axis(b, axis, x->shape.rank);
    return multiply_axis(b, x, k, k, times);
}

Tensor *build_repeat(Builder *b, Tensor *x, int64_t axis, int64_t times) {
    int k = builder_axis(b, axis, x->shape.rank);
    return multiply_axis(b, x, k, k + 1, times);
}

Tensor *build_tiles(Builder *b, Tensor *x, Shape times) {
    if (times.rank != x->shape.rank)
        return builder_fail(b, "it has %d repeats for %d axes", times.rank, x->shape.rank);
    for (int k = 0; k < times.rank; k++) x = build_tile(b, x, k, times.dim[k]);
    return x;
}

Tensor *build_concat(Builder *b, Tensor *const *pieces, int count, int64_t axis) {
    if (count < 1) return builder_fail(b, "there is nothing to join");
    return build_node(b, OP_CONCAT,
                      &(Attributes){.axis = builder_axis(b, axis, pieces[0]->shape.rank)}, pieces,
                      count);
}

Tensor *build_stack(Builder *b, Tensor *const *pieces, int count, int64_t axis) {
    Tensor **expanded = NEW_ARRAY(b->region, Tensor *, MAX(count, 0));
    for (int i = 0; i < count; i++) expanded[i] = build_expand_dims(b, pieces[i], axis);
    return build_concat(b, expanded, count, axis);
}

/* After how many positions the padding repeats itself; 0 where it is all one element. */
static int64_t pad_period(PadMode mode, int64_t size) {
    if (mode == PAD_EDGE || size == 1) return 0;
    return mode == PAD_WRAP ? size : mode == PAD_REFLECT ? 2 * size - 2 : 2 * size;
}

/* The element that stands at `position`, which may lie outside [0, size). */
static int64_t padded_source(PadMode mode, int64_t position, int64_t size) {
    int64_t period = pad_period(mode, size);
    if (!period) return MAX(0, MIN(position, size - 1));
    int64_t phase = position - div_floor(position, period) * period;
    return phase < size ? phase : period - phase - (mode == PAD_SYMMETRIC);
}

/* Appends the positions [first, end) as slices of constant step. */
static void add_runs(Builder *b, Tensors *pieces, Tensor *x, int axis, PadMode mode, int64_t first,
                     int64_t end) {
    int64_t size = x->shape.dim[axis];
    while (first < end && !builder_failed(b)) {
        int64_t start = padded_source(mode, first, size), count = 1;
        int64_t step = padded_source(mode, first + 1, size) - start;
        while (first + count < end &&
               padded_source(mode, first + count, size) == start + count * step)
            count++;
        Tensor *piece = build_slice(b, x, axis, start, count, step);
        LIST_PUSH(b->region, *pieces, piece);
        first += count;
    }
}

/* As add_runs, in a few pieces however often the padding repeats. */
static void add_padding(Builder *b, Tensors *pieces, Tensor *x, int axis, PadMode mode,
                        int64_t first, int64_t end) {
    int64_t period = pad_period(mode, x->shape.dim[axis]);
    int64_t laps = period ? (end - first) / period : 0;
    if (laps > 1) {
        Tensors lap = {0};
        add_runs(b, &lap, x, axis, mode, first, first + period);
        Tensor *piece = build_tile(b, build_concat(b, lap.items, lap.count, axis), axis, laps);
        LIST_PUSH(b->region, *pieces, piece);
        first += laps * period;
    }
    add_runs(b, pieces, x, axis, mode, first, end);
}

static Tensor *pad_with_itself(Builder *b, Tensor *x, int axis, PadMode mode, int64_t before,
                               int64_t after) {
    if (!before && !after) return x;
    int64_t size = x->shape.dim[axis];
    if (!size) return builder_fail(b, "cannot pad an empty axis with its own elements");
    if (MAX(before, after) > LIMIT_WINDOW)
        return builder_fail(b, "the padding is past the limit of %d", LIMIT_WINDOW);
    Tensors pieces = {0};
    add_padding(b, &pieces, x, axis, mode, -before, 0);
    LIST_PUSH(b->region, pieces, x);
    add_padding(b, &pieces, x, axis, mode, size, size + after);
    return build_concat(b, pieces.items, pieces.count, axis);
}

/* Does what negative padding asks, and leaves in `pad` what remains to be added. */
static Tensor *crop(Builder *b, Tensor *x, const int32_t *before, const int32_t *after,
                    PadMode mode, PadAttributes *pad) {
    for (int k = 0; k < x->shape.rank; k++) {
        int64_t start = -(int64_t)MIN(before[k], 0),
                kept = x->shape.dim[k] - start + MIN(after[k], 0);
        int64_t total = (int64_t)x->shape.dim[k] + before[k] + after[k];
        if (total < 0 || (kept < 0 && mode != PAD_CONSTANT))
            return builder_fail(b, "padding of %d and %d crops more than axis %d of %s holds",
                                before[k], after[k], k, tensor_text(b->region, x));
        pad->before[k] = kept < 0 ? saturate_i32(total) : MAX(before[k], 0);
        pad->after[k] = kept < 0 ? 0 : MAX(after[k], 0);
        if (kept != x->shape.dim[k]) x = build_slice(b, x, k, start, MAX(kept, 0), 1);
    }
    return x;
}

Tensor *build_pad(Builder *b, Tensor *x, const int32_t *before, const int32_t *after, PadMode mode,
                  double value) {
    Attributes attributes = {.pad.value = value};
    PadAttributes *pad = &attributes.pad;
    x = crop(b, x, before, after, mode, pad);
    if (mode == PAD_CONSTANT) return build_node(b, OP_PAD, &attributes, &x, 1);
    for (int k = x->shape.rank - 1; k >= 0 && !builder_failed(b); k--)
        x = pad_with_itself(b, x, k, mode, pad->before[k], pad->after[k]);
    return x;
}

Tensor *build_pad_once(Builder *b, Tensor *x, const int32_t *before, const int32_t *after,
                       PadMode mode, double value) {
    for (int k = 0; k < x->shape.rank && mode != PAD_CONSTANT; k++) {
        int32_t amount = MAX(before[k], after[k]);
        if (amount > MAX(x->shape.dim[k] - (mode == PAD_REFLECT), 0))
            return builder_fail(b, "axis %d of %s is too short to mirror %d elements", k,
                                tensor_text(b->region, x), amount);
    }
    return build_pad(b, x, before, after, mode, value);
}

Tensor *build_pad_with(Builder *b, Tensor *x, const int32_t *before, const int32_t *after,
                       Tensor *value) {
    if (tensor_count(value) != 1 || value->type != x->type)
        return builder_fail(b, "it cannot pad with %s", tensor_text(b->region, value));
    if (tensor_is_fixed(value))
        return build_pad(b, x, before, after, PAD_CONSTANT,
                         element_get(value->type, tensor_data(value), 0));
    PadAttributes pad = {0};
    x = crop(b, x, before, after, PAD_CONSTANT, &pad);
    value = build_with_quant(b, build_reshape(b, value, (Shape){0}), x->quant);
    for (int k = x->shape.rank - 1; k >= 0 && !builder_failed(b); k--) {
        Shape head = x->shape, tail = x->shape;
        head.dim[k] = pad.before[k];
        tail.dim[k] = pad.after[k];
        Tensor *pieces[] = {build_broadcast(b, value, head), x, build_broadcast(b, value, tail)};
        x = build_concat(b, pieces, 3, k);
    }
    return x;
}

static bool is_image_in_blocks(Builder *b, const Tensor *x, int64_t block, bool in_depth) {
    const int32_t *dim = x->shape.dim;
    if (x->shape.rank == 4 && block > 0 && block <= INT16_MAX &&
        (in_depth ? dim[3] % (block * block) == 0 : dim[1] % block == 0 && dim[2] % block == 0))
        return true;
    return FAIL(b->error, "%s does not divide into blocks of %lld", tensor_text(b->region, x),
                (long long)block);
}

Tensor *build_depth_to_space(Builder *b, Tensor *x, int64_t block, bool channel_major) {
    static const int32_t orders[2][6] = {{0, 1, 3, 2, 4, 5}, {0, 1, 4, 2, 5, 3}};
    if (!is_image_in_blocks(b, x, block, true)) return x;
    int32_t n = x->shape.dim[0], h = x->shape.dim[1], w = x->shape.dim[2], k = (int32_t)block,
            c = x->shape.dim[3] / (k * k);
    x = build_reshape(b, x, channel_major ? SHAPE(n, h, w, c, k, k) : SHAPE(n, h, w, k, k, c));
    return build_reshape(b, build_transpose(b, x, orders[channel_major], 6),
                         SHAPE(n, saturate_i32(h * block), saturate_i32(w * block), c));
}

Tensor *build_space_to_depth(Builder *b, Tensor *x, int64_t block, bool channel_major) {
    static const int32_t orders[2][6] = {{0, 1, 3, 2, 4, 5}, {0, 1, 3, 5, 2, 4}};
    if (!is_image_in_blocks(b, x, block, false)) return x;
    int32_t k = (int32_t)block, n = x->shape.dim[0], h = x->shape.dim[1] / k,
            w = x->shape.dim[2] / k, c = x->shape.dim[3];
    x = build_transpose(b, build_reshape(b, x, SHAPE(n, h, k, w, k, c)), orders[channel_major], 6);
    return build_reshape(b, x, SHAPE(n, h, w, saturate_i32(c * block * block)));
}
