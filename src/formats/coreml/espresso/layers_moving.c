/* Layers that move data. The format names an axis in four ways: by storage number, counting back
 * from w; by logical number, as NumPy does; by a suffix that means that storage axis; and, in
 * general_slice, by the same suffixes meaning logical axes 0 to 4. */
#include "base/arithmetic.h"
#include "formats/coreml/espresso/layer.h"

static Tensor *transpose(Op *op) {
    Tensor *x = op->inputs[0];
    int32_t order[STORAGE_AXES];
    int rank = MAX(x->shape.rank, 1); /* the least that holds the axes that move */
    for (int axis = 0; axis < STORAGE_AXES; axis++) {
        const char *key = op_key(op, "axis_", storage_axis_names[axis]);
        int32_t number = op_int(op, key, AXIS_W - axis);
        if (number < 0 || number >= STORAGE_AXES) return attr_refuse(op->a, key);
        order[axis] = AXIS_W - number;
        if (order[axis] != axis) rank = MAX(rank, STORAGE_AXES - axis);
    }
    int skipped = STORAGE_AXES - rank;
    for (int axis = 0; axis < rank; axis++) order[axis] = order[skipped + axis] - skipped;
    Tensor *y = build_transpose(op->b, at_rank(op->b, x, rank), order, rank);
    op->layer->macc = tensor_count(y) / 2;
    return at_rank(op->b, y, x->shape.rank);
}

/* A layer takes its sizes from another blob, which may be a stand-in: then the shape table's word
 * is all that there is. NULL if the sizes are real. */
static Tensor *by_shape_table(Op *op) {
    Shape shape;
    bool ranked;
    if (op->net->has_weights) return NULL;
    const json_t *entry = json_object_get(op->net->shapes, op->source->tops.items[0]);
    if (!net_shape(entry, &shape, &ranked) || shape_count(shape) != tensor_count(op->inputs[0]))
        return NULL;
    return build_reshape(op->b, op->inputs[0], shape);
}

static Tensor *reshape(Op *op) {
    enum { ROW_MAJOR, CHANNELS_LAST };
    Builder *b = op->b;
    Tensor *x = op->inputs[0];
    if (op->input_count == 2) {
        attr_settle(op->a, "dst_* mode=0");
        Tensor *y = by_shape_table(op);
        return y ? y : build_reshape(b, x, import_shape(b, op->inputs[1], "the new shape"));
    }
    Shape shape = shape_at_rank(x->shape, STORAGE_AXES);
    for (int axis = 0; axis < STORAGE_AXES; axis++) {
        int32_t size = op_int(op, op_key(op, "dst_", storage_axis_names[axis]), 1);
        if (size) shape.dim[axis] = size;
    }
    int32_t rank = op_int(op, "dst_nd_rank", x->shape.rank), mode = op_int(op, "mode", ROW_MAJOR);
    if (rank < 0 || rank > STORAGE_AXES) return attr_refuse(op->a, "dst_nd_rank");
    if (mode == ROW_MAJOR) return at_rank(b, build_reshape(b, x, shape), rank);
    if (mode != CHANNELS_LAST) return attr_refuse(op->a, "mode");
    op_unconfirmed(op, "mode");
    return at_rank(b, layer_reshape_channels_last(b, x, shape), rank);
}

static Tensor *flatten(Op *op) {
    int32_t mode = op_int(op, "mode", 0);
    if (mode != 0 && mode != 1) return attr_refuse(op->a, "mode");
    return layer_flatten(op->b, op->inputs[0], mode);
}

/* Bit k stands for axis k of a shape of that rank. */
static unsigned listed_axes(Op *op, int32_t count, int rank) {
    unsigned axes = 0;
    for (int i = 0; i < count && !builder_failed(op->b); i++) {
        const char *key = op_numbered(op, "axes_", i);
        unsigned bit = 1u << builder_axis(op->b, op_required(op, key), rank);
        if (axes & bit) attr_refuse(op->a, key);
        axes |= bit;
    }
    return axes;
}

static Tensor *expand_dims(Op *op) {
    Tensor *x = op->inputs[0];
    int32_t count = op_size(op, "size_of_axes");
    if (x->shape.rank + count > STORAGE_AXES) return attr_refuse(op->a, "size_of_axes");
    return build_expand_axes(op->b, x, listed_axes(op, count, x->shape.rank + count));
}

