/* program   = statement {";" statement} [";"]
 * statement = [name "="] sum
 * sum       = product {("+" | "-") product}
 * product   = signed {("*" | "/" | "%" | "@") signed}
 * signed    = "-" signed | atom {"[" subscripts "]"}
 * atom      = literal | "(" sum ")" | name | name "(" arguments ")" | table "[" sum "]"
 *
 * A function that gives NULL has set the error. */
#include "expr/lexer.h"
#include "expr/program.h"

enum { MOST_CHAINED = 64 };

typedef struct parser {
    emb_bytes text;
    const char *end;
    emb_token token;
    emb_program *program;
    emb_scratch *scratch;
    emb_error *error;
    size_t nesting, term_count;
} parser;

static size_t position_of(const parser *self, emb_token token)
{
    return (size_t)(token.text.data - self->text.data) + 1;
}

static void *blame(const parser *self, emb_token token)
{
    (void)emb_error_prefix(self->error, "position %zu", position_of(self, token));
    return NULL;
}

#define FAIL_AT(token, ...) (emb_error_set(self->error, EMB_ERR, __VA_ARGS__), blame(self, token))

static void *expected(const parser *self, const char *what)
{
    emb_token got = self->token;
    return FAIL_AT(got, "expected %s, got %s", what,
                   got.kind == EMB_TOKEN_END ? "the end" : EMB_QUOTE(got.text));
}

static emb_token advance(parser *self)
{
    emb_token taken = self->token;
    self->token = emb_token_after(taken, self->end);
    return taken;
}

static bool accept(parser *self, int kind)
{
    return self->token.kind == kind && advance(self).kind == kind;
}

/* Whether `name =` comes next. */
static bool is_naming(const parser *self)
{
    return self->token.kind == EMB_TOKEN_NAME &&
           emb_token_after(self->token, self->end).kind == '=';
}

static emb_term *new_term(parser *self, emb_token at)
{
    if (++self->term_count > EMB_MAX_TERMS)
        return FAIL_AT(at, "expected at most %d operators, literals and inputs", EMB_MAX_TERMS);
    emb_term *term = emb_scratch_take(self->scratch, 1, sizeof *term, self->error);
    if (term)
        *term = (emb_term){.position = position_of(self, at)};
    return term;
}

static emb_name *add_name(parser *self, emb_names *names, emb_token at, emb_term *term)
{
    if (names->count++ == EMB_MAX_NAMES)
        return FAIL_AT(at, "expected at most %d each of inputs, tables and statements",
                       EMB_MAX_NAMES);
    emb_name *name = emb_scratch_take(self->scratch, 1, sizeof *name, self->error);
    if (!name)
        return NULL;
    *name = (emb_name){.text = at.text, .term = term};
    *(names->last ? &names->last->next : &names->first) = name;
    return names->last = name;
}

static emb_term *literal(parser *self, emb_token at, emb_bytes text)
{
    emb_term *term = new_term(self, at);
    if (term && emb_value_parse(text, self->scratch, &term->value, self->error) != EMB_OK)
        return blame(self, at);
    return term;
}

/* Fills in the defaults. */
static emb_term *call(parser *self, emb_token at, const emb_operator *op,
                      emb_term *const args[EMB_MAX_ARGS])
{
    emb_term *term = new_term(self, at);
    for (size_t i = 0; term && i < EMB_MAX_ARGS && op->params[i].name; i++) {
        const char *initial = op->params[i].initial;
        emb_term *arg = args[i];
        if (!arg && !initial)
            return FAIL_AT(at, "%s needs its argument %s", op->name, op->params[i].name);
        if (!arg && *initial && !(arg = literal(self, at, emb_bytes_of(initial))))
            return NULL;
        term->op = op;
        term->args[i] = arg;
        term->chain = EMB_MAX(term->chain, arg ? arg->chain + 1 : 0);
    }
    if (term && term->chain > EMB_MAX_CHAIN)
        return FAIL_AT(at, "expected a chain of at most %d operators", EMB_MAX_CHAIN);
    return term;
}

#define CALL(at, name, ...)                                                                        \
    call(self, at, emb_operator_find(name), (emb_term *[EMB_MAX_ARGS]){__VA_ARGS__})

static emb_term *parse_sum(parser *self);

static emb_term *parse_dtype(parser *self)
{
    emb_token token = advance(self);
    emb_bytes text = token.text;
    if (token.kind == EMB_TOKEN_QUOTED)
        text = (emb_bytes){text.data + 1, text.size - 2};
    emb_term *term = new_term(self, token);
    if (term && emb_dtype_parse(text, &term->value.dtype, self->error) != EMB_OK)
        return blame(self, token);
    return term;
}

