#include "turns.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "values.h"

/* Verifying every stretch would give the server time to fall asleep. */
enum { VERIFY_EVERY = 16 };

typedef struct member {
    bench_crew *crew;
    bench_session session;
    int64_t start_ns, end_ns; /* of its last stretch */
    size_t rows;
} member;

struct bench_crew {
    const bench_operation *operation;
    pthread_barrier_t barrier;
    size_t count;
    member members[]; /* the first is the main thread */
};

static void record(bench_turn *turn, size_t rows, int64_t took_ns)
{
    turn->rows += rows;
    turn->timed_ns += took_ns;
    emb_latencies_add(&turn->stretches, took_ns);
}

void bench_fill(const bench_store *store, const bench_job *job, bench_turn *turn)
{
    static bench_session session;
    session = bench_open(store, job, 0);
    int64_t start_ns = emb_clock_ns();
    for (uint64_t first = 0; first < session.picker.rows;) {
        size_t left = (session.picker.rows - first) * job->tables;
        bench_batch batch = bench_take_consecutive(&session, first, left);
        bench_make_rows(job, batch, 0);
        int64_t before_ns = emb_clock_ns();
        bench_run(&session, BENCH_MSET, batch);
        record(turn, batch.count, emb_clock_ns() - before_ns);
        first += batch.count / job->tables;
    }
    turn->wall_ns = emb_clock_ns() - start_ns;
}

static void meet(bench_crew *crew)
{
    if (crew->count > 1)
        pthread_barrier_wait(&crew->barrier);
}

static void run_stretch(member *self)
{
    const bench_operation *operation = self->crew->operation;
    bench_session *session = &self->session;
    meet(self->crew);
    bench_take_ids(session);
    if (operation->prepare)
        operation->prepare(session);
    meet(self->crew);
    self->start_ns = emb_clock_ns();
    size_t result = bench_run(session, operation->command, session->stretch);
    self->end_ns = emb_clock_ns();
    self->rows = operation->is_paged ? result : session->stretch.count;
    meet(self->crew);
    bench_restore(session, operation);
    meet(self->crew);
}

static void *follow(void *context)
{
    for (;;)
        run_stretch(context);
    return NULL;
}

bench_crew *bench_crew_start(const bench_store *store, const bench_job *job,
                             const bench_operation *operation)
{
    bench_crew *crew = bench_allocate(sizeof *crew + job->clients * sizeof(member));
    crew->operation = operation;
    crew->count = job->clients;
    pthread_barrier_init(&crew->barrier, NULL, (unsigned)crew->count);
    for (size_t i = 0; i < crew->count; i++) {
        crew->members[i] = (member){.crew = crew, .session = bench_open(store, job, i)};
        pthread_t thread;
        if (i && ((errno = pthread_create(&thread, NULL, follow, &crew->members[i])) ||
                  (errno = pthread_detach(thread))))
            err(1, "cannot start a thread");
    }
    return crew;
}

static void record_stretch(const bench_crew *crew, bench_turn *turn)
{
    int64_t start_ns = INT64_MAX, end_ns = 0;
    size_t rows = 0;
    for (const member *each = crew->members; each < crew->members + crew->count; each++) {
        start_ns = EMB_MIN(start_ns, each->start_ns);
        end_ns = EMB_MAX(end_ns, each->end_ns);
        rows += each->rows;
    }
    record(turn, rows, end_ns - start_ns);
}

static bool is_over(int64_t elapsed_ns, double seconds)
{
    if (isinf(seconds))
        return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
    return (double)elapsed_ns >= seconds * 1e9;
}

void bench_take_turn(bench_crew *crew, double seconds, bench_turn *turn)
{
    const bench_session *session = &crew->members[0].session;
    const bench_store *store = session->store;
    bench_command command = crew->operation->command;
    bool is_lookup = (command == BENCH_GET || command == BENCH_PEEK) && !session->job->misses;
    int64_t start_ns = emb_clock_ns();
    do {
        run_stretch(crew->members);
        record_stretch(crew, turn);
        if (is_lookup && !store->hollow && turn->stretches.count % VERIFY_EVERY == 0)
            bench_verify_rows(session->job, session->stretch);
        if (session->job->pause_us)
            usleep((useconds_t)session->job->pause_us);
        turn->wall_ns = emb_clock_ns() - start_ns;
    } while (!is_over(turn->wall_ns, seconds));
    if (store->finish) {
        store->finish(session->self);
        int64_t took_ns = emb_clock_ns() - start_ns - turn->wall_ns;
        turn->timed_ns += took_ns;
        turn->wall_ns += took_ns;
    }
    if (!store->hollow)
        crew->operation->verify(session, command);
}
