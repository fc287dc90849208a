#include "server/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "base/clock.h"
#include "server/dispatch.h"
#include "server/log.h"

enum {
    READ_BYTES = 16 << 10,
    /* To move more than this, a thread first lets its event loop go. */
    LONG_BYTES = 2 << 20,
    MOST_READ_BYTES = LONG_BYTES,
    /* With this much unsent, a client's requests wait. They are still read, up to a point, since
     * many clients send a whole pipeline before they read any of it. */
    PAUSE_BYTES = 256 << 10,
    READ_AHEAD_BYTES = 32 << 20,
    /* A request gets the room that it announces once it has sent this fraction of it. */
    EARNEST_RATIO = 256,
    /* A longer request may have a reply to stream, which earlier writes' replies would prevent. */
    SHORT_REQUEST_BYTES = 4096,
    TURN_US = 2000,
    LINGER_US = 2000000
};

emb_connection *emb_connection_new(emb_server *server, int fd, bool is_unix, const char *address)
{
    const emb_allocator *allocator = &server->budget.clients;
    emb_connection *connection = allocator->take(allocator->context, sizeof *connection);
    if (!connection) {
        close(fd);
        return NULL;
    }
    *connection = (emb_connection){.server = server,
                                   .id = ++server->connections_received,
                                   .opened_us = emb_clock_us(),
                                   .last_active_us = emb_clock_us(),
                                   .is_unix = is_unix,
                                   .input.allocator = allocator,
                                   .parser.args.allocator = allocator,
                                   .transaction.queue.allocator = allocator};
    (void)snprintf(connection->address, sizeof connection->address, "%s", address);
    emb_output_init(&connection->output, fd, allocator, (size_t)server->settings.max_reply_bytes);
    emb_connection_reset(connection);
    pthread_mutex_lock(&server->clients_lock);
    DL_APPEND(server->clients, connection);
    server->client_count++;
    pthread_mutex_unlock(&server->clients_lock);
    return connection;
}

void emb_connection_free(emb_connection *connection)
{
    emb_server *server = connection->server;
    emb_session session = emb_server_session(server);
    emb_holdings_release(&connection->holdings, &session);
    pthread_mutex_lock(&server->clients_lock);
    DL_DELETE(server->clients, connection);
    server->client_count--;
    pthread_mutex_unlock(&server->clients_lock);
    close(connection->output.fd);
    emb_buffer_release(&connection->input);
    emb_buffer_release(&connection->parser.args);
    emb_buffer_release(&connection->output.buffer);
    emb_transaction_end(&connection->transaction);
    server->budget.clients.give(server->budget.clients.context, connection, sizeof *connection);
}

void emb_connection_reset(emb_connection *connection)
{
    emb_server *server = connection->server;
    connection->access = server->settings.requirepass ? EMB_ACCESS_NONE : EMB_ACCESS_FULL;
    connection->output.protocol = 2;
    emb_transaction_end(&connection->transaction);
    pthread_mutex_lock(&server->clients_lock);
    connection->name[0] = '\0';
    pthread_mutex_unlock(&server->clients_lock);
}

static bool is_paused(const emb_connection *connection)
{
    return emb_buffer_size(&connection->output.buffer) >= PAUSE_BYTES;
}

bool emb_connection_wants_input(const emb_connection *connection)
{
    if (connection->input_ended)
        return false;
    return connection->stage != EMB_STAGE_OPEN || !is_paused(connection) ||
           (!connection->input_paused && emb_buffer_size(&connection->input) < READ_AHEAD_BYTES);
}

bool emb_connection_wants_output(const emb_connection *connection)
{
    return emb_buffer_size(&connection->output.buffer) > 0;
}

/* After such an error, there is no telling where the next request begins. */
static void refuse_and_close(emb_connection *connection, emb_session *session, emb_error error)
{
    emb_confirm_writes(connection, session);
    emb_output_fail(&connection->output, &error);
    connection->stage = EMB_STAGE_CLOSING;
}

/* A large argument is received in one piece, where it will be used. */
static size_t bytes_to_read(const emb_connection *connection, size_t *room_bytes)
{
    size_t have = emb_buffer_size(&connection->input);
    size_t known = connection->parser.known_bytes;
    size_t due = known > have ? known - have : 0;
    size_t room = emb_buffer_room(&connection->input);
    if (room > due || room >= MOST_READ_BYTES)
        *room_bytes = 0;
    else if (due / EARNEST_RATIO <= have)
        *room_bytes = due + READ_BYTES;
    else
        *room_bytes = room >= READ_BYTES ? 0 : EMB_MAX(due / EARNEST_RATIO, (size_t)READ_BYTES);
    return EMB_MIN(due + 4 * (size_t)READ_BYTES, (size_t)MOST_READ_BYTES);
}

/* Returns whether it got all that it asked for, so that there may be more. */
static bool receive(emb_connection *connection, emb_session *session)
{
    emb_buffer *input = &connection->input;
    size_t room_bytes;
    size_t bytes = bytes_to_read(connection, &room_bytes);
    connection->input_paused = !emb_buffer_reserve(input, room_bytes);
    if (connection->input_paused) {
        emb_error error;
        emb_error_set(&error, EMB_OOM, "no memory for a request of %zu bytes: see maxmemory",
                      connection->parser.known_bytes);
        if (!is_paused(connection))
            refuse_and_close(connection, session, error);
        return false;
    }
    bytes = EMB_MIN(bytes, emb_buffer_room(input));
    ssize_t received = recv(connection->output.fd, input->data + input->end, bytes, 0);
    if (received > 0)
        input->end += (size_t)received;
    else if (received == 0)
        connection->input_ended = true;
    else if (errno != EAGAIN && errno != EINTR)
        connection->output.broken = true;
    return received == (ssize_t)bytes;
}

