/* The file's operators: which types each takes, in which version, and their fused activations. */
#include "base/arithmetic.h"
#include "formats/tflite/write/writer.h"
#include "ops/table.h"

#include <string.h>

/* For float32, int8, uint8, int16, int32, int64 and bool, the first version that takes the type.
 * An operator that is not listed is written only for float32. */
static const struct {
    const char *names, *versions;
} versions[] = {
    {"ADD", "121314-"},
    {"SUB", "121514-"},
    {"MUL", "121415-"},
    {"DIV POW", "1---1--"},
    {"FLOOR_DIV", "2---1--"},
    {"FLOOR_MOD REDUCE_PROD", "1---11-"},
    {"LESS LESS_EQUAL", "12--11-"},
    {"EQUAL", "12--111"},
    {"MINIMUM MAXIMUM", "121411-"},
    {"LOGICAL_AND LOGICAL_OR REDUCE_ANY REDUCE_ALL", "------1"},
    {"CONV_2D", "1314---"},
    {"DEPTHWISE_CONV_2D", "1315---"},
    {"FULLY_CONNECTED", "1417---"},
    {"TRANSPOSE_CONV", "3333---"},
    {"BATCH_MATMUL RSQRT ABS", "12-3---"},
    {"AVERAGE_POOL_2D MAX_POOL_2D SOFTMAX LOGISTIC TANH RELU6", "1213---"},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "1214---"},
    {"MEAN REDUCE_MAX REDUCE_MIN PAD PADV2", "121311-"},
    {"SUM", "121211-"},
    {"ARG_MAX ARG_MIN", "121-1--"},
    {"TRANSPOSE", "1215113"},
    {"SLICE", "1214111"},
    {"STRIDED_SLICE", "1211113"},
    {"CONCATENATION", "1213111"},
    {"GATHER", "1214113"},
    {"BROADCAST_TO", "2323222"},
    {"CAST", "1311111"},
    {"QUANTIZE", "11111--"},
    {"DEQUANTIZE", "3213---"}, /* the first is float16 */
    {"RELU", "1223---"},
    {"LEAKY_RELU EXP LOG", "12-2---"},
    {"GELU", "12-----"},
    {"SQUARED_DIFFERENCE", "12--1--"},
    {"PRELU HARD_SWISH RELU_N1_TO_1", "11-----"},
    {"RESHAPE SELECT_V2 READ_VARIABLE ASSIGN_VARIABLE", "1111111"},
};

enum { MOST_VERSIONS = 16, LAST_OLD_CODE = 127 };

/* A builtin that the file uses. */
typedef struct {
    int code, options_type;
    const char *versions;
    int places[MOST_VERSIONS]; /* by version, 1 + its index among the file's codes */
    OperatorCount count;
} Known;

static Known *known_builtin(Writer *w, const char *name) {
    Known *known = map_get(&w->builtins, name);
    if (known) return known;
    known = NEW(w->region, Known);
    known->options_type = tflite_builtin(name, &known->code)->options.type;
    known->versions = "1";
    for (int i = 0; i < COUNT_OF(versions); i++)
        if (has_word(versions[i].names, name)) known->versions = versions[i].versions;
    known->count.name = name;
    LIST_PUSH(w->region, w->file->operators, &known->count);
    map_put(w->region, &w->builtins, name, known);
    return known;
}

static int code_index(Writer *w, Known *known, int version) {
    if (!known->places[version]) {
        FlatRef code =
            FLAT_TABLE(&w->flat, [CODE_OLD_BUILTIN] = FLAT_BYTE(MIN(known->code, LAST_OLD_CODE)),
                       [CODE_VERSION] = FLAT_INT(version), [CODE_BUILTIN] = FLAT_INT(known->code));
        LIST_PUSH(w->region, w->codes, code);
        known->places[version] = w->codes.count;
    }
    return known->places[version] - 1;
}

FlatRef write_indices(Writer *w, Written *const *tensors, int count) {
    int32_t *indices = NEW_ARRAY(w->region, int32_t, count);
    for (int i = 0; i < count; i++) indices[i] = tensors[i]->index;
    return flat_write_ints(&w->flat, indices, count);
}

