#include "base/arithmetic.h"
#include "base/text.h"
#include "formats/tflite/operators.h"

#include <inttypes.h>

static Scope *new_scope(File *file, Subgraph *subgraph, Builder *b) {
    if (!subgraph || !tflite_spend(file, subgraph->tensors.count + 1)) return NULL;
    Scope *scope = NEW(b->region, Scope);
    *scope = (Scope){.file = file, .subgraph = subgraph, .b = b, .repeats = 1};
    scope->values = NEW_ARRAY(b->region, Value, subgraph->tensors.count);
    return scope;
}

Scope *tflite_model_scope(File *file) {
    return new_scope(file, tflite_subgraph(file, 0), file->im->b);
}

Scope *tflite_inner_scope(const Scope *outer, Subgraph *subgraph, Builder *b) {
    if (outer->depth == LIMIT_NESTING)
        builder_fail(b, "subgraphs are nested more than %d deep", LIMIT_NESTING);
    Scope *scope = builder_failed(b) ? NULL : new_scope(outer->file, subgraph, b);
    if (!scope) return NULL;
    scope->layer = outer->layer;
    scope->repeats = outer->repeats;
    scope->depth = outer->depth + 1;
    scope->initialises = outer->initialises;
    return scope;
}

Needs tflite_needs(File *file, const Subgraph *subgraph) {
    return (Needs){NEW_ARRAY(file->im->region, bool, subgraph->tensors.count),
                   NEW_ARRAY(file->im->region, bool, subgraph->operators.count)};
}

/* A bad index is reported when its operator is imported. */
static bool is_tensor(const Subgraph *subgraph, int64_t index) {
    return index >= 0 && index < subgraph->tensors.count;
}

void tflite_need(Needs *needs, const Subgraph *subgraph, int64_t tensor) {
    if (is_tensor(subgraph, tensor)) needs->tensors[tensor] = true;
}

/* Returns whether any of the operators needed uses variables. */
static bool need_operators(File *file, Needs *needs, const Subgraph *subgraph, bool assignments) {
    bool uses_variables = false;
    for (int i = subgraph->operators.count - 1; i >= 0; i--) {
        FlatTable table = flat_table_at(subgraph->operators, i);
        FlatVector inputs = flat_vector(table, OPERATOR_INPUTS, 4);
        FlatVector outputs = flat_vector(table, OPERATOR_OUTPUTS, 4);
        if (!tflite_spend(file, 1 + (int64_t)inputs.count + outputs.count)) break;
        needs->operators[i] |= assignments && !outputs.count;
        for (int k = 0; k < outputs.count; k++) {
            int64_t tensor = flat_int_at(outputs, k);
            needs->operators[i] |= is_tensor(subgraph, tensor) && needs->tensors[tensor];
        }
        if (!needs->operators[i]) continue;
        for (int k = 0; k < inputs.count; k++) tflite_need(needs, subgraph, flat_int_at(inputs, k));
        const char *name, *refusal;
        const OpInfo *info = tflite_find_operator(file, table, &name, &refusal);
        uses_variables |= info && info->traits & USES_VARIABLES;
    }
    return uses_variables;
}

void tflite_need_sources(File *file, Needs *needs, const Subgraph *subgraph) {
    if (need_operators(file, needs, subgraph, false)) need_operators(file, needs, subgraph, true);
}

static bool is_written(Value value) {
    return value.tensor || value.variable || value.list || value.whole || value.masked.tensor ||
           value.is_blocked;
}

Value tflite_value(Scope *scope, int64_t index) {
    if (is_tensor(scope->subgraph, index) && is_written(scope->values[index]))
        return scope->values[index];
    const Declared *d = tflite_declared(scope->file, scope->subgraph, index);
    if (d && d->variable) return (Value){.tensor = d->variable->current};
    if (d && d->constant) return (Value){.tensor = d->constant};
    return (Value){.tensor = builder_fail(scope->b,
                                          "nothing writes tensor %" PRId64 " before it is read\n"
                                          "  the file is damaged: copy or convert the model again",
                                          index)};
}

Tensor *tflite_tensor(Builder *b, Value value) {
    if (value.tensor) return value.tensor;
    if (value.masked.tensor) return masked_refuse(b, value.masked);
    if (!value.whole) return operand_tensor(b, (Operand){0});
    return builder_fail(b, "the size of a SLICE depends on run-time data\n"
                           "  fix the input that decides it with --input-value, or end the model "
                           "earlier with --cut-output-tensors");
}

