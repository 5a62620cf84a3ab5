#include <string.h>

#include "../fuzz/flat_writer.h"
#include "format/xnnpack.h"
#include "support.h"

enum { HEADER_SIZE = 32, TABLES_AT = 10, TABLES_SIZE_AT = 14, BYTES_SIZE_AT = 22 };
enum { GRAPH_VALUES = 2, GRAPH_CONSTANTS = 8, TENSOR_CONSTANT = 3, TENSOR_ID = 6 };

static Text blob_of_constants(size_t count) {
    Text blob = {0};
    size_t root = put_zeros(&blob, HEADER_SIZE + 4) + HEADER_SIZE;
    size_t graph = put_table(&blob, root, GRAPH_CONSTANTS + 1, 0);
    size_t values = put_vector(&blob, field_of(graph, GRAPH_VALUES), count, 4);
    size_t constants = put_vector(&blob, field_of(graph, GRAPH_CONSTANTS), count + 1, 4);
    for (size_t i = 0; i < count; i++) {
        size_t value = put_table(&blob, values + 4 * i, 2, 0);
        size_t tensor = put_table(&blob, field_of(value, 1), TENSOR_ID + 1, 0);
        put_field(&blob, value, 0, 1);
        put_field(&blob, tensor, 0, 1);
        put_field(&blob, tensor, TENSOR_CONSTANT, i + 1);
        put_field(&blob, tensor, TENSOR_ID, i);
        put_table(&blob, constants + 4 * (i + 1), 0, 0);
    }
    memcpy(blob.chars + 4, "XH00", 4);
    put_number(&blob, TABLES_AT, HEADER_SIZE, 4);
    put_number(&blob, TABLES_SIZE_AT, blob.length - HEADER_SIZE, 4);
    put_number(&blob, BYTES_SIZE_AT, sizeof(float), 8);
    return blob;
}

/* Finding each in their list must not use up the budget for decoding. */
TEST(thousands_of_constants_are_no_damage) {
    enum { COUNT = 5000 };
    Text bytes = blob_of_constants(COUNT);
    Pte pte = {.files = &(Source){"blob", bytes.length, (const uint8_t *)bytes.chars}};
    XnnpackBlob blob;
    Error error = {0};
    xnnpack_decode(&pte, (FileRange){.size = bytes.length}, &pte.arena, &blob, &error);
    assert_no_error(error);
    assert_int_equal(blob.values.count, COUNT);
    assert_true(blob.values.items[COUNT - 1].tensor->has_data);
    arena_free(&pte.arena);
    text_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(thousands_of_constants_are_no_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
