/* What is written, read back, computes what the graph did. tools/check_export.py asks TFLite. */
#include "formats/tflite/tflite.h"
#include "formats/tflite/write.h"
#include "ops/table.h"
#include "support/harness.h"
#include "support/makers.h"
#include "support/networks.h"
#include "support/running.h"

#include <stdlib.h>
#include <string.h>

static const Program *plain(Region *region, const Graph *graph) {
    Error error = {0};
    const Program *program =
        compile_graph(region, graph, "generic", (PlanOptions){.plain = true, .threads = 1}, &error);
    assert_no_error(&error);
    return program;
}

/* Returns the largest difference: in steps, or of floats over the largest value. */
static double round_trip(Region *region, const Graph *graph, bool exact, TfliteFile *file) {
    Error error = {0};
    tflite_write(region, graph, (TfliteOptions){exact, true}, file, &error);
    assert_no_error(&error);
    const Model *model = import_model(region, (const Format *[]){&format_tflite}, 1, "written",
                                      &file->bytes, NULL, &error);
    assert_no_error(&error);
    int64_t count, written_count;
    const double *expected = run_seeded(region, plain(region, graph), 2, &count);
    const double *got = run_seeded(region, plain(region, model->graph), 2, &written_count);
    assert_int_equal(written_count, count);
    double worst = 0, largest = 1;
    for (int64_t i = 0; i < count; i++) {
        if (got[i] == expected[i] || (isnan(got[i]) && isnan(expected[i]))) continue;
        worst = fmax(worst, isnan(got[i] - expected[i]) ? INFINITY : fabs(got[i] - expected[i]));
        if (graph->outputs.items[0].tensor->type == TYPE_F32)
            largest = fmax(largest, fabs(expected[i]));
    }
    return worst / largest;
}

static const Graph *finished(Builder *b, Tensor *y) {
    build_output(b, "y", y);
    return builder_finish(b);
}

static int count_of(const TfliteFile *file, const char *name) {
    for (int i = 0; i < file->operators.count; i++)
        if (!strcmp(file->operators.items[i]->name, name)) return file->operators.items[i]->count;
    return 0;
}

static void assert_within(Region *region, const Graph *graph, double allowed) {
    TfliteFile file;
    double off = round_trip(region, graph, true, &file);
    if (off > allowed) fail_msg("off by %g:\n%s", off, graph_dump(region, graph));
}

static void networks_come_back(void **state) {
    for (uint64_t seed = 1; seed <= 30; seed++) {
        Region *region = region_child(*state);
        assert_within(region, random_network(region, seed, TYPE_F32), 1e-4);
        region_free(region);
    }
}

static const char *refusal(Region *region, const Graph *graph) {
    Error *error = NEW(region, Error);
    tflite_write(region, graph, (TfliteOptions){true, true}, &(TfliteFile){0}, error);
    return error->failed ? error->message : NULL;
}

/* An integer may be a step off where TFLite has only float, or another rounding, for it. */
static void layers_come_back(void **state) {
    static const Type types[] = {TYPE_F32, TYPE_I8, TYPE_I16};
    int written = 0;
    for (int op = 0; op < OP_COUNT; op++)
        for (int n = 0; n < 18 * maker_kinds((OpKind)op); n++) {
            Region *region = region_child(*state);
            Maker m = {builder_new(region, NEW(region, Error)),
                       {(uint64_t)(1000 * op + n + 1)},
                       types[n % 3],
                       n / 18,
                       NULL};
            const Graph *graph = finished(m.b, make_layer(&m, (OpKind)op));
            const char *refused = graph ? refusal(region, graph) : NULL;
            if (refused) assert_non_null(strstr(refused, "cannot be"));
            bool is_exact =
                op != OP_POOL && op != OP_RESIZE && op != OP_LAYER_NORM && m.type == TYPE_I8;
            if (graph && !refused)
                assert_within(region, graph, m.type == TYPE_F32 ? 1e-4 : !is_exact);
            written += graph && !refused;
            region_free(region);
        }
    assert_in_range(written, 400, 100000);
}

