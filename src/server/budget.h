/* `maxmemory`: one count of the bytes in use, which any thread may draw on.
 *
 * Rows stop at the limit. Client buffers may go a margin past it, and the store's upkeep a second
 * margin, so that reads, deletes and saves still work on a full server. */
#ifndef EMB_SERVER_BUDGET_H
#define EMB_SERVER_BUDGET_H

#include <stdatomic.h>

#include "base/scratch.h"

typedef enum emb_purpose {
    EMB_FOR_ROWS,
    EMB_FOR_CLIENTS,
    EMB_FOR_UPKEEP,
    EMB_PURPOSES
} emb_purpose;

typedef struct emb_budget {
    size_t limit_bytes;
    _Atomic size_t used_bytes[EMB_PURPOSES];
    emb_allocator clients; /* a small request is never refused */
    emb_allocator upkeep;  /* zeroed */
} emb_budget;

void emb_budget_init(emb_budget *budget, size_t limit_bytes);
bool emb_budget_claim(emb_budget *budget, emb_purpose purpose, size_t bytes);
void emb_budget_refund(emb_budget *budget, emb_purpose purpose, size_t bytes);
size_t emb_budget_used_bytes(const emb_budget *budget);

#endif
