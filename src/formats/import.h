/* What every importer shares: the user's say on inputs, the table of source layers, and the list of
 * blockers. An importer declares its inputs, brackets each source layer with import_begin and
 * import_end, and declares its outputs. A layer that fails becomes a blocker and the import goes
 * on, so that the user hears of them all at once. Under `options->cuts` it imports only the layers
 * that those tensors need, and they are the outputs. */
#pragma once

#include "build/compose.h"

/* `name` is NULL where the user left it out. */
typedef struct {
    const char *name;
    Shape shape;
} InputShape;

typedef struct {
    const char *name, *text;
} InputValue;

typedef struct {
    LIST(InputShape) shapes;
    LIST(InputValue) values;
    Strings cuts;
    const char *weights_path; /* of a Keras topology; NULL to look beside it */
    /* Of a TF.js model in memory: its one shard, aligned. It is not copied, so it must last. */
    OutputFile shard;
    int64_t features;     /* for a front end: the values that the model after it takes, or 0 */
    const char *function; /* of a Core ML model that has several; NULL for its default */
    /* Reads a value that is not a number, but a file: one sample like `like`. NULL on an error. */
    const void *(*read_value)(Region *region, const char *path, const Tensor *like, Error *error);
} ImportOptions;

typedef struct {
    Region *region;
    Error *error; /* the builder's too. Messages leave out the model's path, which is added last */
    Builder *b;
    Model *model;
    const ImportOptions *options;
    const char *path;   /* the file or folder; for a model in memory, just its name */
    const char *folder; /* where the files it refers to lie; NULL for a model in memory */
    bool is_folder;     /* the user named a folder, so `bytes` is empty */
    Bytes bytes;        /* aligned, followed by a NUL, and alive as long as the model */
    Strings blockers, input_names;
    int stand_ins;
    bool layers_only; /* set by an importer whose file has no graph, only a table of layers */
} Importer;

/* An importer's tables of operators. A row starts with its name; a table ends with a row that has
 * none, and the list of tables with NULL. */
typedef struct {
    size_t row_bytes;
    const void *const *tables;
} OperatorTables;

/* The row of that name, or NULL. */
const void *operators_find(const OperatorTables *operators, const char *name);
void operators_list(const OperatorTables *operators, Region *region, Strings *names);

typedef struct {
    const char *name;
    /* From the content. Sets no error. */
    bool (*recognise)(const Importer *im);
    void (*import)(Importer *im);
    /* Appends the names of the operators or layers that it reads. */
    void (*list_operators)(Region *region, Strings *names);
} Format;

/* Imports `path`, or `bytes` if they are given, with the first format that recognises it. */
const Model *import_model(Region *region, const Format *const *formats, int format_count,
                          const char *path, const Bytes *bytes, const ImportOptions *options,
                          Error *error);

typedef struct {
    const char *name;
    Type type;
    Quant quant;
    Shape shape;   /* a free axis is negative; a free first axis becomes 1 unless the user says */
    bool unranked; /* the file gives no shape at all */
    bool flexible; /* the sizes are only defaults, which the user may change */
    const char *const *axis_names; /* for messages; may be NULL, or hold NULLs */
} InputDeclaration;

/* Applies --input-shape and --input-value. The result is an input, whose Port is the graph's last,
 * or a constant. NULL if it became a blocker. */
Tensor *import_input(Importer *im, const InputDeclaration *input);
/* An error if one of those flags names no input that was declared. import_model calls it. */
void import_check_input_names(Importer *im);

/* Adds a row to the table of layers, which the nodes built from now on belong to. The caller fills
 * in its params, param_bytes and macc. `name` may be NULL. */
Layer *import_begin(Importer *im, const char *name, const char *type, int index);
/* Records the layer's main output, which may be NULL. If there is an error it becomes a blocker, is
 * cleared, and the result is false: skip the layers that read this one, but still refuse those of
 * them that are unsupported. */
bool import_end(Importer *im, Layer *layer, const Tensor *output);
/* A blocker outside any layer. */
void import_block(Importer *im, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Makes the error, if there is one, a blocker about that input or output. Returns whether. */
bool import_block_port(Importer *im, const char *side, const char *name);
/* Said once, by every command. */
void import_note(Importer *im, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Seeded float values in (0, 1), in place of weights that are missing. */
Tensor *import_stand_in(Importer *im, Shape shape);
/* The values of a constant integer (or whole float) tensor, as an array in the region; `what` names
 * it in the error that says that it depends on run-time data. NULL on an error. */
int64_t *import_ints(Builder *b, const Tensor *tensor, const char *what, int *count);
/* Exactly `count` of them, or else an error and zeros. */
const int64_t *import_exactly(Builder *b, const Tensor *tensor, const char *what, int count);
/* The same, as a set of axes below `rank`. */
unsigned import_axes(Builder *b, const Tensor *tensor, int rank);
/* The same, as a shape; sizes may be negative. */
Shape import_shape(Builder *b, const Tensor *tensor, const char *what);
