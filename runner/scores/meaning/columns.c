#include "scores/meaning/columns.h"

#include "scores/scan/shape.h"

#include <string.h>

/* Separators beside the characters that stand for themselves. */
enum { BY_GAPS = 'g', BY_SPACES = ' ' };

typedef struct {
    const char *text;
    size_t length;
} cell;

typedef struct {
    cell cells[MOST_FIELDS];
    size_t count;
} row;

/* A row may carry a bar, as in "640: 50% ━━ 3/6", which is no part of the table. */
static const char *end_of_cells(const char *tmpl) {
    const char *bar = strchr(tmpl, SHAPE_BAR);
    const char *colon = bar ? memrchr(tmpl, ':', (size_t)(bar - tmpl)) : NULL;
    return colon ? colon : tmpl + strlen(tmpl);
}

static char separator_of(const char *header) {
    size_t length = (size_t)(end_of_cells(header) - header);
    for (const char *each = "|\t;,"; *each; each++)
        if (memchr(header, *each, length))
            return *each;
    return BY_GAPS;
}

static bool separates(const char *at, char separator) {
    if (separator == BY_GAPS)
        return at[0] == ' ' && at[1] == ' ';
    return *at == separator || (separator == BY_SPACES && *at == '\t');
}

static cell trimmed_cell(const char *start, const char *end) {
    while (start < end && (char_is_space(*start) || *start == '"'))
        start++;
    while (start < end && (char_is_space(end[-1]) || end[-1] == '"'))
        end--;
    return (cell){start, (size_t)(end - start)};
}

/* The length of a list such as [0.1, 0.2] that starts there, or 0. */
static size_t list_length(const char *at) {
    size_t inside = *at == '[' ? strspn(at + 1, "\1\2, ") : 0;
    return inside && at[inside + 1] == ']' ? inside + 2 : 0;
}

static void split_cell(row *out, cell whole, char separator) {
    const char *end = whole.text + whole.length;
    bool keeps_empty = separator != BY_GAPS && separator != BY_SPACES;
    bool quoted = false;
    out->count = 0;
    for (const char *start = whole.text, *at = start; at <= end; at++) {
        if (at < end)
            at += list_length(at);
        quoted ^= *at == '"';
        if (at < end && (quoted || !separates(at, separator)))
            continue;
        cell found = trimmed_cell(start, at);
        if ((found.length || keeps_empty) && out->count < COUNT_OF(out->cells))
            out->cells[out->count++] = found;
        start = at + 1;
    }
}

static void split(row *out, const char *tmpl, char separator) {
    split_cell(out, (cell){tmpl, (size_t)(end_of_cells(tmpl) - tmpl)}, separator);
}

static bool holds_any(const cell *c, const char *characters) {
    for (; *characters; characters++)
        if (memchr(c->text, *characters, c->length))
            return true;
    return false;
}

/* Headers are short of room: these are spaCy's, YOLOv5's and YOLOv10's. */
static cell full_name(cell name) {
    static const struct {
        const char *brief, *full;
    } names[] = {{"E", "epoch"},        {"#", "step"},       {"box", "box_loss"},
                 {"obj", "obj_loss"},   {"cls", "cls_loss"}, {"box_om", "box_loss"},
                 {"cls_om", "cls_loss"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i].brief) == name.length &&
            !memcmp(name.text, names[i].brief, name.length))
            return (cell){names[i].full, strlen(names[i].full)};
    return name;
}

/* The length of what a logger has put before a header: all its numbers, and then any level, name
 * and punctuation before the first column. The rows have the same before them. */
static size_t stamp_length(const char *header) {
    const char *end = end_of_cells(header);
    const char *stamp = end;
    while (stamp > header && !shape_is_number(stamp[-1]))
        stamp--;
    for (const char *at = stamp; stamp > header && at < end;) {
        size_t length = 0;
        while (shape_is_word(at[length]))
            length++;
        word_traits traits = names_traits(at, length);
        if (traits & (WORD_COUNTER | WORD_LOSS))
            break;
        bool closes = traits == WORD_FILLER || strchr("]):-", *at);
        at += length ? length : 1;
        stamp = closes ? at : stamp;
    }
    return (size_t)(stamp - header);
}

static word_traits phase_of(const cell *c) {
    word_traits traits = holds_any(c, "\1\2") ? 0 : names_traits(c->text, c->length);
    return traits & ~(word_traits)WORD_PHASE ? 0 : traits;
}

/* The cells of a table whose cells are single words or numbers, with or without bars. */
static void split_loosely(row *out, const char *tmpl, char separator) {
    split(out, tmpl, separator);
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++)
        if (out->cells[i].length)
            out->cells[kept++] = out->cells[i];
    out->count = kept;
}

