/* The store against a plain array, through growth, churn, images and failed allocations. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "heap_store.h"
#include "store/table.h"

enum { KEYS = 1 << 20, BATCH = 4096 };

/* A table of one i64 a row. Key k has the id k * an odd number, and a value of 0 means no row. */
typedef struct world {
    test_heap heap;
    emb_session session;
    emb_table *table;
    int64_t *model;
    uint64_t random;
} world;

static int64_t id_of(size_t key)
{
    return (int64_t)(key * UINT64_C(0x100000001));
}

static size_t draw(world *w, size_t range)
{
    w->random = w->random * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (w->random >> 33) % range;
}

static int open_world(void **state)
{
    world *w = *state = calloc(1, sizeof(world));
    w->session = test_session_open(&w->heap, SIZE_MAX);
    w->model = calloc(KEYS, sizeof *w->model);
    emb_bytes name = emb_bytes_of("t");
    assert_int_equal(emb_store_create(&w->session, name, emb_bytes_of("DIM 1 DTYPE i64")), EMB_OK);
    return emb_store_find(&w->session, name, &w->table);
}

static int close_world(void **state)
{
    world *w = *state;
    emb_table_release(w->table);
    assert_int_equal(test_session_close(&w->session, &w->heap), 0);
    free(w->model);
    free(w);
    return 0;
}

/* Writes random keys below `range`, and follows in the model if the store agreed. */
static emb_status write_batch(world *w, emb_record_kind kind, size_t count, size_t range)
{
    static int64_t ids[KEYS];
    static int64_t values[KEYS];
    for (size_t i = 0; i < count; i++) {
        ids[i] = id_of(draw(w, range));
        values[i] = 1 + (int64_t)draw(w, 1000);
    }
    emb_record record = {.kind = kind, .dtype = EMB_I64};
    record.parts[EMB_PART_IDS] = (emb_bytes){(char *)ids, count * sizeof *ids};
    record.parts[EMB_PART_VALUES] = (emb_bytes){(char *)values, count * sizeof *values};
    emb_mark mark = emb_mark_make((emb_bytes){(char *)&w->random, sizeof w->random}, 1, &record);
    record.parts[EMB_PART_ONCE] = (emb_bytes){(char *)&mark, sizeof mark};
    int64_t result;
    emb_status status = emb_table_write(&w->session, w->table, &record, &result);
    emb_scratch_release(&w->session.scratch);
    int64_t deleted = 0;
    for (size_t i = 0; status == EMB_OK && i < count; i++) {
        int64_t *value = &w->model[(uint32_t)ids[i]];
        deleted += kind == EMB_RECORD_DELETE && *value;
        *value =
            kind == EMB_RECORD_DELETE ? 0 : values[i] + (kind == EMB_RECORD_MERGE ? *value : 0);
    }
    if (status == EMB_OK)
        assert_int_equal(result, deleted);
    return status;
}

static void assert_matches_model(world *w, size_t range)
{
    static int64_t ids[KEYS];
    static int64_t values[KEYS];
    size_t rows = 0;
    for (size_t key = 0; key < range; key++) {
        ids[key] = id_of(key);
        rows += w->model[key] != 0;
    }
    emb_read read = {.ids = {ids, range}, .rows = values, .dtype = EMB_I64};
    assert_int_equal(emb_table_read(&w->session, w->table, &read), EMB_OK);
    assert_true(memcmp(values, w->model, range * sizeof *values) == 0);
    assert_int_equal(read.missing, range - rows);
    assert_int_equal(emb_table_counter(w->table, EMB_COUNT_ROWS), rows);
}

static void write_any(world *w, size_t range)
{
    static const emb_record_kind kinds[] = {EMB_RECORD_SET, EMB_RECORD_MERGE, EMB_RECORD_MERGE,
                                            EMB_RECORD_DELETE};
    assert_int_equal(write_batch(w, kinds[draw(w, 4)], 1 + draw(w, BATCH), range), EMB_OK);
}

static void test_rows_survive_every_step_of_growth(void **state)
{
    world *w = *state;
    size_t checks_in_mid_move = 0;
    for (uint64_t moved = 0; emb_table_counter(w->table, EMB_COUNT_ROWS) < 560000;) {
        write_any(w, KEYS);
        if (w->table->lens.shape.moved_segments == moved)
            continue;
        moved = w->table->lens.shape.moved_segments;
        checks_in_mid_move += moved > 0;
        assert_matches_model(w, KEYS);
    }
    assert_true(checks_in_mid_move > 0);
    assert_matches_model(w, KEYS);
}

