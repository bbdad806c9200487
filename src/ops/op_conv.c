/* Convolution, which is also the dense layer, and its transpose. */
#include "ops/operators.h"
#include "runtime/portable/dense_rows.h"

DEFINE_LAYOUT(Filtering, FILTERING_FIELDS)
DEFINE_LAYOUT(FloatConv, FLOAT_CONV_FIELDS)
DEFINE_LAYOUT(QuantizedConv, QUANTIZED_CONV_FIELDS)
DEFINE_LAYOUT(FloatDense, FLOAT_DENSE_FIELDS)
DEFINE_LAYOUT(QuantizedDense, QUANTIZED_DENSE_FIELDS)
DEFINE_KERNEL(conv_f32, FloatConv)
DEFINE_KERNEL(conv_hybrid, FloatConv)
DEFINE_KERNEL(conv_i8, QuantizedConv)
DEFINE_KERNEL(conv_i16, QuantizedConv)
DEFINE_KERNEL(conv_i16_narrow, QuantizedConv)
DEFINE_KERNEL(dense_rows_f32, FloatDense)
DEFINE_KERNEL(dense_rows_i8, QuantizedDense)

static bool check_types(const Inference *in) {
    const Node *node = in->node;
    const Tensor *x = node->inputs[0], *weights = node->inputs[1];
    bool narrow = weights->type == TYPE_I8 && tensor_is_quantized(weights);
    bool symmetric = narrow && weights->quant.zero == 0;
    REQUIRE(x->type == TYPE_F32
                ? weights->type == TYPE_F32 || symmetric
                : is_signed_quantized(x) && (x->type == TYPE_I8 ? narrow : symmetric),
            "an input of %s cannot take weights of %s with zero point %d", infer_text(in, 0),
            infer_text(in, 1), weights->quant.zero);
    if (node->input_count > 2) {
        const Tensor *bias = node->inputs[2];
        Type type = x->type == TYPE_I8 ? TYPE_I32 : x->type == TYPE_I16 ? TYPE_I64 : TYPE_F32;
        REQUIRE(bias->type == type && shape_equal(bias->shape, SHAPE(weights->shape.dim[0])),
                "the bias is %s, not %s[%d]", infer_text(in, 2), type_name(type),
                weights->shape.dim[0]);
    }
    for (int i = 1; i < node->input_count; i++)
        REQUIRE(tensor_is_settled(node->inputs[i]),
                "weights that depend on run-time data are not supported here");
    if (x->type == TYPE_F32) return true;
    if (!infer_check_quant(in, x->type, node->attributes.quant)) return false;
    for (int32_t c = 0; x->type == TYPE_I16 && c < weights->shape.dim[0]; c++)
        REQUIRE(x->quant.scale * tensor_scale(weights, c) < 8192 * node->attributes.quant.scale,
                "the result's scale, %g, is too small", node->attributes.quant.scale);
    return true;
}

static bool infer_conv(const Inference *in) {
    const Node *node = in->node;
    const ConvAttributes *conv = &node->attributes.conv;
    const Tensor *x = node->inputs[0];
    Shape weights = node->inputs[1]->shape, shape;
    if (!infer_window(in, &conv->window, node->op == OP_CONV_TRANSPOSE, &shape)) return false;
    REQUIRE(weights.rank == 4 && weights.dim[1] == conv->window.size[0] &&
                weights.dim[2] == conv->window.size[1] && conv->groups > 0 &&
                weights.dim[0] % conv->groups == 0 &&
                (int64_t)weights.dim[3] * conv->groups == shape.dim[3],
            "weights of %s in %d group(s) do not fit an input of %s", infer_text(in, 1),
            conv->groups, infer_text(in, 0));
    shape.dim[3] = weights.dim[0];
    return check_types(in) &&
           infer_result(in, x->type, shape,
                        x->type == TYPE_F32 ? (Quant){0} : node->attributes.quant);
}

static void lower_filters(Lowering *l, Filtering *f) {
    const Node *node = l->node;
    const Tensor *weights = node->inputs[1], *bias = node->input_count > 2 ? node->inputs[2] : NULL;
    f->geometry = lower_geometry(node, &node->attributes.conv.window);
    f->transposed = node->op == OP_CONV_TRANSPOSE;
    f->in_channels = node->inputs[0]->shape.dim[3];
    f->out_step = f->out_channels = weights->shape.dim[0];
    f->depth = weights->shape.dim[3];
    f->group_size = f->out_channels / node->attributes.conv.groups;
    f->weights = lower_constant(l, weights->type, tensor_data(weights), tensor_count(weights));
    if (bias) f->bias = lower_constant(l, bias->type, tensor_data(bias), f->out_channels);
    l->call->macs = conv_macs(node);
    lower_work(l, ((double)l->call->macs * (4 + 8.0 / f->depth) +
                   25.0 * (double)tensor_count(node->outputs[0])) /
                      l->call->rows);
}

