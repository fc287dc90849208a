/* Help and reference pages, written from the declarations of the settings and the commands. */
#ifndef EMB_SERVER_REFERENCE_H
#define EMB_SERVER_REFERENCE_H

#include "server/registry.h"

void emb_print_help(FILE *out);

/* In Markdown: the generated parts of docs/configuration.md and docs/commands.md. */
void emb_print_settings_reference(FILE *out);
void emb_print_command_reference(const emb_registry *registry, FILE *out);

#endif
