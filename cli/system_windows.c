/* Arguments and paths are in UTF-8 because pteron.manifest says so. */
#include <direct.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <windows.h>

#include "system.h"

static UINT shell_code_page;

/* The console outlives the command. */
static void restore_code_page(void) {
    SetConsoleOutputCP(shell_code_page);
}

void system_prepare_terminal(void) {
    shell_code_page = GetConsoleOutputCP();
    if (SetConsoleOutputCP(CP_UTF8)) atexit(restore_code_page);

    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode;
    if (GetConsoleMode(console, &mode)) {
        SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
}

/* Neither C: nor the \\server\share of a network path is a folder that can be made. */
bool system_ends_folder(const char *path, size_t at) {
    static const char separators[] = "/\\";
    size_t root = strspn(path, separators);
    for (int names = root == 2 ? 2 : 0; names > 0 && path[root]; names--) {
        root += strcspn(path + root, separators);
        root += strspn(path + root, separators);
    }
    return at > root && strchr(separators, path[at]) && path[at - 1] != ':';
}

/* There is no /dev/stdout, and a file that a stream holds open cannot be replaced. */
FILE *system_standard_stream(const char *path) {
    (void)path;
    return NULL;
}

/* The fopen of msvcrt.dll has no "x". */
FILE *system_create_file(const char *path) {
    int descriptor = _open(path, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
    return descriptor < 0 ? NULL : _fdopen(descriptor, "wb");
}

bool system_is_folder(const char *path) {
    DWORD attributes = GetFileAttributesA(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
}

bool system_make_folder(const char *path) {
    return _mkdir(path) == 0;
}

char *system_follow_links(const char *path) {
    (void)path;
    return NULL;
}

bool system_replace_file(const char *path, const char *replacement) {
    errno = EACCES;
    return MoveFileExA(replacement, path, MOVEFILE_REPLACE_EXISTING);
}
