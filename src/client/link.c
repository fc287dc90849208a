#include "client/link.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/dial.h"
#include "client/mapping.h"
#include "tensor/literal.h"

enum { DEFAULT_CONNECT_TIMEOUT_MS = 5000, DEFAULT_TIMEOUT_MS = 30000, DEFAULT_SPIN_US = 100 };

static void set_region(emb_link *link, emb_region region)
{
    emb_mapping_release(link->region);
    link->region_epoch += region.base != link->region.base;
    link->region = region;
}

bool emb_link_check_region(emb_link *link)
{
    if (link->region.base && !emb_region_is_alive(link->region)) {
        set_region(link, (emb_region){0});
        emb_error_set(&link->why_unmapped, EMB_IO, "the server has stopped");
    }
    return link->region.base != 0;
}

/* Runs one command of the handshake, ahead of the queue. The caller frees `request`. */
static emb_status exchange(emb_link *link, emb_request *request, const emb_bytes *words,
                           size_t count, emb_deadline *deadline, emb_error *error)
{
    emb_channel *channel = &link->channel;
    emb_request *waiting = channel->queue;
    EMB_TRY(emb_request_encode(request, words, count, error));
    channel->queue = channel->unsent = NULL;
    emb_channel_add(channel, request);
    emb_status status = emb_channel_pump(channel, request, EMB_UNTIL_ENDED, deadline, error);
    channel->queue = channel->unsent = waiting;
    if (request->error.code == EMB_OK)
        return status;
    *error = request->error;
    return error->code;
}

static emb_status greet(emb_link *link, const emb_bytes *words, size_t count,
                        emb_deadline *deadline, emb_error *error)
{
    emb_request request = {0};
    emb_status status = exchange(link, &request, words, count, deadline, error);
    emb_request_free(&request);
    return status;
}

/* Fails only if the connection does. Any other cause is left in `why_unmapped`. */
static emb_status attach(emb_link *link, emb_deadline *deadline, emb_error *error)
{
    char version[EMB_NUMBER_BYTES];
    emb_bytes words[] = {EMB_WORD("EMB.ATTACH"),
                         {version, emb_integer_format(EMB_LAYOUT_VERSION, version)}};
    int descriptor = -1;
    emb_request request = {.descriptor = &descriptor};
    emb_region region = {0};
    emb_status status = exchange(link, &request, words, EMB_COUNT_OF(words), deadline, error);
    if (status == EMB_OK) {
        (void)emb_mapping_acquire(descriptor, request.reply->integer, &region, &link->why_unmapped);
    } else if (request.ended) {
        link->why_unmapped = *error;
        status = EMB_OK;
    }
    if (status == EMB_OK)
        set_region(link, region);
    if (descriptor >= 0)
        close(descriptor);
    emb_request_free(&request);
    return status;
}

/* Lets the server refuse the waiting writes if they are from before a restore. The module has no
 * restores, and no such command. */
static emb_status announce_resends(emb_link *link, emb_deadline *deadline, emb_error *error)
{
    int64_t waiting = 0;
    int64_t began_us = 0;
    for (const emb_request *request = link->channel.queue; request; request = request->next) {
        waiting++;
        began_us = began_us ? began_us : request->began_us;
    }
    if (!began_us)
        return EMB_OK;
    char count[EMB_NUMBER_BYTES], age[EMB_NUMBER_BYTES];
    emb_bytes words[] = {EMB_WORD("EMB.RESENDING"),
                         {count, emb_integer_format(waiting, count)},
                         {age, emb_integer_format(emb_clock_us() - began_us, age)}};
    emb_status status = greet(link, words, EMB_COUNT_OF(words), deadline, error);
    return status == EMB_ERR || status == EMB_NOPERM ? EMB_OK : status;
}

static emb_status log_in(emb_link *link, emb_deadline *deadline, emb_error *error)
{
    const emb_address *address = &link->address;
    emb_bytes words[3] = {EMB_WORD("AUTH")};
    size_t count = 1;
    if (!address->user && !address->password)
        return EMB_OK;
    if (address->user)
        words[count++] = emb_bytes_of(address->user);
    words[count++] = emb_bytes_of(address->password ? address->password : "");
    return greet(link, words, count, deadline, error);
}

emb_status emb_link_connect(emb_link *link, emb_deadline *deadline, emb_error *error)
{
    EMB_TRY(emb_dial(&link->address, deadline, &link->channel.socket, error));
    EMB_TRY(log_in(link, deadline, error));
    /* Waits out LOADING here, where it cannot let one request overtake another. */
    EMB_TRY(greet(link, (emb_bytes[]){EMB_WORD("PING")}, 1, deadline, error));

    if (link->options.mapping == EMB_MAPPING_OFF)
        emb_error_set(&link->why_unmapped, EMB_ERR, "the options turn the mapping off");
    else if (link->address.port)
        emb_error_set(&link->why_unmapped, EMB_ERR, "shared memory needs a unix:// address");
    else
        EMB_TRY(attach(link, deadline, error));
    if (!link->region.base && link->options.mapping == EMB_MAPPING_REQUIRED)
        return emb_fail(error, EMB_ERR, "%s", link->why_unmapped.message);
    link->was_open = true;
    return announce_resends(link, deadline, error);
}

