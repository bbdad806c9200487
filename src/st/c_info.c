/* NAME_c_info.json, in version 2.0 of ST's form: the steps, and the whole memory plan. Buffers are
 * numbered as in the program, and its constants follow them. */
#include "base/arithmetic.h"
#include "emit/spelling.h"
#include "report/figures.h"
#include "st/terms.h"

typedef struct {
    const StJob *st;
    Report *report;
    StGraph graph;
    json_t *buffers;
    json_t *pools; /* by the user's number; those of the weights follow */
} Info;

static json_t *shape_map(Report *report, int rank) {
    static const char *const middle[] = {"BATCH", "H", "W", "D"};
    json_t *list = json_hold(report->region, json_array());
    for (int i = 0; i < rank; i++)
        report_push(report, list, json_string(i == rank - 1 ? "CH" : i < 4 ? middle[i] : "E"));
    return json_incref(list);
}

typedef struct {
    const char *name;
    Type type;
    Shape shape;
    Quant quant;
    int pool; /* the user's number, or -1 */
    int64_t offset, bytes;
    int first_step, last_step;
    bool is_weights;
} Entry;

static void add_buffer(const Info *info, Entry e) {
    Report *report = info->report;
    json_int_t id = (json_int_t)json_array_size(info->buffers);
    json_t *quant = e.quant.scale != 0 ? json_pack("{si s[i] s[f]}", "axis", -1, "offsets",
                                                   e.quant.zero, "scales", (double)e.quant.scale)
                                       : json_object();
    report_push(report, info->buffers,
                json_pack("{si s{si si} ss sI so sb si ss si sI so so sI}", "alignment",
                          info->st->program->alignment, "epochs", "end", e.last_step, "start",
                          e.first_step, "format",
                          region_format(report->region, "STAI_FORMAT_%s",
                                        c_upper(report->region, st_type(e.type))),
                          "id", id, "intq", quant, "is_param", e.is_weights, "mpool_id", e.pool,
                          "name", e.name, "nbits", 8 * type_size(e.type), "offset_start",
                          (json_int_t)e.offset, "shape", report_shape(report, e.shape), "shape_map",
                          shape_map(report, e.shape.rank), "size_bytes", (json_int_t)e.bytes));
    if (e.pool >= 0)
        report_push(report, json_object_get(json_array_get(info->pools, (size_t)e.pool), "buffers"),
                    json_integer(id));
}

/* Returns its id. `capacity` is -1 if it has none. */
static int add_pool(const Info *info, const char *name, bool is_weights, int64_t capacity,
                    int64_t used) {
    int id = (int)json_array_size(info->pools);
    report_push(info->report, info->pools,
                json_pack("{ss si s[] si so ss sI sI}", "address", "NULL", "alignment",
                          info->st->program->alignment, "buffers", "id", id, "name",
                          report_string(info->report, name), "rights",
                          is_weights ? "ACC_READ" : "ACC_WRITE", "size_bytes", (json_int_t)capacity,
                          "used_size_bytes", (json_int_t)used));
    return id;
}

static void add_activations(const Info *info) {
    const StJob *st = info->st;
    const Program *program = st->program;
    for (int number = 0; number < program->pools.count; number++) {
        int pool = st_pool_numbered(st, number);
        add_pool(info, st->pool_names ? st->pool_names[pool].name : "heap_overlay_pool", false,
                 st->pool_names ? program->options.pools.items[pool] : -1,
                 program->pools.items[pool].bytes);
    }
    for (int i = 0; i < program->buffers.count; i++) {
        const Buffer *buffer = &program->buffers.items[i];
        const Tensor *tensor = buffer->tensor;
        int first = MAX(buffer->first_step, 0), pool = pool_of(program, buffer->offset);
        const char *owner =
            buffer->first_step < 0 || first >= program->steps.count
                ? "input"
                : info->graph.names[step_row(st->model, &program->steps.items[first])];
        add_buffer(
            info,
            (Entry){.name = region_format(st->region, "%s_%s%d_array", owner,
                                          tensor ? "output" : "scratch", i),
                    .type = tensor ? tensor->type : TYPE_U8,
                    .shape = tensor ? tensor->shape : SHAPE(buffer->bytes),
                    .quant = tensor ? tensor->quant : (Quant){0},
                    .pool = pool < 0 ? -1 : pool_number(st->pool_names, pool),
                    .offset = pool < 0 ? 0 : buffer->offset - program->pools.items[pool].offset,
                    .bytes = buffer->bytes,
                    .first_step = first,
                    .last_step = buffer->last_step});
    }
}

