#include "chat_form.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "terminal.h"

#define TURNS(before, after, assistant, ending)                                      \
    .headers = {before "system" after, before "user" after, before assistant after}, \
    .endings = {ending, ending, ending}, .any_header = before MARK_ROLE after

/* Mistral's releases differ in their spaces. */
#define INSTRUCTIONS(header, ending, answer, space)       \
    .headers = {"[SYSTEM_PROMPT]" space, header, answer}, \
    .endings = {"[/SYSTEM_PROMPT]", ending, "</s>"}, .begin = "<s>", .is_plain_text = true

static const ChatForm FORMS[] = {
    /* Phi-4, then ChatML, whose tokens are among Phi-4's. */
    {TURNS("<|im_start|>", "<|im_sep|>", "assistant", "<|im_end|>"), .is_guessed = true},
    {TURNS("<|im_start|>", "\n", "assistant", "<|im_end|>\n"), .is_guessed = true},
    /* Llama 3. */
    {TURNS("<|start_header_id|>", "<|end_header_id|>\n\n", "assistant", "<|eot_id|>"),
     .begin = "<|begin_of_text|>", .is_guessed = true},
    /* Gemma. */
    {TURNS("<start_of_turn>", "\n", "model", "<end_of_turn>\n"), .begin = "<bos>",
     .lacks_system = true},
    /* Phi-3, and Phi-4-mini. */
    {TURNS("<|", "|>\n", "assistant", "<|end|>\n"), .begin = "<s>"},
    {TURNS("<|", "|>", "assistant", "<|end|>")},
    /* Mistral. */
    {INSTRUCTIONS(" [INST] ", " [/INST]", " ", " ")},
    {INSTRUCTIONS("[INST] ", " [/INST]", " ", " ")},
    {INSTRUCTIONS("[INST] ", " [/INST]", "", " ")},
    {INSTRUCTIONS("[INST] ", "[/INST]", " ", " ")},
    {INSTRUCTIONS("[INST]", "[/INST]", "", "")},
};

/* Llama 3.1 and later put this in every chat's system turn. */
#define DATES "Cutting Knowledge Date: December 2023\nToday Date: "
#define DATED_PREAMBLE DATES MARK_DATE "\n\n"

/* An outline fits a form if it is made of that form's parts alone, and has the needed ones. */
typedef struct Match {
    const ChatForm *form;
    const Outline *outline;
    const char *begin;
    const char *at;
    ChatStyle *style;
    bool has_header[ROLE_COUNT];
    bool has_ending[ROLE_COUNT];
    bool has_any_header;
    bool joins_messages;
} Match;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool take(Match *m, const char *part) {
    bool is_there = part && *part && starts_with(m->at, part);
    if (is_there) m->at += strlen(part);
    return is_there;
}

static void add_date(Bytes *to, const Bytes *date) {
    char today[32];
    bool is_fixed = date->size && !strchr(date->data, *MARK_DATE);
    if (!is_fixed) strftime(today, sizeof today, "%d %b %Y", localtime(&(time_t){time(NULL)}));
    bytes_append(to, is_fixed ? date->data : today, is_fixed ? date->size : strlen(today));
}

/* Words that stand in for a missing system message are in a branch. */
static void take_system_text(Match *m, bool is_in_branch) {
    ChatStyle *style = m->style;
    if (!style->preamble.size && take(m, DATED_PREAMBLE)) {
        bytes_append(&style->preamble, DATES, strlen(DATES));
        add_date(&style->preamble, &m->outline->date);
        bytes_append(&style->preamble, "\n\n", 2);
    }
    const char *end = strstr(m->at, m->form->endings[ROLE_SYSTEM]);
    if (!end || !is_in_branch || style->default_system.size) return;
    size_t size = (size_t)(end - m->at);
    if (size > strcspn(m->at, ALL_MARKS)) return;
    bytes_append(&style->default_system, m->at, size);
    m->at = end;
}

static bool take_header(Match *m, Role role) {
    const char *start = m->at;
    const char *header = m->form->headers[role];
    bool is_blank = strcmp(header, " ") == 0; /* which only its place tells from another space */
    if ((is_blank && !starts_with(start, " " MARK_CONTENT)) || !take(m, header)) return false;
    m->has_header[role] = true;
    if (role == ROLE_SYSTEM) {
        take_system_text(m, start > m->outline->text.data && start[-1] == *MARK_BRANCH);
    }
    if (role == ROLE_ASSISTANT && !strpbrk(m->at, ALL_MARKS)) {
        bytes_append(&m->style->cue, m->at, strlen(m->at));
        m->at += strlen(m->at);
    }
    return true;
}

static bool take_part(Match *m) {
    const ChatForm *form = m->form;
    const char *start = m->at;
    for (Role role = 0; role < ROLE_COUNT; role++) {
        m->has_ending[role] |= starts_with(start, form->endings[role]);
    }
    for (Role role = 0; role < ROLE_COUNT; role++) {
        if (take(m, form->endings[role]) || take_header(m, role)) return true;
    }
    /* The begin token can be the one that starts a header, so headers come first. */
    if (take(m, form->any_header)) {
        m->has_any_header = true;
    } else if (take(m, m->begin)) {
        m->style->begin = m->begin;
    } else if (take(m, MARK_CONTENT "\n\n")) {
        m->joins_messages = true;
    }
    return m->at > start || take(m, MARK_CONTENT) || take(m, MARK_BRANCH);
}

