/* Reads rows out of a running Redis, which is only read: from hashes of raw int64 fields, or from
 * string keys that end in ":ID". It does not go through libembstore, which would offer Redis the
 * embstore password. */
#include <hiredis.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli/transfer.h"
#include "client/address.h"
#include "formats/feed.h"
#include "formats/fields.h"
#include "tensor/literal.h"

enum { PAGE = 1000, TIMEOUT_S = 30 };

typedef struct reader {
    emb_feed feed;
    emb_error *error;
    emb_address address;
    redisContext *redis;
    emb_dtype dtype;
    int64_t dim;
    char *prefix; /* of the string keys */
} reader;

typedef emb_status page_visitor(reader *self, emb_bytes key, const redisReply *items);

static emb_bytes bytes_of(const redisReply *reply)
{
    return (emb_bytes){reply->str ? reply->str : "", reply->str ? reply->len : 0};
}

/* Gives the next reply, which may be an error, for the caller to free. */
static emb_status receive(reader *self, redisReply **reply)
{
    if (redisGetReply(self->redis, (void **)reply) != REDIS_OK)
        return emb_fail(self->error, EMB_IO, "%s", self->redis->errstr);
    return EMB_OK;
}

/* The same, but an error is one. */
static emb_status expect(reader *self, redisReply **reply)
{
    redisReply *got;
    EMB_TRY(receive(self, &got));
    emb_status status = got->type == REDIS_REPLY_ERROR
                            ? emb_fail(self->error, EMB_ERR, "%s", EMB_QUOTE(bytes_of(got)))
                            : EMB_OK;
    if (status == EMB_OK && reply)
        *reply = got;
    else
        freeReplyObject(got);
    return status;
}

static emb_status begin(reader *self, emb_bytes row)
{
    size_t value_bytes = emb_dtypes[self->dtype].value_bytes;
    size_t extra_bytes = EMB_MIN(row.size, emb_dtypes[self->dtype].extra_bytes);
    uint64_t dim = self->dim ? (uint64_t)self->dim : (row.size - extra_bytes) / value_bytes;
    if (emb_looks_like_numbers(row) && !self->dim)
        return emb_fail(self->error, EMB_ERR,
                        "expected a raw row, got the text %s; if it is one, say so with --dim",
                        EMB_QUOTE(row));
    EMB_TRY(emb_dim_check(dim, self->error));
    return emb_feed_begin(&self->feed, emb_head_of(self->dtype, dim, EMB_UNKNOWN_ROWS));
}

static emb_status add_row(reader *self, int64_t id, emb_bytes row)
{
    emb_feed *feed = &self->feed;
    if (!feed->head.recipe.dim)
        EMB_TRY(begin(self, row));
    if (row.size != feed->row_bytes)
        return emb_fail(self->error, EMB_ERR,
                        "id %" PRId64 ": expected %zu bytes (%" PRIu32 " %s values), got %zu", id,
                        feed->row_bytes, feed->head.recipe.dim, emb_dtypes[self->dtype].name,
                        row.size);
    emb_matrix values = {row.data, self->dtype, 1, feed->head.recipe.dim};
    EMB_TRY(emb_rows_convert(values, &id, self->dtype, emb_feed_row(feed), self->error));
    return emb_feed_add(feed, id);
}

/* Runs SCAN with `key` as its pattern, or HSCAN on `key`, to its end. */
static emb_status scan(reader *self, bool is_hash, emb_bytes key, page_visitor *visit)
{
    char cursor[EMB_NUMBER_BYTES] = "0";
    do {
        redisReply *page;
        if (is_hash)
            redisAppendCommand(self->redis, "HSCAN %b %s COUNT %d", key.data, key.size, cursor,
                               PAGE);
        else
            redisAppendCommand(self->redis, "SCAN %s MATCH %s COUNT %d", cursor, key.data, PAGE);
        EMB_TRY(expect(self, &page));
        emb_status status = page->elements == 2
                                ? visit(self, key, page->element[1])
                                : emb_fail(self->error, EMB_ERR, "expected a page of a scan");
        if (status == EMB_OK)
            (void)snprintf(cursor, sizeof cursor, "%s", bytes_of(page->element[0]).data);
        freeReplyObject(page);
        EMB_TRY(status);
        EMB_TRY(emb_job_progress(self->feed.job, self->feed.total * self->feed.row_bytes, 0));
    } while (strcmp(cursor, "0") != 0);
    return EMB_OK;
}

static emb_status visit_fields(reader *self, emb_bytes key, const redisReply *items)
{
    (void)key;
    for (size_t i = 0; i + 1 < items->elements; i += 2) {
        emb_bytes field = bytes_of(items->element[i]);
        if (field.size != sizeof(int64_t))
            return emb_fail(self->error, EMB_ERR, "expected a raw int64 as a field, got %s",
                            EMB_QUOTE(field));
        if (!self->feed.total && emb_is_integer(field))
            return emb_fail(self->error, EMB_ERR,
                            "expected a raw int64 as a field, got the text %s", EMB_QUOTE(field));
        EMB_TRY(
            add_row(self, *(const emb_packed_i64 *)field.data, bytes_of(items->element[i + 1])));
    }
    return EMB_OK;
}

/* Keys of two prefixes are two tables, whose ids would overwrite each other. */
static emb_status visit_string(reader *self, emb_bytes key, emb_bytes row)
{
    const char *colon = memrchr(key.data, ':', key.size);
    size_t size = colon ? (size_t)(colon - key.data) + 1 : 0;
    int64_t id;
    EMB_TRY(emb_id_parse((emb_bytes){key.data + size, key.size - size}, &id, self->error));
    if (!self->prefix && !(self->prefix = strndup(key.data, size)))
        return emb_fail(self->error, EMB_OOM, "no memory for a key");
    if (strlen(self->prefix) != size || memcmp(self->prefix, key.data, size) != 0)
        return emb_fail(self->error, EMB_ERR, "other keys begin with %s; narrow --match to one",
                        EMB_QUOTE(emb_bytes_of(self->prefix)));
    return add_row(self, id, row);
}