/* The last cells of "Metric  Train  Val", which heads a table with a score in each row. */
static bool split_phases(row *phases, const char *header) {
    split_loosely(phases, header, (char)(strchr(header, '|') ? '|' : BY_SPACES));
    if (phases->count && !phase_of(phases->cells) &&
        names_traits(phases->cells->text, phases->cells->length) == WORD_NEUTRAL)
        memmove(phases->cells, phases->cells + 1, --phases->count * sizeof *phases->cells);
    word_traits named = 0;
    for (const cell *c = phases->cells; c < phases->cells + phases->count; c++) {
        if (!phase_of(c) || holds_any(c, ":."))
            return false;
        named |= phase_of(c);
    }
    return phases->count > 1 && (named & WORD_TRAIN) && (named & WORD_HELD_OUT);
}

bool columns_is_header(const char *tmpl) {
    row header;
    if (!strpbrk(tmpl, "\1\2") && split_phases(&header, tmpl))
        return true;
    size_t stamp = stamp_length(tmpl);
    tmpl += stamp;
    const char *end = end_of_cells(tmpl);
    if (end == tmpl || end[-1] == ':')
        return false;
    char separator = separator_of(tmpl);
    split(&header, tmpl, (char)(separator == BY_GAPS ? BY_SPACES : separator));
    size_t scores = 0;
    size_t familiar = 0;
    /* Behind a stamp, the end of any message could pass for a header if it needed no counter. */
    bool plausible = !stamp;
    for (const cell *c = header.cells; c < header.cells + header.count; c++) {
        cell name = full_name(*c);
        word_traits traits = names_traits(name.text, name.length);
        bool is_prose = separator == BY_GAPS ? (traits & WORD_FILLER) && c->length < 5
                                             : memmem(c->text, c->length, " is ", 4) != NULL;
        /* A key and its value, as a model's definition has them: top: "cls_score" */
        bool is_key = separator == BY_GAPS && c->length && c->text[c->length - 1] == ':';
        if (holds_any(c, "={") || is_prose || is_key)
            return false;
        plausible = plausible || field_map_role_named(name.text, name.length) <= ROLE_BATCH;
        scores += names_is_score(traits);
        familiar += names_is_score(traits) || !(traits & WORD_UNKNOWN);
    }
    return plausible && scores && header.count > 1 && (familiar > 1 || separator != BY_GAPS);
}

bool columns_is_lone_header(const char *tmpl) {
    size_t length = strlen(tmpl);
    if (length >= SCORE_NAME_SIZE || strpbrk(tmpl, "\1\2"))
        return false;
    word_traits traits = names_traits(tmpl, length);
    return names_is_score(traits) && !(traits & (WORD_UNKNOWN | WORD_FILLER | WORD_ASIDE));
}

static bool is_numeric(const cell *c) {
    return c->length && (shape_is_number(*c->text) || list_length(c->text));
}

bool columns_is_detailed_header(const char *tmpl, bool scored) {
    char separator = (char)(strpbrk(tmpl, ",;\t") ? separator_of(tmpl) : BY_GAPS);
    if (!strchr(",;\t", separator))
        return false;
    /* Programs write a header without the spaces that people put into a report. */
    bool tight = separator != '\t' && !strstr(tmpl, ", ");
    row header;
    split(&header, tmpl, separator);
    bool counts = false;
    bool scores = false;
    bool bare_score = false;
    for (const cell *c = header.cells; c < header.cells + header.count; c++) {
        if (is_numeric(c) || holds_any(c, "{"))
            return false;
        bool bare = !holds_any(c, "=\1\2");
        counts |= bare && field_map_role_named(c->text, c->length) <= ROLE_BATCH;
        bool score = names_is_score(names_traits(c->text, c->length));
        scores |= score;
        bare_score |= score && bare;
    }
    if (scored)
        return counts && bare_score && tight;
    return counts ? scores : bare_score && tight && !holds_any(header.cells, "\1\2");
}

char columns_separator(const char *header) {
    char separator = separator_of(header + stamp_length(header));
    return (char)(separator == BY_GAPS ? '\0' : separator);
}

static void add_cells(row *to, const cell *cells, size_t count) {
    for (size_t i = 0; i < count && to->count < COUNT_OF(to->cells); i++)
        to->cells[to->count++] = cells[i];
}

