#include "store/table.h"

/* A small table has one slab, which doubles until it is full-sized; only then are more added. */
enum { SMALLEST_SLAB_BYTES = 1024, FEWEST_SLAB_ROWS = 16 };

static size_t power_of_two_from(size_t least, size_t wanted)
{
    while (least < wanted)
        least *= 2;
    return least;
}

static uint64_t *slab_list(const emb_table *table)
{
    return emb_region_at(table->lens.region, table->lens.shape.slabs);
}

static emb_status lengthen_list(emb_table *table, emb_error *error)
{
    emb_shape *shape = &table->lens.shape;
    size_t old_bytes = table->rows.listed_slabs * sizeof(uint64_t);
    size_t bytes = EMB_MAX(2 * old_bytes, (size_t)EMB_CACHE_LINE_BYTES);
    uint64_t old = shape->slabs;
    EMB_TRY(emb_table_take_shared(table, bytes, &shape->slabs, error));
    if (old)
        memcpy(slab_list(table), emb_region_at(table->lens.region, old), old_bytes);
    table->rows.listed_slabs = bytes / sizeof(uint64_t);
    emb_table_show(table);
    emb_table_give_shared(table, old, old_bytes);
    return EMB_OK;
}

static emb_status add_slab(emb_table *table, emb_error *error)
{
    emb_shape *shape = &table->lens.shape;
    if (shape->slab_count == table->rows.listed_slabs)
        EMB_TRY(lengthen_list(table, error));
    EMB_TRY(emb_table_take_shared(table, table->rows.slab_bytes,
                                  &slab_list(table)[shape->slab_count], error));
    shape->slab_count++;
    emb_table_show(table);
    return EMB_OK;
}

static emb_status enlarge_first_slab(emb_table *table, size_t bytes, emb_error *error)
{
    emb_shape *shape = &table->lens.shape;
    emb_region region = table->lens.region;
    if (!table->rows.listed_slabs)
        EMB_TRY(lengthen_list(table, error));
    uint64_t slab;
    EMB_TRY(emb_table_take_shared(table, bytes, &slab, error));
    uint64_t old = shape->slab_count ? slab_list(table)[0] : 0;
    if (old)
        memcpy(emb_region_at(region, slab), emb_region_at(region, old),
               table->rows.high_water * shape->stride_bytes);
    __atomic_store_n(&slab_list(table)[0], slab, __ATOMIC_RELEASE);
    shape->slab_count = 1;
    shape->slab_rows = bytes / shape->stride_bytes;
    shape->slab_reciprocal = UINT64_MAX / shape->slab_rows + 1;
    emb_table_show(table);
    emb_table_give_shared(table, old, table->rows.slab_bytes);
    table->rows.slab_bytes = bytes;
    return EMB_OK;
}

static emb_status lengthen_live_bits(emb_table *table, uint64_t slots, emb_error *error)
{
    emb_rows *rows = &table->rows;
    size_t words = power_of_two_from(8, emb_bit_words(slots));
    uint64_t *live = emb_table_take_heap(table, words * sizeof *live, error);
    if (!live)
        return EMB_OOM;
    if (rows->live)
        memcpy(live, rows->live, rows->live_words * sizeof *live);
    emb_table_give_heap(table, rows->live, rows->live_words * sizeof *live);
    rows->live = live;
    rows->live_words = words;
    return EMB_OK;
}

emb_status emb_rows_reserve(emb_table *table, size_t extra, emb_error *error)
{
    const emb_shape *shape = &table->lens.shape;
    if (extra > EMB_NO_ROW - table->rows.count)
        return emb_fail(error, EMB_OOM, "a table holds at most %u rows", EMB_NO_ROW);
    uint64_t slots = table->rows.count + extra;
    if (emb_bit_words(slots) > table->rows.live_words)
        EMB_TRY(lengthen_live_bits(table, slots, error));
    if (slots <= shape->slab_count * shape->slab_rows)
        return EMB_OK;

    size_t full_bytes =
        power_of_two_from(EMB_HUGE_PAGE_BYTES, FEWEST_SLAB_ROWS * shape->stride_bytes);
    if (table->rows.slab_bytes < full_bytes) {
        /* Two rows at least, as the reciprocal of one does not fit. */
        size_t wanted_bytes = EMB_MIN(EMB_MAX(slots, 2) * shape->stride_bytes, full_bytes);
        EMB_TRY(
            enlarge_first_slab(table, power_of_two_from(SMALLEST_SLAB_BYTES, wanted_bytes), error));
    }
    while (slots > shape->slab_count * shape->slab_rows)
        EMB_TRY(add_slab(table, error));
    return EMB_OK;
}

void emb_rows_trim(emb_table *table)
{
    emb_shape *shape = &table->lens.shape;
    while (shape->slab_count &&
           (shape->slab_count - 1) * shape->slab_rows >= table->rows.high_water) {
        shape->slab_count--;
        emb_table_show(table);
        emb_table_give_shared(table, slab_list(table)[shape->slab_count], table->rows.slab_bytes);
    }
    if (!shape->slab_count)
        table->rows.slab_bytes = 0;
}

uint32_t emb_rows_take(emb_table *table)
{
    emb_rows *rows = &table->rows;
    uint32_t number = rows->first_free;
    if (rows->count++ == rows->high_water)
        number = (uint32_t)rows->high_water++;
    else
        rows->first_free = (uint32_t)emb_row_id(emb_row_at(&table->lens, number));
    emb_bit_flip(rows->live, number);
    return number;
}

void emb_rows_give(emb_table *table, uint32_t number)
{
    emb_rows *rows = &table->rows;
    *(emb_packed_i64 *)emb_row_at(&table->lens, number) = rows->first_free;
    rows->first_free = number;
    rows->count--;
    emb_bit_flip(rows->live, number);
}

void emb_rows_free(emb_table *table)
{
    emb_rows *rows = &table->rows;
    rows->high_water = 0;
    emb_rows_trim(table);
    emb_table_give_shared(table, table->lens.shape.slabs, rows->listed_slabs * sizeof(uint64_t));
    emb_table_give_heap(table, rows->live, rows->live_words * sizeof *rows->live);
}
