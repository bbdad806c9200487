/* Which member of a .npz is which tensor. Order in the archive decides nothing: only names do. */
#include "data/npy.h"

#include "base/text.h"
#include "codec/zip.h"

#include <string.h>
#include <strings.h>

/* The customary names, ST Edge AI's among them. A number follows the stem, counting from `first`;
 * without one, the name fits only a model's sole input or output. */
static const struct {
    const char *input, *output;
    int first;
} CUSTOMS[] = {
    {"m_inputs_", "m_outputs_", 1}, {"c_inputs_", "c_outputs_", 1},
    {"input_", "output_", 0},       {"in_", "out_", 0},
    {"m_inputs", "m_outputs", -1},  {"x_test", "y_test", -1},
    {"inputs", "outputs", -1},      {"x", "y", -1},
};

static int find(Region *region, const Zip *zip, const char *stem, int number) {
    return zip_find(zip, number < 0 ? region_format(region, "%s.npy", stem)
                                    : region_format(region, "%s%d.npy", stem, number));
}

static int find_in_any_case(const Zip *zip, const char *name) {
    for (int i = 0; i < zip->names.count; i++)
        if (strcasecmp(zip->names.items[i], name) == 0) return i;
    return -1;
}

static bool has_training_split(const Zip *zip) {
    for (int i = 0; i < zip->names.count; i++)
        for (const char *at = zip->names.items[i]; *at; at++) {
            if (strncasecmp(at, "train", 5) == 0) return true;
            at += strncmp(at + 1, "train", 5) == 0 && (*at == 's' || *at == 'S'); /* a strain */
        }
    return false;
}

static int find_named(Region *region, const Zip *zip, const SampleFormat *format) {
    int found = format->key ? find(region, zip, format->key, -1) : -1;
    /* An archive with a training split is trained on that or not at all. */
    if (found < 0 && format->for_training && format->arrays <= 1 && has_training_split(zip))
        return find_in_any_case(zip, format->is_output ? "y_train.npy" : "x_train.npy");
    for (int i = 0; found < 0 && i < COUNT_OF(CUSTOMS); i++) {
        const char *stem = format->is_output ? CUSTOMS[i].output : CUSTOMS[i].input;
        int first = CUSTOMS[i].first;
        if (first < 0 && format->arrays <= 1) found = find(region, zip, stem, -1);
        /* Keras counts its inputs from 1, so input_1 is the second only if there is an input_0. */
        if (first >= 0 && find(region, zip, stem, first) >= 0)
            found = find(region, zip, stem, first + format->index);
    }
    return found;
}

static bool is_array(const char *name) {
    size_t length = strlen(name);
    return length > 4 && strcmp(name + length - 4, ".npy") == 0;
}

static bool refuse(Region *region, const Zip *zip, const SampleFormat *format, Error *error) {
    enum { MOST_SHOWN = 12 };
    Text names = text_new(region);
    for (int i = 0, shown = 0; i < zip->names.count && shown < MOST_SHOWN; i++) {
        const char *name = printable(region, zip->names.items[i]);
        if (is_array(name))
            text_format(&names, "%s'%.*s'", shown++ ? ", " : "", (int)strlen(name) - 4, name);
    }
    if (!names.length)
        return FAIL(error, "is a zip archive with no NumPy array in it\n  unpack it; or, if it is "
                           "a workbook, save the sheet as CSV");
    const char *name =
        format->for_training && format->arrays <= 1
            ? (format->is_output ? "y_train" : "x_train")
            : region_format(region, "%s_%d", format->is_output ? "output" : "input", format->index);
    return FAIL(error, "cannot tell which array is for %s: there are %s\n  name it '%s'",
                format->name, names.data, name);
}

bool npz_read(Region *region, Bytes bytes, const SampleFormat *format, Array *array, Error *error) {
    Zip zip;
    if (!zip_load(region, bytes, &zip, error)) return false;
    int member = find_named(region, &zip, format);
    if (member < 0 && zip.names.count == 1 && is_array(zip.names.items[0])) member = 0;
    /* numpy.savez(file, a, b) */
    if (member < 0 && zip.names.count == format->arrays)
        member = find(region, &zip, "arr_", format->index);
    if (member < 0) return refuse(region, &zip, format, error);
    Bytes contents;
    if (!zip_unpack(region, &zip, member, LIMIT_FILE_BYTES, &contents, error)) return false;
    if (npy_read(region, contents, array, error)) return true;
    error_prefix(error, "%s", printable(region, zip.names.items[member]));
    return false;
}

bool npz_names(Region *region, Bytes bytes, const SampleFormat *format) {
    Zip zip;
    Error ignored = {0};
    return zip_is_at_start(bytes) && zip_load(region, bytes, &zip, &ignored) &&
           find_named(region, &zip, format) >= 0;
}
