/* A command is one file that defines one of these, and a row of the table in main.c. */
#pragma once

#include "options.h"

typedef struct Command {
    const char *name;
    const char *summary;
    const char *description; /* for its --help, in lines of up to 80 columns */
    Syntax syntax;
    bool (*check_usage)(const Options *options); /* what the syntax cannot say; can be NULL */
    bool (*execute)(const Options *options);
} Command;

extern const Command RUN_COMMAND;
extern const Command GENERATE_COMMAND;
extern const Command INSPECT_COMMAND;
extern const Command BENCH_COMMAND;
extern const Command CERTIFY_COMMAND;
extern const Command PROFILE_COMMAND;
extern const Command COMPARE_COMMAND;
extern const Command DEVICES_COMMAND;
