/* Operators that run other subgraphs, and resource variables. */
#include "base/arithmetic.h"
#include "formats/tflite/operators.h"

#include <string.h>

static Subgraph *subgraph_in(Op *op, FlatTable options, int slot, int inputs, int outputs) {
    Subgraph *subgraph = tflite_subgraph(op->scope->file, flat_int(options, slot, 0));
    if (!subgraph || (subgraph->inputs.count == inputs && subgraph->outputs.count == outputs))
        return subgraph;
    builder_fail(op->b, "its subgraph has %d inputs and %d outputs, not %d and %d",
                 subgraph->inputs.count, subgraph->outputs.count, inputs, outputs);
    return NULL;
}

/* Imports the scope's subgraph, or the part that `needs` names. False, with an error, or without
 * one if there is no scope. `results` may be `arguments`. */
static bool call(Scope *scope, const Needs *needs, const Value *arguments, Value *results) {
    if (!scope) return false;
    const Subgraph *subgraph = scope->subgraph;
    for (int i = 0; i < subgraph->inputs.count; i++)
        tflite_set_value(scope, flat_int_at(subgraph->inputs, i), arguments[i]);
    tflite_run(scope, needs);
    for (int i = 0; i < subgraph->outputs.count && !builder_failed(scope->b); i++) {
        int64_t index = flat_int_at(subgraph->outputs, i);
        if (!needs || index < 0 || index >= subgraph->tensors.count || needs->tensors[index])
            results[i] = tflite_value(scope, index);
    }
    return !builder_failed(scope->b);
}

/* The decomposition does what the composite stands for. */
Tensor *tflite_composite(Op *op) {
    FlatTable options = flat_table(op->table, OPERATOR_OPTIONS_2);
    Subgraph *subgraph = subgraph_in(op, options, 1, op->input_count, op->output_count);
    call(tflite_inner_scope(op->scope, subgraph, op->b), NULL, op->values, op->results);
    return NULL;
}

/* The values that the variables have at some point, in the order of the file's list. */
static Tensors current_values(File *file) {
    Tensors values = {0};
    tflite_spend(file, file->variables.count);
    for (int i = 0; i < file->variables.count; i++)
        LIST_PUSH(file->im->region, values, file->variables.items[i]->current);
    return values;
}

/* A variable that was first met after that point had the value that the last run left. */
static Tensor *value_then(const File *file, Tensors values, int variable) {
    return variable < values.count && values.items[variable]
               ? values.items[variable]
               : file->variables.items[variable]->state;
}

static Tensor *choose(Builder *b, Tensor *condition, Tensor *x, Tensor *y) {
    if (x == y) return x;
    if (!shape_equal(x->shape, y->shape))
        return builder_fail(b, "the shape of its result depends on run-time data\n"
                               "  fix the input that decides the branch with --input-value");
    return build_select(b, condition, x, y);
}

static bool run_branch(Op *op, int slot, Value *results) {
    Subgraph *subgraph = subgraph_in(op, op->options, slot, op->input_count - 1, op->output_count);
    return call(tflite_inner_scope(op->scope, subgraph, op->b), NULL, op->values + 1, results);
}

Tensor *tflite_if(Op *op) {
    enum { THEN, ELSE };
    Builder *b = op->b;
    File *file = op->scope->file;
    Tensor *condition = build_reshape(b, tflite_tensor(b, op->values[0]), (Shape){0});
    if (builder_failed(b)) return NULL;
    if (tensor_is_fixed(condition)) {
        run_branch(op, element_get_int(condition->type, tensor_data(condition), 0) ? THEN : ELSE,
                   op->results);
        return NULL;
    }
    Tensors before = current_values(file);
    if (!run_branch(op, THEN, op->results)) return NULL;
    Tensors after_then = current_values(file);
    for (int i = 0; i < file->variables.count; i++)
        file->variables.items[i]->current = value_then(file, before, i);
    Value *others = NEW_ARRAY(b->region, Value, op->output_count);
    if (!run_branch(op, ELSE, others)) return NULL;

    for (int i = 0; i < file->variables.count; i++) {
        Variable *variable = file->variables.items[i];
        variable->current =
            choose(b, condition, value_then(file, after_then, i), variable->current);
    }
    for (int i = 0; i < op->output_count; i++)
        op->results[i] = (Value){.tensor = choose(b, condition, tflite_tensor(b, op->results[i]),
                                                  tflite_tensor(b, others[i]))};
    return NULL;
}

