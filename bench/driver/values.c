#include "values.h"

#include <inttypes.h>
#include <math.h>

#include "cli/bench_latency.h"
#include "tensor/convert.h"
#include "tensor/literal.h"
#include "tensor/random.h"

/* Few enough that making rows pushes little else out of the cache. */
enum { RUN_STARTS = 16384 };

static float pool[RUN_STARTS + BENCH_MAX_DIM];

static float fraction_of(uint64_t number)
{
    return (float)(emb_random_at(0, number) >> 40) * 0x1p-24f;
}

/* Two of these, and 1, fit in any integer dtype. */
static float whole_of(uint64_t number)
{
    return floorf(60 * fraction_of(number));
}

void bench_values_init(const bench_job *job)
{
    for (size_t i = 0; i < EMB_COUNT_OF(pool); i++) {
        if (emb_dtypes[job->dtype].is_float)
            pool[i] = fraction_of(i) - 1;
        else
            pool[i] = job->dtype == EMB_BOOL ? roundf(fraction_of(i)) : whole_of(i);
    }
}

uint64_t bench_random(void)
{
    static _Thread_local uint64_t calls;
    return emb_random_at((uint64_t)emb_clock_ns(), calls++);
}

size_t bench_format_bytes(bench_format format)
{
    return format.text ? emb_vector_text_bytes(format.dtype, format.dim) + 1
                       : emb_row_bytes(format.dtype, format.dim);
}

static void convert_packed(bench_format from, const void *rows, size_t count, emb_dtype to,
                           void *out)
{
    emb_error error;
    emb_matrix matrix = {rows, from.dtype, count, from.dim};
    if (from.dtype == to)
        memcpy(out, rows, count * emb_row_bytes(to, from.dim));
    else if (emb_matrix_convert(matrix, to, EMB_FRACTIONS_REFUSED, out, &error) != EMB_OK)
        errx(1, "%s", error.message);
}

static void parse(bench_format format, const char *text, void *out)
{
    emb_error error;
    if (emb_vector_parse(emb_bytes_of(text), format.dtype, format.dim, out, &error) != EMB_OK)
        errx(1, "%s", error.message);
}

/* Only a row that keeps its dtype may be wider than BENCH_MAX_DIM. */
static void convert_text(bench_format from, const void *row, bench_format to, char *out)
{
    double parsed[BENCH_MAX_DIM], converted[BENCH_MAX_DIM];
    if (from.text) {
        void *packed = from.dtype == to.dtype && !to.text ? (void *)out : parsed;
        parse(from, row, packed);
        row = packed;
    }
    if (from.dtype != to.dtype) {
        convert_packed(from, row, 1, to.dtype, to.text ? (void *)converted : out);
        row = converted;
    }
    if (to.text)
        out[emb_vector_format(row, to.dtype, to.dim, out)] = '\0';
}

void bench_convert(bench_format from, const void *rows, size_t count, bench_format to, void *out)
{
    if (!from.text && !to.text) {
        convert_packed(from, rows, count, to.dtype, out);
        return;
    }
    size_t from_bytes = bench_format_bytes(from), to_bytes = bench_format_bytes(to);
    for (size_t i = 0; i < count; i++)
        convert_text(from, (const char *)rows + i * from_bytes, to, (char *)out + i * to_bytes);
}

float *bench_decode(const bench_job *job, bench_batch batch)
{
    float *values = bench_allocate(batch.count * job->dim * sizeof *values);
    bench_convert(job->wire, batch.rows, batch.count, bench_floats(job->dim), values);
    return values;
}

static const float *run_of(int64_t id)
{
    return pool + emb_random_at(0, (uint64_t)id) % RUN_STARTS;
}

void bench_make_rows(const bench_job *job, bench_batch batch, uint64_t version)
{
    const size_t dim = job->dim;
    bool is_direct = bench_same_format(job->wire, bench_floats(dim));
    float values[BENCH_MAX_DIM];
    for (size_t i = 0; i < batch.count; i++) {
        const float *run = run_of(batch.ids[i]);
        void *out = batch.rows + i * job->row_bytes;
        float *row = is_direct ? out : values;
        uint64_t key = (uint64_t)batch.ids[i] ^ version;
        float offset = emb_dtypes[job->dtype].is_float ? fraction_of(key)
                       : job->dtype == EMB_BOOL        ? 0
                                                       : whole_of(key);
        for (size_t column = 0; column < dim; column++)
            row[column] = run[column] + offset;
        if (!is_direct)
            bench_convert(bench_floats(dim), row, 1, job->wire, out);
    }
}

void bench_make_constant(const bench_job *job, bench_batch batch, float value)
{
    float values[BENCH_MAX_DIM];
    for (size_t column = 0; column < job->dim; column++)
        values[column] = value;
    bench_convert(bench_floats(job->dim), values, 1, job->wire, batch.rows);
    for (size_t i = 1; i < batch.count; i++)
        memcpy(batch.rows + i * job->row_bytes, batch.rows, job->row_bytes);
}

float bench_tolerance(const bench_job *job, float size)
{
    const emb_dtype_info *dtype = &emb_dtypes[job->dtype];
    int bits = job->dtype == EMB_Q8 ? 8 : EMB_MIN(dtype->fraction_bits, 17);
    return dtype->is_float ? (1 + fabsf(size)) / (float)(1 << bits) : 0;
}

void bench_verify_rows(const bench_job *job, bench_batch batch)
{
    const size_t dim = job->dim;
    float row[BENCH_MAX_DIM];
    for (size_t i = 0; i < batch.count; i++) {
        const float *run = run_of(batch.ids[i]);
        bench_convert(job->wire, batch.rows + i * job->row_bytes, 1, bench_floats(dim), row);
        float offset = row[0] - run[0];
        float tolerance = 2 * bench_tolerance(job, offset);
        int wrong = 0;
        for (size_t column = 0; column < dim; column++)
            wrong |= !(fabsf(row[column] - run[column] - offset) <= tolerance);
        if (wrong)
            errx(1, "wrong row for id %" PRId64 "; was the table filled with these rows and dim?",
                 batch.ids[i]);
    }
}
