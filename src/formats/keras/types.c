/* The types in which Keras computes. Keras 3 promotes as JAX does; in TensorFlow, tensors that meet
 * have one type already, which constants take. */
#include "formats/keras/call.h"

#include "base/arithmetic.h"

#include <string.h>

Type keras_type_named(const char *name) {
    if (strstr(name, "float") && !strstr(name, "_from_")) return TYPE_F32;
    Type type = TYPE_F32;
    while (type < TYPE_COUNT && strcmp(name, type_name(type)) != 0) type++;
    return type;
}

/* A cast to half precision rounds, so it is not one to float32. */
Type argument_type(LayerCall *c, const Argument *argument, Type otherwise) {
    if (!argument) return otherwise;
    const char *name = json_string_value(argument->json);
    Type type = name && !strstr(name, "float16") ? keras_type_named(name) : TYPE_COUNT;
    if (type != TYPE_COUNT) return type;
    argument_refuse(c, argument);
    return otherwise;
}

/* The widest of each kind among some operands, in bytes. */
typedef struct {
    int signed_size, unsigned_size;
    bool has_float, has_integer;
} Widths;

static void meet_type(Widths *w, Type type, const char *declared) {
    if (declared && strcmp(declared, "uint32") == 0)
        w->unsigned_size = 4;
    else if (type == TYPE_F32 || type == TYPE_COUNT)
        w->has_float = true;
    else if (type == TYPE_U8)
        w->unsigned_size = MAX(w->unsigned_size, 1);
    else if (type != TYPE_BOOL)
        w->signed_size = MAX(w->signed_size, type_size(type));
}

static void meet(LayerCall *c, Widths *w, const Argument *argument, bool numbers_adapt) {
    if (!argument) return;
    if (argument->value.tensor) {
        meet_type(w, argument->value.tensor->type, argument->dtype);
    } else if (argument->dtype) {
        Type type = keras_type_named(argument->dtype);
        if (type == TYPE_COUNT) builder_fail(c->b, "the type of a constant is not supported");
        meet_type(w, type, NULL);
    } else if (argument->is_list) {
        for (int i = 0; i < argument->count; i++)
            meet(c, w, &argument->items[i], !call_is_keras3(c));
    } else if (!json_is_boolean(argument->json)) {
        w->has_float |= json_is_real(argument->json);
        w->has_integer = true;
        if (!numbers_adapt) meet_type(w, TYPE_I32, NULL);
    }
}

static Type widest(LayerCall *c, Widths w) {
    c->is_uint32 = !w.has_float && !w.signed_size && w.unsigned_size == 4;
    if (w.has_float) return TYPE_F32;
    if (!w.signed_size && w.unsigned_size == 1) return TYPE_U8;
    int size = MAX(w.signed_size, 2 * w.unsigned_size);
    if (!size) return w.has_integer ? TYPE_I32 : TYPE_BOOL;
    return size == 1 ? TYPE_I8 : size == 2 ? TYPE_I16 : size == 4 ? TYPE_I32 : TYPE_I64;
}

Type call_common_type(LayerCall *c, const Argument *first, const Argument *second,
                      bool numbers_adapt) {
    Widths w = {0};
    if (!call_is_keras3(c) && first && first->value.tensor) return first->value.tensor->type;
    if (!call_is_keras3(c) && second && second->value.tensor) return second->value.tensor->type;
    meet(c, &w, first, numbers_adapt || !call_is_keras3(c));
    meet(c, &w, second, numbers_adapt || !call_is_keras3(c));
    return widest(c, w);
}

Type call_inputs_type(LayerCall *c) {
    Widths w = {0};
    const Argument *first = &c->arguments.items[0];
    for (int i = 0; i < c->inputs.count; i++)
        meet_type(&w, c->inputs.items[i].tensor->type,
                  (i < first->count ? &first->items[i] : first)->dtype);
    return widest(c, w);
}

void call_refuse_integers(LayerCall *c) {
    if (call_inputs_type(c) != TYPE_F32)
        builder_fail(c->b, "its input is %s; cast it to float32 first",
                     tensor_text(c->b->region, c->inputs.items[0].tensor));
}

Tensor *argument_as(LayerCall *c, const Argument *argument, Type type) {
    bool wraps = type != TYPE_F32 && type != TYPE_BOOL;
    return build_cast(c->b, argument_tensor(c, argument, wraps ? TYPE_I64 : type), type);
}

Tensor *keras_clip(Builder *b, Tensor *x, float low, float high) {
    if (x->type == TYPE_F32) return build_clamp(b, x, CLAMP(low, high));
    if (isfinite(high)) x = build_binary_scalar(b, BINARY_MIN, x, high);
    return isfinite(low) ? build_binary_scalar(b, BINARY_MAX, x, low) : x;
}

Tensor *keras_take(LayerCall *c, Tensor *x, Tensor *indices, int64_t axis, int batch_axes) {
    Builder *b = c->b;
    if (call_is_keras3(c) && indices->type != TYPE_U8) {
        int32_t size = x->shape.dim[builder_axis(b, axis, x->shape.rank)];
        if (indices->type != TYPE_I64) indices = build_cast(b, indices, TYPE_I32);
        indices = build_select(b, build_binary_scalar(b, BINARY_LESS, indices, 0),
                               build_binary_scalar(b, BINARY_ADD, indices, size), indices);
    }
    return build_gather(b, x, indices, axis, batch_axes);
}
