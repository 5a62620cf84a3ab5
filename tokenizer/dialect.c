/* The engines read much of each other's syntax, and give some of it other meanings. What is merely
 * malformed is passed on, for PCRE2 to refuse. */
#include "dialect.h"

#include <ctype.h>
#include <stdio.h>

#include "base/numbers.h"
#include "refusal.h"
#include "unicode.h"

enum { MAX_DEPTH = 250 };

/* PCRE2's \s also takes U+180E, which Unicode has ceased to call a space. */
#if PCRE2_MINOR >= 40
static const char SPACE[] = "\\p{White_Space}", NOT_SPACE[] = "\\P{White_Space}";
#else
static const char SPACE[] = "\\s", NOT_SPACE[] = "\\S";
#endif

static const char DIGITS[] = "0123456789", HEX_DIGITS[] = "0123456789abcdefABCDEF";

typedef struct Translator {
    Span source;
    Span rest;
    bool is_oniguruma;
    Text *out;
    Error *error;
} Translator;

/* Where an item stands. */
typedef struct Scope {
    int depth;
    bool ignores_case;
    bool in_class;
} Scope;

static bool is_one_of(Span text, size_t at, const char *set) {
    return at < text.size && text.chars[at] && strchr(set, text.chars[at]);
}

static size_t skip_all(Span text, size_t at, const char *set) {
    while (is_one_of(text, at, set))
        at++;
    return at;
}

/* The size of the text up to and with `last`, or all of it. */
static size_t size_through(Span text, char last) {
    const char *found = memchr(text.chars, last, text.size);
    return found ? (size_t)(found + 1 - text.chars) : text.size;
}

static bool is_next(const Translator *t, const char *start) {
    return span_starts_with(t->rest, span_of(start));
}

static bool rewrite(Translator *t, size_t size, Span as) {
    text_append_span(t->out, as);
    t->rest = span_from(t->rest, size);
    return !t->out->failed;
}

static bool copy(Translator *t, size_t size) {
    return rewrite(t, size, span_slice(t->rest, 0, size));
}

static bool refuse(const Translator *t, size_t size, Scope scope) {
    Span item = span_slice(t->rest, 0, MIN(size, t->rest.size));
    return FAIL(t->error, UNSUPPORTED, "the pattern '%.*s' uses '%.*s'%s%s" LACKED_AND_FIX,
                SHOWN(t->source), SHOWN(item), scope.in_class ? " inside a class" : "",
                scope.ignores_case ? " with case ignored" : "");
}

/* Escapes */

static bool is_script(Span name) {
    char probe[64]; /* a longer name is cut, and is no script's */
    (void)snprintf(probe, sizeof probe, "\\p{sc:%.*s", SHOWN(name));
    int code;
    PCRE2_SIZE offset;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)probe, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    bool is_known = compiled;
    pcre2_code_free(compiled);
    return is_known;
}

/* To PCRE2, \p{Han} also takes the punctuation that Han shares with other scripts. */
static bool translate_property(Translator *t, Scope scope) {
    bool has_braces = is_one_of(t->rest, 2, "{");
    size_t size = has_braces ? size_through(t->rest, '}') : MIN(3, t->rest.size);
    if (scope.ignores_case || (!has_braces && t->is_oniguruma)) return refuse(t, size, scope);
    if (!has_braces) return copy(t, size);
    size_t opening = skip_all(t->rest, 3, "^");
    Span name = span_slice(t->rest, opening, size);
    return copy(t, opening) && rewrite(t, 0, span_of(is_script(name) ? "sc:" : "")) &&
           copy(t, name.size);
}

/* To Oniguruma, \x80 and above are bytes and not characters. */
static bool translate_code(Translator *t, Scope scope) {
    bool has_braces = is_one_of(t->rest, 2, "{");
    size_t size = has_braces ? size_through(t->rest, '}') : 4;
    bool is_plain =
        has_braces || (is_one_of(t->rest, 2, t->is_oniguruma ? "01234567" : HEX_DIGITS) &&
                       is_one_of(t->rest, 3, HEX_DIGITS));
    return is_plain && !scope.ignores_case ? copy(t, size) : refuse(t, size, scope);
}

static bool translate_escape(Translator *t, Scope scope) {
    if (t->rest.size == 1) return copy(t, 1);
    Character escaped = first_character(span_from(t->rest, 1));
    size_t size = 1 + escaped.size;
    switch (escaped.code) {
    case 'p':
    case 'P': return translate_property(t, scope);
    case 'x': return translate_code(t, scope);
    case 's': return rewrite(t, size, span_of(SPACE));
    case 'S':
    case 'D':
        if (scope.ignores_case && scope.in_class) return refuse(t, size, scope);
        return escaped.code == 'S' ? rewrite(t, size, span_of(NOT_SPACE)) : copy(t, size);
    default: break;
    }
    bool is_reference =
        is_one_of(t->rest, 1, DIGITS + 1) && !is_one_of(t->rest, 2, DIGITS) && !scope.ignores_case;
    bool is_literal = escaped.code < 0x80 ? !isalnum(escaped.code) : !scope.ignores_case;
    bool is_common = is_one_of(t->rest, 1, "adefnrt") ||
                     (!scope.in_class && (is_reference || is_one_of(t->rest, 1, "Az"))) ||
                     (is_literal && (t->is_oniguruma || !is_one_of(t->rest, 1, "<>")));
    return is_common ? copy(t, size) : refuse(t, size, scope);
}

/* Atoms */

