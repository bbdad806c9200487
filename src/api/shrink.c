#include "api/shrink.h"

#include "api/samples.h"

/* ST Edge AI's older versions give a factor. */
static bool check_level(Region *region, const Flag *flag, const char *value, Error *error) {
    return (strlen(value) == 1 && strchr("148", *value)) || flag_choice(region, flag, value, error);
}

static const Flag flags[] = {
    {.name = "compression",
     .aliases = "c",
     .value = "none|lossless|low|medium|high",
     .help = "store weights in fewer bits; from low on, results change",
     .fallback = "lossless",
     .check = check_level},
    {.name = "quantize",
     .value = "int8",
     .help = "turn a float model into an integer one; needs --calibration",
     .check = flag_choice},
    {.name = "calibration",
     .value = "FILE",
     .help = "typical samples, to guide --quantize and --compression: a file or a folder of images "
             "for each input",
     .repeats = true},
    {.name = "max-error",
     .value = "SHARE",
     .help = "refuse a lossy result whose RMS error is over this share of an output's standard "
             "deviation",
     .fallback = "0.25",
     .check = flag_real,
     .most = 1e9},
};

const FlagGroup shrink_flags = {"Shrinking", COMPILING_COMMANDS, flags, COUNT_OF(flags)};

static bool level_is(const ingot_options *options, const char *name) {
    return option_is(options, "compression", name);
}

static Loss loss_option(const ingot_options *options) {
    if (level_is(options, "low") || level_is(options, "4")) return LOSS_LOW;
    if (level_is(options, "high") || level_is(options, "8")) return LOSS_HIGH;
    return level_is(options, "medium") ? LOSS_MEDIUM : LOSS_NONE;
}

Storage storage_option(const ingot_options *options) {
    if (level_is(options, "none") || level_is(options, "1")) return STORAGE_WIDE;
    return loss_option(options) ? STORAGE_PACKED : STORAGE_NARROW;
}

bool options_are_lossy(const ingot_options *options) {
    return option_given(options, "quantize") || loss_option(options);
}

static bool read_calibration(Region *region, const Model *model, const Graph *graph,
                             const ingot_options *options, Batch *batch, Error *error) {
    if (!read_inputs(region, model, graph, options, "calibration", batch, error)) return false;
    Strings paths = option_all(region, options, "calibration");
    for (int i = 0; i < graph->inputs.count; i++) {
        if (calibration_check(&graph->inputs.items[i], batch->data[i], batch->count, error))
            continue;
        error_prefix(error, "%s", paths.items[i < paths.count ? i : 0]);
        return false;
    }
    return true;
}

