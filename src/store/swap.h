/* Puts several tables in the place of others, as one record: all or none, also across a crash. */
#ifndef EMB_STORE_SWAP_H
#define EMB_STORE_SWAP_H

#include "store/store.h"

/* `names` holds pairs: a table, and the name that it gets, whose table is dropped. No name may
 * occur twice. Each table takes over the ONCE marks of the one that it replaces, so that a write
 * which that one had applied is not applied again. One that it had not applied is refused, if the
 * session's `first_sent_us` is from before the swap. */
emb_status emb_store_swap(emb_session *session, const emb_bytes *names, size_t count);

/* The same, from a record, in whose part NAME each name ends with a NUL. */
emb_status emb_store_replay_swap(emb_session *session, const emb_record *record);

/* Takes the first name off such a part, which may be any bytes. */
emb_bytes emb_swap_next_name(emb_bytes *joined);

#endif
