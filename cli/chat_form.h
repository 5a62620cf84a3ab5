/* The common forms of a chat, and which of them a model's template has. */
#pragma once

#include "outline.h"

typedef enum Role { ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT, ROLE_COUNT } Role;

typedef struct ChatForm {
    const char *headers[ROLE_COUNT];
    const char *endings[ROLE_COUNT];
    const char *any_header; /* with MARK_ROLE, as a template that loops over the roles has it */
    const char *begin;      /* the usual spelling of the token that opens a chat */
    bool is_guessed;        /* from the special tokens of a tokenizer that has no template */
    bool lacks_system;      /* so a template that checks the roles refuses that one */
    bool is_plain_text;     /* its headers need not be special tokens */
} ChatForm;

typedef enum SystemPlace {
    SYSTEM_NOWHERE,
    SYSTEM_OWN_TURN,
    SYSTEM_IN_FIRST_MESSAGE,
    SYSTEM_IN_LAST_MESSAGE,
} SystemPlace;

/* What becomes of an earlier answer's text up to </think>. */
typedef enum Thoughts {
    THOUGHTS_KEPT,
    THOUGHTS_DROPPED,      /* with the newlines after them */
    THOUGHTS_KEPT_IN_LAST, /* and the rest of the others is trimmed */
    THOUGHTS_UNKNOWN,
} Thoughts;

/* A form, with what one template makes of it. */
typedef struct ChatStyle {
    const ChatForm *form;
    const char *begin; /* or NULL */
    SystemPlace system_place;
    Bytes default_system;
    Bytes preamble; /* of a system turn that every chat then has */
    Bytes cue;      /* follows the header of the answer to come */
    bool trims[ROLE_COUNT];
    Thoughts thoughts;
    int32_t end_of_turn;
} ChatStyle;

/* False, having said so, if it is none that is known. Release the style either way. */
bool chat_style_find(const pteron_tokenizer *tokenizer, const char *path, ChatStyle *out_style);
void chat_style_release(ChatStyle *style);
