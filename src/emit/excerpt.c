#include "emit/excerpt.h"

#include "emit/items.h"

#include <string.h>

/* A file, or an #if with all its branches. Keeping anything in it keeps its frame: the conditions
 * and the companions. */
typedef struct Block {
    struct Block *outer;
    LIST(struct Entry *) frame;
    bool kept;
} Block;

typedef struct {
    const char *path;
    Map sees; /* itself, and all that it includes, by path */
    Strings seen;
} File;

typedef struct Entry {
    const Item *item;
    const File *file;
    Block *block;
    bool kept;
} Entry;

typedef LIST(Entry *) Entries;

typedef struct {
    Region *region;
    const Embedded *files;
    Map read;      /* the Files, by path */
    Entries order; /* each file after those that it includes */
    Map by_name;   /* to the Entries that define it */
} Excerpt;

static const File *read_file(Excerpt *x, const Embedded *source);

static void let_see(Region *region, File *file, const char *path) {
    if (map_get(&file->sees, path)) return;
    map_put(region, &file->sees, path, file);
    LIST_PUSH(region, file->seen, path);
}

static void read_included(Excerpt *x, File *from, const char *name) {
    Region *region = x->region;
    const char *folder = path_folder(region, from->path);
    for (; strncmp(name, "../", 3) == 0; name += 3) folder = path_folder(region, folder);
    const char *path = strcmp(folder, ".") == 0 ? name : path_join(region, folder, name);
    for (const Embedded *source = x->files; source->path; source++) {
        if (strcmp(source->path, path) != 0) continue;
        const File *included = read_file(x, source);
        for (int i = 0; i < included->seen.count; i++)
            let_see(region, from, included->seen.items[i]);
    }
}

static void index_entry(Excerpt *x, Entry *entry) {
    for (int i = 0; i < entry->item->names.count; i++) {
        const char *name = entry->item->names.items[i];
        Entries *entries = map_get(&x->by_name, name);
        if (!entries) map_put(x->region, &x->by_name, name, entries = NEW(x->region, Entries));
        LIST_PUSH(x->region, *entries, entry);
    }
}

static const File *read_file(Excerpt *x, const Embedded *source) {
    File *file = map_get(&x->read, source->path);
    if (file) return file;
    file = NEW(x->region, File);
    file->path = source->path;
    map_put(x->region, &x->read, file->path, file);
    let_see(x->region, file, file->path);
    Items items = items_of(x->region, source->text);
    for (int i = 0; i < items.count; i++)
        if (items.items[i].kind == ITEM_INCLUDE)
            read_included(x, file, items.items[i].names.items[0]);
    Block *block = NEW(x->region, Block);
    for (int i = 0; i < items.count; i++) {
        const Item *item = &items.items[i];
        if (item->kind == ITEM_INCLUDE) continue;
        if (item->kind == ITEM_IF) {
            Block *inner = NEW(x->region, Block);
            inner->outer = block;
            block = inner;
        }
        Entry *entry = NEW(x->region, Entry);
        *entry = (Entry){item, file, block, false};
        LIST_PUSH(x->region, x->order, entry);
        if (item->kind == ITEM_DEFINITION)
            index_entry(x, entry);
        else
            LIST_PUSH(x->region, block->frame, entry);
        if (item->kind == ITEM_ENDIF && block->outer) block = block->outer;
    }
    return file;
}

static void keep_names(Excerpt *x, Strings names, const File *from);

static void keep(Excerpt *x, Entry *entry) {
    if (entry->kept) return;
    entry->kept = true;
    keep_names(x, entry->item->uses, entry->file);
    for (Block *block = entry->block; block && !block->kept; block = block->outer) {
        block->kept = true;
        for (int i = 0; i < block->frame.count; i++) keep(x, block->frame.items[i]);
    }
}

/* A file means the definitions that it can see. `from` is NULL for code that sees them all. */
static void keep_names(Excerpt *x, Strings names, const File *from) {
    for (int n = 0; n < names.count; n++) {
        const Entries *entries = map_get(&x->by_name, names.items[n]);
        for (int i = 0; entries && i < entries->count; i++)
            if (!from || map_get(&from->sees, entries->items[i]->file->path))
                keep(x, entries->items[i]);
    }
}

/* A type, or a list of fields, only holds them. */
static bool computes_floats(const Item *item) {
    bool floats = false;
    for (int i = 0; i < item->uses.count; i++) {
        const char *name = item->uses.items[i];
        if (strcmp(name, "typedef") == 0 || strcmp(name, "X") == 0) return false;
        floats |= strcmp(name, "float") == 0;
    }
    return floats;
}

bool excerpt_print(Text *text, const Embedded *files, const char *code, Map *defined) {
    Region *region = text->region;
    Excerpt x = {.region = region, .files = files};
    for (const Embedded *file = files; file->path; file++) read_file(&x, file);
    keep_names(&x, names_in(region, code), NULL);
    const File *file = NULL;
    bool gap = false, floats = false;
    for (int e = 0; e < x.order.count; e++) {
        const Entry *entry = x.order.items[e];
        const Item *item = entry->item;
        gap |= item->spaced;
        if (!entry->kept) continue;
        if (entry->file != file) text_format(text, "\n/* ---- %s ---- */\n", entry->file->path);
        if (entry->file != file || (gap && item->kind != ITEM_ELSE && item->kind != ITEM_ENDIF))
            text_add(text, "\n");
        file = entry->file;
        floats |= computes_floats(item);
        gap = false;
        text_append(text, item->text, item->length);
        text_add(text, "\n");
        for (int i = 0; i < item->names.count; i++)
            map_put(region, defined, item->names.items[i], text);
    }
    return floats;
}
