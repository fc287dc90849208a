#include "client/cluster/nodes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

/* How long a node may be silent before the others are asked whether it has been replaced. */
enum { PATIENCE_MS = 1000 };

unsigned emb_key_slot(emb_bytes key)
{
    const char *open = key.size ? memchr(key.data, '{', key.size) : NULL;
    const char *close = open ? memchr(open, '}', key.data + key.size - open) : NULL;
    if (close && close > open + 1)
        key = (emb_bytes){open + 1, close - open - 1};
    /* CRC-16/XMODEM, a byte at a time. */
    uint16_t crc = 0;
    for (size_t i = 0; i < key.size; i++) {
        unsigned top = (crc >> 8) ^ (uint8_t)key.data[i];
        top ^= top >> 4;
        crc = (uint16_t)((unsigned)crc << 8 ^ top << 12 ^ top << 5 ^ top);
    }
    return crc % EMB_SLOT_COUNT;
}

static void free_node(emb_node *node)
{
    emb_link_free(&node->link);
    free(node);
}

static emb_node *make_node(const emb_nodes *nodes, const char *address, emb_error *error)
{
    emb_node *made = calloc(1, sizeof *made);
    if (!made) {
        emb_error_set(error, EMB_OOM, "no memory for a node");
        return NULL;
    }
    emb_options options = nodes->seed->options;
    options.mapping = EMB_MAPPING_OFF;
    options.password = nodes->seed->address.password ? nodes->seed->address.password : "";
    const char *user = nodes->seed->address.user;
    emb_status status = emb_link_prepare(&made->link, address, &options, error);
    if (status == EMB_OK && user && !(made->link.address.user = strdup(user)))
        status = emb_fail(error, EMB_OOM, "no memory for the user's name");
    if (status == EMB_OK)
        return made;
    free_node(made);
    (void)emb_error_prefix(error, "the cluster names a node %s", EMB_QUOTE(emb_bytes_of(address)));
    return NULL;
}

static emb_status add(emb_nodes *nodes, const char *address, emb_node **node, emb_error *error)
{
    emb_node *added = make_node(nodes, address, error);
    if (!added)
        return error->code;
    LL_APPEND(nodes->all, added);
    *node = added;
    return EMB_OK;
}

emb_status emb_nodes_at(emb_nodes *nodes, const emb_node *speaker, emb_bytes host, int64_t port,
                        emb_node **node, emb_error *error)
{
    char address[320];
    if (!host.size)
        host = emb_bytes_of(speaker->link.address.port ? speaker->link.address.place : "localhost");
    (void)snprintf(address, sizeof address, "%.*s:%" PRId64, (int)EMB_MIN(host.size, 256),
                   host.data, port);
    for (*node = nodes->all; *node; *node = (*node)->next)
        if (strcmp((*node)->link.address.label, address) == 0)
            return EMB_OK;
    return add(nodes, address, node, error);
}

/* Connects if need be, and pumps, for `most_ms` at most. */
static emb_status attempt(emb_node *node, const emb_request *request, emb_goal goal,
                          emb_deadline *deadline, int most_ms, emb_error *error)
{
    emb_deadline brief = emb_deadline_within(deadline, most_ms);
    emb_channel *channel = &node->link.channel;
    emb_status status = EMB_OK;
    if (!emb_channel_is_open(channel) &&
        (status = emb_link_connect(&node->link, &brief, error)) != EMB_OK)
        emb_channel_close(channel);
    if (status == EMB_OK)
        status = emb_channel_pump(channel, request, goal, &brief, error);
    deadline->interrupted |= brief.interrupted;
    return status;
}

static bool is_range(const redisReply *range)
{
    if (range->elements < 3)
        return false;
    for (size_t i = 2; i < range->elements; i++)
        if (range->element[i]->elements < 2)
            return false;
    return range->element[0]->integer >= 0 && range->element[1]->integer < EMB_SLOT_COUNT;
}

/* Each range is its first and last slot, its primary, and its replicas, which may be asked too. */
static emb_status read_map(emb_nodes *nodes, const emb_node *speaker, const redisReply *map,
                           emb_error *error)
{
    for (size_t i = 0; i < map->elements; i++) {
        const redisReply *range = map->element[i];
        emb_node *node = NULL;
        if (!is_range(range))
            return emb_fail(error, EMB_IO, "expected a range of slots in CLUSTER SLOTS");
        for (size_t at = range->elements; at-- > 2;) {
            redisReply **place = range->element[at]->element;
            EMB_TRY(emb_nodes_at(nodes, speaker, (emb_bytes){place[0]->str, place[0]->len},
                                 place[1]->integer, &node, error));
        }
        for (int64_t slot = range->element[0]->integer; slot <= range->element[1]->integer; slot++)
            nodes->owners[slot] = node;
    }
    return EMB_OK;
}

