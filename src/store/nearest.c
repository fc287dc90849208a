#include "store/nearest.h"

#include "store/table.h"
#include "tensor/compute.h"
#include "tensor/convert.h"
#include "tensor/scalar.h"

enum {
    /* A piece stays in the cache, and takes some tens of microseconds. */
    PIECE_BYTES = 256 * 1024,
    PIECE_PRODUCTS = 1 << 20,
    /* Scores are passed over a group at a time. A piece's groups are the bits of a uint32_t. */
    GROUP_ROWS = 64,
    PIECE_ROWS = 32 * GROUP_ROWS,
    LONG_PRODUCTS = 1 << 21
};

/* Outside these, squares may have lost digits or overflowed. */
#define LEAST_SAFE_SQUARES 1e-30
#define MOST_SAFE_SQUARES 1e30

typedef struct scan {
    emb_session *session;
    emb_table *table;
    emb_search *search;
    emb_dtype dtype, work;
    size_t dim;
    const char *queries; /* of length 1, for the cosine */
    size_t most_rows;

    /* The piece at hand: slots that lie one after another, and a bit for each that has a row. */
    emb_strided rows;
    size_t count;
    uint64_t live[PIECE_ROWS / 64 + 1];
    size_t first_bit;
    uint32_t *contenders; /* for each query, the groups with a score that it may keep */
    int64_t *ids;         /* of those groups only */
    char *scores;         /* `most_rows` for each query */
    char *norms;
    char *plain; /* room for one row in the work dtype */
} scan;

static size_t work_bytes(const scan *self, size_t count)
{
    return emb_row_bytes(self->work, count);
}

/* In long double, where no square of a stored value overflows or vanishes. */
static long double careful_fold(const scan *self, emb_fold fold, const void *x, const void *y)
{
    long double sum = 0;
    for (size_t i = 0; i < self->dim; i++) {
        long double one = emb_real_load(self->work, x, i);
        long double other = emb_real_load(self->work, y, i);
        sum += fold == EMB_FOLD_DOT ? one * other : (one - other) * (one - other);
    }
    return sum;
}

static void rescore(const scan *self, size_t row, size_t query)
{
    const void *values = (const char *)self->rows.first + row * self->rows.stride_bytes;
    const char *other = self->queries + work_bytes(self, query * self->dim);
    emb_error torn; /* only a row that is scored again anyway can fail */
    (void)emb_matrix_convert((emb_matrix){values, self->dtype, 1, self->dim}, self->work,
                             EMB_FRACTIONS_ROUNDED, self->plain, &torn);
    emb_metric metric = self->search->metric;
    long double score = careful_fold(
        self, metric == EMB_METRIC_L2 ? EMB_FOLD_DISTANCE : EMB_FOLD_DOT, self->plain, other);
    if (metric == EMB_METRIC_COSINE && score != 0)
        score /= sqrtl(careful_fold(self, EMB_FOLD_DOT, self->plain, self->plain));
    long double largest = emb_dtypes[self->work].largest;
    emb_real_store(self->work, self->scores, query * self->most_rows + row,
                   (double)EMB_MAX(EMB_MIN(score, largest), -largest));
}

static inline void spoil_unsafe(emb_dtype work, void *all_squares, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        double squares = emb_real_load(work, all_squares, row);
        if (!(squares > LEAST_SAFE_SQUARES && squares < MOST_SAFE_SQUARES))
            emb_real_store(work, all_squares, row, NAN);
    }
}

static void divide_by_norms(const scan *self)
{
    emb_compute_fold(EMB_FOLD_SQUARES, self->dtype)(self->rows, self->rows, self->count, self->dim,
                                                    self->norms);
    /* A constant dtype makes a tight loop. */
    if (self->work == EMB_F32)
        spoil_unsafe(EMB_F32, self->norms, self->count);
    else
        spoil_unsafe(EMB_F64, self->norms, self->count);
    (void)emb_compute_map(EMB_MAP_SQRT, self->work, self->norms, self->norms, self->count,
                          self->norms);
    for (size_t query = 0; query < self->search->query_count; query++) {
        char *scores = self->scores + work_bytes(self, query * self->most_rows);
        (void)emb_compute_map(EMB_MAP_DIVIDE, self->work, scores, self->norms, self->count, scores);
    }
}

/* Replaces the scores that overflowed, and makes the greater of any two the better. */
static void mend_scores(const scan *self, size_t query)
{
    char *scores = self->scores + work_bytes(self, query * self->most_rows);
    emb_error which;
    if (emb_matrix_check((emb_matrix){scores, self->work, 1, self->count}, &which) != EMB_OK)
        for (size_t row = 0; row < self->count; row++)
            if (!isfinite(emb_real_load(self->work, scores, row)))
                rescore(self, row, query);
    if (self->search->metric == EMB_METRIC_L2)
        (void)emb_compute_map(EMB_MAP_NEGATE, self->work, scores, scores, self->count, scores);
}

