#include "formats/coreml/pipeline.h"

#include "formats/coreml/layer.h"

#include <string.h>

typedef struct {
    Importer *im;
    const Pipeline *pipeline;
    Map features;  /* the Blobs that pass between nets, images before their preprocessing */
    Map declarers; /* for each input of the whole, the Net that gave it its shape */
    Map cuts;      /* the Blob for each name that the user asked for */
} Walk;

/* What a net says of one of its inputs. */
typedef struct {
    const Feature *feature;
    Shape shape;
    bool has_shape, ranked;
    Preprocessing pixels;
} NetInput;

static void read_transform(Importer *im, const json_t *json, Preprocessing *p) {
    Attrs *a = attrs_new(im->b);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value) attr_add_json(a, key, value);
    *p = (Preprocessing){true,
                         attr_flag(a, "is_network_bgr", false),
                         attr_real(a, "scale", 1),
                         attr_real(a, "bias_r", 0),
                         attr_real(a, "bias_g", 0),
                         attr_real(a, "bias_b", 0),
                         attr_real(a, "bias_a", 0)};
    attr_require(a, "center_mean", 0);
    attr_refuse_unread(a);
    error_prefix(im->error, "its preprocessing");
}

/* The oldest nets have their preprocessing only in model/coremldata.bin. */
static void read_preprocessing(Importer *im, const Net *net, NetInput *input) {
    const Feature *feature = input->feature;
    const json_t *json =
        json_object_get(json_object_get(net->json, "transform_params"), feature->name);
    bool is_image = feature->kind == FEATURE_IMAGE;
    if (json)
        read_transform(im, json, &input->pixels);
    else if (!is_image)
        return;
    else if (!net->preprocessing.data)
        error_set(im->error,
                  "its preprocessing is in model/" DESCRIPTION_FILE ", which is missing");
    else if (!preprocessing_read(net->preprocessing, feature->name, &input->pixels))
        error_set(im->error, "model/" DESCRIPTION_FILE " is cut short or damaged");
    input->pixels.is_image = true;
    input->pixels.bgr |= feature->color == COLOR_BGR;
    if (is_image && feature->color != COLOR_GRAY && feature->color != COLOR_RGB &&
        feature->color != COLOR_BGR && feature->color != COLOR_GRAY_HALF)
        error_set(im->error, "colour space %d is not supported", feature->color);
}

static NetInput describe_input(Importer *im, const Net *net, const Feature *feature) {
    NetInput input = {.feature = feature, .has_shape = true, .ranked = true};
    const json_t *entry = json_object_get(net->shapes, feature->name);
    if (entry && !net_shape(entry, &input.shape, &input.ranked))
        error_set(im->error, "its entry in the shape table is malformed: %s",
                  json_excerpt(im->region, entry));
    if (!entry) {
        input.shape = feature->shape;
        input.has_shape = feature->shape.rank > 0;
        input.ranked = !input.has_shape || net->description.specification > 3;
        if (!input.ranked && input.shape.rank == 1) input.shape = SHAPE(input.shape.dim[0], 1, 1);
        if (!input.ranked) input.shape = shape_at_rank(input.shape, 4);
    }
    if (feature->kind != FEATURE_IMAGE && feature->kind != FEATURE_ARRAY)
        error_set(im->error, "only images and arrays are supported");
    read_preprocessing(im, net, &input);
    return input;
}

/* What --input-shape says of that input, or NULL. */
static const Shape *given_shape(const Importer *im, const char *name) {
    for (int i = im->options->shapes.count - 1; i >= 0; i--) {
        const InputShape *given = &im->options->shapes.items[i];
        if (!given->name || !strcmp(given->name, name)) return &given->shape;
    }
    return NULL;
}

/* Ends the work on an input or output, turning an error into a blocker. */
static Blob *settle(Importer *im, Blob *blob, const char *what, const char *name) {
    if (!import_block_port(im, what, name) && blob) return blob;
    blob = NEW(im->region, Blob);
    blob->failed = true;
    return blob;
}

