/* A snapshot's manifest.json: its format, its tables, and checksums of them and of itself. */
#ifndef EMB_PERSIST_MANIFEST_H
#define EMB_PERSIST_MANIFEST_H

#include <jansson.h>

#include "formats/file.h"
#include "persist/common.h"
#include "store/image.h"

#define EMB_MANIFEST_NAME "manifest.json"

/* The same bytes again, so that one bad sector cannot cost every table its checksums. */
#define EMB_MANIFEST_COPY_NAME "manifest.copy"

typedef struct emb_manifest_table {
    uint64_t file_bytes;
    uint64_t rows;
    uint64_t header_hash;
    emb_outline outline; /* of its tensors, the manifest has only the names */
    uint64_t column_hashes[EMB_MAX_TENSORS];
    uint64_t extra_hashes[EMB_MAX_TENSORS];
} emb_manifest_table;

/* The file of a snapshot's table. It is named by its place in the manifest. */
emb_path emb_manifest_table_path(const char *folder, size_t index);

/* The number by which the log knows the table, or 0. */
uint64_t emb_manifest_table_number(const emb_manifest_table *table);

/* An outline's fields as a JSON object; NULL if there is no memory. */
json_t *emb_manifest_fields(const emb_outline *outline);

/* Describes a table at the end of `tables`, a JSON array. */
emb_status emb_manifest_add(json_t *tables, const emb_manifest_table *table, emb_error *error);

/* Writes and syncs the file and its copy, and gives the size of one. */
emb_status emb_manifest_write(const char *folder, json_t *tables, uint64_t *bytes,
                              emb_error *error);

typedef struct emb_manifest {
    json_t *json;
    emb_manifest_table *tables; /* each has the field "name" */
    size_t count;
    uint64_t bytes; /* of the manifest and all the files that it lists */
} emb_manifest;

/* Takes any bytes. Free the manifest whether or not these succeed. */
emb_status emb_manifest_parse(emb_bytes text, emb_manifest *manifest, emb_error *error);
emb_status emb_manifest_read(const char *folder, emb_manifest *manifest, emb_error *error);
void emb_manifest_free(emb_manifest *manifest);

/* Checks the copy too, and succeeds if either is good. Even then, `fault` tells of one that is not;
 * otherwise its code is EMB_OK. */
emb_status emb_manifest_read_either(const char *folder, emb_manifest *manifest, emb_error *fault);

#endif
