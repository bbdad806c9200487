/* The two operators that only training steps hold. */
#include "ops/operators.h"
#include "runtime/portable/training.h"

DEFINE_LAYOUT(Tapping, TAPPING_FIELDS)
DEFINE_LAYOUT(Gating, GATING_FIELDS)
DEFINE_KERNEL(taps_filter, Tapping)
DEFINE_KERNEL(taps_spread, Tapping)
DEFINE_KERNEL(taps_correlate, Tapping)
DEFINE_KERNEL(taps_route, Tapping)
DEFINE_KERNEL(gate_between, Gating)
DEFINE_KERNEL(gate_random, Gating)

static Shape image_of(const Node *node) {
    const TapsAttributes *taps = &node->attributes.taps;
    Shape shape = node->inputs[0]->shape;
    if (taps->kind == TAPS_SPREAD) memcpy(shape.dim + 1, taps->size, sizeof taps->size);
    return shape;
}

static bool infer_taps(const Inference *in) {
    const TapsAttributes *taps = &in->node->attributes.taps;
    Tensor image = {.shape = image_of(in->node)};
    Node over_image = {.inputs = (Tensor *[]){&image}, .input_count = 1};
    Shape x = image.shape, dy;
    if (!infer_window(&(Inference){&over_image, NULL, in->region, in->error}, &taps->window, false,
                      &dy))
        return false;
    Shape weights = SHAPE(taps->window.size[0], taps->window.size[1], x.dim[3]);
    const struct {
        Shape inputs[3], result;
    } kinds[] = {[TAPS_FILTER] = {{x, weights, SHAPE(x.dim[3])}, dy},
                 [TAPS_SPREAD] = {{dy, weights}, x},
                 [TAPS_CORRELATE] = {{x, dy}, weights},
                 [TAPS_ROUTE] = {{x, dy}, x}};
    REQUIRE(in->node->input_count == 2 + (taps->kind == TAPS_FILTER),
            "a bias is missing, or extra");
    for (int i = 0; i < in->node->input_count; i++)
        REQUIRE(in->node->inputs[i]->type == TYPE_F32 &&
                    shape_equal(in->node->inputs[i]->shape, kinds[taps->kind].inputs[i]),
                "%s does not fit the window", infer_text(in, i));
    return infer_moved(in, kinds[taps->kind].result);
}

static void lower_taps(Lowering *l) {
    static const Kernel *const kernels[] = {&kernel_taps_filter, &kernel_taps_spread,
                                            &kernel_taps_correlate, &kernel_taps_route};
    const Node *node = l->node;
    const TapsAttributes *taps = &node->attributes.taps;
    Tensor x = {.shape = image_of(node)};
    Tensor *dy =
        taps->kind == TAPS_FILTER ? node->outputs[0] : node->inputs[taps->kind != TAPS_SPREAD];
    bool by_image_rows = taps->kind == TAPS_FILTER || taps->kind == TAPS_SPREAD;
    int32_t rows = (int32_t)shape_product(node->outputs[0]->shape, 0, 1 + by_image_rows);
    Tapping *p = lower_begin(l, kernels[taps->kind], rows);
    p->geometry =
        lower_geometry(&(Node){.inputs = (Tensor *[]){&x}, .outputs = &dy}, &taps->window);
    p->out_height = dy->shape.dim[1];
    p->images = x.shape.dim[0];
    p->channels = x.shape.dim[3];
    FloatBounds bounds = float_bounds(node->attributes.clamp);
    p->low = bounds.low;
    p->high = bounds.high;
    Rows *const views[] = {&p->a, &p->b, &p->bias};
    for (int i = 0; i < MIN(node->input_count, COUNT_OF(views)); i++)
        lower_read_whole(l, views[i], node->inputs[i]);
    lower_write(l, &p->out);
    if (taps->kind == TAPS_CORRELATE)
        lower_memory(l, &p->block, ACCESS_SCRATCH, tensor_bytes(node->outputs[0]) / rows);
    int64_t products = tensor_count(dy) * taps->window.size[0] * taps->window.size[1];
    l->call->macs = taps->kind == TAPS_ROUTE ? 0 : products;
    lower_work(l, 6.0 * (double)products / rows);
}

static void describe_taps(const Node *node, Text *text) {
    static const char *const names[] = {" filter", " spread", " correlate", " route"};
    text_add(text, names[node->attributes.taps.kind]);
    describe_window(text, &node->attributes.taps.window);
}

const Operator op_taps = {"taps", 2, 3, OP_CLAMPS, infer_taps, lower_taps, describe_taps, NULL};

static bool infer_gate(const Inference *in) {
    const Tensor *x = in->node->inputs[0], *by = in->node->inputs[1];
    float rate = in->node->attributes.gate.rate;
    REQUIRE(x->type == TYPE_F32 &&
                (by->type == TYPE_F32 ? shape_equal(x->shape, by->shape)
                                      : by->type == TYPE_I32 && tensor_count(by) == 1),
            "cannot gate %s by %s", infer_text(in, 0), infer_text(in, 1));
    REQUIRE(rate >= 0 && rate < 1, "a dropout rate of %g", rate);
    return infer_moved(in, x->shape);
}

static void lower_gate(Lowering *l) {
    const GateAttributes *gate = &l->node->attributes.gate;
    const Tensor *x = l->node->inputs[0], *by = l->node->inputs[1];
    bool is_random = by->type == TYPE_I32;
    Gating *p = lower_begin(l, is_random ? &kernel_gate_random : &kernel_gate_between,
                            shape_rows(x->shape));
    *p = (Gating){.count = (int32_t)tensor_count(x) / l->call->rows,
                  .low = gate->low,
                  .high = gate->high,
                  .threshold = (int32_t)(gate->rate * 0x1p24F),
                  .salt = gate->salt,
                  .scale = 1 / (1 - gate->rate)};
    lower_read_rows(l, &p->in, x, true);
    if (is_random)
        lower_read_whole(l, &p->by, by);
    else
        lower_read_rows(l, &p->by, by, true);
    lower_write(l, &p->out);
    lower_work(l, (is_random ? 25.0 : 8.0) * p->count);
}

const Operator op_gate = {"gate", 2, 2, 0, infer_gate, lower_gate, NULL, NULL};