/* Where the next argument goes, given that it is the `count`th; or -1. */
static int parse_place(parser *self, const emb_operator *op, size_t count)
{
    emb_token token = self->token;
    bool named = is_naming(self);
    for (int i = 0; i < EMB_MAX_ARGS && op->params[i].name; i++) {
        if (named ? emb_bytes_is(token.text, op->params[i].name) : (size_t)i == count) {
            self->token =
                named ? emb_token_after(emb_token_after(token, self->end), self->end) : token;
            return i;
        }
    }
    if (named)
        (void)FAIL_AT(token, "%s has no parameter %s", op->name, EMB_QUOTE(token.text));
    else
        (void)FAIL_AT(token, "expected at most %zu arguments for %s, got more", count, op->name);
    return -1;
}

static emb_term *parse_call(parser *self, emb_token at)
{
    const emb_operator *op = emb_operator_find(at.text);
    if (!op)
        return FAIL_AT(at, "expected an operator (EMB.OPERATORS lists them), got %s",
                       EMB_QUOTE(at.text));
    emb_term *args[EMB_MAX_ARGS] = {0};
    emb_term *further[MOST_CHAINED];
    size_t further_count = 0;
    for (size_t count = 0; !accept(self, ')'); count++) {
        if (count > 0 && !accept(self, ','))
            return expected(self, "',' or ')'");
        emb_token start = self->token;
        bool named = is_naming(self);
        int place = parse_place(self, op, count - further_count);
        if (place < 0)
            return NULL;
        if (args[place])
            return FAIL_AT(start, "%s is given twice", op->params[place].name);
        emb_term *arg =
            op->dtypes == EMB_SETS_DTYPE && place == 1 ? parse_dtype(self) : parse_sum(self);
        if (!arg)
            return NULL;
        bool is_number = arg->value.data && arg->value.dims.rank == 0;
        if (!op->chains || named || place < EMB_MAX_OPERANDS || is_number)
            args[place] = arg;
        else if (further_count < MOST_CHAINED)
            further[further_count++] = arg;
        else
            return FAIL_AT(start, "expected at most %d operands", EMB_MAX_OPERANDS + MOST_CHAINED);
    }
    args[0] = call(self, at, op, args);
    for (size_t i = 0; args[0] && i < further_count; i++) {
        args[1] = further[i];
        args[0] = call(self, at, op, args);
    }
    return args[0];
}

/* The token that closes the bracket at hand, or the end; and whether a ':' or ',' is right inside.
 */
static emb_token find_closer(const parser *self, bool *is_divided)
{
    emb_token token = self->token;
    for (size_t depth = 0; token.kind != EMB_TOKEN_END; token = emb_token_after(token, self->end)) {
        depth += token.kind == '[' || token.kind == '(';
        depth -= token.kind == ']' || token.kind == ')';
        if (depth == 0)
            break;
        *is_divided |= depth == 1 && (token.kind == ':' || token.kind == ',');
    }
    return token;
}

static emb_term *parse_gather(parser *self, emb_token at)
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
    emb_term *ids =
        accept(self, '[') ? parse_sum(self) : expected(self, "'[' after a table's name");
    if (!ids || !accept(self, ']'))
        return ids ? expected(self, "']'") : NULL;
    emb_term *term = CALL(at, emb_bytes_of("table[ids]"), ids);
    if (term)
        term->name = table;
    return term;
}

static bool is_keyword(emb_bytes name)
{
    static const char *const keywords[] = {"AS", "BLOB", "ONCE", "OUTPUT", "PROFILE", "WITHSHAPE"};
    for (size_t i = 0; i < EMB_COUNT_OF(keywords); i++)
        if (emb_bytes_is(name, keywords[i]))
            return true;
    return false;
}

static emb_term *parse_named(parser *self, emb_token at)
{
    if (accept(self, '('))
        return parse_call(self, at);
    emb_name *name = emb_names_find(&self->program->statements, at.text);
    if (name) {
        name->is_used = true;
        return name->term;
    }
    bool is_slice = false;
    if (self->token.kind == '[' && (find_closer(self, &is_slice), !is_slice))
        return parse_gather(self, at);
    if ((name = emb_names_find(&self->program->inputs, at.text)))
        return name->term;
    if (is_keyword(at.text))
        return FAIL_AT(at, "%s is an option of the commands, so it cannot name an input",
                       EMB_QUOTE(at.text));
    emb_term *term = new_term(self, at);
    return term && (term->name = add_name(self, &self->program->inputs, at, term)) ? term : NULL;
}

static emb_term *parse_atom(parser *self)
{
    emb_token first = self->token;
    if (accept(self, EMB_TOKEN_NAME))
        return parse_named(self, first);
    if (accept(self, EMB_TOKEN_QUOTED))
        return parse_gather(self, first);
    if (accept(self, '(')) {
        emb_term *inner = parse_sum(self);
        return !inner || accept(self, ')') ? inner : expected(self, "')'");
    }
    bool unused = false;
    if (first.kind == '[')
        self->token = find_closer(self, &unused);
    else if (!accept(self, '-') && first.kind != EMB_TOKEN_NUMBER)
        return expected(self, "a value");
    emb_bytes last = advance(self).text;
    return literal(self, first,
                   (emb_bytes){first.text.data, (size_t)(last.data + last.size - first.text.data)});
}

