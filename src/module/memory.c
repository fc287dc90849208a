/* Keeps a large command's working memory for a moment. The host's allocator hands large blocks
 * straight back to the kernel, and faulting them in again costs more than most commands do. */
#include "module/module.h"

#define MOST_KEPT_BYTES (64 * EMB_MIB)

enum { KEPT_MS = 1000 };

static void trim(host_context *context, void *data)
{
    (void)context;
    emb_module_memory *memory = data;
    emb_scratch_reset(memory->scratch);
    memory->awaits_trim = false;
}

void emb_module_recycle(host_context *context, emb_module_memory *memory)
{
    /* What is kept counts towards maxmemory, and must not be why a write is refused. */
    if (emb_scratch_is_small(memory->scratch) ||
        host.GetContextFlags(context) & HOST_IS_NEARLY_FULL) {
        emb_scratch_reset(memory->scratch);
        return;
    }
    emb_scratch_recycle(memory->scratch, MOST_KEPT_BYTES);
    if (!memory->awaits_trim)
        host.CreateTimer(context, KEPT_MS, trim, memory);
    memory->awaits_trim = true;
}
