/* The library, as a program that embeds it would use it. */
#include "base/text.h"
#include "ingot.h"
#include "os/file.h"
#include "os/process.h"
#include "support/harness.h"

#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXAMPLE "../examples/ds-resnet/"

enum { SAMPLES = 4, INPUTS = 1024, CLASSES = 3 };

static Bytes contents(Region *region, const char *path) {
    Bytes bytes;
    Error error = {0};
    assert_true(file_read(region, path, &bytes, &error));
    return bytes;
}

/* The values of a .npy file are its last bytes. */
static const float *last_floats(Region *region, const char *path, size_t count) {
    Bytes bytes = contents(region, path);
    return region_copy(region, bytes.data + bytes.size - count * sizeof(float),
                       count * sizeof(float));
}

typedef struct {
    const ingot_program *program;
    const float *input;
    float output[CLASSES];
} Worker;

static void *work(void *argument) {
    Worker *worker = argument;
    ingot_machine *machine = ingot_machine_new(worker->program, NULL);
    for (int i = 0; machine && i < 3; i++)
        ingot_invoke(machine, (const void *[]){worker->input}, (void *[]){worker->output});
    ingot_machine_free(machine);
    return NULL;
}

static void threads_share_a_program_loaded_from_memory(void **state) {
    Region *region = *state, *brief = region_child(region);
    Bytes file = contents(brief, EXAMPLE "model.tflite");
    ingot_model *model = ingot_load_memory(file.data, file.size, NULL, NULL);
    region_free(brief);
    ingot_options *options = ingot_options_new(NULL);
    assert_true(ingot_options_set(options, "O", "ram", NULL));
    ingot_program *program = ingot_compile(model, options, NULL);
    ingot_options_free(options);
    assert_non_null(program);
    assert_string_equal(ingot_input(program, 0)->type, "float32");
    assert_int_equal(ingot_input(program, 0)->count, INPUTS);
    assert_int_equal(ingot_output(program, 0)->shape[1], CLASSES);
    assert_null(ingot_output(program, ingot_output_count(program)));

    const float *inputs = last_floats(region, EXAMPLE "input_0.npy", SAMPLES * INPUTS);
    const float *wanted = last_floats(region, EXAMPLE "output_0.npy", SAMPLES * CLASSES);
    Worker workers[SAMPLES];
    pthread_t threads[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        workers[i] = (Worker){program, inputs + i * INPUTS, {0}};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < SAMPLES; i++) {
        pthread_join(threads[i], NULL);
        for (int c = 0; c < CLASSES; c++)
            assert_float_equal(workers[i].output[c], wanted[i * CLASSES + c], 1e-4);
    }
    ingot_program_free(program);
    ingot_model_free(model);
}

/* The names and the outputs, for an input of any kind whose every byte is 61. */
static Bytes outcome(Region *region, const ingot_program *program) {
    Text text = text_new(region);
    const void **inputs = NEW_ARRAY(region, const void *, ingot_input_count(program));
    void **outputs = NEW_ARRAY(region, void *, ingot_output_count(program));
    const ingot_tensor *tensor;
    for (int i = 0; (tensor = ingot_input(program, i)); i++) {
        inputs[i] = memset(region_alloc(region, tensor->bytes, 1), 61, tensor->bytes);
        text_add(&text, tensor->name);
    }
    for (int i = 0; (tensor = ingot_output(program, i)); i++)
        outputs[i] = region_alloc(region, tensor->bytes, 1);
    ingot_machine *machine = ingot_machine_new(program, NULL);
    ingot_invoke(machine, inputs, outputs);
    ingot_machine_free(machine);
    for (int i = 0; (tensor = ingot_output(program, i)); i++) {
        text_add(&text, tensor->name);
        text_append(&text, outputs[i], tensor->bytes);
    }
    return (Bytes){(const uint8_t *)text.data, text.length};
}

/* Returns the model's path in the copy. */
static const char *copy_case(Region *region, const char *path) {
    const char *from = path_folder(region, path), *folder = scratch_folder(region);
    Error error = {0};
    Strings names;
    assert_true(folder_list(region, from, &names, &error));
    for (int i = 0; i < names.count; i++) {
        Bytes file = contents(region, path_join(region, from, names.items[i]));
        assert_true(files_write(region, folder, &(OutputFile){names.items[i], file.data, file.size},
                                1, &error));
    }
    return path_join(region, folder, path_name(region, path));
}

static Bytes outcome_of_model(Region *region, ingot_model *model) {
    assert_non_null(model);
    ingot_program *program = ingot_compile(model, NULL, NULL);
    assert_non_null(program);
    Bytes result = outcome(region, program);
    ingot_program_free(program);
    ingot_model_free(model);
    return result;
}

static void a_loaded_model_does_not_need_its_files(void **state) {
    static const char *const paths[] = {(EXAMPLE "model.tflite"),
                                        "cases/tflite/ds-resnet-int8/model.tflite",
                                        "cases/tflite/gru-while-loop/model.tflite",
                                        "cases/tfjs/gen-conv1d-birnn-uint16/model.json",
                                        "cases/onnx/quantized-cnn/model.onnx",
                                        "cases/keras/crnn-keras3/model.keras"};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        const char *copy = copy_case(*state, paths[i]), *folder = path_folder(*state, copy);
        ingot_model *model = (i % 2 ? ingot_load_mapped : ingot_load)(copy, NULL, NULL);
        Strings names;
        assert_true(folder_list(*state, folder, &names, &(Error){0}));
        for (int k = 0; k < names.count; k++)
            assert_int_equal(truncate(path_join(*state, folder, names.items[k]), 0), 0);
        Bytes got = outcome_of_model(*state, model),
              wanted = outcome_of_model(*state, ingot_load(paths[i], NULL, NULL));
        assert_int_equal(got.size, wanted.size);
        assert_memory_equal(got.data, wanted.data, wanted.size);
    }
}

