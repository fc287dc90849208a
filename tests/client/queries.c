/* The calls of query.h. Each case runs over TCP, over a Unix socket and through shared memory. */
#include "rig.h"

#define VECTOR(label, type, values)                                                                \
    {                                                                                              \
        .name = (label), .data = (values), .dtype = (type), .dims = { 1, {COUNT_OF(values)} }      \
    }
#define OUTPUT(label, type, values)                                                                \
    {                                                                                              \
        .name = (label), .data = (values), .dtype = (type), .capacity = COUNT_OF(values)           \
    }

CASE(topk_fills_k_places_for_each_query)
{
    emb_table_handle *table = create("t", 2);
    int64_t ids[8];
    double scores[8];
    size_t found;
    OK(emb_mset(table, IDS(1, 2, 3), FLOATS(1, 0, 3, 4, -2, 0), EMB_F32));
    OK(emb_topk(table, (double[]){1, 0, 3, 3}, 2, EMB_F64, 4, EMB_METRIC_L2, ids, scores, &found));
    assert_int_equal(found, 3);
    assert_memory_equal(ids, ((int64_t[]){1, 3, 2}), 3 * sizeof *ids);
    assert_memory_equal(ids + 4, ((int64_t[]){2, 1, 3}), 3 * sizeof *ids);
    assert_memory_equal(scores + 4, ((double[]){1, 13, 34}), 3 * sizeof *scores);
    FAILS(emb_topk_id(table, 1, 1, (emb_metric)9, ids, scores, &found), EMB_ERR, "emb_metric");
}

CASE(topk_gives_the_same_score_by_id_as_by_vector)
{
    emb_table_handle *table = create("t", 2);
    int64_t ids[2];
    double scores[2];
    size_t found;
    OK(emb_mset(table, IDS(1, 2), FLOATS(1, 0, 3, 4), EMB_F32));
    OK(emb_topk(table, FLOATS(1, 0), 1, EMB_F32, 2, EMB_METRIC_COSINE, ids, scores, &found));
    assert_true(found == 2 && ids[1] == 2 && scores[1] == (double)0.6F);
    OK(emb_topk_id(table, 1, 2, EMB_METRIC_COSINE, ids, scores, &found));
    assert_true(found == 1 && ids[0] == 2 && scores[0] == (double)0.6F);
}

CASE(eval_lends_a_result_or_converts_it_into_the_callers_buffer)
{
    int32_t ids[] = {1, 3, 99};
    double wide[6];
    float few[5];
    emb_array input = VECTOR("i", EMB_I32, ids);
    emb_array result = {0};
    fill(create("t", 2), 4);
    OK(emb_eval(client, "t[i] / 2", &input, 1, &result));
    assert_true(result.dtype == EMB_F32 && result.dims.rank == 2 && result.dims.sizes[0] == 3);
    ASSERT_FLOATS(result.data, 0.5F, 0.5F, 1.5F, 1.5F, 3.5F, 3.5F);
    OK(emb_eval(client, "t[i] / 2", &input, 1, &(emb_array)OUTPUT(NULL, EMB_F64, wide)));
    assert_true(wide[0] == 0.5 && wide[5] == 3.5);
    FAILS(emb_eval(client, "t[i]", &input, 1, &(emb_array)OUTPUT(NULL, EMB_F32, few)), EMB_ERR,
          "at most 5 values, got the shape [3,2]");
    FAILS(emb_eval(client, "t[j]", NULL, 0, &result), EMB_ERR, "input 'j' was not given");
    FAILS(emb_eval(client, "absent[i]", &input, 1, &result), EMB_NOTABLE, "absent");
    input.dtype = EMB_Q8;
    FAILS(emb_eval(client, "i", &input, 1, &result), EMB_ERR, "other than EMB_Q8");
}

CASE(an_output_may_be_an_inputs_buffer)
{
    float values[] = {1, 2, 3, 4};
    create("t", 1);
    OK(emb_eval(client, "transpose(reshape(x, [2, 2]))", &(emb_array)VECTOR("x", EMB_F32, values),
                1, &(emb_array)OUTPUT(NULL, EMB_F32, values)));
    ASSERT_FLOATS(values, 1, 3, 2, 4);
}

CASE(a_result_that_the_library_lent_may_be_the_next_input)
{
    emb_array value = {.name = "x"};
    create("t", 1);
    OK(emb_eval(client, "[[1.5, 2], [3, 4]]", NULL, 0, &value));
    for (int turn = 0; turn < 3; turn++) {
        emb_array input = value;
        OK(emb_eval(client, "transpose(x + x) - transpose(x) + 1", &input, 1, &value));
    }
    ASSERT_FLOATS(value.data, 4.5F, 6, 5, 7);
}

CASE(a_predictor_runs_on_what_its_buffers_hold_now)
{
    int64_t ids[] = {1, 2, 3};
    float scores[3];
    int16_t count[1];
    emb_array input = VECTOR("i", EMB_I64, ids);
    emb_array outputs[] = {OUTPUT("n", EMB_I16, count), OUTPUT("score", EMB_F32, scores)};
    emb_predictor ranker = {"p", &input, 1, outputs, 2};
    fill(create("t", 2), 8);
    FAILS(emb_run(client, &ranker), EMB_ERR, "no predictor is named 'p'");
    FAILS(emb_prepare(client, "p", "score ="), EMB_ERR, "position 8");
    OK(emb_prepare(client, "p", "score = dot(t[i], t[2]); n = sum(greater(score, 5))"));
    OK(emb_run(client, &ranker));
    ASSERT_FLOATS(scores, 4, 8, 12);
    assert_int_equal(*count, 2);
    ids[0] = 5;
    input.dims.sizes[0] = 1;
    OK(emb_run(client, &ranker));
    assert_true(outputs[1].dims.sizes[0] == 1 && *scores == 20 && *count == 1);
    outputs[0].name = "nope";
    FAILS(emb_run(client, &ranker), EMB_ERR, "got 'nope'");
}

CASE(train_gives_the_loss_before_its_step)
{
    emb_table_handle *table;
    int64_t ids[] = {1, 1, 2};
    emb_predictor model = {"p", &(emb_array)VECTOR("i", EMB_I64, ids), 1, NULL, 0};
    double loss;
    create("other", 1);
    OK(emb_create(client, "t", 1, EMB_F32, "INIT CONSTANT 4 LR 0.125", &table));
    OK(emb_prepare(client, "p", "x = t[i]; loss = sum(x * x)"));
    OK(emb_train(client, &model, &loss));
    assert_true(loss == 48 && first_value(table, 1) == 2 && first_value(table, 2) == 3);
    OK(emb_train(client, &model, NULL));
    assert_true(first_value(table, 1) == 1);
}
