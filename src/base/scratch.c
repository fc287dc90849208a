#include "base/scratch.h"

#include <stdlib.h>

enum { ALIGN_BYTES = 64, SMALLEST_BLOCK_BYTES = 16 * 1024, MOST_KEPT_BYTES = 1024 * 1024 };

typedef struct emb_scratch_block {
    struct emb_scratch_block *older;
    size_t bytes;        /* with this header */
    size_t wanted_bytes; /* what one block would need, to hold this one's pieces and the older */
} block;

void *emb_memory_take(const emb_allocator *from, size_t bytes, emb_error *error)
{
    void *memory = from->take(from->context, bytes);
    if (!memory)
        emb_error_set(error, EMB_OOM, "no memory for %zu more bytes: see maxmemory", bytes);
    return memory;
}

void emb_memory_give(const emb_allocator *to, void *memory, size_t bytes)
{
    if (memory)
        to->give(to->context, memory, bytes);
}

static bool add_block(emb_scratch *scratch, size_t bytes)
{
    const emb_allocator *from = scratch->allocator;
    block *added = from ? from->take(from->context, bytes) : malloc(bytes);
    if (!added)
        return false;
    size_t earlier_bytes = scratch->block ? scratch->block->wanted_bytes + scratch->used_bytes : 0;
    *added = (block){scratch->block, bytes, earlier_bytes};
    scratch->block = added;
    scratch->used_bytes = sizeof *added;
    return true;
}

void *emb_scratch_take(emb_scratch *scratch, size_t count, size_t item_bytes, emb_error *error)
{
    size_t bytes;
    bool sane = !__builtin_mul_overflow(count, item_bytes, &bytes) && bytes < SIZE_MAX / 4;
    bytes += ALIGN_BYTES;
    bool fits = sane && scratch->block && bytes <= scratch->block->bytes - scratch->used_bytes;
    if (!fits && !(sane && add_block(scratch, bytes + SMALLEST_BLOCK_BYTES))) {
        emb_error_set(error, EMB_OOM, "no working memory for %zu items of %zu bytes", count,
                      item_bytes);
        return NULL;
    }
    char *piece = (char *)scratch->block + scratch->used_bytes;
    scratch->used_bytes += bytes;
    scratch->last_bytes = bytes;
    return piece + (-(uintptr_t)piece % ALIGN_BYTES);
}

void emb_scratch_undo(emb_scratch *scratch)
{
    scratch->used_bytes -= scratch->last_bytes;
    scratch->last_bytes = 0;
}

static bool can_stay(const emb_scratch *scratch, size_t most_kept_bytes)
{
    const block *last = scratch->block;
    return !last || (!last->older && last->bytes <= most_kept_bytes);
}

bool emb_scratch_is_small(const emb_scratch *scratch)
{
    return can_stay(scratch, MOST_KEPT_BYTES);
}

void emb_scratch_recycle(emb_scratch *scratch, size_t most_kept_bytes)
{
    if (!can_stay(scratch, most_kept_bytes)) {
        /* One block for it all, so that the next command like this one allocates nothing. */
        size_t bytes = scratch->block->wanted_bytes + scratch->used_bytes;
        emb_scratch_release(scratch);
        if (bytes <= most_kept_bytes)
            (void)add_block(scratch, bytes);
    }
    scratch->used_bytes = sizeof(block);
}

void emb_scratch_reset(emb_scratch *scratch)
{
    emb_scratch_recycle(scratch, MOST_KEPT_BYTES);
}

void emb_scratch_release(emb_scratch *scratch)
{
    const emb_allocator *from = scratch->allocator;
    while (scratch->block) {
        block *last = scratch->block;
        scratch->block = last->older;
        if (from)
            from->give(from->context, last, last->bytes);
        else
            free(last);
    }
}
