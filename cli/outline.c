#include "outline.h"

#include <stdlib.h>
#include <string.h>

#include "jinja_lexer.h"
#include "terminal.h"

/* Many times what published templates take. */
enum { MAX_DEPTH = 32, MAX_SOURCE_BYTES = 1 << 16 };

/* In this order, `and` is the least and `or` the most. */
typedef enum Truth { NEVER, SOMETIMES, ALWAYS } Truth;

typedef struct Block {
    Truth runs;
    Truth earlier_branch_ran;
    bool repeats; /* for every message */
} Block;

typedef struct Outliner {
    Outline outline;
    const pteron_tokenizer_info *tokenizer;
    Block blocks[MAX_DEPTH];
    int depth;
} Outliner;

#define HAS_ANY(slice, ...) has_any(slice, (const char *const[]){__VA_ARGS__, NULL})

static bool has_any(Slice slice, const char *const *texts) {
    while (*texts && !slice_has(slice, *texts)) {
        texts++;
    }
    return *texts;
}

static void add(Bytes *to, const char *text) {
    if (text) bytes_append(to, text, strlen(text));
}

static void move_to(Bytes *to, Bytes text) {
    bytes_append(to, text.data, text.size);
    free(text.data);
}

/* Conditions */

/* A test with no `and` or `or` in it. The command's chats have no tools, and only plain text. */
static Truth judge_test(Slice test) {
    Truth truth = SOMETIMES;
    if (HAS_ANY(test, "tool", "ipython", "document", "thinking", "think>", "reasoning_content",
                "mapping")) {
        truth = NEVER;
    } else if (HAS_ANY(test, "add_generation_prompt", " string") ||
               (HAS_ANY(test, "content") && !HAS_ANY(test, " is ", " in ", "=", "(", "|"))) {
        truth = ALWAYS;
    }
    /* What always holds is defined, whatever else the test says. */
    if (truth == ALWAYS && HAS_ANY(test, "defined"))
        return HAS_ANY(test, "not", "und") ? NEVER : truth;
    for (Slice word; !slice_is_empty(word = jinja_next_word(&test));) {
        if (slice_is(word, "not") || slice_is(word, "none") || slice_is(word, "undefined") ||
            slice_is(word, "!")) {
            truth = ALWAYS - truth;
        }
    }
    return truth;
}

/* Takes the words before the next `separator` that no bracket holds, and that word too. */
static Slice take_until(Slice *words, const char *separator) {
    Slice taken = {words->start, words->start};
    for (Slice word;
         !slice_is_empty(word = jinja_next_word(words)) && !slice_is(word, separator);) {
        if (strchr("([{", *word.start)) jinja_take_bracketed(words);
        taken.end = words->start;
    }
    return taken;
}

static Truth judge(Slice condition, int depth);

static Truth judge_operand(Slice operand, int depth) {
    Slice rest = operand;
    Slice word = jinja_next_word(&rest);
    bool is_negated = slice_is(word, "not");
    if (is_negated) word = jinja_next_word(&rest);
    if (!slice_is(word, "(") || depth == MAX_DEPTH) return judge_test(operand);
    Truth truth = judge(jinja_take_bracketed(&rest), depth + 1);
    if (!slice_is_empty(jinja_peek(rest))) return judge_test(operand);
    return is_negated ? ALWAYS - truth : truth;
}

static Truth judge(Slice condition, int depth) {
    Truth any = NEVER;
    while (!slice_is_empty(jinja_peek(condition))) {
        Truth all = ALWAYS;
        for (Slice part = take_until(&condition, "or"); !slice_is_empty(jinja_peek(part));) {
            Truth truth = judge_operand(take_until(&part, "and"), depth);
            if (truth < all) all = truth;
        }
        if (all > any) any = all;
    }
    return any;
}

/* Expressions */

/* Takes the attributes, indices, calls and filters that follow a value. */
static Slice take_postfixes(Slice *words) {
    Slice taken = {words->start, words->start};
    for (Slice word; !slice_is_empty(word = jinja_peek(*words)) && strchr(".|([", *word.start);) {
        jinja_next_word(words);
        (strchr(".|", *word.start) ? jinja_next_word : jinja_take_bracketed)(words);
        taken.end = words->start;
    }
    return taken;
}

static bool has_sentence(Slice words) {
    for (Slice word; !slice_is_empty(word = jinja_next_word(&words));) {
        if (jinja_is_string(word) && slice_has(word, " ")) return true;
    }
    return false;
}

