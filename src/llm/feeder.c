#include "llm/feeder.h"
#include "llm/rewind.h"

/* A template can end a prompt in a few tokens that it leaves out once the reply is history, so a
 * checkpoint lies some way before the end. Where that proves too little, the margin grows. */
enum { FIRST_MARGIN = 8, WIDEST_MARGIN = 128 };

/* Tokens on their way in. */
typedef struct Chunk {
    int32_t *ids;
    int64_t count;
    Place place; /* if it has a buffer, they lie there, and `ids` serves only the host's checks */
    bool needs_logits;
    bool follows_other_work;
} Chunk;

/* `run` has the options. */
static void describe_feed(Feeder *feeder, const Entry *entry, Chunk chunk, Run run) {
    Feed *feed = &feeder->feed;
    *feed = (Feed){.destination = {feeder->embeddings}};
    entry_shape_inputs(entry, chunk.count, feed->inputs);
    feed->inputs[entry->tokens].data = chunk.ids;
    feed->places[entry->tokens] = chunk.place;
    if (entry->position != NO_INPUT) feed->inputs[entry->position].data = feeder->positions;
    if (entry->encoded != NO_INPUT) {
        feed->inputs[entry->encoded] = feeder->language.encoder.result;
        feed->places[entry->encoded] = feeder->language.encoder.kept;
    }

    run.session = feeder->session;
    run.inputs = feed->inputs;
    run.input_count = entry->graph->inputs.count;
    run.gpu_inputs = (GpuTensors){feed->places, run.input_count};
    run.outputs = &feed->result;
    run.output_count = 1;
    run.leaves_outputs = true;
    run.follows_other_work = chunk.follows_other_work;
    feed->run = run;
}

/* The result stays on the GPU. */
static bool run_entry(Feeder *feeder, const Entry *entry, Chunk chunk, Run options, Error *error) {
    Run *run = &feeder->feed.run;
    if (!run->method) describe_feed(feeder, entry, chunk, options);
    TRY(run_whole(run, entry->method, error));

    const pteron_run_report *report = &feeder->session->report;
    feeder->work.dispatches += report->dispatches;
    feeder->work.bytes_read_back += report->bytes_read_back;
    feeder->work.allocations += report->allocations;
    if (!chunk.needs_logits) return true;

    /* Some exports give logits for every token, of which the last count. */
    int64_t unwanted = count_of(&feeder->feed.result) - entry_width(entry);
    if (unwanted < 0) return FAIL(error, FORMAT, "the model gave too few logits; export it again");
    feeder->logits = run_output_place(run, 0);
    feeder->logits.offset += sizeof(float) * (uint64_t)unwanted;
    return true;
}

/* Afterwards the chunk holds embeddings. */
static bool embed(Feeder *feeder, Chunk *chunk, Error *error) {
    const Entry *entry = &feeder->language.embedding;
    uint64_t bytes = sizeof(float) * (uint64_t)saturating_mul(chunk->count, entry_width(entry));
    Chunk ids = *chunk;
    ids.needs_logits = false;
    chunk->ids = NULL;
    chunk->place = (Place){feeder->embeddings};
    Run options = {.gpu_outputs = {&feeder->feed.destination, 1}};
    feeder->is_embedded =
        feeder->is_embedded ||
        ((feeder->feed.run.method ||
          workspace_reserve(&feeder->session->workspace, feeder->embeddings, bytes, error)) &&
         run_entry(feeder, entry, ids, options, error));
    return feeder->is_embedded;
}

static bool feed(Feeder *feeder, Chunk chunk, Error *error) {
    const Language *l = &feeder->language;
    for (int64_t i = 0; i < chunk.count; i++)
        feeder->positions[i] = (int32_t)(feeder->consumed + i);
    bool is_step = chunk.count == 1;
    Run options = {.options.discard = chunk.needs_logits ? NULL : feeder->skips[is_step]};
    bool is_fed = (!l->embedding.graph || embed(feeder, &chunk, error)) &&
                  run_entry(feeder, is_step ? &l->decode : &l->prefill, chunk, options, error);
    if (error_is_not_yet(error)) return false;
    feeder->is_embedded = false;
    feeder->chunk_length = 0;
    feeder->consumed += chunk.count;
    feeder->is_lost |= !is_fed;
    return is_fed;
}

