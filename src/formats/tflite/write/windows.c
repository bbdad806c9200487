/* Pools and resizing. */
#include "formats/tflite/write/windows.h"

#include "base/arithmetic.h"

bool padding_fits(const Node *node, const Window *window, int padding) {
    Shape in = node->inputs[0]->shape, out = node->outputs[0]->shape;
    Window own = *window;
    own.before[0] = own.before[1] = own.after[0] = own.after[1] = 0;
    if (padding == PADDING_SAME) window_pad_same(&own, in.dim[1], in.dim[2]);
    for (int k = 0; k < 2; k++) {
        int32_t room = in.dim[1 + k] + own.before[k] + own.after[k] -
                       ((own.size[k] - 1) * own.dilation[k] + 1);
        if (own.before[k] != window->before[k] || room < 0 ||
            room / own.stride[k] + 1 != out.dim[1 + k])
            return false;
    }
    return true;
}

static Builtin windowed(const char *name, Written *image, const Window *window, int padding) {
    return (Builtin){
        name, .inputs = {image},
        .options = {FLAT_BYTE(padding), FLAT_INT(window->stride[1]), FLAT_INT(window->stride[0])}};
}

static Written *padded_image(Writer *w, Written *x, const Window *window, double stored) {
    return write_padded(w, x, (int32_t[]){0, window->before[0], window->before[1], 0},
                        (int32_t[]){0, window->after[0], window->after[1], 0}, stored);
}

Builtin write_windowed(Writer *w, const char *name, const Node *node, const Window *window,
                       bool allows_same, double stored) {
    Written *x = write_operand(w, node->inputs[0]);
    if (padding_fits(node, window, PADDING_VALID)) return windowed(name, x, window, PADDING_VALID);
    if (allows_same && padding_fits(node, window, PADDING_SAME))
        return windowed(name, x, window, PADDING_SAME);
    return windowed(name, padded_image(w, x, window, stored), window, PADDING_VALID);
}

enum { POOL_WIDTH = 3, POOL_HEIGHT, POOL_ACTIVATION };

static Written *pooled(Writer *w, Builtin op, const Node *node, Clamp clamp) {
    const Window *window = &node->attributes.pool.window;
    op.options[POOL_WIDTH] = FLAT_INT(window->size[1]);
    op.options[POOL_HEIGHT] = FLAT_INT(window->size[0]);
    return write_activated(w, op, POOL_ACTIVATION,
                           form_shaped(op.inputs[0]->form, node->outputs[0]->shape), clamp);
}

/* How many places of the window at `position` along that axis an average divides by. */
static int32_t counted(const Node *node, int k, int32_t position) {
    const PoolAttributes *pool = &node->attributes.pool;
    const Window *w = &pool->window;
    int32_t first = position * w->stride[k] - w->before[k], end = node->inputs[0]->shape.dim[1 + k];
    if (pool->count_padding)
        return MIN(first + w->size[k], end + w->after[k] - pool->overhang[k]) - first;
    return MIN(first + w->size[k], end) - MAX(first, 0);
}

/* An average over zero padding, and then a factor for each pixel that takes the padding out. */
static Written *corrected_average(Writer *w, const Node *node) {
    const Window *window = &node->attributes.pool.window;
    Form y = writer_form(w, node->outputs[0]);
    int32_t height = y.shape.dim[1], width = y.shape.dim[2];
    float *factors = NEW_ARRAY(w->region, float, (int64_t)height *width);
    for (int32_t i = 0; i < height * width; i++)
        factors[i] =
            (float)window->size[0] * (float)window->size[1] /
            fmaxf((float)counted(node, 0, i / width) * (float)counted(node, 1, i % width), 1);
    Written *x = padded_image(w, write_real(w, write_operand(w, node->inputs[0])), window, 0);
    x = pooled(w, windowed("AVERAGE_POOL_2D", x, window, PADDING_VALID), node, NO_CLAMP);
    Form map = {.type = TYPE_F32, .shape = SHAPE(1, height, width, 1)};
    x = write_simple(w, "MUL", x, write_constant(w, map, factors));
    return write_quantized(w, write_clamped(w, x, node->attributes.clamp), y);
}

