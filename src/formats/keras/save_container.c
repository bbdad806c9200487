/* Writes a Keras model back in its own container: the source's HDF5 file, with new weights. */
#include "formats/keras/save.h"

#include "base/text.h"
#include "codec/zip_pack.h"

#include <string.h>

bool keras_save_container(Region *region, const KerasSource *source, const json_t *metadata,
                          OutputFiles *files, Error *error) {
    OutputFile config = json_file(region, "config.json", source->topology);
    Hdf5Changes changes = {.model_config = source->container == CONTAINER_H5 ? config.data : NULL};
    for (int i = 0; i < source->weights.count; i++) {
        const KerasWeight *weight = source->weights.items[i];
        /* A Normalization layer's count is an integer, and never changes. */
        if (strcmp(weight->role, "count") != 0)
            LIST_PUSH(region, changes.datasets,
                      (Hdf5Array){weight->stored_as, weight->shape, weight->data, false});
    }
    Bytes image;
    if (!hdf5_change(region, source->weights_image, &changes, &image, error)) return false;
    OutputFile file = {"model.h5", image.data, image.size};
    if (source->container == CONTAINER_JSON) {
        config.name = "keras.json";
        file.name = strstr(source->weights_name, ".weights.h5") ? "keras.weights.h5" : "keras.h5";
        LIST_PUSH(region, *files, config);
    } else if (source->container == CONTAINER_KERAS) {
        OutputFile members[] = {json_file(region, "metadata.json", metadata),
                                config,
                                {"model.weights.h5", image.data, image.size}};
        Bytes archive = zip_pack(region, members, COUNT_OF(members));
        file = (OutputFile){"model.keras", archive.data, archive.size};
    }
    LIST_PUSH(region, *files, file);
    return true;
}
