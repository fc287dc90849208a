#include "client/cluster/fanout.h"

#include "tensor/literal.h"

/* Zeroes all but the long message. */
static void blank(emb_request *request)
{
    memset(request, 0, offsetof(emb_request, error.message));
    request->error.message[0] = '\0';
}

/* All the requests draw on one scratch. */
static emb_status encode(emb_fanout *fanout, emb_request *request, const emb_bytes *words,
                         size_t count, emb_error *error)
{
    blank(request);
    request->repeatable = fanout->repeatable;
    request->memory = *fanout->memory;
    emb_status status = emb_request_encode(request, words, count, error);
    *fanout->memory = request->memory;
    request->memory = (emb_scratch){0};
    return status;
}

static void rewind_request(emb_request *request)
{
    if (!request)
        return;
    if (request->reply)
        freeReplyObject(request->reply);
    request->reply = NULL;
    request->sent_pieces = request->sent_bytes = 0;
    request->delivered = request->ended = false;
    request->error.code = EMB_OK;
}

void emb_fanout_clear(emb_fanout *fanout)
{
    for (size_t i = 0; i < fanout->count; i++) {
        rewind_request(&fanout->errands[i].request);
        rewind_request(fanout->errands[i].asking);
        rewind_request(fanout->errands[i].wait);
    }
    fanout->count = 0;
}

emb_status emb_fanout_begin(emb_fanout *fanout, size_t most, emb_error *error)
{
    emb_fanout_clear(fanout);
    fanout->errands = emb_scratch_take(fanout->memory, most, sizeof *fanout->errands, error);
    return fanout->errands ? EMB_OK : EMB_OOM;
}

static emb_status make_request(emb_fanout *fanout, const emb_bytes *words, size_t count,
                               emb_request **request, emb_error *error)
{
    emb_request *made = emb_scratch_take(fanout->memory, 1, sizeof *made, error);
    if (!made)
        return EMB_OOM;
    EMB_TRY(encode(fanout, made, words, count, error));
    *request = made;
    return EMB_OK;
}

emb_status emb_fanout_add(emb_fanout *fanout, unsigned slot, const emb_bytes *words, size_t count,
                          emb_errand **errand, emb_error *error)
{
    emb_errand *added = *errand = &fanout->errands[fanout->count];
    memset(&added->slot, 0, sizeof *added - offsetof(emb_errand, slot));
    added->slot = slot;
    EMB_TRY(encode(fanout, &added->request, words, count, error));
    int64_t replicas = fanout->nodes->seed->address.replicas;
    if (fanout->writes && replicas) {
        /* With no timeout of its own: the call's deadline ends it. */
        char digits[EMB_NUMBER_BYTES];
        emb_bytes wait[] = {
            EMB_WORD("WAIT"), {digits, emb_integer_format(replicas, digits)}, EMB_WORD("0")};
        EMB_TRY(make_request(fanout, wait, EMB_COUNT_OF(wait), &added->wait, error));
    }
    fanout->count++;
    return EMB_OK;
}

static void enqueue(emb_errand *errand, emb_request *request)
{
    rewind_request(request);
    emb_link_add(&errand->node->link, request);
}

/* One WAIT on a connection covers all the writes before it. */
static void enqueue_waits(emb_fanout *fanout)
{
    for (emb_errand *errand = fanout->errands + fanout->count; errand-- > fanout->errands;) {
        if (errand->is_settled || !errand->wait || errand->confirms)
            continue;
        enqueue(errand, errand->wait);
        for (emb_errand *earlier = fanout->errands; earlier <= errand; earlier++)
            if (!earlier->is_settled && earlier->node == errand->node)
                earlier->confirms = errand->wait;
    }
}

static void await_all(emb_fanout *fanout, emb_deadline *deadline)
{
    emb_nodes_send(fanout->nodes, false, deadline);
    for (size_t i = 0; i < fanout->count; i++) {
        emb_errand *errand = &fanout->errands[i];
        const emb_request *last = errand->confirms ? errand->confirms : &errand->request;
        if (!errand->is_settled)
            emb_nodes_drive(fanout->nodes, errand->node, last, EMB_UNTIL_ENDED, deadline);
    }
}

void emb_fanout_send(emb_fanout *fanout, emb_deadline *deadline)
{
    for (size_t i = 0; i < fanout->count; i++) {
        emb_errand *errand = &fanout->errands[i];
        if (errand->is_settled)
            continue;
        errand->node = errand->detour ? errand->detour : fanout->nodes->owners[errand->slot];
        errand->node->is_importing = errand->detour;
        if (errand->detour)
            enqueue(errand, errand->asking);
        enqueue(errand, &errand->request);
        errand->detour = NULL;
        errand->confirms = NULL;
    }
    enqueue_waits(fanout);
    emb_nodes_send(fanout->nodes, fanout->nodes->seed->is_corked, deadline);
}

bool emb_errand_got(const emb_errand *errand, const char *code)
{
    const redisReply *reply = errand->request.reply;
    return reply && reply->type == REDIS_REPLY_ERROR &&
           emb_bytes_is((emb_bytes){reply->str, strcspn(reply->str, " ")}, code);
}

