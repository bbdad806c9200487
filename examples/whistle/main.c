/* Listens to 16-bit PCM on standard input. On a board, the hops come from the microphone's DMA. */
#include "whistle.h"

#include <stdalign.h>
#include <stdio.h>

alignas(WHISTLE_ARENA_ALIGN) static unsigned char arena[WHISTLE_ARENA_BYTES];
static const char *const labels[] = WHISTLE_OUTPUT_0_LABELS;

int main(void) {
    whistle_reset(arena);
    int wait = WHISTLE_OUTPUT_0_VALID_AFTER;
    while (fread(whistle_input_0(arena), WHISTLE_INPUT_0_BYTES, 1, stdin) == 1) {
        whistle_run(arena);
        if (--wait) continue;
        wait = WHISTLE_OUTPUT_0_PERIOD;
        const float *scores = whistle_output_0(arena);
        int best = 0;
        for (int i = 1; i < WHISTLE_OUTPUT_0_COUNT; i++)
            if (scores[i] > scores[best]) best = i;
        puts(labels[best]);
    }
    return 0;
}
