/* A .npy file. What is read must lie within it, and survive being written and read again. */
#include <string.h>

#include "base/numbers.h"
#include "exercise.h"
#include "require.h"

static void write_and_read(const pteron_tensor *tensor) {
    uint8_t *file = malloc(PTERON_NPY_HEADER_CAPACITY + tensor->size);
    size_t header_size;
    REQUIRE(file && pteron_npy_header(tensor, (char *)file, &header_size, NULL) == PTERON_OK);
    memcpy(file + header_size, tensor->data, tensor->size);

    pteron_tensor again;
    REQUIRE(pteron_npy_parse(file, header_size + tensor->size, &again, NULL) == PTERON_OK);
    REQUIRE(again.dtype == tensor->dtype && again.rank == tensor->rank);
    REQUIRE(memcmp(again.shape, tensor->shape, again.rank * sizeof *again.shape) == 0);
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    Parts parts = parts_split(input, size);
    const pteron_source *file = &parts.files[0];
    pteron_tensor tensor;
    if (SUCCEEDS(pteron_npy_parse, (void *)file->bytes, file->size, &tensor)) {
        int64_t count = count_of(&tensor);
        REQUIRE(tensor.size == (size_t)count * pteron_dtype_size(tensor.dtype));
        write_and_read(&tensor);
    }
    parts_free(&parts);
    return 0;
}
