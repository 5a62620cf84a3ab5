#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "gpu/system.h"

void system_append_own_folder(Text *path) {
    static const char OURS = 0;
    Dl_info self;
    const char *slash =
        dladdr(&OURS, &self) && self.dli_fname ? strrchr(self.dli_fname, '/') : NULL;
    if (slash) text_append(path, self.dli_fname, (size_t)(slash + 1 - self.dli_fname));
}

void *system_open_library(const char *path, Text *cause) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) text_printf(cause, "%s", dlerror());
    return library;
}

AnyFunction system_find_function(void *library, const char *name) {
    return (AnyFunction)dlsym(library, name);
}

long system_processor_count(void) {
    return sysconf(_SC_NPROCESSORS_ONLN);
}
