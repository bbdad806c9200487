/* The data readers, for inputs of several kinds. */
#include "data/samples.h"
#include "fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const Strings names = {(const char *[]){"a", "b", "1"}, 3, 3};
    const SampleFormat output = {
        .name = "classes", .shape = SHAPE(1, 3), .is_output = true, .names = names};
    const SampleFormat formats[] = {
        {.name = "image", .type = TYPE_U8, .shape = SHAPE(1, 4, 6, 3), .arrays = 1},
        {.name = "planes",
         .shape = SHAPE(1, 1, 5, 4),
         .has_pixel_map = true,
         .gain = {1},
         .arrays = 1},
        {.name = "vector",
         .type = TYPE_I8,
         .shape = SHAPE(1, 3),
         .scale = 0.5f,
         .names = names,
         .index = 1,
         .arrays = 2},
        {.name = "frame",
         .type = TYPE_I64,
         .shape = SHAPE(1, 1),
         .arrays = 1,
         .window = SHAPE(4, 1)},
        {.name = "sound", .type = TYPE_I16, .shape = SHAPE(1, 2, 64), .sample_rate = 8000},
        {.name = "log",
         .shape = SHAPE(1, 2, 3),
         .recording = {.hop = 2, .columns = {names.items, 2, 2}, .label_column = "1"}},
    };
    const char *folder;
    Region *region = fuzz_region(&folder);
    const char *path = fuzz_file(region, folder, "samples", (Bytes){data, size});
    for (int i = 0; path && i < COUNT_OF(formats); i++) {
        Samples samples;
        bool are_labels;
        samples_read_expected(region, path, &output, 2, &samples, &are_labels, NEW(region, Error));
        if (samples_read(region, path, &formats[i], &samples, NEW(region, Error)))
            samples_read_expected(region, path, &formats[2], samples.count, &samples, &are_labels,
                                  NEW(region, Error));
    }
    region_free(region);
    return 0;
}
