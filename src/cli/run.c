#include "cli.h"

const Command command_run = {
    .name = "run",
    .synopsis = "MODEL -i FILE... [flags]",
    .summary = "run samples on this machine",
    .details = "Runs the samples in order, with state carried over, and prints the top classes or "
               "a summary of each output. With -o, writes output K as output_K.npy.",
    .example = "mobilenet.tflite -i photo.jpg --input-range -1,1",
    .required = "input",
    .on_model = ingot_run,
};
