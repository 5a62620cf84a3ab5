#include "gpu/webgpu_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/table.h"
#include "gpu/private_file.h"
#include "gpu/system.h"

/* Lets the first run go by, and gathers the compilations that follow one another. */
enum { DELAY_NANOSECONDS = 250000000, NANOSECONDS_IN_A_SECOND = 1000000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static PipelineCache *open_caches;
static pid_t owner; /* a forked child has the caches, but not their threads */

static uint8_t *read_checked(FILE *file, size_t *out_size) {
    uint64_t checksum;
    long end = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    long size = end - (long)sizeof checksum;
    if (size <= 0 || size > MAX_CACHE_BYTES || fseek(file, 0, SEEK_SET) != 0) return NULL;

    uint8_t *bytes = malloc((size_t)size);
    if (bytes && fread(&checksum, sizeof checksum, 1, file) &&
        fread(bytes, (size_t)size, 1, file) && checksum == hash_bytes(bytes, (size_t)size)) {
        *out_size = (size_t)size;
        return bytes;
    }
    free(bytes);
    return NULL;
}

static void load(PipelineCache *cache) {
    size_t size = 0;
    FILE *file = private_file_open(cache->path.chars);
    uint8_t *bytes = file ? read_checked(file, &size) : NULL;
    if (file) fclose(file);
    if (cache->api->PteronDeviceStartCache(cache->device, bytes, size)) cache->saved_size = size;
    free(bytes);
}

/* A driver cannot drop single pipelines, so a cache that outgrows the bound starts again empty. */
static void save(const uint8_t *bytes, size_t size, void *context) {
    PipelineCache *cache = context;
    if (size == cache->saved_size) return;
    FILE *draft = private_file_create(cache->draft_path.chars);
    if (!draft) return;
    size_t kept = size <= MAX_CACHE_BYTES ? size : 0;
    uint64_t checksum = hash_bytes(bytes, kept);
    bool is_whole =
        fwrite(&checksum, sizeof checksum, 1, draft) && fwrite(bytes, 1, kept, draft) == kept;
    is_whole &= fclose(draft) == 0;
    if (is_whole && private_file_rename(cache->draft_path.chars, cache->path.chars))
        cache->saved_size = size;
    else
        private_file_remove(cache->draft_path.chars);
}

static void delay(const PipelineCache *cache) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += DELAY_NANOSECONDS;
    end.tv_sec += end.tv_nsec / NANOSECONDS_IN_A_SECOND;
    end.tv_nsec %= NANOSECONDS_IN_A_SECOND;
    while (!cache->is_ending && pthread_cond_timedwait(&changed, &lock, &end) == 0) {
    }
}

static void *save_while_there_is_news(void *context) {
    PipelineCache *cache = context;
    pthread_mutex_lock(&lock);
    while (cache->has_news) {
        delay(cache);
        cache->has_news = false;
        pthread_mutex_unlock(&lock);
        cache->api->PteronDeviceReadCache(cache->device, save, cache);
        pthread_mutex_lock(&lock);
    }
    cache->has_saver = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return NULL;
}

void pipeline_cache_touch(PipelineCache *cache) {
    if (!cache) return;
    pthread_mutex_lock(&lock);
    cache->has_news = true;
    pthread_t saver;
    if (!cache->has_saver && !cache->is_ending &&
        pthread_create(&saver, NULL, save_while_there_is_news, cache) == 0) {
        cache->has_saver = true;
        pthread_detach(saver);
    }
    pthread_mutex_unlock(&lock);
}

static void hurry(PipelineCache *cache) {
    cache->is_ending = true;
    pthread_cond_broadcast(&changed);
}

/* Python never closes its devices, and no thread may be within a driver that is shutting down. */
static void finish_all(void) {
    if (getpid() != owner) return;
    pthread_mutex_lock(&lock);
    for (PipelineCache *cache = open_caches; cache;) {
        hurry(cache);
        bool waits = cache->has_saver;
        if (waits) pthread_cond_wait(&changed, &lock);
        cache = waits ? open_caches : cache->next; /* the list can change during a wait */
    }
    pthread_mutex_unlock(&lock);
}

static bool name_files(PipelineCache *cache) {
    system_append_cache_folder(&cache->path);
    WGPUStringView key = cache->api->PteronDeviceGetCacheKey(cache->device);
    TRY(cache->path.length && key.length);
    text_printf(&cache->path, "/%.*s", (int)key.length, key.data);
    text_printf(&cache->draft_path, "%s.new", text_string(&cache->path));
    return !cache->path.failed && !cache->draft_path.failed;
}

static void release(PipelineCache *cache) {
    text_free(&cache->path);
    text_free(&cache->draft_path);
    free(cache);
}

PipelineCache *pipeline_cache_open(const WebGpu *api, WGPUDevice device) {
    const char *chosen = getenv("PTERON_CACHE");
    PipelineCache *cache = chosen && !*chosen ? NULL : malloc(sizeof *cache);
    if (!cache) return NULL;
    *cache = (PipelineCache){.api = api, .device = device};
    if (!name_files(cache)) {
        release(cache);
        return NULL;
    }
    load(cache);

    /* Each time, so that it comes before the exit handlers of a driver that was just loaded. */
    system_at_exit(finish_all);
    pthread_mutex_lock(&lock);
    if (!owner) owner = getpid();
    cache->next = open_caches;
    open_caches = cache;
    pthread_mutex_unlock(&lock);
    return cache;
}

void pipeline_cache_close(PipelineCache *cache) {
    if (!cache) return;
    pthread_mutex_lock(&lock);
    hurry(cache);
    while (cache->has_saver)
        pthread_cond_wait(&changed, &lock);
    PipelineCache **link = &open_caches;
    while (*link != cache)
        link = &(*link)->next;
    *link = cache->next;
    pthread_mutex_unlock(&lock);
    release(cache);
}
