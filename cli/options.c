#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "terminal.h"

enum {
    MAX_COUNT = 1000000,
    FIRST_LONG_CODE = 256, /* getopt's code for a long option is this plus its id */
    OPERAND_CODE = 1,
};

typedef struct OptionRow {
    char letter;
    const char *name;
    const char *argument;
    const char *help;
    const char *expects; /* said of an argument that does not parse */
} OptionRow;

static const char SIZE_SYNTAX[] = "N or HEIGHTxWIDTH, from 1 to 16384";
static const char COUNT_SYNTAX[] = "a whole number from 1 to 1000000";
static const char INDEX_SYNTAX[] = "a whole number from 0 to 1000000";

static const OptionRow OPTION_ROWS[OPTION_COUNT] = {
    [OPTION_INPUT] = {'i', "input", "INPUT",
                      "a .npy file, picture or number; in order, or NAME=INPUT", NULL},
    [OPTION_OUTPUT] = {'o', "output", "DIR", "write output0.npy, output1.npy... there", "a folder"},
    [OPTION_DISCARD] = {0, "discard", "FILE", "skip the output that this certificate names",
                        "a file"},
    [OPTION_OUTPUT_INDEX] = {0, "output", "N", "the output to skip, counted from 0", INDEX_SYNTAX},
    [OPTION_PROOF] = {0, "proof", "NAME", "strict (default) or liveness", "strict or liveness"},
    [OPTION_CERTIFICATE] = {'o', "save", "FILE", "write the certificate there, not to stdout",
                            "a file"},
    [OPTION_TOKENIZER] = {0, "tokenizer", "PATH",
                          "a tokenizer.json or tokenizer.model, or its folder",
                          "a file or a folder"},
    [OPTION_PROMPT] = {0, "prompt", "TEXT", "the text to continue; in a chat, the first message",
                       NULL},
    [OPTION_CHAT] = {0, "chat", NULL, "hold a conversation; each line of stdin is a message", NULL},
    [OPTION_SYSTEM] = {0, "system", "TEXT", "the system message of a chat", "some text"},
    [OPTION_MAX_TOKENS] = {0, "max-tokens", "N", "end a reply after N tokens (default: no limit)",
                           COUNT_SYNTAX},
    [OPTION_TEMPERATURE] = {0, "temperature", "T",
                            "sample; the default, 0, takes the likeliest token",
                            "a number that is 0 or more"},
    [OPTION_TOP_K] = {0, "top-k", "K", "sample among the K likeliest (default 0, for all)",
                      INDEX_SYNTAX},
    [OPTION_TOP_P] = {0, "top-p", "P", "and among the fewest whose chances add up to P",
                      "a number above 0, up to 1"},
    [OPTION_MIN_P] = {0, "min-p", "P", "and among those with P of the likeliest's chance",
                      "a number from 0 to 1"},
    [OPTION_REPETITION_PENALTY] = {0, "repetition-penalty", "R",
                                   "above 1, makes the tokens so far less likely",
                                   "a number above 0"},
    [OPTION_LOGIT_BIAS] = {0, "logit-bias", "ID=B", "add B to a token's logit; can be repeated",
                           "a token's id, = and a number or -inf"},
    [OPTION_STOP] = {0, "stop", "TEXT", "end a reply before this text; can be repeated",
                     "some text"},
    [OPTION_SEED] = {0, "seed", "N", "the same seed draws the same numbers",
                     "a whole number below 2^64"},
    [OPTION_HALF_CACHE] = {0, "half-cache", NULL, "hold the KV cache in 16-bit floats", NULL},
    [OPTION_FLOAT64_AS_FLOAT32] = {0, "float64-as-float32", NULL,
                                   "compute float64 tensors in 32 bits", NULL},
    [OPTION_HALF_PRECISION] = {0, "half-precision", NULL,
                               "hold weights and KV cache, and multiply, in f16", NULL},
    [OPTION_METHOD] = {'m', "method", "NAME", "the method to use", NULL},
    [OPTION_DATA] = {'d', "data", "FILE", "a .ptd file of external weights; can be repeated", NULL},
    [OPTION_TRUST_EXPORT] = {0, "trust-export", NULL, "run what the file cannot prove to be right",
                             NULL},
    [OPTION_DEVICE] = {0, "device", "ADAPTER", "an index or part of a name from 'pteron devices'",
                       NULL},
    [OPTION_LABELS] = {0, "labels", "FILE", "print the top classes; FILE names one on each line",
                       NULL},
    [OPTION_TOP] = {0, "top", "N", "how many classes to print (default 5)", COUNT_SYNTAX},
    [OPTION_RUNS] = {0, "runs", "N", "how many runs to time", COUNT_SYNTAX},
    [OPTION_WARMUP] = {0, "warmup", "N", "untimed runs after the first (default 2)", INDEX_SYNTAX},
    [OPTION_RESIZE] = {0, "resize", "N|HxW", "scale a picture's shorter side to N, or both sides",
                       SIZE_SYNTAX},
    [OPTION_CROP] = {0, "crop", "N|HxW", "then keep its center (default: the input's size)",
                     SIZE_SYNTAX},
    [OPTION_FILTER] = {0, "filter", "NAME", "resize with bilinear (default) or bicubic",
                       "bilinear or bicubic"},
    [OPTION_MEAN] = {0, "mean", "R,G,B", "subtract this from pixels scaled to 0..1 (default 0)",
                     "one number, or one for each channel with commas between"},
    [OPTION_STD] = {0, "std", "R,G,B", "then divide by this deviation (default 1)",
                    "one number above 0, or one for each channel with commas between"},
    [OPTION_REFERENCE] = {0, "reference", "FILE", "PyTorch's values, from lineage.save_reference",
                          NULL},
    [OPTION_GRAPH] = {0, "graph", "NAME", "a graph of the lineage (default: the last that fits)",
                      NULL},
    [OPTION_LINEAGE] = {0, "lineage", "FILE", "the lineage (default: MODEL.pte.lineage)", NULL},
    [OPTION_TOLERANCE] = {0, "tolerance", "T", "the error allowed, over the largest value (1e-4)",
                          "a number above 0"},
    [OPTION_TRACE] = {0, "trace", "FILE", "write a trace for Perfetto", NULL},
    [OPTION_ETDUMP] = {0, "etdump", "FILE", "write an ETDump for ExecuTorch's Inspector", NULL},
    [OPTION_HTML] = {0, "html", "FILE", "write a page that shows it beside the source", NULL},
    [OPTION_JSON] = {0, "json", NULL, "report in JSON", NULL},
    [OPTION_HELP] = {'h', "help", NULL, "show this help", NULL},
};

