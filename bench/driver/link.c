#include "link.h"

#include <hiredis/hiredis.h>

#include "tensor/literal.h"

/* The most that framing adds to a word or a command. */
enum { FRAME_BYTES = 32 };

struct bench_link {
    redisContext *context;
    redisReplyObjectFunctions stock, hooked;
    char *request, *end;
    size_t capacity_bytes;
    size_t commands;
    bench_sink *sink;
    void *sink_context;
};

static void *take(const redisReadTask *task, emb_bytes value)
{
    bench_link *link = task->privdata;
    if (link->sink && task->type != REDIS_REPLY_STATUS)
        link->sink(link->sink_context, value);
    /* An array's element may stay NULL, but a whole reply gets freed. */
    return task->parent ? (void *)link : link->stock.createNil(task);
}

static void *take_string(const redisReadTask *task, char *data, size_t size_bytes)
{
    if (task->type == REDIS_REPLY_ERROR)
        errx(1, "%.*s", (int)size_bytes, data);
    return take(task, (emb_bytes){data, size_bytes});
}

static void *take_integer(const redisReadTask *task, long long integer)
{
    return take(task, (emb_bytes){NULL, (size_t)integer});
}

static void *take_nil(const redisReadTask *task)
{
    return take_integer(task, 0);
}

static redisContext *connect_to(const char *address)
{
    static const char unix_scheme[] = "unix://";
    if (strncmp(address, unix_scheme, strlen(unix_scheme)) == 0)
        return redisConnectUnix(address + strlen(unix_scheme));
    const char *colon = strrchr(address, ':');
    if (!colon)
        errx(2, "expected HOST:PORT or unix:///PATH, got '%s'", address);
    char *host = bench_allocate(strlen(address));
    memcpy(host, address, (size_t)(colon - address));
    redisContext *context = redisConnect(host, atoi(colon + 1));
    free(host);
    return context;
}

bench_link *bench_link_open(const char *address)
{
    bench_link *link = bench_allocate(sizeof *link);
    link->capacity_bytes = FRAME_BYTES;
    link->request = link->end = bench_allocate(link->capacity_bytes);
    link->context = connect_to(address);
    if (!link->context || link->context->err)
        errx(1, "%s: %s", address, link->context ? link->context->errstr : "out of memory");
    redisReader *reader = link->context->reader;
    link->stock = link->hooked = *reader->fn;
    link->hooked.createString = take_string;
    link->hooked.createInteger = take_integer;
    link->hooked.createNil = take_nil;
    reader->fn = &link->hooked;
    reader->privdata = link;
    reader->maxbuf = 0;
    return link;
}

static void make_room(bench_link *link, size_t word_bytes)
{
    size_t used_bytes = (size_t)(link->end - link->request);
    size_t needed_bytes = used_bytes + word_bytes + FRAME_BYTES;
    if (needed_bytes <= link->capacity_bytes)
        return;
    link->capacity_bytes = 2 * needed_bytes;
    if (!(link->request = realloc(link->request, link->capacity_bytes)))
        err(1, "cannot allocate %zu bytes", link->capacity_bytes);
    link->end = link->request + used_bytes;
}

static void put(bench_link *link, const void *data, size_t size_bytes)
{
    link->end = mempcpy(link->end, data, size_bytes);
}

/* Far cheaper than printf, which would be called for every id. */
static void put_length(bench_link *link, char mark, size_t length)
{
    char *digit = link->end + 1;
    for (size_t rest = length; rest >= 10; rest /= 10)
        digit++;
    *link->end = mark;
    link->end = digit + 1;
    do
        *digit-- = (char)('0' + length % 10);
    while (length /= 10);
    put(link, "\r\n", 2);
}

void bench_link_command(bench_link *link, size_t words)
{
    make_room(link, 0);
    put_length(link, '*', words);
    link->commands++;
}

void bench_link_word(bench_link *link, const void *data, size_t size_bytes)
{
    make_room(link, size_bytes);
    put_length(link, '$', size_bytes);
    put(link, data, size_bytes);
    put(link, "\r\n", 2);
}

void bench_link_text(bench_link *link, const char *text)
{
    bench_link_word(link, text, strlen(text));
}

void bench_link_number(bench_link *link, int64_t number)
{
    char text[EMB_NUMBER_BYTES];
    bench_link_word(link, text, emb_integer_format(number, text));
}

void bench_link_row(bench_link *link, const char *row, size_t row_bytes, bool is_text)
{
    bench_link_word(link, row, is_text ? strlen(row) : row_bytes);
}

void bench_link_send(bench_link *link)
{
    redisContext *context = link->context;
    if (redisAppendFormattedCommand(context, link->request, (size_t)(link->end - link->request)))
        errx(1, "%s", context->errstr);
    link->end = link->request;
    for (int done = 0; !done;)
        if (redisBufferWrite(context, &done) != REDIS_OK)
            errx(1, "%s", context->errstr);
}

void bench_link_exchange(bench_link *link, bench_sink *sink, void *context)
{
    link->sink = sink;
    link->sink_context = context;
    bench_link_send(link);
    for (; link->commands; link->commands--) {
        void *reply;
        if (redisGetReply(link->context, &reply) != REDIS_OK)
            errx(1, "%s", link->context->errstr);
        freeReplyObject(reply);
    }
}

void bench_copy_value(emb_bytes value, char *out, size_t size_bytes, bool is_text)
{
    if (!value.data)
        errx(1, "a row is missing; was the table filled?");
    if (is_text ? value.size >= size_bytes : value.size != size_bytes)
        errx(1, "got an unexpected reply of %zu bytes; is the dim right?", value.size);
    memcpy(out, value.data, value.size);
    if (is_text)
        out[value.size] = '\0';
}

int64_t bench_value_number(emb_bytes value)
{
    int64_t number = (int64_t)value.size;
    emb_error error;
    if (value.data && emb_id_parse(value, &number, &error) != EMB_OK)
        errx(1, "%s", error.message);
    return number;
}
