/* Calls a model's layers. In a functional model a layer may be called many times, and a later call
 * may need a later layer, so each call is built on demand, from a stack and not by recursion. */
#include "formats/keras/call.h"

#include "base/text.h"
#include "formats/keras/order.h"

#include <stdlib.h>
#include <string.h>

/* One call of one layer. */
typedef struct {
    KerasLayer *layer;
    const json_t *json;
    enum { SITE_NEW, SITE_WAITING, SITE_DONE } state;
    bool is_read;   /* by a call that is being built */
    Values outputs; /* none if it failed */
    Turn turn;
} Site;

typedef LIST(Site *) Sites;

typedef struct {
    LayerCall *outer;
    Region *region;
    Error *error;
    Sites *sites; /* by layer */
    Sites stack;
    Site *current;
    bool is_new_dialect, in_outputs;
    bool lacks_value; /* a call that the current one reads has failed */
} Frame;

static bool is_input_layer(const KerasLayer *layer) {
    return strcmp(layer->class_name, "InputLayer") == 0;
}

static const Strings *cuts_of(const LayerCall *c) {
    return &c->reader->im->options->cuts;
}

static bool holds_cut(const LayerCall *c, const KerasLayer *layer) {
    for (int i = 0; i < cuts_of(c)->count; i++)
        if (strcmp(cuts_of(c)->items[i], layer->name) == 0) return true;
    for (int i = 0; layer->is_model && i < layer->children.count; i++)
        if (holds_cut(c, layer->children.items[i])) return true;
    return false;
}

static void hang_mask(Region *region, Value *value) {
    if (!value->slot) value->slot = NEW(region, Tensor *);
    *value->slot = value->mask;
}

/* Builds a model's layer. If what it reads has failed, only says whether it is supported. */
static void apply_listed(LayerCall *c, bool has_inputs, bool is_read) {
    const Strings *cuts = cuts_of(c);
    c->cuts_only = !is_read;
    for (int i = 0; i < cuts->count; i++)
        c->cuts_only &= strcmp(cuts->items[i], c->layer->name) != 0;
    if (has_inputs) {
        call_apply(c);
    } else if (c->layer->is_model) {
        for (int i = 0; i < c->layer->children.count; i++) {
            LayerCall inner = call_new(c, c->layer->children.items[i]);
            if (!is_input_layer(inner.layer)) apply_listed(&inner, false, true);
        }
    } else if (!c->row && !builder_failed(c->b)) {
        Layer *row =
            import_begin(c->reader->im, c->layer->name, c->layer->class_name, c->reader->calls++);
        keras_kind(c);
        import_end(c->reader->im, row, NULL);
    }
    for (int i = 0; i < c->outputs.count; i++) hang_mask(c->b->region, &c->outputs.items[i]);
    for (int i = 0; c->outputs.count && i < cuts->count; i++)
        if (!c->reader->cuts[i] && strcmp(cuts->items[i], c->layer->name) == 0)
            c->reader->cuts[i] = c->outputs.items[0].tensor;
}

/* TYPE_COUNT if it is none of ours. */
static Type input_type(const KerasLayer *layer) {
    return keras_type_named(json_text_at(layer->config, "dtype", "float32"));
}

/* A nested model casts what it is given to the type of its input. */
static void conform(LayerCall *c, const KerasLayer *input, Value *value) {
    Type type = input_type(input);
    if (type == TYPE_COUNT)
        builder_fail(c->b, "the type of the input '%s' is not supported",
                     printable(c->b->region, input->name));
    else if (type != value->tensor->type)
        *value = (Value){.tensor = build_cast(c->b, value->tensor, type), .mask = value->mask};
    hang_mask(c->b->region, value);
}

static void apply_sequential(LayerCall *c) {
    int count = c->layer->children.count;
    while (c->cuts_only && count && !holds_cut(c, c->layer->children.items[count - 1])) count--;
    c->outputs = c->inputs;
    for (int i = 0; i < count && !builder_failed(c->b); i++) {
        LayerCall inner = call_new(c, c->layer->children.items[i]);
        if (is_input_layer(inner.layer)) {
            if (c->outputs.count == 1) conform(c, inner.layer, &c->outputs.items[0]);
            continue;
        }
        LIST_PUSH(c->b->region, inner.arguments, argument_from_values(c->b->region, c->outputs));
        apply_listed(&inner, c->outputs.count, !c->cuts_only || i + 1 < count);
        c->outputs = inner.outputs;
    }
}

