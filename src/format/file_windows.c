#include <dirent.h>
#include <errno.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "base/path.h"
#include "format/file.h"

enum { MAX_READ_BYTES = 1 << 30 };

static HANDLE handle_of(FileHandle *file) {
    return (HANDLE)_get_osfhandle(_fileno((FILE *)file));
}

bool file_exists(const char *path) {
    FileHandle *file = (FileHandle *)path_open_to_read(path);
    bool exists = file || errno != ENOENT;
    file_close(file);
    return exists;
}

bool file_list_folder(const char *path, void (*on_name)(void *context, const char *name),
                      void *context) {
    wchar_t *wide = path_widen(path);
    _WDIR *folder = wide ? _wopendir(wide) : NULL;
    free(wide);
    if (!folder) return false;
    char name[4 * MAX_PATH];
    for (const struct _wdirent *entry; (entry = _wreaddir(folder));)
        if (WideCharToMultiByte(CP_UTF8, 0, entry->d_name, -1, name, sizeof name, NULL, NULL))
            on_name(context, name);
    _wclosedir(folder);
    return true;
}

const char *file_open(const char *path, FileHandle **out_file) {
    FileHandle *file = (FileHandle *)path_open_to_read(path);
    if (!file) return errno == EACCES ? "it is a folder, or is not yours to read" : strerror(errno);
    if (GetFileType(handle_of(file)) != FILE_TYPE_DISK) {
        file_close(file);
        return "it is not a file";
    }
    *out_file = file;
    return NULL;
}

/* Each read names its offset, so models on several threads can share a program. */
const char *file_read_at(FileHandle *file, uint64_t offset, size_t size, void *into) {
    for (size_t done = 0; done < size;) {
        uint64_t at = offset + done;
        OVERLAPPED place = {.Offset = (DWORD)at, .OffsetHigh = (DWORD)(at >> 32)};
        DWORD count = size - done < MAX_READ_BYTES ? (DWORD)(size - done) : MAX_READ_BYTES;
        bool is_read = ReadFile(handle_of(file), (char *)into + done, count, &count, &place);
        if (!is_read && GetLastError() != ERROR_HANDLE_EOF) return "the drive reports an error";
        if (count == 0) return "it shrank while open";
        done += count;
    }
    return NULL;
}

FileStamp file_stamp(FileHandle *file) {
    FILE_BASIC_INFO info;
    LARGE_INTEGER size;
    if (!GetFileSizeEx(handle_of(file), &size) ||
        !GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &info, sizeof info))
        return (FileStamp){0};
    return (FileStamp){(uint64_t)size.QuadPart, (uint64_t)info.LastWriteTime.QuadPart,
                       (uint64_t)info.ChangeTime.QuadPart, info.FileAttributes};
}

void file_close(FileHandle *file) {
    if (file) (void)fclose((FILE *)file);
}
