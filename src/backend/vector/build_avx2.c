#define VECTOR_LANES 8
#define BUILD build_avx2
#include "backend/vector/build_body.h"
