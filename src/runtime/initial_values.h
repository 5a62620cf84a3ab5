/* What each state starts as. A model reads that once, since its file can change after the load. */
#pragma once

#include "runtime/objects.h"

bool keep_initial_piece(InitialValue *value, Piece piece, Arena *arena);
/* The buffer must hold zeros. */
void write_initial_value(Gpu *gpu, const InitialValue *value, GpuBuffer *buffer);
