/* Threads that share a device and a model, each with sessions of its own. */
#include "classifier.h"

enum { THREADS = 4, SESSIONS = 5, RUNS = 20 };

typedef struct Worker {
    pthread_t thread;
    const Classifier *shared;
    bool loads_its_own;
    int right_runs;
    Error error;
} Worker;

static void *work(void *context) {
    Worker *worker = context;
    for (int i = 0; i < SESSIONS; i++) {
        Classifier own = {worker->shared->program};
        if (!worker->loads_its_own) own.model = worker->shared->model;
        if (!classifier_load(&own, worker->shared->model->device, &worker->error)) break;
        for (int run = 0; run < RUNS; run++)
            worker->right_runs += classifier_run(&own, NULL, &worker->error);
        pteron_session_release(own.session);
        if (worker->loads_its_own) pteron_model_release(own.model);
    }
    return NULL;
}

TEST(sessions_run_while_others_run_load_and_are_released) {
    static Worker workers[THREADS];
    Classifier shared = {0};
    assert_true(classifier_load(&shared, *state, &workers[0].error));
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (Worker){.shared = &shared, .loads_its_own = i == 0};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    for (int i = 0; i < THREADS; i++) {
        assert_no_error(workers[i].error);
        assert_int_equal(workers[i].right_runs, SESSIONS * RUNS);
    }
    classifier_release(&shared);
}

static void *write_out_of_bounds(void *gpu) {
    GpuBuffer *buffer = gpu_buffer_create(gpu, GPU_STORAGE, 4, &(Error){0});
    gpu_buffer_write(gpu, buffer, GPU_BINDING_ALIGNMENT, "word", 4);
    gpu_buffer_release(gpu, buffer);
    return NULL;
}

TEST(an_error_on_one_thread_does_not_fail_another) {
    pteron_device *device = *state;
    Classifier classifier = {0};
    Error error = {0};
    pthread_t thread;
    assert_true(classifier_load(&classifier, device, &error));
    assert_int_equal(pthread_create(&thread, NULL, write_out_of_bounds, device->gpu), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(classifier_run(&classifier, NULL, &error));

    write_out_of_bounds(device->gpu);
    assert_false(gpu_check(device->gpu, &error));
    classifier_release(&classifier);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sessions_run_while_others_run_load_and_are_released),
        cmocka_unit_test(an_error_on_one_thread_does_not_fail_another),
    };
    return cmocka_run_group_tests(tests, classifier_set_up, classifier_tear_down);
}
