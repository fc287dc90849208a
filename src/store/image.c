/* Taking an image of a table. */
#include <inttypes.h>
#include <stdio.h>

#include "store/table.h"

/* The drainer holds the table's lock for a piece at a time. A writer's piece is smaller, since
 * every table being written has one. */
enum { DRAIN_PIECE_BYTES = 512 * 1024, WRITER_PIECE_BYTES = 128 * 1024 };

struct emb_image {
    emb_table *table;
    const emb_allocator *memory;
    emb_outline outline;
    struct {
        char name[EMB_MAX_NAME_BYTES + 1];
        char number[24];
        char updates[24];
        char clock_ns[24];
        char swapped_us[24];
        char options[EMB_SPEC_TEXT_BYTES];
        char created[EMB_SPEC_TEXT_BYTES];
    } texts;
    emb_receipt *receipts;
    size_t receipts_bytes;
    emb_admission admission;

    /* Under the table's lock. */
    uint64_t *owed; /* a bit for each slot below `slots` */
    uint64_t slots;
    uint64_t drained_slots;
    emb_image *older; /* of the same table */
    char *preserved_memory;
    emb_piece preserved;

    /* Under `sink_lock`, which comes after the table's. */
    pthread_mutex_t sink_lock;
    emb_piece_sink *sink;
    void *context;
    emb_error error;
};

static size_t admission_bytes(const emb_admission *admission)
{
    return admission->set_count * sizeof *admission->sets;
}

static size_t row_bytes(const emb_image *image)
{
    return emb_piece_row_bytes(image->table, image->outline.column_count);
}

static size_t rows_within(const emb_image *image, size_t bytes)
{
    return EMB_MAX(EMB_MIN(bytes / row_bytes(image), image->slots), 1);
}

static size_t owed_bytes(const emb_image *image)
{
    return (emb_bit_words(image->slots) + 1) * sizeof(uint64_t);
}

static emb_status deliver(emb_image *image, emb_piece *piece)
{
    pthread_mutex_lock(&image->sink_lock);
    if (piece->count && image->error.code == EMB_OK)
        image->error.code = image->sink(image->context, piece, &image->error);
    emb_status status = image->error.code;
    pthread_mutex_unlock(&image->sink_lock);
    piece->count = 0;
    return status;
}

/* Under the table's lock. Afterwards, no writer touches the image. */
static void unlink_image(emb_image *image)
{
    emb_image **link = &image->table->image;
    while (*link && *link != image)
        link = &(*link)->older;
    if (*link)
        *link = image->older;
}

/* False if the image has failed. */
static bool preserve(emb_image *image, uint32_t row_number)
{
    if (row_number >= image->slots || !emb_bit_is_set(image->owed, row_number))
        return true;
    emb_table *table = image->table;
    size_t rows = rows_within(image, WRITER_PIECE_BYTES);
    if (!image->preserved_memory) {
        emb_error error;
        image->preserved_memory = emb_memory_take(image->memory, rows * row_bytes(image), &error);
        if (!image->preserved_memory) {
            /* The write has been journalled, so it is the image that gives way. */
            pthread_mutex_lock(&image->sink_lock);
            image->error = error;
            pthread_mutex_unlock(&image->sink_lock);
            unlink_image(image);
            return false;
        }
        image->preserved =
            emb_piece_over(table, image->outline.column_count, image->preserved_memory, rows);
    }
    emb_bit_flip(image->owed, row_number);
    emb_piece_add(&image->preserved, table, image->outline.column_count, row_number);
    if (image->preserved.count < rows || deliver(image, &image->preserved) == EMB_OK)
        return true;
    unlink_image(image);
    return false;
}

void emb_image_preserve(emb_image *image, uint32_t row_number)
{
    for (; image; image = image->older)
        preserve(image, row_number);
}

void emb_image_preserve_column(emb_image *image, size_t column)
{
    for (; image; image = image->older)
        for (uint32_t number = 0; column < image->outline.column_count && number < image->slots;
             number++)
            if (!preserve(image, number))
                break;
}

static void describe(emb_image *image)
{
    emb_table *table = image->table;
    memcpy(image->texts.name, table->name, sizeof table->name);
    (void)snprintf(image->texts.number, sizeof image->texts.number, "%" PRIu64, table->number);
    (void)snprintf(image->texts.updates, sizeof image->texts.updates, "%" PRIu64, table->updates);
    emb_spec_format(&table->spec, image->texts.options);
    emb_spec_format(&table->created, image->texts.created);
    const emb_field fields[] = {
        {"name", image->texts.name},       {"number", image->texts.number},
        {"options", image->texts.options}, {"created", image->texts.created},
        {"updates", image->texts.updates}, {"source", table->source},
    };
    emb_outline *outline = &image->outline;
    memcpy(outline->fields, fields, sizeof fields);
    outline->field_count = EMB_COUNT_OF(fields);
    if (emb_keeps_stamps(&table->spec.limits)) {
        (void)snprintf(image->texts.clock_ns, sizeof image->texts.clock_ns, "%" PRId64,
                       emb_ages_now(table));
        outline->fields[outline->field_count++] = (emb_field){"clock_ns", image->texts.clock_ns};
    }
    if (table->swapped_us > 0) {
        (void)snprintf(image->texts.swapped_us, sizeof image->texts.swapped_us, "%" PRId64,
                       table->swapped_us);
        outline->fields[outline->field_count++] =
            (emb_field){"swapped_us", image->texts.swapped_us};
    }

    for (; outline->column_count < emb_table_saved_columns(table); outline->column_count++) {
        emb_tensor *column = &outline->columns[outline->column_count];
        *column = table->columns[outline->column_count].tensor;
        column->count = table->rows.count;
    }
    if (image->receipts)
        outline->extras[outline->extra_count++] = (emb_tensor){
            "once", EMB_I64, emb_once_count(table), EMB_RECEIPT_WORDS, image->receipts};
    if (image->admission.sets)
        outline->extras[outline->extra_count++] =
            (emb_tensor){"admission", EMB_I64, image->admission.set_count, EMB_ADMISSION_WAYS,
                         image->admission.sets};
}

