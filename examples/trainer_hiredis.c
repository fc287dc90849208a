/* The loop of trainer.c on plain hiredis: any Redis client can do this.
 *
 *     cc trainer_hiredis.c $(pkg-config --cflags --libs hiredis) -o trainer_hiredis
 *     ./trainer_hiredis 127.0.0.1 7379 */
#include <hiredis.h>
#include <stdio.h>
#include <string.h>

#include "model.h"

static redisContext *redis;

static _Noreturn void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static redisReply *check(redisReply *reply)
{
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        fail(reply ? reply->str : redis->errstr);
    return reply;
}

static void create(const char *table)
{
    freeReplyObject(
        check(redisCommand(redis, "EMB.CREATE %s DIM %d INIT NORMAL 0 0.1", table, DIM)));
}

static void pull(const char *table, side *batch)
{
    redisReply *reply = check(
        redisCommand(redis, "EMB.GET %s BLOB %b AS f32", table, batch->ids, sizeof batch->ids));
    if (reply->len != sizeof batch->rows)
        fail("the table has another dim");
    memcpy(batch->rows, reply->str, sizeof batch->rows);
    freeReplyObject(reply);
}

static void update(const char *table, const side *batch)
{
    freeReplyObject(check(redisCommand(redis, "EMB.MERGE %s BLOB %b %b AS f32 SCALE %f", table,
                                       batch->ids, sizeof batch->ids, batch->gradients,
                                       sizeof batch->gradients, -LEARNING_RATE)));
}

int main(int argc, char **argv)
{
    static side users, items;
    float ratings[BATCH];

    redis = redisConnect(argc > 1 ? argv[1] : "127.0.0.1", argc > 2 ? atoi(argv[2]) : 7379);
    if (!redis || redis->err)
        fail(redis ? redis->errstr : "out of memory");
    create("users");
    create("items");

    for (int step = 0; step <= STEPS; step++) {
        next_batch(&users, &items, ratings);
        pull("users", &users);
        pull("items", &items);
        float loss = backward(&users, &items, ratings);
        update("users", &users);
        update("items", &items);
        if (step % 100 == 0)
            printf("step %d loss %g\n", step, loss);
    }
    redisFree(redis);
    return EXIT_SUCCESS;
}
