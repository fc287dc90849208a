/* The toy model of both trainers: a rating is the dot product of a user's and an item's vector. */
#ifndef EXAMPLES_MODEL_H
#define EXAMPLES_MODEL_H

#include <stdint.h>
#include <stdlib.h>

enum { DIM = 8, BATCH = 256, STEPS = 400, USERS = 500, ITEMS = 200 };

#define LEARNING_RATE 0.05

typedef struct side {
    int64_t ids[BATCH];
    float rows[BATCH][DIM];
    float gradients[BATCH][DIM];
} side;

/* Made-up ratings: users like the items of their own parity, and dislike the others. */
static inline void next_batch(side *users, side *items, float *ratings)
{
    for (int i = 0; i < BATCH; i++) {
        users->ids[i] = lrand48() % USERS;
        items->ids[i] = lrand48() % ITEMS;
        ratings[i] = users->ids[i] % 2 == items->ids[i] % 2 ? 1 : -1;
    }
}

/* Fills in both sides' gradients, and returns the mean squared error. */
static inline float backward(side *users, side *items, const float *ratings)
{
    float loss = 0;
    for (int i = 0; i < BATCH; i++) {
        float error = -ratings[i];
        for (int k = 0; k < DIM; k++)
            error += users->rows[i][k] * items->rows[i][k];
        for (int k = 0; k < DIM; k++) {
            users->gradients[i][k] = error * items->rows[i][k];
            items->gradients[i][k] = error * users->rows[i][k];
        }
        loss += error * error / BATCH;
    }
    return loss;
}

#endif
