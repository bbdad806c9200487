/* Each composed function on constants, against its definition in double precision. */
#include "build/functions.h"
#include "support/harness.h"

static double defined(Function f, double x) {
    double a = f.alpha, b = f.beta;
    switch (f.kind) {
    case FUNCTION_RELU: return fmax(x, 0);
    case FUNCTION_RELU_6: return fmin(fmax(x, 0), 6);
    case FUNCTION_HARD_TANH: return fmin(fmax(x, -1), 1);
    case FUNCTION_CLAMP: return fmin(fmax(x, a), b);
    case FUNCTION_AFFINE: return a * x + b;
    case FUNCTION_HARD_SIGMOID: return fmin(fmax(a * x + b, 0), 1);
    case FUNCTION_THRESHOLD: return x > a ? x : 0;
    case FUNCTION_STEP: return x >= 0;
    case FUNCTION_SHRINK: return x > a ? x - b : x < -a ? x + b : 0;
    case FUNCTION_SELU: return b * (x > 0 ? x : a * expm1(x));
    case FUNCTION_CELU: return x > 0 ? x : a * expm1(x / a);
    case FUNCTION_SCALED_TANH: return a * tanh(b * x);
    case FUNCTION_SCALED_SWISH:
    case FUNCTION_QUICK_GELU: return x / (1 + exp(-a * x));
    case FUNCTION_SOFTSIGN: return x / (1 + fabs(x));
    case FUNCTION_MISH: return x * tanh(log1p(exp(x)));
    case FUNCTION_LOG_SIGMOID: return -log1p(exp(-x));
    case FUNCTION_TANH_SHRINK: return x - tanh(x);
    case FUNCTION_SQUARE: return x * x;
    case FUNCTION_RECIPROCAL: return 1 / x;
    case FUNCTION_EXP2: return exp2(x);
    case FUNCTION_LOG1P: return log1p(x);
    case FUNCTION_ERFC: return erfc(x);
    case FUNCTION_TAN: return tan(x);
    case FUNCTION_ASIN: return asin(x);
    case FUNCTION_ACOS: return acos(x);
    case FUNCTION_SINH: return sinh(x);
    case FUNCTION_COSH: return cosh(x);
    case FUNCTION_ASINH: return asinh(x);
    case FUNCTION_ACOSH: return acosh(x);
    case FUNCTION_ATANH: return atanh(x);
    case FUNCTION_NOT: return x == 0;
    case FUNCTION_IS_NAN: return isnan(x) != 0;
    default: fail_msg("function %d has no definition here", f.kind); return 0;
    }
}

static void functions_follow_their_definitions(void **state) {
    static const float places[] = {-7, -1, -0.6f, -0.01f, 0, 0.3f, 0.9f, 1, 2.5f, 7};
    Builder *b = builder_new(*state, NEW(*state, Error));
    for (int kind = UNARY_COUNT; kind < FUNCTION_COUNT; kind++)
        for (int i = 0; i < COUNT_OF(places); i++) {
            Function f = {kind, 0.4f, 1.5f};
            const Tensor *y = build_function(b, f, build_scalar(b, places[i]));
            assert_no_error(b->error);
            double got = tensor_real(y, 0), wanted = defined(f, places[i]);
            bool agree = got == wanted || (isnan(got) && isnan(wanted)) ||
                         (isfinite(wanted) && fabs(got - wanted) <= 2e-6 * fmax(1, fabs(wanted)));
            if (!agree)
                fail_msg("function %d of %g is %.9g, not %.9g", kind, places[i], got, wanted);
        }
}

static void atan2_has_every_quadrant(void **state) {
    static const float places[] = {-2, -0.0f, 0, 0.5f};
    Builder *b = builder_new(*state, NEW(*state, Error));
    for (int i = 0; i < COUNT_OF(places); i++)
        for (int k = 0; k < COUNT_OF(places); k++) {
            const Tensor *angle = build_operation(b, OPERATION_ATAN2, build_scalar(b, places[i]),
                                                  build_scalar(b, places[k]));
            assert_true(fabs(tensor_real(angle, 0) - atan2f(places[i], places[k])) < 1e-6);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(functions_follow_their_definitions),
        TEST(atan2_has_every_quadrant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
