/* A model's interface, from its protobuf or from a compiled model's coremldata.bin. */
#pragma once

#include "formats/coreml/place.h"

#include <model.pb-c.h>

#define DESCRIPTION_FILE "coremldata.bin"
#define MODEL_SUBJECT "the Core ML file" /* of a message about its protobuf */

typedef enum {
    MODEL_PIPELINE_CLASSIFIER = 200,
    MODEL_PIPELINE_REGRESSOR = 201,
    MODEL_PIPELINE = 202,
    MODEL_REGRESSOR = 303,
    MODEL_CLASSIFIER = 403,
    MODEL_NETWORK = 500,
    MODEL_PROGRAM = 502,
} ModelType;

typedef enum { FEATURE_OTHER, FEATURE_IMAGE, FEATURE_ARRAY, FEATURE_DICTIONARY } FeatureKind;
typedef enum { COLOR_GRAY = 10, COLOR_RGB = 20, COLOR_BGR = 30, COLOR_GRAY_HALF = 40 } Color;

/* The shapes from one to the other, on each axis. */
typedef struct {
    Shape least, most;
} ShapeRange;

typedef struct {
    const char *name;
    FeatureKind kind;
    Type type;   /* of an array */
    Shape shape; /* an image's is [1, channels, height, width]; an array's may be left out */
    LIST(ShapeRange) others; /* that a flexible one may have */
    int color;
} Feature;

typedef LIST(Feature) Features;

enum { LIMIT_FEATURES = 4096 }; /* inputs or outputs, of a model or of a layer */

typedef struct {
    uint32_t type;
    uint64_t specification; /* the source format's version */
    const char *function;   /* that it describes, if the model names its functions */
    Features inputs, outputs;
    Strings labels, output_blobs;
    const char *probabilities; /* the blob that the labels go with, or NULL */
} Description;

bool model_is_network(uint32_t type);
bool model_is_pipeline(uint32_t type);
/* Why a model of any other type cannot run, to follow "it is". */
const char *model_refusal(Region *region, uint32_t type);

/* Of the function that the user chose, if there are several. False on an error. */
bool description_from(Importer *im, const Ingot__Coreml__Interface *interface, Description *d);
/* Of a model that cannot run, only the type is read. False without the file, or on an error. */
bool description_read(Place place, Description *d);
const Feature *feature_named(const Features *features, const char *name);
/* An error unless it may have that shape. */
void feature_check_shape(Importer *im, const Feature *feature, Shape shape);
/* Sets the error for a file of a compiled model. Returns false. */
bool refuse_damaged(Importer *im, const char *file);

/* x = pixel * scale + bias - mean. */
typedef struct {
    bool is_image, bgr;
    float scale, red, green, blue, gray;
    Tensor *mean; /* NULL, or a vector with a value for each pixel of each plane */
} Preprocessing;

/* From a compiled model's model/coremldata.bin, for one input. False if the file is damaged. */
bool preprocessing_read(Bytes bytes, const char *input, Preprocessing *preprocessing);