static Tensor *squeeze(Op *op) {
    Tensor *x = op->inputs[0];
    unsigned axes = listed_axes(op, op_int(op, "size_of_axes", 0), x->shape.rank);
    if (axes) x = build_squeeze_axes(op->b, x, axes);
    return op_int(op, "squeeze_all", 0) ? build_squeeze_axes(op->b, x, 0) : x;
}

/* Shorter shapes get 1s in front, and all have at least `least_rank` axes while they are joined. */
static Tensor *join(Op *op, int32_t axis, int least_rank) {
    int rank = 0;
    for (int i = 0; i < op->input_count; i++) rank = MAX(rank, op->inputs[i]->shape.rank);
    for (int i = 0; i < op->input_count; i++)
        op->inputs[i] = at_rank(op->b, op->inputs[i], MAX(rank, least_rank));
    return at_rank(op->b, build_concat(op->b, op->inputs, op->input_count, axis), MAX(rank, 1));
}

static Tensor *concat(Op *op) {
    return join(op, -3, 3);
}

static Tensor *sequence_concat(Op *op) {
    return join(op, AXIS_SEQ, STORAGE_AXES);
}

static Tensor *general_concat(Op *op) {
    return join(op, op_required(op, "axis"), 1);
}

static Tensor *stack_nd(Op *op) {
    return build_stack(op->b, op->inputs, op->input_count, op_required(op, "nd_axis"));
}

/* The keys `begin_N` are sizes. */
static Tensor *split_nd(Op *op) {
    Tensor *x = op->inputs[0];
    int axis = builder_axis(op->b, op_required(op, "nd_axis"), x->shape.rank);
    if (op_int(op, "num_splits", op->output_count) != op->output_count)
        return attr_refuse(op->a, "num_splits");
    bool equal = true;
    for (int i = 0; i < op->output_count; i++)
        equal &= !op_int(op, op_numbered(op, "begin_", i), 0);
    if (equal) import_note(op->im, "unconfirmed: split_nd with no sizes, taken as equal pieces");
    int64_t *sizes = equal ? NULL : NEW_ARRAY(op->b->region, int64_t, op->output_count);
    for (int i = 0; sizes && i < op->output_count; i++)
        sizes[i] = op_size(op, op_numbered(op, "begin_", i));
    Tensors pieces = build_split(op->b, x, axis, sizes, op->output_count);
    for (int i = 0; i < pieces.count; i++) op->outputs[i] = pieces.items[i];
    return op->outputs[0];
}

static Tensor *slice_storage_axis(Builder *b, Tensor *x, int number, int64_t start, int64_t stop) {
    Tensor *wide = at_rank(b, x, MAX(x->shape.rank, number + 1));
    return at_rank(b, build_slice_python(b, wide, -1 - number, start, stop, 1), x->shape.rank);
}

static Tensor *slice(Op *op) {
    int32_t number = op_required(op, "axis");
    if (number < 0 || number >= STORAGE_AXES) return attr_refuse(op->a, "axis");
    int32_t start = op_required(op, "start");
    return slice_storage_axis(op->b, op->inputs[0], number, start, op_required(op, "end"));
}

static Tensor *general_slice(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->inputs[0];
    for (int axis = x->shape.rank - 1; axis >= 0 && !builder_failed(b); axis--) {
        const char *slot = storage_axis_names[AXIS_W - axis];
        int32_t step = op_int(op, op_key(op, "stride_", slot), 1), size = x->shape.dim[axis];
        int64_t start = op_required(op, op_key(op, "begin_", slot));
        int64_t stop = op_required(op, op_key(op, "end_", slot));
        bool from_first = op_int(op, op_key(op, "begin_mask_", slot), 0);
        if (op_int(op, op_key(op, "end_mask_", slot), 0)) stop = step > 0 ? INT64_MAX : INT64_MIN;
        if (op_int(op, op_key(op, "squeeze_mask_", slot), 0)) {
            start = from_first ? 0 : start < 0 ? start + size : start;
            x = build_squeeze(b, build_slice(b, x, axis, start, 1, 1), axis);
        } else {
            if (from_first) start = step > 0 ? INT64_MIN : INT64_MAX;
            x = build_slice_python(b, x, axis, start, stop, step);
        }
        if (axis >= 2 && (x->shape.rank <= axis || x->shape.dim[axis] != size || step < 0))
            import_note(op->im, "unconfirmed: general_slice past the second axis");
    }
    for (int axis = op->inputs[0]->shape.rank; axis < STORAGE_AXES; axis++) {
        const char *s = storage_axis_names[AXIS_W - axis];
        attr_settle(op->a, region_format(b->region,
                                         "begin_%s end_%s stride_%s begin_mask_%s end_mask_%s "
                                         "squeeze_mask_%s",
                                         s, s, s, s, s, s));
    }
    return x;
}

