/* What the files that read a tokenizer.json, of version 1.0 or 2.0, have in common. */
#pragma once

#include <jansson.h>

#include "refusal.h"
#include "tokenizer.h"

typedef struct Reader {
    pteron_tokenizer *tokenizer;
    Arena *arena; /* the tokenizer's */
    Error *error;
    Searcher searcher;
    Steps *steps;          /* where new steps go */
    Steps decoding;        /* from a token's spelling to its text */
    bool decodes_bytes;    /* a token such as <0x0A> stands for that byte */
    bool decodes_as_whole; /* the tokens have been joined for what follows */
} Reader;

/* A part of the file, such as its normalizer, is a component: an object with a "type". */
typedef struct ComponentType {
    const char *name;
    bool (*read)(Reader *reader, const json_t *component);
} ComponentType;

typedef struct Part {
    const char *key;
    const char *sequence_key;   /* of the list in a component of type "Sequence" */
    const ComponentType *types; /* ended by a zeroed one */
} Part;

/* Reads the part, if the file has it. A component of any other type is refused by name. */
bool read_part(Reader *reader, const json_t *root, const Part *part);

extern const Part NORMALIZER, PIECE_NORMALIZER, PRE_TOKENIZER, POST_PROCESSOR, DECODER;

/* Sixteen times the largest vocabulary in use. Every id below the largest takes memory. */
enum { MAX_TOKENS = 1 << 22 };

/* These make the model, and a vocabulary with room for at least so many ids. */
bool read_bpe(Reader *reader, const json_t *model, size_t least_count);
bool read_unigram(Reader *reader, const json_t *model, size_t least_count);

/* Fields. A missing one and a null are the same. */

bool has_field(const json_t *object, const char *key);
bool field_is(const json_t *object, const char *key, const char *string);
bool field_flag(const json_t *object, const char *key, bool otherwise);
bool field_string(Reader *reader, const json_t *object, const char *key, Span *out_string);
/* The index of the field's value among `names`, which a NULL ends. */
bool field_choice(Reader *reader, const json_t *object, const char *key, const char *const *names,
                  int *out_index);

/* Checks that the value is a token's id, and below `limit`. */
bool read_id(Reader *reader, const json_t *value, size_t limit, int32_t *out_id);

static inline Span span_of_json(const json_t *string) {
    return json_is_string(string) ? (Span){json_string_value(string), json_string_length(string)}
                                  : span_of("");
}

#define REFUSE_FEATURE(reader, format, ...) \
    FAIL((reader)->error, UNSUPPORTED, "it uses " format LACKED_AND_FIX, __VA_ARGS__)
