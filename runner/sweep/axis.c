#include "sweep/axis.h"

#include "base/json.h"
#include "base/number.h"
#include "base/str.h"
#include "config/encoding.h"
#include "config/keys.h"

#include <math.h>
#include <string.h>

void sweep_axis_free(sweep_axis *axis) {
    free(axis->key);
    free(axis->origin);
    strvec_free(&axis->values);
}

/* Without a `# note` and a last semicolon, and with plain spaces and quotes. */
static char *tidy(const char *text) {
    AUTO_BUFFER out = {0};
    for (bool quoted = false; *text;) {
        size_t space = encoding_odd_space(text);
        size_t curly = encoding_curly_quote(text);
        if (*text == '#' && !quoted && out.length && char_is_space(out.data[out.length - 1]))
            break;
        quoted ^= curly || *text == '"';
        buffer_add(&out, space ? " " : curly ? "\"" : text, 1);
        text += space + curly ? space + curly : 1;
    }
    AUTO_FREE char *whole = buffer_take(&out);
    char *trimmed = str_trim(whole);
    return str_ndup(trimmed, strlen(trimmed) - str_ends_with(trimmed, ";"));
}

/* Up to the next comma that is outside quotes and brackets; NULL if one of those stays open. */
static const char *end_of_item(const char *text) {
    size_t depth = 0;
    for (const char *start = text + strspn(text, " \t"); *text && (*text != ',' || depth); text++) {
        if ((*text == '"' || (*text == '\'' && text == start)) && !(text = strchr(text + 1, *text)))
            return NULL;
        if (strchr("([{", *text))
            depth++;
        else if (depth && strchr(")]}", *text))
            depth--;
    }
    return depth ? NULL : text;
}

static bool read_items(const char *text, strvec *items, errinfo *err) {
    AUTO_JSON *seen = json_object();
    while (*text) {
        const char *end = end_of_item(text);
        if (!end)
            return error_usage(err, "a quote or a bracket is never closed");
        AUTO_FREE char *padded = str_ndup(text, (size_t)(end - text));
        char *item = str_trim(padded);
        size_t length = strlen(item);
        if (!length)
            return error_usage(err,
                               "a value is missing before a comma; write \"\" for an empty one");
        if (length > 1 && strchr("\"'", *item) && strchr(item + 1, *item) == item + length - 1) {
            item[length - 1] = '\0';
            item++;
        }
        if (json_object_get(seen, item))
            return error_usage(err, "%s is listed twice", item);
        if (items->count == SWEEP_MAX_VALUES)
            return error_usage(err, "over the limit of %d values", SWEEP_MAX_VALUES);
        strvec_add(items, item);
        json_object_set_new_nocheck(seen, item, json_true());
        text = end + (*end == ',');
    }
    return items->count || error_usage(err, "it needs values, such as a, b, c or uniform(a, b)");
}

static bool read_range(sweep_axis *axis, const char *arguments, errinfo *err) {
    AUTO_FREE char *inside = str_ndup(arguments, strlen(arguments) - 1);
    strvec_split(&axis->values, inside, ",");
    if (axis->values.count != 2 || !number_parse_real(axis->values.items[0], &axis->low) ||
        !number_parse_real(axis->values.items[1], &axis->high) ||
        !isfinite(axis->high - axis->low) || axis->low >= axis->high)
        return error_usage(err, "a range takes two numbers, the smaller one first");
    if (axis->kind == AXIS_LOGUNIFORM && axis->low <= 0)
        return error_usage(err, "a logarithmic range takes numbers above 0");
    if (axis->counts && (axis->low != floor(axis->low) || axis->high != floor(axis->high)))
        return error_usage(err, "int and logint take whole numbers");
    const key_spec *spec = keys_find(axis->key);
    axis->whole = axis->counts || (spec && (spec->type == KEY_INTEGER || spec->type == KEY_SIZE));
    return true;
}

static bool name_range(sweep_axis *axis, const char *name, errinfo *err) {
    bool is_logarithmic = strncasecmp(name, "log", strlen("log")) == 0;
    const char *rest = is_logarithmic ? name + strlen("log") : name;
    axis->kind = is_logarithmic ? AXIS_LOGUNIFORM : AXIS_UNIFORM;
    axis->counts = strcasecmp(rest, "int") == 0;
    return axis->counts || strcasecmp(rest, "uniform") == 0 ||
           error_usage(err,
                       "%s is no range; there are uniform(a, b), loguniform(a, b), int(a, b) and "
                       "logint(a, b)",
                       name);
}

bool sweep_axis_parse(sweep_axis *axis, const char *written, errinfo *err) {
    AUTO_FREE char *text = tidy(written);
    size_t name = 0;
    while (char_is_letter(text[name]) || text[name] == '_')
        name++;
    const char *bracket = text + name + strspn(text + name, " ");
    const char *end = end_of_item(text);
    if (name && *bracket == '(' && end && !*end && end[-1] == ')') {
        text[name] = '\0';
        return name_range(axis, text, err) && read_range(axis, bracket + 1, err);
    }
    /* Brackets around the whole list, as Python has them. */
    if (*text == '[' && end && !*end && end[-1] == ']') {
        text[end - text - 1] = '\0';
        *text = ' ';
    }
    return read_items(str_trim(text), &axis->values, err);
}

static double scaled(const sweep_axis *axis, double value) {
    return axis->kind == AXIS_LOGUNIFORM ? log(value) : value;
}

/* On the axis's scale. A whole number stands for all that rounds to it. */
static double start_of(const sweep_axis *axis) {
    return scaled(axis, axis->low - (axis->counts ? 0.5 : 0));
}

static double length_of(const sweep_axis *axis) {
    return scaled(axis, axis->high + (axis->counts ? 0.5 : 0)) - start_of(axis);
}

double sweep_axis_place_of(const sweep_axis *axis, const char *value) {
    if (axis->kind != AXIS_LIST)
        return fmin(fmax((scaled(axis, strtod(value, NULL)) - start_of(axis)) / length_of(axis), 0),
                    1);
    size_t index = 0;
    while (index + 1 < axis->values.count && !str_equal(axis->values.items[index], value))
        index++;
    return (double)index;
}

/* With few digits, so that a leaderboard reads well, but enough to tell the draws apart. */
char *sweep_axis_value_at(const sweep_axis *axis, double place) {
    if (axis->kind == AXIS_LIST)
        return str_dup(axis->values.items[(size_t)place]);
    double value = start_of(axis) + place * length_of(axis);
    value = axis->kind == AXIS_LOGUNIFORM ? exp(value) : value;
    value = fmin(fmax(value, axis->low), axis->high);
    if (axis->whole)
        return str_format("%.0f", rint(value) + 0.0);
    double narrowness = fmax(fabs(axis->low), fabs(axis->high)) / (axis->high - axis->low);
    AUTO_FREE char *text = str_format("%.*g", 5 + (int)log10(narrowness), value);
    double rounded = strtod(text, NULL);
    return rounded >= axis->low && rounded <= axis->high ? TAKE(text) : str_format("%.17g", value);
}
