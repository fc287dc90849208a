/* Recovers as the server does, but goes on past damage, and saves the result elsewhere. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/private_store.h"
#include "persist/folder.h"
#include "persist/snapshot.h"
#include "store/query.h"
#include "store/swap.h"

typedef struct rescue {
    emb_session session;
    uint64_t *lost_numbers; /* of the tables whose files are damaged */
    size_t lost_count;
} rescue;

static emb_status install_tables(rescue *run, const char *path, const emb_manifest *manifest)
{
    emb_session *session = &run->session;
    run->lost_numbers = calloc(manifest->count + 1, sizeof *run->lost_numbers);
    if (!run->lost_numbers)
        return emb_fail(&session->error, EMB_OOM, "no memory for %zu tables", manifest->count);
    for (size_t i = 0; i < manifest->count; i++) {
        const emb_manifest_table *entry = &manifest->tables[i];
        emb_status status = emb_snapshot_install(path, manifest, i, session, (emb_progress){0});
        if (status == EMB_OOM)
            return status;
        if (status == EMB_OK)
            continue;
        printf("lost the table %s: %s\n",
               EMB_QUOTE(emb_bytes_of(emb_outline_field(&entry->outline, "name"))),
               session->error.message);
        run->lost_numbers[run->lost_count++] = emb_manifest_table_number(entry);
    }
    return EMB_OK;
}

static emb_status read_snapshot(rescue *run, const char *path)
{
    emb_manifest manifest;
    emb_status status = emb_manifest_read_either(path, &manifest, &run->session.error);
    if (status == EMB_OK)
        status = install_tables(run, path, &manifest);
    emb_manifest_free(&manifest);
    return status;
}

/* A swap goes by names, so the tables that are lost are those that are not there. */
static emb_status swap_the_rest(emb_session *session, emb_record swap)
{
    emb_bytes pairs = swap.parts[EMB_PART_NAME];
    char *kept = emb_scratch_take(&session->scratch, pairs.size, 1, &session->error);
    if (!kept)
        return EMB_OOM;
    char *end = kept;
    while (pairs.size) {
        emb_bytes from = emb_swap_next_name(&pairs);
        emb_bytes to = emb_swap_next_name(&pairs);
        emb_table *table;
        if (emb_store_find(session, from, &table) != EMB_OK) {
            (void)emb_store_drop(session, to);
            continue;
        }
        emb_table_release(table);
        end = mempcpy(end, from.data, (size_t)(pairs.data - from.data));
    }
    swap.parts[EMB_PART_NAME] = (emb_bytes){kept, (size_t)(end - kept)};
    return emb_store_replay(session, &swap);
}

/* A table that a lost one replaced is dropped, and does not come back in its place. */
static emb_status replay_unless_lost(void *context, const emb_record *record, emb_error *error)
{
    (void)error;
    rescue *run = context;
    emb_scratch_reset(&run->session.scratch);
    if (record->kind == EMB_RECORD_SWAP && run->lost_count)
        return swap_the_rest(&run->session, *record);
    for (size_t i = 0; i < run->lost_count; i++) {
        if (record->table != run->lost_numbers[i])
            continue;
        if (record->kind == EMB_RECORD_RENAME)
            (void)emb_store_drop(&run->session, record->parts[EMB_PART_NAME]);
        return EMB_OK;
    }
    return emb_store_replay(&run->session, record);
}

static emb_status replay(void *context, const emb_record *record, emb_error *error)
{
    return emb_record_each(record, replay_unless_lost, context, error);
}

static emb_status read_what_is_good(rescue *run, const char *dir)
{
    emb_error *error = &run->session.error;
    emb_folder folder;
    EMB_TRY(emb_folder_list(dir, &folder, error));
    if (folder.is_new)
        return emb_fail(error, EMB_ERR, "%s: holds no snapshot or log", dir);
    if (folder.snapshot)
        EMB_TRY(read_snapshot(run, emb_folder_snapshot_path(dir, folder.snapshot).text));
    emb_chain_end end;
    emb_status status = emb_folder_read_logs(
        &folder, (emb_log_visitor){.visit = replay, .context = run}, &end, error);
    if (status == EMB_OOM)
        return status;
    if (status != EMB_OK)
        printf("lost all writes after the first %" PRIu64 " of the log: %s\n", end.records,
               error->message);
    else if (end.was_cut)
        puts(emb_folder_describe_cut(&folder, end).message);
    return EMB_OK;
}

static emb_status write_folder(emb_session *session, const char *dir)
{
    enum { NUMBER = 1 };
    emb_snapshot *snapshot;
    uint64_t bytes;
    /* The log comes first: alone it stops a server, which an empty folder would not. */
    EMB_TRY(emb_log_create(emb_folder_log_path(dir, NUMBER).text, NUMBER, &session->error));
    EMB_TRY(
        emb_snapshot_begin(emb_folder_snapshot_path(dir, NUMBER).text, &snapshot, &session->error));
    emb_store_exclude(session);
    emb_status status = emb_snapshot_cut(snapshot, session, NULL, 0);
    emb_store_admit(session);
    if (status == EMB_OK)
        status = emb_snapshot_finish(snapshot, session, &bytes);
    emb_snapshot_end(snapshot);
    if (status == EMB_OK)
        printf("saved %zu tables in %s\n", emb_store_count(session), dir);
    return status;
}

static emb_status copy(rescue *run, const char *from, const char *to)
{
    emb_error *error = &run->session.error;
    if (emb_path_exists(to))
        return emb_fail(error, EMB_ERR, "%s: exists already; expected the name of a new folder",
                        to);
    EMB_TRY(read_what_is_good(run, from));
    emb_file lock;
    EMB_TRY(emb_folder_lock(to, &lock, error));
    emb_status status = write_folder(&run->session, to);
    emb_file_close(&lock);
    return status;
}

static emb_status salvage(char **operands, emb_error *error)
{
    rescue run = {.session.store = emb_private_store_new()};
    if (!run.session.store)
        return emb_fail(error, EMB_OOM, "no memory for a store");
    emb_status status = copy(&run, operands[0], operands[1]);
    *error = run.session.error;
    free(run.lost_numbers);
    emb_scratch_release(&run.session.scratch);
    emb_store_free(run.session.store);
    return status;
}

const emb_subcommand emb_cli_salvage = {
    .name = "salvage",
    .operands = "DIR NEW-DIR",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Copy what is good in a damaged data folder to a new one.",
    .details = "It keeps each table whose file is whole, and the log up to its first damage, and\n"
               "says what is lost. DIR is only read. It needs as much memory as the server does.\n",
    .run = salvage,
};
