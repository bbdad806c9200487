/* What shrinking did, and what it cost. */
#include "compile/shrink.h"
#include "report/analysis.h"

static json_t *layer_name(Report *report, const Layer *layer) {
    return report_string(report, layer ? layer->name : NULL);
}

static const char *const precision_names[] = {"int8", "int16x8", "float32 with 8-bit weights",
                                              "float32"};

/* The table is printed only under a budget, where the choices differ. */
static void report_choices(Report *report, json_t *json, const Shrunk *shrunk) {
    Region *region = report->region;
    json_t *layers = put_list(report, json, "precisions");
    Table table = {.region = region, .alignment = "rlllr"};
    TABLE_ADD(&table, "#", "Layer", "Type", "Precision", "Of the error");
    for (int i = 0; i < shrunk->choices.count; i++) {
        const LayerChoice *choice = shrunk->choices.items[i];
        json_t *entry = report_layer(report, layers, choice->layer);
        put_text(report, entry, "precision", precision_names[choice->precision]);
        if (choice->share >= 0) put_real(report, entry, "share_of_error", choice->share);
        table_add_layer(&table, choice->layer);
        TABLE_ADD(&table, precision_names[choice->precision], share_text(region, choice->share, 1));
    }
    if (!shrunk->choices.count || shrunk->choices.items[0]->share < 0) return;
    table_print(&table, &report->text);
    text_add(&report->text, "\n");
}

static void report_float_layers(Report *report, json_t *json, const Shrunk *shrunk) {
    enum { MOST_NAMED = 8 };
    json_t *names = put_list(report, json, "float_layers");
    LIST(const Layer *) floats = {0};
    int counts[PRECISION_FLOAT + 1] = {0};
    for (int i = 0; i < shrunk->choices.count; i++) {
        const LayerChoice *choice = shrunk->choices.items[i];
        if (choice->has_floats) LIST_PUSH(report->region, floats, choice->layer);
        counts[choice->precision]++;
    }
    int count = floats.count;
    const char *types = !counts[PRECISION_INT16] ? "int8"
                        : counts[PRECISION_INT8] ? "int8 or int16x8"
                                                 : "int16x8";
    if (!counts[PRECISION_INT8] && !counts[PRECISION_INT16])
        report_line(report, "Quantised", "nothing%s",
                    shrunk->kept_for_speed ? ""
                    : shrunk->choices.count && shrunk->choices.items[0]->share >= 0
                        ? ": no integer layer is within the limit"
                        : ": no float layer here has an integer form");
    else if (!count)
        report_line(report, "Quantised", "every layer, to %s", types);
    else
        report_line(report, "Quantised", "to %s, but for %d that stay%s float:", types, count,
                    count == 1 ? "s" : "");
    for (int i = 0; i < count; i++) {
        report_push(report, names, layer_name(report, floats.items[i]));
        if (i < MOST_NAMED)
            report_line(report, "", "  %s",
                        printable(report->region, layer_text(report->region, floats.items[i])));
    }
    if (count > MOST_NAMED)
        report_line(report, "", "  and %d more, which --json lists", count - MOST_NAMED);
    report_put(report, json, "kept_for_speed", json_boolean(shrunk->kept_for_speed));
    if (shrunk->kept_for_speed)
        report_line(report, "",
                    "integers would be slower on this target; to save memory all the "
                    "same, give --compression, or a --ram-limit that float does not meet");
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
                shrunk->synthetic  ? "synthetic"
                : shrunk->held_out ? "held-out calibration"
                                   : "calibration",
                shrunk->measured == 1 ? "" : "s",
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
    if (shrunk->options.max_accuracy_drop < 0) return;
    put_real(report, json, "accuracy_drop", shrunk->deviations.items[0].accuracy_drop);
    report_line(report, "", "  accuracy falls by %.2g points",
                shrunk->deviations.items[0].accuracy_drop);
}

void report_shrunk(Report *report, const Shrunk *shrunk) {
    if (!shrunk->graph) return;
    json_t *json = report_put(report, report->json, "shrinking", json_object());
    text_add(&report->text, "\n");
    if (shrunk->options.quantize) report_choices(report, json, shrunk);
    if (shrunk->options.quantize) report_float_layers(report, json, shrunk);
    if (shrunk->options.loss) report_widths(report, json, shrunk);
    report_deviations(report, json, shrunk);
}
