/* wgpu reports an error on the thread whose call caused it. Each thread collects only its own. */
#include <stdlib.h>

#include "gpu/webgpu_device.h"

struct Failure {
    Failure *next;
    pthread_t thread;
    Error error;
};

static Failure **find_own(Failures *failures) {
    Failure **link = &failures->first;
    while (*link && !pthread_equal((*link)->thread, pthread_self()))
        link = &(*link)->next;
    return link;
}

static Error *own_error(Failures *failures) {
    Failure **link = find_own(failures);
    if (!*link) *link = calloc(1, sizeof **link);
    if (!*link) return &failures->anyones;
    (*link)->thread = pthread_self();
    return &(*link)->error;
}

void failures_on_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                       void *context, void *unused) {
    (void)device, (void)unused;
    Failures *failures = context;
    pthread_mutex_lock(&failures->lock);
    if (type == WGPUErrorType_OutOfMemory)
        error_set(own_error(failures), PTERON_ERROR_MEMORY,
                  "GPU memory ran out; close other programs, or use a smaller model or input");
    else
        error_set(own_error(failures), PTERON_ERROR_DEVICE, "the GPU refused a command: %.*s",
                  length_of(message), message.data);
    pthread_mutex_unlock(&failures->lock);
}

void failures_on_loss(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message,
                      void *context, void *unused) {
    (void)device, (void)reason, (void)unused;
    Failures *failures = context;
    pthread_mutex_lock(&failures->lock);
    if (!failures->is_lost) error_clear(&failures->anyones);
    failures->is_lost = true;
    error_set(&failures->anyones, PTERON_ERROR_DEVICE,
              "the GPU was lost (%.*s); open the device again", length_of(message), message.data);
    pthread_mutex_unlock(&failures->lock);
}

bool gpu_check(Gpu *gpu, Error *error) {
    Failures *failures = &gpu->failures;
    pthread_mutex_lock(&failures->lock);
    Failure **link = find_own(failures);
    Failure *own = *link;
    const Error *found = own && !failures->is_lost ? &own->error : &failures->anyones;
    bool ok = !error_is_set(found);
    if (!ok) error_set(error, found->status, "%s", found->message);
    if (own) *link = own->next;
    if (!own && !failures->is_lost) error_clear(&failures->anyones);
    pthread_mutex_unlock(&failures->lock);
    free(own);
    return ok;
}

void failures_free(Failures *failures) {
    for (Failure *failure = failures->first, *next; failure; failure = next) {
        next = failure->next;
        free(failure);
    }
    pthread_mutex_destroy(&failures->lock);
}
