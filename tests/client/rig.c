#include "rig.h"

#include <sys/prctl.h>
#include <sys/wait.h>

const char *address;
emb_options options;
emb_client *client;

static struct CMUnitTest cases[64];
static size_t case_count;
static void *arrays[1024];
static size_t array_count;

void add_case(const char *name, CMUnitTestFunction run)
{
    cases[case_count++] = (struct CMUnitTest){.name = name, .test_func = run};
}

void expect_status(emb_status got, emb_status expected, const char *words, const char *file,
                   int line)
{
    if (got == expected && (got == EMB_OK || strstr(emb_message(client), words)))
        return;
    fail_msg("%s:%d: expected status %d with '%s', got %d with '%s'", file, line, expected, words,
             got, emb_message(client));
}

emb_table_handle *create(const char *name, size_t dim)
{
    emb_table_handle *table;
    if (!client)
        OK(emb_connect(address, &options, &client));
    OK(emb_create(client, name, dim, EMB_F32, "INIT CONSTANT 7", &table));
    return table;
}

void have_pytest(const char *action)
{
    printf("please %s\n", action);
    fflush(stdout);
    assert_int_equal(getchar(), '\n');
}

void *array_of(size_t count, size_t item_bytes)
{
    assert_true(array_count < COUNT_OF(arrays));
    return arrays[array_count++] = calloc(count, item_bytes);
}

int64_t *ids_below(size_t count)
{
    int64_t *ids = array_of(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = (int64_t)i;
    return ids;
}

static float *rows_of_ids(size_t count, size_t dim)
{
    float *rows = malloc(count * dim * sizeof *rows);
    for (size_t id = 0; id < count; id++)
        for (size_t column = 0; column < dim; column++)
            rows[id * dim + column] = (float)id;
    return rows;
}

void fill(emb_table_handle *table, size_t count)
{
    float *rows = rows_of_ids(count, emb_table_dim(table));
    OK(emb_mset(table, ids_below(count), count, rows, EMB_F32));
    free(rows);
}

void assert_filled(emb_table_handle *table, size_t count)
{
    size_t dim = emb_table_dim(table);
    size_t wrong = 0;
    float *rows = calloc(count * dim, sizeof *rows);
    OK(emb_get(table, ids_below(count), count, rows, EMB_F32));
    for (size_t id = 0; id < count; id++)
        for (size_t column = 0; column < dim; column++)
            wrong += rows[id * dim + column] != (float)id;
    free(rows);
    assert_int_equal(wrong, 0);
}

float first_value(emb_table_handle *table, int64_t id)
{
    static _Thread_local float row[1024];
    OK(emb_get(table, &id, 1, row, EMB_F32));
    return row[0];
}

uint64_t row_count(const char *name)
{
    emb_table_stats stats;
    OK(emb_info(client, name, &stats));
    return stats.rows;
}

pid_t spawn(void (*child)(emb_table_handle *), emb_table_handle *table)
{
    pid_t process = fork();
    assert_true(process >= 0);
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        child(table);
        _exit(EXIT_SUCCESS);
    }
    return process;
}

void assert_exits_cleanly(pid_t process)
{
    int status;
    assert_int_equal(waitpid(process, &status, 0), process);
    assert_int_equal(status, 0);
}

int main(int argc, char **argv)
{
    size_t chosen = 0;
    while (argc == 4 && chosen < case_count && strcmp(cases[chosen].name, argv[3]) != 0)
        chosen++;
    if (argc != 4 || chosen == case_count) {
        fprintf(stderr, "usage: %s ADDRESS auto|off|required CASE\n", argv[0]);
        return EXIT_FAILURE;
    }
    address = argv[1];
    if (strcmp(argv[2], "auto") != 0)
        options.mapping = strcmp(argv[2], "off") == 0 ? EMB_MAPPING_OFF : EMB_MAPPING_REQUIRED;

    const struct CMUnitTest tests[] = {cases[chosen]};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    emb_close(client);
    while (array_count)
        free(arrays[--array_count]);
    return failures;
}
