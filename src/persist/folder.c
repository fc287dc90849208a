#include "persist/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "persist/snapshot.h"

#define SNAPSHOT_PREFIX "snapshot-"
#define LOG_PREFIX "log-"

emb_path emb_folder_snapshot_path(const char *dir, uint64_t number)
{
    return emb_path_of("%s/" SNAPSHOT_PREFIX "%" PRIu64, dir, number);
}

emb_path emb_folder_log_path(const char *dir, uint64_t number)
{
    return emb_path_of("%s/" LOG_PREFIX "%" PRIu64, dir, number);
}

emb_status emb_folder_lock(const char *dir, emb_file *lock, emb_error *error)
{
    if (mkdir(dir, S_IRWXU) == 0)
        EMB_TRY(emb_path_sync_name(dir, error));
    else if (errno != EEXIST)
        return emb_fail_errno(error, dir, "create the folder");
    EMB_TRY(emb_file_open(lock, emb_path_of("%s/lock", dir).text, O_RDWR | O_CREAT, error));
    if (flock(lock->fd, LOCK_EX | LOCK_NB) == 0)
        return EMB_OK;
    emb_status status = errno == EWOULDBLOCK
                            ? emb_fail(error, EMB_IO, "%s: locked: another server is using it", dir)
                            : emb_fail_errno(error, lock->path, "lock");
    emb_file_close(lock);
    return status;
}

/* One of our own files. */
typedef struct entry {
    emb_path path;
    bool is_log;
    bool is_unfinished;
    uint64_t number;
} entry;

/* Accepts only names spelled exactly as we spell them, so that nobody's backup is ever deleted. */
static bool parse_name(const char *dir, const char *name, entry *found)
{
    const char *dash = strchr(name, '-');
    if (!dash)
        return false;
    found->is_log = strncmp(name, LOG_PREFIX, strlen(LOG_PREFIX)) == 0;
    found->number = strtoull(dash + 1, NULL, 10);
    found->path = emb_path_of("%s/%s", dir, name);
    emb_path ours =
        (found->is_log ? emb_folder_log_path : emb_folder_snapshot_path)(dir, found->number);
    found->is_unfinished =
        strcmp(found->path.text, emb_path_of("%s" EMB_UNFINISHED, ours.text).text) == 0;
    return found->number <= INT64_MAX &&
           (found->is_unfinished || strcmp(found->path.text, ours.text) == 0);
}

typedef emb_status entry_visitor(void *context, const entry *found, emb_error *error);

static emb_status for_each_entry(const char *dir, entry_visitor *visit, void *context,
                                 emb_error *error)
{
    struct dirent **names;
    int count = scandir(dir, &names, NULL, NULL);
    if (count < 0)
        return emb_fail_errno(error, dir, "list the folder");
    emb_status status = EMB_OK;
    for (int i = 0; i < count; i++) {
        entry found;
        if (status == EMB_OK && parse_name(dir, names[i]->d_name, &found))
            status = visit(context, &found, error);
        free(names[i]);
    }
    free(names);
    return status;
}

static emb_status note_number(void *context, const entry *found, emb_error *error)
{
    (void)error;
    emb_folder *folder = context;
    uint64_t *highest = found->is_log ? &folder->last_log : &folder->snapshot;
    if (!found->is_unfinished) {
        *highest = EMB_MAX(*highest, found->number);
        folder->is_new = false;
    }
    return EMB_OK;
}

static emb_status note_size(void *context, const entry *found, emb_error *error)
{
    emb_folder *folder = context;
    if (!found->is_log || found->is_unfinished || found->number < folder->snapshot)
        return EMB_OK;
    struct stat facts;
    if (stat(found->path.text, &facts) != 0)
        return emb_fail_errno(error, found->path.text, "examine");
    folder->log_bytes += (uint64_t)facts.st_size;
    return EMB_OK;
}

emb_status emb_folder_list(const char *dir, emb_folder *folder, emb_error *error)
{
    *folder = (emb_folder){.dir = dir, .is_new = true};
    EMB_TRY(for_each_entry(dir, note_number, folder, error));
    return for_each_entry(dir, note_size, folder, error);
}

