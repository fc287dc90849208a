#include "server/slowlog.h"

#include <stdlib.h>

#include "base/clock.h"
#include "server/connection.h"

enum { MOST_EVENTS = 128, MOST_WORDS = 16, SHOWN_BYTES = 128, NOTE_BYTES = 48 };

typedef struct event {
    int64_t id, unix_s, duration_us;
    char address[EMB_ADDRESS_BYTES];
    char name[EMB_CLIENT_TEXT_BYTES];
    size_t word_count;
    struct word {
        size_t size;
        char data[SHOWN_BYTES + NOTE_BYTES];
    } words[MOST_WORDS];
} event;

typedef struct emb_slowlog {
    pthread_mutex_t lock;
    int64_t added;
    int64_t first_kept;
    event events[MOST_EVENTS];
} slowlog;

slowlog *emb_slowlog_new(void)
{
    slowlog *log = calloc(1, sizeof *log);
    if (log)
        pthread_mutex_init(&log->lock, NULL);
    return log;
}

static void add_word(event *slow, emb_bytes text)
{
    struct word *word = &slow->words[slow->word_count++];
    word->size = EMB_MIN(text.size, (size_t)SHOWN_BYTES);
    memcpy(word->data, text.data, word->size);
    if (text.size > SHOWN_BYTES)
        word->size += (size_t)snprintf(word->data + SHOWN_BYTES, NOTE_BYTES, "... (%zu more bytes)",
                                       text.size - SHOWN_BYTES);
}

static void add_args(event *slow, emb_span args)
{
    size_t shown = args.count < MOST_WORDS ? args.count : MOST_WORDS - 2;
    for (size_t i = 0; i < shown; i++)
        add_word(slow, args.words[i]);
    char note[NOTE_BYTES];
    (void)snprintf(note, sizeof note, "... (%zu more arguments)", args.count - shown);
    if (shown < args.count)
        add_word(slow, emb_bytes_of(note));
}

void emb_slowlog_add(const emb_call *call, int64_t duration_us)
{
    const emb_connection *connection = emb_caller(call);
    slowlog *log = connection->server->slowlog;
    pthread_mutex_lock(&log->lock);
    event *slow = &log->events[log->added % MOST_EVENTS];
    *slow = (event){
        .id = log->added++, .unix_s = emb_clock_unix_us() / 1000000, .duration_us = duration_us};
    log->first_kept = EMB_MAX(log->first_kept, log->added - MOST_EVENTS);
    memcpy(slow->address, connection->address, sizeof slow->address);
    memcpy(slow->name, connection->name, sizeof slow->name);
    add_word(slow, emb_bytes_of(call->command->name));
    if (call->command->flags & EMB_SECRET)
        add_word(slow, emb_bytes_of("(redacted)"));
    else
        add_args(slow, call->args);
    pthread_mutex_unlock(&log->lock);
}

static void reply_event(emb_reply *reply, const event *slow)
{
    emb_reply_array(reply, 6);
    emb_reply_integer(reply, slow->id);
    emb_reply_integer(reply, slow->unix_s);
    emb_reply_integer(reply, slow->duration_us);
    emb_reply_array(reply, slow->word_count);
    for (size_t i = 0; i < slow->word_count; i++)
        emb_reply_bulk(reply, (emb_bytes){slow->words[i].data, slow->words[i].size});
    emb_reply_text(reply, slow->address);
    emb_reply_text(reply, slow->name);
}

static const emb_param count = {.name = "count", .type = EMB_PARAM_INTEGER, .optional = true};

static emb_status get(emb_call *call)
{
    int64_t asked = 10;
    EMB_TRY(emb_arg_integer(call, &count, -1, INT64_MAX, &asked));
    slowlog *log = emb_caller(call)->server->slowlog;
    pthread_mutex_lock(&log->lock);
    size_t shown = EMB_MIN((size_t)asked, (size_t)(log->added - log->first_kept));
    emb_reply_array(call->reply, shown);
    for (size_t i = 1; i <= shown; i++)
        reply_event(call->reply, &log->events[((size_t)log->added - i) % MOST_EVENTS]);
    pthread_mutex_unlock(&log->lock);
    return EMB_OK;
}

static emb_status length(emb_call *call)
{
    slowlog *log = emb_caller(call)->server->slowlog;
    pthread_mutex_lock(&log->lock);
    int64_t kept = log->added - log->first_kept;
    pthread_mutex_unlock(&log->lock);
    return emb_reply_integer(call->reply, kept);
}

static emb_status reset(emb_call *call)
{
    slowlog *log = emb_caller(call)->server->slowlog;
    pthread_mutex_lock(&log->lock);
    log->first_kept = log->added;
    pthread_mutex_unlock(&log->lock);
    return emb_reply_ok(call->reply);
}

static const emb_command_spec commands[] = {
    {.name = "SLOWLOG GET",
     .run = get,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&count),
     .summary = "List the latest slow commands: 10, or all that are kept for -1.",
     .reply = "`[id, time, microseconds, words, address, client name]` for each, newest first"},
    {.name = "SLOWLOG LEN",
     .run = length,
     .flags = EMB_WHILE_LOADING,
     .summary = "Count the slow commands that are kept.",
     .reply = "at most 128"},
    {.name = "SLOWLOG RESET",
     .run = reset,
     .flags = EMB_ADMIN | EMB_WHILE_LOADING,
     .summary = "Forget them.",
     .reply = "`OK`"},
    {0},
};

const emb_command_group emb_slowlog_commands = {"Slow commands", commands};
