/* Functions of one float or int16 tensor. ELU, CEIL and ROUND are builtins, but TFLite's reference
 * interpreter does not list them, so they are spelt in others. */
#include "formats/tflite/write/writer.h"

static Written *of(Writer *w, const char *name, Written *x) {
    return write_simple(w, name, x, NULL);
}

static Written *softplus(Writer *w, Written *x) {
    Written *tail = of(w, "EXP", of(w, "NEG", of(w, "ABS", x)));
    tail = of(w, "LOG", write_with_number(w, "ADD", tail, 1));
    return write_simple(w, "ADD", of(w, "RELU", x), tail);
}

static Written *elu(Writer *w, Written *x, float alpha) {
    Written *below = of(w, "EXP", write_with_number(w, "MINIMUM", x, 0));
    below = write_with_number(w, "SUB", below, 1);
    if (alpha != 1) below = write_with_number(w, "MUL", below, alpha);
    return write_simple(w, "ADD", of(w, "RELU", x), below);
}

/* Abramowitz and Stegun's 7.1.26, which is within 1.5e-7. */
static Written *error_function(Writer *w, Written *x) {
    static const double terms[] = {1.061405429, -1.453152027, 1.421413741, -0.284496736,
                                   0.254829592};
    Written *base = write_with_number(w, "MUL", of(w, "ABS", x), 0.3275911);
    base = write_with_number(w, "ADD", base, 1);
    Written *sum =
        write_builtin(w, (Builtin){"DIV", .inputs = {write_scalar(w, x, terms[0]), base}}, x->form);
    for (int i = 1; i < COUNT_OF(terms); i++)
        sum = write_simple(w, "DIV", write_with_number(w, "ADD", sum, terms[i]), base);
    sum = write_simple(w, "MUL", sum, of(w, "EXP", of(w, "NEG", write_simple(w, "MUL", x, x))));
    sum = write_with_number(w, "ADD", of(w, "NEG", sum), 1);
    return write_simple(w, "MUL", sum, of(w, "SIGN", x));
}

/* Above an odd number, the least fraction that rounds up is one float less. */
Written *write_rounded(Writer *w, Written *x) {
    Written *whole = of(w, "FLOOR", x), *fraction = write_simple(w, "SUB", x, whole);
    Written *limit =
        write_with_number(w, "MUL", write_with_number(w, "FLOOR_MOD", whole, 2), -0x1p-25);
    limit = write_with_number(w, "ADD", limit, 0.5);
    Written *rises = write_builtin(w, (Builtin){"LESS", .inputs = {limit, fraction}},
                                   (Form){.type = TYPE_BOOL, .shape = x->form.shape});
    return write_simple(w, "ADD", whole, write_cast(w, rises, TYPE_F32));
}

static Written *float_function(Writer *w, const Node *node, Written *x) {
    static const char *const names[UNARY_COUNT] = {
        [UNARY_ABS] = "ABS",   [UNARY_NEG] = "NEG",
        [UNARY_SIGN] = "SIGN", [UNARY_FLOOR] = "FLOOR",
        [UNARY_SQRT] = "SQRT", [UNARY_RSQRT] = "RSQRT",
        [UNARY_EXP] = "EXP",   [UNARY_LOG] = "LOG",
        [UNARY_SIN] = "SIN",   [UNARY_COS] = "COS",
        [UNARY_TANH] = "TANH", [UNARY_SIGMOID] = "LOGISTIC",
        [UNARY_GELU] = "GELU", [UNARY_HARD_SWISH] = "HARD_SWISH"};
    UnaryKind kind = node->attributes.unary.kind;
    float alpha = node->attributes.unary.alpha;
    switch (kind) {
    case UNARY_IDENTITY: return x;
    case UNARY_SWISH: return write_simple(w, "MUL", x, of(w, "LOGISTIC", x));
    case UNARY_SOFTPLUS: return softplus(w, x);
    case UNARY_ELU: return elu(w, x, alpha);
    case UNARY_ERF: return error_function(w, x);
    case UNARY_ROUND: return write_rounded(w, x);
    case UNARY_CEIL: return of(w, "NEG", of(w, "FLOOR", of(w, "NEG", x)));
    case UNARY_ATAN: {
        Tensor *ones = build_filled(w->b, TYPE_F32, x->form.shape, NO_QUANT, 1);
        return write_simple(w, "ATAN2", x, write_operand(w, ones));
    }
    case UNARY_GELU_TANH:
        return write_builtin(w, (Builtin){"GELU", .inputs = {x}, .options = {FLAT_BYTE(1)}},
                             x->form);
    case UNARY_LEAKY_RELU:
        return write_builtin(
            w, (Builtin){"LEAKY_RELU", .inputs = {x}, .options = {flat_field_float(alpha)}},
            x->form);
    default: return names[kind] ? of(w, names[kind], x) : writer_refuse_node(w, node);
    }
}

Written *write_unary(Writer *w, const Node *node) {
    Written *y = float_function(w, node, write_held(w, node->inputs[0]));
    return write_clamped(w, y, node->attributes.clamp);
}

/* In int32: where x lies among the knots, and then the height of that piece's line. */
Written *write_curve(Writer *w, const Node *node) {
    const CurveAttributes *curve = &node->attributes.curve;
    int32_t length = 1 << curve->bits, drop = curve->bits + curve->halved;
    int32_t starts[CURVE_PIECES], slopes[CURVE_PIECES];
    for (int i = 0; i < CURVE_PIECES; i++) {
        starts[i] = (curve->knots[i] - (curve->halved ? INT16_MIN : 0)) * length +
                    (1 << drop >> 1) - (curve->symmetric && i < CURVE_PIECES / 2);
        slopes[i] = curve->knots[i + 1] - curve->knots[i];
    }
    Tensor *input = node->inputs[0];
    Written *x = write_operand_as(w, input, SHAPE((int32_t)tensor_count(input)));
    x = write_cast(w, x, TYPE_I32);
    if (curve->multiplier != 1) x = write_with_number(w, "MUL", x, curve->multiplier);
    if (curve->shift)
        x = write_with_number(w, "FLOOR_DIV",
                              write_with_number(w, "ADD", x, 1 << curve->shift >> 1),
                              1 << curve->shift);
    x = write_with_number(w, "ADD", x, length * (CURVE_PIECES >> 1));
    x = write_with_number(w, "MINIMUM", write_with_number(w, "MAXIMUM", x, 0),
                          CURVE_PIECES * length - 1);
    Written *piece = write_with_number(w, "FLOOR_DIV", x, length);
    Written *y = write_picked(w, write_ints(w, slopes, CURVE_PIECES), piece, 0);
    y = write_simple(w, "MUL", y, write_with_number(w, "FLOOR_MOD", x, length));
    y = write_simple(w, "ADD", y, write_picked(w, write_ints(w, starts, CURVE_PIECES), piece, 0));
    y = write_cast(w, write_with_number(w, "FLOOR_DIV", y, 1 << drop), TYPE_I16);
    writer_note(
        w, "functions of int16 are spelt in int32 operators, which an NPU may leave to the CPU");
    return write_relabelled(w, y, writer_form(w, node->outputs[0]));
}
