/* An ML Program from its protobuf. */
#include "formats/coreml/mil/program.h"

#include <string.h>

typedef struct {
    Place place;
    Importer *im;
    int operations;
} Reader;

static void *unpack(Reader *r, const ProtobufCMessageDescriptor *type, ProtobufCBinaryData field) {
    return place_unpack(r->place, type, protobuf_bytes(field), MODEL_SUBJECT);
}

static MilType read_type(Reader *r, const Ingot__Mil__Type *stored) {
    MilType type = {MIL_TENSOR, 0, {0}, false};
    if (stored && (stored->list || stored->state)) {
        type.kind = stored->list ? MIL_LIST : MIL_STATE;
        stored = unpack(r, &ingot__mil__type__descriptor,
                        (stored->list ? stored->list : stored->state)->type);
    }
    const Ingot__Mil__Type__Tensor *tensor = stored ? stored->tensor : NULL;
    if (!tensor) return (MilType){MIL_OTHER, 0, {0}, false};
    type.element = tensor->element;
    type.ranked = tensor->rank == (int64_t)tensor->n_axes && tensor->n_axes <= LIMIT_RANK;
    for (size_t k = 0; type.ranked && k < tensor->n_axes; k++) {
        const Ingot__Mil__Type__Size *known = tensor->axes[k]->known;
        type.shape.dim[type.shape.rank++] = known ? saturate_i32(MAX(known->size, -1)) : -1;
    }
    return type;
}

static void hold(MilLiteral *literal, int stored, const void *data, size_t count, size_t size) {
    literal->stored = stored;
    literal->data = (Bytes){data, count * size};
}

static void read_elements(Region *region, const Ingot__Mil__Value__Tensor *t, MilLiteral *literal) {
    if (t->floats) hold(literal, MIL_FP32, t->floats->at, t->floats->n_at, 4);
    if (t->ints) hold(literal, MIL_INT32, t->ints->at, t->ints->n_at, 4);
    if (t->bools) hold(literal, MIL_INT32, t->bools->at, t->bools->n_at, 4);
    if (t->longs) hold(literal, MIL_INT64, t->longs->at, t->longs->n_at, 8);
    if (t->doubles) hold(literal, MIL_FP64, t->doubles->at, t->doubles->n_at, 8);
    if (t->packed) hold(literal, literal->type.element, t->packed->at.data, t->packed->at.len, 1);
    for (size_t i = 0; t->texts && i < t->texts->n_at; i++)
        LIST_PUSH(region, literal->texts, t->texts->at[i]);
}

/* The only lists are a classifier's labels, so their items are kept as strings. */
static void read_labels(Reader *r, const Ingot__Mil__Value__List *list, MilLiteral *literal) {
    Region *region = r->im->region;
    for (size_t i = 0; i < list->n_values; i++) {
        const Ingot__Mil__Value *item = unpack(r, &ingot__mil__value__descriptor, list->values[i]);
        const Ingot__Mil__Value__Tensor *t = item && item->here ? item->here->tensor : NULL;
        if (!t) return;
        if (t->texts && t->texts->n_at) LIST_PUSH(region, literal->texts, t->texts->at[0]);
        if (t->longs && t->longs->n_at)
            LIST_PUSH(region, literal->texts,
                      region_format(region, "%lld", (long long)t->longs->at[0]));
    }
}

static const MilLiteral *read_literal(Reader *r, const Ingot__Mil__Value *value) {
    MilLiteral *literal = NEW(r->im->region, MilLiteral);
    if (!value) return literal;
    literal->type = read_type(r, value->type);
    literal->stored = literal->type.element;
    if (value->in_file) {
        literal->file = value->in_file->path;
        literal->offset = value->in_file->offset;
    }
    if (value->here && value->here->tensor)
        read_elements(r->im->region, value->here->tensor, literal);
    if (value->here && value->here->list) read_labels(r, value->here->list, literal);
    return literal;
}

static MilNames read_names(Reader *r, Ingot__Mil__Named *const *stored, size_t count) {
    MilNames names = {0};
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(r->im->region, names, (MilNamed){stored[i]->name, read_type(r, stored[i]->type)});
    return names;
}

static void read_arguments(Reader *r, const Ingot__Mil__Operation *stored, MilOperation *to) {
    Region *region = r->im->region;
    for (size_t i = 0; i < stored->n_inputs; i++) {
        const Ingot__Mil__Argument *argument = stored->inputs[i]->argument;
        for (size_t k = 0; argument && k < argument->n_bindings; k++) {
            const Ingot__Mil__Argument__Binding *given = argument->bindings[k];
            mil_bind(region, to, stored->inputs[i]->name,
                     given->value ? (MilBinding){.literal = read_literal(r, given->value)}
                                  : (MilBinding){.variable = given->name});
        }
    }
    for (size_t i = 0; i < stored->n_attributes; i++)
        mil_set_attribute(region, to, stored->attributes[i]->name,
                          read_literal(r, stored->attributes[i]->value));
}

static MilBlock *read_block(Reader *r, const Ingot__Mil__Block *stored, int depth) {
    Importer *im = r->im;
    MilBlock *block = NEW(im->region, MilBlock);
    if (depth > LIMIT_NESTING)
        error_set(im->error, "blocks nest deeper than the limit of %d", LIMIT_NESTING);
    if (im->error->failed) return block;
    block->inputs = read_names(r, stored->inputs, stored->n_inputs);
    for (size_t i = 0; i < stored->n_outputs; i++)
        LIST_PUSH(im->region, block->outputs, stored->outputs[i]);
    for (size_t i = 0; i < stored->n_operations; i++) {
        const Ingot__Mil__Operation *given = stored->operations[i];
        MilOperation *operation = mil_operation_new(im, &r->operations, block, given->type);
        if (!operation) break;
        operation->row = mil_operator(given->type);
        operation->outputs = read_names(r, given->outputs, given->n_outputs);
        read_arguments(r, given, operation);
        for (size_t k = 0; k < given->n_blocks && !im->error->failed; k++) {
            const Ingot__Mil__Block *inner =
                unpack(r, &ingot__mil__block__descriptor, given->blocks[k]);
            if (inner) LIST_PUSH(im->region, operation->blocks, read_block(r, inner, depth + 1));
        }
    }
    return block;
}

MilFunctions mil_read_binary(Place place, const Ingot__Mil__Program *program) {
    Reader r = {place, place.files->im, 0};
    MilFunctions functions = {0};
    for (size_t i = 0; i < program->n_functions; i++) {
        const Ingot__Mil__Function *function = program->functions[i]->function;
        for (size_t k = 0; function && k < function->n_blocks; k++) {
            const Ingot__Mil__Function__Entry *entry = function->blocks[k];
            if (!entry->block || strcmp(entry->opset, function->opset) != 0) continue;
            MilBlock *body = read_block(&r, entry->block, 0);
            body->inputs = read_names(&r, function->inputs, function->n_inputs);
            LIST_PUSH(r.im->region, functions, (MilFunction){program->functions[i]->name, body});
            break;
        }
    }
    return functions;
}