static bool is_needed(const Needs *needs, const Subgraph *subgraph, int input) {
    int64_t index = flat_int_at(subgraph->inputs, input);
    return index >= 0 && index < subgraph->tensors.count && needs->tensors[index];
}

/* The part of a loop's body that its condition depends on, in any later trip. */
static Needs counting_part(File *file, const Subgraph *test, const Needs *tested,
                           const Subgraph *body) {
    Needs needs = tflite_needs(file, body);
    bool *followed = NEW_ARRAY(file->im->region, bool, body->inputs.count);
    for (bool grew = true; grew && tflite_spend(file, body->inputs.count);) {
        grew = false;
        for (int i = 0; i < body->inputs.count; i++) {
            if (followed[i] || !(is_needed(tested, test, i) || is_needed(&needs, body, i)))
                continue;
            tflite_need(&needs, body, flat_int_at(body->outputs, i));
            grew = followed[i] = true;
        }
        tflite_need_sources(file, &needs, body);
    }
    return needs;
}

static bool try_out(Op *op, Subgraph *subgraph, const Needs *needs, const Value *arguments,
                    Value *results) {
    Scope *scope = tflite_inner_scope(op->scope, subgraph, op->b);
    if (scope) scope->layer = NULL;
    return call(scope, needs, arguments, results);
}

/* Runs the loop's counters alone, which fold, until the condition fails. */
static int64_t count_trips(Op *op, Subgraph *test, Subgraph *body) {
    Builder *b = op->b;
    File *file = op->scope->file;
    Needs tested = tflite_needs(file, test);
    tflite_need(&tested, test, flat_int_at(test->outputs, 0));
    tflite_need_sources(file, &tested, test);
    Needs counting = counting_part(file, test, &tested, body);
    Value *values = region_copy(b->region, op->values, (size_t)op->input_count * sizeof(Value));
    Value go_on = {0};
    for (int64_t trips = 0; try_out(op, test, &tested, values, &go_on); trips++) {
        if (!loop_goes_on(b, tflite_tensor(b, go_on), trips)) return builder_failed(b) ? 0 : trips;
        try_out(op, body, &counting, values, values);
    }
    return 0;
}

/* What the body passes on as it came is not carried, so that weights stay constants. */
static bool is_carried(const Op *op, const Subgraph *body, int i) {
    return (op->in[i] || op->values[i].list) &&
           flat_int_at(body->inputs, i) != flat_int_at(body->outputs, i);
}

static Value value_of(Operand operand) {
    return (Value){.tensor = operand.tensor, .list = operand.list};
}

