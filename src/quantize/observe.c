#include "quantize/observe.h"

#include "passes/passes.h"
#include "passes/rewrite.h"

enum { MOST_IN_LOOP = 1 << 22 }; /* values of one tensor */

/* Each watched tensor, as seen from the graph that is being built. */
typedef struct {
    Tensors watched;
    Tensor **shown;
} Showing;

static void show_own(Rewrite *r) {
    Showing *s = r->context;
    for (int i = 0; i < s->watched.count; i++)
        if (tensor_is_fixed(s->watched.items[i]) ? !r->in_body
                                                 : s->watched.items[i]->graph == r->source)
            s->shown[i] = rewrite_mapped(r, s->watched.items[i]);
}

/* What comes to be shown inside the loop is stacked. */
static bool show_loop(Rewrite *r, const Node *node, Tensor **inputs) {
    Showing *s = r->context;
    Tensor **before =
        region_copy(r->b->region, s->shown, (size_t)s->watched.count * sizeof *before);
    Rewrite *inner = rewrite_scan_begin(r, node, inputs);
    rewrite_nodes(inner);
    if (builder_failed(r->b)) return true;
    show_own(inner);
    for (int i = 0; i < s->watched.count; i++)
        if (s->shown[i] != before[i])
            scan_collect(inner->b->scan,
                         s->shown[i] = build_reshape(inner->b, s->shown[i], SHAPE(-1)));
    rewrite_scan_end(r, inner, node, NULL);
    for (int i = 0; i < s->watched.count; i++)
        if (s->shown[i] != before[i]) s->shown[i] = scan_stack(inner->b->scan, s->shown[i]);
    return true;
}

static const Graph *with_outputs(Region *region, const Graph *graph, Tensors watched,
                                 Error *error) {
    static const Rewriter rewriter = {.scan_rule = show_loop};
    Showing s = {watched, NEW_ARRAY(region, Tensor *, watched.count)};
    Rewrite *r = rewrite_begin(region, graph, &rewriter, &s, error);
    for (int i = 0; i < graph->inputs.count; i++) rewrite_input(r, &graph->inputs.items[i]);
    rewrite_nodes(r);
    if (!error->failed) show_own(r);
    for (int i = 0; i < watched.count && !error->failed; i++)
        rewrite_output(r, &(Port){.name = "watched"}, s.shown[i]);
    return rewrite_finish(r);
}

bool can_observe(const Outline *outline, const Tensor *tensor) {
    if (tensor_is_fixed(tensor) || tensor->graph == outline->graph) return true;
    int64_t values = outline->repeats.items[outline_index(outline, tensor)] * tensor_count(tensor);
    return values && values <= MOST_IN_LOOP;
}

Observer *observer_new(Region *region, const Graph *graph, Tensors watched, Error *error) {
    PlanOptions options = {
        .target = target_find(region, "generic", error), .storage = STORAGE_WIDE, .threads = 1};
    const Graph *shown = options.target ? with_outputs(region, graph, watched, error) : NULL;
    if (shown) shown = run_passes(region, shown, &(PassOptions){.plain = true}, error);
    const Program *program = shown ? plan_program(region, shown, &options, error) : NULL;
    if (!program) return NULL;
    Observer *observer = NEW(region, Observer);
    const Outline *outline = outline_new(region, graph);
    *observer = (Observer){outline, exec_new(region, program, error),
                           NEW_ARRAY(region, int, outline->tensors.count),
                           NEW_ARRAY(region, void *, graph->inputs.count)};
    for (int i = 0; i < watched.count; i++)
        if (!tensor_is_fixed(watched.items[i]))
            observer->output_of[outline_index(outline, watched.items[i])] = i;
    return observer->machine ? observer : NULL;
}

void observer_run(Observer *observer, Batch batch, int64_t sample) {
    if (batch.restarts && batch.restarts[sample]) exec_reset(observer->machine);
    batch_sample(batch, &observer->outline->graph->inputs, sample, observer->inputs);
    for (int i = 0; i < observer->outline->graph->inputs.count; i++)
        exec_set_input(observer->machine, i, observer->inputs[i]);
    exec_run(observer->machine);
}

const void *observer_value(const Observer *observer, const Tensor *tensor) {
    if (tensor_is_fixed(tensor)) return tensor_data(tensor);
    return exec_output(observer->machine,
                       observer->output_of[outline_index(observer->outline, tensor)]);
}

int64_t observer_trips(const Observer *observer, const Tensor *tensor) {
    const Outline *outline = observer->outline;
    return tensor_is_fixed(tensor) ? 1 : outline->repeats.items[outline_index(outline, tensor)];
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
