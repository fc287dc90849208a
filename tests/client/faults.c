/* What calls do when the server or the network fails them. test_faults.py sets each scene. */
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

#include "rig.h"

enum { SHORT_MS = 300 };

CASE(a_late_reply_is_never_taken_for_the_next)
{
    options.timeout_ms = SHORT_MS;
    emb_table_handle *table;
    emb_pending *earlier;
    float rows[2];
    OK(emb_connect(address, &options, &client));
    while (emb_open(client, "t", &table) == EMB_TIMEOUT)
        continue;
    have_pytest("freeze");
    OK(emb_submit_get(table, IDS(1), &rows[0], EMB_F32, &earlier));
    FAILS(emb_get(table, IDS(1), &rows[1], EMB_F32), EMB_TIMEOUT, "300 ms");
    FAILS(emb_wait(earlier), EMB_TIMEOUT, "300 ms");
    have_pytest("thaw");
    while (emb_get(table, IDS(2), rows, EMB_F32) == EMB_TIMEOUT)
        continue;
    assert_true(rows[0] == 20);
}

static volatile sig_atomic_t alarm_rang;

static void ring(int signal_number)
{
    alarm_rang = signal_number;
}

static bool has_rung(void *armed)
{
    return *(bool *)armed && alarm_rang;
}

CASE(a_signal_ends_a_wait_only_if_the_callback_says_so)
{
    enum { COUNT = 16384, DIM = 256 };
    static bool armed;
    options.timeout_ms = -1;
    options.interrupted = has_rung;
    options.interrupt_context = &armed;
    emb_table_handle *table = create("t", DIM);
    float *rows = array_of(COUNT, sizeof(float[DIM]));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ring}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    fill(table, COUNT);
    assert_filled(table, COUNT);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

    have_pytest("freeze");
    armed = true;
    FAILS(emb_mset(table, ids_below(COUNT), COUNT, rows, EMB_F32), EMB_TIMEOUT, "interrupted");
    FAILS(emb_get(table, IDS(1), rows, EMB_F32), EMB_TIMEOUT, "interrupted");
    armed = false;
    have_pytest("thaw");
    assert_true(first_value(table, 2) == 2);
}

CASE(merges_apply_once_through_cut_connections)
{
    enum { ROUNDS = 150, IN_FLIGHT = 3, COUNT = 100, DIM = 4 };
    static float ones[COUNT][DIM], seen[COUNT][DIM];
    emb_table_handle *table = create("t", DIM);
    int64_t *ids = ids_below(COUNT);
    for (size_t i = 0; i < COUNT; i++)
        ones[i][DIM - 1] = 1;
    have_pytest("cut");
    for (int round = 1; round <= ROUNDS; round++) {
        emb_pending *pending[IN_FLIGHT];
        size_t deleted;
        for (size_t i = 0; i < IN_FLIGHT; i++)
            OK(emb_submit_merge(table, ids, COUNT, ones, EMB_F32, 1, &pending[i]));
        OK(emb_get(table, ids, COUNT, seen, EMB_F32));
        for (size_t i = 0; i < IN_FLIGHT; i++)
            OK(emb_wait(pending[i]));
        for (size_t i = 0; i < COUNT; i++)
            assert_true(seen[i][DIM - 1] == 7 + IN_FLIGHT * round);
        OK(emb_mset(table, IDS(-1), ones, EMB_F32));
        OK(emb_del(table, IDS(-1), &deleted));
        assert_int_equal(deleted, 1);
    }
}

CASE(what_cannot_be_repeated_safely_is_not_resent)
{
    options.no_resend = true;
    emb_table_handle *table = create("t", 1);
    have_pytest("lose_a_reply");
    FAILS(emb_merge(table, IDS(1), FLOATS(1), EMB_F32, 1), EMB_IO, "lost the connection");
    assert_true(first_value(table, 1) == 8);
    have_pytest("lose_a_reply");
    FAILS(emb_command(client, WORDS("EMB.MERGE", "t", "1", "[1]"), NULL), EMB_IO, "lost");
    assert_true(first_value(table, 1) == 9);
}

CASE(a_write_whose_sync_failed_is_not_called_refused)
{
    emb_table_handle *table = create("t", 1);
    have_pytest("fail_a_sync");
    FAILS(emb_merge(table, IDS(1), FLOATS(1), EMB_F32, 1), EMB_IO, "cannot sync");
    assert_true(first_value(table, 1) == 8);
}

CASE(a_refused_resend_does_not_vouch_for_the_first_try)
{
    emb_table_handle *table = create("t", 1);
    have_pytest("lose_the_reply_and_the_name");
    FAILS(emb_merge(table, IDS(1), FLOATS(1), EMB_F32, 1), EMB_IO, "no table is named");
    FAILS(emb_merge(table, IDS(1), FLOATS(1), EMB_F32, 1), EMB_NOTABLE, "no table is named");
}

CASE(a_transaction_does_not_go_on_outside_its_connection)
{
    create("t", 1);
    OK(emb_command(client, WORDS("MULTI"), NULL));
    have_pytest("restart");
    FAILS(emb_command(client, WORDS("EMB.MSET", "t", "1", "[1]"), NULL), EMB_IO, "MULTI");
    FAILS(emb_command(client, WORDS("EXEC"), NULL), EMB_IO, "MULTI");
    assert_int_equal(row_count("t"), 0);
}

CASE(a_client_rides_out_a_restart)
{
    emb_table_handle *table = create("t", 1);
    emb_pending *merge;
    fill(table, 3);
    have_pytest("restart");
    OK(emb_rename(client, "t", "u", false));
    OK(emb_rename(client, "u", "t", false));
    assert_filled(table, 3);

    have_pytest("freeze");
    OK(emb_submit_merge(table, IDS(2), FLOATS(10), EMB_F32, 1, &merge));
    have_pytest("kill");
    have_pytest("start_meanwhile");
    OK(emb_wait(merge));
    assert_true(first_value(table, 2) == 12);
}

