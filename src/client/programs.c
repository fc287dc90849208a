/* Eval, prepare, run and train. */
#include "client/programs.h"

#include "expr/program.h"
#include "tensor/convert.h"

enum { INPUT_WORDS = 5, OTHER_WORDS = 9 };

/* A command on its way, in the client's scratch. */
typedef struct command {
    emb_bytes *words;
    size_t count;
} command;

static void add(command *self, emb_bytes word)
{
    self->words[self->count++] = word;
}

static emb_status check_dtype(emb_client *client, const emb_array *array)
{
    if ((unsigned)array->dtype < EMB_Q8)
        return EMB_OK;
    return emb_fail(&client->error, EMB_ERR, "expected an emb_dtype other than EMB_Q8, got %d",
                    (int)array->dtype);
}

static emb_status begin(emb_client *client, const emb_predictor *predictor)
{
    emb_scratch_reset(&client->scratch);
    if (predictor->input_count > EMB_MAX_NAMES || predictor->output_count > EMB_MAX_NAMES)
        return emb_fail(&client->error, EMB_ERR, "expected at most %d each of inputs and outputs",
                        EMB_MAX_NAMES);
    for (size_t i = 0; i < predictor->input_count; i++) {
        const emb_array *input = &predictor->inputs[i];
        if (check_dtype(client, input) != EMB_OK ||
            emb_dims_check(&input->dims, &client->error) != EMB_OK)
            return emb_error_prefix(&client->error, "input %s",
                                    EMB_QUOTE(emb_bytes_of(input->name)));
    }
    for (size_t i = 0; i < predictor->output_count; i++)
        if (predictor->outputs[i].capacity)
            EMB_TRY(check_dtype(client, &predictor->outputs[i]));
    return EMB_OK;
}

static emb_status spell(emb_client *client, emb_bytes name, const char *subject,
                        const emb_predictor *predictor, command *out)
{
    size_t count = predictor->input_count;
    emb_dims_text *shapes =
        emb_scratch_take(&client->scratch, count, sizeof *shapes, &client->error);
    *out = (command){emb_scratch_take(&client->scratch, INPUT_WORDS * count + OTHER_WORDS,
                                      sizeof(emb_bytes), &client->error),
                     0};
    if (!shapes || !out->words)
        return EMB_OOM;
    add(out, name);
    add(out, emb_bytes_of(subject));
    for (size_t i = 0; i < count; i++) {
        const emb_array *input = &predictor->inputs[i];
        shapes[i] = emb_dims_format(&input->dims);
        add(out, emb_bytes_of(input->name));
        add(out, EMB_WORD("BLOB"));
        add(out, emb_bytes_of(emb_dtypes[input->dtype].name));
        add(out, emb_bytes_of(shapes[i].text));
        add(out,
            (emb_bytes){input->data, emb_row_bytes(input->dtype, emb_dims_count(&input->dims, 0))});
    }
    return EMB_OK;
}

/* Asks for the predictor's outputs, and for halves if that is what all of them take. */
static emb_status name_outputs(emb_client *client, const emb_predictor *predictor, command *out)
{
    const emb_array *outputs = predictor->outputs;
    bool halves = outputs->dtype == EMB_F16 || outputs->dtype == EMB_BF16;
    size_t bytes = 0;
    for (size_t i = 0; i < predictor->output_count; i++) {
        bytes += strlen(outputs[i].name) + 1;
        halves &= outputs[i].capacity && outputs[i].dtype == outputs->dtype;
    }
    char *list = emb_scratch_take(&client->scratch, bytes, 1, &client->error);
    if (!list)
        return EMB_OOM;
    add(out, EMB_WORD("OUTPUT"));
    add(out, (emb_bytes){list, bytes - 1});
    for (size_t i = 0; i < predictor->output_count; i++) {
        list = stpcpy(list, outputs[i].name);
        *list++ = ',';
    }
    if (halves) {
        add(out, EMB_WORD("AS"));
        add(out, emb_bytes_of(emb_dtypes[outputs->dtype].name));
    }
    return EMB_OK;
}

emb_status emb_output_fit(emb_client *client, emb_array *output, emb_dtype dtype,
                          const emb_dims *dims)
{
    size_t count = emb_dims_count(dims, 0);
    output->dims = *dims;
    if (output->capacity == 0) {
        output->dtype = dtype;
        output->data =
            emb_scratch_take(&client->lent, 1, emb_row_bytes(dtype, count), &client->error);
        return output->data ? EMB_OK : EMB_OOM;
    }
    if (count > output->capacity)
        return emb_fail(&client->error, EMB_ERR,
                        "expected an output of at most %zu values, got the shape %s",
                        output->capacity, EMB_DIMS(dims));
    return EMB_OK;
}

