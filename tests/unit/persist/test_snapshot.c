/* Snapshots apart from any data folder. */
#include "cli/private_store.h"
#include "persist/snapshot.h"
#include "store/query.h"
#include "temporary.h"

static void set_row(emb_session *session, emb_table *table, int64_t id, float value)
{
    emb_record record = {.kind = EMB_RECORD_SET, .dtype = EMB_F32};
    record.parts[EMB_PART_IDS] = (emb_bytes){(const char *)&id, sizeof id};
    record.parts[EMB_PART_VALUES] = (emb_bytes){(const char *)&value, sizeof value};
    emb_mark mark = emb_mark_make(emb_bytes_of("writer"), (int64_t)value, &record);
    record.parts[EMB_PART_ONCE] = (emb_bytes){(const char *)&mark, sizeof mark};
    int64_t result;
    assert_int_equal(emb_table_write(session, table, &record, &result), EMB_OK);
}

static void end_session(emb_session *session)
{
    emb_scratch_release(&session->scratch);
    emb_store_free(session->store);
}

/* Saves the second of two tables, whose row 5 is 1 at the cut and 2 before the snapshot ends. */
static emb_path save_one_table(const char *folder)
{
    emb_path path = emb_path_of("%s/saved", folder);
    emb_session session = {.store = emb_private_store_new()};
    emb_bytes options = emb_bytes_of("DIM 1 OPTIMIZER ADAGRAD");
    emb_table *table;
    assert_int_equal(emb_store_create(&session, emb_bytes_of("other"), options), EMB_OK);
    assert_int_equal(emb_store_create(&session, emb_bytes_of("chosen"), options), EMB_OK);
    assert_int_equal(emb_store_find(&session, emb_bytes_of("chosen"), &table), EMB_OK);
    set_row(&session, table, 5, 1);

    emb_snapshot *snapshot;
    uint64_t bytes;
    assert_int_equal(emb_snapshot_begin(path.text, &snapshot, &session.error), EMB_OK);
    emb_store_exclude(&session);
    assert_int_equal(emb_snapshot_cut(snapshot, &session, &table, 1), EMB_OK);
    emb_store_admit(&session);
    set_row(&session, table, 5, 2);
    set_row(&session, table, 6, 3);
    assert_false(emb_path_exists(path.text));
    assert_int_equal(emb_snapshot_finish(snapshot, &session, &bytes), EMB_OK);
    emb_snapshot_end(snapshot);
    emb_table_release(table);
    end_session(&session);
    return path;
}

static void a_snapshot_holds_the_chosen_tables_as_they_were_at_the_cut(void **folder)
{
    emb_path path = save_one_table(*folder);
    emb_session session = {.store = emb_private_store_new()};
    emb_manifest manifest;
    emb_table *draft;
    assert_int_equal(emb_manifest_read(path.text, &manifest, &session.error), EMB_OK);
    assert_int_equal(manifest.count, 1);
    assert_string_equal(emb_outline_field(&manifest.tables[0].outline, "name"), "chosen");
    assert_int_equal(
        emb_snapshot_restore(path.text, &manifest, 0, &session, true, (emb_progress){0}, &draft),
        EMB_OK);
    emb_piece rows;
    assert_int_equal(emb_table_scan(&session, draft, &(uint64_t){0}, 10, false, &rows), EMB_OK);
    assert_int_equal(rows.count, 1);
    assert_memory_equal(rows.columns[EMB_COLUMN_IDS], &(int64_t){5}, sizeof(int64_t));
    assert_memory_equal(rows.columns[EMB_COLUMN_VALUES], &(float){1}, sizeof(float));
    emb_table_release(draft);
    emb_manifest_free(&manifest);
    end_session(&session);
}

static emb_status verify(const char *path, emb_error *error)
{
    emb_manifest manifest;
    (void)emb_manifest_read_either(path, &manifest, error);
    emb_status status = error->code ? error->code : emb_snapshot_verify(path, &manifest, 0, error);
    emb_manifest_free(&manifest);
    return status;
}

static void checksums_cover_every_byte_of_every_file(void **folder)
{
    static const char *const names[] = {"manifest.json", "manifest.copy", "0.safetensors"};
    emb_path path = save_one_table(*folder);
    emb_error error;
    for (size_t i = 0; i < EMB_COUNT_OF(names); i++) {
        emb_path file = emb_path_of("%s/%s", path.text, names[i]);
        uint64_t offset = 0;
        for (; flip_bit(file.text, offset); offset++) {
            assert_int_not_equal(verify(path.text, &error), EMB_OK);
            assert_non_null(strstr(error.message, file.text));
            flip_bit(file.text, offset);
        }
        assert_true(offset > 100);
    }
    assert_int_equal(verify(path.text, &error), EMB_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_snapshot_holds_the_chosen_tables_as_they_were_at_the_cut),
        TEST_IN_FOLDER(checksums_cover_every_byte_of_every_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
