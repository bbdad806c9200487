#ifdef __aarch64__
#define VECTOR_LANES 4
#define BUILD build_neon_dot
#include "backend/vector/build_body.h"
#endif
