/* What .pte and .ptd files share: a FlatBuffer, then segments of bytes, some of them named. */
#pragma once

#include "base/table.h"
#include "format/source.h"
#include "format/values.h"

typedef struct Container {
    uint64_t file; /* which of the program's files this is */
    const Source *source;
    FlatBuffer buffer;
    FlatTable root;
    uint64_t segment_base;
    FlatVector segments;
} Container;

/* Each checks that the file is whole, and adds its named data to `named`: key to FileRange. */
bool container_open_pte(Container *container, const Source *source, Table *named, Arena *arena,
                        Error *error);
bool container_open_ptd(Container *container, uint64_t file, const Source *source, Table *named,
                        Arena *arena, Error *error);

FileRange container_segment(const Container *container, uint64_t index);

/* Gives a tensor the named data, or else notes the key as missing. `key` must outlive it. */
bool attach_named_data(FileTensor *tensor, const Table *named, const char *key, Error *error);
