#include "view/layout.h"

#include <linux/futex.h>

bool emb_region_is_alive(emb_region region)
{
    /* A robust mutex begins with its futex word, which holds the owner's thread id. Locking it to
     * find out is not open to a reader, whose mapping is read-only. */
    const emb_region_header *header = emb_region_at(region, 0);
    unsigned word = (unsigned)__atomic_load_n(&header->alive.__data.__lock, __ATOMIC_ACQUIRE);
    return (word & FUTEX_TID_MASK) != 0 && (word & FUTEX_OWNER_DIED) == 0;
}
