#include <inttypes.h>
#include <jansson.h>
#include <libgen.h>
#include <stdlib.h>

#include "base/choices.h"
#include "formats/elasticdl.h"
#include "formats/feed.h"

typedef struct reader {
    emb_feed feed;
    emb_job *job;
    emb_path folder; /* or the one file, if `shards` is 0 */
    size_t shards;
    bool mixed; /* the folder has files of several shard counts */
    int64_t version;
    emb_path path; /* of the file at hand */
    json_t *names; /* true for an embedding table, false for a dense parameter */
    const char *name;
    size_t holders; /* the files that had the embedding table */
    emb_path lacker;
} reader;

static void note_version(void *context, const char *name)
{
    int64_t *newest = context;
    *newest = EMB_MAX(*newest, emb_elasticdl_version(name));
}

static void note_shard(void *context, const char *name)
{
    reader *self = context;
    size_t count = strtoull(strstr(name, "-of-") + strlen("-of-"), NULL, 10);
    self->mixed |= self->shards && self->shards != count;
    self->shards = count;
}

static emb_status locate(reader *self)
{
    static const char pattern[] = "variables-[0-9]*-of-[1-9]*.ckpt";
    emb_job *job = self->job;
    emb_path copy = self->folder = emb_path_of("%s", job->path);
    int64_t newest = -1;
    size_t versions = emb_folder_find(job->path, EMB_ELASTICDL_VERSION "*", note_version, &newest);
    if (newest >= 0)
        self->folder = emb_path_of("%s/" EMB_ELASTICDL_VERSION "%" PRId64, job->path, newest);
    else if (strncmp(basename(copy.text), pattern, strlen("variables-")) == 0 &&
             emb_path_exists(job->path))
        self->folder = emb_path_of("%s", dirname(copy.text));
    if (versions > 1)
        emb_job_note(job, "reading the newest version, %s", self->folder.text);
    (void)emb_folder_find(self->folder.text, pattern, note_shard, self);
    if (self->mixed)
        return emb_fail(job->error, EMB_ERR, "%s: its files disagree on the number of shards",
                        self->folder.text);
    return EMB_OK;
}

static emb_status unpack(reader *self, emb_bytes bytes, Edl__Model **model)
{
    *model = edl__model__unpack(NULL, bytes.size, (const uint8_t *)bytes.data);
    if (*model)
        return EMB_OK;
    Edl__OldModel *old = edl__old_model__unpack(NULL, bytes.size, (const uint8_t *)bytes.data);
    bool is_old = old && old->base.n_unknown_fields == 0;
    edl__old_model__free_unpacked(old, NULL);
    return emb_fail(self->job->error, EMB_ERR, "%s: %s", self->path.text,
                    is_old ? "has ElasticDL's layout from before February 2020, which is not read"
                           : "truncated, damaged, or no ElasticDL checkpoint");
}

static emb_status load(reader *self, Edl__Model **model)
{
    emb_bytes bytes;
    EMB_TRY(emb_path_get(self->path.text, EMB_ELASTICDL_MAX_BYTES, &bytes, self->job->error));
    emb_status status = unpack(self, bytes, model);
    free((void *)bytes.data);
    return status;
}

static emb_status for_each_shard(reader *self, emb_status (*visit)(reader *, const Edl__Model *))
{
    for (size_t i = 0; i < EMB_MAX(self->shards, 1); i++) {
        Edl__Model *model;
        self->path = self->shards ? emb_path_of("%s/" EMB_ELASTICDL_SHARD, self->folder.text, i,
                                                self->shards)
                                  : self->folder;
        EMB_TRY(load(self, &model));
        self->version = i ? self->version : model->version;
        emb_status status =
            model->version == self->version
                ? visit(self, model)
                : emb_fail(self->job->error, EMB_ERR,
                           "%s: expected version %" PRId64 ", like the first file, got %" PRId32,
                           self->path.text, self->version, model->version);
        edl__model__free_unpacked(model, NULL);
        EMB_TRY(status);
        EMB_TRY(emb_job_progress(self->job, self->name ? i + 1 : 0, EMB_MAX(self->shards, 1)));
    }
    return EMB_OK;
}

