#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "file.h"
#include "terminal.h"

pteron_subject subject_of(const Options *options, pteron_source *out_lineage) {
    *out_lineage = (pteron_source){.path = options->lineage};
    return (pteron_subject){options->method, options->graph, options->lineage ? out_lineage : NULL};
}

bool report_write(pteron_report report, const char *path) {
    if (path) return file_write(path, report.bytes, report.size, NULL, 0);
    fwrite(report.bytes, 1, report.size, stdout);
    putchar('\n');
    return true;
}

void print_place(const pteron_source_line *source) {
    const char *slash = strrchr(source->file, '/');
    print_name(slash ? slash + 1 : source->file);
    printf(":%" PRIu32, source->line);
}
