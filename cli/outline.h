/* The outline of a chat template: all that it can print for a chat of plain text, in the order of
 * its source, with marks for what varies. That is enough to tell which known form it has, without
 * running it. */
#pragma once

#include <stdbool.h>

#include "memory.h"
#include "pteron_tokenizer.h"

#define MARK_ROLE "\1"
#define MARK_CONTENT "\2"
#define MARK_DATE "\3"
#define MARK_BRANCH "\4" /* where one starts that some chats take */
#define MARK_UNKNOWN "\5"
#define ALL_MARKS MARK_ROLE MARK_CONTENT MARK_DATE MARK_BRANCH MARK_UNKNOWN

typedef struct Outline {
    Bytes text;
    /* What it sets variables of such names to. */
    Bytes system;
    Bytes date;
    bool trims; /* the white space around messages */
} Outline;

Outline outline_template(const pteron_tokenizer_info *tokenizer);
void outline_release(Outline *outline);
