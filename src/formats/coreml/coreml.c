/* Core ML: which of the things that go by that name a path is. Each becomes a pipeline of stages.
 * espresso/ reads compiled neural networks, mil/ ML Programs in both their forms, and network/
 * turns the layers of a source neural network into operations of such a program. */
#include "formats/coreml/coreml.h"

#include "base/text.h"
#include "formats/coreml/compiled.h"
#include "formats/coreml/espresso/layer.h"
#include "formats/coreml/mil/program.h"
#include "formats/coreml/network/network.h"
#include "formats/coreml/source.h"

#include <limits.h>
#include <string.h>

static bool is_other_part(const Importer *im) {
    return ends_with(im->path, ".espresso.weights") || ends_with(im->path, ".espresso.hwx") ||
           ends_with(im->path, DESCRIPTION_FILE) || ends_with(im->path, "weights/weight.bin");
}

static bool is_manifest(Bytes bytes) {
    return json_starts_object(bytes) && strstr((const char *)bytes.data, "\"rootModelIdentifier\"");
}

/* One that is cut short near its start has only its name to go by. */
static bool is_source_file(const Importer *im) {
    return source_is_model(im->bytes) ||
           (im->bytes.data[0] == 0x08 && ends_with(im->path, ".mlmodel"));
}

/* How deep in an archive a member lies that marks a model; INT_MAX for any other. */
static int depth_of_model(const char *member) {
    const char *name = member;
    int depth = 0;
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) depth++;
    if (!name[0]) return INT_MAX;
    bool marks = has_word(MANIFEST_FILE " " DESCRIPTION_FILE " " PROGRAM_FILE " " NET_FILE, name) ||
                 (ends_with(name, ".mlmodel") && name[0] != '.');
    return marks ? depth : INT_MAX;
}

/* The shallowest, or NULL. */
static const char *model_in(const Zip *zip) {
    const char *found = NULL;
    for (int i = 0, least = INT_MAX; i < zip->names.count; i++) {
        int depth = depth_of_model(zip->names.items[i]);
        if (depth < least) least = depth, found = zip->names.items[i];
    }
    return found;
}

static bool is_zipped_model(const Importer *im) {
    Region *scope = region_child(im->region);
    Zip zip;
    bool is = zip_load(scope, im->bytes, &zip, NEW(scope, Error)) && model_in(&zip);
    region_free(scope);
    return is;
}

static bool recognise(const Importer *im) {
    const char *text = (const char *)im->bytes.data;
    if (im->is_folder) {
        Place place = place_of_model((Importer *)im);
        return compiled_is_at(place) || source_is_package(place);
    }
    if (zip_is_at_start(im->bytes)) return is_zipped_model(im);
    if (json_starts_object(im->bytes))
        return !strstr(text, "\"class_name\"") &&
               (is_manifest(im->bytes) || strstr(text, "\"layer_shapes\"") ||
                (strstr(text, "\"layers\"") && strstr(text, "\"bottom\"")));
    return is_source_file(im) || mil_is_text(im->bytes) ||
           (starts_with(text, "bvx") && strstr(im->path, ".espresso.")) || is_other_part(im);
}

static void load_folder(Place place, Pipeline *pipeline) {
    if (compiled_is_at(place))
        compiled_load(place, pipeline);
    else
        source_load_package(place, pipeline);
}

/* A file, or the folder that a member marks. */
static const char *model_path(Place place, const char *member) {
    return ends_with(member, ".mlmodel") ? member : place_around(place, member).prefix;
}

static void load_archive(Place place, Pipeline *pipeline) {
    Importer *im = place.files->im;
    Zip *zip = NEW(im->region, Zip);
    if (!zip_load(im->region, im->bytes, zip, im->error)) return;
    place.files->zip = zip;
    place.files->folder = NULL;
    const char *member = model_in(zip), *path = model_path(place, member);
    for (int i = 0; i < zip->names.count; i++) {
        if (depth_of_model(zip->names.items[i]) != depth_of_model(member)) continue;
        const char *other = model_path(place, zip->names.items[i]);
        if (strcmp(other, path) == 0) continue;
        error_set(im->error, "it holds several models, such as '%.200s' and '%.200s'\n  unpack it",
                  printable(im->region, path), printable(im->region, other));
        return;
    }
    Bytes model;
    if (path != member)
        load_folder(place_around(place, member), pipeline);
    else if (place_read(place, member, &model))
        source_load(place_around(place, member), model, pipeline);
}

static void load(Place place, Pipeline *pipeline) {
    Importer *im = place.files->im;
    if (im->is_folder)
        load_folder(place, pipeline);
    else if (zip_is_at_start(im->bytes))
        load_archive(place, pipeline);
    else if (is_manifest(im->bytes))
        source_load_package(place, pipeline);
    else if (is_source_file(im))
        source_load(place, im->bytes, pipeline);
    else if (is_other_part(im) && !json_starts_object(im->bytes))
        error_set(im->error, "this is only a part of a Core ML model\n"
                             "  give the .mlmodelc or .mlpackage folder");
    else
        compiled_load_file(place, im->bytes, path_name(im->region, im->path), pipeline);
}

static void import(Importer *im) {
    Pipeline pipeline = {0};
    load(place_of_model(im), &pipeline);
    if (im->error->failed || im->layers_only) return;
    if (!pipeline.stages.count)
        error_set(im->error, "%s", pipeline.unsupported);
    else if (im->options->function && !pipeline.stages.items[0]->description.function)
        error_set(im->error, "only an ML Program has functions\n  leave out --function");
    else
        pipeline_import(im, &pipeline);
}

static void list_operators(Region *region, Strings *names) {
    espresso_list_layers(region, names);
    mil_list_operators(region, names);
    network_list_layers(region, names);
}

const Format format_coreml = {"Core ML", recognise, import, list_operators};