/* A nested model counts the making of its own graph as a call, in some places and dialects. */
static int first_call_number(const Frame *f, const KerasLayer *layer) {
    if (!layer->is_model) return 0;
    if (f->is_new_dialect) return f->in_outputs && !keras_is_sequential(layer);
    const KerasLayer *declarer;
    return !keras_is_sequential(layer) || keras_declared_shape(layer, &declarer);
}

static Site *site_of(Frame *f, const json_t *reference) {
    const KerasLayer *layer =
        map_get(&f->outer->layer->by_name, json_string_value(json_array_get(reference, 0)));
    int64_t number = -1;
    if (layer && json_to_int(json_array_get(reference, 1), &number) && number >= 0) {
        const Sites *sites = &f->sites[layer->index];
        number = sites->count == 1 ? 0 : number - first_call_number(f, layer);
        if (number >= 0 && number < sites->count) return sites->items[number];
    }
    error_set(f->error, "%s refers to no call of a layer in '%s'",
              json_excerpt(f->region, reference), printable(f->region, f->outer->layer->name));
    return NULL;
}

static Value demand(void *context, const json_t *reference) {
    Frame *f = context;
    Site *site = site_of(f, reference);
    if (!site) return (Value){0};
    site->is_read = true;
    if (site->state == SITE_WAITING)
        error_set(f->error, "layer '%s' depends on its own output",
                  printable(f->region, site->layer->name));
    if (site->state == SITE_NEW) LIST_PUSH(f->region, f->stack, site);
    int64_t index = -1;
    json_to_int(json_array_get(reference, 2), &index);
    if (index >= 0 && index < site->outputs.count) {
        Value value = site->outputs.items[index];
        if (value.slot) value.mask = *value.slot;
        return value;
    }
    if (site->outputs.count)
        error_set(f->error, "%s refers to no output", json_excerpt(f->region, reference));
    f->lacks_value = true;
    return (Value){0};
}

/* Keras 2 lists a call's inputs, each followed by the call's keywords; a function has just one. */
static const json_t *keywords_of(const json_t *inputs) {
    while (inputs && !keras_reference(inputs))
        inputs = json_is_object(inputs) ? json_object_iter_value(json_object_iter((json_t *)inputs))
                                        : json_array_get(inputs, 0);
    return json_array_get(inputs, 3);
}

static void read_arguments(Frame *f, Site *site, Resolver *resolve, LayerCall *c) {
    const json_t *json = site->json;
    f->current = site;
    const json_t *positional = json_object_get(json, "args");
    for (size_t i = 0; i < json_array_size(positional); i++)
        LIST_PUSH(f->region, c->arguments,
                  argument_from_json(f->region, json_array_get(positional, i), resolve, f));
    if (!positional) {
        const json_t *inputs = json_array_size(json) == 1 ? json_array_get(json, 0) : json;
        LIST_PUSH(f->region, c->arguments, argument_from_json(f->region, inputs, resolve, f));
    }
    call_add_keywords(c, positional ? json_object_get(json, "kwargs") : keywords_of(json), resolve,
                      f);
}

static void build_stacked(Frame *f) {
    while (f->stack.count && !f->error->failed) {
        int height = f->stack.count;
        Site *site = f->stack.items[height - 1];
        if (site->state == SITE_DONE) {
            f->stack.count--;
            continue;
        }
        LayerCall c = call_new(f->outer, site->layer);
        site->state = SITE_WAITING;
        f->lacks_value = false;
        read_arguments(f, site, demand, &c);
        if (f->stack.count > height || f->error->failed) continue;
        apply_listed(&c, !f->lacks_value, site->is_read || !f->outer->cuts_only);
        site->outputs = c.outputs;
        site->state = SITE_DONE;
    }
}

