#include "step.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "unicode.h"

bool steps_add(Arena *arena, Steps *steps, Step step, Error *error) {
    if (steps->count == MAX_STEPS)
        return FAIL(error, UNSUPPORTED, "it has more than %d steps, the most that Pteron takes",
                    MAX_STEPS);
    TRY(span_keep(arena, &step.text));
    steps->items[steps->count++] = step;
    steps->need_unicode |= step.kind == STEP_NORMALIZE || step.kind == STEP_MAP_CHARACTERS;
    return true;
}

static bool names_categories(Span regex) {
    for (size_t i = 0; i + 1 < regex.size; i++) {
        if (regex.chars[i] != '\\') continue;
        char letter = regex.chars[++i];
        if (letter && strchr("dDpP", letter)) return true;
    }
    return false;
}

bool steps_add_search(Arena *arena, Steps *steps, Step step, Span source, PatternSyntax syntax,
                      Error *error) {
    steps->need_unicode |= syntax != PATTERN_LITERAL && names_categories(source);
    return steps_add(arena, steps, step, error) &&
           pattern_compile(source, syntax, &steps->items[steps->count - 1].pattern, error);
}

void steps_free(Steps *steps) {
    for (size_t i = 0; i < steps->count; i++)
        pattern_free(steps->items[i].pattern);
    steps->count = 0;
}

static bool normalize_part(const Step *step, Span text, Text *out_text) {
    int form = (step->composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
               (step->compatible ? UTF8PROC_COMPAT : 0) | UTF8PROC_STABLE;
    utf8proc_uint8_t *normal;
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the enum is a set of flags */
    utf8proc_option_t options = (utf8proc_option_t)form;
    utf8proc_ssize_t size = utf8proc_map((const utf8proc_uint8_t *)text.chars,
                                         (utf8proc_ssize_t)text.size, &normal, options);
    TRY(size >= 0);
    text_append(out_text, (const char *)normal, (size_t)size);
    free(normal);
    return true;
}

/* utf8proc 2.8 drops U+11A7 after a Hangul syllable. It joins nothing, so it can start a part. */
static bool normalize(const Step *step, Span text, Text *out_text) {
    Span vowel = span_of("\xe1\x86\xa7");
    size_t start = 0;
    for (size_t at = 1; at < text.size; at++) {
        if (text.chars[at] != vowel.chars[0] || !span_starts_with(span_from(text, at), vowel))
            continue;
        TRY(normalize_part(step, span_slice(text, start, at), out_text));
        start = at;
    }
    return normalize_part(step, span_from(text, start), out_text);
}

static bool strip(const Step *step, Span text, Text *out_text) {
    while (step->strip_left && text.size && is_white_space(first_character(text).code))
        text = span_from(text, first_character(text).size);
    while (step->strip_right && text.size && is_white_space(last_character(text).code))
        text.size -= last_character(text).size;
    text_append_span(out_text, text);
    return true;
}

static bool prepend(const Step *step, Piece piece, Text *out_text) {
    bool applies = step->prepend != PREPEND_IF_MISSING_AT_START || piece.starts_input;
    bool needed = step->prepend == PREPEND_ALWAYS || !span_starts_with(piece.text, step->text);
    if (applies && needed) text_append_span(out_text, step->text);
    text_append_span(out_text, piece.text);
    return true;
}

static bool has_room(const Searcher *searcher, const Text *text) {
    return text->length <= searcher->room ||
           FAIL(searcher->error, UNSUPPORTED,
                "the tokenizer's steps make text hundreds of times longer; use another tokenizer");
}

static bool replace(const Step *step, Span text, Searcher *searcher, Text *out_text) {
    Match match = {0};
    do {
        size_t at = match.end;
        TRY(pattern_find_next(step->pattern, text, searcher, &match));
        text_append_span(out_text, span_slice(text, at, match.start));
        if (match.found) text_append_span(out_text, step->text);
        TRY(has_room(searcher, out_text));
    } while (match.found);
    return true;
}

static bool map_characters(const Step *step, Span text, Searcher *searcher, Text *out_text) {
    for (MapCursor cursor = {.rest = text}; cursor.rest.size;) {
        text_append_span(out_text, character_map_next(step->map, &cursor));
        TRY(!out_text->failed && has_room(searcher, out_text));
    }
    return true;
}

static bool apply(const Step *step, Piece piece, Searcher *searcher, Text *out_text) {
    switch (step->kind) {
    case STEP_NORMALIZE: return normalize(step, piece.text, out_text);
    case STEP_MAP_CHARACTERS: return map_characters(step, piece.text, searcher, out_text);
    case STEP_STRIP: return strip(step, piece.text, out_text);
    case STEP_PREPEND: return prepend(step, piece, out_text);
    default: return replace(step, piece.text, searcher, out_text);
    }
}

bool step_rewrite(const Step *step, Piece piece, Searcher *searcher, Text *out_text) {
    TRY(apply(step, piece, searcher, out_text) && !out_text->failed &&
        has_room(searcher, out_text));
    searcher->room -= out_text->length;
    return true;
}

bool steps_rewrite(Arena *arena, const Step *steps, size_t count, Searcher *searcher, Span *span) {
    Text current = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count && span->size; i++) {
        Text next = {0};
        ok = step_rewrite(&steps[i], (Piece){*span, true}, searcher, &next);
        text_free(&current);
        current = next;
        *span = span_of_text(&current);
    }
    ok = ok && span_keep(arena, span);
    text_free(&current);
    return ok;
}
