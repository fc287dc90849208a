#include "store/record.h"

#include "base/hash.h"
#include "tensor/dtype.h"

typedef struct head {
    uint64_t table;
    uint16_t kind;
    uint16_t dtype;
    uint32_t parts;
} head;

emb_status emb_record_read(const emb_record *record, emb_part part, void *out, size_t bytes,
                           emb_error *error)
{
    emb_bytes given = record->parts[part];
    if (given.data && given.size != bytes)
        return emb_fail(error, EMB_ERR, "expected %zu bytes in part %d of a record, got %zu", bytes,
                        part, given.size);
    if (given.data)
        memcpy(out, given.data, bytes);
    return EMB_OK;
}

emb_mark emb_mark_make(emb_bytes writer, int64_t seq, const emb_record *record)
{
    XXH128_hash_t name = XXH3_128bits(writer.data, writer.size);
    uint64_t digests[1 + EMB_PART_COUNT] = {(uint64_t)record->kind << 32 | record->dtype};
    size_t count = 1;
    for (unsigned part = 0; part < EMB_PART_COUNT; part++)
        if (record->parts[part].data)
            digests[count++] =
                XXH3_64bits(record->parts[part].data, record->parts[part].size) + part;
    return (emb_mark){
        {name.low64, name.high64}, seq, XXH3_64bits(digests, count * sizeof *digests)};
}

void emb_record_encode(const emb_record *record, emb_encoded *encoded)
{
    head fixed = {record->table, (uint16_t)record->kind, (uint16_t)record->dtype, 0};
    char *lengths = encoded->head + sizeof fixed;
    encoded->piece_count = 1;
    encoded->bytes = 0;
    for (unsigned part = 0; part < EMB_PART_COUNT; part++) {
        emb_bytes bytes = record->parts[part];
        if (!bytes.data)
            continue;
        fixed.parts |= 1U << part;
        lengths = mempcpy(lengths, &bytes.size, sizeof(uint64_t));
        encoded->pieces[encoded->piece_count++] = (struct iovec){(void *)bytes.data, bytes.size};
        encoded->bytes += bytes.size;
    }
    if (record->pieces) {
        for (size_t i = 0; i < record->piece_count; i++) {
            encoded->pieces[encoded->piece_count++] = record->pieces[i];
            encoded->bytes += record->pieces[i].iov_len;
        }
        fixed.parts |= 1U << EMB_PART_MEMBERS;
        lengths = mempcpy(lengths, &encoded->bytes, sizeof(uint64_t));
    }
    memcpy(encoded->head, &fixed, sizeof fixed);
    encoded->pieces[0] = (struct iovec){encoded->head, (size_t)(lengths - encoded->head)};
    encoded->bytes += encoded->pieces[0].iov_len;
}

/* Leaves the parts empty, and gives the mask of those that are present. */
static emb_status read_head(emb_bytes bytes, emb_record *record, uint32_t *parts, emb_error *error)
{
    head fixed;
    if (bytes.size < sizeof fixed)
        return emb_fail(error, EMB_ERR, "a record of %zu bytes is too short", bytes.size);
    memcpy(&fixed, bytes.data, sizeof fixed);
    if (fixed.dtype >= EMB_DTYPE_COUNT || fixed.parts >> EMB_PART_COUNT)
        return emb_fail(error, EMB_ERR, "a record has an unknown dtype or part");
    *record = (emb_record){.kind = fixed.kind, .dtype = fixed.dtype, .table = fixed.table};
    *parts = fixed.parts;
    return EMB_OK;
}

emb_status emb_record_assemble(const emb_bytes *pieces, size_t count, emb_record *record,
                               emb_error *error)
{
    uint32_t parts = 0;
    EMB_TRY(read_head(pieces[0], record, &parts, error));
    if (count - 1 != (size_t)__builtin_popcount(parts))
        return emb_fail(error, EMB_ERR, "expected %d parts of a record, got %zu",
                        __builtin_popcount(parts), count - 1);
    for (unsigned part = 0; part < EMB_PART_COUNT; part++)
        if (parts >> part & 1)
            record->parts[part] = *++pieces;
    return EMB_OK;
}

