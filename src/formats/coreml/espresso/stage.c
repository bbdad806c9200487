/* A compiled network as a stage of a pipeline. */
#include "formats/coreml/espresso/layer.h"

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
                         attr_real(a, "bias_a", 0),
                         NULL};
    attr_require(a, "center_mean", 0);
    attr_refuse_unread(a);
    error_prefix(im->error, "its preprocessing");
}

/* The oldest nets have their preprocessing only in model/coremldata.bin. */
static void read_preprocessing(Importer *im, const Net *net, StageInput *input) {
    const Feature *feature = input->feature;
    const json_t *json =
        json_object_get(json_object_get(net->json, "transform_params"), feature->name);
    if (json)
        read_transform(im, json, &input->pixels);
    else if (feature->kind != FEATURE_IMAGE)
        return;
    else if (!net->preprocessing.data)
        error_set(im->error,
                  "its preprocessing is in model/" DESCRIPTION_FILE ", which is missing");
    else if (!preprocessing_read(net->preprocessing, feature->name, &input->pixels))
        error_set(im->error, "model/" DESCRIPTION_FILE " is cut short or damaged");
    input->pixels.is_image = true;
    if (input->pixels.gray != 0 && shape_at_rank(input->shape, STORAGE_AXES).dim[AXIS_K] == 1)
        import_note(im, "unconfirmed: a grey image's bias");
}

static void describe(Importer *im, const Stage *stage, StageInput *input) {
    const Net *net = (const Net *)stage;
    const json_t *entry = json_object_get(net->shapes, input->feature->name);
    if (entry && !net_shape(entry, &input->shape, &input->ranked))
        error_set(im->error, "its entry in the shape table is malformed: %s",
                  json_excerpt(im->region, entry));
    if (!entry && input->has_shape && stage->description.specification <= 3)
        stage_input_without_rank(input);
    input->has_shape |= entry != NULL;
    input->any_size = true;
    read_preprocessing(im, net, input);
}

static void mark(Importer *im, Stage *stage, Map *wanted) {
    Net *net = (Net *)stage;
    for (int i = net->layers.count - 1; i >= 0; i--) {
        NetLayer *layer = &net->layers.items[i];
        for (int k = 0; k < layer->tops.count; k++)
            layer->needed |= map_get(wanted, layer->tops.items[k]) != NULL;
        for (int k = 0; layer->needed && k < layer->bottoms.count; k++)
            map_put(im->region, wanted, layer->bottoms.items[k], im);
    }
}

static void build(Importer *im, Stage *stage, Map *blobs) {
    const Net *net = (const Net *)stage;
    for (int i = 0; i < net->layers.count; i++)
        if (!im->options->cuts.count || net->layers.items[i].needed)
            espresso_layer(im, net, &net->layers.items[i], blobs);
}

const StageKind espresso_stage = {describe, mark, build};
