/* libembstore, from training to serving: checkpoints, swaps and the change feed. embstore.h
 * includes this. These calls need an embstore-server: the module does not have their commands. */
#ifndef EMBSTORE_SERVING_H
#define EMBSTORE_SERVING_H

#include "embstore.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Checkpoints. Only the list is ever resent. Large tables may need a longer `timeout_ms`. */

/* Saves `count` tables, or with 0 all of them, as they are now. Returns once that is durable. */
emb_status emb_save_checkpoint(emb_client *client, const char *name, const char *const *tables,
                               size_t count);

/* Replaces the checkpoint's tables, all or none. Open handles follow their names. */
emb_status emb_restore_checkpoint(emb_client *client, const char *name);

/* Gives an array of names, for the caller to free with emb_response_free(). */
emb_status emb_list_checkpoints(emb_client *client, emb_response **names);

/* `existed` may be NULL. */
emb_status emb_drop_checkpoint(emb_client *client, const char *name, bool *existed);

/* Swaps */

/* Gives each table of `from` its name in `to`, in place of any that has it: all at once, or none.
 * It is never resent. */
emb_status emb_swap_in(emb_client *client, const char *const *from, const char *const *to,
                       size_t count);

/* Tells which tables one client's handles mean now. If the stamp is the same before and after some
 * lookups, no swap or restore came between them. With shared memory this makes no system call. */
emb_status emb_model_stamp(emb_table_handle *const *tables, size_t count, uint64_t *stamp);

/* The change feed */

/* All zeros is the start, from which every row counts as written. The text may be kept. */
typedef struct emb_cursor {
    char text[96];
} emb_cursor;

typedef struct emb_change_page {
    /* From the caller: three arrays with room for `capacity` ids or rows each. */
    size_t capacity;
    int64_t *ids;
    void *rows;
    emb_dtype dtype;
    int64_t *deleted;

    size_t count; /* of `ids` and `rows` */
    size_t deleted_count;
    bool is_copying; /* rows that were there at the start are still to come */
    bool is_current; /* no write that ended before the call is still to come */
} emb_change_page;

/* Reads the present rows of ids written since `cursor`, and the ids that have lost theirs, and
 * moves it on. After EMB_RESYNC, start again, and discard the rows that the new copy lacks. */
emb_status emb_changes(emb_table_handle *table, emb_cursor *cursor, emb_change_page *page);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
