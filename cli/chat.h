/* A conversation over stdin and stdout. */
#pragma once

#include "chat_form.h"
#include "reply.h"

/* Answers --prompt and then each line of stdin. A refused message is left out and the chat goes on,
 * but the result is then false. */
bool chat_hold(const Speaker *speaker, const ChatStyle *style);
