#include "reader.h"

static bool is_present(const json_t *value) {
    return value && !json_is_null(value);
}

bool has_field(const json_t *object, const char *key) {
    return is_present(json_object_get(object, key));
}

bool field_is(const json_t *object, const char *key, const char *string) {
    return span_is(span_of_json(json_object_get(object, key)), string);
}

bool field_flag(const json_t *object, const char *key, bool otherwise) {
    return has_field(object, key) ? json_is_true(json_object_get(object, key)) : otherwise;
}

bool field_string(Reader *reader, const json_t *object, const char *key, Span *out_string) {
    const json_t *value = json_object_get(object, key);
    *out_string = span_of_json(value);
    return json_is_string(value) ||
           FAIL(reader->error, FORMAT, "a \"%s\" is missing, or is not a string", key);
}

bool field_choice(Reader *reader, const json_t *object, const char *key, const char *const *names,
                  int *out_index) {
    Span value;
    TRY(field_string(reader, object, key, &value));
    for (*out_index = 0; names[*out_index]; ++*out_index)
        if (span_is(value, names[*out_index])) return true;
    return REFUSE_FEATURE(reader, "the %s \"%.*s\"", key, SHOWN(value));
}

bool read_id(Reader *reader, const json_t *value, size_t limit, int32_t *out_id) {
    json_int_t id = json_integer_value(value);
    if (!json_is_integer(value) || id < 0 || id >= (json_int_t)limit)
        return FAIL(reader->error, FORMAT, "a token's id is not a whole number below %zu", limit);
    *out_id = (int32_t)id;
    return true;
}

static bool read_component(Reader *reader, const json_t *component, const Part *part) {
    Span name;
    TRY(field_string(reader, component, "type", &name));
    for (const ComponentType *type = part->types; type->name; type++)
        if (span_is(name, type->name)) return type->read(reader, component);
    if (!span_is(name, "Sequence"))
        return REFUSE_FEATURE(reader, "the %s \"%.*s\"", part->key, SHOWN(name));

    const json_t *list = json_object_get(component, part->sequence_key);
    if (!json_is_array(list))
        return FAIL(reader->error, FORMAT, "a Sequence has no list \"%s\"", part->sequence_key);
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(read_component(reader, json_array_get(list, i), part));
    return true;
}

bool read_part(Reader *reader, const json_t *root, const Part *part) {
    const json_t *component = json_object_get(root, part->key);
    return !is_present(component) || read_component(reader, component, part);
}