/* Returns the ids of each row's constants. */
static json_t **add_weights(const Info *info) {
    const StJob *st = info->st;
    const Program *program = st->program;
    WeightsBlob blob = weights_blob(st->region, program);
    json_t **ids = NEW_ARRAY(st->region, json_t *, st->model->layers.count + 1);
    int pool =
        st->split_weights ? -1 : add_pool(info, "weights_array", true, -1, program->weights_bytes);
    for (int i = 0; i < program->constants.all.count; i++) {
        const ConstantData *constant = program->constants.all.items[i];
        if (constant->routine_for) continue;
        int row = constant->layer ? constant->layer->position : st->model->layers.count;
        if (!ids[row]) ids[row] = json_hold(st->region, json_array());
        report_push(info->report, ids[row],
                    json_integer((json_int_t)json_array_size(info->buffers)));
        const char *name = st_constant_name(st, &info->graph, i);
        if (st->split_weights) pool = add_pool(info, name, true, -1, constant->bytes);
        add_buffer(info, (Entry){.name = name,
                                 .type = constant->type,
                                 .shape = SHAPE(constant->bytes / type_size(constant->type)),
                                 .pool = pool,
                                 .offset = st->split_weights ? 0 : blob.offsets[i],
                                 .bytes = constant->bytes,
                                 .last_step = program->steps.count,
                                 .is_weights = true});
    }
    return ids;
}

typedef struct {
    int step, port; /* step + 1, or 0 */
} Writer;

static void add_nodes(const Info *info, json_t *graph, json_t **constants) {
    const StJob *st = info->st;
    Report *report = info->report;
    json_t *nodes = put_list(report, graph, "nodes");
    json_t *edges = put_list(report, graph, "edges");
    Writer *writers = NEW_ARRAY(st->region, Writer, st->program->buffers.count);
    for (int s = 0; s < st->program->steps.count; s++) {
        const Step *step = &st->program->steps.items[s];
        const Call *call = step->call;
        int row = step_row(st->model, step);
        json_t *node = report_push(
            report, nodes,
            json_pack("{so si s[] sI ss ss s[] s[] s[] s[] s[s]}", "description",
                      report_string(report, call->origin ? call->origin->layer->type : "Copy"),
                      "id", s, "inputs", "macc", (json_int_t)info->graph.step_macc[s], "mapping",
                      "NODE_SW", "name", info->graph.names[row], "original_nodes", "outputs",
                      "scratchs", "subgraph_nodes", "sw_functions",
                      call->kernel ? call->kernel->name : ""));
        for (const Origin *o = call->origin; o; o = o->next)
            report_push(report, json_object_get(node, "original_nodes"),
                        json_sprintf("%d", o->layer->index));
        for (int i = 0; i < call->access_count; i++) {
            const Access *access = &call->accesses[i];
            bool reads = access->kind == ACCESS_READ;
            json_t *list = json_object_get(node, reads            ? "inputs"
                                                 : access->tensor ? "outputs"
                                                                  : "scratchs");
            Writer *writer = &writers[access->buffer], here = {s + 1, (int)json_array_size(list)};
            report_push(report, list, json_integer(access->buffer));
            if (!reads) *writer = here;
            if (!reads || !writer->step) continue;
            report_push(report, edges,
                        json_pack("{si ss s{si si} sI s{si si}}", "buffer", access->buffer,
                                  "edge_kind", "EDGE_MEMORY", "end", "node_id", s, "port",
                                  here.port, "id", (json_int_t)json_array_size(edges), "start",
                                  "node_id", writer->step - 1, "port", writer->port));
        }
        if (constants[row] && json_array_extend(json_object_get(node, "inputs"), constants[row]))
            region_exhausted(st->region);
        constants[row] = NULL;
    }
}

