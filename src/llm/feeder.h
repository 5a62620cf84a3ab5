/* Takes a history into a language model's state, and takes back the end of one.
 *
 * State need not be a cache that forgives a repeat, so the model takes each token exactly once. To
 * go back, such state is restored from a checkpoint, or else starts over. */
#pragma once

#include "llm/language.h"
#include "runtime/run.h"

/* A state that going back must undo, and its copy at the checkpoint. */
typedef struct SavedState {
    Buffer *live;
    Buffer *copy;
} SavedState;

/* The run that takes a chunk, and all that it points to. */
typedef struct Feed {
    Run run;
    pteron_tensor inputs[MAX_ENTRY_INPUTS];
    Place places[MAX_ENTRY_INPUTS];
    pteron_tensor result;
    Place destination;
} Feed;

typedef struct Feeder {
    pteron_session *session;
    Language language;
    Metadata metadata;
    /* For prefill and decode: that logits can be skipped. NULL to compute them anyway. */
    pteron_certificate *skips[2];
    int32_t *positions;
    Buffer *embeddings;

    /* Of the chunk that is on its way in. */
    Feed feed;
    int64_t chunk_length; /* 0 between chunks */
    bool is_embedded;

    LIST(SavedState) saved;
    int64_t checkpoint; /* how many tokens the copies have taken; 0 for no checkpoint */
    int64_t due;        /* where the next is to be taken; 0 for nowhere */
    int64_t prompt_end; /* of the prompt that it was made for */
    int64_t margin;     /* between those two */
    int64_t consumed;   /* how many the model has taken, or is queued to take */
    bool is_lost;       /* a failure left that in doubt */

    /* Of the latest call that fed. */
    Place logits; /* of the token after the last */
    pteron_run_report work;
} Feeder;

/* Resumable. */
bool feeder_open(Feeder *feeder, pteron_model *model, bool keeps_all_logits, Arena *arena,
                 Error *error);
void feeder_close(Feeder *feeder);

/* Whether a token can be fed before the host has seen it. */
bool feeder_takes_unseen_tokens(const Feeder *feeder);

/* Afterwards the model has taken at most `count` tokens, and perhaps fewer. */
bool feeder_go_back(Feeder *feeder, int64_t count, Error *error);
bool feeder_start_over(Feeder *feeder, Error *error);
/* Plans a checkpoint, for a history of `count` tokens that may have to go back to near its end. */
void feeder_plan_checkpoint(Feeder *feeder, int64_t count);
/* Queues the model on the rest of a history of `count` tokens, of which there is at least one.
 * Resumable. */
bool feeder_catch_up(Feeder *feeder, int32_t *history, int64_t count, Error *error);
/* Queues it on one token that lies on the GPU. Resumable. */
bool feeder_take_unseen(Feeder *feeder, Place token, Error *error);