static bool has_turn(const Match *m, Role role) {
    return m->has_ending[role] &&
           (m->has_header[role] || m->has_any_header || !*m->form->headers[role]);
}

static Thoughts find_thoughts(const char *source) {
    if (strstr(source, "'</think>')[-1].lstrip('\\n')")) return THOUGHTS_DROPPED;
    if (strstr(source, "\"</think>\")[-1] | trim") && strstr(source, "last_assistant")) {
        return THOUGHTS_KEPT_IN_LAST;
    }
    bool splits = strstr(source, "split('</think>") || strstr(source, "split(\"</think>");
    return splits ? THOUGHTS_UNKNOWN : THOUGHTS_KEPT;
}

static bool fits(const ChatForm *form, const Outline *outline, const pteron_tokenizer_info *info,
                 ChatStyle *style) {
    const char *begin = info->bos_spelling ? info->bos_spelling : form->begin;
    Match m = {form, outline, begin, outline->text.data, style};
    while (*m.at) {
        if (!take_part(&m)) return false;
    }
    if (!has_turn(&m, ROLE_USER) || !has_turn(&m, ROLE_ASSISTANT)) return false;

    const char *source = info->chat_template;
    if (m.joins_messages) {
        bool is_last = strstr(source, "loop.last");
        style->system_place = is_last ? SYSTEM_IN_LAST_MESSAGE : SYSTEM_IN_FIRST_MESSAGE;
    } else if (has_turn(&m, ROLE_SYSTEM) &&
               !(form->lacks_system && strstr(source, "raise_exception"))) {
        style->system_place = SYSTEM_OWN_TURN;
    }
    if (outline->system.size) {
        bytes_append(&style->default_system, outline->system.data, outline->system.size);
    }
    for (Role role = 0; role < ROLE_COUNT; role++) {
        style->trims[role] = outline->trims && (!form->is_plain_text || role == ROLE_ASSISTANT);
    }
    style->thoughts = find_thoughts(source);
    return style->thoughts != THOUGHTS_UNKNOWN;
}

/* The id of the first marker in `part`; -1 if it or any other is no special token. */
static int32_t find_markers(const pteron_tokenizer *tokenizer, const char *part) {
    int32_t first = -1;
    for (const char *at = part; (at = strchr(at, '<')); at++) {
        char spelling[32] = "";
        memcpy(spelling, at, strcspn(at, ">") + 1);
        int32_t id = pteron_tokenizer_find_special(tokenizer, spelling);
        if (id < 0) return -1;
        if (first < 0) first = id;
    }
    return first;
}

static bool has_markers(const pteron_tokenizer *tokenizer, const ChatForm *form) {
    return find_markers(tokenizer, form->endings[ROLE_ASSISTANT]) >= 0 &&
           (form->is_plain_text || (find_markers(tokenizer, form->headers[ROLE_USER]) >= 0 &&
                                    find_markers(tokenizer, form->headers[ROLE_ASSISTANT]) >= 0));
}

static bool recognize(const pteron_tokenizer *tokenizer, const char *path, ChatStyle *style) {
    const pteron_tokenizer_info *info = pteron_tokenizer_describe(tokenizer);
    Outline outline = outline_template(info);
    for (size_t i = 0; i < ARRAY_LENGTH(FORMS) && !style->form; i++) {
        if (fits(&FORMS[i], &outline, info, style)) {
            style->form = &FORMS[i];
        } else {
            chat_style_release(style);
        }
    }
    outline_release(&outline);
    if (!style->form) {
        return FAIL(
            "the chat template that comes with %s is none that this command knows (ChatML, "
            "Llama 3, Gemma, Phi or Mistral); chat from Python, which runs any template, or "
            "write --prompt in the model's own form",
            path);
    }
    return has_markers(tokenizer, style->form) ||
           FAIL("%s does not mark the tokens of its chat template as special, so a message could "
                "spell them; chat from Python, or give the tokenizer that came with the model",
                path);
}

static bool guess(const pteron_tokenizer *tokenizer, const char *path, ChatStyle *style) {
    for (const ChatForm *form = FORMS; form < FORMS + ARRAY_LENGTH(FORMS); form++) {
        if (!form->is_guessed || !has_markers(tokenizer, form) ||
            (form->begin && find_markers(tokenizer, form->begin) < 0)) {
            continue;
        }
        *style = (ChatStyle){form, form->begin, SYSTEM_OWN_TURN};
        return true;
    }
    return FAIL("%s comes with no chat template, and has neither ChatML's special tokens nor Llama "
                "3's; put the model's tokenizer_config.json or chat_template.jinja beside it",
                path);
}

bool chat_style_find(const pteron_tokenizer *tokenizer, const char *path, ChatStyle *out_style) {
    *out_style = (ChatStyle){0};
    bool has_template = pteron_tokenizer_describe(tokenizer)->chat_template;
    if (!(has_template ? recognize : guess)(tokenizer, path, out_style)) return false;
    out_style->end_of_turn = find_markers(tokenizer, out_style->form->endings[ROLE_ASSISTANT]);
    return true;
}

void chat_style_release(ChatStyle *style) {
    free(style->default_system.data);
    free(style->preamble.data);
    free(style->cue.data);
    *style = (ChatStyle){0};
}
