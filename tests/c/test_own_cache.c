/* The pipeline cache is saved and taken up again, and no harm to its file changes a result. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#include "classifier.h"
#include "gpu/webgpu_device.h"

enum { PATH_BYTES = 512, CHECKSUM_BYTES = 8 };

static const char *program;
static char home[PATH_BYTES];
static char folder[2 * PATH_BYTES];
static char path[PATH_BYTES];
static char draft_path[PATH_BYTES];

static void set_folder(const char *variable, const char *name) {
    (void)snprintf(folder, sizeof folder, "%s/%s", home, name);
    setenv(variable, folder, true);
}

static pteron_device *open_cached(void) {
    pteron_device *device;
    assert_int_equal(pteron_device_open(NULL, &device, NULL), PTERON_OK);
    const PipelineCache *cache = device->gpu->cache;
    assert_non_null(cache);
    (void)snprintf(path, sizeof path, "%s", cache->path.chars);
    (void)snprintf(draft_path, sizeof draft_path, "%s", cache->draft_path.chars);
    return device;
}

static void classify(pteron_device *device) {
    Classifier classifier = {0};
    Error error = {0};
    assert_true(classifier_load(&classifier, device, &error));
    assert_true(classifier_run(&classifier, NULL, &error));
    classifier_release(&classifier);
}

static void classify_and_close(void) {
    pteron_device *device = open_cached();
    classify(device);
    pteron_device_release(device);
}

/* Whether the driver takes the file. This compiles nothing, and so saves nothing. */
static bool is_taken(void) {
    Gpu *gpu;
    assert_true(gpu_open(getenv("PTERON_DEVICE"), LIMITS_OF_ADAPTER, &gpu, &(Error){0}));
    bool taken = gpu->cache->saved_size > 0;
    gpu_close(gpu);
    return taken;
}

static struct stat status_of(const char *name) {
    struct stat status = {0};
    (void)stat(name, &status);
    return status;
}

static void write_file(const char *name, const void *bytes, size_t size) {
    FILE *file = fopen(name, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fclose(file);
}

TEST(it_is_private_and_written_only_when_it_grows) {
    set_folder("PTERON_CACHE", "new/folder");
    assert_false(is_taken());
    classify_and_close();
    assert_true(is_taken());
    struct stat first = status_of(path);
    assert_int_equal(first.st_mode & 0777, 0600);
    assert_int_equal(status_of(folder).st_mode & 0777, 0700);
    classify_and_close();
    assert_int_equal(status_of(path).st_ino, first.st_ino);
    assert_int_equal(status_of(draft_path).st_mode, 0);
}

TEST(it_is_saved_while_the_device_is_open) {
    set_folder("PTERON_CACHE", "open");
    pteron_device *device = open_cached();
    classify(device);
    for (int naps = 0; naps < 3000 && !status_of(path).st_size; naps++)
        usleep(10000);
    assert_true(is_taken());
    pteron_device_release(device);
}

/* The whole life of another process. */
static int exit_with_a_device_open(const char *cache_folder) {
    static Gpu *gpu;
    setenv("PTERON_CACHE", cache_folder, true);
    if (!gpu_open(getenv("PTERON_DEVICE"), LIMITS_OF_ADAPTER, &gpu, &(Error){0})) return 1;
    pipeline_cache_touch(gpu->cache);
    return 0;
}

TEST(it_is_saved_as_the_process_ends) {
    set_folder("PTERON_CACHE", "exit");
    pid_t child = fork();
    if (child == 0) _exit(execl(program, program, folder, NULL));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(is_taken());
}

static void assert_repairs(void) {
    assert_false(is_taken());
    classify_and_close();
    assert_true(is_taken());
}

TEST(a_damaged_file_is_replaced) {
    set_folder("PTERON_CACHE", "damaged");
    classify_and_close();
    File intact = read_file(path);
    const size_t places[] = {0, CHECKSUM_BYTES, intact.size / 2, intact.size - 1};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        write_file(path, intact.bytes, places[i]);
        assert_false(is_taken());
        intact.bytes[places[i]] ^= 1;
        write_file(path, intact.bytes, intact.size);
        intact.bytes[places[i]] ^= 1;
        assert_false(is_taken());
    }
    assert_repairs();

    /* Another driver's: the checksum is right, and wgpu's header is not. */
    memset(intact.bytes + CHECKSUM_BYTES + 16, 0xff, 16);
    uint64_t checksum = hash_bytes(intact.bytes + CHECKSUM_BYTES, intact.size - CHECKSUM_BYTES);
    memcpy(intact.bytes, &checksum, sizeof checksum);
    write_file(path, intact.bytes, intact.size);
    free(intact.bytes);
    assert_repairs();

    assert_int_equal(chmod(path, 0666), 0);
    assert_repairs();
    assert_int_equal(unlink(path), 0);
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_repairs();
}

