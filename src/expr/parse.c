/* program   = statement {";" statement} [";"]
 * statement = [name "="] sum
 * sum       = product {("+" | "-") product}
 * product   = signed {("*" | "/" | "%" | "@") signed}
 * signed    = "-" signed | atom {"[" subscripts "]"}
 * atom      = literal | "(" sum ")" | name | name "(" arguments ")" | table "[" sum "]" */
#include "expr/parser.h"

enum { MOST_CHAINED = 64 };

static void *expected(const emb_composer *self, const char *what)
{
    emb_token got = self->token;
    return EMB_FAIL_AT(self, got, "expected %s, got %s", what,
                       got.kind == EMB_TOKEN_END ? "the end" : EMB_QUOTE(got.text));
}

static emb_token advance(emb_composer *self)
{
    emb_token taken = self->token;
    self->token = emb_token_after(taken, self->end);
    return taken;
}

static bool accept(emb_composer *self, int kind)
{
    return self->token.kind == kind && advance(self).kind == kind;
}

/* Whether `name =` comes next. */
static bool is_naming(const emb_composer *self)
{
    return self->token.kind == EMB_TOKEN_NAME &&
           emb_token_after(self->token, self->end).kind == '=';
}

static void skip_naming(emb_composer *self)
{
    self->token = emb_token_after(emb_token_after(self->token, self->end), self->end);
}

#define CALL(at, name, ...)                                                                        \
    emb_composer_call(self, at, emb_operator_find(name), (emb_term *[EMB_MAX_ARGS]){__VA_ARGS__})

static emb_term *parse_sum(emb_composer *self);

static emb_term *parse_dtype(emb_composer *self)
{
    emb_token token = advance(self);
    emb_bytes text = token.text;
    if (token.kind == EMB_TOKEN_QUOTED)
        text = (emb_bytes){text.data + 1, text.size - 2};
    emb_term *term = emb_composer_term(self, token);
    if (term && emb_dtype_parse(text, &term->value.dtype, self->error) != EMB_OK)
        return emb_composer_blame(self, token);
    return term;
}

/* Where the next argument goes, given that it is the `count`th; or -1. */
static int parse_place(emb_composer *self, const emb_operator *op, size_t count)
{
    emb_token token = self->token;
    bool named = is_naming(self);
    for (int i = 0; i < EMB_MAX_ARGS && op->params[i].name; i++) {
        if (named ? emb_bytes_is(token.text, op->params[i].name) : (size_t)i == count) {
            if (named)
                skip_naming(self);
            return i;
        }
    }
    if (named)
        (void)EMB_FAIL_AT(self, token, "%s has no parameter %s", op->name, EMB_QUOTE(token.text));
    else
        (void)EMB_FAIL_AT(self, token, "expected at most %zu arguments for %s, got more", count,
                          op->name);
    return -1;
}

static emb_term *parse_call(emb_composer *self, emb_token at)
{
    const emb_operator *op = emb_operator_find(at.text);
    if (!op)
        return EMB_FAIL_AT(self, at, "expected an operator (EMB.OPERATORS lists them), got %s",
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
            return EMB_FAIL_AT(self, start, "%s is given twice", op->params[place].name);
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
            return EMB_FAIL_AT(self, start, "expected at most %d operands",
                               EMB_MAX_OPERANDS + MOST_CHAINED);
    }
    args[0] = emb_composer_call(self, at, op, args);
    for (size_t i = 0; args[0] && i < further_count; i++) {
        args[1] = further[i];
        args[0] = emb_composer_call(self, at, op, args);
    }
    return args[0];
}

/* The token that closes the bracket at hand, or the end; and whether a ':' or ',' is right inside.
 */
static emb_token find_closer(const emb_composer *self, bool *is_divided)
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

static emb_term *parse_gather(emb_composer *self, emb_token at)
{
    emb_name *table = emb_composer_table(self, at);
    if (!table)
        return NULL;
    emb_term *ids =
        accept(self, '[') ? parse_sum(self) : expected(self, "'[' after a table's name");
    if (!ids || !accept(self, ']'))
        return ids ? expected(self, "']'") : NULL;
    emb_term *term = CALL(at, emb_bytes_of("table[ids]"), ids);
    if (term)
        term->name = table;
    return term;
}

static emb_term *parse_named(emb_composer *self, emb_token at)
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
    return emb_composer_input(self, at);
}

static emb_term *parse_atom(emb_composer *self)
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
    return emb_composer_literal(
        self, first,
        (emb_bytes){first.text.data, (size_t)(last.data + last.size - first.text.data)});
}

/* `i` or `start:stop:step`, which is a call of split or slice. */
static emb_term *parse_subscript(emb_composer *self, emb_term *whole, size_t *axis)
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
        emb_composer_literal(self, at, (emb_bytes){&"012345678"[EMB_MIN(*axis, EMB_MAX_RANK)], 1});
    *axis += count > 1;
    if (!number)
        return NULL;
    return CALL(at, emb_bytes_of(count > 1 ? "slice" : "split"), whole, number, parts[0], parts[1],
                parts[2]);
}

static emb_term *parse_subscripted(emb_composer *self)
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

static emb_term *parse_signed(emb_composer *self)
{
    emb_token first = self->token;
    emb_token next = first.kind == '-' ? emb_token_after(first, self->end) : first;
    bool is_number = next.kind == EMB_TOKEN_NUMBER && next.text.data == first.text.data + 1;
    if (self->nesting++ == EMB_MAX_NESTING)
        return EMB_FAIL_AT(self, first, "expected nesting at most %d deep", EMB_MAX_NESTING);
    emb_term *term;
    if (is_number || !accept(self, '-'))
        term = parse_subscripted(self);
    else if ((term = parse_signed(self)))
        term = CALL(first, emb_bytes_of("negative"), term);
    self->nesting--;
    return term;
}

static emb_term *parse_infix(emb_composer *self, const char *signs,
                             emb_term *(*parse_side)(emb_composer *))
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

static emb_term *parse_product(emb_composer *self)
{
    return parse_infix(self, "*/%@", parse_signed);
}

static emb_term *parse_sum(emb_composer *self)
{
    return parse_infix(self, "+-", parse_product);
}

static emb_name *parse_statement(emb_composer *self)
{
    emb_token at = self->token;
    bool named = is_naming(self);
    if (named)
        skip_naming(self);
    emb_term *term = parse_sum(self);
    if (!term)
        return NULL;
    if (!accept(self, ';') && self->token.kind != EMB_TOKEN_END)
        return expected(self, "an operator, ';' or the end");
    if (!named && self->token.kind != EMB_TOKEN_END)
        return EMB_FAIL_AT(self, at, "only the last statement can do without `name =`");
    return emb_composer_statement(self, at, named, term);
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
    emb_composer self = {.text = text,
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
