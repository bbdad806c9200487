/* Expected results: class numbers, one-hot rows, or the values themselves. */
#include "data/array.h"

#include "base/text.h"

#include <math.h>

static bool from_classes(Region *region, const Array *array, const SampleFormat *format,
                         Samples samples, Error *error) {
    int64_t classes = shape_count(format->shape);
    for (int64_t i = 0; i < samples.count; i++) {
        double label = (double)array_get(array, i);
        if (!(label >= 0 && label < (double)classes && label == floor(label)))
            return FAIL(error, "%s: %.10g is not a class of %s\n  classes count from 0 to %s",
                        array_place(region, array, i, 1), label, format->name,
                        with_commas(region, classes - 1));
        ((float *)samples.data)[i * classes + (int64_t)label] = 1;
    }
    return true;
}

static bool are_one_hot(const float *values, int64_t count, int64_t classes) {
    for (int64_t i = 0; i < count; i++) {
        int64_t ones = 0;
        for (int64_t k = 0; k < classes; k++, values++) {
            if (*values != 0 && *values != 1) return false;
            ones += *values == 1;
        }
        if (ones != 1) return false;
    }
    return classes > 1;
}

static bool are_bits(const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != 0 && values[i] != 1) return false;
    return true;
}

/* Whole numbers beside 0 and 1 are no probabilities, so they were meant as classes. */
static bool check_two_classes(Region *region, const Array *array, const SampleFormat *format,
                              const float *values, int64_t count, Error *error) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != floorf(values[i])) return true;
    for (int64_t i = 0; i < count; i++)
        if (!are_bits(&values[i], 1))
            return FAIL(error, "%s: %.10g is not a class of %s\n  its classes are 0 and 1",
                        array_place(region, array, i, 1), values[i], format->name);
    return true;
}

bool array_expected(Region *region, Array *array, const SampleFormat *format, Samples samples,
                    bool *are_labels, Error *error) {
    int64_t size = shape_count(format->shape), count = array_count(array);
    *are_labels = size > 1 && count == samples.count;
    if (*are_labels) return from_classes(region, array, format, samples, error);
    if (count != samples.count * size)
        return FAIL(error, "has %s, but there are %s samples and %s is %s\n  %s",
                    array_shape_text(region, array), with_commas(region, samples.count),
                    format->name, shape_text(region, format->shape),
                    array->may_be_split_decimals
                        ? DECIMAL_COMMA_ADVICE
                        : "give one whole output, or one class, for each sample");
    SampleFormat output = *format;
    output.is_output = true;
    if (!array_fit(region, array, &output, error)) return false;
    float *values = samples.data;
    for (int64_t i = 0; i < count; i++) values[i] = (float)array_get(array, i);
    *are_labels =
        format->is_probability ? are_bits(values, count) : are_one_hot(values, samples.count, size);
    if (*are_labels) return true;
    if (!array_is_stored(array, format))
        return !format->is_probability || size > 1 ||
               check_two_classes(region, array, format, values, count, error);
    for (int64_t i = 0; i < count; i++)
        values[i] = (values[i] - (float)format->zero) * format->scale;
    return true;
}
