/* The microcontrollers' methods for layers whose weights are narrower than their arithmetic. */
#pragma once

#include "backend/method.h"

extern const Method coded_methods[];
