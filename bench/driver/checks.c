#include "checks.h"

#include <math.h>

#include "values.h"

enum { MOST_IDS = 4096, MOST_VALUES = 1 << 16 };

/* The default initializer stays within this. */
#define INITIAL_BOUND 0.051f

static void require(bool holds, const char *complaint)
{
    if (!holds)
        errx(1, "%s; was the table filled with these rows and dim?", complaint);
}

static bench_batch take_ids(const bench_session *session, bool missing)
{
    uint64_t first = missing ? session->next_missing : bench_random() % session->picker.rows;
    return bench_take_consecutive(session, first,
                                  EMB_MIN(MOST_IDS, MOST_VALUES / session->job->dim));
}

/* Reads rows as floats, for the caller to free. */
static float *fetch(const bench_session *session, bench_batch batch)
{
    batch.rows = bench_allocate(batch.count * session->job->row_bytes);
    bench_run(session, BENCH_PEEK, batch);
    float *values = bench_decode(session->job, batch);
    free(batch.rows);
    return values;
}

/* Frees both. */
static void require_close(float *found, float *expected, size_t count, float tolerance)
{
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(found[i] - expected[i]) <= tolerance * (1 + fabsf(expected[i]))))
            errx(1, "wrong result: expected %g, got %g", expected[i], found[i]);
    free(found);
    free(expected);
}

/* Also checks that the rows came to be, if they were to. */
static void delete_new(const bench_session *session, bench_batch batch, bool is_created)
{
    if (session->job->misses)
        require(bench_run(session, BENCH_DEL, batch) == (is_created ? batch.count : 0),
                "the wrong rows were created");
}

void bench_check_lookup(const bench_session *session, bench_command command)
{
    const bench_job *job = session->job;
    if (!job->misses) {
        bench_verify_rows(job, session->stretch); /* the last that was timed */
        return;
    }
    bench_batch batch = take_ids(session, true);
    bench_make_constant(job, batch, 1);
    bench_run(session, command, batch);
    size_t count = batch.count * job->dim;
    require_close(bench_decode(job, batch), bench_allocate(count * sizeof(float)), count,
                  INITIAL_BOUND);
    delete_new(session, batch, command == BENCH_GET);
}

void bench_check_count(const bench_session *session, bench_command command)
{
    require(!bench_run(session, command, take_ids(session, true)), "a missing row was counted");
    bench_batch batch = take_ids(session, false);
    require(bench_run(session, command, batch) == batch.count, "a row was not counted");
    if (command == BENCH_DEL) {
        require(!bench_run(session, BENCH_EXISTS, batch), "a row was not deleted");
        bench_make_rows(session->job, batch, 0);
        bench_run(session, BENCH_MSET, batch);
    }
}

void bench_check_write(const bench_session *session, bench_command command)
{
    const bench_job *job = session->job;
    bench_batch batch = take_ids(session, job->misses);
    size_t count = batch.count * job->dim;
    float *expected;
    if (command == BENCH_MSET) {
        bench_make_rows(job, batch, bench_random());
        expected = bench_decode(job, batch);
    } else {
        expected = fetch(session, batch);
        for (size_t i = 0; i < count; i++)
            expected[i] += 1;
        bench_make_constant(job, batch, 1);
    }
    bench_run(session, command, batch);
    require_close(fetch(session, batch), expected, count, bench_tolerance(job, 0));
    bench_make_rows(job, batch, 0); /* or sums of integers would pile up */
    if (command == BENCH_MERGE && !job->misses)
        bench_run(session, BENCH_MSET, batch);
    delete_new(session, batch, true);
}

/* The step depends on state that is not at hand, but a positive gradient must lower the values.
 * In 16 bits, rounding leaves many as they are. */
void bench_check_step(const bench_session *session, bench_command command)
{
    const bench_job *job = session->job;
    bench_batch batch = take_ids(session, job->misses);
    float *before = fetch(session, batch);
    bench_make_constant(job, batch, 1);
    bench_run(session, command, batch);
    float *after = fetch(session, batch);
    size_t count = batch.count * job->dim, lowered = 0, raised = 0;
    for (size_t i = 0; i < count; i++) {
        lowered += after[i] < before[i];
        raised += after[i] > before[i];
    }
    bool is_coarse = emb_dtypes[job->dtype].value_bytes < sizeof(float);
    require(!raised && lowered > (is_coarse ? 0 : count / 2), "a step left wrong rows");
    free(before);
    free(after);
    delete_new(session, batch, true);
}

/* The ids of one call. */
static bench_batch take_call(const bench_session *session)
{
    const bench_job *job = session->job;
    return bench_slice(job, take_ids(session, job->misses), 0, job->batch * bench_parts(job));
}

void bench_check_pool(const bench_session *session, bench_command command)
{
    const bench_job *job = session->job;
    bench_batch batch = take_call(session);
    float *rows = fetch(session, batch);
    const float *value = rows;
    bench_run(session, command, batch);
    for (size_t number = 0; number < bench_parts(job); number++) {
        bench_batch part = bench_part(job, batch, number);
        bench_batch sums = bench_slice(job, part, 0, bench_bag_count(part.count));
        float *expected = bench_allocate(sums.count * job->dim * sizeof *expected);
        for (size_t i = 0; i < part.count; i++)
            for (size_t column = 0; column < job->dim; column++)
                expected[i / BENCH_BAG_IDS * job->dim + column] += *value++;
        require_close(bench_decode(job, sums), expected, sums.count * job->dim, 1e-4f);
    }
    free(rows);
    delete_new(session, batch, true);
}

void bench_check_page(const bench_session *session, bench_command command)
{
    bench_batch page = bench_slice(session->job, session->stretch, 0, session->job->batch);
    size_t count = 0;
    for (int tries = 0; !count && tries < 1000; tries++)
        count = bench_run(session, command, page);
    require(count > 0, "no page had a row");
    bench_verify_rows(session->job, bench_slice(session->job, page, 0, count));
}

/* The nearest to a stored row is that row, or its equal. */
void bench_check_nearest(const bench_session *session, bench_command command)
{
    bench_batch batch = take_call(session);
    bench_run(session, BENCH_PEEK, batch);
    float *expected = bench_decode(session->job, batch);
    memset(batch.ids, 0xff, batch.count * sizeof *batch.ids);
    bench_run(session, command, batch);
    require_close(fetch(session, batch), expected, batch.count * session->job->dim, 1e-3f);
}

void bench_check_norms(const bench_session *session, bench_command command)
{
    const bench_job *job = session->job;
    bench_batch batch = take_call(session);
    float *rows = fetch(session, batch);
    float *expected = bench_allocate(batch.count * sizeof *expected);
    float *found = bench_allocate(batch.count * sizeof *found);
    for (size_t i = 0; i < batch.count * job->dim; i++)
        expected[i / job->dim] += rows[i] * rows[i];
    free(rows);
    bench_run(session, command, batch);
    bench_format vector = {EMB_F32, batch.count, job->wire.text};
    bench_convert(vector, batch.rows, 1, bench_floats(batch.count), found);
    require_close(found, expected, batch.count, 1e-3f);
}