static int32_t amount(Op *op, const char *key) {
    int32_t value = op_int(op, key, 0);
    if (value < 0) attr_refuse(op->a, key);
    return value;
}

static Tensor *general_padding(Op *op) {
    enum { CONSTANT = 0, REFLECT = 2 };
    int32_t mode = op_int(op, "pad_fill_mode", CONSTANT);
    if (mode == REFLECT)
        op_unconfirmed(op, "pad_fill_mode");
    else if (mode != CONSTANT)
        return attr_refuse(op->a, "pad_fill_mode");
    int32_t before[] = {0, amount(op, "pad_t"), amount(op, "pad_l"), 0};
    int32_t after[] = {0, amount(op, "pad_b"), amount(op, "pad_r"), 0};
    Tensor *y = build_pad_once(op->b, blob_to_image(op->b, op->inputs[0]), before, after,
                               mode == REFLECT ? PAD_REFLECT : PAD_CONSTANT,
                               attr_real(op->a, "pad_value", 0));
    return image_to_blob(op->b, y, op->inputs[0]);
}

static Tensor *tensor_zero_pad(Op *op) {
    int32_t before[LIMIT_RANK] = {0}, after[LIMIT_RANK] = {0};
    for (int axis = 0; axis < op->inputs[0]->shape.rank; axis++) {
        before[axis] = amount(op, op_numbered(op, "pads_", 2 * axis));
        after[axis] = amount(op, op_numbered(op, "pads_", 2 * axis + 1));
    }
    for (int slot = 2 * op->inputs[0]->shape.rank; attr_find(op->a, op_numbered(op, "pads_", slot));
         slot++)
        attr_require(op->a, op_numbered(op, "pads_", slot), 0);
    return build_pad(op->b, op->inputs[0], before, after, PAD_CONSTANT,
                     attr_real(op->a, "value", 0));
}

static Tensor *crop(Op *op) {
    op_unconfirmed(op, NULL);
    Tensor *x = op->inputs[0];
    Shape s = shape_at_rank(x->shape, STORAGE_AXES);
    int32_t top = amount(op, "t"), bottom = amount(op, "b");
    int32_t left = amount(op, "l"), right = amount(op, "r");
    if (builder_failed(op->b)) return x;
    x = slice_storage_axis(op->b, x, 1, top, MAX(0, s.dim[AXIS_H] - bottom));
    return slice_storage_axis(op->b, x, 0, left, MAX(0, s.dim[AXIS_W] - right));
}

static Tensor *space_to_depth(Op *op) {
    op_unconfirmed(op, NULL);
    int32_t block = op_size(op, "block_size");
    bool shuffles = op_int(op, "pixel_shuffle", 0), reverse = op_int(op, "reverse", 0);
    if (shuffles && !reverse) return attr_refuse(op->a, "pixel_shuffle");
    return layer_reorganize(op->b, op->inputs[0], block, reverse, shuffles);
}

static Tensor *copy(Op *op) {
    op_unconfirmed(op, NULL);
    return op->inputs[0];
}

static Tensor *tile(Op *op) {
    Builder *b = op->b;
    Tensor *x = op->inputs[0];
    int rank = x->shape.rank;
    Shape times = {.rank = STORAGE_AXES};
    if (op->input_count == 2) {
        times = import_shape(b, op->inputs[1], "the count of repeats");
        rank = MAX(rank, times.rank);
    } else {
        import_note(op->im, "unconfirmed: tile with its repeats in dst_*");
        for (int axis = 0; axis < STORAGE_AXES; axis++)
            times.dim[axis] = op_int(op, op_key(op, "dst_", storage_axis_names[axis]), 1);
    }
    x = at_rank(b, x, MAX(rank, times.rank));
    for (int axis = 0; axis < times.rank; axis++)
        x = build_tile(b, x, axis - times.rank, times.dim[axis]);
    return at_rank(b, x, rank);
}

