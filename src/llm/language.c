#include "llm/language.h"

#include <inttypes.h>

static int64_t first_or(const Integers *integers, int64_t fallback) {
    return integers->count ? integers->items[0] : fallback;
}

/* The names under which exporters put a language model, in the order in which they are tried. */
typedef struct Convention {
    const char *prefill;
    const char *decode;
    const char *embedding;
    const char *encoder;
} Convention;

static const Convention CONVENTIONS[] = {
    {"prefill", "decode"},
    {"forward", "forward"},
    {"text_decoder", "text_decoder", "token_embedding"},
    {"text_model", "text_model", "token_embedding"},
    {"text_decoder", "text_decoder", .encoder = "encoder"},
    {"decoder", "decoder", .encoder = "encoder"},
    {"prefill", "prefill"},
    {"decode", "decode"},
};

static bool has_method(const pteron_model *model, const char *name) {
    return !name || program_find_method(model->program, name, &(uint32_t){0}, &(Error){0});
}

static bool refuse(const pteron_model *model, const char *method, const char *why, Error *error) {
    return FAIL(error, UNSUPPORTED,
                "%s is not a language model that Pteron can generate with: %s %s; export one with "
                "a KV cache and dynamic shapes",
                model->program->pte.files[0].name, method, why);
}

static bool open_entry(Entry *entry, const pteron_model *model, const char *name, EntryKind kind,
                       Error *error) {
    uint32_t method;
    TRY(program_find_method(model->program, name, &method, error));
    const char *mismatch = entry_open(entry, model, method, kind);
    return !mismatch || refuse(model, name, mismatch, error);
}

static bool has_state(const pteron_session *session, const Entry *entry, const Buffer *state) {
    for (size_t i = 0; i < entry->graph->states.count; i++)
        if (session->held[entry->method].states[i] == state) return true;
    return false;
}

static bool shares_states(const pteron_session *session, const Entry *from, const Entry *with) {
    for (size_t i = 0; i < from->graph->states.count; i++)
        if (!has_state(session, with, session->held[from->method].states[i])) return false;
    return true;
}

/* Unless the export shared its buffers, each method has a cache of its own, and one must do all. */
static void settle_methods(const pteron_session *session, Language *l) {
    if (entry_width(&l->prefill) == entry_width(&l->decode) &&
        shares_states(session, &l->prefill, &l->decode) &&
        shares_states(session, &l->decode, &l->prefill))
        return;
    l->prefill = l->decode;
}

/* Whether the decoder sees anything of the encoder's work. */
static bool follows_encoder(const pteron_session *session, const Language *l) {
    const Encoder *encoder = &l->encoder;
    for (size_t i = 0; i < encoder->graph->states.count; i++)
        if (has_state(session, &l->decode, session->held[encoder->method].states[i])) return true;
    return l->decode.encoded != NO_INPUT;
}

static bool open_encoder(const pteron_session *session, const char *name, Language *l,
                         Error *error) {
    const pteron_model *model = session->model;
    uint32_t method;
    TRY(program_find_method(model->program, name, &method, error));
    const char *mismatch = encoder_open(&l->encoder, model, method);
    if (mismatch) return refuse(model, name, mismatch, error);
    if (!follows_encoder(session, l))
        return refuse(model, name, "gives the decoder neither its result nor any state", error);
    return l->decode.encoded == NO_INPUT ||
           !symbols_have_leaf(&l->decode.graph->symbols, SYM_INPUT_ITEM, l->decode.encoded) ||
           refuse(model, name, "has a result that the decoder reads on the host", error);
}

static bool follow_convention(const pteron_session *session, const Convention *names, Language *l,
                              Error *error) {
    const pteron_model *model = session->model;
    EntryKind kind = names->embedding ? EMBEDDINGS_TO_LOGITS
                     : names->encoder ? IDS_TO_LOGITS_AFTER_ENCODER
                                      : IDS_TO_LOGITS;
    *l = (Language){0};
    TRY(open_entry(&l->prefill, model, names->prefill, kind, error) &&
        open_entry(&l->decode, model, names->decode, kind, error));
    const char *fixed = "takes a fixed number of tokens at a time";
    if (!entry_takes_one_token(&l->decode)) return refuse(model, names->decode, fixed, error);
    settle_methods(session, l);
    if (names->encoder) return open_encoder(session, names->encoder, l, error);
    if (!names->embedding) return true;

    TRY(open_entry(&l->embedding, model, names->embedding, IDS_TO_EMBEDDINGS, error));
    if (!entry_takes_one_token(&l->embedding)) return refuse(model, names->embedding, fixed, error);
    return entry_width(&l->embedding) == entry_tokens(&l->decode)->shape[2] ||
           refuse(model, names->embedding, "gives another width than the decoder takes", error);
}

