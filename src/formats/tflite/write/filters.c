/* Convolutions, dense layers and matrix products. */
#include "base/arithmetic.h"
#include "formats/tflite/write/windows.h"

#include <string.h>

static bool has_narrow_sums(const Node *node) {
    return node->inputs[0]->type == TYPE_I16 && node->attributes.conv.narrow_sums;
}

static Written *write_bias(Writer *w, const Node *node, bool narrow_sums) {
    const Tensor *x = node->inputs[0], *weights = node->inputs[1];
    int32_t channels = weights->shape.dim[0];
    Form form = {.type = TYPE_F32, .shape = SHAPE(channels)};
    if (x->type != TYPE_F32) {
        form.type = x->type == TYPE_I16 && !narrow_sums ? TYPE_I64 : TYPE_I32;
        float *scales = NEW_ARRAY(w->region, float, channels);
        for (int32_t c = 0; c < channels; c++)
            scales[c] = x->quant.scale * tensor_scale(weights, c);
        form.quant =
            weights->quant.scales ? (Quant){.scales = scales} : (Quant){.scale = scales[0]};
    }
    void *data = NEW_ARRAY(w->region, int64_t, channels);
    for (int32_t c = 0; node->input_count > 2 && c < channels; c++) {
        double stored = tensor_stored(node->inputs[2], c);
        /* Sums of 32 bits wrap, and their bias with them. */
        element_set(form.type, data, c, has_narrow_sums(node) ? (int32_t)(int64_t)stored : stored);
    }
    return write_constant(w, form, data);
}

static bool has_bias_of_halves(const Node *node) {
    for (int64_t c = 0; node->input_count > 2 && c < tensor_count(node->inputs[2]); c++) {
        float value = (float)tensor_stored(node->inputs[2], c);
        if (half_to_float(float_to_half(value)) != value) return false;
    }
    return true;
}

/* The weights and the bias, which all trips of a loop share. Both are float16 or neither is: given
 * a mix, XNNPACK computes nonsense. */
static void write_parameters(Writer *w, const Node *node, Tensor *weights, Arrangement layout,
                             Written **filters, Written **bias) {
    Written **known[] = {writer_memo(w, node, 2 * (w->is_unsigned + 2 * layout.shape.rank)),
                         writer_memo(w, node, 1)};
    if (weights->quant.scales && weights->quant.zero)
        writer_refuse(w, "a layer whose weights have a zero point and a scale for each channel");
    layout.as_float = node->inputs[0]->type == TYPE_F32;
    layout.takes_int4 = node->inputs[0]->type == TYPE_I8 && node->op == OP_CONV;
    if (!*known[0]) {
        if (tensor_is_encoded_as(weights, ENCODING_FLOAT16) && !has_bias_of_halves(node))
            weights = build_with_encoding(w->b, weights, NULL);
        *known[0] = write_weights(w, weights, layout);
    }
    if (!*known[1] && (*known[0])->is_from_halves) {
        Tensor *zeros = build_filled(w->b, TYPE_F32, SHAPE(weights->shape.dim[0]), NO_QUANT, 0);
        *known[1] = write_halves(w, node->input_count > 2 ? node->inputs[2] : zeros);
    }
    if (!*known[1]) *known[1] = write_bias(w, node, has_narrow_sums(node) && !layout.channels_last);
    *filters = *known[0];
    *bias = *known[1];
}

/* With one scale for all their weights, FULLY_CONNECTED multiplies the scales in float32, and
 * CONV_2D does so only for uint8. */
static bool is_dense(Writer *w, const Node *node) {
    const ConvAttributes *conv = &node->attributes.conv;
    const Tensor *weights = node->inputs[1];
    if (conv->groups != 1 || !window_is_pointwise(&conv->window)) return false;
    Shape held = write_held(w, node->inputs[0])->form.shape;
    bool is_image = held.rank == 4 && shape_product(held, 0, 3) > 1 &&
                    shape_last(held) == shape_last(weights->shape);
    bool has_one_scale = !weights->quant.scales || weights->shape.dim[0] == 1;
    if (node->inputs[0]->type == TYPE_F32 || !has_one_scale || w->is_unsigned) return !is_image;
    return conv->float_product || (!is_image && !w->options.exact);
}

