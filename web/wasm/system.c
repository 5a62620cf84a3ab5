/* What the core takes from an operating system: files, which src/files.ts holds, and a clock. */
#include <stdlib.h>
#include <time.h>

#include "format/file.h"
#include "host.h"

IMPORT(findFile) FileHandle *host_find_file(const char *path);
IMPORT(fileSize) double host_file_size(FileHandle *file);
IMPORT(readFile) bool host_read_file(FileHandle *file, double offset, size_t size, void *into);
IMPORT(now) double host_milliseconds(void);

bool file_exists(const char *path) {
    return host_find_file(path);
}

/* A URL cannot be listed, so JavaScript finds a folder's files. */
bool file_list_folder(const char *path, void (*on_name)(void *context, const char *name),
                      void *context) {
    (void)path, (void)on_name, (void)context;
    return false;
}

const char *file_open(const char *path, FileHandle **out_file) {
    *out_file = host_find_file(path);
    return *out_file ? NULL : "it was not given to load";
}

/* A browser itself refuses to read a file that has changed. */
FileStamp file_stamp(FileHandle *file) {
    return (FileStamp){.size = (uint64_t)host_file_size(file)};
}

/* A read that fails never returns: JavaScript ends the module. */
const char *file_read_at(FileHandle *file, uint64_t offset, size_t size, void *into) {
    return host_read_file(file, (double)offset, size, into) ? NULL : "";
}

void file_close(FileHandle *file) {
    (void)file;
}

/* These two take the place of libc's, which would need WASI. */

char *getenv(const char *name) {
    (void)name;
    return NULL;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    int64_t nanoseconds = (int64_t)(host_milliseconds() * 1e6);
    *time = (struct timespec){nanoseconds / 1000000000, (long)(nanoseconds % 1000000000)};
    return 0;
}