static const char *outline_variable(const Outliner *o, Slice name, Slice whole) {
    if (slice_is(name, "raise_exception")) return "";
    if (slice_is(name, "eos_token")) return o->tokenizer->eos_spelling;
    if (slice_is(name, "bos_token")) {
        return o->blocks[o->depth].repeats ? MARK_UNKNOWN : o->tokenizer->bos_spelling;
    }
    if (slice_is(name, "strftime_now"))
        return slice_has(whole, "%d %b %Y") ? MARK_DATE : MARK_UNKNOWN;
    if (has_sentence(whole)) return MARK_UNKNOWN;
    if (slice_has(name, "date")) return MARK_DATE;
    return slice_has(whole, "role") ? MARK_ROLE : MARK_CONTENT;
}

static bool is_role(const char *text) {
    static const char *const ROLES[] = {"system", "user", "assistant", "model", MARK_ROLE};
    for (size_t i = 0; i < ARRAY_LENGTH(ROLES); i++) {
        if (strcmp(text, ROLES[i]) == 0) return true;
    }
    return false;
}

static bool is_comparison(Slice words) {
    static const char *const OPERATORS[] = {"=", "<", ">", "in", "is"};
    for (size_t i = 0; i < ARRAY_LENGTH(OPERATORS); i++) {
        Slice rest = words;
        take_until(&rest, OPERATORS[i]);
        if (!slice_is_empty(jinja_peek(rest))) return true;
    }
    return false;
}

/* Trimming both ends is followed, and so is the cutting out of thoughts. */
static bool edits_text(Slice name, Slice postfixes) {
    if (HAS_ANY(postfixes, "upper", "lower", "title", "capitalize", "replace", "tojson", "indent",
                "lstrip()", "rstrip()"))
        return true;
    bool is_content = slice_is(name, "content");
    for (Slice word; !slice_is_empty(word = jinja_next_word(&postfixes));) {
        Slice next = jinja_peek(postfixes);
        bool is_filter =
            slice_is(word, "|") && !HAS_ANY(next, "trim", "string", "default", "length");
        if (is_content && (is_filter || slice_is(word, ":"))) return true;
        is_content |= slice_has(word, "content");
    }
    return false;
}

static Bytes outline_expression(Outliner *o, Slice words, int depth);

static void outline_sum(Outliner *o, Slice value, Bytes *to, int depth) {
    if (is_comparison(value)) {
        add(to, MARK_CONTENT);
        return;
    }
    for (Slice word; !slice_is_empty(word = jinja_next_word(&value));) {
        if (slice_is(word, "+") || slice_is(word, "~")) continue;
        Slice inside = strchr("([{", *word.start) ? jinja_take_bracketed(&value) : (Slice){0};
        Slice postfixes = take_postfixes(&value);
        o->outline.trims |= HAS_ANY(postfixes, "trim", ".strip()");
        if (edits_text(word, postfixes)) {
            add(to, MARK_UNKNOWN);
        } else if (slice_is(word, "(") || slice_is(word, "{")) {
            move_to(to, outline_expression(o, inside, depth + 1));
        } else if (jinja_is_string(word)) {
            if (!jinja_append_string(to, word)) add(to, MARK_UNKNOWN);
        } else {
            add(to, outline_variable(o, word, (Slice){word.start, value.start}));
        }
    }
}

/* Both values of `a if condition else b` are outlined, if the condition leaves that open. */
static Bytes outline_expression(Outliner *o, Slice words, int depth) {
    Bytes text = {0};
    add(&text, depth == MAX_DEPTH ? MARK_UNKNOWN : "");
    if (depth == MAX_DEPTH) return text;
    Slice value = take_until(&words, "if");
    Slice condition = take_until(&words, "else");
    Truth truth = slice_is_empty(condition) ? ALWAYS : judge(condition, 0);
    if (truth != NEVER) outline_sum(o, value, &text, depth);
    if (truth == ALWAYS || slice_is_empty(jinja_peek(words))) return text;

    Bytes otherwise = outline_expression(o, words, depth + 1);
    if (is_role(text.data) && is_role(otherwise.data)) {
        text.size = otherwise.size = 0;
        add(&text, MARK_ROLE);
    }
    move_to(&text, otherwise);
    return text;
}

/* Statements */

