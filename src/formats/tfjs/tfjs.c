/* A TF.js graph model is a frozen TensorFlow graph as JSON. Its nodes come in any order, so they
 * are built as the outputs need them. */
#include "formats/tfjs/tfjs.h"

#include "base/arithmetic.h"
#include "base/map.h"
#include "base/text.h"
#include "formats/tfjs/manifest.h"
#include "formats/tfjs/node.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *op;
    const json_t *json;
    int index;
    enum { VERTEX_NEW, VERTEX_WAITING, VERTEX_DONE } state;
    bool is_read;
    const char *port; /* the signature's name for a placeholder */
    Tensors outputs;  /* none if it failed */
} Vertex;

typedef struct {
    Importer *im;
    Vertex *vertices;
    int count;
    Map by_name, weights;
    LIST(Vertex *) stack;
} GraphReader;

/* "name", "name:k", or "^name" for an order alone. */
static Vertex *vertex_named(GraphReader *g, const char *reference, int *output) {
    reference += *reference == '^';
    const char *colon = strrchr(reference, ':');
    *output = colon ? saturate_i32(strtoll(colon + 1, NULL, 10)) : 0;
    Vertex *vertex = map_get_bytes(&g->by_name, reference,
                                   colon ? (size_t)(colon - reference) : strlen(reference));
    if (!vertex)
        error_set(g->im->error, "no node is named '%s'", printable(g->im->region, reference));
    return vertex;
}

/* NULL if it is not built yet, or has failed. */
static Tensor *demand(GraphReader *g, const char *reference) {
    int output;
    Vertex *vertex = vertex_named(g, reference, &output);
    if (!vertex) return NULL;
    if (vertex->state == VERTEX_NEW) LIST_PUSH(g->im->region, g->stack, vertex);
    if (vertex->state == VERTEX_WAITING)
        error_set(g->im->error,
                  "node '%s' is part of a loop, and control flow is not supported\n"
                  "  use the Keras model that this one was made from, or convert it to TFLite",
                  printable(g->im->region, vertex->name));
    if (output >= 0 && output < vertex->outputs.count) return vertex->outputs.items[output];
    if (vertex->outputs.count)
        error_set(g->im->error, "'%s' is no output that can be read",
                  printable(g->im->region, reference));
    return NULL;
}

static Tensor *constant_of(GraphReader *g, const Vertex *vertex) {
    Builder *b = g->im->b;
    const ManifestEntry *entry = map_get(&g->weights, vertex->name);
    if (!entry) return builder_fail(b, "the manifest has no value for it");
    if (!entry->bytes && entry->type == TYPE_F32) return import_stand_in(g->im, entry->shape);
    /* Shapes and axes are among the weights, so without them there is no graph. */
    if (!entry->bytes) return builder_fail(b, "%s", g->im->model->missing_weights);
    const void *data =
        builder_reserve(b, entry->type, entry->shape) ? manifest_values(b->region, entry) : NULL;
    Tensor *tensor = build_constant(b, entry->type, entry->shape, NO_QUANT, data);
    return build_with_encoding(b, tensor, manifest_encoding(b->region, entry));
}

static const json_t *attribute_of(const Vertex *vertex, const char *name, const char *kind) {
    return json_object_get(json_object_get(json_object_get(vertex->json, "attr"), name), kind);
}

static void declare_input(GraphReader *g, Vertex *vertex) {
    const json_t *shape = attribute_of(vertex, "shape", "shape"),
                 *sizes = json_object_get(shape, "dim");
    InputDeclaration input = {.name = vertex->port ? vertex->port : vertex->name,
                              .type = tf_type(attribute_of(vertex, "dtype", "type")),
                              .unranked =
                                  !shape || json_is_true(json_object_get(shape, "unknownRank"))};
    bool fits = input.type != TYPE_COUNT && json_array_size(sizes) <= LIMIT_RANK;
    for (size_t k = 0; fits && k < json_array_size(sizes); k++) {
        int64_t size = 0;
        fits = tf_to_int(json_object_get(json_array_get(sizes, k), "size"), &size);
        input.shape.dim[input.shape.rank++] = saturate_i32(size);
    }
    vertex->state = VERTEX_DONE;
    Tensor *tensor = fits ? import_input(g->im, &input) : NULL;
    if (tensor) LIST_PUSH(g->im->region, vertex->outputs, tensor);
    if (!fits)
        import_block(g->im, "input '%s' has a type or a shape that is not supported",
                     printable(g->im->region, input.name));
}

static void build_vertex(GraphReader *g, Vertex *vertex, Tensors inputs, bool has_inputs) {
    Importer *im = g->im;
    if (strcmp(vertex->op, "Const") == 0) {
        LIST_PUSH(im->region, vertex->outputs, constant_of(g, vertex));
        error_prefix(im->error, "node '%s'", printable(im->region, vertex->name));
        return;
    }
    if (strcmp(vertex->op, "PlaceholderWithDefault") == 0) {
        if (has_inputs) vertex->outputs = inputs;
        return;
    }
    Layer *row = import_begin(im, vertex->name, vertex->op, vertex->index);
    TfNode n = {im->b, row, vertex->op, json_object_get(vertex->json, "attr"), .inputs = inputs};
    if (has_inputs)
        tf_build(&n);
    else
        tf_operator(im->b, vertex->op);
    Tensor *first = n.outputs.count && !builder_failed(im->b) ? n.outputs.items[0] : NULL;
    if (first) builder_name(first, row->name);
    if (import_end(im, row, first)) vertex->outputs = n.outputs;
}

