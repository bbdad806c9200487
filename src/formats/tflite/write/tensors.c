/* The file's tensors: constants, and the other shapes and signs of what has been computed. */
#include "base/arithmetic.h"
#include "formats/tflite/write/writer.h"

#include <string.h>

/* Fewer weights are not worth the operator that widens them, nor a smaller block its scale. */
enum { FEW_WEIGHTS = 1024, SMALL_BLOCK = 16 };

Form writer_form(const Writer *w, const Tensor *tensor) {
    Form form = {tensor->type, tensor->shape, tensor->quant};
    if (w->is_unsigned && form.type == TYPE_I8 && tensor_is_quantized(tensor)) {
        form.type = TYPE_U8;
        form.quant.zero += 128;
    }
    return form;
}

Form form_shaped(Form form, Shape shape) {
    form.shape = shape;
    return form;
}

Written *write_tensor(Writer *w, Form form) {
    Written *t = NEW(w->region, Written);
    *t = (Written){.form = form,
                   .index = w->part->tensors.count,
                   .code = tflite_type_code(form.type),
                   .first = t};
    LIST_PUSH(w->region, w->part->tensors, t);
    return t;
}

int32_t write_buffer(Writer *w, const void *data, size_t bytes) {
    if (!bytes || builder_failed(w->b)) return 0;
    void **known = map_place(w->region, &w->buffers_by_content, data, bytes);
    if (*known) return *(int32_t *)*known;
    if (w->flat.size + bytes > (size_t)LIMIT_FILE_BYTES) {
        builder_fail(w->b, "the file would pass the limit of 1 GiB");
        return 0;
    }
    int32_t index = w->buffers.count;
    FlatRef vector = flat_write_vector(&w->flat, data, (int64_t)bytes, 1, FLAT_ALIGNMENT);
    FlatRef buffer = FLAT_TABLE(&w->flat, [BUFFER_DATA] = flat_field_ref(vector));
    LIST_PUSH(w->region, w->buffers, buffer);
    *known = region_copy(w->region, &index, sizeof index);
    return index;
}

static size_t form_bytes(Form form) {
    return (size_t)(shape_count(form.shape) * type_size(form.type));
}

static Written *write_stored(Writer *w, Form form, const void *data, size_t bytes) {
    Written *t = write_tensor(w, form);
    t->buffer = write_buffer(w, data, bytes);
    return t;
}

Written *write_constant(Writer *w, Form form, const void *data) {
    size_t bytes = form_bytes(form);
    if (form.quant.scales) return write_stored(w, form, region_copy(w->region, data, bytes), bytes);
    Text key = text_new(w->region);
    text_append(&key, data, bytes);
    text_format(&key, "%d %a %d %s", form.type, form.quant.scale, form.quant.zero,
                shape_text(w->region, form.shape));
    void **known = map_place(w->region, &w->part->constants, key.data, key.length);
    if (!*known) *known = write_stored(w, form, key.data, bytes);
    return *known;
}

Written *write_ints(Writer *w, const int32_t *ints, int count) {
    return write_constant(w, (Form){.type = TYPE_I32, .shape = SHAPE(count)}, ints);
}

Written *write_scalar(Writer *w, const Written *like, double stored) {
    void *data = NEW(w->region, int64_t);
    element_set(like->form.type, data, 0, stored);
    return write_constant(w, form_shaped(like->form, (Shape){0}), data);
}

Written **writer_memo(Writer *w, const void *owner, int which) {
    uintptr_t key[] = {(uintptr_t)owner, (uintptr_t)which};
    Written **memo = map_get_bytes(&w->part->memos, key, sizeof key);
    if (memo) return memo;
    memo = NEW(w->region, Written *);
    map_put_bytes(w->region, &w->part->memos, region_copy(w->region, key, sizeof key), sizeof key,
                  memo);
    return memo;
}

/* These two give NULL unless every value fits. */

static Written *as_nibbles(Writer *w, const Tensor *values, Form form) {
    if (form.type != TYPE_I8 || form.quant.zero || !values->encoding || values->encoding->bits > 4)
        return NULL;
    const int8_t *codes = tensor_data(values);
    int64_t count = tensor_count(values);
    uint8_t *pairs = NEW_ARRAY(w->region, uint8_t, div_ceil(count, 2));
    for (int64_t i = 0; i < count; i++) {
        if (codes[i] < -8 || codes[i] > 7) return NULL;
        pairs[i / 2] |= (uint8_t)((codes[i] & 15) << i % 2 * 4);
    }
    Written *t = write_stored(w, form, pairs, (size_t)div_ceil(count, 2));
    t->code = CODE_INT4;
    return t;
}

static Written *as_halves(Writer *w, const Tensor *values, Form form) {
    if (!tensor_is_encoded_as(values, ENCODING_FLOAT16)) return NULL;
    const float *reals = tensor_data(values);
    int64_t count = tensor_count(values);
    uint16_t *halves = NEW_ARRAY(w->region, uint16_t, count);
    for (int64_t i = 0; i < count; i++) {
        halves[i] = float_to_half(reals[i]);
        if (half_to_float(halves[i]) != reals[i]) return NULL;
    }
    Written *t = write_stored(w, form, halves, (size_t)count * sizeof *halves);
    t->code = CODE_FLOAT16;
    return t;
}

/* A scale for each channel came with version 5, and int4 with 6. The reference interpreter has
 * both, but refuses any version past 4. */
