/* Takes files as far through the public API as they will go. */
#pragma once

#include "parts.h"

/* Aborts unless the call succeeded, or failed with a sentence that does not blame the GPU. */
bool succeeded(pteron_status status, const pteron_error *error);

/* One of the idle GPUs. They stay open, so that each shader is written only once. */
pteron_device *device_for(uint32_t dice);

/* The parts are a .pte and its .ptd files. Runs each method at its bounds, and at other sizes. */
int fuzz_program(const uint8_t *input, size_t size);
/* The parts are a .pte, its lineage and a reference. */
int fuzz_debugging(const uint8_t *input, size_t size);
