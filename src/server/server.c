/* A server's life: start, load, serve, stop. */
#include "server/server.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/crew.h"
#include "server/listen.h"
#include "server/log.h"
#include "server/slowlog.h"

/* What only the main thread touches, but for the loader's result. */
typedef struct life {
    emb_server *server;
    emb_listeners listeners;
    struct event *events[8];
    size_t event_count;
    int job_fd;
    bool must_stop; /* it has been told to, and tries until the data is safe */
    int exit_status;

    bool is_loading;
    pthread_t loader;
    emb_error load_error;
    _Atomic bool load_ended;
} life;

emb_status emb_server_shut_down(emb_server *server, bool save, emb_error *error)
{
    if (emb_persist_finish(server->persist, save, error) != EMB_OK) {
        emb_log(EMB_WARNING, "could not stop cleanly: %s", error->message);
        return error->code;
    }
    server->stopping = true;
    (void)eventfd_write(server->wake_fd, 1);
    return EMB_OK;
}

static void try_to_stop(life *self)
{
    emb_server *server = self->server;
    emb_error error;
    self->must_stop = true;
    if (self->is_loading) {
        emb_persist_cancel_recovery(server->persist);
        return;
    }
    if (server->stopping || emb_server_shut_down(server, true, &error) == EMB_OK)
        return;
    /* With every write in the log, only the snapshot is missing. Otherwise stopping loses data. */
    bool is_logged =
        server->settings.persist.appendonly && !emb_persist_get_stats(server->persist).log_failed;
    if (is_logged && emb_server_shut_down(server, false, &error) == EMB_OK)
        self->exit_status = EXIT_FAILURE;
    else
        emb_log(EMB_WARNING, "staying up until a snapshot succeeds; SHUTDOWN NOSAVE gives up");
}

static void *load(void *context)
{
    life *self = context;
    self->load_error.code = emb_persist_recover(self->server->persist, &self->load_error);
    self->load_ended = true;
    (void)eventfd_write(self->server->wake_fd, 1);
    return NULL;
}

static void end_loading(life *self)
{
    emb_server *server = self->server;
    pthread_join(self->loader, NULL);
    self->is_loading = false;
    if (self->load_error.code != EMB_OK) {
        emb_log(EMB_NOTICE, "%s: %s", self->must_stop ? "not starting" : "cannot start",
                self->load_error.message);
        self->exit_status = self->must_stop ? EXIT_SUCCESS : EXIT_FAILURE;
        server->stopping = true;
        return;
    }
    emb_budget_end_loading(&server->budget);
    if (server->budget.excess_bytes)
        emb_log(EMB_WARNING, "the tables take %zu bytes more than maxmemory, so they cannot grow",
                (size_t)server->budget.excess_bytes);
    server->ready = true;
    emb_log(EMB_NOTICE, "ready: %s", self->listeners.description);
    if (self->must_stop)
        try_to_stop(self);
}

#define CALLBACK(name)                                                                             \
    static void name(evutil_socket_t fd __attribute__((unused)),                                   \
                     short what __attribute__((unused)), void *context)

CALLBACK(on_wake)
{
    life *self = context;
    eventfd_t count;
    (void)eventfd_read(fd, &count);
    if (self->is_loading && self->load_ended)
        end_loading(self);
    if (self->server->stopping)
        event_base_loopbreak(self->server->base);
}

CALLBACK(on_signal)
{
    emb_log(EMB_NOTICE, "stopping on %s", fd == SIGINT ? "SIGINT" : "SIGTERM");
    try_to_stop(context);
}

CALLBACK(on_job_end)
{
    emb_log(EMB_NOTICE, "stopping, as the process of exit-with has ended");
    try_to_stop(context);
}

CALLBACK(on_tick)
{
    life *self = context;
    emb_arena_tidy(self->server->arena);
    if (self->must_stop && !emb_persist_get_stats(self->server->persist).refusing_writes)
        try_to_stop(self);
}

CALLBACK(on_sweep)
{
    emb_server *server = ((life *)context)->server;
    emb_session session = emb_server_session(server);
    bool has_more = server->ready && !server->stopping && emb_store_sweep(&session);
    emb_scratch_release(&session.scratch);
    /* Even a backlog waits a moment, so that writers get their turn. */
    struct timeval pause = {.tv_usec = has_more ? 100 : 250 * 1000};
    (void)event_add(event_base_get_running_event(server->base), &pause);
}

