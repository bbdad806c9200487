/* WAV and FLAC files, and how they become frames. Messages do not name the file. */
#pragma once

#include "data/array.h"

typedef struct {
    double rate;
    int32_t channels;
    int64_t frames;
} SoundForm;

bool sound_is_at_start(Bytes bytes);
/* Whether the path has the ending of any kind of sound, read here or not. */
bool sound_is_named(const char *path);
/* Reads only the header. */
bool sound_form(Region *region, Bytes bytes, SoundForm *form, Error *error);
/* How many frames a sound has at another rate. */
int64_t sound_frames_at(SoundForm form, double rate);
/* The sound at that rate, as [frames, channels] of the format's real values. It is cut off after
 * `wanted.frames`, or padded to them with silence. */
bool sound_read(Region *region, Bytes bytes, SoundForm wanted, const SampleFormat *format,
                Array *frames, Error *error);
