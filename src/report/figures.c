#include "report/figures.h"

#include "base/arithmetic.h"

typedef struct {
    const Model *model;
    const Program *program;
    LayerFigures *rows;
} Tally;

int step_row(const Model *model, const Step *step) {
    const Origin *origin = step->call->origin;
    return origin ? origin->layer->position : model->layers.count;
}

static void add_cost(void *context, int index, int32_t begin, int32_t end) {
    const Tally *tally = context;
    const Step *step = &tally->program->steps.items[index];
    tally->rows[step_row(tally->model, step)].cost += cost_of_rows(step->call->cost, end - begin);
}

static void note_method(LayerFigures *row, const Call *call, double cost) {
    if (cost <= row->method_cost) return;
    row->method = call->method ? call->method : "portable";
    row->method_cost = cost;
}

static void name_methods(const Model *model, const Program *program, LayerFigures *rows) {
    for (int i = 0; i <= model->layers.count; i++) rows[i].method = "none";
    for (int i = 0; i < program->steps.count; i++) {
        const Call *call = program->steps.items[i].call;
        double cost = 1 + program_step_cost(program, i);
        note_method(&rows[step_row(model, &program->steps.items[i])], call, cost);
        for (const Origin *fused = call->origin; fused; fused = fused->next)
            note_method(&rows[fused->layer->position], call, 1);
    }
}

static void mark_slow(const Model *model, LayerFigures *rows) {
    double total = 0;
    for (int i = 0; i <= model->layers.count; i++) total += rows[i].cost;
    for (int i = 0; i < model->layers.count; i++)
        rows[i].is_slow =
            strcmp(rows[i].method, "portable") == 0 && 100 * rows[i].cost > SLOW_PERCENT * total;
}

const LayerFigures *layer_figures(Region *region, const Model *model, const Program *program) {
    LayerFigures *rows = NEW_ARRAY(region, LayerFigures, model->layers.count + 1);
    program_walk(program, add_cost, &(Tally){model, program, rows});
    name_methods(model, program, rows);
    if (!program->options.plain) mark_slow(model, rows);
    for (int s = 0; s < program->stages.count; s++) {
        const Stage *stage = &program->stages.items[s];
        for (int i = stage->first; i < stage->first + stage->count; i++) {
            const Step *step = &program->steps.items[i];
            LayerFigures *row = &rows[step_row(model, step)];
            if (step->call->macs)
                row->executed_macs += step->call->macs * program_repeats(program, i);
            row->live_bytes = MAX(row->live_bytes, stage->live_bytes);
        }
    }
    for (int i = 0; i < program->constants.all.count; i++) {
        const ConstantData *constant = program->constants.all.items[i];
        if (constant->routine_for) continue;
        rows[constant->layer ? constant->layer->position : model->layers.count].weights_bytes +=
            constant->bytes;
    }
    return rows;
}

ModelTotals model_totals(const Model *model) {
    ModelTotals totals = {0};
    for (int i = 0; i < model->layers.count; i++) {
        const Layer *layer = model->layers.items[i];
        totals.params = size_add(totals.params, layer->params);
        totals.param_bytes = size_add(totals.param_bytes, layer->param_bytes);
        totals.macc = size_add(totals.macc, layer->macc);
    }
    return totals;
}
