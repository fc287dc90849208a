/* The listening sockets, on the main thread. */
#ifndef EMB_SERVER_LISTEN_H
#define EMB_SERVER_LISTEN_H

#include "server/connection.h"

typedef struct emb_listeners {
    emb_server *server;
    struct evconnlistener *all[EMB_MOST_ADDRESSES + 1];
    size_t count;
    struct evhttp *http;
    bool made_socket_file;
    char description[EMB_SETTING_TEXT_BYTES]; /* "tcp=HOST:PORT unix=PATH" */
} emb_listeners;

/* Refuses addresses that other hosts could reach without a password. Changes nothing. */
emb_status emb_listeners_check(const emb_settings *settings, emb_error *error);

/* `listeners` starts as zeros, and is closed even after an error. Fills in the ports that were
 * auto. */
emb_status emb_listeners_open(emb_listeners *listeners, emb_server *server, emb_error *error);
void emb_listeners_close(emb_listeners *listeners);

#endif
