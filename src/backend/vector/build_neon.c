#define VECTOR_LANES 4
#define BUILD build_neon
#include "backend/vector/build_body.h"