static emb_status collect_names(reader *self, const Edl__Model *model)
{
    for (size_t i = 0; i < model->n_dense_parameters; i++)
        (void)json_object_set_new(self->names, model->dense_parameters[i]->key, json_false());
    for (size_t i = 0; i < model->n_embedding_table_infos; i++)
        (void)json_object_set_new(self->names, model->embedding_table_infos[i]->name, json_true());
    for (size_t i = 0; i < model->n_embedding_tables; i++)
        (void)json_object_set_new(self->names, model->embedding_tables[i]->key, json_true());
    return EMB_OK;
}

static emb_status list_choices(reader *self)
{
    emb_choices list = {.text = "nothing"};
    for (void *at = json_object_iter(self->names); at; at = json_object_iter_next(self->names, at))
        emb_choices_add(&list, "%s", EMB_QUOTE(emb_bytes_of(json_object_iter_key(at))));
    return emb_fail(self->job->error, EMB_ERR,
                    "%s: expected the name of a tensor to read; it holds %s", self->folder.text,
                    list.text);
}

/* The table's namesake, or else the only embedding table, or else the only thing there is. */
static emb_status choose_name(reader *self)
{
    EMB_TRY(for_each_shard(self, collect_names));
    size_t candidates = 0;
    for (void *at = json_object_iter(self->names); at;
         at = json_object_iter_next(self->names, at)) {
        if (json_is_true(json_object_iter_value(at)) || json_object_size(self->names) == 1) {
            self->name = json_object_iter_key(at);
            candidates++;
        }
    }
    if (json_object_get(self->names, self->job->table))
        self->name = self->job->table;
    else if (candidates != 1)
        return list_choices(self);
    return EMB_OK;
}

/* Later axes are flattened into a row. An error says nothing of the place. */
static emb_status measure(const Edl__Tensor *tensor, const Edl__TableInfo *info, emb_head *head,
                          emb_error *error)
{
    size_t axes = tensor->tensor_shape ? tensor->tensor_shape->n_dim : 0;
    uint64_t rows = axes ? (uint64_t)tensor->tensor_shape->dim[0]->size : 1;
    uint64_t dim = 1;
    for (size_t axis = 1; axis < axes; axis++)
        if (__builtin_mul_overflow(dim, tensor->tensor_shape->dim[axis]->size, &dim))
            dim = 0;
    bool is_bare = info && rows == 0 && axes == 1;
    dim = is_bare ? (uint64_t)info->dim : dim;
    int32_t number = is_bare && info->dtype ? info->dtype : tensor->dtype;
    emb_dtype dtype = 0;
    while (dtype < EMB_Q8 && emb_elasticdl_dtypes[dtype] != number)
        dtype++;
    if (dtype == EMB_Q8)
        return emb_fail(error, EMB_ERR, "a table cannot hold TensorFlow's dtype %" PRId32, number);
    EMB_TRY(emb_dim_check(dim, error));
    if (info && (uint64_t)info->dim != dim)
        return emb_fail(error, EMB_ERR, "expected rows of %" PRId64 " values, got %" PRIu64,
                        info->dim, dim);
    if (rows > tensor->tensor_content.len ||
        rows * emb_row_bytes(dtype, dim) != tensor->tensor_content.len)
        return emb_fail(error, EMB_ERR,
                        "expected %" PRIu64 " rows of %" PRIu64 " %s values, got %zu bytes", rows,
                        dim, emb_dtypes[dtype].name, tensor->tensor_content.len);
    *head = emb_head_of(dtype, dim, rows);
    return EMB_OK;
}

