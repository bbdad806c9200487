/* Gives the model's inputs and outputs the type that the user asks for, by adding a conversion at
 * the edge or dropping the one that is there. Plain integers, such as tokens, stay as they are. */
#include "passes/passes.h"
#include "passes/rewrite.h"

static bool only_moves(const Node *node) {
    return node->op == OP_RESHAPE || node->op == OP_COPY;
}

static bool quantises(const Node *node) {
    return node->op == OP_CONVERT && !node->attributes.convert.raw &&
           node->inputs[0]->type == TYPE_F32 && tensor_is_quantized(node->outputs[0]);
}

static const Tensor *before_moves(const Tensor *x) {
    while (x->producer && only_moves(x->producer)) x = x->producer->inputs[0];
    return x;
}

/* The quantised tensor that x is dequantised from, perhaps with its elements moved; or NULL. */
static const Tensor *quantized_source(const Tensor *x) {
    const Node *convert = tensor_made_by(before_moves(x), OP_CONVERT);
    bool dequantises = convert && !convert->attributes.convert.raw && x->type == TYPE_F32 &&
                       tensor_is_quantized(convert->inputs[0]);
    return dequantises ? convert->inputs[0] : NULL;
}

/* The same moves on that tensor. */
static Tensor *stay_quantized(Builder *b, const Tensor *x) {
    LIST(const Node *) moves = {0};
    for (; only_moves(x->producer); x = x->producer->inputs[0])
        LIST_PUSH(b->region, moves, x->producer);
    Tensor *y = x->producer->inputs[0];
    for (int i = moves.count - 1; i >= 0; i--)
        y = build_node(b, moves.items[i]->op, &moves.items[i]->attributes, &y, 1);
    return y;
}

/* Between int8 and uint8 the real values are the same. */
static Tensor *with_type(Builder *b, Tensor *x, Type type) {
    return type == TYPE_U8 ? build_to_unsigned(b, x) : build_to_signed(b, x);
}

static Quant quant_for(const Tensor *x, Type type) {
    Quant quant = x->quant;
    quant.zero += 128 * ((type == TYPE_U8) - (x->type == TYPE_U8));
    return quant;
}

static Tensor *drop_quantise(Rewrite *r, const Node *node, Tensor **inputs) {
    if (!quantises(node) || before_moves(node->inputs[0])->role != ROLE_INPUT) return NULL;
    const Tensor *source = quantized_source(inputs[0]), *result = node->outputs[0];
    bool same = source && type_size(source->type) == type_size(result->type) &&
                quant_equal(quant_for(source, result->type), result->quant);
    return same ? with_type(r->b, stay_quantized(r->b, inputs[0]), result->type) : NULL;
}

/* What the model first quantises a float input to, or NULL. */
static const Tensor *quantized_use(const Graph *graph, const Tensor *input) {
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (quantises(node) && before_moves(node->inputs[0]) == input) return node->outputs[0];
    }
    return NULL;
}

static bool needs_conversion(const Tensor *x, Type type) {
    return x->type != type && (x->type == TYPE_F32 || tensor_is_quantized(x));
}

/* `quantized` is the port's quantised form, if it has one. */
static bool can_convert(Builder *b, const char *edge, const Port *port, const Tensor *quantized,
                        Type type) {
    if (!quantized)
        return FAIL(b->error,
                    "%s '%.200s' cannot be %s: the model has no scale for it\n"
                    "  quantise the model first: --quantize int8 --calibration FILE",
                    edge, port->name, type_name(type));
    if (type == TYPE_F32 || (type != TYPE_BOOL && type_size(type) == type_size(quantized->type)))
        return true;
    return FAIL(b->error, "%s '%.200s' cannot be %s: the model quantises it to %s", edge,
                port->name, type_name(type), type_name(quantized->type));
}

static void convert_input(Rewrite *r, const Port *port, Type type) {
    Builder *b = r->b;
    const Tensor *old = port->tensor;
    const Tensor *quantized = old->type == TYPE_F32 ? quantized_use(r->source, old) : old;
    if (!can_convert(b, "input", port, quantized, type)) return;
    Quant quant = type == TYPE_F32 ? NO_QUANT : quant_for(quantized, type);
    Tensor *x = rewrite_input_as(r, port, type, old->shape, quant);
    if (type == TYPE_F32) {
        Type is_signed = old->type == TYPE_U8 ? TYPE_I8 : old->type;
        x = build_quantize(b, x, is_signed, quant_for(old, is_signed), false);
    }
    r->mapped[old->id] = old->type == TYPE_F32 ? build_dequantize(b, build_to_signed(b, x))
                                               : with_type(b, x, old->type);
}

static Tensor *converted_output(Builder *b, const Port *port, Tensor *x, Type type) {
    if (!can_convert(b, "output", port, x->type == TYPE_F32 ? quantized_source(x) : x, type))
        return x;
    if (type == TYPE_F32) return build_dequantize(b, build_to_signed(b, x));
    return with_type(b, x->type == TYPE_F32 ? stay_quantized(b, x) : x, type);
}

static bool check_count(EdgeTypes types, const Ports *ports, const char *edge, Error *error) {
    if (types.count <= 1 || types.count == ports->count) return true;
    return FAIL(error,
                "--%s-data-type has %d types, and the model's %ss number %d\n  give one type for "
                "all, or one for each",
                edge, types.count, edge, ports->count);
}

static Type wanted_type(EdgeTypes types, const Ports *ports, int index) {
    return types.count ? types.items[types.count > 1 ? index : 0]
                       : ports->items[index].tensor->type;
}

const Graph *convert_edges(Region *region, const Graph *graph, const PassOptions *options,
                           Error *error) {
    static const Rewriter rewriter = {.rule = drop_quantise};
    if (!options->input_types.count && !options->output_types.count) return graph;
    if (!check_count(options->input_types, &graph->inputs, "input", error) ||
        !check_count(options->output_types, &graph->outputs, "output", error))
        return NULL;
    Rewrite *r = rewrite_begin(region, graph, &rewriter, NULL, error);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        Type type = wanted_type(options->input_types, &graph->inputs, i);
        if (needs_conversion(port->tensor, type))
            convert_input(r, port, type);
        else
            rewrite_input(r, port);
    }
    if (!error->failed) rewrite_nodes(r);
    for (int i = 0; i < graph->outputs.count && !error->failed; i++) {
        const Port *port = &graph->outputs.items[i];
        Tensor *x = rewrite_mapped(r, port->tensor);
        Type type = wanted_type(options->output_types, &graph->outputs, i);
        if (needs_conversion(x, type)) x = converted_output(r->b, port, x, type);
        rewrite_output(r, port, x);
    }
    return error->failed ? NULL : rewrite_finish(r);
}
