#include "store/table.h"

/* Loads, in percent of the slots. Growth begins at the first, aims at the second, and is done by
 * the third. Fuller is smaller, but more ids then lie past their home, at a cache miss each. */
enum { BEGIN_LOAD = 70, GROWN_LOAD = 45, FINISH_LOAD = 80 };
enum { FEWEST_BUCKETS = 4, STEP_BUCKETS = 4096, MOVE_BATCH = 1024 };

static size_t segment_count(const emb_index_shape *index)
{
    return (index->bucket_count + EMB_SEGMENT_BUCKETS - 1) >> EMB_SEGMENT_SHIFT;
}

static size_t segment_bytes(const emb_index_shape *index)
{
    return emb_segment_buckets(index) * sizeof(emb_bucket);
}

static uint64_t *segment_list(const emb_table *table, const emb_index_shape *index)
{
    return emb_region_at(table->lens.region, index->segments);
}

static uint64_t ids_at_load(const emb_index_shape *index, unsigned percent)
{
    return index->bucket_count * EMB_BUCKET_SLOTS * percent / 100;
}

static uint32_t *load_of(emb_table *table, emb_home home)
{
    bool is_next = home.index == &table->lens.shape.next_index;
    emb_index_books *books = is_next ? &table->index.next_books : &table->index.books;
    return &books->loads[home.position >> EMB_SEGMENT_SHIFT];
}

static bool is_full(emb_table *table, emb_home home)
{
    return *load_of(table, home) >= emb_segment_buckets(home.index) * EMB_BUCKET_SLOTS;
}

/* Frees an index that readers no longer look at, whose segments before `first` are gone already. */
static void discard(emb_table *table, emb_index_shape index, emb_index_books books, size_t first)
{
    for (size_t segment = first; segment < books.segments_made; segment++)
        emb_table_give_shared(table, segment_list(table, &index)[segment], segment_bytes(&index));
    emb_table_give_shared(table, index.segments, segment_count(&index) * sizeof(uint64_t));
    emb_table_give_heap(table, books.loads, segment_count(&index) * sizeof *books.loads);
}

static void discard_next(emb_table *table)
{
    discard(table, table->lens.shape.next_index, table->index.next_books, 0);
    table->lens.shape.next_index = (emb_index_shape){0};
    table->index.next_books = (emb_index_books){0};
    table->index.copied_count = 0;
}

static emb_status begin_next(emb_table *table, uint64_t ids, emb_error *error)
{
    uint64_t buckets = EMB_MAX(ids * 100 / GROWN_LOAD / EMB_BUCKET_SLOTS + 1, FEWEST_BUCKETS);
    /* Once near a huge page, take it whole. */
    if (buckets > EMB_SEGMENT_BUCKETS / 2)
        buckets = emb_round_up(buckets, EMB_SEGMENT_BUCKETS);
    emb_index_shape *next = &table->lens.shape.next_index;
    emb_index_books *books = &table->index.next_books;
    next->bucket_count = buckets;
    books->loads = emb_table_take_heap(table, segment_count(next) * sizeof *books->loads, error);
    if (!books->loads)
        return EMB_OOM;
    return emb_table_take_shared(table, segment_count(next) * sizeof(uint64_t), &next->segments,
                                 error);
}

/* All or none, so that a refused write keeps no memory. */
static emb_status make_segments(emb_table *table, size_t count, emb_error *error)
{
    const emb_index_shape *next = &table->lens.shape.next_index;
    uint64_t *segments = segment_list(table, next);
    size_t *made = &table->index.next_books.segments_made;
    for (size_t had = *made; *made < count; ++*made) {
        if (emb_table_take_shared(table, segment_bytes(next), &segments[*made], error) == EMB_OK)
            continue;
        while (*made > had)
            emb_table_give_shared(table, segments[--*made], segment_bytes(next));
        return EMB_OOM;
    }
    return EMB_OK;
}

static void adopt_next(emb_table *table)
{
    emb_shape *shape = &table->lens.shape;
    emb_index_shape old = shape->index;
    emb_index_books old_books = table->index.books;
    size_t first_left = shape->moved_segments;
    shape->index = shape->next_index;
    shape->next_index = (emb_index_shape){0};
    shape->moved_segments = 0;
    table->index.books = table->index.next_books;
    table->index.next_books = (emb_index_books){0};
    emb_table_show(table);
    discard(table, old, old_books, first_left);
}

static emb_bucket *place(emb_table *table, emb_home home, uint64_t hash, uint32_t row_number)
{
    emb_probe_path path = emb_probe_path_from(table->lens.region, home);
    unsigned empty;
    for (; !(empty = emb_bucket_match(path.bucket, 0)); emb_probe_path_advance(&path))
        path.bucket->overflow += path.bucket->overflow < UINT16_MAX;
    int slot = __builtin_ctz(empty);
    emb_bucket_open(path.bucket);
    path.bucket->rows[slot] = row_number;
    path.bucket->tags[slot] = emb_tag(hash);
    emb_bucket_close(table->descriptor, path.bucket);
    ++*load_of(table, home);
    return path.bucket;
}

