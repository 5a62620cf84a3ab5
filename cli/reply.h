/* One reply of a language model: its text as it comes, then a report. */
#pragma once

#include "options.h"
#include "pteron_generate.h"
#include "pteron_tokenizer.h"
#include "sampling_defaults.h"

typedef struct Speaker {
    const Options *options;
    Sampling sampling;
    pteron_tokenizer *tokenizer;
    pteron_generator *generator;
    const char *device_name;
} Speaker;

static inline bool speaker_encodes_prompts(const Speaker *speaker) {
    return pteron_generator_info(speaker->generator)->encodes_prompts;
}

/* In a chat, `end_of_turn` is a token that stops the reply too; otherwise it is NULL. The text is
 * appended to `said`. A failure is told on stderr. One with PTERON_ERROR_ARGUMENT is a refused
 * prompt, which changes nothing. */
pteron_status speak(const Speaker *speaker, const pteron_tokens *prompt, const int32_t *end_of_turn,
                    Bytes *said);
