/* Removes the rows that have outlived their table's TTL. A primary walks its keys for that, a
 * little at a time, and its replicas get the records. A table that is being filled is spared. */
#include "base/clock.h"
#include "module/module.h"
#include "store/query.h"
#include "view/partition.h"

enum { PAUSE_MS = 100, BUSY_PAUSE_MS = 2, TURN_US = 1000, MOST_KEYS_A_STEP = 64 };

static struct {
    host_cursor *cursor;
    int database;
    /* Tables that the walk has found and that wait for their sweep. */
    host_string *keys[MOST_KEYS_A_STEP];
    size_t key_count;
} walk;

static void note(host_context *context, host_string *name, host_key *key, void *data)
{
    (void)context, (void)data;
    emb_bytes text = host_bytes(name);
    if (host.ModuleTypeGetType(key) == emb_module_type && walk.key_count < MOST_KEYS_A_STEP &&
        emb_table_is_swept(host.ModuleTypeGetValue(key)) && !emb_name_is_new(text))
        walk.keys[walk.key_count++] = host.CreateString(NULL, text.data, text.size);
}

static void sweep_last_key(host_context *context)
{
    host_string *key = walk.keys[walk.key_count - 1];
    emb_visit *visit = emb_visit_begin(context);
    bool has_more = false;
    if (emb_visit_borrow(visit, host_bytes(key)) == EMB_OK) {
        visit->key = key;
        has_more = emb_store_sweep(&visit->session);
    }
    emb_visit_end(visit);
    if (!has_more)
        host.FreeString(NULL, walk.keys[--walk.key_count]);
}

static void search(host_context *context)
{
    for (int64_t end_us = emb_clock_us() + TURN_US; !walk.key_count && emb_clock_us() < end_us;) {
        if (host.Scan(context, walk.cursor, note, NULL) || walk.key_count)
            continue;
        host.ScanCursorRestart(walk.cursor);
        if (host.SelectDb(context, ++walk.database) != HOST_OK) {
            walk.database = 0;
            return;
        }
    }
}

/* One key a turn: a turn's records are one transaction, which must stay within a slot. */
static void take_turn(host_context *context, void *data)
{
    bool may_write = !(host.GetContextFlags(context) & (HOST_IS_REPLICA | HOST_IS_LOADING)) &&
                     !host.AvoidReplicaTraffic();
    bool is_busy = may_write && walk.key_count;
    host.SelectDb(context, walk.database);
    if (is_busy)
        sweep_last_key(context);
    else if (may_write)
        search(context);
    is_busy |= may_write && walk.key_count;
    host.CreateTimer(context, is_busy ? BUSY_PAUSE_MS : PAUSE_MS, take_turn, data);
}

void emb_module_start_sweeping(host_context *context)
{
    walk.cursor = host.ScanCursorCreate();
    host.CreateTimer(context, PAUSE_MS, take_turn, NULL);
}
