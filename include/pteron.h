/* Pteron runs ExecuTorch programs (.pte) on a GPU through WebGPU.
 *
 *     program   a file, read and checked. It needs no GPU.
 *     device    an open GPU.
 *     model     a program's weights on a device.
 *     session   one copy of a model's state. It runs the methods.
 *
 * Each keeps what it was made from alive, so they can be released in any order. Releasing NULL does
 * nothing. Threads can share programs, devices and models; a session serves one thread at a time.
 *
 * A call that can fail returns a status and, if `error` is not NULL, a sentence with the cause and
 * the fix. The library never prints or exits. A failed run leaves its session as it was, unless it
 * had begun to change state, as when only the GPU can see a bad index. The session then refuses
 * runs that use state until it is reset.
 *
 * In an options struct, set `size` to its sizeof; every other field means the default at zero, and
 * NULL stands for all defaults. Structs that the library lends by pointer can grow at the end.
 */
#ifndef PTERON_H
#define PTERON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && defined(PTERON_BUILDING)
#define PTERON_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define PTERON_API __attribute__((visibility("default")))
#else
#define PTERON_API
#endif

#define PTERON_VERSION "0.1.0"
#define PTERON_MAX_RANK 8

/* The version of the library that is linked. */
PTERON_API const char *pteron_version(void);

/* Errors */

typedef enum pteron_status {
    PTERON_OK = 0,
    PTERON_ERROR_ARGUMENT,    /* the caller's inputs or options are wrong */
    PTERON_ERROR_IO,          /* a file is missing or cannot be read */
    PTERON_ERROR_FORMAT,      /* a file is damaged, or is not what it should be */
    PTERON_ERROR_UNSUPPORTED, /* a valid file asks for something that Pteron lacks */
    PTERON_ERROR_DEVICE,      /* there is no adapter, or the GPU failed */
    PTERON_ERROR_MEMORY,      /* host or GPU memory ran out */
    PTERON_ERROR_INTERRUPTED, /* by the device's `is_interrupted` */
} pteron_status;

/* An operator's place in a method. */
typedef struct pteron_operator_id {
    uint32_t instruction;
    int32_t node_id; /* within a delegate's blob; -1 for a kernel call */
} pteron_operator_id;

typedef struct pteron_error {
    pteron_status status;
    char message[4096];
    bool blames_operator;
    pteron_operator_id culprit;
} pteron_error;

/* Tensors */

typedef enum pteron_dtype {
    PTERON_FLOAT32 = 0,
    PTERON_FLOAT16,
    PTERON_BFLOAT16,
    PTERON_FLOAT64,
    PTERON_INT8,
    PTERON_INT16,
    PTERON_INT32,
    PTERON_INT64,
    PTERON_UINT8,
    PTERON_UINT16,
    PTERON_UINT32,
    PTERON_UINT64,
    PTERON_BOOL,
} pteron_dtype;

/* PyTorch's name for the type, such as "float32". NULL if there is no such type. */
PTERON_API const char *pteron_dtype_name(pteron_dtype dtype);
/* Bytes in one element. 0 if there is no such type. */
PTERON_API size_t pteron_dtype_size(pteron_dtype dtype);

/* Elements in row-major order, whatever memory format the program declares. A number has rank 0. */
typedef struct pteron_tensor {
    pteron_dtype dtype;
    uint32_t rank;
    int64_t shape[PTERON_MAX_RANK];
    void *data;
    size_t size; /* bytes at `data` */
} pteron_tensor;

/* Describes the array in the bytes of a .npy file. `out_tensor->data` points into `bytes`. An array
 * that is big-endian or in Fortran order is put right in place, so parse the same bytes once. */
PTERON_API pteron_status pteron_npy_parse(void *bytes, size_t size, pteron_tensor *out_tensor,
                                          pteron_error *error);

#define PTERON_NPY_HEADER_CAPACITY 256

/* Writes the bytes that precede `tensor->data` in a .npy file. NumPy has no bfloat16: that fails.
 */
