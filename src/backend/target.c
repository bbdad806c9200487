#include "backend/target.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>

Targets target_list(Region *region, Error *error) {
    Targets targets = {0};
    vector_targets(region, &targets, error);
    mcu_targets(region, &targets);
    return targets;
}

typedef struct {
    const char *word;
    bool is_prefix;
    const Target *target;
} Name;

typedef LIST(Name) Names;

static Names all_names(Region *region, Targets targets) {
    Names names = {0};
    for (int i = 0; i < targets.count; i++) {
        const Target *target = targets.items[i];
        LIST_PUSH(region, names, (Name){target->name, false, target});
        for (const char *at = target->aliases; at && *at; at += strspn(at, "* ")) {
            size_t length = strcspn(at, "* ");
            LIST_PUSH(region, names,
                      (Name){region_string(region, at, length), at[length] == '*', target});
            at += length;
        }
    }
    return names;
}

/* How many letters must be added, dropped or changed in `text` to make it match. A prefix
 * that is missed counts one more, for the rest that it would ignore. */
static int distance_to(Name name, const char *text) {
    enum { LONGEST = 32 };
    int length = (int)strnlen(name.word, LONGEST), row[LONGEST + 1];
    for (int k = 0; k <= length; k++) row[k] = k;
    int least = length;
    for (; *text; text++) {
        for (int k = 1, diagonal = row[0]++; k <= length; k++) {
            int changed = diagonal + (tolower((unsigned char)*text) != name.word[k - 1]);
            diagonal = row[k];
            row[k] = MIN(changed, MIN(row[k], row[k - 1]) + 1);
        }
        least = MIN(least, row[length]);
    }
    return name.is_prefix ? least + (least > 0) : row[length];
}

static void refuse_name(Region *region, Names names, const char *name, int least, Error *error) {
    enum { FARTHEST = 3 };
    Text nearest = text_new(region), targets = text_new(region);
    for (int i = 0; i < names.count; i++) {
        Name other = names.items[i];
        if (other.word == other.target->name)
            text_format(&targets, "%s%s", i ? ", " : "", other.word);
        if (least <= FARTHEST && distance_to(other, name) == least)
            text_format(&nearest, "%s%s", nearest.length ? ", " : "\n  the nearest names are ",
                        other.word);
    }
    error_set(error, "unknown target '%s'%s\n  choose one of %s; `ingot targets` lists boards too",
              name, nearest.data, targets.data);
}

const Target *target_find(Region *region, const char *name, Error *error) {
    Names names = all_names(region, target_list(region, error));
    if (error->failed) return NULL;
    int least = INT_MAX;
    for (int i = 0; i < names.count; i++) {
        least = MIN(least, distance_to(names.items[i], name));
        if (!least) return names.items[i].target;
    }
    refuse_name(region, names, name, least, error);
    return NULL;
}

const char *level_name(Level level) {
    static const char *const names[LEVEL_COUNT] = {"time", "balanced", "ram"};
    return names[level];
}