/* `i` or `start:stop:step`, which is a call of split or slice. */
static emb_term *parse_subscript(parser *self, emb_term *whole, size_t *axis)
{
    emb_token at = self->token;
    emb_term *parts[3] = {0};
    size_t count = 0;
    do {
        int next = self->token.kind;
        bool is_empty = next == ':' || (count > 0 && (next == ',' || next == ']'));
        if (!is_empty && !(parts[count] = parse_sum(self)))
            return NULL;
    } while (++count < EMB_COUNT_OF(parts) && accept(self, ':'));
    emb_term *number =
        literal(self, at, (emb_bytes){&"012345678"[EMB_MIN(*axis, EMB_MAX_RANK)], 1});
    *axis += count > 1;
    if (!number)
        return NULL;
    return CALL(at, emb_bytes_of(count > 1 ? "slice" : "split"), whole, number, parts[0], parts[1],
                parts[2]);
}

static emb_term *parse_subscripted(parser *self)
{
    emb_term *term = parse_atom(self);
    while (term && accept(self, '[')) {
        size_t axis = 0;
        do
            term = parse_subscript(self, term, &axis);
        while (term && accept(self, ','));
        if (term && !accept(self, ']'))
            return expected(self, "']'");
    }
    return term;
}

static emb_term *parse_signed(parser *self)
{
    emb_token first = self->token;
    emb_token next = first.kind == '-' ? emb_token_after(first, self->end) : first;
    bool is_number = next.kind == EMB_TOKEN_NUMBER && next.text.data == first.text.data + 1;
    if (self->nesting++ == EMB_MAX_NESTING)
        return FAIL_AT(first, "expected nesting at most %d deep", EMB_MAX_NESTING);
    emb_term *term;
    if (is_number || !accept(self, '-'))
        term = parse_subscripted(self);
    else if ((term = parse_signed(self)))
        term = CALL(first, emb_bytes_of("negative"), term);
    self->nesting--;
    return term;
}

static emb_term *parse_infix(parser *self, const char *signs, emb_term *(*parse_side)(parser *))
{
    emb_term *left = parse_side(self);
    while (left && self->token.kind > 0 && self->token.kind < EMB_TOKEN_END &&
           strchr(signs, self->token.kind)) {
        emb_token sign = advance(self);
        emb_term *right = parse_side(self);
        left = right ? CALL(sign, sign.text, left, right) : NULL;
    }
    return left;
}

static emb_term *parse_product(parser *self)
{
    return parse_infix(self, "*/%@", parse_signed);
}

static emb_term *parse_sum(parser *self)
{
    return parse_infix(self, "+-", parse_product);
}

static emb_name *parse_statement(parser *self)
{
    emb_program *program = self->program;
    emb_token at = self->token;
    bool named = is_naming(self);
    if (named)
        self->token = emb_token_after(emb_token_after(at, self->end), self->end);
    emb_term *term = parse_sum(self);
    if (!term)
        return NULL;
    if (!accept(self, ';') && self->token.kind != EMB_TOKEN_END)
        return expected(self, "an operator, ';' or the end");
    if (!named && self->token.kind != EMB_TOKEN_END)
        return FAIL_AT(at, "only the last statement can do without `name =`");
    emb_bytes text = named ? at.text : emb_bytes_of(EMB_RESULT_NAME);
    emb_name *earlier = emb_names_find(&program->statements, text);
    if (earlier || (named && emb_names_find(&program->inputs, text))) {
        if (named || earlier != program->statements.last || earlier->term != term)
            return FAIL_AT(at, "the name %s is already in use", EMB_QUOTE(text));
        earlier->is_used = false;
        return earlier;
    }
    emb_name *statement = add_name(self, &program->statements, at, term);
    if (statement)
        statement->text = text;
    return statement;
}

emb_status emb_program_parse(emb_bytes text, emb_scratch *scratch, emb_program *program,
                             emb_error *error)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};
    *program = (emb_program){0};
    if (text.size > EMB_MAX_PROGRAM_BYTES)
        return emb_fail(error, EMB_ERR, "expected a program of at most %d bytes, got %zu",
                        EMB_MAX_PROGRAM_BYTES, text.size);
    bool marked = text.size >= sizeof byte_order_mark &&
                  memcmp(text.data, byte_order_mark, sizeof byte_order_mark) == 0;
    parser self = {.text = text,
                   .end = text.data + text.size,
                   .program = program,
                   .scratch = scratch,
                   .error = error};
    self.token = emb_token_at(text.data + (marked ? sizeof byte_order_mark : 0), self.end);
    do {
        if (!parse_statement(&self))
            return error->code;
    } while (self.token.kind != EMB_TOKEN_END);
    return EMB_OK;
}
