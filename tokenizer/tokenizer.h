/* What a tokenizer is, whichever file it came from. */
#pragma once

#include <stdatomic.h>

#include "bpe.h"
#include "step.h"
#include "unigram.h"

struct pteron_tokenizer {
    atomic_size_t references;
    Arena arena;
    pteron_tokenizer_info info;
    Steps steps;
    Pattern *unknown_characters; /* NULL if the steps need not know any */
    AddedTokens added_before_normalizing;
    AddedTokens added_after_normalizing;
    AddedTokens specials; /* from both of those, as the file spells them */
    LIST(int32_t) stop_tokens;
    Vocabulary vocabulary;
    const Unigram *unigram; /* NULL if the model is BPE */
    Bpe bpe;
    Table special_by_spelling; /* to a Token */
    size_t leading_spaces;     /* that encoding puts before a text, and decoding takes away */
};

/* Gives the token's id its text, and copies its spelling. It is not yet searched for. */
bool tokenizer_name_added(pteron_tokenizer *tokenizer, AddedToken *token);

bool tokenizer_read_json(pteron_tokenizer *tokenizer, Span file, Error *error);
/* `folder` is empty, or ends in a separator. */
bool tokenizer_read_config(pteron_tokenizer *tokenizer, Span folder, Error *error);

bool looks_like_tiktoken(Span file);
bool tokenizer_read_tiktoken(pteron_tokenizer *tokenizer, Span file, Error *error);
