#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "base/path.h"

size_t path_folder_length(const char *path) {
    size_t length = strlen(path);
    while (length > 0 && !strchr("/\\:", path[length - 1]))
        length--;
    return length;
}

wchar_t *path_widen(const char *path) {
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    wchar_t *wide = length ? calloc((size_t)length, sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    else
        errno = length ? ENOMEM : EILSEQ;
    return wide;
}

FILE *path_open_to_read(const char *path) {
    wchar_t *wide = path_widen(path);
    FILE *stream = wide ? _wfopen(wide, L"rbN") : NULL;
    free(wide);
    return stream;
}