PTERON_API pteron_status pteron_npy_header(const pteron_tensor *tensor,
                                           char out_header[PTERON_NPY_HEADER_CAPACITY],
                                           size_t *out_size, pteron_error *error);

/* Files of the wrong kind. Pteron names those that it opens; this is for the caller's own. */

typedef struct pteron_file_kind {
    const char *name; /* completes "the file is ...", as "a Git LFS pointer" does */
    const char *mend; /* the fix, for one that stands in place of the real file; otherwise NULL */
} pteron_file_kind;

#define PTERON_FILE_START_BYTES 512

/* What a file is, from up to PTERON_FILE_START_BYTES of its start. NULL if that is not known. */
PTERON_API const pteron_file_kind *pteron_file_identify(const void *bytes, size_t size);

/* Programs */

typedef struct pteron_program pteron_program;

/* A file, by path or in memory. Bytes are borrowed for as long as the program lives. On Windows, a
 * path is in UTF-8. */
typedef struct pteron_source {
    const char *path; /* with `bytes`, only a name for messages; it can then be NULL */
    const void *bytes;
    size_t size;
} pteron_source;

typedef struct pteron_program_options {
    size_t size;
    const pteron_source *data; /* .ptd files that hold external weights */
    size_t data_count;
    /* Runs what a file from ExecuTorch's own exporter cannot prove right: a size that the export
     * may have fixed, or a constant that it may have stored wrongly. */
    bool trust_export;
} pteron_program_options;

typedef enum pteron_value_kind {
    PTERON_VALUE_TENSOR = 0,
    PTERON_VALUE_NUMBER, /* travels as an int64, float64 or bool tensor of rank 0 */
    PTERON_VALUE_STRING, /* travels as a uint8 tensor of rank 1, in UTF-8 */
    PTERON_VALUE_NONE,   /* travels as an empty tensor; an input must be one too */
} pteron_value_kind;

typedef struct pteron_value_info {
    pteron_value_kind kind;
    pteron_dtype dtype;
    uint32_t rank;
    int64_t shape[PTERON_MAX_RANK]; /* upper bounds, if `dynamic` */
    bool dynamic;
} pteron_value_info;

typedef struct pteron_operator_info {
    const char *name; /* as the file spells it; for a foreign delegate, the delegate's name */
    size_t count;
    bool delegated;
    bool supported;
} pteron_operator_info;

typedef struct pteron_method_info {
    const char *name;
    const pteron_value_info *inputs;
    size_t input_count;
    const pteron_value_info *outputs;
    size_t output_count;
    const pteron_operator_info *operators; /* each name once, in order of first use */
    size_t operator_count;
    size_t delegate_calls;
    uint64_t weight_bytes; /* constants, as the file stores them */
    uint64_t state_bytes;  /* for each session; less if a KV cache is held in 16-bit floats */
    /* For each input: the number or string that it was exported with, or 0 for a dynamic integer.
     * Others have no data. */
    const pteron_tensor *examples;
    /* For each input and output: its name, or NULL. Only pteron.export stores these. */
    const char *const *input_names;
    const char *const *output_names;
    /* For each output, if the method does nothing but return numbers and strings; else NULL. A zero
     * byte follows each string. */
    const pteron_tensor *constants;
} pteron_method_info;

/* Reads and checks a .pte file, or the one in a bundled .bpte. A program that cannot run, for
 * unsupported operators or a missing .ptd, still opens so that it can be inspected.
 *
 * A folder stands for its model.pte, or its only .pte; and unless `data` is given, for its .ptd
 * files too. */
PTERON_API pteron_status pteron_program_open(const pteron_source *source,
                                             const pteron_program_options *options,
                                             pteron_program **out_program, pteron_error *error);
PTERON_API void pteron_program_release(pteron_program *program);

typedef struct pteron_blob_options {
    size_t size;
    /* Copies a part of a named weight. Returns NULL, or else why it cannot. It is called only while
     * the program opens or a model of it loads. */
    const char *(*read_weight)(void *context, const char *name, uint64_t offset, size_t size,
                               void *into);
    void *context;
    bool trust_export;
} pteron_blob_options;

