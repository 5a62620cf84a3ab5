/* A conversation, in the form that the model was tuned on. */
#pragma once

#include "reply.h"

typedef struct ChatForm ChatForm;

/* The form whose special tokens the tokenizer has. NULL, having said so, if there is none. */
const ChatForm *chat_find_form(const Speaker *speaker);

/* Answers --prompt and then each line of stdin. A refused message is left out and the chat goes on,
 * but the result is then false. */
bool chat_hold(const Speaker *speaker, const ChatForm *form);
