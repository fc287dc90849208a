/* One client. A connection belongs to one thread at a time: its loop's, or the one that left the
 * loop with it for a long command. An idle one holds no buffers. */
#ifndef EMB_SERVER_CONNECTION_H
#define EMB_SERVER_CONNECTION_H

#include "commands/transfer.h"
#include "server/output.h"
#include "server/request.h"
#include "server/server.h"

enum { EMB_CLIENT_TEXT_BYTES = 128, EMB_ADDRESS_BYTES = 80 };

typedef enum emb_access { EMB_ACCESS_NONE, EMB_ACCESS_READ, EMB_ACCESS_FULL } emb_access;

typedef enum emb_stage {
    EMB_STAGE_OPEN,
    EMB_STAGE_CLOSING,   /* the last replies are going out */
    EMB_STAGE_LINGERING, /* dropping what the peer still sends, so that no reset destroys them */
    EMB_STAGE_DEAD
} emb_stage;

typedef struct emb_transaction {
    bool open;
    bool has_writes;
    bool doomed; /* a command could not be queued */
    size_t count;
    emb_buffer queue;
} emb_transaction;

typedef struct emb_connection {
    /* Fixed for life. */
    emb_server *server;
    int64_t id;
    int64_t opened_us;
    bool is_unix;
    char address[EMB_ADDRESS_BYTES];

    emb_stage stage;
    emb_access access;
    emb_buffer input;
    emb_parser parser;
    emb_output output;
    emb_transaction transaction;
    emb_holdings holdings;
    bool input_ended;
    bool input_paused;
    int64_t linger_until_us;

    /* The replies from a write on, which wait for the log to be as safe as promised. */
    uint64_t unconfirmed_start;
    size_t unconfirmed_count;
    uint64_t awaited_position; /* in the journal, between the two turns of a write */

    /* From EMB.RESENDING: how many commands are still to come, and their first sending. */
    int64_t late_count;
    int64_t late_sent_us;

    /* For CLIENT LIST. The texts change under the server's clients_lock. */
    struct emb_connection *prev, *next;
    char name[EMB_CLIENT_TEXT_BYTES];
    char lib_name[EMB_CLIENT_TEXT_BYTES];
    char lib_version[EMB_CLIENT_TEXT_BYTES];
    const emb_entry *_Atomic last_entry;
    _Atomic int64_t last_active_us;

    /* The loop's. */
    struct emb_loop *loop;
    struct emb_connection *next_queued;
    struct event *readable, *writable;
    short watched;
    bool is_queued;
} emb_connection;

/* Takes over `fd`. NULL if there is no memory. */
emb_connection *emb_connection_new(emb_server *server, int fd, bool is_unix, const char *address);
void emb_connection_free(emb_connection *connection);

/* Reads what has come, runs the requests that are whole, and sends what the socket takes.
 *
 * If `others_wait`, the replies to writes may be left for a second turn, so that the others' writes
 * share one write to the log. Then it returns false, and must be called again soon. */
bool emb_connection_serve(emb_connection *connection, emb_session *session, bool others_wait);

bool emb_connection_wants_input(const emb_connection *connection);
bool emb_connection_wants_output(const emb_connection *connection);

/* Back to how it was when it connected. */
void emb_connection_reset(emb_connection *connection);

static inline emb_connection *emb_caller(const emb_call *call)
{
    return call->client;
}

#endif
