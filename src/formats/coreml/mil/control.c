/* Branches and loops, the lists that loops fill, state, and a classifier's last step. */
#include "formats/coreml/mil/operators.h"

Variable mil_choose(Op *op, Tensor *condition, const Variable *yes, const Variable *no) {
    Builder *b = op->b;
    const Blob *both[] = {&yes->blob, &no->blob};
    Tensor *x[2];
    for (int i = 0; i < 2; i++)
        x[i] = both[i]->value.tensor && both[i]->value.kind == MASKED_NOT
                   ? blob_logical(b, both[i])
                   : builder_fail(b, "it chooses at run time between values that are no tensors");
    if (!shape_equal(x[0]->shape, x[1]->shape))
        builder_fail(b,
                     "it chooses at run time between %s and %s\n"
                     "  fix the input that decides it: --input-value NAME=VALUE",
                     tensor_text(b->region, x[0]), tensor_text(b->region, x[1]));
    return (Variable){.blob.value.tensor = build_select(b, condition, x[0], x[1])};
}

static Variable *run_branch(Op *op, int index) {
    Scope scope = scope_within(op->scope);
    const MilBlock *block = op->source->blocks.items[index];
    op->blocked |= !mil_run_all(&scope, block);
    return mil_results(op, &scope, block, op->output_count);
}

static Tensor *cond(Op *op) {
    Builder *b = op->b;
    Tensor *condition =
        build_cast(b, build_reshape(b, mil_tensor(op, "pred"), (Shape){0}), TYPE_BOOL);
    if (op->source->blocks.count != 2) builder_fail(b, "it must have two blocks");
    if (builder_failed(b)) return condition;
    bool is_known = tensor_is_fixed(condition);
    const Variable *yes = run_branch(op, is_known && tensor_real(condition, 0) == 0);
    const Variable *no = is_known || !yes ? NULL : run_branch(op, 1);
    for (int i = 0; i < op->output_count && (is_known ? yes : no); i++)
        op->outputs[i] = is_known ? yes[i] : mil_choose(op, condition, &yes[i], &no[i]);
    return NULL;
}

static Tensor *while_loop(Op *op) {
    int count = op->operands.count;
    MilBlock *const *blocks = op->source->blocks.items;
    if (op->source->blocks.count != 2 || count != op->output_count ||
        blocks[0]->inputs.count != count || blocks[1]->inputs.count != count)
        return builder_fail(op->b, "its blocks do not fit its %d variables", count);
    for (int i = 0; i < count; i++) op->outputs[i] = *op->operands.items[i].variable;
    mil_loop(op, &(MilLoop){blocks[0], blocks[1], INT64_MAX, op->outputs});
    return NULL;
}

/* A size that the entries' shape leaves open is a string. */
static Tensor *make_list(Op *op) {
    Builder *b = op->b;
    Shape shape = SHAPE(saturate_i32(attr_int(op->a, "init_length", 1)));
    for (int i = 0; i < op->operands.count; i++) {
        const Tensor *size = op->operands.items[i].tensor;
        shape = builder_splice(b, shape, shape.rank, shape.rank,
                               size ? import_shape(b, size, "its 'elem_shape'") : SHAPE(1));
    }
    op->outputs[0].list_is_blank = true;
    op->outputs[0].list_grows = attr_flag(op->a, "dynamic_length", true);
    Type type = mil_type(b, mil_element_named(attr_text(op->a, "dtype", "fp32")));
    return build_filled(b, type, shape, NO_QUANT, 0);
}

Tensor *mil_list_for(Builder *b, const Variable *list, const Tensor *entry, int64_t length) {
    Tensor *x = list->blob.value.tensor;
    if (!x || !x->shape.rank) return builder_fail(b, "it writes to something that is no list");
    Shape shape = builder_splice(b, entry->shape, 0, 0, SHAPE(x->shape.dim[0]));
    if (list->list_is_blank && (!shape_equal(shape, x->shape) || x->type != entry->type))
        x = build_filled(b, entry->type, shape, NO_QUANT, 0);
    if (!list->list_grows || length <= shape.dim[0]) return x;
    return build_pad(b, x, (int32_t[LIMIT_RANK]){0},
                     (int32_t[LIMIT_RANK]){saturate_i32(length - shape.dim[0])}, PAD_CONSTANT, 0);
}

