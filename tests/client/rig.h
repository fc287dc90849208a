/* What the C tests of libembstore share. pytest runs each as `PROGRAM ADDRESS MAPPING CASE`. */
#ifndef TESTS_CLIENT_RIG_H
#define TESTS_CLIENT_RIG_H

#include <embstore/embstore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define IDS(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))
#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define WORDS(...) COUNT_OF(((const char *[]){__VA_ARGS__})), (const char *[]){__VA_ARGS__}, NULL

/* Defines a case. The programs' pytest files find the names by this macro. */
#define CASE(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_case(#name, name);                                                                     \
    }                                                                                              \
    static void name(void **state __attribute__((unused)))

#define OK(call) expect_status((call), EMB_OK, "", __FILE__, __LINE__)
#define FAILS(call, status, words) expect_status((call), (status), (words), __FILE__, __LINE__)
#define ASSERT_FLOATS(got, ...)                                                                    \
    assert_memory_equal((got), FLOATS(__VA_ARGS__), sizeof FLOATS(__VA_ARGS__))

extern const char *address;
extern emb_options options; /* a case may change them before it connects */
extern emb_client *client;  /* closed after the case */

void add_case(const char *name, CMUnitTestFunction run);
void expect_status(emb_status got, emb_status expected, const char *words, const char *file,
                   int line);

/* Connects `client`, unless it is connected, and creates an f32 table whose rows start at 7. */
emb_table_handle *create(const char *name, size_t dim);

/* Has pytest do something, such as "kill", and waits until it is done. */
void have_pytest(const char *action);

/* Zeroed, and freed after the case. */
void *array_of(size_t count, size_t item_bytes);

/* 0, 1, 2 and so on. */
int64_t *ids_below(size_t count);

/* Writes the rows of ids below `count`, each holding its id in every column. */
void fill(emb_table_handle *table, size_t count);

/* Checks that they read back so. */
void assert_filled(emb_table_handle *table, size_t count);

/* The first value of an id's row. */
float first_value(emb_table_handle *table, int64_t id);

uint64_t row_count(const char *name);

/* Runs `child` in a forked process, whose failed assertions abort it. */
pid_t spawn(void (*child)(emb_table_handle *), emb_table_handle *table);
void assert_exits_cleanly(pid_t process);

#endif
