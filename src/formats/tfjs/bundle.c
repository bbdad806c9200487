#include "formats/tfjs/bundle.h"

#include "base/text.h"
#include "formats/tfjs/names.h"
#include "os/file.h"

#include <string.h>

bool hdf5_is_at_start(Bytes bytes) {
    return bytes.size >= 8 && memcmp(bytes.data, "\x89HDF\r\n\x1a\n", 8) == 0;
}

static bool mentions(Bytes text, const char *word) {
    return json_starts_object(text) && strstr((const char *)text.data, word);
}

static bool is_topology(Bytes text) {
    return mentions(text, "modelTopology") || mentions(text, "class_name") ||
           mentions(text, "className");
}

static int find_member(const Bundle *bundle, const char *name) {
    while (strncmp(name, "./", 2) == 0) name += 2;
    return zip_find(bundle->zip, region_format(bundle->region, "%s%s", bundle->prefix, name));
}

static bool is_lent(const Bundle *bundle, const char *name) {
    return bundle->shard.name && strcmp(name, bundle->shard.name) == 0;
}

bool bundle_has(const Bundle *bundle, const char *name) {
    if (is_lent(bundle, name)) return true;
    if (bundle->zip) return find_member(bundle, name) >= 0;
    return bundle->folder && path_exists(path_join(bundle->region, bundle->folder, name));
}

bool bundle_read(Region *region, const Bundle *bundle, const char *name, Bytes *bytes,
                 Error *error) {
    if (is_lent(bundle, name)) {
        *bytes = (Bytes){bundle->shard.data, bundle->shard.size};
        return true;
    }
    if (bundle->folder) {
        const char *path = path_inside(region, bundle->folder, name, error);
        return path && file_read(region, path, bytes, error);
    }
    if (!bundle_has(bundle, name)) return FAIL(error, "'%s' is missing", printable(region, name));
    return zip_unpack(region, bundle->zip, find_member(bundle, name), LIMIT_FILE_BYTES, bytes,
                      error);
}

/* How likely a file is to be the main one, by its name; 0 if it cannot be. */
static int rank_of(Region *region, const char *path) {
    static const char *const endings[] = {".hdf5", ".h5", ".keras", ".mjs", ".js", ".json"};
    const char *name = path_name(region, path);
    if (name[0] == '.' || ends_with(name, ".weights.h5")) return 0;
    int rank = 0;
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(name, endings[i])) rank = 2 * (i + 1) + (strncmp(name, "model.", 6) == 0);
    return rank;
}

static bool can_be_main(Bytes bytes) {
    return is_topology(bytes) || hdf5_is_at_start(bytes) || zip_is_at_start(bytes);
}

static bool choose_main(Bundle *bundle, Strings names, Error *error) {
    Region *region = bundle->region;
    const char *best = NULL, *rival = NULL;
    int best_rank = 1;
    for (int i = 0; i < names.count; i++) {
        int rank = rank_of(region, names.items[i]);
        if (rank < best_rank) continue;
        Region *scope = region_child(region);
        Bytes bytes;
        bool fits = bundle_read(scope, bundle, names.items[i], &bytes, error) && can_be_main(bytes);
        region_free(scope);
        if (!bundle->zip) error_clear(error);
        if (error->failed) return false;
        if (!fits) continue;
        rival = rank == best_rank ? best : NULL;
        best = names.items[i];
        best_rank = rank;
    }
    if (rival)
        return FAIL(error, "it holds several models, such as '%s' and '%s'\n  name one file",
                    printable(region, rival), printable(region, best));
    if (!best || !bundle_read(region, bundle, best, &bundle->main, error)) return false;
    bundle->name = path_name(region, best);
    bundle->prefix = region_string(region, best, strlen(best) - strlen(bundle->name));
    return true;
}

/* Makes the archive that is the main file the bundle. */
static bool enter_archive(Bundle *bundle, Error *error) {
    Bytes archive = bundle->main;
    *bundle = (Bundle){.region = bundle->region, .zip = NEW(bundle->region, Zip), .prefix = ""};
    return zip_load(bundle->region, archive, bundle->zip, error) &&
           choose_main(bundle, bundle->zip->names, error);
}

bool bundle_open(Region *region, const Importer *im, Bundle *bundle, Error *error) {
    *bundle = (Bundle){.region = region,
                       .folder = im->folder,
                       .prefix = "",
                       .name = path_name(region, im->path),
                       .main = im->bytes,
                       .shard = im->options->shard};
    if (im->is_folder) {
        Strings names = {0};
        bundle->folder = im->path;
        if (!folder_list(region, im->path, &names, error) || !choose_main(bundle, names, error))
            return false;
    }
    /* Twice, for a .keras file inside a zip. */
    for (int depth = 0; depth < 2 && zip_is_at_start(bundle->main); depth++)
        if (!enter_archive(bundle, error)) return false;
    return is_topology(bundle->main) || hdf5_is_at_start(bundle->main);
}

MainKind bundle_kind(const Importer *im) {
    Region *scope = region_child(im->region);
    Error error = {0};
    Bundle bundle;
    MainKind kind =
        bundle_open(scope, im, &bundle, &error) || error.failed ? MAIN_KERAS : MAIN_OTHER;
    if (!error.failed && kind == MAIN_KERAS && mentions(bundle.main, "Placeholder")) {
        const json_t *root = json_read(scope, bundle.main, &error);
        if (json_object_get(json_object_get(root, "modelTopology"), "node")) kind = MAIN_TFJS_GRAPH;
    }
    region_free(scope);
    return kind;
}

/* A file that is only there to help: if it is absent or unreadable, it says nothing. */
static Bytes read_aside(Region *region, const Bundle *bundle, const char *name) {
    Bytes bytes = {0};
    return bundle_read(region, bundle, name, &bytes, &(Error){0}) ? bytes : (Bytes){0};
}

/* Teachable Machine starts each line with its number. */
static Strings labels_of_lines(Region *region, Bytes text) {
    Strings labels = {0};
    const char *at = text.size ? (const char *)text.data : "";
    if (strncmp(at, "\xef\xbb\xbf", 3) == 0) at += 3;
    for (; *at; at += strspn(at, "\r\n")) {
        const char *number = region_format(region, "%d ", labels.count);
        if (strncmp(at, number, strlen(number)) == 0) at += strlen(number);
        size_t length = strcspn(at, "\r\n");
        LIST_PUSH(region, labels, printable(region, region_string(region, at, length)));
        at += length;
    }
    return labels;
}

const json_t *bundle_describe_ports(const Bundle *bundle, Importer *im) {
    Graph *graph = im->b->graph;
    const json_t *metadata =
        json_read(im->region, read_aside(im->region, bundle, "metadata.json"), &(Error){0});
    Strings labels = labels_of_lines(im->region, read_aside(im->region, bundle, "labels.txt"));
    Port *output = graph->outputs.count == 1 ? graph->outputs.items : NULL;
    if (output && labels_fit(labels, output->tensor)) output->labels = labels;
    names_read(im->region, metadata, graph);
    if (output && im->options->cuts.count) output->labels = (Strings){0};
    if (graph->inputs.count == 1 &&
        strcmp(json_text_at(metadata, "packageName", ""), "@teachablemachine/image") == 0)
        port_set_pixel_range(&graph->inputs.items[0], -1, 1);
    return metadata;
}

void port_set_pixel_range(Port *port, float black, float white) {
    port->has_pixel_map = true;
    for (int c = 0; c < COUNT_OF(port->gain); c++) {
        port->gain[c] = (white - black) / 255;
        port->offset[c] = black;
    }
}
