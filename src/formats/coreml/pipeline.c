#include "formats/coreml/pipeline.h"

#include "base/text.h"

#include <string.h>

typedef struct {
    Importer *im;
    const Pipeline *pipeline;
    Map features;  /* the Blobs that pass between stages, images before their preprocessing */
    Map declarers; /* for each input of the whole, the Stage that gave it its shape */
    Map writers;   /* for each output and cut, the Stage that has it */
    Map cuts;      /* the Blob for each name that the user asked for */
} Walk;

void stage_input_without_rank(StageInput *input) {
    input->ranked = false;
    if (input->shape.rank == 1) input->shape = SHAPE(input->shape.dim[0], 1, 1);
    input->shape = shape_at_rank(input->shape, 4);
}

static StageInput describe_input(Importer *im, const Stage *stage, const Feature *feature) {
    StageInput input = {.feature = feature,
                        .shape = feature->shape,
                        .has_shape = feature->shape.rank > 0,
                        .ranked = true,
                        .pixels = {.is_image = feature->kind == FEATURE_IMAGE, .scale = 1}};
    int color = feature->color;
    if (feature->kind != FEATURE_IMAGE && feature->kind != FEATURE_ARRAY)
        error_set(im->error, "only images and arrays are supported");
    if (input.pixels.is_image && color != COLOR_GRAY && color != COLOR_RGB && color != COLOR_BGR &&
        color != COLOR_GRAY_HALF)
        error_set(im->error, "colour space %d is not supported", color);
    stage->kind->describe(im, stage, &input);
    input.pixels.bgr |= color == COLOR_BGR;
    return input;
}

