/* Keeps a store on disk, as a snapshot and a log of every write since. */
#ifndef EMB_PERSIST_PERSIST_H
#define EMB_PERSIST_PERSIST_H

#include "store/store.h"

typedef enum emb_fsync { EMB_FSYNC_EVERYSEC, EMB_FSYNC_ALWAYS, EMB_FSYNC_NO } emb_fsync;

/* What to do when `dir` already holds a table of that name from another source. */
typedef enum emb_existing {
    EMB_EXISTING_STOP,
    EMB_EXISTING_KEEP,
    EMB_EXISTING_REPLACE
} emb_existing;

/* One `load` setting; or, with no table, one `load-snapshot`. */
typedef struct emb_load {
    const char *table;
    const char *path;
    const char *tensor; /* may be NULL */
} emb_load;

typedef enum emb_level { EMB_NOTICE, EMB_WARNING } emb_level;

/* All that it points to must outlive the emb_persist. */
typedef struct emb_persist_config {
    const char *dir;
    bool appendonly;
    emb_fsync appendfsync;
    int64_t save_seconds; /* 0 for no timer */
    const emb_load *loads;
    size_t load_count;
    emb_existing load_existing;
    /* Tells the operator, from any thread. */
    void (*report)(emb_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
} emb_persist_config;

typedef struct emb_persist_stats {
    bool saving;
    bool refusing_writes; /* until a snapshot succeeds */
    bool last_save_failed;
    bool log_failed;
    int64_t last_save_unix_s; /* of the last good one, or of the start */
    int64_t last_save_ms;     /* how long it took */
    uint64_t saves;
    uint64_t changes_since_save;
    uint64_t snapshot_bytes;
    uint64_t log_bytes;
    uint64_t unsynced_bytes;
    uint64_t loading_total_bytes;
    uint64_t loading_done_bytes;
} emb_persist_stats;

typedef struct emb_persist emb_persist;

/* Makes the folder if need be, and locks it against a second server. Reads nothing yet. */
emb_status emb_persist_open(const emb_persist_config *config, emb_store *store,
                            emb_persist **persist, emb_error *error);

/* Fills the empty store from the snapshot, the log and the loads; then becomes its journal and
 * starts the threads that sync and save. Nothing else may use the store meanwhile. On an error, the
 * folder is as it was. */
emb_status emb_persist_recover(emb_persist *persist, emb_error *error);

/* From any thread: makes a running emb_persist_recover fail soon. */
void emb_persist_cancel_recovery(emb_persist *persist);

/* Call it before acknowledging a session's writes, with no lock held. Waits as `appendfsync` says:
 * for their sync under `always`, or while syncing is a second behind under `everysec`. Fails if the
 * writes could not be made as safe as promised. */
emb_status emb_persist_await(emb_persist *persist, emb_session *session);

/* Returns once a snapshot cut after this call is durable. Reads and writes go on meanwhile. */
emb_status emb_persist_save(emb_persist *persist, emb_error *error);

/* Returns once all writes so far are durable, whatever the settings: with no log, by a snapshot. */
emb_status emb_persist_secure(emb_persist *persist, emb_error *error);

/* Starts a snapshot and returns. False if one is already being taken. */
bool emb_persist_save_later(emb_persist *persist);

/* For a clean stop: syncs the log, then, with `save`, takes a snapshot unless the last one already
 * holds everything. On success, later writes are refused; on an error, all goes on as before. */
emb_status emb_persist_finish(emb_persist *persist, bool save, emb_error *error);

/* From any thread, at any time after emb_persist_open. Never waits for the disk. */
emb_persist_stats emb_persist_get_stats(emb_persist *persist);

/* Stops the threads, unlocks the folder and frees `persist`. Nothing may be writing. */
void emb_persist_close(emb_persist *persist);

#endif
