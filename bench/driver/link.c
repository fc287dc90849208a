#include "link.h"

#include <hiredis/hiredis.h>

struct bench_link {
    redisContext *context;
    redisReplyObjectFunctions stock, hooked;
    char *request, *end;
    size_t commands;
    struct {
        char *out;
        size_t size_bytes;
        const uint32_t *slots;
        size_t left;
    } expected;
};

static void *take_string(const redisReadTask *task, char *data, size_t size_bytes)
{
    bench_link *link = task->privdata;
    if (task->type == REDIS_REPLY_ERROR)
        errx(1, "%.*s", (int)size_bytes, data);
    if (task->type != REDIS_REPLY_STRING)
        return link->stock.createString(task, data, size_bytes);
    if (!link->expected.left || size_bytes != link->expected.size_bytes)
        errx(1, "got an unexpected reply of %zu bytes; is the dim right?", size_bytes);
    memcpy(link->expected.out + *link->expected.slots++ * size_bytes, data, size_bytes);
    link->expected.left--;
    /* An array's element may stay NULL, but a whole reply gets freed. */
    return task->parent ? (void *)link : link->stock.createNil(task);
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

bench_link *bench_link_open(const char *address, size_t capacity_bytes)
{
    bench_link *link = bench_allocate(sizeof *link);
    link->request = link->end = bench_allocate(capacity_bytes);
    link->context = connect_to(address);
    if (!link->context || link->context->err)
        errx(1, "%s: %s", address, link->context ? link->context->errstr : "out of memory");
    redisReader *reader = link->context->reader;
    link->stock = link->hooked = *reader->fn;
    link->hooked.createString = take_string;
    reader->fn = &link->hooked;
    reader->privdata = link;
    reader->maxbuf = 0;
    return link;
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
    put_length(link, '*', words);
    link->commands++;
}

void bench_link_word(bench_link *link, const void *data, size_t size_bytes)
{
    put_length(link, '$', size_bytes);
    put(link, data, size_bytes);
    put(link, "\r\n", 2);
}

void bench_link_text(bench_link *link, const char *text)
{
    bench_link_word(link, text, strlen(text));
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

void bench_link_exchange(bench_link *link, void *out, size_t size_bytes, const uint32_t *slots,
                         size_t count)
{
    link->expected.out = out;
    link->expected.size_bytes = size_bytes;
    link->expected.slots = slots;
    link->expected.left = count;
    redisContext *context = link->context;
    bench_link_send(link);
    for (; link->commands; link->commands--) {
        void *reply;
        if (redisGetReply(context, &reply) != REDIS_OK)
            errx(1, "%s", context->errstr);
        freeReplyObject(reply);
    }
    if (link->expected.left)
        errx(1, "%zu of %zu rows are missing; was the table filled?", link->expected.left, count);
}
