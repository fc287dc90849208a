#include "module/host.h"

enum { ALIGN_BYTES = 64 };

struct host_functions host;

/* jemalloc aligns a block whose size is a multiple of 64. Padding such a block would lift a slab
 * into the next size class, a quarter larger, so only a host with another allocator gets any. */
static bool needs_padding;

static void *take_plain(void *context, size_t bytes)
{
    (void)context;
    return host.TryAlloc(bytes);
}

static void give_plain(void *context, void *memory, size_t bytes)
{
    (void)context, (void)bytes;
    host.Free(memory);
}

static void *take_aligned(void *context, size_t bytes)
{
    (void)context;
    if (bytes > SIZE_MAX / 2)
        return NULL;
    size_t padding_bytes = needs_padding ? ALIGN_BYTES : 0;
    uint8_t *block = host.TryAlloc(emb_round_up(bytes, ALIGN_BYTES) + padding_bytes);
    if (block && needs_padding) {
        uint8_t skipped = ALIGN_BYTES - (uintptr_t)block % ALIGN_BYTES;
        block += skipped;
        block[-1] = skipped;
    }
    return block ? memset(block, 0, bytes) : NULL;
}

static void give_aligned(void *context, void *memory, size_t bytes)
{
    uint8_t *block = memory;
    give_plain(context, needs_padding ? block - block[-1] : block, bytes);
}

const emb_allocator host_plain_memory = {take_plain, give_plain, NULL};
const emb_allocator host_table_memory = {take_aligned, give_aligned, NULL};

static void probe_alignment(void)
{
    void *blocks[32];
    for (size_t i = 0; i < EMB_COUNT_OF(blocks); i++) {
        blocks[i] = host.TryAlloc((1 + i * i) * ALIGN_BYTES);
        needs_padding |= (uintptr_t)blocks[i] % ALIGN_BYTES != 0;
    }
    for (size_t i = 0; i < EMB_COUNT_OF(blocks); i++)
        host.Free(blocks[i]);
}

const char *host_bind(host_context *context)
{
    /* A context begins with the function that finds all the others. */
    int (*find)(const char *name, void *function);
    memcpy((void *)&find, context, sizeof find);

#define ROW(result, name, parameters) {"RedisModule_" #name, (void *)&host.name},
    static const struct {
        const char *name;
        void *function;
    } needed[] = {HOST_FUNCTIONS(ROW)}, newer[] = {HOST_NEWER_FUNCTIONS(ROW)};
    for (size_t i = 0; i < EMB_COUNT_OF(needed); i++)
        if (find(needed[i].name, needed[i].function) != HOST_OK)
            return needed[i].name;
    for (size_t i = 0; i < EMB_COUNT_OF(newer); i++)
        (void)find(newer[i].name, newer[i].function);
    void *unused;
    host.is_valkey = find("ValkeyModule_Alloc", (void *)&unused) == HOST_OK;
    probe_alignment();
    return NULL;
}
