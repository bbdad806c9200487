#include "compile/edges.h"

#include "passes/move_channels.h"

#include <string.h>

bool has_channels_first(const Model *model) {
    return strcmp(model->format, "onnx") == 0 || strcmp(model->format, "Core ML") == 0;
}

static ChannelMove channel_move(const Model *model, ChannelPosition wanted) {
    if (has_channels_first(model))
        return wanted == CHANNELS_LAST ? CHANNELS_TO_LAST : CHANNELS_STAY;
    return wanted == CHANNELS_FIRST ? CHANNELS_TO_FIRST : CHANNELS_STAY;
}

const Model *with_channels_moved(Region *region, const Model *model, const CompileOptions *options,
                                 Error *error) {
    Model *moved = region_copy(region, model, sizeof *model);
    moved->graph = move_channels(region, model->graph, channel_move(model, options->input_channels),
                                 channel_move(model, options->output_channels), error);
    return moved->graph ? moved : NULL;
}

/* Whether the model has scales for this conversion. */
static bool can_convert(Region *region, const Model *model, PassOptions trial) {
    Region *scope = region_child(region);
    Error *error = NEW(scope, Error);
    const Graph *frozen = freeze(scope, model->graph, &trial, error);
    bool can = frozen && convert_edges(scope, frozen, &trial, error);
    region_free(scope);
    return can;
}

void choose_edge_types(Region *region, const Model *model, const CompileOptions *options,
                       PassOptions *passes) {
    /* The reference of a model that ingot quantises has no scales for its edges. */
    if (passes->plain && options->shrink.quantize) {
        passes->input_types = passes->output_types = (EdgeTypes){0};
        return;
    }
    /* ST drops the conversions at the edges of a quantised ONNX model. */
    if (!options->acts_as_st || strcmp(model->format, "onnx") != 0) return;
    EdgeTypes int8 = {0};
    LIST_PUSH(region, int8, TYPE_I8);
    if (!passes->input_types.count &&
        can_convert(region, model, (PassOptions){.input_types = int8}))
        passes->input_types = int8;
    if (!passes->output_types.count &&
        can_convert(region, model, (PassOptions){.output_types = int8}))
        passes->output_types = int8;
}