static bool accepts(Syntax syntax, int id) {
    return id == OPTION_HELP || (syntax.options >> id & 1);
}

/* Reads digits and moves `*text` past them. */
static bool scan_whole(const char **text, long least, long most, long *out_value) {
    if (!isdigit((unsigned char)**text)) return false;
    char *end = NULL;
    *out_value = strtol(*text, &end, 10);
    *text = end;
    return *out_value >= least && *out_value <= most;
}

static bool parse_count(const char *text, long least, size_t *out_count) {
    long count = 0;
    if (!scan_whole(&text, least, MAX_COUNT, &count) || *text) return false;
    *out_count = (size_t)count;
    return true;
}

static bool parse_limit(const char *text, long least, int64_t *out_limit) {
    size_t count = 0;
    bool parsed = parse_count(text, least, &count);
    *out_limit = (int64_t)count;
    return parsed;
}

static bool parse_seed(const char *text, uint64_t *out_seed) {
    char *end = NULL;
    errno = 0;
    *out_seed = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0;
}

static bool parse_real(const char *text, double least, double most, double *out_value) {
    char *end = NULL;
    *out_value = strtod(text, &end);
    return end != text && !*end && *out_value >= least && *out_value <= most;
}

static bool parse_bias(const char *text, pteron_logit_bias *out_bias) {
    long token = 0;
    if (!scan_whole(&text, 0, INT32_MAX, &token) || *text != '=') return false;
    out_bias->token = (int32_t)token;
    return parse_real(text + 1, -INFINITY, DBL_MAX, &out_bias->bias);
}

