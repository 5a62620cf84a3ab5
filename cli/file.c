#include "file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "system.h"
#include "terminal.h"

enum { MAX_NAMES_TRIED = 1000 };

static Bytes read_stream(FILE *stream, FileTest is_wanted) {
    Bytes bytes = {0};
    for (size_t capacity = PTERON_FILE_START_BYTES; !feof(stream) && !ferror(stream);
         capacity *= 2) {
        bytes.data = reallocate(bytes.data, capacity);
        bytes.size += fread(bytes.data + bytes.size, 1, capacity - bytes.size, stream);
        if (bytes.size == PTERON_FILE_START_BYTES && !is_wanted(bytes)) break;
    }
    bytes_append(&bytes, "", 0); /* the NUL at the end */
    return bytes;
}

bool file_read(const char *path, FileTest is_wanted, Bytes *out_bytes) {
    *out_bytes = (Bytes){0};
    FILE *stream = fopen(path, "rb");
    if (!stream) return FAIL("cannot read %s: %s", path, strerror(errno));

    Bytes bytes = read_stream(stream, is_wanted);
    bool ok = !ferror(stream) || FAIL("cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    if (ok) {
        *out_bytes = bytes;
    } else {
        free(bytes.data);
    }
    return ok;
}

bool file_has_signature(Bytes start, const char *signature) {
    size_t length = strlen(signature);
    return start.size > 0 &&
           memcmp(start.data, signature, start.size < length ? start.size : length) == 0;
}

bool file_is_plain_text(Bytes start) {
    return !pteron_file_identify(start.data, start.size) && !memchr(start.data, '\0', start.size);
}

bool file_fail_wrong_kind(const char *path, Bytes file, const char *wanted, const char *fix) {
    const pteron_file_kind *kind = pteron_file_identify(file.data, file.size);
    if (!kind) return FAIL("%s is not %s; %s", path, wanted, fix);
    return FAIL("%s is %s, not %s; %s", path, kind->name, wanted, kind->mend ? kind->mend : fix);
}

typedef struct Contents {
    const void *header;
    size_t header_size;
    const void *body;
    size_t body_size;
} Contents;

/* These four set errno if they fail. */

static bool write_and_flush(FILE *stream, Contents contents) {
    return fwrite(contents.header, 1, contents.header_size, stream) == contents.header_size &&
           (contents.body_size == 0 ||
            fwrite(contents.body, 1, contents.body_size, stream) == contents.body_size) &&
           fflush(stream) == 0;
}

static bool write_and_close(FILE *stream, Contents contents) {
    if (!stream) return false;
    bool written = write_and_flush(stream, contents);
    return fclose(stream) == 0 && written;
}

/* A new file in the folder of `target`, whose own name may have no room to grow. Free `*out_path`
 * even if this fails. */
static FILE *create_beside(const char *target, char **out_path) {
    int folder_length = (int)path_folder_length(target);
    size_t capacity = (size_t)folder_length + sizeof ".pteron-2147483647-2147483647";
    *out_path = allocate(capacity, 1);
    for (int attempt = 0; attempt < MAX_NAMES_TRIED; attempt++) {
        snprintf(*out_path, capacity, "%.*s.pteron-%d-%d", folder_length, target, (int)getpid(),
                 attempt);
        FILE *stream = system_create_file(*out_path);
        if (stream || errno != EEXIST) return stream;
    }
    return NULL;
}

static bool write_and_replace(const char *path, Contents contents) {
    char *linked = system_follow_links(path);
    const char *target = linked ? linked : path;
    char *partial = NULL;
    FILE *stream = create_beside(target, &partial);
    bool created = stream != NULL;
    bool written = write_and_close(stream, contents) && system_replace_file(target, partial);
    int cause = errno;
    if (created && !written) remove(partial);
    free(partial);
    free(linked);
    errno = cause;
    return written;
}

static bool is_pipe_or_device(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool file_write(const char *path, const void *header, size_t header_size, const void *body,
                size_t body_size) {
    Contents contents = {header, header_size, body, body_size};
    FILE *standard = system_standard_stream(path);
    bool written = false;
    if (standard) { /* Replacing its file would lose what else the stream gets. */
        written = write_and_flush(standard, contents);
    } else if (is_pipe_or_device(path)) {
        written = write_and_close(fopen(path, "wb"), contents);
    } else {
        written = write_and_replace(path, contents);
    }
    return written || FAIL("cannot write %s: %s", path, strerror(errno));
}

bool file_remove(const char *path) {
    return unlink(path) == 0 || errno == ENOENT ||
           FAIL("cannot remove %s: %s", path, strerror(errno));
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
