/* Files by path. file_posix.c and file_windows.c have those on disk; the web package has its own.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct FileHandle FileHandle;

/* What the system notes of an open file, in units of its own. */
typedef struct FileStamp {
    uint64_t size;
    uint64_t written;    /* when; a program that copies can set this back */
    uint64_t touched;    /* when it was last written, moved or given other attributes */
    uint64_t attributes; /* its permissions and its number of names */
} FileStamp;

bool file_exists(const char *path);
/* False if the path is no folder that can be read. */
bool file_list_folder(const char *path, void (*on_name)(void *context, const char *name),
                      void *context);
/* These two return NULL, or else the cause of their failure: "" for bytes that a browser has yet to
 * fetch. */
const char *file_open(const char *path, FileHandle **out_file);
const char *file_read_at(FileHandle *file, uint64_t offset, size_t size, void *into);
FileStamp file_stamp(FileHandle *file);
void file_close(FileHandle *file);
