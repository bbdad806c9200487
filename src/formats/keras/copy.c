/* A loaded model never changes, so training and averaging work on a copy of its source. */
#include "formats/keras/tree.h"

#include "formats/tfjs/names.h"

#include <string.h>

const Graph *keras_rebuild(Region *region, const Model *model, KerasSource *copy, int32_t batch,
                           Error *error) {
    const Ports *inputs = &model->graph->inputs, *outputs = &model->graph->outputs;
    ImportOptions options = {0};
    for (int i = 0; i < inputs->count; i++) {
        InputShape input = {inputs->items[i].name, inputs->items[i].tensor->shape};
        input.shape.dim[0] = batch;
        LIST_PUSH(region, options.shapes, input);
    }
    Importer im = {region, error, builder_new(region, error), NEW(region, Model),
                   .options = &options};
    keras_build(&im, copy);
    if (im.blockers.count) error_set(error, "in a batch of %d: %s", batch, im.blockers.items[0]);
    Graph *graph = builder_finish(im.b);
    if (!graph) return NULL;
    for (int i = 0; i < graph->outputs.count; i++) {
        Port *port = &graph->outputs.items[i];
        if (!port->tensor->shape.rank || port->tensor->shape.dim[0] != batch)
            error_set(error, "the first axis of the output '%s' is not the batch", port->name);
        if (i < outputs->count && labels_fit(outputs->items[i].labels, port->tensor))
            port->labels = outputs->items[i].labels;
    }
    for (int i = 0; i < inputs->count && i < graph->inputs.count; i++) {
        Tensor *tensor = graph->inputs.items[i].tensor;
        graph->inputs.items[i] = inputs->items[i];
        graph->inputs.items[i].tensor = tensor;
    }
    return error->failed ? NULL : graph;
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

KerasSource *keras_copy(Region *region, const Model *model, Error *error) {
    if (!keras_has_weights(model, error)) return NULL;
    const KerasSource *source = keras_source(model);
    KerasSource *copy = region_copy(region, source, sizeof *source);
    copy->topology = json_hold(region, json_deep_copy(source->topology));
    copy->root = keras_add_layer(region, copy, NULL, copy->topology, "", error);
    copy->weights = (KerasWeights){0};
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
