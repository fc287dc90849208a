/* The reads that go through all the partitions, or all the nodes. */
#include <stdlib.h>

#include "client/cluster/split.h"

/* A server's cursor is below 2^53, which leaves the bits above it for the partition. */
enum { CURSOR_AT = 2, CURSOR_BITS = 53 };

static emb_status plan_scan(emb_split *split)
{
    emb_draft draft;
    emb_errand *errand;
    int64_t cursor;
    EMB_TRY(emb_integer_parse(split->words[CURSOR_AT], 0, INT64_MAX, &cursor, split->error));
    size_t partition = (size_t)cursor >> CURSOR_BITS;
    if (partition >= split->partitions)
        return emb_fail(split->error, EMB_ERR,
                        "the cursor is not from this table; start again at 0");
    emb_draft_begin(&draft, split);
    draft.words[CURSOR_AT] = emb_split_number(split, cursor % (INT64_C(1) << CURSOR_BITS));
    EMB_TRY(emb_split_begin(split, 1));
    EMB_TRY(emb_split_add_checked(split, partition, &draft, &errand));
    memcpy(errand->request.sinks, split->request->sinks, sizeof errand->request.sinks);
    errand->request.sink_count = split->request->sink_count;
    return EMB_OK;
}

static emb_status join_scan(emb_split *split)
{
    emb_errand *errand = split->fanout.errands;
    emb_sink *sinks = split->request->sinks;
    redisReply *page = errand->request.reply;
    emb_bytes text = page ? EMB_WORD("") : emb_errand_blob(errand);
    if (page && page->elements)
        text = (emb_bytes){page->element[0]->str, page->element[0]->len};
    int64_t cursor;
    EMB_TRY(emb_integer_parse(text.data ? text : EMB_WORD(""), 0, (INT64_C(1) << CURSOR_BITS) - 1,
                              &cursor, split->error));
    size_t partition = cursor ? errand->partition : (errand->partition + 1) % split->partitions;
    cursor |= (int64_t)partition << CURSOR_BITS;
    if (!page) {
        memcpy(sinks, errand->request.sinks, sizeof errand->request.sinks);
        sinks->got_bytes = emb_integer_format(cursor, sinks->data);
        return EMB_OK;
    }
    char digits[EMB_NUMBER_BYTES];
    redisReply *whole;
    EMB_TRY(emb_split_compose(split, emb_print_bulk,
                              &(emb_bytes){digits, emb_integer_format(cursor, digits)}, &whole));
    freeReplyObject(page->element[0]);
    page->element[0] = whole;
    return emb_split_adopt(split, errand);
}

typedef struct name_list {
    emb_bytes *names;
    size_t count;
} name_list;

static int by_name(const void *one, const void *other)
{
    const emb_bytes *first = one, *second = other;
    int order = memcmp(first->data, second->data, EMB_MIN(first->size, second->size));
    return order ? order : (first->size > second->size) - (first->size < second->size);
}

static void print_names(FILE *out, const void *context)
{
    const name_list *list = context;
    (void)fprintf(out, "*%zu\r\n", list->count);
    for (size_t i = 0; i < list->count; i++)
        emb_print_bulk(out, &list->names[i]);
}

static emb_status ask_every_primary(emb_split *split)
{
    emb_nodes *nodes = split->fanout.nodes;
    emb_errand *errand;
    size_t count = 0;
    (void)emb_nodes_refresh(nodes, &split->deadline, &(emb_error){0});
    for (const emb_node *node = nodes->all; node; node = node->next)
        count++;
    EMB_TRY(emb_split_begin(split, count));
    for (const emb_node *node = nodes->all; node; node = node->next) {
        unsigned slot = emb_nodes_slot_of(nodes, node);
        if (slot < EMB_SLOT_COUNT)
            EMB_TRY(emb_fanout_add(&split->fanout, slot, split->words, split->word_count, &errand,
                                   split->error));
    }
    return emb_split_run(split);
}

/* A table is listed for its first partition, `{name:0}`. */
static emb_status list(emb_split *split)
{
    EMB_TRY(ask_every_primary(split));
    size_t most = 0;
    for (size_t i = 0; i < split->fanout.count; i++)
        most += split->fanout.errands[i].request.reply->elements;
    emb_bytes *names = emb_split_take(split, most, sizeof *names);
    size_t count = 0;
    if (!names)
        return EMB_OOM;
    for (size_t i = 0; i < split->fanout.count; i++) {
        const redisReply *keys = split->fanout.errands[i].request.reply;
        for (size_t at = 0; at < keys->elements; at++) {
            const redisReply *key = keys->element[at];
            names[count] = emb_first_key_to_name(key->str, key->len);
            count += names[count].data != NULL;
        }
    }
    qsort(names, count, sizeof *names, by_name);
    name_list distinct = {names, 0}; /* a key that is moving may be on two nodes */
    for (size_t i = 0; i < count; i++)
        if (i == 0 || by_name(&names[i], &names[i - 1]) != 0)
            names[distinct.count++] = names[i];
    return emb_split_compose(split, print_names, &distinct, &split->request->reply);
}

const emb_route emb_query_routes[] = {
    {"EMB.SCAN", 3, .plan = plan_scan, .join = join_scan},
    {"EMB.TOPK", 5, .plan = emb_plan_nearest, .join = emb_join_nearest},
    {"EMB.LIST", 1, .is_whole = true, .plan = list},
    {0},
};
