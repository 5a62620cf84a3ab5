#include "llm/timestamps.h"

#define BANNED (-1e30)

enum { ALL = 1 }; /* the one axis of the logits */

static Node *ban_unless(Graph *g, Node *is_allowed, Node *logits) {
    return build_where(g, is_allowed, logits, build_float(g, BANNED));
}

/* After one that opens comes text. After one that closes comes the next opening, or the end. */
static Node *keep_order(Graph *g, Node *logits, Node *ids, Node *latest, const Sym *numbers) {
    Node *first = build_number(g, numbers[TIMESTAMP_FIRST]);
    Node *was_timestamp = build_binary(g, OP_GE, latest, first);
    Node *follows_text =
        build_binary(g, OP_GT, build_number(g, numbers[TIMESTAMP_FOLLOWS_TEXT]), build_float(g, 0));
    Node *has_closed = build_binary(g, OP_AND, was_timestamp, follows_text);

    Node *later = build_number(g, sym_add(g, numbers[TIMESTAMP_SAID_LAST], SYM_ONE));
    Node *none = build_float(g, INT32_MAX);
    Node *lowest = build_where(g, has_closed, latest, build_where(g, was_timestamp, none, later));
    Node *is_in_time =
        build_binary(g, OP_AND, build_binary(g, OP_GE, ids, lowest),
                     build_binary(g, OP_LE, ids, build_number(g, numbers[TIMESTAMP_HIGHEST])));

    Node *lowest_text =
        build_where(g, has_closed, build_number(g, numbers[TIMESTAMP_END_TOKEN]),
                    build_where(g, build_binary(g, OP_LT, latest, build_integer(g, 0)), first,
                                build_float(g, 0)));
    Node *is_allowed = build_where(g, build_binary(g, OP_GE, ids, first), is_in_time,
                                   build_binary(g, OP_GE, ids, lowest_text));
    return ban_unless(g, is_allowed, logits);
}

/* The chance of a timestamp is spread over many, so it is their sum that competes with the text. */
static Node *weigh_against_text(Graph *g, Node *logits, Node *is_timestamp) {
    Node *zero = build_float(g, 0);
    Node *chances = build_normalize(g, logits, NORMALIZE_SOFTMAX, ALL, SYM_ZERO);
    Node *of_any = build_reduce(g, build_where(g, is_timestamp, chances, zero), OP_ADD, ALL);
    Node *of_text = build_reduce(g, build_where(g, is_timestamp, zero, chances), OP_MAXIMUM, ALL);
    return ban_unless(
        g, build_binary(g, OP_OR, is_timestamp, build_binary(g, OP_LE, of_any, of_text)), logits);
}

Node *build_timestamp_rules(Graph *g, Node *logits, Node *latest, const Sym *numbers) {
    Sym applies = g->cursor.guard = sym_less(g, SYM_ZERO, numbers[TIMESTAMP_FIRST]);
    Node *ids = build_iota(g, logits->shape.dims[0]);
    Node *is_timestamp = build_binary(g, OP_GE, ids, build_number(g, numbers[TIMESTAMP_FIRST]));
    Node *ruled = weigh_against_text(g, keep_order(g, logits, ids, latest, numbers), is_timestamp);
    g->cursor.guard = SYM_ONE;
    return build_choose(g, applies, ruled, logits);
}

void timestamps_begin(TimestampRules rules, double *numbers) {
    numbers[TIMESTAMP_FIRST] = rules.first_timestamp;
    numbers[TIMESTAMP_END_TOKEN] = rules.end_token;
    numbers[TIMESTAMP_HIGHEST] = rules.latest_opening;
    numbers[TIMESTAMP_SAID_LAST] = rules.first_timestamp - 1;
    numbers[TIMESTAMP_FOLLOWS_TEXT] = false;
}

void timestamps_advance(int32_t second_latest, double *numbers) {
    bool is_timestamp = second_latest >= numbers[TIMESTAMP_FIRST];
    numbers[TIMESTAMP_HIGHEST] = INT32_MAX;
    numbers[TIMESTAMP_FOLLOWS_TEXT] = second_latest >= 0 && !is_timestamp;
    if (is_timestamp) numbers[TIMESTAMP_SAID_LAST] = second_latest;
}
