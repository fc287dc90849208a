/* The `load` and `load-snapshot` settings: tables read from files outside the data folder.
 *
 * A table remembers its source by a hash of the content, so the same file under another path is the
 * same source, and another file under the same path is not. */
#ifndef EMB_PERSIST_LOAD_H
#define EMB_PERSIST_LOAD_H

#include "persist/common.h"
#include "persist/persist.h"

/* Checks the header of every load's file, so that a mistake shows before any long reading, and
 * says how many bytes they hold. */
emb_status emb_loads_measure(const emb_persist_config *config, uint64_t *bytes, emb_error *error);

/* Sets `changed` if it published any table, which only a snapshot then makes safe. */
emb_status emb_loads_run(const emb_persist_config *config, emb_session *session,
                         emb_progress progress, bool *changed);

#endif
