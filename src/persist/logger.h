/* The store's journal: appends records from any thread, syncs them as `appendfsync` says, and
 * refuses writes from any failure of the disk until a later snapshot has succeeded.
 *
 * A position counts the bytes logged since the start, through all the files. */
#ifndef EMB_PERSIST_LOGGER_H
#define EMB_PERSIST_LOGGER_H

#include <stdatomic.h>

#include "persist/folder.h"
#include "persist/persist.h"
#include "persist/ticker.h"

typedef struct emb_logger {
    const emb_persist_config *config;
    emb_ticker ticker;

    pthread_mutex_t lock; /* held for an append; guards all down to the next lock */
    emb_log slots[2];
    emb_log *current;
    emb_log *next;    /* made for a cut that is yet to come */
    emb_log *retired; /* sealed, and not yet synced */
    uint64_t failures;
    emb_error failure; /* the first since writes were last allowed */
    uint64_t wake_position;
    _Atomic bool in_transaction;
    _Atomic bool closed;
    _Atomic bool refusing;
    _Atomic bool log_failed;
    _Atomic bool sync_failed;
    bool lost_frames; /* some were held, and then could not be written */
    _Atomic uint64_t appended;
    _Atomic uint64_t written; /* the kernel has all up to here */

    pthread_mutex_t sync_lock;
    pthread_cond_t sync_ended;
    bool syncing;
    _Atomic uint64_t synced;
    _Atomic int64_t synced_until_us; /* all that was logged before this time is durable */
} emb_logger;

/* It starts closed. */
void emb_logger_init(emb_logger *logger, const emb_persist_config *config);
emb_status emb_logger_start(emb_logger *logger, const emb_folder *folder, emb_chain_end end,
                            emb_error *error);
void emb_logger_stop(emb_logger *logger);

emb_journal emb_logger_journal(emb_logger *logger);

/* A closed logger refuses writes, though nothing has failed. */
void emb_logger_set_closed(emb_logger *logger, bool closed);

/* As emb_persist_await. */
emb_status emb_logger_await(emb_logger *logger, emb_session *session);

/* Makes all that has been logged durable. */
emb_status emb_logger_sync(emb_logger *logger, emb_error *error);

/* The rest is for one snapshot at a time, in this order. */

typedef struct emb_cut {
    uint64_t position;
    uint64_t failures;
} emb_cut;

/* Makes the log that will follow the cut, and gives its number, which is above `last_snapshot`.
 * While writes are refused an empty log serves again, so that retries leave no trail of files. */
emb_status emb_logger_prepare(emb_logger *logger, uint64_t last_snapshot, uint64_t *number,
                              emb_error *error);

/* Moves on to that log. Call it with writers excluded; it syncs nothing. */
emb_cut emb_logger_cut(emb_logger *logger);

/* Lets writes in again, unless something has failed since the cut. */
void emb_logger_snapshot_succeeded(emb_logger *logger, emb_cut cut);
void emb_logger_snapshot_failed(emb_logger *logger, const emb_error *cause);

#endif