static Written *write_dense(Writer *w, const Node *node) {
    enum { ACTIVATION, KEEP_AXES = 2, BIAS_TYPE = 4 };
    Tensor *weights = node->inputs[1];
    int32_t units = weights->shape.dim[0], depth = shape_last(weights->shape);
    Builtin op = {"FULLY_CONNECTED", .inputs = {write_held(w, node->inputs[0])}};
    Shape shape = op.inputs[0]->form.shape;
    int32_t rows = (int32_t)(shape_count(shape) / depth);
    if (shape_last(shape) != depth || !shape.rank || shape.rank > 4) {
        shape = SHAPE(rows, depth);
        op.inputs[0] = write_reshaped(w, op.inputs[0], shape);
    }
    bool keeps_axes = shape.rank > 2 && rows > 1;
    if (!keeps_axes) shape = SHAPE(rows, units);
    shape.dim[shape.rank - 1] = units;
    write_parameters(w, node, weights, (Arrangement){.shape = SHAPE(units, depth)}, &op.inputs[1],
                     &op.inputs[2]);
    op.options[KEEP_AXES] = FLAT_BYTE(keeps_axes);
    op.version = has_narrow_sums(node)             ? 11
                 : op.inputs[1]->code == CODE_INT4 ? 10
                 : keeps_axes                      ? 5
                                                   : 0;
    if (has_narrow_sums(node)) op.options[BIAS_TYPE] = FLAT_BYTE(op.inputs[2]->code);
    return write_activated(w, op, ACTIVATION, form_shaped(writer_form(w, node->outputs[0]), shape),
                           node->attributes.clamp);
}

Written *write_conv(Writer *w, const Node *node) {
    if (is_dense(w, node)) return write_dense(w, node);
    const ConvAttributes *conv = &node->attributes.conv;
    const Window *window = &conv->window;
    Shape shape = node->inputs[1]->shape;
    bool is_depthwise = conv->groups > 1 && shape.dim[3] == 1;
    Builtin op = write_windowed(w, is_depthwise ? "DEPTHWISE_CONV_2D" : "CONV_2D", node, window,
                                true, writer_form(w, node->inputs[0]).quant.zero);
    Arrangement layout = {.shape = shape, .channels_last = is_depthwise};
    if (is_depthwise) layout.shape = SHAPE(1, shape.dim[1], shape.dim[2], shape.dim[0]);
    write_parameters(w, node, node->inputs[1], layout, &op.inputs[1], &op.inputs[2]);

    int slot = 3;
    if (is_depthwise) op.options[slot++] = FLAT_INT(shape.dim[0] / conv->groups);
    op.options[slot + 1] = FLAT_INT(window->dilation[1]);
    op.options[slot + 2] = FLAT_INT(window->dilation[0]);
    if (is_depthwise && (window->dilation[0] > 1 || window->dilation[1] > 1)) op.version = 2;
    if (!is_depthwise && conv->groups > 1) op.version = 6;
    if (op.inputs[1]->code == CODE_INT4) op.version = 7;
    if (!is_depthwise && has_narrow_sums(node)) {
        op.options[slot + 3] = FLAT_BYTE(op.inputs[2]->code);
        op.version = 8;
    }
    return write_activated(w, op, slot, writer_form(w, node->outputs[0]), node->attributes.clamp);
}

