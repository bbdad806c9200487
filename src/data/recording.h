/* Sounds and logs: frames in the order of time, which are cut into samples. A frame has a value for
 * each channel or column. No sample reaches from one clip into the next. */
#pragma once

#include "data/array.h"

/* A file, or a stretch of a log with one label. */
typedef struct {
    const char *path;
    const Array
        *frames;   /* of the file, as [frames, channels]; NULL for a sound that is read late */
    int64_t start; /* its first frame among those */
    int64_t first, count; /* its samples */
} Clip;

typedef struct Recording {
    LIST(Clip) clips;
    int64_t count; /* of samples */
    /* In frames: what a result depends on, what a sample holds, and from one sample to the next.
     * The first two differ only for a stream. */
    int64_t window, length, hop;
    int64_t lead; /* the samples of a clip that a stream takes before its first whole window ends */
    int64_t period; /* of a stream: the samples from one new result to the next */
    int32_t channels;
    bool planar; /* a sample holds one channel after another */
    double rate; /* 0 if it is not known */
    bool is_sound;
    int64_t unused; /* the frames that are in no sample */
    int64_t held;   /* the bytes of all the clips' frames */
} Recording;

/* These add a file to a recording that starts as zeros. Their messages do not name it. */

/* With `may_wait`, a sound that is one sample is read from its path when that is asked for. */
bool recording_add_sound(Region *region, Recording *recording, const char *path, Bytes bytes,
                         const SampleFormat *format, bool may_wait, Error *error);
/* Whether the options ask for this array's rows to be taken as frames. */
bool array_is_log(const Array *array, const SampleFormat *format);
/* `labels` may be NULL. Its rows, one for each of the log's, become one for each sample. */
bool recording_add_log(Region *region, Recording *recording, const char *path, const Array *log,
                       struct Table *labels, const SampleFormat *format, Error *error);

const Clip *recording_clip(const Recording *recording, int64_t sample);
/* This message does name the file. */
bool recording_sample(Region *region, const Recording *recording, const SampleFormat *format,
                      int64_t index, void *sample, Error *error);