static void displace(emb_table *table, emb_home home, uint64_t hash, uint32_t row_number)
{
    for (emb_probe_path path = emb_probe_path_from(table->lens.region, home);;
         emb_probe_path_advance(&path)) {
        emb_bucket *bucket = path.bucket;
        for (unsigned slots = emb_bucket_match(bucket, emb_tag(hash)); slots; slots &= slots - 1) {
            int slot = __builtin_ctz(slots);
            if (bucket->rows[slot] != row_number)
                continue;
            emb_bucket_open(bucket);
            bucket->tags[slot] = 0;
            emb_bucket_close(table->descriptor, bucket);
            --*load_of(table, home);
            return;
        }
        bucket->overflow -= bucket->overflow < UINT16_MAX;
    }
}

/* What was placed before a jam stays unseen, since its segment never moves. */
static void place_in_next(emb_table *table, uint64_t hash, uint32_t row_number)
{
    emb_home home = emb_home_in(&table->lens.shape.next_index, hash);
    table->index.jammed |= is_full(table, home);
    if (!table->index.jammed)
        place(table, home, hash, row_number);
}

static bool is_copied(const emb_index *index, const emb_bucket *bucket)
{
    return (uintptr_t)bucket - (uintptr_t)index->copied < index->copied_count * sizeof *bucket &&
           !index->jammed;
}

/* Chance never fills one segment ahead of the others; only ids chosen by their hashes can. */
static emb_status uneven(emb_error *error)
{
    return emb_fail(error, EMB_OOM, "these ids crowd one part of the table's index");
}

static void copy_rows(emb_table *table, const uint32_t *numbers, size_t count)
{
    enum { AHEAD = 48 };
    int64_t ids[MOVE_BATCH];
    uint64_t hashes[MOVE_BATCH];
    for (size_t i = 0; i < count + AHEAD; i++) {
        if (i < count)
            __builtin_prefetch(emb_row_at(&table->lens, numbers[i]));
        if (i >= AHEAD)
            ids[i - AHEAD] = emb_row_id(emb_row_at(&table->lens, numbers[i - AHEAD]));
    }
    emb_hash_ids((emb_ids){ids, count}, table->lens.shape.hash_seed, hashes);
    for (size_t i = 0; i < count; i++)
        place_in_next(table, hashes[i], numbers[i]);
}

static void copy_buckets(emb_table *table, const emb_bucket *buckets, size_t bucket_count)
{
    uint32_t numbers[MOVE_BATCH];
    size_t count = 0;
    for (const emb_bucket *bucket = buckets; bucket < buckets + bucket_count; bucket++) {
        if (count > MOVE_BATCH - EMB_BUCKET_SLOTS) {
            copy_rows(table, numbers, count);
            count = 0;
        }
        for (int slot = 0; slot < EMB_BUCKET_SLOTS; slot++) {
            numbers[count] = bucket->rows[slot];
            count += bucket->tags[slot] != 0;
        }
    }
    copy_rows(table, numbers, count);
}

static emb_status take_step(emb_table *table, emb_error *error)
{
    emb_shape *shape = &table->lens.shape;
    emb_index *index = &table->index;
    uint64_t segment = segment_list(table, &shape->index)[shape->moved_segments];
    size_t left = emb_segment_buckets(&shape->index) - index->copied_count;
    size_t count = EMB_MIN(left, (size_t)STEP_BUCKETS);
    index->copied = emb_region_at(table->lens.region, segment);
    copy_buckets(table, index->copied + index->copied_count, count);
    if (index->jammed)
        return uneven(error);
    index->copied_count = count < left ? index->copied_count + count : 0;
    if (count < left)
        return EMB_OK;
    if (shape->moved_segments + 1 == segment_count(&shape->index)) {
        adopt_next(table);
        return EMB_OK;
    }
    shape->moved_segments++;
    emb_table_show(table);
    emb_table_give_shared(table, segment, segment_bytes(&shape->index));
    return EMB_OK;
}

/* How many buckets should have been copied by the time that the table holds `ids`. */
static uint64_t buckets_due(const emb_index_shape *index, uint64_t ids)
{
    uint64_t begin = ids_at_load(index, BEGIN_LOAD);
    uint64_t span = ids_at_load(index, FINISH_LOAD) - begin;
    return ids > begin ? (EMB_MIN(ids - begin, span) * index->bucket_count + span - 1) / span : 0;
}

static bool is_behind(const emb_table *table, uint64_t ids)
{
    const emb_shape *shape = &table->lens.shape;
    return buckets_due(&shape->index, ids) >
           shape->moved_segments * EMB_SEGMENT_BUCKETS + table->index.copied_count;
}

