#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "json.h"
#include "terminal.h"

enum { MAX_ADAPTERS = 256 };

static const char *const KIND_NAMES[] = {
    [PTERON_ADAPTER_DISCRETE] = "discrete",
    [PTERON_ADAPTER_INTEGRATED] = "integrated",
    [PTERON_ADAPTER_OTHER] = "other",
    [PTERON_ADAPTER_SOFTWARE] = "software",
};

static const char *yes_or_no(bool value) {
    return value ? "yes" : "no";
}

static void print_adapters(const pteron_adapter_info *adapters, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const pteron_adapter_info *adapter = &adapters[i];
        printf("%zu: ", i);
        print_name(adapter->name);
        printf("\n   %s, %s, ", KIND_NAMES[adapter->kind], adapter->backend);
        print_name(adapter->driver);
        printf("\n   subgroups: %s, float16: %s, timestamps: %s, largest binding: ",
               yes_or_no(adapter->subgroups), yes_or_no(adapter->float16),
               yes_or_no(adapter->timestamps));
        print_bytes(adapter->max_binding_bytes);
        putchar('\n');
    }
    if (pteron_webgpu_is_stock())
        puts("\nThe WebGPU library is stock wgpu-native, which has neither matrix units nor a "
             "pipeline\n"
             "cache. To have them, install Rust's cargo and build Pteron again.");
}

static void write_adapters(const pteron_adapter_info *adapters, size_t count) {
    Json json = json_begin();
    json_open(&json, "adapters", '[');
    for (size_t i = 0; i < count; i++) {
        const pteron_adapter_info *adapter = &adapters[i];
        json_open(&json, NULL, '{');
        json_put_count(&json, "index", i);
        json_put_string(&json, "name", adapter->name);
        json_put_string(&json, "kind", KIND_NAMES[adapter->kind]);
        json_put_string(&json, "backend", adapter->backend);
        json_put_string(&json, "driver", adapter->driver);
        json_put_bool(&json, "subgroups", adapter->subgroups);
        json_put_bool(&json, "float16", adapter->float16);
        json_put_bool(&json, "timestamps", adapter->timestamps);
        json_put_count(&json, "max_binding_bytes", adapter->max_binding_bytes);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_put_bool(&json, "stock_webgpu", pteron_webgpu_is_stock());
    json_end(&json);
}

/* An empty list is no error, but the failure to open a device says what this system lacks. */
static bool explain_absence(void) {
    pteron_error error;
    pteron_device *device;
    bool opened = succeeded(pteron_device_open(NULL, &device, &error), &error);
    pteron_device_release(device);
    return opened;
}

static bool find_adapters(pteron_adapter_info *out_adapters, size_t *out_count) {
    pteron_error error;
    pteron_status status = pteron_list_adapters(out_adapters, MAX_ADAPTERS, out_count, &error);
    if (!succeeded(status, &error)) return false;
    if (*out_count > MAX_ADAPTERS) *out_count = MAX_ADAPTERS;
    return *out_count > 0 || explain_absence();
}

static ExitStatus execute_devices(const Options *options) {
    pteron_adapter_info *adapters = allocate(MAX_ADAPTERS, sizeof *adapters);
    size_t count = 0;
    bool ok = find_adapters(adapters, &count);
    if (ok) (options->json ? write_adapters : print_adapters)(adapters, count);
    free(adapters);
    return status_of(ok);
}

const Command DEVICES_COMMAND = {
    .name = "devices",
    .summary = "list the GPUs and software adapters",
    .description =
        "Lists the adapters, the preferred one first. To use another, give its index or\n"
        "part of its name to --device, or set PTERON_DEVICE.\n",
    .syntax.options = OPTION(JSON),
    .execute = execute_devices,
};
