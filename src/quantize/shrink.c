#include "quantize/shrink.h"

#include "quantize/judge.h"

const Graph *shrink_prepare(Region *region, const Graph *graph, const PassOptions *options,
                            Error *error) {
    static Pass *const passes[] = {freeze,        fuse_quantized,  tie_state,        fuse_spectra,
                                   fuse_idioms,   sink_transposes, fuse_normalising, merge_taps,
                                   sink_reshapes, fold_affine,     fuse_clamps,      fold_padding};
    for (int i = 0; graph && i < COUNT_OF(passes); i++)
        graph = passes[i](region, graph, options, error);
    return graph;
}

bool shrink(Region *region, const Graph *graph, const ShrinkOptions *options,
            const Calibration *calibration, Shrunk *shrunk, Error *error) {
    *shrunk = (Shrunk){.graph = graph, .options = *options, .synthetic = calibration->synthetic};
    for (int k = 0; k < graph->outputs.count; k++)
        LIST_PUSH(region, shrunk->deviations, (Deviation){0});
    Region *scope = region_child(region);
    const Judge *judge = judge_new(scope, graph, calibration->batch, error);
    if (judge) shrunk->measured = judge->samples;
    bool ok = judge &&
              (!options->quantize || quantize_to_int8(region, judge, calibration, shrunk, error)) &&
              (!options->loss || compress_weights(region, judge, calibration, shrunk, error));
    region_free(scope);
    return ok;
}
