#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "system.h"

void system_prepare_terminal(void) {
}

bool system_ends_folder(const char *path, size_t at) {
    return at > 0 && path[at] == '/';
}

static bool writes_to(FILE *stream, const struct stat *file) {
    struct stat own;
    return fstat(fileno(stream), &own) == 0 && own.st_dev == file->st_dev &&
           own.st_ino == file->st_ino;
}

FILE *system_standard_stream(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0) return NULL;
    if (writes_to(stdout, &file)) return stdout;
    return writes_to(stderr, &file) ? stderr : NULL;
}

FILE *system_create_file(const char *path) {
    return fopen(path, "wbx");
}

bool system_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool system_make_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

char *system_follow_links(const char *path) {
    return realpath(path, NULL);
}

bool system_replace_file(const char *path, const char *replacement) {
    struct stat old;
    if (stat(path, &old) == 0 && chmod(replacement, old.st_mode) != 0) return false;
    return rename(replacement, path) == 0;
}
