/* The server's model is repacked as the TF.js model that it stands for, and so is read as
 * any file is. In memory it can refer to no file of this machine. */
#include "federate/common_model.h"

#include "base/arithmetic.h"
#include "compile/load.h"
#include "federate/packed.h"
#include "formats/keras/save.h"

#include <math.h>
#include <string.h>

/* The extensions that stand for JavaScript's types. */
enum { FLOAT32_ARRAY = 0x17, ARRAY_BUFFER = 0x1a };
/* What DISCO's server takes in one message, and room for the topology. */
enum { LIMIT_MODEL_BYTES = 128 << 20 };

#define SHARD_NAME "weights.bin"

static const Packed *artifacts_of(const Packed *root) {
    if (!packed_count(root) || packed_natural(root->via.array.ptr) != 0) return NULL;
    for (int i = 1; i < packed_count(root); i++)
        if (root->via.array.ptr[i].type == MSGPACK_OBJECT_MAP) return &root->via.array.ptr[i];
    return NULL;
}

/* The optimiser's entries come last, and are left out. Returns the bytes of the others, or -1. */
static int64_t keep_weights(json_t *specs) {
    for (size_t count; (count = json_array_size(specs)) &&
                       json_is_string(json_object_get(json_array_get(specs, count - 1), "group"));)
        json_array_remove(specs, count - 1);
    int64_t bytes = 0;
    for (size_t i = 0; i < json_array_size(specs); i++) {
        const json_t *spec = json_array_get(specs, i), *shape = json_object_get(spec, "shape");
        int64_t size = sizeof(float), length;
        for (size_t k = 0; k < json_array_size(shape); k++) {
            if (!json_to_int(json_array_get(shape, k), &length) || length < 0) return -1;
            size = size_mul(size, length);
        }
        if (strcmp(json_text_at(spec, "dtype", ""), "float32") != 0 ||
            json_object_get(spec, "quantization") || size > LIMIT_TENSOR_BYTES)
            return -1;
        bytes += size;
    }
    return bytes;
}

static bool repack(Region *region, Bytes bytes, Bytes *text, Bytes *shard, json_t **specs,
                   Error *error) {
    const Packed *root = packed_read(region, bytes, error), *artifacts = artifacts_of(root);
    json_t *topology = packed_json(region, packed_field(artifacts, "modelTopology")),
           *training = packed_json(region, packed_field(artifacts, "trainingConfig"));
    Bytes data = packed_extension(packed_field(artifacts, "weightData"), ARRAY_BUFFER);
    *specs = packed_json(region, packed_field(artifacts, "weightSpecs"));
    if (!topology || !json_array_size(*specs) || !data.data)
        return FAIL(error, "is no TF.js layers model with its weights");
    if (!keras_field(training, "loss") || !keras_field(training, "optimizer_config"))
        return FAIL(error, "names no loss or no optimiser");
    int64_t size = keep_weights(*specs);
    if (size < 0 || (size_t)size > data.size)
        return FAIL(error, "its weights are not float32 values of the shapes that it lists");
    const json_t *model = json_hold(
        region, json_pack("{s:O,s:O,s:[{s:[s],s:O}]}", "modelTopology", topology, "trainingConfig",
                          training, "weightsManifest", "paths", SHARD_NAME, "weights", *specs));
    *text = json_write(region, model, 0);
    *shard = (Bytes){data.data, (size_t)size};
    return true;
}

static bool take_inventory(Region *region, const KerasSource *source, const json_t *specs,
                           Inventory *inventory, Error *error) {
    const KerasWeights *weights = &source->weights;
    Map by_name = {0};
    for (int i = 0; i < weights->count; i++)
        map_put(region, &by_name, weights->items[i]->stored_as, &weights->items[i]);
    bool *listed = NEW_ARRAY(region, bool, weights->count + 1);
    for (size_t i = 0; i < json_array_size(specs); i++) {
        const char *name = json_text_at(json_array_get(specs, i), "name", "");
        KerasWeight **weight = map_get(&by_name, name);
        if (!weight || listed[weight - weights->items])
            return FAIL(error, "no layer reads the weight '%.200s'", printable(region, name));
        listed[weight - weights->items] = true;
        LIST_PUSH(region, inventory->shapes, (*weight)->shape);
        LIST_PUSH(region, inventory->places, (int)(weight - weights->items));
        inventory->values += shape_count((*weight)->shape);
    }
    return inventory->places.count == weights->count || FAIL(error, "some weights are not listed");
}

