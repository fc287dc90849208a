/* The promises of shared memory. test_sharing.py sets each scene. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "rig.h"

enum { NOBODY = 65534, HUGE_PAGE_BYTES = 2 << 20 };

/* How many mappings of a memfd this process has, and where the last one starts. */
static int count_mappings(void **start)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    int count = 0;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "/memfd:"))
            count += sscanf(line, "%p", start ? start : &(void *){NULL});
    fclose(maps);
    return count;
}

CASE(reads_need_no_answer_from_the_server)
{
    emb_table_handle *table = create("t", 1);
    emb_pending *pending;
    float rows[2];
    uint8_t found[2];
    fill(table, 10);
    assert_filled(table, 10);
    have_pytest("freeze");
    assert_filled(table, 10);
    OK(emb_submit_peek(table, IDS(3, 99), rows, EMB_F32, EMB_MISSING_INIT, &pending));
    OK(emb_wait(pending));
    ASSERT_FLOATS(rows, 3, 7);
    OK(emb_exists(table, IDS(3, 99), found));
    assert_memory_equal(found, "\1\0", 2);
    have_pytest("thaw");
}

CASE(a_get_sends_only_its_missing_ids)
{
    enum { COUNT = 100000 };
    emb_table_handle *table = create("t", 1);
    float *rows = array_of(COUNT + 1, sizeof *rows);
    fill(table, COUNT);
    OK(emb_get(table, ids_below(COUNT + 1), COUNT + 1, rows, EMB_F32));
    ASSERT_FLOATS(rows + COUNT - 1, COUNT - 1, 7);
}

CASE(a_batch_never_mixes_the_rows_of_two_tables)
{
    emb_table_handle *table = create("t", 1);
    emb_pending *get;
    float rows[2];
    OK(emb_mset(table, IDS(1), FLOATS(1), EMB_F32));
    OK(emb_mset(create("next", 1), IDS(1, 2), FLOATS(10, 20), EMB_F32));
    assert_true(first_value(table, 1) == 1);
    have_pytest("freeze");
    OK(emb_submit_get(table, IDS(1, 2), rows, EMB_F32, &get));
    have_pytest("kill");
    have_pytest("start");
    have_pytest("swap");
    OK(emb_wait(get));
    ASSERT_FLOATS(rows, 10, 20);
}

CASE(a_dead_server_gives_no_rows_and_its_memory_goes)
{
    options.timeout_ms = 1000;
    emb_table_handle *table = create("t", 1);
    const char *why_not;
    float row;
    OK(emb_mset(table, IDS(1), FLOATS(1), EMB_F32));
    OK(emb_mset(create("next", 1), IDS(1), FLOATS(10), EMB_F32));
    assert_true(first_value(table, 1) == 1);
    have_pytest("kill");
    FAILS(emb_peek(table, IDS(1), &row, EMB_F32, EMB_MISSING_INIT), EMB_IO, "cannot connect");
    assert_int_equal(count_mappings(NULL), 0);
    assert_false(emb_is_mapped(client, &why_not));
    assert_string_equal(why_not, "the server has stopped");

    have_pytest("start");
    assert_true(first_value(table, 1) == 1);
    assert_true(first_value(table, 1) == 1);
    have_pytest("restart");
    have_pytest("swap");
    assert_true(first_value(table, 1) == 10);
    assert_true(first_value(table, 1) == 10);
    assert_true(emb_is_mapped(client, NULL));
    assert_int_equal(count_mappings(NULL), 1);
}

static void *read_in_thread(void *own_client)
{
    emb_table_handle *table;
    float row = 0;
    bool ok = emb_connect(address, &options, own_client) == EMB_OK &&
              emb_open(*(emb_client **)own_client, "t", &table) == EMB_OK &&
              emb_get(table, IDS(2), &row, EMB_F32) == EMB_OK;
    return ok && row == 2 ? own_client : NULL;
}

CASE(the_clients_of_a_process_share_one_aligned_read_only_mapping)
{
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    emb_client *clients[THREADS];
    void *start = NULL;
    emb_table_handle *table = create("t", 1);
    fill(table, 3);
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, read_in_thread, &clients[i]);
    for (size_t i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(count_mappings(&start), 1);
    assert_int_equal((uintptr_t)start % HUGE_PAGE_BYTES, 0);
    assert_int_equal(mprotect(start, HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE), -1);
    for (size_t i = 0; i < THREADS; i++)
        emb_close(clients[i]);
    assert_filled(table, 3);
    emb_close(client);
    client = NULL;
    assert_int_equal(count_mappings(NULL), 0);
}

