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
} Convention;

static const Convention CONVENTIONS[] = {
    {"prefill", "decode"},
    {"forward", "forward"},
    {"text_decoder", "text_decoder", "token_embedding"},
    {"text_model", "text_model", "token_embedding"},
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

static bool follow_convention(const pteron_session *session, const Convention *names, Language *l,
                              Error *error) {
    const pteron_model *model = session->model;
    EntryKind kind = names->embedding ? EMBEDDINGS_TO_LOGITS : IDS_TO_LOGITS;
    *l = (Language){0};
    TRY(open_entry(&l->prefill, model, names->prefill, kind, error) &&
        open_entry(&l->decode, model, names->decode, kind, error));
    const char *fixed = "takes a fixed number of tokens at a time";
    if (!entry_takes_one_token(&l->decode)) return refuse(model, names->decode, fixed, error);
    settle_methods(session, l);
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
            has_method(model, names->embedding) && follow_convention(session, names, l, &first))
            return true;
    }
    *error = first;
    return refuse(model, "it",
                  "has no method forward, nor prefill and decode, nor token_embedding and "
                  "text_decoder",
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
    return true;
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
