/* embstore through plain hiredis: the BLOB forms, or with --text those that redis-cli sends. */
#include "link.h"
#include "names.h"
#include "tensor/literal.h"

typedef struct plain {
    const bench_job *job;
    bench_link *link;
    bench_name *tables;
    const int64_t *offsets;
    char *list; /* room for a request's ids as text */
    char cursor[96];
    bool is_prepared;
    /* Of the call under way. */
    bench_command command;
    bench_batch batch;
    size_t values; /* of its replies, so far */
    size_t result;
} plain;

static const char *const command_names[] = {
    "EMB.GET",  "EMB.PEEK", "EMB.EXISTS",  "EMB.MSET", "EMB.MERGE", "EMB.DEL", "EMB.POOL",
    "EMB.PUSH", "EMB.SCAN", "EMB.CHANGES", "EMB.TOPK", "EMB.EVAL",  "EMB.RUN", "EMB.TRAIN"};

static void *open_plain(const bench_job *job)
{
    plain *self = bench_allocate(sizeof *self);
    *self = (plain){
        .job = job,
        .link = bench_link_open(job->address),
        .tables = bench_allocate(job->tables * sizeof(bench_name)),
        .offsets = bench_bag_offsets(job),
        .list = bench_allocate(emb_vector_text_bytes(EMB_I64, job->batch)),
        .cursor = "0",
    };
    for (size_t i = 0; i < job->tables; i++)
        self->tables[i] = bench_table_name(job, i);
    return self;
}

/* Requests */

static void begin(const plain *self, const char *subject, size_t more_words)
{
    bench_link_command(self->link, 2 + more_words);
    bench_link_text(self->link, command_names[self->command]);
    bench_link_text(self->link, subject);
}

static void put_pair(const plain *self, const char *keyword, const void *data, size_t size_bytes)
{
    bench_link_text(self->link, keyword);
    bench_link_word(self->link, data, size_bytes);
}

static void put_option(const plain *self, const char *keyword, const char *value)
{
    put_pair(self, keyword, value, strlen(value));
}

static void put_list(const plain *self, bench_batch batch)
{
    size_t size_bytes = emb_vector_format(batch.ids, EMB_I64, batch.count, self->list);
    bench_link_word(self->link, self->list, size_bytes);
}

static void put_dtype(const plain *self)
{
    put_option(self, "AS", emb_dtypes[self->job->wire.dtype].name);
}

static void put_rows_command(const plain *self, const char *table, bench_batch part)
{
    const bench_job *job = self->job;
    bench_command command = self->command;
    bool writes = command == BENCH_MSET || command == BENCH_MERGE || command == BENCH_PUSH;
    /* Only the checks of an operation that computes need it. */
    bool names_dtype = job->computes && (command == BENCH_PEEK || command == BENCH_MSET);
    names_dtype |= command == BENCH_PUSH && job->dtype == EMB_F64;
    begin(self, table, (job->wire.text ? part.count << writes : 2U + writes) + 2 * names_dtype);
    for (size_t i = 0; job->wire.text && i < part.count; i++) {
        bench_link_number(self->link, part.ids[i]);
        if (writes)
            bench_link_text(self->link, part.rows + i * job->row_bytes);
    }
    if (!job->wire.text)
        put_pair(self, "BLOB", part.ids, part.count * sizeof *part.ids);
    if (!job->wire.text && writes)
        bench_link_word(self->link, part.rows, part.count * job->row_bytes);
    if (names_dtype)
        put_dtype(self);
}

static void put_pool(const plain *self, const char *table, bench_batch part)
{
    bool is_text = self->job->wire.text;
    size_t bags = bench_bag_count(part.count);
    begin(self, table, 3 + (is_text ? bags : 4));
    bench_link_text(self->link, "SUM");
    for (size_t bag = 0; is_text && bag < bags; bag++)
        put_list(self, bench_slice(self->job, part, bag * BENCH_BAG_IDS, BENCH_BAG_IDS));
    if (!is_text) {
        put_pair(self, "BLOB", part.ids, part.count * sizeof *part.ids);
        put_pair(self, "OFFSETS", self->offsets, bags * sizeof *self->offsets);
    }
    put_dtype(self);
}

static void put_page(const plain *self, const char *table, bench_batch part)
{
    bool says_blob = self->command == BENCH_SCAN && !self->job->wire.text;
    begin(self, table, 3U + says_blob);
    bench_link_text(self->link, self->cursor);
    bench_link_text(self->link, "COUNT");
    bench_link_number(self->link, (int64_t)part.count);
    if (says_blob)
        bench_link_text(self->link, "BLOB");
}

static void put_topk(const plain *self, const char *table, bench_batch part)
{
    bool is_text = self->job->wire.text;
    for (size_t i = 0; i < (is_text ? part.count : 1); i++) {
        begin(self, table, is_text ? 5 : 7);
        bench_link_number(self->link, BENCH_NEAREST);
        if (is_text) {
            put_option(self, "VECTOR", part.rows + i * self->job->row_bytes);
        } else {
            put_pair(self, "BLOB", part.rows, part.count * self->job->row_bytes);
            put_dtype(self);
        }
        put_option(self, "METRIC", "L2");
    }
}

