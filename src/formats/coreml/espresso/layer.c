/* From one entry of a net's layers to nodes: what all types have in common. */
#include "formats/coreml/espresso/layer.h"

#include <string.h>

const char *const storage_axis_names[STORAGE_AXES] = {"seq", "n", "k", "h", "w"};

static const void *const tables[] = {espresso_weighted_layers, espresso_math_layers,
                                     espresso_moving_layers, NULL};
static const OperatorTables types = {sizeof(LayerType), tables};

void espresso_list_layers(Region *region, Strings *names) {
    operators_list(&types, region, names);
}

/* False if the layer cannot be built, whether by its own fault or by an earlier layer's. */
static bool find_inputs(Op *op, const LayerType *type, const Map *blobs, const Blob **inputs) {
    Error *error = op->im->error;
    if (!type) return FAIL(error, "this type of layer is not supported");
    if (op->input_count < type->least_inputs || op->input_count > type->most_inputs)
        return FAIL(error, "it cannot have %d inputs", op->input_count);
    if (op->output_count > 1 && !(type->traits & LAYER_OUTPUTS))
        return FAIL(error, "it cannot have %d outputs", op->output_count);
    op_add_attributes(op);
    attr_settle(op->a, "type name top bottom debug_info hint_fallback_from_* attributes.is_output "
                       "attributes.basic_block_head");
    attr_settle(op->a, type->settled);
    for (int i = 0; i < op->input_count; i++) {
        const char *name = op->source->bottoms.items[i];
        inputs[i] = map_get(blobs, name);
        if (!inputs[i])
            return FAIL(error, "it reads '%.200s', which is no input and no earlier layer's output",
                        name);
        if (inputs[i]->failed) return false;
    }
    return !error->failed;
}

static Tensor *fused_activation(Op *op, Tensor *y) {
    if (op_int(op, "fused_relu", 0) | op_int(op, "has_relu", 0)) {
        op->layer->macc += tensor_count(y);
        y = build_clamp(op->b, y, RELU);
    }
    if (op_int(op, "fused_tanh", 0) | op_int(op, "has_tanh", 0)) {
        op_unconfirmed(op, op_int(op, "has_tanh", 0) ? "has_tanh" : "fused_tanh");
        op->layer->macc += 10 * tensor_count(y);
        y = build_unary(op->b, UNARY_TANH, y);
    }
    return y;
}

static MaskedUse masked_use(Op *op, const LayerType *type) {
    if (!strcmp(type->type, "get_shape")) return MASKED_MEASURES;
    if (!strcmp(type->type, "tile")) return MASKED_TILES;
    if (!strcmp(type->type, "scatter_nd"))
        return op_scatter_adds(op) ? MASKED_ADDS : MASKED_SCATTERS;
    if (type->traits & LAYER_JOINS) return MASKED_JOINS;
    return type->traits & LAYER_MOVES ? MASKED_MOVES : MASKED_REFUSES;
}

static Tensor *build_as_usual(void *layer, const Masked *inputs) {
    Op *op = layer;
    for (int i = 0; i < op->input_count; i++) op->inputs[i] = inputs[i].tensor;
    return ((const LayerType *)operators_find(&types, op->layer->type))->build(op);
}

/* A layer of a masked fill: `nonzero` itself, or one that reads what depends on its count. */
static Masked masked_layer(Op *op, const LayerType *type, const Blob **inputs) {
    if (!type->build && inputs[0]->value.kind == MASKED_NOT) {
        op_unconfirmed(op, NULL);
        return masked_nonzero(op->b, op->inputs[0], false, "nonzero",
                              "\n  write the model with a select (where) instead");
    }
    Masked *parts = NEW_ARRAY(op->b->region, Masked, op->input_count);
    for (int i = 0; i < op->input_count; i++) {
        parts[i] = inputs[i]->value;
        parts[i].tensor = op->inputs[i];
    }
    return masked_step(op->b, masked_use(op, type), parts, op->input_count, build_as_usual, op);
}

static void build_layer(Op *op, const LayerType *type, const Blob **inputs, Blob **outputs) {
    bool masked = !type->build, five_axes = false;
    for (int i = 0; i < op->input_count; i++) {
        const Blob *blob = inputs[i];
        bool logical = type->traits & LAYER_LOGICAL;
        op->inputs[i] = logical ? blob_logical(op->b, blob) : blob->value.tensor;
        five_axes |= !logical && (blob->hides_seq || op->inputs[i]->shape.rank == STORAGE_AXES);
        masked |= blob->value.kind != MASKED_NOT;
    }
    Masked first = masked ? masked_layer(op, type, inputs) : (Masked){.tensor = type->build(op)};
    op->outputs[0] = first.tensor;
    if (first.kind != MASKED_NOT) {
        outputs[0] = NEW(op->im->region, Blob);
        outputs[0]->value = first;
    }
    for (int i = 0; first.kind == MASKED_NOT && i < op->output_count && !builder_failed(op->b);
         i++) {
        outputs[i] = blob_new(op->b, fused_activation(op, op->outputs[i]), five_axes);
        builder_name(outputs[i]->value.tensor, op->source->tops.items[i]);
    }
    attr_refuse_unread(op->a);
}

void espresso_layer(Importer *im, const Net *net, const NetLayer *source, Map *blobs) {
    Region *region = im->region;
    const char *type_name = json_text_at(source->json, "type", "");
    Op op = {.im = im,
             .b = im->b,
             .a = attrs_new(im->b),
             .net = net,
             .source = source,
             .layer = import_begin(im, json_text_at(source->json, "name", ""), type_name,
                                   (int)(source - net->layers.items)),
             .inputs = NEW_ARRAY(region, Tensor *, source->bottoms.count),
             .outputs = NEW_ARRAY(region, Tensor *, source->tops.count),
             .input_count = source->bottoms.count,
             .output_count = source->tops.count};
    const LayerType *type = operators_find(&types, type_name);
    const Blob **inputs = NEW_ARRAY(region, const Blob *, op.input_count);
    Blob **outputs = NEW_ARRAY(region, Blob *, op.output_count);
    bool built = find_inputs(&op, type, blobs, inputs);
    if (built) build_layer(&op, type, inputs, outputs);
    bool plain = outputs[0] && outputs[0]->value.kind == MASKED_NOT;
    built &= import_end(im, op.layer, plain ? outputs[0]->value.tensor : NULL);
    op.layer->output_name = source->tops.items[0];
    for (int i = 0; i < op.output_count; i++) {
        if (!built || !outputs[i]) {
            outputs[i] = NEW(region, Blob);
            outputs[i]->failed = true;
        }
        map_put(region, blobs, source->tops.items[i], outputs[i]);
    }
}