static void test_churn_leaves_nothing_behind(void **state)
{
    world *w = *state;
    for (int round = 0; round < 300; round++) {
        write_any(w, 5000);
        assert_matches_model(w, 5000);
    }
    assert_true(w->table->rows.high_water <= 5000);
    while (emb_table_counter(w->table, EMB_COUNT_ROWS) > 0)
        assert_int_equal(write_batch(w, EMB_RECORD_DELETE, BATCH, 5000), EMB_OK);
    const emb_index_shape *index = &w->table->lens.shape.index;
    emb_probe_path path = emb_probe_path_from(w->table->lens.region, emb_home_in(index, 0));
    for (const emb_bucket *bucket = path.first; bucket < path.end; bucket++)
        assert_int_equal(bucket->overflow, 0);
}

static void test_a_failure_at_any_allocation_changes_nothing(void **state)
{
    world *w = *state;
    size_t failures = 0;
    for (size_t count = 1; count < KEYS / 2; count *= 5) {
        size_t range = EMB_MIN(count * 100, (size_t)KEYS);
        for (size_t nth = 1;; nth++, failures++) {
            size_t marks = emb_once_count(w->table);
            w->heap.countdown = nth;
            emb_status status = write_batch(w, EMB_RECORD_MERGE, count, range);
            w->heap.countdown = 0;
            assert_matches_model(w, range);
            assert_int_equal(emb_once_count(w->table), marks + (status == EMB_OK));
            if (status == EMB_OK)
                break;
            assert_int_equal(status, EMB_OOM);
        }
    }
    assert_true(failures > 30);
}

static void test_a_create_that_fails_at_any_allocation_leaves_no_table(void **state)
{
    world *w = *state;
    size_t nth = 1;
    for (;; nth++) {
        w->heap.countdown = nth;
        emb_status status = emb_store_create(&w->session, emb_bytes_of("u"), emb_bytes_of("DIM 2"));
        assert_int_equal(emb_store_count(&w->session), 1 + (status == EMB_OK));
        if (status == EMB_OK)
            break;
    }
    assert_true(nth > 3);
}

static void test_a_refused_batch_gives_its_memory_back(void **state)
{
    world *w = *state;
    assert_int_equal(write_batch(w, EMB_RECORD_SET, 200000, KEYS), EMB_OK);
    uint64_t bytes = emb_table_counter(w->table, EMB_COUNT_BYTES);
    for (size_t nth = 1;; nth++) {
        w->heap.countdown = nth;
        if (write_batch(w, EMB_RECORD_SET, KEYS, KEYS) == EMB_OK)
            break;
        assert_true(emb_table_counter(w->table, EMB_COUNT_BYTES) < bytes + EMB_MIB);
    }
}

static emb_status collect(void *values, const emb_piece *piece, emb_error *error)
{
    (void)error;
    for (size_t i = 0; i < piece->count; i++) {
        int64_t *value = (int64_t *)values + (uint32_t)((const int64_t *)piece->columns[0])[i];
        assert_int_equal(*value, 0);
        *value = ((const int64_t *)piece->columns[1])[i];
    }
    return EMB_OK;
}

static void test_an_image_holds_the_rows_of_its_cut_whatever_fails(void **state)
{
    enum { RANGE = 50000 };
    static int64_t at_cut[RANGE];
    static int64_t saved[RANGE];
    world *w = *state;
    emb_status status = EMB_OOM;
    for (size_t nth = 1; status != EMB_OK || w->heap.countdown == 0; nth++) {
        w->heap.countdown = 0;
        for (int round = 0; round < 10; round++)
            write_any(w, RANGE);
        memcpy(at_cut, w->model, sizeof at_cut);
        memset(saved, 0, sizeof saved);
        emb_image *image = NULL;
        w->heap.countdown = nth;
        status = emb_image_begin(&w->session, w->table, collect, saved, &image);
        (void)write_batch(w, EMB_RECORD_DELETE, 10000, RANGE);
        (void)write_batch(w, EMB_RECORD_MERGE, 10000, RANGE);
        status = status == EMB_OK ? emb_image_drain(&w->session, image) : status;
        emb_image_end(image);
        assert_true(status != EMB_OK || memcmp(saved, at_cut, sizeof saved) == 0);
        assert_matches_model(w, RANGE);
    }
}

