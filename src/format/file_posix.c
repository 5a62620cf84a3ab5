#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "format/file.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool file_list_folder(const char *path, void (*on_name)(void *context, const char *name),
                      void *context) {
    DIR *folder = opendir(path);
    if (!folder) return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        on_name(context, entry->d_name);
    closedir(folder);
    return true;
}

const char *file_open(const char *path, FileHandle **out_file) {
    struct stat status;
    if (stat(path, &status) != 0) return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a file";
    *out_file = (FileHandle *)path_open_to_read(path);
    return *out_file ? NULL : strerror(errno);
}

/* pread keeps no position, so models on several threads can share a program. */
const char *file_read_at(FileHandle *file, uint64_t offset, size_t size, void *into) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(fileno((FILE *)file), (char *)into + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return count ? strerror(errno) : "it shrank while open";
        done += (size_t)count;
    }
    return NULL;
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

FileStamp file_stamp(FileHandle *file) {
    struct stat status;
    if (fstat(fileno((FILE *)file), &status) != 0) return (FileStamp){0};
    return (FileStamp){(uint64_t)status.st_size, nanoseconds(status.st_mtim),
                       nanoseconds(status.st_ctim),
                       (uint64_t)status.st_nlink << 32 | status.st_mode};
}

void file_close(FileHandle *file) {
    if (file) (void)fclose((FILE *)file);
}
