/* Recovery, and the wiring of the logger and the saver. */
#include "persist/persist.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "persist/checkpoint.h"
#include "persist/load.h"
#include "persist/saver.h"
#include "persist/snapshot.h"
#include "store/staging.h"

enum { REPORT_EVERY_US = 2 * 1000 * 1000 };

struct emb_persist {
    emb_persist_config config;
    emb_store *store;
    emb_file lock;
    emb_logger logger;
    emb_saver saver;
    _Atomic bool cancelled;
    _Atomic uint64_t total_bytes;
    _Atomic uint64_t done_bytes;
    int64_t reported_us;
};

emb_status emb_persist_open(const emb_persist_config *config, emb_store *store,
                            emb_persist **persist, emb_error *error)
{
    emb_file lock;
    EMB_TRY(emb_folder_lock(config->dir, &lock, error));
    emb_persist *made = *persist = malloc(sizeof *made);
    if (!made) {
        emb_file_close(&lock);
        return emb_fail(error, EMB_OOM, "no memory to open %s", config->dir);
    }
    *made = (emb_persist){.config = *config, .store = store, .lock = lock};
    emb_logger_init(&made->logger, &made->config);
    emb_saver_init(&made->saver, &made->config, store, &made->logger);
    return EMB_OK;
}

static emb_status advance(void *context, uint64_t bytes, emb_error *error)
{
    emb_persist *persist = context;
    uint64_t done_bytes = atomic_fetch_add(&persist->done_bytes, bytes) + bytes;
    /* A file that replaces a table is read twice. */
    if (done_bytes > persist->total_bytes)
        persist->total_bytes = done_bytes;
    int64_t now_us = emb_clock_us();
    if (now_us - persist->reported_us >= REPORT_EVERY_US) {
        persist->reported_us = now_us;
        persist->config.report(EMB_NOTICE, "loading: %" PRIu64 " of %" PRIu64 " MiB",
                               done_bytes / EMB_MIB, persist->total_bytes / EMB_MIB);
    }
    return persist->cancelled ? emb_fail(error, EMB_ERR, "loading was cancelled") : EMB_OK;
}

static emb_status read_snapshot(emb_persist *persist, emb_session *session, emb_baseline *baseline)
{
    emb_path path = emb_folder_snapshot_path(persist->config.dir, baseline->number);
    emb_manifest manifest;
    (void)emb_manifest_read_either(path.text, &manifest, &session->error);
    emb_status status = session->error.code;
    persist->total_bytes += baseline->snapshot_bytes = manifest.bytes;
    for (size_t i = 0; status == EMB_OK && i < manifest.count; i++)
        status = emb_snapshot_install(path.text, &manifest, i, session,
                                      (emb_progress){advance, persist});
    if (status == EMB_OK)
        persist->config.report(EMB_NOTICE, "read %s: %zu table%s", path.text, manifest.count,
                               manifest.count == 1 ? "" : "s");
    emb_manifest_free(&manifest);
    return status;
}

static emb_status replay(void *context, const emb_record *record, emb_error *error)
{
    (void)error;
    emb_session *session = context;
    emb_scratch_reset(&session->scratch);
    return emb_store_replay(session, record);
}

static emb_status read_folder(emb_persist *persist, emb_session *session, const emb_folder *folder,
                              emb_baseline *baseline, emb_chain_end *end)
{
    *baseline = (emb_baseline){.number = folder->snapshot};
    if (folder->snapshot)
        EMB_TRY(read_snapshot(persist, session, baseline));
    baseline->changes = emb_store_changes(persist->store);
    emb_log_visitor visitor = {replay, session, {advance, persist}};
    EMB_TRY(emb_folder_read_logs(folder, visitor, end, &session->error));
    if (end->records > 0) {
        baseline->log_bytes = folder->log_bytes - end->cut_bytes;
        persist->config.report(EMB_NOTICE, "replayed %" PRIu64 " records of the log", end->records);
    }
    if (end->was_cut)
        persist->config.report(EMB_WARNING, "%s", emb_folder_describe_cut(folder, *end).message);
    return EMB_OK;
}

static emb_status recover(emb_persist *persist, emb_session *session)
{
    const emb_persist_config *config = &persist->config;
    emb_error *error = &session->error;
    emb_folder folder;
    uint64_t load_bytes;
    EMB_TRY(emb_folder_list(config->dir, &folder, error));
    EMB_TRY(emb_loads_measure(config, &load_bytes, error));
    persist->total_bytes = folder.log_bytes + load_bytes;
    persist->reported_us = emb_clock_us();

    emb_baseline baseline;
    emb_chain_end end;
    if (read_folder(persist, session, &folder, &baseline, &end) != EMB_OK) {
        if (persist->cancelled || error->code == EMB_OOM)
            return error->code;
        return emb_error_suffix(error,
                                "nothing was changed, and `embstore inspect %s` shows what is good",
                                config->dir);
    }
    bool loaded;
    EMB_TRY(emb_loads_run(config, session, (emb_progress){advance, persist}, &loaded));
    persist->done_bytes = persist->total_bytes;

    /* Up to here the folder has only been read. */
    EMB_TRY(emb_logger_start(&persist->logger, &folder, end, error));
    emb_store_set_journal(persist->store, emb_logger_journal(&persist->logger));
    EMB_TRY(emb_saver_start(&persist->saver, baseline, loaded, error));
    emb_checkpoint_tidy(config->dir);
    emb_staged_drop(session, EMB_STAGED_PREFIX);
    return EMB_OK;
}

emb_status emb_persist_recover(emb_persist *persist, emb_error *error)
{
    emb_session session = {.store = persist->store};
    emb_status status = recover(persist, &session);
    emb_scratch_release(&session.scratch);
    *error = session.error;
    return status;
}

void emb_persist_cancel_recovery(emb_persist *persist)
{
    persist->cancelled = true;
}

emb_status emb_persist_await(emb_persist *persist, emb_session *session)
{
    return emb_logger_await(&persist->logger, session);
}

emb_status emb_persist_save(emb_persist *persist, emb_error *error)
{
    return emb_saver_save(&persist->saver, error);
}

emb_status emb_persist_secure(emb_persist *persist, emb_error *error)
{
    if (persist->config.appendonly && emb_logger_sync(&persist->logger, error) == EMB_OK)
        return EMB_OK;
    return emb_saver_save(&persist->saver, error);
}

bool emb_persist_save_later(emb_persist *persist)
{
    return emb_saver_save_later(&persist->saver);
}

emb_status emb_persist_finish(emb_persist *persist, bool save, emb_error *error)
{
    return emb_saver_finish(&persist->saver, save, error);
}

emb_persist_stats emb_persist_get_stats(emb_persist *persist)
{
    emb_persist_stats stats = emb_saver_get_stats(&persist->saver);
    stats.loading_done_bytes = persist->done_bytes;
    stats.loading_total_bytes = persist->total_bytes;
    return stats;
}

void emb_persist_close(emb_persist *persist)
{
    emb_saver_stop(&persist->saver);
    emb_logger_stop(&persist->logger);
    emb_file_close(&persist->lock);
    free(persist);
}
