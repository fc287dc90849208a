#include "persist/logger.h"

#include "base/clock.h"

/* Under everysec, writers wait once syncing is this far behind. */
enum { MOST_LAG_US = 1000 * 1000 };

/* Syncing this often under a heavy load keeps each sync short and the kernel's cache small. */
#define EARLY_SYNC_BYTES (32 * EMB_MIB)

/* These five need the lock. */

static void note_failure(emb_logger *logger, const emb_error *cause)
{
    logger->failures++;
    if (logger->refusing)
        return;
    logger->failure = *cause;
    logger->refusing = true;
    logger->config->report(EMB_WARNING, "refusing writes until a snapshot succeeds: %s",
                           cause->message);
}

static emb_status refuse(const emb_logger *logger, emb_error *error)
{
    if (!logger->refusing)
        return emb_fail(error, EMB_MISCONF, "the server is stopping, so writes are refused");
    return emb_fail(error, EMB_MISCONF, "writes are refused until a snapshot succeeds: %s",
                    logger->failure.message);
}

/* Takes note of how an append or a flush went. */
static emb_status note_outcome(emb_logger *logger, emb_status status, emb_error *error)
{
    const emb_log *log = logger->current;
    logger->lost_frames |= log->torn && log->held_bytes;
    if (!logger->lost_frames)
        logger->written = logger->appended - log->held_bytes;
    if (status == EMB_OK)
        return EMB_OK;
    logger->log_failed = true;
    note_failure(logger, error);
    return refuse(logger, error);
}

static emb_status add_frame(emb_logger *logger, const emb_frame *frame, bool may_hold,
                            emb_error *error)
{
    emb_status status = emb_log_append(logger->current, frame, may_hold, error);
    /* A seal counts even if it fails, so that a sync to it closes the retired log. */
    if (status == EMB_OK || frame->head.kind == EMB_FRAME_SEAL)
        logger->appended += sizeof frame->head + frame->payload.bytes;
    return note_outcome(logger, status, error);
}

static void flush(emb_logger *logger)
{
    emb_error error;
    (void)note_outcome(logger, emb_log_flush(logger->current, &error), &error);
}

/* A transaction that has begun may go on, so that a failure elsewhere does not cut it in two. */
static bool takes_writes(const emb_logger *logger)
{
    return logger->in_transaction || !(logger->refusing || logger->closed);
}

static emb_status log_frame(emb_logger *logger, emb_session *session, emb_frame_kind kind,
                            const emb_record *record)
{
    bool logs = logger->config->appendonly;
    emb_frame frame;
    if (logs)
        emb_frame_make(&frame, kind, record);
    bool may_hold = session->more_follows || kind == EMB_FRAME_STEP;
    emb_session_lock(session, &logger->lock);
    if (logs && emb_log_lacks_room(logger->current, &frame))
        emb_session_will_block(session);
    emb_status status = !takes_writes(logger) ? refuse(logger, &session->error)
                        : logs                ? add_frame(logger, &frame, may_hold, &session->error)
                                              : EMB_OK;
    if (status == EMB_OK || kind == EMB_FRAME_COMMIT)
        logger->in_transaction = kind == EMB_FRAME_STEP;
    if (status == EMB_OK && logs)
        session->journal_position = logger->appended;
    bool wakes = logger->appended >= logger->wake_position;
    if (wakes)
        logger->wake_position = logger->appended + EARLY_SYNC_BYTES;
    pthread_mutex_unlock(&logger->lock);
    if (wakes)
        emb_ticker_wake(&logger->ticker);
    return status;
}

static emb_status append(void *context, emb_session *session, const emb_record *record)
{
    emb_logger *logger = context;
    if (!logger->config->appendonly && !session->in_transaction && takes_writes(logger))
        return EMB_OK;
    return log_frame(logger, session, session->in_transaction ? EMB_FRAME_STEP : EMB_FRAME_WRITE,
                     record);
}

