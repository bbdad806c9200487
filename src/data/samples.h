/* Samples in and out. A file of any supported kind becomes an array of samples in exactly the type
 * and shape that the caller asks for, or an error that names the file, the place and the way out.
 * The kind of file is told from its content. */
#pragma once

#include "base/element.h"
#include "base/file.h"

/* What the user says of sounds and logs. Zeros for what is not said. */
typedef struct {
    double rate;              /* the model's, in frames a second */
    int32_t window, hop;      /* in frames */
    Strings columns;          /* of a CSV file: headings, or numbers from 1 */
    const char *label_column; /* the same */
    double low, high;         /* what a sound's -1 and 1 become */
    bool where_they_fit;      /* they may be meant for another file than this */
} RecordingOptions;

/* What one sample must be. */
typedef struct {
    const char *name; /* for messages, such as "input 'audio'" */
    Type type;
    Shape shape;
    float scale; /* real = (stored - zero) * scale; 0 when not quantised */
    int32_t zero;
    /* For images: channel c of a pixel p (0 to 255) has the real value p * gain[c] + offset[c].
     * Without `has_pixel_map` an image fits only an 8-bit sample, whose range the pixels span. */
    float gain[4], offset[4];
    int mapped_channels; /* if over 1, the map is for images of just that many */
    bool has_pixel_map;
    bool bgr;             /* the channels are blue, green, red */
    bool resizes_as_tfjs; /* between the nearest pixels, from the corner, with no smoothing */
    bool is_probability;  /* each value on its own, as a sigmoid's is, so 0 and 1 are labels */
    /* Which array of a .npz with several: the `index`-th of `arrays` inputs, or of the outputs. */
    bool is_output;
    bool for_training; /* so x_train is wanted, and not x_test */
    int index, arrays;
    const char *key; /* the tensor's own name, which a .npz may use */
    /* The names of an input's columns, or of an output's classes. May be empty. */
    Strings names;
    /* Of a streamed input: if a sample is less than this shape, an array of this shape is cut into
     * samples along `window_axis`. */
    Shape window;
    int window_axis;
    int32_t call_period; /* of a stream: the calls from one new result to the next */
    /* As the model states them, or 0. */
    int32_t channels;
    double sample_rate;
    RecordingOptions recording;
    Strings classes; /* the model's, which a label column may name */
} SampleFormat;

typedef struct {
    void *data; /* `count` samples back to back */
    int64_t count;
} Samples;

/* `path` is a .npy, .npz, raw, CSV, PNG, JPEG, WAV or FLAC file, or a folder of images, sounds or
 * logs. */
bool samples_read(Region *region, const char *path, const SampleFormat *format, Samples *samples,
                  Error *error);

/* The same samples, each read when it is asked for, in any order. */
typedef struct {
    const char *path;
    SampleFormat format;
    int64_t count;
    Strings images; /* their paths, if the samples are images */
    Bytes image;    /* the contents of one that is given alone, since it may be a pipe */
    const struct Recording *recording; /* if they are cut from sounds or logs */
    const struct Array *array;         /* if they are neither */
    const struct Table *labels;        /* from a label column: see labels.h */
} SampleSource;

bool samples_open(Region *region, const char *path, const SampleFormat *format,
                  SampleSource *source, Error *error);
/* Leaves nothing behind in the region. */
bool samples_get(Region *region, const SampleSource *source, int64_t index, void *sample,
                 Error *error);

/* All of them. */
bool samples_load(Region *region, const SampleSource *source, Samples *samples, Error *error);
/* The file that each sample of a folder comes from. */
Strings samples_files(Region *region, const SampleSource *source);

/* Whether the path holds the output which `format` describes, beside its inputs: a .npz with an
 * array for it. */
bool samples_hold_expected(Region *region, const char *path, const SampleFormat *format);
/* Expected results for `count` samples: either whole outputs, or one class for each sample,
 * which become one-hot rows. Always float32, in real units. `*are_labels` tells whether they are
 * classes (numbers, names or one-hot rows) and not values to be matched. */
bool samples_read_expected(Region *region, const char *path, const SampleFormat *format,
                           int64_t count, Samples *samples, bool *are_labels, Error *error);

/* The same, from the labels that the source carries: its label column, or else its subfolders. */
bool samples_labelled(Region *region, const SampleSource *source, const SampleFormat *format,
                      Samples *samples, bool *are_labels, Error *error);

/* The bytes of a .npy file of shape (count, shape...). */
Bytes samples_as_npy(Region *region, Type type, Shape shape, Samples samples);
