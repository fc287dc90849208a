/* What every call does. Each case runs over TCP, over a Unix socket and through shared memory. */
#include <math.h>

#include "rig.h"

CASE(tables_are_created_listed_renamed_and_dropped)
{
    emb_table_handle *table;
    emb_response *names;
    bool existed;
    fill(create("t", 2), 3);
    OK(emb_rename(client, "t", "dense/kernel:0 é", false));
    FAILS(emb_open(client, "t", &table), EMB_NOTABLE, "t");
    assert_null(table);

    OK(emb_list(client, &names));
    assert_int_equal(emb_response_count(names), 1);
    assert_string_equal(emb_response_string(emb_response_item(names, 0), NULL), "dense/kernel:0 é");
    assert_null(emb_response_item(names, 1));
    emb_response_free(names);

    OK(emb_open(client, "dense/kernel:0 é", &table));
    assert_int_equal(emb_table_dim(table), 2);
    assert_int_equal(emb_table_dtype(table), EMB_F32);
    assert_int_equal(row_count("dense/kernel:0 é"), 3);
    assert_filled(table, 3);
    OK(emb_drop(client, "dense/kernel:0 é", &existed));
    assert_true(existed);
    OK(emb_drop(client, "dense/kernel:0 é", &existed));
    assert_false(existed);
    FAILS(emb_get(table, IDS(1), (float[2]){0}, EMB_F32), EMB_NOTABLE, "kernel");
    emb_table_close(table);
}

CASE(get_creates_rows_and_peek_does_not)
{
    emb_table_handle *table = create("t", 1);
    float rows[4];
    uint8_t found[3];
    OK(emb_mset(table, IDS(1), FLOATS(10), EMB_F32));
    OK(emb_peek(table, IDS(2, 1), rows, EMB_F32, EMB_MISSING_INIT));
    ASSERT_FLOATS(rows, 7, 10);
    OK(emb_peek(table, IDS(2, 1), rows, EMB_F32, EMB_MISSING_ZEROS));
    ASSERT_FLOATS(rows, 0, 10);
    assert_int_equal(row_count("t"), 1);
    OK(emb_get(table, IDS(3, 1, 3, 1), rows, EMB_F32));
    ASSERT_FLOATS(rows, 7, 10, 7, 10);
    OK(emb_exists(table, IDS(1, 2, 3), found));
    assert_memory_equal(found, "\1\0\1", 3);
}

CASE(a_table_without_an_initializer_invents_no_row)
{
    emb_table_handle *table;
    float row;
    OK(emb_connect(address, &options, &client));
    OK(emb_create(client, "t", 1, EMB_F32, " INIT\tNONE ", &table));
    FAILS(emb_get(table, IDS(42), &row, EMB_F32), EMB_ERR, "42");
    FAILS(emb_peek(table, IDS(42), &row, EMB_F32, EMB_MISSING_INIT), EMB_ERR, "42");
    OK(emb_alter(client, "t", "INIT CONSTANT 3"));
    OK(emb_peek(table, IDS(42), &row, EMB_F32, EMB_MISSING_INIT));
    assert_true(row == 3);
}

CASE(a_peek_gives_the_initial_values_that_a_get_stores)
{
    enum { COUNT = 100, DIM = 33 };
    static float peeked[COUNT][DIM], stored[COUNT][DIM];
    emb_table_handle *table;
    OK(emb_connect(address, &options, &client));
    OK(emb_create(client, "t", DIM, EMB_BF16, "INIT NORMAL 0 1 SEED 5", &table));
    OK(emb_peek(table, ids_below(COUNT), COUNT, peeked, EMB_F32, EMB_MISSING_INIT));
    OK(emb_get(table, ids_below(COUNT), COUNT, stored, EMB_F32));
    assert_memory_equal(peeked, stored, sizeof stored);
    assert_memory_not_equal(stored[0], stored[1], sizeof stored[0]);
}

CASE(merge_scales_and_adds_up_and_del_counts)
{
    emb_table_handle *table = create("t", 2);
    float row[2];
    size_t deleted;
    OK(emb_merge(table, IDS(5, 5), FLOATS(1, 2, 3, 4), EMB_F32, -0.5));
    OK(emb_get(table, IDS(5), row, EMB_F32));
    ASSERT_FLOATS(row, 5, 4);
    OK(emb_del(table, IDS(5, 6), &deleted));
    assert_int_equal(deleted, 1);
    assert_int_equal(row_count("t"), 0);
}