static void build_stacked(GraphReader *g) {
    while (g->stack.count && !g->im->error->failed) {
        int height = g->stack.count;
        Vertex *vertex = g->stack.items[height - 1];
        if (vertex->state == VERTEX_DONE) {
            g->stack.count--;
            continue;
        }
        vertex->state = VERTEX_WAITING;
        const json_t *references = json_object_get(vertex->json, "input");
        Tensors inputs = {0};
        bool has_inputs = true;
        for (size_t i = 0; i < json_array_size(references); i++) {
            const char *reference = json_string_value(json_array_get(references, i));
            if (reference && *reference == '^') continue;
            LIST_PUSH(g->im->region, inputs, demand(g, reference ? reference : ""));
            has_inputs &= inputs.items[inputs.count - 1] != NULL;
        }
        if (g->stack.count > height || g->im->error->failed) continue;
        build_vertex(g, vertex, inputs, has_inputs);
        vertex->state = VERTEX_DONE;
    }
}

static void list_vertices(GraphReader *g, const json_t *nodes) {
    g->count = (int)json_array_size(nodes);
    g->vertices = NEW_ARRAY(g->im->region, Vertex, g->count);
    for (int i = 0; i < g->count; i++) {
        const json_t *json = json_array_get(nodes, (size_t)i);
        g->vertices[i] = (Vertex){json_text_at(json, "name", ""), json_text_at(json, "op", ""),
                                  json, .index = i};
        map_put(g->im->region, &g->by_name, g->vertices[i].name, &g->vertices[i]);
    }
    for (int i = 0; i < g->count; i++) {
        const json_t *references = json_object_get(g->vertices[i].json, "input");
        for (size_t k = 0; k < json_array_size(references); k++) {
            const char *reference = json_string_value(json_array_get(references, k));
            Vertex *read = vertex_named(g, reference ? reference : "", &(int){0});
            if (read) read->is_read = true;
        }
    }
}

static bool is_placeholder(const Vertex *vertex) {
    return strcmp(vertex->op, "Placeholder") == 0 && vertex->state == VERTEX_NEW;
}

/* Those of the signature in its order, then any others that are read. */
static void declare_inputs(GraphReader *g, json_t *listed) {
    const char *key;
    json_t *entry;
    json_object_foreach(listed, key, entry) {
        Vertex *vertex = vertex_named(g, json_text_at(entry, "name", key), &(int){0});
        if (!vertex || !is_placeholder(vertex)) continue;
        vertex->port = strchr(key, ':') ? NULL : key;
        declare_input(g, vertex);
    }
    for (int i = 0; i < g->count && !g->im->error->failed; i++)
        if (is_placeholder(&g->vertices[i]) && g->vertices[i].is_read)
            declare_input(g, &g->vertices[i]);
}

static void declare_output(GraphReader *g, const char *name, const char *reference) {
    demand(g, reference);
    build_stacked(g);
    Tensor *tensor = g->im->error->failed ? NULL : demand(g, reference);
    if (tensor) build_output(g->im->b, printable(g->im->region, name), tensor);
}

static void declare_outputs(GraphReader *g, json_t *listed) {
    const Strings *cuts = &g->im->options->cuts;
    for (int i = 0; i < cuts->count; i++) declare_output(g, cuts->items[i], cuts->items[i]);
    if (cuts->count) return;
    const char *key;
    json_t *entry;
    json_object_foreach(listed, key, entry)
        declare_output(g, key, json_text_at(entry, "name", key));
    for (int i = 0; i < g->count && !json_object_size(listed); i++) {
        const Vertex *vertex = &g->vertices[i];
        bool has_input = json_array_size(json_object_get(vertex->json, "input"));
        if (!vertex->is_read && has_input && strcmp(vertex->op, "NoOp") != 0)
            declare_output(g, vertex->name, vertex->name);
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
    list_vertices(&g, json_object_get(json_object_get(root, "modelTopology"), "node"));
    const json_t *signature = json_object_get(root, "signature");
    if (!signature)
        signature = json_object_get(json_object_get(root, "userDefinedMetadata"), "signature");
    if (!im->error->failed) declare_inputs(&g, json_object_get(signature, "inputs"));
    if (!im->error->failed) declare_outputs(&g, json_object_get(signature, "outputs"));
    bundle_describe_ports(&bundle, im);
}

static bool recognise(const Importer *im) {
    return bundle_kind(im) == MAIN_TFJS_GRAPH;
}

const Format format_tfjs_graph = {"tfjs-graph", recognise, import, tf_list_operators};