/* Without ranks, the sequence and the batch are the caller's to choose. */
static void check_given_shape(Importer *im, const StageInput *input, Shape given) {
    const Feature *feature = input->feature;
    if (!input->ranked && given.rank >= 3 && feature->shape.rank <= 4) {
        given = shape_at_rank(
            SHAPE(given.dim[given.rank - 3], given.dim[given.rank - 2], given.dim[given.rank - 1]),
            feature->shape.rank);
        if (feature->shape.rank == 1 && given.rank == 3 && shape_product(given, 1, 3) == 1)
            given.rank = 1;
    }
    feature_check_shape(im, feature, given);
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

static Blob *declare_input(Importer *im, const Stage *stage, const Feature *feature) {
    StageInput input = describe_input(im, stage, feature);
    bool has_pixels = input.pixels.is_image && feature->color != COLOR_GRAY_HALF;
    const Shape *given = given_shape(im, feature->name);
    if (given && !input.any_size) check_given_shape(im, &input, *given);
    if (im->error->failed) {
        LIST_PUSH(im->region, im->input_names, feature->name);
        return NULL;
    }
    if (!input.ranked && given && given->rank == STORAGE_AXES)
        input.shape = shape_at_rank(input.shape, STORAGE_AXES);
    Tensor *x = import_input(im, &(InputDeclaration){.name = feature->name,
                                                     .type = has_pixels ? TYPE_U8 : input.type,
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

/* By the first stage that reads it. */
static void declare_feature(Walk *w, const char *name) {
    for (int i = 0; i < w->pipeline->stages.count && !map_get(&w->features, name); i++) {
        Stage *stage = w->pipeline->stages.items[i];
        const Feature *feature = feature_named(&stage->description.inputs, name);
        if (!feature) continue;
        Blob *blob = settle(w->im, declare_input(w->im, stage, feature), "input", name);
        map_put(w->im->region, &w->features, name, blob);
        map_put(w->im->region, &w->declarers, name, stage);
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
    if (channels == 3) bias[1] = p->green, bias[2] = p->bgr ? p->red : p->blue;
    Tensor *image = build_cast(b, blob_to_image(b, x), TYPE_F32);
    image = build_affine(b, image, p->scale, 0);
    if (bias[0] != 0 || bias[1] != 0 || bias[2] != 0)
        image = build_add(b, image, build_constant(b, TYPE_F32, SHAPE(channels), NO_QUANT, bias));
    x = image_to_blob(b, image, x);
    if (!p->mean) return x;
    Shape s = shape_at_rank(x->shape, STORAGE_AXES);
    return build_sub(b, x,
                     build_reshape(b, p->mean, SHAPE(channels, s.dim[AXIS_H], s.dim[AXIS_W])));
}

/* One stage's output may reach the next under another shape of the same size. Another size, from
 * --input-shape, is taken if the axes agree. */
static Tensor *hand_over(Builder *b, Tensor *x, const StageInput *input) {
    if (tensor_count(x) == shape_count(input->shape)) return build_reshape(b, x, input->shape);
    if (input->ranked) x = x->shape.rank > input->shape.rank ? at_rank(b, x, input->shape.rank) : x;
    if (input->ranked ? x->shape.rank == input->shape.rank : x->shape.rank >= 3) return x;
    return builder_fail(b, "a stage of the pipeline takes it as %s, but is given %s",
                        shape_text(b->region, input->shape), shape_text(b->region, x->shape));
}

static Blob *enter_stage(Walk *w, const Stage *stage, const Feature *feature) {
    Importer *im = w->im;
    Blob *blob = map_get(&w->features, feature->name);
    if (blob->failed) return blob;
    StageInput input = describe_input(im, stage, feature);
    Tensor *x = input.ranked ? blob_logical(im->b, blob) : blob->value.tensor;
    if (input.has_shape && map_get(&w->declarers, feature->name) != stage)
        x = hand_over(im->b, x, &input);
    x = input.pixels.is_image ? preprocess(im, x, &input.pixels) : build_cast(im->b, x, input.type);
    return blob_new(im->b, x, !input.ranked);
}

static Blob *plain_blob(Importer *im, const Map *blobs, const char *name) {
    Blob *blob = map_get(blobs, name);
    if (!blob)
        error_set(im->error, "there is no such blob");
    else if (blob->value.kind != MASKED_NOT)
        masked_refuse(im->b, blob->value);
    else if (!blob->failed && !blob->value.tensor)
        error_set(im->error, "it is no tensor");
    return settle(im, blob, "output", name);
}

static void import_stage(Walk *w, Stage *stage) {
    Importer *im = w->im;
    const Strings *cuts = &im->options->cuts;
    Map blobs = {0};
    for (int i = 0; i < stage->description.inputs.count; i++) {
        const Feature *feature = &stage->description.inputs.items[i];
        declare_feature(w, feature->name);
        map_put(im->region, &blobs, feature->name,
                settle(im, enter_stage(w, stage, feature), "input", feature->name));
    }
    stage->kind->build(im, stage, &blobs);
    for (int i = 0; i < stage->outputs.count; i++) {
        const char *name = stage->outputs.items[i];
        bool is_left_out = cuts->count && !map_get(&blobs, name);
        map_put(im->region, &w->features, name,
                is_left_out ? settle(im, NULL, "output", name) : plain_blob(im, &blobs, name));
        map_put(im->region, &w->writers, name, stage);
    }
    for (int i = 0; i < cuts->count; i++) {
        const char *name = cuts->items[i];
        if (!map_get(&blobs, name)) continue;
        if (map_get(&w->cuts, name) && feature_named(&stage->description.inputs, name)) continue;
        map_put(im->region, &w->cuts, name, map_get(&blobs, name));
        map_put(im->region, &w->writers, name, stage);
    }
}

static void mark_needed_layers(Importer *im, const Pipeline *pipeline) {
    Map wanted = {0};
    for (int i = 0; i < im->options->cuts.count; i++)
        map_put(im->region, &wanted, im->options->cuts.items[i], im);
    for (int n = pipeline->stages.count - 1; n >= 0; n--)
        pipeline->stages.items[n]->kind->mark(im, pipeline->stages.items[n], &wanted);
}

static void add_output(Walk *w, const Map *blobs, const char *name) {
    Importer *im = w->im;
    const Blob *blob = plain_blob(im, blobs, name);
    if (blob->failed) return;
    const Stage *writer = map_get(&w->writers, name);
    if (!writer) writer = w->pipeline->stages.items[0];
    Tensor *y = writer->ranked ? blob_logical(im->b, blob) : blob->value.tensor;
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
    const Strings *cuts = &w->im->options->cuts,
                  *last = &p->stages.items[p->stages.count - 1]->outputs;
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
    const char *probabilities = p->stages.items[p->stages.count - 1]->description.probabilities;
    if (classifies && probabilities) add_output(w, &w->features, probabilities);
    for (int i = 0; !p->description && i < last->count; i++)
        add_output(w, &w->features, last->items[i]);
}

void pipeline_stop_at(Importer *im, Pipeline *p, const char *stage, uint32_t type) {
    Text text = text_new(im->region);
    text_format(&text, "%s%s is %s", stage ? "stage " : "it", stage ? stage : "",
                model_refusal(im->region, type));
    Strings outputs =
        p->stages.count ? p->stages.items[p->stages.count - 1]->outputs : (Strings){0};
    for (int i = 0; i < outputs.count; i++)
        text_format(&text, "%s%.200s", i ? "," : "\n  stop before it with --cut-output-tensors ",
                    outputs.items[i]);
    p->unsupported = text.data;
}

void pipeline_import(Importer *im, const Pipeline *pipeline) {
    Walk w = {.im = im, .pipeline = pipeline};
    if (im->options->cuts.count) mark_needed_layers(im, pipeline);
    for (int i = 0; pipeline->description && i < pipeline->description->inputs.count; i++)
        declare_feature(&w, pipeline->description->inputs.items[i].name);
    for (int i = 0; i < pipeline->stages.count; i++) import_stage(&w, pipeline->stages.items[i]);
    bool cut_before_it = im->options->cuts.count > 0;
    for (int i = 0; i < im->options->cuts.count; i++)
        cut_before_it &= map_get(&w.cuts, im->options->cuts.items[i]) != NULL;
    if (pipeline->unsupported && !cut_before_it)
        import_block(im, "%s", pipeline->unsupported);
    else
        add_outputs(&w);
}
