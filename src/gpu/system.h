/* What the WebGPU back end asks of the operating system: system_posix.c and system_windows.c. */
#pragma once

#include "base/text.h"

/* Appends the folder of the binary that holds Pteron, with its last separator. */
void system_append_own_folder(Text *path);

bool system_has_file(const char *path);

/* Appends $PTERON_CACHE, or else Pteron's part of the user's cache folder, or else nothing. */
void system_append_cache_folder(Text *path);

/* Calls the function as the process ends, if other threads can still run then. */
void system_at_exit(void (*function)(void));

/* The library is never unloaded: drivers leave threads and exit handlers behind. If this gives
 * NULL, it appends the cause. */
void *system_open_library(const char *path, Text *cause);

typedef void (*AnyFunction)(void);
AnyFunction system_find_function(void *library, const char *name);

long system_processor_count(void);

/* What to update when the GPU's software fails, such as "the GPU's driver". */
extern const char SYSTEM_DRIVER[];

/* Appends to an error what would give this system an adapter, when it has none. */
void system_advise_on_adapters(Error *error);
