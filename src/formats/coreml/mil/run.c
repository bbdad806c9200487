/* From an operation to nodes: what all types have in common. */
#include "base/text.h"
#include "formats/coreml/mil/operators.h"

#include <string.h>

static const void *const tables[] = {
    mil_constants,  mil_arithmetic, mil_weighted,  mil_moving,  mil_indexing,
    mil_compressed, mil_images,     mil_recurrent, mil_control, NULL};
static const OperatorTables operators = {sizeof(MilOperator), tables};

const Variable failed_variable = {.blob.failed = true};

const MilOperator *mil_operator(const char *type) {
    return operators_find(&operators, type);
}

void mil_list_operators(Region *region, Strings *names) {
    operators_list(&operators, region, names);
}

Variable *scope_lookup(const Scope *scope, const char *name) {
    Variable *found = NULL;
    for (; scope && !found; scope = scope->outer) found = map_get(&scope->variables, name);
    return found;
}

Variable *scope_set(Scope *scope, const char *name, Variable variable) {
    Region *region = scope->b->region;
    Variable **place = (Variable **)map_place(region, &scope->variables, name, strlen(name));
    if (!*place) *place = NEW(region, Variable);
    **place = variable;
    return *place;
}

Scope scope_within(const Scope *outer) {
    return (Scope){outer->run, outer->b, outer, {0}, outer->repeats, outer->counts};
}

bool run_afford(Run *run, int64_t work) {
    run->work_left -= work;
    return run->work_left >= 0 ||
           FAIL(run->im->error,
                "with its loops written out, the model has more operations than "
                "the limit of %d",
                LIMIT_NODES_READ);
}

static const Operand *find_operand(const Op *op, const char *parameter) {
    for (int i = 0; i < op->operands.count; i++)
        if (!strcmp(op->operands.items[i].parameter, parameter)) return &op->operands.items[i];
    return NULL;
}

static Tensor *tensor_of(Op *op, const Operand *operand) {
    if (operand->tensor) return operand->tensor;
    return builder_fail(op->b, "its '%s' is no tensor", operand->parameter);
}

const Variable *mil_variable(Op *op, const char *parameter) {
    const Operand *operand = find_operand(op, parameter);
    if (operand) return operand->variable;
    Variable *harmless = NEW(op->b->region, Variable);
    harmless->blob.value.tensor = builder_fail(op->b, "its '%s' is missing", parameter);
    return harmless;
}

Tensor *mil_optional(Op *op, const char *parameter) {
    const Operand *operand = find_operand(op, parameter);
    return operand ? tensor_of(op, operand) : NULL;
}

Tensor *mil_tensor(Op *op, const char *parameter) {
    Tensor *tensor = mil_optional(op, parameter);
    return tensor ? tensor : mil_variable(op, parameter)->blob.value.tensor;
}

Tensors mil_tensors(Op *op, const char *parameter) {
    Tensors all = {0};
    for (int i = 0; i < op->operands.count; i++)
        if (!strcmp(op->operands.items[i].parameter, parameter))
            LIST_PUSH(op->b->region, all, tensor_of(op, &op->operands.items[i]));
    if (!all.count) LIST_PUSH(op->b->region, all, mil_tensor(op, parameter));
    return all;
}

Tensor *mil_floats(Op *op, const char *parameter) {
    return build_cast(op->b, mil_tensor(op, parameter), TYPE_F32);
}

Tensor *mil_indices(Op *op, const char *parameter) {
    return build_cast(op->b, mil_tensor(op, parameter), TYPE_I32);
}

void mil_output(Op *op, int index, Tensor *tensor) {
    if (index < op->output_count) op->outputs[index].blob.value.tensor = tensor;
}

int mil_axis(Op *op, const char *name, int64_t usual, int rank) {
    return builder_axis(op->b, attr_int(op->a, name, usual), rank);
}

unsigned mil_axes(Op *op, const char *name, int rank) {
    Ints axes = attr_ints(op->a, name);
    return builder_axes(op->b, axes.at, axes.count, rank);
}

Shape mil_shape(Op *op, const char *name) {
    Ints sizes = attr_ints(op->a, name);
    if (!sizes.given) builder_fail(op->b, "its '%s' is missing", name);
    return import_shape(op->b, build_ints(op->b, TYPE_I64, sizes.at, sizes.count), name);
}

const int64_t *mil_numbers(Op *op, const char *name, int count, int64_t usual) {
    Ints given = attr_ints(op->a, name);
    if (given.count && given.count == count) return given.at;
    if (given.count)
        builder_fail(op->b, "%s has %d numbers, where %d are needed", name, given.count, count);
    int64_t *numbers = NEW_ARRAY(op->b->region, int64_t, count);
    for (int i = 0; i < count; i++) numbers[i] = usual;
    return numbers;
}

