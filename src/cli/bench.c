#include <inttypes.h>
#include <stdlib.h>

#include "cli/bench_load.h"
#include "cli/bench_table.h"
#include "cli/cli.h"
#include "cli/terminal.h"
#include "tensor/literal.h"

/* The ids are drawn beforehand, so that drawing them takes no part of the time. */
enum { LEAST_IDS = 1 << 16, DRAWS_A_ROW = 4, MOST_IDS = 1 << 25 };
enum { MOST_ROWS = 1 << 30, MOST_BATCH = 1 << 22, MOST_CLIENTS = 1000, MOST_SECONDS = 86400 };

#define MOST_LOAD_BYTES 4e9

typedef struct bench {
    emb_bench_table table;
    emb_load load;
    const char *pattern_name;
    const char *shape_flag; /* one that only a scratch table can take, if any was given */
    unsigned commands;      /* a bit for each that was named */
} bench;

static const struct option flags[] = {
    {"url", required_argument, NULL, 'u'},       {"socket", no_argument, NULL, 'k'},
    {"table", required_argument, NULL, 't'},     {"rows", required_argument, NULL, 'r'},
    {"dim", required_argument, NULL, 'd'},       {"dtype", required_argument, NULL, 'y'},
    {"optimizer", required_argument, NULL, 'o'}, {"ids", required_argument, NULL, 'i'},
    {"batch", required_argument, NULL, 'b'},     {"clients", required_argument, NULL, 'c'},
    {"seconds", required_argument, NULL, 's'},   {0}};

static emb_status parse_count(int64_t most, size_t *count, emb_error *error)
{
    int64_t value;
    EMB_TRY(emb_integer_parse(emb_bytes_of(optarg), 1, most, &value, error));
    *count = (size_t)value;
    return EMB_OK;
}

static emb_status parse_seconds(double *seconds, emb_error *error)
{
    EMB_TRY(emb_real_parse(emb_bytes_of(optarg), seconds, error));
    if (*seconds > 0 && *seconds <= MOST_SECONDS)
        return EMB_OK;
    return emb_fail(error, EMB_ERR, "expected more than 0 and at most %d, got %g", MOST_SECONDS,
                    *seconds);
}

static emb_status set_flag(bench *self, int letter, emb_error *error)
{
    switch (letter) {
    case 'u':
        self->load.url = optarg;
        return EMB_OK;
    case 'k':
        self->load.options.mapping = EMB_MAPPING_OFF;
        return EMB_OK;
    case 't':
        self->table.name = optarg;
        return EMB_OK;
    case 'r':
        return parse_count(MOST_ROWS, &self->table.rows, error);
    case 'd':
        return parse_count(EMB_MAX_DIM, &self->table.dim, error);
    case 'y':
        return emb_dtype_parse(emb_bytes_of(optarg), &self->table.dtype, error);
    case 'o':
        self->table.optimizer = optarg;
        return EMB_OK;
    case 'i':
        return emb_id_pattern_parse(self->pattern_name = optarg, &self->table.pattern, error);
    case 'b':
        return parse_count(MOST_BATCH, &self->load.batch, error);
    case 'c':
        return parse_count(MOST_CLIENTS, &self->load.clients, error);
    default:
        return parse_seconds(&self->load.seconds, error);
    }
}

static emb_status add_command(bench *self, emb_bytes name, emb_error *error)
{
    for (unsigned i = 0; i < EMB_LOAD_COMMAND_COUNT; i++) {
        if (!emb_bytes_is(name, emb_load_commands[i].name))
            continue;
        if (self->table.name && emb_load_commands[i].writes)
            return emb_fail(error, EMB_ERR, "%s writes, and a --table is only read",
                            emb_load_commands[i].name);
        self->commands |= 1U << i;
        return EMB_OK;
    }
    return emb_fail(error, EMB_ERR, "expected peek, pool, mset, merge or push, got %s",
                    EMB_QUOTE(name));
}

static emb_status read_words(bench *self, char **words, emb_error *error)
{
    for (int letter;;) {
        EMB_TRY(emb_cli_next_flag(words, flags, &letter, error));
        if (letter < 0)
            break;
        const struct option *flag = flags;
        while (flag->val != letter)
            flag++;
        if (set_flag(self, letter, error) != EMB_OK)
            return emb_error_prefix(error, "--%s", flag->name);
        if (strchr("dyo", letter))
            self->shape_flag = flag->name;
    }
    if (self->table.name && self->shape_flag)
        return emb_fail(error, EMB_ERR, "--%s is for a scratch table, and not for a --table",
                        self->shape_flag);
    for (char **name = emb_cli_operands(words); *name; name++)
        EMB_TRY(add_command(self, emb_bytes_of(*name), error));
    return EMB_OK;
}

/* Unless some were named, those that the table can take. */
static emb_status pick_commands(bench *self, bool may_write, emb_error *error)
{
    unsigned possible = 0;
    for (unsigned i = 0; i < EMB_LOAD_COMMAND_COUNT; i++) {
        const emb_load_command *command = &emb_load_commands[i];
        if (command->suits(self->table.dtype))
            possible |= (unsigned)(may_write || !command->writes) << i;
        else if (self->commands >> i & 1)
            return emb_fail(error, EMB_ERR, "%s does not work on a table of %s", command->name,
                            emb_dtypes[self->table.dtype].name);
    }
    self->commands = self->commands ? self->commands : possible;
    return EMB_OK;
}