redisReply *emb_errand_take_reply(emb_errand *errand)
{
    redisReply *reply = errand->request.reply;
    errand->request.reply = NULL;
    return reply;
}

emb_bytes emb_errand_blob(const emb_errand *errand)
{
    const emb_request *request = &errand->request;
    const emb_sink *sink = request->sinks;
    if (!request->sink_count)
        return (emb_bytes){request->reply->str, request->reply->len};
    return (emb_bytes){sink->got_bytes <= sink->capacity_bytes ? sink->data : NULL,
                       sink->got_bytes};
}

/* Reads "MOVED 3999 127.0.0.1:6381", or the same with ASK. */
static emb_status follow(emb_fanout *fanout, emb_errand *errand)
{
    emb_error *error = &errand->request.error;
    const char *place = strrchr(errand->request.reply->str, ' ');
    const char *colon = place ? strrchr(place, ':') : NULL;
    int64_t port;
    emb_node *node;
    if (!colon)
        return error->code;
    EMB_TRY(emb_integer_parse(emb_bytes_of(colon + 1), 1, UINT16_MAX, &port, error));
    EMB_TRY(emb_nodes_at(fanout->nodes, errand->node, (emb_bytes){place + 1, colon - place - 1},
                         port, &node, error));
    if (emb_errand_got(errand, "MOVED")) {
        fanout->nodes->owners[errand->slot] = node;
        return EMB_OK;
    }
    if (!errand->asking)
        EMB_TRY(make_request(fanout, &EMB_WORD("ASKING"), 1, &errand->asking, error));
    errand->detour = node;
    return EMB_OK;
}

/* A write that its replicas did not confirm counts as one whose reply was lost. */
static void check_confirmation(const emb_fanout *fanout, emb_errand *errand)
{
    const emb_request *wait = errand->confirms;
    emb_request *request = &errand->request;
    int64_t replicas = fanout->nodes->seed->address.replicas;
    if (!wait || request->error.code != EMB_OK || (wait->reply && wait->reply->integer >= replicas))
        return;
    rewind_request(request);
    request->delivered = request->ended = true;
    emb_error_set(&request->error, wait->error.code == EMB_TIMEOUT ? EMB_TIMEOUT : EMB_IO,
                  "the primary took the write, but WAIT %d did not confirm it: %s", (int)replicas,
                  wait->error.message);
    /* The server will say the same next time. */
    errand->is_settled = wait->error.code == EMB_NOPERM;
}

typedef enum verdict { SETTLED, REDIRECTED, UNAVAILABLE } verdict;

static verdict judge(emb_fanout *fanout, emb_errand *errand)
{
    static const char *const passing[] = {"CLUSTERDOWN", "TRYAGAIN", "LOADING", "READONLY",
                                          "MASTERDOWN"};
    const emb_request *request = &errand->request;
    check_confirmation(fanout, errand);
    emb_status code = request->error.code;
    if (code == EMB_OK) {
        errand->in_doubt = false;
        return SETTLED;
    }
    if (!request->reply) {
        bool may_pass = code == EMB_IO || code == EMB_TIMEOUT || code == EMB_LOADING;
        errand->in_doubt |= request->delivered;
        return may_pass && !errand->is_settled && (fanout->repeatable || !request->delivered)
                   ? UNAVAILABLE
                   : SETTLED;
    }
    if (emb_errand_got(errand, "MOVED") || emb_errand_got(errand, "ASK"))
        return follow(fanout, errand) == EMB_OK ? REDIRECTED : SETTLED;
    for (size_t i = 0; i < EMB_COUNT_OF(passing); i++)
        if (emb_errand_got(errand, passing[i]))
            return UNAVAILABLE;
    return SETTLED;
}

static void give_up(emb_fanout *fanout, const emb_error *late)
{
    for (size_t i = 0; i < fanout->count; i++) {
        emb_error *error = &fanout->errands[i].request.error;
        if (fanout->errands[i].is_settled || error->code == EMB_TIMEOUT)
            continue;
        error->code = EMB_TIMEOUT;
        (void)emb_error_prefix(error, "%s", late->message);
    }
}

void emb_fanout_finish(emb_fanout *fanout, emb_deadline *deadline)
{
    for (int pause_ms = 0;; pause_ms = EMB_MIN(2 * pause_ms + 1, EMB_TICK_MS)) {
        verdict worst = SETTLED;
        await_all(fanout, deadline);
        for (size_t i = 0; i < fanout->count; i++) {
            emb_errand *errand = &fanout->errands[i];
            verdict found = errand->is_settled ? SETTLED : judge(fanout, errand);
            errand->is_settled = found == SETTLED;
            worst = EMB_MAX(worst, found);
        }
        if (worst == SETTLED)
            return;
        emb_error late;
        if (emb_deadline_pause(deadline, pause_ms, &late) != EMB_OK) {
            give_up(fanout, &late);
            return;
        }
        if (worst == UNAVAILABLE)
            (void)emb_nodes_refresh(fanout->nodes, deadline, &late);
        emb_fanout_send(fanout, deadline);
    }
}
