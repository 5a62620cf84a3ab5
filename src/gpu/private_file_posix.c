#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "gpu/private_file.h"

static FILE *as_stream(int descriptor, const char *mode) {
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (!file && descriptor >= 0) close(descriptor);
    return file;
}

FILE *private_file_open(const char *path) {
    /* To open a pipe would otherwise wait for a writer. */
    FILE *file = as_stream(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), "rb");
    struct stat status;
    if (!file || (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
                  status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))))
        return file;
    fclose(file);
    return NULL;
}

FILE *private_file_create(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    struct stat status;
    if (lstat(path, &status) == 0 && llabs(time(NULL) - status.st_mtime) > ABANDONED_DRAFT_SECONDS)
        unlink(path);
    return as_stream(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR), "wb");
}

bool private_file_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void private_file_remove(const char *path) {
    unlink(path);
}
