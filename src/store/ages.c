#include "base/clock.h"
#include "store/table.h"

enum { FAN_SHIFT = 3, FAN = 1 << FAN_SHIFT, PAGE_BYTES = EMB_TALLY_PAGE_ROWS * sizeof(int64_t) };

int64_t emb_ages_now(emb_table *table)
{
    emb_ages *ages = &table->ages;
    int64_t now_us = emb_clock_us();
    if (ages->clock_read_us)
        ages->clock_ns += (now_us - ages->clock_read_us) * 1000;
    ages->clock_read_us = now_us;
    /* Replayed records can be hours ahead, and the clock must go on from there. */
    ages->clock_ns = EMB_MAX(ages->clock_ns, EMB_MAX(ages->next_stamp, 1));
    return ages->clock_ns;
}

void emb_ages_pass(emb_table *table, int64_t time_ns)
{
    table->ages.next_stamp = EMB_MAX(table->ages.next_stamp, time_ns);
}

static bool uses_order(const emb_limits *limits, emb_order order)
{
    return order == EMB_BY_USE ? emb_keeps_writes(limits)
                               : limits->ttl_s || limits->eviction == EMB_EVICT_LRU;
}

static emb_status grow_tally(emb_table *table, emb_tally *tally, size_t slots, emb_error *error)
{
    size_t wanted = emb_round_up(slots, EMB_TALLY_PAGE_ROWS) / EMB_TALLY_PAGE_ROWS;
    if (wanted > tally->page_room) {
        size_t room = EMB_MAX(wanted, 2 * tally->page_room);
        int64_t **pages = emb_table_take_heap(table, room * sizeof *pages, error);
        if (!pages)
            return EMB_OOM;
        for (size_t i = 0; i < tally->page_count; i++)
            pages[i] = tally->pages[i];
        emb_table_give_heap(table, tally->pages, tally->page_room * sizeof *pages);
        *tally = (emb_tally){pages, tally->page_count, room};
    }
    for (; tally->page_count < wanted; tally->page_count++)
        if (!(tally->pages[tally->page_count] = emb_table_take_heap(table, PAGE_BYTES, error)))
            return EMB_OOM;
    return EMB_OK;
}

static void free_tally(emb_table *table, emb_tally *tally)
{
    for (size_t i = 0; i < tally->page_count; i++)
        emb_table_give_heap(table, tally->pages[i], PAGE_BYTES);
    emb_table_give_heap(table, tally->pages, tally->page_room * sizeof *tally->pages);
    *tally = (emb_tally){0};
}

/* A rank is padded to whole families. */
static size_t rank_bytes(size_t slots, size_t rank)
{
    return EMB_MAX(slots >> FAN_SHIFT * (rank + 1), (size_t)FAN) * sizeof(uint32_t);
}

static void free_bracket(emb_table *table, emb_bracket *bracket)
{
    for (size_t rank = 0; rank < bracket->rank_count; rank++)
        emb_table_give_heap(table, bracket->ranks[rank], rank_bytes(bracket->slots, rank));
    *bracket = (emb_bracket){0};
}

static emb_status grow_bracket(emb_table *table, emb_bracket *bracket, size_t slots,
                               emb_error *error)
{
    if (slots <= bracket->slots)
        return EMB_OK;
    emb_bracket grown = {.slots = EMB_MAX(bracket->slots, (size_t)FAN)};
    while (grown.slots < slots)
        grown.slots *= 2;
    for (size_t rank = 0; grown.slots >> FAN_SHIFT * rank > 1; grown.rank_count = ++rank) {
        grown.ranks[rank] = emb_table_take_heap(table, rank_bytes(grown.slots, rank), error);
        if (!grown.ranks[rank]) {
            free_bracket(table, &grown);
            return EMB_OOM;
        }
        if (rank < bracket->rank_count)
            memcpy(grown.ranks[rank], bracket->ranks[rank], rank_bytes(bracket->slots, rank));
        else if (rank > 0)
            grown.ranks[rank][0] = grown.ranks[rank - 1][0];
    }
    free_bracket(table, bracket);
    *bracket = grown;
    return EMB_OK;
}

emb_status emb_ages_reserve(emb_table *table, const emb_limits *limits, size_t extra,
                            emb_error *error)
{
    emb_ages *ages = &table->ages;
    size_t slots = EMB_MAX(table->rows.high_water, table->rows.count + extra);
    if (emb_keeps_stamps(limits))
        EMB_TRY(grow_tally(table, &ages->stamps, slots, error));
    if (emb_keeps_writes(limits))
        EMB_TRY(grow_tally(table, &ages->writes, slots, error));
    for (emb_order order = 0; order < EMB_ORDER_COUNT; order++)
        if (uses_order(limits, order))
            EMB_TRY(grow_bracket(table, &ages->brackets[order], slots, error));
    return EMB_OK;
}

