/* From a network's messages to operations, and to a stage of a pipeline. */
#include "base/text.h"
#include "formats/coreml/network/layers.h"
#include "formats/coreml/network/network.h"

#include <string.h>

/* A layer that is an operation of ML Programs. Its inputs are these parameters, in place of any
 * fields of those names. `values` takes any number. */
typedef struct {
    const char *type, *operation, *inputs, *settled;
} Alias;

static const Alias alias_rows[] = {
    {"acos", "acos", "x", NULL},
    {"acosh", "acosh", "x", NULL},
    {"asin", "asin", "x", NULL},
    {"asinh", "asinh", "x", NULL},
    {"atan", "atan", "x", NULL},
    {"atanh", "atanh", "x", NULL},
    {"ceil", "ceil", "x", NULL},
    {"clip", "clip", "x", NULL},
    {"cos", "cos", "x", NULL},
    {"cosh", "cosh", "x", NULL},
    {"erf", "erf", "x", NULL},
    {"exp2", "exp2", "x", NULL},
    {"floor", "floor", "x", NULL},
    {"gelu", "gelu", "x", NULL},
    {"round", "round", "x", NULL},
    {"sign", "sign", "x", NULL},
    {"sin", "sin", "x", NULL},
    {"sinh", "sinh", "x", NULL},
    {"tan", "tan", "x", NULL},
    {"tanh", "tanh", "x", NULL},
    {"transpose", "transpose", "x", NULL},
    {"squeeze", "squeeze", "x", NULL},
    {"addBroadcastable", "add", "x y", NULL},
    {"subtractBroadcastable", "sub", "x y", NULL},
    {"multiplyBroadcastable", "mul", "x y", NULL},
    {"divideBroadcastable", "real_div", "x y", NULL},
    {"floorDivBroadcastable", "floor_div", "x y", NULL},
    {"modBroadcastable", "mod", "x y", NULL},
    {"powBroadcastable", "pow", "x y", NULL},
    {"maxBroadcastable", "maximum", "x y", NULL},
    {"minBroadcastable", "minimum", "x y", NULL},
    {"equal", "equal", "x y", NULL},
    {"notEqual", "not_equal", "x y", NULL},
    {"lessThan", "less", "x y", NULL},
    {"lessEqual", "less_equal", "x y", NULL},
    {"greaterThan", "greater", "x y", NULL},
    {"greaterEqual", "greater_equal", "x y", NULL},
    {"logicalAnd", "logical_and", "x y", NULL},
    {"logicalOr", "logical_or", "x y", NULL},
    {"logicalXor", "logical_xor", "x y", NULL},
    {"reduceL1", "reduce_l1_norm", "x", NULL},
    {"reduceL2", "reduce_l2_norm", "x", NULL},
    {"reduceMax", "reduce_max", "x", NULL},
    {"reduceMin", "reduce_min", "x", NULL},
    {"reduceSum", "reduce_sum", "x", NULL},
    {"reduceProd", "reduce_prod", "x", NULL},
    {"reduceMean", "reduce_mean", "x", NULL},
    {"reduceLogSum", "reduce_log_sum", "x", NULL},
    {"reduceSumSquare", "reduce_sum_square", "x", NULL},
    {"reduceLogSumExp", "reduce_log_sum_exp", "x", NULL},
    {"logicalNot", "logical_not", "x", NULL},
    {"whereBroadcastable", "select", "cond a b", NULL},
    {"clampedReLU", "clamped_relu", "x", NULL},
    {"softmaxND", "softmax", "x", NULL},
    {"l2normalize", "l2_norm", "x", NULL},
    {"lrn", "local_response_norm", "x", NULL},
    {"argMax", "reduce_argmax", "x", NULL},
    {"argMin", "reduce_argmin", "x", NULL},
    {"cumSum", "cumsum", "x", NULL},
    {"copy", "identity", "x", NULL},
    {"reshapeStatic", "reshape", "x", NULL},
    {"reshapeDynamic", "reshape", "x shape", NULL},
    {"rankPreservingReshape", "reshape", "x", NULL},
    {"flattenTo2D", "flatten2d", "x", NULL},
    {"expandDims", "expand_dims", "x", NULL},
    {"concatND", "concat", "values", NULL},
    {"stack", "stack", "values", NULL},
    {"splitND", "split", "x", NULL},
    {"tile", "tile", "x reps", NULL},
    {"getShape", "shape", "x", NULL},
    {"fillLike", "fill_like", "ref_tensor", NULL},
    {"fillStatic", "fill", "", NULL},
    {"fillDynamic", "fill", "shape", NULL},
    {"rangeStatic", "range_1d", "", NULL},
    {"rangeDynamic", "range_1d", "end start step", NULL},
    {"sliceStatic", "slice_by_index", "x", NULL},
    {"sliceDynamic", "slice_by_index", "x begin end stride begin_mask end_mask squeeze_mask", NULL},
    {"gather", "gather", "x indices", NULL},
    {"gatherND", "gather_nd", "x indices", NULL},
    {"gatherAlongAxis", "gather_along_axis", "x indices", NULL},
    {"scatter", "scatter", "data indices updates", NULL},
    {"scatterND", "scatter_nd", "data indices updates", NULL},
    {"scatterAlongAxis", "scatter_along_axis", "data indices updates", NULL},
    {"whereNonZero", "non_zero", "x", NULL},
    {"oneHot", "one_hot", "indices one_hot_vector_size", NULL},
    {"matrixBandPart", "band_part", "x", NULL},
    {"reverseSeq", "reverse_sequence", "x lengths", NULL},
    {"slidingWindows", "sliding_windows", "x", NULL},
    {"topK", "topk", "x k", NULL},
    {"argSort", "argsort", "x", NULL},
    {"constantPad", "pad", "x pad", "to_size=0"},
    {0},
};

