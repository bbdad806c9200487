/* What a model says of its inputs and outputs: a FlatBuffer nested in a metadata entry, and label
 * files in a zip archive appended to the model. None of it changes what the model computes, so
 * damage here costs a note, not the model. */
#include "formats/tflite/file.h"

#include "base/arithmetic.h"
#include "codec/zip.h"

#include <string.h>

enum { LABEL_FILE_BYTES = 1 << 22 };

Bytes tflite_metadata(File *file, const char *name) {
    FlatVector entries = flat_vector(file->root, MODEL_METADATA, 4);
    for (int i = 0; i < entries.count; i++) {
        FlatTable entry = flat_table_at(entries, i);
        const char *found = flat_string(entry, ENTRY_NAME);
        if (found && !strcmp(found, name))
            return tflite_buffer(file, flat_int(entry, ENTRY_BUFFER, 0));
    }
    return (Bytes){0};
}

static void read_normalisation(FlatTable described, Port *port, Error *error) {
    /* A uint8 input takes pixels as they are: its scale is the normalisation. */
    if (port->tensor->type == TYPE_U8) return;
    FlatVector units = flat_vector(described, PORT_PROCESS_UNITS, 4);
    for (int i = 0; i < units.count; i++) {
        FlatTable unit = flat_table_at(units, i);
        if (flat_byte(unit, UNIT_TYPE) != UNIT_IS_NORMALISATION) continue;
        FlatVector means = flat_vector(flat_table(unit, UNIT_OPTIONS), NORMAL_MEAN, 4);
        FlatVector deviations = flat_vector(flat_table(unit, UNIT_OPTIONS), NORMAL_DEVIATION, 4);
        if (means.count > COUNT_OF(port->gain)) return; /* of features, not of pixels */
        for (int c = 0; c < COUNT_OF(port->gain); c++) {
            float deviation = flat_float_at(deviations, MIN(c, deviations.count - 1));
            port->gain[c] = 1 / deviation;
            port->offset[c] = -flat_float_at(means, MIN(c, means.count - 1)) / deviation;
            if (!isfinite(port->gain[c]) || !isfinite(port->offset[c]))
                error_set(error, "the normalisation is not finite");
        }
        port->has_pixel_map = !error->failed;
        return;
    }
}

static void read_audio(FlatTable described, Port *port) {
    FlatTable content = flat_table(described, PORT_CONTENT);
    if (flat_byte(content, CONTENT_TYPE) != CONTENT_IS_AUDIO) return;
    FlatTable audio = flat_table(content, CONTENT_PROPERTIES);
    port->sample_rate = MAX(flat_int(audio, AUDIO_RATE, 0), 0);
    port->channels = MAX(flat_int(audio, AUDIO_CHANNELS, 0), 0);
}

static Strings split_lines(Region *region, const char *text) {
    Strings lines = {0};
    if (!strncmp(text, "\xef\xbb\xbf", 3)) text += 3;
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        LIST_PUSH(region, lines, region_string(region, text, length));
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    return lines;
}

/* Of label files in several languages, the first is the default. */
static const char *label_file(FlatTable described) {
    FlatVector files = flat_vector(described, PORT_FILES, 4);
    for (int i = 0; i < files.count; i++) {
        FlatTable table = flat_table_at(files, i);
        int type = flat_byte(table, FILE_TYPE);
        if (type == LABELS_ALONG_AXIS || type == LABELS_BY_VALUE)
            return flat_string(table, FILE_NAME);
    }
    return NULL;
}

static void read_labels(File *file, Zip *zip, const char *name, Port *port, Error *error) {
    Importer *im = file->im;
    if (!zip->archive && zip_is_at_end(im->bytes) && !zip_load(im->region, im->bytes, zip, error))
        return;
    int member = zip->archive ? zip_find(zip, name) : -1;
    Bytes text;
    if (member < 0) {
        error_set(error, "the label file '%.200s' is not packed with the model", name);
    } else if (zip_unpack(im->region, zip, member, LABEL_FILE_BYTES, &text, error)) {
        port->labels = split_lines(im->region, (const char *)text.data);
        tflite_spend(file, port->labels.count + (int64_t)text.size / 16);
    }
}

void tflite_describe_ports(File *file, Port *const *inputs, int input_count, Port *const *outputs,
                           int output_count) {
    Error *error = NEW(file->im->region, Error);
    Flat flat = {.bytes = tflite_metadata(file, METADATA_ENTRY), .error = error};
    if (!flat.bytes.size) return;
    FlatVector subgraphs = flat_vector(flat_root(&flat), ROOT_SUBGRAPHS, 4);
    FlatTable subgraph = subgraphs.count ? flat_table_at(subgraphs, 0) : (FlatTable){0};

    FlatVector described = flat_vector(subgraph, DESCRIBED_INPUTS, 4);
    for (int i = 0; i < MIN(described.count, input_count); i++) {
        if (!inputs[i]) continue;
        read_normalisation(flat_table_at(described, i), inputs[i], error);
        read_audio(flat_table_at(described, i), inputs[i]);
    }

    Zip zip = {0};
    described = flat_vector(subgraph, DESCRIBED_OUTPUTS, 4);
    for (int i = 0; i < MIN(described.count, output_count); i++) {
        const char *name = label_file(flat_table_at(described, i));
        if (name && outputs[i] && !error->failed && !file->im->error->failed)
            read_labels(file, &zip, name, outputs[i], error);
    }
    if (error->failed)
        import_note(file->im, "the metadata is not read in full: %.*s",
                    (int)strcspn(error->message, "\n"), error->message);
}
