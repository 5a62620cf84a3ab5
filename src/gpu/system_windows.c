#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

#include "gpu/system.h"

enum { PATH_CAPACITY = 4096, MAX_UTF8_BYTES_PER_UNIT = 3 };

static void append_wide(Text *path, const wchar_t *wide, size_t length) {
    char narrow[PATH_CAPACITY * MAX_UTF8_BYTES_PER_UNIT];
    int size =
        WideCharToMultiByte(CP_UTF8, 0, wide, (int)length, narrow, sizeof narrow, NULL, NULL);
    text_append(path, narrow, (size_t)size);
}

void system_append_own_folder(Text *path) {
    static const wchar_t OURS = 0;
    DWORD how =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE self;
    wchar_t wide[PATH_CAPACITY];
    if (!GetModuleHandleExW(how, &OURS, &self) || !GetModuleFileNameW(self, wide, PATH_CAPACITY))
        return;
    const wchar_t *slash = wcsrchr(wide, L'\\');
    if (slash) append_wide(path, wide, (size_t)(slash + 1 - wide));
}

bool system_has_file(const char *path) {
    wchar_t wide[PATH_CAPACITY];
    return MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, PATH_CAPACITY) &&
           GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
}

void system_append_cache_folder(Text *path) {
    const wchar_t *chosen = _wgetenv(L"PTERON_CACHE");
    const wchar_t *folder = chosen ? chosen : _wgetenv(L"LOCALAPPDATA");
    if (folder) append_wide(path, folder, wcslen(folder));
    if (!chosen && path->length) text_printf(path, "\\pteron");
}

/* Windows stops the other threads before it tells a DLL, perhaps while they hold a lock. */
void system_at_exit(void (*function)(void)) {
    (void)function;
}

void *system_open_library(const char *path, Text *cause) {
    wchar_t wide[PATH_CAPACITY];
    bool fits = MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, PATH_CAPACITY);
    HMODULE library = fits ? LoadLibraryW(wide) : NULL;
    if (!library) text_printf(cause, "%s: Windows error %lu", path, GetLastError());
    return library;
}

AnyFunction system_find_function(void *library, const char *name) {
    return (AnyFunction)GetProcAddress(library, name);
}

long system_processor_count(void) {
    return (long)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

const char SYSTEM_DRIVER[] = "the GPU's driver";

void system_advise_on_adapters(Error *error) {
    error_append(error, "install your GPU's driver from its maker, with Direct3D 12 or Vulkan");
}