static void list_sites(Frame *f) {
    const KerasLayer *model = f->outer->layer;
    f->sites = NEW_ARRAY(f->region, Sites, model->children.count);
    for (int i = 0; i < model->children.count; i++) {
        KerasLayer *layer = model->children.items[i];
        const json_t *calls = keras_field(layer->entry, "inbound_nodes");
        size_t count = is_input_layer(layer) ? 1 : json_array_size(calls);
        for (size_t k = 0; k < count; k++) {
            Site *site = NEW(f->region, Site);
            *site = (Site){.layer = layer, .json = json_array_get(calls, k)};
            f->is_new_dialect |= json_object_get(site->json, "args") != NULL;
            if (is_input_layer(layer)) site->state = SITE_DONE;
            LIST_PUSH(f->region, f->sites[i], site);
        }
    }
}

static Value collect_input(void *context, const json_t *reference) {
    Frame *f = context;
    Site *site = site_of(f, reference);
    if (site && !is_input_layer(site->layer))
        error_set(f->error, "the input %s is no InputLayer", json_excerpt(f->region, reference));
    if (site) LIST_PUSH(f->region, f->stack, site);
    return (Value){0};
}

/* Calls `visit` on each reference in order; those in a dictionary, in the order of its keys. */
static void visit_references(Frame *f, const Argument *list, Resolver *visit, Values *results) {
    if (keras_reference(list->json)) {
        Value value = visit(f, keras_reference(list->json));
        LIST_PUSH(f->region, *results, value);
        return;
    }
    for (int i = 0; i < list->count; i++) visit_references(f, &list->items[i], visit, results);
}

static Values visit_edge(Frame *f, const char *key, Resolver *visit) {
    Argument list =
        argument_from_json(f->region, keras_field(f->outer->layer->config, key), NULL, NULL);
    Values results = {0};
    visit_references(f, &list, visit, &results);
    if (!results.count)
        error_set(f->error, "'%s' has no %s", printable(f->region, f->outer->layer->name), key);
    return results;
}

static Values declare_input(const Reader *reader, const KerasLayer *layer) {
    Importer *im = reader->im;
    const KerasLayer *declarer;
    const json_t *sizes = keras_declared_shape(layer, &declarer);
    const char *suffix = is_input_layer(declarer) ? "" : "_input";
    InputDeclaration input = {.name = region_format(im->region, "%s%s", declarer->name, suffix),
                              .type = input_type(declarer),
                              .unranked = !sizes};
    bool fits = json_array_size(sizes) <= LIMIT_RANK;
    for (size_t k = 0; fits && k < json_array_size(sizes); k++) {
        int64_t size = -1;
        const json_t *json = json_array_get(sizes, k);
        fits = json_is_null(json) || (json_to_int(json, &size) && size > 0 && size <= INT32_MAX);
        input.shape.dim[input.shape.rank++] = (int32_t)size;
    }
    if (reader->source->for_training) input.shape.dim[0] = -1;
    Values values = {0};
    if (!fits || input.type == TYPE_COUNT) {
        import_block(
            im, "input '%s' has the %s %s, which is not supported",
            printable(im->region, input.name), fits ? "type" : "shape",
            json_excerpt(im->region, fits ? keras_field(declarer->config, "dtype") : sizes));
        return values;
    }
    Tensor *tensor = import_input(im, &input);
    if (tensor) LIST_PUSH(im->region, values, (Value){.tensor = tensor});
    return values;
}

static void bind_inputs(Frame *f) {
    LayerCall *c = f->outer;
    visit_edge(f, "input_layers", collect_input);
    if (c->layer->parent && f->stack.count != c->inputs.count)
        error_set(f->error, "'%s' takes %d inputs, but is called on %d",
                  printable(f->region, c->layer->name), f->stack.count, c->inputs.count);
    for (int i = 0; i < f->stack.count && !f->error->failed; i++) {
        Site *site = f->stack.items[i];
        if (!c->layer->parent) {
            site->outputs = declare_input(c->reader, site->layer);
            continue;
        }
        Value value = c->inputs.items[i];
        conform(c, site->layer, &value);
        LIST_PUSH(f->region, site->outputs, value);
    }
    f->stack.count = 0;
}

