/* A JSON recipe for a spectrogram or MFCCs, in the terms of the library that a model's training
 * used. It imports as a model from PCM to those features. */
#pragma once

#include "formats/import.h"

extern const Format format_recipe;
