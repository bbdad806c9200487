#include "federate/task.h"

#include "base/text.h"

#include <string.h>

enum { LIMIT_LIST_BYTES = 8 << 20, LIMIT_NAMES = 1 << 16, LIMIT_COUNT = 1 << 20 };

const char *task_text(Region *region, const char *text) {
    return printable(region, region_format(region, "%.100s", text));
}

static bool read_count(const json_t *settings, const char *key, int32_t *count, Error *error) {
    int64_t value;
    if (!json_to_int(json_object_get(settings, key), &value) || value < 1 || value > LIMIT_COUNT)
        return FAIL(error, "its %s is no whole number from 1 to %d", key, LIMIT_COUNT);
    *count = (int32_t)value;
    return true;
}

/* A list of names, or one alone. */
static bool read_names(Region *region, const json_t *json, const char *key, Strings *names,
                       Error *error) {
    size_t count = json_is_string(json) ? 1 : json_array_size(json);
    bool fits = count && count <= LIMIT_NAMES;
    for (size_t i = 0; fits && i < count; i++) {
        const char *name = json_string_value(json_is_string(json) ? json : json_array_get(json, i));
        LIST_PUSH(region, *names, name);
        fits = name;
    }
    return fits || FAIL(error, "its %s is no list of 1 to %d names", key, LIMIT_NAMES);
}

static bool read_images(Region *region, const json_t *settings, Task *task, Error *error) {
    /* DISCO's clients apply as many of their two steps as the list is long, whichever it names. */
    const json_t *steps = json_object_get(settings, "preprocessingFunctions");
    task->divides_pixels = !json_is_array(steps) || json_array_size(steps) > 1;
    return read_count(settings, "IMAGE_H", &task->height, error) &&
           read_count(settings, "IMAGE_W", &task->width, error) &&
           read_names(region, json_object_get(settings, "LABEL_LIST"), "LABEL_LIST", &task->labels,
                      error);
}

static bool read_table(Region *region, const json_t *settings, Task *task, Error *error) {
    const char *output =
        json_object_get(settings, "outputColumn") ? "outputColumn" : "outputColumns";
    json_t *categories = json_object_get(settings, "categoricalColumns"), *values;
    const char *heading;
    if (categories && !json_is_null(categories) && !json_is_object(categories))
        return FAIL(error, "its categoricalColumns are not understood");
    json_object_foreach(categories, heading, values) {
        if (!json_is_array(values) ||
            !read_names(region, values, "categoricalColumns", &(Strings){0}, error))
            return FAIL(error, "its categoricalColumns are not understood");
    }
    task->categories = json_is_object(categories) ? categories : NULL;
    return read_names(region, json_object_get(settings, "inputColumns"), "inputColumns",
                      &task->inputs, error) &&
           read_names(region, json_object_get(settings, output), output, &task->outputs, error);
}

static bool check_kind(Region *region, const json_t *settings, const Task *task, Error *error) {
    const char *scheme = json_text_at(settings, "scheme", "unnamed"),
               *backend = json_text_at(settings, "tensorBackend", "tfjs"),
               *strategy = json_text_at(settings, "aggregationStrategy", "mean");
    if (strcmp(backend, "tfjs") != 0)
        return FAIL(error, "its model is of the kind '%s', not a TF.js layers model",
                    task_text(region, backend));
    if (strcmp(scheme, "federated") != 0)
        return FAIL(error, "its scheme is '%s', not federated", task_text(region, scheme));
    if (!has_word("mean byzantine", strategy))
        return FAIL(error, "its aggregation is '%s', which is not supported",
                    task_text(region, strategy));
    return has_word("tabular image", task->data_type) ||
           FAIL(error, "its data is '%s', not tables or images",
                task_text(region, task->data_type));
}

/* A wish for privacy must not be missed because it stands in another version's place. */
static bool check_strays(const json_t *object, const char *keys, Error *error) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        if (has_word(keys, key) && !json_is_null(value) && !json_is_false(value))
            return FAIL(error, "its privacy setting '%s' is not understood where it stands", key);
    }
    return true;
}

static bool read_task(Region *region, const json_t *json, Task *task, Error *error) {
    const json_t *settings = task->settings, *share = json_object_get(settings, "validationSplit");
    int32_t epochs;
    if (!check_kind(region, settings, task, error) || !check_strays(json, "privacy", error) ||
        !check_strays(settings,
                      "noiseScale clippingRadius decentralizedSecure differentialPrivacy "
                      "byzantineFaultTolerance",
                      error) ||
        !privacy_read(region, json_object_get(settings, "privacy"), &task->privacy, error) ||
        !read_count(settings, "epochs", &epochs, error) ||
        !read_count(settings, "roundDuration", &task->epochs_in_round, error) ||
        !read_count(settings, "batchSize", &task->batch, error))
        return false;
    task->rounds = epochs / task->epochs_in_round;
    if (epochs % task->epochs_in_round || task->rounds > LIMIT_ROUNDS)
        return FAIL(error, "its epochs are not 1 to %d whole rounds", LIMIT_ROUNDS);
    task->validation_share = json_number_value(share);
    if (task->validation_share < 0 || task->validation_share >= 1)
        return FAIL(error, "its validationSplit is no share below 1");
    task->has_images = strcmp(task->data_type, "image") == 0;
    return (task->has_images ? read_images : read_table)(region, settings, task, error);
}

bool tasks_read(Region *region, Bytes bytes, Tasks *tasks, Error *error) {
    const json_t *list = json_read(region, bytes, &(Error){0});
    if (!json_is_array(list))
        return FAIL(error, "/tasks: the answer is no list of tasks\n  give the address of a DISCO "
                           "server, not of its web page");
    *tasks = (Tasks){0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *json = json_array_get(list, i),
                     *settings = json_object_get(json, "trainingInformation"),
                     *display = json_object_get(json, "displayInformation");
        Task task = {settings, json_text_at(json, "id", NULL),
                     json_text_at(display, "taskTitle", json_text_at(display, "title", "")),
                     .data_type =
                         json_text_at(json, "dataType", json_text_at(settings, "dataType", ""))};
        if (!task.id) continue;
        Error cause;
        error_clear(&cause);
        if (!read_task(region, json, &task, &cause))
            task.refusal = printable(region, cause.message);
        LIST_PUSH(region, *tasks, task);
    }
    return true;
}

bool tasks_fetch(Region *region, Server *server, Tasks *tasks) {
    Region *scope = region_child(region);
    Bytes bytes;
    bool ok = server_get(scope, server, "/tasks", LIMIT_LIST_BYTES, &bytes) &&
              tasks_read(region, bytes, tasks, server->error);
    region_free(scope);
    return ok;
}

const Task *task_fetch(Region *region, Server *server, const char *id) {
    Tasks tasks;
    if (!tasks_fetch(region, server, &tasks)) return NULL;
    for (int i = 0; i < tasks.count; i++) {
        const Task *task = &tasks.items[i];
        if (strcmp(task->id, id) != 0) continue;
        if (!task->refusal) return task;
        error_set(server->error, "the task '%s' cannot be joined: %s", id, task->refusal);
        return NULL;
    }
    error_set(server->error, "there is no task '%s'\n  leave out --task to list those there are",
              id);
    return NULL;
}
