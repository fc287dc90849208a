/* bench-driver: runs one operation against one store, and prints a line of JSON for each turn. */
#include <getopt.h>
#include <hiredis/hiredis.h>
#include <stdio.h>

#include "tensor/literal.h"
#include "turns.h"
#include "values.h"

static const bench_store *const stores[] = {
    &bench_library, &bench_mapped, &bench_plain,       &bench_strings, &bench_hashes,
    &bench_sharded, &bench_socket, &bench_busy_socket, &bench_dense,   &bench_disk,
};

static const char usage[] =
    "Usage: bench-driver [OPTION]... STORE OPERATION\n"
    "  --address A    the server: HOST:PORT or unix:///PATH\n"
    "  --rows N       in the table 'bench' (default: 2000000)\n"
    "  --dim N        values in a row (default: 16)\n"
    "  --dtype T      (default: f32)\n"
    "  --tables N     split the rows among so many tables, and ask each in every call\n"
    "  --ids P        uniform (the default), zipf, sequential or strided\n"
    "  --optimizer O  ADAGRAD or ADAM: use the table of that name, which push and train need\n"
    "  --text         send and receive ids and rows as text, through hiredis or to Redis\n"
    "  --batch N      ids in a request (default: 4096)\n"
    "  --pipeline N   requests to send before reading a reply\n"
    "  --clients N    threads, each with a connection\n"
    "  --misses       ask for ids that have no row\n"
    "  --time-each    so that the latencies are those of single calls, however short\n"
    "  --pause N      microseconds to sleep between calls\n"
    "  --seconds S    take one turn of that length. Without it, each line of standard input gives\n"
    "                 a turn's seconds, and a turn of 'inf' lasts until the next, empty line.\n"
    "Run 'fill' first, with the same options down to --text. It overwrites what is there.\n";

static const struct option options[] = {
    {"address", required_argument, NULL, 'a'},   {"rows", required_argument, NULL, 'r'},
    {"dim", required_argument, NULL, 'd'},       {"dtype", required_argument, NULL, 'y'},
    {"tables", required_argument, NULL, 't'},    {"ids", required_argument, NULL, 'i'},
    {"optimizer", required_argument, NULL, 'o'}, {"text", no_argument, NULL, 'x'},
    {"batch", required_argument, NULL, 'b'},     {"pipeline", required_argument, NULL, 'p'},
    {"clients", required_argument, NULL, 'c'},   {"misses", no_argument, NULL, 'm'},
    {"time-each", no_argument, NULL, 'e'},       {"pause", required_argument, NULL, 'u'},
    {"seconds", required_argument, NULL, 's'},   {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},         {0},
};

static void print_help(void)
{
    printf("%s\nOperations: fill", usage);
    for (const bench_operation *operation = bench_operations; operation->name; operation++)
        printf(", %s", operation->name);
    puts("\n\nStores:");
    for (size_t i = 0; i < EMB_COUNT_OF(stores); i++)
        printf("  %-12s %s\n", stores[i]->name, stores[i]->summary);
}

static size_t parse_count(const char *name, int64_t most)
{
    int64_t count;
    emb_error error;
    if (emb_integer_parse(emb_bytes_of(optarg), 1, most, &count, &error) != EMB_OK)
        errx(2, "--%s: %s", name, error.message);
    return (size_t)count;
}

static bench_optimizer parse_optimizer(const char *name)
{
    if (strcmp(name, "ADAGRAD") != 0 && strcmp(name, "ADAM") != 0)
        errx(2, "--optimizer: expected ADAGRAD or ADAM, got '%s'", name);
    return strcmp(name, "ADAM") == 0 ? BENCH_ADAM : BENCH_ADAGRAD;
}

static void set_option(bench_job *job, int option)
{
    emb_error error;
    switch (option) {
    case 'a':
        job->address = optarg;
        return;
    case 'r':
        job->rows = parse_count("rows", UINT32_MAX);
        return;
    case 'd':
        job->dim = parse_count("dim", BENCH_MAX_DIM);
        return;
    case 'y':
        if (emb_dtype_parse(emb_bytes_of(optarg), &job->dtype, &error) != EMB_OK)
            errx(2, "--dtype: %s", error.message);
        return;
    case 't':
        job->tables = parse_count("tables", 32);
        return;
    case 'i':
        if (emb_id_pattern_parse(optarg, &job->pattern, &error) != EMB_OK)
            errx(2, "--ids: %s", error.message);
        return;
    case 'o':
        job->optimizer = parse_optimizer(job->table = optarg);
        return;
    case 'x':
        job->wire.text = true;
        return;
    case 'b':
        job->batch = parse_count("batch", 1 << 24);
        return;
    case 'p':
        job->pipeline = parse_count("pipeline", 1024);
        return;
    case 'c':
        job->clients = parse_count("clients", 1024);
        return;
    case 'm':
        job->misses = true;
        return;
    case 'u':
        job->pause_us = parse_count("pause", 999999);
        job->times_each = true;
        return;
    case 'e':
        job->times_each = true;
        return;
    default:
        exit(2);
    }
}

