#include "store/spec.h"

#include <stdio.h>

#include "base/choices.h"
#include "base/words.h"
#include "view/layout.h"
#include "view/partition.h"

enum { MOST_WORDS = 64, MOST_TEXT_BYTES = 4096 };

/* A bit for each row of emb_table_options. */
typedef uint32_t option_set;

static option_set bit_of(const emb_option *option)
{
    return 1U << (option - emb_table_options);
}

emb_status emb_name_check(emb_bytes name, emb_error *error)
{
    if (emb_bytes_equal(name, emb_bytes_of(EMB_PREDICTOR_TABLE)))
        return EMB_OK;
    if (name.size < 1 || name.size > EMB_MAX_NAME_BYTES)
        return emb_fail(error, EMB_ERR, "expected a table name of 1 to %d bytes, got %zu",
                        EMB_MAX_NAME_BYTES, name.size);
    for (size_t at = 0; at < name.size;) {
        size_t bytes = emb_printable_bytes((emb_bytes){name.data + at, name.size - at});
        if (bytes == 0)
            return emb_fail(
                error, EMB_ERR,
                "expected a table name in printable UTF-8, got byte 0x%02x at offset %zu",
                (unsigned char)name.data[at], at);
        at += bytes;
    }
    return EMB_OK;
}

static const emb_option *find_option(emb_bytes word)
{
    for (const emb_option *option = emb_table_options; option->name; option++)
        if (emb_bytes_is(word, option->name))
            return option;
    return NULL;
}

static emb_status unknown_option(emb_bytes word, emb_error *error)
{
    emb_choices names = {0};
    for (const emb_option *option = emb_table_options; option->name; option++)
        emb_choices_add(&names, "%s", option->name);
    return emb_fail(error, EMB_ERR, "unknown option %s; expected one of %s", EMB_QUOTE(word),
                    names.text);
}

static emb_status read_words(const emb_bytes *words, size_t count, emb_spec *spec,
                             option_set *given, emb_error *error)
{
    for (size_t at = 0; at < count;) {
        const emb_option *option = find_option(words[at]);
        if (!option)
            return unknown_option(words[at], error);
        if (*given & bit_of(option))
            return emb_fail(error, EMB_ERR, "%s is given twice", option->name);
        if (++at == count)
            return emb_fail(error, EMB_ERR, "expected %s %s, got no value", option->name,
                            option->value);
        size_t used = 1;
        if (option->parse(option, words + at, count - at, &used, spec, error) != EMB_OK)
            return emb_error_prefix(error, "%s", option->name);
        *given |= bit_of(option);
        at += used;
    }
    return EMB_OK;
}

/* Lays the options in `text` over `spec`. */
static emb_status read_options(emb_bytes text, emb_spec *spec, option_set *given, emb_error *error)
{
    char copy[MOST_TEXT_BYTES];
    if (text.size > sizeof copy)
        return emb_fail(error, EMB_ERR, "expected at most %zu bytes of options, got %zu",
                        sizeof copy, text.size);
    emb_words line = {copy, text.size ? mempcpy(copy, text.data, text.size) : copy};
    emb_bytes words[MOST_WORDS];
    *given = 0;
    for (size_t count = 0; count < MOST_WORDS; count++) {
        EMB_TRY(emb_words_next(&line, &words[count], error));
        if (!words[count].data)
            return read_words(words, count, spec, given, error);
    }
    return emb_fail(error, EMB_ERR, "expected fewer than %d words of options", MOST_WORDS);
}

/* Writes its value in any case. */
static bool is_unused_knob(const emb_option *option, const emb_spec *spec,
                           char text[EMB_OPTION_TEXT_BYTES])
{
    return !option->format(option, spec, text) && option->type == EMB_OPTION_REAL;
}

