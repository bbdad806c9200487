#pragma once

#include "formats/import.h"

extern const Format format_coreml;
