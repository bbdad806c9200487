#include "data/array.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

Encoding encoding_of(Type type) {
    return (Encoding){type_name(type)[0], type_size(type), false};
}

void array_lay_out(Array *array, bool fortran) {
    int64_t stride = 1;
    for (int k = 0; k < array->rank; k++) {
        int axis = fortran ? k : array->rank - 1 - k;
        array->stride[axis] = stride;
        stride = size_mul(stride, array->dim[axis]);
    }
}

int64_t array_count(const Array *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) count = size_mul(count, array->dim[axis]);
    return count;
}

static long double decode(Encoding encoding, const uint8_t *bytes) {
    union {
        uint64_t bits;
        float f32;
        double f64;
    } value = {0};
    for (int i = 0; i < encoding.size; i++)
        value.bits = value.bits << 8 | bytes[encoding.big_endian ? i : encoding.size - 1 - i];
    int unused = 64 - 8 * encoding.size;
    switch (encoding.kind) {
    case 'b': return value.bits != 0;
    case 'u': return value.bits;
    case 'i': return (int64_t)(value.bits << (unused & 63)) >> (unused & 63);
    default:
        if (encoding.size == 2) return half_to_float((uint16_t)value.bits);
        return encoding.size == 4 ? value.f32 : value.f64;
    }
}

long double array_get(const Array *array, int64_t index) {
    int64_t at = 0;
    for (int axis = array->rank - 1; axis >= 0 && index; axis--) {
        at += index % array->dim[axis] * array->stride[axis];
        index /= array->dim[axis];
    }
    return decode(array->encoding, array->data + at * array->encoding.size);
}

const char *array_shape_text(Region *region, const Array *array) {
    if (array->lines)
        return region_format(region, "%" PRId64 " row%s of %" PRId64 " column%s", array->dim[0],
                             array->dim[0] == 1 ? "" : "s", array->dim[1],
                             array->dim[1] == 1 ? "" : "s");
    Text text = text_new(region);
    text_add(&text, "the shape [");
    for (int axis = 0; axis < array->rank; axis++)
        text_format(&text, "%s%" PRId64, axis ? ", " : "", array->dim[axis]);
    text_add(&text, "]");
    return text.data;
}

const char *array_place(Region *region, const Array *array, int64_t index, int64_t size) {
    if (array->lines) return region_format(region, "line %d", array->lines[index / array->dim[1]]);
    return region_format(region, "sample %" PRId64 ", value %" PRId64, index / size, index % size);
}

/* A layout, as the sizes of its nested blocks: [2, 1, 3, 4] is 4, 12, 24. Merging two axes drops a
 * size and moving an axis changes some, which tells a reshape from a transpose. */
typedef struct {
    int count;
    int64_t size[ARRAY_RANK];
} Blocks;

static Blocks blocks_of(const int64_t *dim, int rank) {
    Blocks blocks = {0};
    int64_t size = 1;
    while (rank--)
        if (dim[rank] > 1) blocks.size[blocks.count++] = size *= dim[rank];
    return blocks;
}

static Blocks shape_blocks(Shape shape) {
    int64_t dim[LIMIT_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) dim[axis] = shape.dim[axis];
    return blocks_of(dim, shape.rank);
}

static bool has_block(const Blocks *blocks, int64_t size) {
    for (int i = 0; i < blocks->count; i++)
        if (blocks->size[i] == size) return true;
    return false;
}

/* Whether `all` has every block of `some` that is smaller than `limit`. */
static bool has_blocks(const Blocks *all, const Blocks *some, int64_t limit) {
    for (int i = 0; i < some->count && some->size[i] < limit; i++)
        if (!has_block(all, some->size[i])) return false;
    return true;
}

static bool layout_fits(const Array *array, Shape shape) {
    Blocks have = blocks_of(array->dim, array->rank), want = shape_blocks(shape);
    int64_t size = shape_count(shape), count = array_count(array);
    if (count % size) return false;
    /* Samples that are joined along their first axis, or flat. */
    if (has_blocks(&want, &have, count)) return true;
    /* A table has rows and columns whether they mean something or not, so it gets no benefit of the
     * doubt: one column with decimal commas looks like two. */
    if (array->lines || !has_block(&have, size)) return false;
    return has_blocks(&want, &have, size) || has_blocks(&have, &want, size);
}