static emb_status cut(emb_image *image, emb_error *error)
{
    emb_table *table = image->table;
    image->slots = table->rows.high_water;
    image->owed = emb_memory_take(image->memory, owed_bytes(image), error);
    if (!image->owed)
        return EMB_OOM;
    if (image->slots)
        memcpy(image->owed, table->rows.live, emb_bit_words(image->slots) * sizeof(uint64_t));
    image->receipts_bytes = emb_once_count(table) * sizeof(emb_receipt);
    if (image->receipts_bytes) {
        image->receipts = emb_memory_take(image->memory, image->receipts_bytes, error);
        if (!image->receipts)
            return EMB_OOM;
        emb_once_copy(table, image->receipts);
    }
    if (table->admission.sets) {
        image->admission = table->admission;
        image->admission.sets =
            emb_memory_take(image->memory, admission_bytes(&table->admission), error);
        if (!image->admission.sets)
            return EMB_OOM;
        memcpy(image->admission.sets, table->admission.sets, admission_bytes(&table->admission));
    }
    describe(image);
    image->older = table->image;
    table->image = image;
    return EMB_OK;
}

emb_status emb_image_begin(emb_session *session, emb_table *table, emb_piece_sink *sink,
                           void *context, emb_image **image)
{
    /* A session whose own memory is limited is a client's, and there can be many of those. */
    const emb_store_config *config = &table->store->config;
    const emb_allocator *memory = session->scratch.allocator ? &config->heap : &config->images;
    emb_image *made = emb_memory_take(memory, sizeof *made, &session->error);
    if (!made)
        return EMB_OOM;
    *made = (emb_image){.table = table,
                        .memory = memory,
                        .sink_lock = PTHREAD_MUTEX_INITIALIZER,
                        .sink = sink,
                        .context = context};
    emb_table_pin(table);
    emb_table_lock(session, table);
    table->ages.images++;
    emb_status status = cut(made, &session->error);
    emb_table_unlock(table);
    if (status == EMB_OK)
        *image = made;
    else
        emb_image_end(made);
    return status;
}

const emb_outline *emb_image_outline(const emb_image *image)
{
    return &image->outline;
}

static void detach(emb_image *image)
{
    pthread_mutex_lock(&image->table->lock);
    unlink_image(image);
    emb_table_unlock(image->table);
}

emb_status emb_image_step(emb_session *session, emb_image *image, size_t pieces, bool *drained)
{
    emb_table *table = image->table;
    size_t rows = rows_within(image, DRAIN_PIECE_BYTES);
    char *memory = emb_memory_take(image->memory, rows * row_bytes(image), &session->error);
    if (!memory)
        return EMB_OOM;
    emb_piece piece = emb_piece_over(table, image->outline.column_count, memory, rows);
    emb_status status = EMB_OK;
    uint64_t number = image->drained_slots;
    for (; pieces > 0 && number < image->slots && status == EMB_OK; pieces--) {
        emb_table_lock(session, table);
        while (piece.count < rows &&
               (number = emb_bit_next(image->owed, number, image->slots)) < image->slots) {
            emb_bit_flip(image->owed, number);
            emb_piece_add(&piece, table, image->outline.column_count, (uint32_t)number);
        }
        emb_table_unlock(table);
        status = deliver(image, &piece);
    }
    emb_memory_give(image->memory, memory, rows * row_bytes(image));
    image->drained_slots = number;
    *drained = number >= image->slots;
    if (!*drained && status == EMB_OK)
        return EMB_OK;
    detach(image);
    if (deliver(image, &image->preserved) != EMB_OK)
        session->error = image->error;
    return image->error.code;
}

emb_status emb_image_drain(emb_session *session, emb_image *image)
{
    bool drained;
    return emb_image_step(session, image, SIZE_MAX, &drained);
}

void emb_image_end(emb_image *image)
{
    if (!image)
        return;
    emb_table *table = image->table;
    detach(image);
    /* A cut that failed has no columns to measure a row by. */
    if (image->preserved_memory)
        emb_memory_give(image->memory, image->preserved_memory,
                        rows_within(image, WRITER_PIECE_BYTES) * row_bytes(image));
    emb_memory_give(image->memory, image->owed, owed_bytes(image));
    emb_memory_give(image->memory, image->receipts, image->receipts_bytes);
    emb_memory_give(image->memory, image->admission.sets, admission_bytes(&image->admission));
    pthread_mutex_lock(&table->lock);
    table->ages.images--;
    emb_ages_shed(table, &table->spec.limits);
    emb_table_unlock(table);
    pthread_mutex_destroy(&image->sink_lock);
    emb_memory_give(image->memory, image, sizeof *image);
    emb_table_release(table);
}
