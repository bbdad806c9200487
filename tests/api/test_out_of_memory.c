/* Fails the n-th allocation of whole commands. Each ends in its result or an error, and frees all.
 */
#include "ingot.h"
#include "support/harness.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZER_OWNS_THE_HEAP
#endif
#endif

static long until_failure = -1, allocations, live;

#if !defined(SANITIZER_OWNS_THE_HEAP) && !defined(__SANITIZE_ADDRESS__)
/* The program's own definitions take the place of glibc's, in every library. */
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static bool is_granted(void) {
    allocations++;
    if (until_failure-- != 0) return true;
    errno = ENOMEM;
    return false;
}

INGOT_API void *aligned_alloc(size_t alignment, size_t size) {
    void *block = is_granted() ? __libc_memalign(alignment, size) : NULL;
    live += block != NULL;
    return block;
}

INGOT_API void *malloc(size_t size) {
    return aligned_alloc(16, size);
}

INGOT_API void *calloc(size_t count, size_t size) {
    void *block = aligned_alloc(16, count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

INGOT_API void *realloc(void *block, size_t size) {
    if (!block) return aligned_alloc(16, size);
    return is_granted() ? __libc_realloc(block, size) : NULL;
}

INGOT_API void free(void *block) {
    live -= block != NULL;
    __libc_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#endif

typedef ingot_result *Command(const ingot_model *, const ingot_options *, ingot_error *);

typedef struct {
    Command *command;
    const char *model, *flags[7];
} Job;

/* A hash of the report and the files; 0 after an error. */
static uint64_t outcome(const Job *job, ingot_error *error) {
    ingot_options *options = ingot_options_new(error);
    bool set = options != NULL;
    for (const char *const *flag = job->flags; set && *flag; flag += 2)
        set = ingot_options_set(options, flag[0], flag[1], error);
    ingot_model *model = set ? ingot_load(job->model, options, error) : NULL;
    ingot_result *result = model ? job->command(model, options, error) : NULL;
    uint64_t hash = 0;
    for (const char *text = result ? ingot_result_json(result) : ""; *text; text++)
        hash = hash * 31 + (uint8_t)*text;
    ingot_file file;
    for (int i = 0; result && ingot_result_file(result, i, &file); i++)
        for (size_t k = 0; k < file.size; k++) hash = hash * 31 + ((const uint8_t *)file.data)[k];
    ingot_result_free(result);
    ingot_model_free(model);
    ingot_options_free(options);
    return hash;
}

static void assert_survives(Job job) {
    ingot_error error;
    uint64_t wanted = outcome(&job, &error);
    if (!wanted) fail_msg("%s", error.message);
    long before = live, first = allocations, failures = 0,
         tries = getenv("INGOT_EVERY_ALLOCATION") ? 1 << 30 : 150;
    outcome(&job, &error);
    long total = allocations - first;
    if (!total) skip();
    for (long n = 0; n < total; n += 1 + total / tries) {
        error.message[0] = 0;
        until_failure = n;
        uint64_t got = outcome(&job, &error);
        until_failure = -1;
        if (got ? got != wanted : !error.message[0])
            fail_msg("allocation %ld of %ld failed unnoticed", n, total);
        if (live != before) fail_msg("allocation %ld of %ld leaks: %s", n, total, error.message);
        failures += !got && ingot_error_code(&error) == INGOT_ERROR_MEMORY;
    }
    assert_true(failures > 50);
}

static void generating_from_tflite(void **state) {
    (void)state;
    assert_survives((Job){ingot_generate,
                          "cases/tflite/gru-while-loop/model.tflite",
                          {"target", "cortex-m4", "optimization", "time"}});
}

static void running_onnx(void **state) {
    (void)state;
    assert_survives((Job){ingot_run,
                          "cases/onnx/quantized-cnn/model.onnx",
                          {"input", "cases/onnx/quantized-cnn/input_0.npy"}});
}

static void validating_tfjs(void **state) {
    (void)state;
    assert_survives((Job){
        ingot_validate, "cases/tfjs/gen-conv1d-birnn-uint16/model.json", {"batch-size", "1"}});
}

static void analysing_core_ml(void **state) {
    (void)state;
    assert_survives(
        (Job){ingot_analyze, "cases/espresso/classifier/model.mlmodelc", {"html", "page.html"}});
}

static bool stop(void *context, const char *task, int64_t done, int64_t total) {
    (void)context, (void)task, (void)total;
    return done < 2;
}

static void cancelling_frees_all(void **state) {
    (void)state;
    ingot_options *options = ingot_options_new(NULL);
    ingot_options_set_watcher(options, stop, NULL);
    ingot_model *model = ingot_load("cases/onnx/quantized-cnn/model.onnx", NULL, NULL);
    long before = live;
    assert_null(ingot_validate(model, options, NULL));
    assert_int_equal(live, before);
    ingot_model_free(model);
    ingot_options_free(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(generating_from_tflite), TEST(running_onnx),
                                       TEST(validating_tfjs), TEST(analysing_core_ml),
                                       TEST(cancelling_frees_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
