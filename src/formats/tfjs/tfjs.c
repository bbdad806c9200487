/* A TF.js graph model is a frozen TensorFlow graph as JSON. */
#include "formats/tfjs/tfjs.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "formats/tfjs/graph.h"
#include "formats/tfjs/manifest.h"

#include <string.h>

static void declare_input(GraphReader *g, Vertex *vertex) {
    const json_t *shape = tf_attribute(vertex, "shape", "shape"),
                 *sizes = json_object_get(shape, "dim");
    InputDeclaration input = {.name = vertex->port ? vertex->port : vertex->name,
                              .type = tf_type(tf_attribute(vertex, "dtype", "type")),
                              .unranked =
                                  !shape || json_is_true(json_object_get(shape, "unknownRank"))};
    bool fits = input.type != TYPE_COUNT && json_array_size(sizes) <= LIMIT_RANK;
    for (size_t k = 0; fits && k < json_array_size(sizes); k++) {
        int64_t size = 0;
        fits = tf_to_int(json_object_get(json_array_get(sizes, k), "size"), &size);
        input.shape.dim[input.shape.rank++] = saturate_i32(size);
    }
    vertex->slot.state = SLOT_DONE;
    Tensor *tensor = fits ? import_input(g->im, &input) : NULL;
    if (tensor) LIST_PUSH(g->im->region, vertex->slot.outputs, (Operand){.tensor = tensor});
    if (!fits)
        import_block(g->im, "input '%s' has a type or a shape that is not supported",
                     printable(g->im->region, input.name));
}

static Net *read_nets(GraphReader *g, const json_t *topology) {
    Region *region = g->im->region;
    Net *net = tf_net(region, json_object_get(topology, "node"), NULL);
    for (const Vertex *vertex = net->vertices; vertex < net->vertices + net->count; vertex++) {
        for (size_t k = 0; k < json_array_size(json_object_get(vertex->json, "input")); k++) {
            Vertex *read = tf_vertex_named(g, net, tf_reference(vertex, k), &(int){0});
            if (read) read->is_read = true;
        }
    }
    tf_find_frames(g, net);
    const json_t *functions = json_object_get(json_object_get(topology, "library"), "function");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *function = json_array_get(functions, i);
        map_put(region, &g->functions,
                json_text_at(json_object_get(function, "signature"), "name", ""),
                tf_net(region, json_object_get(function, "nodeDef"), function));
    }
    return net;
}

static bool is_placeholder(const Vertex *vertex) {
    return strcmp(vertex->op, "Placeholder") == 0 && vertex->slot.state == SLOT_NEW;
}

/* Those of the signature in its order, then any others that are read. */
static void declare_inputs(GraphReader *g, const Net *net, json_t *listed) {
    const char *key;
    json_t *entry;
    json_object_foreach(listed, key, entry) {
        Vertex *vertex = tf_vertex_named(g, net, json_text_at(entry, "name", key), &(int){0});
        if (!vertex || !is_placeholder(vertex)) continue;
        vertex->port = strchr(key, ':') ? NULL : key;
        declare_input(g, vertex);
    }
    for (int i = 0; i < net->count && !g->im->error->failed; i++)
        if (is_placeholder(&net->vertices[i]) && net->vertices[i].is_read)
            declare_input(g, &net->vertices[i]);
}

static void declare_output(Scope *scope, const char *name, const char *reference) {
    Builder *b = scope->b;
    Operand value = tf_evaluate(scope, reference);
    if (value.list) builder_fail(b, "the output '%s' is a list", printable(b->region, name));
    if (value.tensor) build_output(b, printable(b->region, name), value.tensor);
}

static void declare_outputs(GraphReader *g, const Net *net, json_t *listed) {
    Scope scope = {.g = g, .net = net, .b = g->im->b};
    const Strings *cuts = &g->im->options->cuts;
    for (int i = 0; i < cuts->count; i++) declare_output(&scope, cuts->items[i], cuts->items[i]);
    if (cuts->count) return;
    const char *key;
    json_t *entry;
    json_object_foreach(listed, key, entry)
        declare_output(&scope, key, json_text_at(entry, "name", key));
    for (int i = 0; i < net->count && !json_object_size(listed); i++) {
        const Vertex *vertex = &net->vertices[i];
        bool has_input = json_array_size(json_object_get(vertex->json, "input"));
        if (!vertex->is_read && has_input && strcmp(vertex->op, "NoOp") != 0)
            declare_output(&scope, vertex->name, vertex->name);
    }
}

static void import(Importer *im) {
    Bundle bundle;
    Manifest manifest;
    if (!bundle_open(im->region, im, &bundle, im->error)) return;
    const json_t *root = json_read(im->region, bundle.main, im->error);
    if (!root || !manifest_read(im->region, &bundle, root, &manifest, im->error)) return;
    if (manifest.entries.count) im->model->missing_weights = manifest.missing;
    GraphReader g = {.im = im};
    for (int i = 0; i < manifest.entries.count; i++)
        map_put(im->region, &g.weights, manifest.entries.items[i].name, &manifest.entries.items[i]);
    const Net *net = read_nets(&g, json_object_get(root, "modelTopology"));
    const json_t *signature = json_object_get(root, "signature");
    if (!signature)
        signature = json_object_get(json_object_get(root, "userDefinedMetadata"), "signature");
    if (!im->error->failed) declare_inputs(&g, net, json_object_get(signature, "inputs"));
    if (!im->error->failed) declare_outputs(&g, net, json_object_get(signature, "outputs"));
    bundle_describe_ports(&bundle, im);
}

static bool recognise(const Importer *im) {
    return bundle_kind(im) == MAIN_TFJS_GRAPH;
}

static void list_operators(Region *region, Strings *names) {
    tf_list_operators(region, names);
    list_operator_names(region, names);
    Strings loops =
        split_text(region, "While StatelessWhile Enter Exit LoopCond NextIteration", " ");
    for (int i = 0; i < loops.count; i++) LIST_PUSH(region, *names, loops.items[i]);
}

const Format format_tfjs_graph = {"tfjs-graph", recognise, import, list_operators};
