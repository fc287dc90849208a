#include "persist/checkpoint.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "persist/snapshot.h"
#include "store/staging.h"
#include "store/swap.h"

/* Where a checkpoint is before it has its name, and after it has lost it. No name has a '+'. */
#define LIMBO "+pending"

static emb_path path_in(const char *dir, emb_bytes name)
{
    return emb_path_of("%s/checkpoints/%.*s", dir, (int)name.size, name.data);
}

static emb_path folder_of(const char *dir)
{
    return emb_path_of("%s/checkpoints", dir);
}

static emb_path limbo_of(const char *dir)
{
    return path_in(dir, emb_bytes_of(LIMBO));
}

static bool is_name(emb_bytes name)
{
    for (size_t i = 0; i < name.size; i++) {
        char letter = name.data[i];
        if (!isalnum((unsigned char)letter) && letter != '.' && letter != '_' && letter != '-')
            return false;
    }
    return name.size > 0 && name.size <= NAME_MAX && !emb_bytes_is(name, ".") &&
           !emb_bytes_is(name, "..");
}

static emb_status check_name(emb_bytes name, emb_error *error)
{
    if (is_name(name))
        return EMB_OK;
    return emb_fail(error, EMB_ERR,
                    "expected a name of 1 to %d letters, digits, '.', '_' and '-', other than '.' "
                    "and '..', got %s",
                    NAME_MAX, EMB_QUOTE(name));
}

static emb_status check_exists(const char *dir, emb_bytes name, emb_error *error)
{
    EMB_TRY(check_name(name, error));
    if (!emb_path_exists(path_in(dir, name).text))
        return emb_fail(error, EMB_ERR, "no checkpoint is named %s", EMB_QUOTE(name));
    return EMB_OK;
}

/* Makes the folder if need be, and has the turn until `fd` is closed. */
static emb_status take_turn(const char *dir, int *fd, emb_error *error)
{
    emb_path folder = folder_of(dir);
    if (mkdir(folder.text, S_IRWXU) != 0 && errno != EEXIST)
        return emb_fail_errno(error, folder.text, "create the folder");
    *fd = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return emb_fail_errno(error, folder.text, "open");
    if (TEMP_FAILURE_RETRY(flock(*fd, LOCK_EX)) == 0)
        return EMB_OK;
    emb_status status = emb_fail_errno(error, folder.text, "lock");
    close(*fd);
    return status;
}

void emb_checkpoint_tidy(const char *dir)
{
    emb_error ignored;
    (void)emb_path_remove(limbo_of(dir).text, &ignored);
    (void)emb_path_remove(path_in(dir, emb_bytes_of(LIMBO EMB_UNFINISHED)).text, &ignored);
}

/* With writers excluded, so no table can go or change its name. */
static emb_status cut(emb_snapshot *snapshot, emb_session *session, const emb_bytes *names,
                      size_t count)
{
    emb_summary *all;
    size_t all_count;
    EMB_TRY(emb_store_survey(session, &all, &all_count));
    emb_table **tables =
        emb_scratch_take(&session->scratch, all_count + 1, sizeof(emb_table *), &session->error);
    if (!tables)
        return EMB_OOM;
    size_t chosen = 0;
    for (size_t i = 0; i < (count ? count : all_count); i++) {
        emb_bytes name = count ? names[i] : emb_bytes_of(all[i].name);
        if (emb_name_is_staged(name) || emb_bytes_is(name, EMB_PREDICTOR_TABLE))
            return emb_fail(&session->error, EMB_ERR, "the name %s is reserved", EMB_QUOTE(name));
        EMB_TRY(emb_store_find(session, name, &tables[chosen]));
        emb_table_release(tables[chosen]);
        size_t first = count ? 0 : chosen;
        while (tables[first] != tables[chosen])
            first++;
        chosen += first == chosen;
    }
    return emb_snapshot_cut(snapshot, session, tables, chosen);
}

