/* The order in which Whisper may say its timestamps. Each stretch of text lies between two, and
 * time never runs back. The rules act on the GPU, where the latest token is. */
#pragma once

#include "graph/build.h"

typedef struct TimestampRules {
    int32_t first_timestamp; /* those after it count on in time; 0 for no rules */
    int32_t end_token;       /* text comes before it */
    int32_t latest_opening;  /* the last timestamp with which a window can open */
} TimestampRules;

/* What the host knows, which can lack the latest token. */
enum {
    TIMESTAMP_FIRST,
    TIMESTAMP_END_TOKEN,
    TIMESTAMP_HIGHEST,
    TIMESTAMP_SAID_LAST,
    TIMESTAMP_FOLLOWS_TEXT, /* whether the latest token does */
    TIMESTAMP_NUMBERS
};

/* `latest` is negative before the first choice. */
Node *build_timestamp_rules(Graph *g, Node *logits, Node *latest, const Sym *numbers);

void timestamps_begin(TimestampRules rules, double *numbers);
/* Before each choice but the first. `second_latest` is negative if there is none. */
void timestamps_advance(int32_t second_latest, double *numbers);
