/* Trains two embedding tables through libembstore. Any number of copies can run at once.
 *
 *     cc trainer.c $(pkg-config --cflags --libs embstore) -o trainer
 *     ./trainer 127.0.0.1:7379 */
#include <embstore/embstore.h>
#include <stdio.h>

#include "model.h"

static emb_client *client;

static void check(emb_status status)
{
    if (status != EMB_OK) {
        fprintf(stderr, "%s\n", emb_message(client));
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    static side users, items;
    float ratings[BATCH];
    emb_table_handle *user_table, *item_table;

    check(emb_connect(argc > 1 ? argv[1] : "127.0.0.1:7379", NULL, &client));
    check(emb_create(client, "users", DIM, EMB_F32, "INIT NORMAL 0 0.1", &user_table));
    check(emb_create(client, "items", DIM, EMB_F32, "INIT NORMAL 0 0.1", &item_table));

    for (int step = 0; step <= STEPS; step++) {
        next_batch(&users, &items, ratings);

        /* Both lookups share one round trip. New ids get their rows on the way. */
        emb_pending *user_rows;
        check(emb_submit_get(user_table, users.ids, BATCH, users.rows, EMB_F32, &user_rows));
        check(emb_get(item_table, items.ids, BATCH, items.rows, EMB_F32));
        check(emb_wait(user_rows));

        float loss = backward(&users, &items, ratings);
        check(emb_merge(user_table, users.ids, BATCH, users.gradients, EMB_F32, -LEARNING_RATE));
        check(emb_merge(item_table, items.ids, BATCH, items.gradients, EMB_F32, -LEARNING_RATE));
        if (step % 100 == 0)
            printf("step %d loss %g\n", step, loss);
    }
    emb_close(client);
    return EXIT_SUCCESS;
}
