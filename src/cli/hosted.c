#include "cli/hosted.h"

#include <stdlib.h>

#include "client/client.h"
#include "client/cluster/names.h"
#include "store/admission.h"
#include "store/query.h"

bool emb_hosted_is_cluster(const emb_remote *remote)
{
    return remote->client->cluster != NULL;
}

emb_status emb_hosted_call(emb_remote *remote, const char *command, const char *table,
                           size_t partition, emb_bytes argument, emb_response **response)
{
    char room[EMB_MAX_NAME_BYTES + EMB_KEY_EXTRA_BYTES];
    emb_bytes key = emb_bytes_of(table);
    if (emb_hosted_is_cluster(remote))
        key = emb_partition_key(key, partition, room);
    const char *words[] = {command, key.data, argument.data};
    size_t sizes[] = {strlen(command), key.size, argument.size};
    return emb_remote_check(
        remote, emb_command(remote->client, argument.data ? 3 : 2, words, sizes, response));
}

emb_status emb_hosted_respell(emb_outline *outline, int64_t partitions, emb_respelled *room,
                              emb_error *error)
{
    for (emb_field *field = outline->fields; field < outline->fields + outline->field_count;
         field++) {
        bool is_created = strcmp(field->name, "created") == 0;
        emb_spec spec;
        if (!is_created && strcmp(field->name, "options") != 0)
            continue;
        EMB_TRY(emb_spec_parse(emb_bytes_of(""), emb_bytes_of(field->text), &spec, error));
        int64_t *most = &spec.limits.max_rows;
        if (partitions) {
            spec.partitions = partitions;
            *most = emb_partition_share(*most, partitions);
        } else if (__builtin_mul_overflow(*most, EMB_MAX(spec.partitions, 1), most)) {
            *most = INT64_MAX;
        }
        emb_spec_format(&spec, room->texts[is_created]);
        field->text = room->texts[is_created];
    }
    return EMB_OK;
}

emb_tensor emb_outline_take_extra(emb_outline *outline, const char *name)
{
    for (size_t i = 0; i < outline->extra_count; i++) {
        emb_tensor extra = outline->extras[i];
        if (strcmp(extra.name, name) == 0) {
            outline->extras[i] = outline->extras[--outline->extra_count];
            return extra;
        }
    }
    return (emb_tensor){0};
}

emb_status emb_counts_take(emb_counts *counts, emb_outline *outline, emb_error *error)
{
    enum { MOST = EMB_MOST_ADMISSION_SETS * EMB_ADMISSION_WAYS };
    emb_tensor saved = emb_outline_take_extra(outline, "admission");
    if (!saved.count)
        return EMB_OK;
    if (saved.dtype != EMB_I64 || saved.dim != EMB_ADMISSION_WAYS)
        return emb_fail(error, EMB_ERR, "the tensor 'admission' is of the wrong shape");
    const emb_packed_i64 *given = saved.data;
    size_t room = EMB_MIN(counts->count + saved.count * saved.dim, (size_t)MOST);
    uint64_t *all = reallocarray(counts->at, room, sizeof *all);
    if (!all)
        return emb_fail(error, EMB_OOM, "no memory for the counts of ADMIT");
    counts->at = all;
    for (size_t i = 0; i < saved.count * saved.dim && counts->count < room; i++)
        if (given[i])
            all[counts->count++] = (uint64_t)given[i];
    return EMB_OK;
}

emb_status emb_counts_give(emb_counts counts, emb_outline *outline, emb_scratch *memory,
                           emb_error *error)
{
    if (!counts.count)
        return EMB_OK;
    return emb_admission_arrange(counts.at, counts.count, memory,
                                 &outline->extras[outline->extra_count++], error);
}
