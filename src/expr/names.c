/* The names in a program. */
#include "base/choices.h"
#include "expr/program.h"
#include "tensor/convert.h"

emb_name *emb_names_find(const emb_names *names, emb_bytes text)
{
    emb_name *name = names->first;
    while (name && !emb_bytes_equal(name->text, text))
        name = name->next;
    return name;
}

emb_name *emb_names_get(const emb_names *names, emb_bytes text, const char *kind, emb_error *error)
{
    emb_name *found = emb_names_find(names, text);
    if (found)
        return found;
    emb_choices list = {.text = "it has none"};
    for (const emb_name *name = names->first; name; name = name->next)
        emb_choices_add(&list, "%.*s", (int)name->text.size, name->text.data);
    emb_error_set(error, EMB_ERR, "expected %s of the program (%s), got %s", kind, list.text,
                  EMB_QUOTE(text));
    return NULL;
}

emb_status emb_program_bind(emb_program *program, emb_bytes name, const emb_value *value,
                            emb_error *error)
{
    emb_name *input = emb_names_get(&program->inputs, name, "an input", error);
    if (!input)
        return EMB_ERR;
    if (input->value.data)
        return emb_fail(error, EMB_ERR, "input %s is given twice", EMB_QUOTE(name));
    if (value->dtype == EMB_Q8)
        return emb_fail(error, EMB_ERR, "input %s: expected a dtype of single values, got q8",
                        EMB_QUOTE(name));
    emb_matrix values = {value->data, value->dtype, 1, emb_dims_count(&value->dims, 0)};
    if (values.dim > 0 && emb_matrix_check(values, error) != EMB_OK)
        return emb_error_prefix(error, "input %s", EMB_QUOTE(name));
    input->value = *value;
    input->value.data = values.dim > 0 ? value->data : "";
    return EMB_OK;
}
