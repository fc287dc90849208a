/* Staged tables: tables under construction, which nobody sees until they are renamed.
 *
 * They are ordinary tables with names of a reserved form, so their writes are journalled and saved
 * like any others. They are not listed, and they do not outlive whoever is filling them: the front
 * end drops a client's when it leaves, and all of them after a restart. */
#ifndef EMB_STORE_STAGING_H
#define EMB_STORE_STAGING_H

#include "store/image.h"

#define EMB_STAGED_PREFIX "embstore:staged:"

static inline bool emb_name_is_staged(emb_bytes name)
{
    size_t size = strlen(EMB_STAGED_PREFIX);
    return name.size >= size && memcmp(name.data, EMB_STAGED_PREFIX, size) == 0;
}

/* Whether the table is the server's own business, and none of the user's. */
static inline bool emb_name_is_unlisted(const char *name)
{
    return emb_name_is_staged(emb_bytes_of(name)) || strcmp(name, EMB_PREDICTOR_TABLE) == 0;
}

typedef struct emb_staged_name {
    char text[64];
} emb_staged_name;

/* A builder's tables are named for its random token, and numbered from 1. With a `number` of 0,
 * this gives the prefix that they share. */
emb_status emb_staged_token(uint64_t *token, emb_error *error);
emb_staged_name emb_staged_name_of(uint64_t token, uint64_t number);

/* Drops the staged tables whose names begin with `prefix`, even if the journal has failed. */
void emb_staged_drop(emb_session *session, const char *prefix);

/* Makes an empty table called `name` from an encoded outline, and journals that. */
emb_status emb_store_adopt(emb_session *session, emb_bytes name, emb_bytes outline);

/* As emb_restore_rows, for columns of any size. */
emb_status emb_staged_add(emb_session *session, emb_table *table, const emb_bytes *columns,
                          size_t count);

/* Sets all the rows of `staged` in the table called `name`, as one write. `staged` is dropped
 * beforehand, so it is gone too if the table fits but refuses the write. */
emb_status emb_staged_apply(emb_session *session, emb_bytes staged, emb_bytes name);

#endif
