#include "server/crew.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "server/host.h"
#include "server/loop.h"

/* With more commands than this blocked at once, the next one holds its loop up. */
enum { MOST_WORKERS = 512, IDLE_US = 10000000 };

/* When there are more busy threads than CPUs, small requests go ahead of long commands. */
enum { LOOP_TURN_US = 500, WORKER_TURN_US = 10000 };

struct emb_crew {
    emb_server *server;
    size_t loop_count;
    emb_loop **loops;

    pthread_mutex_t lock;
    pthread_cond_t vacancy;
    pthread_cond_t departure;
    emb_loop **vacant; /* loops that no thread runs; never more than there are spare threads */
    size_t vacant_count;
    size_t spare_count;
    size_t thread_count;
    bool has_departed;
    pthread_t departed; /* the last thread to end; the next one joins it */
};

typedef struct hand {
    emb_session session; /* first, so that will_block can find the rest */
    emb_crew *crew;
    emb_loop *loop;
    emb_connection *connection;
} hand;

static void *work(void *context);

/* Returns 0 or an errno. */
static int find_thread_for(emb_crew *crew, emb_loop *loop)
{
    int code = 0;
    pthread_mutex_lock(&crew->lock);
    if (crew->spare_count == crew->vacant_count) {
        pthread_t thread;
        bool may_grow = crew->thread_count < crew->loop_count + MOST_WORKERS;
        code = may_grow ? pthread_create(&thread, NULL, work, crew) : EAGAIN;
        crew->spare_count += code == 0;
        crew->thread_count += code == 0;
    }
    if (code == 0)
        crew->vacant[crew->vacant_count++] = loop;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->vacancy);
    return code;
}

static void will_block(emb_session *session)
{
    hand *self = (hand *)session;
    if (!self->loop)
        return;
    emb_loop_let_go(self->connection);
    emb_host_ask_for_turns(WORKER_TURN_US);
    if (find_thread_for(self->crew, self->loop) == 0)
        self->loop = NULL;
    else
        emb_host_ask_for_turns(LOOP_TURN_US);
}

/* Returns once the loop has been handed on, or the server stops. */
static void run_loop(hand *self)
{
    while (self->loop && !self->crew->server->stopping) {
        emb_connection *connection = self->connection = emb_loop_next(self->loop);
        if (!connection)
            continue;
        bool is_done =
            emb_connection_serve(connection, &self->session, emb_loop_has_queue(self->loop));
        if (!is_done && !self->loop)
            emb_connection_serve(connection, &self->session, false);
        if (!self->loop)
            emb_loop_post(connection->loop, connection);
        else if (is_done)
            emb_loop_settle(connection);
        else
            emb_loop_enqueue(connection);
    }
    emb_scratch_release(&self->session.scratch);
}

/* Under the lock. NULL if the thread should end. */
static emb_loop *await_vacancy(emb_crew *crew)
{
    struct timespec deadline = emb_timespec_of_us(emb_clock_unix_us() + IDLE_US);
    bool timed_out = false;
    while (crew->vacant_count == 0 && !crew->server->stopping && !timed_out)
        timed_out = pthread_cond_timedwait(&crew->vacancy, &crew->lock, &deadline) == ETIMEDOUT;
    crew->spare_count--;
    return crew->vacant_count ? crew->vacant[--crew->vacant_count] : NULL;
}

static void *work(void *context)
{
    emb_crew *crew = context;
    hand self = {.session = emb_server_session(crew->server), .crew = crew};
    self.session.will_block = will_block;
    emb_host_ask_for_turns(LOOP_TURN_US);
    pthread_mutex_lock(&crew->lock);
    while ((self.loop = await_vacancy(crew))) {
        pthread_mutex_unlock(&crew->lock);
        run_loop(&self);
        emb_host_ask_for_turns(LOOP_TURN_US);
        pthread_mutex_lock(&crew->lock);
        crew->spare_count++;
    }
    bool joins = crew->has_departed;
    pthread_t previous = crew->departed;
    crew->has_departed = true;
    crew->departed = pthread_self();
    crew->thread_count--;
    pthread_cond_signal(&crew->departure);
    pthread_mutex_unlock(&crew->lock);
    if (joins)
        pthread_join(previous, NULL);
    return NULL;
}

emb_status emb_crew_start(emb_server *server, emb_error *error)
{
    size_t count = (size_t)server->settings.threads;
    emb_crew *crew = malloc(sizeof *crew + 2 * count * sizeof(emb_loop *));
    if (!crew)
        return emb_fail(error, EMB_OOM, "out of memory");
    *crew = (emb_crew){.server = server,
                       .loops = (emb_loop **)(crew + 1),
                       .vacant = (emb_loop **)(crew + 1) + count,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .vacancy = PTHREAD_COND_INITIALIZER,
                       .departure = PTHREAD_COND_INITIALIZER};
    server->crew = crew;
    int64_t busy_poll_us = emb_host_cpus() > 1 ? server->settings.busy_poll_us : 0;
    for (; crew->loop_count < count; crew->loop_count++)
        if (!(crew->loops[crew->loop_count] = emb_loop_new(busy_poll_us)))
            return emb_fail(error, EMB_ERR, "cannot make an event loop: %m");
    for (size_t i = 0; i < count; i++) {
        int code = find_thread_for(crew, crew->loops[i]);
        if (code)
            return emb_fail(error, EMB_ERR, "cannot start a thread: %s", strerror(code));
    }
    return EMB_OK;
}

void emb_crew_adopt(emb_crew *crew, emb_connection *connection)
{
    emb_loop *idlest = crew->loops[0];
    for (size_t i = 1; i < crew->loop_count; i++)
        if (emb_loop_connection_count(crew->loops[i]) < emb_loop_connection_count(idlest))
            idlest = crew->loops[i];
    emb_loop_post(idlest, connection);
}

void emb_crew_stop(emb_crew *crew)
{
    if (!crew)
        return;
    for (size_t i = 0; i < crew->loop_count; i++)
        emb_loop_wake(crew->loops[i]);
    pthread_mutex_lock(&crew->lock);
    pthread_cond_broadcast(&crew->vacancy);
    while (crew->thread_count > 0)
        pthread_cond_wait(&crew->departure, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    if (crew->has_departed)
        pthread_join(crew->departed, NULL);

    while (crew->server->clients) {
        crew->server->clients->stage = EMB_STAGE_DEAD;
        emb_loop_settle(crew->server->clients);
    }
    for (size_t i = 0; i < crew->loop_count; i++)
        emb_loop_free(crew->loops[i]);
    free(crew);
}
