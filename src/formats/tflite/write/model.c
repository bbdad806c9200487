/* The file's outer tables: subgraphs with their tensors, the signature and the metadata. */
#include "codec/zip_pack.h"
#include "formats/tflite/write/writer.h"

/* `wanted`, or if that is taken or NULL, a name like it. */
static const char *unique_name(Region *region, Map *taken, const char *wanted, int number) {
    const char *name = wanted;
    for (; !name || map_get(taken, name); number++)
        name = region_format(region, "%s_%d", wanted ? wanted : "tensor", number);
    map_put(region, taken, name, taken);
    return name;
}

static FlatRef write_quant(Writer *w, const Written *t) {
    Quant quant = t->form.quant;
    if (quant.scale == 0 && !quant.scales) return 0;
    int32_t count = quant.scales ? t->form.shape.dim[t->channel_axis] : 1;
    int64_t *points = NEW_ARRAY(w->region, int64_t, count);
    for (int32_t c = 0; c < count; c++) points[c] = quant.zero;
    FlatRef scales = flat_write_vector(&w->flat, quant.scales ? quant.scales : &quant.scale, count,
                                       sizeof(float), sizeof(float));
    FlatRef zeros = flat_write_vector(&w->flat, points, count, sizeof *points, sizeof *points);
    return FLAT_TABLE(
        &w->flat, [QUANT_SCALES] = flat_field_ref(scales), [QUANT_ZEROS] = flat_field_ref(zeros),
        [QUANT_AXIS] = FLAT_INT(t->channel_axis));
}

static FlatRef write_tensors(Writer *w, const Part *part) {
    FlatWriter *flat = &w->flat;
    Map taken = {0};
    for (int ports = 1; ports >= 0; ports--)
        for (int i = 0; i < part->tensors.count; i++) {
            Written *t = part->tensors.items[i];
            if (t->is_port == ports) t->name = unique_name(w->region, &taken, t->name, i);
        }
    FlatRef *tables = NEW_ARRAY(w->region, FlatRef, part->tensors.count);
    for (int i = 0; i < part->tensors.count; i++) {
        const Written *t = part->tensors.items[i];
        FlatRef shape = flat_write_ints(flat, t->form.shape.dim, t->form.shape.rank);
        FlatRef name = flat_write_string(flat, t->name), quant = write_quant(w, t);
        tables[i] = FLAT_TABLE(
            flat, [TENSOR_SHAPE] = flat_field_ref(shape), [TENSOR_TYPE] = FLAT_BYTE(t->code),
            [TENSOR_BUFFER] = FLAT_INT(t->buffer), [TENSOR_NAME] = flat_field_ref(name),
            [TENSOR_QUANT] = flat_field_ref(quant), [TENSOR_HAS_RANK] = FLAT_BYTE(true));
    }
    return flat_write_refs(flat, tables, part->tensors.count);
}

static FlatRef write_subgraph(Writer *w, const Part *part, const char *title) {
    FlatWriter *flat = &w->flat;
    FlatRef tensors = write_tensors(w, part);
    FlatRef inputs = write_indices(w, part->inputs.items, part->inputs.count);
    FlatRef outputs = write_indices(w, part->outputs.items, part->outputs.count);
    FlatRef operators = flat_write_refs(flat, part->operators.items, part->operators.count);
    FlatRef name = flat_write_string(flat, title);
    return FLAT_TABLE(
        flat, [SUBGRAPH_TENSORS] = flat_field_ref(tensors),
        [SUBGRAPH_INPUTS] = flat_field_ref(inputs), [SUBGRAPH_OUTPUTS] = flat_field_ref(outputs),
        [SUBGRAPH_OPERATORS] = flat_field_ref(operators), [SUBGRAPH_NAME] = flat_field_ref(name));
}

