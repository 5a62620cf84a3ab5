#include "inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/dtype.h"
#include "file.h"
#include "tensor.h"
#include "terminal.h"

static const char NPY_SIGNATURE[] = "\x93NUMPY";

typedef struct Number {
    pteron_dtype dtype;
    union {
        bool truth;
        int64_t whole;
        double real;
    } value;
} Number;

static bool parse_number(const char *text, pteron_dtype wanted, Number *out_number) {
    bool truth = strcmp(text, "true") == 0;
    if (truth || strcmp(text, "false") == 0) {
        *out_number = (Number){.dtype = PTERON_BOOL, .value.truth = truth};
        return true;
    }
    char *end = NULL;
    errno = 0;
    long long whole = strtoll(text, &end, 10);
    if (end != text && !*end && errno == 0 && !dtype_is_float((DType)wanted)) {
        *out_number = (Number){.dtype = PTERON_INT64, .value.whole = whole};
        return true;
    }
    *out_number = (Number){.dtype = PTERON_FLOAT64, .value.real = strtod(text, &end)};
    return end != text && !*end;
}

/* A number takes the input's rank, so that it can stand for a position of shape [1]. */
static bool from_number(Number given, const pteron_value_info *input, pteron_tensor *out_tensor) {
    *out_tensor = (pteron_tensor){.dtype = given.dtype, .rank = input->rank};
    for (uint32_t axis = 0; axis < input->rank; axis++) {
        out_tensor->shape[axis] = 1;
    }
    if (!tensor_allocate(out_tensor)) return false;
    memcpy(out_tensor->data, &given.value, out_tensor->size);
    return true;
}

static bool from_string(const char *text, pteron_tensor *out_tensor) {
    *out_tensor =
        (pteron_tensor){.dtype = PTERON_UINT8, .rank = 1, .shape = {(int64_t)strlen(text)}};
    if (!tensor_allocate(out_tensor)) return false;
    memcpy(out_tensor->data, text, out_tensor->size);
    return true;
}

/* Takes the file's memory for the tensor. */
static bool from_npy(const char *path, Bytes *file, pteron_tensor *out_tensor) {
    pteron_tensor array;
    pteron_error error;
    if (pteron_npy_parse(file->data, file->size, &array, &error) != PTERON_OK) {
        return FAIL("%s: %s", path, error.message);
    }
    *out_tensor = array;
    out_tensor->data = memmove(file->data, array.data, array.size);
    *file = (Bytes){0};
    return true;
}

static bool is_array_or_picture(Bytes start) {
    return file_has_signature(start, NPY_SIGNATURE) || picture_recognize(start);
}

static bool from_file(const char *path, const PictureOptions *picture,
                      const pteron_value_info *input, pteron_tensor *out_tensor,
                      bool *saw_picture) {
    Bytes file;
    if (!file_read(path, is_array_or_picture, &file)) return false;

    bool ok = false;
    if (!is_array_or_picture(file)) {
        file_fail_wrong_kind(path, file, "a .npy file, a PNG or a JPEG", "save it as one of those");
    } else if (file.size < strlen(NPY_SIGNATURE)) {
        note("%s is truncated, like an incomplete download; fetch or save it again", path);
    } else if (picture_recognize(file)) {
        *saw_picture = true;
        ok = picture_to_tensor(path, file, picture, input, out_tensor);
    } else {
        ok = from_npy(path, &file, out_tensor);
    }
    free(file.data);
    return ok;
}

static bool read_input(const char *text, const PictureOptions *picture,
                       const pteron_value_info *input, pteron_tensor *out_tensor,
                       bool *saw_picture) {
    if (input->kind == PTERON_VALUE_NONE) {
        return from_string(strcasecmp(text, "none") == 0 ? "" : text, out_tensor);
    }
    if (input->kind == PTERON_VALUE_STRING) return from_string(text, out_tensor);
    Number given;
    if (parse_number(text, input->dtype, &given)) return from_number(given, input, out_tensor);
    return from_file(text, picture, input, out_tensor, saw_picture);
}

static InputList allocate_list(size_t count) {
    return (InputList){.tensors = allocate(count, sizeof(pteron_tensor)), .count = count};
}

