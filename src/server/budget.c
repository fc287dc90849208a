#include "server/budget.h"

#include <stdlib.h>

enum { SMALLEST_MARGIN_BYTES = 64 << 20, SMALL_REQUEST_BYTES = 64 << 10 };

static size_t used_below(const emb_budget *budget, emb_purpose end)
{
    size_t bytes = 0;
    for (emb_purpose purpose = 0; purpose < end; purpose++)
        bytes += atomic_load_explicit(&budget->used_bytes[purpose], memory_order_relaxed);
    return bytes;
}

size_t emb_budget_used_bytes(const emb_budget *budget)
{
    return used_below(budget, EMB_PURPOSES);
}

static size_t most_bytes_for(const emb_budget *budget, emb_purpose purpose)
{
    size_t limit_bytes = budget->limit_bytes;
    size_t margin_bytes = EMB_MAX(limit_bytes / 16, (size_t)SMALLEST_MARGIN_BYTES);
    size_t spare_bytes = budget->is_loading        ? limit_bytes / 2
                         : purpose == EMB_FOR_ROWS ? 0
                                                   : budget->excess_bytes;
    return limit_bytes + spare_bytes + purpose * margin_bytes;
}

bool emb_budget_claim(emb_budget *budget, emb_purpose purpose, size_t bytes)
{
    bool is_exempt = purpose == EMB_FOR_SNAPSHOTS ||
                     (purpose == EMB_FOR_CLIENTS && bytes <= SMALL_REQUEST_BYTES);
    size_t most_bytes = most_bytes_for(budget, purpose);
    if (!is_exempt && bytes > most_bytes)
        return false;
    atomic_fetch_add(&budget->used_bytes[purpose], bytes);
    /* Rows stored before the margins filled up may be loaded after. */
    bool stands_alone = purpose == EMB_FOR_ROWS && budget->is_loading;
    emb_purpose end = stands_alone ? EMB_FOR_CLIENTS : EMB_FOR_SNAPSHOTS;
    if (is_exempt || used_below(budget, end) <= most_bytes)
        return true;
    emb_budget_refund(budget, purpose, bytes);
    return false;
}

void emb_budget_refund(emb_budget *budget, emb_purpose purpose, size_t bytes)
{
    atomic_fetch_sub_explicit(&budget->used_bytes[purpose], bytes, memory_order_relaxed);
}

static void *take(void *context, size_t bytes)
{
    const emb_account *account = context;
    if (!emb_budget_claim(account->budget, account->purpose, bytes))
        return NULL;
    void *memory = account->purpose == EMB_FOR_CLIENTS ? malloc(bytes) : calloc(1, bytes);
    if (!memory)
        emb_budget_refund(account->budget, account->purpose, bytes);
    return memory;
}

static void give(void *context, void *memory, size_t bytes)
{
    const emb_account *account = context;
    free(memory);
    emb_budget_refund(account->budget, account->purpose, bytes);
}

static emb_allocator open_account(emb_budget *budget, emb_purpose purpose)
{
    budget->accounts[purpose] = (emb_account){budget, purpose};
    return (emb_allocator){take, give, &budget->accounts[purpose]};
}

void emb_budget_init(emb_budget *budget, size_t limit_bytes)
{
    *budget = (emb_budget){.limit_bytes = limit_bytes, .is_loading = true};
    budget->clients = open_account(budget, EMB_FOR_CLIENTS);
    budget->upkeep = open_account(budget, EMB_FOR_UPKEEP);
    budget->snapshots = open_account(budget, EMB_FOR_SNAPSHOTS);
}

void emb_budget_end_loading(emb_budget *budget)
{
    size_t used_bytes = used_below(budget, EMB_FOR_SNAPSHOTS);
    budget->excess_bytes = used_bytes - EMB_MIN(used_bytes, budget->limit_bytes);
    budget->is_loading = false;
}
