/* The two files named coremldata.bin: a model's interface, and its images' preprocessing. */
#pragma once

#include "base/element.h"
#include "base/file.h"

typedef enum {
    MODEL_PIPELINE_CLASSIFIER = 200,
    MODEL_PIPELINE_REGRESSOR = 201,
    MODEL_PIPELINE = 202,
    MODEL_REGRESSOR = 303,
    MODEL_CLASSIFIER = 403,
    MODEL_NETWORK = 500,
    MODEL_PROGRAM = 502,
    MODEL_SUPPRESSION = 610,
} ModelType;

typedef enum { FEATURE_OTHER, FEATURE_IMAGE, FEATURE_ARRAY, FEATURE_DICTIONARY } FeatureKind;
typedef enum { COLOR_GRAY = 10, COLOR_RGB = 20, COLOR_BGR = 30, COLOR_GRAY_HALF = 40 } Color;

typedef struct {
    const char *name;
    FeatureKind kind;
    Shape shape; /* an image's is [1, channels, height, width]; an array's may be left out */
    int color;
} Feature;

typedef LIST(Feature) Features;

enum { LIMIT_FEATURES = 4096 }; /* a model's inputs, or its outputs */

typedef struct {
    uint32_t type;
    uint64_t specification; /* the source format's version */
    Features inputs, outputs;
    Strings labels, output_blobs;
    const char *probabilities; /* the blob that the labels go with, or NULL */
} Description;

bool model_is_network(uint32_t type);
bool model_is_pipeline(uint32_t type);
/* Of a model that is neither, only the type is read. False if the file is damaged. */
bool description_read(Region *region, Bytes bytes, Description *description);

/* x = pixel * scale + bias. */
typedef struct {
    bool is_image, bgr;
    float scale, red, green, blue, gray;
} Preprocessing;

/* From model/coremldata.bin, for one input. False if the file is damaged. */
bool preprocessing_read(Bytes bytes, const char *input, Preprocessing *preprocessing);
/* Whether this is the protobuf of an uncompiled model. */
bool is_source_model(Bytes bytes);