/* An operator that moves data leaves the stored numbers as they are, whatever the scales say. */
static Tensor *as_declared(Builder *b, Tensor *x, const Declared *d) {
    if (tflite_is_narrow(d) && !tensor_is_fixed(x))
        return builder_fail(b, "only constants can be %s", tflite_type_name(d));
    if (x->type == tflite_held_type(d) && quant_equal(x->quant, tflite_held_quant(d))) return x;
    if (d->type == TYPE_U8) x = build_to_unsigned(b, x);
    if (x->type != d->type || d->is_resource)
        return builder_fail(b, "the file declares %s where the value is %s", tflite_type_name(d),
                            tensor_text(b->region, x));
    return build_to_signed(b, build_with_quant(b, x, d->quant));
}

void tflite_set_value(Scope *scope, int64_t index, Value value) {
    const Declared *d = tflite_declared(scope->file, scope->subgraph, index);
    if (!d) return;
    if (value.tensor) value.tensor = as_declared(scope->b, value.tensor, d);
    if (builder_failed(scope->b)) return;
    if (value.tensor && d->name && !scope->depth) builder_name(value.tensor, d->name);
    scope->values[index] = value;
}

static bool counts_fit(const Op *op) {
    const OpInfo *info = op->info;
    if (op->input_count < info->least_inputs ||
        (info->most_inputs != MANY && op->input_count > info->most_inputs))
        return FAIL(op->b->error, "it cannot have %d inputs", op->input_count);
    return info->outputs == MANY || op->output_count == info->outputs ||
           FAIL(op->b->error, "it cannot have %d outputs", op->output_count);
}

static void read_options(Op *op) {
    int type = flat_byte(op->table, OPERATOR_OPTIONS_TYPE);
    /* As in TFLite, options of another operator's type count for nothing. */
    if (!type || type != op->info->options.type) return;
    op->options = flat_table(op->table, OPERATOR_OPTIONS);
    for (int slot = op->info->options.slots; slot < op->options.slot_count; slot++)
        if (flat_has(op->options, slot))
            builder_fail(
                op->b,
                "its option %d is unknown\n  convert the model with TensorFlow 2.19 or older",
                slot);
}

/* False on an error, and without one if an input is blocked. */
static bool read_inputs(Op *op, FlatVector inputs) {
    Scope *scope = op->scope;
    Builder *b = op->b;
    int room = MAX(op->input_count, op->info->most_inputs);
    op->in = NEW_ARRAY(b->region, Tensor *, room);
    op->from = NEW_ARRAY(b->region, const Declared *, room);
    op->values = NEW_ARRAY(b->region, Value, room);
    for (int i = 0; i < op->input_count && !builder_failed(b); i++) {
        int64_t index = flat_int_at(inputs, i);
        if (index == -1 && i >= op->info->least_inputs && op->info->most_inputs != MANY) continue;
        Value value = op->values[i] = tflite_value(scope, index);
        if (value.is_blocked) return false;
        op->in[i] = value.masked.tensor            ? value.masked.tensor
                    : op->info->traits & ANY_VALUE ? value.tensor
                                                   : tflite_tensor(b, value);
        op->from[i] = tflite_declared(scope->file, scope->subgraph, index);
        if (op->from[i] && op->from[i]->scales.count &&
            !(op->info->traits & (i ? SCALES_LATER : SCALES_FIRST)))
            builder_fail(b, "its input %d cannot have a scale for each channel", i);
    }
    return !builder_failed(b);
}

static bool declare_outputs(Op *op, FlatVector outputs) {
    op->to = NEW_ARRAY(op->b->region, const Declared *, op->output_count);
    op->results = NEW_ARRAY(op->b->region, Value, op->output_count);
    for (int i = 0; i < op->output_count; i++) {
        op->to[i] = tflite_declared(op->scope->file, op->scope->subgraph, flat_int_at(outputs, i));
        if (!op->to[i]) return false;
    }
    if (op->output_count) {
        op->type = tflite_held_type(op->to[0]);
        op->quant = tflite_held_quant(op->to[0]);
    }
    return true;
}

static void count_costs(const Op *op, Layer *layer) {
    const Tensor *y = op->output_count ? op->results[0].tensor : NULL;
    if ((y && tensor_is_fixed(y)) || (op->output_count && op->results[0].masked.tensor)) return;
    int64_t macc = size_add(op->macc, y ? op->info->macc * tensor_count(y) : 0);
    layer->macc = size_add(layer->macc, size_mul(macc, op->scope->repeats));
    for (int i = 0; i < op->input_count; i++) {
        const Tensor *x = op->values[i].packed ? op->values[i].packed_values : op->in[i];
        if (!x || !tensor_is_fixed(x) || !(op->info->traits & (i ? WEIGHTS_LATER : WEIGHTS_FIRST)))
            continue;
        layer->params += tensor_count(x);
        layer->param_bytes +=
            tensor_is_encoded_as(x, ENCODING_FLOAT16) ? 2 * tensor_count(x) : tensor_bytes(x);
    }
}

