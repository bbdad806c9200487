/* A table of 256 values does not say which function it holds, and TFLite has no operator for one.
 * So each activation is tabulated as TFLite would compute it, and the nearest is taken if it is
 * near enough. Any other table is indexed with GATHER, which is exact but which few NPUs have. */
#include "base/arithmetic.h"
#include "formats/tflite/write/writer.h"

#include <limits.h>
#include <stdlib.h>

enum { ENTRIES = 256, MOST_STEPS = 2, MOST_STEPS_IN_ALL = ENTRIES / 2, FAR = INT_MAX };

typedef struct {
    const char *name;
    int kind;
    bool gates;  /* its result multiplies the input */
    Quant fixed; /* the only scale that its result may have, if there is one */
} Activation;

static const Activation activations[] = {
    {"QUANTIZE", .kind = UNARY_IDENTITY},
    {"RELU", .kind = FUNCTION_RELU},
    {"RELU6", .kind = FUNCTION_RELU_6},
    {"RELU_N1_TO_1", .kind = FUNCTION_HARD_TANH},
    {"LOGISTIC", UNARY_SIGMOID, .fixed = {0x1p-8f, INT8_MIN, NULL}},
    {"TANH", UNARY_TANH, .fixed = {0x1p-7f, 0, NULL}},
    {"HARD_SWISH", .kind = UNARY_HARD_SWISH},
    {"LEAKY_RELU", .kind = UNARY_LEAKY_RELU},
    {"GELU", .kind = UNARY_GELU},
    {"GELU", .kind = UNARY_GELU_TANH},
    {"ABS", .kind = UNARY_ABS},
    {"EXP", .kind = UNARY_EXP},
    {"LOG", .kind = UNARY_LOG},
    {"RSQRT", .kind = UNARY_RSQRT},
    {"LOGISTIC", UNARY_SIGMOID, true, {0x1p-8f, INT8_MIN, NULL}},
};

typedef struct {
    const int8_t *values;
    Quant in, out;
    int lowest, highest; /* of the values */
} Table;

/* The sum of the differences in steps, or FAR. */
static int distance(const Table *table, const int8_t *values) {
    int sum = 0;
    for (int i = 0; i < ENTRIES; i++) {
        int steps = abs(values[i] - table->values[i]);
        if (steps > MOST_STEPS) return FAR;
        sum += steps;
    }
    return sum <= MOST_STEPS_IN_ALL ? sum : FAR;
}

static int activation_distance(Region *region, const Table *table, const Activation *a,
                               float alpha) {
    if (a->kind == UNARY_HARD_SWISH && table->in.scale >= 64 * table->out.scale) return FAR;
    Region *scope = region_child(region);
    Builder *b = builder_new(scope, NEW(scope, Error));
    int8_t every_value[ENTRIES];
    for (int i = 0; i < ENTRIES; i++) every_value[i] = (int8_t)(i + INT8_MIN);
    Tensor *x = build_constant(b, TYPE_I8, SHAPE(ENTRIES), table->in, every_value), *y = x;
    Op op = {
        .b = b, .in = &x, .type = TYPE_I8, .quant = a->fixed.scale > 0 ? a->fixed : table->out};
    Function f = function_of(a->kind);
    if (a->kind == UNARY_LEAKY_RELU) f.alpha = alpha;
    if (a->kind != UNARY_IDENTITY) y = tflite_function_8(&op, f);
    y = a->gates ? build_binary_quantized(b, BINARY_MUL, x, y, table->out, NO_CLAMP)
                 : build_quantize(b, y, TYPE_I8, table->out, false);
    int steps = builder_failed(b) ? FAR : distance(table, tensor_data(y));
    region_free(scope);
    return steps;
}

static double real_input(const Table *table, int i) {
    return (double)(i + INT8_MIN - table->in.zero) * table->in.scale;
}

static double real_output(const Table *table, int stored) {
    return (double)(stored - table->out.zero) * table->out.scale;
}

/* The slope below zero, by least squares, rounded to that many digits. */
static float leak(const Table *table, int digits) {
    double products = 0, squares = 0;
    for (int i = 0; i + INT8_MIN < table->in.zero; i++) {
        if (table->values[i] == INT8_MIN) continue;
        products += real_input(table, i) * real_output(table, table->values[i]);
        squares += real_input(table, i) * real_input(table, i);
    }
    if (products <= 0) return 0;
    double slope = products / squares, unit = pow(10, floor(log10(slope)) + 1 - digits);
    return (float)(round(slope / unit) * unit);
}

static Written *write_activation(Writer *w, Written *x, const Activation *a, float alpha, Form y) {
    Builtin op = {a->name, .inputs = {x}};
    if (a->kind == UNARY_LEAKY_RELU) op.options[0] = flat_field_float(alpha);
    if (a->kind == UNARY_GELU_TANH) op.options[0] = FLAT_BYTE(true);
    Form own = {y.type, y.shape, a->fixed.scale > 0 ? a->fixed : y.quant};
    Written *result = write_builtin(w, op, own);
    if (a->gates) return write_builtin(w, (Builtin){"MUL", .inputs = {x, result}}, y);
    return quant_equal(own.quant, y.quant) ? result : write_quantized(w, result, y);
}