/* Opens the blob of one Vulkan delegate, for a runtime that walks the rest of the file itself. The
 * method `forward` has the blob's inputs and outputs, with int64 for int32 and float32 for float16.
 * A blob does not say which sizes may vary, so keeping to those is the caller's task. */
PTERON_API pteron_status pteron_program_open_blob(const pteron_source *blob,
                                                  const pteron_blob_options *options,
                                                  pteron_program **out_program,
                                                  pteron_error *error);

/* The operators that Pteron runs in any overload, such as "aten.add". NULL past the last. */
PTERON_API const char *pteron_supported_operator(size_t index);

/* Fails, as pteron_model_load would, if the program cannot run on any device. */
PTERON_API pteron_status pteron_program_check(const pteron_program *program, pteron_error *error);

/* A sentence on a fault of the exporter that `trust_export` let pass, or NULL. */
PTERON_API const char *pteron_program_warning(const pteron_program *program);

PTERON_API size_t pteron_program_method_count(const pteron_program *program);
/* NULL if there is no such method. The result lives as long as the program. */
PTERON_API const pteron_method_info *pteron_program_method(const pteron_program *program,
                                                           size_t index);
/* A NULL name means "forward". The error lists the methods that there are. */
PTERON_API pteron_status pteron_program_find_method(const pteron_program *program, const char *name,
                                                    const pteron_method_info **out_method,
                                                    pteron_error *error);
/* The `constants` of the method of that name, or NULL. */
PTERON_API const pteron_tensor *pteron_program_metadata(const pteron_program *program,
                                                        const char *name, size_t *out_count);

/* Certificates: the claim that one output of one method of one file can be skipped, with no effect
 * on the other outputs or on state. A run proves the claim again before it relies on it. */

typedef struct pteron_certificate pteron_certificate;

typedef enum pteron_proof {
    /* The method is one delegate call, and the output is a leaf. Skips the operator that makes it.
     */
    PTERON_PROOF_STRICT = 0,
    /* For any method. Skips all that no other output and no state depends on. */
    PTERON_PROOF_LIVENESS,
} pteron_proof;

typedef struct pteron_certificate_info {
    const char *method;
    size_t output;
    pteron_proof proof;
    const char *flaw; /* why its text could not be understood; otherwise NULL */
} pteron_certificate_info;

/* Fails, with the reason, if the claim cannot be proven. A NULL method means "forward". */
PTERON_API pteron_status pteron_program_certify(pteron_program *program, const char *method,
                                                size_t output, pteron_proof proof,
                                                pteron_certificate **out_certificate,
                                                pteron_error *error);
/* Malformed text still gives a certificate: one with a flaw, which no run acts on. */
PTERON_API pteron_status pteron_certificate_parse(const char *text, size_t size,
                                                  pteron_certificate **out_certificate,
                                                  pteron_error *error);
/* Proves a certificate on its program, and gives the same claim for the blob that makes the output.
 * Fails if that is no Vulkan delegate's, or if the method uses the output afterwards. */
PTERON_API pteron_status pteron_certificate_for_blob(pteron_certificate *certificate,
                                                     pteron_program *program,
                                                     pteron_certificate **out_certificate,
                                                     pteron_error *error);
/* One line, with no newline, that lives as long as the certificate. This is what hashes the file.
 */
PTERON_API pteron_status pteron_certificate_text(pteron_certificate *certificate,
                                                 const char **out_text, pteron_error *error);
PTERON_API const pteron_certificate_info *
pteron_certificate_describe(const pteron_certificate *certificate);
PTERON_API void pteron_certificate_release(pteron_certificate *certificate);

/* Devices */

typedef struct pteron_device pteron_device;

typedef enum pteron_adapter_kind {
    PTERON_ADAPTER_DISCRETE = 0,
    PTERON_ADAPTER_INTEGRATED,
    PTERON_ADAPTER_OTHER,
    PTERON_ADAPTER_SOFTWARE,
} pteron_adapter_kind;