/* Makes the segments that the buckets due will need. */
static emb_status prepare_next(emb_table *table, uint64_t ids, emb_error *error)
{
    const emb_shape *shape = &table->lens.shape;
    if (!shape->next_index.bucket_count)
        EMB_TRY(begin_next(table, ids, error));
    size_t due = segment_count(&(emb_index_shape){.bucket_count = buckets_due(&shape->index, ids)});
    size_t old_count = segment_count(&shape->index);
    /* Both indexes are in hash order, so this much of the old reaches as far into the new. */
    return make_segments(
        table, (due * segment_count(&shape->next_index) + old_count - 1) / old_count, error);
}

bool emb_index_has_long_work(const emb_table *table, size_t extra)
{
    return table->lens.shape.index.bucket_count > STEP_BUCKETS &&
           is_behind(table, table->rows.count + extra);
}

emb_status emb_index_reserve(emb_table *table, size_t extra, emb_error *error)
{
    const emb_shape *shape = &table->lens.shape;
    uint64_t ids = table->rows.count + extra;
    emb_status status = table->index.jammed ? uneven(error) : EMB_OK;
    while (status == EMB_OK && is_behind(table, ids))
        if ((status = prepare_next(table, ids, error)) == EMB_OK)
            status = take_step(table, error);
    if (status != EMB_OK && shape->moved_segments == 0)
        discard_next(table);
    return status;
}

/* Counts an id in or out wherever its insert may put it. False if one of those had no room. */
static inline bool shift_loads(emb_table *table, uint64_t hash, int change)
{
    const emb_shape *shape = &table->lens.shape;
    emb_home home = emb_home_of(shape, hash);
    bool had_room = !is_full(table, home);
    *load_of(table, home) += change;
    if (table->index.copied_count && home.index == &shape->index &&
        home.position >> EMB_SEGMENT_SHIFT == shape->moved_segments) {
        home = emb_home_in(&shape->next_index, hash);
        had_room &= !is_full(table, home);
        *load_of(table, home) += change;
    }
    return had_room;
}

static bool fits_each_segment(const emb_index_shape *index, const emb_index_books *books,
                              size_t count)
{
    uint32_t fullest = 0;
    for (size_t segment = 0; segment < segment_count(index); segment++)
        fullest = EMB_MAX(fullest, books->loads[segment]);
    return !index->bucket_count || fullest + count <= emb_segment_buckets(index) * EMB_BUCKET_SLOTS;
}

emb_status emb_index_check_room(emb_table *table, const uint64_t *hashes, const emb_hit *hits,
                                size_t count, emb_error *error)
{
    const emb_shape *shape = &table->lens.shape;
    /* With fewer segments than ids, this is the quicker way, and it mostly settles the matter. */
    if (segment_count(&shape->index) <= count &&
        fits_each_segment(&shape->index, &table->index.books, count) &&
        fits_each_segment(&shape->next_index, &table->index.next_books, count))
        return EMB_OK;
    bool has_room = true;
    for (size_t i = 0; i < count; i++)
        if (!hits[i].row)
            has_room &= shift_loads(table, hashes[i], 1);
    for (size_t i = 0; i < count; i++)
        if (!hits[i].row)
            (void)shift_loads(table, hashes[i], -1);
    return has_room ? EMB_OK : uneven(error);
}

emb_status emb_index_init(emb_table *table, emb_error *error)
{
    EMB_TRY(begin_next(table, 0, error));
    EMB_TRY(make_segments(table, 1, error));
    adopt_next(table);
    return EMB_OK;
}

void emb_index_free(emb_table *table)
{
    discard(table, table->lens.shape.index, table->index.books, table->lens.shape.moved_segments);
    discard_next(table);
}

size_t emb_index_find(const emb_table *table, emb_ids ids, const uint64_t *hashes, emb_hit *hits)
{
    emb_probe(&table->lens, hashes, ids.count, hits);
    const emb_lookahead ahead = emb_lookahead_for(sizeof(int64_t));
    size_t missing = 0;
    for (size_t i = 0; i < ids.count; i++) {
        emb_prefetch_rows(ahead, hits, i, ids.count);
        if (hits[i].row && emb_row_id(hits[i].row) != ids.at[i])
            emb_probe_exactly(&table->lens, ids.at[i], hashes[i], &hits[i]);
        missing += !hits[i].row;
    }
    return missing;
}

void emb_index_insert(emb_table *table, uint64_t hash, uint32_t row_number)
{
    emb_bucket *bucket = place(table, emb_home_of(&table->lens.shape, hash), hash, row_number);
    if (is_copied(&table->index, bucket))
        place_in_next(table, hash, row_number);
}

void emb_index_remove(emb_table *table, uint64_t hash, const emb_hit *hit)
{
    uint32_t row_number = emb_hit_number(hit);
    displace(table, emb_home_of(&table->lens.shape, hash), hash, row_number);
    if (is_copied(&table->index, hit->bucket))
        displace(table, emb_home_in(&table->lens.shape.next_index, hash), hash, row_number);
}
