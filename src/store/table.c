/* A table's birth, its memory and its death. */
#include "store/table.h"

#include <stdio.h>
#include <sys/random.h>

/* Keeps track of a descriptor, which outlives its tables. */
typedef struct emb_spare {
    emb_descriptor *descriptor;
    struct emb_spare *next;
} spare;

emb_status emb_table_take_shared(emb_table *table, size_t bytes, uint64_t *offset, emb_error *error)
{
    void *memory = emb_memory_take(&table->store->config.shared, bytes, error);
    if (!memory)
        return EMB_OOM;
    emb_table_count(table, EMB_COUNT_BYTES, bytes);
    __atomic_store_n(offset, (uintptr_t)memory - table->lens.region.base, __ATOMIC_RELAXED);
    return EMB_OK;
}

void emb_table_give_shared(emb_table *table, uint64_t offset, size_t bytes)
{
    if (!offset)
        return;
    emb_memory_give(&table->store->config.shared, emb_region_at(table->lens.region, offset), bytes);
    emb_table_count(table, EMB_COUNT_BYTES, -bytes);
}

void *emb_table_take_heap(emb_table *table, size_t bytes, emb_error *error)
{
    void *memory = emb_memory_take(&table->store->config.heap, bytes, error);
    emb_table_count(table, EMB_COUNT_BYTES, memory ? bytes : 0);
    return memory;
}

void emb_table_give_heap(emb_table *table, void *memory, size_t bytes)
{
    emb_memory_give(&table->store->config.heap, memory, bytes);
    emb_table_count(table, EMB_COUNT_BYTES, memory ? -bytes : 0);
}

static void publish(emb_table *table, uint64_t binding)
{
    emb_descriptor *descriptor = table->descriptor;
    uint64_t generation = atomic_load_explicit(&descriptor->generation, memory_order_relaxed);
    atomic_store_explicit(&descriptor->generation, generation + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    if (binding != descriptor->binding)
        descriptor->binding = binding;
    descriptor->shape = table->lens.shape;
    atomic_store_explicit(&descriptor->generation, generation + 2, memory_order_release);
    /* What the writer does next, such as freeing, must not be seen before this. */
    atomic_thread_fence(memory_order_release);
}

void emb_table_show(emb_table *table)
{
    publish(table, table->descriptor->binding);
}

void emb_table_unbind(emb_table *table)
{
    publish(table, table->descriptor->binding + 1);
}

static spare *take_spare(emb_store *store, emb_error *error)
{
    pthread_mutex_lock(&store->spares_lock);
    spare *taken = store->spares;
    if (taken)
        store->spares = taken->next;
    pthread_mutex_unlock(&store->spares_lock);
    if (taken || !(taken = emb_memory_take(&store->config.heap, sizeof *taken, error)))
        return taken;
    taken->descriptor = emb_memory_take(&store->config.shared, sizeof(emb_descriptor), error);
    if (taken->descriptor)
        return taken;
    emb_memory_give(&store->config.heap, taken, sizeof *taken);
    return NULL;
}

static void give_spare(emb_store *store, spare *given)
{
    pthread_mutex_lock(&store->spares_lock);
    given->next = store->spares;
    store->spares = given;
    pthread_mutex_unlock(&store->spares_lock);
}

void emb_spares_free(emb_store *store)
{
    while (store->spares) {
        spare *first = store->spares;
        store->spares = first->next;
        emb_memory_give(&store->config.shared, first->descriptor, sizeof(emb_descriptor));
        emb_memory_give(&store->config.heap, first, sizeof *first);
    }
}

static void add_column(emb_table *table, const char *name, emb_dtype dtype, size_t dim)
{
    size_t offset_bytes = table->column_count ? emb_piece_row_bytes(table, table->column_count) : 0;
    size_t bytes = emb_row_bytes(dtype, EMB_MAX(dim, 1));
    emb_tensor tensor = {.name = name, .dtype = dtype, .dim = dim};
    if (dtype == EMB_Q8)
        tensor = (emb_tensor){.name = name, .dtype = EMB_U8, .dim = bytes};
    table->columns[table->column_count++] = (emb_column){tensor, offset_bytes, bytes};
}

static void lay_out(emb_table *table)
{
    const emb_row_recipe *recipe = &table->spec.recipe;
    size_t state_dim = emb_optimizer_state_dim(table->spec.optimizer.kind, recipe->dim);
    add_column(table, "ids", EMB_I64, 0);
    add_column(table, "values", recipe->dtype, recipe->dim);
    if (state_dim)
        add_column(table, "state", emb_dtypes[recipe->dtype].work, state_dim);
    table->lens.region = table->store->config.region;
    table->lens.shape.recipe = *recipe;
    table->lens.shape.stride_bytes =
        emb_round_up(emb_piece_row_bytes(table, table->column_count), sizeof(float));
    size_t in_row = table->column_count;
    add_column(table, "stamps", EMB_I64, 0);
    add_column(table, "writes", EMB_I64, 0);
    table->column_count = in_row;
}

size_t emb_table_saved_columns(const emb_table *table)
{
    const emb_limits *limits = &table->spec.limits;
    return table->column_count + emb_keeps_stamps(limits) + emb_keeps_writes(limits);
}

static uint64_t claim_number(emb_store *store, uint64_t number)
{
    if (!number)
        return atomic_fetch_add(&store->last_number, 1) + 1;
    uint64_t last = atomic_load(&store->last_number);
    while (last < number && !atomic_compare_exchange_weak(&store->last_number, &last, number))
        continue;
    return number;
}

emb_status emb_store_draft(emb_session *session, const emb_spec *spec, uint64_t number,
                           emb_table **table)
{
    emb_store *store = session->store;
    uint64_t hash_seed;
    if (getentropy(&hash_seed, sizeof hash_seed) != 0)
        return emb_fail(&session->error, EMB_ERR, "the kernel gave no random seed");
    spare *home = take_spare(store, &session->error);
    if (!home)
        return EMB_OOM;
    emb_table *draft = emb_memory_take(&store->config.heap, sizeof *draft, &session->error);
    if (!draft) {
        give_spare(store, home);
        return EMB_OOM;
    }
    *draft = (emb_table){.store = store,
                         .number = claim_number(store, number),
                         .descriptor = home->descriptor,
                         .spare = home,
                         .created = *spec,
                         .spec = *spec,
                         .lens.shape.hash_seed = hash_seed,
                         .pins = 1,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    lay_out(draft);
    emb_table_unbind(draft);
    emb_table_announce_limits(draft);
    emb_status status = emb_index_init(draft, &session->error);
    if (status == EMB_OK)
        *table = draft;
    else
        emb_table_release(draft);
    return status;
}

void emb_table_pin(emb_table *table)
{
    atomic_fetch_add_explicit(&table->pins, 1, memory_order_relaxed);
}

void emb_table_release(emb_table *table)
{
    if (!table || atomic_fetch_sub_explicit(&table->pins, 1, memory_order_acq_rel) != 1)
        return;
    emb_store *store = table->store;
    emb_table_unbind(table);
    emb_once_free(table);
    emb_history_free(table);
    emb_ages_shed(table, &(emb_limits){0});
    emb_admission_free(table, &table->admission);
    emb_rows_free(table);
    emb_index_free(table);
    give_spare(store, table->spare);
    pthread_mutex_destroy(&table->lock);
    emb_memory_give(&store->config.heap, table, sizeof *table);
}

const char *emb_table_source(const emb_table *table)
{
    return table->source;
}

void emb_table_set_source(emb_table *table, const char *source)
{
    (void)snprintf(table->source, sizeof table->source, "%s", source);
}
