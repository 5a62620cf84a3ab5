/* A lineage file, decoded. It holds facts of the export; lineage.c draws the conclusions. */
#pragma once

#include "format/source.h"
#include "pteron_debug.h"

#define ARRAY(Type)     \
    struct {            \
        Type *items;    \
        uint32_t count; \
    }

typedef ARRAY(uint32_t) Numbers;

typedef enum NodeRole {
    ROLE_COMPUTE,
    ROLE_RESHAPE, /* it has the elements of its first input, in the same order */
    ROLE_QUANTIZATION,
    ROLE_COUNT,
} NodeRole;

/* An identifier stands for a node of any graph of the export, whether or not that was recorded. */
typedef struct FxNode {
    pteron_graph_node info; /* with no operators, and a handle only in an edge graph */
    NodeRole role;
    uint32_t item; /* for a getitem, one more than the result that it takes; otherwise 0 */
    ARRAY(const char *) results; /* types, such as "float32[1,?,4]"; none if it gives no tensor */
    Numbers inputs;              /* earlier nodes */
    Numbers chain;    /* identifiers: its own, then those that it was traced from, newest first */
    Numbers absorbed; /* identifiers of nodes that were folded into one of those */
} FxNode;

typedef struct FxGraph {
    const char *name;
    const char *fingerprint; /* of its nodes' names */
    ARRAY(FxNode) nodes;
} FxGraph;

typedef struct RecordedOperator {
    pteron_operator_id id;
    const char *name;
    Numbers cover;         /* the edge nodes whose work it does */
    Numbers values;        /* for each result, one more than the edge node that it equals; or 0 */
    bool is_channels_last; /* its results are [B, H, W, C], where those nodes are [B, C, H, W] */
} RecordedOperator;

typedef struct RecordedMethod {
    const char *name;
    ARRAY(FxGraph) graphs; /* the edge graph, then those that were named */
    ARRAY(RecordedOperator) operators;
} RecordedMethod;

typedef struct SourceFile {
    const char *path;
    const char *text;
} SourceFile;

typedef struct LineageFile {
    uint32_t identifier_count;
    ARRAY(SourceFile) files;
    ARRAY(pteron_source_line) lines;
    ARRAY(RecordedMethod) methods;
} LineageFile;

/* Fails unless the lineage is whole, and was recorded for the program with this digest. */
bool lineage_file_read(const pteron_source *from, const char *program_digest, Arena *arena,
                       LineageFile *out_file, Error *error);
