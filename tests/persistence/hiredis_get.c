/* Usage: hiredis_get PORT TABLE COUNT
 * Writes the rows of the ids below COUNT to stdout, as plain hiredis gets them. */
#include <hiredis.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    size_t count = strtoull(argv[3], NULL, 10);
    int64_t *ids = calloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = (int64_t)i;
    redisContext *redis = redisConnect("127.0.0.1", (int)strtol(argv[1], NULL, 10));
    redisReply *reply =
        redisCommand(redis, "EMB.GET %s BLOB %b", argv[2], ids, count * sizeof *ids);
    int written = reply && reply->type == REDIS_REPLY_STRING &&
                  fwrite(reply->str, 1, reply->len, stdout) == reply->len;
    freeReplyObject(reply);
    redisFree(redis);
    free(ids);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
