/* Adds terms and names to a program, within its limits. */
#include "expr/parser.h"

static size_t position_of(const emb_composer *self, emb_token token)
{
    return (size_t)(token.text.data - self->text.data) + 1;
}

void *emb_composer_blame(const emb_composer *self, emb_token token)
{
    (void)emb_error_prefix(self->error, "position %zu", position_of(self, token));
    return NULL;
}

emb_term *emb_composer_term(emb_composer *self, emb_token at)
{
    if (++self->term_count > EMB_MAX_TERMS)
        return EMB_FAIL_AT(self, at, "expected at most %d operators, literals and inputs",
                           EMB_MAX_TERMS);
    emb_term *term = emb_scratch_take(self->scratch, 1, sizeof *term, self->error);
    if (term)
        *term = (emb_term){.position = position_of(self, at)};
    return term;
}

static emb_name *add_name(emb_composer *self, emb_names *names, emb_token at, emb_term *term)
{
    if (names->count++ == EMB_MAX_NAMES)
        return EMB_FAIL_AT(self, at, "expected at most %d each of inputs, tables and statements",
                           EMB_MAX_NAMES);
    emb_name *name = emb_scratch_take(self->scratch, 1, sizeof *name, self->error);
    if (!name)
        return NULL;
    *name = (emb_name){.text = at.text, .term = term};
    *(names->last ? &names->last->next : &names->first) = name;
    return names->last = name;
}

emb_term *emb_composer_literal(emb_composer *self, emb_token at, emb_bytes text)
{
    emb_term *term = emb_composer_term(self, at);
    if (term && emb_value_parse(text, self->scratch, &term->value, self->error) != EMB_OK)
        return emb_composer_blame(self, at);
    return term;
}

emb_term *emb_composer_call(emb_composer *self, emb_token at, const emb_operator *op,
                            emb_term *const args[EMB_MAX_ARGS])
{
    emb_term *term = emb_composer_term(self, at);
    for (size_t i = 0; term && i < EMB_MAX_ARGS && op->params[i].name; i++) {
        const char *initial = op->params[i].initial;
        emb_term *arg = args[i];
        if (!arg && !initial)
            return EMB_FAIL_AT(self, at, "%s needs its argument %s", op->name, op->params[i].name);
        if (!arg && *initial && !(arg = emb_composer_literal(self, at, emb_bytes_of(initial))))
            return NULL;
        term->op = op;
        term->args[i] = arg;
        term->chain = EMB_MAX(term->chain, arg ? arg->chain + 1 : 0);
    }
    if (term && term->chain > EMB_MAX_CHAIN)
        return EMB_FAIL_AT(self, at, "expected a chain of at most %d operators", EMB_MAX_CHAIN);
    return term;
}

emb_name *emb_composer_table(emb_composer *self, emb_token at)
{
    emb_bytes text = at.text;
    if (at.kind == EMB_TOKEN_QUOTED) {
        char *plain = emb_scratch_take(self->scratch, text.size, 1, self->error);
        if (!plain)
            return NULL;
        text = (emb_bytes){plain, emb_token_unquote(at, plain)};
    }
    emb_names *tables = &self->program->tables;
    emb_name *table = emb_names_find(tables, text);
    if (!table && !(table = add_name(self, tables, at, NULL)))
        return NULL;
    table->text = text;
    return table;
}

static bool is_keyword(emb_bytes name)
{
    static const char *const keywords[] = {"AS", "BLOB", "ONCE", "OUTPUT", "PROFILE", "WITHSHAPE"};
    for (size_t i = 0; i < EMB_COUNT_OF(keywords); i++)
        if (emb_bytes_is(name, keywords[i]))
            return true;
    return false;
}

emb_term *emb_composer_input(emb_composer *self, emb_token at)
{
    const emb_name *name = emb_names_find(&self->program->inputs, at.text);
    if (name)
        return name->term;
    if (is_keyword(at.text))
        return EMB_FAIL_AT(self, at, "%s is an option of the commands, so it cannot name an input",
                           EMB_QUOTE(at.text));
    emb_term *term = emb_composer_term(self, at);
    return term && (term->name = add_name(self, &self->program->inputs, at, term)) ? term : NULL;
}

emb_name *emb_composer_statement(emb_composer *self, emb_token at, bool named, emb_term *term)
{
    emb_program *program = self->program;
    emb_bytes text = named ? at.text : emb_bytes_of(EMB_RESULT_NAME);
    emb_name *earlier = emb_names_find(&program->statements, text);
    if (earlier || (named && emb_names_find(&program->inputs, text))) {
        if (named || earlier != program->statements.last || earlier->term != term)
            return EMB_FAIL_AT(self, at, "the name %s is already in use", EMB_QUOTE(text));
        earlier->is_used = false;
        return earlier;
    }
    emb_name *statement = add_name(self, &program->statements, at, term);
    if (statement)
        statement->text = text;
    return statement;
}
