#include "server/info.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/host.h"
#include "server/text.h"

static int64_t commands_processed(const emb_registry *registry)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < registry->count; i++)
        calls += emb_entry_calls(&registry->entries[i]);
    return (int64_t)calls;
}

#define FACT(SECTION, FIELD, VALUE)                                                                \
    {                                                                                              \
        .section = (SECTION), .field = (FIELD), .value = (int64_t)(VALUE)                          \
    }
#define TEXT(SECTION, FIELD, VALUE)                                                                \
    {                                                                                              \
        .section = (SECTION), .field = (FIELD), .text = (VALUE)                                    \
    }
#define METRIC(SECTION, FIELD, NAME, VALUE, SUMMARY)                                               \
    {                                                                                              \
        SECTION, FIELD, NAME, SUMMARY, (int64_t)(VALUE), NULL                                      \
    }

emb_status emb_report_collect(emb_server *server, emb_session *session, emb_report *report)
{
    const emb_settings *settings = &server->settings;
    const emb_budget *budget = &server->budget;
    emb_persist_stats disk = emb_persist_get_stats(server->persist);
    bool ready = server->ready;
    /* clang-format off */
    *report = (emb_report){.figures = {
        TEXT("Server", "embstore_version", PACKAGE_VERSION),
        TEXT("Server", "redis_version", EMB_REDIS_VERSION),
        TEXT("Server", "redis_mode", "standalone"),
        FACT("Server", "process_id", getpid()),
        FACT("Server", "tcp_port", settings->port),
        FACT("Server", "threads", settings->threads),
        METRIC("Server", "uptime_in_seconds", "uptime_seconds",
               (emb_clock_us() - server->started_us) / 1000000, "Time since the start."),
        METRIC("Clients", "connected_clients", "connected_clients", server->client_count,
               "Open connections."),
        FACT("Clients", "blocked_clients", 0),
        FACT("Clients", "maxclients", settings->maxclients),
        METRIC("Memory", "used_memory", "memory_used_bytes", emb_budget_used_bytes(budget),
               "Memory that counts against maxmemory."),
        METRIC("Memory", "used_memory_dataset", "memory_rows_bytes",
               budget->used_bytes[EMB_FOR_ROWS], "The part of it in rows and indexes."),
        METRIC("Memory", "mem_clients_normal", "memory_clients_bytes",
               budget->used_bytes[EMB_FOR_CLIENTS], "The part of it in client buffers."),
        METRIC("Memory", "used_memory_rss", "memory_resident_bytes", emb_host_resident_bytes(),
               "Resident memory, shared and private."),
        METRIC("Memory", "maxmemory", "memory_max_bytes", budget->limit_bytes, "The limit."),
        TEXT("Memory", "maxmemory_policy", "noeviction"),
        METRIC("Persistence", "loading", "loading", !ready, "1 until the tables are loaded."),
        FACT("Persistence", "loading_total_bytes", disk.loading_total_bytes),
        FACT("Persistence", "loading_loaded_bytes", disk.loading_done_bytes),
        METRIC("Persistence", "refusing_writes", "refusing_writes", disk.refusing_writes,
               "1 while writes get MISCONF."),
        METRIC("Persistence", "rdb_changes_since_last_save", "changes_since_save",
               disk.changes_since_save, "Writes that no snapshot holds yet."),
        METRIC("Persistence", "rdb_bgsave_in_progress", "saving", disk.saving,
               "1 while a snapshot is being taken."),
        METRIC("Persistence", "rdb_saves", "saves_total", disk.saves, "Snapshots taken."),
        METRIC("Persistence", "rdb_last_save_time", "last_save_timestamp_seconds",
               disk.last_save_unix_s, "When the last good snapshot was taken, or the start."),
        FACT("Persistence", "rdb_last_bgsave_time_sec", disk.last_save_ms / 1000),
        TEXT("Persistence", "rdb_last_bgsave_status", disk.last_save_failed ? "err" : "ok"),
        METRIC("Persistence", "snapshot_bytes", "snapshot_bytes", disk.snapshot_bytes,
               "The size of the last snapshot."),
        FACT("Persistence", "aof_enabled", settings->persist.appendonly),
        TEXT("Persistence", "aof_last_write_status", disk.log_failed ? "err" : "ok"),
        METRIC("Persistence", "aof_current_size", "log_bytes", disk.log_bytes,
               "The size of the log since that snapshot."),
        METRIC("Persistence", "aof_unsynced_bytes", "log_unsynced_bytes", disk.unsynced_bytes,
               "The part of it that a power cut could lose."),
        METRIC("Stats", "total_connections_received", "connections_total",
               server->connections_received, "Connections accepted."),
        METRIC("Stats", "rejected_connections", "rejected_connections_total",
               server->connections_rejected, "Connections refused for maxclients."),
        METRIC("Stats", "total_commands_processed", "commands_total",
               commands_processed(&server->registry), "Commands run."),
        TEXT("Replication", "role", "master"),
        FACT("Replication", "connected_slaves", 0),
    }};
    /* clang-format on */
    return ready ? emb_store_survey(session, &report->tables, &report->table_count) : EMB_OK;
}

