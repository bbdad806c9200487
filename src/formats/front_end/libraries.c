#include "formats/front_end/libraries.h"

static bool is_none(Attrs *a, const char *name) {
    const Attr *attr = attr_find(a, name);
    return attr && json_is_null(attr->json) && attr_take(a, name);
}

/* As in Python, None stands for the default of these two. */
static int64_t size_of(Attrs *a, const char *name, int64_t otherwise) {
    int64_t size = is_none(a, name) ? otherwise : attr_int(a, name, otherwise);
    if (size >= 1 && size <= LIMIT_WINDOW) return size;
    builder_fail(a->b, "%s is %s, and must be from 1 to %d", name, attr_quote(a, name),
                 LIMIT_WINDOW);
    return 1;
}

static double real_of(Attrs *a, const char *name, double otherwise) {
    return is_none(a, name) ? otherwise : attr_real(a, name, (float)otherwise);
}

/* Of a setting that is either `word` or None. */
static bool is_set(Attrs *a, const char *name, const char *word, bool otherwise) {
    if (is_none(a, name)) return false;
    attr_choice(a, name, word);
    return attr_find(a, name) || otherwise;
}

static CosineWindow window_shape(Attrs *a, const char *name, const char *choices) {
    const CosineWindow shapes[] = {HANN, HAMMING, BLACKMAN, {1, 0, 0}};
    return shapes[attr_choice(a, name, choices)];
}

/* librosa and PyTorch put the window in the middle of a frame that is as long as the FFT. */
static void read_centred(Attrs *a, FrontEnd *f, CosineWindow shape, int64_t size, bool reflects) {
    f->size = f->length;
    f->window = build_centred(a->b, build_cosine_window(a->b, shape, size, size), f->length);
    f->before = f->after = attr_flag(a, "center", true) ? f->length / 2 : 0;
    f->reflects =
        attr_choice(a, "pad_mode", reflects ? "reflect constant" : "constant reflect") != reflects;
}

/* `usual` is the scale of the library's own MFCCs. Otherwise the recipe must say. */
static void read_scale(Attrs *a, FrontEnd *f, FeatureScale usual, double range) {
    f->scale = f->kind == FEATURES_MFCC && !attr_find(a, "log")
                   ? usual
                   : (FeatureScale)attr_choice(a, "log", "none db ln");
    if (f->scale == SCALE_LOGARITHM) f->log_offset = real_of(a, "log_offset", 1e-6);
    if (f->scale != SCALE_DECIBELS) return;
    const Attr *reference = attr_find(a, "ref");
    f->decibels =
        (Decibels){.per_decade = real_of(a, "multiplier", 10), .floor = real_of(a, "amin", 1e-10)};
    f->decibels.reference = reference && reference->texts && is_set(a, "ref", "max", false)
                                ? -1
                                : fabs(real_of(a, "ref", 1));
    f->decibels.range = is_none(a, "top_db") ? INFINITY : real_of(a, "top_db", range);
}

static void read_dct(Attrs *a, FrontEnd *f, int64_t coefficients) {
    bool orthonormal = is_set(a, "norm", "ortho", true);
    attr_require(a, "dct_type", 2);
    f->coefficients = size_of(a, "n_mfcc", coefficients);
    f->first_gain = orthonormal ? 1 / sqrt(4.0 * (double)f->mel.bands) : 1;
    f->gain = orthonormal ? 1 / sqrt(2.0 * (double)f->mel.bands) : 1;
}

void read_librosa(Attrs *a, FrontEnd *f) {
    bool has_mels = f->kind != FEATURES_SPECTROGRAM;
    f->rate = real_of(a, "sr", 22050);
    f->length = size_of(a, "n_fft", 2048);
    int64_t size = size_of(a, "win_length", f->length);
    f->hop = size_of(a, "hop_length", has_mels && !attr_find(a, "hop_length") ? 512 : size / 4);
    f->power = real_of(a, "power", has_mels ? 2 : 1);
    read_centred(a, f, window_shape(a, "window", "hann hamming blackman boxcar"), size, false);
    read_scale(a, f, SCALE_DECIBELS, 80);
    if (!has_mels) return;
    f->mel.bands = size_of(a, "n_mels", 128);
    f->mel.low = real_of(a, "fmin", 0);
    f->mel.high = real_of(a, "fmax", f->rate / 2);
    f->mel.bin_width = f->rate / (double)f->length;
    f->mel.slaney_scale = !attr_flag(a, "htk", false);
    f->mel.equal_areas = is_set(a, f->kind == FEATURES_MFCC ? "mel_norm" : "norm", "slaney", true);
    if (f->kind != FEATURES_MFCC) return;
    read_dct(a, f, 20);
    f->lifter = real_of(a, "lifter", 0);
}

