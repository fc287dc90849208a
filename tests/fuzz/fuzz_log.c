/* Replays a log into a store: first as it is, then with its checksums put right, so that mutations
 * reach the records too. */
#include "cli/private_store.h"
#include "input_file.h"
#include "persist/log.h"

static emb_status replay(void *context, const emb_record *record, emb_error *error)
{
    (void)error;
    emb_session *session = context;
    emb_scratch_reset(&session->scratch);
    return emb_store_replay(session, record);
}

static void read_log(const void *data, size_t size)
{
    emb_session session = {.store = emb_private_store_new()};
    emb_log_summary summary;
    (void)emb_log_read(input_file(data, size).text, 0,
                       (emb_log_visitor){.visit = replay, .context = &session}, &summary,
                       &session.error);
    if (summary.good_bytes > size)
        abort();
    emb_scratch_release(&session.scratch);
    emb_store_free(session.store);
}

static void mend_checksums(char *log, size_t size)
{
    emb_log_header header;
    memcpy(&header, log, sizeof header);
    header.number = 0;
    header.hash = emb_log_header_hash(&header);
    memcpy(log, &header, sizeof header);
    emb_frame_head head;
    for (size_t at = sizeof header; size - at >= sizeof head; at += head.payload_bytes) {
        memcpy(&head, log + at, sizeof head);
        at += sizeof head;
        head.payload_bytes = EMB_MIN(head.payload_bytes, size - at);
        head.payload_hash = XXH3_64bits(log + at, head.payload_bytes);
        head.hash = emb_frame_head_hash(&head);
        memcpy(log + at - sizeof head, &head, sizeof head);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_log(data, size);
    if (size < sizeof(emb_log_header))
        return 0;
    char *mended = memcpy(malloc(size), data, size);
    mend_checksums(mended, size);
    read_log(mended, size);
    free(mended);
    return 0;
}