static bool find_methods(const pteron_session *session, Language *l, Error *error) {
    const pteron_model *model = session->model;
    Error first = {0};
    for (size_t i = 0; i < COUNT_OF(CONVENTIONS); i++) {
        const Convention *names = &CONVENTIONS[i];
        if (has_method(model, names->prefill) && has_method(model, names->decode) &&
            has_method(model, names->embedding) && has_method(model, names->encoder) &&
            follow_convention(session, names, l, &first))
            return true;
    }
    *error = first;
    return refuse(model, "it",
                  "has no method forward, nor prefill and decode, nor text_decoder with "
                  "token_embedding or encoder",
                  error);
}

static bool find_limits(Language *l) {
    Arena scratch = {0};
    l->limits = (CacheLimits){UNLIMITED, UNLIMITED, UNLIMITED};
    bool found = find_cache_limits(&l->prefill, &l->limits, &scratch) &&
                 find_cache_limits(&l->decode, &l->limits, &scratch);
    arena_free(&scratch);
    return found;
}

bool find_language_methods(const pteron_session *session, Language *out_language, Error *error) {
    return find_methods(session, out_language, error) && find_limits(out_language);
}

static bool describe_source(Language *l, const Metadata *metadata, const pteron_model *model,
                            Error *error) {
    if (!l->encoder.graph) return true;
    pteron_language_info *info = &l->info;
    info->source = encoder_input(&l->encoder);
    info->encodes_prompts =
        dtype_kind((DType)info->source->dtype) == KIND_INTEGER && info->source->rank == 2;
    info->start_tokens = metadata->start_tokens.items;
    info->start_token_count = metadata->start_tokens.count;
    return !info->encodes_prompts || info->start_token_count ||
           FAIL(error, UNSUPPORTED,
                "%s does not say how its decoder starts; export it with decoder_start_token_id",
                model->program->pte.files[0].name);
}

bool describe_language(Language *language, const Metadata *metadata, pteron_session *session,
                       Error *error) {
    Language *l = language;
    int64_t cached = l->limits.context;
    int64_t unstated = cached == UNLIMITED ? first_or(&metadata->sequence_length, cached) : cached;
    int64_t context = MIN(first_or(&metadata->context_length, unstated), cached);
    if (context <= 0 || context >= UNLIMITED)
        return FAIL(error, UNSUPPORTED,
                    "%s does not say how long its context is; export it with get_max_context_len",
                    session->model->program->pte.files[0].name);
    l->info = (pteron_language_info){
        .context_length = context,
        .vocabulary_size = entry_width(&l->decode),
        .begin_token = first_or(&metadata->begin_token, -1),
        .stop_tokens = metadata->stop_tokens.items,
        .stop_token_count = metadata->stop_tokens.count,
    };
    int64_t chunk = entry_longest_chunk(&l->prefill, session, context, l->limits.ring_length);
    l->info.chunk_length =
        l->embedding.graph ? entry_longest_chunk(&l->embedding, session, context, chunk) : chunk;
    return describe_source(l, metadata, session->model, error);
}

static bool knows_named_tokens(const pteron_language_info *info, int64_t known) {
    for (size_t i = 0; i < info->stop_token_count; i++)
        if (info->stop_tokens[i] >= known) return false;
    return info->begin_token < known;
}

/* A tokenizer can add a few tokens that the model never says, such as one for a picture. A model
 * rounds its vocabulary up, for faster products; but two families' sizes can be as near as that,
 * so a wide gap must not hold a token that the file names. */
static bool tokenizer_fits(const pteron_language_info *info, int64_t known) {
    int64_t scored = info->vocabulary_size;
    if (known >= scored) return known - scored <= MAX(32, scored / 256);
    int64_t padding = scored - known;
    return padding < 1024 || (padding < MAX(2048, scored / 32) && knows_named_tokens(info, known));
}

bool adopt_tokenizer(pteron_language_info *info, const pteron_generator_options *options,
                     Arena *arena, Error *error) {
    int64_t known = options->tokenizer_size;
    if (known < 0 || (known && !tokenizer_fits(info, known)))
        return FAIL(error, ARGUMENT,
                    "the tokenizer has %" PRId64 " tokens and the model %" PRId64
                    "; use the tokenizer that came with the model",
                    known, info->vocabulary_size);
    size_t count = options->tokenizer_stop_token_count;
    if (info->stop_token_count || !count) return true;
    TRY(api_require(options->tokenizer_stop_tokens, "tokenizer_stop_tokens", error));
    TRY(info->stop_tokens =
            arena_copy(arena, options->tokenizer_stop_tokens, count * sizeof(int32_t)));
    info->stop_token_count = count;
    return true;
}

const char *pteron_usual_stop_token(size_t index) {
    static const char *const SPELLINGS[] = {
        "</s>",       "<eos>",      "<|endoftext|>", "<|end_of_text|>",
        "<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>",
    };
    return index < COUNT_OF(SPELLINGS) ? SPELLINGS[index] : NULL;
}