static Attr attribute_of(Op *op, const char *name, const Variable *variable) {
    Tensor *x = variable->blob.value.tensor;
    if (variable->texts.count)
        return (Attr){name, variable->texts.count, .texts = variable->texts.items};
    if (x && !tensor_is_fixed(x))
        import_ints(op->b, x, region_format(op->b->region, "its '%.100s'", name), &(int){0});
    if (!x || builder_failed(op->b) || tensor_count(x) > LIMIT_FEATURES)
        return (Attr){name, 1, .other = variable};
    int count = (int)tensor_count(x);
    op->scope->run->work_left -= count / 16;
    int64_t *integers = NEW_ARRAY(op->b->region, int64_t, count + 1);
    Attr attr = {name, count, integers, .reals = x->type == TYPE_F32 ? tensor_data(x) : NULL};
    for (int i = 0; i < count; i++) {
        integers[i] = element_get_int(x->type, tensor_data(x), i);
        if (attr.reals && attr.reals[i] != truncf(attr.reals[i])) attr.integers = NULL;
    }
    return attr;
}

/* NULL if the operation cannot be built, whether by its own fault or by an earlier one's. */
static const Variable *resolve(Op *op, const MilBinding *binding) {
    Variable literal;
    const Variable *variable = &literal;
    if (binding->literal)
        literal = mil_literal(op, binding->literal);
    else if (!(variable = scope_lookup(op->scope, binding->variable)))
        builder_fail(op->b, "it reads '%.200s', which is no input and no earlier layer's output",
                     binding->variable);
    op->blocked |= variable && variable->blob.failed;
    if (!variable || op->blocked || builder_failed(op->b)) return NULL;
    return region_copy(op->b->region, variable, sizeof *variable);
}

static void add_operand(Op *op, const char *parameter, const Variable *variable) {
    Tensor *x = variable->blob.value.tensor;
    unsigned traits = op->row->traits;
    if (x && !(traits & FROM_THE_END)) x = blob_logical(op->b, &variable->blob);
    LIST_PUSH(op->b->region, op->operands, (Operand){parameter, variable, x});
    if (traits & MAKES_CONSTANT) {
        if (x && !tensor_is_fixed(x)) builder_fail(op->b, "its '%s' is no constant", parameter);
        op->layer->param_bytes += variable->stored_bytes;
    } else if (traits & HAS_WEIGHTS && variable->stored_bytes && x && x->type == TYPE_F32 &&
               x->shape.rank) {
        op->layer->params += tensor_count(x);
        op->layer->param_bytes += variable->stored_bytes;
    }
}

static void add_argument(Op *op, const MilArgument *argument) {
    const char *name = argument->parameter;
    const MilBinding *first = argument->bindings.items;
    int count = argument->bindings.count;
    if (first->message) {
        attr_add(op->a, (Attr){name, count, .other = first});
        return;
    }
    bool is_operand = has_word(op->row->operands, name);
    if (count > (is_operand ? LIMIT_FEATURES : 1))
        builder_fail(op->b, "its '%.100s' has %d values", name, count);
    for (int k = 0; k < count; k++) {
        const Variable *variable = resolve(op, first + k);
        if (!variable) return;
        if (is_operand)
            add_operand(op, name, variable);
        else if (variable->blob.value.kind != MASKED_NOT)
            masked_refuse(op->b, variable->blob.value);
        else
            attr_add(op->a, attribute_of(op, name, variable));
    }
}

bool mil_fits(Shape shape, Shape stated) {
    bool same = shape.rank == stated.rank;
    for (int k = 0; same && k < shape.rank; k++)
        same = stated.dim[k] < 0 || stated.dim[k] == shape.dim[k];
    return same;
}

/* Gives an output its stated type, and checks its shape. A neural network has no scalars. */
static void conform(Op *op, Variable *output, const MilNamed *stated, bool hides_seq) {
    Builder *b = op->b;
    Tensor *y = output->blob.value.tensor;
    if (!y || output->blob.value.kind != MASKED_NOT || stated->type.kind != MIL_TENSOR) return;
    if (!(op->row->traits & MAKES_CONSTANT) && y->type != mil_type(b, stated->type.element))
        y = build_cast(b, y, mil_type(b, stated->type.element));
    Shape shape = stated->type.shape;
    if (op->scope->run->stage->is_network) {
        output->blob = *blob_new(b, y->shape.rank ? y : at_rank(b, y, 1), hides_seq);
    } else if (op->scope->run->checks_shapes && stated->type.ranked && !mil_fits(y->shape, shape)) {
        builder_fail(b, "it gives %s, where the model states %s", shape_text(b->region, y->shape),
                     shape_text(b->region, shape));
    } else {
        output->blob.value.tensor = y;
    }
    if (!builder_failed(b)) builder_name(output->blob.value.tensor, stated->name);
}

