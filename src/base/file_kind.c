#include "base/file_kind.h"

#include <ctype.h>
#include <string.h>

#include "base/numbers.h"

#define ZIP "PK\3\4"
#define INCOMPLETE "the download may be incomplete, so fetch or save it again"
#define LINK_TO_PAGE "download it again from the link to the raw file, signed in if need be"

typedef struct Start {
    const uint8_t *bytes;
    size_t size;
} Start;

/* The first row that matches wins. A zip archive is known by the name of its first entry. */
static const struct {
    size_t at;
    const char *magic;
    const char *mentions;
    pteron_file_kind kind;
} BINARY_KINDS[] = {
    {4, "ET12", "", {"a .pte program"}},
    {4, "BP08", "", {"a bundled .bpte program"}},
    {4, "FT01", "", {"a .ptd file of weights"}},
    {0, ZIP, "program.ptg", {"a .ptn package for ExecuTorch's native runtime"}},
    {0, ZIP, "/data.pkl", {"a PyTorch .pt file"}},
    {0, ZIP, "/data/weights/", {"a .pt2 file of torch.export"}},
    {0, ZIP, "/data/", {"a PyTorch .pt or .pt2 file"}},
    {0, ZIP, ".npy", {"a NumPy .npz archive"}},
    {0, ZIP, "", {"a zip archive, such as a .pt or .pt2 file"}},
    {0, "\x80\x02\x8a\x0a\x6c\xfc", "", {"a PyTorch .pt file"}},
    {0, "GGUF", "", {"a GGUF model"}},
    {4, "TFL3", "", {"a TensorFlow Lite model"}},
    {0, "\x93NUMPY", "", {"a NumPy array"}},
    {0, "\x1f\x8b", "", {"a gzip archive", "unpack it"}},
    {0, "\x89PNG", "", {"a PNG picture"}},
    {0, "\xff\xd8\xff", "", {"a JPEG picture"}},
    {8, "WEBP", "RIFF", {"a WebP picture"}},
    {4, "ftyphei", "", {"a HEIC picture"}},
};

/* These go by how the text opens, in lower case. */
static const struct {
    const char *opening;
    pteron_file_kind kind;
} TEXT_KINDS[] = {
    {"version https://git-lfs", {"a Git LFS pointer", "run `git lfs pull` to fetch the real file"}},
    {"<!doctype", {"an HTML page", LINK_TO_PAGE}},
    {"<html", {"an HTML page", LINK_TO_PAGE}},
    {"<head", {"an HTML page", LINK_TO_PAGE}},
    {"<!--", {"an HTML page", LINK_TO_PAGE}},
    {"<?xml", {"an XML page", LINK_TO_PAGE}},
};

static const pteron_file_kind EMPTY = {"empty", INCOMPLETE};
static const pteron_file_kind BLANK = {"blank at its start", INCOMPLETE};
static const pteron_file_kind ONNX = {"an ONNX model"};
static const pteron_file_kind SAFETENSORS = {"a .safetensors file of weights"};

static bool has_at(Start start, size_t at, const char *text) {
    size_t length = strlen(text);
    return range_fits(at, length, start.size) && memcmp(start.bytes + at, text, length) == 0;
}

static bool mentions(Start start, const char *text) {
    for (size_t at = 0; at < start.size; at++)
        if (has_at(start, at, text)) return true;
    return false;
}

static bool opens_with(Start start, const char *text) {
    size_t at = has_at(start, 0, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    while (at < start.size && isspace(start.bytes[at]))
        at++;
    for (; *text && at < start.size && tolower(start.bytes[at]) == *text; at++)
        text++;
    return !*text;
}

/* Downloaders reserve a file's room with zeros. */
static bool is_blank(Start start) {
    for (size_t at = 0; at < start.size; at++)
        if (start.bytes[at]) return false;
    return true;
}

/* A protocol buffer has no magic. This one opens with a small version in field 1, and goes on with
 * its producer, domain, model version, description or graph. */
static bool is_onnx(Start start) {
    static const uint8_t NEXT_TAGS[] = {0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a};
    return start.size > 2 && start.bytes[0] == 0x08 && start.bytes[1] < 32 &&
           memchr(NEXT_TAGS, start.bytes[2], sizeof NEXT_TAGS);
}

/* The length of its JSON, in 64 bits, and then that JSON. */
static bool is_safetensors(Start start) {
    return has_at(start, 8, "{\"") && is_blank((Start){start.bytes + 4, 4});
}

const pteron_file_kind *file_kind_of(const void *bytes, size_t size) {
    Start start = {bytes, MIN(size, PTERON_FILE_START_BYTES)};
    if (is_blank(start)) return size ? &BLANK : &EMPTY;
    for (size_t i = 0; i < COUNT_OF(BINARY_KINDS); i++)
        if (has_at(start, BINARY_KINDS[i].at, BINARY_KINDS[i].magic) &&
            mentions(start, BINARY_KINDS[i].mentions))
            return &BINARY_KINDS[i].kind;
    for (size_t i = 0; i < COUNT_OF(TEXT_KINDS); i++)
        if (opens_with(start, TEXT_KINDS[i].opening)) return &TEXT_KINDS[i].kind;
    if (is_safetensors(start)) return &SAFETENSORS;
    return is_onnx(start) ? &ONNX : NULL;
}

void error_set_wrong_kind(Error *error, const char *subject, const void *start, size_t size,
                          const char *wanted, const char *fix) {
    const pteron_file_kind *kind = file_kind_of(start, size);
    error_set(error, PTERON_ERROR_FORMAT, "%s is %s%snot %s; %s", subject, kind ? kind->name : "",
              kind ? ", " : "", wanted, kind && kind->mend ? kind->mend : fix);
}
