#include "passes/integer_tables.h"

#include "build/integer_layers.h"

#include <stdlib.h>

/* The function at `count` stored values of x, which start at `first` and are `step` apart. */
static const void *table_of(Builder *b, const Tensor *x, Tabulated function, int32_t first,
                            int32_t step, int32_t count, bool ties_to_even) {
    float *reals = builder_alloc(b, TYPE_F32, SHAPE(count));
    for (int32_t i = 0; reals && i < count; i++)
        reals[i] = (float)(first + i * step - x->quant.zero) * x->quant.scale;
    Tensor *values = function.evaluate(b, function.context,
                                       build_constant(b, TYPE_F32, SHAPE(count), NO_QUANT, reals));
    const Tensor *table = build_quantize(b, values, x->type, function.quant, ties_to_even);
    return builder_failed(b) ? NULL : tensor_data(table);
}

Tensor *build_byte_table(Builder *b, Tensor *x, Tabulated function, bool ties_to_even) {
    const int8_t *table = table_of(b, x, function, INT8_MIN, 1, 256, ties_to_even);
    bool changes = !quant_equal(x->quant, function.quant);
    for (int i = 0; table && i < 256; i++) changes |= table[i] != i + INT8_MIN;
    return table && changes ? build_lookup(b, x, table, function.quant) : x;
}

static bool has_flat_ends(const int16_t *knots) {
    for (int i = 0; i <= CURVE_PIECES / 4; i++)
        if (abs(knots[i] - knots[0]) > 1 || abs(knots[CURVE_PIECES - i] - knots[CURVE_PIECES]) > 1)
            return false;
    return true;
}

/* A function that levels off, as a gate's does, has all its knots where it still changes. */
Tensor *build_curve_table(Builder *b, Tensor *x, Tabulated function) {
    CurveAttributes curve = EVEN_CURVE(NULL);
    for (;; curve.bits--) {
        int32_t step = 1 << curve.bits;
        curve.knots =
            table_of(b, x, function, -CURVE_PIECES / 2 * step, step, CURVE_PIECES + 1, true);
        if (!curve.knots) return x;
        if (curve.bits == 1 || !has_flat_ends(curve.knots))
            return build_curve(b, x, curve, function.quant);
    }
}
