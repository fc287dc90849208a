/* Maps a server's memory read-only, once for all the clients of this process. */
#ifndef EMB_CLIENT_MAPPING_H
#define EMB_CLIENT_MAPPING_H

#include "view/layout.h"

/* Maps `bytes` of the file behind `descriptor`, which stays the caller's. The error says what to
 * change. */
emb_status emb_mapping_acquire(int descriptor, uint64_t bytes, emb_region *region,
                               emb_error *error);

/* Unmaps after the last user. Takes a region of all zeros too. */
void emb_mapping_release(emb_region region);

#endif
