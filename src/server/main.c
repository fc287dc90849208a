/* embstore-server. */
#include <stdlib.h>

#include "expr/operator.h"
#include "server/reference.h"
#include "server/server.h"

static bool is(const char *word, const char *flag)
{
    return word && strcmp(word, flag) == 0;
}

/* False if the arguments ask for a server instead. */
static bool print_what_is_asked(char **argv, const emb_registry *registry)
{
    for (; *argv; argv++) {
        if (is(*argv, "--help") || is(*argv, "-h"))
            emb_print_help(stdout);
        else if (is(*argv, "--version") || is(*argv, "-v"))
            (void)puts("embstore-server " PACKAGE_VERSION);
        else if (is(*argv, "--reference") && is(argv[1], "commands"))
            emb_print_command_reference(registry, stdout);
        else if (is(*argv, "--reference") && is(argv[1], "settings"))
            emb_print_settings_reference(stdout);
        else if (is(*argv, "--reference") && is(argv[1], "operators"))
            emb_operators_print_reference(stdout);
        else
            continue;
        return true;
    }
    return false;
}

int main(int argc, char **argv)
{
    static emb_server server;
    argv += argc > 0;
    emb_registry_init(&server.registry);
    if (print_what_is_asked(argv, &server.registry))
        return EXIT_SUCCESS;

    emb_error error;
    int status = EXIT_FAILURE;
    if (emb_settings_read(argv, &server.settings, &error) == EMB_OK)
        status = emb_server_run(&server);
    else
        (void)fprintf(stderr, "embstore-server: %s\n", error.message);
    emb_settings_free(&server.settings);
    return status;
}
