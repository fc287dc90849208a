/* What can be told of an operator from its declaration. */
#include "expr/rules.h"

#define PRINT(...) ((void)fprintf(out, __VA_ARGS__))

/* `sum(x, [axis], keep=0)`, and its other spellings; each between two of `quote`. */
static void print_usage(const emb_operator *op, const char *quote, FILE *out)
{
    bool is_call = op->dtypes != EMB_READS_TABLE;
    PRINT("%s%s", quote, op->name);
    for (size_t i = 0; is_call && i < EMB_MAX_ARGS && op->params[i].name; i++) {
        const emb_operator_param *param = &op->params[i];
        PRINT("%s%s", i ? ", " : "(", op->chains && i == op->operand_count ? "..., " : "");
        PRINT(param->initial && !*param->initial ? "[%s]" : "%s", param->name);
        if (param->initial && *param->initial)
            PRINT("=%s", param->initial);
    }
    PRINT("%s%s", is_call ? ")" : "", quote);
    if (op->symbol)
        PRINT(", %sx %s y%s", quote, op->symbol, quote);
    if (op->alias)
        PRINT(", %s%s%s", quote, op->alias, quote);
}

void emb_operator_print_help(const emb_operator *op, FILE *out)
{
    print_usage(op, "", out);
    PRINT(": %s", op->help);
}

static void print_gradient(const emb_operator *op, FILE *out)
{
    for (size_t i = 0; i < EMB_MAX_OPERANDS && op->gradients[i]; i++)
        PRINT("%s`%s`", i ? " and " : "", op->gradients[i]);
    if (op->dtypes == EMB_READS_TABLE)
        PRINT("pushed to the table");
    else if (!op->kernel)
        PRINT("that of its parts");
    else if (!op->gradients[0])
        PRINT(op->gradient ? "goes back to where each value came from" : "none");
}

void emb_operators_print_reference(FILE *out)
{
    static const char *const dtypes[] = {[EMB_KEEPS_DTYPE] = "kept",
                                         [EMB_WIDENS] = "widest",
                                         [EMB_MAKES_FLOATS] = "widest, at least f32",
                                         [EMB_READS_TABLE] = "the table's; ids are integers",
                                         [EMB_SETS_DTYPE] = "as given"};
    PRINT("| Operator | Meaning | Dtype | Gradient |\n|---|---|---|---|\n");
    for (const emb_operator *op = emb_operators; op->name; op++) {
        PRINT("| ");
        print_usage(op, "`", out);
        PRINT(" | ");
        for (const char *at = op->help; *at; at++)
            PRINT(strchr("*[]", *at) ? "\\%c" : "%c", *at);
        PRINT(" | %s | ", dtypes[op->dtypes]);
        print_gradient(op, out);
        PRINT(" |\n");
    }
}