CASE(every_id_has_its_own_row)
{
    const int64_t ids[] = {0, -1, -2, INT64_MIN, INT64_MAX, 12345, 12345 + (INT64_C(1) << 32)};
    emb_table_handle *table = create("t", 1);
    float rows[COUNT_OF(ids)];
    OK(emb_mset(table, ids, COUNT_OF(ids), FLOATS(0, 1, 2, 3, 4, 5, 6), EMB_F32));
    OK(emb_get(table, ids, COUNT_OF(ids), rows, EMB_F32));
    ASSERT_FLOATS(rows, 0, 1, 2, 3, 4, 5, 6);
}

CASE(each_call_has_its_own_dtype)
{
    emb_table_handle *table = create("t", 2);
    uint16_t halves[2];
    OK(emb_mset(table, IDS(1), ((double[]){1.5, -2}), EMB_F64));
    OK(emb_get(table, IDS(1), halves, EMB_F16));
    assert_memory_equal(halves, ((uint16_t[]){0x3e00, 0xc000}), sizeof halves);
}

CASE(an_empty_batch_is_legal)
{
    emb_table_handle *table = create("t", 2);
    size_t deleted = 1;
    OK(emb_get(table, NULL, 0, NULL, EMB_F32));
    OK(emb_exists(table, NULL, 0, NULL));
    OK(emb_mset(table, NULL, 0, NULL, EMB_F32));
    OK(emb_merge(table, NULL, 0, NULL, EMB_F32, 2));
    OK(emb_del(table, NULL, 0, &deleted));
    assert_int_equal(deleted, 0);
}

CASE(bad_input_is_refused_and_changes_nothing)
{
    emb_table_handle *table = create("t", 1);
    const int64_t id = 1;
    FAILS(emb_mset(table, IDS(1, 2), FLOATS(1, NAN), EMB_F32), EMB_ERR, "");
    FAILS(emb_merge(table, IDS(1), FLOATS(1), EMB_F32, INFINITY), EMB_ERR, "finite scale");
    FAILS(emb_mset(table, IDS(1), FLOATS(1), (emb_dtype)99), EMB_ERR, "99");
    FAILS(emb_mset(table, &id, SIZE_MAX / 2, FLOATS(1), EMB_F32), EMB_ERR, "no array");
    FAILS(emb_create(client, "t", 3, EMB_F32, NULL, NULL), EMB_ERR, "3");
    FAILS(emb_create(client, "u", 3, EMB_F32, "COLOUR red", NULL), EMB_ERR, "COLOUR");
    assert_int_equal(row_count("t"), 0);
}

CASE(a_scan_gives_each_row_once)
{
    enum { COUNT = 5000, PAGE = 700 };
    emb_table_handle *table = create("t", 3);
    int64_t *ids = array_of(PAGE, sizeof *ids);
    double(*rows)[3] = array_of(PAGE, sizeof *rows);
    int *seen = array_of(COUNT, sizeof *seen);
    uint64_t cursor = 0;
    fill(table, COUNT);
    do {
        size_t count;
        OK(emb_scan(table, &cursor, PAGE, ids, rows, EMB_F64, &count));
        for (size_t i = 0; i < count; i++) {
            assert_in_range(ids[i], 0, COUNT - 1);
            assert_true(rows[i][2] == (double)ids[i]);
            seen[ids[i]]++;
        }
    } while (cursor);
    for (size_t id = 0; id < COUNT; id++)
        assert_int_equal(seen[id], 1);
}

CASE(a_batch_of_300000_ids_with_some_missing_comes_back_in_order)
{
    enum { COUNT = 300000 };
    emb_table_handle *table = create("t", 1);
    int64_t *ids = ids_below(COUNT);
    float *rows = array_of(COUNT, sizeof *rows);
    fill(table, COUNT);
    for (size_t i = 0; i < COUNT; i += 3)
        ids[i] = -1 - ids[i];
    OK(emb_get(table, ids, COUNT, rows, EMB_F32));
    for (size_t i = 0; i < COUNT; i++)
        assert_true(rows[i] == (i % 3 ? (float)i : 7));
    assert_int_equal(row_count("t"), COUNT + COUNT / 3);
}

