/* A model's folder, which stands for the .pte and the .ptd files in it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct ProgramFiles {
    const pteron_source *program;
    const pteron_source *data;
    size_t data_count;
} ProgramFiles;

/* Changes nothing unless the program is a folder. Data that the caller gave is used as it is. */
bool folder_resolve(ProgramFiles *files, Arena *arena, Error *error);
