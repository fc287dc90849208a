#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>

#include "formats/elasticdl.h"
#include "formats/writer.h"

/* Each has a file open while the rows come. */
enum { MAX_SHARDS = 1000 };

typedef struct checkpoint {
    int64_t shards, version;
    emb_path folder;          /* where the files go */
    FILE *spools[MAX_SHARDS]; /* each row after its id */
    size_t rows[MAX_SHARDS];
    emb_outfile file;
} checkpoint;

/* The path is the version's own folder, or else the one that holds versions. */
static emb_status make_folder(emb_writer *writer, checkpoint *out)
{
    emb_job *job = writer->job;
    emb_path copy = emb_path_of("%s", job->path);
    int64_t named = emb_elasticdl_version(basename(copy.text));
    out->version = named >= 0 ? named : EMB_MIN(writer->head.step, INT32_MAX);
    emb_path version = emb_path_of("/" EMB_ELASTICDL_VERSION "%" PRId64, out->version);
    bool has_parent = named < 0 && emb_path_exists(job->path);
    emb_path target = emb_path_of("%s%s", job->path, has_parent ? version.text : "");
    EMB_TRY(emb_outfile_open_folder(&writer->out, target.text, job->error));
    out->folder = writer->out.temporary;
    if (named >= 0 || has_parent)
        return EMB_OK;
    out->folder = emb_path_of("%s%s", writer->out.temporary.text, version.text);
    if (mkdir(out->folder.text, ACCESSPERMS) != 0)
        return emb_fail_errno(job->error, job->path, "create");
    return emb_path_sync_name(out->folder.text, job->error);
}

static emb_status begin(emb_writer *writer)
{
    checkpoint *out = writer->state;
    const emb_init *init = &writer->head.recipe.init;
    out->shards = 1;
    EMB_TRY(emb_job_integer(writer->job, EMB_HINT_SHARDS, 1, MAX_SHARDS, &out->shards));
    EMB_TRY(make_folder(writer, out));
    for (int64_t i = 0; i < out->shards; i++)
        EMB_TRY(emb_outfile_spool(&writer->out, &out->spools[i], writer->job->error));
    if (init->kind != EMB_INIT_NONE && !*emb_elasticdl_init_name(init))
        emb_job_note(writer->job, "ElasticDL has no name for the initializer, so it is left out");
    return EMB_OK;
}

static emb_status write_rows(emb_writer *writer, const emb_piece *piece)
{
    enum { MOST_ID_BYTES = 10, MOST_OTHER_BYTES = 1024 };
    checkpoint *out = writer->state;
    size_t most_rows =
        (EMB_ELASTICDL_MAX_BYTES - MOST_OTHER_BYTES) / (writer->row_bytes + MOST_ID_BYTES);
    for (size_t i = 0; i < piece->count; i++) {
        int64_t id = emb_piece_id(piece, i);
        int64_t shard = (id % out->shards + out->shards) % out->shards;
        emb_bytes row = emb_writer_row(writer, piece, i);
        if (++out->rows[shard] > most_rows)
            return emb_fail(writer->job->error, EMB_ERR,
                            "a file would pass protobuf's limit of 2 GiB; give more --shards");
        if (fwrite(&id, sizeof id, 1, out->spools[shard]) != 1 ||
            fwrite(row.data, row.size, 1, out->spools[shard]) != 1)
            return emb_fail_errno(writer->job->error, writer->job->path, "write");
    }
    return EMB_OK;
}

typedef struct packer {
    ProtobufCBuffer buffer;
    emb_outfile *file;
    emb_error *error;
    emb_status status;
} packer;

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    packer *self = (packer *)buffer;
    if (self->status == EMB_OK)
        self->status =
            emb_outfile_put(self->file, (emb_bytes){(const char *)data, size}, self->error);
}