const char *proof_name(pteron_proof proof) {
    return proof == PTERON_PROOF_LIVENESS ? "liveness" : "strict";
}

static bool parse_proof(const char *text, pteron_proof *out_proof) {
    bool liveness = strcmp(text, proof_name(PTERON_PROOF_LIVENESS)) == 0;
    *out_proof = liveness ? PTERON_PROOF_LIVENESS : PTERON_PROOF_STRICT;
    return strcmp(text, proof_name(*out_proof)) == 0;
}

/* A single number leaves the width at 0. */
static bool parse_extent(const char *text, Extent *out_extent) {
    long height = 0;
    long width = 0;
    if (!scan_whole(&text, 1, PICTURE_MAX_SIDE, &height)) return false;
    if (*text == 'x') {
        text++;
        if (!scan_whole(&text, 1, PICTURE_MAX_SIDE, &width)) return false;
    }
    *out_extent = (Extent){(int)height, (int)width};
    return !*text;
}

static bool parse_crop(const char *text, Extent *out_crop) {
    if (!parse_extent(text, out_crop)) return false;
    if (!out_crop->width) out_crop->width = out_crop->height;
    return true;
}

static bool parse_filter(const char *text, ResizeFilter *out_filter) {
    bool bicubic = strcmp(text, "bicubic") == 0;
    *out_filter = bicubic ? FILTER_BICUBIC : FILTER_BILINEAR;
    return bicubic || strcmp(text, "bilinear") == 0;
}

static bool parse_channels(const char *text, float above, ChannelValues *out_channels) {
    *out_channels = (ChannelValues){0};
    while (out_channels->count < PICTURE_MAX_CHANNELS) {
        char *end = NULL;
        float value = strtof(text, &end);
        if (end == text || !isfinite(value) || value <= above) return false;
        out_channels->values[out_channels->count++] = value;
        if (*end != ',') return !*end;
        text = end + 1;
    }
    return false;
}

