#include "cli/bench_ids.h"

#include <math.h>

#include "tensor/random.h"

enum { STRIDE_BITS = 20 };

emb_status emb_id_pattern_parse(const char *name, emb_id_pattern *pattern, emb_error *error)
{
    static const char *const names[] = {"uniform", "zipf", "sequential", "strided"};
    for (*pattern = 0; *pattern < EMB_COUNT_OF(names); ++*pattern)
        if (emb_bytes_is(emb_bytes_of(name), names[*pattern]))
            return EMB_OK;
    return emb_fail(error, EMB_ERR, "expected uniform, zipf, sequential or strided, got %s",
                    EMB_QUOTE(emb_bytes_of(name)));
}

int64_t emb_id_of_row(emb_id_pattern pattern, uint64_t row_number)
{
    if (pattern == EMB_IDS_SEQUENTIAL)
        return (int64_t)row_number;
    if (pattern == EMB_IDS_STRIDED)
        return (int64_t)(row_number << STRIDE_BITS);
    return (int64_t)emb_random_at(0, row_number);
}

uint64_t emb_pick_row(emb_row_picker *picker)
{
    uint64_t index = picker->picked++;
    if (picker->pattern == EMB_IDS_SEQUENTIAL || picker->pattern == EMB_IDS_STRIDED)
        return (picker->seed % picker->rows + index) % picker->rows;
    uint64_t bits = emb_random_at(picker->seed, index);
    if (picker->pattern == EMB_IDS_UNIFORM)
        return (uint64_t)((unsigned __int128)bits * picker->rows >> 64);
    double place = pow((double)picker->rows + 1, (double)bits * 0x1p-64) - 1;
    return EMB_MIN((uint64_t)place, picker->rows - 1);
}