static void a_result_writes_nothing_until_it_is_saved(void **state) {
    const char *folder = scratch_folder(*state);
    ingot_options *options = ingot_options_new(NULL);
    assert_true(ingot_options_set(options, "output", folder, NULL));
    ingot_model *model = ingot_load(EXAMPLE "model.tflite", NULL, NULL);
    ingot_result *result = ingot_generate(model, options, NULL);
    ingot_model_free(model);
    ingot_options_free(options);
    ingot_file file;
    assert_false(ingot_result_file(result, 2, &file));
    assert_true(ingot_result_file(result, 1, &file));
    assert_string_equal(file.path, path_join(*state, folder, "network.c"));
    assert_false(path_exists(file.path));
    assert_true(ingot_result_save(result, NULL));
    assert_memory_equal(contents(*state, file.path).data, file.data, file.size);
    assert_non_null(strstr(ingot_result_json(result), "\"macc\": 957040"));
    ingot_result_free(result);
}

static void a_forked_child_can_use_a_machine_with_threads(void **state) {
    ingot_options *options = ingot_options_new(NULL);
    assert_true(ingot_options_set(options, "threads", "2", NULL));
    ingot_model *model = ingot_load(EXAMPLE "model.tflite", NULL, NULL);
    ingot_program *program = ingot_compile(model, options, NULL);
    ingot_machine *machine = ingot_machine_new(program, NULL);
    const void *input = last_floats(*state, EXAMPLE "input_0.npy", INPUTS);
    float before[CLASSES], after[CLASSES];
    ingot_invoke(machine, &input, (void *[]){before});
    pid_t child = fork();
    if (!child) alarm(20);
    ingot_invoke(machine, &input, (void *[]){after});
    ingot_machine_free(machine);
    if (!child) _exit(before[0] != after[0] || before[2] != after[2]);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    ingot_program_free(program);
    ingot_model_free(model);
    ingot_options_free(options);
}

static const char *validation_in_locale(Region *region, const char *locale) {
    assert_non_null(setlocale(LC_NUMERIC, locale));
    ingot_options *options = ingot_options_new(NULL);
    assert_true(ingot_options_set(options, "tolerance", "0.01", NULL));
    assert_true(ingot_options_set(options, "workspace", "unsaved", NULL));
    ingot_model *model = ingot_load(EXAMPLE "model.tflite", NULL, NULL);
    ingot_result *result = ingot_validate(model, options, NULL);
    Text all = text_new(region);
    text_format(&all, "%.1f %s", 0.5, ingot_result_text(result));
    ingot_file file;
    for (int i = 0; ingot_result_file(result, i, &file); i++)
        if (strstr(file.path, ".csv")) text_append(&all, file.data, file.size);
    ingot_result_free(result);
    ingot_model_free(model);
    ingot_options_free(options);
    return all.data;
}

static void a_decimal_comma_stays_the_applications_own(void **state) {
    const char *folder = scratch_folder(*state);
    const char *const make[] = {"localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./comma", NULL};
    assert_int_equal(process_run(*state, make, folder, 60).end, PROCESS_SUCCEEDED);
    setenv("LOCPATH", folder, 1);
    const char *german = validation_in_locale(*state, "comma"),
               *plain = validation_in_locale(*state, "C");
    assert_memory_equal(german, "0,5", 3);
    assert_string_equal(german + 3, plain + 3);
}

static void a_bad_value_leaves_the_old_one(void **state) {
    (void)state;
    ingot_error error;
    ingot_options *options = ingot_options_new(&error);
    assert_true(ingot_options_set(options, "target", "generic", &error));
    assert_true(ingot_options_set(options, "target", "rp2040", &error));
    assert_false(ingot_options_set(options, "target", "z80", &error));
    assert_string_equal(ingot_options_get(options, "target"), "rp2040");
    assert_false(ingot_options_set(options, "speed", "11", &error));
    assert_string_equal(error.message, "unknown option 'speed'");
    assert_null(ingot_load_memory("", 0, options, &error));
    ingot_options_free(options);
}

static void no_two_flags_share_a_spelling(void **state) {
    ingot_flag a, b;
    for (int i = 0; ingot_flag_at(NULL, i, &a); i++)
        for (int j = 0; ingot_flag_at(NULL, j, &b); j++) {
            const char *others = region_format(*state, " %s %s ", b.name, b.aliases);
            char *own = region_format(*state, "%s %s", a.name, a.aliases), *rest;
            for (char *word = strtok_r(own, " ", &rest); i != j && word;
                 word = strtok_r(NULL, " ", &rest))
                if (strstr(others, region_format(*state, " %s ", word)))
                    fail_msg("%s is both --%s and --%s", word, a.name, b.name);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(threads_share_a_program_loaded_from_memory),
                                       TEST(a_loaded_model_does_not_need_its_files),
                                       TEST(a_result_writes_nothing_until_it_is_saved),
                                       TEST(a_forked_child_can_use_a_machine_with_threads),
                                       TEST(a_decimal_comma_stays_the_applications_own),
                                       TEST(a_bad_value_leaves_the_old_one),
                                       TEST(no_two_flags_share_a_spelling)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
