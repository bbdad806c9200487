/* NAME_report.json, in version 1.1 of ST's form. */
#include "base/arithmetic.h"
#include "report/figures.h"
#include "st/terms.h"

static json_t *name_list(Report *report, Strings names) {
    json_t *list = json_hold(report->region, json_array());
    for (int i = 0; i < names.count; i++) report_push(report, list, json_string(names.items[i]));
    return json_incref(list);
}

static json_t *edge_list(Report *report, const Edge *edges, Strings names) {
    json_t *list = json_hold(report->region, json_array());
    for (int i = 0; i < names.count; i++)
        report_push(report, list,
                    json_pack("{si ss ss}", "c_size", edges[i].bytes, "c_type",
                              st_type(edges[i].port->tensor->type), "name", names.items[i]));
    return json_incref(list);
}

static json_t *output_entry(Report *report, const StLayer *layer) {
    StAxes axes = st_axes(layer->output_shape);
    int64_t count = shape_count(layer->output_shape);
    Shape shape = SHAPE(axes.channels);
    if (axes.height)
        shape = SHAPE((int32_t)(count / MAX(axes.channels, 1) / axes.height), axes.channels,
                      axes.height);
    return json_pack("{sI s{ss} so}", "c_size", (json_int_t)count * type_size(layer->output_type),
                     "fmt", "format", st_type(layer->output_type), "shape",
                     report_shape(report, shape));
}

static void put_layers(Report *report, const StJob *st, const StGraph *graph) {
    const Program *program = st->program;
    const LayerFigures *figures = layer_figures(st->region, st->model, program);
    json_t **steps = NEW_ARRAY(st->region, json_t *, st->model->layers.count + 1);
    json_t *list = put_list(report, report->json, "layers");
    for (int i = 0; i < graph->layers.count; i++) {
        const StLayer *layer = &graph->layers.items[i];
        json_t *entry = report_push(
            report, list,
            json_pack(
                "{s[] s{sI sI sI sI} si so ss so so}", "c_id", "extras", "n_macc",
                (json_int_t)layer->macc, "n_params", (json_int_t)layer->params, "psize",
                (json_int_t)layer->param_bytes, "rom_size",
                (json_int_t)(layer->is_first ? figures[layer->source->position].weights_bytes : 0),
                "id", layer->id, "inputs", name_list(report, layer->inputs), "name", layer->name,
                "original", report_string(report, layer->original), "type",
                report_string(report, layer->type)));
        if (layer->is_first) steps[layer->source->position] = json_object_get(entry, "c_id");
        if (layer->has_output)
            report_put(report, json_object_get(entry, "extras"), "rom_output",
                       output_entry(report, layer));
    }
    for (int i = 0; i < program->steps.count; i++) {
        json_t *ids = steps[step_row(st->model, &program->steps.items[i])];
        if (ids) report_push(report, ids, json_integer(i));
    }
}

static void put_validation(Report *report, const StJob *st, const StGraph *graph) {
    const Validation *v = st->validation;
    json_t *list = put_list(report, report->json, "val_metrics");
    double error = -1;
    const char *description = "None (None) #-1";
    for (int i = 0; v && i < v->comparisons.count; i++) {
        const Comparison *c = &v->comparisons.items[i];
        Metrics m = metrics_of(&c->difference);
        report_push(report, list,
                    json_pack("{ss ss so so so so so so so ss}", "acc",
                              accuracy_text(st->region, &c->accuracy), "desc",
                              st_comparison(st->region, c), "l2r", report_real(m.l2r), "mae",
                              report_real(m.mae), "mean", report_real(m.mean), "nse",
                              report_real(m.nse), "rmse", report_real(m.rmse), "std",
                              report_real(m.std), "cos", report_real(m.cos), "ts_name",
                              graph->outputs.items[c->output]));
        if (c->pairing != PAIR_COMPILED_PLAIN || m.l2r <= error) continue;
        error = m.l2r;
        description = region_format(st->region, "x-cross (l2r) #%d", c->output + 1);
    }
    put_real(report, report->json, "val_error", error);
    report_put(report, report->json, "val_error_desc", json_string(description));
}

void st_report_json(const StJob *st, OutputFiles *files) {
    const Program *program = st->program;
    Report *report = report_new(st->region);
    StGraph graph = st_graph(st);
    ModelTotals totals = model_totals(st->model);
    StRam ram = st_ram(program);
    /* clang-format off */
    report->json = json_hold(st->region, json_pack(
        "{si si so s{ss si si si} ss si s[] ss si s[] ss sf ss so s[o] sI ss sI ss ss so s[II] sI "
        "sf sf si so sI so sI ss ss ss}",
        "_allocate_inputs", program->options.inputs_apart ? 0 : program->alignment,
        "_allocate_outputs", program->options.outputs_apart ? 0 : program->alignment,
        "cli_parameters", report_string(report, st->arguments),
        "cli_version", "extra", "0", "major", ST_MAJOR[0] - '0', "micro", 0, "minor", ST_MINOR[0] - '0',
        "cli_version_str", ST_VERSION,
        "code_size", 0,
        "compression",
        "date_time", st->date,
        "error", 0,
        "error_str",
        "exec_cmd", st->command,
        "exec_duration", 0.0,
        "hash", st->hash,
        "inputs", name_list(report, graph.inputs),
        "model_files", report_string(report, st->model->path),
        "model_n_params", (json_int_t)totals.params,
        "model_name", st->model_name,
        "model_size", (json_int_t)totals.param_bytes,
        "model_type", st->model->format,
        "name", st->name,
        "outputs", name_list(report, graph.outputs),
        "ram_io_size", (json_int_t)ram.inputs, (json_int_t)ram.outputs,
        "ram_size", (json_int_t)ram.arena,
        "report_version", 1.1,
        "rom_cfact", 1.0,
        "rom_heap_inspector", 2048,
        "rom_inputs", edge_list(report, program->inputs.items, graph.inputs),
        "rom_n_macc", (json_int_t)totals.macc,
        "rom_outputs", edge_list(report, program->outputs.items, graph.outputs),
        "rom_size", (json_int_t)program->weights_bytes,
        "strategy", "",
        "tools_api_version", ST_VERSION,
        "tools_version", ST_VERSION));
    /* clang-format on */
    put_layers(report, st, &graph);
    put_validation(report, st, &graph);
    st_add_file(st->region, files, region_format(st->region, "%s_report.json", st->name),
                json_as_text(st->region, report->json, JSON_INDENT(4) | JSON_SORT_KEYS));
}
