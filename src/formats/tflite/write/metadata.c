/* The description of the inputs and outputs that TFLite's task libraries read, as ../metadata.c
 * does: how pixels are normalised, a sound's rate, and which packed file has an output's labels. */
#include "formats/tflite/write/writer.h"

enum { COLOURS_RGB = 1, COLOURS_GREY = 2 };

static FlatRef list_of(FlatWriter *flat, FlatRef object) {
    return flat_write_refs(flat, &object, 1);
}

static FlatRef write_normalisation(FlatWriter *flat, const Port *port) {
    float means[COUNT_OF(port->gain)], deviations[COUNT_OF(port->gain)];
    int channels = shape_last(port->tensor->shape) == 4 ? 4 : 3, count = 1;
    for (int c = 0; c < channels; c++) {
        deviations[c] = 1 / port->gain[c];
        means[c] = 0 - port->offset[c] / port->gain[c];
        if (means[c] != means[0] || deviations[c] != deviations[0]) count = channels;
    }
    FlatRef mean = flat_write_vector(flat, means, count, sizeof(float), sizeof(float));
    FlatRef deviation = flat_write_vector(flat, deviations, count, sizeof(float), sizeof(float));
    FlatRef options = FLAT_TABLE(
        flat, [NORMAL_MEAN] = flat_field_ref(mean), [NORMAL_DEVIATION] = flat_field_ref(deviation));
    return list_of(flat, FLAT_TABLE(flat, [UNIT_TYPE] = FLAT_BYTE(UNIT_IS_NORMALISATION),
                                    [UNIT_OPTIONS] = flat_field_ref(options)));
}

static FlatRef write_content(FlatWriter *flat, const Port *port) {
    Shape shape = port->tensor->shape;
    int32_t channels = shape_last(shape);
    bool is_image =
        port->has_pixel_map && !port->bgr && shape.rank == 4 && (channels == 1 || channels == 3);
    int type = port->sample_rate > 0 ? CONTENT_IS_AUDIO
               : is_image            ? CONTENT_IS_IMAGE
                                     : CONTENT_IS_FEATURES;
    FlatField fields[2] = {0};
    if (type == CONTENT_IS_IMAGE) fields[0] = FLAT_BYTE(channels == 1 ? COLOURS_GREY : COLOURS_RGB);
    if (type == CONTENT_IS_AUDIO) {
        fields[AUDIO_RATE] = FLAT_INT(lround(port->sample_rate));
        fields[AUDIO_CHANNELS] = FLAT_INT(port->channels);
    }
    FlatRef properties = flat_write_table(flat, fields, COUNT_OF(fields));
    return FLAT_TABLE(
        flat, [CONTENT_TYPE] = FLAT_BYTE(type), [CONTENT_PROPERTIES] = flat_field_ref(properties));
}

static FlatRef write_labels(FlatWriter *flat, const Port *port, OutputFiles *files) {
    Region *region = flat->region;
    Text lines = text_new(region);
    for (int i = 0; i < port->labels.count; i++)
        text_format(&lines, "%s\n", printable(region, port->labels.items[i]));
    const char *name =
        files->count ? region_format(region, "labels_%d.txt", files->count) : "labels.txt";
    LIST_PUSH(region, *files, (OutputFile){name, lines.data, lines.length});
    bool along_axis = port->labels.count == shape_last(port->tensor->shape);
    FlatRef text = flat_write_string(flat, name);
    return list_of(flat, FLAT_TABLE(flat, [FILE_NAME] = flat_field_ref(text),
                                    [FILE_TYPE] = FLAT_BYTE(along_axis ? LABELS_ALONG_AXIS
                                                                       : LABELS_BY_VALUE)));
}

/* `files` is NULL for inputs. */
static FlatRef write_ports(FlatWriter *flat, const Ports *ports, OutputFiles *files) {
    FlatRef *tables = NEW_ARRAY(flat->region, FlatRef, ports->count);
    for (int i = 0; i < ports->count; i++) {
        const Port *port = &ports->items[i];
        FlatRef name = flat_write_string(flat, port->name), content = write_content(flat, port);
        FlatRef units = port->has_pixel_map ? write_normalisation(flat, port) : 0;
        FlatRef labels = files && port->labels.count ? write_labels(flat, port, files) : 0;
        tables[i] = FLAT_TABLE(
            flat, [PORT_NAME] = flat_field_ref(name), [PORT_CONTENT] = flat_field_ref(content),
            [PORT_PROCESS_UNITS] = flat_field_ref(units), [PORT_FILES] = flat_field_ref(labels));
    }
    return flat_write_refs(flat, tables, ports->count);
}

/* Whether a uint8 input's scale does the normalising, to within two steps. */
static bool takes_raw_pixels(const Port *port) {
    Quant quant = port->tensor->quant;
    for (int c = 0; quant.scale > 0 && c < 3; c++)
        for (int end = 0; end < 2; end++) {
            float pixel = end ? UINT8_MAX : 0;
            if (fabsf((pixel * port->gain[c] + port->offset[c]) / quant.scale + (float)quant.zero -
                      pixel) > 2)
                return false;
        }
    return true;
}

static void note_unsaid(Writer *w, const Port *port) {
    const char *name = printable(w->region, port->name);
    if (port->bgr)
        writer_note(
            w, region_format(
                   w->region,
                   "input '%s' takes blue, green and red in that order, which the file cannot say",
                   name));
    if (port->has_pixel_map && port->tensor->type == TYPE_U8 && !takes_raw_pixels(port))
        writer_note(
            w, region_format(
                   w->region,
                   "input '%s' takes normalised values, but readers of the file give a uint8 input "
                   "raw pixels; an int8 or float32 input avoids that",
                   name));
}

Bytes write_metadata(Writer *w, const Graph *graph, OutputFiles *labels) {
    bool tells = false;
    for (int i = 0; i < graph->inputs.count; i++) {
        note_unsaid(w, &graph->inputs.items[i]);
        tells |= graph->inputs.items[i].has_pixel_map || graph->inputs.items[i].sample_rate > 0;
    }
    for (int i = 0; i < graph->outputs.count; i++)
        tells |= graph->outputs.items[i].labels.count > 0;
    if (!tells) return (Bytes){0};
    FlatWriter flat = {.region = w->region};
    FlatRef inputs = write_ports(&flat, &graph->inputs, NULL);
    FlatRef outputs = write_ports(&flat, &graph->outputs, labels);
    FlatRef subgraphs =
        list_of(&flat, FLAT_TABLE(&flat, [DESCRIBED_INPUTS] = flat_field_ref(inputs),
                                  [DESCRIBED_OUTPUTS] = flat_field_ref(outputs)));
    FlatRef version = flat_write_string(&flat, "1.0.0");
    FlatRef root = FLAT_TABLE(&flat, [ROOT_SUBGRAPHS] = flat_field_ref(subgraphs),
                              [ROOT_PARSER_VERSION] = flat_field_ref(version));
    return flat_finish(&flat, root, "M001");
}
