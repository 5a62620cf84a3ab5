#include "kernels/template.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORD = 32, MAX_WORDS = 28, MAX_NAMES = 96 };

typedef struct Word {
    char chars[MAX_WORD];
} Word;

typedef struct Line {
    Word words[MAX_WORDS];
    int count;
} Line;

typedef struct Expansion {
    Text *out;
    Error *error;
    Word names[MAX_NAMES];
    Word values[MAX_NAMES];
    int count;
} Expansion;

static const char *expand_block(Expansion *e, const char *text, bool is_live);

static bool is(const Word *word, const char *chars) {
    return strcmp(word->chars, chars) == 0;
}

static Word word_of(const char *chars, size_t length) {
    Word word;
    (void)snprintf(word.chars, sizeof word.chars, "%.*s", (int)length, chars);
    return word;
}

static void complain(Expansion *e, const char *problem, const Word *word) {
    error_set(e->error, PTERON_ERROR_UNSUPPORTED,
              "a shader %s '%s'; report this as a bug in Pteron", problem, word->chars);
}

static void define(Expansion *e, Word name, Word value) {
    if (e->count == MAX_NAMES) {
        complain(e, "has no room for the name", &name);
        return;
    }
    e->names[e->count] = name;
    e->values[e->count++] = value;
}

static const Word *look_up(const Expansion *e, const Word *name) {
    for (int i = e->count; i-- > 0;)
        if (is(&e->names[i], name->chars)) return &e->values[i];
    return NULL;
}

static void substitute(Expansion *e, const char *from, const char *end, Text *out) {
    for (const char *at; (at = memchr(from, '$', (size_t)(end - from)));) {
        size_t length = strcspn(at, "}\n");
        Word name = word_of(at + 2, length > 2 ? length - 2 : 0);
        const Word *value = look_up(e, &name);
        if (!value) {
            complain(e, "uses the unknown name", &name);
            return;
        }
        text_append(out, from, (size_t)(at - from));
        text_append(out, value->chars, strlen(value->chars));
        from = at + length + 1;
    }
    text_append(out, from, (size_t)(end - from));
}

/* Reads the directive at `text`, and returns the start of the next line. */
static const char *read_directive(Expansion *e, const char *text, bool is_live, Line *line) {
    const char *end = text + strcspn(text, "\n");
    Text whole = {0};
    if (is_live)
        substitute(e, text, end, &whole);
    else
        text_append(&whole, text, (size_t)(end - text));
    if (whole.failed) error_set_out_of_memory(e->error);

    *line = (Line){0};
    for (const char *at = text_string(&whole); *at && line->count < MAX_WORDS;
         at += strspn(at, " =")) {
        size_t length = strcspn(at, " =");
        line->words[line->count++] = word_of(at, length);
        at += length;
    }
    text_free(&whole);
    return *end ? end + 1 : end;
}

/* Splitting at = leaves `a == b` as two words, and `a != b` as three. */
static bool test(const Expansion *e, const Line *line) {
    const Word *value = look_up(e, &line->words[1]);
    if (line->count == 2) return value && !is(value, "0");
    bool is_equal = value && is(value, line->words[line->count - 1].chars);
    return is_equal != is(&line->words[2], "!");
}

static const char *expand_if(Expansion *e, Line line, const char *text, bool is_live) {
    for (bool is_open = is_live; line.count && !is(&line.words[0], "#end");) {
        bool is_taken = is_open && (is(&line.words[0], "#else") || test(e, &line));
        is_open &= !is_taken;
        text = read_directive(e, expand_block(e, text, is_taken), is_live, &line);
    }
    return text;
}

static const char *expand_for(Expansion *e, const Line *line, const char *body, bool is_live) {
    const Word *count = look_up(e, &line->words[2]);
    long times = is_live ? strtol((count ? count : &line->words[2])->chars, NULL, 10) : 0;
    int outer = e->count;
    for (long i = 0; i < times; i++, e->count = outer) {
        Word number;
        (void)snprintf(number.chars, sizeof number.chars, "%ld", i);
        define(e, line->words[1], number);
        expand_block(e, body, true);
    }
    Line end;
    return read_directive(e, expand_block(e, body, false), false, &end);
}

static void include(Expansion *e, const Line *line) {
    const ShaderFile *file = SHADER_FILES;
    while (file->name && !is(&line->words[1], file->name))
        file++;
    if (!file->name) {
        complain(e, "includes the unknown file", &line->words[1]);
        return;
    }
    int outer = e->count;
    for (int i = 2; i + 1 < line->count; i += 2)
        define(e, line->words[i], line->words[i + 1]);
    expand_block(e, file->text, true);
    e->count = outer;
}

/* Stops at the end of the text, or before the directive that closes the block. */
static const char *expand_block(Expansion *e, const char *text, bool is_live) {
    while (*text) {
        if (*text != '#') {
            const char *end = text + strcspn(text, "\n");
            end += *end != '\0';
            if (is_live) substitute(e, text, end, e->out);
            text = end;
            continue;
        }
        if (text[1] == 'e') return text; /* #elif, #else or #end */

        Line line;
        text = read_directive(e, text, is_live, &line);
        const Word *words = line.words;
        if (is(&words[0], "#if")) {
            text = expand_if(e, line, text, is_live);
        } else if (is(&words[0], "#for")) {
            text = expand_for(e, &line, text, is_live);
        } else if (is_live && is(&words[0], "#include")) {
            include(e, &line);
        } else if (is_live) {
            define(e, words[1], words[2]);
            if (is(&words[0], "#const"))
                text_printf(e->out, "const %s = %su;\n", words[1].chars, words[2].chars);
        }
    }
    return text;
}

bool template_expand(const char *text, Text *out, Error *error) {
    Expansion expansion = {.out = out, .error = error};
    expand_block(&expansion, text, true);
    return !out->failed && !error_is_set(error);
}
