/* What the files beside a tokenizer say: its chat template, and its named tokens. */
#include <jansson.h>

#include "file.h"
#include "tokenizer.h"

typedef struct ConfigReader {
    pteron_tokenizer *tokenizer;
    Span folder;
    Text path; /* of the latest file */
    Text file;
    Error *error;
} ConfigReader;

/* A missing file has no characters, which an empty one has. */
static bool read_sibling(ConfigReader *r, const char *name, Span *out_file) {
    r->path.length = r->file.length = 0;
    text_append_span(&r->path, r->folder);
    text_append_span(&r->path, span_of(name));
    *out_file = (Span){0};
    TRY(!r->path.failed);
    if (file_is_missing(r->path.chars)) return true;
    TRY(file_read_all(r->path.chars, &r->file, r->error));
    *out_file = without_byte_order_mark(span_of_text(&r->file));
    return true;
}

static bool keep_string(ConfigReader *r, const json_t *string, const char **out_string) {
    if (!json_is_string(string)) return true;
    *out_string = arena_string(&r->tokenizer->arena, json_string_value(string));
    return *out_string;
}

static bool read_named_token(ConfigReader *r, const json_t *token, const char **out_spelling) {
    return keep_string(r, json_is_object(token) ? json_object_get(token, "content") : token,
                       out_spelling);
}

static bool read_named_tokens(ConfigReader *r, const json_t *root) {
    pteron_tokenizer_info *info = &r->tokenizer->info;
    return read_named_token(r, json_object_get(root, "bos_token"), &info->bos_spelling) &&
           read_named_token(r, json_object_get(root, "eos_token"), &info->eos_spelling);
}

static bool read_tokenizer_config(ConfigReader *r, const json_t *root) {
    const json_t *given = json_object_get(root, "chat_template");
    const json_t *chosen = given;
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(given, i), "name"));
        if (name && strcmp(name, "default") == 0)
            chosen = json_object_get(json_array_get(given, i), "template");
    }
    if (given && !json_is_null(given) && !json_is_string(chosen))
        return FAIL(r->error, FORMAT, "it has no default chat template; fetch the file again");
    return keep_string(r, chosen, &r->tokenizer->info.chat_template) && read_named_tokens(r, root);
}

static bool add_stop_token(pteron_tokenizer *tokenizer, int64_t id) {
    return id < 0 || id >= tokenizer->info.vocabulary_size ||
           LIST_PUSH(&tokenizer->arena, &tokenizer->stop_tokens, (int32_t)id);
}

static bool read_generation_config(ConfigReader *r, const json_t *root) {
    const json_t *ids = json_object_get(root, "eos_token_id");
    for (size_t i = 0; i < (json_is_array(ids) ? json_array_size(ids) : 1); i++) {
        const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
        if (json_is_integer(id)) TRY(add_stop_token(r->tokenizer, json_integer_value(id)));
    }
    return true;
}

static bool read_object(ConfigReader *r, const char *name,
                        bool (*read)(ConfigReader *r, const json_t *root)) {
    Span file;
    TRY(read_sibling(r, name, &file));
    if (!file.chars) return true;
    /* model_max_length is often 10^30, which is too large for an integer. */
    size_t flags = read == read_generation_config ? 0 : JSON_DECODE_INT_AS_REAL;
    json_error_t fault;
    json_t *root = json_loadb(file.chars, file.size, flags, &fault);
    bool ok = json_is_object(root)
                  ? read(r, root)
                  : FAIL(r->error, FORMAT, "it is not a JSON object%s%s; fetch the file again",
                         root ? "" : ": ", root ? "" : fault.text);
    json_decref(root);
    return ok;
}

static bool read_template_file(ConfigReader *r) {
    Span file;
    TRY(read_sibling(r, "chat_template.jinja", &file));
    if (!file.chars) return true;
    if (memchr(file.chars, '\0', file.size))
        return FAIL(r->error, FORMAT, "it is not text in UTF-8; fetch the file again");
    TRY(span_keep(&r->tokenizer->arena, &file));
    r->tokenizer->info.chat_template = file.chars;
    return true;
}

static bool add_named_stop_token(pteron_tokenizer *tokenizer) {
    const char *spelling = tokenizer->info.eos_spelling;
    int32_t id = pteron_tokenizer_find_special(tokenizer, spelling);
    if (spelling && id == NO_TOKEN) id = vocabulary_find(&tokenizer->vocabulary, span_of(spelling));
    return add_stop_token(tokenizer, id);
}

bool tokenizer_read_config(pteron_tokenizer *tokenizer, Span folder, Error *error) {
    ConfigReader r = {tokenizer, folder, .error = error};
    bool ok = read_object(&r, "special_tokens_map.json", read_named_tokens) &&
              read_object(&r, "tokenizer_config.json", read_tokenizer_config) &&
              read_template_file(&r) && add_named_stop_token(tokenizer) &&
              read_object(&r, "generation_config.json", read_generation_config);
    if (!ok) error_prepend(error, "%s: ", text_string(&r.path));
    tokenizer->info.stop_tokens = tokenizer->stop_tokens.items;
    tokenizer->info.stop_token_count = tokenizer->stop_tokens.count;
    text_free(&r.path);
    text_free(&r.file);
    return ok;
}
