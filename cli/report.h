/* What the compare and profile commands share. */
#pragma once

#include "options.h"
#include "pteron_debug.h"

/* The subject borrows `out_lineage`. */
pteron_subject subject_of(const Options *options, pteron_source *out_lineage);

/* To a file, or with no path as a line of stdout. */
bool report_write(pteron_report report, const char *path);

/* Prints a place such as "resnet.py:92". */
void print_place(const pteron_source_line *source);