static emb_status commit(void *context, emb_session *session)
{
    emb_logger *logger = context;
    if (logger->in_transaction && log_frame(logger, session, EMB_FRAME_COMMIT, NULL) != EMB_OK)
        return emb_error_prefix(&session->error, EMB_UNCONFIRMED);
    return EMB_OK;
}

emb_journal emb_logger_journal(emb_logger *logger)
{
    return (emb_journal){append, commit, logger};
}

void emb_logger_set_closed(emb_logger *logger, bool closed)
{
    logger->closed = closed;
}

/* For the one thread that is syncing. After a failure it never syncs again until a snapshot has
 * replaced the log: the kernel may have dropped the pages, and would say that all is well. */
static void sync_logs(emb_logger *logger)
{
    int64_t began_us = emb_clock_us();
    pthread_mutex_lock(&logger->lock);
    flush(logger);
    emb_log *retired = logger->retired;
    emb_log *current = logger->current;
    uint64_t bytes = current->bytes;
    uint64_t position = logger->written;
    bool hopeless = logger->sync_failed;
    pthread_mutex_unlock(&logger->lock);

    emb_error error;
    bool synced = !hopeless &&
                  (!retired || emb_log_sync(retired, retired->bytes, &error) == EMB_OK) &&
                  emb_log_sync(current, bytes, &error) == EMB_OK;
    if (retired)
        emb_log_close(retired);

    pthread_mutex_lock(&logger->lock);
    if (retired)
        logger->retired = NULL;
    if (synced) {
        logger->synced = position;
        logger->synced_until_us = began_us;
    } else if (!hopeless) {
        logger->sync_failed = logger->log_failed = true;
        note_failure(logger, &error);
    }
    pthread_mutex_unlock(&logger->lock);
}

/* Group commit: one thread syncs for all who were waiting when it began. */
static emb_status sync_to(emb_logger *logger, uint64_t position, emb_error *error)
{
    pthread_mutex_lock(&logger->sync_lock);
    while (logger->synced < position && logger->syncing)
        pthread_cond_wait(&logger->sync_ended, &logger->sync_lock);
    if (logger->synced < position) {
        logger->syncing = true;
        pthread_mutex_unlock(&logger->sync_lock);
        sync_logs(logger);
        pthread_mutex_lock(&logger->sync_lock);
        logger->syncing = false;
        pthread_cond_broadcast(&logger->sync_ended);
    }
    pthread_mutex_unlock(&logger->sync_lock);
    if (logger->synced >= position)
        return EMB_OK;
    pthread_mutex_lock(&logger->lock);
    emb_error_set(error, EMB_MISCONF,
                  "the log could not be synced, so the last writes may be lost: %s",
                  logger->failure.message);
    pthread_mutex_unlock(&logger->lock);
    return EMB_MISCONF;
}

emb_status emb_logger_sync(emb_logger *logger, emb_error *error)
{
    return sync_to(logger, logger->appended, error);
}

static bool is_safe_enough(const emb_logger *logger, uint64_t position)
{
    emb_fsync policy = logger->config->appendfsync;
    if (!logger->config->appendonly || logger->synced >= position)
        return true;
    if (logger->written < position || policy == EMB_FSYNC_ALWAYS)
        return false;
    return policy == EMB_FSYNC_NO ||
           (!logger->sync_failed && emb_clock_us() - logger->synced_until_us < MOST_LAG_US);
}

emb_status emb_logger_await(emb_logger *logger, emb_session *session)
{
    uint64_t position = session->journal_position;
    if (position == 0)
        return EMB_OK;
    session->journal_position = 0;
    if (position == EMB_JOURNAL_END)
        position = logger->appended;
    if (logger->written < position) {
        emb_session_lock(session, &logger->lock);
        flush(logger);
        pthread_mutex_unlock(&logger->lock);
    }
    if (is_safe_enough(logger, position))
        return EMB_OK;
    emb_session_will_block(session);
    if (sync_to(logger, position, &session->error) != EMB_OK)
        return emb_error_prefix(&session->error, EMB_UNCONFIRMED);
    return EMB_OK;
}

