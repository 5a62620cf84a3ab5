#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "gpu/system.h"

void system_append_own_folder(Text *path) {
    static const char OURS = 0;
    Dl_info self;
    const char *slash =
        dladdr(&OURS, &self) && self.dli_fname ? strrchr(self.dli_fname, '/') : NULL;
    if (slash) text_append(path, self.dli_fname, (size_t)(slash + 1 - self.dli_fname));
}

#ifdef __APPLE__
#define CACHES_AT_HOME "Library/Caches"
#else
#define CACHES_AT_HOME ".cache"
#endif

bool system_has_file(const char *path) {
    return access(path, F_OK) == 0;
}

void system_append_cache_folder(Text *path) {
    const char *chosen = getenv("PTERON_CACHE");
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (chosen)
        text_printf(path, "%s", chosen);
    else if (caches && *caches == '/')
        text_printf(path, "%s/pteron", caches);
    else if (home && *home == '/')
        text_printf(path, "%s/" CACHES_AT_HOME "/pteron", home);
}

void system_at_exit(void (*function)(void)) {
    (void)atexit(function);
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

#ifdef __APPLE__
const char SYSTEM_DRIVER[] = "macOS";

void system_advise_on_adapters(Error *error) {
    error_append(error, "run Pteron where Metal can reach the GPU: outside a sandbox, and outside "
                        "a virtual machine that has none");
}
#else
const char SYSTEM_DRIVER[] = "the GPU's driver";

static bool has_vulkan_loader(void) {
    void *loader = dlopen("libvulkan.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (loader) dlclose(loader);
    return loader;
}

/* The variable that hides every driver but those that it lists, or NULL. */
static const char *driver_list(void) {
    static const char *const NAMES[] = {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const char *value = getenv(NAMES[i]);
        if (value && *value) return NAMES[i];
    }
    return NULL;
}

void system_advise_on_adapters(Error *error) {
    if (!has_vulkan_loader()) {
        error_append(error, "install the Vulkan loader, libvulkan.so.1, which is the package "
                            "libvulkan1, vulkan-loader or vulkan-icd-loader");
        return;
    }
    const char *list = driver_list();
    if (list)
        error_append(error, "%s lists no driver that works, so correct or unset it, or ", list);
    error_append(error,
                 "install a Vulkan driver for your GPU, or Mesa's lavapipe to run without one");
}
#endif
