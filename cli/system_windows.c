/* Arguments and paths are in UTF-8 because pteron.manifest says so. */
#include <direct.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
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