Tensor *tflite_while(Op *op) {
    enum { TEST, BODY };
    Builder *b = op->b;
    File *file = op->scope->file;
    int count = op->input_count;
    if (op->output_count != count) return builder_fail(b, "its outputs do not match its inputs");
    Subgraph *test = subgraph_in(op, op->options, TEST, count, 1);
    Subgraph *body = subgraph_in(op, op->options, BODY, count, count);
    Tensors before = current_values(file);
    int64_t trips = test && body ? count_trips(op, test, body) : 0;
    for (int i = 0; i < count; i++) op->results[i] = op->values[i];
    if (!trips) return NULL;

    Scan *scan = scan_begin(b, trips, false);
    Value *carried = region_copy(b->region, op->values, (size_t)count * sizeof(Value));
    Value *next = NEW_ARRAY(b->region, Value, count);
    LoopVariable *variables = NEW_ARRAY(b->region, LoopVariable, count);
    for (int i = 0; i < count; i++) {
        if (!is_carried(op, body, i)) continue;
        variables[i] =
            (LoopVariable){.initial = {op->in[i], op->values[i].list}, .is_carried = true};
        loop_enter(scan, &variables[i]);
        carried[i] = value_of(variables[i].inside);
    }
    Scope *scope = tflite_inner_scope(op->scope, body, scan_body(scan));
    if (scope) scope->repeats = size_mul(scope->repeats, trips);
    if (!call(scope, NULL, carried, next)) return NULL;
    for (int i = 0; i < file->variables.count; i++)
        if (file->variables.items[i]->current != value_then(file, before, i))
            builder_fail(b, "assigning a variable inside a loop is not supported");
    for (int i = 0; i < count; i++) {
        if (variables[i].is_carried)
            variables[i].next = next[i].list ? tflite_operand(next[i])
                                             : (Operand){.tensor = tflite_tensor(b, next[i])};
        else if (next[i].variable != carried[i].variable || next[i].whole)
            tflite_tensor(b, carried[i]);
    }
    loop_close(b, scan, trips, variables, count);
    for (int i = 0; i < count; i++)
        if (variables[i].is_carried) op->results[i] = value_of(variables[i].last);
    return NULL;
}

/* What it assigns becomes the variables' values after a reset. */
Tensor *tflite_call_once(Op *op) {
    if (op->scope->depth) return builder_fail(op->b, "it is supported only in the main subgraph");
    Scope *scope = tflite_inner_scope(op->scope, subgraph_in(op, op->options, 0, 0, 0), op->b);
    if (scope) scope->initialises = true;
    call(scope, NULL, NULL, NULL);
    return NULL;
}

Tensor *tflite_var_handle(Op *op) {
    File *file = op->scope->file;
    const char *container = flat_string(op->options, 0), *name = flat_string(op->options, 1);
    name = name ? name : "";
    const char *key = region_format(op->b->region, "%s\n%s", container ? container : "", name);
    if (!tflite_spend(file, (int64_t)strlen(key) / 16)) return NULL;
    Variable *variable = map_get(&file->variables_by_name, key);
    if (!variable) {
        variable = tflite_variable(file, name);
        map_put(op->b->region, &file->variables_by_name, key, variable);
    }
    op->results[0].variable = variable;
    return NULL;
}

static Variable *variable_of(Op *op) {
    if (!op->values[0].variable) builder_fail(op->b, "its first input is not a variable");
    return op->values[0].variable;
}

/* One that nothing has assigned starts as bytes of zero, as in TFLite Micro. */
Tensor *tflite_read_variable(Op *op) {
    Builder *b = op->scope->file->im->b;
    Variable *variable = variable_of(op);
    if (!variable) return NULL;
    if (op->scope->initialises)
        return builder_fail(b, "reading a variable before the first run is not supported");
    if (!variable->state) {
        Tensor *zeros = build_filled(b, op->to[0]->type, op->to[0]->shape, op->to[0]->quant, 0);
        variable->state = variable->current = build_state(b, build_to_signed(b, zeros));
    }
    return variable->current;
}

Tensor *tflite_assign_variable(Op *op) {
    Builder *b = op->scope->file->im->b;
    Variable *variable = variable_of(op);
    Tensor *x = tflite_tensor(b, op->values[1]);
    if (builder_failed(b)) return NULL;
    if (op->scope->initialises || !variable->state) {
        Tensor *initial =
            op->scope->initialises ? x : build_filled(b, x->type, x->shape, x->quant, 0);
        variable->state = variable->current = build_state(b, initial);
        if (op->scope->initialises) return NULL;
    }
    const Tensor *state = variable->state;
    if (x->type != state->type || !shape_equal(x->shape, state->shape))
        return builder_fail(b, "the variable '%.200s' is %s, and cannot become %s", variable->name,
                            tensor_text(b->region, state), tensor_text(b->region, x));
    variable->current = build_with_quant(op->b, x, state->quant);
    return NULL;
}