CASE(a_table_of_another_dim_never_overruns_the_array)
{
    emb_table_handle *table = create("t", 2);
    const size_t other_dims[] = {1, 4, 60000};
    float rows[4] = {0, 0, -1, -1};
    size_t count;
    fill(table, 1);
    assert_filled(table, 1);
    for (size_t i = 0; i < COUNT_OF(other_dims); i++) {
        fill(create("next", other_dims[i]), 1);
        OK(emb_rename(client, "next", "t", true));
        FAILS(emb_get(table, IDS(0), rows, EMB_F32), EMB_ERR, "open it again");
        FAILS(emb_scan(table, &(uint64_t){0}, 1, (int64_t[1]){0}, rows, EMB_F32, &count), EMB_ERR,
              "open it again");
        FAILS(emb_mset(table, IDS(0, 1), rows, EMB_F32), EMB_ERR, "");
        ASSERT_FLOATS(rows + 2, -1, -1);
    }
}

CASE(a_table_of_another_dtype_is_converted)
{
    emb_table_handle *table = create("t", 1);
    float row;
    size_t count;
    assert_true(first_value(table, 1) == 7);
    OK(emb_create(client, "next", 1, EMB_I32, NULL, NULL));
    OK(emb_rename(client, "next", "t", true));
    OK(emb_mset(table, IDS(1), FLOATS(3), EMB_F32));
    assert_true(first_value(table, 1) == 3);
    OK(emb_scan(table, &(uint64_t){0}, 1, (int64_t[1]){0}, &row, EMB_F32, &count));
    assert_true(count == 1 && row == 3);
}

enum { NARROW_DIM = 64, NARROW_ROWS = 300, NARROW_VALUES = NARROW_DIM * NARROW_ROWS };

/* Swaps in a table whose every other id has a row. */
static void swap_in(size_t dim, emb_dtype dtype)
{
    emb_table_handle *next;
    float *row = array_of(dim, sizeof *row);
    OK(emb_create(client, "next", dim, dtype, "INIT UNIFORM -9 9", &next));
    for (int64_t id = 0; id < NARROW_ROWS; id += 2) {
        for (size_t i = 0; i < dim; i++)
            row[i] = dtype == EMB_I8 ? (float)((id + i) % 100) : sinf((float)(id + i));
        OK(emb_mset(next, &id, 1, row, EMB_F32));
    }
    OK(emb_rename(client, "next", "t", true));
}

static void assert_reads_as_the_server_widens(emb_table_handle *table)
{
    const int64_t *ids = ids_below(NARROW_ROWS);
    const char *words[] = {"EMB.PEEK", "t", "BLOB", (const char *)ids, "AS", "f32"};
    const size_t sizes[] = {8, 1, 4, NARROW_ROWS * sizeof *ids, 2, 3};
    emb_response *response;
    OK(emb_command(client, COUNT_OF(words), words, sizes, &response));
    const char *expected = emb_response_string(response, NULL);
    const size_t row_bytes = NARROW_DIM * sizeof(float);
    float *rows = array_of(NARROW_VALUES, sizeof *rows);
    OK(emb_peek(table, ids, NARROW_ROWS, rows, EMB_F32, EMB_MISSING_INIT));
    assert_memory_equal(rows, expected, NARROW_ROWS * row_bytes);
    OK(emb_get(table, ids, NARROW_ROWS, memset(rows, 0, NARROW_ROWS * row_bytes), EMB_F32));
    assert_memory_equal(rows, expected, NARROW_ROWS * row_bytes);

    int64_t found[NARROW_ROWS];
    uint64_t cursor = 0;
    size_t count, total = 0;
    do {
        OK(emb_scan(table, &cursor, 200, found, rows, EMB_F32, &count));
        for (size_t i = 0; i < count; i++, total++)
            assert_memory_equal(rows + i * NARROW_DIM, expected + found[i] * row_bytes, row_bytes);
    } while (cursor);
    assert_int_equal(total, NARROW_ROWS);
    emb_response_free(response);
}

