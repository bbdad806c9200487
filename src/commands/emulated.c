#include "commands/emulated.h"

#include "report/analysis.h"
#include "report/figures.h"

bool run_emulated(const Job *job, const Program *program, Batch inputs, Batch *outputs,
                  EmulatedFigures *figures) {
    if (!batch_new(job->region, &program->graph->outputs, inputs.count, outputs, job->error))
        return false;
    Emulation run = {.model = job->model,
                     .program = program,
                     .inputs = inputs.data,
                     .outputs = outputs->data,
                     .samples = inputs.count,
                     .restarts = inputs.restarts};
    return emulator_run(job->region, &run, figures, job->error);
}

void report_emulated(const Job *job, const EmulatedFigures *figures) {
    Report *report = job->report;
    report_line(report, "Flash", "%s, as linked by gcc at -O2",
                bytes_text(job->region, figures->flash_bytes));
    report_line(report, "RAM", "%s, and %s B of stack", bytes_text(job->region, figures->ram_bytes),
                with_commas(job->region, figures->stack_bytes));
    put_count(report, report->json, "flash_bytes", figures->flash_bytes);
    put_count(report, report->json, "ram_bytes", figures->ram_bytes);
    put_count(report, report->json, "stack_bytes", figures->stack_bytes);
}

static int64_t all_cycles(Tally tally) {
    return (int64_t)(tally.cycles + tally.flash_waits);
}

static void put_tally(Report *report, json_t *object, Tally tally, int64_t macs, bool has_cycles) {
    put_count(report, object, "instructions", (int64_t)tally.instructions);
    put_count(report, object, "executed_macs", macs);
    if (!has_cycles) return;
    put_count(report, object, "estimated_cycles", all_cycles(tally));
    put_count(report, object, "estimated_flash_waits", (int64_t)tally.flash_waits);
}

static const Tally *tally_layers(const Job *job, const Program *program,
                                 const EmulatedFigures *figures) {
    int others = job->model->layers.count;
    Tally *layers = NEW_ARRAY(job->region, Tally, others + 1);
    for (int i = 0; i <= program->steps.count; i++)
        tally_add(&layers[i < program->steps.count ? step_row(job->model, &program->steps.items[i])
                                                   : others],
                  figures->steps[i]);
    return layers;
}

static void report_layers(const Job *job, const Program *program, const EmulatedFigures *figures) {
    Region *region = job->region;
    const LayerFigures *planned = layer_figures(region, job->model, program);
    const Tally *layers = tally_layers(job, program, figures);
    json_t *list = put_list(job->report, job->report->json, "layers");
    Table table = {.region = region, .alignment = figures->has_cycles ? "rlllrrrr" : "rlllrrr"};
    TABLE_ADD(&table, "#", "Layer", "Type", "Method", "Instructions", "Share", "Per MAC");
    if (figures->has_cycles) TABLE_ADD(&table, "Est. cycles");
    for (int i = 0; i <= job->model->layers.count; i++) {
        double instructions = (double)layers[i].instructions;
        int64_t macs = planned[i].executed_macs;
        if (!layers[i].instructions) continue;
        put_tally(job->report, report_row(job->report, list, &table, job->model, planned, i),
                  layers[i], macs, figures->has_cycles);
        TABLE_ADD(&table, with_commas(region, (int64_t)layers[i].instructions),
                  share_text(region, instructions, (double)figures->total.instructions),
                  macs ? region_format(region, "%.2f", instructions / (double)macs) : "");
        if (figures->has_cycles) TABLE_ADD(&table, with_commas(region, all_cycles(layers[i])));
    }
    text_add(&job->report->text, "\n");
    table_print(&table, &job->report->text);
    text_add(&job->report->text, "\n");
}

void bench_emulated(const Job *job, const Program *program, Batch inputs) {
    Region *region = job->region;
    Emulation run = {.model = job->model,
                     .program = program,
                     .inputs = inputs.data,
                     .samples = 1,
                     .count = true};
    EmulatedFigures figures;
    if (!emulator_run(region, &run, &figures, job->error)) return;
    Tally total = figures.total;
    report_layers(job, program, &figures);
    report_line(job->report, "Count", "%s instructions, exactly, under QEMU",
                with_commas(region, (int64_t)total.instructions));
    if (figures.has_cycles)
        report_line(job->report, "Cycles", "an estimate: %s, of which %s wait for flash",
                    with_commas(region, all_cycles(total)),
                    with_commas(region, (int64_t)total.flash_waits));
    put_tally(job->report, job->report->json, total, program->executed_macs, figures.has_cycles);
    report_emulated(job, &figures);
}