/* Logs are synced in order, so a crash can leave one unsealed only if no later one was synced. */
static emb_status check_later_logs(const emb_folder *folder, const emb_log_summary *last,
                                   emb_chain_end *end, emb_error *error)
{
    for (uint64_t number = end->number + 1; number <= folder->last_log; number++) {
        emb_path path = emb_folder_log_path(folder->dir, number);
        emb_log_summary later;
        EMB_TRY(emb_log_read(path.text, number, (emb_log_visitor){0}, &later, error));
        if (later.synced_bytes > sizeof(emb_log_header) || last->good_bytes < last->synced_bytes)
            return emb_fail(error, EMB_ERR,
                            "%s: damaged at byte %" PRIu64 ": it stops short, yet %s follows it",
                            emb_folder_log_path(folder->dir, end->number).text, end->good_bytes,
                            path.text);
        end->cut_bytes += later.file_bytes - later.good_bytes;
    }
    end->was_cut = end->cut_bytes > 0 || last->good_bytes < last->synced_bytes;
    return EMB_OK;
}

static emb_status check_first_log(const emb_folder *folder, emb_error *error)
{
    emb_path path = emb_folder_log_path(folder->dir, folder->snapshot);
    if (folder->last_log > folder->snapshot && !emb_path_exists(path.text))
        return emb_fail(error, EMB_ERR, "%s: missing, and so is %s, from which it could be rebuilt",
                        emb_folder_snapshot_path(folder->dir, folder->last_log).text, path.text);
    return EMB_OK;
}

emb_status emb_folder_read_logs(const emb_folder *folder, emb_log_visitor visitor,
                                emb_chain_end *end, emb_error *error)
{
    *end = (emb_chain_end){.number = folder->snapshot, .good_bytes = sizeof(emb_log_header)};
    if (folder->is_new)
        return EMB_OK;
    EMB_TRY(check_first_log(folder, error));
    for (;; end->number++) {
        emb_log_summary summary;
        emb_status status = emb_log_read(emb_folder_log_path(folder->dir, end->number).text,
                                         end->number, visitor, &summary, error);
        end->records += summary.records;
        EMB_TRY(status);
        end->good_bytes = summary.good_bytes;
        end->cut_bytes = summary.file_bytes - summary.good_bytes;
        if (!summary.sealed)
            return check_later_logs(folder, &summary, end, error);
    }
}

emb_error emb_folder_describe_cut(const emb_folder *folder, emb_chain_end end)
{
    emb_error note;
    emb_error_set(&note, EMB_OK,
                  "%s was cut short, as by a crash: it counts up to its last whole record, which "
                  "ends at byte %" PRIu64 ", and the %" PRIu64 " bytes after that do not",
                  emb_folder_log_path(folder->dir, end.number).text, end.good_bytes, end.cut_bytes);
    return note;
}

emb_status emb_folder_resume(const emb_folder *folder, emb_chain_end end, emb_log *log,
                             emb_error *error)
{
    const char *dir = folder->dir;
    emb_path path = emb_folder_log_path(dir, end.number);
    if (folder->is_new)
        EMB_TRY(emb_log_create(path.text, end.number, error));
    for (uint64_t number = folder->last_log; number > end.number; number--) {
        EMB_TRY(emb_path_remove(emb_folder_log_path(dir, number).text, error));
        EMB_TRY(emb_path_sync(dir, error));
    }
    /* A killed server can have left these in the kernel's cache only, and a rename too. */
    for (uint64_t number = folder->snapshot; number < end.number; number++)
        EMB_TRY(emb_path_sync(emb_folder_log_path(dir, number).text, error));
    EMB_TRY(emb_path_sync(dir, error));
    return emb_log_open(log, path.text, end.number, end.good_bytes, error);
}

typedef struct sweep {
    uint64_t snapshot;
    bool unfinished;
} sweep;

static emb_status remove_if_stale(void *context, const entry *found, emb_error *error)
{
    const sweep *rule = context;
    bool stale = found->number < rule->snapshot || (found->is_unfinished && rule->unfinished);
    return stale ? emb_path_remove(found->path.text, error) : EMB_OK;
}

emb_status emb_folder_sweep(const char *dir, uint64_t snapshot, bool unfinished, emb_error *error)
{
    return for_each_entry(dir, remove_if_stale, &(sweep){snapshot, unfinished}, error);
}
