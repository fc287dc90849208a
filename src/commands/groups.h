/* The groups that make up emb_engine_groups. */
#ifndef EMB_COMMANDS_GROUPS_H
#define EMB_COMMANDS_GROUPS_H

#include "commands/command.h"

extern const emb_command_group emb_table_commands;
extern const emb_command_group emb_row_commands;
extern const emb_command_group emb_stage_commands;
extern const emb_command_group emb_dump_commands;
extern const emb_command_group emb_training_commands;
extern const emb_command_group emb_search_commands;

#endif
