/* The first program to put on a new board: it runs the generated self-test, which shows that the
 * model gives the right answer there, and times each layer on the way. See the Makefile. */
#include "board.h"
#include "hooks.h"
#include "net.h"

#include <stdalign.h>

alignas(NET_ARENA_ALIGN) static unsigned char arena[NET_ARENA_BYTES];
static const char *const layer_names[NET_LAYER_COUNT] = NET_LAYERS;
static uint32_t ticks[NET_LAYER_COUNT];

/* A layer may run in several bands, so its times add up. */
void layer_begin(int layer) {
    ticks[layer] -= board_clock();
}

void layer_end(int layer) {
    ticks[layer] += board_clock();
}

static void print_time(uint32_t time, const char *name) {
    char digits[] = "          ";
    for (int i = sizeof digits - 2; i >= 0 && time; i--, time /= 10)
        digits[i] = (char)('0' + time % 10);
    board_print(digits);
    board_print(" ticks  ");
    board_print(name);
    board_print("\r\n");
}

int main(void) {
    const bool right = net_self_test(arena);
    uint32_t total = 0;
    for (int layer = 0; layer < NET_LAYER_COUNT; layer++) {
        if (ticks[layer]) print_time(ticks[layer], layer_names[layer]);
        total += ticks[layer];
    }
    print_time(total, "in all");
    board_print(right ? "self-test passed\r\n" : "SELF-TEST FAILED\r\n");
    return !right;
}