/* Bars may part groups of columns: a cell of several numbers under as many words is one. */
static void split_groups(row *names, row *values) {
    /* A header may close with a bar that its rows lack. */
    if (names->count > 2 && names->count > values->count && !names->cells[names->count - 1].length)
        names->count--;
    if (names->count != values->count)
        return;
    const row groups[] = {*names, *values};
    names->count = values->count = 0;
    for (size_t i = 0; i < groups[0].count; i++) {
        row words;
        row numbers;
        split_cell(&words, groups[0].cells[i], BY_SPACES);
        split_cell(&numbers, groups[1].cells[i], BY_SPACES);
        bool fits = words.count > 1 && words.count == numbers.count;
        for (size_t j = 0; fits && j < numbers.count; j++)
            fits = is_numeric(&numbers.cells[j]);
        add_cells(names, fits ? words.cells : &groups[0].cells[i], fits ? words.count : 1);
        add_cells(values, fits ? numbers.cells : &groups[1].cells[i], fits ? words.count : 1);
    }
}

/* Whether it gives a name a value, as a report does and a row does not. A clock's colon is none. */
static bool holds_pair(const cell *c) {
    bool named = !is_numeric(c) && holds_any(c, ":");
    for (size_t i = 1; i < c->length; i++)
        named |= c->text[i] == ':' && char_is_letter(c->text[i - 1]);
    return holds_any(c, "=") || (named && holds_any(c, "\1\2"));
}

/* The "s" of "0.43 s". */
static void drop_units(row *values) {
    static const char *const units[] = {"s", "ms", "sec", "min", "h", "GB", "MB", "%", NULL};
    size_t kept = 0;
    for (size_t i = 0; i < values->count; i++) {
        const cell *c = &values->cells[i];
        bool is_unit = false;
        for (size_t u = 0; units[u] && kept && is_numeric(&values->cells[kept - 1]); u++)
            is_unit |= strlen(units[u]) == c->length && !memcmp(c->text, units[u], c->length);
        if (!is_unit)
            values->cells[kept++] = *c;
    }
    values->count = kept;
}

/* Makes one name of "Train Loss". */
static void join_phases(row *names) {
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        cell name = names->cells[i];
        if (i + 1 < names->count && phase_of(&name) && !phase_of(&names->cells[i + 1])) {
            i++;
            name.length = (size_t)(names->cells[i].text - name.text) + names->cells[i].length;
        }
        names->cells[kept++] = name;
    }
    names->count = kept;
}

/* A row may go on after its last column: "*", "<- best". */
static void drop_remarks(row *values, size_t columns) {
    if (columns < 2 || columns >= values->count || !is_numeric(&values->cells[columns - 1]))
        return;
    const cell *remark = &values->cells[columns];
    if (remark->length && !holds_any(remark, "*<") && !(*remark->text & 0x80) &&
        !(names_traits(remark->text, remark->length) & (WORD_RECORD | WORD_ASIDE)))
        return;
    for (size_t i = columns; i < values->count; i++)
        if (holds_any(&values->cells[i], "\1\2"))
            return;
    values->count = columns;
}

/* Splits both lines alike. Under a header set in spaces, a name may be one word or several. */
static bool split_to_fit(row *names, row *values, const char *header, const char *tmpl) {
    char separator = separator_of(header);
    split(names, header, separator);
    /* A header is typed by hand, and may have commas over rows that have tabs. */
    bool tabbed = separator == ',' && !strchr(tmpl, ',');
    split(values, tmpl, (char)(separator == BY_GAPS ? BY_SPACES : tabbed ? '\t' : separator));
    if (separator == BY_GAPS)
        drop_units(values);
    if (separator == '|')
        split_groups(names, values);
    drop_remarks(values, names->count);
    if (separator == BY_GAPS && names->count != values->count)
        split(names, header, BY_SPACES);
    if (separator == BY_GAPS && names->count != values->count)
        join_phases(names);
    if (separator == BY_GAPS && names->count != values->count && *header == '#')
        split(names, header + 1, BY_SPACES);
    /* A column of phases often has no name. */
    if (separator == BY_GAPS && names->count + 1 == values->count && phase_of(values->cells)) {
        memmove(names->cells + 1, names->cells, names->count++ * sizeof *names->cells);
        names->cells[0].length = 0;
    }
    size_t numbers = 0;
    size_t words = 0;
    for (const cell *c = values->cells; c < values->cells + values->count; c++) {
        if (holds_pair(c))
            return false;
        if (holds_any(c, "\1\2") && names_is_score(names_traits(c->text, c->length)))
            return false;
        numbers += is_numeric(c);
        words += c->length && !is_numeric(c);
    }
    bool loose = separator == BY_GAPS;
    return names->count == values->count && numbers > (loose ? words : 0);
}

static bool cell_is_one_of(const cell *c, const char *const *words) {
    char name[SCORE_NAME_SIZE];
    names_spell(name, c->text, c->length, 0);
    return str_is_one_of(name, words);
}

/* A cell may name its row's phase. In a table of classes, only the row of all of them counts, as
 * the validation set's: false for any other. */
