/* Tells a crash from damage at every byte of a log. */
#include "persist/log.h"
#include "temporary.h"

enum { FRAMES = 6, SECTOR_BYTES = 512, NUMBER = 7 };

static const emb_frame_kind kinds[FRAMES] = {EMB_FRAME_WRITE, EMB_FRAME_WRITE,  EMB_FRAME_STEP,
                                             EMB_FRAME_STEP,  EMB_FRAME_COMMIT, EMB_FRAME_WRITE};

/* How many records count once each frame is whole. */
static const uint64_t counted[FRAMES] = {1, 2, 2, 2, 4, 5};

typedef struct sample {
    emb_path path;
    uint64_t ends[FRAMES];
} sample;

static sample write_sample(const char *folder, size_t synced_frames)
{
    sample made = {.path = emb_path_of("%s/log", folder)};
    char ids[800];
    memset(ids, 0xab, sizeof ids);
    emb_record record = {.kind = EMB_RECORD_DELETE, .parts[EMB_PART_IDS] = {ids, sizeof ids}};
    emb_error error;
    emb_log log;
    assert_int_equal(emb_log_create(made.path.text, NUMBER, &error), EMB_OK);
    assert_int_equal(emb_log_open(&log, made.path.text, NUMBER, sizeof(emb_log_header), &error),
                     EMB_OK);
    for (size_t i = 0; i < FRAMES; i++) {
        emb_frame frame;
        emb_frame_make(&frame, kinds[i], kinds[i] == EMB_FRAME_COMMIT ? NULL : &record);
        assert_int_equal(emb_log_append(&log, &frame, false, &error), EMB_OK);
        made.ends[i] = log.bytes;
        if (i + 1 == synced_frames)
            assert_int_equal(emb_log_sync(&log, log.bytes, &error), EMB_OK);
    }
    emb_log_close(&log);
    return made;
}

static emb_status count_record(void *context, const emb_record *record, emb_error *error)
{
    (void)record, (void)error;
    ++*(int64_t *)context;
    return EMB_OK;
}

/* The records that were visited, or -1 for damage. */
static int64_t read_sample(const sample *log)
{
    int64_t count = 0;
    emb_log_summary summary;
    emb_error error;
    emb_log_visitor visitor = {.visit = count_record, .context = &count};
    if (emb_log_read(log->path.text, NUMBER, visitor, &summary, &error) == EMB_OK)
        return count;
    assert_non_null(strstr(error.message, log->path.text));
    return -1;
}

static uint64_t counted_before(const sample *log, uint64_t offset)
{
    uint64_t count = 0;
    for (size_t i = 0; i < FRAMES && log->ends[i] <= offset; i++)
        count = counted[i];
    return count;
}

static void a_cut_at_any_byte_keeps_the_whole_requests_before_it(void **folder)
{
    sample log = write_sample(*folder, 0);
    for (uint64_t size = log.ends[FRAMES - 1]; size >= sizeof(emb_log_header); size--) {
        assert_int_equal(truncate(log.path.text, (off_t)size), 0);
        assert_int_equal(read_sample(&log), counted_before(&log, size));
    }
}

static void a_flipped_bit_at_any_byte_is_damage_even_if_never_synced(void **folder)
{
    sample log = write_sample(*folder, 0);
    for (uint64_t offset = 0; flip_bit(log.path.text, offset); offset++) {
        assert_int_equal(read_sample(&log), -1);
        flip_bit(log.path.text, offset);
    }
    assert_int_equal(read_sample(&log), counted[FRAMES - 1]);
}

static void a_zeroed_sector_is_a_cut_only_past_what_was_synced(void **folder)
{
    static const char zeros[SECTOR_BYTES];
    sample log = write_sample(*folder, 2);
    for (uint64_t offset = 0; offset < log.ends[FRAMES - 1]; offset += SECTOR_BYTES) {
        log = write_sample(*folder, 2);
        overwrite(log.path.text, offset, (emb_bytes){zeros, sizeof zeros});
        assert_int_equal(read_sample(&log),
                         offset < log.ends[1] ? -1 : (int64_t)counted_before(&log, offset));
    }
}

static void a_log_under_another_number_is_refused(void **folder)
{
    sample log = write_sample(*folder, 0);
    emb_log_summary summary;
    emb_error error;
    assert_int_equal(emb_log_read(log.path.text, 8, (emb_log_visitor){0}, &summary, &error),
                     EMB_ERR);
    assert_non_null(strstr(error.message, "expected log 8, got log 7"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_cut_at_any_byte_keeps_the_whole_requests_before_it),
        TEST_IN_FOLDER(a_flipped_bit_at_any_byte_is_damage_even_if_never_synced),
        TEST_IN_FOLDER(a_zeroed_sector_is_a_cut_only_past_what_was_synced),
        TEST_IN_FOLDER(a_log_under_another_number_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