static bool store(OptionId id, const char *text, Options *options) {
    pteron_sampling_options *sampling = &options->sampling;
    switch (id) {
    case OPTION_INPUT: options->inputs.items[options->inputs.count++] = text; return true;
    case OPTION_OUTPUT: options->output_folder = text; return *text != '\0';
    case OPTION_DISCARD:
    case OPTION_CERTIFICATE: options->certificate = text; return *text != '\0';
    case OPTION_OUTPUT_INDEX: return parse_count(text, 0, &options->output_index);
    case OPTION_PROOF: return parse_proof(text, &options->proof);
    case OPTION_TOKENIZER: options->tokenizer = text; return *text != '\0';
    case OPTION_PROMPT: options->prompt = text; return true;
    case OPTION_CHAT: options->chat = true; return true;
    case OPTION_SYSTEM: options->system = text; return *text != '\0';
    case OPTION_MAX_TOKENS: return parse_limit(text, 1, &sampling->max_tokens);
    case OPTION_TEMPERATURE: return parse_real(text, 0, DBL_MAX, &sampling->temperature);
    case OPTION_TOP_K: return parse_limit(text, 0, &sampling->top_k);
    case OPTION_TOP_P: return parse_real(text, DBL_MIN, 1, &sampling->top_p);
    case OPTION_MIN_P: return parse_real(text, 0, 1, &sampling->min_p);
    case OPTION_REPETITION_PENALTY:
        return parse_real(text, DBL_MIN, DBL_MAX, &sampling->repetition_penalty);
    case OPTION_LOGIT_BIAS:
        return parse_bias(text, &options->logit_biases[sampling->logit_bias_count++]);
    case OPTION_STOP:
        options->stop_strings[sampling->stop_string_count++] = text;
        return *text != '\0';
    case OPTION_SEED: sampling->has_seed = true; return parse_seed(text, &sampling->seed);
    case OPTION_HALF_CACHE: options->half_cache = true; return true;
    case OPTION_HALF_PRECISION: options->half_precision = true; return true;
    case OPTION_FLOAT64_AS_FLOAT32: options->float64_as_float32 = true; return true;
    case OPTION_METHOD: options->method = text; return true;
    case OPTION_DATA: options->data.items[options->data.count++] = text; return true;
    case OPTION_TRUST_EXPORT: options->trust_export = true; return true;
    case OPTION_DEVICE: options->device = text; return true;
    case OPTION_LABELS: options->labels = text; return true;
    case OPTION_TOP: return parse_count(text, 1, &options->top);
    case OPTION_RUNS: return parse_count(text, 1, &options->runs);
    case OPTION_WARMUP: return parse_count(text, 0, &options->warmup);
    case OPTION_RESIZE: return parse_extent(text, &options->picture.resize);
    case OPTION_CROP: return parse_crop(text, &options->picture.crop);
    case OPTION_FILTER: return parse_filter(text, &options->picture.filter);
    case OPTION_MEAN: return parse_channels(text, -INFINITY, &options->picture.mean);
    case OPTION_STD: return parse_channels(text, 0, &options->picture.deviation);
    case OPTION_REFERENCE: options->reference = text; return true;
    case OPTION_GRAPH: options->graph = text; return true;
    case OPTION_LINEAGE: options->lineage = text; return true;
    case OPTION_TOLERANCE: return parse_real(text, DBL_MIN, DBL_MAX, &options->tolerance);
    case OPTION_TRACE: options->trace = text; return true;
    case OPTION_ETDUMP: options->etdump = text; return true;
    case OPTION_HTML: options->html = text; return true;
    case OPTION_JSON: options->json = true; return true;
    case OPTION_HELP: options->help = true; return true;
    case OPTION_COUNT: break;
    }
    return false;
}

typedef struct GetoptTables {
    char letters[2 * OPTION_COUNT + 3];
    struct option names[OPTION_COUNT + 1];
} GetoptTables;

static GetoptTables make_getopt_tables(Syntax syntax) {
    /* '-' hands over operands where they stand, and ':' keeps getopt from printing. */
    GetoptTables tables = {.letters = "-:"};
    char *letter = tables.letters + strlen(tables.letters);
    struct option *name = tables.names;
    for (int id = 0; id < OPTION_COUNT; id++) {
        const OptionRow *row = &OPTION_ROWS[id];
        if (!accepts(syntax, id)) continue;
        *name++ = (struct option){
            .name = row->name,
            .has_arg = row->argument ? required_argument : no_argument,
            .val = FIRST_LONG_CODE + id,
        };
        if (row->letter) *letter++ = row->letter;
        if (row->letter && row->argument) *letter++ = ':';
    }
    return tables;
}

static OptionId id_of_code(Syntax syntax, int code) {
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (accepts(syntax, id) && code == OPTION_ROWS[id].letter) return (OptionId)id;
    }
    return (OptionId)(code - FIRST_LONG_CODE);
}

static bool take_operand(Syntax syntax, const char *command, const char *text, Options *options) {
    if (!syntax.takes_model || options->model) {
        return FAIL("unexpected argument '%s'; see 'pteron %s --help'", text, command);
    }
    options->model = text;
    return true;
}