/* Ignoring case, Oniguruma takes a ligature for the letters in it, and those for the ligature. */
static bool spells_ligature(const Translator *t) {
    static const char *const LIGATURES[] = {"ff", "fi", "fl", "ss", "st"};
    for (size_t i = 0; t->rest.size > 1 && i < COUNT_OF(LIGATURES); i++)
        if (tolower((uint8_t)t->rest.chars[0]) == LIGATURES[i][0] &&
            tolower((uint8_t)t->rest.chars[1]) == LIGATURES[i][1])
            return true;
    return false;
}

static bool translate_character(Translator *t, Scope scope) {
    if (is_next(t, "\\")) return translate_escape(t, scope);
    size_t size = first_character(t->rest).size;
    if (scope.ignores_case && size > 1) return refuse(t, size, scope);
    if (scope.ignores_case && !scope.in_class && spells_ligature(t)) return refuse(t, 2, scope);
    return copy(t, size);
}

/* The other engines nest classes, and have operators on them. */
static bool translate_class(Translator *t, Scope scope) {
    scope.in_class = true;
    TRY(copy(t, is_next(t, "[^") ? 2 : 1));
    for (bool is_first = true; t->rest.size; is_first = false) {
        if (is_next(t, "]") && !is_first) return copy(t, 1);
        if (is_next(t, "[") || is_next(t, "&&") ||
            (!t->is_oniguruma && (is_next(t, "--") || is_next(t, "~~"))))
            return refuse(t, 1, scope);
        TRY(translate_character(t, scope));
    }
    return true;
}

static bool translate_branches(Translator *t, Scope scope);

/* Of the flags, only `i` means the same everywhere: Oniguruma's `m` is PCRE2's `s`. */
static size_t group_opening(const Translator *t) {
    static const char *const OPENINGS[] = {"(?:", "(?i:", "(?>", "(?=", "(?!", "(?<=", "(?<!"};
    for (size_t i = 0; i < COUNT_OF(OPENINGS); i++)
        if (is_next(t, OPENINGS[i])) return strlen(OPENINGS[i]);
    if (is_next(t, "(?<")) return size_through(t->rest, '>');
    return is_one_of(t->rest, 1, "?*") ? 0 : 1;
}

static bool translate_group(Translator *t, Scope scope) {
    size_t opening = group_opening(t);
    if (!opening || ++scope.depth > MAX_DEPTH) return refuse(t, 3, scope);
    scope.ignores_case |= is_next(t, "(?i:");
    return copy(t, opening) && translate_branches(t, scope) && copy(t, MIN(1, t->rest.size));
}

static bool translate_atom(Translator *t, Scope scope) {
    if (is_next(t, "(")) return translate_group(t, scope);
    if (is_next(t, "[")) return translate_class(t, scope);
    bool may_repeat = is_one_of(t->rest, 0, "*+?") ||
                      (is_next(t, "{") && is_one_of(t->rest, 1, "0123456789, \t"));
    return may_repeat ? refuse(t, 2, scope) : translate_character(t, scope);
}

/* Quantifiers */

/* The size of {n}, {n,}, {,m} or {n,m}, or 0. */
static size_t interval_size(Span text) {
    if (!is_one_of(text, 0, "{")) return 0;
    size_t comma = skip_all(text, 1, DIGITS);
    size_t end = is_one_of(text, comma, ",") ? skip_all(text, comma + 1, DIGITS) : comma;
    bool has_bound = comma > 1 || end > comma + 1;
    return has_bound && is_one_of(text, end, "}") ? end + 1 : 0;
}

static bool enclose_from(Text *text, size_t start) {
    static const char OPENING[] = "(?:";
    size_t size = text->length - start;
    text_printf(text, "%s)", OPENING);
    TRY(!text->failed);
    memmove(text->chars + start + strlen(OPENING), text->chars + start, size);
    memcpy(text->chars + start, OPENING,
           strlen(OPENING)); /* NOLINT(bugprone-not-null-terminated-result) */
    return true;
}

/* To Oniguruma, the + of {n,m}+ repeats the interval, and to the others it makes it possessive.
 * The ? of {n}? makes it optional, but only in version 0 of the tokenizers package. */
static bool translate_quantifier(Translator *t, size_t atom_start) {
    size_t size = interval_size(t->rest);
    if (size) {
        if (t->is_oniguruma && is_one_of(t->rest, size, "?") && !memchr(t->rest.chars, ',', size))
            return refuse(t, size + 1, (Scope){0});
        TRY(rewrite(t, 1, span_of(is_next(t, "{,") ? "{0" : "{")) && copy(t, size - 1));
        if (t->is_oniguruma && is_next(t, "+")) TRY(enclose_from(t->out, atom_start) && copy(t, 1));
    } else {
        if (!is_one_of(t->rest, 0, "*+?")) return true;
        TRY(copy(t, 1));
    }
    return !is_one_of(t->rest, 0, "+?") || copy(t, 1);
}

/* Up to the end of the group. Anywhere but at its start, Oniguruma's (?i) swallows later branches.
 */
static bool translate_branches(Translator *t, Scope scope) {
    if (is_next(t, "(?i)")) {
        scope.ignores_case = true;
        TRY(copy(t, strlen("(?i)")));
    }
    while (t->rest.size && !(scope.depth && is_next(t, ")"))) {
        size_t start = t->out->length;
        TRY(is_next(t, "|") ? copy(t, 1)
                            : translate_atom(t, scope) && translate_quantifier(t, start));
    }
    return true;
}

bool dialect_translate(Span source, PatternSyntax syntax, Text *out_regex, Error *error) {
    /* What ends a line is otherwise a choice of whoever built PCRE2. */
    text_append_span(out_regex, span_of("(*LF)"));
    Translator t = {source, source, syntax == PATTERN_ONIGURUMA, out_regex, error};
    return translate_branches(&t, (Scope){0}) && !out_regex->failed;
}