static bool watch(life *self, int fd, short what, event_callback_fn callback)
{
    static const struct timeval second = {.tv_sec = 1};
    struct event *event = event_new(self->server->base, fd, what, callback, self);
    if (event)
        self->events[self->event_count++] = event;
    return event && event_add(event, what & EV_TIMEOUT ? &second : NULL) == 0;
}

static emb_status watch_events(life *self, emb_error *error)
{
    emb_server *server = self->server;
    int64_t job = server->settings.exit_with;
    if (job && (self->job_fd = (int)syscall(SYS_pidfd_open, (pid_t)job, 0)) < 0)
        return emb_fail(error, EMB_ERR, "exit-with %lld: %m", (long long)job);
    if ((server->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
        !(server->base = event_base_new()) ||
        !watch(self, server->wake_fd, EV_READ | EV_PERSIST, on_wake) ||
        !watch(self, SIGTERM, EV_SIGNAL | EV_PERSIST, on_signal) ||
        !watch(self, SIGINT, EV_SIGNAL | EV_PERSIST, on_signal) ||
        !watch(self, -1, EV_TIMEOUT | EV_PERSIST, on_tick) ||
        !watch(self, -1, EV_TIMEOUT, on_sweep) ||
        (job && !watch(self, self->job_fd, EV_READ, on_job_end)))
        return emb_fail(error, EMB_ERR, "cannot set up the main event loop: %m");
    return EMB_OK;
}

/* Clients must never take the descriptors that a snapshot needs. */
static void fit_maxclients(emb_settings *settings)
{
    int64_t reserved = 48 + 4 * settings->threads;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &files) != 0)
        (void)getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_cur >= (rlim_t)(settings->maxclients + reserved))
        return;
    settings->maxclients = EMB_MAX((int64_t)files.rlim_cur - reserved, 1);
    emb_log(EMB_WARNING, "maxclients is lowered to %lld by the limit on open files (ulimit -n)",
            (long long)settings->maxclients);
}

static emb_status make_store(emb_server *server, emb_error *error)
{
    emb_budget_init(&server->budget, (size_t)server->settings.maxmemory_bytes);
    EMB_TRY(emb_arena_new(&server->budget, &server->arena, error));
    server->store = emb_store_new(&(emb_store_config){.region = emb_arena_region(server->arena),
                                                      .shared = emb_arena_allocator(server->arena),
                                                      .heap = server->budget.upkeep,
                                                      .images = server->budget.snapshots});
    server->slowlog = emb_slowlog_new();
    return server->store && server->slowlog ? EMB_OK : emb_fail(error, EMB_OOM, "out of memory");
}

static emb_status start(life *self, emb_error *error)
{
    emb_server *server = self->server;
    server->settings.persist.report = emb_log;
    server->started_us = emb_clock_us();
    pthread_mutex_init(&server->clients_lock, NULL);
    /* A closed pipe or a limit on file size is an error to handle, not a reason to die. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN);
    EMB_TRY(emb_listeners_check(&server->settings, error));
    fit_maxclients(&server->settings);
    EMB_TRY(watch_events(self, error));
    EMB_TRY(make_store(server, error));
    EMB_TRY(emb_persist_open(&server->settings.persist, server->store, &server->persist, error));
    EMB_TRY(emb_listeners_open(&self->listeners, server, error));
    EMB_TRY(emb_crew_start(server, error));
    emb_log(EMB_NOTICE, "embstore " PACKAGE_VERSION " listening: %s", self->listeners.description);
    int code = pthread_create(&self->loader, NULL, load, self);
    self->is_loading = code == 0;
    return code ? emb_fail(error, EMB_ERR, "cannot start a thread: %s", strerror(code)) : EMB_OK;
}

static void tear_down(life *self)
{
    emb_server *server = self->server;
    server->stopping = true;
    emb_listeners_close(&self->listeners);
    emb_crew_stop(server->crew);
    /* Readers must find this server gone before another can take the folder and accept writes. */
    emb_arena_retire(server->arena);
    if (server->persist)
        emb_persist_close(server->persist);
    emb_store_free(server->store);
    emb_arena_free(server->arena);
    free(server->slowlog);
    for (size_t i = 0; i < self->event_count; i++)
        event_free(self->events[i]);
    if (server->base)
        event_base_free(server->base);
}

int emb_server_run(emb_server *server)
{
    life self = {.server = server};
    emb_error error;
    if (start(&self, &error) == EMB_OK) {
        event_base_dispatch(server->base);
    } else {
        emb_log(EMB_NOTICE, "cannot start: %s", error.message);
        self.exit_status = EXIT_FAILURE;
    }
    tear_down(&self);
    if (server->ready)
        emb_log(EMB_NOTICE, "stopped");
    return self.exit_status;
}
