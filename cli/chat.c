#include "chat.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chat_prompt.h"
#include "terminal.h"

typedef struct Chat {
    const Speaker *speaker;
    const ChatStyle *style;
    Conversation conversation;
    pteron_tokens prompt;
    bool over;
    bool failed;
} Chat;

static Bytes *add_message(Conversation *conversation, const char *text, size_t size) {
    conversation->messages =
        reallocate(conversation->messages, (conversation->count + 1) * sizeof(Bytes));
    Bytes *message = &conversation->messages[conversation->count++];
    *message = (Bytes){0};
    bytes_append(message, text, size);
    return message;
}

static void keep_messages(Conversation *conversation, size_t count) {
    while (conversation->count > count) {
        free(conversation->messages[--conversation->count].data);
    }
}

static void answer(Chat *chat, const char *message, size_t size) {
    const Speaker *speaker = chat->speaker;
    Conversation *conversation = &chat->conversation;
    size_t kept = conversation->count;
    add_message(conversation, message, size);
    pteron_status status = PTERON_ERROR_ARGUMENT;
    if (chat_encode(speaker->tokenizer, chat->style, conversation, &chat->prompt)) {
        Bytes *said = add_message(conversation, "", 0);
        status = speak(speaker, &chat->prompt, &chat->style->end_of_turn, said);
        if (status == PTERON_OK || said->size) kept = conversation->count;
    }
    keep_messages(conversation, kept);

    pteron_finish finish = pteron_generator_report(speaker->generator)->finish;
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

bool chat_hold(const Speaker *speaker, const ChatStyle *style) {
    Chat chat = {speaker, style, {speaker->options->system}};
    const char *first = speaker->options->prompt;
    if (first) answer(&chat, first, strlen(first));

    Bytes line = {0};
    while (!chat.over && read_message(&line)) {
        if (line.size > 0) answer(&chat, line.data, line.size);
    }
    bool read = !ferror(stdin) || FAIL("cannot read stdin: %s", strerror(errno));
    free(line.data);
    keep_messages(&chat.conversation, 0);
    free(chat.conversation.messages);
    pteron_tokens_release(&chat.prompt);
    return read && !chat.failed;
}