static int64_t block_ratio(const Blocks *blocks, int i) {
    return blocks->size[i] / (i ? blocks->size[i - 1] : 1);
}

/* Whether each of the shape's axes is found in the array. */
static bool has_axes_of(const Array *array, Shape shape) {
    Blocks want = shape_blocks(shape);
    bool taken[ARRAY_RANK] = {false};
    for (int i = 0; i < want.count; i++) {
        int axis = 0;
        while (axis < array->rank && (taken[axis] || array->dim[axis] != block_ratio(&want, i)))
            axis++;
        if (axis == array->rank) return false;
        taken[axis] = true;
    }
    return want.count > 0;
}

/* Whether an array is one such item, or several along a further axis. */
static bool is_stack_of(const Blocks *array, const Blocks *item) {
    return item->count && array->count >= item->count && array->count <= item->count + 1 &&
           memcmp(array->size, item->size, (size_t)item->count * sizeof item->size[0]) == 0;
}

/* Frames back to back make a window only if time is its first axis. */
static bool refuse_frames(Region *region, const Array *array, const SampleFormat *format,
                          Error *error) {
    Shape frame = format->window;
    int axis = format->window_axis;
    if (frame.dim[axis] == 1 || shape_product(frame, 0, axis) == 1) return true;
    frame.dim[axis] = 1;
    Blocks have = blocks_of(array->dim, array->rank), window = shape_blocks(format->window),
           one = shape_blocks(frame);
    return !is_stack_of(&have, &one) || (!array->lines && is_stack_of(&have, &window)) ||
           FAIL(error, "has %s, which is single frames\n  %s takes whole windows of %s here",
                array_shape_text(region, array), format->name, shape_text(region, format->window));
}

/* False if the array is no stack of windows. */
static bool cut_windows(Array *array, const SampleFormat *format) {
    Shape window = format->window;
    Blocks have = blocks_of(array->dim, array->rank), want = shape_blocks(window);
    if (array->lines || !is_stack_of(&have, &want)) return false;
    /* With no axes of size 1 left, the array's are the window's, perhaps after one that counts. */
    int rank = 0, first = have.count - want.count, time = first;
    for (int axis = 0; axis < array->rank; axis++) {
        array->dim[rank] = array->dim[axis];
        array->stride[rank] = array->stride[axis];
        rank += array->dim[rank] > 1;
    }
    array->rank = rank;
    for (int axis = 0; axis < format->window_axis; axis++) time += window.dim[axis] > 1;
    if (window.dim[format->window_axis] == 1) return false;
    int64_t hop = format->shape.dim[format->window_axis];
    if (array->dim[time] % hop) return false;
    int64_t steps = array->dim[time] / hop, stride = array->stride[time] * hop;
    /* The frames of one hop stay where time was. */
    if (hop > 1) array->dim[time] = hop, time = array->rank++;
    for (; time > first; time--) {
        array->dim[time] = array->dim[time - 1];
        array->stride[time] = array->stride[time - 1];
    }
    array->dim[first] = steps;
    array->stride[first] = stride;
    return true;
}

static bool fit_shape(Region *region, const Array *array, const SampleFormat *format,
                      Error *error) {
    if (layout_fits(array, format->shape)) return true;
    const char *have = array_shape_text(region, array), *want = shape_text(region, format->shape);
    int64_t size = shape_count(format->shape);
    if (!array->lines && has_axes_of(array, format->shape))
        return FAIL(error,
                    "has %s, but %s is %s: the axes are in another order\n  transpose the data to "
                    "that order, with the samples first",
                    have, format->name, want);
    const char *advice = !array->lines ? "give one or more whole samples, back to back"
                         : array->may_be_split_decimals ? DECIMAL_COMMA_ADVICE
                         : array->dim[1] > size
                             ? "give one sample a row, without columns of labels, times or indices"
                             : "give one sample a row";
    return FAIL(error, "has %s, but %s is %s, which is %s value%s a sample\n  %s", have,
                format->name, want, with_commas(region, size), size == 1 ? "" : "s", advice);
}

bool array_is_stored(const Array *array, const SampleFormat *format) {
    return format->scale != 0 && (array->stored || array->encoding.kind != 'f');
}