CASE(narrow_rows_are_widened_exactly_whatever_is_swapped_in)
{
    const emb_dtype dtypes[] = {EMB_Q8, EMB_F16, EMB_BF16, EMB_I8, EMB_F32};
    emb_table_handle *tables[COUNT_OF(dtypes)];
    create("t", 1);
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        swap_in(NARROW_DIM, dtypes[i]);
        OK(emb_open(client, "t", &tables[i]));
        for (size_t older = i + 1; older-- > 0;)
            assert_reads_as_the_server_widens(tables[older]);
    }
}

CASE(rows_of_another_dim_are_not_taken_for_narrow_ones)
{
    emb_table_handle *table;
    float *rows = array_of(NARROW_VALUES, sizeof *rows);
    int64_t *ids = ids_below(NARROW_ROWS);
    size_t count;
    create("t", 1);
    swap_in(NARROW_DIM, EMB_F16);
    OK(emb_open(client, "t", &table));
    for (int turn = 0; turn < 2; turn++) {
        swap_in(turn ? NARROW_DIM * 2 : NARROW_DIM / 2, turn ? EMB_F16 : EMB_F32);
        FAILS(emb_get(table, ids, 1, rows, EMB_F32), EMB_ERR, "open it again");
        FAILS(emb_get(table, ids, NARROW_ROWS, rows, EMB_F32), EMB_ERR, "open it again");
        FAILS(emb_scan(table, &(uint64_t){0}, NARROW_ROWS, ids, rows, EMB_F32, &count), EMB_ERR,
              "open it again");
    }
}

CASE(a_read_sees_the_writes_still_in_flight)
{
    emb_table_handle *table = create("t", 1);
    emb_table_handle *twin = create("t", 1);
    for (int64_t round = 1; round <= 100; round++) {
        emb_pending *first, *second, *read, *creation;
        float one = 1, seen;
        uint8_t found;
        OK(emb_submit_merge(table, IDS(0), &one, EMB_F32, 1, &first));
        OK(emb_submit_get(twin, IDS(0), &seen, EMB_F32, &read));
        OK(emb_submit_merge(table, IDS(0), &one, EMB_F32, 1, &second));
        assert_true(first_value(twin, 0) == 7 + 2 * round);
        OK(emb_wait(second));
        OK(emb_wait(read));
        OK(emb_wait(first));
        assert_true(seen == 6 + 2 * round);

        OK(emb_submit_get(table, &round, 1, &seen, EMB_F32, &creation));
        OK(emb_exists(twin, &round, 1, &found));
        assert_int_equal(found, 1);
        OK(emb_wait(creation));
    }
}

CASE(full_buffers_in_both_directions_do_not_deadlock)
{
    enum { ROUNDS = 8, COUNT = 8192, DIM = 256 };
    emb_table_handle *table = create("t", DIM);
    int64_t *ids = ids_below(COUNT);
    float *ones = array_of(COUNT, sizeof(float[DIM]));
    float *seen[ROUNDS];
    emb_pending *writes[ROUNDS], *reads[ROUNDS];
    for (size_t i = 0; i < COUNT * DIM; i++)
        ones[i] = 1;
    for (size_t round = 0; round < ROUNDS; round++) {
        seen[round] = array_of(COUNT, sizeof(float[DIM]));
        OK(emb_submit_merge(table, ids, COUNT, ones, EMB_F32, 1, &writes[round]));
        OK(emb_submit_get(table, ids, COUNT, seen[round], EMB_F32, &reads[round]));
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        OK(emb_wait(reads[round]));
        OK(emb_wait(writes[round]));
        assert_true(seen[round][0] == 8 + round && seen[round][COUNT * DIM - 1] == 8 + round);
    }
}

CASE(each_pending_request_has_its_own_result)
{
    emb_table_handle *table = create("t", 1);
    emb_pending *pending[EMB_MAX_PENDING];
    const float values[] = {1, NAN};
    int64_t *ids = ids_below(EMB_MAX_PENDING);
    for (size_t i = 0; i < EMB_MAX_PENDING; i++)
        OK(emb_submit_mset(table, &ids[i], 1, &values[i % 2], EMB_F32, &pending[i]));
    FAILS(emb_del(table, IDS(0), NULL), EMB_ERR, "emb_wait");
    for (size_t i = EMB_MAX_PENDING; i-- > 0;)
        assert_int_equal(emb_wait(pending[i]), i % 2 ? EMB_ERR : EMB_OK);
    assert_int_equal(row_count("t"), EMB_MAX_PENDING / 2);
    /* emb_close frees one that was never waited for. */
    OK(emb_submit_del(table, ids, 1, NULL, pending));
}

