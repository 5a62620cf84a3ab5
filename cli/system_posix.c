#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "system.h"

void system_prepare_terminal(void) {
}

bool system_ends_folder(const char *path, size_t at) {
    return at > 0 && path[at] == '/';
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
