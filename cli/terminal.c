#include "terminal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/utf8.h"

static void write_escaped(FILE *stream, const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        Character character = utf8_decode(text + at, size - at);
        bool is_whole = character.wholeness == CHARACTER_WHOLE;
        if (is_whole && !is_control_character(character.code)) {
            fwrite(text + at, 1, character.size, stream);
        } else if (character.code == '\n') {
            fputs("\\n", stream);
        } else if (is_whole && character.size > 1) {
            fprintf(stream, "\\u%04x", (unsigned)character.code);
        } else {
            for (size_t i = 0; i < character.size; i++) {
                fprintf(stream, "\\x%02x", (unsigned char)text[at + i]);
            }
        }
        at += character.size;
    }
}

void note(const char *format, ...) {
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    fputs("pteron: ", stderr);
    write_escaped(stderr, line, strlen(line));
    fputc('\n', stderr);
    fflush(stderr); /* Windows has no line buffering */
}

void print_text(const char *text, size_t size) {
    write_escaped(stdout, text, size);
}

void print_name(const char *name) {
    print_text(name, strlen(name));
}

void print_prose(const char *text, size_t size) {
    if (isatty(STDOUT_FILENO)) {
        for (size_t start = 0, at = 0; at <= size; at++) {
            if (at < size && text[at] != '\n' && text[at] != '\t') continue;
            print_text(text + start, at - start);
            if (at < size) putchar(text[at]);
            start = at + 1;
        }
    } else {
        fwrite(text, 1, size, stdout);
    }
    fflush(stdout);
}

void print_bytes(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024) {
        printf("%" PRIu64 " B", bytes);
        return;
    }
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < ARRAY_LENGTH(units); unit++) {
        amount /= 1024;
    }
    printf("%.1f %s", amount, units[unit]);
}
