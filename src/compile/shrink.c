#include "compile/shrink.h"

#include "compile/samples.h"

static const struct {
    const char *name;
    Storage storage;
    Loss loss;
} compressions[] = {[COMPRESSION_NONE] = {"none", STORAGE_WIDE, LOSS_NONE},
                    [COMPRESSION_LOSSLESS] = {"lossless", STORAGE_NARROW, LOSS_NONE},
                    [COMPRESSION_LOW] = {"low", STORAGE_PACKED, LOSS_LOW},
                    [COMPRESSION_MEDIUM] = {"medium", STORAGE_PACKED, LOSS_MEDIUM},
                    [COMPRESSION_HIGH] = {"high", STORAGE_PACKED, LOSS_HIGH}};

const char *compression_name(Compression compression) {
    return compressions[compression].name;
}

Storage storage_of(Compression compression) {
    return compressions[compression].storage;
}

bool options_are_lossy(const CompileOptions *options) {
    return options->shrink.quantize || compressions[options->compression].loss;
}

static bool read_calibration(Region *region, const Model *model, const Graph *graph,
                             const CompileOptions *options, Batch *batch, Error *error) {
    Strings paths = options->calibration;
    if (!read_inputs(region, model, graph, options, paths, "calibration", batch, error))
        return false;
    for (int i = 0; i < graph->inputs.count; i++) {
        if (calibration_check(&graph->inputs.items[i], batch->data[i], batch->count, error))
            continue;
        error_prefix(error, "%s", paths.items[i < paths.count ? i : 0]);
        error_classify(error, ERROR_DATA);
        return false;
    }
    return true;
}

static bool make_calibration(Region *region, const Graph *graph, const CompileOptions *options,
                             Batch *batch, Error *error) {
    SampleFormat *formats = NEW_ARRAY(region, SampleFormat, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        formats[i] = input_format(region, graph, i, options);
    return calibration_synthesize(region, graph, formats, batch, error);
}

bool shrink_model(Region *region, const Model *model, const CompileOptions *options,
                  PassOptions *passes, Shrunk *shrunk, Error *error) {
    ShrinkOptions wanted = options->shrink;
    wanted.input_types = passes->input_types;
    wanted.output_types = passes->output_types;
    wanted.loss = compressions[options->compression].loss;
    wanted.dense_only = options->acts_as_st;
    Calibration calibration = {.synthetic = !options->calibration.count,
                               .progress = options->progress};
    if (!options_are_lossy(options))
        return calibration.synthetic ||
               FAIL(error, "--calibration has nothing to guide\n  add --quantize int8, or "
                           "--compression low, medium or high");
    if (model->missing_weights) return FAIL(error, "%s", model->missing_weights);
    const Graph *graph = shrink_prepare(region, model->graph, passes, error);
    passes->ties.count = 0;
    Region *scope = region_child(region);
    bool ok = graph &&
              (calibration.synthetic
                   ? make_calibration(scope, graph, options, &calibration.batch, error)
                   : read_calibration(scope, model, graph, options, &calibration.batch, error)) &&
              shrink(region, graph, &wanted, &calibration, shrunk, error);
    region_free(scope);
    return ok;
}
