#include "server/registry.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/choices.h"
#include "commands/programs.h"

const int64_t emb_latency_bounds_us[] = {10,     25,     50,      100,     250,   500,
                                         1000,   2500,   5000,    10000,   25000, 50000,
                                         100000, 250000, 1000000, 10000000};

static void add_group(emb_registry *registry, const emb_command_group *group)
{
    for (const emb_command_spec *command = group->commands; command->name; command++) {
        if (registry->count == EMB_MOST_COMMANDS)
            abort();
        emb_entry *entry = &registry->entries[registry->count++];
        const char *space = strchr(command->name, ' ');
        entry->command = command;
        entry->group = group;
        entry->first_word = (emb_bytes){command->name, strcspn(command->name, " ")};
        entry->second_word = space ? space + 1 : NULL;
        entry->fewest_args = emb_command_fewest_args(command, &entry->can_take_more);
        for (size_t i = 0; command->name[i] && i + 1 < sizeof entry->label; i++)
            entry->label[i] = (char)(command->name + i == space ? '|' : tolower(command->name[i]));
    }
}

void emb_registry_init(emb_registry *registry)
{
    static const emb_command_group *const own_groups[] = {
        &emb_expression_commands,   &emb_predictor_commands, &emb_checkpoint_commands,
        &emb_serving_commands,      &emb_sharing_commands,   &emb_connection_commands,
        &emb_transaction_commands,  &emb_admin_commands,     &emb_slowlog_commands,
        &emb_introspection_commands};
    for (const emb_command_group *const *group = emb_engine_groups; *group; group++)
        add_group(registry, *group);
    for (size_t i = 0; i < EMB_COUNT_OF(own_groups); i++)
        add_group(registry, own_groups[i]);
}

static bool begins_with(const emb_entry *entry, emb_bytes word)
{
    return entry->first_word.size == word.size &&
           strncasecmp(entry->first_word.data, word.data, word.size) == 0;
}

emb_entry *emb_registry_family(emb_registry *registry, emb_bytes word)
{
    for (size_t i = 0; i < registry->count; i++)
        if (begins_with(&registry->entries[i], word))
            return &registry->entries[i];
    return NULL;
}

size_t emb_registry_family_size(const emb_registry *registry, const emb_entry *first)
{
    size_t size = 1;
    while (first + size < registry->entries + registry->count &&
           begins_with(first + size, first->first_word))
        size++;
    return size;
}

static emb_entry *find_subcommand(emb_entry *family, size_t size, emb_span words, emb_error *error)
{
    for (emb_entry *entry = family; entry < family + size; entry++)
        if (entry->second_word && words.count > 1 &&
            emb_bytes_is(words.words[1], entry->second_word))
            return entry;
    emb_choices names = {0};
    for (const emb_entry *entry = family; entry < family + size; entry++)
        if (entry->second_word)
            emb_choices_add(&names, "%s", entry->second_word);
    emb_error_set(error, EMB_ERR, "unknown subcommand %s; %.*s takes %s",
                  words.count > 1 ? EMB_QUOTE(words.words[1]) : "''", (int)family->first_word.size,
                  family->first_word.data, names.text);
    return NULL;
}

emb_entry *emb_registry_find(emb_registry *registry, emb_span *words, emb_error *error)
{
    emb_entry *entry = emb_registry_family(registry, words->words[0]);
    if (!entry) {
        emb_error_set(error, EMB_ERR,
                      "unknown command %s; to begin, try EMB.LIST, EMB.CREATE, EMB.GET or EMB.MSET",
                      EMB_QUOTE(words->words[0]));
        return NULL;
    }
    size_t size = emb_registry_family_size(registry, entry);
    if (entry->second_word || (size > 1 && words->count > 1))
        entry = find_subcommand(entry, size, *words, error);
    size_t taken = entry && entry->second_word ? 2 : 1;
    *words = (emb_span){words->words + taken, words->count - taken};
    return entry;
}

void emb_entry_count_call(emb_entry *entry, int64_t duration_us, bool failed)
{
    size_t bucket = 0;
    while (bucket < EMB_LATENCY_BUCKETS - 1 && duration_us > emb_latency_bounds_us[bucket])
        bucket++;
    atomic_fetch_add_explicit(&entry->calls_by_latency[bucket], 1, memory_order_relaxed);
    if (duration_us)
        atomic_fetch_add_explicit(&entry->total_us, (uint64_t)duration_us, memory_order_relaxed);
    if (failed)
        atomic_fetch_add_explicit(&entry->failed, 1, memory_order_relaxed);
}

uint64_t emb_entry_calls(const emb_entry *entry)
{
    uint64_t calls = 0;
    for (size_t bucket = 0; bucket < EMB_LATENCY_BUCKETS; bucket++)
        calls += entry->calls_by_latency[bucket];
    return calls;
}
