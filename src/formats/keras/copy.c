/* A loaded model never changes, so training and averaging work on a copy of its source. */
#include "formats/keras/tree.h"

#include "formats/tfjs/names.h"

#include <string.h>

static void inherit_ports(const Ports *ports, const Ports *from) {
    for (int i = 0; i < ports->count && i < from->count; i++) {
        Tensor *tensor = ports->items[i].tensor;
        ports->items[i] = from->items[i];
        ports->items[i].tensor = tensor;
    }
}

/* Builds a copy's source, for the inputs of `model`. A batch of 0 is theirs. `values` has an array
 * for each weight, or is NULL if the copy is for training. NULL on an error. */
static Model *build_copy(Region *region, const Model *model, KerasSource *copy, int32_t batch,
                         float *const *values, Error *error) {
    const Ports *inputs = &model->graph->inputs;
    ImportOptions options = {0};
    for (int i = 0; i < inputs->count; i++) {
        InputShape input = {inputs->items[i].name, inputs->items[i].tensor->shape};
        if (batch) input.shape.dim[0] = batch;
        LIST_PUSH(region, options.shapes, input);
    }
    Importer im = {region, error, builder_new(region, error), NEW(region, Model),
                   .options = &options};
    keras_build(&im, copy);
    if (im.blockers.count) error_set(error, "in a batch of %d: %s", batch, im.blockers.items[0]);
    for (int i = 0; values && !error->failed && i < copy->weights.count; i++)
        copy->weights.items[i]->parameter->held = copy->weights.items[i]->data = values[i];
    im.model->graph = builder_finish(im.b);
    if (!im.model->graph) return NULL;
    inherit_ports(&im.model->graph->inputs, inputs);
    return im.model;
}

const Graph *keras_rebuild(Region *region, const Model *model, KerasSource *copy, int32_t batch,
                           Error *error) {
    const Model *built = build_copy(region, model, copy, batch, NULL, error);
    if (!built) return NULL;
    const Ports *outputs = &model->graph->outputs;
    for (int i = 0; i < built->graph->outputs.count; i++) {
        Port *port = &built->graph->outputs.items[i];
        if (!port->tensor->shape.rank || port->tensor->shape.dim[0] != batch)
            error_set(error, "the first axis of the output '%s' is not the batch", port->name);
        if (i < outputs->count && labels_fit(outputs->items[i].labels, port->tensor))
            port->labels = outputs->items[i].labels;
    }
    return error->failed ? NULL : built->graph;
}

bool keras_has_weights(const Model *model, Error *error) {
    if (!keras_source(model))
        error_set(error,
                  "a model in the format '%s' cannot be trained or averaged\n"
                  "  give a Keras or a TF.js layers model",
                  model->format);
    else if (model->missing_weights)
        error_set(error, "%s", model->missing_weights);
    return !error->failed;
}

/* Its layers are its own, and have no weights yet. */
static KerasSource *copy_layers(Region *region, const KerasSource *source, Error *error) {
    KerasSource *copy = region_copy(region, source, sizeof *source);
    copy->topology = json_hold(region, json_deep_copy(source->topology));
    copy->root = keras_add_layer(region, copy, NULL, copy->topology, "", error);
    copy->weights = (KerasWeights){0};
    return copy;
}

const Model *keras_with_weights(Region *region, const Model *model, float *const *values,
                                Error *error) {
    const KerasSource *source = keras_source(model);
    KerasSource *copy = copy_layers(region, source, error);
    Model *built = copy->root ? build_copy(region, model, copy, 0, values, error) : NULL;
    if (!built) return NULL;
    inherit_ports(&built->graph->outputs, &model->graph->outputs);
    for (int i = 0; i < copy->weights.count; i++)
        copy->weights.items[i]->stored_as = source->weights.items[i]->stored_as;
    built->path = model->path;
    built->format = model->format;
    built->notes = model->notes;
    built->source = copy;
    return built;
}

KerasSource *keras_copy(Region *region, const Model *model, Error *error) {
    if (!keras_has_weights(model, error)) return NULL;
    const KerasSource *source = keras_source(model);
    KerasSource *copy = copy_layers(region, source, error);
    copy->for_training = true;
    if (!copy->root || !keras_rebuild(region, model, copy, 1, error)) return NULL;
    for (int i = 0; i < copy->weights.count; i++) {
        KerasWeight *weight = copy->weights.items[i];
        if (i == source->weights.count ||
            !shape_equal(weight->shape, source->weights.items[i]->shape)) {
            error_set(error, "a model that is cut cannot be trained or averaged");
            return NULL;
        }
        memcpy(weight->data, source->weights.items[i]->data,
               (size_t)shape_count(weight->shape) * sizeof(float));
        weight->stored_as = source->weights.items[i]->stored_as;
    }
    return copy;
}
