/* MULTI and EXEC. */
#include "server/dispatch.h"

/* In the queue, this is followed by its arguments' spans, and then by their bytes. */
typedef struct queued {
    emb_entry *entry;
    size_t arg_count;
    size_t bytes; /* up to the next one */
    emb_bytes args[];
} queued;

emb_status emb_transaction_add(emb_connection *connection, emb_entry *entry, emb_span args,
                               emb_error *error)
{
    emb_transaction *transaction = &connection->transaction;
    emb_buffer *queue = &transaction->queue;
    if (transaction->doomed)
        return EMB_OK;
    size_t bytes = sizeof(queued) + args.count * sizeof(emb_bytes);
    for (size_t i = 0; i < args.count; i++)
        bytes += args.words[i].size;
    bytes = emb_round_up(bytes, _Alignof(queued));
    size_t limit_bytes = (size_t)connection->server->settings.max_request_bytes;
    if (queue->end + bytes > limit_bytes)
        return emb_fail(error, EMB_ERR,
                        "expected a transaction of at most %zu bytes (max-request-bytes)",
                        limit_bytes);
    if (!emb_buffer_reserve(queue, bytes))
        return emb_fail(error, EMB_OOM, "no memory to queue the command: see maxmemory");

    queued *added = (queued *)(queue->data + queue->end);
    *added = (queued){entry, args.count, bytes};
    char *text = (char *)(added->args + args.count);
    for (size_t i = 0; i < args.count; i++) {
        added->args[i].size = args.words[i].size;
        text = mempcpy(text, args.words[i].data, args.words[i].size);
    }
    queue->end += bytes;
    transaction->count++;
    transaction->has_writes |= entry->command->flags & EMB_WRITES;
    return EMB_OK;
}

void emb_transaction_end(emb_transaction *transaction)
{
    emb_buffer_release(&transaction->queue);
    *transaction = (emb_transaction){.queue = transaction->queue};
}

static emb_status multi(emb_call *call)
{
    emb_transaction *transaction = &emb_caller(call)->transaction;
    if (transaction->open)
        return emb_fail(&call->session->error, EMB_ERR, "MULTI calls can not be nested");
    transaction->open = true;
    return emb_reply_ok(call->reply);
}

static emb_status run_queue(emb_call *call, const emb_transaction *transaction)
{
    enum { MANY_COMMANDS = 256, MANY_BYTES = 2 << 20 };
    if (transaction->count > MANY_COMMANDS || transaction->queue.end > MANY_BYTES)
        emb_session_will_block(call->session);
    emb_reply_array(call->reply, transaction->count);
    if (call->reply->failure != EMB_OK)
        return EMB_OK;

    emb_store_begin(call->session);
    for (size_t at = 0; at < transaction->queue.end;) {
        queued *next = (queued *)(transaction->queue.data + at);
        const char *text = (const char *)(next->args + next->arg_count);
        for (size_t i = 0; i < next->arg_count; text += next->args[i++].size)
            next->args[i].data = text;
        emb_execute(emb_caller(call), call->session, next->entry,
                    (emb_span){next->args, next->arg_count});
        at += next->bytes;
    }
    return emb_store_commit(call->session);
}

static emb_status exec(emb_call *call)
{
    emb_transaction *transaction = &emb_caller(call)->transaction;
    if (!transaction->open)
        return emb_fail(&call->session->error, EMB_ERR, "EXEC without MULTI");
    emb_status status = transaction->doomed
                            ? emb_reply_error(call->reply, "EXECABORT",
                                              "Transaction discarded because of previous errors.")
                            : run_queue(call, transaction);
    emb_transaction_end(transaction);
    return status;
}

static emb_status discard(emb_call *call)
{
    emb_transaction *transaction = &emb_caller(call)->transaction;
    if (!transaction->open)
        return emb_fail(&call->session->error, EMB_ERR, "DISCARD without MULTI");
    emb_transaction_end(transaction);
    return emb_reply_ok(call->reply);
}

static const emb_command_spec commands[] = {
    {.name = "MULTI",
     .run = multi,
     .flags = EMB_NOT_QUEUED,
     .summary = "Begin queueing commands for a transaction.",
     .reply = "`OK`"},
    {.name = "EXEC",
     .run = exec,
     .flags = EMB_NOT_QUEUED,
     .summary = "Run the queued commands.",
     .details =
         "No other write runs between them, they are logged as one, and their renames become "
         "visible together. As in Redis, a command that fails does not undo the others.",
     .reply = "an array of their replies"},
    {.name = "DISCARD",
     .run = discard,
     .flags = EMB_NOT_QUEUED,
     .summary = "Forget the queued commands.",
     .reply = "`OK`"},
    {0},
};

const emb_command_group emb_transaction_commands = {"Transactions", commands};