static emb_status ask_for_map(emb_nodes *nodes, emb_node *node, emb_deadline *deadline, int most_ms,
                              emb_error *error)
{
    emb_request request = {.repeatable = true};
    emb_status status = emb_request_encode(
        &request, (emb_bytes[]){EMB_WORD("CLUSTER"), EMB_WORD("SLOTS")}, 2, error);
    if (status == EMB_OK) {
        emb_link_add(&node->link, &request);
        if (attempt(node, &request, EMB_UNTIL_ENDED, deadline, most_ms, error) != EMB_OK)
            emb_link_abandon(&node->link, error);
        if ((status = request.error.code) != EMB_OK)
            *error = request.error;
    }
    if (status == EMB_OK)
        status = read_map(nodes, node, request.reply, error);
    emb_request_free(&request);
    return status;
}

/* A connection with requests in flight may be held up by them, so such a node gets a second one. */
static emb_status consult(emb_nodes *nodes, emb_node *node, emb_deadline *deadline,
                          emb_error *error)
{
    emb_node *asked =
        node->link.channel.queue ? make_node(nodes, node->link.address.label, error) : node;
    if (!asked)
        return error->code;
    emb_status status = ask_for_map(nodes, asked, deadline, PATIENCE_MS, error);
    if (asked != node)
        free_node(asked);
    return status;
}

static emb_status refresh_without(emb_nodes *nodes, const emb_node *silent, emb_deadline *deadline,
                                  emb_error *error)
{
    size_t count;
    emb_node *node;
    LL_COUNT(nodes->all, node, count);
    /* They take turns, so that one which is dead or cut off is not asked every time. */
    while (count-- && emb_deadline_check(deadline, false, error) == EMB_OK) {
        node = nodes->all;
        LL_DELETE(nodes->all, node);
        LL_APPEND(nodes->all, node);
        if (node != silent && consult(nodes, node, deadline, error) == EMB_OK)
            return EMB_OK;
    }
    return EMB_IO;
}

emb_status emb_nodes_refresh(emb_nodes *nodes, emb_deadline *deadline, emb_error *error)
{
    return refresh_without(nodes, NULL, deadline, error);
}

unsigned emb_nodes_slot_of(const emb_nodes *nodes, const emb_node *node)
{
    unsigned slot = 0;
    while (slot < EMB_SLOT_COUNT && nodes->owners[slot] != node)
        slot++;
    return slot;
}

void emb_nodes_drive(emb_nodes *nodes, emb_node *node, const emb_request *request, emb_goal goal,
                     emb_deadline *deadline)
{
    emb_error error;
    emb_error unused;
    while (!request->ended) {
        bool was_open = emb_channel_is_open(&node->link.channel);
        emb_status status =
            attempt(node, request, goal, deadline,
                    was_open ? PATIENCE_MS : node->link.options.connect_timeout_ms, &error);
        if (status == EMB_OK)
            return;
        if (status == EMB_TIMEOUT && emb_deadline_check(deadline, false, &error) == EMB_OK &&
            emb_channel_is_open(&node->link.channel)) {
            (void)refresh_without(nodes, node, deadline, &unused);
            if (emb_nodes_slot_of(nodes, node) < EMB_SLOT_COUNT || node->is_importing)
                continue;
        }
        (void)emb_error_prefix(&error, "%s", node->link.address.label);
        emb_link_abandon(&node->link, &error);
    }
}

void emb_nodes_send(emb_nodes *nodes, bool more_follows, emb_deadline *deadline)
{
    /* Driving a node may reorder the list. */
    for (emb_node *node = nodes->all; node;) {
        const emb_channel *channel = &node->link.channel;
        bool is_due = channel->unsent && !(more_follows && emb_channel_has_little_unsent(channel));
        if (is_due)
            emb_nodes_drive(nodes, node, channel->queue->prev, EMB_UNTIL_SENT, deadline);
        node = is_due ? nodes->all : node->next;
    }
}

void emb_nodes_abandon(emb_nodes *nodes, const emb_error *cause)
{
    for (emb_node *node = nodes->all; node; node = node->next)
        emb_link_abandon(&node->link, cause);
}

emb_status emb_nodes_open(emb_nodes *nodes, const emb_link *seed, emb_error *error)
{
    emb_node *first = NULL;
    nodes->seed = seed;
    EMB_TRY(add(nodes, seed->address.label, &first, error));
    for (size_t slot = 0; slot < EMB_SLOT_COUNT; slot++)
        nodes->owners[slot] = first;
    emb_deadline deadline = emb_deadline_start(&seed->options, seed->options.connect_timeout_ms);
    return ask_for_map(nodes, first, &deadline, -1, error);
}

void emb_nodes_free(emb_nodes *nodes)
{
    for (emb_node *node = nodes->all, *next; node; node = next) {
        next = node->next;
        free_node(node);
    }
}
