/* All the commands that this server has, by name, each with its statistics. */
#ifndef EMB_SERVER_REGISTRY_H
#define EMB_SERVER_REGISTRY_H

#include "commands/command.h"

enum { EMB_MOST_COMMANDS = 96, EMB_LATENCY_BUCKETS = 17 };

/* The upper bound of each bucket but the last. */
extern const int64_t emb_latency_bounds_us[EMB_LATENCY_BUCKETS - 1];

typedef struct emb_entry {
    const emb_command_spec *command;
    const emb_command_group *group;
    emb_bytes first_word;
    const char *second_word; /* NULL unless it is a subcommand */
    char label[32];          /* "emb.get", "client|list" */
    size_t fewest_args;
    bool can_take_more;

    _Alignas(64) _Atomic uint64_t total_us;
    _Atomic uint64_t failed;
    _Atomic uint64_t rejected;
    _Atomic uint64_t calls_by_latency[EMB_LATENCY_BUCKETS];
} emb_entry;

/* The entries that share a first word are next to each other. */
typedef struct emb_registry {
    emb_entry entries[EMB_MOST_COMMANDS];
    size_t count;
} emb_registry;

extern const emb_command_group emb_connection_commands;
extern const emb_command_group emb_transaction_commands;
extern const emb_command_group emb_checkpoint_commands;
extern const emb_command_group emb_serving_commands;
extern const emb_command_group emb_sharing_commands;
extern const emb_command_group emb_admin_commands;
extern const emb_command_group emb_slowlog_commands;
extern const emb_command_group emb_introspection_commands;

/* `registry` starts as zeros. */
void emb_registry_init(emb_registry *registry);

/* The first entry with that first word, or NULL. */
emb_entry *emb_registry_family(emb_registry *registry, emb_bytes word);
size_t emb_registry_family_size(const emb_registry *registry, const emb_entry *first);

/* Finds the command that `words` begin with, and leaves its arguments in them. NULL with an error.
 */
emb_entry *emb_registry_find(emb_registry *registry, emb_span *words, emb_error *error);

void emb_entry_count_call(emb_entry *entry, int64_t duration_us, bool failed);
uint64_t emb_entry_calls(const emb_entry *entry);

#endif
