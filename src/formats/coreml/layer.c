/* From one entry of a net's layers to nodes: what all types have in common. */
#include "formats/coreml/layer.h"

#include <string.h>

static const LayerType *const tables[] = {espresso_weighted_layers, espresso_math_layers,
                                          espresso_moving_layers};

void espresso_list_layers(Region *region, Strings *names) {
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const LayerType *row = tables[i]; row->type; row++)
            LIST_PUSH(region, *names, row->type);
}

static const LayerType *find_type(const char *type) {
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const LayerType *row = tables[i]; row->type; row++)
            if (!strcmp(row->type, type)) return row;
    return NULL;
}

Tensor *blob_logical(Builder *b, const Blob *blob) {
    return blob->hides_seq ? at_rank(b, blob->value.tensor, STORAGE_AXES) : blob->value.tensor;
}

Blob *blob_new(Builder *b, Tensor *tensor, bool has_five_axes) {
    Blob *blob = NEW(b->region, Blob);
    if (tensor->shape.rank > STORAGE_AXES)
        tensor = builder_fail(b, "a blob has at most five axes, but this would be %s",
                              shape_text(b->region, tensor->shape));
    if (has_five_axes || tensor->shape.rank == STORAGE_AXES) {
        tensor = at_rank(b, tensor, 4);
        blob->hides_seq = tensor->shape.rank == 4;
    }
    blob->value.tensor = tensor;
    return blob;
}

/* False if the layer cannot be built, whether by its own fault or by an earlier layer's. */
static bool find_inputs(Op *op, const LayerType *type, const Map *blobs, const Blob **inputs) {
    Error *error = op->im->error;
    if (!type) return FAIL(error, "this type of layer is not supported");
    if (op->input_count < type->least_inputs || op->input_count > type->most_inputs)
        return FAIL(error, "it cannot have %d inputs", op->input_count);
    if (op->output_count > 1 && !(type->traits & LAYER_OUTPUTS))
        return FAIL(error, "it cannot have %d outputs", op->output_count);
    op_settle(op, "type name top bottom debug_info hint_fallback_from_* attributes.is_output "
                  "attributes.basic_block_head");
    op_settle(op, type->settled);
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

/* A layer of a masked fill: `nonzero` itself, or one that reads what depends on its count. */
static Masked masked_layer(Op *op, const LayerType *type, const Blob **inputs) {
    Builder *b = op->b;
    Masked x = inputs[0]->value;
    if (!type->build) {
        op_unconfirmed(op, NULL);
        return x.kind == MASKED_NOT ? masked_nonzero(b, op->inputs[0]) : masked_refuse(b);
    }
    if (!strcmp(type->type, "get_shape")) return masked_shape(b, x, TYPE_F32);
    if (!strcmp(type->type, "tile") && op->input_count == 2)
        return masked_fill(b, x, inputs[1]->value);
    if (!strcmp(type->type, "scatter_nd")) {
        if (x.kind == MASKED_NOT) x.tensor = op->inputs[0];
        return (Masked){.tensor = masked_scatter(b, x, inputs[1]->value, inputs[2]->value,
                                                 op_scatter_adds(op))};
    }
    for (int i = 0; i < op->input_count; i++) {
        MaskedKind kind = inputs[i]->value.kind;
        bool moved = type->traits & (i == 0 ? LAYER_MOVES | LAYER_JOINS : LAYER_JOINS);
        if (kind != MASKED_NOT && !(kind == MASKED_SIZES && moved)) return masked_refuse(b);
    }
    return masked_moved(b, type->build(op));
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
    op_refuse_unticked(op);
}

void espresso_layer(Importer *im, const Net *net, const NetLayer *source, Map *blobs) {
    Region *region = im->region;
    const char *type_name = json_text_at(source->json, "type", "");
    Op op = {.im = im,
             .b = im->b,
             .net = net,
             .source = source,
             .layer = import_begin(im, json_text_at(source->json, "name", ""), type_name,
                                   (int)(source - net->layers.items)),
             .inputs = NEW_ARRAY(region, Tensor *, source->bottoms.count),
             .outputs = NEW_ARRAY(region, Tensor *, source->tops.count),
             .input_count = source->bottoms.count,
             .output_count = source->tops.count};
    const LayerType *type = find_type(type_name);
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
