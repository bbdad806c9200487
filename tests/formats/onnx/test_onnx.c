/* What the stored cases' results do not show: the form of the graph, the figures of its layers, and
 * what becomes of damaged files. */
#include "formats/onnx/onnx.h"
#include "os/file.h"
#include "passes/folding.h"

#include <string.h>
#include <unistd.h>

static const char *path_of(Region *region, const char *name) {
    return region_format(region, "cases/onnx/%s/model.onnx", name);
}

static const Model *load(Region *region, const char *path, const Bytes *bytes,
                         const ImportOptions *options, Error *error) {
    return import_model(region, (const Format *[]){&format_onnx}, 1, path, bytes, options, error);
}

static const Model *load_case(Region *region, const char *name) {
    Error error = {0};
    const Model *model = load(region, path_of(region, name), NULL, NULL, &error);
    assert_no_error(&error);
    return model;
}

static const Graph *optimised(Region *region, const char *name) {
    Error error = {0};
    const Graph *graph =
        run_passes(region, load_case(region, name)->graph, &(PassOptions){0}, &error);
    assert_no_error(&error);
    return graph;
}

static void qdq_runs_on_integers(void **state) {
    const Graph *graph = optimised(*state, "quantized-cnn");
    assert_int_equal(count_nodes(graph, OP_CONVERT), 2);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.items[n];
        if (node->op != OP_CONVERT && node->op != OP_RESHAPE)
            assert_int_equal(node->outputs[0]->type, TYPE_I8);
    }
}

static void a_cnn_keeps_only_the_transpose_of_its_input(void **state) {
    const Graph *graph = optimised(*state, "channels-first");
    assert_int_equal(count_nodes(graph, OP_COPY), 1);
    assert_int_equal(count_nodes(graph, OP_BINARY), 0);
}

static void loops_become_scans(void **state) {
    assert_int_equal(count_nodes(load_case(*state, "control-flow")->graph, OP_SCAN), 4);
}

static const Layer *layer_of_type(const Model *model, const char *type) {
    int i = 0;
    while (i < model->layers.count - 1 && strcmp(model->layers.items[i]->type, type) != 0) i++;
    assert_string_equal(model->layers.items[i]->type, type);
    return model->layers.items[i];
}

static void layers_have_their_figures(void **state) {
    static const struct {
        const char *type;
        int params, macc;
    } wanted[] = {
        {"Conv", 8 * 27, 36 * 8 * 27},
        {"BatchNormalization", 2 * 8, 0},
        {"MaxPool", 0, 36 * 4},
        {"Gemm", 3 * 36 + 3, 3 * 36 + 3},
    };
    const Model *model = load_case(*state, "channels-first");
    for (int i = 0; i < COUNT_OF(wanted); i++) {
        assert_int_equal(layer_of_type(model, wanted[i].type)->params, wanted[i].params);
        assert_int_equal(layer_of_type(model, wanted[i].type)->macc, wanted[i].macc);
    }
}

static void a_cut_leaves_the_blockers_behind(void **state) {
    Error error = {0};
    const char *path = path_of(*state, "refused-four-blockers");
    assert_null(load(*state, path, NULL, NULL, &error));
    assert_error(&error, "'first' (Det)");
    assert_error(&error, "--cut-output-tensors x");
    assert_error(&error, "mode 'area' is not supported");
    assert_error(&error, "'fourth' (Bernoulli)");
    error_clear(&error);
    ImportOptions options = {0};
    LIST_PUSH(*state, options.cuts, "x");
    assert_non_null(load(*state, path, NULL, &options, &error));
}

