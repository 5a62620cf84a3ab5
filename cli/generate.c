#include "generate.h"

#include <stdlib.h>
#include <string.h>

#include "chat.h"
#include "loader.h"
#include "reply.h"
#include "terminal.h"

static const char *tokenizer_path(const Options *options) {
    return options->tokenizer ? options->tokenizer : options->model;
}

static bool open_tokenizer(Speaker *speaker) {
    const Options *options = speaker->options;
    if (options->prompt && !*options->prompt) {
        return FAIL("the prompt is empty; give --prompt some text");
    }
    pteron_source source = {.path = tokenizer_path(options)};
    pteron_error error;
    return succeeded(pteron_tokenizer_open(&source, &speaker->tokenizer, &error), &error);
}

enum { MAX_USUAL_STOP_TOKENS = 16 };

/* Its stop tokens are those that its configuration names, or else those with a usual spelling. */
static pteron_generator_options describe_tokenizer(const pteron_tokenizer *tokenizer,
                                                   int32_t usual[MAX_USUAL_STOP_TOKENS]) {
    const pteron_tokenizer_info *info = pteron_tokenizer_describe(tokenizer);
    size_t count = 0;
    for (size_t i = 0; i < MAX_USUAL_STOP_TOKENS; i++) {
        usual[count] = pteron_tokenizer_find_special(tokenizer, pteron_usual_stop_token(i));
        count += usual[count] >= 0;
    }
    return (pteron_generator_options){
        .size = sizeof(pteron_generator_options),
        .tokenizer_size = info->vocabulary_size,
        .tokenizer_stop_tokens = info->stop_token_count ? info->stop_tokens : usual,
        .tokenizer_stop_token_count = info->stop_token_count ? info->stop_token_count : count,
    };
}

/* This is the slow step, so all that can be checked without the model comes before it. */
static bool load_generator(Speaker *speaker, LoadedModel *model) {
    if (!model_upload_weights(model, speaker->options)) return false;
    speaker->device_name = pteron_device_adapter(model->device)->name;
    int32_t usual[MAX_USUAL_STOP_TOKENS];
    pteron_generator_options options = describe_tokenizer(speaker->tokenizer, usual);
    pteron_error error;
    pteron_status status =
        pteron_generator_create(model->weights, &options, &speaker->generator, &error);
    return succeeded(status, &error);
}

/* A prompt for an encoder is a whole text, which nothing continues. */
static bool encode_prompt(const Speaker *speaker, bool add_begin_tokens,
                          pteron_tokens *out_prompt) {
    const char *text = speaker->options->prompt;
    pteron_encode_options options = {
        .size = sizeof options,
        .parse_special = true,
        .add_begin_tokens = add_begin_tokens,
        .add_end_tokens = speaker->generator && speaker_encodes_prompts(speaker),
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

static bool frame_prompt(const Speaker *speaker, pteron_tokens *out_prompt) {
    return encode_prompt(speaker, false, out_prompt) &&
           (has_begin_tokens(speaker, out_prompt) || encode_prompt(speaker, true, out_prompt));
}

static bool continue_prompt(Speaker *speaker, LoadedModel *model) {
    pteron_tokens prompt = {0};
    Bytes said = {0};
    bool ok = frame_prompt(speaker, &prompt) && load_generator(speaker, model) &&
              (!speaker_encodes_prompts(speaker) || frame_prompt(speaker, &prompt)) &&
              speak(speaker, &prompt, NULL, &said) == PTERON_OK;
    free(said.data);
    pteron_tokens_release(&prompt);
    return ok;
}

static bool check_system(const Options *options, const ChatStyle *style) {
    return !options->system || style->system_place != SYSTEM_NOWHERE ||
           FAIL("the model's chat template has no place for a system message; leave out --system");
}

static bool converse(Speaker *speaker, LoadedModel *model) {
    ChatStyle style;
    bool ok = chat_style_find(speaker->tokenizer, tokenizer_path(speaker->options), &style) &&
              check_system(speaker->options, &style) && load_generator(speaker, model) &&
              chat_hold(speaker, &style);
    chat_style_release(&style);
    return ok;
}

bool generate_text(const Options *options) {
    LoadedModel model = {0};
    Speaker speaker = {.options = options};
    bool ok = model_open_program(options, &model) &&
              sampling_choose(options, model.program, &speaker.sampling) &&
              open_tokenizer(&speaker) &&
              (options->chat ? converse : continue_prompt)(&speaker, &model);
    pteron_generator_release(speaker.generator);
    pteron_tokenizer_release(speaker.tokenizer);
    sampling_release(&speaker.sampling);
    model_release(&model);
    return ok;
}
