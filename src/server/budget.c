#include "server/budget.h"

#include <stdlib.h>

enum { SMALLEST_MARGIN_BYTES = 64 << 20, SMALL_REQUEST_BYTES = 64 << 10 };

size_t emb_budget_used_bytes(const emb_budget *budget)
{
    size_t bytes = 0;
    for (int purpose = 0; purpose < EMB_PURPOSES; purpose++)
        bytes += atomic_load_explicit(&budget->used_bytes[purpose], memory_order_relaxed);
    return bytes;
}

bool emb_budget_claim(emb_budget *budget, emb_purpose purpose, size_t bytes)
{
    size_t margin_bytes = EMB_MAX(budget->limit_bytes / 16, (size_t)SMALLEST_MARGIN_BYTES);
    size_t most_bytes = budget->limit_bytes + purpose * margin_bytes;
    if (bytes > most_bytes)
        return false;
    atomic_fetch_add(&budget->used_bytes[purpose], bytes);
    if ((purpose == EMB_FOR_CLIENTS && bytes <= SMALL_REQUEST_BYTES) ||
        emb_budget_used_bytes(budget) <= most_bytes)
        return true;
    emb_budget_refund(budget, purpose, bytes);
    return false;
}

void emb_budget_refund(emb_budget *budget, emb_purpose purpose, size_t bytes)
{
    atomic_fetch_sub_explicit(&budget->used_bytes[purpose], bytes, memory_order_relaxed);
}

static void *take(emb_budget *budget, emb_purpose purpose, size_t bytes)
{
    if (!emb_budget_claim(budget, purpose, bytes))
        return NULL;
    void *memory = purpose == EMB_FOR_UPKEEP ? calloc(1, bytes) : malloc(bytes);
    if (!memory)
        emb_budget_refund(budget, purpose, bytes);
    return memory;
}

static void *take_for_clients(void *budget, size_t bytes)
{
    return take(budget, EMB_FOR_CLIENTS, bytes);
}

static void give_for_clients(void *budget, void *memory, size_t bytes)
{
    free(memory);
    emb_budget_refund(budget, EMB_FOR_CLIENTS, bytes);
}

static void *take_for_upkeep(void *budget, size_t bytes)
{
    return take(budget, EMB_FOR_UPKEEP, bytes);
}

static void give_for_upkeep(void *budget, void *memory, size_t bytes)
{
    free(memory);
    emb_budget_refund(budget, EMB_FOR_UPKEEP, bytes);
}

void emb_budget_init(emb_budget *budget, size_t limit_bytes)
{
    *budget = (emb_budget){.limit_bytes = limit_bytes,
                           .clients = {take_for_clients, give_for_clients, budget},
                           .upkeep = {take_for_upkeep, give_for_upkeep, budget}};
}
