#include "operations.h"

#include "checks.h"
#include "values.h"

static void make_rows(const bench_session *session)
{
    bench_make_rows(session->job, session->stretch, bench_random());
}

/* Integers get zeros, which take as long, since their sums would soon overflow. */
static void make_increments(const bench_session *session)
{
    bool is_float = emb_dtypes[session->job->dtype].is_float;
    bench_make_constant(session->job, session->stretch, is_float ? BENCH_INCREMENT : 0);
}

/* Leaves the stretch's rows, and no others, waiting in the change feed. */
static void make_changes(const bench_session *session)
{
    bench_batch page = bench_slice(session->job, session->stretch, 0, session->job->batch);
    while (session->store->run(session->self, BENCH_CHANGES, page)) {
    }
    bench_batch written = bench_take_consecutive(session, bench_random() % session->picker.rows,
                                                 session->stretch.count);
    bench_make_rows(session->job, written, bench_random());
    bench_run(session, BENCH_MSET, written);
}

static void verify_changes(const bench_session *session, bench_command command)
{
    make_changes(session);
    bench_check_page(session, command);
}

const bench_operation bench_operations[] = {
    {"get", BENCH_GET, .creates = true, .verify = bench_check_lookup},
    {"peek", BENCH_PEEK, .verify = bench_check_lookup},
    {"exists", BENCH_EXISTS, .verify = bench_check_count},
    {"mset", BENCH_MSET, .creates = true, .prepare = make_rows, .verify = bench_check_write},
    {"merge", BENCH_MERGE, .computes = true, .creates = true, .prepare = make_increments,
     .verify = bench_check_write},
    {"del", BENCH_DEL, .verify = bench_check_count},
    {"pool", BENCH_POOL, .computes = true, .creates = true, .verify = bench_check_pool},
    {"push", BENCH_PUSH, .computes = true, .trains = true, .creates = true,
     .prepare = make_increments, .verify = bench_check_step},
    {"scan", BENCH_SCAN, .is_single = true, .is_paged = true, .verify = bench_check_page},
    {"changes", BENCH_CHANGES, .is_single = true, .is_paged = true, .prepare = make_changes,
     .verify = verify_changes},
    {"topk", BENCH_TOPK, .computes = true, .is_single = true, .prepare = make_rows,
     .verify = bench_check_nearest},
    {"eval", BENCH_EVAL, .computes = true, .is_single = true, .verify = bench_check_norms},
    {"run", BENCH_RUN, .computes = true, .is_single = true, .verify = bench_check_norms},
    {"train", BENCH_TRAIN, .computes = true, .is_single = true, .trains = true, .creates = true,
     .verify = bench_check_step},
    {0},
};

void bench_restore(const bench_session *session, const bench_operation *operation)
{
    if (session->job->misses && operation->creates)
        bench_run(session, BENCH_DEL, session->stretch);
    if (!session->job->misses && operation->command == BENCH_DEL) {
        make_rows(session);
        bench_run(session, BENCH_MSET, session->stretch);
    }
}
