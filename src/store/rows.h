/* A table's row slots: the slabs that hold them, and which are in use. Under the table's lock. */
#ifndef EMB_STORE_ROWS_H
#define EMB_STORE_ROWS_H

#include "store/store.h"

typedef struct emb_rows {
    uint64_t count;
    uint64_t high_water; /* slots from here on have never been used */
    uint32_t first_free; /* a chain through the id fields of the freed slots */
    size_t slab_bytes;
    size_t listed_slabs; /* room in the list of slabs */
    uint64_t *live;      /* a bit for each slot */
    size_t live_words;
    uint64_t write_count; /* of writes planned: while it stands, so do the rows */
} emb_rows;

/* Makes sure that emb_rows_take can be called `extra` times. Rows may move. */
emb_status emb_rows_reserve(emb_table *table, size_t extra, emb_error *error);

/* Hands back the slabs that were reserved and not used. */
void emb_rows_trim(emb_table *table);

uint32_t emb_rows_take(emb_table *table);
void emb_rows_give(emb_table *table, uint32_t number);
void emb_rows_free(emb_table *table);

static inline size_t emb_bit_words(uint64_t bits)
{
    return (bits + 63) / 64;
}

static inline bool emb_bit_is_set(const uint64_t *words, uint64_t bit)
{
    return words[bit / 64] >> (bit % 64) & 1;
}

static inline void emb_bit_flip(uint64_t *words, uint64_t bit)
{
    words[bit / 64] ^= UINT64_C(1) << (bit % 64);
}

/* The first set bit from `bit` on, or `end`. No bit from `end` on may be set. */
static inline uint64_t emb_bit_next(const uint64_t *words, uint64_t bit, uint64_t end)
{
    for (; bit < end; bit = (bit | 63) + 1) {
        uint64_t rest = words[bit / 64] >> (bit % 64);
        if (rest)
            return bit + (uint64_t)__builtin_ctzll(rest);
    }
    return end;
}

#endif
