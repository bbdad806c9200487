#include "passes/passes.h"

typedef enum { ALWAYS, TO_OPTIMISE, TO_OPTIMISE_OR_STREAM } When;

/* Order matters: transposes must cancel before activations can reach their producers, and streaming
 * needs to see each layer as one operator. */
static const struct {
    Pass *run;
    When when;
} passes[] = {
    {freeze, ALWAYS},
    {fuse_quantized, ALWAYS},
    {tie_state, ALWAYS},
    {convert_edges, ALWAYS},
    {fuse_spectra, TO_OPTIMISE_OR_STREAM},
    {fuse_idioms, TO_OPTIMISE},
    {sink_transposes, TO_OPTIMISE_OR_STREAM},
    {fuse_normalising, TO_OPTIMISE},
    {merge_taps, TO_OPTIMISE_OR_STREAM},
    {sink_reshapes, TO_OPTIMISE_OR_STREAM},
    {fold_affine, TO_OPTIMISE_OR_STREAM},
    {fuse_clamps, TO_OPTIMISE_OR_STREAM},
    {fold_padding, TO_OPTIMISE_OR_STREAM},
    {make_tables, TO_OPTIMISE},
    {stream, ALWAYS},
    {trim_unread, TO_OPTIMISE},
    {remove_dead_channels, TO_OPTIMISE},
    {loop_batches, ALWAYS},
};

static bool is_wanted(When when, const PassOptions *options) {
    return when == ALWAYS || !options->plain || (when == TO_OPTIMISE_OR_STREAM && options->streams);
}

const Graph *run_passes(Region *region, const Graph *graph, const PassOptions *options,
                        Error *error) {
    for (int i = 0; graph && i < COUNT_OF(passes); i++)
        if (is_wanted(passes[i].when, options))
            graph = passes[i].run(region, graph, options, error);
    return graph;
}