static emb_status save(const char *dir, emb_session *session, emb_bytes name,
                       const emb_bytes *tables, size_t count)
{
    emb_error *error = &session->error;
    emb_path path = path_in(dir, name);
    emb_snapshot *snapshot;
    uint64_t bytes;
    if (emb_path_exists(path.text))
        return emb_fail(error, EMB_ERR, "a checkpoint named %s exists; drop it first",
                        EMB_QUOTE(name));
    EMB_TRY(emb_path_sync(dir, error));
    EMB_TRY(emb_snapshot_begin(limbo_of(dir).text, &snapshot, error));
    emb_store_exclude(session);
    emb_status status = cut(snapshot, session, tables, count);
    emb_store_admit(session);
    if (status == EMB_OK)
        status = emb_snapshot_finish(snapshot, session, &bytes);
    emb_snapshot_end(snapshot);
    EMB_TRY(status);
    status = emb_path_publish(limbo_of(dir).text, path.text, error);
    if (status != EMB_OK)
        (void)rename(path.text, limbo_of(dir).text);
    return status;
}

emb_status emb_checkpoint_save(const char *dir, emb_session *session, emb_bytes name,
                               const emb_bytes *tables, size_t count)
{
    int turn;
    EMB_TRY(check_name(name, &session->error));
    EMB_TRY(take_turn(dir, &turn, &session->error));
    emb_checkpoint_tidy(dir);
    emb_status status = save(dir, session, name, tables, count);
    emb_checkpoint_tidy(dir);
    close(turn);
    return status;
}

/* The sink that fills a staged table. */
typedef struct stager {
    emb_row_sink sink;
    emb_session *session;
    emb_bytes name;
    emb_table *table;
} stager;

static emb_status stage_outline(emb_row_sink *sink, const emb_head *head)
{
    stager *self = (stager *)sink;
    emb_session *session = self->session;
    size_t bytes = emb_outline_encode(head->image, NULL);
    char *encoded = emb_scratch_take(&session->scratch, bytes, 1, &session->error);
    if (!encoded)
        return EMB_OOM;
    emb_outline_encode(head->image, encoded);
    EMB_TRY(emb_store_adopt(session, self->name, (emb_bytes){encoded, bytes}));
    return emb_store_find(session, self->name, &self->table);
}

static emb_status stage_rows(emb_row_sink *sink, const emb_piece *piece)
{
    stager *self = (stager *)sink;
    emb_scratch_reset(&self->session->scratch);
    return emb_restore_rows(self->session, self->table, piece);
}

static emb_bytes name_of(const emb_manifest_table *entry)
{
    return emb_bytes_of(emb_outline_field(&entry->outline, "name"));
}

/* Stands for every byte of the table's file. */
static uint64_t origin_of(const emb_manifest_table *entry)
{
    uint64_t sum = entry->header_hash;
    for (size_t i = 0; i < entry->outline.column_count; i++)
        sum = 3 * sum + entry->column_hashes[i];
    for (size_t i = 0; i < entry->outline.extra_count; i++)
        sum = 3 * sum + entry->extra_hashes[i];
    return sum;
}

static bool is_as_restored(const emb_manifest *manifest, emb_session *session)
{
    bool is_same = true;
    for (size_t i = 0; i < manifest->count && is_same; i++) {
        emb_table *table;
        if (emb_store_find(session, name_of(&manifest->tables[i]), &table) != EMB_OK)
            return false;
        is_same = emb_table_is_as_restored(session, table, origin_of(&manifest->tables[i]));
        emb_table_release(table);
    }
    return is_same;
}

static emb_status stage_and_swap(const char *path, const emb_manifest *manifest, uint64_t token,
                                 emb_session *session, emb_scratch *memory)
{
    emb_error *error = &session->error;
    emb_bytes *names = emb_scratch_take(memory, 2 * manifest->count, sizeof *names, error);
    emb_staged_name *staged = emb_scratch_take(memory, manifest->count, sizeof *staged, error);
    if (!names || !staged)
        return EMB_OOM;
    for (size_t i = 0; i < manifest->count; i++) {
        staged[i] = emb_staged_name_of(token, i + 1);
        names[2 * i] = emb_bytes_of(staged[i].text);
        names[2 * i + 1] = name_of(&manifest->tables[i]);
        stager self = {{stage_outline, stage_rows}, session, names[2 * i], NULL};
        emb_status status =
            emb_snapshot_stream(path, manifest, i, &self.sink, (emb_progress){0}, error);
        if (status == EMB_OK)
            emb_table_set_origin(session, self.table, origin_of(&manifest->tables[i]));
        emb_table_release(self.table);
        EMB_TRY(status);
    }
    return emb_store_swap(session, names, 2 * manifest->count);
}

