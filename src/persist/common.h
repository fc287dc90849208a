/* What snapshots, logs and loads have in common. docs/formats.md describes the bytes. */
#ifndef EMB_PERSIST_COMMON_H
#define EMB_PERSIST_COMMON_H

#include "base/error.h"
#include "base/hash.h"

enum { EMB_FORMAT = 1 };

/* Refuses any version but ours. */
emb_status emb_format_check(int64_t format, emb_error *error);

/* An XXH3 as 16 hexadecimal digits. */
typedef struct emb_checksum {
    char text[17];
} emb_checksum;

emb_checksum emb_checksum_of(uint64_t hash);

/* Hears of each run of bytes read. An error ends the reading. All zeros listens to nothing. */
typedef struct emb_progress {
    emb_status (*advance)(void *context, uint64_t bytes, emb_error *error);
    void *context;
} emb_progress;

static inline emb_status emb_progress_add(emb_progress progress, uint64_t bytes, emb_error *error)
{
    return progress.advance ? progress.advance(progress.context, bytes, error) : EMB_OK;
}

#endif
