#include "support/random_layers.h"

#include "emulator/emulator.h"
#include "ops/table.h"
#include "support/harness.h"
#include "support/makers.h"

#include <stdio.h>

enum { SAMPLES = 2 };

static Tensor *next_layer(Maker *m, Tensor *x) {
    static const OpKind ops[] = {OP_CONV, OP_CONV, OP_CONV, OP_CONV, OP_POOL, OP_BINARY};
    OpKind op = ops[pick(m, 0, COUNT_OF(ops) - 1)];
    m->x = x;
    m->kind = pick(m, 0,
                   op == OP_CONV   ? CONV_DEPTHWISE
                   : op == OP_POOL ? POOL_GLOBAL_AVERAGE
                                   : BINARY_MUL);
    if (op != OP_CONV || x->shape.dim[3] > 32 || !one_in(m, 6)) return make_layer(m, op);
    Window window = window_of(3, 3);
    window_pad_same(&window, x->shape.dim[1], x->shape.dim[2]);
    return make_sum(m, make_conv(m, x, &window, x->shape.dim[3], 1), x);
}

/* A bottleneck that is worth a cascade. Floats go on into two branches that are joined. */
static Tensor *bottleneck(Maker *m) {
    const Window pixel = window_of(1, 1);
    Tensor *y = make_input(m, SHAPE(1, pick(m, 10, 20), pick(m, 1, 10), pick(m, 1, 9)));
    y = make_conv(m, y, one_in(m, 2) ? &pixel : NULL, pick(m, 16, 40), 1);
    y = make_conv(m, y, NULL, y->shape.dim[3], y->shape.dim[3]);
    y = make_followers(m, make_conv(m, y, NULL, pick(m, 1, 20), 1));
    if (y->type != TYPE_F32) return y;
    Tensor *wide = make_conv(m, y, &pixel, pick(m, 1, 20), 1);
    Tensor *pieces[] = {wide, make_conv(m, y, &pixel, y->shape.dim[3], y->shape.dim[3])};
    return build_concat(m->b, pieces, 2, 3);
}

static Tensor *chain(Maker *m) {
    if (one_in(m, 5)) return bottleneck(m);
    int32_t height = pick(m, 1, 9), width = pick(m, 1, one_in(m, 3) ? 40 : 9);
    Tensor *x = make_input(m, SHAPE(1, height, width, pick_channels(m)));
    for (int layers = pick(m, 1, 3); layers > 0; layers--) x = next_layer(m, x);
    return x;
}

static bool has_operator(const Graph *graph, OpKind op) {
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->op == op) return true;
    return false;
}

static LayerCase case_with(Region *region, const Graph *graph, bool nans) {
    Error error = {0};
    Random random = {1};
    LayerCase c = {.model = {.path = "random", .format = "test", .graph = graph}};
    assert_true(batch_new(region, &graph->inputs, SAMPLES, &c.inputs, &error));
    for (int i = 0; i < graph->inputs.count; i++) {
        const Tensor *x = graph->inputs.items[i].tensor;
        fill_randomly(&random, x->type, c.inputs.data[i], SAMPLES * tensor_count(x));
        if (nans && x->type == TYPE_F32) ((float *)c.inputs.data[i])[0] = i % 2 ? NAN : -NAN;
    }
    PlanOptions options = {
        .target = target_find(region, "generic", &error), .plain = true, .threads = 1};
    const Program *plain = plan_program(region, graph, &options, &error);
    assert_no_error(&error);
    c.expected = run_case_here(region, &c, plain);
    return c;
}

LayerCase layer_case(Region *region, const Graph *graph) {
    return case_with(region, graph, false);
}

/* Clamps let NaN pass, whatever its sign. */
LayerCase random_layers(Region *region, uint64_t seed, Type type, int chains) {
    Error error = {0};
    Maker m = {builder_new(region, &error), {seed}, type, 0, NULL};
    for (int i = 0; i < chains; i++) build_output(m.b, region_format(region, "y%d", i), chain(&m));
    const Graph *graph = builder_finish(m.b);
    assert_no_error(&error);
    return case_with(region, graph, !has_operator(graph, OP_POOL));
}

static Batch new_outputs(Region *region, const LayerCase *c) {
    Error error = {0};
    Batch outputs;
    assert_true(batch_new(region, &c->model.graph->outputs, SAMPLES, &outputs, &error));
    return outputs;
}

Batch run_case_here(Region *region, const LayerCase *c, const Program *program) {
    const Graph *graph = c->model.graph;
    Error error = {0};
    Batch outputs = new_outputs(region, c);
    void **in = NEW_ARRAY(region, void *, graph->inputs.count),
         **out = NEW_ARRAY(region, void *, graph->outputs.count);
    Machine *machine = exec_new(region, program, &error);
    assert_no_error(&error);
    memset(machine->arena, 0xff, (size_t)program->arena_bytes);
    for (int sample = 0; sample < SAMPLES; sample++) {
        batch_sample(c->inputs, &graph->inputs, sample, in);
        batch_sample(outputs, &graph->outputs, sample, out);
        invoke(machine, (const void *const *)in, out);
    }
    return outputs;
}

Batch run_case_emulated(Region *region, const LayerCase *c, const Program *program,
                        const char *compiler) {
    Error error = {0};
    Batch outputs = new_outputs(region, c);
    Emulation job = {&c->model,    program, c->inputs.data,
                     outputs.data, SAMPLES, .compiler = compiler};
    EmulatedFigures figures;
    emulator_run(region, &job, &figures, &error);
    assert_no_error(&error);
    return outputs;
}

/* A little of the largest value. A conv's may be what a clamp or cancellation left of sums of 10
 * or so, whose rounding errors remain. */
static double allowed_error(const Graph *graph, const Tensor *tensor, const void *expected) {
    double largest = has_operator(graph, OP_CONV) ? 0.1 : 0;
    for (int64_t i = 0; tensor->type == TYPE_F32 && i < SAMPLES * tensor_count(tensor); i++) {
        double size = fabs(element_get(TYPE_F32, expected, i));
        if (isfinite(size)) largest = fmax(largest, size);
    }
    return 1e-4 * largest;
}

void assert_expected_outputs(Region *region, const LayerCase *c, Batch outputs, const char *what) {
    const Graph *graph = c->model.graph;
    for (int k = 0; k < graph->outputs.count; k++) {
        const Tensor *tensor = graph->outputs.items[k].tensor;
        double allowed = allowed_error(graph, tensor, c->expected.data[k]);
        for (int64_t i = 0; i < outputs.count * tensor_count(tensor); i++) {
            double got = element_get(tensor->type, outputs.data[k], i),
                   want = element_get(tensor->type, c->expected.data[k], i);
            if (got == want || fabs(got - want) <= allowed || (isnan(got) && isnan(want))) continue;
            (void)fputs(graph_dump(region, graph), stderr);
            fail_msg("%s: element %lld of output %d, %s, is %g and not %g", what, (long long)i, k,
                     tensor_text(region, tensor), got, want);
        }
    }
}
