/* The input is given as a value to every flag. */
#include "fuzzing.h"
#include "ingot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *folder;
    Region *region = fuzz_region(&folder);
    const char *value = region_string(region, (const char *)data, size);
    ingot_options *options = ingot_options_new(NULL);
    ingot_flag flag;
    for (int i = 0; options && ingot_flag_at(NULL, i, &flag); i++)
        ingot_options_set(options, flag.name, value, NULL);
    ingot_options_free(options);
    region_free(region);
    return 0;
}
