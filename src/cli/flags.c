#include <getopt.h>

#include "cli/cli.h"

/* getopt takes the word before the first for the program's name, which is the subcommand's. */
emb_status emb_cli_next_flag(char **words, const struct option *options, int *found,
                             emb_error *error)
{
    char **all = words - 1;
    int count = 1;
    while (all[count])
        count++;
    *found = getopt_long(count, all, ":", options, NULL);
    if (*found != ':' && *found != '?')
        return EMB_OK;
    /* What follows '=' may be a password. */
    emb_bytes flag = {all[optind - 1], strcspn(all[optind - 1], "=")};
    return emb_fail(error, EMB_ERR, "%s %s; see --help",
                    *found == ':' ? "expected a value after" : "unknown flag", EMB_QUOTE(flag));
}

char **emb_cli_operands(char **words)
{
    return words - 1 + optind;
}