/* From `[dtype, shape, bytes]`. */
static emb_status receive(emb_client *client, const redisReply *triple, emb_array *output)
{
    emb_error *error = &client->error;
    emb_dtype dtype;
    emb_dims dims;
    if (triple->elements != 3 ||
        emb_dtype_parse(emb_reply_bytes(triple->element[0]), &dtype, error) != EMB_OK ||
        emb_dims_parse(emb_reply_bytes(triple->element[1]), &dims, error) != EMB_OK ||
        dtype == EMB_Q8 ||
        triple->element[2]->len != emb_row_bytes(dtype, emb_dims_count(&dims, 0)))
        return emb_fail(error, EMB_IO, "expected a dtype, a shape and its bytes in the reply");
    EMB_TRY(emb_output_fit(client, output, dtype, &dims));
    emb_bytes values = emb_reply_bytes(triple->element[2]);
    if (output->dtype != dtype && values.size > 0)
        return emb_matrix_convert((emb_matrix){values.data, dtype, 1, emb_dims_count(&dims, 0)},
                                  output->dtype, EMB_FRACTIONS_ROUNDED, output->data, error);
    memcpy(output->data, values.data, values.size);
    return EMB_OK;
}

static emb_status ask_server(emb_client *client, const emb_query *query)
{
    const emb_predictor *predictor = &query->predictor;
    command words;
    redisReply *reply;
    if (query->program) {
        EMB_TRY(spell(client, EMB_WORD("EMB.EVAL"), query->program, predictor, &words));
    } else {
        EMB_TRY(spell(client, EMB_WORD("EMB.RUN"), predictor->name, predictor, &words));
        EMB_TRY(name_outputs(client, predictor, &words));
    }
    add(&words, EMB_WORD("WITHSHAPE"));
    add(&words, EMB_WORD("BLOB"));
    EMB_TRY(emb_client_call(client, words.words, words.count, true, &reply));
    emb_status status = EMB_OK;
    if (!query->program && reply->elements != 2 * predictor->output_count)
        status = emb_fail(&client->error, EMB_IO, "expected %zu outputs, got %zu",
                          predictor->output_count, reply->elements / 2);
    for (size_t i = 0; status == EMB_OK && i < predictor->output_count; i++)
        status = receive(client, query->program ? reply : reply->element[2 * i + 1],
                         &predictor->outputs[i]);
    freeReplyObject(reply);
    return status;
}

static emb_status answer(emb_client *client, const emb_query *query)
{
    bool is_done;
    if (query->predictor.output_count == 0)
        return emb_fail(&client->error, EMB_ERR, "expected at least one output");
    EMB_TRY(begin(client, &query->predictor));
    /* The last outputs may be these inputs. */
    emb_scratch earlier = client->lent;
    client->lent = (emb_scratch){0};
    emb_status status = emb_local_query(client, query, &is_done);
    if (status == EMB_OK && !is_done)
        status = ask_server(client, query);
    emb_scratch_release(&earlier);
    return status;
}

emb_status emb_eval(emb_client *client, const char *program, const emb_array *inputs,
                    size_t input_count, emb_array *result)
{
    return answer(client, &(emb_query){program, {NULL, inputs, input_count, result, 1}});
}

emb_status emb_run(emb_client *client, const emb_predictor *predictor)
{
    return answer(client, &(emb_query){NULL, *predictor});
}

emb_status emb_prepare(emb_client *client, const char *name, const char *program)
{
    emb_bytes words[] = {EMB_WORD("EMB.PREPARE"), emb_bytes_of(name), emb_bytes_of(program)};
    return emb_client_call(client, words, EMB_COUNT_OF(words), true, NULL);
}

emb_status emb_train(emb_client *client, const emb_predictor *predictor, double *loss)
{
    command words;
    emb_pending *pending;
    char sequence[EMB_NUMBER_BYTES];
    EMB_TRY(begin(client, &(emb_predictor){.inputs = predictor->inputs,
                                           .input_count = predictor->input_count}));
    EMB_TRY(spell(client, EMB_WORD("EMB.TRAIN"), predictor->name, predictor, &words));
    EMB_TRY(emb_pending_take(client, &pending));
    pending->task.effect = EMB_EFFECT_WRITES;
    EMB_TRY(emb_pending_mark(pending, words.words, &words.count, sequence));
    EMB_TRY(emb_pending_start(pending, words.words, words.count));
    emb_status status = emb_pending_await(pending);
    if (status == EMB_OK && loss)
        status = emb_real_parse(emb_reply_bytes(pending->request.reply), loss, &client->error);
    emb_pending_release(pending);
    return status;
}