/* After the first few, most groups have no score as good as the worst that is kept. */
static uint32_t find_contenders(const scan *self, size_t query)
{
    emb_fold_kernel *most = emb_compute_fold(EMB_FOLD_MAX, self->work);
    const emb_strided groups = {self->scores + work_bytes(self, query * self->most_rows),
                                work_bytes(self, GROUP_ROWS)};
    const size_t whole = self->count / GROUP_ROWS;
    double best[PIECE_ROWS / GROUP_ROWS];
    most(groups, groups, whole, GROUP_ROWS, best);
    const emb_strided rest = emb_strided_from(groups, whole);
    most(rest, rest, self->count % GROUP_ROWS > 0, self->count % GROUP_ROWS,
         (char *)best + work_bytes(self, whole));
    const double worst = self->search->neighbours[query * self->search->room].score;
    uint32_t found = 0;
    for (size_t group = 0; group * GROUP_ROWS < self->count; group++)
        found |= (uint32_t)(emb_real_load(self->work, best, group) >= worst) << group;
    return found;
}

/* Takes the first of `groups`, and gives its rows. */
static bool take_group(const scan *self, uint32_t *groups, size_t *first, size_t *end)
{
    if (!*groups)
        return false;
    *first = (size_t)__builtin_ctz(*groups) * GROUP_ROWS;
    *end = EMB_MIN(*first + GROUP_ROWS, self->count);
    *groups &= *groups - 1;
    return true;
}

/* Reads all that is needed of the piece's rows. */
static void score_piece(scan *self)
{
    const emb_search *search = self->search;
    emb_fold_kernel *fold = emb_compute_fold(
        search->metric == EMB_METRIC_L2 ? EMB_FOLD_DISTANCE : EMB_FOLD_DOT, self->dtype);
    for (size_t query = 0; query < search->query_count; query++)
        fold(self->rows, (emb_strided){self->queries + work_bytes(self, query * self->dim), 0},
             self->count, self->dim, self->scores + work_bytes(self, query * self->most_rows));
    if (search->metric == EMB_METRIC_COSINE)
        divide_by_norms(self);
    uint32_t groups = 0;
    for (size_t query = 0; query < search->query_count; query++) {
        mend_scores(self, query);
        groups |= self->contenders[query] = find_contenders(self, query);
    }
    const char *row = (const char *)self->rows.first - sizeof(int64_t);
    for (size_t i, end; take_group(self, &groups, &i, &end);)
        for (; i < end; i++)
            self->ids[i] = emb_row_id(row + i * self->rows.stride_bytes);
}

/* Under the lock. Takes the slots from the first live one on, up to `end` or the end of its slab,
 * notes which are live, and returns where the next piece begins. */
static uint64_t find_piece(scan *self, uint64_t first, uint64_t end)
{
    const emb_lens *lens = &self->table->lens;
    const emb_rows *rows = &self->table->rows;
    first = emb_bit_next(rows->live, first, rows->high_water);
    self->count = 0;
    if (first >= EMB_MIN(end, rows->high_water))
        return end;
    size_t in_slab = lens->shape.slab_rows - first % lens->shape.slab_rows;
    self->count =
        EMB_MIN(EMB_MIN(self->most_rows, in_slab), EMB_MIN(end, rows->high_water) - first);
    self->rows =
        (emb_strided){emb_row_values(emb_row_at(lens, (uint32_t)first)), lens->shape.stride_bytes};
    self->first_bit = first % 64;
    memcpy(self->live, rows->live + first / 64,
           emb_bit_words(self->first_bit + self->count) * sizeof *self->live);
    return first + self->count;
}

/* Under the lock. It moves when rows are written, and when they change place. */
static uint64_t changes_of(const emb_table *table)
{
    return table->rows.write_count + table->descriptor->generation;
}

/* Scores the next piece without the lock, and again under it if anything was written meanwhile. So
 * searches run side by side, and writers get their turn between any two pieces. */
static uint64_t read_piece(scan *self, uint64_t first, uint64_t end)
{
    emb_table *table = self->table;
    emb_table_lock(self->session, table);
    uint64_t writes = changes_of(table);
    uint64_t next = find_piece(self, first, end);
    emb_table_unlock(table);
    if (self->count > 0)
        score_piece(self);

    emb_table_lock(self->session, table);
    if (changes_of(table) != writes) {
        next = find_piece(self, first, end);
        if (self->count > 0)
            score_piece(self);
    }
    emb_table_unlock(table);
    return next;
}

/* While the scan lasts, each query's neighbours are a heap with the worst on top. */
static bool is_worse(emb_neighbour one, emb_neighbour other)
{
    return one.score < other.score || (one.score == other.score && one.id > other.id);
}

static void replace_worst(emb_neighbour *heap, size_t count, emb_neighbour better)
{
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], better))
            break;
        heap[at] = heap[child];
    }
    heap[at] = better;
}

static bool is_candidate(const scan *self, size_t row)
{
    const int64_t *excluded = self->search->excluded;
    return emb_bit_is_set(self->live, self->first_bit + row) &&
           !(excluded && self->ids[row] == *excluded);
}

