/* Takes the data folder's snapshots, one at a time: when asked, on the timer, when the log has
 * outgrown the last one, and again after any failure. Deletes what they replace. */
#ifndef EMB_PERSIST_SAVER_H
#define EMB_PERSIST_SAVER_H

#include "persist/logger.h"

typedef struct emb_saver {
    const emb_persist_config *config;
    emb_store *store;
    emb_logger *logger;
    emb_ticker ticker;
    uint64_t swept_below; /* the ticker's own */

    pthread_mutex_t turn; /* held for a whole snapshot */
    uint64_t last_number; /* that any snapshot may have been given */
    emb_error last_error;

    pthread_mutex_t lock; /* held briefly; guards the rest */
    bool started;
    bool requested;
    uint64_t attempts;
    uint64_t last_good_attempt;
    int64_t attempt_ended_us;
    uint64_t durable_number;
    uint64_t changes_at_cut;
    uint64_t position_at_cut;
    uint64_t inherited_log_bytes; /* from before the start, until a snapshot replaces them */
    emb_persist_stats stats;
} emb_saver;

/* What recovery found in the folder. */
typedef struct emb_baseline {
    uint64_t number;
    uint64_t snapshot_bytes;
    uint64_t log_bytes;
    uint64_t changes; /* the store's count when it held the snapshot alone */
} emb_baseline;

void emb_saver_init(emb_saver *saver, const emb_persist_config *config, emb_store *store,
                    emb_logger *logger);

/* With `save_first`, takes a snapshot before it returns. Then opens the logger. */
emb_status emb_saver_start(emb_saver *saver, emb_baseline baseline, bool save_first,
                           emb_error *error);
void emb_saver_stop(emb_saver *saver);

/* As the emb_persist calls of the same names. */
emb_status emb_saver_save(emb_saver *saver, emb_error *error);
bool emb_saver_save_later(emb_saver *saver);
emb_status emb_saver_finish(emb_saver *saver, bool save, emb_error *error);
emb_persist_stats emb_saver_get_stats(emb_saver *saver);

#endif