static void read_without_end(emb_table_handle *table)
{
    enum { COUNT = 1000 };
    int64_t *ids = ids_below(COUNT);
    float *rows = array_of(COUNT, sizeof(float[8]));
    assert_filled(table, COUNT);
    raise(SIGSTOP);
    for (;;)
        (void)emb_peek(table, ids, COUNT, rows, EMB_F32, EMB_MISSING_ZEROS);
}

CASE(a_stopped_or_killed_reader_holds_nothing_up)
{
    emb_table_handle *table = create("t", 8);
    for (int round = 0; round < 6; round++) {
        int status;
        fill(table, 1000);
        pid_t reader = spawn(read_without_end, table);
        assert_true(waitpid(reader, &status, WUNTRACED) == reader && WIFSTOPPED(status));
        kill(reader, SIGCONT);
        fill(table, 20000);
        kill(reader, round % 2 ? SIGKILL : SIGSTOP);

        fill(table, 100000);
        OK(emb_del(table, ids_below(500), 500, NULL));
        OK(emb_drop(client, "t", NULL));
        fill(create("t", 8), 1000);
        assert_filled(table, 1000);
        kill(reader, SIGKILL);
        assert_true(waitpid(reader, &status, 0) == reader && WTERMSIG(status) == SIGKILL);
    }
}

CASE(fifty_tables_come_and_go)
{
    enum { COUNT = 40000 };
    for (int round = 0; round < 50; round++) {
        emb_table_handle *table = create("t", 64);
        fill(table, COUNT);
        assert_filled(table, COUNT);
        OK(emb_drop(client, "t", NULL));
        FAILS(emb_exists(table, IDS(1), &(uint8_t){0}), EMB_NOTABLE, "");
        emb_table_close(table);
        have_pytest("measure");
    }
}

CASE(a_table_of_100_mb_is_read_from_shared_memory)
{
    emb_table_handle *table = create("t", 256);
    fill(table, 100000);
    assert_filled(table, 100000);
    assert_true(emb_is_mapped(client, NULL));
    OK(emb_drop(client, "t", NULL));
}

CASE(a_few_rows_are_read_from_shared_memory)
{
    emb_table_handle *table = create("t", 1);
    fill(table, 3);
    assert_filled(table, 3);
    assert_true(emb_is_mapped(client, NULL));
}

CASE(another_user_reads_with_the_password_alone)
{
    emb_table_handle *table;
    assert_int_equal(setuid(NOBODY), 0);
    FAILS(emb_connect(address, &options, &client), EMB_NOAUTH, "");
    assert_int_equal(count_mappings(NULL), 0);
    emb_close(client);
    options.password = "reader";
    OK(emb_connect(address, &options, &client));
    OK(emb_open(client, "t", &table));
    assert_true(first_value(table, 1) == 10);
    FAILS(emb_del(table, IDS(1), NULL), EMB_NOPERM, "");
    /* Changing user stops LeakSanitizer's last look at the process. */
    _exit(EXIT_SUCCESS);
}

static void assert_falls_back(const char *reason)
{
    const char *why_not;
    emb_table_handle *table = create("t", 1);
    assert_false(emb_is_mapped(client, &why_not));
    assert_non_null(strstr(why_not, reason));
    assert_int_equal(count_mappings(NULL), 0);
    fill(table, 3);
    assert_filled(table, 3);
    if (options.mapping == EMB_MAPPING_AUTO) {
        emb_close(client);
        options.mapping = EMB_MAPPING_REQUIRED;
        FAILS(emb_connect(address, &options, &client), EMB_ERR, reason);
    }
}

CASE(the_mapping_can_be_turned_off)
{
    assert_falls_back("options");
}

CASE(tcp_has_no_mapping)
{
    assert_falls_back("unix://");
}

CASE(another_layout_stays_on_the_socket)
{
    assert_falls_back("layout");
}

CASE(a_proxy_that_drops_the_descriptor_stays_on_the_socket)
{
    assert_falls_back("proxy");
}

CASE(too_little_address_space_names_the_limit)
{
    char used_pages[32] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    assert_non_null(fgets(used_pages, sizeof used_pages, statm));
    fclose(statm);
    struct rlimit old;
    getrlimit(RLIMIT_AS, &old);
    rlim_t bytes = strtoull(used_pages, NULL, 10) * getpagesize() + (64 << 20);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, old.rlim_max}), 0);
    assert_falls_back("ulimit -v");
    setrlimit(RLIMIT_AS, &old);
}
