/* Parses a manifest, with its checksum put right, and hands each table's fields to the store. */
#include "cli/private_store.h"
#include "input_file.h"
#include "persist/manifest.h"

enum { DIGITS_AT = sizeof "{\n  \"xxh3\": \"" - 1, COVERED_FROM = DIGITS_AT + 16 };

static void restore_outlines(const emb_manifest *manifest)
{
    emb_session session = {.store = emb_private_store_new()};
    for (size_t i = 0; i < manifest->count; i++) {
        emb_outline outline = manifest->tables[i].outline;
        emb_table *draft;
        (void)emb_manifest_table_number(&manifest->tables[i]);
        if (emb_restore_begin(&session, &outline, false, &draft) == EMB_OK)
            emb_table_release(draft);
    }
    emb_scratch_release(&session.scratch);
    emb_store_free(session.store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(malloc(size + 1), data, size);
    if (size >= COVERED_FROM)
        memcpy(text + DIGITS_AT,
               emb_checksum_of(XXH3_64bits(text + COVERED_FROM, size - COVERED_FROM)).text,
               COVERED_FROM - DIGITS_AT);
    emb_error error;
    emb_manifest manifest;
    if (emb_manifest_parse((emb_bytes){text, size}, &manifest, &error) == EMB_OK)
        restore_outlines(&manifest);
    emb_manifest_free(&manifest);
    free(text);
    return 0;
}
