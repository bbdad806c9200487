/* The commands, in the order of the help. */
#include "cli.h"

static ingot_result *average(const Arguments *arguments, ingot_error *error) {
    ingot_model *models[MAX_MODELS];
    int count = 0;
    while (count < arguments->model_count &&
           (models[count] = ingot_load(arguments->models[count], arguments->options, error)))
        count++;
    ingot_result *result = NULL;
    if (count == arguments->model_count)
        result =
            ingot_average((const ingot_model *const *)models, count, arguments->options, error);
    while (count) ingot_model_free(models[--count]);
    return result;
}

const Command commands[] = {
    {.name = "analyze",
     .synopsis = "MODEL [flags]",
     .summary = "layers, MACC, RAM and flash for a target",
     .details = "Compiles the model and reports its layers, its RAM and flash, the layers that set "
                "the peak of RAM, and what each -O would give. Where the topology is a file of its "
                "own, the weights may be missing.",
     .example = "kws.tflite --target cortex-m4 -O ram",
     .on_model = ingot_analyze},
    {.name = "run",
     .synopsis = "MODEL -i FILE... [flags]",
     .summary = "run samples on this machine",
     .details = "Runs the samples in order, with state carried over, and prints the top classes or "
                "a summary of each output. With -o, writes output K as output_K.npy.",
     .example = "mobilenet.tflite -i photo.jpg --input-range -1,1",
     .required = "input",
     .on_model = ingot_run},
    {.name = "generate",
     .synopsis = "MODEL [flags]",
     .summary = "write the model as NAME.c and NAME.h",
     .details =
         "Writes the model as one C file and its header, which need no library, no heap and "
         "no static data that changes. They go to the current folder unless -o names another.",
     .example = "kws.tflite --target stm32f4 --name kws -o firmware/model",
     .on_model = ingot_generate},
    {.name = "export",
     .synopsis = "MODEL -o FILE.tflite [flags]",
     .summary = "write the model as a TensorFlow Lite file",
     .details =
         "Writes a model of any format with TensorFlow Lite's builtin operators, as it is or "
         "quantised, with its labels and the names of its inputs and outputs. Images have "
         "their channels last. What TensorFlow Lite cannot express is refused.",
     .example = "net.onnx --quantize int8 --calibration x.npy --input-data-type int8 -o net.tflite",
     .required = "output",
     .on_model = ingot_export},
    {.name = "validate",
     .synopsis = "MODEL [-vi INPUTS] [-vo EXPECTED] [flags]",
     .summary = "compare the compiled model with the plain graph, and with expected results",
     .details =
         "Runs the compiled model beside the plain, unoptimised graph, on your samples or on "
         "random ones, and names the first layer that departs. Expected outputs are compared "
         "too; labels give the accuracy and a confusion matrix. The exit status is 1 if an "
         "output is outside the tolerance.",
     .example = "kws.tflite -vi x.npy -vo labels.npy --target cortex-m4 --mode target",
     .on_model = ingot_validate},
    {.name = "bench",
     .synopsis = "MODEL [flags]",
     .summary = "time an inference, in all and by layer",
     .details =
         "Times one inference on this machine, from its input to its output, without "
         "loading. For a microcontroller, builds the generated C and counts its instructions "
         "under an emulator, with its stack, flash and RAM.",
     .example = "mobilenet.tflite --threads 2 --seconds 3",
     .on_model = ingot_bench},
    {.name = "train",
     .synopsis = "MODEL (-i FILE... --targets FILE... | --data PATH) -o DIR [flags]",
     .summary = "fine-tune a Keras or TF.js model",
     .details = "Trains with the model's own loss and optimiser unless flags say otherwise, in "
                "batches of 32 by default. "
                "Writes a TF.js layers model, a Keras source's own container, and a checkpoint.",
     .example = "model.json --data photos --classes 3 --train-last 1 --epochs 5 -o tuned",
     .on_model = ingot_train},
    {.name = "average",
     .synopsis = "MODEL... -o DIR [flags]",
     .summary = "average trained copies of a model",
     .details =
         "Federated averaging of Keras or TF.js layers models: every weight becomes the mean "
         "of the copies', moving statistics included.",
     .example = "alice bob carol --counts 120,80,200 -o round-2",
     .required = "output",
     .on_arguments = average},
    {.name = "join",
     .synopsis = "ADDRESS [--task ID --data PATH -o DIR] [flags]",
     .summary = "train a common model with others, through a DISCO server",
     .details =
         "Lists a DISCO server's tasks, or takes part in one. Each round trains on your data "
         "and sends the weights, with the task's clipping and noise, and nothing else. The "
         "common model is written after every round, as a TF.js layers model.",
     .example = "https://server.example --task titanic --data passengers.csv -o trained",
     .on_address = ingot_join},
    {.name = "supported-ops",
     .synopsis = "[flags]",
     .summary = "list the operators and layers that are read",
     .details = "Lists the operators and layers that ingot reads, for each format.",
     .example = "--type onnx",
     .alone = ingot_supported_ops},
    {.name = "targets",
     .synopsis = "[flags]",
     .summary = "list the targets, with their boards and families",
     .details = "Lists what --target takes. A name that ends in * stands for any that starts so.",
     .alone = ingot_targets},
    {0},
};