static bool make_calibration(Region *region, const Graph *graph, const ingot_options *options,
                             Batch *batch, Error *error) {
    SampleFormat *formats = NEW_ARRAY(region, SampleFormat, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        formats[i] = input_format(region, graph, i, options);
    return calibration_synthesize(region, graph, formats, batch, error);
}

bool shrink_model(Region *region, const Model *model, const ingot_options *options,
                  PassOptions *passes, Shrunk *shrunk, Error *error) {
    ShrinkOptions wanted = {.quantize = option_given(options, "quantize"),
                            .input_types = passes->input_types,
                            .output_types = passes->output_types,
                            .loss = loss_option(options),
                            .dense_only = option_given(options, "st-defaults"),
                            .max_error = option_number(options, "max-error")};
    Calibration calibration = {.synthetic = !option_given(options, "calibration"),
                               .progress = options_progress(options)};
    if (!options_are_lossy(options))
        return calibration.synthetic ||
               FAIL(error, "--calibration has nothing to guide\n  add --quantize int8, or "
                           "--compression low, medium or high");
    if (wanted.quantize && calibration.synthetic)
        return FAIL(error, "--quantize needs samples, to learn the range of each tensor\n  give a "
                           "hundred or so with --calibration FILE");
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

static json_t *layer_name(Report *report, const Layer *layer) {
    return report_string(report, layer ? layer->name : NULL);
}

static void report_float_layers(Report *report, json_t *json, const Shrunk *shrunk) {
    enum { MOST_NAMED = 8 };
    json_t *names = report_put(report, json, "float_layers", json_array());
    int count = shrunk->float_layers.count;
    if (!shrunk->integer_layers)
        report_line(report, "Quantised", "nothing: no float layer here has an integer form");
    else if (!count)
        report_line(report, "Quantised", "every layer, to int8");
    else
        report_line(report, "Quantised", "to int8, but for %d that stay%s float:", count,
                    count == 1 ? "s" : "");
    for (int i = 0; i < count; i++) {
        const Layer *layer = shrunk->float_layers.items[i];
        report_push(report, names, layer_name(report, layer));
        if (i < MOST_NAMED)
            report_line(report, "", "  %s",
                        printable(report->region, layer_text(report->region, layer)));
    }
    if (count > MOST_NAMED)
        report_line(report, "", "  and %d more, which --json lists", count - MOST_NAMED);
    names = report_put(report, json, "unvaried_inputs", json_array());
    for (int i = 0; i < shrunk->unvaried_inputs.count; i++) {
        const char *name = shrunk->unvaried_inputs.items[i];
        report_push(report, names, report_string(report, name));
        report_line(report, "",
                    "what depends on input '%s' stays float, as it has one value in all samples: "
                    "give it real ones, or tie it with --state",
                    printable(report->region, name));
    }
}

static void report_widths(Report *report, json_t *json, const Shrunk *shrunk) {
    json_t *layers = report_put(report, json, "layers", json_array());
    int64_t weights = 0, bits = 0;
    for (int i = 0; i < shrunk->widths.count; i++) {
        const Width *width = &shrunk->widths.items[i];
        json_t *layer = report_push(report, layers, json_object());
        report_put(report, layer, "name", layer_name(report, width->layer));
        report_put(report, layer, "weights", json_integer(width->weights));
        report_put(report, layer, "bits", json_integer(width->bits));
        weights += width->weights;
        bits += width->weights * width->bits;
    }
    if (weights)
        report_line(report, "Compressed", "%s weights, to %.1f bits each on average",
                    with_commas(report->region, weights), (double)bits / (double)weights);
    else
        report_line(report, "Compressed", "nothing: no layer has weights that can be");
}

static void report_deviations(Report *report, json_t *json, const Shrunk *shrunk) {
    Region *region = report->region;
    json_t *outputs = report_put(report, json, "outputs", json_array());
    report_put(report, json, "measured_samples", json_integer(shrunk->measured));
    report_put(report, json, "synthetic", json_boolean(shrunk->synthetic));
    report_line(report, "Error", "against the original, on %s %s sample%s%s",
                with_commas(region, shrunk->measured),
                shrunk->synthetic ? "synthetic" : "calibration", shrunk->measured == 1 ? "" : "s",
                shrunk->synthetic ? " (--calibration gives real ones)" : "");
    for (int k = 0; k < shrunk->deviations.count; k++) {
        const Deviation *d = &shrunk->deviations.items[k];
        json_t *output = report_push(report, outputs, json_object());
        report_put(report, output, "name", report_string(report, d->name));
        report_put(report, output, "rmse", report_real(d->rmse));
        report_put(report, output, "relative", report_real(d->relative));
        report_put(report, output, "error", report_real(d->loss));
        if (d->same_class >= 0)
            report_put(report, output, "same_class", report_real(d->same_class));
        report_line(report, "", "  '%s': RMSE %.3g, %.2f%% of its size, %.2g of its deviation%s",
                    printable(region, d->name), d->rmse, 100 * d->relative, d->loss,
                    d->same_class < 0
                        ? ""
                        : region_format(region, "; same top class in %.1f%%", 100 * d->same_class));
    }
}

void report_shrunk(Report *report, const Shrunk *shrunk) {
    if (!shrunk->graph) return;
    json_t *json = report_put(report, report->json, "shrinking", json_object());
    text_add(&report->text, "\n");
    if (shrunk->options.quantize) report_float_layers(report, json, shrunk);
    if (shrunk->options.loss) report_widths(report, json, shrunk);
    report_deviations(report, json, shrunk);
}
