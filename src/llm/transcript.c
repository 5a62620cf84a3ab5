#include "llm/transcript.h"

bool transcript_begin(Transcript *t, const char *const *stops, size_t count,
                      int64_t history_tokens) {
    transcript_free(t);
    for (size_t i = 0; i < count; i++) {
        const char *stop = arena_string(&t->arena, stops[i]);
        TRY(stop && LIST_PUSH(&t->arena, &t->stops, stop));
    }
    return LIST_PUSH(&t->arena, &t->marks, (TextMark){0, history_tokens});
}

/* Where the first stop string starts, or else the text's end. Unless it `is_whole`, the end of the
 * text can cut it short. */
static size_t find_stop(const Transcript *t, bool is_whole) {
    for (size_t at = t->shown; at < t->text.length; at++) {
        size_t left = t->text.length - at;
        for (size_t i = 0; i < t->stops.count; i++) {
            const char *stop = t->stops.items[i];
            size_t same = 0;
            while (same < left && stop[same] && stop[same] == t->text.chars[at + same])
                same++;
            if (!stop[same] || (same == left && !is_whole)) return at;
        }
    }
    return t->text.length;
}

bool transcript_add(Transcript *t, const char *text, size_t size, int64_t history_tokens,
                    bool is_last) {
    if (t->has_stopped) return true;
    if (size) {
        text_append(&t->text, text, size);
        TRY(!t->text.failed &&
            LIST_PUSH(&t->arena, &t->marks, (TextMark){t->text.length, history_tokens}));
    }
    size_t stop = find_stop(t, true);
    t->has_stopped = stop < t->text.length;
    t->shown = t->has_stopped || is_last ? stop : find_stop(t, false);
    return true;
}

TextMark transcript_last_shown(const Transcript *t) {
    size_t at = t->marks.count - 1;
    while (t->marks.items[at].size > t->shown)
        at--;
    return t->marks.items[at];
}

void transcript_free(Transcript *t) {
    arena_free(&t->arena);
    text_free(&t->text);
    *t = (Transcript){0};
}
