#include "tokenizer.h"

#include <stdlib.h>

#include "base/api.h"
#include "base/file_kind.h"
#include "file.h"

#define FIX "give the tokenizer.json that came with the model"

static bool looks_like_json(Span file) {
    size_t at = 0;
    while (at < file.size && file.chars[at] && strchr(" \t\r\n", file.chars[at]))
        at++;
    return at < file.size && file.chars[at] == '{';
}

/* A protocol buffer whose first field, a piece, starts with its own first field. */
static bool looks_like_sentencepiece(Span file) {
    return file.size > 2 && file.chars[0] == 0x0a && file.chars[2] == 0x0a;
}

static bool read_any_format(pteron_tokenizer *tokenizer, Span file, Error *error) {
    file = without_byte_order_mark(file);
    if (file_kind_of(file.chars, file.size)) {
        error_set_wrong_kind(error, "it", file.chars, file.size, "a tokenizer", FIX);
        return false;
    }
    TRY(file_check_size(file.size, error));
    if (looks_like_json(file)) return tokenizer_read_json(tokenizer, file, error);
    if (looks_like_tiktoken(file)) return tokenizer_read_tiktoken(tokenizer, file, error);
    if (looks_like_sentencepiece(file))
        return FAIL(error, UNSUPPORTED,
                    "it is a SentencePiece model, which Pteron does not read; give the "
                    "tokenizer.json of the same model");
    return FAIL(error, FORMAT,
                "it is neither a tokenizer.json nor Llama 3's tokenizer.model; " FIX);
}

static bool read_source(pteron_tokenizer *tokenizer, const pteron_source *source, Error *error) {
    Text file = {0};
    bool ok = source->bytes ? read_any_format(tokenizer, (Span){source->bytes, source->size}, error)
                            : file_read_all(source->path, &file, error) &&
                                  read_any_format(tokenizer, span_of_text(&file), error);
    text_free(&file);
    if (!ok) error_prepend(error, "%s: ", source->path ? source->path : "the tokenizer");
    return ok;
}

/* Where Unicode may yet put letters, marks or digits. New emoji lie elsewhere, and split as any
 * unassigned character does. */
static bool compile_unknown_characters(pteron_tokenizer *tokenizer, Error *error) {
    Span unassigned =
        span_of("[\\x{100}-\\x{FDCF}\\x{10000}-\\x{1EFFF}\\x{20000}-\\x{3FFFD}](?<=\\p{Cn})");
    return !tokenizer->steps.need_unicode ||
           pattern_compile(unassigned, PATTERN_REGEX, &tokenizer->unknown_characters, error);
}

static bool read_all(pteron_tokenizer *tokenizer, pteron_source source, Error *error) {
    if (!source.bytes) {
        Text inside = {0};
        text_printf(&inside, "%s/tokenizer.json", source.path);
        const char *path = inside.failed ? NULL : arena_string(&tokenizer->arena, inside.chars);
        text_free(&inside);
        TRY(path);
        if (*source.path && !file_is_missing(path)) source.path = path;
    }
    TRY(read_source(tokenizer, &source, error) && compile_unknown_characters(tokenizer, error));
    added_index(&tokenizer->added_before_normalizing);
    added_index(&tokenizer->added_after_normalizing);
    added_index(&tokenizer->specials);
    tokenizer->info.vocabulary_size = (int64_t)tokenizer->vocabulary.count;
    return source.bytes || tokenizer_read_config(tokenizer, folder_of(source.path), error);
}

static bool open_tokenizer(const pteron_source *source, pteron_tokenizer **out_tokenizer,
                           Error *error) {
    pteron_tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    TRY(tokenizer);
    atomic_init(&tokenizer->references, 1);
    if (read_all(tokenizer, *source, error))
        *out_tokenizer = tokenizer;
    else
        pteron_tokenizer_release(tokenizer);
    return *out_tokenizer;
}

bool tokenizer_name_added(pteron_tokenizer *tokenizer, AddedToken *token) {
    TRY(span_keep(&tokenizer->arena, &token->spelling));
    Token *named = &tokenizer->vocabulary.tokens[token->id];
    *named = (Token){token->spelling, token->special};
    if (token->special && token->spelling.size)
        TRY(LIST_PUSH(&tokenizer->arena, &tokenizer->specials.list, *token));
    return !token->special || table_put(&tokenizer->arena, &tokenizer->special_by_spelling,
                                        token->spelling.chars, token->spelling.size, named);
}

pteron_status pteron_tokenizer_open(const pteron_source *source, pteron_tokenizer **out_tokenizer,
                                    pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (out_tokenizer) *out_tokenizer = NULL;
    bool ok = api_require(source && (source->path || source->bytes) && out_tokenizer, "an argument",
                          error) &&
              open_tokenizer(source, out_tokenizer, error);
    return api_end(ok, error);
}

void pteron_tokenizer_release(pteron_tokenizer *tokenizer) {
    if (!tokenizer || atomic_fetch_sub(&tokenizer->references, 1) > 1) return;
    steps_free(&tokenizer->steps);
    pattern_free(tokenizer->unknown_characters);
    arena_free(&tokenizer->arena);
    free(tokenizer);
}

const pteron_tokenizer_info *pteron_tokenizer_describe(const pteron_tokenizer *tokenizer) {
    return tokenizer ? &tokenizer->info : NULL;
}

int32_t pteron_tokenizer_find_special(const pteron_tokenizer *tokenizer, const char *spelling) {
    if (!tokenizer || !spelling) return NO_TOKEN;
    const Token *token = table_get(&tokenizer->special_by_spelling, spelling, strlen(spelling));
    return token ? (int32_t)(token - tokenizer->vocabulary.tokens) : NO_TOKEN;
}
