/* For ADMIT: how often each id that has no row has occurred in pushes. Under the table's lock.
 *
 * The counters grow with the ids that are waiting, up to a bound. Past it, a new id takes another's
 * place, and that one starts again from 0: an id may be admitted late, but never early. All of this
 * depends only on the pushes. */
#ifndef EMB_STORE_ADMISSION_H
#define EMB_STORE_ADMISSION_H

#include "store/image.h"

enum {
    EMB_MAX_ADMIT = UINT16_MAX,
    EMB_ADMISSION_WAYS = 8,
    EMB_MOST_ADMISSION_SETS = 1 << 19 /* 32 MiB */
};

/* A counter is 48 bits of its id's hash over a count of 16, or 0. It lies in one of two sets. The
 * hash is the one that picks a cluster's partition, so counters can be shared out as rows are. */
typedef struct emb_admission {
    uint64_t (*sets)[EMB_ADMISSION_WAYS];
    size_t set_count; /* 0 or a power of two */
    size_t used;
} emb_admission;

/* Gives each id's key, which names its counter. */
void emb_admission_keys(emb_ids ids, uint64_t *keys);

/* How often the id of keys[i] has occurred. Call it in order, as it prefetches for the rest. */
uint32_t emb_admission_count(const emb_table *table, const uint64_t *keys, size_t i, size_t count);

/* If `extra` more ids call for it, makes a larger copy in `grown`, to be adopted or freed. */
emb_status emb_admission_grow(emb_table *table, size_t extra, emb_admission *grown,
                              emb_error *error);
void emb_admission_adopt(emb_table *table, emb_admission *grown);

/* A count of 0 frees the counter. */
void emb_admission_set(emb_table *table, uint64_t key, uint32_t count);

/* Lays out the counters of distinct ids as an image has them. Needs no table and no lock. */
emb_status emb_admission_arrange(const uint64_t *counters, size_t count, emb_scratch *memory,
                                 emb_tensor *saved, emb_error *error);

/* Takes the counters back from an image. */
emb_status emb_admission_restore(emb_table *table, const emb_tensor *saved, emb_error *error);

void emb_admission_free(emb_table *table, emb_admission *admission);

#endif
