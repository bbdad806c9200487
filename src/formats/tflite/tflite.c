/* TensorFlow Lite (LiteRT) models. The first subgraph is the model; the others are its branches and
 * loops, or further signatures. */
#include "formats/tflite/tflite.h"

#include "base/text.h"
#include "codec/c_array.h"
#include "formats/tflite/operators.h"

#include <string.h>

typedef LIST(int64_t) Indices;

static const ArrayMark identifier = {4, "TFL3"};

static bool is_flatbuffer(Bytes bytes) {
    return bytes.size >= 8 && !memcmp(bytes.data + identifier.offset, identifier.mark, 4);
}

static bool recognise(const Importer *im) {
    return is_flatbuffer(im->bytes) || c_array_is_in(im->bytes, identifier);
}

static bool is_readable(File *file) {
    Error *error = file->im->error;
    int32_t version = flat_int(file->root, MODEL_VERSION, 0);
    if (version != SCHEMA_VERSION)
        return FAIL(error,
                    "the file has version %d of the schema, not %d\n  convert the model again",
                    version, SCHEMA_VERSION);
    if (tflite_metadata(file, "COMPRESSION_METADATA").size)
        return FAIL(error, "the weights are compressed for TFLite Micro\n"
                           "  use the model from before its compression");
    return !error->failed;
}

/* The tensors that become the outputs. */
static Indices choose_outputs(File *file, const Subgraph *subgraph) {
    Importer *im = file->im;
    const Strings *cuts = &im->options->cuts;
    Indices outputs = {0};
    for (int i = 0; !cuts->count && i < subgraph->outputs.count; i++)
        LIST_PUSH(im->region, outputs, flat_int_at(subgraph->outputs, i));
    for (int i = 0; i < cuts->count; i++) {
        int index = 0;
        for (; index < subgraph->tensors.count; index++) {
            const char *name = tflite_tensor_name(subgraph, index);
            if (name && !strcmp(name, cuts->items[i])) break;
        }
        if (index < subgraph->tensors.count)
            LIST_PUSH(im->region, outputs, index);
        else
            error_set(im->error,
                      "--cut-output-tensors: the model has no tensor '%s'\n"
                      "  `analyze` lists the layers, each under the name of its output",
                      cuts->items[i]);
    }
    return outputs;
}

/* A copy, since a program does not read the file. */
static const char *port_name(Region *region, const Declared *d, const char *side, int place) {
    return d->name ? region_string(region, d->name, strlen(d->name))
                   : region_format(region, "%s_%d", side, place);
}

/* Returns its place among the graph's inputs, or -1. */
static int declare_input(Scope *scope, int place) {
    Importer *im = scope->file->im;
    int64_t index = flat_int_at(scope->subgraph->inputs, place);
    const Declared *d = tflite_declared(scope->file, scope->subgraph, index);
    if (!d) return -1;
    InputDeclaration input = {.name = port_name(im->region, d, "input", place),
                              .type = d->is_unsigned ? TYPE_I64 : d->type,
                              .quant = d->quant,
                              .shape = tflite_input_shape(d),
                              .flexible = true};
    Tensor *x = NULL;
    if (tflite_is_narrow(d) || d->is_resource)
        import_block(im, "input '%s': the type %s is not supported", input.name,
                     tflite_type_name(d));
    else
        x = import_input(im, &input);
    Tensor *held = x && d->is_unsigned ? build_cast(im->b, x, d->type) : x;
    tflite_set_value(scope, index, (Value){.tensor = held, .is_blocked = !x});
    return x && x->role == ROLE_INPUT ? im->b->graph->inputs.count - 1 : -1;
}

static void declare_output(Scope *scope, int64_t index, int place) {
    Builder *b = scope->b;
    Value value = tflite_value(scope, index);
    if (value.is_blocked) return;
    const Declared *d = tflite_declared(scope->file, scope->subgraph, index);
    if (!d) return;
    const char *name = port_name(b->region, d, "output", place);
    Tensor *y = tflite_tensor(b, value);
    if (d->scales.count) builder_fail(b, "it cannot have a scale for each channel");
    if (d->is_unsigned) y = tflite_widen_unsigned(b, y);
    build_output(b, name, d->type == TYPE_U8 ? build_to_unsigned(b, y) : y);
    error_prefix(b->error, "output '%s'", name);
}

/* The converter orders and names the tensors as it likes; only the signature has the author's
 * names. */
static void note_aliases(File *file, FlatVector aliases, FlatVector tensors, const char *side) {
    if (tensors.count < 2 || aliases.count != tensors.count) return;
    if (!tflite_spend(file, (int64_t)tensors.count * tensors.count / 16)) return;
    Text names = text_new(file->im->region);
    for (int i = 0; i < tensors.count; i++) {
        const char *name = NULL;
        for (int k = 0; k < aliases.count && !name; k++) {
            FlatTable alias = flat_table_at(aliases, k);
            if (flat_int(alias, ALIAS_TENSOR, 0) == flat_int_at(tensors, i))
                name = flat_string(alias, ALIAS_NAME);
        }
        text_format(&names, "%s%.100s", i ? ", " : "", name ? name : "?");
    }
    import_note(file->im, "in the signature, the %s are, in order: %s", side, names.data);
}