/* Text has no types. Whole numbers that make sense as stored values and not as real ones were most
 * likely meant as the former, and would be saturated without a word. */
static bool looks_stored(const Array *array, const SampleFormat *format) {
    const TypeInfo *type = type_info(format->type);
    bool saturates = false;
    for (int64_t i = 0, count = array_count(array); i < count; i++) {
        double value = (double)array_get(array, i), stored = format_quantize(format, value);
        if (value != floor(value) || value < (double)type->lowest || value > (double)type->highest)
            return false;
        saturates |= stored < (double)type->lowest - 1 || stored > (double)type->highest + 1;
    }
    return saturates;
}

static bool fit_type(const Array *array, const SampleFormat *format, Error *error) {
    if (format->scale == 0 || format->is_output) return true;
    Encoding have = array->encoding, want = encoding_of(format->type);
    const char *type = type_name(format->type);
    if (have.size == 1 && want.size == 1 && have.kind != want.kind)
        return FAIL(error,
                    "holds %s values, but %s is quantised %s\n  give %s values, or real ones as "
                    "floats, which are then quantised",
                    have.kind == 'u'   ? "uint8"
                    : have.kind == 'i' ? "int8"
                                       : "bool",
                    format->name, type, type);
    if (array->lines && !array->stored && looks_stored(array, format))
        return FAIL(error,
                    "holds whole numbers that lie outside the real range of %s\n  if they are "
                    "quantised already, put the line '# dtype=%s' first",
                    format->name, type);
    return true;
}

bool array_fit(Region *region, Array *array, const SampleFormat *format, Error *error) {
    if (!array_count(array)) return FAIL(error, "holds no samples\n  give at least one");
    if (format->window_axis < format->window.rank) {
        bool is_whole = shape_count(format->shape) == shape_count(format->window);
        if (is_whole && !refuse_frames(region, array, format, error)) return false;
        if (!is_whole && cut_windows(array, format) && shape_count(format->shape) == 1)
            return fit_type(array, format, error);
    }
    return fit_shape(region, array, format, error) && fit_type(array, format, error);
}

double format_quantize(const SampleFormat *format, double real) {
    if (format->scale == 0) return round(real);
    return (double)roundf((float)real / format->scale) + format->zero;
}

/* NULL, or what is wrong with the value. */
static const char *store(const Array *array, const SampleFormat *format, long double value,
                         void *sample, int64_t i) {
    const TypeInfo *type = type_info(format->type);
    if (format->type == TYPE_F32) {
        ((float *)sample)[i] = (float)value;
        return isfinite(value) && isinf((float)value) ? "is too large" : NULL;
    }
    if (isnan(value)) return "is not a number";
    if (format->scale != 0 && !array_is_stored(array, format)) {
        element_set(format->type, sample, i, format_quantize(format, (double)value));
        return NULL;
    }
    if (value < type->lowest || value > type->highest) return "is out of range";
    if (array->lines && fabsl(value) >= 0x1p53L) return "has too many digits to be read exactly";
    element_set_int(format->type, sample, i, (int64_t)value);
    return (int64_t)value == value ? NULL : "is not a whole number";
}

static bool is_ready(const Array *array, Type type) {
    Encoding have = array->encoding, want = encoding_of(type);
    Array plain = *array;
    array_lay_out(&plain, false);
    return have.kind == want.kind && have.size == want.size && !have.big_endian &&
           type != TYPE_BOOL && memcmp(plain.stride, array->stride, sizeof plain.stride) == 0;
}

bool array_sample(Region *region, const Array *array, const SampleFormat *format, int64_t index,
                  void *sample, Error *error) {
    int64_t size = shape_count(format->shape), first = index * size;
    if (is_ready(array, format->type)) {
        memcpy(sample, array->data + first * array->encoding.size,
               (size_t)(size * array->encoding.size));
        return true;
    }
    for (int64_t i = 0; i < size; i++) {
        long double value = array_get(array, first + i);
        const char *fault = store(array, format, value, sample, i);
        if (fault)
            return FAIL(error, "%s: %.10Lg %s\n  %s takes %s values",
                        array_place(region, array, first + i, size), value, fault, format->name,
                        type_name(format->type));
    }
    return true;
}
