/* What each operation needs around its timed calls. */
#ifndef BENCH_OPERATIONS_H
#define BENCH_OPERATIONS_H

#include "session.h"

typedef struct bench_operation {
    const char *name;
    bench_command command;
    bool computes;                                 /* see bench_job */
    bool trains;                                   /* it needs an optimizer */
    bool is_single;                                /* it takes one table and no pipeline */
    bool creates;                                  /* a missing id gets a row */
    bool is_paged;                                 /* only the rows that it gives count */
    void (*prepare)(const bench_session *session); /* once a stretch has its ids; may be NULL */
    /* Does the work once more, and ends the program if the result is wrong. */
    void (*verify)(const bench_session *session, bench_command command);
} bench_operation;

/* Ends with one whose name is NULL. */
extern const bench_operation bench_operations[];

/* After a stretch, puts back the rows that it deleted and deletes those that it created. */
void bench_restore(const bench_session *session, const bench_operation *operation);

#endif
