/* The blob that ExecuTorch's XNNPACK partitioner stores for each delegate call, decoded into the
 * values and calls that every other kind of file has. */
#pragma once

#include "format/pte.h"

#define XNNPACK_BACKEND "XnnpackBackend"

/* Its arguments are its fields in the schema's order, then the lower and upper bound of its result,
 * which can be None, and then the result. */
typedef struct XnnpackNode {
    const char *name; /* such as "xnnpack::add" */
    Indices arguments;
} XnnpackNode;

/* A value that is an argument of the delegate call. */
typedef struct XnnpackPort {
    int32_t value;
    uint32_t argument;
    bool is_output;
} XnnpackPort;

typedef struct XnnpackBlob {
    FileValues values;
    LIST(XnnpackPort) ports;
    XnnpackNode *nodes;
    uint32_t node_count;
} XnnpackBlob;

bool xnnpack_decode(const Pte *pte, FileRange range, Arena *arena, XnnpackBlob *blob, Error *error);