Written *write_builtin(Writer *w, Builtin op, Form result) {
    Known *known = known_builtin(w, op.name);
    Written **inputs = op.pieces ? op.pieces : op.inputs;
    int count = op.piece_count;
    while (!op.pieces && count < COUNT_OF(op.inputs) && inputs[count]) count++;
    Type type = count ? inputs[op.typed_input]->form.type : TYPE_F32;
    if (type >= strlen(known->versions) || known->versions[type] == '-')
        writer_refuse(w, region_format(w->region, "%s of %s", op.name, type_name(type)));
    if (w->part->operators.count >= LIMIT_NODES)
        builder_fail(w->b, "with its loops unrolled, the model has more than %d operators",
                     LIMIT_NODES);
    Written *outputs[] = {op.has_no_output ? NULL : write_tensor(w, result), op.second_output};
    if (builder_failed(w->b)) return outputs[0];

    int index = code_index(w, known, MAX(known->versions[type] - '0', op.version));
    FlatRef reads = write_indices(w, inputs, count);
    FlatRef writes = write_indices(w, outputs, (outputs[0] != NULL) + (outputs[1] != NULL));
    FlatRef options =
        known->options_type ? flat_write_table(&w->flat, op.options, COUNT_OF(op.options)) : 0;
    FlatRef table = FLAT_TABLE(
        &w->flat, [OPERATOR_CODE] = FLAT_INT(index), [OPERATOR_INPUTS] = flat_field_ref(reads),
        [OPERATOR_OUTPUTS] = flat_field_ref(writes),
        [OPERATOR_OPTIONS_TYPE] = FLAT_BYTE(known->options_type),
        [OPERATOR_OPTIONS] = flat_field_ref(options));
    LIST_PUSH(w->region, w->part->operators, table);
    known->count.count++;
    known->count.in_float += count && type == TYPE_F32 && result.type == TYPE_F32;
    return outputs[0];
}

Written *write_simple(Writer *w, const char *name, Written *x, Written *y) {
    return write_builtin(w, (Builtin){name, .inputs = {x, y}}, x->form);
}

Written *write_with_number(Writer *w, const char *name, Written *x, double stored) {
    return write_simple(w, name, x, write_scalar(w, x, stored));
}

static const struct {
    const char *name;
    float low, high;
} activations[] = {[FUSED_NONE] = {NULL, -INFINITY, INFINITY},
                   [FUSED_RELU] = {"RELU", 0, INFINITY},
                   [FUSED_RELU_1] = {"RELU_N1_TO_1", -1, 1},
                   [FUSED_RELU_6] = {"RELU6", 0, 6}};

static double stored_bound(Form form, float real) {
    return form.type == TYPE_F32 ? (double)real : tflite_stored_bound(real, form.type, form.quant);
}

/* The activation that does the most of the clamp, which keeps what is left to do. */
static int take_activation(Form form, Clamp *clamp) {
    if (!clamp->on) return FUSED_NONE;
    double low = stored_bound(form, clamp->low), high = stored_bound(form, clamp->high);
    for (int i = 0; i < COUNT_OF(activations); i++) {
        clamp->on = low != stored_bound(form, activations[i].low) ||
                    high != stored_bound(form, activations[i].high);
        if (!clamp->on) return i;
    }
    if (low != stored_bound(form, 0)) return FUSED_NONE;
    clamp->low = -INFINITY;
    return FUSED_RELU;
}

Written *write_clamped(Writer *w, Written *x, Clamp clamp) {
    Form form = x->form;
    int activation = form.type == TYPE_F32 ? take_activation(form, &clamp) : FUSED_NONE;
    if (activation) x = write_simple(w, activations[activation].name, x, NULL);
    if (clamp.on && stored_bound(form, clamp.low) > stored_bound(form, -INFINITY))
        x = write_with_number(w, "MAXIMUM", x, stored_bound(form, clamp.low));
    if (clamp.on && stored_bound(form, clamp.high) < stored_bound(form, INFINITY))
        x = write_with_number(w, "MINIMUM", x, stored_bound(form, clamp.high));
    return x;
}

Written *write_activated(Writer *w, Builtin op, int slot, Form result, Clamp clamp) {
    op.options[slot] = FLAT_BYTE(take_activation(result, &clamp));
    return write_clamped(w, write_builtin(w, op, result), clamp);
}

Written *writer_refuse(Writer *w, const char *what) {
    builder_fail(w->b,
                 "%s cannot be written in TensorFlow Lite's operators\n"
                 "  end the model before this layer with --cut-output-tensors",
                 what);
    return write_tensor(w, (Form){0});
}

Written *writer_refuse_node(Writer *w, const Node *node) {
    const Operator *op = operator_of(node->op);
    Text what = text_new(w->region);
    text_add(&what, op->name);
    if (op->describe) op->describe(node, &what);
    return writer_refuse(
        w, region_format(w->region, "'%s' of %s", what.data, type_name(node->inputs[0]->type)));
}

void writer_note(Writer *w, const char *note) {
    if (map_get(&w->notes, note)) return;
    map_put(w->region, &w->notes, note, w);
    LIST_PUSH(w->region, w->file->notes, note);
}