static Written *widened(Writer *w, Written *narrow) {
    int version = narrow->code == CODE_INT4 || narrow->form.quant.scales ? 4 : 0;
    Written *real =
        write_builtin(w, (Builtin){"DEQUANTIZE", .inputs = {narrow}, .version = version},
                      (Form){.type = TYPE_F32, .shape = narrow->form.shape});
    real->is_from_halves = narrow->code == CODE_FLOAT16;
    return real;
}

Written *write_halves(Writer *w, Tensor *constant) {
    Tensor *halves = build_with_encoding(w->b, constant, &encoding_float16);
    Written *narrow = as_halves(w, halves, writer_form(w, halves));
    return narrow ? widened(w, narrow) : write_operand(w, constant);
}

static Written *as_laid_out(Writer *w, Tensor *values, Arrangement layout, bool narrows) {
    Form form = form_shaped(writer_form(w, values), layout.shape);
    if (layout.channels_last) {
        values = build_with_quant(w->b, values, NO_QUANT);
        values = build_reshape(w->b, values, SHAPE(values->shape.dim[0], -1));
        values = build_move_axis(w->b, values, 0, 1);
    }
    if (builder_failed(w->b)) return write_tensor(w, form);
    Written *t = narrows ? as_halves(w, values, form) : NULL;
    if (!t && (layout.takes_int4 || narrows)) t = as_nibbles(w, values, form);
    if (!t) {
        const uint8_t *data = tensor_data(values);
        uint8_t *flipped =
            form.type == values->type ? NULL : region_alloc(w->region, form_bytes(form), 1);
        for (size_t i = 0; flipped && i < form_bytes(form); i++) flipped[i] = data[i] ^ 0x80;
        t = write_stored(w, form, flipped ? flipped : data, form_bytes(form));
    }
    t->channel_axis = layout.channels_last ? layout.shape.rank - 1 : 0;
    return layout.as_float && t->code != tflite_type_code(TYPE_F32) ? widened(w, t) : t;
}

/* Float weights as integers with a scale for each row, where a row is a block of them; or NULL. */
static Tensor *as_rows_of_integers(Builder *b, Tensor *weights) {
    int64_t run = weights->encoding ? weights->encoding->run : 0;
    if (run < SMALL_BLOCK || tensor_count(weights) % run) return NULL;
    Tensor *rows = build_as_int8(b, build_reshape(b, weights, SHAPE(-1, (int32_t)run)), false);
    return rows->type == TYPE_I8 ? rows : NULL;
}

Written *write_weights(Writer *w, Tensor *constant, Arrangement layout) {
    Builder *b = w->b;
    if (!layout.as_float) return as_laid_out(w, constant, layout, false);
    /* XNNPACK fails on narrow depthwise weights beside a float32 bias. */
    if (!w->options.narrow_weights || layout.channels_last || tensor_count(constant) < FEW_WEIGHTS)
        return as_laid_out(w, build_dequantize(b, constant), layout, false);
    Tensor *narrow = build_as_int8(b, constant, false);
    bool keeps_channels = layout.shape.dim[0] == narrow->shape.dim[0];
    if (narrow->type != TYPE_F32 && (keeps_channels || !narrow->quant.scales))
        return as_laid_out(w, narrow, layout, true);
    Tensor *rows = as_rows_of_integers(b, constant);
    if (!rows) return as_laid_out(w, build_dequantize(b, constant), layout, true);
    Written *t = as_laid_out(w, rows, (Arrangement){.shape = rows->shape, .as_float = true}, true);
    return write_reshaped(w, t, layout.shape);
}

Written *write_relabelled(Writer *w, Written *x, Form form) {
    Written *sizes = write_ints(w, form.shape.dim, form.shape.rank);
    FlatRef option = flat_write_ints(&w->flat, form.shape.dim, form.shape.rank);
    return write_builtin(
        w, (Builtin){"RESHAPE", .inputs = {x, sizes}, .options = {flat_field_ref(option)}}, form);
}

static Written *find_view(Written *first, Type type, Shape shape) {
    while (first && (first->form.type != type || !shape_equal(first->form.shape, shape)))
        first = first->next;
    return first;
}

static Written *add_view(Written *first, Written *view) {
    view->first = first;
    view->next = first->next;
    return first->next = view;
}

Written *write_reshaped(Writer *w, Written *x, Shape shape) {
    Written *view = find_view(x->first, x->form.type, shape);
    return view ? view : add_view(x->first, write_relabelled(w, x, form_shaped(x->form, shape)));
}

static Written *constant_as(Writer *w, Tensor *constant, Shape shape) {
    Written **first = writer_memo(w, constant, 0);
    Written *view = find_view(*first, writer_form(w, constant).type, shape);
    if (view) return view;
    view = write_weights(w, constant,
                         (Arrangement){.shape = shape, .as_float = constant->type == TYPE_F32});
    if (*first) return add_view(*first, view);
    *first = view->first;
    return view;
}

Written *write_held(Writer *w, Tensor *tensor) {
    if (tensor_is_fixed(tensor)) return constant_as(w, tensor, tensor->shape);
    Written *x = w->values[tensor->id];
    Form form = form_shaped(writer_form(w, tensor), x->form.shape);
    Written *view = find_view(x->first, form.type, form.shape);
    return view ? view
                : add_view(x->first, write_builtin(w, (Builtin){"QUANTIZE", .inputs = {x}}, form));
}

Written *write_operand_as(Writer *w, Tensor *tensor, Shape shape) {
    return tensor_is_fixed(tensor) ? constant_as(w, tensor, shape)
                                   : write_reshaped(w, write_held(w, tensor), shape);
}

Written *write_operand(Writer *w, Tensor *tensor) {
    return write_operand_as(w, tensor, tensor->shape);
}
