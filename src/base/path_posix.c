#include <string.h>

#include "base/path.h"

size_t path_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

FILE *path_open_to_read(const char *path) {
    return fopen(path, "rbe");
}