static void external_data_must_be_whole_and_inside_the_folder(void **state) {
    Error error = {0};
    Bytes model;
    assert_true(file_read(*state, path_of(*state, "channels-first"), &model, &error));
    const char *folder = scratch_folder(*state), *path = path_join(*state, folder, "model.onnx");
    char *copy = region_copy(*state, model.data, model.size);
    OutputFile files[] = {{"model.onnx", copy, model.size}, {"weights.bin", "short", 5}};
    assert_true(files_write(*state, folder, files, 2, &error));
    assert_null(load(*state, path, NULL, NULL, &error));
    assert_error(&error, "past the end of 'weights.bin'");

    error_clear(&error);
    for (size_t i = 0; i + strlen("weights.bin") <= model.size; i++)
        if (strncmp(copy + i, "weights.bin", strlen("weights.bin")) == 0)
            copy[i] = copy[i + 1] = '.', copy[i + 2] = '/';
    files[1].name = "ghts.bin";
    const char *inner = path_join(*state, folder, "inner");
    assert_true(files_write(*state, folder, files + 1, 1, &error));
    assert_true(files_write(*state, inner, files, 1, &error));
    assert_null(load(*state, path_join(*state, inner, "model.onnx"), NULL, NULL, &error));
    assert_error(&error, "outside");
}

/* As a Hugging Face cache has them. */
static void files_may_be_links_into_one_folder(void **state) {
    Region *region = *state;
    Error error = {0};
    Bytes model, weights;
    const char *source = path_of(region, "channels-first"), *root = scratch_folder(region);
    assert_true(file_read(region, source, &model, &error));
    assert_true(file_read(region, path_join(region, path_folder(region, source), "weights.bin"),
                          &weights, &error));
    OutputFile files[] = {{"blobs/a", (const char *)model.data, model.size},
                          {"blobs/b", (const char *)weights.data, weights.size},
                          {"other/b", (const char *)weights.data, weights.size},
                          {"main/copy.onnx", (const char *)model.data, model.size}};
    assert_true(files_write(region, root, files, COUNT_OF(files), &error));
    const char *path = path_join(region, root, "main/model.onnx");
    const char *data = path_join(region, root, "main/weights.bin");
    assert_int_equal(symlink("../blobs/a", path), 0);
    assert_int_equal(symlink("../blobs/b", data), 0);
    assert_non_null(load(region, path, NULL, NULL, &error));

    assert_null(load(region, path_join(region, root, "main/copy.onnx"), NULL, NULL, &error));
    assert_error(&error, "outside");
    error_clear(&error);
    assert_int_equal(unlink(data), 0);
    assert_int_equal(symlink("../other/b", data), 0);
    assert_null(load(region, path, NULL, NULL, &error));
    assert_error(&error, "outside");
}

static void damaged_files_load_or_are_refused(void **state) {
    static const char *const names[] = {"control-flow",    "quantized-cnn", "quantized-operators",
                                        "later-opsets",    "fused-layers",  "fused-attention",
                                        "opset-23",        "grids",         "scaled-products",
                                        "quantized-layers"};
    Random random = {1};
    for (int trial = 0; trial < 1000; trial++) {
        Region *region = region_child(*state);
        Error error = {0};
        Bytes bytes;
        assert_true(file_read(region, path_of(region, names[trial / 10 % COUNT_OF(names)]), &bytes,
                              &error));
        uint8_t *copy = region_copy(region, bytes.data, bytes.size);
        int32_t place = random_between(&random, 0, (int32_t)bytes.size - 1);
        bool cuts = trial % 10 == 0;
        copy[place] ^= (uint8_t)(1 << random_between(&random, 0, 7));
        const Model *model = load(region, "damaged",
                                  &(Bytes){copy, cuts ? (size_t)place : bytes.size}, NULL, &error);
        assert_true(!model == error.failed);
        if (model) run_passes(region, model->graph, &(PassOptions){0}, &error);
        if (model) assert_no_error(&error);
        region_free(region);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(qdq_runs_on_integers),
        TEST(a_cnn_keeps_only_the_transpose_of_its_input),
        TEST(loops_become_scans),
        TEST(layers_have_their_figures),
        TEST(a_cut_leaves_the_blockers_behind),
        TEST(external_data_must_be_whole_and_inside_the_folder),
        TEST(files_may_be_links_into_one_folder),
        TEST(damaged_files_load_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
