#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"

enum { EXIT_USAGE = 2 };

static const emb_subcommand *const subcommands[] = {&emb_cli_import,  &emb_cli_export,
                                                    &emb_cli_sync,    &emb_cli_inspect,
                                                    &emb_cli_salvage, &emb_cli_bench};

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static void print_overview(FILE *out)
{
    (void)fputs("Usage: embstore COMMAND [ARGUMENT]...\n\n", out);
    for (size_t i = 0; i < EMB_COUNT_OF(subcommands); i++)
        (void)fprintf(out, "  %-10s%s\n", subcommands[i]->name, subcommands[i]->summary);
    (void)fputs(
        "\n`embstore COMMAND --help` says more, and `embstore --version` gives the version.\n"
        "The server is `embstore-server`. To list or read its tables, use `redis-cli -p 7379`.\n",
        out);
}

static void print_usage(FILE *out, const emb_subcommand *command)
{
    (void)fprintf(out, "Usage: embstore %s %s\n%s\n", command->name, command->operands,
                  command->summary);
}

static void print_help(const emb_subcommand *command)
{
    print_usage(stdout, command);
    printf("\n%s", command->details);
    if (command->print_flags)
        command->print_flags(stdout);
}

static int run(const emb_subcommand *command, char **operands)
{
    size_t count = 0;
    for (; operands[count]; count++) {
        if (asks_for_help(operands[count])) {
            print_help(command);
            return EXIT_SUCCESS;
        }
    }
    if (count < command->least_operands || count > command->most_operands) {
        print_usage(stderr, command);
        (void)fprintf(stderr, "`embstore %s --help` says more.\n", command->name);
        return EXIT_USAGE;
    }
    emb_error error;
    if (command->run(operands, &error) == EMB_OK)
        return EXIT_SUCCESS;
    (void)fflush(stdout);
    (void)fprintf(stderr, "embstore: %s\n", error.message);
    return EXIT_FAILURE;
}

static int dispatch(char **words)
{
    if (words[0] && (asks_for_help(words[0]) || strcmp(words[0], "help") == 0)) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (words[0] && strcmp(words[0], "--version") == 0) {
        puts("embstore " PACKAGE_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; words[0] && i < EMB_COUNT_OF(subcommands); i++)
        if (strcmp(words[0], subcommands[i]->name) == 0)
            return run(subcommands[i], words + 1);
    if (words[0])
        (void)fprintf(stderr, "embstore: no command is named %s\n",
                      EMB_QUOTE(emb_bytes_of(words[0])));
    print_overview(stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("embstore: cannot write the output");
        return EXIT_FAILURE;
    }
    return status;
}