typedef struct pteron_adapter_info {
    char name[128];
    char driver[128];
    char backend[16]; /* "Vulkan", "Metal", "D3D12"... */
    pteron_adapter_kind kind;
    bool subgroups;
    bool float16;
    bool timestamps;
    uint64_t max_binding_bytes;
} pteron_adapter_info;

/* Describes up to `capacity` adapters, the preferred one first. `*out_count` is how many there are,
 * which can be 0 or more than `capacity`. */
PTERON_API pteron_status pteron_list_adapters(pteron_adapter_info *out_adapters, size_t capacity,
                                              size_t *out_count, pteron_error *error);

/* Whether the WebGPU library is stock wgpu-native, which has neither matrix units nor a pipeline
 * cache. False if it is Pteron's own, or does not load. */
PTERON_API bool pteron_webgpu_is_stock(void);

typedef struct pteron_device_options {
    size_t size;
    /* An index into the list of adapters, or part of a name, in any case. The default is
     * $PTERON_DEVICE, or else the preferred adapter. */
    const char *adapter;
    /* Keeps to WebGPU's default limits and no optional feature, as PTERON_LIMITS=default does. */
    bool default_limits;
    /* Asked every few tenths of a second of a long load or run, on that call's thread. If it
     * returns true, the call fails. It must not use the object that the call is working on. */
    bool (*is_interrupted)(void *context);
    void *context;
} pteron_device_options;

/* The WebGPU library is loaded from $PTERON_WEBGPU_LIBRARY, or else from beside libpteron. */
PTERON_API pteron_status pteron_device_open(const pteron_device_options *options,
                                            pteron_device **out_device, pteron_error *error);
PTERON_API void pteron_device_release(pteron_device *device);
/* The adapter, with the features and limits that the device uses. */
PTERON_API const pteron_adapter_info *pteron_device_adapter(const pteron_device *device);

/* Models */

typedef struct pteron_model pteron_model;

typedef struct pteron_model_options {
    size_t size;
    /* Called as weights reach the GPU; last with done == total. */
    void (*on_progress)(void *context, uint64_t done, uint64_t total);
    void *context;
    /* Holds the KV caches of fused attention operators in 16-bit floats. Sums stay in 32 bits.
     * One that methods share is held so if each of them attends to it or replaces it whole. */
    bool half_cache;
    /* Does the same for the float weights of products and convolutions too, which halves their
     * memory, and lets matrix units round both operands of a product. Results then differ by some
     * 1e-3 of the largest. Values keep the range of float32. */
    bool half_precision;
    /* Computes float64 tensors in float32: far faster, and with its precision and range. */
    bool float64_as_float32;
} pteron_model_options;

PTERON_API pteron_status pteron_model_load(pteron_device *device, pteron_program *program,
                                           const pteron_model_options *options,
                                           pteron_model **out_model, pteron_error *error);
PTERON_API void pteron_model_release(pteron_model *model);

/* Tensors on a device: results of one run that further runs, of any model there, take without a
 * trip to the host. They never change, so threads can share them. */

typedef struct pteron_device_tensor pteron_device_tensor;

/* Its dtype, shape and size on the host, with no data. The result lives as long as the tensor. */
PTERON_API const pteron_tensor *pteron_device_tensor_describe(const pteron_device_tensor *tensor);
PTERON_API pteron_status pteron_device_tensor_read(const pteron_device_tensor *tensor, void *into,
                                                   size_t size, pteron_error *error);
PTERON_API void pteron_device_tensor_release(pteron_device_tensor *tensor);

/* Sessions */

typedef struct pteron_session pteron_session;

PTERON_API pteron_status pteron_session_create(pteron_model *model, pteron_session **out_session,
                                               pteron_error *error);
PTERON_API void pteron_session_release(pteron_session *session);
/* Puts state, such as a KV cache, back as it was when the session was created, and starts its
 * random numbers again. */
PTERON_API pteron_status pteron_session_reset(pteron_session *session, pteron_error *error);
/* Starts the numbers of `rand` and its kin again, from this seed. A new session's is 0. */
PTERON_API void pteron_session_seed(pteron_session *session, uint64_t seed);

