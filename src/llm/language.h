/* What makes a model a language model, and what its file says about it. */
#pragma once

#include "llm/caches.h"
#include "llm/encoder.h"
#include "llm/metadata.h"
#include "pteron_generate.h"

typedef struct Language {
    Entry prefill;   /* for many tokens at a time */
    Entry decode;    /* for one; it can be the same method */
    Entry embedding; /* goes before either, if it has a graph */
    Encoder encoder;
    CacheLimits limits;
    pteron_language_info info;
} Language;

/* The first sets all but `info`, and the second that. */
bool find_language_methods(const pteron_session *session, Language *out_language, Error *error);
bool describe_language(Language *language, const Metadata *metadata, pteron_session *session,
                       Error *error);
/* Checks that the tokenizer of the options fits, and takes its stop tokens if the file has none. */
bool adopt_tokenizer(pteron_language_info *info, const pteron_generator_options *options,
                     Arena *arena, Error *error);
