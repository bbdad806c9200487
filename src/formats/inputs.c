/* A model's inputs, with the user's say on their shapes and values. */
#include "base/text.h"
#include "formats/import.h"
#include "ops/table.h"

#include <stdlib.h>
#include <string.h>

static bool is_meant(const char *given, const char *name) {
    return !given || strcmp(given, name) == 0;
}

static const char *declared_text(Region *region, const InputDeclaration *input) {
    Text text = text_new(region);
    for (int k = 0; k < input->shape.rank; k++) {
        text_add(&text, k ? ", " : "");
        if (input->shape.dim[k] >= 0)
            text_format(&text, "%d", input->shape.dim[k]);
        else
            text_add(&text, input->axis_names && input->axis_names[k] ? input->axis_names[k] : "?");
    }
    return region_format(region, "[%s]", text.data);
}

static const char *example_flag(Region *region, const InputDeclaration *input, const char *name) {
    Text text = text_new(region);
    text_format(&text, "--input-shape %s=%s", name, input->unranked ? "1x49x40" : "");
    for (int k = 0; k < input->shape.rank; k++)
        text_format(&text, "%s%d", k ? "x" : "",
                    input->shape.dim[k] >= 0 ? input->shape.dim[k]
                    : k                      ? 64
                                             : 1);
    return text.data;
}

static bool fits_declaration(const InputDeclaration *input, Shape shape) {
    if (input->unranked) return true;
    bool fits = shape.rank == input->shape.rank;
    for (int k = 0; fits && !input->flexible && k < shape.rank; k++)
        fits = input->shape.dim[k] < 0 || input->shape.dim[k] == shape.dim[k];
    return fits;
}

static Shape chosen_shape(Importer *im, const InputDeclaration *input, const char *name) {
    for (int i = im->options->shapes.count - 1; i >= 0; i--) {
        const InputShape *given = &im->options->shapes.items[i];
        if (!is_meant(given->name, name)) continue;
        if (!fits_declaration(input, given->shape))
            error_set(im->error, "is %s, which --input-shape %s does not fit",
                      declared_text(im->region, input), shape_text(im->region, given->shape));
        return given->shape;
    }
    Shape shape = input->shape;
    bool open = input->unranked;
    if (shape.rank && shape.dim[0] < 0) shape.dim[0] = 1;
    for (int k = 0; k < shape.rank; k++) open |= shape.dim[k] < 0;
    if (open)
        error_set(im->error, "has %s%s\n  give its size, for example: %s",
                  input->unranked ? "no shape" : "a free axis: ",
                  input->unranked ? "" : declared_text(im->region, input),
                  example_flag(im->region, input, name));
    return shape;
}

static Tensor *given_value(Importer *im, const Tensor *like, const char *text) {
    Builder *b = im->b;
    char *end;
    double value = strtod(text, &end);
    if (!check_array_size(im->region, like->type, like->shape, im->error)) return NULL;
    if (end == text || *end) {
        if (!im->options->read_value)
            return builder_fail(b, "cannot take the value '%s', which is no number", text);
        const void *data = im->options->read_value(im->region, text, like, im->error);
        return build_constant(b, like->type, like->shape, like->quant, data);
    }
    if (tensor_is_quantized(like))
        return build_quantize(b, build_filled(b, TYPE_F32, like->shape, NO_QUANT, value),
                              like->type, like->quant, false);
    const TypeInfo *type = type_info(like->type);
    if (like->type != TYPE_F32 &&
        !(value == trunc(value) && value >= (double)type->lowest && value <= (double)type->highest))
        return builder_fail(b, "is %s, which cannot hold %s", type->name, text);
    return build_filled(b, like->type, like->shape, NO_QUANT, value);
}

Tensor *import_input(Importer *im, const InputDeclaration *input) {
    const char *name = input->name ? input->name : "", *value = NULL;
    if (im->error->failed) return NULL;
    LIST_PUSH(im->region, im->input_names, name);
    for (int i = 0; i < im->options->values.count; i++)
        if (is_meant(im->options->values.items[i].name, name))
            value = im->options->values.items[i].text;
    Tensor like = {.type = input->type,
                   .shape = chosen_shape(im, input, name),
                   .quant = input->quant,
                   .name = name},
           *tensor = NULL;
    if (!im->error->failed)
        tensor = value ? given_value(im, &like, value)
                       : build_input(im->b, name, like.type, like.shape, like.quant);
    return import_block_port(im, "input", name) ? NULL : tensor;
}

static void check_name(Importer *im, const char *flag, const char *given) {
    Text names = text_new(im->region);
    for (int i = 0; i < im->input_names.count; i++) {
        if (given ? is_meant(given, im->input_names.items[i]) : im->input_names.count == 1) return;
        text_format(&names, "%s'%s'", i ? ", " : "", im->input_names.items[i]);
    }
    if (given)
        error_set(im->error, "%s names '%s', which is no input\n  the inputs are %s", flag, given,
                  names.data);
    else
        error_set(im->error, "%s must say which input it means, as NAME=...\n  the inputs are %s",
                  flag, names.data);
}

void import_check_input_names(Importer *im) {
    for (int i = 0; i < im->options->shapes.count; i++)
        check_name(im, "--input-shape", im->options->shapes.items[i].name);
    for (int i = 0; i < im->options->values.count; i++)
        check_name(im, "--input-value", im->options->values.items[i].name);
}
