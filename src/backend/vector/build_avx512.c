#define VECTOR_LANES 16
#define DOT_WIDENS 1
#define BUILD build_avx512
#include "backend/vector/build_body.h"
