/* What the parts of a running server share. */
#ifndef EMB_SERVER_SERVER_H
#define EMB_SERVER_SERVER_H

#include "server/arena.h"
#include "server/registry.h"
#include "server/settings.h"

typedef struct emb_server {
    /* Fixed before the first connection. */
    emb_settings settings;
    emb_budget budget;
    emb_arena *arena;
    emb_store *store;
    emb_persist *persist;
    emb_registry registry;
    struct emb_slowlog *slowlog;
    struct emb_crew *crew;
    struct event_base *base; /* the main thread's: listeners, signals and metrics */
    int64_t started_us;

    _Atomic bool ready;    /* loading is over, so the store may be used */
    _Atomic bool stopping; /* the data is safe, and the main thread has been told to stop */
    int wake_fd;           /* an eventfd that wakes it */

    pthread_mutex_t clients_lock;
    struct emb_connection *clients;
    _Atomic int64_t client_count;
    _Atomic int64_t connections_received;
    _Atomic int64_t connections_rejected;
} emb_server;

/* Serves until told to stop. Returns the process's exit status. */
int emb_server_run(emb_server *server);

/* From any thread: makes the data safe, and then has the server stop. On an error it serves on. */
emb_status emb_server_shut_down(emb_server *server, bool save, emb_error *error);

/* A session whose working memory counts against maxmemory. */
static inline emb_session emb_server_session(emb_server *server)
{
    return (emb_session){.store = server->store, .scratch.allocator = &server->budget.clients};
}

#endif
