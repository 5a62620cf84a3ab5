#include "chat.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "terminal.h"

/* A turn is: turn_start role role_end gap message turn_end separator. */
struct ChatForm {
    const char *chat_start; /* these four are special tokens, or NULL */
    const char *turn_start;
    const char *role_end;
    const char *turn_end;
    const char *gap;
    const char *separator;
};

static const ChatForm FORMS[] = {
    {
        .turn_start = "<|im_start|>",
        .gap = "\n",
        .turn_end = "<|im_end|>",
        .separator = "\n",
    },
    {
        .chat_start = "<|begin_of_text|>",
        .turn_start = "<|start_header_id|>",
        .role_end = "<|end_header_id|>",
        .gap = "\n\n",
        .turn_end = "<|eot_id|>",
        .separator = "",
    },
};

typedef struct Chat {
    const Speaker *speaker;
    const ChatForm *form;
    int32_t end_of_turn;
    pteron_tokens prompt;
    Bytes text; /* since the prompt's last special token; tokens can span its parts */
    bool over;
    bool failed;
} Chat;

static bool has_form(const pteron_tokenizer *tokenizer, const ChatForm *form) {
    const char *tokens[] = {form->chat_start, form->turn_start, form->role_end, form->turn_end};
    for (size_t i = 0; i < ARRAY_LENGTH(tokens); i++) {
        if (tokens[i] && pteron_tokenizer_find_special(tokenizer, tokens[i]) < 0) return false;
    }
    return true;
}

const ChatForm *chat_find_form(const Speaker *speaker) {
    for (size_t i = 0; i < ARRAY_LENGTH(FORMS); i++) {
        if (has_form(speaker->tokenizer, &FORMS[i])) return &FORMS[i];
    }
    note("%s has neither ChatML's special tokens nor Llama 3's; leave out --chat, and write "
         "--prompt in the model's own form",
         speaker->options->tokenizer);
    return NULL;
}

static bool encode(Chat *chat, const char *text, size_t size, bool parse_special) {
    pteron_encode_options options = {
        .size = sizeof options,
        .parse_special = parse_special,
        .continues = true,
    };
    pteron_error error;
    pteron_status status = pteron_tokenizer_encode(chat->speaker->tokenizer, text, size, &options,
                                                   &chat->prompt, &error);
    return succeeded(status, &error);
}

static void add_text(Chat *chat, const char *text) {
    bytes_append(&chat->text, text, strlen(text));
}

static bool flush_text(Chat *chat) {
    size_t size = chat->text.size;
    chat->text.size = 0;
    return encode(chat, chat->text.data, size, false);
}

static bool add_special(Chat *chat, const char *spelling) {
    return !spelling || (flush_text(chat) && encode(chat, spelling, strlen(spelling), true));
}

static bool open_turn(Chat *chat, const char *role) {
    if (!add_special(chat, chat->form->turn_start)) return false;
    add_text(chat, role);
    if (!add_special(chat, chat->form->role_end)) return false;
    add_text(chat, chat->form->gap);
    return true;
}

static bool close_turn(Chat *chat, bool has_end) {
    if (!has_end && !add_special(chat, chat->form->turn_end)) return false;
    add_text(chat, chat->form->separator);
    return true;
}

static bool add_turn(Chat *chat, const char *role, const char *message, size_t size) {
    if (!open_turn(chat, role)) return false;
    bytes_append(&chat->text, message, size);
    return close_turn(chat, false);
}

/* What opens the conversation, or else what the last reply lacks to be a whole turn. */
static bool add_lead_in(Chat *chat) {
    const pteron_generation_report *last = pteron_generator_report(chat->speaker->generator);
    if (last->history_tokens > 0) return close_turn(chat, last->stop_token == chat->end_of_turn);

    const char *system = chat->speaker->options->system;
    return add_special(chat, chat->form->chat_start) &&
           (!system || add_turn(chat, "system", system, strlen(system)));
}

static void answer(Chat *chat, const char *message, size_t size) {
    chat->prompt.count = 0;
    bool encoded = add_lead_in(chat) && add_turn(chat, "user", message, size) &&
                   open_turn(chat, "assistant") && flush_text(chat);
    pteron_status status =
        encoded ? speak(chat->speaker, &chat->prompt, &chat->end_of_turn) : PTERON_ERROR_ARGUMENT;

    pteron_finish finish = pteron_generator_report(chat->speaker->generator)->finish;
    bool broken = (status != PTERON_OK && status != PTERON_ERROR_ARGUMENT) || ferror(stdout);
    chat->failed |= status != PTERON_OK;
    chat->over = broken || finish == PTERON_FINISH_CONTEXT_FULL;
}

/* Reads a line, without its end. False at the end of stdin. */
static bool read_message(Bytes *line) {
    bool interactive = isatty(STDIN_FILENO);
    if (interactive) {
        fputs("> ", stderr);
        fflush(stderr);
    }
    line->size = 0;
    int next;
    while ((next = getchar()) != EOF && next != '\n') {
        bytes_append(line, &(char){(char)next}, 1);
    }
    bool ended = next == EOF && line->size == 0;
    if (ended && interactive) fputc('\n', stderr);
    while (line->size > 0 && line->data[line->size - 1] == '\r') {
        line->size--;
    }
    return !ended;
}

bool chat_hold(const Speaker *speaker, const ChatForm *form) {
    Chat chat = {
        .speaker = speaker,
        .form = form,
        .end_of_turn = pteron_tokenizer_find_special(speaker->tokenizer, form->turn_end),
    };
    const char *first = speaker->options->prompt;
    if (first) answer(&chat, first, strlen(first));

    Bytes line = {0};
    while (!chat.over && read_message(&line)) {
        if (line.size > 0) answer(&chat, line.data, line.size);
    }
    bool read = !ferror(stdin) || FAIL("cannot read stdin: %s", strerror(errno));
    free(line.data);
    free(chat.text.data);
    pteron_tokens_release(&chat.prompt);
    return read && !chat.failed;
}