static void keep_aliases(File *file, const Subgraph *subgraph, FlatVector aliases, Ports *ports) {
    Region *region = file->im->region;
    if (!tflite_spend(file, (int64_t)aliases.count * ports->count / 16)) return;
    for (int k = 0; k < aliases.count; k++) {
        FlatTable alias = flat_table_at(aliases, k);
        int32_t index = flat_int(alias, ALIAS_TENSOR, 0);
        bool exists = index >= 0 && index < subgraph->tensors.count;
        const char *tensor = exists ? tflite_tensor_name(subgraph, index) : NULL;
        const char *name = flat_string(alias, ALIAS_NAME);
        for (int i = 0; tensor && name && i < ports->count; i++) {
            if (ports->items[i].alias || strcmp(ports->items[i].name, tensor) != 0) continue;
            ports->items[i].alias = region_format(region, "%.1000s", name);
            break;
        }
    }
}

static void note_signatures(File *file, const Subgraph *subgraph) {
    FlatVector signatures = flat_vector(file->root, MODEL_SIGNATURES, 4);
    for (int i = 0; i < signatures.count; i++) {
        FlatTable signature = flat_table_at(signatures, i);
        if (flat_int(signature, SIGNATURE_SUBGRAPH, 0)) continue;
        const char *key = flat_string(signature, SIGNATURE_KEY);
        if (signatures.count > 1)
            import_note(file->im, "of the file's %d signatures, only '%.100s' is imported",
                        signatures.count, key ? key : "");
        note_aliases(file, flat_vector(signature, SIGNATURE_INPUTS, 4), subgraph->inputs, "inputs");
        note_aliases(file, flat_vector(signature, SIGNATURE_OUTPUTS, 4), subgraph->outputs,
                     "outputs");
        Graph *graph = file->im->b->graph;
        keep_aliases(file, subgraph, flat_vector(signature, SIGNATURE_INPUTS, 4), &graph->inputs);
        keep_aliases(file, subgraph, flat_vector(signature, SIGNATURE_OUTPUTS, 4), &graph->outputs);
        return;
    }
}

static void describe_ports(Scope *scope, const int *input_places, Indices outputs) {
    const Subgraph *subgraph = scope->subgraph;
    Region *region = scope->b->region;
    Graph *graph = scope->b->graph;
    Port **inputs = NEW_ARRAY(region, Port *, subgraph->inputs.count);
    for (int i = 0; i < subgraph->inputs.count; i++)
        if (input_places[i] >= 0) inputs[i] = &graph->inputs.items[input_places[i]];
    Port **by_tensor = NEW_ARRAY(region, Port *, subgraph->tensors.count);
    for (int i = 0; i < outputs.count; i++) by_tensor[outputs.items[i]] = &graph->outputs.items[i];
    Port **ports = NEW_ARRAY(region, Port *, subgraph->outputs.count);
    for (int i = 0; i < subgraph->outputs.count; i++) {
        int64_t index = flat_int_at(subgraph->outputs, i);
        if (index >= 0 && index < subgraph->tensors.count) ports[i] = by_tensor[index];
    }
    tflite_describe_ports(scope->file, inputs, subgraph->inputs.count, ports,
                          subgraph->outputs.count);
}

static void import(Importer *im) {
    if (!is_flatbuffer(im->bytes) &&
        !c_array_read(im->region, im->bytes, identifier, &im->bytes, im->error))
        return;
    File *file = NEW(im->region, File);
    file->im = im;
    file->flat = (Flat){.bytes = im->bytes, .error = im->error};
    file->root = flat_root(&file->flat);
    Scope *scope = is_readable(file) ? tflite_model_scope(file) : NULL;
    if (!scope) return;
    const Subgraph *subgraph = scope->subgraph;

    bool is_cut = im->options->cuts.count > 0;
    Indices outputs = choose_outputs(file, subgraph);
    Needs needs = tflite_needs(file, subgraph);
    for (int i = 0; i < outputs.count; i++) tflite_need(&needs, subgraph, outputs.items[i]);
    if (is_cut) tflite_need_sources(file, &needs, subgraph);

    int *input_places = NEW_ARRAY(im->region, int, subgraph->inputs.count);
    for (int i = 0; i < subgraph->inputs.count && !im->error->failed; i++) {
        int64_t index = flat_int_at(subgraph->inputs, i);
        bool is_unread =
            is_cut && index >= 0 && index < subgraph->tensors.count && !needs.tensors[index];
        input_places[i] = is_unread ? -1 : declare_input(scope, i);
    }
    tflite_run(scope, is_cut ? &needs : NULL);
    for (int i = 0; i < outputs.count && !im->error->failed; i++)
        declare_output(scope, outputs.items[i], i);
    if (im->error->failed || im->blockers.count) return;

    for (int i = 0; i < file->variables.count; i++) {
        const Variable *variable = file->variables.items[i];
        if (variable->current != variable->state)
            build_update(im->b, variable->state, variable->current);
    }
    describe_ports(scope, input_places, outputs);
    if (!is_cut) note_signatures(file, subgraph);
}

const Format format_tflite = {"tflite", recognise, import, tflite_list_operators};
