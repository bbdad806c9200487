/* How firmware uses a generated network: give it an arena, fill the input, run, read the output.
 * Here the images come from a file, and the scores are compared with TensorFlow Lite's.
 *
 *     ingot generate model.tflite --name net -o .
 *     cc -O2 main.c net.c -lm -o classify
 *     ./classify input_0.npy output_0.npy
 */
#include "net.h"

#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

#define TOLERANCE 1e-4f

static const char *const classes[NET_OUTPUT_0_COUNT] = {"t-shirt", "pullover", "dress"};

/* All the memory that the network needs, but for a little stack. */
alignas(NET_ARENA_ALIGN) static unsigned char arena[NET_ARENA_BYTES];

/* Opens a .npy file at its first value. Bytes 8 and 9 give the length of the rest of the header. */
static FILE *open_array(const char *path) {
    unsigned char start[10];
    FILE *file = fopen(path, "rb");
    if (!file || fread(start, sizeof start, 1, file) != 1 ||
        fseek(file, start[8] | start[9] << 8, SEEK_CUR) != 0) {
        fprintf(stderr, "cannot read %s\n", path);
        exit(1);
    }
    return file;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s IMAGES.npy EXPECTED.npy\n", argv[0]);
        return 2;
    }
    FILE *images = open_array(argv[1]), *answers = open_array(argv[2]);
    float expected[NET_OUTPUT_0_COUNT];
    int count = 0, right = 0;

    net_reset(arena);
    while (fread(net_input_0(arena), NET_INPUT_0_BYTES, 1, images) == 1) {
        net_run(arena);
        const float *scores = net_output_0(arena);

        int best = 0, same = fread(expected, sizeof expected, 1, answers) == 1;
        for (int i = 0; i < NET_OUTPUT_0_COUNT; i++) {
            if (scores[i] > scores[best]) best = i;
            same = same && fabsf(scores[i] - expected[i]) <= TOLERANCE;
        }
        printf("image %d: %-8s %.4f  %s\n", count++, classes[best], (double)scores[best],
               same ? "as expected" : "DIFFERS");
        right += same;
    }
    fclose(images);
    fclose(answers);
    printf("%d of %d within %g of the expected scores, in %zu bytes of RAM\n", right, count,
           (double)TOLERANCE, sizeof arena);
    return count > 0 && right == count ? 0 : 1;
}
