#include "cli/private_store.h"

#include <stdlib.h>

enum { ALIGN_BYTES = 64 };

static void *take(void *context, size_t bytes)
{
    (void)context;
    void *memory = aligned_alloc(ALIGN_BYTES, emb_round_up(bytes, ALIGN_BYTES));
    return memory ? memset(memory, 0, bytes) : NULL;
}

static void give(void *context, void *memory, size_t bytes)
{
    (void)context, (void)bytes;
    free(memory);
}

emb_store *emb_private_store_new(void)
{
    emb_allocator heap = {take, give, NULL};
    return emb_store_new(
        &(emb_store_config){.region = {0, UINT64_MAX}, .shared = heap, .heap = heap});
}
