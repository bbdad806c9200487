/* Changes of type and scale. */
#include "formats/tflite/write/writer.h"
#include "ops/table.h"

static Written *cast_to(Writer *w, Written *x, Type type, Quant quant) {
    Builtin cast = {"CAST", .inputs = {x}, .version = type == TYPE_I8 ? 3 : 0};
    cast.options[0] = FLAT_BYTE(x->code);
    cast.options[1] = FLAT_BYTE(tflite_type_code(type));
    return write_builtin(w, cast, (Form){type, x->form.shape, quant});
}

Written *write_cast(Writer *w, Written *x, Type type) {
    return x->form.type == type ? x : cast_to(w, x, type, NO_QUANT);
}

Written *write_real(Writer *w, Written *x) {
    Form form = x->form;
    if (form.type == TYPE_F32) return x;
    if (type_size(form.type) <= 2)
        return write_builtin(w, (Builtin){"DEQUANTIZE", .inputs = {x}},
                             (Form){.type = TYPE_F32, .shape = form.shape});
    x = write_cast(w, x, TYPE_F32);
    if (form.quant.zero) x = write_with_number(w, "SUB", x, form.quant.zero);
    return write_with_number(w, "MUL", x, form.quant.scale);
}

Written *write_quantized(Writer *w, Written *x, Form like) {
    Type from = x->form.type, to = like.type;
    if (to == TYPE_F32) return x;
    /* TFLite widens no byte in rescaling it, and makes int32 only of int16. */
    if (type_size(from) == 1 && to == TYPE_I16) x = cast_to(w, x, TYPE_I32, x->form.quant);
    if (to == TYPE_I32 ? from != TYPE_I16
                       : to == TYPE_U8 && from != TYPE_F32 && type_size(from) > 1)
        return writer_refuse(
            w, region_format(w->region, "rescaling %s to %s", type_name(from), type_name(to)));
    return write_builtin(w, (Builtin){"QUANTIZE", .inputs = {x}, .version = to == TYPE_I16 ? 2 : 0},
                         form_shaped(like, x->form.shape));
}

static Written *write_raw(Writer *w, Written *x, Form y) {
    if (x->form.type == y.type) return write_relabelled(w, x, y);
    /* The graph's cast saturates. TFLite's is C's, which matters where the type is narrow. */
    const TypeInfo *range = type_info(y.type);
    if (x->form.type == TYPE_F32 && range->size <= 2 && y.type != TYPE_BOOL)
        x = write_clamped(w, x, CLAMP((float)range->lowest, (float)range->highest));
    return cast_to(w, x, y.type, y.quant);
}

/* QUANTIZE multiplies by the ratio of the scales, so the tensors get scales with that ratio. */
static Written *write_with_factor(Writer *w, Written *x, Form y, double factor) {
    Form from = x->form, to = y;
    from.quant.scale = (float)factor;
    to.quant.scale = 1;
    return write_relabelled(w, write_quantized(w, write_relabelled(w, x, from), to), y);
}

Written *write_convert(Writer *w, const Node *node) {
    Tensor *input = node->inputs[0];
    const Attributes *a = &node->attributes;
    if (convert_flips_sign(node) && w->has_unsigned_layers && !tensor_is_fixed(input))
        return w->values[input->id];
    Written *x = write_held(w, input);
    Form y = form_shaped(writer_form(w, node->outputs[0]), x->form.shape);
    if (a->convert.raw || (!tensor_is_quantized(input) && y.quant.scale == 0))
        return write_raw(w, x, y);
    if (y.type == TYPE_F32) return write_real(w, x);
    if (a->convert.factor != 0) return write_with_factor(w, x, y, a->convert.factor);
    /* QUANTIZE rounds ties away from zero. A model of integer layers accepts that, as the
     * compilers of NPUs want it to start with nothing else. */
    if (input->type == TYPE_F32 && a->convert.ties_to_even && !w->has_integer_layers) {
        x = write_rounded(w, write_with_number(w, "DIV", x, y.quant.scale));
        x = write_with_number(w, "MUL", x, y.quant.scale);
    }
    return write_quantized(w, x, y);
}
