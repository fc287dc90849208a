/* A snapshot: a folder with a safetensors file for each table, and a manifest.
 *
 * This module writes one where it is told and reads one from anywhere. It knows nothing of data
 * folders and logs, nor what a table's fields and tensors mean. */
#ifndef EMB_PERSIST_SNAPSHOT_H
#define EMB_PERSIST_SNAPSHOT_H

#include "formats/sink.h"
#include "persist/manifest.h"

/* Ends the name of a file or folder until it is whole. */
#define EMB_UNFINISHED ".tmp"

typedef struct emb_snapshot emb_snapshot;

/* Makes an unfinished folder beside `path`, in place of any that a crash left. */
emb_status emb_snapshot_begin(const char *path, emb_snapshot **snapshot, emb_error *error);

/* Fixes the point in time. Call it once, with writers excluded; it does not touch the disk. With
 * NULL for `tables` it takes them all. */
emb_status emb_snapshot_cut(emb_snapshot *snapshot, emb_session *session, emb_table *const *tables,
                            size_t count);

/* In place of a cut: adds a table that is elsewhere, whose rows emb_snapshot_put then gives. What
 * the outline refers to must last until the snapshot is finished. */
emb_status emb_snapshot_add(emb_snapshot *snapshot, const emb_outline *outline, emb_error *error);
emb_status emb_snapshot_put(emb_snapshot *snapshot, const emb_piece *piece, emb_error *error);

/* Writes the rows while writers go on, then makes the folder durable under its path, where there
 * must be none. Even after an error, a folder under that path is whole. */
emb_status emb_snapshot_finish(emb_snapshot *snapshot, emb_session *session, uint64_t *bytes);

/* Frees the snapshot, and removes its folder if that is unfinished. */
void emb_snapshot_end(emb_snapshot *snapshot);

/* Checks every byte of a table's file against the manifest. The error names the file. */
emb_status emb_snapshot_verify(const char *folder, const emb_manifest *manifest, size_t index,
                               emb_error *error);

/* The same, while handing the table to a sink, which must leave its errors in `error`. Damage may
 * show only after the last row. */
emb_status emb_snapshot_stream(const char *folder, const emb_manifest *manifest, size_t index,
                               emb_row_sink *sink, emb_progress progress, emb_error *error);

/* The same, while making a draft of the table, as emb_restore_begin does. Resets the scratch. */
emb_status emb_snapshot_restore(const char *folder, const emb_manifest *manifest, size_t index,
                                emb_session *session, bool renumber, emb_progress progress,
                                emb_table **draft);

/* The same, and publishes the table under the name and the number that it had. */
emb_status emb_snapshot_install(const char *folder, const emb_manifest *manifest, size_t index,
                                emb_session *session, emb_progress progress);

#endif
