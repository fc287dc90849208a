/* Working memory for one command: taken piece by piece, given back all at once, and kept for the
 * next command, so that a steady load allocates nothing. Belongs to one thread at a time. */
#ifndef EMB_BASE_SCRATCH_H
#define EMB_BASE_SCRATCH_H

#include "base/error.h"

/* Where memory comes from. `take` returns NULL when there is none, or when a limit forbids it. */
typedef struct emb_allocator {
    void *(*take)(void *context, size_t bytes);
    void (*give)(void *context, void *memory, size_t bytes);
    void *context;
} emb_allocator;

/* These call an allocator. Taking gives NULL and EMB_OOM for none, and NULL may be given back. */
void *emb_memory_take(const emb_allocator *from, size_t bytes, emb_error *error);
void emb_memory_give(const emb_allocator *to, void *memory, size_t bytes);

/* All zeros is an empty scratch that draws on malloc. */
typedef struct emb_scratch {
    const emb_allocator *allocator;
    struct emb_scratch_block *block;
    size_t used_bytes;
    size_t last_bytes;
} emb_scratch;

/* Returns room for `count` items, aligned to 64 bytes and not cleared; or NULL and EMB_OOM. */
void *emb_scratch_take(emb_scratch *scratch, size_t count, size_t item_bytes, emb_error *error);

/* Takes back the last piece. Taking it again cannot fail. */
void emb_scratch_undo(emb_scratch *scratch);

/* Whether emb_scratch_reset would keep its memory as it is. */
bool emb_scratch_is_small(const emb_scratch *scratch);

/* Ends the life of all that was taken, and keeps up to 1 MiB for next time. */
void emb_scratch_reset(emb_scratch *scratch);

/* The same, with another limit. */
void emb_scratch_recycle(emb_scratch *scratch, size_t most_kept_bytes);

/* The same, and hands the memory back. The scratch can be used again. */
void emb_scratch_release(emb_scratch *scratch);

#endif
