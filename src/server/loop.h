/* An event loop and its connections. One thread runs a loop at a time, but not always the same one.
 * Only emb_loop_post and emb_loop_wake are for other threads. */
#ifndef EMB_SERVER_LOOP_H
#define EMB_SERVER_LOOP_H

#include "server/connection.h"

typedef struct emb_loop emb_loop;

/* NULL with errno set. */
emb_loop *emb_loop_new(int64_t busy_poll_us);

/* Its connections must have been closed. */
void emb_loop_free(emb_loop *loop);

size_t emb_loop_connection_count(const emb_loop *loop);

/* Gives the loop a new connection, or back one that was let go. */
void emb_loop_post(emb_loop *loop, emb_connection *connection);

/* Makes emb_loop_next return. */
void emb_loop_wake(emb_loop *loop);

/* Waits for a connection that has something to do; NULL if woken for another reason. */
emb_connection *emb_loop_next(emb_loop *loop);

/* Whether other connections are waiting to be served. */
bool emb_loop_has_queue(const emb_loop *loop);

/* Gives a connection another turn, after theirs. */
void emb_loop_enqueue(emb_connection *connection);

/* After serving a connection: watches it for what it now wants, or closes it if it is dead. */
void emb_loop_settle(emb_connection *connection);

/* Stops watching a connection, so that a thread can take it away from the loop. */
void emb_loop_let_go(emb_connection *connection);

#endif
