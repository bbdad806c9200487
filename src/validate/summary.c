/* A validation as a report. */
#include "base/arithmetic.h"
#include "report/analysis.h"
#include "report/table.h"
#include "validate/validation.h"

#include <stdlib.h>

enum { SHOWN_LAYERS = 5 };

static double accuracy_share(const Accuracy *accuracy) {
    return (double)accuracy->right / (double)accuracy->total;
}

static const char *figure(Region *region, double value) {
    return region_format(region, "%.4g", value);
}

static void put_comparison(Report *report, json_t *entry, const Comparison *c) {
    const Accuracy *accuracy = &c->accuracy;
    Metrics m = metrics_of(&c->difference);
    const struct {
        const char *key;
        double value;
    } figures[] = {{"rmse", m.rmse}, {"mae", m.mae}, {"l2r", m.l2r}, {"mean", m.mean},
                   {"std", m.std},   {"nse", m.nse}, {"cos", m.cos}, {"worst", c->error}};
    report_put(report, entry, "acc",
               accuracy->total ? report_real(accuracy_share(accuracy)) : json_null());
    for (int i = 0; i < COUNT_OF(figures); i++)
        put_real(report, entry, figures[i].key, figures[i].value);
    report_put(report, entry, "tolerance", c->judged ? report_real(c->tolerance) : json_null());
    if (!accuracy->total) return;
    put_count(report, entry, "right", accuracy->right);
    put_count(report, entry, "total", accuracy->total);
    if (!accuracy->confusion) return;
    json_t *matrix = put_list(report, entry, "confusion");
    for (int r = 0; r < accuracy->classes; r++) {
        json_t *row = report_push(report, matrix, json_array());
        for (int p = 0; p < accuracy->classes; p++)
            report_push(report, row, json_integer(accuracy->confusion[r * accuracy->classes + p]));
    }
}

static void add_comparison(Table *table, const Comparison *c) {
    Region *region = table->region;
    Metrics m = metrics_of(&c->difference);
    TABLE_ADD(table, region_format(region, "  %s", pairing_text(c->pairing)),
              accuracy_text(region, &c->accuracy), figure(region, m.rmse), figure(region, m.mae),
              figure(region, m.l2r), figure(region, m.mean), figure(region, m.std),
              figure(region, m.nse), figure(region, m.cos),
              !c->judged                ? ""
              : c->error > c->tolerance ? "FAILED"
                                        : "ok");
}

static void print_accuracy(Report *report, const Port *port, const Accuracy *accuracy,
                           bool by_clip) {
    Region *region = report->region;
    text_format(&report->text, "\n%s of %s%s right%s\n", with_commas(region, accuracy->right),
                with_commas(region, accuracy->total), by_clip ? " clips" : "",
                accuracy->confusion ? "; rows are the labels, and columns the answers:" : "");
    if (!accuracy->confusion) return;
    int classes = accuracy->classes;
    char *alignment = memset(NEW_ARRAY(region, char, classes + 2), 'r', (size_t)classes + 1);
    Table table = {.region = region, .alignment = alignment};
    TABLE_ADD(&table, " ");
    for (int p = 0; p < classes; p++) TABLE_ADD(&table, region_format(region, "%d", p));
    for (int r = 0; r < classes; r++) {
        const char *label = port->labels.count >= classes ? port->labels.items[r] : "";
        TABLE_ADD(&table, region_format(region, "  %s %d", shortened(region, label), r));
        for (int p = 0; p < classes; p++) {
            int64_t count = accuracy->confusion[r * classes + p];
            TABLE_ADD(&table, count ? with_commas(region, count) : ".");
        }
    }
    table_print(&table, &report->text);
}

static void report_output(Report *report, const Validation *v, int k, json_t *entry) {
    static const char *const keys[] = {NULL, "target_vs_host", "expected", "plain_vs_expected"};
    Region *region = report->region;
    const Port *port = &v->compiled->graph->outputs.items[k];
    text_format(&report->text, "\nOutput %d '%s' %s\n", k, printable(region, port->name),
                tensor_text(region, port->tensor));
    Table table = {.region = region, .alignment = "lrrrrrrrrl"};
    TABLE_ADD(&table, "", "acc", "rmse", "mae", "l2r", "mean", "std", "nse", "cos", "");
    const Accuracy *labelled = NULL;
    for (int i = 0; i < v->comparisons.count; i++) {
        const Comparison *c = &v->comparisons.items[i];
        if (c->output != k) continue;
        const char *key = keys[c->pairing];
        put_comparison(report, key ? report_put(report, entry, key, json_object()) : entry, c);
        add_comparison(&table, c);
        if (c->pairing == PAIR_COMPILED_EXPECTED && v->expected[k].are_labels)
            labelled = &c->accuracy;
    }
    table_print(&table, &report->text);
    if (labelled) print_accuracy(report, port, labelled, v->clips.count);
}

static double loss_of(const TracedTensor *traced) {
    return metrics_of(&traced->difference).l2r;
}

static int by_loss(const void *a, const void *b) {
    double x = loss_of(*(const TracedTensor *const *)a),
           y = loss_of(*(const TracedTensor *const *)b);
    return (x < y) - (x > y);
}

static void report_trace(Report *report, const Validation *v) {
    Region *region = report->region;
    json_t *list = put_list(report, report->json, "layers");
    report_put(report, report->json, "first_departure", json_null());
    Trace losers = {0};
    for (int i = 0; i < v->trace.count; i++) {
        TracedTensor *traced = v->trace.items[i];
        if (!traced->layer) continue;
        json_t *entry = report_layer(report, list, traced->layer);
        put_text(report, entry, "tensor", traced->name);
        put_real(report, entry, "l2r", loss_of(traced));
        if (traced == v->departure)
            report_put(report, report->json, "first_departure", json_incref(entry));
        if (loss_of(traced) > 0) LIST_PUSH(region, losers, traced);
    }
    if (!losers.count || !(v->lossy || v->failure)) return;
    qsort(losers.items, (size_t)losers.count, sizeof *losers.items, by_loss);
    text_add(&report->text, "\nThe layers that are furthest from the plain graph:\n");
    Table table = {.region = region, .alignment = "rllr"};
    TABLE_ADD(&table, "    #", "Layer", "Type", "l2r");
    for (int i = 0; i < MIN(losers.count, SHOWN_LAYERS); i++) {
        const TracedTensor *traced = losers.items[i];
        table_add_layer(&table, traced->layer);
        TABLE_ADD(&table, figure(region, loss_of(traced)));
    }
    table_print(&table, &report->text);
}

void report_validation(Report *report, const Validation *v) {
    report_put(report, report->json, "passed", json_boolean(!v->failure));
    put_count(report, report->json, "samples", v->inputs.count);
    if (v->clips.count) put_count(report, report->json, "clips", v->clips.count);
    json_t *list = put_list(report, report->json, "outputs");
    const Ports *ports = &v->compiled->graph->outputs;
    for (int k = 0; k < ports->count; k++)
        report_output(report, v, k,
                      report_push(report, list, report_port(report, &ports->items[k])));
    report_trace(report, v);
    text_add(&report->text,
             v->failure ? "\nFailed.\n"
             : v->lossy && v->tolerance < 0
                 ? "\nThe loss above is measured, not judged: --tolerance sets a limit.\n"
                 : "\nPassed.\n");
}
