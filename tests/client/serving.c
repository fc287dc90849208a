/* The calls of embstore/serving.h. Each case runs over TCP, a Unix socket and shared memory. */
#include "rig.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__})

static uint64_t stamp_of(emb_table_handle *one, emb_table_handle *other)
{
    uint64_t stamp;
    OK(emb_model_stamp((emb_table_handle *[]){one, other}, 2, &stamp));
    return stamp;
}

CASE(a_restore_takes_back_the_tables_that_were_saved)
{
    emb_table_handle *saved = create("saved", 1);
    emb_table_handle *other = create("other", 1);
    OK(emb_mset(saved, IDS(1), FLOATS(1), EMB_F32));
    OK(emb_save_checkpoint(client, "c", NAMES("saved"), 1));
    FAILS(emb_save_checkpoint(client, "c", NULL, 0), EMB_ERR, "exists");
    FAILS(emb_save_checkpoint(client, "d", NAMES("absent"), 1), EMB_NOTABLE, "absent");
    OK(emb_mset(saved, IDS(1), FLOATS(2), EMB_F32));
    OK(emb_mset(other, IDS(1), FLOATS(2), EMB_F32));
    OK(emb_restore_checkpoint(client, "c"));
    assert_true(first_value(saved, 1) == 1 && first_value(other, 1) == 2);
}

CASE(checkpoints_are_listed_until_dropped)
{
    emb_response *names;
    bool existed;
    create("t", 1);
    OK(emb_save_checkpoint(client, "b", NULL, 0));
    OK(emb_save_checkpoint(client, "a", NULL, 0));
    OK(emb_drop_checkpoint(client, "b", NULL));
    OK(emb_drop_checkpoint(client, "b", &existed));
    assert_false(existed);
    OK(emb_list_checkpoints(client, &names));
    assert_int_equal(emb_response_count(names), 1);
    assert_string_equal(emb_response_string(emb_response_item(names, 0), NULL), "a");
    emb_response_free(names);
    FAILS(emb_restore_checkpoint(client, "b"), EMB_ERR, "no checkpoint");
}

CASE(a_stamp_changes_with_a_swap_and_not_with_a_write)
{
    emb_table_handle *users = create("users", 1);
    emb_table_handle *items = create("items", 1);
    uint64_t before = stamp_of(users, items);
    fill(create("new", 1), 3);
    OK(emb_mset(items, IDS(2), FLOATS(9), EMB_F32));
    assert_true(first_value(users, 2) == 7 && first_value(items, 2) == 9);
    FAILS(emb_swap_in(client, NAMES("new", "absent"), NAMES("items", "users"), 2), EMB_NOTABLE,
          "absent");
    assert_int_equal(stamp_of(users, items), before);
    OK(emb_swap_in(client, NAMES("new"), NAMES("items"), 1));
    assert_int_not_equal(stamp_of(users, items), before);
    assert_filled(items, 3);
}

CASE(changes_fill_the_pages_and_an_error_leaves_the_cursor)
{
    emb_table_handle *table = create("t", 1);
    int64_t ids[2], deleted[2];
    float rows[2];
    emb_change_page page = {
        .capacity = 2, .ids = ids, .rows = rows, .dtype = EMB_F32, .deleted = deleted};
    emb_cursor cursor = {0};
    fill(table, 3);
    OK(emb_changes(table, &cursor, &page));
    assert_true(page.count == 2 && page.is_copying && !page.is_current);
    OK(emb_changes(table, &cursor, &page));
    assert_true(page.count == 1 && !page.is_copying && page.is_current);
    OK(emb_mset(table, IDS(5), FLOATS(50), EMB_F32));
    OK(emb_del(table, IDS(1), NULL));
    OK(emb_changes(table, &cursor, &page));
    assert_true(page.count == 1 && ids[0] == 5 && rows[0] == 50);
    assert_true(page.deleted_count == 1 && deleted[0] == 1);

    const emb_cursor kept = cursor;
    create("new", 1);
    OK(emb_swap_in(client, NAMES("new"), NAMES("t"), 1));
    FAILS(emb_changes(table, &cursor, &page), EMB_RESYNC, "swap");
    assert_string_equal(cursor.text, kept.text);
    assert_int_equal(page.count + page.deleted_count, 0);
}