static bool take_option(Syntax syntax, int code, char **argv, Options *options) {
    const char *command = argv[0];
    const char *word = argv[optind - 1];
    if (code == ':') return FAIL("%s needs a value; see 'pteron %s --help'", word, command);
    if (code == '?') {
        char letter[] = {'-', (char)optopt, '\0'};
        bool is_long = optopt == 0 || optopt >= FIRST_LONG_CODE;
        return FAIL("'%s' is not an option of %s; see 'pteron %s --help'", is_long ? word : letter,
                    command, command);
    }
    OptionId id = id_of_code(syntax, code);
    options->given |= (OptionSet)1 << id;
    const OptionRow *row = &OPTION_ROWS[id];
    return store(id, optarg, options) ||
           FAIL("--%s takes %s, not '%s'", row->name, row->expects, optarg);
}

bool options_check_without_picture(const Options *options) {
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!((options->given & PICTURE_OPTIONS) >> id & 1)) continue;
        return FAIL("--%s is for pictures, and no input is a PNG or a JPEG; leave it out",
                    OPTION_ROWS[id].name);
    }
    return true;
}

bool options_for_pictures(const Options *options, const pteron_program *program,
                          PictureOptions *out_picture) {
    Options merged = *options;
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!((PICTURE_OPTIONS & ~options->given) >> id & 1)) continue;
        char name[32];
        snprintf(name, sizeof name, "picture_%s", OPTION_ROWS[id].name);
        const pteron_tensor *text = pteron_program_metadata(program, name, NULL);
        if (text && (text->dtype != PTERON_UINT8 || !store((OptionId)id, text->data, &merged))) {
            return FAIL("the model's %s is not %s; give --%s", name, OPTION_ROWS[id].expects,
                        OPTION_ROWS[id].name);
        }
    }
    *out_picture = merged.picture;
    return true;
}

static bool check_complete(Syntax syntax, const char *command, const Options *options) {
    if (syntax.takes_model && !options->model) {
        return FAIL("%s needs a .pte file or its folder; see 'pteron %s --help'", command, command);
    }
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!((syntax.required & ~options->given) >> id & 1)) continue;
        return FAIL("%s needs --%s %s; see 'pteron %s --help'", command, OPTION_ROWS[id].name,
                    OPTION_ROWS[id].argument, command);
    }
    return options->inputs.count > 0 || options_check_without_picture(options);
}

bool options_parse(Syntax syntax, int argc, char **argv, Options *out_options) {
    *out_options = (Options){
        .data.items = (const char **)allocate((size_t)argc, sizeof(const char *)),
        .inputs.items = (const char **)allocate((size_t)argc, sizeof(const char *)),
        .top = 5,
        .warmup = 2,
        .sampling.size = sizeof(pteron_sampling_options),
        .logit_biases = allocate((size_t)argc, sizeof(pteron_logit_bias)),
        .stop_strings = (const char **)allocate((size_t)argc, sizeof(const char *)),
    };
    out_options->sampling.logit_biases = out_options->logit_biases;
    out_options->sampling.stop_strings = out_options->stop_strings;
    GetoptTables tables = make_getopt_tables(syntax);
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        bool ok = code == OPERAND_CODE ? take_operand(syntax, argv[0], optarg, out_options)
                                       : take_option(syntax, code, argv, out_options);
        if (!ok) return false;
        if (out_options->help) return true;
    }
    for (int after_dashes = optind; after_dashes < argc; after_dashes++) {
        if (!take_operand(syntax, argv[0], argv[after_dashes], out_options)) return false;
    }
    return check_complete(syntax, argv[0], out_options);
}

void options_release(Options *options) {
    free((void *)options->data.items);
    free((void *)options->inputs.items);
    free(options->logit_biases);
    free((void *)options->stop_strings);
}

void options_print_help(Syntax syntax) {
    const int help_column = 25;
    for (int id = 0; id < OPTION_COUNT; id++) {
        const OptionRow *row = &OPTION_ROWS[id];
        if (!accepts(syntax, id)) continue;
        int column = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
        column += printf("--%s %s", row->name, row->argument ? row->argument : "");
        if (column > help_column) column = printf("\n") - 1;
        printf("%*s%s\n", help_column - column, "", row->help);
    }
}