static void read_torch_spectrogram(Attrs *a, FrontEnd *f) {
    f->length = size_of(a, "n_fft", 400);
    int64_t size = size_of(a, "win_length", f->length);
    f->hop = size_of(a, "hop_length", size / 2);
    f->power = attr_real(a, "power", 2);
    attr_settle(a, "pad=0 onesided=1");
    read_centred(a, f,
                 window_shape(a, "window_fn", "hann_window hamming_window blackman_window ones"),
                 size, true);
    if (attr_flag(a, "normalized", false)) {
        Tensor *energy =
            build_reduce(a->b, REDUCE_SUM, build_mul(a->b, f->window, f->window), 1, false);
        f->window = build_mul(a->b, f->window, build_unary(a->b, UNARY_RSQRT, energy));
    }
    if (f->kind == FEATURES_SPECTROGRAM) return;
    double highest = floor(f->rate / 2), steps = floor((double)f->length / 2);
    f->mel.bands = size_of(a, "n_mels", 128);
    f->mel.low = real_of(a, "f_min", 0);
    f->mel.high = real_of(a, "f_max", highest);
    f->mel.bin_width = highest / fmax(steps, 1);
    f->mel.slaney_scale = attr_choice(a, "mel_scale", "htk slaney");
    f->mel.equal_areas = is_set(a, "norm", "slaney", false);
}

void read_torchaudio(Attrs *a, FrontEnd *f) {
    f->rate = real_of(a, "sample_rate", 16000);
    if (f->kind != FEATURES_MFCC) {
        read_torch_spectrogram(a, f);
        read_scale(a, f, SCALE_LINEAR, INFINITY);
        return;
    }
    const Attr *given = is_none(a, "melkwargs") ? NULL : attr_take(a, "melkwargs");
    if (given && !json_is_object(given->json)) attr_refuse(a, "melkwargs");
    Attrs *inner = attrs_new(a->b);
    const char *key;
    json_t *value, *object = given ? (json_t *)given->json : NULL;
    json_object_foreach(object, key, value) attr_add_json(inner, key, value);
    read_torch_spectrogram(inner, f);
    attr_refuse_unread(inner);
    read_scale(a, f, attr_flag(a, "log_mels", false) ? SCALE_LOGARITHM : SCALE_DECIBELS, 80);
    read_dct(a, f, 40);
}

void read_tf_signal(Attrs *a, FrontEnd *f) {
    int64_t enclosing = 1;
    f->rate = (double)attr_required(a, "sample_rate");
    f->size = size_of(a, "frame_length", 0);
    f->hop = size_of(a, "frame_step", 0);
    while (enclosing < f->size) enclosing *= 2;
    f->length = size_of(a, "fft_length", enclosing);
    f->after = attr_flag(a, "pad_end", false) ? f->size - 1 : 0;
    f->power = real_of(a, "power", 1);
    f->time_first = true;
    if (!is_none(a, "window_fn"))
        f->window = build_tensorflow_window(
            a->b, window_shape(a, "window_fn", "hann_window hamming_window"), f->size);
    read_scale(a, f, SCALE_LOGARITHM, INFINITY);
    if (f->kind == FEATURES_SPECTROGRAM) return;
    f->mel.bands = size_of(a, "num_mel_bins", 20);
    f->mel.low = real_of(a, "lower_edge_hertz", 125);
    f->mel.high = real_of(a, "upper_edge_hertz", 3800);
    f->mel.bin_width = f->rate / 2 / fmax(floor((double)f->length / 2), 1);
    f->mel.straight_in_mels = true;
    if (f->kind != FEATURES_MFCC) return;
    f->coefficients = size_of(a, "num_mfccs", f->mel.bands);
    f->first_gain = f->gain = 1 / sqrt(2.0 * (double)f->mel.bands);
}