/* TFLite's operators take four axes, and these tensors have up to eight. */
static void many_axes_come_back(void **state) {
    for (uint64_t seed = 1; seed <= 100; seed++) {
        Region *region = region_child(*state);
        Maker m = {.b = builder_new(region, NEW(region, Error)), .random = {seed}};
        Builder *b = m.b;
        Shape shape = {.rank = pick(&m, 1, LIMIT_RANK)};
        int32_t order[LIMIT_RANK] = {0}, before[LIMIT_RANK], after[LIMIT_RANK];
        for (int k = 0; k < shape.rank; k++) {
            int32_t other = pick(&m, 0, k);
            order[k] = order[other];
            order[other] = k;
            shape.dim[k] = pick(&m, 1, 3);
            before[k] = one_in(&m, 4);
            after[k] = one_in(&m, 4);
        }
        Tensor *x = build_input(b, "x", TYPE_F32, shape, NO_QUANT);
        x = build_reverse(b, x, pick(&m, 0, shape.rank - 1));
        x = build_slice_python(b, x, pick(&m, 0, shape.rank - 1), INT64_MIN, INT64_MAX, 2);
        x = build_pad(b, build_transpose(b, x, order, shape.rank), before, after, PAD_CONSTANT, 2);
        x = build_concat(b, (Tensor *[]){x, x}, 2, pick(&m, 0, shape.rank - 1));
        shape = x->shape;
        for (int k = 0; k < shape.rank; k++) shape.dim[k] = one_in(&m, 2) ? 1 : shape.dim[k];
        x = build_sub(b, x, random_constant(b, &m.random, TYPE_F32, shape, NO_QUANT));
        assert_within(region, finished(b, x), 0);
        region_free(region);
    }
}

static double swish(double x) {
    return x / (1 + exp(-x));
}

static double hard_sigmoid(double x) {
    return fmin(fmax(0.5 - x / 6, 0), 1);
}

static double leaky(double x) {
    return x < 0 ? 0.1 * x : x;
}

static void tables_become_activations(void **state) {
    const struct {
        double (*function)(double);
        Quant quant;
        const char *builtin;
    } cases[] = {{swish, {0.022f, -115, NULL}, "LOGISTIC"},
                 {tanh, {0.0079f, 0, NULL}, "TANH"},
                 {leaky, {0.023f, -107, NULL}, "LEAKY_RELU"},
                 {hard_sigmoid, {1 / 255.f, -128, NULL}, "ADD"},
                 {sin, {0.008f, 0, NULL}, "GATHER"}};
    for (int k = 0; k < COUNT_OF(cases); k++) {
        Builder *b = builder_new(*state, NEW(*state, Error));
        Quant in = {0.04f, -5, NULL}, out = cases[k].quant;
        int8_t table[256];
        for (int i = 0; i < 256; i++)
            element_set(TYPE_I8, table, i,
                        round(cases[k].function((i - 128.0 - in.zero) * in.scale) / out.scale) +
                            out.zero);
        Tensor *x = build_input(b, "x", TYPE_I8, SHAPE(1, 1000), in);
        const Graph *graph = finished(b, build_lookup(b, x, table, out));
        TfliteFile file;
        assert_true(round_trip(*state, graph, true, &file) == 0);
        assert_true(round_trip(*state, graph, false, &file) <= 2);
        assert_int_equal(count_of(&file, cases[k].builtin), 1);
        assert_int_equal(count_of(&file, "GATHER"), cases[k].function == sin);
    }
}

static void float16_weights_need_a_float16_bias(void **state) {
    for (int is_half = 0; is_half < 2; is_half++) {
        Builder *b = builder_new(*state, NEW(*state, Error));
        Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, 64), NO_QUANT);
        Tensor *weights = build_filled(b, TYPE_F32, SHAPE(32, 64), NO_QUANT, 0.25);
        Tensor *bias = build_filled(b, TYPE_F32, SHAPE(32), NO_QUANT, is_half ? 0.5 : 0.1);
        weights = build_with_encoding(b, weights, &encoding_float16);
        const Graph *graph = finished(b, build_dense(b, x, weights, bias, (Attributes){0}));
        TfliteFile file;
        assert_true(round_trip(*state, graph, true, &file) < 1e-6);
        assert_int_equal(count_of(&file, "DEQUANTIZE"), 2 * is_half);
    }
}

static void a_dilated_pool_is_refused(void **state) {
    Builder *b = builder_new(*state, NEW(*state, Error));
    PoolAttributes pool = {POOL_MAX, .window = window_of(2, 2)};
    pool.window.dilation[0] = 2;
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(1, 5, 5, 1), NO_QUANT);
    const char *message =
        refusal(*state, finished(b, build_pool(b, x, (Attributes){.pool = pool})));
    assert_non_null(strstr(message, "a dilated pool cannot be written"));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(networks_come_back),
                                       TEST(layers_come_back),
                                       TEST(many_axes_come_back),
                                       TEST(tables_become_activations),
                                       TEST(float16_weights_need_a_float16_bias),
                                       TEST(a_dilated_pool_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
