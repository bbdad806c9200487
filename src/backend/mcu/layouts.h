/* The layouts of the convolutions' parameters. */
#pragma once

#include "ops/call.h"
#include "runtime/mcu/lines.h"
#include "runtime/mcu/strips.h"

DEFINE_LAYOUT(McuFilters, MCU_FILTERS_FIELDS)
DEFINE_LAYOUT(Gathering, GATHERING_FIELDS)
DEFINE_LAYOUT(Strips, STRIPS_FIELDS)
DEFINE_LAYOUT(Lines, LINES_FIELDS)
