/* The FFT against its definition, and the pass that fuses what exporters put around it. */
#include "support/harness.h"
#include "support/running.h"

#include "build/spectra.h"

static void every_length_equals_the_definition(void **state) {
    static const int32_t longer[] = {225, 400, 441, 480, 512, 1102, 2048};
    for (int32_t n = 1; n <= 100 + COUNT_OF(longer); n++) {
        Error error = {0};
        Builder *b = builder_new(region_child(*state), &error);
        int32_t length = n <= 100 ? n : longer[n - 101];
        Tensor *x = random_constant(b, &(Random){(uint64_t)n}, TYPE_F32, SHAPE(length), NO_QUANT);
        const float *samples = tensor_data(x), *bins = tensor_data(build_real_fft(b, x, length));
        assert_no_error(&error);
        for (int32_t k = 0; k <= length / 2; k++) {
            double re = 0, im = 0;
            for (int32_t i = 0; i < length; i++) {
                re += samples[i] * cos(2 * M_PI * (i * k % length) / length);
                im -= samples[i] * sin(2 * M_PI * (i * k % length) / length);
            }
            if (!(hypot(bins[2 * k] - re, bins[2 * k + 1] - im) < 2e-6 * sqrt(length)))
                fail_msg("length %d, bin %d", length, k);
        }
        region_free(b->region);
    }
}

static void the_inverse_undoes_a_complex_transform(void **state) {
    for (int32_t length = 1; length < 12; length++) {
        Error error = {0};
        Builder *b = builder_new(*state, &error);
        Tensor *pairs = random_constant(b, &(Random){1}, TYPE_F32, SHAPE(3, length, 2), NO_QUANT);
        Complex z = build_complex_fft(b, complex_parts(b, pairs), length, false);
        const Tensor *back = complex_pairs(b, build_complex_fft(b, z, length, true));
        assert_no_error(&error);
        for (int64_t i = 0; i < tensor_count(pairs); i++)
            assert_float_equal(tensor_real(back, i), tensor_real(pairs, i), 1e-5);
    }
}

typedef enum { NO_FLAW, UNEVEN_FRAMES, OTHER_BINS } Flaw;

/* Two signals, spelt out as an exporter would. */
static const Graph *spelt_out(Region *region, PadMode mode, Flaw flaw) {
    enum { FRAMES = 9, SIZE = 24, HOP = 8, PADDING = 12 };
    Error error = {0};
    Builder *b = builder_new(region, &error);
    Tensor *x = build_input(b, "x", TYPE_F32, SHAPE(2, 64), NO_QUANT);
    x = build_pad(b, x, (int32_t[]){0, PADDING}, (int32_t[]){0, PADDING}, mode, 0);
    int64_t indices[FRAMES * SIZE];
    for (int i = 0; i < FRAMES * SIZE; i++) indices[i] = i / SIZE * HOP + i % SIZE;
    indices[30] += flaw == UNEVEN_FRAMES;
    x = build_gather(b, x, build_ints(b, TYPE_I32, indices, FRAMES * SIZE), 1, 0);
    x = build_mul(b, build_reshape(b, x, SHAPE(2, FRAMES, SIZE)),
                  build_cosine_window(b, HAMMING, SIZE, SIZE));
    x = build_pad(b, x, (int32_t[3]){0}, (int32_t[]){0, 0, 64 - SIZE}, PAD_CONSTANT, 0);
    Complex z = complex_parts(b, build_move_axis(b, build_real_fft(b, x, 64), 1, 2));
    if (flaw == OTHER_BINS) z.imaginary = build_reverse(b, z.imaginary, 1);
    x = build_move_axis(b, complex_magnitude(b, z), 1, 2);
    build_output(b, "y",
                 build_mel(b, x, (MelFilters){.bands = 10, .high = 4000, .bin_width = 125}));
    const Graph *graph = builder_finish(b);
    assert_no_error(&error);
    return graph;
}

/* The operators that are left, as a set, after checking the results. */
static uint64_t fused_operators(Region *region, PadMode mode, Flaw flaw) {
    Error error = {0};
    const Graph *graph = spelt_out(region, mode, flaw);
    const Program *plain =
        compile_graph(region, graph, "generic", (PlanOptions){.plain = true}, &error);
    const Program *fused = compile_graph(region, graph, "generic", (PlanOptions){0}, &error);
    assert_no_error(&error);
    assert_same_results(region, plain, fused, 1e-5);
    uint64_t set = 0;
    for (int n = 0; n < fused->graph->nodes.count; n++)
        set |= UINT64_C(1) << fused->graph->nodes.items[n]->op;
    return set & ~(UINT64_C(1) << OP_RESHAPE);
}

static void a_spectrogram_becomes_one_fft_and_a_filter_bank(void **state) {
    const uint64_t least = UINT64_C(1) << OP_FFT | UINT64_C(1) << OP_FILTER_BANK;
    assert_int_equal(fused_operators(*state, PAD_CONSTANT, NO_FLAW), least);
    assert_int_equal(fused_operators(*state, PAD_REFLECT, NO_FLAW), least);
    assert_true(fused_operators(*state, PAD_SYMMETRIC, NO_FLAW) >> OP_CONCAT & 1);
    assert_true(fused_operators(*state, PAD_CONSTANT, UNEVEN_FRAMES) >> OP_GATHER & 1);
    assert_true(fused_operators(*state, PAD_CONSTANT, OTHER_BINS) >> OP_BINARY & 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_length_equals_the_definition),
                                       TEST(the_inverse_undoes_a_complex_transform),
                                       TEST(a_spectrogram_becomes_one_fft_and_a_filter_bank)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
