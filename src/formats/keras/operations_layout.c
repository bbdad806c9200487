/* Functions used as layers that move data. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"
#include "build/compose_tf.h"

#include <string.h>

static Shape sizes_at(LayerCall *c, int position, const char *names) {
    const Argument *argument = call_argument(c, position, names);
    int count = 0;
    const int64_t *values = argument_ints(c, argument, &count);
    Shape shape = {0};
    if (!argument || count > LIMIT_RANK) argument_refuse(c, argument);
    for (; shape.rank < MIN(count, LIMIT_RANK); shape.rank++)
        shape.dim[shape.rank] = saturate_i32(values[shape.rank]);
    return shape;
}

static Tensor *shape_of(LayerCall *c) {
    Type type = config_choice(c, "out_type", "int32|int64") ? TYPE_I64 : TYPE_I32;
    return build_sizes(c->b, type, c->x->shape);
}

static Tensor *reshape(LayerCall *c) {
    return build_reshape(c->b, c->x, sizes_at(c, 1, "shape|newshape"));
}

static Tensor *broadcast_to(LayerCall *c) {
    return build_broadcast(c->b, c->x, sizes_at(c, 1, "shape"));
}

static Tensor *transpose(LayerCall *c) {
    Shape order = c->x->shape;
    for (int k = 0; k < order.rank; k++) order.dim[k] = order.rank - 1 - k;
    if (call_argument(c, 1, "perm|axes")) order = sizes_at(c, 1, "perm|axes");
    config_refuse(c, "conjugate");
    c->row->macc += tensor_count(c->x) / 2;
    return build_transpose(c->b, c->x, order.dim, order.rank);
}

static Tensor *swap_axes(LayerCall *c) {
    int32_t order[LIMIT_RANK], rank = c->x->shape.rank;
    for (int k = 0; k < rank; k++) order[k] = k;
    int first = builder_axis(c->b, config_int(c, "axis1", 0), rank);
    int second = builder_axis(c->b, config_int(c, "axis2", 0), rank);
    if (first == second) return call_pass(c);
    order[first] = second;
    order[second] = first;
    return build_transpose(c->b, c->x, order, rank);
}

static Tensor *move_axis(LayerCall *c) {
    int from = builder_axis(c->b, config_int(c, "source", 0), c->x->shape.rank);
    int to = builder_axis(c->b, config_int(c, "destination", 0), c->x->shape.rank);
    return from == to ? call_pass(c) : build_move_axis(c->b, c->x, from, to);
}

static Tensor *expand_dims(LayerCall *c) {
    return build_expand_dims(c->b, c->x, call_axis(c, 1, 0));
}

static Tensor *squeeze(LayerCall *c) {
    unsigned axes = argument_axes(c, call_argument(c, 1, "axis"), c->x->shape.rank, 0);
    return build_squeeze_axes(c->b, c->x, axes);
}

static Tensor *flip(LayerCall *c) {
    unsigned axes = call_axes(c, 1);
    Tensor *x = c->x;
    for (int k = 0; k < c->x->shape.rank; k++)
        if (axes >> k & 1) x = build_reverse(c->b, x, k);
    return x;
}

static Tensor *tile(LayerCall *c) {
    Shape times = sizes_at(c, 1, "multiples|repeats");
    Tensor *x = c->x;
    for (int k = 0; k < times.rank; k++) x = build_tile(c->b, x, k - times.rank, times.dim[k]);
    return x;
}

static Tensor *repeat(LayerCall *c) {
    Tensor *x = call_argument(c, 2, "axis") ? c->x : build_reshape(c->b, c->x, SHAPE(-1));
    int64_t times = argument_int(c, call_argument(c, 1, "repeats"), 0);
    return build_repeat(c->b, x, call_axis(c, 2, 0), times);
}

static Tensor *join(LayerCall *c) {
    const Argument *list = call_argument(c, 0, "values|xs|x");
    int count = list ? MAX(list->count, 1) : 0;
    Tensor **pieces = NEW_ARRAY(c->b->region, Tensor *, count);
    Type type = call_common_type(c, list, NULL, false);
    for (int i = 0; i < count; i++)
        pieces[i] = argument_as(c, list->count ? &list->items[i] : list, type);
    return (c->variant ? build_stack : build_concat)(c->b, pieces, count, call_axis(c, 1, 0));
}

/* The first piece is the result, and the others are further outputs. */
static Tensor *take_pieces(LayerCall *c, int axis, const int64_t *sizes, int64_t count,
                           bool squeezes) {
    Tensors pieces = build_split(c->b, c->x, axis, sizes, count);
    for (int i = 0; i < pieces.count; i++) {
        if (squeezes) pieces.items[i] = build_squeeze(c->b, pieces.items[i], axis);
        if (i) LIST_PUSH(c->b->region, c->outputs, (Value){.tensor = pieces.items[i]});
    }
    return pieces.count ? pieces.items[0] : c->x;
}