/* slope * x + offset, between the table's bounds: a normalisation, or a hard sigmoid. */
typedef struct {
    double slope, offset;
} Line;

/* Fits it to the entries between those bounds. */
static int line_distance(const Table *table, Line *line) {
    double n = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0;
    for (int i = 0; i < ENTRIES; i++) {
        if (table->values[i] == table->lowest || table->values[i] == table->highest) continue;
        double x = real_input(table, i), y = real_output(table, table->values[i]);
        n++, sum_x += x, sum_y += y, sum_xx += x * x, sum_xy += x * y;
    }
    if (n < 2) return FAR;
    line->slope = (n * sum_xy - sum_x * sum_y) / (n * sum_xx - sum_x * sum_x);
    line->offset = (sum_y - line->slope * sum_x) / n;
    if (!isnormal((float)line->slope * table->in.scale / INT8_MAX)) return FAR;
    int8_t values[ENTRIES];
    for (int i = 0; i < ENTRIES; i++) {
        double steps = (line->slope * real_input(table, i) + line->offset) / table->out.scale;
        values[i] =
            (int8_t)fmin(fmax(round(steps) + table->out.zero, table->lowest), table->highest);
    }
    return distance(table, values);
}

static Written *write_quantized_number(Writer *w, double real, double least_scale) {
    Quant quant = {.scale = (float)fmax(fabs(real) / INT8_MAX, least_scale)};
    int8_t stored = (int8_t)round(real / quant.scale);
    return write_constant(w, (Form){.type = TYPE_I8, .quant = quant}, &stored);
}

/* The product has a step for each of the input's, so only the sum rounds. */
static Written *write_line(Writer *w, Written *x, const Table *table, Line line, Form y) {
    Form product = x->form;
    product.quant.scale *= (float)fabs(line.slope);
    if (line.slope < 0) product.quant.zero = -1 - product.quant.zero;
    x = write_builtin(w, (Builtin){"MUL", .inputs = {x, write_quantized_number(w, line.slope, 0)}},
                      product);
    Written *offset = write_quantized_number(w, line.offset, y.quant.scale / INT8_MAX);
    Clamp bounds =
        CLAMP((float)real_output(table, table->lowest), (float)real_output(table, table->highest));
    return write_activated(w, (Builtin){"ADD", .inputs = {x, offset}}, 0, y, bounds);
}

/* NULL if nothing is near enough. */
static Written *write_nearest(Writer *w, Written *x, const Table *table, Form y) {
    enum { MOST_DIGITS = 4 };
    const Activation *nearest = NULL;
    float alpha = 0;
    int least = w->options.exact ? 1 : FAR;
    for (const Activation *a = activations; least && a < activations + COUNT_OF(activations); a++)
        for (int digits = 1; digits <= (a->kind == UNARY_LEAKY_RELU ? MOST_DIGITS : 1); digits++) {
            int steps = activation_distance(w->region, table, a, leak(table, digits));
            if (steps >= least) continue;
            least = steps;
            nearest = a;
            alpha = leak(table, digits);
        }
    Line line;
    if (!nearest && (w->options.exact || line_distance(table, &line) == FAR)) return NULL;
    if (least)
        writer_note(w, "activations round as TensorFlow Lite's operators do, up to two steps from "
                       "ingot's own tables");
    return nearest ? write_activation(w, x, nearest, alpha, y) : write_line(w, x, table, line, y);
}

Written *write_lookup(Writer *w, const Node *node) {
    Written *x = write_held(w, node->inputs[0]);
    Form y = form_shaped(writer_form(w, node->outputs[0]), x->form.shape);
    if (y.type != TYPE_I8 || x->form.type != TYPE_I8) return writer_refuse(w, "a table of 16 bits");
    Table table = {tensor_data(node->inputs[1]), x->form.quant, y.quant, INT8_MAX, INT8_MIN};
    for (int i = 0; i < ENTRIES; i++) {
        table.lowest = MIN(table.lowest, table.values[i]);
        table.highest = MAX(table.highest, table.values[i]);
    }
    Written *result =
        table.in.scale > 0 && table.out.scale > 0 ? write_nearest(w, x, &table, y) : NULL;
    if (result) return result;
    writer_note(w, "a function that TensorFlow Lite has no int8 operator for is a table, read with "
                   "GATHER; an NPU may leave that to the CPU");
    Written *indices = write_with_number(w, "ADD", write_cast(w, x, TYPE_I32), -INT8_MIN);
    return write_picked(w, write_constant(w, form_shaped(y, SHAPE(ENTRIES)), table.values), indices,
                        0);
}
