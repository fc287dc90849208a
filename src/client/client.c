/* A client's life, and that of its pending requests. */
#include "client/client.h"

#include <stdlib.h>

/* Any node's address stands for its cluster. */
static emb_status notice_cluster(emb_client *client)
{
    redisReply *hello = NULL;
    bool is_cluster = false;
    if (!client->link.region.base) {
        emb_bytes words[] = {EMB_WORD("HELLO"), EMB_WORD("2")};
        EMB_TRY(emb_client_call(client, words, EMB_COUNT_OF(words), true, &hello));
        const redisReply *mode = emb_map_field(hello, "mode");
        is_cluster = mode && emb_bytes_is(emb_reply_bytes(mode), "cluster");
        freeReplyObject(hello);
    }
    if (!is_cluster && client->link.address.replicas)
        return emb_fail(&client->error, EMB_ERR,
                        "?wait= needs a cluster, and %s is a single server",
                        client->link.address.label);
    if (!is_cluster)
        return EMB_OK;
    emb_channel_close(&client->link.channel);
    return emb_cluster_open(&client->link, &client->cluster, &client->error);
}

emb_status emb_connect(const char *address, const emb_options *options, emb_client **client)
{
    emb_client *made = *client = calloc(1, sizeof *made);
    if (!made)
        return EMB_OOM;
    EMB_TRY(emb_link_open(&made->link, address ? address : "",
                          options ? options : &(emb_options){0}, &made->error));
    return notice_cluster(made);
}

void emb_close(emb_client *client)
{
    if (!client)
        return;
    emb_cluster_free(client->cluster);
    emb_link_free(&client->link);
    for (emb_pending *pending = client->made, *next; pending; pending = next) {
        next = pending->next_made;
        emb_request_free(&pending->request);
        free(pending);
    }
    for (emb_table_handle *table = client->tables, *next; table; table = next) {
        next = table->next;
        free(table);
    }
    emb_scratch_release(&client->scratch);
    emb_scratch_release(&client->lent);
    free(client);
}

const char *emb_message(const emb_client *client)
{
    return client ? client->error.message : "no memory for a client";
}

bool emb_is_mapped(emb_client *client, const char **why_not)
{
    bool mapped = emb_link_check_region(&client->link);
    if (!mapped && why_not)
        *why_not = client->link.why_unmapped.message;
    return mapped;
}

/* A child must neither repeat its parent's requests nor write under its names. */
static void notice_fork(emb_client *client)
{
    emb_socket *socket = &client->link.channel.socket;
    if (!socket->forked)
        return;
    socket->forked = false;
    emb_error cause;
    emb_error_set(&cause, EMB_IO, "the request was made before fork(); the parent gets its reply");
    emb_link_abandon(&client->link, &cause);
    if (client->cluster)
        emb_cluster_abandon(client->cluster, &cause);
    for (emb_pending *pending = client->made; pending; pending = pending->next_made)
        pending->sequence = 0;
}

static emb_status take(emb_client *client, emb_pending **pending)
{
    notice_fork(client);
    emb_pending *taken = client->idle;
    if (taken) {
        client->idle = taken->next_idle;
    } else {
        if (client->made_count == EMB_MAX_PENDING)
            return emb_fail(&client->error, EMB_ERR,
                            "expected at most %d pending requests: call emb_wait", EMB_MAX_PENDING);
        if (!(taken = calloc(1, sizeof *taken)))
            return emb_fail(&client->error, EMB_OOM, "no memory for a request");
        taken->client = client;
        taken->next_made = client->made;
        client->made = taken;
        client->made_count++;
    }
    taken->task = (struct emb_task){0};
    *pending = taken;
    return EMB_OK;
}

emb_status emb_pending_take(emb_client *client, emb_pending **pending)
{
    if (client->link.in_transaction)
        return emb_fail(&client->error, EMB_ERR, "after MULTI, only emb_command can be used");
    return take(client, pending);
}

void emb_pending_release(emb_pending *pending)
{
    emb_request_clear(&pending->request);
    pending->next_idle = pending->client->idle;
    pending->client->idle = pending;
}