static void lower_float_filters(Lowering *l, FloatConv *p) {
    const Tensor *weights = l->node->inputs[1];
    FloatBounds bounds = float_bounds(l->node->attributes.clamp);
    lower_filters(l, &p->filtering);
    p->low = bounds.low;
    p->high = bounds.high;
    if (weights->type == TYPE_F32) return;
    float *scales = NEW_ARRAY(l->region, float, weights->shape.dim[0]);
    for (int32_t c = 0; c < weights->shape.dim[0]; c++) scales[c] = tensor_scale(weights, c);
    p->scales = lower_constant(l, TYPE_F32, scales, weights->shape.dim[0]);
}

static void lower_quantized_filters(Lowering *l, QuantizedConv *p) {
    lower_filters(l, &p->filtering);
    p->in_zero = l->node->inputs[0]->quant.zero;
    p->weight_zero = l->node->inputs[1]->quant.zero;
    p->requant = lower_conv_requant(l, l->node);
}

int32_t dense_input_rows(const Node *node) {
    const Tensor *x = node->inputs[0], *weights = node->inputs[1];
    const ConvAttributes *conv = &node->attributes.conv;
    const Window *w = &conv->window;
    if (node->op != OP_CONV || conv->groups != 1 || weights->type != x->type ||
        w->size[0] != x->shape.dim[1] || w->size[1] != x->shape.dim[2] || window_is_padded(w))
        return 1;
    while (tensor_made_by(x, OP_RESHAPE)) x = x->producer->inputs[0];
    /* The sums must cost less than the rows that need not be held. */
    return x->role != ROLE_STATE && weights->shape.dim[0] * 8 < tensor_bytes(x)
               ? shape_rows(x->shape)
               : 1;
}

static void lower_dense_rows(Lowering *l, int32_t rows) {
    const Tensor *x = l->node->inputs[0];
    Filtering *f;
    Rows *sums;
    if (x->type == TYPE_F32) {
        FloatDense *p = lower_begin(l, &kernel_dense_rows_f32, rows);
        lower_float_filters(l, &p->conv);
        f = &p->conv.filtering;
        sums = &p->sums;
    } else {
        QuantizedDense *p = lower_begin(l, &kernel_dense_rows_i8, rows);
        lower_quantized_filters(l, &p->conv);
        f = &p->conv.filtering;
        sums = &p->sums;
    }
    f->geometry.in_height = rows;
    f->depth = (int32_t)tensor_count(x) / rows;
    lower_read_rows(l, &f->in, x, false);
    lower_memory(l, sums, ACCESS_SUMS, (int64_t)f->out_channels * 4);
    lower_write_whole(l, &f->out, ACCESS_RESULT);
}

Reach transposed_reach(const Window *window) {
    int64_t span = (int64_t)(window->size[0] - 1) * window->dilation[0];
    int32_t stride = window->stride[0], before = window->before[0];
    return (Reach){1, stride, before - span + stride - 1, before};
}

static void lower_images(Lowering *l, Filtering *f) {
    const Tensor *x = l->node->inputs[0];
    const Window *w = &l->node->attributes.conv.window;
    if (f->transposed)
        lower_read(l, &f->in, x, x->shape.dim[1], transposed_reach(w));
    else
        lower_read_window(l, &f->in, x, w);
    lower_write(l, &f->out)->pixel_step = &f->out_step;
}

static void lower_conv(Lowering *l) {
    Type type = l->node->inputs[0]->type;
    int32_t rows = l->node->outputs[0]->shape.dim[1];
    if (l->little_ram && dense_input_rows(l->node) > 1) {
        lower_dense_rows(l, dense_input_rows(l->node));
    } else if (type == TYPE_F32) {
        bool hybrid = l->node->inputs[1]->type != TYPE_F32;
        FloatConv *p = lower_begin(l, hybrid ? &kernel_conv_hybrid : &kernel_conv_f32, rows);
        const Tensor *skip = lower_residual(l);
        lower_float_filters(l, p);
        if (skip) {
            FloatBounds bounds = float_bounds(l->followers[0]->attributes.clamp);
            l->absorbed = 1;
            p->sum_low = bounds.low;
            p->sum_high = bounds.high;
            lower_read_rows(l, &p->skip, skip, true);
        }
        lower_images(l, &p->filtering);
    } else {
        const Kernel *wide =
            l->node->attributes.conv.narrow_sums ? &kernel_conv_i16_narrow : &kernel_conv_i16;
        QuantizedConv *p = lower_begin(l, type == TYPE_I8 ? &kernel_conv_i8 : wide, rows);
        lower_quantized_filters(l, p);
        lower_images(l, &p->filtering);
    }
}

static void describe_conv(const Node *node, Text *text) {
    describe_window(text, &node->attributes.conv.window);
    if (node->attributes.conv.groups > 1)
        describe_numbers(text, "groups", &node->attributes.conv.groups, 1);
}

const Operator op_conv = {"conv",        2,   3, OP_CLAMPS | OP_SPATIAL, infer_conv, lower_conv,
                          describe_conv, NULL};
const Operator op_conv_transpose = {
    "conv_transpose", 2, 3, OP_CLAMPS | OP_SPATIAL, infer_conv, lower_conv, describe_conv, NULL};