static const bench_store *find_store(const char *name)
{
    for (size_t i = 0; i < EMB_COUNT_OF(stores); i++)
        if (strcmp(stores[i]->name, name) == 0)
            return stores[i];
    errx(2, "there is no store '%s'; see --help", name);
}

static const bench_operation *find_operation(const char *name)
{
    for (const bench_operation *operation = bench_operations; operation->name; operation++)
        if (strcmp(operation->name, name) == 0)
            return operation;
    errx(2, "there is no operation '%s'; see --help", name);
}

/* Rows travel as they do when a command has no AS. */
static void complete_job(bench_job *job, const bench_operation *operation)
{
    if (operation->trains && !job->optimizer)
        errx(2, "%s needs --optimizer", operation->name);
    if (operation->is_single && bench_parts(job) > 1)
        errx(2, "%s takes neither --tables nor --pipeline", operation->name);
    if (job->rows < bench_parts(job))
        errx(2, "expected a row at least for each table and each request of a pipeline");
    const emb_dtype_info *dtype = &emb_dtypes[job->dtype];
    bool keeps_dtype = operation->command == BENCH_MERGE && dtype->work != EMB_F32;
    job->computes = operation->computes;
    job->wire.dtype = operation->computes && !keeps_dtype ? EMB_F32 : dtype->wire;
    job->wire.dim = job->dim;
    job->row_bytes = bench_format_bytes(job->wire);
}

static void print_turn(const bench_turn *turn)
{
    printf("{\"rows_per_second\": %.6g, \"wall_rows_per_second\": %.6g, \"p99_us\": %.3f, "
           "\"longest_us\": %.3f}\n",
           1e9 * (double)turn->rows / (double)EMB_MAX(turn->timed_ns, 1),
           1e9 * (double)turn->rows / (double)EMB_MAX(turn->wall_ns, 1),
           (double)emb_latencies_percentile_ns(&turn->stretches, 99) / 1e3,
           (double)turn->stretches.longest_ns / 1e3);
    fflush(stdout);
}

static void take_turn(bench_crew *crew, const char *seconds_text)
{
    char *end;
    double seconds = strtod(seconds_text, &end);
    if (*end || !(seconds > 0))
        errx(2, "expected a number of seconds, got '%s'", seconds_text);
    bench_turn turn = {0};
    bench_take_turn(crew, seconds, &turn);
    print_turn(&turn);
}

static void take_turns_from_input(bench_crew *crew)
{
    /* A line that stdio had read ahead would not end an endless turn. */
    setvbuf(stdin, NULL, _IONBF, 0);
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line)
            take_turn(crew, line);
    }
}

static void run(const bench_store *store, bench_job *job, const char *name, const char *seconds)
{
    bool fills = strcmp(name, "fill") == 0;
    const bench_operation *operation = find_operation(fills ? "mset" : name);
    complete_job(job, operation);
    bench_values_init(job);
    if (fills) {
        bench_turn turn = {0};
        bench_fill(store, job, &turn);
        print_turn(&turn);
        return;
    }
    static bench_crew *volatile crew; /* so that a leak checker sees it at the exit */
    crew = bench_crew_start(store, job, operation);
    if (seconds)
        take_turn(crew, seconds);
    else
        take_turns_from_input(crew);
}

int main(int argc, char **argv)
{
    static bench_job job = {.address = "",
                            .rows = 2000000,
                            .dim = 16,
                            .table = "bench",
                            .tables = 1,
                            .batch = 4096,
                            .pipeline = 1,
                            .clients = 1};
    const char *seconds = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'h') {
            print_help();
            return 0;
        }
        if (option == 'v') {
            printf("hiredis %d.%d.%d\n", HIREDIS_MAJOR, HIREDIS_MINOR, HIREDIS_PATCH);
            return 0;
        }
        if (option == 's')
            seconds = optarg;
        else
            set_option(&job, option);
    }
    if (argc - optind != 2)
        errx(2, "expected a store and an operation; see --help");
    run(find_store(argv[optind]), &job, argv[optind + 1], seconds);
    return 0;
}
