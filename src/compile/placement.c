#include "compile/placement.h"

#include "base/arithmetic.h"
#include "os/file.h"

#include <stdlib.h>

enum { MAX_POOLS = 16 };

typedef struct {
    PoolName name;
    int64_t bytes;
    int speed;
} Pool;

typedef LIST(Pool) Pools;

static bool read_sizes(Region *region, const char *text, Pools *pools) {
    Strings sizes = split_text(region, text, ",");
    for (int i = 0; i < sizes.count; i++) {
        double bytes;
        if (!text_to_count(sizes.items[i], &bytes) || bytes < 1) return false;
        LIST_PUSH(region, *pools,
                  (Pool){{region_format(region, "pool %d", i), i},
                         (int64_t)MIN(bytes, (double)LIMIT_ARENA_BYTES),
                         0});
    }
    return true;
}

static int grade(const json_t *properties, const char *key) {
    const char *word = json_text_at(properties, key, "MID");
    return (strcmp(word, "HIGH") == 0) - (strcmp(word, "LOW") == 0);
}

/* {"value": "512", "magnitude": "KBYTES"}, or 0. */
static int64_t size_of(const json_t *size) {
    static const char *const magnitudes[] = {"BYTES", "KBYTES", "MBYTES"};
    double value = json_number_value(json_object_get(size, "value"));
    const char *text = json_text_at(size, "value", NULL);
    if (text && !text_to_real(text, &value)) return 0;
    for (int i = 0; i < COUNT_OF(magnitudes); i++)
        if (value > 0 && strcmp(json_text_at(size, "magnitude", "BYTES"), magnitudes[i]) == 0)
            return (int64_t)MIN(value * (1 << 10 * i), (double)LIMIT_ARENA_BYTES);
    return 0;
}

static bool read_pool_list(Region *region, const json_t *root, Pools *pools, Error *error) {
    const json_t *list = json_object_get(json_object_get(root, "memory"), "mempools");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i), *properties = json_object_get(entry, "prop");
        if (strcmp(json_text_at(properties, "rights", ""), "ACC_READ") == 0) continue; /* flash */
        Pool pool = {{json_text_at(entry, "name", region_format(region, "pool %d", pools->count)),
                      pools->count},
                     size_of(json_object_get(entry, "size")),
                     grade(properties, "throughput") - grade(properties, "latency")};
        if (!pool.bytes)
            return FAIL(error,
                        "memory.mempools[%zu] has no size\n  write it as \"size\": {\"value\": "
                        "\"512\", \"magnitude\": \"KBYTES\"}",
                        i);
        LIST_PUSH(region, *pools, pool);
    }
    return pools->count || FAIL(error, "there is no RAM in a list memory.mempools");
}

static int by_speed(const void *a, const void *b) {
    const Pool *x = a, *y = b;
    return x->speed != y->speed ? y->speed - x->speed : x->name.number - y->name.number;
}

/* The fastest first. */
static bool read_pools(Region *region, const char *value, Pools *pools, Error *error) {
    if (value && !read_sizes(region, value, pools)) {
        *pools = (Pools){0};
        Bytes bytes;
        if (!file_read(region, value, &bytes, error)) return false;
        const json_t *root = json_read(region, bytes, error);
        if (!root || !read_pool_list(region, root, pools, error)) {
            error_prefix(error, "%s", value);
            return false;
        }
        qsort(pools->items, (size_t)pools->count, sizeof *pools->items, by_speed);
    }
    return pools->count <= MAX_POOLS ||
           FAIL(error, "--memory-pool gives more than the limit of %d pools", MAX_POOLS);
}

bool plan_placement(Region *region, const CompileOptions *options, PlanOptions *plan,
                    const PoolName **names, Error *error) {
    int32_t alignment = MAX(options->input_alignment, options->output_alignment);
    if (alignment > plan->target->alignment) {
        Target *target = region_copy(region, plan->target, sizeof *target);
        target->alignment = alignment;
        plan->target = target;
    }
    Pools pools = {0};
    if (!read_pools(region, options->pools, &pools, error)) return false;
    LIST(PoolName) named = {0};
    for (int i = 0; i < pools.count; i++) {
        LIST_PUSH(region, plan->pools, pools.items[i].bytes);
        LIST_PUSH(region, named, pools.items[i].name);
    }
    *names = named.items;
    return true;
}

void report_placement(Report *report, const Program *program, const PoolName *names) {
    const PlanOptions *plan = &program->options;
    if (!names && !plan->inputs_apart && !plan->outputs_apart) return;
    json_t *list = put_list(report, report->json, "pools");
    text_add(&report->text, "\n");
    for (int i = 0; i < program->pools.count; i++) {
        int32_t bytes = program->pools.items[i].bytes;
        const char *name = names ? names[i].name : "the arena";
        report_line(report, i ? "" : "Of the RAM", "%s in %s", bytes_text(report->region, bytes),
                    name);
        report_push(report, list,
                    json_pack("{so si si}", "name", report_string(report, name), "number",
                              names ? names[i].number : 0, "bytes", bytes));
    }
}

const Program *in_one_arena(Region *region, const Program *program) {
    Program *flat = region_copy(region, program, sizeof *program);
    flat->options.pools.count = 0;
    flat->options.inputs_apart = flat->options.outputs_apart = false;
    flat->pools.items = region_copy(region, &(Segment){0, program->arena_bytes}, sizeof(Segment));
    flat->pools.count = 1;
    return flat;
}
