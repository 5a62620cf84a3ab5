#include "json.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "memory.h"

Json json_begin(void) {
    Json json = {allocate(1, sizeof(Text)), .nulls_non_finite = true};
    json_open(&json, NULL, '{');
    return json;
}

void json_end(Json *json) {
    json_close(json, '}');
    if (json->out->failed) exit_for_memory();
    puts(json->out->chars);
    text_free(json->out);
    free(json->out);
}
