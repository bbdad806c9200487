#include "formats/front_end/recipe.h"

#include "base/arithmetic.h"
#include "formats/front_end/libraries.h"

#include <string.h>

enum { MOST_RECIPE_BYTES = 1 << 16 };

static bool recognise(const Importer *im) {
    if (im->bytes.size > MOST_RECIPE_BYTES || !json_starts_object(im->bytes)) return false;
    const char *text = (const char *)im->bytes.data;
    if (!strstr(text, "library")) return false;
    const json_t *root = json_read(im->region, im->bytes, NEW(im->region, Error));
    return !root || json_object_get(root, "library");
}

/* The length of a clip of `least` to `most` samples, if that can be whole seconds; else 0. */
static int64_t whole_seconds_within(double rate, int64_t least, int64_t most) {
    double samples = rate > 0 ? round(ceil((double)least / rate) * rate) : 0;
    return samples <= (double)most ? (int64_t)samples : 0;
}

static int64_t features_a_frame(const FrontEnd *f) {
    return f->kind == FEATURES_MFCC  ? f->coefficients
           : f->kind == FEATURES_MEL ? f->mel.bands
                                     : f->length / 2 + 1;
}

/* With padding, the last frames depend on just where the clip ends, so that is never guessed from
 * their number alone. */
static int64_t clip_length(Importer *im, Attrs *a, const FrontEnd *f) {
    int64_t wanted = im->options->features, depth = features_a_frame(f);
    if (attr_find(a, "samples")) return attr_int(a, "samples", 0);
    if (!wanted) return whole_seconds_within(f->rate, 1, INT32_MAX);
    if (wanted % depth)
        builder_fail(a->b, "it gives %lld features a frame, and the model takes %lld values in all",
                     (long long)depth, (long long)wanted);
    int64_t least = MAX((wanted / depth - 1) * f->hop + f->size - f->before - f->after, 1);
    int64_t most = least + f->hop - 1, seconds = whole_seconds_within(f->rate, least, most);
    if (!seconds && f->after)
        builder_fail(a->b,
                     "the model's %lld frames come from a clip of %lld to %lld samples\n  give the "
                     "length that training used, for example: \"samples\": %lld",
                     (long long)(wanted / depth), (long long)least, (long long)most,
                     (long long)least);
    return seconds ? seconds : least;
}

static Tensor *liftered(Builder *b, Tensor *x, double lifter) {
    Shape shape = SHAPE(shape_last(x->shape));
    float *gains = builder_alloc(b, TYPE_F32, shape);
    for (int32_t k = 0; gains && k < shape.dim[0]; k++)
        gains[k] = (float)(1 + lifter / 2 * sin(M_PI * (k + 1) / lifter));
    return build_mul(b, x, build_constant(b, TYPE_F32, shape, NO_QUANT, gains));
}

/* By one number, or one for each feature. */
static Tensor *adjusted(Attrs *a, Tensor *x, BinaryKind kind, const char *name) {
    Floats values = attr_reals(a, name);
    if (!values.count) return x;
    if (values.count != 1 && values.count != shape_last(x->shape))
        return builder_fail(a->b, "%s has %d values, and a frame has %d features", name,
                            values.count, shape_last(x->shape));
    for (int i = 0; kind == BINARY_DIV && i < values.count; i++)
        if (values.at[i] == 0) return builder_fail(a->b, "%s holds a 0", name);
    return build_binary(a->b, kind, x,
                        build_constant(a->b, TYPE_F32, SHAPE(values.count), NO_QUANT, values.at));
}

static Tensor *spectrogram(Builder *b, const FrontEnd *f, Tensor *x, double gain) {
    SpectrumAttributes spectrum = {
        framing_of(b, x, f->size, f->hop, f->before, f->after, f->reflects), (int32_t)f->length,
        f->power == 2 ? SPECTRUM_POWER : SPECTRUM_MAGNITUDE};
    Tensor *window =
        f->window ? f->window : build_filled(b, TYPE_F32, SHAPE((int32_t)f->size), NO_QUANT, 1);
    x = build_stft(b, x, build_affine(b, window, gain, 0), spectrum);
    return f->power == 1 || f->power == 2 ? x : build_binary_scalar(b, BINARY_POW, x, f->power);
}

