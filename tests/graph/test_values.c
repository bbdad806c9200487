/* Deferred folds against those that the portable kernels do at once: not a bit may differ. */
#include "support/harness.h"

#include "graph/values.h"
#include "support/running.h"

static Shape random_shape(Random *random) {
    Shape shape = {.rank = random_between(random, 2, 4)};
    for (int k = 0; k < shape.rank; k++)
        shape.dim[k] = random_between(random, 1, k == shape.rank - 1 ? 90 : 4);
    return shape;
}

static Tensor *random_step(Builder *b, Random *random, Tensor *x) {
    const int last = x->shape.rank - 1, axis = random_between(random, 0, last);
    Shape along = x->shape;
    switch (random_between(random, 0, 7)) {
    case 0: return build_move_axis(b, x, axis, random_between(random, 0, last));
    case 1: return build_reshape(b, x, SHAPE(-1, x->shape.dim[axis]));
    case 2: return build_slice_python(b, x, axis, -1, INT64_MIN, -random_between(random, 1, 2));
    case 3:
    case 4: return build_move_axis(b, x, last, 0);
    default:
        for (int k = 0, kept = random_between(random, 0, 3) ? 0 : axis; k <= last; k++)
            if (k != kept) along.dim[k] = 1;
        return build_binary(b, BINARY_MUL, x,
                            random_constant(b, random, TYPE_F32, along, NO_QUANT));
    }
}

static Tensor *random_chain(Region *region, uint64_t seed, bool defers) {
    Error *error = NEW(region, Error);
    Builder *b = builder_new(region, error);
    Random random = {seed};
    b->defers = defers;
    Tensor *x = random_constant(b, &random, TYPE_F32, random_shape(&random), NO_QUANT);
    for (int steps = random_between(&random, 1, 4); steps; steps--) x = random_step(b, &random, x);
    assert_no_error(error);
    return x;
}

static void assert_interleaves(Region *region, const Tensor *x, const float *wanted) {
    const int32_t rows = x->shape.dim[0], first = rows / 7, count = rows - first, step = count + 2;
    const int64_t columns = tensor_count(x) / rows;
    float *got = NEW_ARRAY(region, float, columns *step);
    tensor_interleave_rows(x, first, count, got, step);
    for (int64_t c = 0; c < columns; c++)
        for (int32_t i = 0; i < step; i++)
            assert_true(got[c * step + i] == (i < count ? wanted[(first + i) * columns + c] : 0));
}

static void deferred_values_are_the_folded_ones(void **state) {
    int deferred = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        Region *region = region_child(*state);
        const float *wanted = tensor_data(random_chain(region, seed, false));
        const Tensor *x = random_chain(region, seed, true);
        for (int64_t i = 0; i < tensor_count(x); i++) assert_true(tensor_real(x, i) == wanted[i]);
        assert_interleaves(region, x, wanted);
        deferred += x->deferral && !x->deferral->values;
        assert_memory_equal(tensor_data(x), wanted, (size_t)tensor_bytes(x));
        assert_interleaves(region, x, wanted);
        region_free(region);
    }
    assert_true(deferred > 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(deferred_values_are_the_folded_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