void emb_link_abandon(emb_link *link, const emb_error *cause)
{
    emb_channel_close(&link->channel);
    while (link->channel.queue)
        emb_channel_fail(&link->channel, link->channel.queue, cause);
}

/* Closes the socket, and ends the requests that cannot be sent again. */
static void hang_up(emb_link *link, const emb_error *cause)
{
    emb_channel_close(&link->channel);
    (void)emb_link_check_region(link);
    for (emb_request *request = link->channel.queue, *next; request; request = next) {
        next = request->next;
        request->resent = request->delivered;
        if (request->delivered && !request->repeatable)
            emb_channel_fail(&link->channel, request, cause);
    }
}

/* With no request, it only connects. */
static emb_status try_once(emb_link *link, const emb_request *request, emb_goal goal,
                           emb_deadline *deadline, emb_error *error)
{
    if (!emb_channel_is_open(&link->channel)) {
        if (link->in_transaction)
            return emb_fail(error, EMB_IO, "lost the connection since MULTI; send DISCARD");
        EMB_TRY(emb_link_connect(link, deadline, error));
    }
    return request ? emb_channel_pump(&link->channel, request, goal, deadline, error) : EMB_OK;
}

static emb_status persist(emb_link *link, const emb_request *request, emb_goal goal, int timeout_ms,
                          emb_error *error)
{
    emb_deadline deadline = emb_deadline_start(&link->options, timeout_ms);
    for (int pause_ms = 0;; pause_ms = EMB_MIN(2 * pause_ms + 1, EMB_TICK_MS)) {
        emb_status status = try_once(link, request, goal, &deadline, error);
        if (status == EMB_OK)
            return EMB_OK;
        (void)emb_error_prefix(error, "%s", link->address.label ? link->address.label : "");
        bool may_pass = status == EMB_LOADING || (status == EMB_IO && link->was_open);
        if (!may_pass || link->in_transaction)
            return status;
        hang_up(link, error);
        if (request && request->ended)
            return EMB_OK;
        emb_error late;
        if (emb_deadline_pause(&deadline, pause_ms, &late) != EMB_OK) {
            error->code = deadline.interrupted ? EMB_TIMEOUT : status;
            return emb_error_prefix(error, "%s", late.message);
        }
    }
}

void emb_link_run(emb_link *link, const emb_request *request, emb_goal goal)
{
    emb_error error;
    if (!request->ended && persist(link, request, goal, link->options.timeout_ms, &error) != EMB_OK)
        emb_link_abandon(link, &error);
}

void emb_link_add(emb_link *link, emb_request *request)
{
    /* What cannot be sent twice should not be spent on a server that left while we were idle. */
    emb_channel *channel = &link->channel;
    if (!request->repeatable && !channel->queue && emb_channel_is_stale(channel))
        emb_channel_close(channel);
    emb_channel_add(channel, request);
}

static emb_status choose_password(emb_address *address, const char *given, emb_error *error)
{
    if (given || !address->password) {
        const char *password = given ? given : getenv("EMBSTORE_PASSWORD");
        free(address->password);
        address->password = NULL;
        if (password && *password && !(address->password = strdup(password)))
            return emb_fail(error, EMB_OOM, "no memory for the password");
    }
    return EMB_OK;
}

emb_status emb_link_prepare(emb_link *link, const char *address, const emb_options *options,
                            emb_error *error)
{
    emb_socket_register(&link->channel.socket);
    emb_error_set(&link->why_unmapped, EMB_IO, "the client has not connected");
    link->options = *options;
    link->options.password = NULL;
    if (!options->timeout_ms)
        link->options.timeout_ms = DEFAULT_TIMEOUT_MS;
    if (!options->connect_timeout_ms)
        link->options.connect_timeout_ms = DEFAULT_CONNECT_TIMEOUT_MS;
    if (!options->spin_us)
        link->options.spin_us = DEFAULT_SPIN_US;
    EMB_TRY(emb_address_parse(address, &link->address, error));
    return choose_password(&link->address, options->password, error);
}

emb_status emb_link_open(emb_link *link, const char *address, const emb_options *options,
                         emb_error *error)
{
    EMB_TRY(emb_link_prepare(link, address, options, error));
    emb_status status =
        persist(link, NULL, EMB_UNTIL_ENDED, link->options.connect_timeout_ms, error);
    if (status != EMB_OK)
        emb_channel_close(&link->channel);
    return status;
}

void emb_link_free(emb_link *link)
{
    emb_receiver_reset(&link->channel.receiver);
    emb_socket_unregister(&link->channel.socket);
    emb_mapping_release(link->region);
    emb_address_free(&link->address);
}
