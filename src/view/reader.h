/* What every lock-free read does before and after it looks at rows. For the files of view alone. */
#ifndef EMB_VIEW_READER_H
#define EMB_VIEW_READER_H

#include "view/probe.h"
#include "view/read.h"

enum {
    /* A block is read under one generation, and is what a change of shape makes us do again. */
    EMB_BLOCK_ROWS = 1024,
    EMB_BLOCK_BYTES = 256 * 1024
};

typedef struct emb_reader {
    const emb_view *view;
    emb_lens lens;
    uint64_t generation;
    size_t row_bytes; /* 0 if the rows are not wanted */
} emb_reader;

/* Copies the shape of the reader's view. Never EMB_READ_FAILED. */
emb_read_end emb_reader_focus(emb_reader *self);

static inline bool emb_shape_unchanged(const emb_reader *self)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&self->view->descriptor->generation, memory_order_relaxed) ==
           self->generation;
}

static inline bool emb_bucket_unchanged(const emb_hit *hit)
{
    atomic_thread_fence(memory_order_acquire);
    uint16_t now = atomic_load_explicit(&hit->bucket->version, memory_order_relaxed);
    return now == hit->version && now % 2 == 0;
}

#endif
