/* A command is one file that defines one of these, and a row of the table in main.c. */
#pragma once

#include "options.h"

typedef enum ExitStatus {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_WRONG_USAGE = 2,
} ExitStatus;

static inline ExitStatus status_of(bool ok) {
    return ok ? STATUS_DONE : STATUS_FAILED;
}

typedef struct Command {
    const char *name;
    const char *summary;
    const char *description; /* for its --help, in lines of up to 80 columns */
    Syntax syntax;
    bool (*check_usage)(const Options *options); /* what the syntax cannot say; can be NULL */
    ExitStatus (*execute)(const Options *options);
} Command;

extern const Command RUN_COMMAND;
extern const Command GENERATE_COMMAND;
extern const Command INSPECT_COMMAND;
extern const Command BENCH_COMMAND;
extern const Command CERTIFY_COMMAND;
extern const Command PROFILE_COMMAND;
extern const Command COMPARE_COMMAND;
extern const Command DEVICES_COMMAND;