static Value note_read(void *context, const json_t *reference) {
    Frame *f = context;
    Site *site = site_of(f, reference);
    if (site) LIST_PUSH(f->region, f->current->turn.reads, &site->turn);
    return (Value){0};
}

static int compare_times(const void *a, const void *b) {
    int64_t first = (*(Site *const *)a)->turn.time, second = (*(Site *const *)b)->turn.time;
    return (first > second) - (first < second);
}

static void build_in_keras_order(Frame *f) {
    Sites all = {0};
    for (int i = 0; i < f->outer->layer->children.count; i++)
        for (int k = 0; k < f->sites[i].count; k++) {
            LayerCall c = call_new(f->outer, f->sites[i].items[k]->layer);
            read_arguments(f, f->sites[i].items[k], note_read, &c);
            LIST_PUSH(f->region, all, f->current);
        }
    f->current = NEW(f->region, Site);
    f->in_outputs = true;
    visit_edge(f, "output_layers", note_read);
    f->in_outputs = false;
    keras_order_calls(f->region, &f->current->turn);
    if (all.count) qsort(all.items, (size_t)all.count, sizeof(Site *), compare_times);
    for (int i = all.count; i-- > 0;)
        if (all.items[i]->turn.is_seen) LIST_PUSH(f->region, f->stack, all.items[i]);
    build_stacked(f);
}

/* tfjs works back from one output after another, as the stack does. */
static Value build_in_tfjs_order(void *context, const json_t *reference) {
    demand(context, reference);
    build_stacked(context);
    return (Value){0};
}

/* Checkpoints and --train-last go by the order of weights, which is that of the file's layers. */
static void restore_weight_order(const Frame *f, int first) {
    const KerasLayer *model = f->outer->layer;
    KerasWeights *all = &f->outer->reader->source->weights;
    KerasWeights *by_layer = NEW_ARRAY(f->region, KerasWeights, model->children.count);
    for (int i = first; i < all->count; i++) {
        const KerasLayer *layer = all->items[i]->layer;
        while (layer->parent != model) layer = layer->parent;
        LIST_PUSH(f->region, by_layer[layer->index], all->items[i]);
    }
    for (int i = 0; i < model->children.count; i++)
        for (int k = 0; k < by_layer[i].count; k++) all->items[first++] = by_layer[i].items[k];
}

static void apply_functional(LayerCall *c) {
    Frame f = {.outer = c, .region = c->b->region, .error = c->b->error};
    list_sites(&f);
    bind_inputs(&f);
    if (c->reader->follows_order && !c->cuts_only) {
        int first = c->reader->source->weights.count;
        if (call_is_tfjs(c))
            visit_edge(&f, "output_layers", build_in_tfjs_order);
        else
            build_in_keras_order(&f);
        restore_weight_order(&f, first);
    }
    /* In the file's order; for cuts from the end, so that what a later one reads is built whole. */
    int count = c->layer->children.count;
    for (int i = 0; i < count; i++) {
        const Sites *sites = &f.sites[c->cuts_only ? count - 1 - i : i];
        if (!sites->count || (c->cuts_only && !holds_cut(c, sites->items[0]->layer))) continue;
        LIST_PUSH(f.region, f.stack, sites->items[0]);
        build_stacked(&f);
    }
    if (c->cuts_only) return;
    f.in_outputs = true;
    visit_edge(&f, "output_layers", demand);
    f.in_outputs = false;
    build_stacked(&f);
    f.in_outputs = true;
    f.lacks_value = false;
    Values outputs = visit_edge(&f, "output_layers", demand);
    if (!f.lacks_value) c->outputs = outputs;
}

