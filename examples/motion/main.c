/* Names the activity once a second. The sensor is played by log.csv, on standard input. */
#include "motion.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

enum { AXES = 3, WINDOW = MOTION_INPUT_0_COUNT / AXES, HOP = MOTION_INPUT_0_SAMPLE_RATE };

static bool read_sensor(float frame[AXES]) {
    char line[100];
    while (fgets(line, sizeof line, stdin))
        if (sscanf(line, "%*f,%f,%f,%f", &frame[0], &frame[1], &frame[2]) == AXES) return true;
    return false;
}

int main(void) {
    alignas(MOTION_ARENA_ALIGN) static unsigned char arena[MOTION_ARENA_BYTES];
    static const char *const activities[] = MOTION_OUTPUT_0_LABELS;
    /* A run may overwrite its input, so the frames that the next window shares are kept here. */
    static float window[WINDOW][AXES];
    motion_reset(arena);
    for (int filled = 0; read_sensor(window[filled]);) {
        if (++filled < WINDOW) continue;
        memcpy(motion_input_0(arena), window, sizeof window);
        motion_run(arena);
        puts(activities[*motion_output_0(arena)]);
        filled -= HOP;
        memmove(window[0], window[HOP], (size_t)filled * sizeof window[0]);
    }
    return 0;
}
