#include "formats/coreml/description.h"

#include "base/text.h"
#include "formats/coreml/cursor.h"

#include <string.h>

bool model_is_network(uint32_t type) {
    return type == MODEL_NETWORK || type == MODEL_CLASSIFIER || type == MODEL_REGRESSOR;
}

bool model_is_pipeline(uint32_t type) {
    return type >= MODEL_PIPELINE_CLASSIFIER && type <= MODEL_PIPELINE;
}

const char *model_refusal(Region *region, uint32_t type) {
    static const struct {
        uint32_t first, last;
        const char *what;
    } kinds[] = {{300, 499, "a linear, tree, SVM or nearest-neighbour model"},
                 {555, 555, "custom code"},
                 {556, 556, "a link to another model"},
                 {600, 609, "an encoder of tabular features"},
                 {610, 610, "non-maximum suppression"},
                 {2002, 2002, "Vision's feature print"},
                 {2006, 2006, "the audio feature print"},
                 {2000, 2006, "a text or sound model of Create ML"},
                 {0, UINT32_MAX, "unknown"}};
    int k = 0;
    while (type < kinds[k].first || type > kinds[k].last) k++;
    return region_format(region, "a Core ML model of type %u (%s), %s", type, kinds[k].what,
                         kinds[k].first >= 2000
                             ? "whose network is part of Apple's operating system and not in the "
                               "file, so it can run nowhere else"
                             : "not a neural network");
}

static const char *text_of(Region *region, Bytes bytes) {
    return region_string(region, (const char *)bytes.data, bytes.size);
}

/* A negative size is no bound. */
static int32_t size_of(int64_t value) {
    return value < 0 ? INT32_MAX : saturate_i32(value);
}

static void allow(Region *region, Feature *feature, Shape shape) {
    LIST_PUSH(region, feature->others, (ShapeRange){shape, shape});
}

static void read_image(Region *region, const Ingot__Coreml__Image *image, Feature *feature) {
    int32_t planes = image->color == COLOR_RGB || image->color == COLOR_BGR ? 3 : 1;
    feature->kind = FEATURE_IMAGE;
    feature->color = image->color;
    feature->shape = SHAPE(1, planes, size_of(image->height), size_of(image->width));
    for (size_t i = 0; image->choices && i < image->choices->n_sizes; i++) {
        const Ingot__Coreml__Image__Size *size = image->choices->sizes[i];
        allow(region, feature, SHAPE(1, planes, size_of(size->height), size_of(size->width)));
    }
    if (!image->ranges || !image->ranges->height || !image->ranges->width) return;
    const Ingot__Coreml__Range *height = image->ranges->height, *width = image->ranges->width;
    LIST_PUSH(region, feature->others,
              (ShapeRange){SHAPE(1, planes, size_of(height->least), size_of(width->least)),
                           SHAPE(1, planes, size_of(height->most), size_of(width->most))});
}

static Shape read_shape(Importer *im, const int64_t *sizes, size_t count) {
    Shape shape = {0};
    if (count > 5)
        error_set(im->error, "an input or output has %zu axes, and not 5 or fewer", count);
    for (size_t k = 0; k < MIN(count, 5); k++) shape.dim[shape.rank++] = size_of(sizes[k]);
    return shape;
}

static void read_array(Importer *im, const Ingot__Coreml__Array *array, Feature *feature) {
    enum { INT8 = 131080, INT32 = 131104 };
    feature->kind = FEATURE_ARRAY;
    feature->type = array->element == INT32  ? TYPE_I32
                    : array->element == INT8 ? TYPE_I8
                                             : TYPE_F32;
    feature->shape = read_shape(im, array->sizes, array->n_sizes);
    for (size_t i = 0; array->choices && i < array->choices->n_shapes; i++) {
        const Ingot__Coreml__Array__Shape *choice = array->choices->shapes[i];
        allow(im->region, feature, read_shape(im, choice->sizes, choice->n_sizes));
    }
    if (!array->ranges) return;
    int64_t least[5], most[5];
    size_t rank = array->ranges->n_axes;
    for (size_t k = 0; k < MIN(rank, 5); k++) {
        least[k] = array->ranges->axes[k]->least;
        most[k] = array->ranges->axes[k]->most;
    }
    LIST_PUSH(im->region, feature->others,
              (ShapeRange){read_shape(im, least, rank), read_shape(im, most, rank)});
}

static Features read_features(Importer *im, Ingot__Coreml__Feature *const *stored, size_t count) {
    Features features = {0};
    if (count > LIMIT_FEATURES)
        error_set(im->error, "the model has more than %d inputs or outputs", LIMIT_FEATURES);
    for (size_t i = 0; i < count && !im->error->failed; i++) {
        const Ingot__Coreml__Type *type = stored[i]->type;
        Feature feature = {.name = stored[i]->name};
        if (!feature.name) error_set(im->error, "an input or output has no name");
        if (type && type->image) read_image(im->region, type->image, &feature);
        if (type && type->array) read_array(im, type->array, &feature);
        if (type && type->has_dictionary) feature.kind = FEATURE_DICTIONARY;
        if (feature.others.count && !(feature.shape.rank && shape_count(feature.shape)))
            feature.shape = feature.others.items[0].least;
        LIST_PUSH(im->region, features, feature);
    }
    return features;
}