CASE(writing_to_a_dead_server_fails_without_sigpipe)
{
    enum { COUNT = 4096, DIM = 256 };
    emb_table_handle *table;
    options.timeout_ms = SHORT_MS;
    OK(emb_connect(address, &options, &client));
    while (emb_create(client, "t", DIM, EMB_F32, NULL, &table) == EMB_TIMEOUT)
        continue;
    have_pytest("kill");
    FAILS(emb_mset(table, ids_below(COUNT), COUNT, array_of(COUNT, sizeof(float[DIM])), EMB_F32),
          EMB_IO, "cannot connect");
    emb_close(client);
    FAILS(emb_connect(address, &options, &client), EMB_IO, address);
}

CASE(descriptors_are_closed_on_exec_and_by_emb_close)
{
    enum { MOST = 64 };
    bool was_open[MOST];
    int opened = 0;
    for (int descriptor = 0; descriptor < MOST; descriptor++)
        was_open[descriptor] = fcntl(descriptor, F_GETFD) >= 0;
    create("t", 1);
    for (int descriptor = 0; descriptor < MOST; descriptor++) {
        if (!was_open[descriptor] && fcntl(descriptor, F_GETFD) >= 0) {
            assert_int_equal(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
            opened++;
        }
    }
    assert_int_equal(opened, 1);
    emb_close(client);
    client = NULL;
    for (int descriptor = 0; descriptor < MOST; descriptor++)
        assert_int_equal(fcntl(descriptor, F_GETFD) >= 0, was_open[descriptor]);
}

static emb_status reconnect(const char *to, const char *password)
{
    emb_close(client);
    options.password = password;
    return emb_connect(to, &options, &client);
}

/* The server's is "p@ss/word". */
CASE(the_password_comes_from_the_options_the_address_or_the_environment)
{
    char right[128], wrong[128];
    snprintf(right, sizeof right, "redis://:p%%40ss%%2Fword@%s/0", address);
    snprintf(wrong, sizeof wrong, "redis://:guess@%s", address);
    FAILS(reconnect(address, NULL), EMB_NOAUTH, "");
    OK(reconnect(right, NULL));
    OK(reconnect(wrong, "p@ss/word"));
    setenv("EMBSTORE_PASSWORD", "p@ss/word", 1);
    FAILS(reconnect(wrong, NULL), EMB_NOAUTH, "");
    assert_null(strstr(emb_message(client), "guess"));
    OK(reconnect(address, NULL));
    fill(create("t", 1), 1);
}

CASE(a_bad_address_is_explained_and_not_repeated)
{
    const char *const bad[][2] = {{"", "no port"},
                                  {"localhost", "no port"},
                                  {":7379", "no host"},
                                  {"localhost:65536", "65535"},
                                  {"/tmp/embstore.sock", "unix://"},
                                  {"unix://", "no path"},
                                  {"redis://:secret@localhost", "no port"},
                                  {"redis://secret@localhost:1", "no ':'"},
                                  {"redis://localhost:1/2", "database"},
                                  {"rediss://:secret@localhost:1", "neither"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        FAILS(reconnect(bad[i][0], NULL), EMB_ERR, bad[i][1]);
        assert_null(strstr(emb_message(client), "secret"));
        FAILS(emb_command(client, WORDS("PING"), NULL), EMB_ERR, "no valid address");
    }
}

CASE(a_small_table_reads_back)
{
    emb_table_handle *table = create("t", 3);
    int64_t ids[4];
    float rows[4][3];
    size_t count;
    fill(table, 4);
    assert_filled(table, 4);
    OK(emb_scan(table, &(uint64_t){0}, 4, ids, rows, EMB_F32, &count));
    assert_int_equal(count, 4);
    assert_true(rows[3][2] == (float)ids[3]);
}

CASE(a_reply_that_is_not_resp_is_an_error)
{
    emb_table_handle *table = create("t", 1);
    float row;
    have_pytest("garble");
    FAILS(emb_get(table, IDS(1), &row, EMB_F32), EMB_IO, "cannot read the reply");
    assert_true(first_value(table, 1) == 7);
}

CASE(a_request_over_the_limit_is_refused_and_the_next_goes_on)
{
    enum { COUNT = 65536, DIM = 256 };
    emb_table_handle *table = create("t", DIM);
    float *rows = array_of(COUNT, sizeof(float[DIM]));
    FAILS(emb_mset(table, ids_below(COUNT), COUNT, rows, EMB_F32), EMB_ERR, "max-request-bytes");
    fill(table, 2);
    assert_int_equal(row_count("t"), 2);
}

CASE(a_scan_does_not_go_on_in_another_table)
{
    emb_table_handle *table = create("t", 1);
    uint64_t cursor = 0;
    int64_t id;
    float row;
    size_t count;
    fill(table, 3);
    OK(emb_scan(table, &cursor, 1, &id, &row, EMB_F32, &count));
    have_pytest("restart");
    FAILS(emb_scan(table, &cursor, 1, &id, &row, EMB_F32, &count), EMB_ERR, "cursor");
}

CASE(a_batch_of_over_512_mib_goes_both_ways)
{
    enum { DIM = 1024, COUNT = 132000 };
    options.timeout_ms = -1;
    emb_table_handle *table = create("t", DIM);
    fill(table, COUNT);
    assert_filled(table, COUNT);
    OK(emb_drop(client, "t", NULL));
}
