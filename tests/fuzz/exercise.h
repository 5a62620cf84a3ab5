/* Takes files as far through the public API as they will go. */
#pragma once

#include "faults.h"
#include "parts.h"

/* Aborts unless the call succeeded, or failed with a sentence that does not blame the GPU. */
bool succeeded(pteron_status status, const pteron_error *error);

/* Calls a public function, adding the error that is its last argument. The call is made again after
 * each failure that faults.h injects. */
#define SUCCEEDS(function, ...)                     \
    __extension__({                                 \
        pteron_error error;                         \
        pteron_status status;                       \
        do {                                        \
            faults_arm();                           \
            status = function(__VA_ARGS__, &error); \
        } while (faults_struck(status, &error));    \
        succeeded(status, &error);                  \
    })

/* The parts are a .pte and its .ptd files. NULL if they are refused. */
pteron_model *load(const Parts *parts);

/* Loads the parts, and runs each method at its bounds, and at other sizes. */
int fuzz_program(const uint8_t *input, size_t size);
/* The parts are a .pte, its lineage and a reference. */
int fuzz_debugging(const uint8_t *input, size_t size);
