/* How a table lies in memory. One writer changes it; any number of readers, in any process, read it
 * with no lock, by copying and then checking that nothing changed meanwhile.
 *
 * Everything refers by offset into a region, and holds no secret. A reader cannot announce itself,
 * so all but the descriptor may be freed or reused under it. Two counters tell it so. Each is odd
 * while a change is under way:
 *   - the descriptor's `generation` covers the shape: where the index and the slabs are;
 *   - a bucket's `version` covers its slots, and the rows that they name. When one wraps around,
 *     the generation moves too. */
#ifndef EMB_VIEW_LAYOUT_H
#define EMB_VIEW_LAYOUT_H

#include <pthread.h>
#include <stdatomic.h>

#include "tensor/init.h"

/* Raised with any change to this file. A client with another number uses the socket. */
#define EMB_LAYOUT_VERSION 1

#define EMB_NO_ROW UINT32_MAX

/* The name of the table that holds the predictors. It is not printable, and is left out of lists.
 */
#define EMB_PREDICTOR_TABLE "\037predictors"

enum {
    EMB_BUCKET_SLOTS = 10,
    EMB_SEGMENT_SHIFT = 15,
    EMB_SEGMENT_BUCKETS = 1 << EMB_SEGMENT_SHIFT, /* one huge page */
    EMB_HUGE_PAGE_BYTES = 2 << 20
};

/* The addresses that offsets refer to. Offset 0 is never handed out. */
typedef struct emb_region {
    uintptr_t base;
    uint64_t bytes;
} emb_region;

/* At offset 0 of a shared region. */
typedef struct emb_region_header {
    /* Robust, and held by the server for life: the kernel marks it when the server dies. */
    pthread_mutex_t alive;
} emb_region_header;

/* One cache line of the index. An id that finds its home bucket full goes to the next with room,
 * within the segment. */
typedef struct emb_bucket {
    uint16_t tags[EMB_BUCKET_SLOTS]; /* 16 bits of the id's hash; 0 for an empty slot */
    uint16_t overflow;               /* how many ids went past; deleting them counts it down */
    _Atomic uint16_t version;
    uint32_t rows[EMB_BUCKET_SLOTS];
} emb_bucket;

_Static_assert(sizeof(emb_bucket) == 64, "a bucket is a cache line");

/* An array of buckets, in segments. Either there is one segment, or all of them are full-sized. */
typedef struct emb_index_shape {
    uint64_t segments; /* the offset of their offsets */
    uint64_t bucket_count;
} emb_index_shape;

typedef struct emb_shape {
    emb_row_recipe recipe;
    uint64_t hash_seed;

    /* The index grows by moving to a larger one, a segment at a time. The ids of the first
     * `moved_segments` segments of `index` are in `next_index`. */
    emb_index_shape index;
    emb_index_shape next_index;
    uint64_t moved_segments;

    /* A row is its id, its values, then whatever else the store keeps with it. Rows are numbered
     * through the slabs, and keep their number for life. */
    uint64_t slabs; /* the offset of their offsets */
    uint64_t slab_count;
    uint64_t slab_rows;
    uint64_t slab_reciprocal; /* 2^64 / slab_rows, rounded up */
    uint64_t stride_bytes;
} emb_shape;

/* What a lookup that creates rows has to do about its missing ids. */
typedef enum emb_creation {
    EMB_CREATE_MISSING,  /* store them */
    EMB_CREATE_EVICTING, /* name all its ids, lest the ones that it found make way for the others */
    EMB_CREATE_NOTHING   /* only pushes admit new rows */
} emb_creation;

/* Never freed, only reused, and its counters never go back. */
typedef struct emb_descriptor {
    _Atomic uint64_t generation;
    uint64_t binding; /* changes when the table loses its name, to a drop or a rename */
    emb_shape shape;
    _Atomic emb_creation creation;
} emb_descriptor;

static inline void *emb_region_at(emb_region region, uint64_t offset)
{
    return (void *)(region.base + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* Maps a shared region where huge pages line up; munmap undoes it. False with errno set. */
bool emb_region_map(int fd, uint64_t bytes, bool writable, emb_region *region);

/* Whether the server that made this shared region still runs. Makes no system call. */
bool emb_region_is_alive(emb_region region);

#endif
