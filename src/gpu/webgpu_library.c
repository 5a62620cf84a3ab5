#include "gpu/webgpu_library.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "gpu/system.h"

static const struct {
    const char *name;
    size_t offset;
    bool is_own;
} FUNCTIONS[] = {
#define COMMON(name) {"wgpu" #name, offsetof(WebGpu, name), false},
#define OWN(name) {"wgpu" #name, offsetof(WebGpu, name), true},
    STANDARD_FUNCTIONS(COMMON) EXTENSION_FUNCTIONS(COMMON) OWN_FUNCTIONS(OWN)
#undef COMMON
#undef OWN
};

static Text find_library(void) {
    Text path = {0};
    const char *chosen = getenv("PTERON_WEBGPU_LIBRARY");
    bool is_chosen = chosen && *chosen;
    if (!is_chosen) system_append_own_folder(&path);
    text_printf(&path, "%s", is_chosen ? chosen : PTERON_WEBGPU_FILE_NAME);
    return path;
}

static bool load_from(const char *path, WebGpu *api, Error *error) {
    Text cause = {0};
    void *library = system_open_library(path, &cause);
    if (!library)
        error_set(error, PTERON_ERROR_DEVICE,
                  "cannot load the WebGPU library (%s); reinstall Pteron, or set "
                  "PTERON_WEBGPU_LIBRARY to libpteron_wgpu or to wgpu-native 29",
                  text_string(&cause));
    text_free(&cause);
    TRY(library);

    api->library = library;
    api->is_stock = !system_find_function(library, "wgpuPteronAdapterGetMatrixShape");
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        AnyFunction function = system_find_function(library, FUNCTIONS[i].name);
        if (!function && !(FUNCTIONS[i].is_own && api->is_stock))
            return FAIL(error, DEVICE,
                        "%s has no %s; use this version's libpteron_wgpu, or wgpu-native 29", path,
                        FUNCTIONS[i].name);
        memcpy((char *)api + FUNCTIONS[i].offset, (void *)&function, sizeof function);
    }
    return true;
}

bool webgpu_load(WebGpu *api, Error *error) {
    Text path = find_library();
    bool loaded = !path.failed && load_from(path.chars, api, error);
    text_free(&path);
    return loaded;
}

bool pteron_webgpu_is_stock(void) {
    WebGpu api;
    return webgpu_load(&api, &(Error){0}) && api.is_stock;
}
