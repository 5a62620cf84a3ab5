/* Normalizers, pre-tokenizers and decoders, each as a few steps. */
#include <stdio.h>

#include "reader.h"
#include "unicode.h"

static const char GPT2_WORD_PATTERN[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

/* The steps here see text, so none can follow a component that has made bytes of it. */
static bool check_order(Reader *reader) {
    bool encoding = reader->steps != &reader->decoding;
    if (encoding ? reader->tokenizer->bpe.byte_level
                 : reader->decodes_bytes || reader->decodes_as_whole)
        return REFUSE_FEATURE(reader, "%s",
                              encoding ? "a pre_tokenizer after ByteLevel"
                                       : "a decoder that replaces text after ByteFallback or Fuse");
    return true;
}

static bool add_step(Reader *reader, Step step) {
    return check_order(reader) && steps_add(reader->arena, reader->steps, step, reader->error);
}

static bool add_search(Reader *reader, Step step, Span source, PatternSyntax syntax) {
    return check_order(reader) &&
           steps_add_search(reader->arena, reader->steps, step, source, syntax, reader->error);
}

static bool add_split(Reader *reader, SplitRule rule, Span source, PatternSyntax syntax) {
    return add_search(reader, (Step){.kind = STEP_SPLIT, .split = rule}, source, syntax);
}

static bool add_replace(Reader *reader, Span source, PatternSyntax syntax, Span replacement) {
    return add_search(reader, (Step){.kind = STEP_REPLACE, .text = replacement}, source, syntax);
}

static bool add_prepend(Reader *reader, PrependRule rule, Span text) {
    return add_step(reader, (Step){.kind = STEP_PREPEND, .prepend = rule, .text = text});
}

static bool read_pattern(Reader *reader, const json_t *component, Span *out_source,
                         PatternSyntax *out_syntax) {
    const json_t *pattern = json_object_get(component, "pattern");
    const json_t *regex = json_object_get(pattern, "Regex");
    if (json_is_object(regex)) {
        *out_syntax = field_is(regex, "syntax", "fancy_regex") ? PATTERN_REGEX : PATTERN_ONIGURUMA;
        return field_string(reader, regex, "pattern", out_source);
    }
    *out_syntax = regex ? PATTERN_ONIGURUMA : PATTERN_LITERAL;
    return field_string(reader, pattern, regex ? "Regex" : "String", out_source);
}

/* Normalizers */

static bool read_normal_form(Reader *reader, const json_t *component) {
    const char *name = json_string_value(json_object_get(component, "type"));
    return add_step(reader, (Step){.kind = STEP_NORMALIZE,
                                   .composed = strchr(name, 'C'),
                                   .compatible = strchr(name, 'K')});
}

static bool read_character_map(Reader *reader, const json_t *component) {
    Step step = {.kind = STEP_MAP_CHARACTERS};
    Span base64;
    return field_string(reader, component, "precompiled_charsmap", &base64) &&
           character_map_read(reader->arena, base64, &step.map, reader->error) &&
           add_step(reader, step);
}

static bool read_strip(Reader *reader, const json_t *component) {
    return add_step(reader, (Step){.kind = STEP_STRIP,
                                   .strip_left = field_flag(component, "strip_left", true),
                                   .strip_right = field_flag(component, "strip_right", true)});
}

static bool read_prepend(Reader *reader, const json_t *component) {
    Span text;
    return field_string(reader, component, "prepend", &text) &&
           add_prepend(reader, PREPEND_ALWAYS, text);
}

static bool read_replace(Reader *reader, const json_t *component) {
    Span source, replacement;
    PatternSyntax syntax;
    return read_pattern(reader, component, &source, &syntax) &&
           field_string(reader, component, "content", &replacement) &&
           add_replace(reader, source, syntax, replacement);
}

const Part NORMALIZER = {"normalizer", "normalizers",
                         (const ComponentType[]){
                             {"NFC", read_normal_form},
                             {"NFD", read_normal_form},
                             {"NFKC", read_normal_form},
                             {"NFKD", read_normal_form},
                             {"Precompiled", read_character_map},
                             {"Prepend", read_prepend},
                             {"Replace", read_replace},
                             {"Strip", read_strip},
                             {0},
                         }};

/* Piece normalizers: what version 2.0 takes out of the pre-tokenizers */

typedef enum MarkScheme { MARK_ALWAYS, MARK_FIRST, MARK_NEVER } MarkScheme;

/* Metaspace writes a mark for each space, and can put one in front. The way to say so has changed
 * twice. */
static bool read_mark(Reader *reader, const json_t *component, Span *out_mark, int *out_scheme) {
    static const char *const schemes[] = {"always", "first", "never", NULL};
    const char *key = has_field(component, "prepend") ? "prepend" : "prepend_scheme";
    *out_scheme = MARK_ALWAYS;
    if (has_field(component, key)) TRY(field_choice(reader, component, key, schemes, out_scheme));
    if (!field_flag(component, "add_prefix_space", true)) *out_scheme = MARK_NEVER;
    return field_string(reader, component, "replacement", out_mark);
}

/* What WhitespaceSplit and then Metaspace come to: each word but the first starts with a mark. */
static bool add_word_marking(Reader *reader, Span mark) {
    if (!mark.size || first_character(mark).size < mark.size)
        return FAIL(reader->error, FORMAT, "a Metaspace's \"replacement\" is not one character");
    char gap[sizeof "\\s+\\x{10FFFF}?"];
    snprintf(gap, sizeof gap, "\\s+\\x{%X}?", (unsigned)first_character(mark).code);
    return add_step(reader, (Step){.kind = STEP_STRIP, .strip_left = true, .strip_right = true}) &&
           add_replace(reader, span_of(gap), PATTERN_REGEX, mark);
}

static bool read_space_marking(Reader *reader, const json_t *component) {
    Span mark;
    int scheme;
    TRY(read_mark(reader, component, &mark, &scheme));
    TRY(field_is(component, "whitespace_match", "any_unicode")
            ? add_word_marking(reader, mark)
            : add_replace(reader, span_of(" "), PATTERN_LITERAL, mark));
    PrependRule rule = scheme == MARK_FIRST ? PREPEND_IF_MISSING_AT_START : PREPEND_IF_MISSING;
    return scheme == MARK_NEVER || add_prepend(reader, rule, mark);
}

static bool read_prefix_space(Reader *reader, const json_t *component) {
    (void)component;
    return add_prepend(reader, PREPEND_IF_MISSING, span_of(" "));
}

const Part PIECE_NORMALIZER = {"piece_normalizer", "normalizers",
                               (const ComponentType[]){
                                   {"Metaspace", read_space_marking},
                                   {"PrefixSpace", read_prefix_space},
                                   {0},
                               }};

/* Pre-tokenizers */

static bool read_byte_level(Reader *reader, const json_t *component) {
    TRY(check_order(reader));
    if (field_flag(component, "add_prefix_space", true)) TRY(read_prefix_space(reader, component));
    if (field_flag(component, "use_regex", true))
        TRY(add_split(reader, SPLIT_ISOLATED, span_of(GPT2_WORD_PATTERN), PATTERN_REGEX));
    reader->tokenizer->bpe.byte_level = true;
    return true;
}

static bool read_digits(Reader *reader, const json_t *component) {
    bool individual = field_flag(component, "individual_digits", false);
    return add_split(reader, SPLIT_ISOLATED, span_of(individual ? "\\p{N}" : "\\p{N}+"),
                     PATTERN_REGEX);
}

static bool read_metaspace(Reader *reader, const json_t *component) {
    TRY(read_space_marking(reader, component));
    Span mark = span_of_json(json_object_get(component, "replacement"));
    return !field_flag(component, "split", true) ||
           add_split(reader, SPLIT_MERGED_WITH_NEXT, mark, PATTERN_LITERAL);
}

static bool read_split(Reader *reader, const json_t *component) {
    static const char *const behaviors[] = {
        [SPLIT_ISOLATED] = "Isolated",
        [SPLIT_REMOVED] = "Removed",
        [SPLIT_MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
        [SPLIT_MERGED_WITH_NEXT] = "MergedWithNext",
        [SPLIT_CONTIGUOUS] = "Contiguous",
        NULL,
    };
    int rule = SPLIT_ISOLATED;
    if (has_field(component, "behavior"))
        TRY(field_choice(reader, component, "behavior", behaviors, &rule));
    Step step = {.kind = STEP_SPLIT,
                 .split = (SplitRule)rule,
                 .inverted = field_flag(component, "invert", false)};
    Span source;
    PatternSyntax syntax;
    return read_pattern(reader, component, &source, &syntax) &&
           add_search(reader, step, source, syntax);
}

static bool read_white_space_split(Reader *reader, const json_t *component) {
    (void)component;
    return add_split(reader, SPLIT_REMOVED, span_of("\\s+"), PATTERN_REGEX);
}

const Part PRE_TOKENIZER = {"pre_tokenizer", "pretokenizers",
                            (const ComponentType[]){
                                {"ByteLevel", read_byte_level},
                                {"Digits", read_digits},
                                {"Metaspace", read_metaspace},
                                {"Split", read_split},
                                {"WhitespaceSplit", read_white_space_split},
                                {0},
                            }};

/* Decoders */

static bool read_byte_fallback(Reader *reader, const json_t *component) {
    (void)component;
    reader->decodes_bytes = true;
    return !reader->decodes_as_whole || REFUSE_FEATURE(reader, "%s", "ByteFallback after Fuse");
}

/* The vocabulary of a byte-level model is held as bytes from the start. */
static bool read_byte_level_decoder(Reader *reader, const json_t *component) {
    (void)component;
    reader->decodes_as_whole = true;
    return reader->tokenizer->bpe.byte_level ||
           REFUSE_FEATURE(reader, "%s", "a ByteLevel decoder on a model that is not byte-level");
}

static bool read_fuse(Reader *reader, const json_t *component) {
    (void)component;
    reader->decodes_as_whole = true;
    return true;
}

static bool read_metaspace_decoder(Reader *reader, const json_t *component) {
    Span mark;
    int scheme;
    TRY(read_mark(reader, component, &mark, &scheme));
    if (scheme != MARK_NEVER) reader->tokenizer->leading_spaces++;
    return add_replace(reader, mark, PATTERN_LITERAL, span_of(" "));
}

static bool read_strip_decoder(Reader *reader, const json_t *component) {
    json_int_t start = json_integer_value(json_object_get(component, "start"));
    json_int_t stop = json_integer_value(json_object_get(component, "stop"));
    if (!reader->decodes_as_whole || !field_is(component, "content", " ") || start < 0 || stop)
        return REFUSE_FEATURE(reader, "%s", "a Strip decoder for more than a text's first spaces");
    reader->tokenizer->leading_spaces += (size_t)start;
    return true;
}

const Part DECODER = {"decoder", "decoders",
                      (const ComponentType[]){
                          {"ByteFallback", read_byte_fallback},
                          {"ByteLevel", read_byte_level_decoder},
                          {"Fuse", read_fuse},
                          {"Metaspace", read_metaspace_decoder},
                          {"Replace", read_replace},
                          {"Strip", read_strip_decoder},
                          {0},
                      }};
