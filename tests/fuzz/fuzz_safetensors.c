/* Whatever file opens, the table picked from it can be read whole, within the file's size. */
#include "formats/safetensors.h"
#include "input_file.h"

static void read_table(const emb_safetensors *file, const char *name)
{
    emb_error error;
    emb_safetensors_rows rows;
    if (emb_safetensors_pick(file, name, &rows, &error) != EMB_OK)
        return;
    size_t count = rows.values->count;
    int64_t *ids = calloc(count + 1, sizeof *ids);
    void *values = malloc(file->file.bytes);
    if (emb_safetensors_read_rows(file, rows, 0, count, ids, values, &error) != EMB_OK)
        abort();
    free(ids);
    free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    emb_error error;
    emb_safetensors file;
    if (emb_safetensors_open(&file, input_file(data, size).text, &error) != EMB_OK)
        return 0;
    (void)emb_safetensors_metadata(&file, "options");
    read_table(&file, NULL);
    for (size_t i = 0; i < file.count; i++)
        read_table(&file, file.tensors[i].name);
    emb_safetensors_close(&file);
    return 0;
}