static const OperatorTables aliases = {sizeof(Alias), (const void *const[]){alias_rows, NULL}};
static const OperatorTables own = {sizeof(MilOperator),
                                   (const void *const[]){network_weighted, network_plain,
                                                         network_recurrent, network_control, NULL}};

void network_list_layers(Region *region, Strings *names) {
    operators_list(&aliases, region, names);
    operators_list(&own, region, names);
}

typedef struct {
    Place place;
    Importer *im;
    int operations;
} Reader;

/* Where a field's values lie, and how many there are. */
static const void *field_values(const ProtobufCMessage *message,
                                const ProtobufCFieldDescriptor *field, size_t *count) {
    const char *base = (const char *)message;
    *count = 1;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *count = *(const size_t *)(base + field->quantifier_offset);
        return *(const void *const *)(base + field->offset);
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *count = *(const uint32_t *)(base + field->quantifier_offset) == field->id;
    else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        *count = *(const void *const *)(base + field->offset) != NULL;
    return base + field->offset;
}

/* The number of a field, of the message or of one within it, that the schema lacks; or 0. */
static uint32_t unknown_field(const ProtobufCMessage *message) {
    if (message->n_unknown_fields) return message->unknown_fields[0].tag;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        size_t count;
        const ProtobufCMessage *const *parts = field_values(message, field, &count);
        for (size_t k = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && k < count; k++) {
            uint32_t number = unknown_field(parts[k]);
            if (number) return number;
        }
    }
    return 0;
}

static const MilLiteral *field_literal(Region *region, const ProtobufCFieldDescriptor *field,
                                       const void *values, size_t count) {
    MilLiteral *literal = NEW(region, MilLiteral);
    bool is_float = field->type == PROTOBUF_C_TYPE_FLOAT,
         is_wide = field->type == PROTOBUF_C_TYPE_INT64;
    literal->stored = is_float ? MIL_FP32 : is_wide ? MIL_INT64 : MIL_INT32;
    literal->type = (MilType){MIL_TENSOR, literal->stored, SHAPE((int32_t)count), true};
    literal->type.shape.rank = field->label == PROTOBUF_C_LABEL_REPEATED;
    literal->data = (Bytes){values, count * (is_wide ? 8 : 4)};
    if (field->type == PROTOBUF_C_TYPE_STRING)
        LIST_PUSH(region, literal->texts, *(const char *const *)values);
    if (field->type == PROTOBUF_C_TYPE_ENUM) {
        int number = *(const int *)values;
        const ProtobufCEnumValue *value =
            protobuf_c_enum_descriptor_get_value(field->descriptor, number);
        LIST_PUSH(region, literal->texts,
                  value ? value->name : region_format(region, "%d", number));
    }
    if (literal->texts.count) literal->type.element = MIL_STRING;
    return literal;
}