static Tensor *get_shape(Op *op) {
    return build_sizes(op->b, TYPE_F32, op->inputs[0]->shape);
}

static Tensor *gather_nd(Op *op) {
    enum { ALONG_AXIS, COORDINATES, ELEMENTS };
    Tensor *x = op->inputs[0], *indices = build_cast(op->b, op->inputs[1], TYPE_I32);
    int32_t mode = op_required(op, "mode"), axis = op_int(op, "axis", 0);
    if (mode == ALONG_AXIS) return build_gather(op->b, x, indices, axis, 0);
    op_unconfirmed(op, "mode");
    if (mode == COORDINATES) return build_gather_nd(op->b, x, indices, 0);
    return mode == ELEMENTS ? build_gather_elements(op->b, x, indices, axis)
                            : attr_refuse(op->a, "mode");
}

bool op_scatter_adds(Op *op) {
    int32_t mode = op_int(op, "accumulation_mode", 0);
    if (mode != 0 && mode != 1) attr_refuse(op->a, "accumulation_mode");
    if (op_required(op, "mode") != 1) attr_refuse(op->a, "mode");
    op_unconfirmed(op, "accumulation_mode");
    return mode == 1;
}

static Tensor *scatter_nd(Op *op) {
    return build_scatter_nd(op->b, op->inputs[0], build_cast(op->b, op->inputs[1], TYPE_I32),
                            op->inputs[2], op_scatter_adds(op));
}

enum { MOVES = LAYER_LOGICAL | LAYER_MOVES, JOINS = LAYER_LOGICAL | LAYER_JOINS };

const LayerType espresso_moving_layers[] = {
    {"transpose", transpose, 1, 1, 0, NULL},
    {"reshape", reshape, 1, 2, MOVES, "dynamic_shape=0 version=1 nd_mode"},
    {"flatten", flatten, 1, 1, 0, "nd_axis=0"},
    {"expand_dims", expand_dims, 1, 1, MOVES, "nd_axis"},
    {"squeeze", squeeze, 1, 1, MOVES, "nd_axis version=1"},
    {"concat", concat, 1, ANY_COUNT, 0, "nd_mode=0"},
    {"sequence_concat", sequence_concat, 1, ANY_COUNT, 0, "simple_concat=1"},
    {"general_concat", general_concat, 1, ANY_COUNT, JOINS, "nd_mode=1 interleave=0"},
    {"stack_nd", stack_nd, 1, ANY_COUNT, JOINS, NULL},
    {"split_nd", split_nd, 1, 1, LAYER_LOGICAL | LAYER_OUTPUTS, "begin_*"},
    {"slice", slice, 1, 1, LAYER_MOVES, "stride=1"},
    {"general_slice", general_slice, 1, 1, MOVES, "use_static_sizes=0 static_sizes_*"},
    {"general_padding", general_padding, 1, 1, 0, "pad_pad_mode=0"},
    {"tensor_zero_pad", tensor_zero_pad, 1, 1, LAYER_LOGICAL, "nd_mode=1"},
    {"crop", crop, 1, 1, 0, NULL},
    {"space_to_depth", space_to_depth, 1, 1, 0, NULL},
    {"copy", copy, 1, 1, LAYER_MOVES, NULL},
    {"tile", tile, 1, 2, LAYER_LOGICAL, "dst_seq dst_n dst_k dst_h dst_w"},
    {"get_shape", get_shape, 1, 1, LAYER_LOGICAL, "nd_mode=1 axis=-1"},
    {"gather_nd", gather_nd, 2, 2, MOVES, "batch_dims=0"},
    {"scatter_nd", scatter_nd, 3, 3, LAYER_LOGICAL,
     "axis=0 allow_negative_indices=1 validate_indices=1"},
    {"nonzero", NULL, 1, 1, LAYER_LOGICAL, NULL},
    {0},
};
