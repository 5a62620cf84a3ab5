#include "file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system.h"
#include "terminal.h"

static Bytes read_stream(FILE *stream) {
    Bytes bytes = {0};
    for (size_t capacity = 65536;; capacity *= 2) {
        bytes.data = reallocate(bytes.data, capacity);
        bytes.size += fread(bytes.data + bytes.size, 1, capacity - bytes.size, stream);
        if (bytes.size < capacity) break;
    }
    bytes.data[bytes.size] = '\0';
    return bytes;
}

bool file_read(const char *path, Bytes *out_bytes) {
    *out_bytes = (Bytes){0};
    FILE *stream = fopen(path, "rb");
    if (!stream) return FAIL("cannot read %s: %s", path, strerror(errno));

    Bytes bytes = read_stream(stream);
    bool ok = !ferror(stream) || FAIL("cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    if (ok) {
        *out_bytes = bytes;
    } else {
        free(bytes.data);
    }
    return ok;
}

bool file_fail_wrong_kind(const char *path, Bytes file, const char *wanted, const char *mend) {
    const pteron_file_kind *kind = pteron_file_identify(file.data, file.size);
    if (!kind) return FAIL("%s is not %s; %s", path, wanted, mend);
    return FAIL("%s is %s, not %s; %s", path, kind->name, wanted, kind->mend ? kind->mend : mend);
}

static bool write_and_close(FILE *stream, const void *header, size_t header_size, const void *body,
                            size_t body_size) {
    if (!stream) return false;
    bool written = fwrite(header, 1, header_size, stream) == header_size &&
                   (body_size == 0 || fwrite(body, 1, body_size, stream) == body_size);
    return fclose(stream) == 0 && written;
}

bool file_write(const char *path, const void *header, size_t header_size, const void *body,
                size_t body_size) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) { /* a pipe or a device */
        return write_and_close(fopen(path, "wb"), header, header_size, body, body_size) ||
               FAIL("cannot write %s: %s", path, strerror(errno));
    }

    char *linked = system_follow_links(path);
    const char *target = linked ? linked : path;
    size_t capacity = strlen(target) + 32;
    char *partial = allocate(capacity, 1);
    snprintf(partial, capacity, "%s.%d.partial", target, (int)getpid());
    bool written = write_and_close(fopen(partial, "wb"), header, header_size, body, body_size) &&
                   system_replace_file(target, partial);
    if (!written) {
        note("cannot write %s: %s", path, strerror(errno));
        remove(partial);
    }
    free(partial);
    free(linked);
    return written;
}

static bool make_one_folder(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0) {
        return S_ISDIR(status.st_mode) || FAIL("%s is not a folder; choose another path", path);
    }
    return system_make_folder(path) || FAIL("cannot make the folder %s: %s", path, strerror(errno));
}

bool file_make_folder(const char *path) {
    char *prefix = allocate(strlen(path) + 1, 1);
    bool ok = true;
    for (size_t i = 0; ok && path[i]; i++) {
        if (system_ends_folder(path, i)) ok = make_one_folder(prefix);
        prefix[i] = path[i];
    }
    free(prefix);
    return ok && make_one_folder(path);
}