static void bind_fields(Region *region, const ProtobufCMessage *message, MilOperation *operation) {
    int inputs = operation->arguments.count;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        size_t count;
        const void *values = field_values(message, field, &count);
        for (int k = 0; k < inputs; k++)
            if (!strcmp(operation->arguments.items[k].parameter, field->name)) count = 0;
        if (!count || field->type == PROTOBUF_C_TYPE_BYTES) continue;
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            mil_bind(region, operation, field->name,
                     (MilBinding){.literal = field_literal(region, field, values, count)});
        for (size_t k = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && k < count; k++)
            mil_bind(region, operation, field->name,
                     (MilBinding){.message = ((const void *const *)values)[k]});
    }
}

static void bind_inputs(Region *region, const Ingot__Nn__Layer *layer, const char *parameters,
                        MilOperation *operation) {
    Strings names = parameters[0] ? split_text(region, parameters, " ") : (Strings){0};
    bool takes_any = ends_with(parameters, "values");
    if (!takes_any && layer->n_inputs > (size_t)names.count)
        operation->fault = region_format(region, "it cannot have %zu inputs", layer->n_inputs);
    for (size_t i = 0; i < layer->n_inputs && names.count && !operation->fault; i++)
        mil_bind(region, operation, names.items[MIN(i, (size_t)names.count - 1)],
                 (MilBinding){.variable = layer->inputs[i]});
}

static MilBlock *read_block(Reader *r, const Ingot__Nn__Network *network, int depth);

static void add_block(Reader *r, MilOperation *operation, ProtobufCBinaryData bytes, int depth) {
    const Ingot__Nn__Network *inner = place_unpack(r->place, &ingot__nn__network__descriptor,
                                                   protobuf_bytes(bytes), MODEL_SUBJECT);
    if (inner) LIST_PUSH(r->im->region, operation->blocks, read_block(r, inner, depth + 1));
}

/* A layer of no known type has its number among the fields that the schema lacks. */
static const char *type_of(Region *region, const Ingot__Nn__Layer *layer) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(layer->base.descriptor, layer->type_case);
    unsigned unknown = layer->base.n_unknown_fields;
    if (field) return field->name;
    return region_format(region, "type %u",
                         unknown ? layer->base.unknown_fields[unknown - 1].tag : 0);
}

static void read_layer(Reader *r, const Ingot__Nn__Layer *layer, MilOperation *operation,
                       int depth) {
    Region *region = r->im->region;
    const Alias *alias = operators_find(&aliases, operation->type);
    operation->row = alias ? mil_operator(alias->operation) : operators_find(&own, operation->type);
    operation->settled = alias ? alias->settled : NULL;
    operation->label = layer->name;
    for (size_t i = 0; i < layer->n_outputs; i++)
        LIST_PUSH(region, operation->outputs,
                  (MilNamed){layer->outputs[i], {.kind = MIL_TENSOR, .element = MIL_FP32}});
    if (layer->type_case == INGOT__NN__LAYER__TYPE_CUSTOM)
        operation->fault = region_format(
            region, "its code, the class '%.200s', is not in the model", layer->custom->class_name);
    if (!operation->row) {
        bind_inputs(region, layer, "values", operation);
        return;
    }
    const ProtobufCMessage *message = &layer->copy->base; /* whichever it is */
    if (unknown_field(message))
        operation->fault = region_format(
            region, "it has a field numbered %u, which is not supported", unknown_field(message));
    bind_inputs(region, layer, alias ? alias->inputs : operation->row->operands, operation);
    if (layer->type_case == INGOT__NN__LAYER__TYPE_ACTIVATION)
        mil_bind(region, operation, "function", (MilBinding){.message = message});
    else
        bind_fields(region, message, operation);
    if (layer->type_case == INGOT__NN__LAYER__TYPE_BRANCH) {
        add_block(r, operation, layer->branch->then, depth);
        add_block(r, operation, layer->branch->otherwise, depth);
    } else if (layer->type_case == INGOT__NN__LAYER__TYPE_LOOP) {
        add_block(r, operation, layer->loop->test, depth);
        add_block(r, operation, layer->loop->body, depth);
    }
}

