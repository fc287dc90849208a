/* What the commands that run programs share. */
#ifndef EMB_COMMANDS_PROGRAMS_H
#define EMB_COMMANDS_PROGRAMS_H

#include "commands/operands.h"
#include "expr/graph.h"

/* For a front end to add, if it links src/expr. */
extern const emb_command_group emb_expression_commands;
extern const emb_command_group emb_predictor_commands;

extern const emb_param emb_param_predictor;
extern const emb_param emb_param_inputs; /* name literal | name BLOB dtype shape bytes ... */

/* A program, with its inputs bound and its tables found. */
typedef struct emb_job {
    emb_call *call;
    emb_program program;
    emb_graph graph;
} emb_job;

/* Calls `work` with the tables pinned, all as they were named at one moment; and again, if it fails
 * because one has lost its name. */
emb_status emb_job_run(emb_call *call, emb_bytes text, emb_status (*work)(emb_job *job));

/* emb_graph_plan, which also warns the front end of long work. */
emb_status emb_job_plan(emb_job *job);

/* The program of the predictor that the call names, in the session's scratch. */
emb_status emb_arg_predictor(emb_call *call, emb_bytes *text);

/* EMB.TRAIN's work. */
emb_status emb_job_train(emb_job *job);

#endif