/* The input that NAME=VALUE is for, or the count of inputs. */
static size_t find_named(const char *text, const pteron_method_info *method) {
    size_t length = strcspn(text, "=");
    size_t i = 0;
    for (; i < method->input_count; i++) {
        const char *name = method->input_names[i];
        if (text[length] && name && strlen(name) == length && strncmp(text, name, length) == 0)
            break;
    }
    return i;
}

/* Those with no name fill the other places in order. There are as many as there are inputs. */
static bool put_in_order(const Options *options, const pteron_method_info *method,
                         const char **out_texts) {
    size_t count = method->input_count;
    for (size_t i = 0; i < count; i++) {
        const char *text = options->inputs.items[i];
        size_t at = find_named(text, method);
        if (at == count) continue;
        if (out_texts[at]) return FAIL("%s is given twice; give it once", method->input_names[at]);
        out_texts[at] = strchr(text, '=') + 1;
    }
    for (size_t i = 0, at = 0; i < count; i++) {
        if (find_named(options->inputs.items[i], method) < count) continue;
        while (out_texts[at]) {
            at++;
        }
        out_texts[at] = options->inputs.items[i];
    }
    return true;
}

bool inputs_read(const Options *options, const LoadedModel *model, InputList *out_inputs) {
    const pteron_method_info *method = model->method;
    *out_inputs = allocate_list(method->input_count);
    if (options->inputs.count != method->input_count) {
        return FAIL(
            "%s takes %zu input%s, not %zu; give one -i for each that 'pteron inspect' lists",
            method->name, method->input_count, plural(method->input_count), options->inputs.count);
    }
    bool saw_picture = false;
    const char **texts = (const char **)allocate(method->input_count, sizeof(const char *));
    PictureOptions picture;
    bool ok = options_for_pictures(options, model->program, &picture) &&
              put_in_order(options, method, texts);
    for (size_t i = 0; ok && i < method->input_count; i++) {
        ok = read_input(texts[i], &picture, &method->inputs[i], &out_inputs->tensors[i],
                        &saw_picture);
    }
    free((void *)texts);
    if (!ok) return false;
    out_inputs->wrong_usage = !saw_picture && !options_check_without_picture(options);
    return !out_inputs->wrong_usage;
}

/* Values in [0.5, 1) share one exponent in every format, and suit log and division. */
static void fill_with_noise(pteron_tensor *tensor) {
    uint32_t state = 1;
    size_t count = tensor_count(tensor);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        uint32_t fraction = state >> 22; /* ten bits */
        double value = 0.5 + fraction / 2048.0;
        switch (tensor->dtype) {
        case PTERON_FLOAT16: ((uint16_t *)tensor->data)[i] = (uint16_t)(0x3800 | fraction); break;
        case PTERON_BFLOAT16:
            ((uint16_t *)tensor->data)[i] = (uint16_t)(0x3f00 | fraction >> 3);
            break;
        case PTERON_FLOAT32: ((float *)tensor->data)[i] = (float)value; break;
        case PTERON_FLOAT64: ((double *)tensor->data)[i] = value; break;
        default: return;
        }
    }
}

static bool synthesize_input(const pteron_value_info *input, const pteron_tensor *example,
                             pteron_tensor *out_tensor) {
    *out_tensor = (pteron_tensor){.dtype = input->dtype, .rank = input->rank};
    memcpy(out_tensor->shape, input->shape, sizeof input->shape);
    if (!tensor_allocate(out_tensor)) return false;
    if (example->data) {
        memcpy(out_tensor->data, example->data, example->size);
    } else {
        fill_with_noise(out_tensor);
    }
    return true;
}

bool inputs_read_or_synthesize(const Options *options, const LoadedModel *model,
                               InputList *out_inputs) {
    if (options->inputs.count > 0) return inputs_read(options, model, out_inputs);
    const pteron_method_info *method = model->method;
    *out_inputs = allocate_list(method->input_count);
    for (size_t i = 0; i < method->input_count; i++) {
        if (!synthesize_input(&method->inputs[i], &method->examples[i], &out_inputs->tensors[i])) {
            return false;
        }
    }
    return true;
}

void inputs_release(InputList *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        free(inputs->tensors[i].data);
    }
    free(inputs->tensors);
}
