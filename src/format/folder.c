#include "format/folder.h"

#include <stdio.h>
#include <string.h>

#include "format/file.h"

typedef LIST(pteron_source) Sources;

typedef struct Listing {
    Arena *arena;
    const char *folder;
    Sources programs;
    Sources data;
    const char *usual_program; /* model.pte, which is chosen among several */
    bool is_out_of_memory;
} Listing;

static bool has_suffix(const char *name, const char *suffix) {
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, suffix) == 0;
}

static bool add_file(Listing *l, Sources *to, const char *name) {
    size_t size = strlen(l->folder) + strlen(name) + sizeof "/";
    char *path = ARENA_NEW(l->arena, char, size);
    TRY(path);
    bool has_slash = l->folder[strlen(l->folder) - 1] == '/';
    (void)snprintf(path, size, "%s%s%s", l->folder, has_slash ? "" : "/", name);
    if (strcmp(name, "model.pte") == 0) l->usual_program = path;
    return LIST_PUSH(l->arena, to, (pteron_source){path});
}

static void note_file(void *context, const char *name) {
    Listing *l = context;
    if (name[0] == '.') return; /* macOS leaves such a twin beside each file that it copies */
    if (has_suffix(name, ".pte")) l->is_out_of_memory |= !add_file(l, &l->programs, name);
    if (has_suffix(name, ".ptd")) l->is_out_of_memory |= !add_file(l, &l->data, name);
}

bool folder_resolve(ProgramFiles *files, Arena *arena, Error *error) {
    const pteron_source *given = files->program;
    if (!given || given->bytes || !given->path || !*given->path) return true;
    Listing l = {arena, given->path};
    if (!file_list_folder(l.folder, note_file, &l)) return true;
    TRY(!l.is_out_of_memory);
    if (l.programs.count == 0)
        return FAIL(error, IO,
                    "%s is a folder with no .pte file; pass the model's own folder, or make one "
                    "with `pteron convert`",
                    l.folder);
    if (l.programs.count > 1 && !l.usual_program)
        return FAIL(error, ARGUMENT,
                    "%s has several .pte files, and no model.pte; pass one of them", l.folder);
    if (l.usual_program) l.programs.items[0].path = l.usual_program;
    files->program = l.programs.items;
    if (files->data_count == 0) *files = (ProgramFiles){files->program, l.data.items, l.data.count};
    return true;
}
