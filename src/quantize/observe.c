#include "quantize/observe.h"

#include "passes/passes.h"
#include "passes/rewrite.h"

static const Graph *with_outputs(Region *region, const Graph *graph, Tensors watched,
                                 Error *error) {
    Rewrite *r = rewrite_begin(region, graph, NULL, NULL, error);
    for (int i = 0; i < graph->inputs.count; i++) rewrite_input(r, &graph->inputs.items[i]);
    rewrite_nodes(r);
    for (int i = 0; i < watched.count; i++)
        rewrite_output(r, &(Port){.name = "watched"}, rewrite_mapped(r, watched.items[i]));
    return rewrite_finish(r);
}

Observer *observer_new(Region *region, const Graph *graph, Tensors watched, Error *error) {
    PlanOptions options = {
        .target = target_find(region, "generic", error), .storage = STORAGE_WIDE, .threads = 1};
    const Graph *shown = options.target ? with_outputs(region, graph, watched, error) : NULL;
    if (shown) shown = run_passes(region, shown, &(PassOptions){.plain = true}, error);
    const Program *program = shown ? plan_program(region, shown, &options, error) : NULL;
    if (!program) return NULL;
    Observer *observer = NEW(region, Observer);
    *observer = (Observer){graph, exec_new(region, program, error),
                           NEW_ARRAY(region, int, graph->tensors.count),
                           NEW_ARRAY(region, void *, graph->inputs.count)};
    for (int i = 0; i < watched.count; i++)
        if (!tensor_is_fixed(watched.items[i])) observer->output_of[watched.items[i]->id] = i;
    return observer->machine ? observer : NULL;
}

void observer_run(Observer *observer, Batch batch, int64_t sample) {
    if (batch.restarts && batch.restarts[sample]) exec_reset(observer->machine);
    batch_sample(batch, &observer->graph->inputs, sample, observer->inputs);
    for (int i = 0; i < observer->graph->inputs.count; i++)
        exec_set_input(observer->machine, i, observer->inputs[i]);
    exec_run(observer->machine);
}

const void *observer_value(const Observer *observer, const Tensor *tensor) {
    if (tensor_is_fixed(tensor)) return tensor_data(tensor);
    return exec_output(observer->machine, observer->output_of[tensor->id]);
}

double observed_real(const Tensor *tensor, const void *value, int64_t index) {
    if (tensor->type == TYPE_F32) return ((const float *)value)[index];
    double stored = element_get(tensor->type, value, index);
    return tensor_is_quantized(tensor) ? (stored - tensor->quant.zero) * tensor->quant.scale
                                       : stored;
}

int64_t observer_work(const Observer *observer) {
    return observer->machine->program->executed_macs;
}

float *observe_all(Region *region, const Graph *graph, Tensors watched, Batch batch, int64_t count,
                   Error *error) {
    int64_t size = 0;
    for (int k = 0; k < watched.count; k++) size += tensor_count(watched.items[k]);
    float *values = NEW_ARRAY(region, float, (count * size)), *next = values;
    Region *scope = region_child(region);
    Observer *observer = observer_new(scope, graph, watched, error);
    for (int64_t i = 0; observer && i < count; i++) {
        observer_run(observer, batch, graph->updates.count ? i : i * batch.count / count);
        for (int k = 0; k < watched.count; k++) {
            const Tensor *tensor = watched.items[k];
            const void *value = observer_value(observer, tensor);
            for (int64_t e = 0, n = tensor_count(tensor); e < n; e++)
                *next++ = (float)observed_real(tensor, value, e);
        }
    }
    region_free(scope);
    return observer ? values : NULL;
}
