#include "values.h"

#include <stdio.h>
#include <string.h>

#include "base/shape_text.h"
#include "tensor.h"

static const char *const KIND_NAMES[] = {
    [PTERON_VALUE_TENSOR] = "tensor",
    [PTERON_VALUE_NUMBER] = "number",
    [PTERON_VALUE_STRING] = "string",
    [PTERON_VALUE_NONE] = "none",
};

pteron_value_info value_describe(const pteron_value_info *declared, const pteron_tensor *tensor) {
    pteron_value_info value = {
        .kind = declared->kind, .dtype = tensor->dtype, .rank = tensor->rank};
    memcpy(value.shape, tensor->shape, sizeof value.shape);
    return value;
}

void value_print(const pteron_value_info *value) {
    const char *dtype = pteron_dtype_name(value->dtype);
    if (value->kind == PTERON_VALUE_TENSOR) {
        printf("%s %s%s", dtype, value->dynamic ? "up to " : "",
               shape_text(value->shape, (int)value->rank).chars);
    } else if (value->kind == PTERON_VALUE_NUMBER) {
        printf("%s number", dtype);
    } else {
        fputs(KIND_NAMES[value->kind], stdout);
    }
}

void value_write_json(Json *json, const pteron_value_info *value) {
    json_put_string(json, "kind", KIND_NAMES[value->kind]);
    json_put_string(json, "dtype", pteron_dtype_name(value->dtype));
    json_put_integers(json, "shape", value->shape, value->rank);
}