static void test_a_version_that_wraps_around_moves_the_generation(void **state)
{
    world *w = *state;
    assert_int_equal(write_batch(w, EMB_RECORD_SET, 1, 1), EMB_OK);
    uint64_t generation = w->table->descriptor->generation;
    for (int lap = 0; lap < 1 << 15; lap++)
        assert_int_equal(write_batch(w, EMB_RECORD_SET, 1, 1), EMB_OK);
    assert_int_equal(w->table->descriptor->generation, generation + 2);
}

/* The next `count` ids after `*last` whose hashes lie between two thousandths of their range. */
static void choose_ids(const world *w, int64_t *last, uint64_t from, uint64_t to, int64_t *ids,
                       size_t count)
{
    for (size_t found = 0; found < count;) {
        uint64_t hash;
        ids[found] = ++*last;
        emb_hash_ids((emb_ids){last, 1}, w->table->lens.shape.hash_seed, &hash);
        found += emb_scale_down(hash, 1000) - from < to - from;
    }
}

static emb_status touch(world *w, const int64_t *ids, size_t count)
{
    emb_record record = {.kind = EMB_RECORD_TOUCH,
                         .parts[EMB_PART_IDS] = {(const char *)ids, count * sizeof *ids}};
    int64_t result;
    return emb_table_write(&w->session, w->table, &record, &result);
}

static void test_ids_chosen_to_fill_one_segment_are_refused(void **state)
{
    enum { CHOSEN = EMB_SEGMENT_BUCKETS * EMB_BUCKET_SLOTS + 1 };
    static int64_t ids[CHOSEN];
    world *w = *state;
    choose_ids(w, &(int64_t){0}, 0, 250, ids, CHOSEN);
    assert_int_equal(touch(w, ids, CHOSEN), EMB_OOM);
    write_any(w, KEYS);
    assert_matches_model(w, KEYS);
}

/* From three segments to five. The second new one takes ids from 200 to 333 thousandths directly,
 * once the first old one has moved, and those up to 400 as copies. */
static void test_a_segment_that_copies_would_fill_takes_no_batch(void **state)
{
    enum { DIRECT = 310000, ELSEWHERE = 412000, HALF = 10000 };
    static int64_t ids[ELSEWHERE];
    world *w = *state;
    int64_t last = 0;
    choose_ids(w, &last, 200, 333, ids, DIRECT);
    assert_int_equal(touch(w, ids, DIRECT), EMB_OK);
    choose_ids(w, &last, 400, 1000, ids, ELSEWHERE);
    assert_int_equal(touch(w, ids, ELSEWHERE), EMB_OK);
    choose_ids(w, &last, 334, 400, ids, HALF);
    choose_ids(w, &last, 200, 333, ids + HALF, HALF);
    assert_int_equal(touch(w, ids, 2 * (size_t)HALF), EMB_OOM);
    assert_int_equal(w->table->lens.shape.moved_segments, 1);
    assert_int_equal(emb_table_counter(w->table, EMB_COUNT_ROWS), DIRECT + ELSEWHERE);
    assert_int_equal(touch(w, ids, HALF), EMB_OK);
}

/* Such a record would stop the next start, which finds no table for it. */
static void test_a_dropped_table_takes_no_write_after_another_was_looked_up(void **state)
{
    world *w = *state;
    emb_session other = {.store = w->session.store};
    emb_table *second;
    assert_int_equal(emb_store_create(&other, emb_bytes_of("u"), emb_bytes_of("DIM 1")), EMB_OK);
    assert_int_equal(emb_store_drop(&other, emb_bytes_of("t")), EMB_OK);
    assert_int_equal(emb_store_find(&w->session, emb_bytes_of("u"), &second), EMB_OK);
    assert_int_equal(write_batch(w, EMB_RECORD_SET, 1, KEYS), EMB_NOTABLE);
    emb_table_release(second);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_world, close_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_rows_survive_every_step_of_growth),
        TEST(test_churn_leaves_nothing_behind),
        TEST(test_a_failure_at_any_allocation_changes_nothing),
        TEST(test_a_create_that_fails_at_any_allocation_leaves_no_table),
        TEST(test_a_dropped_table_takes_no_write_after_another_was_looked_up),
        TEST(test_a_refused_batch_gives_its_memory_back),
        TEST(test_an_image_holds_the_rows_of_its_cut_whatever_fails),
        TEST(test_a_version_that_wraps_around_moves_the_generation),
        TEST(test_ids_chosen_to_fill_one_segment_are_refused),
        TEST(test_a_segment_that_copies_would_fill_takes_no_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