/* TensorFlow lists the sizes of the pieces, and Keras 3 the places between them. */
static Tensor *split(LayerCall *c) {
    const Argument *how = call_argument(c, 1, "num_or_size_splits|indices_or_sections");
    int axis = builder_axis(c->b, call_axis(c, 2, 0), c->x->shape.rank), count = 0;
    int64_t *values = argument_ints(c, how, &count), size = c->x->shape.dim[axis], start = 0;
    if (!count) return argument_refuse(c, how);
    if (!how->is_list) return take_pieces(c, axis, NULL, values[0], false);
    if (!call_is_keras3(c)) return take_pieces(c, axis, values, count, false);
    int64_t *sizes = NEW_ARRAY(c->b->region, int64_t, count + 1);
    for (int i = 0; i <= count; i++) {
        int64_t end = i == count ? size : values[i] < 0 ? values[i] + size : MIN(values[i], size);
        if (end < start) return argument_refuse(c, how);
        start += sizes[i] = end - start;
    }
    return take_pieces(c, axis, sizes, count + 1, false);
}

static Tensor *unstack(LayerCall *c) {
    int axis = builder_axis(c->b, call_axis(c, 2, 0), c->x->shape.rank);
    config_ignore(c, "num");
    return take_pieces(c, axis, NULL, c->x->shape.dim[axis], true);
}

static Tensor *pad(LayerCall *c) {
    const Argument *widths = call_argument(c, 1, "paddings|pad_width");
    int count = 0, rank = c->x->shape.rank;
    const int64_t *values = argument_ints(c, widths, &count);
    if (count != 2 * rank) return argument_refuse(c, widths);
    int32_t before[LIMIT_RANK], after[LIMIT_RANK];
    for (int i = 0; i < count; i++) (i % 2 ? after : before)[i / 2] = saturate_i32(values[i]);
    PadMode mode = (PadMode)config_choice(c, "mode", "constant|reflect|symmetric");
    return build_pad(c->b, c->x, before, after, mode, config_real(c, "constant_values", 0));
}

static void read_slice_entry(LayerCall *c, const Argument *entry, StridedSlice *slice,
                             int64_t *const bounds[3]) {
    int k = slice->count++;
    int64_t bit = (int64_t)1 << k;
    const char *text = json_text_at(entry->json, "class_name", json_string_value(entry->json));
    if (json_is_null(entry->json)) {
        slice->new_axis_mask |= bit;
    } else if (text && strcmp(text, "__ellipsis__") == 0) {
        slice->ellipsis_mask |= bit;
    } else if (!entry->is_list) {
        slice->shrink_axis_mask |= bit;
        bounds[0][k] = argument_int(c, entry, 0);
    } else if (json_is_object(entry->json)) {
        LayerCall fields = call_new(c, c->layer);
        fields.arguments = (Arguments){entry->items, entry->count, entry->count};
        slice->begin_mask |= call_option(&fields, "start") ? 0 : bit;
        slice->end_mask |= call_option(&fields, "stop") ? 0 : bit;
        bounds[0][k] = config_int(&fields, "start", 0);
        bounds[1][k] = config_int(&fields, "stop", 0);
        bounds[2][k] = config_int(&fields, "step", 1);
    } else {
        builder_fail(c->b, "indexing by a list is not supported");
    }
}

