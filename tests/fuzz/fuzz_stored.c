/* The two stored formats: a checkpoint and a weights file. A checkpoint gets its checksum here, so
 * that what lies behind it is reached. */
#include "fuzzing.h"
#include "runtime/coded/weights_file.h"
#include "train/checkpoint.h"

static void as_checkpoint(Region *region, const uint8_t *data, size_t size) {
    uint8_t *copy = region_alloc(region, size + sizeof(uint64_t), 1);
    uint64_t sum = fingerprint(FINGERPRINT_START, memcpy(copy, data, size), size);
    memcpy(copy + size, &sum, sizeof sum);
    StateArrays state = {0};
    LIST_PUSH(region, state, (StateArray){"w", NEW_ARRAY(region, float, 2), 2 * sizeof(float)});
    const json_t *settings = json_hold(region, json_pack("{si}", "seed", 1));
    checkpoint_read(region, (Bytes){copy, size + sizeof sum}, settings, state, NEW(region, Error));
}

static void as_weights_file(const uint8_t *data, size_t size) {
    if (size < WEIGHTS_FILE_HEADER) return;
    uint32_t bytes = weights_file_word(data + 12);
    uint64_t mark = weights_file_word(data + 16) | (uint64_t)weights_file_word(data + 20) << 32;
    if (weights_file_check(data, size, mark, bytes, 1) == WEIGHTS_FILE_SOUND &&
        size - WEIGHTS_FILE_HEADER < bytes)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *folder;
    Region *region = fuzz_region(&folder);
    as_checkpoint(region, data, size);
    as_weights_file(data, size);
    region_free(region);
    return 0;
}
