/* The runtime's elementary functions against the C library's, in double precision. */
#include "runtime/portable/functions.h"
#include "support/harness.h"

#include <math.h>

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return x > 40 ? x : log1p(exp(x));
}

static void assert_close_everywhere(float (*own)(float), double (*exact)(double), double relative) {
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 0x4000) {
        float x = float_from_bits((uint32_t)bits), got = own(x), wanted = (float)exact(x);
        bool close = isnan(wanted) ? isnan(got)
                                   : got == wanted || fabs((double)got - wanted) <=
                                                          relative * fabsf(wanted) + 1e-38;
        if (!close) fail_msg("at %a it is %a, not %a", x, got, wanted);
    }
}

static void functions_are_close_for_every_magnitude(void **state) {
    (void)state;
    assert_close_everywhere(float_exp, exp, 2.5e-7);
    assert_close_everywhere(float_expm1, expm1, 6e-7);
    assert_close_everywhere(float_log, log, 4e-7);
    assert_close_everywhere(float_tanh, tanh, 6e-7);
    assert_close_everywhere(float_sigmoid, sigmoid, 4e-7);
    assert_close_everywhere(float_softplus, softplus, 8e-7);
    assert_close_everywhere(float_erf, erf, 1e-6);
}

static float floor_of(float x) {
    return float_floor(x);
}

static float nearest_even(float x) {
    return float_round(x, 1);
}

static float nearest_away(float x) {
    return float_round(x, 0);
}

static void rounding_is_exact(void **state) {
    (void)state;
    assert_close_everywhere(floor_of, floor, 0);
    assert_close_everywhere(nearest_even, rint, 0);
    assert_close_everywhere(nearest_away, round, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(functions_are_close_for_every_magnitude),
                                       TEST(rounding_is_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