static emb_status pack(emb_writer *writer, size_t rows, int64_t *ids, uint8_t *values)
{
    checkpoint *out = writer->state;
    const emb_row_recipe *recipe = &writer->head.recipe;
    const char *name = writer->job->hints[EMB_HINT_TENSOR];
    Edl__TableInfo info = EDL__TABLE_INFO__INIT;
    info.name = (char *)(name ? name : writer->job->table);
    info.dim = recipe->dim;
    info.initializer = (char *)emb_elasticdl_init_name(&recipe->init);
    info.dtype = emb_elasticdl_dtypes[recipe->dtype];
    Edl__Dim dims[] = {EDL__DIM__INIT, EDL__DIM__INIT};
    dims[0].size = (int64_t)rows;
    dims[1].size = recipe->dim;
    Edl__Shape shape = {PROTOBUF_C_MESSAGE_INIT(&edl__shape__descriptor), .n_dim = 2,
                        .dim = (Edl__Dim *[]){&dims[0], &dims[1]}};
    Edl__Tensor tensor = {PROTOBUF_C_MESSAGE_INIT(&edl__tensor__descriptor), .dtype = info.dtype,
                          .tensor_shape = &shape,
                          .tensor_content = {rows * writer->row_bytes, values}};
    Edl__Slices slices = {PROTOBUF_C_MESSAGE_INIT(&edl__slices__descriptor),
                          .concat_tensors = &tensor, .n_ids = rows, .ids = ids};
    Edl__NamedSlices table = {PROTOBUF_C_MESSAGE_INIT(&edl__named_slices__descriptor),
                              .key = info.name, .value = &slices};
    Edl__Model model = {PROTOBUF_C_MESSAGE_INIT(&edl__model__descriptor),
                        .version = (int32_t)out->version,
                        .n_embedding_table_infos = 1,
                        .embedding_table_infos = (Edl__TableInfo *[]){&info},
                        .n_embedding_tables = 1,
                        .embedding_tables = (Edl__NamedSlices *[]){&table}};
    packer to_file = {{append}, &out->file, writer->job->error, EMB_OK};
    edl__model__pack_to_buffer(&model, &to_file.buffer);
    return to_file.status;
}

static emb_status write_shard(emb_writer *writer, size_t shard)
{
    checkpoint *out = writer->state;
    emb_error *error = writer->job->error;
    size_t rows = out->rows[shard];
    FILE *spool = out->spools[shard];
    emb_scratch_release(&writer->piece_memory);
    int64_t *ids = emb_scratch_take(&writer->piece_memory, rows + 1, sizeof *ids, error);
    uint8_t *values = emb_scratch_take(&writer->piece_memory, rows + 1, writer->row_bytes, error);
    if (!ids || !values)
        return EMB_OOM;
    if (fseek(spool, 0, SEEK_SET) != 0)
        return emb_fail_errno(error, writer->job->path, "write");
    for (size_t i = 0; i < rows; i++)
        if (fread(&ids[i], sizeof *ids, 1, spool) != 1 ||
            fread(values + i * writer->row_bytes, writer->row_bytes, 1, spool) != 1)
            return emb_fail_errno(error, "a temporary file", "read");
    emb_path path =
        emb_path_of("%s/" EMB_ELASTICDL_SHARD, out->folder.text, shard, (size_t)out->shards);
    emb_outfile_close(&out->file);
    EMB_TRY(emb_outfile_open(&out->file, path.text, error));
    EMB_TRY(pack(writer, rows, ids, values));
    return emb_outfile_publish(&out->file, error);
}

static emb_status end(emb_writer *writer)
{
    const checkpoint *out = writer->state;
    for (size_t shard = 0; shard < (size_t)out->shards; shard++) {
        EMB_TRY(write_shard(writer, shard));
        EMB_TRY(emb_job_progress(writer->job, shard + 1, (size_t)out->shards));
    }
    return EMB_OK;
}

static void release(emb_writer *writer)
{
    checkpoint *out = writer->state;
    emb_outfile_close(&out->file);
    for (size_t i = 0; i < MAX_SHARDS && out->spools[i]; i++)
        (void)fclose(out->spools[i]);
}

const emb_writer_ops emb_elasticdl_writing = {.dtypes = EMB_PLAIN_DTYPES,
                                              .state_bytes = sizeof(checkpoint),
                                              .begin = begin,
                                              .rows = write_rows,
                                              .end = end,
                                              .release = release};
