/* The post-processor: which tokens go before and after a text. */
#include "reader.h"

enum { MAX_TEMPLATE_TOKENS = 1024 };

typedef LIST(int32_t) Ids;

static bool append_id(Reader *reader, const json_t *value, Ids *ids) {
    int32_t id;
    return read_id(reader, value, reader->tokenizer->vocabulary.count, &id) &&
           LIST_PUSH(reader->arena, ids, id);
}

static bool append_ids(Reader *reader, const json_t *list, Ids *ids) {
    if (!json_is_array(list))
        return FAIL(reader->error, FORMAT, "its template has a special token with no \"ids\"");
    if (ids->count + json_array_size(list) > MAX_TEMPLATE_TOKENS)
        return REFUSE_FEATURE(reader, "a template of more than %d tokens", MAX_TEMPLATE_TOKENS);
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(append_id(reader, json_array_get(list, i), ids));
    return true;
}

/* Version 1.0 names a special token and lists its ids apart; 2.0 lists them in place. */
static const json_t *ids_of_item(const json_t *component, const json_t *item) {
    const json_t *name = json_object_get(json_object_get(item, "SpecialToken"), "id");
    const json_t *specials = json_object_get(component, "special_tokens");
    return json_object_get(name ? json_object_get(specials, span_of_json(name).chars) : item,
                           "ids");
}

static bool set_tokens_around(Reader *reader, Ids before, Ids after) {
    pteron_tokenizer_info *info = &reader->tokenizer->info;
    if (info->begin_token_count || info->end_token_count)
        return REFUSE_FEATURE(reader, "%s", "a second post_processor that adds tokens");
    info->begin_tokens = before.items;
    info->begin_token_count = before.count;
    info->end_tokens = after.items;
    info->end_token_count = after.count;
    return true;
}

static bool read_template(Reader *reader, const json_t *component) {
    const json_t *items = json_object_get(component, "single");
    Ids before = {0}, after = {0};
    size_t texts = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (has_field(item, "Sequence") || has_field(item, "seq")) {
            texts++;
        } else {
            TRY(append_ids(reader, ids_of_item(component, item), texts ? &after : &before));
        }
    }
    if (texts != 1)
        return REFUSE_FEATURE(reader, "a TemplateProcessing that holds the text %zu times", texts);
    return set_tokens_around(reader, before, after);
}

/* Each of its two tokens is a spelling and an id. */
static bool read_roberta(Reader *reader, const json_t *component) {
    Ids before = {0}, after = {0};
    return append_id(reader, json_array_get(json_object_get(component, "cls"), 1), &before) &&
           append_id(reader, json_array_get(json_object_get(component, "sep"), 1), &after) &&
           set_tokens_around(reader, before, after);
}

/* This one only moves the offsets of tokens, which are not reported. */
static bool accept_byte_level(Reader *reader, const json_t *component) {
    (void)reader, (void)component;
    return true;
}

const Part POST_PROCESSOR = {"post_processor", "processors",
                             (const ComponentType[]){
                                 {"ByteLevel", accept_byte_level},
                                 {"RobertaProcessing", read_roberta},
                                 {"TemplateProcessing", read_template},
                                 {0},
                             }};
