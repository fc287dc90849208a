/* Mset, merge, push and del. Each carries ONCE, so that the link may send it again. */
#include <errno.h>
#include <math.h>
#include <sys/random.h>

#include "base/clock.h"
#include "client/client.h"

typedef struct write_command {
    emb_table_handle *table;
    size_t *deleted;
    int64_t *step;
    emb_bytes words[24];
    size_t word_count;
    char numbers[4][EMB_NUMBER_BYTES]; /* the text of SCALE, LR, STEP and the sequence */
    size_t number_count;
} write_command;

static void add_option(write_command *command, emb_bytes keyword, emb_bytes value)
{
    command->words[command->word_count++] = keyword;
    command->words[command->word_count++] = value;
}

static emb_bytes spell(write_command *command, int64_t value)
{
    char *digits = command->numbers[command->number_count++];
    return (emb_bytes){digits, emb_integer_format(value, digits)};
}

static emb_status add_real(write_command *command, emb_bytes keyword, const char *what,
                           double value)
{
    if (!isfinite(value))
        return emb_fail(&command->table->client->error, EMB_ERR, "expected a finite %s, got %f",
                        what, value);
    char *digits = command->numbers[command->number_count++];
    add_option(command, keyword, (emb_bytes){digits, emb_real_format(value, digits)});
    return EMB_OK;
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

emb_status emb_pending_mark(emb_pending *pending, emb_bytes *words, size_t *count, char *digits)
{
    if (pending->client->link.options.no_resend)
        return EMB_OK;
    if (pending->sequence == 0 && name_writer(pending) != EMB_OK) {
        emb_pending_release(pending);
        return pending->client->error.code;
    }
    words[(*count)++] = EMB_WORD("ONCE");
    words[(*count)++] = (emb_bytes){pending->writer, sizeof pending->writer};
    words[(*count)++] = (emb_bytes){digits, emb_integer_format(++pending->sequence, digits)};
    pending->request.repeatable = true;
    pending->request.began_us = emb_clock_us();
    return EMB_OK;
}

static emb_status store_result(emb_pending *pending)
{
    if (pending->task.deleted)
        *pending->task.deleted = (size_t)pending->request.reply->integer;
    if (pending->task.step)
        *pending->task.step = pending->request.reply->integer;
    return EMB_OK;
}

/* With `later` NULL it waits for the result. */
static emb_status submit(write_command *command, emb_pending **later)
{
    emb_client *client = command->table->client;
    emb_pending *pending;
    EMB_TRY(emb_pending_take(client, &pending));
    pending->task = (struct emb_task){.table = command->table,
                                      .effect = EMB_EFFECT_WRITES,
                                      .finish = store_result,
                                      .deleted = command->deleted,
                                      .step = command->step};
    EMB_TRY(emb_pending_mark(pending, command->words, &command->word_count,
                             command->numbers[command->number_count++]));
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

emb_status emb_submit_mset_state(emb_table_handle *table, const int64_t *ids, size_t count,
                                 const void *rows, emb_dtype dtype, const void *state,
                                 emb_pending **pending)
{
    write_command command = on_ids(EMB_WORD("EMB.MSET"), table, ids, count);
    EMB_TRY(add_rows(&command, count, rows, dtype));
    if (state)
        add_option(&command, EMB_WORD("STATE"),
                   (emb_bytes){state, count * emb_handle_state_bytes(table)});
    return submit(&command, pending);
}

emb_status emb_submit_mset(emb_table_handle *table, const int64_t *ids, size_t count,
                           const void *rows, emb_dtype dtype, emb_pending **pending)
{
    return emb_submit_mset_state(table, ids, count, rows, dtype, NULL, pending);
}

emb_status emb_submit_merge(emb_table_handle *table, const int64_t *ids, size_t count,
                            const void *rows, emb_dtype dtype, double scale, emb_pending **pending)
{
    write_command command = on_ids(EMB_WORD("EMB.MERGE"), table, ids, count);
    EMB_TRY(add_rows(&command, count, rows, dtype));
    if (scale != 1)
        EMB_TRY(add_real(&command, EMB_WORD("SCALE"), "scale", scale));
    return submit(&command, pending);
}

static emb_status add_push_options(write_command *command, size_t count,
                                   const emb_push_options *options)
{
    if (options->pooling) {
        emb_bags bags;
        EMB_TRY(emb_handle_bags(command->table, options->pooling, count, &bags));
        add_option(command, EMB_WORD("POOL"), emb_bytes_of(emb_pool_mode_name(bags.mode)));
        command->word_count += emb_bags_words(&bags, command->words + command->word_count);
    }
    if (options->scale)
        EMB_TRY(add_real(command, EMB_WORD("SCALE"), "scale", *options->scale));
    if (options->lr)
        EMB_TRY(add_real(command, EMB_WORD("LR"), "learning rate", *options->lr));
    if (options->step)
        add_option(command, EMB_WORD("STEP"), spell(command, options->step));
    return EMB_OK;
}

emb_status emb_submit_push(emb_table_handle *table, const int64_t *ids, size_t count,
                           const void *gradients, emb_dtype dtype, const emb_push_options *options,
                           int64_t *step, emb_pending **pending)
{
    write_command command = on_ids(EMB_WORD("EMB.PUSH"), table, ids, count);
    size_t rows = options && options->pooling ? options->pooling->bag_count : count;
    EMB_TRY(add_rows(&command, rows, gradients, dtype));
    if (options)
        EMB_TRY(add_push_options(&command, count, options));
    command.step = step;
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

emb_status emb_mset_state(emb_table_handle *table, const int64_t *ids, size_t count,
                          const void *rows, emb_dtype dtype, const void *state)
{
    return emb_submit_mset_state(table, ids, count, rows, dtype, state, NULL);
}

emb_status emb_push(emb_table_handle *table, const int64_t *ids, size_t count,
                    const void *gradients, emb_dtype dtype, const emb_push_options *options,
                    int64_t *step)
{
    return emb_submit_push(table, ids, count, gradients, dtype, options, step, NULL);
}

emb_status emb_del(emb_table_handle *table, const int64_t *ids, size_t count, size_t *deleted)
{
    return emb_submit_del(table, ids, count, deleted, NULL);
}
