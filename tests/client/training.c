/* The training calls. Each case runs over TCP, over a Unix socket and through shared memory. */
#include <math.h>

#include "rig.h"

#define BAGS(MODE, ...)                                                                            \
    (emb_pooling)                                                                                  \
    {                                                                                              \
        .mode = (MODE), .offsets = IDS(__VA_ARGS__)                                                \
    }

static emb_table_handle *create_with(const char *words)
{
    emb_table_handle *table;
    create("other", 1);
    OK(emb_create(client, "t", 1, EMB_F32, words, &table));
    return table;
}

CASE(pool_reduces_bags_and_creates_rows_unless_it_peeks)
{
    emb_table_handle *table = create("t", 1);
    emb_pooling bags = BAGS(EMB_POOL_MEAN, 0, 2, 2);
    float rows[3];
    double wide[3];
    fill(table, 4);
    bags.peek = true;
    bags.weights = FLOATS(3, 1, 1, 1);
    OK(emb_pool(table, IDS(1, 3, 2, 99), &bags, rows, EMB_F32));
    ASSERT_FLOATS(rows, 1.5F, 0, 4.5F);
    assert_int_equal(row_count("t"), 4);
    bags.peek = false;
    OK(emb_pool(table, IDS(1, 3, 2, 99), &bags, wide, EMB_F64));
    assert_true(wide[0] == 1.5 && wide[1] == 0 && wide[2] == 4.5);
    assert_int_equal(row_count("t"), 5);
    OK(emb_pool(table, NULL, 0, &BAGS(EMB_POOL_MAX, 0), rows, EMB_F32));
    ASSERT_FLOATS(rows, 0);
    FAILS(emb_pool(table, IDS(1), &BAGS(EMB_POOL_SUM, 0, 2), rows, EMB_F32), EMB_ERR, "offset");
}

CASE(pool_gives_the_bits_of_the_command)
{
    enum { COUNT = 5000 };
    emb_table_handle *table = create_with("INIT NORMAL 0 1");
    emb_pooling bags = BAGS(EMB_POOL_SQRTN, 0, 33, 1100);
    const int64_t *ids = ids_below(COUNT);
    float rows[3];
    emb_response *reply;
    const char *words[] = {
        "EMB.POOL", "t", "SQRTN", "BLOB", (const char *)ids, "OFFSETS", (const char *)bags.offsets};
    const size_t sizes[] = {8, 1, 5, 4, COUNT * sizeof *ids, 7, 3 * sizeof *ids};
    OK(emb_command(client, COUNT_OF(words), words, sizes, &reply));
    OK(emb_pool(table, ids, COUNT, &bags, rows, EMB_F32));
    assert_memory_equal(rows, emb_response_string(reply, NULL), sizeof rows);
    emb_response_free(reply);
}

CASE(push_takes_a_scale_a_rate_a_step_and_bags)
{
    emb_table_handle *table = create("t", 1);
    int64_t step;
    OK(emb_push(table, IDS(1, 1), FLOATS(40, 60), EMB_F32, NULL, &step));
    assert_true(step == 1 && first_value(table, 1) == 6);
    emb_pooling bags = BAGS(EMB_POOL_MEAN, 0);
    bags.weights = FLOATS(3, 1);
    emb_push_options all = {&bags, &(double){2}, &(double){0.5}, 9};
    OK(emb_push(table, IDS(1, 2), FLOATS(4), EMB_F32, &all, &step));
    assert_true(step == 9 && first_value(table, 1) == 3 && first_value(table, 2) == 6);
    all.lr = &(double){NAN};
    FAILS(emb_push(table, IDS(1, 2), FLOATS(4), EMB_F32, &all, NULL), EMB_ERR, "finite");
    FAILS(emb_push(table, IDS(1), FLOATS(NAN), EMB_F32, NULL, NULL), EMB_ERR, "");
    emb_table_stats stats;
    OK(emb_info(client, "t", &stats));
    assert_int_equal(stats.step, 9);
}

CASE(a_pool_in_flight_sees_the_push_before_it)
{
    emb_table_handle *table = create("t", 1);
    emb_pending *pushed, *pooled;
    const int64_t ids[] = {1, 2};
    const float gradients[] = {100, 200};
    emb_pooling bags = BAGS(EMB_POOL_SUM, 0);
    int64_t step;
    float sum;
    fill(table, 3);
    OK(emb_submit_push(table, ids, 2, gradients, EMB_F32, NULL, &step, &pushed));
    OK(emb_submit_pool(table, ids, 2, &bags, &sum, EMB_F32, &pooled));
    OK(emb_wait(pooled));
    OK(emb_wait(pushed));
    assert_true(sum == 0 && step == 1);
}

CASE(state_is_set_and_scanned)
{
    emb_table_handle *table = create_with("OPTIMIZER ADAM");
    uint64_t cursor = 0;
    int64_t ids[2];
    float rows[2], states[4];
    size_t count;
    assert_int_equal(emb_table_state_dim(table), 2);
    OK(emb_mset_state(table, IDS(5), FLOATS(1), EMB_F32, FLOATS(-2, 3)));
    OK(emb_scan_state(table, &cursor, 2, ids, rows, EMB_F32, states, &count));
    assert_true(count == 1 && ids[0] == 5 && rows[0] == 1);
    ASSERT_FLOATS(states, -2, 3);

    OK(emb_rename(client, "other", "t", true));
    OK(emb_mset(table, IDS(5), FLOATS(1), EMB_F32));
    FAILS(emb_scan_state(table, &cursor, 2, ids, rows, EMB_F32, states, &count), EMB_ERR,
          "optimizer");
}

CASE(a_get_never_evicts_the_rows_that_it_found)
{
    emb_table_handle *table = create_with("INIT ZEROS MAXROWS 2 EVICT LRU");
    float rows[2];
    uint8_t found[3];
    OK(emb_mset(table, IDS(1, 2), FLOATS(10, 20), EMB_F32));
    OK(emb_get(table, IDS(1, 3), rows, EMB_F32));
    ASSERT_FLOATS(rows, 10, 0);
    OK(emb_exists(table, IDS(1, 2, 3), found));
    assert_memory_equal(found, "\1\0\1", 3);
}

CASE(lookups_give_initial_values_until_an_id_is_admitted)
{
    emb_table_handle *table = create_with("INIT CONSTANT 7 ADMIT 2");
    float rows[1];
    OK(emb_get(table, IDS(1), rows, EMB_F32));
    ASSERT_FLOATS(rows, 7);
    OK(emb_pool(table, IDS(1, 1), &BAGS(EMB_POOL_SUM, 0), rows, EMB_F32));
    ASSERT_FLOATS(rows, 14);
    assert_int_equal(row_count("t"), 0);
}
