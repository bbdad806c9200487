/* Folding carries encodings along (graph/encoding.h). So integers that are cast, less a zero point
 * and times a scale, are affine with no more said, and stay so through whatever moves or scales
 * them. Any other operator gives the encoding up. */
#include "base/map.h"
#include "build/building.h"
#include "build/compose.h"

#include <math.h>

/* Past these, there is nothing to gain, or it takes too long. */
enum { FEW_GRIDS = 1 << 16, WEIGHTS_A_GRID = 4, MOST_WORK = 1 << 30 };

static bool afford(Builder *b, int64_t work) {
    b->budget->encoded_work += work;
    return b->budget->encoded_work <= MOST_WORK;
}

/* What the first `count` inputs have in common; pieces that are all zeros fit any. If they share
 * one grid, that is all there is to say; else `run` is 0. */
static bool join(const Node *node, int count, WeightEncoding *joint) {
    bool found = false;
    for (int i = 0; i < count; i++) {
        const WeightEncoding *e = node->inputs[i]->encoding;
        if (!e) continue;
        if (!found) *joint = *e;
        found = true;
        if (e->kind != joint->kind) return false;
        if (e->run != WHOLE_TENSOR || !grid_equal(e->grids[0], joint->grids[0])) joint->run = 0;
        joint->bits = MAX(joint->bits, e->bits);
        joint->sparse |= e->sparse;
    }
    for (int i = 0; found && i < count; i++)
        found = node->inputs[i]->encoding || tensor_is_all(node->inputs[i], 0);
    return found;
}

/* Numbers the grids from 1, and has the node move those numbers as it moved the values. */
static const WeightEncoding *moved(Builder *b, Region *scratch, const Node *node) {
    int count = node->op == OP_CONCAT ? node->input_count : 1;
    WeightEncoding joint;
    if (!join(node, count, &joint)) return NULL;
    if (joint.run) return region_copy(b->region, &joint, sizeof joint);
    Builder *apart = builder_new(scratch, NEW(scratch, Error));
    Tensor **inputs =
        region_copy(scratch, node->inputs, (size_t)node->input_count * sizeof(Tensor *));
    LIST(const Grid *) numbered = {0};
    for (int k = 0; k < count; k++) {
        const WeightEncoding *e = inputs[k]->encoding;
        int64_t size = tensor_count(inputs[k]);
        if (!afford(b, size)) return NULL;
        int32_t *numbers = NEW_ARRAY(scratch, int32_t, size);
        for (int64_t i = 0, left = 0; e && i < size; i++, left--) {
            if (!left) {
                LIST_PUSH(scratch, numbered, encoding_grid(e, i));
                left = e->run;
            }
            numbers[i] = numbered.count;
        }
        inputs[k] = build_constant(apart, TYPE_I32, inputs[k]->shape, NO_QUANT, numbers);
    }
    Tensor *result = build_node(apart, node->op, &node->attributes, inputs, node->input_count);
    if (builder_failed(apart) || !numbered.items) return NULL;
    const int32_t *numbers = tensor_data(result);
    int64_t size = tensor_count(result);
    const Grid **grids = NEW_ARRAY(scratch, const Grid *, size), *grid = numbered.items[0];
    /* Padding takes the grid before it. */
    for (int64_t i = 0; i < size; i++)
        grids[i] = grid = numbers[i] ? numbered.items[numbers[i] - 1] : grid;
    return encoding_new(b->region, joint, grids, size, 1);
}

static Grid adjusted(Grid grid, EncodingKind encoding, BinaryKind kind, float by) {
    if (kind == BINARY_MUL || kind == BINARY_DIV) {
        grid.scale = kind == BINARY_MUL ? grid.scale * by : grid.scale / by;
        grid.offset = kind == BINARY_MUL ? grid.offset * by : grid.offset / by;
        return grid;
    }
    float shift = kind == BINARY_ADD ? by : -by, zero = (float)grid.zero - shift;
    if (encoding == ENCODING_AFFINE && grid.scale == 1 && zero == rintf(zero) && zero >= INT8_MIN &&
        zero <= INT8_MAX)
        grid.zero = (int32_t)zero;
    else
        grid.offset += shift;
    return grid;
}