TEST(a_place_that_cannot_be_written_changes_nothing) {
    setenv("PTERON_CACHE", FASHION "model.pte/below_a_file", true);
    classify_and_close();
    assert_false(is_taken());

    set_folder("PTERON_CACHE", "blocked");
    classify_and_close();
    assert_int_equal(unlink(path), 0);
    assert_int_equal(mkdir(path, 0700), 0);
    classify_and_close();
    assert_false(is_taken());
    assert_int_equal(status_of(draft_path).st_mode, 0);
}

TEST(the_draft_of_another_process_is_left_until_it_is_old) {
    set_folder("PTERON_CACHE", "drafts");
    classify_and_close();
    assert_int_equal(rename(path, draft_path), 0);
    classify_and_close();
    assert_false(is_taken());
    assert_int_equal(utime(draft_path, &(struct utimbuf){0}), 0);
    assert_repairs();
}

static void read_too_much(WGPUDevice device, WGPUPteronCacheCallback callback, void *context) {
    (void)device;
    uint8_t *bytes = calloc(MAX_CACHE_BYTES + 1, 1);
    if (bytes) callback(bytes, MAX_CACHE_BYTES + 1, context);
    free(bytes);
}

TEST(one_that_outgrows_the_bound_starts_again) {
    set_folder("PTERON_CACHE", "large");
    classify_and_close();
    Gpu *gpu;
    assert_true(gpu_open(getenv("PTERON_DEVICE"), LIMITS_OF_ADAPTER, &gpu, &(Error){0}));
    gpu->api.PteronDeviceReadCache = read_too_much;
    pipeline_cache_touch(gpu->cache);
    gpu_close(gpu);
    assert_int_equal(status_of(path).st_size, CHECKSUM_BYTES);
    assert_repairs();
}

TEST(the_environment_says_where_it_lies) {
    pteron_device *device;
    setenv("PTERON_CACHE", "", true);
    assert_int_equal(pteron_device_open(NULL, &device, NULL), PTERON_OK);
    assert_null(device->gpu->cache);
    pteron_device_release(device);

    unsetenv("PTERON_CACHE");
    set_folder("HOME", "home");
    set_folder("XDG_CACHE_HOME", "xdg");
    pteron_device_release(open_cached());
    assert_non_null(strstr(path, "/xdg/pteron/wgpu_pipeline_cache_"));
    setenv("XDG_CACHE_HOME", "", true);
    pteron_device_release(open_cached());
    assert_non_null(strstr(path, "/home/.cache/pteron/wgpu_pipeline_cache_"));
}

static int remove_one(const char *name, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(name);
}

int main(int count, char **arguments) {
    if (count > 1) return exit_with_a_device_open(arguments[1]);
    program = arguments[0];
    (void)snprintf(home, sizeof home, P_tmpdir "/pteron-cache-XXXXXX");
    if (!mkdtemp(home)) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_private_and_written_only_when_it_grows),
        cmocka_unit_test(it_is_saved_while_the_device_is_open),
        cmocka_unit_test(it_is_saved_as_the_process_ends),
        cmocka_unit_test(a_damaged_file_is_replaced),
        cmocka_unit_test(a_place_that_cannot_be_written_changes_nothing),
        cmocka_unit_test(the_draft_of_another_process_is_left_until_it_is_old),
        cmocka_unit_test(one_that_outgrows_the_bound_starts_again),
        cmocka_unit_test(the_environment_says_where_it_lies),
    };
    int failed = cmocka_run_group_tests(tests, classifier_set_up, classifier_tear_down);
    nftw(home, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    return failed;
}