static FlatRef write_aliases(Writer *w, const Ports *ports, Written *const *tensors) {
    FlatRef *tables = NEW_ARRAY(w->region, FlatRef, ports->count);
    Map taken = {0};
    for (int i = 0; i < ports->count; i++) {
        const Port *port = &ports->items[i];
        FlatRef name = flat_write_string(
            &w->flat, unique_name(w->region, &taken, port->alias ? port->alias : port->name, i));
        tables[i] = FLAT_TABLE(&w->flat, [ALIAS_NAME] = flat_field_ref(name),
                               [ALIAS_TENSOR] = FLAT_INT(tensors[i]->index));
    }
    return flat_write_refs(&w->flat, tables, ports->count);
}

static FlatRef write_signatures(Writer *w, const Graph *graph, const Part *main) {
    FlatRef inputs = write_aliases(w, &graph->inputs, main->inputs.items);
    FlatRef outputs = write_aliases(w, &graph->outputs, main->outputs.items);
    FlatRef key = flat_write_string(&w->flat, "serving_default");
    FlatRef signature = FLAT_TABLE(
        &w->flat, [SIGNATURE_INPUTS] = flat_field_ref(inputs),
        [SIGNATURE_OUTPUTS] = flat_field_ref(outputs), [SIGNATURE_KEY] = flat_field_ref(key));
    return flat_write_refs(&w->flat, &signature, 1);
}

static FlatRef write_entries(Writer *w, Bytes metadata) {
    if (!metadata.size) return 0;
    int32_t buffer = write_buffer(w, metadata.data, metadata.size);
    FlatRef name = flat_write_string(&w->flat, METADATA_ENTRY);
    FlatRef entry = FLAT_TABLE(
        &w->flat, [ENTRY_NAME] = flat_field_ref(name), [ENTRY_BUFFER] = FLAT_INT(buffer));
    return flat_write_refs(&w->flat, &entry, 1);
}

bool tflite_write(Region *region, const Graph *graph, TfliteOptions options, TfliteFile *file,
                  Error *error) {
    *file = (TfliteFile){0};
    Writer *w = NEW(region, Writer);
    *w = (Writer){.region = region,
                  .b = builder_new(region, error),
                  .options = options,
                  .file = file,
                  .flat.region = region};
    FlatWriter *flat = &w->flat;
    FlatRef no_data = flat_write_table(flat, NULL, 0);
    LIST_PUSH(region, w->buffers, no_data);
    Part main = {0}, reset = {0};
    write_graph(w, graph, &main, &reset);
    if (error->failed) return false;

    OutputFiles labels = {0};
    FlatRef entries = write_entries(w, write_metadata(w, graph, &labels));
    FlatRef signatures = write_signatures(w, graph, &main);
    FlatRef parts[2] = {write_subgraph(w, &main, "main")};
    if (reset.operators.count) parts[1] = write_subgraph(w, &reset, "reset");
    FlatRef subgraphs = flat_write_refs(flat, parts, parts[1] ? 2 : 1);
    FlatRef codes = flat_write_refs(flat, w->codes.items, w->codes.count);
    FlatRef buffers = flat_write_refs(flat, w->buffers.items, w->buffers.count);
    FlatRef description = flat_write_string(flat, "Exported by ingot");
    FlatRef root = FLAT_TABLE(
        flat, [MODEL_VERSION] = FLAT_INT(SCHEMA_VERSION), [MODEL_CODES] = flat_field_ref(codes),
        [MODEL_SUBGRAPHS] = flat_field_ref(subgraphs),
        [MODEL_DESCRIPTION] = flat_field_ref(description),
        [MODEL_BUFFERS] = flat_field_ref(buffers), [MODEL_METADATA] = flat_field_ref(entries),
        [MODEL_SIGNATURES] = flat_field_ref(signatures));
    file->bytes = flat_finish(flat, root, "TFL3");
    if (!labels.count) return !error->failed;

    Bytes archive = zip_pack(region, labels.items, labels.count);
    Text joined = text_new(region);
    text_append(&joined, file->bytes.data, file->bytes.size);
    text_append(&joined, archive.data, archive.size);
    file->bytes = (Bytes){(const uint8_t *)joined.data, joined.length};
    return !error->failed;
}
