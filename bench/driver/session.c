#include "session.h"

#include "values.h"

enum {
    /* So that reading the clock costs nothing beside the fastest lookups. */
    STRETCH_IDS = 512,
    STRETCH_VALUES = 1 << 17,
    /* Several clients start each stretch together, which takes longer. */
    SHARED_STRETCH_CALLS = 2048,
    SHARED_STRETCH_VALUES = 1 << 20,
    /* However narrow its row, an id takes about as long as so many values. */
    VALUES_AN_ID = 32,
    /* Each client has its own ids that no table holds. */
    MISSING_BITS = 32
};

static size_t call_ids(const bench_job *job)
{
    return job->batch * bench_parts(job);
}

static size_t stretch_ids(const bench_job *job)
{
    size_t shared = EMB_MIN(SHARED_STRETCH_CALLS * call_ids(job),
                            SHARED_STRETCH_VALUES / EMB_MAX(job->dim, VALUES_AN_ID));
    size_t alone = EMB_MIN(STRETCH_IDS, STRETCH_VALUES / job->dim);
    size_t ids = job->clients > 1 ? shared / job->clients : alone;
    return job->times_each ? call_ids(job) : emb_round_up(EMB_MAX(ids, 1), call_ids(job));
}

bench_session bench_open(const bench_store *store, const bench_job *job, size_t client_number)
{
    return (bench_session){
        .store = store,
        .job = job,
        .self = store->open(job),
        .stretch = bench_batch_allocate(stretch_ids(job), job->row_bytes),
        .picker = {job->pattern, job->rows / job->tables, bench_random(), 0},
        .next_missing = (client_number + 1) << MISSING_BITS,
    };
}

size_t bench_run(const bench_session *session, bench_command command, bench_batch all)
{
    size_t each = call_ids(session->job), sum = 0;
    for (size_t first = 0; first < all.count; first += each)
        sum += session->store->run(session->self, command,
                                   bench_slice(session->job, all, first, each));
    return sum;
}

/* No two tables share an id, so a peer can keep them all in one key space. */
static int64_t id_of(const bench_session *session, size_t table, uint64_t row)
{
    uint64_t number = table * session->picker.rows + row;
    return session->store->numbered ? (int64_t)number
                                    : emb_id_of_row(session->job->pattern, number);
}

void bench_take_ids(bench_session *session)
{
    const bench_job *job = session->job;
    int64_t *ids = session->stretch.ids;
    for (size_t part = 0; part < session->stretch.count / job->batch; part++)
        for (size_t i = 0; i < job->batch; i++)
            *ids++ = job->misses
                         ? id_of(session, 0, session->next_missing++)
                         : id_of(session, part % job->tables, emb_pick_row(&session->picker));
}

bench_batch bench_take_consecutive(const bench_session *session, uint64_t first, size_t most)
{
    const bench_job *job = session->job;
    const uint64_t rows = session->picker.rows;
    bench_batch batch = session->stretch;
    size_t room = EMB_MIN(EMB_MIN(batch.count, most), rows * job->tables);
    size_t each = EMB_MAX(EMB_MIN(room / bench_parts(job), job->batch), 1);
    size_t calls = each < job->batch ? 1 : EMB_MAX(room / call_ids(job), 1);
    batch.count = 0;
    for (size_t part = 0; part < calls * bench_parts(job); part++) {
        for (size_t i = 0; i < each; i++, batch.count++) {
            uint64_t row = (first + part / job->tables * each + i) % rows;
            batch.ids[batch.count] = first < rows ? id_of(session, part % job->tables, row)
                                                  : id_of(session, 0, first + batch.count);
        }
    }
    return batch;
}
