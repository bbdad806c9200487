/* What each library's settings come to. */
#pragma once

#include "build/spectra.h"
#include "formats/attributes.h"

typedef enum { FEATURES_MEL, FEATURES_MFCC, FEATURES_SPECTROGRAM } FeatureKind;
typedef enum { SCALE_LINEAR, SCALE_DECIBELS, SCALE_LOGARITHM } FeatureScale;

typedef struct {
    FeatureKind kind;
    double rate;
    int64_t length, size, hop; /* of the FFT, of a frame, and from one frame to the next */
    int64_t before, after;     /* padding */
    bool reflects;
    Tensor *window; /* may be NULL */
    double power;
    MelFilters mel;
    FeatureScale scale;
    Decibels decibels;
    double log_offset;
    int64_t coefficients;
    double first_gain, gain, lifter; /* of the DCT */
    bool time_first;
} FrontEnd;

/* These fill in all but `kind`, with the library's own defaults. */
void read_librosa(Attrs *a, FrontEnd *f);
void read_torchaudio(Attrs *a, FrontEnd *f);
void read_tf_signal(Attrs *a, FrontEnd *f);