void emb_ages_shed(emb_table *table, const emb_limits *limits)
{
    emb_ages *ages = &table->ages;
    if (!emb_keeps_stamps(limits) && !ages->images)
        free_tally(table, &ages->stamps);
    if (!emb_keeps_writes(limits) && !ages->images)
        free_tally(table, &ages->writes);
    for (emb_order order = 0; order < EMB_ORDER_COUNT; order++)
        if (!uses_order(limits, order))
            free_bracket(table, &ages->brackets[order]);
}

/* A row in line, or with a `node` of 0, none. */
typedef struct entrant {
    unsigned __int128 key;
    uint32_t node;
} entrant;

static inline entrant entrant_of(const emb_ages *ages, emb_order order, uint32_t node)
{
    int64_t stamp = node ? *emb_tally_at(&ages->stamps, node - 1) : 0;
    if (stamp <= 0)
        return (entrant){~(unsigned __int128)0, 0};
    unsigned __int128 writes =
        order == EMB_BY_USE ? (uint64_t)*emb_tally_at(&ages->writes, node - 1) : 0;
    return (entrant){writes << 64 | (uint64_t)stamp, node};
}

static inline entrant earlier(const emb_table *table, entrant one, entrant other)
{
    /* A write gives each row a stamp of its own. Only those that were adopted together tie. */
    if (__builtin_expect(one.key == other.key && one.node, 0))
        return emb_row_id(emb_row_at(&table->lens, one.node - 1)) <
                       emb_row_id(emb_row_at(&table->lens, other.node - 1))
                   ? one
                   : other;
    return one.key < other.key ? one : other;
}

/* Plays again the matches that a change to one row can have turned. */
static inline __attribute__((always_inline)) void settle(emb_table *table, emb_order order,
                                                         uint32_t number)
{
    const emb_ages *ages = &table->ages;
    const emb_bracket *bracket = &ages->brackets[order];
    const entrant changed = entrant_of(ages, order, number + 1);
    size_t place = number;
    for (size_t rank = 0; rank < bracket->rank_count; rank++) {
        place /= FAN;
        uint32_t *winner = &bracket->ranks[rank][place];
        entrant first = changed;
        if (*winner == number + 1) {
            first = entrant_of(ages, order, 0);
            for (size_t child = place * FAN; child < (place + 1) * FAN; child++) {
                uint32_t node = rank ? bracket->ranks[rank - 1][child] : (uint32_t)child + 1;
                first = earlier(table, entrant_of(ages, order, node), first);
            }
        } else if (earlier(table, changed, entrant_of(ages, order, *winner)).node == *winner) {
            return;
        }
        *winner = first.node;
    }
}

static void settle_both(emb_table *table, uint32_t number)
{
    if (uses_order(&table->spec.limits, EMB_BY_AGE))
        settle(table, EMB_BY_AGE, number);
    if (uses_order(&table->spec.limits, EMB_BY_USE))
        settle(table, EMB_BY_USE, number);
}

void emb_ages_set(emb_table *table, uint32_t number, int64_t stamp, int64_t writes)
{
    *emb_tally_at(&table->ages.stamps, number) = stamp;
    if (emb_keeps_writes(&table->spec.limits))
        *emb_tally_at(&table->ages.writes, number) = writes;
    emb_ages_pass(table, stamp + 1);
    settle_both(table, number);
}

bool emb_ages_set_aside(emb_table *table, uint32_t number, bool aside)
{
    int64_t *stamp = emb_tally_at(&table->ages.stamps, number);
    if ((*stamp < 0) == aside)
        return false;
    *stamp = -*stamp;
    settle_both(table, number);
    return true;
}

uint32_t emb_ages_first(const emb_table *table, emb_order order)
{
    const emb_bracket *bracket = &table->ages.brackets[order];
    return bracket->rank_count ? bracket->ranks[bracket->rank_count - 1][0] - 1 : EMB_NO_ROW;
}

void emb_ages_adopt(emb_table *table, const emb_limits *before, int64_t time_ns)
{
    const emb_limits *limits = &table->spec.limits;
    emb_ages *ages = &table->ages;
    const uint64_t slots = table->rows.high_water;
    const bool begins_stamps = emb_keeps_stamps(limits) && !emb_keeps_stamps(before);
    const bool begins_writes = emb_keeps_writes(limits) && !emb_keeps_writes(before);
    /* An image from when the table last kept them still has to read the old ones. */
    if (begins_stamps || begins_writes)
        emb_image_preserve_column(table->image, table->column_count + !begins_stamps);
    if (begins_stamps)
        for (uint32_t number = 0; number < slots; number++)
            *emb_tally_at(&ages->stamps, number) =
                emb_bit_is_set(table->rows.live, number) ? time_ns : 0;
    if (begins_writes)
        for (uint32_t number = 0; number < slots; number++)
            *emb_tally_at(&ages->writes, number) = emb_bit_is_set(table->rows.live, number);
    for (emb_order order = 0; order < EMB_ORDER_COUNT; order++)
        if (uses_order(limits, order) && !uses_order(before, order))
            for (uint32_t number = 0; number < slots; number++)
                settle(table, order, number);
    emb_ages_pass(table, time_ns + 1);
    emb_ages_shed(table, limits);
}
