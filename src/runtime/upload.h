/* Moves a constant from its file to the GPU, a bounded piece at a time. */
#pragma once

#include "runtime/objects.h"

typedef struct Upload {
    FileRange range;
    DType from;
    DType to;
    GpuBuffer *buffer;
    uint64_t offset;
    bool onto_zeros; /* then pieces that are all zero need not be written */
    bool wrote;      /* set if any piece was written */
} Upload;

bool upload_constant(const pteron_model *model, Upload *upload, Error *error);