static void build_operation_of(Op *op) {
    const MilOperation *source = op->source;
    bool masked = false, buffered = false, hides_seq = false;
    for (int i = 0; i < source->arguments.count && !builder_failed(op->b); i++)
        add_argument(op, &source->arguments.items[i]);
    if (op->blocked || builder_failed(op->b)) return;
    for (int i = 0; i < op->operands.count; i++) {
        const Variable *variable = op->operands.items[i].variable;
        masked |= variable->blob.value.kind != MASKED_NOT;
        buffered |= variable->buffer != NULL;
        hides_seq |= variable->blob.hides_seq && op->row->traits & FROM_THE_END;
    }
    attr_settle(op->a, op->row->settled);
    attr_settle(op->a, source->settled);
    Tensor *first = masked ? NULL : buffered ? mil_use_buffer(op) : op->row->build(op);
    if (masked) mil_build_masked(op);
    if (first) mil_output(op, 0, first);
    if (op->blocked) return;
    attr_refuse_unread(op->a);
    for (int i = 0; i < op->output_count && !builder_failed(op->b); i++)
        conform(op, &op->outputs[i], &source->outputs.items[i], hides_seq);
}

/* Ends the operation's row in the table of layers, or its turn if it has none. */
static bool conclude(Op *op, bool is_layer) {
    Importer *im = op->im;
    const Masked *first = &op->outputs[0].blob.value;
    if (is_layer) {
        const Tensor *y = first->kind == MASKED_NOT ? first->tensor : NULL;
        if (y && op->row && !op->layer->macc) op->layer->macc = op->row->macc * tensor_count(y);
        op->layer->macc =
            MIN(size_mul(op->layer->macc, op->scope->repeats), INT64_MAX / LIMIT_NODES_READ);
        if (op->output_count) op->layer->output_name = op->source->outputs.items[0].name;
        return import_end(im, op->layer, y);
    }
    for (int i = 0; i < op->output_count; i++)
        op->outputs[i].stored_bytes += op->layer->param_bytes;
    if (op->scope->counts) return !im->error->failed;
    return !import_block_port(im, "constant", op->layer->name);
}

static void mark_failed(void *scope, const char *name) {
    ((Scope *)scope)->run->work_left--;
    scope_set(scope, name, failed_variable);
}

void mil_fail_outputs(Scope *scope, const MilOperation *operation) {
    mil_visit_writes(operation, mark_failed, scope);
}

/* One with very many values counts as several. */
static int64_t work_of(const MilOperation *operation) {
    int64_t values = operation->outputs.count;
    for (int i = 0; i < operation->arguments.count; i++)
        values += operation->arguments.items[i].bindings.count;
    return MAX(OPERATION_WORK, values * (OPERATION_WORK / 16));
}

bool mil_run(Scope *scope, const MilOperation *source) {
    Importer *im = scope->run->im;
    const MilOperator *row = source->row;
    const Origin *around = scope->b->origin;
    const char *name = source->outputs.count ? source->outputs.items[0].name : "";
    bool is_layer = !scope->counts && !(row && row->traits & MAKES_CONSTANT);
    Op op = {.scope = scope,
             .im = im,
             .b = scope->b,
             .source = source,
             .row = row,
             .layer = is_layer ? import_begin(im, source->label ? source->label : name,
                                              source->type, im->model->layers.count)
                               : region_copy(im->region, &(Layer){.name = name}, sizeof(Layer)),
             .a = attrs_new(scope->b),
             .outputs = NEW_ARRAY(im->region, Variable, MAX(source->outputs.count, 1)),
             .output_count = source->outputs.count};
    scope->b->origin = im->b->origin;
    if (source->fault)
        error_set(im->error, "%s", source->fault);
    else if (!row)
        error_set(im->error, "this type of layer is not supported");
    else if (run_afford(scope->run, work_of(source)))
        build_operation_of(&op);
    bool built = conclude(&op, is_layer) && !op.blocked;
    scope->b->origin = around;
    if (!built) mil_fail_outputs(scope, source);
    for (int i = 0; built && i < op.output_count; i++)
        scope_set(scope, source->outputs.items[i].name, op.outputs[i]);
    return built;
}

bool mil_run_all(Scope *scope, const MilBlock *block) {
    bool built = true;
    for (int i = 0; i < block->operations.count && (built || scope->run->work_left >= 0); i++)
        built &= mil_run(scope, block->operations.items[i]);
    return built;
}

Variable *mil_results(Op *op, const Scope *scope, const MilBlock *block, int count) {
    if (block->outputs.count != count)
        builder_fail(op->b, "its block gives %d values, not %d", block->outputs.count, count);
    Variable *results = NEW_ARRAY(op->b->region, Variable, MAX(count, 1));
    for (int i = 0; i < count && !builder_failed(op->b); i++) {
        const Variable *found = scope_lookup(scope, block->outputs.items[i]);
        if (!found)
            return builder_fail(op->b, "its block gives '%.200s', which nothing defines",
                                block->outputs.items[i]),
                   NULL;
        op->blocked |= found->blob.failed;
        results[i] = *found;
    }
    return op->blocked || builder_failed(op->b) ? NULL : results;
}
