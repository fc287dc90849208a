/* One `load` setting: a file in any format, read as `embstore import` reads it. */
#ifndef EMB_PERSIST_LOAD_FILE_H
#define EMB_PERSIST_LOAD_FILE_H

#include "persist/common.h"
#include "persist/persist.h"

/* Reads only as far as the first row. */
emb_status emb_load_file_check(const emb_load *load, emb_error *error);

/* Gives a hash of the rows, and a draft that holds them unless `draft` is NULL. The caller releases
 * the draft after an error too. `progress` hears of `bytes` in all. */
emb_status emb_load_file(const emb_persist_config *config, const emb_load *load,
                         emb_session *session, emb_progress progress, uint64_t bytes,
                         uint64_t *hash, emb_table **draft);

#endif
