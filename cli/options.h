/* The options of every command, in one table that drives both parsing and --help. */
#pragma once

#include "picture.h"
#include "pteron_generate.h"

/* In the order of --help. */
typedef enum OptionId {
    OPTION_INPUT,
    OPTION_OUTPUT,
    OPTION_DISCARD,
    OPTION_OUTPUT_INDEX,
    OPTION_PROOF,
    OPTION_CERTIFICATE,
    OPTION_TOKENIZER,
    OPTION_PROMPT,
    OPTION_CHAT,
    OPTION_SYSTEM,
    OPTION_MAX_TOKENS,
    OPTION_TEMPERATURE,
    OPTION_TOP_K,
    OPTION_TOP_P,
    OPTION_MIN_P,
    OPTION_REPETITION_PENALTY,
    OPTION_LOGIT_BIAS,
    OPTION_STOP,
    OPTION_SEED,
    OPTION_HALF_CACHE,
    OPTION_HALF_PRECISION,
    OPTION_FLOAT64_AS_FLOAT32,
    OPTION_METHOD,
    OPTION_DATA,
    OPTION_TRUST_EXPORT,
    OPTION_DEVICE,
    OPTION_LABELS,
    OPTION_TOP,
    OPTION_RUNS,
    OPTION_WARMUP,
    OPTION_RESIZE,
    OPTION_CROP,
    OPTION_FILTER,
    OPTION_MEAN,
    OPTION_STD,
    OPTION_REFERENCE,
    OPTION_GRAPH,
    OPTION_LINEAGE,
    OPTION_TOLERANCE,
    OPTION_TRACE,
    OPTION_ETDUMP,
    OPTION_HTML,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_COUNT,
} OptionId;

typedef uint64_t OptionSet;

#define OPTION(name) ((OptionSet)1 << OPTION_##name)
#define PROGRAM_OPTIONS (OPTION(METHOD) | OPTION(DATA) | OPTION(TRUST_EXPORT))
#define PICTURE_OPTIONS \
    (OPTION(RESIZE) | OPTION(CROP) | OPTION(FILTER) | OPTION(MEAN) | OPTION(STD))
#define INPUT_OPTIONS (OPTION(INPUT) | PICTURE_OPTIONS)

typedef struct StringList {
    const char **items;
    size_t count;
} StringList;

/* Strings are borrowed from argv, and NULL when not given. */
typedef struct Options {
    OptionSet given;
    const char *model;
    const char *method;
    StringList data;
    bool trust_export;
    const char *device;
    StringList inputs;
    PictureOptions picture;
    const char *output_folder;
    const char *labels;
    size_t top;
    size_t runs; /* 0 leaves it to the command */
    size_t warmup;
    const char *certificate; /* the file to read or to write */
    size_t output_index;
    pteron_proof proof;
    const char *tokenizer;
    const char *prompt;
    bool chat;
    const char *system;
    pteron_sampling_options sampling; /* which points at the next two */
    pteron_logit_bias *logit_biases;
    const char **stop_strings;
    bool half_cache;
    bool half_precision;
    bool float64_as_float32;
    const char *reference;
    const char *graph;
    const char *lineage;
    double tolerance; /* 0 leaves it to the library */
    const char *trace;
    const char *etdump;
    const char *html;
    bool json;
    bool help;
} Options;

typedef struct Syntax {
    OptionSet options; /* besides --help */
    OptionSet required;
    bool takes_model;
} Syntax;

/* `argv[0]` is the command's name. Release the options even if this fails. */
bool options_parse(Syntax syntax, int argc, char **argv, Options *out_options);
void options_release(Options *options);

/* Refuses any option for pictures. Only the content of an input shows that it is none. */
bool options_check_without_picture(const Options *options);
/* Those that were not given come from the program's metadata, if it has them. */
bool options_for_pictures(const Options *options, const pteron_program *program,
                          PictureOptions *out_picture);

void options_print_help(Syntax syntax);

/* As --proof spells it. */
const char *proof_name(pteron_proof proof);