/* What a variable is set to counts as printed, if any of it is text of the template's own. */
static void outline_assignment(Outliner *o, Slice words) {
    Slice name = take_until(&words, "=");
    Bytes value = outline_expression(o, words, 0);
    Bytes *to = &o->outline.text;
    /* Conditions are judged as if no such switch were on. */
    if (slice_has(name, "thinking") && HAS_ANY(words, "true", "True")) add(&value, MARK_UNKNOWN);
    if (slice_has(name, "date") && !o->outline.date.size) {
        to = &o->outline.date;
    } else if (slice_has(name, "date") || is_role(value.data) ||
               strspn(value.data, MARK_ROLE MARK_CONTENT) == value.size) {
        to = NULL;
    } else if (slice_has(name, "system") && !strpbrk(value.data, ALL_MARKS) &&
               !o->outline.system.size) {
        to = &o->outline.system;
    }
    if (to) add(to, value.data);
    free(value.data);
}

static void enter_branch(Outliner *o, Truth condition, Slice words) {
    Block *block = &o->blocks[o->depth];
    const Block *outer = block - 1;
    Truth is_reached = ALWAYS - block->earlier_branch_ran;
    block->runs = outer->runs == NEVER ? NEVER : condition < is_reached ? condition : is_reached;
    block->repeats = outer->repeats && !HAS_ANY(words, "loop.first", "loop.index0 == 0");
    if (condition > block->earlier_branch_ran) block->earlier_branch_ran = condition;
    if (block->runs == SOMETIMES) add(&o->outline.text, MARK_BRANCH);
}

/* False for one that cannot be outlined. */
static bool outline_statement(Outliner *o, Slice words) {
    Slice keyword = jinja_next_word(&words);
    bool is_if = slice_is(keyword, "if");
    bool is_for = slice_is(keyword, "for");
    if (is_if || is_for || slice_is(keyword, "macro") || slice_is(keyword, "generation")) {
        if (o->depth + 1 == MAX_DEPTH) return false;
        o->blocks[++o->depth] = (Block){0};
        bool is_unused = HAS_ANY(words, "tool", "document", "arg_value");
        enter_branch(o, is_if ? judge(words, 0) : is_unused ? NEVER : ALWAYS, words);
        o->blocks[o->depth].repeats |= is_for;
        return true;
    }
    if (slice_is(keyword, "set")) {
        if (o->blocks[o->depth].runs != NEVER) outline_assignment(o, words);
        return slice_has(words, "=");
    }
    if (o->depth == 0) return false;
    if (slice_is(keyword, "elif") || slice_is(keyword, "else")) {
        enter_branch(o, slice_is(keyword, "else") ? ALWAYS : judge(words, 0), words);
    } else if (strncmp(keyword.start, "end", 3) == 0) {
        o->depth--;
    } else {
        return o->blocks[o->depth].runs == NEVER;
    }
    return true;
}

static bool outline_source(Outliner *o, const char *source) {
    Bytes *text = &o->outline.text;
    for (const char *at = source;;) {
        Tag tag = jinja_next_tag(source, &at);
        bool runs = o->blocks[o->depth].runs != NEVER;
        Slice before = tag.text_before;
        if (runs) bytes_append(text, before.start, (size_t)(before.end - before.start));
        if (tag.kind == TAG_NONE || tag.kind == TAG_UNCLOSED) {
            return tag.kind == TAG_NONE && o->depth == 0;
        }
        /* Only an answer that is still being written keeps its reasoning. */
        if (tag.kind == TAG_OUTPUT && runs && !slice_has(tag.inside, "reasoning_content")) {
            move_to(text, outline_expression(o, tag.inside, 0));
        }
        if (tag.kind == TAG_STATEMENT && !outline_statement(o, tag.inside)) return false;
    }
}

/* As Jinja reads it: with LF for every line's end, and none at the very end. */
static Bytes normalize_lines(const char *source) {
    Bytes lines = {0};
    add(&lines, "");
    for (const char *at = source; *at; at++) {
        if (at[0] != '\r' || at[1] != '\n') bytes_append(&lines, *at == '\r' ? "\n" : at, 1);
    }
    if (lines.size && lines.data[lines.size - 1] == '\n') lines.data[--lines.size] = '\0';
    return lines;
}

Outline outline_template(const pteron_tokenizer_info *tokenizer) {
    Outliner o = {.tokenizer = tokenizer, .blocks[0].runs = ALWAYS};
    const char *given = tokenizer->chat_template;
    bool is_readable = strlen(given) <= MAX_SOURCE_BYTES && !strpbrk(given, ALL_MARKS);
    Bytes source = normalize_lines(is_readable ? given : "");
    add(&o.outline.text, is_readable && outline_source(&o, source.data) ? "" : MARK_UNKNOWN);
    free(source.data);
    return o.outline;
}

void outline_release(Outline *outline) {
    free(outline->text.data);
    free(outline->system.data);
    free(outline->date.data);
}
