#include "backend/vector/peak.h"

#include "backend/vector/vector.h"
#include "os/system.h"

enum { ROUNDS = 24, STEPS = 20000 };

double host_peak_macs(const Target *target, Type type) {
    const Build *build = native_build(target);
    if (!build) return 0;
    int per_lane = type != TYPE_I8 ? 1 : build->dot_widens ? 2 : 4;
    double best = 0, macs = (double)STEPS * PEAK_SUMS * build->lanes * per_lane;
    for (int round = 0; round < ROUNDS; round++) {
        double start = clock_seconds();
        build->multiply(STEPS, type == TYPE_I8);
        double rate = macs / (clock_seconds() - start);
        best = MAX(best, rate);
    }
    return best;
}
