/* Llama 3's tokenizer.model has a line for each token: its bytes in base64, a space and its id.
 * The pattern and the special tokens are not in the file. */
#include <stdio.h>

#include "base/numbers.h"
#include "base64.h"
#include "tokenizer.h"

/* Other models publish this format too, with other patterns. The smallest is GPT-2's. */
enum { LLAMA3_COUNT = 128000, SMALLEST_PUBLISHED_COUNT = 50256 };

static const char WORD_PATTERN[] =
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}"
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

/* Their ids follow those of the file. Each that has no name here is reserved, and numbered. */
static const char *const SPECIAL_NAMES[256] = {
    [0] = "begin_of_text", [1] = "end_of_text",     [4] = "finetune_right_pad_id",
    [5] = "step_id",       [6] = "start_header_id", [7] = "end_header_id",
    [8] = "eom_id",        [9] = "eot_id",          [10] = "python_tag",
    [11] = "image",
};

/* Moves past the next line that is not blank, and returns it; it is empty at the end. */
static Span take_line(Span *rest) {
    while (rest->size && (rest->chars[0] == '\n' || rest->chars[0] == '\r'))
        *rest = span_from(*rest, 1);
    Span line = {rest->chars, 0};
    while (line.size < rest->size && line.chars[line.size] != '\n' && line.chars[line.size] != '\r')
        line.size++;
    *rest = span_from(*rest, line.size);
    return line;
}

static bool parse_id(Span digits, int32_t *out_id) {
    *out_id = 0;
    ONLY_IF(digits.size > 0 && digits.size < 10);
    for (size_t i = 0; i < digits.size; i++) {
        ONLY_IF(digits.chars[i] >= '0' && digits.chars[i] <= '9');
        *out_id = 10 * *out_id + (digits.chars[i] - '0');
    }
    return true;
}

static bool parse_line(Span line, Text *out_spelling, int32_t *out_id) {
    const char *space = memchr(line.chars, ' ', line.size);
    ONLY_IF(space);
    size_t at = (size_t)(space - line.chars);
    return base64_decode(span_slice(line, 0, at), out_spelling) &&
           parse_id(span_from(line, at + 1), out_id);
}

bool looks_like_tiktoken(Span file) {
    int32_t id;
    return parse_line(take_line(&file), NULL, &id);
}

static bool read_token(pteron_tokenizer *tokenizer, Span line, size_t count, Text *spelling,
                       Error *error) {
    Vocabulary *vocabulary = &tokenizer->vocabulary;
    int32_t id;
    spelling->length = 0;
    if (!parse_line(line, spelling, &id))
        return FAIL(error, FORMAT, "the line '%.*s' is not a token in base64 and an id",
                    SHOWN(line));
    if ((size_t)id >= count || vocabulary->tokens[id].text.size)
        return FAIL(error, FORMAT,
                    "its %zu tokens must have each id below that once, unlike '%.*s'", count,
                    SHOWN(line));
    return !spelling->failed &&
           vocabulary_add(&tokenizer->arena, vocabulary, id, span_of_text(spelling));
}

static bool read_tokens(pteron_tokenizer *tokenizer, Span file, size_t count, Error *error) {
    Text spelling = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_token(tokenizer, take_line(&file), count, &spelling, error);
    text_free(&spelling);
    return ok;
}

static bool require_byte_tokens(Vocabulary *vocabulary, Error *error) {
    vocabulary_use_raw_bytes(vocabulary);
    for (int byte = 0; byte < 256; byte++) {
        if (vocabulary->byte_tokens[byte] == NO_TOKEN)
            return FAIL(error, FORMAT, "it has no token for the byte 0x%02x; is it cut short?",
                        byte);
    }
    return true;
}

static bool add_special_tokens(pteron_tokenizer *tokenizer, int32_t first_id) {
    Arena *arena = &tokenizer->arena;
    for (int i = 0, reserved = 0; i < (int)COUNT_OF(SPECIAL_NAMES); i++) {
        char spelling[48];
        if (SPECIAL_NAMES[i]) {
            snprintf(spelling, sizeof spelling, "<|%s|>", SPECIAL_NAMES[i]);
        } else {
            snprintf(spelling, sizeof spelling, "<|reserved_special_token_%d|>", reserved++);
        }
        AddedToken token = {.spelling = span_of(spelling), .id = first_id + i, .special = true};
        TRY(tokenizer_name_added(tokenizer, &token));
        TRY(LIST_PUSH(arena, &tokenizer->added_before_normalizing.list, token));
    }
    tokenizer->info.begin_token_count = 1;
    tokenizer->info.begin_tokens = arena_copy(arena, &first_id, sizeof first_id);
    return tokenizer->info.begin_tokens;
}

bool tokenizer_read_tiktoken(pteron_tokenizer *tokenizer, Span file, Error *error) {
    size_t count = 0;
    for (Span rest = file; take_line(&rest).size;)
        count++;
    if (count >= SMALLEST_PUBLISHED_COUNT && count != LLAMA3_COUNT)
        return FAIL(
            error, UNSUPPORTED,
            "it has %zu tokens where Llama 3's has %d, and does not say how to split text; "
            "give the tokenizer.json of the same model, or fetch it again if it is cut short",
            count, LLAMA3_COUNT);

    Arena *arena = &tokenizer->arena;
    Vocabulary *vocabulary = &tokenizer->vocabulary;
    tokenizer->bpe = (Bpe){.vocabulary = vocabulary, .byte_level = true, .whole_words_first = true};
    Step specials = {.kind = STEP_ADDED_TOKENS, .added = &tokenizer->added_before_normalizing};
    Step words = {.kind = STEP_SPLIT, .split = SPLIT_ISOLATED};
    return vocabulary_init(arena, vocabulary, count + COUNT_OF(SPECIAL_NAMES)) &&
           read_tokens(tokenizer, file, count, error) && require_byte_tokens(vocabulary, error) &&
           add_special_tokens(tokenizer, (int32_t)count) &&
           steps_add(arena, &tokenizer->steps, specials, error) &&
           steps_add_search(arena, &tokenizer->steps, words, span_of(WORD_PATTERN), PATTERN_REGEX,
                            error);
}
