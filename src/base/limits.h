/* What a program may ask of the host. A few bytes of a file can stand for a great deal, since
 * tables share children. docs/safety.md has the same numbers. */
#pragma once

enum {
    /* In each method. */
    MAX_VALUES = 1 << 20, /* and in each blob */
    MAX_OPERATORS = 1 << 18,
    MAX_NODES = 400000,
    MAX_NESTING = 64,
    MAX_STAGES = 1 << 12,
    MAX_REPEATS = 1 << 17,        /* of one dispatch, as for the steps of a recurrence */
    MAX_TURNS_OF_WHILE = 1 << 16, /* each time that it is entered */

    /* In all methods together. Memory is counted beyond the size of the files. */
    MAX_IMPORT_WORK = 1 << 23,
    MAX_TABLE_MEBIBYTES = 72,
    MAX_GRAPH_MEBIBYTES = 152,

    MAX_PLAN_MEBIBYTES = 512, /* for the tasks of one plan, and again for its dispatches */
    MAX_LINEAGE_MEBIBYTES = 192,
    MAX_REFERENCE_MEBIBYTES = 64, /* beyond its tensors */
};
