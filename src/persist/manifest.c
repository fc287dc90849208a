#include "persist/manifest.h"

#include <stdlib.h>

#include "formats/json.h"

/* The file opens with its own checksum, which covers every byte after the digits. */
static const char OPENING[] = "{\n  \"xxh3\": \"";
enum {
    DIGITS_AT = sizeof OPENING - 1,
    DIGITS = sizeof(emb_checksum) - 1,
    COVERED_FROM = DIGITS_AT + DIGITS,
    INDENT = 2
};

/* Over 4 KiB for each of the most tables that a store can have. */
#define MAX_MANIFEST_BYTES (512 * EMB_MIB)

static emb_checksum checksum_of_text(emb_bytes text)
{
    return emb_checksum_of(XXH3_64bits(text.data + COVERED_FROM, text.size - COVERED_FROM));
}

emb_path emb_manifest_table_path(const char *folder, size_t index)
{
    return emb_path_of("%s/%zu.safetensors", folder, index);
}

uint64_t emb_manifest_table_number(const emb_manifest_table *table)
{
    const char *text = emb_outline_field(&table->outline, "number");
    return text ? strtoull(text, NULL, 10) : 0;
}

/* Frees `object` and gives NULL if the text cannot be added. */
static json_t *with_text(json_t *object, const char *key, const char *text)
{
    if (json_object_set_new(object, key, json_string(text)) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *emb_manifest_fields(const emb_outline *outline)
{
    json_t *fields = json_object();
    for (size_t i = 0; i < outline->field_count; i++)
        fields = with_text(fields, outline->fields[i].name, outline->fields[i].text);
    return fields;
}

static json_t *pack_hashes(const emb_tensor *tensors, const uint64_t *hashes, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        object = with_text(object, tensors[i].name, emb_checksum_of(hashes[i]).text);
    return object;
}

emb_status emb_manifest_add(json_t *tables, const emb_manifest_table *table, emb_error *error)
{
    const emb_outline *outline = &table->outline;
    emb_path path = emb_manifest_table_path("", json_array_size(tables));
    json_t *entry = json_pack(
        "{s:s, s:I, s:I, s:o, s:s, s:o, s:o}", "file", path.text + 1, "bytes",
        (json_int_t)table->file_bytes, "rows", (json_int_t)table->rows, "fields",
        emb_manifest_fields(outline), "header", emb_checksum_of(table->header_hash).text, "columns",
        pack_hashes(outline->columns, table->column_hashes, outline->column_count), "extras",
        pack_hashes(outline->extras, table->extra_hashes, outline->extra_count));
    if (json_array_append_new(tables, entry) != 0)
        return emb_fail(error, EMB_OOM, "no memory for the manifest");
    return EMB_OK;
}

emb_status emb_manifest_write(const char *folder, json_t *tables, uint64_t *bytes, emb_error *error)
{
    json_t *json = json_pack("{s:s, s:i, s:O}", "xxh3", emb_checksum_of(0).text, "format",
                             EMB_FORMAT, "tables", tables);
    char *text = emb_json_format(json, JSON_INDENT(INDENT));
    json_decref(json);
    if (!text)
        return emb_fail(error, EMB_OOM, "no memory for the manifest");
    emb_bytes whole = {text, strlen(text) + 1};
    text[whole.size - 1] = '\n';
    memcpy(text + DIGITS_AT, checksum_of_text(whole).text, DIGITS);
    emb_status status =
        emb_path_put(emb_path_of("%s/" EMB_MANIFEST_NAME, folder).text, whole, error);
    if (status == EMB_OK)
        status = emb_path_put(emb_path_of("%s/" EMB_MANIFEST_COPY_NAME, folder).text, whole, error);
    free(text);
    *bytes = whole.size;
    return status;
}

static bool unpack_hash(const char *text, uint64_t *hash)
{
    *hash = text ? strtoull(text, NULL, 16) : 0;
    return text && strcmp(text, emb_checksum_of(*hash).text) == 0;
}

static bool unpack_hashes(json_t *object, emb_tensor *tensors, uint64_t *hashes, size_t *count)
{
    const char *name;
    json_t *hash;
    json_object_foreach(object, name, hash)
    {
        if (*count == EMB_MAX_TENSORS || !unpack_hash(json_string_value(hash), &hashes[*count]))
            return false;
        tensors[(*count)++].name = name;
    }
    return json_is_object(object);
}

static bool unpack_fields(json_t *object, emb_outline *outline)
{
    const char *name;
    json_t *text;
    json_object_foreach(object, name, text)
    {
        if (outline->field_count == EMB_MAX_FIELDS || !json_is_string(text))
            return false;
        outline->fields[outline->field_count++] = (emb_field){name, json_string_value(text)};
    }
    return json_object_get(object, "name") != NULL;
}

static bool unpack_count(const json_t *number, uint64_t *count)
{
    *count = (uint64_t)json_integer_value(number);
    return json_is_integer(number) && *count <= INT64_MAX;
}

/* Not by json_unpack, which allocates, so that a lack of memory would pass for damage. */
static bool unpack_table(json_t *entry, emb_manifest_table *table)
{
    emb_outline *outline = &table->outline;
    const char *header = json_string_value(json_object_get(entry, "header"));
    json_t *columns = json_object_get(entry, "columns");
    json_t *extras = json_object_get(entry, "extras");
    return unpack_count(json_object_get(entry, "bytes"), &table->file_bytes) &&
           unpack_count(json_object_get(entry, "rows"), &table->rows) &&
           table->rows <= table->file_bytes && unpack_hash(header, &table->header_hash) &&
           unpack_fields(json_object_get(entry, "fields"), outline) &&
           unpack_hashes(columns, outline->columns, table->column_hashes, &outline->column_count) &&
           unpack_hashes(extras, outline->extras, table->extra_hashes, &outline->extra_count);
}

static emb_status unpack_tables(json_t *tables, emb_manifest *manifest, emb_error *error)
{
    size_t count = json_array_size(tables);
    if (!json_is_array(tables) || count > EMB_MAX_TABLES)
        return emb_fail(error, EMB_ERR, "expected a list of at most %d tables", EMB_MAX_TABLES);
    manifest->tables = calloc(count + 1, sizeof *manifest->tables);
    if (!manifest->tables)
        return emb_fail(error, EMB_OOM, "no memory for %zu tables", count);
    for (size_t i = 0; i < count; i++) {
        if (!unpack_table(json_array_get(tables, i), &manifest->tables[i]))
            return emb_fail(error, EMB_ERR, "the entry of table %zu is malformed", i);
        manifest->bytes += manifest->tables[i].file_bytes;
    }
    manifest->count = count;
    return EMB_OK;
}

emb_status emb_manifest_parse(emb_bytes text, emb_manifest *manifest, emb_error *error)
{
    *manifest = (emb_manifest){.bytes = text.size};
    if (emb_json_parse(text, &manifest->json, error) != EMB_OK)
        return error->code == EMB_OOM ? EMB_OOM : emb_error_prefix(error, "damaged");
    /* The version comes first, since a later one may keep its checksum in another way. */
    json_t *format = json_object_get(manifest->json, "format");
    if (!json_is_integer(format))
        return emb_fail(error, EMB_ERR, "damaged: expected a format number");
    EMB_TRY(emb_format_check(json_integer_value(format), error));
    if (text.size < COVERED_FROM || memcmp(text.data, OPENING, DIGITS_AT) != 0 ||
        memcmp(text.data + DIGITS_AT, checksum_of_text(text).text, DIGITS) != 0)
        return emb_fail(error, EMB_ERR, "damaged or edited: it does not match its checksum");
    return unpack_tables(json_object_get(manifest->json, "tables"), manifest, error);
}

static emb_status read_file(const char *folder, const char *name, emb_manifest *manifest,
                            emb_error *error)
{
    *manifest = (emb_manifest){0};
    emb_path path = emb_path_of("%s/%s", folder, name);
    emb_bytes text;
    EMB_TRY(emb_path_get(path.text, MAX_MANIFEST_BYTES, &text, error));
    emb_status status = emb_manifest_parse(text, manifest, error);
    free((void *)text.data);
    return status == EMB_OK ? EMB_OK : emb_error_prefix(error, "%s", path.text);
}

emb_status emb_manifest_read(const char *folder, emb_manifest *manifest, emb_error *error)
{
    return read_file(folder, EMB_MANIFEST_NAME, manifest, error);
}

emb_status emb_manifest_read_either(const char *folder, emb_manifest *manifest, emb_error *fault)
{
    fault->code = EMB_OK;
    emb_status copy_status = read_file(folder, EMB_MANIFEST_COPY_NAME, manifest, fault);
    emb_manifest copy = *manifest;
    emb_status status = emb_manifest_read(folder, manifest, fault);
    if (status == EMB_OK || copy_status != EMB_OK) {
        emb_manifest_free(&copy);
        return status;
    }
    emb_manifest_free(manifest);
    *manifest = copy;
    return EMB_OK;
}

void emb_manifest_free(emb_manifest *manifest)
{
    json_decref(manifest->json);
    free(manifest->tables);
    *manifest = (emb_manifest){0};
}
