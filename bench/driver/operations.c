#include "operations.h"

#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "trainer.h"
#include "values.h"

enum {
    /* So that reading the clock costs nothing beside the fastest lookups. */
    MIN_STRETCH_IDS = 512,
    /* Verifying every stretch would give the server time to fall asleep. */
    VERIFY_EVERY = 16
};

static size_t stretch_values(const bench_session *session)
{
    return session->stretch.count * session->job->dim;
}

static void prepare_get(const bench_session *session)
{
    (void)session;
}

static void prepare_mset(const bench_session *session)
{
    bench_make_rows(session->stretch, session->job->dim, bench_random());
}

static void predict_mset(float *values, const float *sent, size_t count)
{
    memcpy(values, sent, count * sizeof *values);
}

static void prepare_merge(const bench_session *session)
{
    float *values = session->stretch.rows;
    if (values[0] == BENCH_INCREMENT) /* they are still there from the last stretch */
        return;
    for (size_t i = 0; i < stretch_values(session); i++)
        values[i] = BENCH_INCREMENT;
}

static void predict_merge(float *values, const float *sent, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] += sent[i];
}

static void verify_push(const bench_session *session);
static void verify_pool(const bench_session *session);

const bench_operation bench_operations[] = {
    {"get", offsetof(bench_store, get), prepare_get, .reads = true},
    {"mset", offsetof(bench_store, mset), prepare_mset, .predict = predict_mset},
    {"merge", offsetof(bench_store, merge), prepare_merge, .predict = predict_merge},
    {"push", offsetof(bench_store, push), prepare_merge, .verify = verify_push},
    {"pool", offsetof(bench_store, pool), prepare_get, .verify = verify_pool},
    {0},
};

bench_session bench_open(const bench_store *store, const bench_job *job)
{
    size_t count = emb_round_up(MIN_STRETCH_IDS, job->batch);
    bench_batch stretch = {bench_allocate(count * sizeof(int64_t)),
                           bench_allocate(count * bench_row_bytes(job)), count};
    return (bench_session){store, job, store->open(job), stretch};
}

static void call_in_batches(const bench_session *session, bench_call *call, bench_batch all)
{
    const bench_job *job = session->job;
    for (size_t first = 0; first < all.count; first += job->batch)
        call(session->self, (bench_batch){all.ids + first, all.rows + first * job->dim,
                                          EMB_MIN(job->batch, all.count - first)});
}

/* Puts distinct ids in the stretch, from row `first` until either it or the table ends. */
static bench_batch take_consecutive_ids(const bench_session *session, size_t first)
{
    bench_batch batch = session->stretch;
    batch.count = EMB_MIN(batch.count, session->job->rows - first);
    for (size_t i = 0; i < batch.count; i++)
        batch.ids[i] = bench_id_of(session->store, first + i);
    return batch;
}

/* Row k comes about 1 / (k + 1) times as often as row 0. */
static uint64_t zipf_row(size_t rows)
{
    double place = exp((double)bench_random() * 0x1p-64 * log((double)rows + 1)) - 1;
    return EMB_MIN((uint64_t)place, rows - 1);
}

static void take_random_ids(const bench_session *session)
{
    for (size_t i = 0; i < session->stretch.count; i++) {
        uint64_t row_number = (unsigned __int128)bench_random() * session->job->rows >> 64;
        if (session->job->zipf)
            row_number = zipf_row(session->job->rows);
        session->stretch.ids[i] = bench_id_of(session->store, row_number);
    }
}

void bench_fill(const bench_session *session)
{
    if (!session->store->mset)
        errx(1, "the store %s cannot be filled", session->store->name);
    for (size_t first = 0; first < session->job->rows; first += session->stretch.count) {
        bench_batch batch = take_consecutive_ids(session, first);
        bench_make_rows(batch, session->job->dim, 0);
        call_in_batches(session, session->store->mset, batch);
    }
}