/* Ends a layer, and begins the next unless `type` is NULL. False after an error. */
static bool next_layer(Importer *im, Tensor *y, int64_t macc_each, const char *type) {
    Layer *layer = im->model->layers.items[im->model->layers.count - 1];
    if (builder_failed(im->b)) return false;
    layer->macc = tensor_count(y) * macc_each;
    import_end(im, layer, y);
    if (type) import_begin(im, NULL, type, layer->index + 1);
    return true;
}

static Tensor *features_of(Importer *im, Attrs *a, const FrontEnd *f, Tensor *x) {
    Builder *b = im->b;
    int64_t macc = 20;
    import_begin(im, NULL, "Spectrogram", 0);
    x = spectrogram(b, f, x, attr_real(a, "gain", 1));
    if (f->kind != FEATURES_SPECTROGRAM && next_layer(im, x, macc, "Mel")) {
        macc = 2 * shape_last(x->shape) / f->mel.bands;
        x = build_mel(b, x, f->mel);
    }
    if (f->scale != SCALE_LINEAR && next_layer(im, x, macc, "Log")) {
        macc = 10;
        x = f->scale == SCALE_DECIBELS
                ? build_decibels(b, x, f->decibels)
                : build_unary(b, UNARY_LOG, build_affine(b, x, 1, f->log_offset));
    }
    if (f->kind == FEATURES_MFCC && next_layer(im, x, macc, "DCT")) {
        macc = f->mel.bands;
        x = build_dct(b, x, f->coefficients, f->first_gain, f->gain);
        if (f->lifter > 0) x = liftered(b, x, f->lifter);
    }
    x = adjusted(a, adjusted(a, x, BINARY_SUB, "mean"), BINARY_DIV, "std");
    if (!attr_flag(a, "time_first", f->time_first)) x = build_move_axis(b, x, 1, 2);
    next_layer(im, x, macc, NULL);
    return x;
}

static void import(Importer *im) {
    static void (*const libraries[])(Attrs *, FrontEnd *) = {read_librosa, read_torchaudio,
                                                             read_tf_signal};
    json_t *root = json_read(im->region, im->bytes, im->error), *value;
    Attrs *a = attrs_new(im->b);
    const char *key;
    json_object_foreach(root, key, value) attr_add_json(a, key, value);
    int library = attr_choice(a, "library", "librosa torchaudio tf.signal");
    if (!attr_find(a, "features"))
        builder_fail(im->b,
                     "it does not say which \"features\"\n  these are: mel mfcc spectrogram");
    FrontEnd f = {.kind = (FeatureKind)attr_choice(a, "features", "mel mfcc spectrogram")};
    libraries[library](a, &f);
    if (!(f.rate >= 1 && f.rate <= 1e9 && f.power > 0 && f.lifter >= 0))
        builder_fail(im->b, "its sample rate, power and lifter must be positive");
    if (builder_failed(im->b)) return;
    InputDeclaration input = {.name = "audio", .type = TYPE_F32, .flexible = true};
    input.shape = SHAPE(1, saturate_i32(MAX(clip_length(im, a, &f), 0)));
    if (attr_choice(a, "input", "int16 float32") == 0)
        input.type = TYPE_I16, input.quant.scale = 0x1p-15F;
    Tensor *x = import_input(im, &input);
    if (!x) return;
    if (x->role == ROLE_INPUT) im->b->graph->inputs.items[0].sample_rate = f.rate;
    build_output(im->b, "features", features_of(im, a, &f, x));
    attr_refuse_unread(a);
}

const Format format_recipe = {"recipe", recognise, import, NULL};
