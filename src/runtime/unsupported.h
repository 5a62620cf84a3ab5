#pragma once

#include "runtime/objects.h"

/* Makes the operators and delegates that Pteron lacks, if there are any, the program's refusal. */
bool list_unsupported(pteron_program *program, Arena *scratch);
