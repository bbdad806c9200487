/* libsndfile decodes, to floats from -1 to 1, and libsoxr changes the rate. Its high quality is
 * what librosa resamples with. */
#include "data/sound.h"

#include "base/text.h"
#include "data/image.h"

#include <math.h>
#include <sndfile.h>
#include <soxr.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_RATIO = 1000 };

typedef struct {
    Bytes bytes;
    sf_count_t at;
} Cursor;

bool sound_is_at_start(Bytes bytes) {
    if (bytes.size < 12) return false;
    const char *start = (const char *)bytes.data;
    if (memcmp(start, "fLaC", 4) == 0) return true;
    return memcmp(start + 8, "WAVE", 4) == 0 &&
           (!memcmp(start, "RIFF", 4) || !memcmp(start, "RIFX", 4) || !memcmp(start, "RF64", 4));
}

bool sound_is_named(const char *path) {
    return has_extension(path,
                         "wav wave flac mp3 ogg oga opus m4a aac aif aiff au caf w64 wma amr");
}

static sf_count_t cursor_length(void *cursor) {
    return (sf_count_t)((Cursor *)cursor)->bytes.size;
}

static sf_count_t cursor_tell(void *cursor) {
    return ((Cursor *)cursor)->at;
}

static sf_count_t cursor_seek(sf_count_t offset, int whence, void *context) {
    Cursor *cursor = context;
    sf_count_t from = whence == SEEK_SET   ? 0
                      : whence == SEEK_CUR ? cursor->at
                                           : cursor_length(cursor);
    if (offset < -from || offset > INT64_MAX - from) return -1;
    return cursor->at = from + offset;
}

static sf_count_t cursor_read(void *to, sf_count_t count, void *context) {
    Cursor *cursor = context;
    count = MIN(count, cursor_length(cursor) - cursor->at);
    if (count <= 0) return 0;
    memcpy(to, cursor->bytes.data + cursor->at, (size_t)count);
    cursor->at += count;
    return count;
}

static void release_file(void *file) {
    sf_close(file);
}

/* Some programs put a tag before a FLAC stream. Its size is in four digits of seven bits. */
static Bytes after_tag(Bytes bytes) {
    enum { TAG_HEADER = 10 };
    if (bytes.size < TAG_HEADER || memcmp(bytes.data, "ID3", 3) != 0) return bytes;
    size_t size = 0;
    for (int i = 6; i < TAG_HEADER; i++) size = size << 7 | (bytes.data[i] & 0x7f);
    size = MIN(size + TAG_HEADER, bytes.size);
    return (Bytes){bytes.data + size, bytes.size - size};
}

static SNDFILE *open_sound(Region *region, Bytes bytes, SoundForm *form, Error *error) {
    SF_VIRTUAL_IO io = {cursor_length, cursor_seek, cursor_read, NULL, cursor_tell};
    Cursor *cursor = NEW(region, Cursor);
    SF_INFO info = {0};
    cursor->bytes = after_tag(bytes);
    if (!sound_is_at_start(cursor->bytes)) {
        error_set(error, "is neither a WAV nor a FLAC file\n  convert it to one of them");
        return NULL;
    }
    SNDFILE *file = sf_open_virtual(&io, SFM_READ, &info, cursor);
    if (!file) {
        error_set(error, "the sound cannot be read: %s\n  save it again, as PCM",
                  sf_strerror(NULL));
        return NULL;
    }
    region_defer(region, release_file, file);
    *form = (SoundForm){info.samplerate, info.channels, info.frames};
    if (info.frames <= 0 || info.frames == SF_COUNT_MAX)
        error_set(error, "holds no sound, or its header does not say how much\n  save it again");
    return error->failed ? NULL : file;
}

bool sound_form(Region *region, Bytes bytes, SoundForm *form, Error *error) {
    Region *scope = region_child(region);
    bool ok = open_sound(scope, bytes, form, error);
    region_free(scope);
    return ok;
}

int64_t sound_frames_at(SoundForm form, double rate) {
    return (int64_t)fmin(ceil((double)form.frames * rate / form.rate), 0x1p50);
}