static emb_status visit_key(reader *self, emb_bytes key, const redisReply *got)
{
    if (got->type == REDIS_REPLY_STRING)
        return visit_string(self, key, bytes_of(got));
    if (got->type != REDIS_REPLY_ERROR) /* it was deleted meanwhile */
        return EMB_OK;
    if (strncmp(got->str, "WRONGTYPE", strlen("WRONGTYPE")) != 0)
        return emb_fail(self->error, EMB_ERR, "%s", EMB_QUOTE(bytes_of(got)));
    return scan(self, true, key, visit_fields);
}

/* A page's GETs go out together, and a hash shows itself by refusing one. */
static emb_status visit_keys(reader *self, emb_bytes pattern, const redisReply *keys)
{
    (void)pattern;
    redisReply **got = calloc(keys->elements + 1, sizeof(redisReply *));
    if (!got)
        return emb_fail(self->error, EMB_OOM, "no memory for a page of keys");
    emb_status status = EMB_OK;
    for (size_t i = 0; i < keys->elements; i++)
        redisAppendCommand(self->redis, "GET %b", keys->element[i]->str, keys->element[i]->len);
    for (size_t i = 0; i < keys->elements && status == EMB_OK; i++)
        status = receive(self, &got[i]);
    for (size_t i = 0; i < keys->elements; i++) {
        emb_bytes key = bytes_of(keys->element[i]);
        if (status == EMB_OK && visit_key(self, key, got[i]) != EMB_OK)
            status = emb_error_prefix(self->error, "key %s", EMB_QUOTE(key));
        freeReplyObject(got[i]);
    }
    free((void *)got);
    return status;
}

static emb_status log_in(reader *self, int64_t database)
{
    const emb_address *address = &self->address;
    const char *password = address->password ? address->password : getenv("REDISCLI_AUTH");
    struct timeval timeout = {TIMEOUT_S, 0};
    self->redis = address->port ? redisConnectWithTimeout(address->place, address->port, timeout)
                                : redisConnectUnixWithTimeout(address->place, timeout);
    if (!self->redis || self->redis->err || redisSetTimeout(self->redis, timeout) != REDIS_OK)
        return emb_fail(self->error, EMB_IO, "%s", self->redis ? self->redis->errstr : "no memory");
    if (password) {
        redisAppendCommand(self->redis, "AUTH %s", password);
        EMB_TRY(expect(self, NULL));
    }
    if (database) {
        redisAppendCommand(self->redis, "SELECT %d", (int)database);
        EMB_TRY(expect(self, NULL));
    }
    redisReply *info;
    redisAppendCommand(self->redis, "INFO cluster");
    EMB_TRY(receive(self, &info));
    if (strstr(bytes_of(info).data, "cluster_enabled:1"))
        emb_job_note(self->feed.job,
                     "%s is one node of a cluster: import from each primary into the same table",
                     address->label);
    freeReplyObject(info);
    return EMB_OK;
}

static emb_status read_address(reader *self, int64_t *database)
{
    emb_path url = emb_path_of("%s", self->feed.job->path);
    char *slash = strrchr(url.text, '/');
    emb_error ignored;
    if (slash && strncasecmp(url.text, "redis://", strlen("redis://")) == 0 &&
        emb_integer_parse(emb_bytes_of(slash + 1), 0, INT32_MAX, database, &ignored) == EMB_OK)
        *slash = '\0';
    return emb_address_parse(url.text, &self->address, self->error);
}

static emb_status read_keys(reader *self, emb_job *job)
{
    const char *pattern = job->hints[EMB_HINT_MATCH];
    const char *dtype = job->hints[EMB_HINT_RAW_DTYPE];
    int64_t database = 0;
    if (!pattern)
        return emb_fail(job->error, EMB_ERR, "expected --match PATTERN, such as 'user:*'");
    EMB_TRY(emb_dtype_parse(emb_bytes_of(dtype ? dtype : "f32"), &self->dtype, job->error));
    EMB_TRY(emb_job_integer(job, EMB_HINT_DIM, 1, EMB_MAX_DIM, &self->dim));
    EMB_TRY(read_address(self, &database));
    /* Messages name the job's path, and the address may hold a password. */
    job->path = "Redis";
    if (log_in(self, database) != EMB_OK ||
        scan(self, false, emb_bytes_of(pattern), visit_keys) != EMB_OK)
        return emb_error_prefix(job->error, "%s", self->address.label);
    if (!self->feed.total)
        return emb_fail(job->error, EMB_ERR, "%s: no key matches %s", self->address.label,
                        EMB_QUOTE(emb_bytes_of(pattern)));
    return EMB_OK;
}

static emb_status read_server(emb_job *job, emb_row_sink *sink)
{
    reader self = {.feed = {.job = job, .sink = sink}, .error = job->error};
    emb_status status = emb_feed_end(&self.feed, read_keys(&self, job));
    redisFree(self.redis);
    emb_address_free(&self.address);
    free(self.prefix);
    return status;
}

const emb_format emb_format_redis = {
    .name = "redis",
    .summary = "a running Redis: hashes with raw int64 fields, or string keys PREFIX:ID",
    .patterns = "redis://* unix://*",
    .read_hints = EMB_HINT(MATCH) | EMB_HINT(RAW_DTYPE) | EMB_HINT(DIM),
    .read = read_server,
};