/* Masks that a nested model is called with go onto its inputs. In tfjs none goes in or out. */
static void bind_masks(LayerCall *c) {
    const Argument *masks = call_option(c, "mask");
    for (int i = 0; i < c->inputs.count; i++) {
        Value *input = &c->inputs.items[i];
        const Argument *mask = masks && i < masks->count ? &masks->items[i] : masks;
        if (call_is_tfjs(c)) *input = (Value){.tensor = input->tensor};
        if (mask && mask->value.tensor)
            input->mask = build_cast(c->b, mask->value.tensor, TYPE_BOOL);
        else if (mask && !json_is_null(mask->json))
            argument_refuse(c, masks);
        else if (mask && !call_is_keras3(c))
            input->mask = NULL;
    }
}

void call_apply_model(LayerCall *c) {
    bool saw_mask = c->reader->saw_mask;
    bind_masks(c);
    if (keras_is_sequential(c->layer)) {
        if (!c->layer->parent) c->inputs = declare_input(c->reader, c->layer);
        apply_sequential(c);
    } else {
        apply_functional(c);
    }
    if (!call_is_tfjs(c) || !c->layer->parent) return;
    for (int i = 0; i < c->outputs.count; i++)
        c->outputs.items[i] = (Value){.tensor = c->outputs.items[i].tensor};
    /* The outer model has keywords to share only once it has met a mask. */
    c->reader->saw_mask = saw_mask;
    if (!saw_mask) c->reader->last_mask = NULL;
}

static void list_names(Region *region, const Argument *list, const char *key, Strings *names) {
    const json_t *reference = keras_reference(list->json);
    if (reference)
        LIST_PUSH(region, *names, key ? key : json_string_value(json_array_get(reference, 0)));
    for (int i = 0; !reference && i < list->count; i++)
        list_names(region, &list->items[i], list->items[i].key, names);
}

/* An output has the name of its layer, or its key in a dictionary; a number tells twins apart. */
static void declare_outputs(const LayerCall *c) {
    Region *region = c->b->region;
    Argument list =
        argument_from_json(region, keras_field(c->layer->config, "output_layers"), NULL, NULL);
    Strings names = {0};
    list_names(region, &list, NULL, &names);
    Map taken = {0};
    for (int i = 0; i < c->outputs.count; i++) {
        const char *name = i < names.count
                               ? names.items[i]
                               : c->layer->children.items[c->layer->children.count - 1]->name;
        if (map_get(&taken, name)) name = region_format(region, "%s_%d", name, i);
        map_put(region, &taken, name, &taken);
        if (c->outputs.items[i].mask && c->reader->source->for_training)
            LIST_PUSH(region, c->reader->source->left_out,
                      region_format(region, "output '%s': its mask, in the loss",
                                    printable(region, name)));
        build_output(c->b, printable(region, name), c->outputs.items[i].tensor);
    }
}

/* Whether the tree has a layer through which one call can change the mask that another sees. */
static bool order_shows(const KerasSource *source, const KerasLayer *layer) {
    for (int i = 0; i < layer->children.count; i++)
        if (order_shows(source, layer->children.items[i])) return true;
    if (!source->by_tfjs)
        return source->version >= 3 && strcmp(layer->class_name, "MultiHeadAttention") == 0;
    return json_is_true(keras_field(layer->config, "mask_zero")) ||
           strcmp(layer->class_name, "Masking") == 0;
}

void keras_build(Importer *im, KerasSource *source) {
    const Strings *cuts = &im->options->cuts;
    Reader reader = {im, source, NEW_ARRAY(im->region, Tensor *, cuts->count),
                     .follows_order = order_shows(source, source->root)};
    for (int i = 0; i < source->weights.count; i++) source->weights.items[i]->parameter = NULL;
    source->left_out = (Strings){0};
    LayerCall c = {.reader = &reader, .b = im->b, .layer = source->root, .cuts_only = cuts->count};
    source->root->was_built = true;
    call_apply_model(&c);
    if (im->blockers.count || im->error->failed) return;
    if (!cuts->count) declare_outputs(&c);
    for (int i = 0; i < cuts->count; i++) {
        if (reader.cuts[i])
            build_output(im->b, cuts->items[i], reader.cuts[i]);
        else
            import_block(im, "no layer is named '%s'; `analyze` lists them",
                         printable(im->region, cuts->items[i]));
    }
}
