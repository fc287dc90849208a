#include "persist/saver.h"

#include <inttypes.h>

#include "base/clock.h"
#include "persist/snapshot.h"

enum { SECOND_US = 1000 * 1000, LOG_TO_SNAPSHOT_RATIO = 4 };

#define LEAST_OUTGROWN_LOG_BYTES EMB_GIB

typedef struct attempt {
    int64_t began_us;
    uint64_t number;
    emb_cut cut;
    uint64_t changes;
    uint64_t bytes;
} attempt;

static emb_status write_snapshot(emb_saver *saver, emb_session *session, attempt *it)
{
    emb_snapshot *snapshot;
    EMB_TRY(emb_logger_prepare(saver->logger, saver->last_number, &it->number, &session->error));
    emb_path path = emb_folder_snapshot_path(saver->config->dir, it->number);
    EMB_TRY(emb_snapshot_begin(path.text, &snapshot, &session->error));

    emb_store_exclude(session);
    it->cut = emb_logger_cut(saver->logger);
    it->changes = emb_store_changes(saver->store);
    emb_status status = emb_snapshot_cut(snapshot, session, NULL, 0);
    emb_store_admit(session);

    if (status == EMB_OK)
        status = emb_snapshot_finish(snapshot, session, &it->bytes);
    emb_snapshot_end(snapshot);
    /* Even a failed attempt can have got as far as its rename. */
    if (status == EMB_OK || emb_path_exists(path.text))
        saver->last_number = it->number;
    return status;
}

static void note_end(emb_saver *saver, const attempt *it, bool succeeded)
{
    emb_persist_stats *stats = &saver->stats;
    pthread_mutex_lock(&saver->lock);
    saver->attempt_ended_us = emb_clock_us();
    stats->saving = false;
    stats->last_save_failed = !succeeded;
    if (succeeded) {
        saver->last_good_attempt = saver->attempts;
        saver->durable_number = it->number;
        saver->changes_at_cut = it->changes;
        saver->position_at_cut = it->cut.position;
        saver->inherited_log_bytes = 0;
        stats->saves++;
        stats->snapshot_bytes = it->bytes;
        stats->last_save_unix_s = emb_clock_unix_us() / SECOND_US;
        stats->last_save_ms = (saver->attempt_ended_us - it->began_us) / 1000;
    }
    pthread_mutex_unlock(&saver->lock);
}

/* The caller holds the turn. */
static emb_status take_snapshot(emb_saver *saver, emb_error *error)
{
    pthread_mutex_lock(&saver->lock);
    saver->attempts++;
    saver->requested = false;
    saver->stats.saving = true;
    pthread_mutex_unlock(&saver->lock);

    attempt it = {.began_us = emb_clock_us()};
    emb_session session = {.store = saver->store};
    bool succeeded = write_snapshot(saver, &session, &it) == EMB_OK;
    emb_scratch_release(&session.scratch);
    if (succeeded) {
        saver->config->report(EMB_NOTICE, "saved %s: %" PRIu64 " bytes in %" PRId64 " ms",
                              emb_folder_snapshot_path(saver->config->dir, it.number).text,
                              it.bytes, (emb_clock_us() - it.began_us) / 1000);
        emb_logger_snapshot_succeeded(saver->logger, it.cut);
        saver->last_error = (emb_error){0};
    } else {
        emb_error_set(error, EMB_ERR, "the snapshot failed: %s", session.error.message);
        if (saver->logger->refusing && strcmp(error->message, saver->last_error.message) != 0)
            saver->config->report(EMB_WARNING, "%s", error->message);
        emb_logger_snapshot_failed(saver->logger, error);
        saver->last_error = *error;
    }
    note_end(saver, &it, succeeded);
    return succeeded ? EMB_OK : EMB_ERR;
}

emb_persist_stats emb_saver_get_stats(emb_saver *saver)
{
    emb_logger *logger = saver->logger;
    pthread_mutex_lock(&saver->lock);
    emb_persist_stats stats = saver->stats;
    uint64_t synced = logger->synced;
    uint64_t appended = logger->appended;
    stats.saving |= saver->requested;
    stats.log_bytes = saver->inherited_log_bytes + appended - saver->position_at_cut;
    if (saver->started)
        stats.changes_since_save = emb_store_changes(saver->store) - saver->changes_at_cut;
    pthread_mutex_unlock(&saver->lock);
    stats.unsynced_bytes = appended - synced;
    stats.refusing_writes = logger->refusing;
    stats.log_failed = logger->log_failed;
    return stats;
}

