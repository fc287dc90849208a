/* Lists and verifies a folder without holding its rows in memory. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>

#include "cli/cli.h"
#include "persist/folder.h"
#include "persist/snapshot.h"
#include "store/swap.h"

typedef struct listing {
    uint64_t number;
    emb_quoted name;
    emb_quoted options;
    char file[32];
    uint64_t saved_rows;
    uint64_t later_writes;
    bool dropped;
    UT_hash_handle hh, by_name;
} listing;

typedef struct survey {
    listing *tables; /* by number */
    listing *named;  /* those that are not dropped */
    size_t faults;
} survey;

static void note_fault(survey *found, const emb_error *fault)
{
    printf("fault: %s\n", fault->message);
    found->faults++;
}

static listing *find_named(const survey *found, emb_quoted name)
{
    listing *table;
    HASH_FIND(by_name, found->named, name.text, strlen(name.text), table);
    return table;
}

static void note_drop(survey *found, listing *table)
{
    if (!table || table->dropped)
        return;
    HASH_DELETE(by_name, found->named, table);
    table->dropped = true;
}

/* Whichever table had the name is dropped. */
static void note_name(survey *found, listing *table, emb_bytes name)
{
    note_drop(found, table);
    table->name = emb_quote(name);
    note_drop(found, find_named(found, table->name));
    HASH_ADD(by_name, found->named, name, strlen(table->name.text), table);
    table->dropped = false;
}

static listing *add_listing(survey *found, uint64_t number, emb_bytes name, emb_bytes options)
{
    listing *table = malloc(sizeof *table);
    if (!table)
        return NULL;
    *table =
        (listing){.number = number, .options = emb_quote(options), .file = "-", .dropped = true};
    HASH_ADD(hh, found->tables, number, sizeof table->number, table);
    note_name(found, table, name);
    return table;
}

static emb_bytes field_of(const emb_manifest_table *entry, const char *name)
{
    const char *text = emb_outline_field(&entry->outline, name);
    return emb_bytes_of(text ? text : "");
}

static void inspect_snapshot(const char *path, survey *found)
{
    emb_manifest manifest;
    emb_error fault;
    if (emb_manifest_read_either(path, &manifest, &fault) == EMB_OK)
        printf("%s: format %d, %zu tables, %" PRIu64 " bytes\n", path, EMB_FORMAT, manifest.count,
               manifest.bytes);
    if (fault.code != EMB_OK)
        note_fault(found, &fault);
    for (size_t i = 0; i < manifest.count; i++) {
        const emb_manifest_table *entry = &manifest.tables[i];
        listing *table = add_listing(found, emb_manifest_table_number(entry),
                                     field_of(entry, "name"), field_of(entry, "options"));
        if (table) {
            (void)snprintf(table->file, sizeof table->file, "%s",
                           basename(emb_manifest_table_path(path, i).text));
            table->saved_rows = entry->rows;
        } else {
            emb_error_set(&fault, EMB_OOM, "no memory to list it");
        }
        if (!table || emb_snapshot_verify(path, &manifest, i, &fault) != EMB_OK) {
            emb_error_prefix(&fault, "table %s", EMB_QUOTE(field_of(entry, "name")));
            note_fault(found, &fault);
        }
    }
    emb_manifest_free(&manifest);
}

static void note_swap(survey *found, emb_bytes joined)
{
    while (joined.size) {
        listing *table = find_named(found, emb_quote(emb_swap_next_name(&joined)));
        emb_bytes to = emb_swap_next_name(&joined);
        if (table)
            note_name(found, table, to);
    }
}

static emb_status note_change(void *context, const emb_record *record, emb_error *error)
{
    survey *found = context;
    emb_bytes name = record->parts[EMB_PART_NAME];
    emb_bytes options = record->parts[EMB_PART_OPTIONS];
    if (record->kind == EMB_RECORD_ADOPT) {
        emb_manifest_table entry;
        EMB_TRY(emb_outline_decode(record->parts[EMB_PART_VALUES], &entry.outline, error));
        options = field_of(&entry, "options");
    }
    if (record->kind == EMB_RECORD_CREATE || record->kind == EMB_RECORD_ADOPT)
        return add_listing(found, record->table, name, options)
                   ? EMB_OK
                   : emb_fail(error, EMB_OOM, "no memory to list a table");
    if (record->kind == EMB_RECORD_SWAP)
        note_swap(found, name);
    listing *table;
    HASH_FIND(hh, found->tables, &record->table, sizeof record->table, table);
    if (!table)
        return EMB_OK;
    if (record->kind == EMB_RECORD_RENAME)
        note_name(found, table, name);
    if (record->kind == EMB_RECORD_DROP)
        note_drop(found, table);
    table->later_writes++;
    return EMB_OK;
}

static emb_status note_record(void *context, const emb_record *record, emb_error *error)
{
    return emb_record_each(record, note_change, context, error);
}

static emb_status inspect_folder(const char *dir, survey *found, emb_error *error)
{
    emb_folder folder;
    EMB_TRY(emb_folder_list(dir, &folder, error));
    if (folder.is_new)
        return emb_fail(error, EMB_ERR, "%s: holds no snapshot, log or " EMB_MANIFEST_NAME, dir);
    if (folder.snapshot)
        inspect_snapshot(emb_folder_snapshot_path(dir, folder.snapshot).text, found);
    emb_chain_end end;
    emb_error fault;
    if (emb_folder_read_logs(&folder, (emb_log_visitor){.visit = note_record, .context = found},
                             &end, &fault) != EMB_OK)
        note_fault(found, &fault);
    else if (end.was_cut)
        puts(emb_folder_describe_cut(&folder, end).message);
    printf("%s: %" PRIu64 " good records in the log\n", dir, end.records);
    return EMB_OK;
}

static void print_and_free(survey *found)
{
    listing *table = found->tables;
    HASH_CLEAR(by_name, found->named);
    HASH_CLEAR(hh, found->tables);
    if (table)
        printf("\n%12s  %12s  %-16s  %s\n", "SAVED ROWS", "LATER WRITES", "FILE", "TABLE");
    for (listing *next; table; table = next) {
        if (!table->dropped)
            printf("%12" PRIu64 "  %12" PRIu64 "  %-16s  %s %.*s\n", table->saved_rows,
                   table->later_writes, table->file, table->name.text,
                   (int)strlen(table->options.text) - 2, table->options.text + 1);
        next = table->hh.next;
        free(table);
    }
}

static emb_status inspect(char **operands, emb_error *error)
{
    const char *dir = operands[0];
    survey found = {0};
    bool is_snapshot = emb_path_exists(emb_path_of("%s/" EMB_MANIFEST_NAME, dir).text);
    if (is_snapshot)
        inspect_snapshot(dir, &found);
    else
        EMB_TRY(inspect_folder(dir, &found, error));
    print_and_free(&found);
    if (found.faults)
        return emb_fail(error, EMB_ERR, "%s: %zu fault%s found%s", dir, found.faults,
                        found.faults == 1 ? "" : "s",
                        is_snapshot ? "" : "; `embstore salvage` copies what is good");
    puts("\nAll checksums match.");
    return EMB_OK;
}

const emb_subcommand emb_cli_inspect = {
    .name = "inspect",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "List the tables in a data folder or a snapshot, and verify every checksum.",
    .details = "It needs no server and changes nothing. The exit status is 1 if anything is\n"
               "damaged or missing. A running server may replace files while they are read.\n",
    .run = inspect,
};
