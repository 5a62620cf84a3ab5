/* A converted folder, as far as the command takes it before a chat: the model's metadata, the
 * tokenizer's settings and the chat template. */
#include <unistd.h>

#include "../../cli/chat_prompt.h"
#include "../../cli/sampling_defaults.h"
#include "exercise.h"
#include "require.h"

/* In the order of seeds.py. */
static const char *const FILES[MAX_PARTS] = {"model.pte", "tokenizer.json", "tokenizer_config.json",
                                             "generation_config.json", "chat_template.jinja"};

/* The command's messages would bury the fuzzer's. */
void note(const char *format, ...); /* NOLINT(misc-use-internal-linkage) */
void note(const char *format, ...) {
    REQUIRE(*format);
}

static void store(const char *folder, const char *name, const pteron_source *contents) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    remove(path);
    if (!contents || !contents->size) return;
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(contents->bytes, contents->size, 1, file) == 1 && fclose(file) == 0);
}

static void read_program(const char *folder) {
    pteron_program *program = NULL;
    if (!SUCCEEDS(pteron_program_open, &(pteron_source){folder}, NULL, &program)) return;
    Sampling sampling;
    sampling_choose(&(Options){.model = folder}, program, &sampling);
    sampling_release(&sampling);
    pteron_program_release(program);
}

static void open_chat(const char *folder) {
    pteron_tokenizer *tokenizer = NULL;
    pteron_error error;
    if (!succeeded(pteron_tokenizer_open(&(pteron_source){folder}, &tokenizer, &error), &error))
        return;
    ChatStyle style;
    pteron_tokens prompt = {0};
    Bytes messages[] = {{" Hi", 3}, {"a</think>b", 10}, {"c\n", 2}};
    if (chat_style_find(tokenizer, folder, &style))
        chat_encode(tokenizer, &style, &(Conversation){NULL, messages, 3}, &prompt);
    pteron_tokens_release(&prompt);
    chat_style_release(&style);
    pteron_tokenizer_release(tokenizer);
}

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    Mutation mutation = {input, size, capacity, seed};
    size_t part = draw(&mutation, MAX_PARTS);
    if (part) return mutate_part(mutation, part);
    return mutate_method(mutation, draw(&mutation, 2) ? "pteron_folder" : "sampling");
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    char folder[] = P_tmpdir "/pteron-XXXXXX";
    REQUIRE(mkdtemp(folder));
    Parts parts = parts_split(input, size);
    for (size_t i = 0; i < MAX_PARTS; i++)
        store(folder, FILES[i], &parts.files[i]);
    read_program(folder);
    open_chat(folder);
    for (size_t i = 0; i < MAX_PARTS; i++)
        store(folder, FILES[i], NULL);
    REQUIRE(rmdir(folder) == 0);
    parts_free(&parts);
    return 0;
}
