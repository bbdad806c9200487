/* A .npy file is a magic string, a version, the header's length, a Python dictionary with the keys
 * descr, fortran_order and shape, and the elements. */
#include "data/npy.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof MAGIC - 1, HEADER_ALIGNMENT = 64, LONGEST_HEADER = 1 << 16 };

bool npy_is_at_start(Bytes bytes) {
    return bytes.size >= MAGIC_BYTES && memcmp(bytes.data, MAGIC, MAGIC_BYTES) == 0;
}

static bool damaged(Error *error, const char *what) {
    return FAIL(error, "the .npy header %s\n  the file is damaged: save it again with numpy.save",
                what);
}

/* Where the key's value starts; an empty string if the key is missing. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    at += strspn(at, "'\" ");
    return *at == ':' ? at + 1 + strspn(at + 1, " ") : "";
}

static bool read_encoding(const char *text, Encoding *encoding, Error *error) {
    if (*text == '[')
        return FAIL(error, "holds records with named fields\n  save a plain array of numbers");
    if (*text != '\'' && *text != '"') return damaged(error, "has no element type");
    const char *name = text + 1, *kind = name + strspn(name, "<>|=");
    size_t length = strcspn(kind, "'\"");
    const char *sizes = *kind == 'f' ? "248" : *kind == 'b' ? "1" : "1248";
    if (length != 2 || !strchr("fiub", *kind) || !strchr(sizes, kind[1]))
        return FAIL(error,
                    "holds %s ('%.*s')\n  save an array of real numbers, such as "
                    "numpy.asarray(x, 'float32')",
                    *kind == 'O'                   ? "Python objects"
                    : *kind == 'U' || *kind == 'S' ? "text"
                    : *kind == 'c'                 ? "complex numbers"
                                                   : "an unsupported type",
                    (int)MIN(length, 20), kind);
    *encoding = (Encoding){*kind, kind[1] - '0', *name == '>'};
    return true;
}

static bool read_shape(const char *text, Array *array, Error *error) {
    if (*text++ != '(') return damaged(error, "has no shape");
    for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
        if (!isdigit((unsigned char)*text)) return damaged(error, "has a malformed shape");
        if (array->rank == ARRAY_RANK)
            return FAIL(error, "the array has more axes than the limit of %d", ARRAY_RANK);
        char *end;
        array->dim[array->rank++] = strtoll(text, &end, 10);
        text = end;
    }
    return true;
}

bool npy_read(Region *region, Bytes bytes, Array *array, Error *error) {
    if (!npy_is_at_start(bytes)) return damaged(error, "is missing");
    if (bytes.size < 12) return damaged(error, "is cut short");
    int version = bytes.data[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return FAIL(error, "is in version %d of the .npy format\n  versions 1 to 3 are read",
                    version);
    size_t start = version == 1 ? 10 : 12, length = 0;
    for (size_t i = start; i-- > 8;) length = length << 8 | bytes.data[i];
    if (length > LONGEST_HEADER) return damaged(error, "is too long");
    if (length > bytes.size - start) return damaged(error, "is cut short");

    const char *header = region_string(region, (const char *)bytes.data + start, length);
    const char *order = value_of(header, "fortran_order");
    bool fortran = strncmp(order, "True", 4) == 0;
    *array = (Array){.data = bytes.data + start + length};
    if (!read_encoding(value_of(header, "descr"), &array->encoding, error) ||
        !read_shape(value_of(header, "shape"), array, error))
        return false;
    if (!fortran && strncmp(order, "False", 5) != 0) return damaged(error, "has no storage order");
    array_lay_out(array, fortran);

    int64_t want = size_mul(array_count(array), array->encoding.size);
    int64_t have = (int64_t)(bytes.size - start - length);
    return have == want ||
           FAIL(error, "has %s bytes of data, but %s needs %s\n  %s", with_commas(region, have),
                array_shape_text(region, array), with_commas(region, want),
                have < want ? "the file is cut short: save or copy it again"
                            : "save one array in a file, with one call of numpy.save");
}

Bytes npy_write(Region *region, const Array *array) {
    Encoding encoding = array->encoding;
    Text file = text_new(region);
    text_add(&file, MAGIC);
    text_append(&file, "\1\0\0\0", 4);
    size_t start = file.length;
    text_format(&file, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                encoding.size == 1 ? '|' : '<', encoding.kind, encoding.size);
    for (int axis = 0; axis < array->rank; axis++)
        text_format(&file, "%s%" PRId64, axis ? ", " : "", array->dim[axis]);
    text_add(&file, array->rank == 1 ? ",), }" : "), }");
    while ((file.length + 1) % HEADER_ALIGNMENT) text_add(&file, " ");
    text_add(&file, "\n");
    uint8_t *length = (uint8_t *)file.data + start - 2;
    length[0] = (uint8_t)(file.length - start);
    length[1] = (uint8_t)((file.length - start) >> 8);
    if (array->data) text_append(&file, array->data, (size_t)(array_count(array) * encoding.size));
    return (Bytes){(const uint8_t *)file.data, file.length};
}

Bytes samples_as_npy(Region *region, Type type, Shape shape, Samples samples) {
    Array array = {encoding_of(type), samples.data, 1 + shape.rank, .dim = {samples.count}};
    for (int axis = 0; axis < shape.rank; axis++) array.dim[1 + axis] = shape.dim[axis];
    return npy_write(region, &array);
}
