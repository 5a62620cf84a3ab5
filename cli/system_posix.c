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