static float *new_frames(Region *region, int64_t frames, int32_t channels, Error *error) {
    if (size_mul(frames, channels * (int64_t)sizeof(float)) <= LIMIT_FILE_BYTES)
        return NEW_ARRAY(region, float, (frames * channels));
    error_set(error, "as floats, the sound takes more than the limit of %s bytes\n  split it",
              with_commas(region, LIMIT_FILE_BYTES));
    return NULL;
}

static void mix_to_mono(float *values, SoundForm *form) {
    for (int64_t i = 0; i < form->frames; i++) {
        float sum = 0;
        for (int32_t c = 0; c < form->channels; c++) sum += values[i * form->channels + c];
        values[i] = sum / (float)form->channels;
    }
    form->channels = 1;
}

static float *resample(Region *region, float *values, SoundForm *form, double rate, Error *error) {
    if (form->rate == rate) return values;
    if (fmax(rate / form->rate, form->rate / rate) > LARGEST_RATIO) {
        error_set(error, "its rate of %g Hz is too far from %g Hz to be converted", form->rate,
                  rate);
        return NULL;
    }
    int64_t frames = sound_frames_at(*form, rate);
    float *result = new_frames(region, frames, form->channels, error);
    if (!result) return NULL;
    soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    soxr_error_t fault =
        soxr_oneshot(form->rate, rate, (unsigned)form->channels, values, (size_t)form->frames, NULL,
                     result, (size_t)frames, NULL, NULL, &quality, NULL);
    if (fault) error_set(error, "its rate cannot be converted: %s", fault);
    *form = (SoundForm){rate, form->channels, frames};
    return fault ? NULL : result;
}

/* The real values of -1 and 1. */
static bool find_range(const SampleFormat *format, double *low, double *high, Error *error) {
    const TypeInfo *type = type_info(format->type);
    bool is_plain = format->type != TYPE_F32 && format->scale == 0;
    *low = format->recording.low, *high = format->recording.high;
    if (*low != *high) return true;
    *low = is_plain ? (double)type->lowest : -1;
    *high = is_plain ? (double)type->highest + 1 : 1;
    /* A scale that leaves few steps between -1 and 1 was made for other units. */
    return (is_plain ? type->size <= 2 && format->type != TYPE_BOOL : format->scale < 1.0F / 16) ||
           FAIL(error,
                "the model does not say what range of values %s takes\n  give what full scale "
                "becomes, for example: --input-range -32768,32768",
                format->name);
}

static float *decode(Region *region, Bytes bytes, SoundForm wanted, SoundForm *form, Error *error) {
    SNDFILE *file = open_sound(region, bytes, form, error);
    if (!file) return NULL;
    if (form->channels != wanted.channels && form->channels > 1 && wanted.channels > 1) {
        error_set(error, "has %d channels, and the model takes %d\n  save just those",
                  form->channels, wanted.channels);
        return NULL;
    }
    float *values = new_frames(region, form->frames, form->channels, error);
    if (!values) return NULL;
    if (sf_readf_float(file, values, form->frames) != form->frames || sf_error(file)) {
        error_set(error, "the sound is damaged or cut short\n  record or copy it again");
        return NULL;
    }
    if (wanted.channels == 1) mix_to_mono(values, form);
    return resample(region, values, form, wanted.rate, error);
}

bool sound_read(Region *region, Bytes bytes, SoundForm wanted, const SampleFormat *format,
                Array *frames, Error *error) {
    double low, high;
    if (!find_range(format, &low, &high, error)) return false;
    Region *scope = region_child(region);
    SoundForm form;
    const float *values = decode(scope, bytes, wanted, &form, error);
    float *result = values ? new_frames(region, wanted.frames, wanted.channels, error) : NULL;
    const TypeInfo *type = type_info(format->type);
    for (int64_t i = 0; result && i < wanted.frames * wanted.channels; i++) {
        int64_t frame = i / wanted.channels;
        double value = frame < form.frames ? values[frame * form.channels + i % form.channels] : 0;
        value = value * (high - low) / 2 + (high + low) / 2;
        if (format->type != TYPE_F32 && format->scale == 0)
            value = fmin(fmax(round(value), (double)type->lowest), (double)type->highest);
        result[i] = (float)value;
    }
    region_free(scope);
    *frames = (Array){encoding_of(TYPE_F32), (const uint8_t *)result, 2,
                      .dim = {wanted.frames, wanted.channels}};
    array_lay_out(frames, false);
    return result;
}