/* The same filters in one group and with no dilation: they have zeros where they read nothing. */
static Tensor *spread_out(Builder *b, const Node *node) {
    const ConvAttributes *conv = &node->attributes.conv;
    const int32_t *dilation = conv->window.dilation;
    Tensor *weights = node->inputs[1];
    const int32_t *dim = weights->shape.dim;
    Shape shape = SHAPE(dim[0], (dim[1] - 1) * dilation[0] + 1, (dim[2] - 1) * dilation[1] + 1,
                        dim[3] * conv->groups);
    if (shape_equal(shape, weights->shape)) return weights;
    void *data = builder_alloc(b, weights->type, shape);
    for (int64_t i = 0; data && i < shape_count(shape); i++)
        element_set(weights->type, data, i, weights->quant.zero);
    for (int64_t i = 0; data && i < tensor_count(weights); i++) {
        int64_t column = i / dim[3] % dim[2], row = i / dim[3] / dim[2] % dim[1];
        int64_t filter = i / dim[3] / dim[2] / dim[1], group = filter / (dim[0] / conv->groups);
        int64_t tap =
            (filter * shape.dim[1] + row * dilation[0]) * shape.dim[2] + column * dilation[1];
        element_set(weights->type, data, tap * shape.dim[3] + group * dim[3] + i % dim[3],
                    tensor_stored(weights, i));
    }
    return build_constant(b, weights->type, shape, weights->quant, data);
}

/* Unless SAME crops the result as the node does, it is made whole and cropped after. */
Written *write_conv_transpose(Writer *w, const Node *node) {
    enum { ACTIVATION = 3, BIAS_TYPE };
    const Window *window = &node->attributes.conv.window;
    Tensor *weights = spread_out(w->b, node);
    Form y = writer_form(w, node->outputs[0]);
    Shape in = node->inputs[0]->shape, whole = y.shape;
    Window same = *window;
    window_pad_same(&same, y.shape.dim[1], y.shape.dim[2]);
    bool is_same = true;
    for (int k = 0; k < 2; k++) {
        is_same &= same.before[k] == window->before[k] &&
                   div_ceil(y.shape.dim[1 + k], window->stride[k]) == in.dim[1 + k];
        whole.dim[1 + k] += window->before[k] + MAX(window->after[k], 0);
    }
    if (is_same) whole = y.shape;
    if (builder_failed(w->b)) return write_tensor(w, y);

    Builtin op = {"TRANSPOSE_CONV", .typed_input = 2,
                  .options = {FLAT_BYTE(is_same ? PADDING_SAME : PADDING_VALID),
                              FLAT_INT(window->stride[1]), FLAT_INT(window->stride[0])}};
    op.inputs[0] = write_ints(w, whole.dim, whole.rank);
    op.inputs[2] = write_operand(w, node->inputs[0]);
    write_parameters(w, node, weights, (Arrangement){.shape = weights->shape}, &op.inputs[1],
                     &op.inputs[3]);
    op.version = has_narrow_sums(node) ? 5 : node->attributes.clamp.on ? 4 : 0;
    if (has_narrow_sums(node)) op.options[BIAS_TYPE] = FLAT_BYTE(op.inputs[3]->code);
    Written *result =
        write_activated(w, op, ACTIVATION, form_shaped(y, whole), node->attributes.clamp);
    if (is_same) return result;
    return write_slice(w, result, (int32_t[]){0, window->before[0], window->before[1], 0},
                       (int32_t[]){1, 1, 1, 1}, y.shape);
}

static Shape as_matrices(Shape shape) {
    if (shape.rank <= 4) return shape;
    return SHAPE((int32_t)shape_product(shape, 0, shape.rank - 2), shape.dim[shape.rank - 2],
                 shape_last(shape));
}

Written *write_matmul(Writer *w, const Node *node) {
    Builtin op = {.name = "BATCH_MATMUL"};
    for (int i = 0; i < 2; i++)
        op.inputs[i] = write_operand_as(w, node->inputs[i], as_matrices(node->inputs[i]->shape));
    Form y = writer_form(w, node->outputs[0]);
    return write_builtin(w, op, form_shaped(y, as_matrices(y.shape)));
}
