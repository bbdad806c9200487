#include "backend/target.h"

#include "base/text.h"

#include <strings.h>

Targets target_list(Region *region, Error *error) {
    Targets targets = {0};
    host_targets(region, &targets, error);
    device_targets(region, &targets);
    return targets;
}

static bool has_alias(const Target *target, const char *name) {
    for (const char *alias = target->aliases; alias && *alias; alias += strspn(alias, " ")) {
        size_t length = strcspn(alias, " ");
        bool prefix = alias[length - 1] == '*';
        if (strncasecmp(alias, name, length - prefix) == 0 && (prefix || !name[length]))
            return true;
        alias += length;
    }
    return false;
}

const Target *target_find(Region *region, const char *name, Error *error) {
    Targets targets = target_list(region, error);
    if (error->failed) return NULL;
    Text names = text_new(region);
    for (int i = 0; i < targets.count; i++) {
        const Target *target = targets.items[i];
        if (strcasecmp(target->name, name) == 0 || has_alias(target, name)) return target;
        text_format(&names, "%s%s", i ? ", " : "", target->name);
    }
    error_set(error, "unknown target '%s'\n  choose one of %s; `ingot targets` lists boards too",
              name, names.data);
    return NULL;
}

const char *level_name(Level level) {
    static const char *const names[LEVEL_COUNT] = {"time", "balanced", "ram"};
    return names[level];
}
