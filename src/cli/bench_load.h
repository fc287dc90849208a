/* The load of `embstore bench`: clients that send one kind of request flat out, a thread each. */
#ifndef EMB_CLI_BENCH_LOAD_H
#define EMB_CLI_BENCH_LOAD_H

#include "cli/bench_latency.h"
#include "embstore/embstore.h"
#include "tensor/dtype.h"

typedef struct emb_load_client emb_load_client;

typedef struct emb_load_command {
    const char *name;
    bool writes;
    bool (*suits)(emb_dtype dtype);
    emb_status (*call)(const emb_load_client *client, const int64_t *ids);
} emb_load_command;

enum { EMB_LOAD_COMMAND_COUNT = 5 };

/* Those that do not write create no rows either. */
extern const emb_load_command emb_load_commands[EMB_LOAD_COMMAND_COUNT];

typedef struct emb_load {
    const char *url;
    emb_options options;
    const char *table;
    const int64_t *ids; /* a request takes `batch` in a row, from a random place */
    size_t id_count;
    size_t batch;
    size_t clients;
    double seconds;
} emb_load;

typedef struct emb_load_result {
    double seconds;
    emb_latencies latencies; /* one for each request */
} emb_load_result;

/* The memory that the clients take together, on a table of that shape. */
double emb_load_bytes(const emb_load *load, size_t dim, emb_dtype dtype);

/* Fails with the first error of any client, or when the user interrupts. */
emb_status emb_load_run(const emb_load *load, const emb_load_command *command,
                        emb_load_result *result, emb_error *error);

#endif