static void tick(void *context)
{
    emb_logger *logger = context;
    int64_t began_us = emb_clock_us();
    emb_error already_reported;
    if (emb_logger_sync(logger, &already_reported) == EMB_OK)
        logger->synced_until_us = began_us;
}

void emb_logger_init(emb_logger *logger, const emb_persist_config *config)
{
    *logger = (emb_logger){.config = config,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .current = logger->slots,
                           .wake_position = EARLY_SYNC_BYTES,
                           .closed = true,
                           .sync_lock = PTHREAD_MUTEX_INITIALIZER,
                           .sync_ended = PTHREAD_COND_INITIALIZER};
}

emb_status emb_logger_start(emb_logger *logger, const emb_folder *folder, emb_chain_end end,
                            emb_error *error)
{
    EMB_TRY(emb_folder_resume(folder, end, logger->current, error));
    logger->synced_until_us = emb_clock_us();
    if (!logger->config->appendonly || logger->config->appendfsync == EMB_FSYNC_NO)
        return EMB_OK;
    return emb_ticker_start(&logger->ticker, "emb-sync", tick, logger, error);
}

void emb_logger_stop(emb_logger *logger)
{
    emb_ticker_stop(&logger->ticker);
    for (size_t i = 0; i < EMB_COUNT_OF(logger->slots); i++)
        emb_log_close(&logger->slots[i]);
}

emb_status emb_logger_prepare(emb_logger *logger, uint64_t last_snapshot, uint64_t *number,
                              emb_error *error)
{
    pthread_mutex_lock(&logger->lock);
    const emb_log *current = logger->current;
    bool reusable = !logger->next && !takes_writes(logger) && !current->torn &&
                    current->bytes + current->held_bytes == sizeof(emb_log_header) &&
                    current->number > last_snapshot;
    bool slot_taken = logger->retired;
    pthread_mutex_unlock(&logger->lock);
    *number = reusable ? current->number : current->number + 1;
    if (reusable || logger->next)
        return EMB_OK;
    if (slot_taken)
        (void)emb_logger_sync(logger, error);
    emb_log *next = &logger->slots[current == logger->slots];
    emb_path path = emb_folder_log_path(logger->config->dir, *number);
    EMB_TRY(emb_log_create(path.text, *number, error));
    EMB_TRY(emb_log_open(next, path.text, *number, sizeof(emb_log_header), error));
    logger->next = next;
    return EMB_OK;
}

emb_cut emb_logger_cut(emb_logger *logger)
{
    emb_frame seal;
    emb_frame_make(&seal, EMB_FRAME_SEAL, NULL);
    pthread_mutex_lock(&logger->lock);
    if (logger->next) {
        /* Without its seal a log ends the chain, and the next one's records would not count. But
         * then there are none, since the failure refuses them until the snapshot is there. */
        emb_error already_reported;
        (void)add_frame(logger, &seal, false, &already_reported);
        logger->retired = logger->current;
        logger->current = logger->next;
        logger->next = NULL;
    }
    emb_cut cut = {logger->appended, logger->failures};
    pthread_mutex_unlock(&logger->lock);
    return cut;
}

void emb_logger_snapshot_succeeded(emb_logger *logger, emb_cut cut)
{
    emb_error already_reported;
    (void)sync_to(logger, cut.position, &already_reported);
    pthread_mutex_lock(&logger->lock);
    if (logger->refusing && logger->failures == cut.failures) {
        logger->config->report(EMB_NOTICE, "accepting writes again");
        logger->synced = logger->written = logger->appended;
        logger->lost_frames = false;
        logger->sync_failed = logger->log_failed = logger->refusing = false;
    }
    pthread_mutex_unlock(&logger->lock);
}

void emb_logger_snapshot_failed(emb_logger *logger, const emb_error *cause)
{
    pthread_mutex_lock(&logger->lock);
    note_failure(logger, cause);
    pthread_mutex_unlock(&logger->lock);
}
