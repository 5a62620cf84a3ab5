/* From a conversation to its tokens. Only the form can spell a special token. */
#pragma once

#include "chat_form.h"

typedef struct Conversation {
    const char *system; /* or NULL */
    Bytes *messages;    /* the user's first and last, with the assistant's between */
    size_t count;
} Conversation;

/* Replaces `prompt` with the conversation, up to where the assistant speaks. */
bool chat_encode(const pteron_tokenizer *tokenizer, const ChatStyle *style,
                 const Conversation *conversation, pteron_tokens *prompt);
