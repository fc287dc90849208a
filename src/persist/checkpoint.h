/* Named checkpoints: snapshots under DIR/checkpoints that stay until they are dropped.
 *
 * Any thread may call. Saves, restores and drops take turns, and hold up nothing else. The data
 * folder never depends on a checkpoint, since a restore goes through the journal. */
#ifndef EMB_PERSIST_CHECKPOINT_H
#define EMB_PERSIST_CHECKPOINT_H

#include "store/store.h"

/* Saves the named tables, or with none all of them, as they are at one moment. Returns once that is
 * durable. Refuses a name that is taken. */
emb_status emb_checkpoint_save(const char *dir, emb_session *session, emb_bytes name,
                               const emb_bytes *tables, size_t count);

/* Builds the checkpoint's tables out of sight, then swaps them all in. If it fails, nothing has
 * changed. It is as durable as any other write. With `if_changed`, it does nothing if the tables
 * were restored from it and have not changed since. */
emb_status emb_checkpoint_restore(const char *dir, emb_session *session, emb_bytes name,
                                  bool if_changed);

emb_status emb_checkpoint_drop(const char *dir, emb_bytes name, bool *existed, emb_error *error);

/* These two give what lives in the session's scratch. The names are sorted. */
emb_status emb_checkpoint_list(const char *dir, emb_session *session, emb_bytes **names,
                               size_t *count);

/* Up to a megabyte from `offset` on, of a table's file or, for an `index` of -1, the manifest. */
emb_status emb_checkpoint_read(const char *dir, emb_session *session, emb_bytes name, int64_t index,
                               uint64_t offset, emb_bytes *data);

/* Removes what a crash left of a save or a drop. Call it before any of the above. */
void emb_checkpoint_tidy(const char *dir);

#endif