static Blob *declare_input(Importer *im, const Net *net, const Feature *feature) {
    NetInput input = describe_input(im, net, feature);
    if (im->error->failed) return NULL;
    bool has_pixels = input.pixels.is_image && feature->color != COLOR_GRAY_HALF;
    const Shape *given = given_shape(im, feature->name);
    if (!input.ranked && given && given->rank == STORAGE_AXES)
        input.shape = shape_at_rank(input.shape, STORAGE_AXES);
    Tensor *x = import_input(im, &(InputDeclaration){.name = feature->name,
                                                     .type = has_pixels ? TYPE_U8 : TYPE_F32,
                                                     .shape = input.shape,
                                                     .unranked = !input.has_shape,
                                                     .flexible = true});
    if (!x) return NULL;
    if (has_pixels && x->role == ROLE_INPUT) {
        Port *port = &im->b->graph->inputs.items[im->b->graph->inputs.count - 1];
        port->has_pixel_map = true;
        port->bgr = input.pixels.bgr;
        for (int c = 0; c < COUNT_OF(port->gain); c++) port->gain[c] = 1;
    }
    return blob_new(im->b, x, !input.ranked);
}

/* By the first net that reads it. */
static void declare_feature(Walk *w, const char *name) {
    for (int i = 0; i < w->pipeline->nets.count && !map_get(&w->features, name); i++) {
        Net *net = w->pipeline->nets.items[i];
        const Feature *feature = feature_named(&net->description.inputs, name);
        if (!feature) continue;
        Blob *blob = settle(w->im, declare_input(w->im, net, feature), "input", name);
        map_put(w->im->region, &w->features, name, blob);
        map_put(w->im->region, &w->declarers, name, net);
    }
}

static Tensor *preprocess(Importer *im, Tensor *x, const Preprocessing *p) {
    Builder *b = im->b;
    int32_t channels = shape_at_rank(x->shape, STORAGE_AXES).dim[AXIS_K];
    if (channels != 1 && channels != 3)
        return builder_fail(b,
                            "an image is [1, channels, height, width] with 1 or 3 channels, "
                            "not %s",
                            shape_text(b->region, x->shape));
    float *bias = NEW_ARRAY(im->region, float, 3);
    bias[0] = channels == 1 ? p->gray : p->bgr ? p->blue : p->red;
    if (channels == 1 && p->gray != 0) import_note(im, "unconfirmed: a grey image's bias");
    if (channels == 3) bias[1] = p->green, bias[2] = p->bgr ? p->red : p->blue;
    Tensor *image = build_cast(b, blob_to_image(b, x), TYPE_F32);
    image = build_affine(b, image, p->scale, 0);
    if (bias[0] != 0 || bias[1] != 0 || bias[2] != 0)
        image = build_add(b, image, build_constant(b, TYPE_F32, SHAPE(channels), NO_QUANT, bias));
    return image_to_blob(b, image, x);
}

/* One net's output may reach the next under another shape of the same size. Another size, from
 * --input-shape, is taken if the axes agree. */
static Tensor *hand_over(Builder *b, Tensor *x, const NetInput *input) {
    if (tensor_count(x) == shape_count(input->shape)) return build_reshape(b, x, input->shape);
    if (input->ranked) x = x->shape.rank > input->shape.rank ? at_rank(b, x, input->shape.rank) : x;
    if (input->ranked ? x->shape.rank == input->shape.rank : x->shape.rank >= 3) return x;
    return builder_fail(b, "a stage of the pipeline takes it as %s, but is given %s",
                        shape_text(b->region, input->shape), shape_text(b->region, x->shape));
}

static Blob *enter_net(Walk *w, const Net *net, const Feature *feature) {
    Importer *im = w->im;
    Blob *blob = map_get(&w->features, feature->name);
    if (blob->failed) return blob;
    NetInput input = describe_input(im, net, feature);
    Tensor *x = blob->value.tensor;
    if (input.has_shape && map_get(&w->declarers, feature->name) != net)
        x = hand_over(im->b, x, &input);
    x = input.pixels.is_image ? preprocess(im, x, &input.pixels) : build_cast(im->b, x, TYPE_F32);
    return blob_new(im->b, x, !input.ranked);
}

static Blob *plain_blob(Importer *im, const Map *blobs, const char *name) {
    Blob *blob = map_get(blobs, name);
    if (!blob)
        error_set(im->error, "there is no such blob");
    else if (blob->value.kind != MASKED_NOT)
        masked_refuse(im->b, blob->value);
    return settle(im, blob, "output", name);
}

