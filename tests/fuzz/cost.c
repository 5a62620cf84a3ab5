#include "cost.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "require.h"

enum { MAX_PORTS = 4, MAX_TENSOR_BYTES = 4 << 20 };

static void run(pteron_session *session, const pteron_method_info *method, Error *error) {
    static uint8_t zeros[MAX_TENSOR_BYTES];
    pteron_tensor inputs[MAX_PORTS];
    pteron_tensor outputs[MAX_PORTS] = {0};
    REQUIRE(method->input_count <= MAX_PORTS && method->output_count <= MAX_PORTS);
    for (size_t i = 0; i < method->input_count; i++) {
        const pteron_value_info *info = &method->inputs[i];
        inputs[i] = (pteron_tensor){info->dtype, info->rank, .data = zeros, sizeof zeros};
        for (uint32_t axis = 0; axis < info->rank; axis++)
            inputs[i].shape[axis] = info->shape[axis];
    }
    pteron_session_run(session, NULL, inputs, method->input_count, outputs, method->output_count,
                       error);
}

static double peak_megabytes(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

/* It releases nothing, since the process ends with it. */
static void measure(const char *path, HostCost *cost) {
    double before = peak_megabytes();
    clock_t start = clock();
    pteron_device_options options = {sizeof options, "large"};
    pteron_device *device;
    pteron_program *program;
    pteron_model *model;
    pteron_session *session;
    Error *error = &cost->error;
    if (!pteron_device_open(&options, &device, error) &&
        !pteron_program_open(&(pteron_source){path}, NULL, &program, error) &&
        !pteron_model_load(device, program, NULL, &model, error) &&
        !pteron_session_create(model, &session, error)) {
        const pteron_method_info *method = pteron_program_method(program, 0);
        run(session, method, error);
        for (size_t i = 0; i < method->operator_count; i++)
            cost->operators += method->operators[i].count;
    }
    cost->seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    cost->megabytes = peak_megabytes() - before;
}

/* True in a new process. In this one it is false, once that has ended well. */
static bool is_child(void) {
    pid_t child = fork();
    int status;
    REQUIRE(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
    return child == 0;
}

HostCost cost_of_file(const char *path) {
    HostCost *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    if (is_child()) {
        measure(path, shared);
        _exit(0);
    }
    HostCost cost = *shared;
    munmap(shared, sizeof *shared);
    return cost;
}

HostCost cost_of_draft(Author author, int32_t size) {
    char path[] = P_tmpdir "/pteron-XXXXXX";
    int descriptor = mkstemp(path);
    REQUIRE(descriptor >= 0);
    if (is_child()) {
        Draft draft = {0};
        author(&draft, size);
        Text file = draft_write(&draft);
        _exit(write(descriptor, file.chars, file.length) != (ssize_t)file.length);
    }
    HostCost cost = cost_of_file(path);
    close(descriptor);
    unlink(path);
    return cost;
}

int32_t draft_vector_input(Draft *draft, int64_t size) {
    return draft_input(draft, draft_tensor(draft, (FileTensor){DTYPE_F32, 1, .sizes = {size}}));
}

int32_t draft_vector_result(Draft *draft) {
    return draft_tensor(draft, (FileTensor){DTYPE_F32, 1, {1}, .is_dynamic = true});
}

uint32_t draft_jump(Draft *draft, int32_t condition, size_t target) {
    return draft_instruction(draft, (Instruction){INSTRUCTION_JUMP_IF_FALSE, .source = condition,
                                                  .target = (uint32_t)target});
}
