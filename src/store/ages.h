/* When each row was last written and how often, for EVICT and TTL, and which row is first in line
 * by either. Under the table's lock. A table that has neither option keeps nothing here.
 *
 * The order is exact, and ties go to the lower id, so it depends on the writes alone: not on row
 * numbers, nor on when snapshots were taken. */
#ifndef EMB_STORE_AGES_H
#define EMB_STORE_AGES_H

#include "store/store.h"

enum { EMB_TALLY_PAGE_ROWS = 4096, EMB_MOST_RANKS = 12 };

/* Later than any clock gets, and far from overflow. */
#define EMB_END_OF_TIME_NS (INT64_C(1) << 62)

/* An int64 for each row slot, in pages, so that growing copies none. */
typedef struct emb_tally {
    int64_t **pages;
    size_t page_count;
    size_t page_room;
} emb_tally;

static inline int64_t *emb_tally_at(const emb_tally *tally, uint32_t number)
{
    return &tally->pages[number / EMB_TALLY_PAGE_ROWS][number % EMB_TALLY_PAGE_ROWS];
}

typedef enum emb_order {
    EMB_BY_AGE, /* the one written longest ago comes first */
    EMB_BY_USE, /* the one written least often, and then by age */
    EMB_ORDER_COUNT
} emb_order;

/* A tournament among the row slots: a node names the first of all the rows beneath it. */
typedef struct emb_bracket {
    uint32_t *ranks[EMB_MOST_RANKS]; /* from the bottom; a node is a row number plus one, or 0 */
    size_t rank_count;
    size_t slots;
} emb_bracket;

typedef struct emb_ages {
    emb_tally stamps; /* the table's time; 0 for a free slot, and negated while set aside */
    emb_tally writes;
    emb_bracket brackets[EMB_ORDER_COUNT];
    size_t images; /* how many are reading the tallies, which must then stay */

    /* The table's time is how long it has been served, so it stands still between runs. */
    int64_t clock_ns;
    int64_t clock_read_us; /* by the system's clock; 0 until this process first asks */
    int64_t next_stamp;
} emb_ages;

static inline bool emb_keeps_stamps(const emb_limits *limits)
{
    return limits->ttl_s || limits->eviction != EMB_EVICT_NONE;
}

static inline bool emb_keeps_writes(const emb_limits *limits)
{
    return limits->eviction == EMB_EVICT_LFU;
}

/* The table's time, for a live write or an image. It is later than every stamp. */
int64_t emb_ages_now(emb_table *table);

/* Notes that all times before `time_ns` have been, here or in an earlier run. */
void emb_ages_pass(emb_table *table, int64_t time_ns);

/* Makes room for what `limits` need of the table's rows and `extra` more. */
emb_status emb_ages_reserve(emb_table *table, const emb_limits *limits, size_t extra,
                            emb_error *error);

/* Call it when the table's limits have changed from `before`, with room reserved. Rows that had no
 * age count as written once, at `time_ns`. This takes a pass over them. */
void emb_ages_adopt(emb_table *table, const emb_limits *before, int64_t time_ns);

/* Frees what `limits` do not need. */
void emb_ages_shed(emb_table *table, const emb_limits *limits);

/* The rest are for a table that keeps stamps. */

/* A stamp of 0 frees the slot. Otherwise the row must have its id. */
void emb_ages_set(emb_table *table, uint32_t number, int64_t stamp, int64_t writes);

/* Takes a row out of line, or puts it back. Returns false if it was so already. */
bool emb_ages_set_aside(emb_table *table, uint32_t number, bool aside);

/* The first row in line, or EMB_NO_ROW. The table's limits must use that order. */
uint32_t emb_ages_first(const emb_table *table, emb_order order);

#endif