static void import_net(Walk *w, const Net *net) {
    Importer *im = w->im;
    const Strings *cuts = &im->options->cuts;
    Map blobs = {0};
    for (int i = 0; i < net->description.inputs.count; i++) {
        const Feature *feature = &net->description.inputs.items[i];
        declare_feature(w, feature->name);
        map_put(im->region, &blobs, feature->name,
                settle(im, enter_net(w, net, feature), "input", feature->name));
    }
    for (int i = 0; i < net->layers.count; i++)
        if (!cuts->count || net->layers.items[i].needed)
            espresso_layer(im, net, &net->layers.items[i], &blobs);
    for (int i = 0; i < net->outputs.count; i++) {
        const char *name = net->outputs.items[i];
        bool is_left_out = cuts->count && !map_get(&blobs, name);
        map_put(im->region, &w->features, name,
                is_left_out ? settle(im, NULL, "output", name) : plain_blob(im, &blobs, name));
    }
    for (int i = 0; i < cuts->count; i++)
        if (map_get(&net->writers, cuts->items[i]) || map_get(&blobs, cuts->items[i]))
            map_put(im->region, &w->cuts, cuts->items[i], map_get(&blobs, cuts->items[i]));
}

static void mark_needed_layers(Importer *im, const Pipeline *pipeline) {
    Map wanted = {0};
    for (int i = 0; i < im->options->cuts.count; i++)
        map_put(im->region, &wanted, im->options->cuts.items[i], im);
    for (int n = pipeline->nets.count - 1; n >= 0; n--)
        for (int i = pipeline->nets.items[n]->layers.count - 1; i >= 0; i--) {
            NetLayer *layer = &pipeline->nets.items[n]->layers.items[i];
            for (int k = 0; k < layer->tops.count; k++)
                layer->needed |= map_get(&wanted, layer->tops.items[k]) != NULL;
            for (int k = 0; layer->needed && k < layer->bottoms.count; k++)
                map_put(im->region, &wanted, layer->bottoms.items[k], im);
        }
}

static bool has_ranks(const Net *net) {
    const Features *inputs = &net->description.inputs;
    const json_t *entry = json_object_get(net->shapes, inputs->count ? inputs->items[0].name : "");
    return entry ? json_object_get(entry, "_rank") != NULL : net->description.specification > 3;
}

static void add_output(Walk *w, const Map *blobs, const char *name) {
    Importer *im = w->im;
    const Blob *blob = plain_blob(im, blobs, name);
    if (blob->failed) return;
    const Net *writer = w->pipeline->nets.items[0];
    for (int i = 0; i < w->pipeline->nets.count; i++)
        if (map_get(&w->pipeline->nets.items[i]->writers, name))
            writer = w->pipeline->nets.items[i];
    Tensor *y = has_ranks(writer) ? blob_logical(im->b, blob) : blob->value.tensor;
    const Description *d = &writer->description;
    bool labelled = d->labels.count && d->probabilities && !strcmp(d->probabilities, name);
    if (labelled && tensor_count(y) % d->labels.count)
        error_set(im->error, "it is %s, but there are %d labels", shape_text(im->region, y->shape),
                  d->labels.count);
    if (labelled) y = build_reshape(im->b, y, SHAPE(-1, d->labels.count));
    Port *port = build_output(im->b, name, y);
    if (labelled && !im->error->failed) port->labels = d->labels;
    settle(im, NULL, "output", name);
}

static void add_outputs(Walk *w) {
    const Pipeline *p = w->pipeline;
    const Strings *cuts = &w->im->options->cuts, *last = &p->nets.items[p->nets.count - 1]->outputs;
    for (int i = 0; i < cuts->count; i++) add_output(w, &w->cuts, cuts->items[i]);
    if (cuts->count) return;
    bool classifies = false;
    for (int i = 0; p->description && i < p->description->outputs.count; i++) {
        const Feature *output = &p->description->outputs.items[i];
        if (output->kind == FEATURE_ARRAY || output->kind == FEATURE_IMAGE)
            add_output(w, &w->features, output->name);
        else
            classifies = true;
    }
    const char *probabilities = p->nets.items[p->nets.count - 1]->description.probabilities;
    if (classifies && probabilities) add_output(w, &w->features, probabilities);
    for (int i = 0; !p->description && i < last->count; i++)
        add_output(w, &w->features, last->items[i]);
}

void pipeline_import(Importer *im, const Pipeline *pipeline) {
    Walk w = {.im = im, .pipeline = pipeline};
    mark_needed_layers(im, pipeline);
    for (int i = 0; pipeline->description && i < pipeline->description->inputs.count; i++)
        declare_feature(&w, pipeline->description->inputs.items[i].name);
    for (int i = 0; i < pipeline->nets.count; i++) import_net(&w, pipeline->nets.items[i]);
    bool cut_before_it = im->options->cuts.count > 0;
    for (int i = 0; i < im->options->cuts.count; i++)
        cut_before_it &= map_get(&w.cuts, im->options->cuts.items[i]) != NULL;
    if (pipeline->unsupported && !cut_before_it)
        import_block(im, "%s", pipeline->unsupported);
    else
        add_outputs(&w);
}