bool common_model_read(Region *region, Bytes bytes, CommonModel *common, Error *error) {
    static const char name[] = "the server's model";
    Region *scope = region_child(region);
    Bytes text, shard;
    json_t *specs = NULL;
    *common = (CommonModel){0};
    if (repack(scope, bytes, &text, &shard, &specs, error)) {
        common->weights =
            memcpy(region_alloc_aligned(region, shard.size + 1), shard.data, shard.size);
        LoadOptions options = {.import.shard = {SHARD_NAME, common->weights, shard.size},
                               .format = "tfjs"};
        common->model = load_model(region, name, &text, &options, error);
    } else {
        error_prefix(error, "%s", name);
    }
    if (common->model &&
        !(keras_has_weights(common->model, error) &&
          take_inventory(region, keras_source(common->model), specs, &common->inventory, error)))
        error_prefix(error, "%s", name);
    region_free(scope);
    error_classify(error, ERROR_MODEL);
    return !error->failed;
}

bool common_model_fetch(Region *region, Server *server, const char *task, CommonModel *common) {
    Region *scope = region_child(region);
    const char *path =
        region_format(scope, "/tasks/%s/model.json", server_escape(scope, server, task));
    Bytes bytes;
    bool ok = server_get(scope, server, path, LIMIT_MODEL_BYTES, &bytes) &&
              common_model_read(region, bytes, common, server->error);
    region_free(scope);
    return ok;
}

static size_t bytes_of(Shape shape) {
    return (size_t)shape_count(shape) * sizeof(float);
}

void inventory_gather(const Inventory *inventory, const KerasSource *source, float *values) {
    for (int i = 0; i < inventory->places.count; i++) {
        const KerasWeight *weight = source->weights.items[inventory->places.items[i]];
        memcpy(values, weight->data, bytes_of(weight->shape));
        values += shape_count(weight->shape);
    }
}

void inventory_scatter(const Inventory *inventory, const float *values, const KerasSource *copy) {
    for (int i = 0; i < inventory->places.count; i++) {
        const KerasWeight *weight = copy->weights.items[inventory->places.items[i]];
        memcpy(weight->data, values, bytes_of(weight->shape));
        values += shape_count(weight->shape);
    }
}

size_t inventory_message_limit(const Inventory *inventory) {
    enum { AROUND_TENSOR = 128, AROUND_MESSAGE = 64 << 10 };
    return (size_t)inventory->values * sizeof(float) +
           (size_t)inventory->shapes.count * AROUND_TENSOR + AROUND_MESSAGE;
}

static bool all_finite(const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

static bool has_shape(const Packed *sizes, Shape shape) {
    if (packed_count(sizes) != shape.rank) return false;
    for (int k = 0; k < shape.rank; k++)
        if (packed_natural(&sizes->via.array.ptr[k]) != shape.dim[k]) return false;
    return true;
}

bool payload_read(Region *region, Bytes payload, const Inventory *inventory, float *values,
                  Error *error) {
    const Packed *tensors = packed_read(region, payload, error);
    error_prefix(error, "the server's list of weights");
    if (packed_count(tensors) != inventory->shapes.count)
        return FAIL(error, "the server has sent %d tensors, and the model has %d",
                    packed_count(tensors), inventory->shapes.count);
    float *at = values;
    for (int i = 0; i < inventory->shapes.count; i++) {
        const Packed *tensor = &tensors->via.array.ptr[i];
        Shape shape = inventory->shapes.items[i];
        Bytes data = packed_extension(packed_field(tensor, "data"), FLOAT32_ARRAY);
        if (!has_shape(packed_field(tensor, "shape"), shape) || !data.data ||
            data.size != bytes_of(shape))
            return FAIL(error, "the server's tensor %d is not float32%s, as the model's is", i,
                        shape_text(region, shape));
        memcpy(at, data.data, data.size);
        at += shape_count(shape);
    }
    return all_finite(values, inventory->values) ||
           FAIL(error, "the server's weights are not finite\n  a participant has spoilt the "
                       "common model: tell whoever runs the server");
}

bool payload_write(Region *region, const Inventory *inventory, const float *values, Bytes *payload,
                   Error *error) {
    if (!all_finite(values, inventory->values))
        return FAIL(error, "the weights are not finite, so they are not sent");
    Text text = text_new(region);
    text_grow(&text, inventory_message_limit(inventory));
    msgpack_packer packer = packer_of(&text);
    msgpack_pack_array(&packer, (size_t)inventory->shapes.count);
    for (int i = 0; i < inventory->shapes.count; i++) {
        Shape shape = inventory->shapes.items[i];
        msgpack_pack_map(&packer, 2);
        pack_text(&packer, "shape");
        msgpack_pack_array(&packer, (size_t)shape.rank);
        for (int k = 0; k < shape.rank; k++) msgpack_pack_int32(&packer, shape.dim[k]);
        pack_text(&packer, "data");
        msgpack_pack_ext_with_body(&packer, values, bytes_of(shape), FLOAT32_ARRAY);
        values += shape_count(shape);
    }
    *payload = (Bytes){(const uint8_t *)text.data, text.length};
    return true;
}
