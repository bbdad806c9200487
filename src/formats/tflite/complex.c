/* The types that the graph lacks. A complex64 tensor is held as floats, with a further axis of 2.
 * uint32 and uint64 are held as the signed numbers of the same bits, so only operators that move
 * data, casts, and those that are made for them may touch them. */
#include "build/spectra.h"
#include "formats/tflite/operators.h"

static bool is_complex(const Declared *d) {
    return d && d->is_complex;
}

bool tflite_has_foreign_types(const Op *op) {
    bool has = false;
    for (int i = 0; i < op->input_count; i++)
        has |= op->from[i] && (op->from[i]->is_complex || op->from[i]->is_unsigned);
    for (int i = 0; i < op->output_count; i++)
        has |= op->to[i]->is_complex || op->to[i]->is_unsigned;
    return has && !(op->info->traits & FOREIGN_TYPES);
}

static bool only_moves(const Op *op) {
    static ImportOp *const movers[] = {tflite_reshape,   tflite_squeeze,       tflite_expand_dims,
                                       tflite_transpose, tflite_concatenation, tflite_pack,
                                       tflite_slice,     tflite_strided_slice, tflite_gather,
                                       tflite_pad,       tflite_tile,          tflite_reverse,
                                       tflite_shape};
    for (int i = 0; i < COUNT_OF(movers); i++)
        if (op->info->import == movers[i]) return true;
    return false;
}

static const Declared *without_parts(Op *op, const Declared *d) {
    if (!is_complex(d)) return d;
    Declared *real = region_copy(op->b->region, d, sizeof *d);
    real->shape.rank--;
    return real;
}

/* The operator on the real parts alone, or on the imaginary ones. */
static Tensor *on_part(Op *op, bool imaginary) {
    Region *region = op->b->region;
    Op part = *op;
    part.to = (const Declared *[]){without_parts(op, op->to[0])};
    part.in = NEW_ARRAY(region, Tensor *, op->input_count + op->info->most_inputs + 1);
    part.values = NEW_ARRAY(region, Value, op->input_count + op->info->most_inputs + 1);
    for (int i = 0; i < op->input_count; i++) {
        part.in[i] = op->in[i];
        if (is_complex(op->from[i])) {
            Complex z = complex_parts(op->b, tflite_tensor(op->b, op->values[i]));
            part.in[i] = imaginary ? z.imaginary : z.real;
        }
        part.values[i].tensor = part.in[i];
    }
    Tensor *y = builder_failed(op->b) ? NULL : op->info->import(&part);
    return y ? y : tflite_tensor(op->b, op->results[0]);
}

Tensor *tflite_widen_unsigned(Builder *b, Tensor *x) {
    if (x->type != TYPE_I32) return x;
    return build_binary_scalar(b, BINARY_FLOOR_MOD, build_cast(b, x, TYPE_I64), 0x1p32);
}

static Tensor *cast(Op *op) {
    Builder *b = op->b;
    const Declared *from = op->from[0], *to = op->to[0];
    Tensor *x = tflite_stored(op, 0);
    if (from->is_complex)
        return to->is_complex ? x : build_cast(b, complex_parts(b, x).real, to->type);
    if (from->is_unsigned && from->type == TYPE_I64 && to->type == TYPE_F32)
        return tflite_refuse_types(op);
    if (from->is_unsigned && (to->type == TYPE_F32 || to->type == TYPE_I64))
        x = tflite_widen_unsigned(b, x);
    if (to->is_unsigned && x->type == TYPE_F32) x = build_cast(b, x, TYPE_I64);
    x = build_cast(b, x, to->type);
    if (!to->is_complex) return x;
    return complex_pairs(b, (Complex){x, build_filled(b, TYPE_F32, x->shape, NO_QUANT, 0)});
}

Tensor *tflite_on_foreign_types(Op *op) {
    Builder *b = op->b;
    if (op->info->import == tflite_cast) return cast(op);
    bool computes = op->info->import == tflite_fused_binary && is_complex(op->from[0]) &&
                    is_complex(op->from[1]) && op->info->kind != BINARY_DIV &&
                    !flat_byte(op->options, 0);
    if (computes && op->info->kind == BINARY_MUL) {
        Complex first = complex_parts(b, op->in[0]);
        return complex_pairs(b, complex_product(b, first, complex_parts(b, op->in[1])));
    }
    if (!computes && !only_moves(op))
        return builder_fail(b, "it is not supported on complex64, uint32 or uint64");
    if (!is_complex(op->from[0])) return op->info->import(op);
    Tensor *real = on_part(op, false);
    return op->to[0]->is_complex ? complex_pairs(b, (Complex){real, on_part(op, true)}) : real;
}

Tensor *tflite_complex_part(Op *op) {
    if (!is_complex(op->from[0])) return tflite_refuse_types(op);
    Complex z = complex_parts(op->b, op->in[0]);
    if (op->info->kind == PART_MAGNITUDE) return complex_magnitude(op->b, z);
    return op->info->kind == PART_REAL ? z.real : z.imaginary;
}

Tensor *tflite_rfft_2d(Op *op) {
    Builder *b = op->b;
    const int64_t *lengths = import_exactly(b, op->in[1], "the FFT's length", 2);
    if (is_complex(op->from[0]) || op->in[0]->type != TYPE_F32 || !op->to[0]->is_complex)
        return tflite_refuse_types(op);
    if (lengths[0] == 1)
        return build_real_fft(b, build_slice(b, op->in[0], -2, 0, 1, 1), lengths[1]);
    Complex columns =
        complex_parts(b, build_move_axis(b, build_real_fft(b, op->in[0], lengths[1]), -3, -2));
    return build_move_axis(b, complex_pairs(b, build_complex_fft(b, columns, lengths[0], false)),
                           -2, -3);
}