static MilBlock *read_block(Reader *r, const Ingot__Nn__Network *network, int depth) {
    Importer *im = r->im;
    MilBlock *block = NEW(im->region, MilBlock);
    if (depth > LIMIT_NESTING)
        error_set(im->error, "networks nest deeper than the limit of %d", LIMIT_NESTING);
    for (size_t i = 0; i < network->n_layers; i++) {
        const Ingot__Nn__Layer *layer = network->layers[i];
        MilOperation *operation =
            mil_operation_new(im, &r->operations, block, type_of(im->region, layer));
        if (!operation) break;
        read_layer(r, layer, operation, depth);
    }
    return block;
}

typedef struct {
    MilStage program;
    const Ingot__Nn__Network *network;
} NetworkStage;

static void read_preprocessing(Importer *im, const Ingot__Nn__Preprocessing *given,
                               Preprocessing *p) {
    const Ingot__Nn__Scaler *s = given->scaler;
    if (s) *p = (Preprocessing){true, false, s->scale, s->red, s->green, s->blue, s->gray, p->mean};
    if (given->mean)
        p->mean = build_constant(im->b, TYPE_F32, SHAPE((int32_t)given->mean->n_at), NO_QUANT,
                                 given->mean->at);
}

/* Preprocessing that names no input is for any image. */
static void describe(Importer *im, const Stage *stage, StageInput *input) {
    const Ingot__Nn__Network *network = ((const NetworkStage *)stage)->network;
    bool is_image = input->pixels.is_image;
    if (!stage->ranked && !(is_image && network->image_mapping)) stage_input_without_rank(input);
    if (stage->ranked && is_image && !network->image_mapping)
        input->shape = shape_at_rank(input->shape, 4), input->ranked = false;
    for (size_t i = 0; is_image && i < network->n_preprocessing; i++) {
        const char *name = network->preprocessing[i]->input;
        if (!name[0] || !strcmp(name, input->feature->name))
            read_preprocessing(im, network->preprocessing[i], &input->pixels);
    }
}

/* A classifier's scores are the blob that it names, or else the last layer's. */
static void read_labels(Region *region, NetworkStage *s) {
    const Ingot__Nn__Network *network = s->network;
    Description *d = &s->program.stage.description;
    for (size_t i = 0; network->text_labels && i < network->text_labels->n_at; i++)
        LIST_PUSH(region, d->labels, network->text_labels->at[i]);
    for (size_t i = 0; network->number_labels && i < network->number_labels->n_at; i++)
        LIST_PUSH(region, d->labels,
                  region_format(region, "%lld", (long long)network->number_labels->at[i]));
    const Ingot__Nn__Layer *last = network->layers[network->n_layers - 1];
    d->probabilities =
        network->probabilities[0] || !last->n_outputs ? network->probabilities : last->outputs[0];
}

static void list_outputs(Region *region, Stage *stage) {
    const Description *d = &stage->description;
    bool lacks_scores = d->probabilities != NULL;
    for (int i = 0; i < d->outputs.count; i++) {
        const Feature *output = &d->outputs.items[i];
        bool is_blob = output->kind == FEATURE_ARRAY || output->kind == FEATURE_IMAGE;
        if (is_blob && d->probabilities && !strcmp(output->name, d->probabilities)) continue;
        if (is_blob || !d->probabilities) LIST_PUSH(region, stage->outputs, output->name);
        if (!is_blob && lacks_scores) LIST_PUSH(region, stage->outputs, d->probabilities);
        lacks_scores &= is_blob;
    }
    if (lacks_scores) LIST_PUSH(region, stage->outputs, d->probabilities);
}

Stage *network_stage(Place place, const Ingot__Nn__Network *network, const Description *d) {
    static const StageKind kind = {describe, mil_stage_mark, mil_stage_build};
    Importer *im = place.files->im;
    if (!network->n_layers) return error_set(im->error, "the network has no layers"), NULL;
    NetworkStage *s = NEW(im->region, NetworkStage);
    Stage stage = {.kind = &kind, .description = *d, .ranked = network->array_mapping != 0};
    *s = (NetworkStage){{stage, place, read_block(&(Reader){place, im, 0}, network, 0), true},
                        network};
    if (d->type == MODEL_CLASSIFIER) read_labels(im->region, s);
    list_outputs(im->region, &s->program.stage);
    return im->error->failed ? NULL : &s->program.stage;
}
