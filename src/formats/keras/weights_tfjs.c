/* A manifest's names vary with the writer: "dense/kernel", "sequential/dense/kernel",
 * "bidirectional/forward_lstm/lstm_cell_1/kernel". In all of them the role comes last and the
 * layer's name earlier; the names of the models around it and of its parts settle what is left. */
#include "formats/keras/weights.h"

#include "base/text.h"

#include <string.h>

typedef LIST(int) Places;

/* How many entries may share a component before the search is given up. */
enum { MOST_CANDIDATES = 4096 };

static Map index_components(Region *region, const Manifest *manifest) {
    Map index = {0};
    for (int i = 0; i < manifest->entries.count; i++)
        for (const char *at = manifest->entries.items[i].name, *end; (end = strchr(at, '/'));
             at = end + 1) {
            Places *places = map_get_bytes(&index, at, (size_t)(end - at));
            if (!places)
                map_put_bytes(region, &index, at, (size_t)(end - at), places = NEW(region, Places));
            if (!places->count || places->items[places->count - 1] != i)
                LIST_PUSH(region, *places, i);
        }
    return index;
}

/* Where "name/" starts a component of the path, the last time; or NULL. */
static const char *find_component(const char *path, const char *name) {
    const char *found = NULL;
    for (const char *at = path; *name && (at = strstr(at, name)); at++)
        if ((at == path || at[-1] == '/') && at[strlen(name)] == '/') found = at;
    return found;
}

static bool has_role(const char *path, const char *role) {
    const char *last = strrchr(path, '/') + 1;
    size_t length = strcspn(last, ":");
    return strlen(role) == length && memcmp(last, role, length) == 0;
}

/* Higher is better; 0 is no match. */
static int score_of(Region *region, const KerasWeight *weight, const char *path) {
    enum { MATCH = 1000, HINT = 100 };
    const KerasLayer *listed = keras_listed_layer(weight->layer);
    const char *place = find_component(path, listed->name);
    /* Keras 3 calls a depthwise layer's weight just that. */
    bool is_lone_kernel = strncmp(listed->class_name, "Depthwise", 9) == 0 &&
                          strstr(weight->role, "kernel") && has_role(path, "kernel");
    if (!place || !(has_role(path, weight->role) || is_lone_kernel)) return 0;
    int score = MATCH;
    for (const char *at = path; *at && score > 1; at++) score -= *at == '/';
    for (const KerasLayer *model = listed->parent; model; model = model->parent)
        score += find_component(path, model->name) ? HINT : 0;
    for (const KerasLayer *part = weight->layer; part != listed; part = part->parent) {
        bool is_direction = strstr(part->key, "ward_layer");
        const char *hint =
            is_direction ? region_format(region, "/%.*s", (int)strcspn(part->key, "_"), part->key)
                         : region_format(region, "/%s", part->name);
        score += strstr(place + strlen(listed->name), hint) ? HINT : 0;
    }
    return score;
}

static const ManifestEntry *find_entry(Importer *im, const Manifest *manifest, const Map *index,
                                       const KerasWeight *weight) {
    const char *name = keras_listed_layer(weight->layer)->name, *slash = strrchr(name, '/');
    const Places *places = map_get(index, slash ? slash + 1 : name);
    const ManifestEntry *best = NULL, *rival = NULL;
    int best_score = 1;
    for (int i = 0; places && i < places->count && i < MOST_CANDIDATES; i++) {
        const ManifestEntry *entry = &manifest->entries.items[places->items[i]];
        int score = score_of(im->region, weight, entry->name);
        if (score) score = 2 * score + shape_equal(entry->shape, weight->shape);
        if (score < best_score) continue;
        rival = score == best_score ? best : NULL;
        best = entry;
        best_score = score;
    }
    name = printable(im->region, name);
    if (!best)
        import_block(im, "layer '%s': the manifest has no %s for it", name, weight->role);
    else if (rival || places->count > MOST_CANDIDATES)
        import_block(im,
                     "layer '%s': several weights could be its %s; give the layers unique names",
                     name, weight->role);
    else if (!shape_equal(best->shape, weight->shape))
        import_block(im, "layer '%s': its %s must be %s, but the manifest's '%s' is %s", name,
                     weight->role, shape_text(im->region, weight->shape),
                     printable(im->region, best->name), shape_text(im->region, best->shape));
    else
        return best;
    return NULL;
}

static const float *floats_of(Region *region, const ManifestEntry *entry) {
    const void *stored = manifest_values(region, entry);
    if (entry->type == TYPE_F32) return stored;
    float *floats = NEW_ARRAY(region, float, shape_count(entry->shape));
    for (int64_t k = 0; k < shape_count(entry->shape); k++)
        floats[k] = (float)element_get(entry->type, stored, k);
    return floats;
}

bool keras_load_manifest(Importer *im, KerasSource *source, const Manifest *manifest) {
    Map index = index_components(im->region, manifest);
    bool *taken = NEW_ARRAY(im->region, bool, manifest->entries.count);
    for (int i = 0; i < source->weights.count; i++) {
        KerasWeight *weight = source->weights.items[i];
        const ManifestEntry *entry = find_entry(im, manifest, &index, weight);
        if (!entry) continue;
        if (taken[entry - manifest->entries.items])
            import_block(im, "two layers claim the weight '%s'; give the layers unique names",
                         printable(im->region, entry->name));
        taken[entry - manifest->entries.items] = true;
        weight->data = (float *)floats_of(im->region, entry);
        weight->stored_as = entry->name;
        weight->encoding = manifest_encoding(im->region, entry);
    }
    for (int i = 0; i < manifest->entries.count && !im->options->cuts.count; i++)
        if (!taken[i]) {
            import_note(im, "no layer reads the weight '%s'",
                        printable(im->region, manifest->entries.items[i].name));
            break;
        }
    return !im->blockers.count;
}