static void add_interface(const Info *info, json_t *graph, const char *key, const Edge *edges,
                          int count) {
    Report *report = info->report;
    json_t *ids = put_list(report, graph, key);
    json_t *originals =
        report_put(report, graph, region_format(report->region, "original_%s", key), json_array());
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = edges[i].port->tensor;
        bool quantized = tensor_is_quantized(tensor);
        report_push(report, ids, json_integer(edges[i].buffer));
        json_t *format =
            json_pack("{ss so si ss so}", "quantizer", quantized ? "UNIFORM" : "NONE", "scale",
                      quantized ? json_pack("[f]", (double)tensor->quant.scale) : json_array(),
                      "size", 8 * type_size(tensor->type), "type",
                      tensor->type == TYPE_F32          ? "FLOAT"
                      : type_info(tensor->type)->lowest ? "SIGNED"
                                                        : "UNSIGNED",
                      "zero", quantized ? json_pack("[i]", tensor->quant.zero) : json_array());
        report_push(report, originals,
                    json_pack("{s[] so so so so}", "c_shape_map", "data_format", format, "name",
                              report_string(report, edges[i].port->name), "shape",
                              report_shape(report, tensor->shape), "shape_map",
                              shape_map(report, tensor->shape.rank)));
    }
}

static void add_environment(const Info *info) {
    const StJob *st = info->st;
    Report *report = info->report;
    Region *region = st->region;
    ModelTotals totals = model_totals(st->model);
    json_t *files = json_hold(region, json_array());
    for (int i = 0; i < st->code.count; i++) {
        const OutputFile *file = &st->code.items[i];
        report_push(report, files,
                    json_pack("{ss ss}", "name", path_name(region, file->name), "signature",
                              st_hash(region, file->data, file->size)));
    }
    json_t *model =
        json_pack("{s[{so ss}] sI ss sI ss}", "model_files", "name",
                  report_string(report, path_name(region, st->model->path)), "signature", st->hash,
                  "n_params", (json_int_t)totals.params, "name", st->model_name, "size",
                  (json_int_t)totals.param_bytes, "type", st->model->format);
    report_put(report, report->json, "environment",
               json_pack("{s{ss sO ss} s[{so so ss ss}]}", "generated_model", "generated_time",
                         st->date, "model_files", files, "name", st->name, "tools", "arguments",
                         report_string(report, st->arguments), "input_model", model, "name",
                         "ingot " INGOT_VERSION, "version", ST_VERSION));
}

/* As in ST's, the series is "generic" where no cross compiler measured the code. */
static void add_footprint(const Info *info) {
    const StJob *st = info->st;
    StRam ram = st_ram(st->program);
    bool measured = st->code_bytes > 0;
    report_put(info->report, info->report->json, "memory_footprint",
               json_pack("{sI s[II] so so so so so so sI}", "activations", (json_int_t)ram.arena,
                         "io", (json_int_t)ram.inputs, (json_int_t)ram.outputs, "kernel_flash",
                         measured ? json_integer(st->code_bytes) : json_null(), "kernel_ram",
                         measured ? json_integer(st->code_ram_bytes) : json_null(), "series",
                         report_string(info->report, measured ? st->series : "generic"),
                         "toolchain", measured ? json_string("gcc") : json_null(),
                         "toolchain_flash", measured ? json_integer(0) : json_null(),
                         "toolchain_ram", measured ? json_integer(0) : json_null(), "weights",
                         (json_int_t)st->program->weights_bytes));
}

void st_c_info(const StJob *st, OutputFiles *files) {
    const Program *program = st->program;
    Report *report = report_new(st->region);
    Info info = {.st = st, .report = report, .graph = st_graph(st)};
    report_put(report, report->json, "json_schema_version", json_string("2.0"));
    info.buffers = put_list(report, report->json, "buffers");
    info.pools = put_list(report, report->json, "memory_pools");
    add_activations(&info);
    json_t *graph = report_push(report, put_list(report, report->json, "graphs"),
                                json_pack("{si ss}", "id", 0, "name", st->model_name));
    add_nodes(&info, graph, add_weights(&info));
    add_interface(&info, graph, "inputs", program->inputs.items, program->inputs.count);
    add_interface(&info, graph, "outputs", program->outputs.items, program->outputs.count);
    add_environment(&info);
    add_footprint(&info);
    st_add_file(st->region, files, region_format(st->region, "%s_c_info.json", st->name),
                json_as_text(st->region, report->json, JSON_INDENT(4) | JSON_SORT_KEYS));
}
