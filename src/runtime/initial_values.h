/* What each state starts as. A model reads that once, since its file can change after the load. */
#pragma once

#include "runtime/objects.h"

bool read_initial_values(pteron_model *model, Method *method, Error *error);
/* The buffer must hold zeros. */
void write_initial_value(Gpu *gpu, const InitialValue *value, GpuBuffer *buffer);
