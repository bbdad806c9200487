#define VECTOR_LANES 16
#define BUILD build_avx512_vnni
#include "backend/vector/build_body.h"