static int64_t next_chunk_length(const Feeder *feeder, int64_t left) {
    const Language *l = &feeder->language;
    int64_t ring_allows = MAX(l->limits.ring_length - feeder->consumed, l->limits.ring_chunk);
    int64_t count = MIN(MIN(left, l->info.chunk_length), ring_allows);
    /* A method for prefill alone can have a fixed length, or a least one. */
    return count > 1 && entry_accepts(&l->prefill, feeder->session, feeder->consumed, count) ? count
                                                                                             : 1;
}

static bool feed_up_to(Feeder *feeder, int32_t *history, int64_t end, bool needs_logits,
                       Error *error) {
    for (int64_t left; (left = end - feeder->consumed) > 0;) {
        /* Choosing tries the method out, in the values that a run to be resumed still needs. */
        if (!feeder->chunk_length) feeder->chunk_length = next_chunk_length(feeder, left);
        int64_t count = feeder->chunk_length;
        Chunk chunk = {history + feeder->consumed, count,
                       .needs_logits = needs_logits && count == left};
        TRY(feed(feeder, chunk, error));
    }
    return true;
}

typedef enum Direction { SAVE, RESTORE } Direction;

static bool copy_states(Feeder *feeder, Direction direction, Error *error) {
    pteron_session *session = feeder->session;
    Stream stream = {session->model->device, &session->workspace, feeder->language.decode.graph,
                     &session->report};
    feeder->is_lost = true;
    for (size_t i = 0; i < feeder->saved.count; i++) {
        SavedState state = feeder->saved.items[i];
        GpuBuffer *ends[] = {[SAVE] = state.live->handle, [RESTORE] = state.copy->handle};
        TRY(stream_copy(&stream,
                        (GpuCopy){ends[direction], ends[!direction], .size = state.live->size},
                        error));
    }
    TRY(stream_flush(&stream, error));
    feeder->is_lost = false;
    return true;
}

static bool take_checkpoint(Feeder *feeder, Error *error) {
    if (feeder->checkpoint == feeder->consumed) return true;
    Workspace *workspace = &feeder->session->workspace;
    for (size_t i = 0; i < feeder->saved.count; i++) {
        SavedState state = feeder->saved.items[i];
        TRY(workspace_reserve(workspace, state.copy, state.live->size, error));
    }
    TRY(gpu_confirm(workspace->gpu, error));
    feeder->checkpoint = feeder->consumed;
    return copy_states(feeder, SAVE, error);
}

void feeder_plan_checkpoint(Feeder *feeder, int64_t count) {
    if (feeder->saved.count == 0) return;
    feeder->prompt_end = count;
    feeder->due = MAX(count - feeder->margin, feeder->consumed);
}

static bool gives_every_logit(const Entry *entry) {
    const pteron_value_info *logits = entry_result(entry);
    return product_of(logits->shape, (int)logits->rank) > entry_width(entry);
}

bool feeder_catch_up(Feeder *feeder, int32_t *history, int64_t count, Error *error) {
    feeder->work = (pteron_run_report){0};
    TRY(encoder_catch_up(&feeder->language.encoder, feeder->session, error));
    if (feeder->due)
        TRY(feed_up_to(feeder, history, feeder->due, false, error) &&
            take_checkpoint(feeder, error));
    feeder->due = 0;
    /* With the last token by itself, only one row of logits is computed. */
    const Entry *prefill = &feeder->language.prefill;
    if (feeder->skips[0] && gives_every_logit(prefill) && entry_tokens(prefill)->dynamic)
        TRY(feed_up_to(feeder, history, count - 1, false, error));
    return feed_up_to(feeder, history, count, true, error);
}

bool feeder_take_unseen(Feeder *feeder, Place token, Error *error) {
    feeder->work = (pteron_run_report){0};
    static const int32_t ANY_TOKEN = 0;
    Chunk chunk = {(int32_t *)&ANY_TOKEN, 1, token, .needs_logits = true,
                   .follows_other_work = true};
    return feed(feeder, chunk, error);
}