/* Writes the section's heading, if it is wanted. */
static bool begin_section(emb_span sections, const char *name, FILE *out)
{
    bool wanted = sections.count == 0;
    for (const emb_bytes *word = sections.words; !wanted && sections.count-- > 0; word++)
        wanted = emb_bytes_is(*word, name) || emb_bytes_is(*word, "all") ||
                 emb_bytes_is(*word, "default") || emb_bytes_is(*word, "everything");
    if (wanted)
        (void)fprintf(out, "%s# %s\r\n", ftell(out) > 0 ? "\r\n" : "", name);
    return wanted;
}

static void print_figures(const emb_figure *figures, emb_span sections, FILE *out)
{
    bool wanted = false;
    for (const emb_figure *figure = figures; figure->section; figure++) {
        if (figure == figures || strcmp(figure->section, figure[-1].section) != 0)
            wanted = begin_section(sections, figure->section, out);
        if (wanted && figure->text)
            (void)fprintf(out, "%s:%s\r\n", figure->field, figure->text);
        else if (wanted)
            (void)fprintf(out, "%s:%" PRId64 "\r\n", figure->field, figure->value);
    }
}

static void print_command(const emb_entry *entry, FILE *out)
{
    uint64_t calls = emb_entry_calls(entry);
    if (calls || entry->rejected)
        (void)fprintf(out,
                      "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
                      ",usec_per_call=%.2f,rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64 "\r\n",
                      entry->label, calls, entry->total_us,
                      (double)entry->total_us / (double)EMB_MAX(calls, 1), entry->rejected,
                      entry->failed);
}

/* Readers of INFO split at these characters and search for "field:", so a name has them as %XX. */
static void print_table(size_t number, const emb_summary *table, FILE *out)
{
    (void)fprintf(out, "table_%zu:name=", number);
    for (const char *at = table->name; *at; at++)
        (void)fprintf(out, strchr("%,=: ", *at) ? "%%%02X" : "%c", *at);
    for (int counter = 0; counter < EMB_COUNTER_COUNT; counter++)
        (void)fprintf(out, ",%s=%" PRIu64, emb_counters[counter].name, table->counters[counter]);
    (void)fputs("\r\n", out);
}

emb_status emb_info_print(emb_server *server, emb_session *session, emb_span sections, FILE *out)
{
    enum { MANY = 256 };
    emb_report report;
    EMB_TRY(emb_report_collect(server, session, &report));
    if (report.table_count > MANY || sections.count > MANY)
        emb_session_will_block(session);
    print_figures(report.figures, sections, out);
    if (begin_section(sections, "Commandstats", out))
        for (size_t i = 0; i < server->registry.count; i++)
            print_command(&server->registry.entries[i], out);
    if (begin_section(sections, "Keyspace", out) && report.table_count)
        (void)fprintf(out, "db0:keys=%zu,expires=0,avg_ttl=0\r\n", report.table_count);
    if (begin_section(sections, "Tables", out))
        for (size_t i = 0; i < report.table_count; i++)
            print_table(i, &report.tables[i], out);
    return EMB_OK;
}
