/* A file takes the rights of its folder, and those in a user's profile are private. */
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <windows.h>

#include "base/path.h"
#include "gpu/private_file.h"

enum { PATH_CAPACITY = 4096 };

typedef struct WidePath {
    wchar_t units[PATH_CAPACITY];
} WidePath;

/* One that does not fit is empty, and so names no file. */
static WidePath widen(const char *path) {
    WidePath wide;
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide.units, PATH_CAPACITY)) wide.units[0] = 0;
    return wide;
}

FILE *private_file_open(const char *path) {
    return path_open_to_read(path);
}

FILE *private_file_create(char *path) {
    WidePath wide = widen(path);
    for (wchar_t *slash = wide.units; *slash && (slash = wcspbrk(slash + 1, L"/\\"));) {
        wchar_t separator = *slash;
        *slash = 0;
        _wmkdir(wide.units);
        *slash = separator;
    }
    struct _stat64 status;
    if (_wstat64(wide.units, &status) == 0 &&
        llabs(time(NULL) - status.st_mtime) > ABANDONED_DRAFT_SECONDS)
        _wunlink(wide.units);
    int descriptor = _wopen(wide.units, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                            _S_IREAD | _S_IWRITE);
    FILE *file = descriptor < 0 ? NULL : _fdopen(descriptor, "wb");
    if (!file && descriptor >= 0) _close(descriptor);
    return file;
}

bool private_file_rename(const char *from, const char *to) {
    return MoveFileExW(widen(from).units, widen(to).units, MOVEFILE_REPLACE_EXISTING);
}

void private_file_remove(const char *path) {
    _wunlink(widen(path).units);
}
