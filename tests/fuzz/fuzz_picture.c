/* The command's walk over a PNG's chunks or a JPEG's segments, to its end and its orientation. */
#include "../../cli/picture_file.h"
#include "parts.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    Bytes file = {(char *)input, size};
    picture_file_is_whole(file);
    picture_file_orientation(file);
    return 0;
}