static bool find_phase(const row *names, const row *values, word_traits *phase) {
    for (const cell *c = values->cells; c < values->cells + values->count; c++) {
        *phase = phase_of(c) ? phase_of(c) : *phase;
    }
    static const char *const classes[] = {"class", "classes",    "category",
                                          "label", "class_name", NULL};
    static const char *const totals[] = {"all", "total", "overall", "mean", "average", "avg", NULL};
    /* A row between bars starts with an empty cell. */
    size_t first = names->count > 1 && !names->cells[0].length;
    if (!cell_is_one_of(&names->cells[first], classes))
        return true;
    *phase = WORD_VALID;
    return cell_is_one_of(&values->cells[first], totals);
}

static void take_bar(field_map *map, const char *tmpl) {
    const char *bar = strchr(tmpl, SHAPE_BAR);
    const char *count = bar ? strstr(bar, "\1/\1") : NULL;
    if (!count)
        return;
    int number = shape_numbers_before(tmpl, count);
    field_map_set_counter(map, ROLE_BATCH, number, number + 1);
    map->bar = true;
}

/* DeepXDE lists the terms of a loss. */
static void add_sum(field_map *map, cell name, int number, int terms) {
    mapped_field *field = names_kind(names_traits(name.text, name.length)) > NAME_LOWER
                              ? field_map_add_field(map, name.text, name.length, map->phase, number)
                              : NULL;
    if (field)
        field->addends = terms - 1;
}

/* "Loss  0.3  0.4" under a header of phases. */
static bool read_across(field_map *map, const row *phases, const char *tmpl) {
    row values;
    split_loosely(&values, tmpl, (char)(strchr(tmpl, '|') ? '|' : BY_SPACES));
    if (values.count <= phases->count)
        return false;
    const cell *first = &values.cells[values.count - phases->count];
    cell name = {values.cells->text,
                 (size_t)(first[-1].text - values.cells->text) + first[-1].length};
    for (const cell *c = first; c < values.cells + values.count; c++)
        if (!is_numeric(c) || shape_numbers_before(c->text, c->text + c->length) != 1)
            return false;
    word_traits traits = names_traits(name.text, name.length);
    if (holds_any(&name, "\1\2") || !names_is_score(traits) || (traits & WORD_PHASE))
        return false;
    for (size_t i = 0; i < phases->count; i++)
        field_map_add_field(map, name.text, name.length, phase_of(&phases->cells[i]), (int)i);
    map->format = "table";
    field_map_settle(map);
    return true;
}

/* A word under "Epoch" begins the row of another table, whose header went to another stream. */
static bool is_foreign_row(const row *names, const row *values) {
    const cell *first = values->cells;
    return field_map_role_named(names->cells->text, names->cells->length) == ROLE_EPOCH &&
           first->length && char_is_letter(*first->text) && !holds_any(first, "\1\2") &&
           !phase_of(first);
}

bool columns_read(field_map *map, const char *header, const char *tmpl) {
    row names;
    row values;
    if (split_phases(&names, header))
        return read_across(map, &names, tmpl);
    size_t stamp = stamp_length(header);
    if (strncmp(header, tmpl, stamp) != 0 ||
        !split_to_fit(&names, &values, header + stamp, tmpl + stamp) ||
        is_foreign_row(&names, &values))
        return false;
    if (!find_phase(&names, &values, &map->phase)) {
        map->verdict = VERDICT_ONE_CLASS;
        return true;
    }
    int number = 0;
    const char *counted = tmpl;
    for (size_t i = 0; i < values.count; i++) {
        const cell *value = &values.cells[i];
        number += shape_numbers_before(counted, value->text);
        counted = value->text;
        int inside = shape_numbers_before(value->text, value->text + value->length);
        bool fraction = inside == 2 && value->length == 3 && value->text[1] == '/';
        cell name = full_name(names.cells[i]);
        /* YOLO's results.csv has "train/", "val/" and, also of the validation set, "metrics/". */
        bool held_out = str_starts_with(name.text, "metrics/") && strstr(header, "val/box_loss");
        if (is_numeric(value) && (inside == 1 || fraction))
            field_map_add_named(map, name.text, name.length, held_out ? WORD_VALID : map->phase,
                                number, fraction ? number + 1 : NO_INDEX);
        else if (inside > 1 && list_length(value->text) == value->length)
            add_sum(map, name, number, inside);
    }
    take_bar(map, tmpl);
    map->format = strchr(",;\t", separator_of(header + stamp)) ? "csv" : "table";
    if (map->repeated_losses)
        field_map_reject(map, VERDICT_AMBIGUOUS);
    field_map_settle(map);
    return true;
}
