#include "formats/keras/order.h"

#include "base/arithmetic.h"

/* Among calls of one depth, Keras goes by when its walk back from the outputs first meets them. */
void keras_order_calls(Region *region, Turn *outputs) {
    LIST(Turn *) stack = {0}, finished = {0};
    LIST_PUSH(region, stack, outputs);
    while (stack.count) {
        Turn *turn = stack.items[stack.count - 1];
        if (turn->visited == turn->reads.count) {
            LIST_PUSH(region, finished, turn);
            stack.count--;
            continue;
        }
        Turn *read = turn->reads.items[turn->visited++];
        if (!read->is_seen) LIST_PUSH(region, stack, read);
        read->is_seen = true;
    }
    int touches = 0;
    for (int i = finished.count - 1; i-- > 0;) {
        Turn *turn = finished.items[i];
        if (!turn->touch) turn->touch = ++touches;
        turn->time = turn->touch - (int64_t)turn->depth * finished.count;
        for (int k = 0; k < turn->reads.count; k++) {
            Turn *read = turn->reads.items[k];
            read->depth = MAX(read->depth, turn->depth + 1);
            if (!read->touch) read->touch = ++touches;
        }
    }
}
