/* `maxmemory`: one count of the bytes in use, which any thread may draw on.
 *
 * Rows stop at the limit. Client buffers may go a margin past it, and the store's upkeep a second
 * margin, so that reads and deletes still work on a full server. A snapshot is counted, but is
 * never refused and crowds nobody out: if it failed, so would the writes that make room. */
#ifndef EMB_SERVER_BUDGET_H
#define EMB_SERVER_BUDGET_H

#include <stdatomic.h>

#include "base/scratch.h"

typedef enum emb_purpose {
    EMB_FOR_ROWS,
    EMB_FOR_CLIENTS,
    EMB_FOR_UPKEEP,
    EMB_FOR_SNAPSHOTS,
    EMB_PURPOSES
} emb_purpose;

typedef struct emb_account {
    struct emb_budget *budget;
    emb_purpose purpose;
} emb_account;

typedef struct emb_budget {
    size_t limit_bytes;
    _Atomic bool is_loading;
    _Atomic size_t excess_bytes; /* how far the load has ended past the limit */
    _Atomic size_t used_bytes[EMB_PURPOSES];
    emb_account accounts[EMB_PURPOSES];
    emb_allocator clients;   /* a small request is never refused */
    emb_allocator upkeep;    /* zeroed */
    emb_allocator snapshots; /* zeroed */
} emb_budget;

/* It starts out loading, with half the limit to spare: an index can come back larger than it had
 * grown, and what fitted before a restart must fit after it. */
void emb_budget_init(emb_budget *budget, size_t limit_bytes);
void emb_budget_end_loading(emb_budget *budget);

bool emb_budget_claim(emb_budget *budget, emb_purpose purpose, size_t bytes);
void emb_budget_refund(emb_budget *budget, emb_purpose purpose, size_t bytes);
size_t emb_budget_used_bytes(const emb_budget *budget);

#endif