Written *write_pool(Writer *w, const Node *node) {
    const PoolAttributes *pool = &node->attributes.pool;
    const Window *window = &pool->window;
    Form form = writer_form(w, node->inputs[0]);
    Clamp clamp = node->attributes.clamp;
    for (int k = 0; k < 2; k++)
        if (window->size[k] > 1 && window->dilation[k] > 1)
            return writer_refuse(w, "a dilated pool");
    if (pool->kind == POOL_MAX) {
        double least = form.type == TYPE_F32 ? -INFINITY : (double)type_info(form.type)->lowest;
        return pooled(w, write_windowed(w, "MAX_POOL_2D", node, window, true, least), node, clamp);
    }
    bool fits = pool->count_padding ? !pool->overhang[0] && !pool->overhang[1]
                                    : padding_fits(node, window, PADDING_SAME);
    if (!fits && !padding_fits(node, window, PADDING_VALID)) return corrected_average(w, node);
    Builtin op =
        write_windowed(w, "AVERAGE_POOL_2D", node, window, !pool->count_padding, form.quant.zero);
    return pooled(w, op, node, clamp);
}

/* Whether TFLite's way of sampling an image of that type has the node's positions. */
static bool samples_as(Writer *w, const Node *node, Sampling sampling, Type type) {
    const ResizeAttributes *resize = &node->attributes.resize;
    Region *scope = region_child(w->region);
    Builder *b = builder_new(scope, NEW(scope, Error));
    Tensor *x = build_input(b, "", type, node->inputs[0]->shape, NO_QUANT);
    const Node *own = tensor_made_by(
        build_resize(b, x, resize->kind, resize->size[0], resize->size[1], sampling), OP_RESIZE);
    bool same = own != NULL;
    for (int k = 0; k < 2; k++)
        for (int32_t i = 0; same && i < resize->size[k]; i++)
            same = fabsf(own->attributes.resize.at[k][i] - resize->at[k][i]) <=
                   0x1p-21f * (1 + resize->at[k][i]);
    region_free(scope);
    return same;
}

/* Along the height or the width: the nearest rows, or a mix of the two around each position. */
static Written *resampled(Writer *w, Written *x, const ResizeAttributes *resize, int k) {
    int32_t size = resize->size[k];
    int32_t *below = NEW_ARRAY(w->region, int32_t, size),
            *above = NEW_ARRAY(w->region, int32_t, size);
    float *shares = NEW_ARRAY(w->region, float, size);
    for (int32_t i = 0; i < size; i++) {
        below[i] = (int32_t)floorf(resize->at[k][i]);
        above[i] = (int32_t)ceilf(resize->at[k][i]);
        shares[i] = resize->at[k][i] - (float)below[i];
    }
    Written *low = write_picked(w, x, write_ints(w, below, size), 1 + k);
    if (resize->kind == RESIZE_NEAREST) return low;
    Written *rise = write_picked(w, x, write_ints(w, above, size), 1 + k);
    rise = write_simple(w, "SUB", rise, low);
    Form along = {.type = TYPE_F32, .shape = k ? SHAPE(size, 1) : SHAPE(size, 1, 1)};
    return write_simple(w, "ADD", write_simple(w, "MUL", rise, write_constant(w, along, shares)),
                        low);
}

Written *write_resize(Writer *w, const Node *node) {
    const ResizeAttributes *resize = &node->attributes.resize;
    bool is_linear = resize->kind == RESIZE_LINEAR;
    Written *x = write_operand(w, node->inputs[0]);
    Form y = writer_form(w, node->outputs[0]);
    bool has_builtin = type_size(y.type) <= 2 ? y.type != TYPE_BOOL : y.type == TYPE_F32;
    for (int sampling = 0; has_builtin && sampling <= SAMPLE_HALF_PIXEL; sampling++) {
        if (!samples_as(w, node, (Sampling)sampling, TYPE_F32) &&
            !samples_as(w, node, (Sampling)sampling, node->inputs[0]->type))
            continue;
        int slot = is_linear ? 2 : 0;
        Builtin op = {is_linear ? "RESIZE_BILINEAR" : "RESIZE_NEAREST_NEIGHBOR",
                      .inputs = {x, write_ints(w, resize->size, 2)}, .version = sampling ? 3 : 0};
        op.options[slot] = FLAT_BYTE(sampling == SAMPLE_ALIGN_CORNERS);
        op.options[slot + 1] = FLAT_BYTE(sampling == SAMPLE_HALF_PIXEL);
        return write_builtin(w, op, y);
    }
    if (is_linear) x = write_real(w, x);
    x = resampled(w, resampled(w, x, resize, 0), resize, 1);
    return is_linear ? write_quantized(w, x, y) : x;
}
