#include "gpu/webgpu_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static const struct {
    const char *name;
    size_t offset;
} FUNCTIONS[] = {
#define X(name) {"wgpu" #name, offsetof(WebGpu, name)},
    STANDARD_FUNCTIONS(X) EXTENSION_FUNCTIONS(X)
#undef X
};

static void find_library(char path[PATH_MAX]) {
    const char *chosen = getenv("PTERON_WEBGPU_LIBRARY");
    if (chosen && *chosen) {
        (void)snprintf(path, PATH_MAX, "%s", chosen);
        return;
    }
    Dl_info self;
    const char *ours = dladdr(FUNCTIONS, &self) && self.dli_fname ? self.dli_fname : "";
    const char *slash = strrchr(ours, '/');
    int folder_length = slash ? (int)(slash + 1 - ours) : 0;
    (void)snprintf(path, PATH_MAX, "%.*s%s", folder_length, ours, PTERON_WEBGPU_FILE_NAME);
}

bool webgpu_load(WebGpu *api, Error *error) {
    char path[PATH_MAX];
    find_library(path);
    /* It is never unloaded: drivers leave threads and exit handlers behind. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return FAIL(error, DEVICE,
                    "cannot load the WebGPU library (%s); reinstall Pteron, or set "
                    "PTERON_WEBGPU_LIBRARY to a build of wgpu-native 29",
                    dlerror());

    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        void *function = dlsym(library, FUNCTIONS[i].name);
        if (!function)
            return FAIL(error, DEVICE, "%s has no %s; use wgpu-native 29", path, FUNCTIONS[i].name);
        memcpy((char *)api + FUNCTIONS[i].offset, (void *)&function, sizeof function);
    }
    return true;
}