static void put_program(plain *self, const char *table, bench_batch part)
{
    bool is_text = self->job->wire.text, gives_norms = self->command != BENCH_TRAIN;
    if (!self->is_prepared) {
        bench_link_command(self->link, 3);
        bench_link_text(self->link, "EMB.PREPARE");
        put_option(self, table, bench_program(self->job).text);
        self->is_prepared = true;
    }
    begin(self, self->command == BENCH_EVAL ? BENCH_NORMS : table,
          is_text ? 2U + 2 * gives_norms : 5U + 3 * gives_norms);
    bench_link_text(self->link, "i");
    if (is_text) {
        put_list(self, part);
    } else {
        put_option(self, "BLOB", "i64");
        put_list(self, (bench_batch){&(int64_t){(int64_t)part.count}, NULL, 1});
        bench_link_word(self->link, part.ids, part.count * sizeof *part.ids);
    }
    if (gives_norms && !is_text)
        bench_link_text(self->link, "BLOB");
    if (gives_norms)
        put_dtype(self);
}

/* Replies */

static void take_rows(void *context, emb_bytes value)
{
    plain *self = context;
    const bench_job *job = self->job;
    size_t each = self->batch.count / bench_parts(job), number = self->values++;
    size_t given = self->command == BENCH_POOL ? bench_bag_count(each) : each;
    size_t first = job->wire.text ? number / given * each + number % given : number * each;
    bench_copy_value(value, self->batch.rows + first * job->row_bytes,
                     (job->wire.text ? 1 : given) * job->row_bytes, job->wire.text);
}

static void take_count(void *context, emb_bytes value)
{
    plain *self = context;
    self->result += value.data ? 0 : value.size;
    for (size_t i = 0; value.data && i < value.size; i++)
        self->result += (size_t)value.data[i];
}

/* The cursor, the ids, the rows, and for the change feed the deleted ids. */
static void take_page(void *context, emb_bytes value)
{
    plain *self = context;
    size_t number = self->values++, row_bytes = self->job->row_bytes;
    if (number == 0) {
        bench_copy_value(value, self->cursor, sizeof self->cursor, true);
    } else if (!self->job->wire.text && number == 1) {
        self->result = EMB_MIN(value.size / sizeof(int64_t), self->batch.count);
        bench_copy_value(value, (char *)self->batch.ids, self->result * sizeof(int64_t), false);
    } else if (!self->job->wire.text && number == 2) {
        bench_copy_value(value, self->batch.rows, self->result * row_bytes, false);
    } else if (self->job->wire.text && value.data && value.data[0] == '[') {
        bench_copy_value(value, self->batch.rows + self->result++ * row_bytes, row_bytes, true);
    } else if (self->job->wire.text) {
        self->batch.ids[number - 1] = bench_value_number(value);
    }
}

static void take_nearest(void *context, emb_bytes value)
{
    plain *self = context;
    size_t each = self->job->wire.text ? 2 * BENCH_NEAREST : 2, number = self->values++;
    if (number % each == 0 && self->job->wire.text)
        self->batch.ids[number / each] = bench_value_number(value);
    else if (number % each == 0)
        memcpy(&self->batch.ids[number / each], value.data, sizeof(int64_t));
}

/* A predictor gives the output's name first. */
static void take_norms(void *context, emb_bytes value)
{
    plain *self = context;
    bool is_text = self->job->wire.text;
    if (self->command == BENCH_EVAL || self->values++)
        bench_copy_value(value, self->batch.rows,
                         self->batch.count * (is_text ? self->job->row_bytes : sizeof(float)),
                         is_text);
}

static bench_sink *const sinks[BENCH_TRAIN + 1] = {
    [BENCH_GET] = take_rows,     [BENCH_PEEK] = take_rows,    [BENCH_POOL] = take_rows,
    [BENCH_EXISTS] = take_count, [BENCH_DEL] = take_count,    [BENCH_SCAN] = take_page,
    [BENCH_CHANGES] = take_page, [BENCH_TOPK] = take_nearest, [BENCH_EVAL] = take_norms,
    [BENCH_RUN] = take_norms,
};

static size_t run(void *context, bench_command command, bench_batch batch)
{
    plain *self = context;
    self->command = command;
    self->batch = batch;
    self->values = self->result = 0;
    for (size_t number = 0; number < bench_parts(self->job); number++) {
        const char *table = self->tables[number % self->job->tables].text;
        bench_batch part = bench_part(self->job, batch, number);
        if (command == BENCH_POOL)
            put_pool(self, table, part);
        else if (sinks[command] == take_page)
            put_page(self, table, part);
        else if (command == BENCH_TOPK)
            put_topk(self, table, part);
        else if (command >= BENCH_EVAL)
            put_program(self, table, part);
        else
            put_rows_command(self, table, part);
    }
    bench_link_exchange(self->link, sinks[command], self);
    return sinks[command] == take_count || sinks[command] == take_page ? self->result : batch.count;
}

const bench_store bench_plain = {
    .name = "hiredis",
    .summary = "embstore through plain hiredis",
    .open = open_plain,
    .run = run,
};
