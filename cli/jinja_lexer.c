#include "jinja_lexer.h"

#include <ctype.h>
#include <string.h>

static bool is_space(char c) {
    return isspace((unsigned char)c);
}

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

bool jinja_is_string(Slice word) {
    return !slice_is_empty(word) && (*word.start == '"' || *word.start == '\'');
}

Slice jinja_next_word(Slice *words) {
    const char *at = words->start;
    while (at < words->end && is_space(*at)) {
        at++;
    }
    Slice word = {at, at + (at < words->end)};
    if (jinja_is_string(word)) {
        while (word.end < words->end && *word.end != *at) {
            word.end += *word.end == '\\' && word.end + 1 < words->end ? 2 : 1;
        }
        word.end += word.end < words->end;
    }
    while (word.end < words->end && is_name_character(*at) && is_name_character(*word.end)) {
        word.end++;
    }
    words->start = word.end;
    return word;
}

Slice jinja_peek(Slice words) {
    return jinja_next_word(&words);
}

Slice jinja_take_bracketed(Slice *words) {
    Slice inside = {words->start, words->start};
    for (int depth = 1; depth > 0 && !slice_is_empty(jinja_peek(*words));) {
        Slice word = jinja_next_word(words);
        depth += (strchr("([{", *word.start) != NULL) - (strchr(")]}", *word.start) != NULL);
        if (depth > 0) inside.end = word.end;
    }
    return inside;
}

/* Where a tag's closing pair starts, or NULL. A string inside can spell that pair. */
static const char *find_closing(Slice rest, TagKind kind) {
    if (kind == TAG_COMMENT) return strstr(rest.start, "#}");
    for (Slice word; !slice_is_empty(word = jinja_next_word(&rest));) {
        if (strncmp(word.start, kind == TAG_OUTPUT ? "}}" : "%}", 2) == 0) return word.start;
    }
    return NULL;
}

/* A minus takes all white space before the tag. Otherwise a block that starts a line takes that
 * line's, unless it has a plus. */
static const char *end_of_text(const char *source, Slice text, TagKind kind) {
    char sign = text.end[2];
    const char *end = text.end;
    while (end > text.start && is_space(end[-1]) && (sign == '-' || end[-1] != '\n')) {
        end--;
    }
    bool starts_line = end == source || end[-1] == '\n';
    return sign == '-' || (sign != '+' && kind != TAG_OUTPUT && starts_line) ? end : text.end;
}

Tag jinja_next_tag(const char *source, const char **at) {
    const char *opening = *at;
    while (*opening && !(opening[0] == '{' && opening[1] && strchr("{%#", opening[1]))) {
        opening++;
    }
    Tag tag = {{*at, opening}};
    *at = opening;
    if (!*opening) return tag;

    tag.kind = opening[1] == '{' ? TAG_OUTPUT : opening[1] == '%' ? TAG_STATEMENT : TAG_COMMENT;
    tag.text_before.end = end_of_text(source, tag.text_before, tag.kind);
    const char *start = opening + 2 + (opening[2] == '-' || opening[2] == '+');
    const char *closing = find_closing((Slice){start, start + strlen(start)}, tag.kind);
    if (!closing) return (Tag){tag.text_before, TAG_UNCLOSED};

    bool has_sign = closing > start && (closing[-1] == '-' || closing[-1] == '+');
    tag.inside = (Slice){start, closing - has_sign};
    *at = closing + 2;
    while (has_sign && closing[-1] == '-' && is_space(**at)) {
        ++*at;
    }
    *at += !has_sign && tag.kind != TAG_OUTPUT && **at == '\n';
    return tag;
}

bool slice_is(Slice slice, const char *text) {
    size_t size = strlen(text);
    return (size_t)(slice.end - slice.start) == size && memcmp(slice.start, text, size) == 0;
}

bool slice_has(Slice slice, const char *text) {
    size_t size = strlen(text);
    for (const char *at = slice.start; (size_t)(slice.end - at) >= size; at++) {
        if (memcmp(at, text, size) == 0) return true;
    }
    return false;
}

bool jinja_append_string(Bytes *to, Slice word) {
    static const char ESCAPES[] = "nt\\'\"";
    static const char MEANINGS[] = "\n\t\\'\"";
    for (const char *at = word.start + 1; at + 1 < word.end; at++) {
        const char *meant = at;
        if (*at == '\\') {
            const char *escape = strchr(ESCAPES, *++at);
            if (!escape) return false;
            meant = &MEANINGS[escape - ESCAPES];
        }
        bytes_append(to, meant, 1);
    }
    return true;
}
