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
    RECORD_KIND_COUNT
} RecordKind;

typedef struct Record {
    RecordKind kind;
    FileValues tokens;
} Record;

struct Records {
    LIST(Record) list;
};

/* Takes the methods that hold signatures out of the program, and gives each to its owner. */
bool attach_signatures(Pte *pte, Error *error);
