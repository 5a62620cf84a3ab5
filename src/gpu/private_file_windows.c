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

FILE *private_file_open(const char *path) {
    return path_open_to_read(path);
}

FILE *private_file_create(char *path) {
    wchar_t *wide = path_widen(path);
    if (!wide) return NULL;
    for (wchar_t *slash = wide; *slash && (slash = wcspbrk(slash + 1, L"/\\"));) {
        wchar_t separator = *slash;
        *slash = 0;
        _wmkdir(wide);
        *slash = separator;
    }
    struct _stat64 status;
    if (_wstat64(wide, &status) == 0 &&
        llabs(time(NULL) - status.st_mtime) > ABANDONED_DRAFT_SECONDS)
        _wunlink(wide);
    int descriptor = _wopen(wide, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                            _S_IREAD | _S_IWRITE);
    free(wide);
    FILE *file = descriptor < 0 ? NULL : _fdopen(descriptor, "wb");
    if (!file && descriptor >= 0) _close(descriptor);
    return file;
}

bool private_file_rename(const char *from, const char *to) {
    wchar_t *wide_from = path_widen(from);
    wchar_t *wide_to = path_widen(to);
    bool is_moved =
        wide_from && wide_to && MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING);
    free(wide_from);
    free(wide_to);
    return is_moved;
}

void private_file_remove(const char *path) {
    wchar_t *wide = path_widen(path);
    if (wide) _wunlink(wide);
    free(wide);
}
