#include "server/dispatch.h"

#include "base/clock.h"
#include "server/slowlog.h"

/* Enough for any write's reply, or any error, so that a write is never left without its answer. */
enum { ANSWER_BYTES = 2048 + 64 };

static emb_call call_for(emb_connection *connection, emb_session *session, const emb_entry *entry,
                         emb_span args)
{
    emb_call call;
    call.command = entry->command;
    call.args = args;
    call.session = session;
    call.reply = &connection->output.reply;
    call.read_only = connection->access != EMB_ACCESS_FULL;
    call.holdings = &connection->holdings;
    call.client = connection;
    return call;
}

void emb_execute(emb_connection *connection, emb_session *session, emb_entry *entry, emb_span args)
{
    emb_output *output = &connection->output;
    uint64_t start = emb_output_position(output);
    int64_t started_us = emb_clock_us();
    output->broken |= !emb_buffer_reserve(&output->buffer, ANSWER_BYTES);
    output->may_stream =
        !session->in_transaction && !session->journal_position && !connection->unconfirmed_count;
    atomic_store_explicit(&connection->last_entry, entry, memory_order_relaxed);

    emb_call call = call_for(connection, session, entry, args);
    emb_status status = emb_command_run(&call);
    if (status == EMB_OK && output->reply.failure != EMB_OK) {
        emb_output_explain_failure(output, &session->error);
        status = session->error.code;
    }
    if (status != EMB_OK) {
        emb_output_rewind(output, start);
        emb_output_fail(output, &session->error);
    }
    emb_scratch_reset(&session->scratch);

    int64_t ended_us = emb_clock_us();
    int64_t slow_us = connection->server->settings.slowlog_us;
    atomic_store_explicit(&connection->last_active_us, ended_us, memory_order_relaxed);
    emb_entry_count_call(entry, ended_us - started_us, status != EMB_OK);
    if (slow_us >= 0 && ended_us - started_us >= slow_us)
        emb_slowlog_add(&call, ended_us - started_us);
}

static emb_status check_access(const emb_connection *connection, const emb_entry *entry,
                               emb_error *error)
{
    unsigned flags = entry ? entry->command->flags : 0;
    if (connection->access == EMB_ACCESS_NONE && !(flags & EMB_BEFORE_AUTH))
        return emb_fail(error, EMB_NOAUTH, "Authentication required.");
    if (!entry)
        return error->code;
    if (connection->access == EMB_ACCESS_READ && flags & (EMB_WRITES | EMB_ADMIN))
        return emb_fail(error, EMB_NOPERM, "this connection may only read, so it cannot run %s",
                        entry->command->name);
    if (!(flags & EMB_WHILE_LOADING) && !connection->server->ready)
        return emb_fail(error, EMB_LOADING, "embstore is loading its tables into memory");
    if (connection->transaction.open && flags & EMB_NOT_IN_MULTI)
        return emb_fail(error, EMB_ERR, "%s is not allowed inside a transaction",
                        entry->command->name);
    return EMB_OK;
}

static emb_status enqueue(emb_connection *connection, emb_session *session, emb_entry *entry,
                          emb_span args)
{
    /* As in Redis, a wrong number of arguments dooms the transaction, and other mistakes do not. */
    if (args.count < entry->fewest_args ||
        (args.count > entry->fewest_args && !entry->can_take_more)) {
        emb_call call = call_for(connection, session, entry, args);
        EMB_TRY(emb_call_parse(&call));
    }
    EMB_TRY(emb_transaction_add(connection, entry, args, &session->error));
    emb_reply_status(&connection->output.reply, "QUEUED");
    connection->output.broken |= connection->output.reply.failure != EMB_OK;
    return EMB_OK;
}

void emb_dispatch(emb_connection *connection, emb_session *session, emb_span words)
{
    emb_server *server = connection->server;
    emb_output *output = &connection->output;
    output->reply_start = emb_output_position(output);
    emb_entry *entry = emb_registry_find(&server->registry, &words, &session->error);
    emb_status status = check_access(connection, entry, &session->error);
    bool may_write = false;
    session->first_sent_us = connection->late_count ? connection->late_sent_us : 0;
    connection->late_count -= connection->late_count > 0;
    if (status == EMB_OK && connection->transaction.open &&
        !(entry->command->flags & EMB_NOT_QUEUED)) {
        status = enqueue(connection, session, entry, words);
    } else if (status == EMB_OK) {
        may_write = entry->command->flags & EMB_WRITES || connection->transaction.has_writes;
        emb_execute(connection, session, entry, words);
    }
    if (status != EMB_OK) {
        emb_output_fail(output, &session->error);
        connection->transaction.doomed = connection->transaction.open;
        if (entry)
            entry->rejected++;
    }

    if (connection->unconfirmed_count == 0)
        connection->unconfirmed_start = output->reply_start;
    connection->unconfirmed_count +=
        connection->unconfirmed_count || (may_write && session->journal_position);
}

void emb_confirm_writes(emb_connection *connection, emb_session *session)
{
    if (session->journal_position &&
        emb_persist_await(connection->server->persist, session) != EMB_OK &&
        connection->unconfirmed_count) {
        emb_output_rewind(&connection->output, connection->unconfirmed_start);
        for (size_t i = 0; i < connection->unconfirmed_count; i++)
            emb_output_fail(&connection->output, &session->error);
    }
    session->journal_position = 0;
    connection->unconfirmed_count = 0;
}
