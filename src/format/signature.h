/* What pteron.export says of a method's inputs, and what its model asserts. It travels as a
 * constant method, whose values are records of tokens: docs/shapes.md has the format. */
#pragma once

#include "format/pte.h"

typedef enum RecordKind {
    RECORD_STRING,
    RECORD_INTEGER,
    RECORD_AXIS,
    RECORD_REQUIRE,
    RECORD_ASSERT,
    RECORD_ASSERT_ALL,
    RECORD_INPUT_NAME,
    RECORD_OUTPUT_NAME,
    RECORD_KIND_COUNT
} RecordKind;

typedef struct Record {
    RecordKind kind;
    FileValues tokens;
} Record;

struct Records {
    LIST(Record) list;
};

/* One for each input or output, as `kind` says; NULL where it has none, or if memory ran out. */
const char **signature_names(const PteMethod *method, RecordKind kind, Arena *arena);

/* Takes the methods that hold signatures out of the program, and gives each to its owner. */
bool attach_signatures(Pte *pte, Error *error);