static void keep_best(const scan *self, size_t query)
{
    const emb_search *search = self->search;
    const void *scores = self->scores + work_bytes(self, query * self->most_rows);
    emb_neighbour *heap = search->neighbours + query * search->room;
    uint32_t groups = self->contenders[query];
    for (size_t row, end; take_group(self, &groups, &row, &end);) {
        for (; row < end; row++) {
            emb_neighbour next = {self->ids[row], emb_real_load(self->work, scores, row)};
            if (next.score >= heap->score && is_worse(*heap, next) && is_candidate(self, row))
                replace_worst(heap, search->room, next);
        }
    }
}

static void sort_best(emb_search *search, size_t query)
{
    emb_neighbour *heap = search->neighbours + query * search->room;
    search->found = 0;
    for (size_t count = search->room; count-- > 0;) {
        emb_neighbour worst = *heap;
        replace_worst(heap, count, heap[count]);
        search->found += isfinite(worst.score) != 0;
        heap[count] =
            (emb_neighbour){worst.id, search->metric == EMB_METRIC_L2 ? -worst.score : worst.score};
    }
}

static emb_status normalize_queries(scan *self)
{
    size_t bytes = work_bytes(self, self->dim);
    char *units = emb_scratch_take(&self->session->scratch, self->search->query_count, bytes,
                                   &self->session->error);
    if (!units)
        return EMB_OOM;
    for (size_t query = 0; query < self->search->query_count; query++) {
        const char *given = self->queries + query * bytes;
        long double norm = sqrtl(careful_fold(self, EMB_FOLD_DOT, given, given));
        for (size_t i = 0; i < self->dim; i++)
            emb_real_store(self->work, units + query * bytes, i,
                           norm ? (double)(emb_real_load(self->work, given, i) / norm) : 0);
    }
    self->queries = units;
    return EMB_OK;
}

static emb_status prepare(scan *self, uint64_t slots)
{
    emb_search *search = self->search;
    emb_scratch *scratch = &self->session->scratch;
    emb_error *error = &self->session->error;
    const size_t queries = search->query_count;
    search->room = EMB_MIN(search->k, slots);
    if (queries > EMB_MAX_QUERIES || queries * search->room > EMB_MAX_NEIGHBOURS)
        return emb_fail(
            error, EMB_ERR,
            "expected at most %d queries and %d neighbours in all, got %zu queries for %zu each",
            EMB_MAX_QUERIES, EMB_MAX_NEIGHBOURS, queries, search->room);
    if ((slots * (self->dim + 16) + search->room * 512 + self->dim * 16) * queries > LONG_PRODUCTS)
        emb_session_will_block(self->session);
    size_t rows = EMB_MIN(PIECE_BYTES / emb_row_bytes(self->dtype, self->dim),
                          PIECE_PRODUCTS / (queries * (self->dim + 16)));
    self->most_rows = EMB_MAX(EMB_MIN(rows, PIECE_ROWS), 1);
    if (!(search->neighbours =
              emb_scratch_take(scratch, queries * search->room, sizeof(emb_neighbour), error)) ||
        !(self->contenders = emb_scratch_take(scratch, queries, sizeof(uint32_t), error)) ||
        !(self->ids = emb_scratch_take(scratch, self->most_rows, sizeof(int64_t), error)) ||
        !(self->scores =
              emb_scratch_take(scratch, queries, work_bytes(self, self->most_rows), error)) ||
        !(self->norms = emb_scratch_take(scratch, 1, work_bytes(self, self->most_rows), error)) ||
        !(self->plain = emb_scratch_take(scratch, 1, work_bytes(self, self->dim), error)))
        return EMB_OOM;
    for (size_t i = 0; i < queries * search->room; i++)
        search->neighbours[i] = (emb_neighbour){0, -INFINITY};
    return search->metric == EMB_METRIC_COSINE ? normalize_queries(self) : EMB_OK;
}

emb_status emb_table_nearest(emb_session *session, emb_table *table, emb_search *search)
{
    const emb_row_recipe *recipe = &table->created.recipe;
    scan self = {.session = session,
                 .table = table,
                 .search = search,
                 .dtype = recipe->dtype,
                 .work = emb_dtypes[recipe->dtype].work,
                 .dim = recipe->dim,
                 .queries = search->queries};
    search->found = 0;
    if (search->query_count == 0)
        return EMB_OK;
    /* Rows in slots that are first used later did not exist throughout. */
    emb_table_lock(session, table);
    const uint64_t end = table->rows.high_water;
    emb_table_unlock(table);
    EMB_TRY(prepare(&self, end));
    for (uint64_t next = 0; next < end && search->room > 0;) {
        next = read_piece(&self, next, end);
        for (size_t query = 0; self.count > 0 && query < search->query_count; query++)
            keep_best(&self, query);
    }
    for (size_t query = 0; query < search->query_count; query++)
        sort_best(search, query);
    return EMB_OK;
}
