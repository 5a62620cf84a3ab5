#include "generate.h"

#include <inttypes.h>
#include <string.h>

#include "chat.h"
#include "loader.h"
#include "reply.h"
#include "terminal.h"

/* Models round their vocabulary up, for faster products, by less than this many tokens. */
enum { MAX_PADDING = 1024 };

static bool open_tokenizer(Speaker *speaker) {
    const Options *options = speaker->options;
    if (options->prompt && !*options->prompt) {
        return FAIL("the prompt is empty; give --prompt some text");
    }
    pteron_source source = {.path = options->tokenizer};
    pteron_error error;
    return succeeded(pteron_tokenizer_open(&source, &speaker->tokenizer, &error), &error);
}

static bool check_fit(const Speaker *speaker) {
    int64_t known = pteron_tokenizer_describe(speaker->tokenizer)->vocabulary_size;
    int64_t scored = pteron_generator_info(speaker->generator)->vocabulary_size;
    return (known <= scored && scored - known < MAX_PADDING) ||
           FAIL("%s does not fit the model: it has %" PRId64 " tokens and the model %" PRId64
                "; give the tokenizer that came with the model",
                speaker->options->tokenizer, known, scored);
}

/* This is the slow step, so all that can be checked without the model comes before it. */
static bool load_generator(Speaker *speaker, LoadedModel *model) {
    if (!model_upload_weights(model, speaker->options)) return false;
    speaker->device_name = pteron_device_adapter(model->device)->name;
    pteron_error error;
    pteron_status status =
        pteron_generator_create(model->weights, NULL, &speaker->generator, &error);
    return succeeded(status, &error) && check_fit(speaker);
}

static bool encode_prompt(const Speaker *speaker, bool add_begin_tokens,
                          pteron_tokens *out_prompt) {
    const char *text = speaker->options->prompt;
    pteron_encode_options options = {
        .size = sizeof options,
        .parse_special = true,
        .add_begin_tokens = add_begin_tokens,
    };
    pteron_error error;
    out_prompt->count = 0;
    pteron_status status = pteron_tokenizer_encode(speaker->tokenizer, text, strlen(text), &options,
                                                   out_prompt, &error);
    return succeeded(status, &error);
}

/* A prompt that is copied from a model's template spells them out already. */
static bool has_begin_tokens(const Speaker *speaker, const pteron_tokens *prompt) {
    const pteron_tokenizer_info *info = pteron_tokenizer_describe(speaker->tokenizer);
    for (size_t i = 0; i < info->begin_token_count; i++) {
        if (i == prompt->count || prompt->ids[i] != info->begin_tokens[i]) return false;
    }
    return true;
}

static bool continue_prompt(Speaker *speaker, LoadedModel *model) {
    pteron_tokens prompt = {0};
    bool ok = encode_prompt(speaker, false, &prompt) &&
              (has_begin_tokens(speaker, &prompt) || encode_prompt(speaker, true, &prompt)) &&
              load_generator(speaker, model) && speak(speaker, &prompt, NULL) == PTERON_OK;
    pteron_tokens_release(&prompt);
    return ok;
}

static bool converse(Speaker *speaker, LoadedModel *model) {
    const ChatForm *form = chat_find_form(speaker);
    return form && load_generator(speaker, model) && chat_hold(speaker, form);
}

bool generate_text(const Options *options) {
    LoadedModel model = {0};
    Speaker speaker = {.options = options};
    bool ok = model_open(options, &model) && open_tokenizer(&speaker) &&
              (options->chat ? converse : continue_prompt)(&speaker, &model);
    pteron_generator_release(speaker.generator);
    pteron_tokenizer_release(speaker.tokenizer);
    model_release(&model);
    return ok;
}
