/* Pushes to several tables as one write, through failed allocations and a replay. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "heap_store.h"

enum { TABLES = 2, IDS = 400, BATCH = 60 };

static const char *const options[TABLES] = {
    "DIM 1 OPTIMIZER ADAM ADMIT 2 MAXROWS 90 EVICT LFU TTL 3600", "DIM 1 MAXROWS 70 EVICT LRU"};

typedef struct world {
    test_heap heap;
    emb_session session;
    emb_table *tables[TABLES];
} world;

static void open_world(world *w)
{
    w->session = test_session_open(&w->heap, SIZE_MAX);
    for (size_t i = 0; i < TABLES; i++) {
        emb_bytes name = {&"ab"[i], 1};
        assert_int_equal(emb_store_create(&w->session, name, emb_bytes_of(options[i])), EMB_OK);
        assert_int_equal(emb_store_find(&w->session, name, &w->tables[i]), EMB_OK);
    }
}

static void close_world(world *w)
{
    for (size_t i = 0; i < TABLES; i++)
        emb_table_release(w->tables[i]);
    assert_int_equal(test_session_close(&w->session, &w->heap), 0);
}

static emb_status push_both(world *w, int64_t step)
{
    int64_t ids[BATCH];
    float gradients[BATCH];
    for (int64_t i = 0; i < BATCH; i++) {
        ids[i] = (step * 37 + i * i) % IDS;
        gradients[i] = (float)(i - step);
    }
    emb_record record = {.kind = EMB_RECORD_PUSH,
                         .parts = {[EMB_PART_IDS] = {(char *)ids, sizeof ids},
                                   [EMB_PART_VALUES] = {(char *)gradients, sizeof gradients}}};
    emb_write writes[] = {{w->tables[1], record, 0}, {w->tables[0], record, 0}};
    emb_status status = emb_store_write(&w->session, writes, TABLES);
    emb_scratch_release(&w->session.scratch);
    assert_true(status != EMB_OK || (writes[0].result == step && writes[1].result == step));
    return status;
}

static void assert_same_rows(world *one, world *other)
{
    int64_t ids[IDS];
    for (int64_t id = 0; id < IDS; id++)
        ids[id] = id;
    for (size_t i = 0; i < TABLES; i++) {
        float rows[2][IDS];
        emb_read first = {.ids = {ids, IDS}, .rows = rows[0], .fill = EMB_FILL_ZEROS};
        emb_read second = {.ids = {ids, IDS}, .rows = rows[1], .fill = EMB_FILL_ZEROS};
        assert_int_equal(emb_table_read(&one->session, one->tables[i], &first), EMB_OK);
        assert_int_equal(emb_table_read(&other->session, other->tables[i], &second), EMB_OK);
        assert_memory_equal(rows[0], rows[1], sizeof rows[0]);
    }
}

/* Refuses every other record, and replays the rest into a second world. */
static emb_status relay(void *context, emb_session *session, const emb_record *record)
{
    static bool refuses;
    world *replica = context;
    assert_int_equal(record->kind, EMB_RECORD_GROUP);
    if ((refuses = !refuses))
        return emb_fail(&session->error, EMB_MISCONF, "the disk is full");
    assert_int_equal(emb_store_replay(&replica->session, record), EMB_ERR); /* still in pieces */
    assert_int_equal(test_replay(&replica->session, record), EMB_OK);
    return EMB_OK;
}

static void test_a_group_is_applied_and_journalled_whole_or_not_at_all(void **state)
{
    (void)state;
    world troubled, calm, replica;
    open_world(&troubled);
    open_world(&calm);
    open_world(&replica);
    emb_store_set_journal(troubled.session.store, (emb_journal){relay, NULL, &replica});
    for (int64_t step = 1; step <= 40; step++) {
        for (size_t failing = 1;; failing++) {
            troubled.heap.countdown = failing;
            emb_status status = push_both(&troubled, step);
            troubled.heap.countdown = 0;
            if (status == EMB_OK)
                break;
            assert_true(failing < 1000);
            assert_same_rows(&troubled, &calm);
        }
        assert_int_equal(push_both(&calm, step), EMB_OK);
        assert_same_rows(&troubled, &calm);
        assert_same_rows(&replica, &calm);
    }
    for (size_t i = 0; i < TABLES; i++)
        assert_true(emb_table_counter(calm.tables[i], EMB_COUNT_EVICTED) > 100);
    close_world(&troubled);
    close_world(&calm);
    close_world(&replica);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_group_is_applied_and_journalled_whole_or_not_at_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