static emb_status check_tensor(reader *self, const Edl__Tensor *tensor, const Edl__Slices *slices,
                               const Edl__TableInfo *info, emb_head *head)
{
    emb_error *error = self->job->error;
    const emb_row_recipe *first = &self->feed.head.recipe;
    EMB_TRY(measure(tensor, info, head, error));
    if (slices && slices->n_ids != head->rows)
        return emb_fail(error, EMB_ERR, "expected %" PRIu64 " ids, got %zu", head->rows,
                        slices->n_ids);
    if (first->dim && (first->dim != head->recipe.dim || first->dtype != head->recipe.dtype))
        return emb_fail(error, EMB_ERR, "its dim or dtype is not that of the earlier files");
    return EMB_OK;
}

static emb_status feed_tensor(reader *self, const Edl__Tensor *tensor, const Edl__Slices *slices,
                              const Edl__TableInfo *info)
{
    emb_feed *feed = &self->feed;
    emb_head head;
    if (!tensor)
        return emb_fail(self->job->error, EMB_ERR, "%s: %s has no values", self->path.text,
                        EMB_QUOTE(emb_bytes_of(self->name)));
    if (check_tensor(self, tensor, slices, info, &head) != EMB_OK)
        return emb_error_prefix(self->job->error, "%s: %s", self->path.text,
                                EMB_QUOTE(emb_bytes_of(self->name)));
    uint64_t rows = head.rows;
    if (!feed->head.recipe.dim) {
        head.rows = EMB_UNKNOWN_ROWS;
        head.recipe.init = emb_elasticdl_init(info ? info->initializer : "");
        if (info && *info->initializer && head.recipe.init.kind == EMB_INIT_NONE)
            emb_job_note(self->job, "the initializer %s has no equivalent, so it becomes NONE",
                         EMB_QUOTE(emb_bytes_of(info->initializer)));
        EMB_TRY(emb_feed_begin(feed, head));
    }
    for (size_t i = 0; i < rows; i++) {
        memcpy(emb_feed_row(feed), tensor->tensor_content.data + i * feed->row_bytes,
               feed->row_bytes);
        EMB_TRY(emb_feed_add(feed, slices ? slices->ids[i] : (int64_t)i));
    }
    return EMB_OK;
}

static emb_status feed_shard(reader *self, const Edl__Model *model)
{
    const Edl__TableInfo *info = NULL;
    for (size_t i = 0; i < model->n_embedding_table_infos; i++)
        if (strcmp(model->embedding_table_infos[i]->name, self->name) == 0)
            info = model->embedding_table_infos[i];
    for (size_t i = model->n_embedding_tables; i-- > 0;) {
        const Edl__Slices *slices = model->embedding_tables[i]->value;
        if (strcmp(model->embedding_tables[i]->key, self->name) != 0)
            continue;
        self->holders++;
        return feed_tensor(self, slices ? slices->concat_tensors : NULL, slices, info);
    }
    self->lacker = self->path;
    self->holders += info != NULL;
    for (size_t i = model->n_dense_parameters; i-- > 0;)
        if (strcmp(model->dense_parameters[i]->key, self->name) == 0)
            return feed_tensor(self, model->dense_parameters[i]->value, NULL, NULL);
    return EMB_OK;
}

static emb_status read_shards(reader *self)
{
    EMB_TRY(locate(self));
    self->name = self->job->hints[EMB_HINT_TENSOR];
    if (!self->name)
        EMB_TRY(choose_name(self));
    EMB_TRY(for_each_shard(self, feed_shard));
    /* A message that is cut between two fields is still a message. */
    if (self->holders && *self->lacker.text)
        return emb_fail(self->job->error, EMB_ERR, "%s: truncated: the rows of %s are missing",
                        self->lacker.text, EMB_QUOTE(emb_bytes_of(self->name)));
    if (self->feed.head.recipe.dim)
        return EMB_OK;
    EMB_TRY(for_each_shard(self, collect_names));
    return list_choices(self);
}

emb_status emb_elasticdl_read(emb_job *job, emb_row_sink *sink)
{
    reader self = {.feed = {.job = job, .sink = sink}, .job = job, .names = json_object()};
    emb_status status = emb_feed_end(&self.feed, read_shards(&self));
    json_decref(self.names);
    return status;
}