/* Repeats the write between two reads. Its ids are distinct, as read, add and write back needs. */
static void verify_write(const bench_session *session, const bench_operation *operation,
                         bench_call *call)
{
    bench_batch sent = take_consecutive_ids(session, bench_random() % session->job->rows);
    size_t size_bytes = sent.count * bench_row_bytes(session->job);
    bench_batch expected = {sent.ids, bench_allocate(size_bytes), sent.count};
    bench_batch found = {sent.ids, bench_allocate(size_bytes), sent.count};

    call_in_batches(session, session->store->get, expected);
    bench_verify_rows(expected, session->job->dim);
    operation->prepare(session);
    operation->predict(expected.rows, sent.rows, sent.count * session->job->dim);
    call_in_batches(session, call, sent);
    call_in_batches(session, session->store->get, found);
    if (memcmp(expected.rows, found.rows, size_bytes) != 0)
        errx(1, "%s left wrong rows", operation->name);
    free(expected.rows);
    free(found.rows);
}

/* Reads the rows of some ids into memory that the caller frees. */
static bench_batch fetch(const bench_session *session, bench_batch ids)
{
    ids.rows = bench_allocate(ids.count * bench_row_bytes(session->job));
    call_in_batches(session, session->store->get, ids);
    return ids;
}

/* The step depends on state that is not at hand, but a positive gradient must lower a value. */
static void verify_push(const bench_session *session)
{
    bench_batch sent = take_consecutive_ids(session, bench_random() % session->job->rows);
    bench_batch before = fetch(session, sent);
    prepare_merge(session);
    call_in_batches(session, session->store->push, sent);
    bench_batch after = fetch(session, sent);
    size_t values = sent.count * session->job->dim;
    size_t lowered = 0;
    for (size_t i = 0; i < values; i++)
        lowered += after.rows[i] < before.rows[i];
    if (2 * lowered <= values)
        errx(1, "push left wrong rows");
    free(before.rows);
    free(after.rows);
}

static void verify_pool(const bench_session *session)
{
    size_t dim = session->job->dim;
    bench_batch sums = {session->stretch.ids, session->stretch.rows, session->job->batch};
    bench_batch rows = fetch(session, sums);
    size_t size_bytes = bench_bag_count(sums.count) * bench_row_bytes(session->job);
    float *expected = bench_allocate(size_bytes);
    bench_verify_rows(rows, dim);
    bench_sum_bags(rows, dim, expected);
    session->store->pool(session->self, sums);
    if (memcmp(expected, sums.rows, size_bytes) != 0)
        errx(1, "pool gave wrong sums");
    free(expected);
    free(rows.rows);
}

static bool is_over(int64_t elapsed_us, double seconds)
{
    if (isinf(seconds))
        return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
    return (double)elapsed_us >= seconds * 1e6;
}

bench_turn bench_run(const bench_session *session, const bench_operation *operation, double seconds)
{
    const bench_store *store = session->store;
    bench_call *call = *(bench_call *const *)((const char *)store + operation->call_offset);
    if (!call)
        errx(1, "the store %s has no %s", store->name, operation->name);

    bench_turn turn = {0};
    int64_t start_us = emb_clock_us();
    for (uint64_t stretches = 0; !stretches || !is_over(turn.wall_us, seconds); stretches++) {
        take_random_ids(session);
        operation->prepare(session);
        int64_t before_us = emb_clock_us();
        call_in_batches(session, call, session->stretch);
        int64_t took_us = emb_clock_us() - before_us;
        if (operation->reads && !store->hollow && stretches % VERIFY_EVERY == 0)
            bench_verify_rows(session->stretch, session->job->dim);
        turn.rows += session->stretch.count;
        turn.timed_us += took_us;
        turn.longest_us = EMB_MAX(turn.longest_us, took_us);
        turn.wall_us = emb_clock_us() - start_us;
    }
    if (store->finish) {
        store->finish(session->self);
        int64_t took_us = emb_clock_us() - start_us - turn.wall_us;
        turn.timed_us += took_us;
        turn.wall_us += took_us;
    }
    if (operation->predict && !store->hollow)
        verify_write(session, operation, call);
    if (operation->verify)
        operation->verify(session);
    return turn;
}
