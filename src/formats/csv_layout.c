#include "formats/csv_layout.h"

#include <ctype.h>
#include <fnmatch.h>

#include "tensor/literal.h"

#define NO_COLUMN SIZE_MAX

/* What matters of a line that may be the header. */
typedef struct header {
    size_t cells;
    uint64_t line;
    size_t unnamed;  /* columns at the start */
    size_t chosen;   /* the column that --id-column names, or else one called "id" */
    bool names_id;   /* the first name is that of an id */
    bool stands_out; /* it is not one of a series, like x0, x1 */
    emb_quoted first_name;
} header;

static bool matches(const char *pattern, emb_bytes name, int flags)
{
    emb_path copy = emb_path_of("%.*s", (int)EMB_MIN(name.size, PATH_MAX), name.data);
    return fnmatch(pattern, copy.text, FNM_EXTMATCH | flags) == 0;
}

static bool is_value(emb_bytes cell)
{
    return emb_looks_like_numbers(cell) && !isalpha((unsigned char)cell.data[0]);
}

/* Whether the cells from `first` on count up from `start`. */
static bool counts_up(const emb_csv *csv, size_t first, int64_t start)
{
    emb_error ignored;
    for (int64_t value; first < csv->count; first++, start++)
        if (emb_integer_parse(csv->cells[first], start, start, &value, &ignored) != EMB_OK)
            return false;
    return true;
}

/* A damaged first row must not pass for a header, so a line with any value in it is a row, unless
 * its values only number the columns. */
static bool is_row(const emb_csv *csv, const header *above)
{
    size_t first = 0;
    while (first < csv->count && !is_value(csv->cells[first]))
        first++;
    if (first == 0 || first == csv->count)
        return first == 0;
    return above->cells == csv->count || !(counts_up(csv, first, 0) || counts_up(csv, first, 1));
}

static emb_bytes without_digits(emb_bytes name)
{
    while (name.size && isdigit((unsigned char)name.data[name.size - 1]))
        name.size--;
    return name;
}

static header read_header(const emb_csv *csv)
{
    const char *wanted = csv->in.job->hints[EMB_HINT_ID_COLUMN];
    header found = {.cells = csv->count, .line = csv->line, .chosen = NO_COLUMN};
    while (found.unnamed + 1 < csv->count && matches("?(Unnamed: *)", csv->cells[found.unnamed], 0))
        found.unnamed++;
    for (size_t i = csv->count; i-- > 0;)
        if (emb_bytes_is(csv->cells[i], wanted ? wanted : "id"))
            found.chosen = i;
    emb_bytes name = csv->cells[found.unnamed];
    found.first_name = emb_quote(name);
    found.names_id =
        matches("?(*[_ .-])@(id|key)?(s)", name, FNM_CASEFOLD) || matches("*[a-z]I[dD]", name, 0);
    found.stands_out =
        found.unnamed + 1 < csv->count &&
        !emb_bytes_equal(without_digits(name), without_digits(csv->cells[found.unnamed + 1]));
    return found;
}

/* Sorted as text, v10 comes before v2. */
static void note_disorder(const emb_csv *csv)
{
    emb_bytes stem = {0};
    int64_t last = -1;
    for (const emb_bytes *name = csv->cells; name < csv->cells + csv->count; name++) {
        emb_bytes own = without_digits(*name);
        int64_t number = -1;
        emb_error ignored;
        (void)emb_id_parse((emb_bytes){own.data + own.size, name->size - own.size}, &number,
                           &ignored);
        if (number >= 0 && number < last && emb_bytes_equal(own, stem)) {
            emb_job_note(csv->in.job, "%s: the column %s follows %s, and is read in that place",
                         csv->in.name, EMB_QUOTE(*name), EMB_QUOTE(name[-1]));
            return;
        }
        stem = own;
        last = number;
    }
}

static emb_status choose_id_column(emb_csv *csv, const header *top, emb_csv_layout *layout)
{
    emb_job *job = csv->in.job;
    const char *wanted = job->hints[EMB_HINT_ID_COLUMN];
    size_t *column = &layout->id_column;
    layout->first_column = top->unnamed;
    *column = top->chosen;
    if (wanted && (*column == NO_COLUMN || emb_is_integer(emb_bytes_of(wanted)))) {
        int64_t number;
        if (emb_integer_parse(emb_bytes_of(wanted), 1, INT32_MAX, &number, job->error) != EMB_OK)
            return emb_csv_fail(csv, "no column is named %s", EMB_QUOTE(emb_bytes_of(wanted)));
        *column = (size_t)number - 1;
    }
    if (*column != NO_COLUMN)
        return EMB_OK;
    *column = top->unnamed && !top->names_id ? top->unnamed - 1 : top->unnamed;
    if (*column == top->unnamed || top->unnamed >= csv->count)
        return EMB_OK;
    if (!csv->cells[*column].size)
        *column = top->unnamed;
    else if (top->stands_out && emb_is_integer(csv->cells[top->unnamed]))
        return emb_csv_fail(csv,
                            "the ids could be the unnamed index or the column %s; choose with "
                            "--id-column %zu or %zu",
                            top->first_name.text, top->unnamed, top->unnamed + 1);
    return EMB_OK;
}

emb_status emb_csv_find_layout(emb_csv *csv, emb_csv_layout *layout)
{
    int has_header = -1;
    header top = {.chosen = NO_COLUMN};
    EMB_TRY(emb_job_choice(csv->in.job, EMB_HINT_HEADER, "no", "yes", &has_header));
    EMB_TRY(emb_csv_next(csv));
    while (csv->count && (has_header < 0 ? !is_row(csv, &top) : has_header && !top.line)) {
        /* A second line as wide as the header is more likely a damaged row. */
        if (top.cells == csv->count && (top.names_id || top.chosen != NO_COLUMN))
            break;
        if (csv->count > 1 || has_header == 1)
            top = read_header(csv);
        note_disorder(csv);
        EMB_TRY(emb_csv_next(csv));
    }
    *layout = (emb_csv_layout){.header_cells = top.cells,
                               .may_be_labels = has_header < 0 && !top.cells && csv->count &&
                                                counts_up(csv, 0, 0)};
    return choose_id_column(csv, &top, layout);
}
