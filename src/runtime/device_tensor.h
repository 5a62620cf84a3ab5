#pragma once

#include "runtime/run.h"

/* As run_begin and run_to_end, for a run whose options have tensors on the device. */
bool run_with_device_tensors(Run *run, uint32_t method, Error *error);