/* False on an error, and without one if an input is blocked. */
static bool import_operator(Scope *scope, const OpInfo *info, FlatTable table) {
    FlatVector inputs = flat_vector(table, OPERATOR_INPUTS, 4);
    FlatVector outputs = flat_vector(table, OPERATOR_OUTPUTS, 4);
    Op op = {.b = scope->b, .scope = scope, .info = info, .table = table};
    op.input_count = inputs.count;
    op.output_count = outputs.count;
    if (!tflite_spend(scope->file, 8 + (int64_t)inputs.count + outputs.count) || !counts_fit(&op))
        return false;
    read_options(&op);
    if (!read_inputs(&op, inputs) || !declare_outputs(&op, outputs)) return false;
    Tensor *result = tflite_reads_masked(&op)        ? tflite_continue_masked(&op)
                     : tflite_has_foreign_types(&op) ? tflite_on_foreign_types(&op)
                                                     : info->import(&op);
    if (builder_failed(op.b)) return false;
    if (result) op.results[0].tensor = result;
    for (int i = 0; i < op.output_count; i++)
        tflite_set_value(scope, flat_int_at(outputs, i), op.results[i]);
    if (scope->layer) count_costs(&op, scope->layer);
    return !builder_failed(op.b);
}

static void import_layer(Scope *scope, int index) {
    Importer *im = scope->file->im;
    const Subgraph *subgraph = scope->subgraph;
    FlatTable table = flat_table_at(subgraph->operators, index);
    FlatVector outputs = flat_vector(table, OPERATOR_OUTPUTS, 4);
    const char *type, *refusal;
    const OpInfo *info = tflite_find_operator(scope->file, table, &type, &refusal);
    int64_t first = outputs.count ? flat_int_at(outputs, 0) : 0;
    const char *name = outputs.count ? tflite_tensor_name(subgraph, first) : NULL;
    if (builder_failed(scope->b)) return;

    Layer *layer = scope->layer = import_begin(im, name, type, index);
    if (!info) builder_fail(scope->b, "%s", refusal);
    bool done = info && import_operator(scope, info, table);
    if (scope->file->flat.damaged || !tflite_spend(scope->file, outputs.count)) return;
    Value value = done && outputs.count ? scope->values[first] : (Value){0};
    const Tensor *output = value.tensor ? value.tensor : value.masked.tensor;
    import_end(im, layer, output);
    if (output && subgraph->declared[first]->type == TYPE_U8) layer->output_type = TYPE_U8;
    /* What folds to a constant, such as shape arithmetic, is no layer of the network. */
    if (output && tensor_is_fixed(output) && outputs.count == 1) im->model->layers.count--;
    for (int i = 0; i < outputs.count && !done; i++)
        if (is_tensor(subgraph, flat_int_at(outputs, i)))
            scope->values[flat_int_at(outputs, i)] = (Value){.is_blocked = true};
}

/* Within a layer there is one error to give, so it names all the operators that are missing. */
static void refuse_unsupported(Scope *scope, int from) {
    Text names = text_new(scope->b->region);
    Map seen = {0};
    const char *first_refusal = NULL;
    for (int i = from; i < scope->subgraph->operators.count && tflite_spend(scope->file, 8); i++) {
        FlatTable table = flat_table_at(scope->subgraph->operators, i);
        const char *name, *refusal;
        if (tflite_find_operator(scope->file, table, &name, &refusal) || map_get(&seen, name))
            continue;
        map_put(scope->b->region, &seen, name, scope);
        text_format(&names, "%s%s", first_refusal ? ", " : "", name);
        first_refusal = first_refusal ? first_refusal : refusal;
    }
    builder_fail(scope->b, "in its subgraph, %s: %s", names.data, first_refusal);
}

static void import_inner_operator(Scope *scope, int index) {
    enum { NAMED_DEPTH = 3 }; /* a longer path would crowd the cause out of the message */
    FlatTable table = flat_table_at(scope->subgraph->operators, index);
    const char *name, *refusal;
    const OpInfo *info = tflite_find_operator(scope->file, table, &name, &refusal);
    if (!info)
        refuse_unsupported(scope, index);
    else if (!import_operator(scope, info, table) && scope->depth <= NAMED_DEPTH)
        error_prefix(scope->b->error, "operator %d (%s) of its subgraph", index, name);
}

void tflite_run(Scope *scope, const Needs *needs) {
    for (int i = 0; i < scope->subgraph->operators.count && !builder_failed(scope->b); i++) {
        if (needs && !needs->operators[i]) continue;
        if (scope->depth)
            import_inner_operator(scope, i);
        else
            import_layer(scope, i);
    }
}