bool description_from(Importer *im, const Ingot__Coreml__Interface *interface, Description *d) {
    d->inputs = read_features(im, interface->inputs, interface->n_inputs);
    d->outputs = read_features(im, interface->outputs, interface->n_outputs);
    if (!interface->n_functions) return !im->error->failed;
    d->function = im->options->function ? im->options->function : interface->default_function;
    for (size_t i = 0; i < interface->n_functions; i++) {
        const Ingot__Coreml__Function *function = interface->functions[i];
        if (strcmp(function->name, d->function) != 0) continue;
        d->inputs = read_features(im, function->inputs, function->n_inputs);
        d->outputs = read_features(im, function->outputs, function->n_outputs);
        break;
    }
    return !im->error->failed;
}

const Feature *feature_named(const Features *features, const char *name) {
    for (int i = 0; i < features->count; i++)
        if (!strcmp(features->items[i].name, name)) return &features->items[i];
    return NULL;
}

static bool range_holds(const ShapeRange *range, Shape shape) {
    bool holds = shape.rank == range->least.rank;
    for (int k = 0; holds && k < shape.rank; k++)
        holds = shape.dim[k] >= range->least.dim[k] && shape.dim[k] <= range->most.dim[k];
    return holds;
}

static void add_range(Text *text, const ShapeRange *range) {
    for (int k = 0; k < range->least.rank; k++) {
        int32_t least = range->least.dim[k], most = range->most.dim[k];
        text_format(text, "%s%d%s", k ? ", " : ", [", least, most == least ? "" : "..");
        if (most != least && most != INT32_MAX) text_format(text, "%d", most);
    }
    text_add(text, "]");
}

void feature_check_shape(Importer *im, const Feature *feature, Shape shape) {
    enum { MOST_SHOWN = 8 };
    if (!feature->shape.rank || shape_equal(shape, feature->shape)) return;
    Text allowed = text_new(im->region);
    text_add(&allowed, shape_text(im->region, feature->shape));
    for (int i = 0; i < feature->others.count; i++) {
        const ShapeRange *range = &feature->others.items[i];
        if (range_holds(range, shape)) return;
        bool is_default =
            shape_equal(range->least, feature->shape) && shape_equal(range->most, feature->shape);
        if (i < MOST_SHOWN && !is_default) add_range(&allowed, range);
    }
    error_set(im->error, "the model was not converted for %s\n  it takes %s%s",
              shape_text(im->region, shape), allowed.data,
              feature->others.count > MOST_SHOWN ? " and more" : "");
}

bool refuse_damaged(Importer *im, const char *file) {
    return FAIL(im->error, "%.200s is cut short or damaged\n  copy the whole model again", file);
}

static void read_labels(Region *region, Cursor *cursor, Description *d) {
    enum { TEXTS = 100, NUMBERS = 101 };
    uint64_t kind = cursor_number(cursor, 8);
    cursor->failed |= kind != TEXTS && kind != NUMBERS;
    for (int left = cursor_count(cursor, 8); left > 0 && !cursor->failed; left--) {
        const char *label =
            kind == TEXTS ? text_of(region, cursor_string(cursor))
                          : region_format(region, "%lld", (long long)cursor_number(cursor, 8));
        LIST_PUSH(region, d->labels, label);
    }
    Bytes blob = cursor_string(cursor);
    if (blob.size) d->probabilities = text_of(region, blob);
}

static void read_output_blobs(Region *region, Cursor *cursor, Description *d) {
    cursor->failed |= cursor_number(cursor, 8) != d->type;
    if (d->type == MODEL_CLASSIFIER) read_labels(region, cursor, d);
    int count = cursor_count(cursor, 8);
    cursor->failed |= count > LIMIT_FEATURES;
    for (int i = 0; i < count && !cursor->failed; i++)
        LIST_PUSH(region, d->output_blobs, text_of(region, cursor_string(cursor)));
}

bool description_read(Place place, Description *d) {
    enum { THREE_NUMBERS = 24 };
    Importer *im = place.files->im;
    Cursor cursor = {0};
    if (!place_read(place, DESCRIPTION_FILE, &cursor.rest)) return false;
    d->type = (uint32_t)cursor_number(&cursor, 4);
    if (model_is_network(d->type) || model_is_pipeline(d->type) || d->type == MODEL_PROGRAM) {
        cursor_take(&cursor, THREE_NUMBERS); /* the compiler's version */
        cursor_string(&cursor);
        d->specification = cursor_number(&cursor, 8);
        cursor_take(&cursor, THREE_NUMBERS);
        const Ingot__Coreml__Interface *interface = place_unpack(
            place, &ingot__coreml__interface__descriptor, cursor_string(&cursor), DESCRIPTION_FILE);
        if (!interface || !description_from(im, interface, d)) return false;
    }
    if (model_is_network(d->type)) read_output_blobs(im->region, &cursor, d);
    return !cursor.failed || refuse_damaged(im, DESCRIPTION_FILE);
}

bool preprocessing_read(Bytes bytes, const char *input, Preprocessing *p) {
    /* A map from input to number for each of these. */
    enum { IS_IMAGE, IS_BGR, IS_GRAY, BLUE, GREEN, RED, GRAY, SCALE, MAPS };
    float values[MAPS] = {[SCALE] = 1};
    Cursor cursor = {.rest = bytes};
    for (int map = 0; map < MAPS; map++)
        for (int left = cursor_count(&cursor, 12); left > 0; left--) {
            Bytes name = cursor_string(&cursor);
            float value = cursor_float(&cursor);
            if (name.size == strlen(input) && !memcmp(name.data, input, name.size))
                values[map] = value;
        }
    *p = (Preprocessing){values[IS_IMAGE] != 0, values[IS_BGR] != 0, values[SCALE], values[RED],
                         values[GREEN],         values[BLUE],        values[GRAY],  NULL};
    return !cursor.failed;
}
