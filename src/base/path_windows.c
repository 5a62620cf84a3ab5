#include <errno.h>
#include <stdlib.h>
#include <windows.h>

#include "base/path.h"

FILE *path_open_to_read(const char *path) {
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    wchar_t *wide = length ? calloc((size_t)length, sizeof *wide) : NULL;
    if (!wide) {
        errno = length ? ENOMEM : EILSEQ;
        return NULL;
    }
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    FILE *stream = _wfopen(wide, L"rbN");
    free(wide);
    return stream;
}