static void print_heading(const bench *self)
{
    const emb_bench_table *table = &self->table;
    printf("%zu rows of %zu %s, %s ids, batches of %zu, %zu client%s, reads %s\n\n", table->rows,
           table->dim, emb_dtypes[table->dtype].name, self->pattern_name, self->load.batch,
           self->load.clients, self->load.clients == 1 ? "" : "s",
           emb_is_mapped(table->remote.client, NULL) ? "from shared memory" : "over the socket");
    printf("%-6s%12s%12s%10s%10s%10s%10s\n", "", "rows/s", "requests/s", "p50 us", "p99 us",
           "p99.9 us", "max us");
}

static void print_result(const bench *self, const char *name, const emb_load_result *result)
{
    static const double percents[] = {50, 99, 99.9, 100};
    double rate = (double)result->latencies.count / result->seconds;
    printf("%-6s%12.0f%12.*f", name, rate * (double)self->load.batch, rate < 100, rate);
    for (size_t i = 0; i < EMB_COUNT_OF(percents); i++) {
        double took_us = (double)emb_latencies_percentile_ns(&result->latencies, percents[i]) / 1e3;
        printf("%10.*f", (took_us < 10) + (took_us < 1000), took_us);
    }
    putchar('\n');
}

static emb_status run_commands(bench *self, emb_error *error)
{
    const emb_bench_table *table = &self->table;
    emb_load *load = &self->load;
    size_t draws = EMB_MIN(EMB_MAX(table->rows * DRAWS_A_ROW, LEAST_IDS), MOST_IDS) + load->batch;
    int64_t *ids = calloc(draws, sizeof *ids);
    if (!ids)
        return emb_fail(error, EMB_OOM, "no memory for %zu ids", draws);
    emb_row_picker picker = {.pattern = table->pattern, .rows = table->rows};
    for (size_t i = 0; i < draws; i++)
        ids[i] = table->ids[emb_pick_row(&picker)];
    load->ids = ids;
    load->id_count = draws;
    load->table = table->name;

    print_heading(self);
    emb_status status = EMB_OK;
    for (unsigned i = 0; i < EMB_LOAD_COMMAND_COUNT && status == EMB_OK; i++) {
        emb_load_result result;
        if (!(self->commands >> i & 1))
            continue;
        if (fflush(stdout) != 0)
            status = emb_fail(error, EMB_IO, "cannot write the output: %m");
        else if ((status = emb_load_run(load, &emb_load_commands[i], &result, error)) == EMB_OK)
            print_result(self, emb_load_commands[i].name, &result);
    }
    free(ids);
    return status;
}

/* No signal cuts a call short, or a table could be created after its drop. */
static emb_status measure(bench *self, emb_error *error)
{
    emb_bench_table *table = &self->table;
    emb_remote *remote = &table->remote;
    bool may_write = !table->name;
    EMB_TRY(emb_remote_check(remote,
                             emb_connect(self->load.url, &self->load.options, &remote->client)));
    EMB_TRY(emb_bench_table_open(table));
    EMB_TRY(pick_commands(self, may_write, error));
    double load_bytes = emb_load_bytes(&self->load, table->dim, table->dtype);
    if (load_bytes > MOST_LOAD_BYTES)
        return emb_fail(error, EMB_ERR, "expected at most %g GB of rows in flight, got %.1f GB",
                        MOST_LOAD_BYTES / 1e9, load_bytes / 1e9);
    EMB_TRY(emb_bench_table_load(table));
    return run_commands(self, error);
}

static emb_status run(char **words, emb_error *error)
{
    bench self = {
        .table = {.remote.error = error, .job.error = error, .rows = 1000000, .dim = 64},
        .load = {.url = EMB_LOCAL_URL, .batch = 1000, .clients = 1, .seconds = 1},
        .pattern_name = "uniform",
    };
    EMB_TRY(read_words(&self, words, error));
    emb_terminal_watch(&self.table.job);
    return emb_bench_table_close(&self.table, measure(&self, error));
}

const emb_subcommand emb_cli_bench = {
    .name = "bench",
    .operands = "[peek|pool|mset|merge|push]... [FLAG]...",
    .most_operands = SIZE_MAX,
    .summary = "Measure a server's rates and latencies.",
    .details = "It fills a scratch table, sends each command flat out, and drops the table, also\n"
               "when interrupted. The server's other clients will feel the load.\n"
               "\n"
               "Flags:\n"
               "  --url ADDRESS     the server; " EMB_LOCAL_URL " unless given\n"
               "  --socket          reads over a Unix socket, and not from shared memory\n"
               "  --table NAME      only reads that table, and makes none\n"
               "  --rows N          to make, or the most to read of a --table (1000000)\n"
               "  --dim N           values in a row (64)\n"
               "  --dtype DTYPE     (f32)\n"
               "  --optimizer NAME  for push (SGD)\n"
               "  --ids PATTERN     uniform (the default), zipf, sequential or strided\n"
               "  --batch N         ids in a request (1000)\n"
               "  --clients N       threads, each with one request in flight (1)\n"
               "  --seconds S       for each command (1)\n",
    .run = run,
};
