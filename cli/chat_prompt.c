#include "chat_prompt.h"

#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "jinja_lexer.h"
#include "terminal.h"

typedef struct Prompt {
    const ChatStyle *style;
    Bytes text;
    pteron_span *messages; /* where they lie in the text */
    size_t count;
} Prompt;

static Slice slice_of(const char *text, size_t size) {
    return (Slice){text, text + size};
}

/* As Python's str.isspace, which Jinja trims by. */
static bool is_white_space(int32_t c) {
    return (c >= 0x09 && c <= 0x0d) || (c >= 0x1c && c <= 0x20) || c == 0x85 || c == 0xa0 ||
           c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 || c == 0x2029 ||
           c == 0x202f || c == 0x205f || c == 0x3000;
}

static Slice trim(Slice text) {
    Slice kept = {text.start, text.start};
    for (const char *at = text.start; at < text.end;) {
        Character character = utf8_decode(at, (size_t)(text.end - at));
        if (!is_white_space(character.code)) {
            if (slice_is_empty(kept)) kept.start = at;
            kept.end = at + character.size;
        }
        at += character.size;
    }
    return kept;
}

static Slice drop_thoughts(Slice answer) {
    static const char END[] = "</think>";
    for (const char *at = answer.start; (size_t)(answer.end - at) >= strlen(END); at++) {
        if (memcmp(at, END, strlen(END)) != 0) continue;
        answer.start = at + strlen(END);
    }
    return answer;
}

/* What the template makes of a message. */
static Slice edit(const ChatStyle *style, Role role, Slice message, bool is_last_answer) {
    if (style->trims[role]) message = trim(message);
    if (role != ROLE_ASSISTANT || style->thoughts == THOUGHTS_KEPT) return message;
    Slice rest = drop_thoughts(message);
    if (rest.start == message.start) return message;
    if (style->thoughts == THOUGHTS_KEPT_IN_LAST) return is_last_answer ? message : trim(rest);
    while (!slice_is_empty(rest) && *rest.start == '\n') {
        rest.start++;
    }
    return rest;
}

static void add_form(Prompt *prompt, const char *text) {
    if (text) bytes_append(&prompt->text, text, strlen(text));
}

static void add_message(Prompt *prompt, Slice message) {
    size_t start = prompt->text.size;
    bytes_append(&prompt->text, message.start, (size_t)(message.end - message.start));
    prompt->messages[prompt->count++] = (pteron_span){start, prompt->text.size};
}

static void add_turn(Prompt *prompt, Role role, Slice message, const char *system) {
    const ChatStyle *style = prompt->style;
    add_form(prompt, style->form->headers[role]);
    if (role == ROLE_SYSTEM) add_form(prompt, style->preamble.data);
    if (system) {
        add_message(prompt, slice_of(system, strlen(system)));
        add_form(prompt, "\n\n");
    }
    add_message(prompt, message);
    add_form(prompt, style->form->endings[role]);
}

static void add_conversation(Prompt *prompt, const Conversation *conversation) {
    const ChatStyle *style = prompt->style;
    const char *system = conversation->system;
    if (!system && style->default_system.size) system = style->default_system.data;
    add_form(prompt, style->begin);
    if (style->system_place == SYSTEM_OWN_TURN && (system || style->preamble.size)) {
        Slice text = system ? slice_of(system, strlen(system)) : slice_of("", 0);
        add_turn(prompt, ROLE_SYSTEM, edit(style, ROLE_SYSTEM, text, false), NULL);
    }
    for (size_t i = 0; i < conversation->count; i++) {
        bool has_system =
            style->system_place == SYSTEM_IN_FIRST_MESSAGE
                ? i == 0
                : style->system_place == SYSTEM_IN_LAST_MESSAGE && i + 1 == conversation->count;
        Role role = i % 2 ? ROLE_ASSISTANT : ROLE_USER;
        Slice text = slice_of(conversation->messages[i].data, conversation->messages[i].size);
        add_turn(prompt, role, edit(style, role, text, i + 2 == conversation->count),
                 has_system ? system : NULL);
    }
    /* A space before an answer is part of its first token. */
    if (!style->form->is_plain_text) add_form(prompt, style->form->headers[ROLE_ASSISTANT]);
    add_form(prompt, style->cue.data);
}

/* Without a template, a chat opens as any text does. */
static bool needs_begin_tokens(const pteron_tokenizer *tokenizer, const ChatStyle *style) {
    return !pteron_tokenizer_describe(tokenizer)->chat_template && !style->begin;
}

bool chat_encode(const pteron_tokenizer *tokenizer, const ChatStyle *style,
                 const Conversation *conversation, pteron_tokens *prompt) {
    Prompt laid_out = {style, .messages = allocate(conversation->count + 1, sizeof(pteron_span))};
    add_conversation(&laid_out, conversation);
    pteron_encode_options options = {
        .size = sizeof options,
        .parse_special = true,
        .add_begin_tokens = needs_begin_tokens(tokenizer, style),
        .plain_spans = laid_out.messages,
        .plain_span_count = laid_out.count,
    };
    pteron_error error;
    prompt->count = 0;
    pteron_status status = pteron_tokenizer_encode(tokenizer, laid_out.text.data,
                                                   laid_out.text.size, &options, prompt, &error);
    free(laid_out.text.data);
    free(laid_out.messages);
    return succeeded(status, &error);
}
