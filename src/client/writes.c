/* Mset, merge and del. Each carries ONCE, so that the link may send it again. */
#include <errno.h>
#include <math.h>
#include <sys/random.h>

#include "client/client.h"

typedef struct write_command {
    emb_table_handle *table;
    size_t *deleted;
    emb_bytes words[12];
    size_t word_count;
    char sequence[EMB_NUMBER_BYTES], scale[EMB_NUMBER_BYTES];
} write_command;

static void add_option(write_command *command, emb_bytes keyword, emb_bytes value)
{
    command->words[command->word_count++] = keyword;
    command->words[command->word_count++] = value;
}

static emb_status name_writer(emb_pending *pending)
{
    uint8_t noise[sizeof pending->writer];
    if (getrandom(noise, sizeof noise, 0) != sizeof noise)
        return emb_fail(&pending->client->error, EMB_ERR, "cannot draw a name for ONCE: %s",
                        strerror(errno));
    for (size_t i = 0; i < sizeof noise; i++)
        pending->writer[i] = (char)('a' + noise[i] % 16);
    return EMB_OK;
}

static emb_status store_deleted(emb_pending *pending)
{
    *pending->task.deleted = (size_t)pending->request.reply->integer;
    return EMB_OK;
}

/* With `later` NULL it waits for the result. */
static emb_status submit(write_command *command, emb_pending **later)
{
    emb_client *client = command->table->client;
    char *sequence = command->sequence;
    emb_pending *pending;
    EMB_TRY(emb_pending_take(client, &pending));
    pending->task = (struct emb_task){.table = command->table,
                                      .effect = EMB_EFFECT_WRITES,
                                      .finish = command->deleted ? store_deleted : NULL,
                                      .deleted = command->deleted};
    if (!client->link.options.no_resend) {
        if (pending->sequence == 0 && name_writer(pending) != EMB_OK) {
            emb_pending_release(pending);
            return client->error.code;
        }
        add_option(command, EMB_WORD("ONCE"), (emb_bytes){pending->writer, sizeof pending->writer});
        command->words[command->word_count++] =
            (emb_bytes){sequence, emb_integer_format(++pending->sequence, sequence)};
        pending->request.repeatable = true;
    }
    EMB_TRY(emb_pending_start(pending, command->words, command->word_count));
    return emb_pending_hand_over(pending, later);
}

static write_command on_ids(emb_bytes name, emb_table_handle *table, const int64_t *ids,
                            size_t count)
{
    return (write_command){
        .table = table,
        .words = {name, table->name, EMB_WORD("BLOB"), {(const char *)ids, count * sizeof *ids}},
        .word_count = 4};
}

/* The dtype is always named, in case another table has taken the handle's name. */
static emb_status add_rows(write_command *command, size_t count, const void *rows, emb_dtype dtype)
{
    size_t rows_bytes;
    EMB_TRY(emb_handle_measure(command->table, dtype, count, &rows_bytes));
    command->words[command->word_count++] = (emb_bytes){rows, rows_bytes};
    add_option(command, EMB_WORD("AS"), emb_bytes_of(emb_dtypes[dtype].name));
    return EMB_OK;
}

emb_status emb_submit_mset(emb_table_handle *table, const int64_t *ids, size_t count,
                           const void *rows, emb_dtype dtype, emb_pending **pending)
{
    write_command command = on_ids(EMB_WORD("EMB.MSET"), table, ids, count);
    EMB_TRY(add_rows(&command, count, rows, dtype));
    return submit(&command, pending);
}

emb_status emb_submit_merge(emb_table_handle *table, const int64_t *ids, size_t count,
                            const void *rows, emb_dtype dtype, double scale, emb_pending **pending)
{
    write_command command = on_ids(EMB_WORD("EMB.MERGE"), table, ids, count);
    char *digits = command.scale;
    EMB_TRY(add_rows(&command, count, rows, dtype));
    if (!isfinite(scale))
        return emb_fail(&table->client->error, EMB_ERR, "expected a finite scale, got %f", scale);
    if (scale != 1)
        add_option(&command, EMB_WORD("SCALE"),
                   (emb_bytes){digits, emb_real_format(scale, digits)});
    return submit(&command, pending);
}

emb_status emb_submit_del(emb_table_handle *table, const int64_t *ids, size_t count,
                          size_t *deleted, emb_pending **pending)
{
    write_command command = on_ids(EMB_WORD("EMB.DEL"), table, ids, count);
    size_t rows_bytes;
    EMB_TRY(emb_handle_measure(table, EMB_U8, count, &rows_bytes));
    command.deleted = deleted;
    return submit(&command, pending);
}

emb_status emb_mset(emb_table_handle *table, const int64_t *ids, size_t count, const void *rows,
                    emb_dtype dtype)
{
    return emb_submit_mset(table, ids, count, rows, dtype, NULL);
}

emb_status emb_merge(emb_table_handle *table, const int64_t *ids, size_t count, const void *rows,
                     emb_dtype dtype, double scale)
{
    return emb_submit_merge(table, ids, count, rows, dtype, scale, NULL);
}

emb_status emb_del(emb_table_handle *table, const int64_t *ids, size_t count, size_t *deleted)
{
    return emb_submit_del(table, ids, count, deleted, NULL);
}
