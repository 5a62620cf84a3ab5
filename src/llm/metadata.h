/* The numbers that a language model's file states, each through a method that returns them. */
#pragma once

#include "runtime/run.h"

typedef LIST(int32_t) Integers;

/* A list is empty if the file does not say. */
typedef struct Metadata {
    Integers context_length;
    Integers sequence_length;
    Integers begin_token;
    Integers stop_tokens;
    Integers start_tokens; /* of a decoder that follows an encoder */

    size_t methods_read;
    Run run;
} Metadata;

/* Resumable. */
bool read_metadata(Metadata *metadata, pteron_session *session, Arena *arena, Error *error);
