#include "pattern.h"

/* PCRE2's \s also takes U+180E, which Unicode has ceased to call a space. */
#if PCRE2_MINOR >= 40
static const char SPACE[] = "\\p{White_Space}", NOT_SPACE[] = "\\P{White_Space}";
#else
static const char SPACE[] = "\\s", NOT_SPACE[] = "\\S";
#endif

typedef struct Reason {
    char chars[128];
} Reason;

static Reason explain(int code) {
    Reason reason = {0};
    pcre2_get_error_message(code, (PCRE2_UCHAR *)reason.chars, sizeof reason.chars);
    return reason;
}

/* Whether engines disagree on the escape or the character at the start of `rest`. */
static bool is_dialect(Span rest, bool in_class) {
    if (rest.chars[0] == '\\' && rest.size > 1)
        return rest.chars[1] && strchr("bBhHKvwW", rest.chars[1]);
    return in_class && (rest.chars[0] == '[' || span_starts_with(rest, span_of("&&")));
}

static bool translate(Span source, Text *out_regex, Error *error) {
    bool in_class = false;
    for (Span rest = source; rest.size;) {
        Span item = {rest.chars, rest.chars[0] == '\\' && rest.size > 1 ? 2 : 1};
        if (is_dialect(rest, in_class))
            return FAIL(error, UNSUPPORTED,
                        "the pattern '%.*s' uses '%.*s'%s, which Pteron's tokenizer lacks",
                        SHOWN(source), SHOWN(item), item.size == 1 ? " inside a class" : "");
        if (span_is(item, "[") || span_is(item, "]")) in_class = span_is(item, "[");
        text_append_span(out_regex, span_is(item, "\\s")   ? span_of(SPACE)
                                    : span_is(item, "\\S") ? span_of(NOT_SPACE)
                                                           : item);
        rest = span_from(rest, item.size);
    }
    return !out_regex->failed;
}

static bool compile(Span source, uint32_t flags, Pattern **out_pattern, Error *error) {
    int code;
    PCRE2_SIZE offset;
    *out_pattern = pcre2_compile((PCRE2_SPTR)source.chars, source.size, flags | PCRE2_UTF, &code,
                                 &offset, NULL);
    if (!*out_pattern)
        return FAIL(error, UNSUPPORTED, "PCRE2 refuses the pattern '%.*s': %s", SHOWN(source),
                    explain(code).chars);
    /* Where this fails, PCRE2 interprets the pattern. */
    pcre2_jit_compile(*out_pattern, PCRE2_JIT_COMPLETE);
    return true;
}

bool pattern_compile(Span source, PatternSyntax syntax, Pattern **out_pattern, Error *error) {
    *out_pattern = NULL;
    if (syntax == PATTERN_LITERAL) return compile(source, PCRE2_LITERAL, out_pattern, error);

    uint32_t flags = PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C |
                     (syntax == PATTERN_LINE_REGEX ? PCRE2_MULTILINE : PCRE2_DOLLAR_ENDONLY);
    Text regex = {0};
    bool ok = translate(source, &regex, error) &&
              compile(span_of_text(&regex), flags, out_pattern, error);
    text_free(&regex);
    return ok;
}

void pattern_free(Pattern *pattern) {
    pcre2_code_free(pattern);
}

void searcher_free(Searcher *searcher) {
    pcre2_match_data_free(searcher->data);
    pcre2_match_context_free(searcher->context);
    searcher->data = NULL;
    searcher->context = NULL;
}

static bool prepare(Searcher *searcher) {
    enum { MAX_BACKTRACKING_KIBIBYTES = 128 << 10 };
    if (!searcher->data) TRY(searcher->data = pcre2_match_data_create(1, NULL));
    if (searcher->context) return true;
    TRY(searcher->context = pcre2_match_context_create(NULL));
    pcre2_set_heap_limit(searcher->context, MAX_BACKTRACKING_KIBIBYTES);
    return true;
}

bool pattern_find(const Pattern *pattern, Span text, size_t from, Searcher *searcher,
                  Match *out_match) {
    *out_match = (Match){.start = text.size, .end = text.size};
    TRY(prepare(searcher));

    /* Checking the text again at each search would be quadratic. */
    uint32_t flags = PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY_ATSTART;
    PCRE2_SPTR subject = (PCRE2_SPTR)text.chars;
    int code =
        pcre2_match(pattern, subject, text.size, from, flags, searcher->data, searcher->context);
    if (code == PCRE2_ERROR_JIT_STACKLIMIT) {
        flags |= PCRE2_NO_JIT; /* the interpreter backtracks on the heap */
        code = pcre2_match(pattern, subject, text.size, from, flags, searcher->data,
                           searcher->context);
    }
    if (code == PCRE2_ERROR_NOMATCH) return true;
    if (code < 0)
        return FAIL(searcher->error, ARGUMENT,
                    "the tokenizer's pattern gives up on this text (%s); encode it in parts",
                    explain(code).chars);
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(searcher->data);
    *out_match = (Match){true, offsets[0], offsets[1]};
    return true;
}