static bool is_due(emb_saver *saver)
{
    emb_persist_stats stats = emb_saver_get_stats(saver);
    pthread_mutex_lock(&saver->lock);
    bool requested = saver->requested;
    int64_t idle_s = (emb_clock_us() - saver->attempt_ended_us) / SECOND_US;
    pthread_mutex_unlock(&saver->lock);
    int64_t timer_s = saver->config->save_seconds;
    if (requested || stats.refusing_writes)
        return requested || idle_s >= 1;
    return (timer_s > 0 && idle_s >= timer_s && stats.changes_since_save > 0) ||
           stats.log_bytes >=
               EMB_MAX(LOG_TO_SNAPSHOT_RATIO * stats.snapshot_bytes, LEAST_OUTGROWN_LOG_BYTES);
}

/* Files that will not go are only reported: the next snapshot's sweep tries them again. */
static void sweep_below(emb_saver *saver, uint64_t number, bool unfinished)
{
    emb_error error;
    if ((unfinished || number > saver->swept_below) &&
        emb_folder_sweep(saver->config->dir, number, unfinished, &error) != EMB_OK)
        saver->config->report(EMB_WARNING, "%s", error.message);
    saver->swept_below = number;
}

static void sweep(emb_saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    uint64_t number = saver->durable_number;
    pthread_mutex_unlock(&saver->lock);
    sweep_below(saver, number, false);
}

static void tick(void *context)
{
    emb_saver *saver = context;
    emb_error already_reported;
    sweep(saver); /* what a crash left, before the next snapshot needs its room */
    pthread_mutex_lock(&saver->turn);
    if (!saver->logger->closed && is_due(saver))
        (void)take_snapshot(saver, &already_reported);
    pthread_mutex_unlock(&saver->turn);
    sweep(saver);
}

emb_status emb_saver_save(emb_saver *saver, emb_error *error)
{
    pthread_mutex_lock(&saver->lock);
    uint64_t earlier_attempts = saver->attempts;
    pthread_mutex_unlock(&saver->lock);

    /* Callers that queued behind one snapshot all share the next. */
    pthread_mutex_lock(&saver->turn);
    emb_status status =
        saver->last_good_attempt > earlier_attempts ? EMB_OK : take_snapshot(saver, error);
    pthread_mutex_unlock(&saver->turn);
    emb_ticker_wake(&saver->ticker);
    return status;
}

bool emb_saver_save_later(emb_saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    bool accepted = !saver->requested && !saver->stats.saving;
    saver->requested |= accepted;
    pthread_mutex_unlock(&saver->lock);
    emb_ticker_wake(&saver->ticker);
    return accepted;
}

emb_status emb_saver_finish(emb_saver *saver, bool save, emb_error *error)
{
    pthread_mutex_lock(&saver->turn);
    emb_session session = {.store = saver->store};
    emb_store_exclude(&session);
    emb_logger_set_closed(saver->logger, true);
    emb_store_admit(&session);
    emb_scratch_release(&session.scratch);

    /* A snapshot makes up for a log that cannot be synced. Without one, the operator has chosen to
     * stop whatever is lost, and could not otherwise stop a server whose disk has failed. */
    if (emb_logger_sync(saver->logger, error) != EMB_OK)
        saver->config->report(EMB_WARNING, "%s", error->message);
    emb_persist_stats stats = emb_saver_get_stats(saver);
    bool is_saved = stats.snapshot_bytes > 0 && stats.changes_since_save == 0 &&
                    stats.log_bytes == 0 && !stats.refusing_writes;
    emb_status status = save && !is_saved ? take_snapshot(saver, error) : EMB_OK;
    if (status != EMB_OK)
        emb_logger_set_closed(saver->logger, false);
    pthread_mutex_unlock(&saver->turn);
    return status;
}

void emb_saver_init(emb_saver *saver, const emb_persist_config *config, emb_store *store,
                    emb_logger *logger)
{
    *saver = (emb_saver){.config = config,
                         .store = store,
                         .logger = logger,
                         .turn = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .stats.last_save_unix_s = emb_clock_unix_us() / SECOND_US};
}

emb_status emb_saver_start(emb_saver *saver, emb_baseline baseline, bool save_first,
                           emb_error *error)
{
    pthread_mutex_lock(&saver->lock);
    saver->started = true;
    saver->attempt_ended_us = emb_clock_us();
    saver->last_number = saver->durable_number = baseline.number;
    saver->changes_at_cut = baseline.changes;
    saver->inherited_log_bytes = baseline.log_bytes;
    saver->stats.snapshot_bytes = baseline.snapshot_bytes;
    pthread_mutex_unlock(&saver->lock);
    /* Deleting can take long, so what is replaced is left to the ticker, unless room is needed. */
    sweep_below(saver, save_first ? baseline.number : 0, true);
    if (save_first)
        EMB_TRY(take_snapshot(saver, error));
    emb_logger_set_closed(saver->logger, false);
    return emb_ticker_start(&saver->ticker, "emb-save", tick, saver, error);
}

void emb_saver_stop(emb_saver *saver)
{
    emb_ticker_stop(&saver->ticker);
    sweep(saver);
}
