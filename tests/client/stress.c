/* Reader processes check every row that they get from shared memory, while writers overwrite and
 * delete rows, reuse their slots, grow the index, and drop, rename and recreate tables.
 *
 * Usage: stress ADDRESS READS. Ends once that many rows are checked and each process has had its
 * turns, or at the first wrong row. */
#include <embstore/embstore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READERS = 3,
    PROCESSES = READERS + 3,
    LEAST_TURNS = 8,
    BATCH = 2048,
    /* In both tables, the ids below LASTING always have a row. The others come and go. */
    LASTING = 32,
    HOT_DIM = 64,
    HOT_IDS = 256,
    SWAPPED_DIM = 8,
    SWAPPED_IDS = 40 * BATCH
};

static struct {
    _Atomic int64_t hot_version, swapped_version; /* the last that were acknowledged */
    _Atomic int64_t reads, turns[PROCESSES];
    _Atomic bool over;
} * board;

static emb_client *client;
static int64_t ids[BATCH], rows[BATCH * HOT_DIM];

static void check(emb_status status)
{
    if (status != EMB_OK) {
        fprintf(stderr, "a call failed: %s\n", emb_message(client));
        _exit(EXIT_FAILURE);
    }
}

/* A row is its version, which is never 0, then values that only this id has at this version. */
static int64_t cell(int64_t id, int64_t version, size_t column)
{
    return column ? (version << 32) + (id << 8) + (int64_t)column : version;
}

static emb_table_handle *create(const char *name, size_t dim)
{
    emb_table_handle *table;
    check(emb_create(client, name, dim, EMB_I64, "INIT ZEROS", &table));
    return table;
}

static void pick_ids(size_t count, int64_t first, int64_t end)
{
    for (size_t i = 0; i < count; i++)
        ids[i] = first + lrand48() % (end - first);
}

static void write_rows(emb_table_handle *table, size_t count, int64_t version)
{
    size_t dim = emb_table_dim(table);
    for (size_t i = 0; i < count; i++)
        for (size_t column = 0; column < dim; column++)
            rows[i * dim + column] = cell(ids[i], version, column);
    check(emb_mset(table, ids, count, rows, EMB_I64));
}

static void write_range(emb_table_handle *table, int64_t first, size_t count, int64_t version)
{
    for (size_t i = 0; i < count; i++)
        ids[i] = first + (int64_t)i;
    write_rows(table, count, version);
}

static void overwrite(emb_table_handle *hot, int64_t turn)
{
    write_range(hot, 0, HOT_IDS / 2, turn);
    board->hot_version = turn;
}

static void reuse_slots(emb_table_handle *hot, int64_t turn)
{
    pick_ids(HOT_IDS / 2, LASTING, HOT_IDS);
    check(emb_del(hot, ids, HOT_IDS / 2, NULL));
    pick_ids(HOT_IDS / 2, LASTING, HOT_IDS);
    write_rows(hot, HOT_IDS / 2, turn);
}

static void swap_and_grow(emb_table_handle *swapped, int64_t turn)
{
    if (turn % 4 == 0) {
        check(emb_drop(client, "swapped", NULL));
        emb_table_handle *wider = create("swapped", 2 * SWAPPED_DIM);
        write_range(wider, 0, BATCH, turn);
        emb_table_close(wider);
    }
    emb_table_handle *next = create("next", SWAPPED_DIM);
    write_range(next, 0, LASTING, turn);
    emb_table_close(next);
    check(emb_rename(client, "next", "swapped", true));
    board->swapped_version = turn;
    for (int64_t first = LASTING; first < SWAPPED_IDS; first += BATCH)
        write_range(swapped, first, BATCH, turn);
}

static void expect(bool holds, const char *promise, int64_t id, const int64_t *row)
{
    if (!holds) {
        fprintf(stderr, "wrong row: id %ld at version %ld is not %s\n", id, row[0], promise);
        _exit(EXIT_FAILURE);
    }
}

static void check_rows(size_t dim, int64_t least_version, bool of_one_version)
{
    for (size_t i = 0; i < BATCH; i++) {
        const int64_t *row = rows + i * dim;
        int64_t differences = 0;
        for (size_t column = 1; column < dim; column++)
            differences |= row[column] ^ (row[0] ? cell(ids[i], row[0], column) : 0);
        expect(!differences, "whole and its own", ids[i], row);
        expect(ids[i] >= LASTING || row[0] >= least_version, "up to date", ids[i], row);
        expect(!of_one_version || !row[0] || row[0] == rows[0], "of its batch's table", ids[i],
               row);
    }
    board->reads += BATCH;
}

static void read_and_check(emb_table_handle *hot, emb_table_handle *swapped, int64_t turn)
{
    int64_t least_version = board->hot_version;
    /* A get would create the rows that are missing, so it keeps to the lasting ones. */
    pick_ids(BATCH, 0, turn % 2 ? LASTING : HOT_IDS);
    check(turn % 2 ? emb_get(hot, ids, BATCH, rows, EMB_I64)
                   : emb_peek(hot, ids, BATCH, rows, EMB_I64, EMB_MISSING_ZEROS));
    check_rows(HOT_DIM, least_version, false);

    least_version = board->swapped_version;
    pick_ids(BATCH, 0, SWAPPED_IDS);
    pick_ids(BATCH / 4, 0, LASTING);
    emb_status status = emb_peek(swapped, ids, BATCH, rows, EMB_I64, EMB_MISSING_INIT);
    if (status == EMB_NOTABLE ||
        (status == EMB_ERR && strstr(emb_message(client), "open it again")))
        return;
    check(status);
    check_rows(SWAPPED_DIM, least_version, true);
}

static void end_if_enough(int64_t wanted_reads)
{
    bool enough = board->reads >= wanted_reads;
    for (size_t role = 0; enough && role < PROCESSES; role++)
        enough = board->turns[role] >= LEAST_TURNS;
    if (enough)
        board->over = true;
}

static void play(int role, emb_table_handle *hot, emb_table_handle *swapped, int64_t wanted_reads)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    srand48(role);
    for (int64_t turn = 2; !board->over; turn++, board->turns[role]++) {
        if (role < READERS)
            read_and_check(hot, swapped, turn);
        else if (role == READERS)
            overwrite(hot, turn);
        else if (role == READERS + 1)
            reuse_slots(hot, turn);
        else
            swap_and_grow(swapped, turn);
        end_if_enough(wanted_reads);
    }
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s ADDRESS READS\n", argv[0]);
        return EXIT_FAILURE;
    }
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(emb_connect(argv[1], &(emb_options){.mapping = EMB_MAPPING_REQUIRED}, &client));
    emb_table_handle *hot = create("hot", HOT_DIM);
    emb_table_handle *swapped = create("swapped", SWAPPED_DIM);
    overwrite(hot, 1);
    swap_and_grow(swapped, 1);

    for (int role = 0; role < PROCESSES; role++)
        if (fork() == 0)
            play(role, hot, swapped, strtoll(argv[2], NULL, 10));
    int failures = 0;
    for (int status; wait(&status) > 0; board->over = true)
        failures += status != 0;
    printf("%ld reads checked, %ld overwrites, %ld rounds of deletes, %ld swaps\n", board->reads,
           board->turns[READERS], board->turns[READERS + 1], board->turns[READERS + 2]);
    emb_close(client);
    return failures;
}