bool feeder_takes_unseen_tokens(const Feeder *feeder) {
    const Language *l = &feeder->language;
    return !entry_reads_tokens(l->embedding.graph ? &l->embedding : &l->decode);
}

bool feeder_start_over(Feeder *feeder, Error *error) {
    feeder->consumed = feeder->checkpoint = feeder->due = 0;
    feeder->language.encoder.has_run = false;
    feeder->is_lost = pteron_session_reset(feeder->session, error) != PTERON_OK;
    return !feeder->is_lost;
}

bool feeder_go_back(Feeder *feeder, int64_t count, Error *error) {
    if (feeder->is_lost) return feeder_start_over(feeder, error);
    if (feeder->consumed <= count) return true;
    if (feeder->saved.count == 0) {
        feeder->consumed = count;
        return true;
    }
    int64_t needed_margin = feeder->prompt_end - count;
    if (needed_margin <= WIDEST_MARGIN) feeder->margin = MAX(feeder->margin, needed_margin);
    if (feeder->checkpoint == 0 || feeder->checkpoint > count)
        return feeder_start_over(feeder, error);
    feeder->consumed = feeder->checkpoint;
    return copy_states(feeder, RESTORE, error);
}

static bool is_saved(const Feeder *feeder, const Buffer *state) {
    for (size_t i = 0; i < feeder->saved.count; i++)
        if (feeder->saved.items[i].live == state) return true;
    return false;
}

static bool list_saved_states(Feeder *feeder, const Entry *entry, Arena *arena, Arena *scratch) {
    if (!entry->graph) return true;
    const bool *remembers = find_states_that_remember(entry, scratch);
    TRY(remembers);
    for (size_t i = 0; i < entry->graph->states.count; i++) {
        SavedState state = {feeder->session->held[entry->method].states[i]};
        if (!remembers[i] || is_saved(feeder, state.live)) continue;
        TRY(state.copy = workspace_add_buffer(&feeder->session->workspace));
        TRY(LIST_PUSH(arena, &feeder->saved, state));
    }
    return true;
}

static bool certify_skip(const pteron_model *model, const Entry *entry,
                         pteron_certificate **out_certificate, Error *error) {
    return pteron_program_certify(model->program, model->program->methods[entry->method].name, 0,
                                  PTERON_PROOF_LIVENESS, out_certificate, error) == PTERON_OK;
}

bool feeder_open(Feeder *feeder, pteron_model *model, bool keeps_all_logits, Arena *arena,
                 Error *error) {
    Language *l = &feeder->language;
    feeder->margin = FIRST_MARGIN;
    if (!feeder->session)
        TRY(pteron_session_create(model, &feeder->session, error) == PTERON_OK &&
            find_language_methods(feeder->session, l, error));
    TRY(gpu_confirm(model->device->gpu, error) &&
        read_metadata(&feeder->metadata, feeder->session, arena, error) &&
        describe_language(l, &feeder->metadata, feeder->session, error));
    TRY(feeder->positions = ARENA_NEW(arena, int32_t, (size_t)l->info.chunk_length));
    TRY(feeder->embeddings = workspace_add_buffer(&feeder->session->workspace));
    if (l->decode.encoded != NO_INPUT)
        TRY(encoder_keep_result(&l->encoder, &feeder->session->workspace, error));

    Arena scratch = {0};
    bool listed = list_saved_states(feeder, &l->prefill, arena, &scratch) &&
                  list_saved_states(feeder, &l->decode, arena, &scratch) &&
                  list_saved_states(feeder, &l->embedding, arena, &scratch);
    arena_free(&scratch);
    TRY(listed);
    return keeps_all_logits || (certify_skip(model, &l->prefill, &feeder->skips[0], error) &&
                                certify_skip(model, &l->decode, &feeder->skips[1], error));
}

void feeder_close(Feeder *feeder) {
    pteron_session_release(feeder->session);
    encoder_close(&feeder->language.encoder);
    for (size_t i = 0; i < COUNT_OF(feeder->skips); i++)
        pteron_certificate_release(feeder->skips[i]);
}