static emb_request_limits limits_for(const emb_connection *connection)
{
    if (connection->access == EMB_ACCESS_NONE)
        return (emb_request_limits){16 * EMB_KIB, 16, "before AUTH"};
    return (emb_request_limits){(size_t)connection->server->settings.max_request_bytes,
                                EMB_MAX_ARGS, "max-request-bytes"};
}

/* False if no whole request is left. */
static bool run_request(emb_connection *connection, emb_session *session, bool others_wait)
{
    emb_buffer *input = &connection->input;
    emb_request_limits limits = limits_for(connection);
    emb_span words;
    if (emb_buffer_size(input) == 0)
        return false;
    switch (emb_parser_run(&connection->parser, input->data + input->start, emb_buffer_size(input),
                           &limits, &words, &session->error)) {
    case EMB_PARSE_DONE:
        break;
    case EMB_PARSE_MORE:
        return false;
    case EMB_PARSE_FAILED:
        if (connection->access == EMB_ACCESS_NONE)
            session->error.code = EMB_NOAUTH;
        refuse_and_close(connection, session, session->error);
        return false;
    case EMB_PARSE_HTTP:
        emb_log(EMB_WARNING, "dropped a connection from %s that spoke HTTP", connection->address);
        connection->output.broken = true;
        return false;
    }
    size_t bytes = connection->parser.parsed_bytes;
    /* Under `always`, sharing one sync is worth more than streaming. */
    if (bytes > SHORT_REQUEST_BYTES &&
        connection->server->settings.persist.appendfsync != EMB_FSYNC_ALWAYS)
        emb_confirm_writes(connection, session);
    session->more_follows = others_wait || emb_buffer_size(input) > bytes;
    if (words.count)
        emb_dispatch(connection, session, words);
    emb_buffer_consume(input, bytes);
    emb_parser_next(&connection->parser);
    return true;
}

static bool is_open(const emb_connection *connection)
{
    return connection->stage == EMB_STAGE_OPEN && !connection->output.broken &&
           !connection->server->stopping;
}

static void run_requests(emb_connection *connection, emb_session *session, bool others_wait)
{
    int64_t turn_ends_us = emb_clock_us() + TURN_US;
    bool more = true;
    do {
        for (bool first = true; more && is_open(connection) && !is_paused(connection);
             first = false) {
            if (!first && emb_buffer_size(&connection->input) &&
                connection->last_active_us > turn_ends_us)
                emb_session_will_block(session);
            more = run_request(connection, session, others_wait);
        }
        if (others_wait && !more && session->journal_position && is_open(connection)) {
            connection->awaited_position = session->journal_position;
            session->journal_position = 0;
            return;
        }
        emb_confirm_writes(connection, session);
        emb_output_send(&connection->output);
    } while (more && is_open(connection) && !is_paused(connection));
    if (!more && connection->input_ended && connection->stage == EMB_STAGE_OPEN)
        connection->stage = EMB_STAGE_CLOSING;
}

static void wind_down(emb_connection *connection)
{
    emb_buffer_release(&connection->input);
    emb_parser_next(&connection->parser);
    emb_output_send(&connection->output);
    if (connection->stage == EMB_STAGE_CLOSING && !emb_connection_wants_output(connection)) {
        shutdown(connection->output.fd, SHUT_WR);
        connection->stage = EMB_STAGE_LINGERING;
        connection->linger_until_us = emb_clock_us() + LINGER_US;
    }
    if (connection->stage == EMB_STAGE_LINGERING &&
        (connection->input_ended || emb_clock_us() >= connection->linger_until_us))
        connection->stage = EMB_STAGE_DEAD;
}

static void take_requests(emb_connection *connection, emb_session *session, bool others_wait)
{
    /* The first read shows how much room the request needs, and a second can then fill it. */
    for (int reads = 0; reads < 3 && !connection->awaited_position; reads++) {
        if (connection->parser.known_bytes > LONG_BYTES ||
            emb_buffer_size(&connection->output.buffer) > LONG_BYTES)
            emb_session_will_block(session);
        bool filled = emb_connection_wants_input(connection) && receive(connection, session);
        if (connection->stage == EMB_STAGE_OPEN)
            run_requests(connection, session, others_wait);
        if (!filled || connection->parser.known_bytes == 0 || !is_open(connection))
            break;
    }
}

static void end_idle_dump(emb_connection *connection, emb_session *session)
{
    emb_holdings *holdings = &connection->holdings;
    if (!holdings->dump || (emb_clock_us() - holdings->dump_read_us) / 1000000 <
                               connection->server->settings.dump_timeout_s)
        return;
    emb_session_will_block(session);
    emb_dump_end(holdings);
}

bool emb_connection_serve(emb_connection *connection, emb_session *session, bool others_wait)
{
    session->journal_position = connection->awaited_position;
    connection->awaited_position = 0;
    if (session->journal_position)
        run_requests(connection, session, false);
    else
        take_requests(connection, session, others_wait);
    if (connection->awaited_position)
        return false;
    if (connection->stage != EMB_STAGE_OPEN)
        wind_down(connection);
    if (connection->output.broken)
        connection->stage = EMB_STAGE_DEAD;
    session->more_follows = false;
    /* Here, freeing a large table can move off the event loop. */
    if (connection->stage != EMB_STAGE_OPEN)
        emb_holdings_release(&connection->holdings, session);
    end_idle_dump(connection, session);

    if (emb_buffer_size(&connection->input) == 0) {
        emb_buffer_release(&connection->input);
        emb_buffer_release(&connection->parser.args);
    }
    if (!emb_connection_wants_output(connection))
        emb_buffer_release(&connection->output.buffer);
    return true;
}