typedef struct pteron_shape {
    uint32_t rank;
    int64_t sizes[PTERON_MAX_RANK];
} pteron_shape;

/* As the kernel sees them, in this run. An axis along which an input repeats has size 1. */
typedef struct pteron_dispatch_shapes {
    const pteron_shape *inputs; /* the kernel's own, then those of what is fused after it */
    size_t input_count;
    pteron_shape result;
} pteron_dispatch_shapes;

typedef struct pteron_dispatch_time {
    const char *kernel;
    const char *const *operators; /* those of the file that it covers */
    size_t operator_count;
    double seconds;
    double start_seconds; /* after the first dispatch since the host last waited for the GPU */
    const pteron_operator_id *operator_ids;
    size_t main_operator; /* the one whose kernel this is; the others are fused into it */
    uint64_t flops;       /* a multiply-add counts as two */
    uint64_t bytes;       /* read and written, each counted once */
    pteron_dispatch_shapes shapes;
} pteron_dispatch_time;

typedef struct pteron_run_options {
    size_t size;
    const char *method; /* "forward" by default */
    /* If this is set, the GPU times each dispatch by itself, which makes the run slower. It needs
     * an adapter with timestamps. */
    void (*on_dispatch_time)(void *context, const pteron_dispatch_time *time);
    void *context;
    /* Skips the output that this names, in place of any that the session's scope names. That
     * output's pteron_tensor, and its buffer, are then left untouched. If the claim does not hold
     * for this run, the run is a normal one, and the report gives the reason. */
    pteron_certificate *discard;
    /* One for each input. Where it is not NULL, it takes the place of that pteron_tensor. */
    const pteron_device_tensor *const *device_inputs;
    /* Room for one for each output. Tensors then stay on the device, and are the caller's to
     * release; other outputs, and all after a failure, get NULL. Unless the GPU has a check to
     * make, such a run returns once its work is queued. */
    pteron_device_tensor **device_outputs;
} pteron_run_options;

/* Makes a certificate the default of the calling thread's runs on this session, until the matching
 * pop. Scopes nest, and the inner replaces the outer; NULL opens one that skips nothing. */
PTERON_API pteron_status pteron_session_push_discard(pteron_session *session,
                                                     pteron_certificate *certificate,
                                                     pteron_error *error);
PTERON_API pteron_status pteron_session_pop_discard(pteron_session *session, pteron_error *error);

/* Runs a method and waits for its results.
 *
 * An input can have any dtype of the kind that the method declares (float, integer or bool).
 *
 * `output_count` must be the method's. Where an output's `data` is NULL, it is pointed at memory of
 * the session, valid until the next call on that session. Otherwise `data` is the caller's buffer
 * and `size` its capacity. Either way, dtype, rank, shape and size are set to those of the result;
 * so set the outputs afresh before each run. */
PTERON_API pteron_status pteron_session_run(pteron_session *session,
                                            const pteron_run_options *options,
                                            const pteron_tensor *inputs, size_t input_count,
                                            pteron_tensor *outputs, size_t output_count,
                                            pteron_error *error);

typedef struct pteron_run_report {
    uint64_t dispatches;
    uint64_t submits;
    uint64_t readbacks; /* times that the host waited for the GPU */
    uint64_t bytes_uploaded;
    uint64_t bytes_read_back;
    uint64_t allocations;      /* host blocks, buffers and bind groups made; 0 if warm */
    uint64_t weight_bytes;     /* GPU memory of the model's weights */
    uint64_t state_bytes;      /* GPU memory of the session's state */
    uint64_t activation_bytes; /* all other GPU memory of the session */
    uint64_t peak_live_bytes;  /* the most bytes of activations that were needed at one time */
    bool suppressed;           /* whether an output was skipped */
    const char *reason;        /* why an output that was to be skipped was not; otherwise "" */
    size_t suppressed_output;  /* which one was */
} pteron_run_report;

/* What the latest run did. The result lives as long as the session. */
PTERON_API const pteron_run_report *pteron_session_last_run(const pteron_session *session);

#ifdef __cplusplus
}
#endif

#endif