emb_status emb_record_decode(emb_bytes bytes, emb_record *record, emb_error *error)
{
    uint32_t parts = 0;
    EMB_TRY(read_head(bytes, record, &parts, error));
    const emb_packed_i64 *lengths = (const void *)(bytes.data + sizeof(head));
    size_t at = sizeof(head) + sizeof *lengths * (size_t)__builtin_popcount(parts);
    for (unsigned part = 0; part < EMB_PART_COUNT; part++) {
        if (!(parts >> part & 1))
            continue;
        if (at > bytes.size || (size_t)*lengths > bytes.size - at)
            return emb_fail(error, EMB_ERR, "a record's parts run past its end");
        record->parts[part] = (emb_bytes){bytes.data + at, (size_t)*lengths++};
        at += record->parts[part].size;
    }
    if (at != bytes.size)
        return emb_fail(error, EMB_ERR, "a record has %zu bytes to spare", bytes.size - at);
    return EMB_OK;
}

emb_status emb_group_make(const emb_record *const *members, size_t count, emb_scratch *scratch,
                          emb_record *group, emb_error *error)
{
    emb_encoded encoded;
    size_t copied_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        emb_record_encode(members[i], &encoded);
        emb_bytes values = members[i]->parts[EMB_PART_VALUES];
        copied_bytes += sizeof encoded.bytes + encoded.bytes - (values.data ? values.size : 0);
    }
    struct iovec *pieces = emb_scratch_take(scratch, 2 * count + 1, sizeof *pieces, error);
    char *start = emb_scratch_take(scratch, copied_bytes, 1, error);
    if (!pieces || !start)
        return EMB_OOM;
    *group = (emb_record){.kind = EMB_RECORD_GROUP, .pieces = pieces};
    char *end = start;
    for (size_t i = 0; i < count; i++) {
        emb_record_encode(members[i], &encoded);
        end = mempcpy(end, &encoded.bytes, sizeof encoded.bytes);
        end = mempcpy(end, encoded.head, encoded.pieces[0].iov_len);
        for (unsigned part = 0; part < EMB_PART_COUNT; part++) {
            emb_bytes bytes = members[i]->parts[part];
            if (bytes.data && part != EMB_PART_VALUES) {
                end = mempcpy(end, bytes.data, bytes.size);
            } else if (bytes.data) {
                pieces[group->piece_count++] = (struct iovec){start, (size_t)(end - start)};
                pieces[group->piece_count++] = (struct iovec){(void *)bytes.data, bytes.size};
                start = end;
            }
        }
    }
    pieces[group->piece_count++] = (struct iovec){start, (size_t)(end - start)};
    return EMB_OK;
}

static emb_status take_member(emb_bytes *members, emb_record *member, emb_error *error)
{
    const emb_packed_i64 *size = (const void *)members->data;
    if (members->size < sizeof *size || (size_t)*size > members->size - sizeof *size)
        return emb_fail(error, EMB_ERR, "a group's members run past its end");
    emb_bytes first = {members->data + sizeof *size, (size_t)*size};
    *members = (emb_bytes){first.data + first.size, members->size - sizeof *size - first.size};
    return emb_record_decode(first, member, error);
}

emb_status emb_record_each(const emb_record *record, emb_record_visitor *visit, void *context,
                           emb_error *error)
{
    if (record->kind != EMB_RECORD_GROUP)
        return visit(context, record, error);
    if (!record->parts[EMB_PART_MEMBERS].data)
        return emb_fail(error, EMB_ERR, "a group of records has no members");
    for (emb_bytes members = record->parts[EMB_PART_MEMBERS]; members.size;) {
        emb_record member;
        EMB_TRY(take_member(&members, &member, error));
        if (member.kind == EMB_RECORD_GROUP)
            return emb_fail(error, EMB_ERR, "a group of records holds another");
        EMB_TRY(visit(context, &member, error));
    }
    return EMB_OK;
}
