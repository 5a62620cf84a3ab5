#include "pattern.h"

#include "dialect.h"
#include "unicode.h"

typedef struct Reason {
    char chars[128];
} Reason;

static Reason explain(int code) {
    Reason reason = {0};
    pcre2_get_error_message(code, (PCRE2_UCHAR *)reason.chars, sizeof reason.chars);
    return reason;
}

static bool compile(Span regex, Span source, uint32_t flags, Pattern **out_pattern, Error *error) {
    int code;
    PCRE2_SIZE offset;
    *out_pattern =
        pcre2_compile((PCRE2_SPTR)regex.chars, regex.size, flags | PCRE2_UTF, &code, &offset, NULL);
    if (!*out_pattern)
        return FAIL(error, UNSUPPORTED, "PCRE2 refuses the pattern '%.*s': %s", SHOWN(source),
                    explain(code).chars);
    /* Where this fails, PCRE2 interprets the pattern. */
    pcre2_jit_compile(*out_pattern, PCRE2_JIT_COMPLETE);
    return true;
}

bool pattern_compile(Span source, PatternSyntax syntax, Pattern **out_pattern, Error *error) {
    *out_pattern = NULL;
    if (syntax == PATTERN_LITERAL)
        return compile(source, source, PCRE2_LITERAL, out_pattern, error);

    /* PCRE2 wrongly takes two negated properties for disjoint, and makes the first possessive. */
    uint32_t flags = PCRE2_UCP | PCRE2_NO_AUTO_POSSESS |
                     (syntax == PATTERN_ONIGURUMA ? PCRE2_MULTILINE : PCRE2_DOLLAR_ENDONLY);
    Text regex = {0};
    bool ok = dialect_translate(source, syntax, &regex, error) &&
              compile(span_of_text(&regex), source, flags, out_pattern, error);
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

static bool find(const Pattern *pattern, Span text, size_t from, Searcher *searcher,
                 Match *out_match) {
    *out_match = (Match){.start = text.size, .end = text.size};
    TRY(prepare(searcher));

    /* Checking the text again at each search would be quadratic. */
    uint32_t flags = PCRE2_NO_UTF_CHECK;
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

bool pattern_find_next(const Pattern *pattern, Span text, Searcher *searcher, Match *match) {
    Match previous = *match;
    TRY(find(pattern, text, previous.end, searcher, match));
    if (!previous.found || !match->found || match->end > previous.end) return true;
    if (previous.end == text.size) {
        match->found = false;
        return true;
    }
    size_t next = previous.end + first_character(span_from(text, previous.end)).size;
    return find(pattern, text, next, searcher, match);
}
