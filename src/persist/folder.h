/* The data folder: which snapshot and logs in it count, and what may be deleted.
 *
 * log-N holds what was written after the cut of snapshot-N. The data is the highest snapshot, then
 * its log and each later one. Before the first snapshot there is only log-0. */
#ifndef EMB_PERSIST_FOLDER_H
#define EMB_PERSIST_FOLDER_H

#include "persist/log.h"

emb_path emb_folder_snapshot_path(const char *dir, uint64_t number);
emb_path emb_folder_log_path(const char *dir, uint64_t number);

/* Makes the folder if need be, and keeps others from locking it until `lock` is closed. */
emb_status emb_folder_lock(const char *dir, emb_file *lock, emb_error *error);

typedef struct emb_folder {
    const char *dir;
    bool is_new;       /* it has neither a snapshot nor a log */
    uint64_t snapshot; /* 0 for none */
    uint64_t last_log;
    uint64_t log_bytes; /* of the logs that count */
} emb_folder;

emb_status emb_folder_list(const char *dir, emb_folder *folder, emb_error *error);

/* Where the logs' last whole record is. */
typedef struct emb_chain_end {
    uint64_t number;
    uint64_t good_bytes;
    uint64_t cut_bytes; /* after it, in that log and in later ones */
    bool was_cut;
    uint64_t records; /* before it, in all the logs */
} emb_chain_end;

/* Reads the logs that count. A missing log, or a gap between two, is an error. Changes nothing. */
emb_status emb_folder_read_logs(const emb_folder *folder, emb_log_visitor visitor,
                                emb_chain_end *end, emb_error *error);

/* Says in words where the logs were cut short. */
emb_error emb_folder_describe_cut(const emb_folder *folder, emb_chain_end end);

/* Makes what was read durable, drops what lay after it, and opens the last log for appending. A
 * crash at any point leaves a folder that reads the same. */
emb_status emb_folder_resume(const emb_folder *folder, emb_chain_end end, emb_log *log,
                             emb_error *error);

/* Deletes what the durable `snapshot` has replaced; and, if asked, all that is unfinished. */
emb_status emb_folder_sweep(const char *dir, uint64_t snapshot, bool unfinished, emb_error *error);

#endif
