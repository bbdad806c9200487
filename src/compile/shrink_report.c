/* What shrinking did, and what it cost. */
#include "compile/shrink.h"

static json_t *layer_name(Report *report, const Layer *layer) {
    return report_string(report, layer ? layer->name : NULL);
}

static void report_float_layers(Report *report, json_t *json, const Shrunk *shrunk) {
    enum { MOST_NAMED = 8 };
    json_t *names = put_list(report, json, "float_layers");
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
    names = put_list(report, json, "unvaried_inputs");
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
    json_t *layers = put_list(report, json, "layers");
    int64_t weights = 0, bits = 0;
    for (int i = 0; i < shrunk->widths.count; i++) {
        const Width *width = &shrunk->widths.items[i];
        json_t *layer = report_push(report, layers, json_object());
        report_put(report, layer, "name", layer_name(report, width->layer));
        put_count(report, layer, "weights", width->weights);
        put_count(report, layer, "bits", width->bits);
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
    json_t *outputs = put_list(report, json, "outputs");
    put_count(report, json, "measured_samples", shrunk->measured);
    report_put(report, json, "synthetic", json_boolean(shrunk->synthetic));
    report_line(report, "Error", "against the original, on %s %s sample%s%s",
                with_commas(region, shrunk->measured),
                shrunk->synthetic ? "synthetic" : "calibration", shrunk->measured == 1 ? "" : "s",
                shrunk->synthetic ? " (--calibration gives real ones)" : "");
    for (int k = 0; k < shrunk->deviations.count; k++) {
        const Deviation *d = &shrunk->deviations.items[k];
        json_t *output = report_push(report, outputs, json_object());
        put_text(report, output, "name", d->name);
        put_real(report, output, "rmse", d->rmse);
        put_real(report, output, "relative", d->relative);
        put_real(report, output, "error", d->loss);
        if (d->same_class >= 0) put_real(report, output, "same_class", d->same_class);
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
