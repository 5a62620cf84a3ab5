#include "command.h"
#include "generate.h"
#include "system.h"
#include "terminal.h"

static bool check_usage(const Options *options) {
    if (!options->tokenizer && !system_is_folder(options->model)) {
        return FAIL("generate needs --tokenizer PATH, or a model's folder; see 'pteron generate "
                    "--help'");
    }
    if (!options->prompt && !options->chat) {
        return FAIL("generate needs --prompt TEXT or --chat; see 'pteron generate --help'");
    }
    return options->chat || !options->system || FAIL("--system is part of a chat; add --chat");
}

static ExitStatus execute_generate(const Options *options) {
    return status_of(generate_text(options));
}

const Command GENERATE_COMMAND = {
    .name = "generate",
    .summary = "continue a text or chat with a language model",
    .description =
        "Streams a language model's text, then reports on stderr how fast it came and why\n"
        "it ended. A chat takes the form of the template beside the tokenizer (ChatML,\n"
        "Llama 3, Gemma, Phi or Mistral), and lasts until the end of stdin.\n"
        "\n"
        "  pteron generate FOLDER --chat --temperature 0.7\n"
        "  pteron generate model.pte --tokenizer tokenizer.json --prompt 'Once upon a'\n",
    .syntax.takes_model = true,
    .syntax.options = OPTION(TOKENIZER) | OPTION(PROMPT) | OPTION(CHAT) | OPTION(SYSTEM) |
                      OPTION(MAX_TOKENS) | OPTION(TEMPERATURE) | OPTION(TOP_K) | OPTION(TOP_P) |
                      OPTION(MIN_P) | OPTION(REPETITION_PENALTY) | OPTION(LOGIT_BIAS) |
                      OPTION(STOP) | OPTION(SEED) | OPTION(HALF_CACHE) | OPTION(DATA) |
                      OPTION(TRUST_EXPORT) | OPTION(DEVICE) | OPTION(HALF_PRECISION) |
                      OPTION(FLOAT64_AS_FLOAT32) | OPTION(JSON),
    .check_usage = check_usage,
    .execute = execute_generate,
};