static Tensor *get_item(LayerCall *c) {
    const Argument *key = call_argument(c, 1, "slice_spec|key");
    if (!key || (key->dtype && key->is_list) || key->count > 2 * LIMIT_RANK)
        return argument_refuse(c, key);
    int64_t begin[2 * LIMIT_RANK] = {0}, end[2 * LIMIT_RANK] = {0}, strides[2 * LIMIT_RANK] = {0};
    StridedSlice slice = {.begin = begin, .end = end, .strides = strides};
    bool is_tuple = json_is_array(key->json);
    for (int k = 0; k < (is_tuple ? key->count : 1); k++)
        read_slice_entry(c, is_tuple ? &key->items[k] : key, &slice,
                         (int64_t *const[]){begin, end, strides});
    return build_strided_slice(c->b, c->x, &slice);
}

static Tensor *gather(LayerCall *c) {
    const Argument *table = call_argument(c, 0, FIRST_OPERAND);
    Tensor *x = argument_as(c, table, call_common_type(c, table, NULL, false));
    Tensor *indices = argument_tensor(c, call_argument(c, 1, "indices"), TYPE_I32);
    int32_t batch_axes = 0;
    config_sizes(c, "batch_dims", 1, 0, &batch_axes);
    if (call_is_keras3(c) && !call_option(c, "axis")) x = build_reshape(c->b, x, SHAPE(-1));
    return keras_take(c, x, indices, call_axis(c, -1, batch_axes), batch_axes);
}

static Tensor *resize(LayerCall *c) {
    Shape size = sizes_at(c, 1, "size");
    config_refuse(c, "antialias|preserve_aspect_ratio|crop_to_aspect_ratio|pad_to_aspect_ratio");
    config_ignore(c, "fill_mode|fill_value");
    config_choice(c, "data_format", "channels_last");
    bool is_nearest = config_choice(c, "method|interpolation", "bilinear|nearest");
    return keras_resize(c, c->x, "method|interpolation", size.dim[0], size.dim[1],
                        is_nearest || call_is_keras3(c));
}

static Tensor *move_blocks(LayerCall *c) {
    config_choice(c, "data_format", "nhwc|channels_last");
    int64_t block = argument_int(c, call_argument(c, 1, "block_size"), 0);
    return (c->variant ? build_depth_to_space : build_space_to_depth)(c->b, c->x, block, false);
}

const LayerKind keras_layout_operations[] = {
    {"shape", shape_of, 0, KEEPS_TYPE},
    {"reshape", reshape, 0, KEEPS_TYPE},
    {"broadcast_to", broadcast_to, 0, KEEPS_TYPE},
    {"transpose", transpose, 0, KEEPS_TYPE},
    {"swapaxes", swap_axes, 0, KEEPS_TYPE},
    {"moveaxis", move_axis, 0, KEEPS_TYPE},
    {"expand_dims", expand_dims, 0, KEEPS_TYPE},
    {"squeeze", squeeze, 0, KEEPS_TYPE},
    {"flip", flip, 0, KEEPS_TYPE},
    {"reverse", flip, 0, KEEPS_TYPE},
    {"tile", tile, 0, KEEPS_TYPE},
    {"repeat", repeat, 0, KEEPS_TYPE},
    {"concat", join, false, KEEPS_TYPE},
    {"concatenate", join, false, KEEPS_TYPE},
    {"stack", join, true, KEEPS_TYPE},
    {"split", split, 0, KEEPS_TYPE},
    {"unstack", unstack, 0, KEEPS_TYPE},
    {"pad", pad, 0, KEEPS_TYPE},
    {"getitem", get_item, 0, KEEPS_TYPE},
    {"get_item", get_item, 0, KEEPS_TYPE},
    {"gather", gather, 0, KEEPS_TYPE},
    {"take", gather, 0, KEEPS_TYPE},
    {"resize", resize, 0, 0},
    {"space_to_depth", move_blocks, false, KEEPS_TYPE},
    {"depth_to_space", move_blocks, true, KEEPS_TYPE},
    {0},
};