static emb_status restore(const char *path, emb_session *session, bool if_changed)
{
    emb_manifest manifest;
    emb_scratch memory = {0};
    uint64_t token;
    EMB_TRY(emb_staged_token(&token, &session->error));
    emb_status status = emb_manifest_read(path, &manifest, &session->error);
    if (status == EMB_OK && !(if_changed && is_as_restored(&manifest, session)))
        status = stage_and_swap(path, &manifest, token, session, &memory);
    emb_error cause = session->error;
    emb_staged_drop(session, emb_staged_name_of(token, 0).text);
    session->error = cause;
    emb_scratch_release(&memory);
    emb_manifest_free(&manifest);
    return status;
}

emb_status emb_checkpoint_restore(const char *dir, emb_session *session, emb_bytes name,
                                  bool if_changed)
{
    int turn;
    EMB_TRY(take_turn(dir, &turn, &session->error));
    emb_status status = check_exists(dir, name, &session->error);
    if (status == EMB_OK)
        status = restore(path_in(dir, name).text, session, if_changed);
    close(turn);
    return status;
}

emb_status emb_checkpoint_drop(const char *dir, emb_bytes name, bool *existed, emb_error *error)
{
    int turn;
    EMB_TRY(check_name(name, error));
    EMB_TRY(take_turn(dir, &turn, error));
    emb_checkpoint_tidy(dir);
    emb_path path = path_in(dir, name);
    *existed = emb_path_exists(path.text);
    /* Renamed first, so that a crash leaves no half of one under its name. */
    emb_status status = *existed ? emb_path_publish(path.text, limbo_of(dir).text, error) : EMB_OK;
    if (status == EMB_OK)
        status = emb_path_remove(limbo_of(dir).text, error);
    close(turn);
    return status;
}

static int is_checkpoint(const struct dirent *entry)
{
    return is_name(emb_bytes_of(entry->d_name));
}

emb_status emb_checkpoint_list(const char *dir, emb_session *session, emb_bytes **names,
                               size_t *count)
{
    struct dirent **entries = NULL;
    int found = scandir(folder_of(dir).text, &entries, is_checkpoint, alphasort);
    if (found < 0 && errno != ENOENT)
        return emb_fail_errno(&session->error, folder_of(dir).text, "list the folder");
    *count = (size_t)EMB_MAX(found, 0);
    *names =
        emb_scratch_take(&session->scratch, *count, sizeof **names + NAME_MAX, &session->error);
    for (size_t i = 0; i < *count; i++) {
        emb_bytes name = emb_bytes_of(entries[i]->d_name);
        if (*names) {
            char *text = (char *)(*names + *count) + i * NAME_MAX;
            (*names)[i] = (emb_bytes){memcpy(text, name.data, name.size), name.size};
        }
        free(entries[i]);
    }
    free(entries);
    return *names ? EMB_OK : EMB_OOM;
}

emb_status emb_checkpoint_read(const char *dir, emb_session *session, emb_bytes name, int64_t index,
                               uint64_t offset, emb_bytes *data)
{
    emb_error *error = &session->error;
    emb_file file;
    EMB_TRY(check_exists(dir, name, error));
    emb_path folder = path_in(dir, name);
    emb_path path = index < 0 ? emb_path_of("%s/" EMB_MANIFEST_NAME, folder.text)
                              : emb_manifest_table_path(folder.text, (size_t)index);
    EMB_TRY(emb_file_open(&file, path.text, O_RDONLY, error));
    size_t bytes = offset < file.bytes ? EMB_MIN(file.bytes - offset, EMB_MIB) : 0;
    char *memory = emb_scratch_take(&session->scratch, bytes, 1, error);
    emb_status status = memory ? emb_file_read(&file, offset, memory, bytes, error) : EMB_OOM;
    emb_file_close(&file);
    *data = (emb_bytes){memory, bytes};
    return status;
}