static Tensor *write_entries(Op *op, Tensor *indices, Tensor *entries) {
    Builder *b = op->b;
    const Variable *list = mil_variable(op, "ls");
    int count = 0;
    const int64_t *at =
        list->list_grows ? import_ints(b, indices, "its list's length", &count) : NULL;
    int64_t length = 0;
    for (int i = 0; at && i < count; i++) length = MAX(length, at[i] + 1);
    if (!entries->shape.rank) return builder_fail(b, "its entries must have an axis");
    Tensor entry = {.type = entries->type,
                    .shape = builder_splice(b, entries->shape, 0, 1, (Shape){0})};
    op->outputs[0].list_grows = list->list_grows;
    return mil_scatter(b, mil_list_for(b, list, &entry, length), indices, entries, 0, false);
}

static Tensor *list_write(Op *op) {
    return write_entries(op, mil_indices(op, "index"),
                         build_expand_dims(op->b, mil_tensor(op, "value"), 0));
}

static Tensor *list_scatter(Op *op) {
    return write_entries(op, mil_indices(op, "indices"), mil_tensor(op, "value"));
}

static Tensor *list_read(Op *op) {
    Tensor *index = build_reshape(op->b, mil_indices(op, "index"), (Shape){0});
    return build_gather(op->b, mil_tensor(op, "ls"), index, 0, 0);
}

static Tensor *list_gather(Op *op) {
    return build_gather(op->b, mil_tensor(op, "ls"), mil_indices(op, "indices"), 0, 0);
}

static Tensor *list_length(Op *op) {
    return build_number(op->b, TYPE_I32, mil_tensor(op, "ls")->shape.dim[0]);
}

static State *state_of(Op *op) {
    State *state = mil_variable(op, "input")->state;
    if (!state) builder_fail(op->b, "its 'input' is no state");
    return state;
}

static Tensor *read_state(Op *op) {
    const State *state = state_of(op);
    return state ? state->now : NULL;
}

static Tensor *write_state(Op *op) {
    State *state = state_of(op);
    Tensor *data = mil_tensor(op, "data");
    if (op->scope->outer) builder_fail(op->b, "state cannot be written inside a loop or a branch");
    if (state && (data->type != state->now->type || !shape_equal(data->shape, state->now->shape)))
        builder_fail(op->b, "state of %s cannot take a value of %s",
                     tensor_text(op->b->region, state->now), tensor_text(op->b->region, data));
    if (state && !builder_failed(op->b)) state->now = data;
    return NULL;
}

/* Its first output, the best label, is left to whoever reads the scores. */
static Tensor *classify(Op *op) {
    op->scope->run->stage->stage.description.labels = attr_texts(op->a, "classes");
    mil_output(op, 1, mil_floats(op, "probabilities"));
    return NULL;
}

const MilOperator mil_control[] = {
    {"cond", cond, "pred", .macc = 0},
    {"while_loop", while_loop, "loop_vars", .macc = 0},
    {"make_list", make_list, "elem_shape", .macc = 0},
    {"list_write", list_write, "ls index value", .macc = 0},
    {"list_scatter", list_scatter, "ls indices value", .macc = 0},
    {"list_read", list_read, "ls index", .macc = 0},
    {"list_gather", list_gather, "ls indices", .macc = 0},
    {"list_length", list_length, "ls", .macc = 0},
    {"read_state", read_state, "input", .macc = 0},
    {"write_state", write_state, "input data", .macc = 0},
    {"classify", classify, "probabilities", .macc = 0},
    {0},
};
