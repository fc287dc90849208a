#define XXH_INLINE_ALL
#include <xxhash.h>

#include "store/table.h"

/* A key's top ten bits pick no set, since the ids of one partition may share them. */
enum { WAYS = EMB_ADMISSION_WAYS, COUNT_BITS = 16, SET_BITS = 19, FEWEST_SETS = 16 };

static uint64_t key_of(uint64_t counter)
{
    return counter >> COUNT_BITS;
}

static uint64_t *set_of(const emb_admission *admission, uint64_t key, unsigned choice)
{
    return admission->sets[key >> SET_BITS * choice & (admission->set_count - 1)];
}

/* Snapshots hold the keys, so this hash never changes. */
void emb_admission_keys(emb_ids ids, uint64_t *keys)
{
    for (size_t i = 0; i < ids.count; i++) {
        int64_t id = ids.at[i];
        keys[i] = key_of(XXH3_64bits(&id, sizeof id));
    }
}

static uint64_t *find(const emb_admission *admission, uint64_t key)
{
    for (unsigned choice = 0; admission->set_count && choice < 2; choice++) {
        uint64_t *set = set_of(admission, key, choice);
        for (size_t way = 0; way < WAYS; way++)
            if (key_of(set[way]) == key && set[way])
                return &set[way];
    }
    return NULL;
}

uint32_t emb_admission_count(const emb_table *table, const uint64_t *keys, size_t i, size_t count)
{
    enum { AHEAD = 32 };
    const emb_admission *admission = &table->admission;
    for (unsigned choice = 0; admission->set_count && i + AHEAD < count && choice < 2; choice++)
        __builtin_prefetch(set_of(admission, keys[i + AHEAD], choice));
    const uint64_t *counter = find(admission, keys[i]);
    return counter ? (uint16_t)*counter : 0;
}

static size_t free_ways(const uint64_t *set)
{
    size_t count = 0;
    for (size_t way = 0; way < WAYS; way++)
        count += !set[way];
    return count;
}

/* A free counter in the emptier set. Failing that, any: to spare high counts would let ids that
 * never come back fill the table. */
static uint64_t *claim(const emb_admission *admission, uint64_t key)
{
    uint64_t *first = set_of(admission, key, 0);
    uint64_t *second = set_of(admission, key, 1);
    uint64_t *set = free_ways(second) > free_ways(first) ? second : first;
    for (size_t way = 0; way < WAYS; way++)
        if (!set[way])
            return &set[way];
    return &set[(key >> SET_BITS) % WAYS];
}

void emb_admission_set(emb_table *table, uint64_t key, uint32_t count)
{
    emb_admission *admission = &table->admission;
    uint64_t *counter = find(admission, key);
    if (!counter && (!count || !admission->set_count))
        return;
    if (!counter)
        counter = claim(admission, key);
    admission->used = admission->used + (count != 0) - (*counter != 0);
    *counter = count ? key << COUNT_BITS | count : 0;
}

static emb_status allocate(emb_table *table, size_t set_count, emb_admission *made,
                           emb_error *error)
{
    made->sets = emb_table_take_heap(table, set_count * sizeof *made->sets, error);
    made->set_count = made->sets ? set_count : 0;
    return made->sets ? EMB_OK : EMB_OOM;
}

/* While half the counters are free, an id as good as never finds both its sets full. */
static size_t sets_for(size_t counters)
{
    size_t set_count = FEWEST_SETS;
    while (set_count < EMB_MOST_ADMISSION_SETS && set_count * WAYS < 2 * counters)
        set_count *= 2;
    return set_count;
}

emb_status emb_admission_grow(emb_table *table, size_t extra, emb_admission *grown,
                              emb_error *error)
{
    const emb_admission *old = &table->admission;
    size_t set_count = EMB_MAX(old->set_count, sets_for(old->used + extra));
    if (set_count == old->set_count || !extra)
        return EMB_OK;
    EMB_TRY(allocate(table, set_count, grown, error));
    grown->used = old->used;
    /* Each set splits, so every counter can keep its way. */
    for (size_t set = 0; set < old->set_count; set++)
        for (size_t way = 0; way < WAYS; way++) {
            uint64_t counter = old->sets[set][way];
            unsigned choice = set_of(old, key_of(counter), 0) != old->sets[set];
            if (counter)
                set_of(grown, key_of(counter), choice)[way] = counter;
        }
    return EMB_OK;
}

void emb_admission_adopt(emb_table *table, emb_admission *grown)
{
    if (!grown->sets)
        return;
    emb_admission_free(table, &table->admission);
    table->admission = *grown;
    *grown = (emb_admission){0};
}

emb_status emb_admission_arrange(const uint64_t *counters, size_t count, emb_scratch *memory,
                                 emb_tensor *saved, emb_error *error)
{
    emb_admission made = {.set_count = sets_for(count)};
    if (!(made.sets = emb_scratch_take(memory, made.set_count, sizeof *made.sets, error)))
        return EMB_OOM;
    memset(made.sets, 0, made.set_count * sizeof *made.sets);
    for (size_t i = 0; i < count; i++)
        *claim(&made, key_of(counters[i])) = counters[i];
    *saved = (emb_tensor){"admission", EMB_I64, made.set_count, WAYS, made.sets};
    return EMB_OK;
}

emb_status emb_admission_restore(emb_table *table, const emb_tensor *saved, emb_error *error)
{
    emb_admission *admission = &table->admission;
    if (!table->spec.limits.admit || admission->sets || saved->count > EMB_MOST_ADMISSION_SETS ||
        __builtin_popcountll(saved->count) != 1)
        return emb_fail(error, EMB_ERR, "%zu sets of counters do not fit the table's ADMIT",
                        saved->count);
    EMB_TRY(allocate(table, saved->count, admission, error));
    memcpy(admission->sets, saved->data, saved->count * sizeof *admission->sets);
    for (size_t set = 0; set < saved->count; set++)
        admission->used += WAYS - free_ways(admission->sets[set]);
    return EMB_OK;
}

void emb_admission_free(emb_table *table, emb_admission *admission)
{
    emb_table_give_heap(table, admission->sets, admission->set_count * sizeof *admission->sets);
    *admission = (emb_admission){0};
}