/* The element of `by` that is broadcast to the element `index` of `shape`. */
static int64_t broadcast_index(Shape by, Shape shape, int64_t index) {
    int64_t at = 0, stride = 1;
    for (int k = 1; k <= by.rank; k++) {
        at += index % shape.dim[shape.rank - k] % by.dim[by.rank - k] * stride;
        index /= shape.dim[shape.rank - k];
        stride *= by.dim[by.rank - k];
    }
    return at;
}

static const WeightEncoding *scaled_or_shifted(Builder *b, Region *scratch, const Node *node) {
    BinaryKind kind = node->attributes.binary;
    Shape shape = node->outputs[0]->shape;
    int64_t size = shape_count(shape);
    bool swaps = (kind == BINARY_ADD || kind == BINARY_MUL) &&
                 (!node->inputs[0]->encoding || tensor_count(node->inputs[0]) < size);
    const Tensor *x = node->inputs[swaps], *by = node->inputs[!swaps];
    const WeightEncoding *e = x->encoding;
    if (!e || kind > BINARY_DIV || x->type != TYPE_F32 || tensor_count(x) < size) return NULL;
    if (tensor_is_all(by, kind >= BINARY_MUL)) return e;
    if (kind < BINARY_MUL && (e->kind == ENCODING_FLOAT16 || e->sparse)) return NULL;

    const float *values = tensor_data(by);
    Shape varying = tensor_is_all(by, values[0]) ? (Shape){0} : by->shape;
    int same = 0;
    while (same < varying.rank && varying.dim[varying.rank - 1 - same] == 1) same++;
    int64_t run = varying.rank ? shape_product(shape, shape.rank - same, shape.rank) : size;
    if (e->run != WHOLE_TENSOR) run = common_divisor(run, e->run);
    if (!afford(b, size / run)) return NULL;
    const Grid **grids = NEW_ARRAY(scratch, const Grid *, size / run);
    Map known = {0};
    for (int64_t i = 0; i < size / run; i++) {
        Grid grid = adjusted(*encoding_grid(e, i * run), e->kind, kind,
                             values[broadcast_index(varying, shape, i * run)]);
        grids[i] = map_get_bytes(&known, &grid, sizeof grid);
        if (grids[i]) continue;
        if ((int64_t)known.count > MAX(size / WEIGHTS_A_GRID, FEW_GRIDS)) return NULL;
        Grid *added = region_copy(b->region, &grid, sizeof grid);
        map_put_bytes(scratch, &known, added, sizeof grid, added);
        grids[i] = added;
    }
    return encoding_new(b->region, *e, grids, size / run, run);
}

const WeightEncoding *fold_encoding(Builder *b, const Node *node) {
    const Tensor *x = node->inputs[0];
    if (node->op == OP_RESHAPE) return x->encoding;
    if (node->attributes.clamp.on || !tensor_count(node->outputs[0])) return NULL;
    if (node->op == OP_CONVERT && (x->type == TYPE_I8 || x->type == TYPE_U8) &&
        node->outputs[0]->type == TYPE_F32)
        return encoding_of_integers(b->region, x, node->attributes.convert.raw);
    bool moves = node->op == OP_COPY || node->op == OP_CONCAT || node->op == OP_GATHER ||
                 (node->op == OP_PAD && node->attributes.pad.value == 0);
    bool encoded = false;
    for (int i = 0; i < node->input_count; i++) encoded |= node->inputs[i]->encoding != NULL;
    if (!encoded || !(moves || node->op == OP_BINARY)) return NULL;
    Region *scratch = region_child(b->region);
    const WeightEncoding *e = moves ? moved(b, scratch, node) : scaled_or_shifted(b, scratch, node);
    region_free(scratch);
    return e;
}
