/* A validation's samples as ST saves them: m_ for the original model, and c_ for the compiled. */
#include "base/arithmetic.h"
#include "codec/zip_pack.h"
#include "data/samples.h"
#include "st/terms.h"

enum { CSV_SAMPLES = 128, CSV_VALUES = 512 };

static const char *csv_of(Region *region, const Tensor *tensor, Samples samples, bool whole) {
    int64_t count = tensor_count(tensor);
    int64_t rows = whole ? samples.count : count > CSV_VALUES ? 0 : MIN(samples.count, CSV_SAMPLES);
    Text text = text_new(region);
    text_format(&text, "# shape=%s dtype=%s\n", shape_text(region, tensor->shape),
                type_name(tensor->type));
    if (rows < samples.count) text_add(&text, "# cut short: --save-csv saves every sample\n");
    for (int64_t i = 0; i < rows * count; i++)
        text_format(&text, "%.*g%s", tensor->type == TYPE_F32 ? 9 : 17,
                    element_get(tensor->type, samples.data, i), (i + 1) % count ? "," : "\n");
    return text.data;
}

void st_validation_data(const StJob *st, bool whole, OutputFiles *files) {
    Region *region = st->region;
    const Validation *v = st->validation;
    const struct {
        const char *key;
        const Ports *ports;
        Batch batch;
    } sets[] = {{"m_inputs", &v->plain->graph->inputs, v->plain_inputs},
                {"c_inputs", &v->compiled->graph->inputs, v->inputs},
                {"m_outputs", &v->plain->graph->outputs, v->plain_outputs},
                {"c_outputs", &v->compiled->graph->outputs,
                 v->target_outputs.count ? v->target_outputs : v->outputs}};
    OutputFiles members = {0};
    for (int s = 0; s < COUNT_OF(sets); s++)
        for (int i = 0; i < sets[s].ports->count; i++) {
            const Tensor *tensor = sets[s].ports->items[i].tensor;
            Samples samples = {sets[s].batch.data[i], v->inputs.count};
            /* The samples take the place of the batch axis. */
            Shape shape = tensor->shape;
            if (shape.rank > 1 && shape.dim[0] == 1)
                memmove(shape.dim, shape.dim + 1, (size_t)--shape.rank * sizeof *shape.dim);
            Bytes npy = samples_as_npy(region, tensor->type, shape, samples);
            const char *key = region_format(region, "%s_%d", sets[s].key, i + 1);
            const char *stem = region_format(region, "%s_val_%s", st->name, key);
            LIST_PUSH(region, members,
                      (OutputFile){region_format(region, "%s.npy", key), npy.data, npy.size});
            LIST_PUSH(region, *files,
                      (OutputFile){region_format(region, "%s.npy", stem), npy.data, npy.size});
            st_add_file(region, files, region_format(region, "%s.csv", stem),
                        csv_of(region, tensor, samples, whole));
        }
    Bytes npz = zip_pack(region, members.items, members.count);
    LIST_PUSH(region, *files,
              (OutputFile){region_format(region, ST_SAMPLES_NAME, st->name), npz.data, npz.size});
}
