/* The model as a whole: its inputs, its outputs and its functions. */
#include "formats/onnx/onnx.h"

#include "base/text.h"
#include "formats/onnx/counted.h"

/* The format has no signature. Writers put the fields in order, so a small IR version comes first,
 * and then a field that a model has. */
static bool recognise(const Importer *im) {
    static const uint8_t tags[] = {0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a, 0x42};
    const uint8_t *data = im->bytes.data;
    return im->bytes.size > 3 && data[0] == 0x08 && data[1] > 0 && data[1] < 0x40 &&
           memchr(tags, data[2], sizeof tags);
}

static void declare_shape(Region *region, const Ingot__Onnx__Shape *shape,
                          InputDeclaration *input) {
    const char **names = NEW_ARRAY(region, const char *, shape->n_axes);
    input->shape.rank = (int)shape->n_axes;
    input->axis_names = names;
    for (size_t k = 0; k < shape->n_axes; k++) {
        const Ingot__Onnx__Axis *axis = shape->axes[k];
        input->shape.dim[k] = axis->size > 0 ? saturate_i32(axis->size) : -1;
        names[k] = axis->name && axis->name[0] ? axis->name : NULL;
    }
}

static Tensor *declare_input(Scope *scope, const OnnxGraph *graph, const OnnxPort *port) {
    Importer *im = scope->reader->im;
    const Ingot__Onnx__TensorType *type = port->type ? port->type->tensor : NULL;
    InputDeclaration input = {.name = port->name, .unranked = !type || !type->shape};
    if (!type) error_set(im->error, "only tensors are supported, not sequences, maps or optionals");
    if (type) input.type = onnx_type(scope->reader, type->element);
    if (!input.unranked && type->shape->n_axes > LIMIT_RANK)
        error_set(im->error, "it has %zu axes; the limit is %d", type->shape->n_axes, LIMIT_RANK);
    if (import_block_port(im, "input", port->name)) return NULL;
    if (!input.unranked) declare_shape(im->region, type->shape, &input);
    input.quant = onnx_input_quant(scope, graph, port->name, input.type);
    return import_input(im, &input);
}

/* Strings become their places among the labels. A result of varying length is padded, and its count
 * follows the model's own outputs. */
static void declare_outputs(Scope *scope, Strings names, const Value *results) {
    Builder *b = scope->b;
    for (int i = 0; i < names.count && !builder_failed(b); i++) {
        Value value = results[i];
        value.is_text = false;
        Port *port =
            build_output(b, names.items[i],
                         value.count ? counted_output(scope, value) : value_tensor(scope, &value));
        error_prefix(b->error, "output '%.200s'", names.items[i]);
        if (!builder_failed(b)) port->labels = value.labels;
    }
    Map declared = {0};
    for (int i = 0; i < names.count && !builder_failed(b); i++) {
        const Count *count = results[i].count;
        void **place =
            map_place(b->region, &declared, (const void *)&results[i].count, sizeof(void *));
        if (count && !*place)
            *place =
                build_output(b, region_format(b->region, "%s_count", names.items[i]), count->value);
    }
}

static void import_graph(Scope *scope, const OnnxGraph *graph) {
    Importer *im = scope->reader->im;
    Body body = scope_open_graph(scope, graph);
    if (graph->n_inputs > LIMIT_NODES) builder_fail(im->b, "the graph has too many inputs");
    for (size_t i = 0; i < graph->n_inputs && !im->error->failed; i++) {
        const OnnxPort *port = graph->inputs[i];
        if (scope_find(scope, port->name)) continue;
        Tensor *input = declare_input(scope, graph, port);
        bool is_unsigned = input && input->type == TYPE_U8 && tensor_is_quantized(input);
        if (is_unsigned) input = build_to_signed(im->b, input);
        scope_define(scope, port->name, (Value){.tensor = input, .is_unsigned = is_unsigned});
    }
    if (im->options->cuts.count) body.results = im->options->cuts;
    const Value *results = scope_run(scope, &body);
    if (results) declare_outputs(scope, body.results, results);
}

/* The format has no field for it, but exporters of speech models agree on this property. */
static void read_sample_rate(const OnnxModel *model, Ports *inputs) {
    double rate;
    for (size_t i = 0; inputs->count && i < model->n_properties; i++)
        if (strcmp(model->properties[i]->key, "sample_rate") == 0 &&
            text_to_real(model->properties[i]->value, &rate) && rate > 0)
            inputs->items[0].sample_rate = rate;
}

static void import(Importer *im) {
    Reader reader = {.im = im,
                     .unpacker = unpacker_new(im->region, im->bytes.size),
                     .nodes_left = LIMIT_NODES_READ};
    const OnnxModel *model = onnx_unpack(&reader, &ingot__onnx__model__descriptor, im->bytes);
    if (!model) return;
    if (!model->has_graph || !model->n_opsets) {
        error_set(im->error,
                  "the ONNX file has no %s, so it is probably cut short\n"
                  "  export or download it again",
                  model->has_graph ? "opset" : "graph");
        return;
    }
    for (size_t i = 0; i < model->n_functions; i++) {
        OnnxFunction *f = model->functions[i];
        map_put(im->region, &reader.functions,
                onnx_function_key(im->region, f->domain, f->name, f->overload), f);
    }
    Scope scope = {.reader = &reader,
                   .b = im->b,
                   .opset = onnx_opset(model->opsets, model->n_opsets, 0),
                   .repeats = 1};
    const OnnxGraph *graph = onnx_unpack_graph(&reader, &model->graph);
    if (graph) import_graph(&scope, graph);
    read_sample_rate(model, &im->b->graph->inputs);
}

const Format format_onnx = {"onnx", recognise, import, onnx_list_operators};
