#include "base/path.h"

FILE *path_open_to_read(const char *path) {
    return fopen(path, "rbe");
}