static emb_status check(const emb_spec *spec, option_set given, emb_error *error)
{
    char text[EMB_OPTION_TEXT_BYTES];
    for (const emb_option *option = emb_table_options; option->name; option++)
        if (given & bit_of(option) && is_unused_knob(option, spec, text))
            return emb_fail(error, EMB_ERR, "the optimizer %s does not use %s",
                            emb_optimizer_name(spec->optimizer.kind), option->name);
    if (spec->recipe.dim == 0)
        return emb_fail(error, EMB_ERR, "expected DIM n, the number of values in a row");
    if (spec->optimizer.kind != EMB_SGD &&
        (!emb_dtypes[spec->recipe.dtype].is_float || spec->recipe.dtype == EMB_Q8))
        return emb_fail(error, EMB_ERR, "OPTIMIZER %s needs a float table, got DTYPE %s",
                        emb_optimizer_name(spec->optimizer.kind),
                        emb_dtypes[spec->recipe.dtype].name);
    if (spec->limits.eviction != EMB_EVICT_NONE && !spec->limits.max_rows)
        return emb_fail(error, EMB_ERR, "expected MAXROWS n with EVICT, or else EVICT NONE");
    EMB_TRY(emb_optimizer_check(&spec->optimizer, error));
    return emb_init_check(&spec->recipe.init, spec->recipe.dtype, error);
}

emb_status emb_spec_parse(emb_bytes name, emb_bytes options, emb_spec *spec, emb_error *error)
{
    /* Twice, since the defaults depend on the dtype and the optimizer, which may come last. */
    option_set given;
    *spec = (emb_spec){.recipe.seed = emb_default_seed(name)};
    EMB_TRY(read_options(options, spec, &given, error));
    spec->optimizer = emb_optimizer_defaults(spec->optimizer.kind);
    spec->recipe.init = emb_dtypes[spec->recipe.dtype].is_float
                            ? (emb_init){.kind = EMB_INIT_UNIFORM, .first = -0.05, .second = 0.05}
                            : (emb_init){.kind = EMB_INIT_ZEROS};
    EMB_TRY(read_options(options, spec, &given, error));
    return check(spec, given, error);
}

void emb_spec_format(const emb_spec *spec, char out[EMB_SPEC_TEXT_BYTES])
{
    char value[EMB_OPTION_TEXT_BYTES];
    size_t used = 0;
    for (const emb_option *option = emb_table_options; option->name; option++)
        if (option->format(option, spec, value))
            used += (size_t)snprintf(out + used, EMB_SPEC_TEXT_BYTES - used, "%s%s %s",
                                     used ? " " : "", option->name, value);
}

static bool agree(const emb_option *option, const emb_spec *one, const emb_spec *other)
{
    char first[EMB_OPTION_TEXT_BYTES];
    char second[EMB_OPTION_TEXT_BYTES];
    (void)option->format(option, one, first);
    (void)option->format(option, other, second);
    return strcmp(first, second) == 0;
}

emb_status emb_spec_match(emb_bytes options, const emb_spec *created, const emb_spec *now,
                          emb_error *error)
{
    emb_spec asked = *now;
    option_set given;
    EMB_TRY(read_options(options, &asked, &given, error));
    for (const emb_option *option = emb_table_options; option->name; option++) {
        char has[EMB_OPTION_TEXT_BYTES];
        char wants[EMB_OPTION_TEXT_BYTES];
        if (agree(option, &asked, now) || agree(option, &asked, created) ||
            is_unused_knob(option, &asked, wants))
            continue;
        return emb_fail(error, EMB_ERR, "the table exists with %s %s, not %s", option->name,
                        option->format(option, now, has) ? has : "unset", wants);
    }
    return check(now, given, error);
}

emb_status emb_spec_alter(emb_bytes options, const emb_spec *now, emb_spec *altered,
                          emb_error *error)
{
    option_set given;
    *altered = *now;
    EMB_TRY(read_options(options, altered, &given, error));
    for (const emb_option *option = emb_table_options; option->name; option++)
        if (given & bit_of(option) && !option->alterable)
            return emb_fail(error, EMB_ERR, "%s is fixed when a table is created", option->name);
    /* Saying the same again is fine, so that every worker may. */
    const emb_option *init = find_option(emb_bytes_of("INIT"));
    char has[EMB_OPTION_TEXT_BYTES];
    if (now->recipe.init.kind != EMB_INIT_NONE && !agree(init, altered, now) &&
        init->format(init, now, has))
        return emb_fail(error, EMB_ERR, "INIT can be altered only from NONE, and the table has %s",
                        has);
    return check(altered, given, error);
}
