/* bench-driver: runs one operation against one store, and prints a line of JSON for each turn. */
#include <getopt.h>
#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <stdio.h>

#include "operations.h"
#include "values.h"

static const bench_store *const stores[] = {
    &bench_library, &bench_mapped, &bench_plain,       &bench_strings, &bench_hashes,
    &bench_sharded, &bench_socket, &bench_busy_socket, &bench_dense,   &bench_disk,
};

static const char usage[] =
    "Usage: bench-driver [OPTION]... STORE OPERATION\n"
    "  --address A  the server: HOST:PORT or unix:///PATH\n"
    "  --rows N     in the table '" BENCH_TABLE "' (default: 2000000)\n"
    "  --dim N      f32 values in a row (default: 16)\n"
    "  --batch N    ids in a call (default: 4096)\n"
    "  --zipf       draw ids by Zipf's law, not uniformly\n"
    "  --optimizer  ADAGRAD or ADAM: use the table of that name, which push needs\n"
    "  --seconds S  take one turn of that length. Without it, each line of standard input gives\n"
    "               a turn's seconds, and a turn of 'inf' lasts until the next, empty line.\n"
    "Run 'fill' first, with the same rows and dim. It overwrites what is there.\n";

static void print_help(void)
{
    printf("%s\nOperations: fill", usage);
    for (const bench_operation *operation = bench_operations; operation->name; operation++)
        printf(", %s", operation->name);
    puts("\n\nStores:");
    for (size_t i = 0; i < EMB_COUNT_OF(stores); i++)
        printf("  %-12s %s\n", stores[i]->name, stores[i]->summary);
}

static size_t parse_count(const char *name, const char *text, size_t most)
{
    char *end;
    size_t count = strtoull(text, &end, 10);
    if (*end || count < 1 || count > most)
        errx(2, "--%s: expected 1 to %zu, got '%s'", name, most, text);
    return count;
}

static bench_optimizer parse_optimizer(const char *name)
{
    if (strcmp(name, "ADAGRAD") != 0 && strcmp(name, "ADAM") != 0)
        errx(2, "--optimizer: expected ADAGRAD or ADAM, got '%s'", name);
    return strcmp(name, "ADAM") == 0 ? BENCH_ADAM : BENCH_ADAGRAD;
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

static void take_turn(const bench_session *session, const bench_operation *operation,
                      const char *seconds_text)
{
    char *end;
    double seconds = strtod(seconds_text, &end);
    if (*end || !(seconds > 0))
        errx(2, "expected a number of seconds, got '%s'", seconds_text);
    bench_turn turn = bench_run(session, operation, seconds);
    printf("{\"rows_per_second\": %.0f, \"wall_rows_per_second\": %.0f, \"longest_us\": %" PRId64
           "}\n",
           1e6 * (double)turn.rows / (double)EMB_MAX(turn.timed_us, 1),
           1e6 * (double)turn.rows / (double)EMB_MAX(turn.wall_us, 1), turn.longest_us);
    fflush(stdout);
}

static void take_turns_from_input(const bench_session *session, const bench_operation *operation)
{
    /* A line that stdio had read ahead would not end an endless turn. */
    setvbuf(stdin, NULL, _IONBF, 0);
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line)
            take_turn(session, operation, line);
    }
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"address", required_argument, NULL, 'a'}, {"rows", required_argument, NULL, 'r'},
        {"dim", required_argument, NULL, 'd'},     {"batch", required_argument, NULL, 'b'},
        {"seconds", required_argument, NULL, 's'}, {"help", no_argument, NULL, 'h'},
        {"zipf", no_argument, NULL, 'z'},          {"optimizer", required_argument, NULL, 'o'},
        {"version", no_argument, NULL, 'v'},       {0},
    };
    static bench_job job = {.address = "", .rows = 2000000, .dim = 16, .batch = 4096};
    const char *seconds_text = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'a':
            job.address = optarg;
            break;
        case 'r':
            job.rows = parse_count("rows", optarg, UINT32_MAX);
            break;
        case 'd':
            job.dim = parse_count("dim", optarg, BENCH_MAX_DIM);
            break;
        case 'b':
            job.batch = parse_count("batch", optarg, INT32_MAX);
            break;
        case 's':
            seconds_text = optarg;
            break;
        case 'z':
            job.zipf = true;
            break;
        case 'o':
            job.optimizer = parse_optimizer(job.optimizer_name = optarg);
            break;
        case 'h':
            print_help();
            return 0;
        case 'v':
            printf("hiredis %d.%d.%d\n", HIREDIS_MAJOR, HIREDIS_MINOR, HIREDIS_PATCH);
            return 0;
        default:
            return 2;
        }
    }
    if (argc - optind != 2)
        errx(2, "expected a store and an operation; see --help");
    const bench_store *store = find_store(argv[optind]);
    bool fills = strcmp(argv[optind + 1], "fill") == 0;
    const bench_operation *operation = fills ? NULL : find_operation(argv[optind + 1]);

    if (!job.optimizer && strcmp(argv[optind + 1], "push") == 0)
        errx(2, "push needs --optimizer");

    bench_values_init();
    static bench_session session;
    session = bench_open(store, &job);
    if (fills)
        bench_fill(&session);
    else if (seconds_text)
        take_turn(&session, operation, seconds_text);
    else
        take_turns_from_input(&session, operation);
    return 0;
}