CASE(corked_requests_of_all_sizes_arrive_whole_and_in_order)
{
    enum { ROUNDS = 400, MOST = 3000, DIM = 16 };
    emb_table_handle *table = create("t", DIM);
    int64_t *ids = ids_below(MOST);
    float *ones = array_of(MOST, sizeof(float[DIM]));
    float seen[ROUNDS][DIM];
    emb_pending *writes[ROUNDS], *reads[ROUNDS];
    for (size_t i = 0; i < MOST * DIM; i++)
        ones[i] = 1;
    emb_cork(client);
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t count = round % (ROUNDS / 8) == 7 ? MOST : 1 + round % 40;
        OK(emb_submit_merge(table, ids, count, ones, EMB_F32, 1, &writes[round]));
        OK(emb_submit_get(table, ids, 1, seen[round], EMB_F32, &reads[round]));
    }
    for (size_t round = ROUNDS; round-- > 0;) {
        OK(emb_wait(reads[round]));
        OK(emb_wait(writes[round]));
        assert_true(seen[round][DIM - 1] == 8 + round);
    }
    assert_true(first_value(table, MOST - 1) == 7 + 8);
}

CASE(any_command_can_be_run)
{
    enum { BYTES = 300000 };
    emb_table_handle *table = create("t", 1);
    char *noise = array_of(BYTES, 1);
    emb_response *response;
    size_t size;
    for (size_t i = 0; i < BYTES; i++)
        noise[i] = (char)(i * i >> 3);
    OK(emb_command(client, 2, (const char *[]){"ECHO", noise}, (size_t[]){4, BYTES}, &response));
    assert_memory_equal(emb_response_string(response, &size), noise, BYTES);
    assert_int_equal(size, BYTES);
    emb_response_free(response);
    FAILS(emb_command(client, WORDS("NONESUCH"), &response), EMB_ERR, "NONESUCH");
    assert_null(response);

    OK(emb_command(client, WORDS("MULTI"), NULL));
    OK(emb_command(client, WORDS("EMB.DEL", "t", "1"), NULL));
    OK(emb_command(client, WORDS("EMB.DEL", "nowhere", "1"), NULL));
    FAILS(emb_del(table, IDS(1), NULL), EMB_ERR, "MULTI");
    OK(emb_command(client, WORDS("EXEC"), &response));
    assert_int_equal(emb_response_kind_of(emb_response_item(response, 0)), EMB_RESPONSE_INTEGER);
    assert_int_equal(emb_response_kind_of(emb_response_item(response, 1)), EMB_RESPONSE_ERROR);
    emb_response_free(response);
    OK(emb_del(table, IDS(1), NULL));
}

enum { MERGES_EACH = 200 };

static void merge_into_own_row(emb_table_handle *table)
{
    int64_t ids[] = {0, getpid()};
    for (int done = 1; done <= MERGES_EACH; done++) {
        OK(emb_merge(table, ids, 2, FLOATS(1, 1), EMB_F32, 1));
        assert_true(first_value(table, ids[1]) == 7 + done);
    }
}

static emb_pending *made_before_fork;

static void carry_on_in_child(emb_table_handle *table)
{
    FAILS(emb_wait(made_before_fork), EMB_IO, "fork");
    merge_into_own_row(table);
}

CASE(forked_children_share_neither_replies_nor_writer_names)
{
    emb_table_handle *table = create("t", 1);
    OK(emb_submit_merge(table, IDS(0), FLOATS(1), EMB_F32, 1, &made_before_fork));
    pid_t children[] = {spawn(carry_on_in_child, table), spawn(carry_on_in_child, table)};
    OK(emb_wait(made_before_fork));
    merge_into_own_row(table);
    assert_exits_cleanly(children[0]);
    assert_exits_cleanly(children[1]);
    assert_true(first_value(table, 0) == 7 + 1 + 3 * MERGES_EACH);
}