emb_status emb_pending_start(emb_pending *pending, const emb_bytes *words, size_t count)
{
    emb_client *client = pending->client;
    if (client->cluster) {
        emb_cluster_start(client->cluster, &pending->request, words, count);
        return EMB_OK;
    }
    emb_status status = emb_request_encode(&pending->request, words, count, &client->error);
    if (status == EMB_OK)
        emb_link_add(&client->link, &pending->request);
    else
        emb_pending_release(pending);
    return status;
}

void emb_cork(emb_client *client)
{
    client->link.is_corked = true;
}

emb_status emb_pending_hand_over(emb_pending *pending, emb_pending **later)
{
    bool is_split = pending->client->cluster; /* then it is on its way, or has its result */
    emb_link *link = &pending->client->link;
    if (later && !is_split && !(link->is_corked && emb_channel_has_little_unsent(&link->channel)))
        emb_link_run(link, &pending->request, EMB_UNTIL_SENT);
    if (!later || (!is_split && pending->request.error.code != EMB_OK))
        return emb_wait(pending);
    *later = pending;
    return EMB_OK;
}

emb_status emb_pending_await(emb_pending *pending)
{
    emb_client *client = pending->client;
    notice_fork(client);
    client->link.is_corked = false;
    if (client->cluster)
        emb_cluster_finish(client->cluster, &pending->request);
    else
        emb_link_run(&client->link, &pending->request, EMB_UNTIL_ENDED);
    emb_error *error = &pending->request.error;
    if (error->code == EMB_OK)
        return EMB_OK;
    /* That the last try was refused says nothing of an earlier one. */
    if (pending->request.resent && pending->task.effect == EMB_EFFECT_WRITES &&
        error->code != EMB_IO && error->code != EMB_TIMEOUT) {
        error->code = EMB_IO;
        (void)emb_error_prefix(error, "lost the connection, and the resend was refused");
    }
    client->error = *error;
    return error->code;
}

emb_status emb_wait(emb_pending *pending)
{
    emb_status status = emb_pending_await(pending);
    if (status == EMB_OK && pending->task.finish)
        status = pending->task.finish(pending);
    emb_pending_release(pending);
    return status;
}

static emb_status call(emb_pending *pending, const emb_bytes *words, size_t count,
                       redisReply **reply)
{
    EMB_TRY(emb_pending_start(pending, words, count));
    emb_status status = emb_pending_await(pending);
    if (status == EMB_OK && reply) {
        *reply = pending->request.reply;
        pending->request.reply = NULL;
    }
    emb_pending_release(pending);
    return status;
}

emb_status emb_client_call(emb_client *client, const emb_bytes *words, size_t count,
                           bool repeatable, redisReply **reply)
{
    emb_pending *pending;
    EMB_TRY(emb_pending_take(client, &pending));
    pending->request.repeatable = repeatable;
    return call(pending, words, count, reply);
}

emb_status emb_command(emb_client *client, size_t count, const char *const *words,
                       const size_t *sizes, emb_response **response)
{
    if (response)
        *response = NULL;
    if (count == 0)
        return emb_fail(&client->error, EMB_ERR, "expected a command, got no words");
    emb_pending *pending;
    EMB_TRY(take(client, &pending));
    emb_bytes *sized =
        emb_scratch_take(&pending->request.memory, count, sizeof *sized, &client->error);
    if (!sized) {
        emb_pending_release(pending);
        return EMB_OOM;
    }
    for (size_t i = 0; i < count; i++)
        sized[i] = sizes ? (emb_bytes){words[i], sizes[i]} : emb_bytes_of(words[i]);

    emb_bytes name = sized[0];
    redisReply *reply = NULL;
    emb_status status = call(pending, sized, count, response ? &reply : NULL);
    if (response)
        *response = (emb_response *)reply;
    if (status == EMB_OK && emb_bytes_is(name, "MULTI"))
        client->link.in_transaction = true;
    if (count == 1 && (emb_bytes_is(name, "EXEC") || emb_bytes_is(name, "DISCARD") ||
                       emb_bytes_is(name, "RESET")))
        client->link.in_transaction = false;
    return status;
}
