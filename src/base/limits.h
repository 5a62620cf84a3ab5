/* What a program may ask of the host. A few bytes of a file can stand for a great deal, since
 * tables share children and loops unroll. docs/safety.md has the same numbers. */
#pragma once

enum {
    /* In each method. */
    MAX_VALUES = 1 << 20, /* and in each blob */
    MAX_OPERATORS = 1 << 18,
    MAX_NODES = 400000,
    MAX_STEPS_UNROLLED = 1 << 20,
    MAX_NESTING = 64,
    MAX_READS = 1 << 12,

    /* In all methods together. Memory is counted beyond the size of the files. */
    MAX_IMPORT_WORK = 1 << 23,
    MAX_TABLE_MEBIBYTES = 72,
    MAX_GRAPH_MEBIBYTES = 152,

    MAX_LINEAGE_MEBIBYTES = 192,
};
