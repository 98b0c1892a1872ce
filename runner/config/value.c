#include "config/value.h"

#include "base/buffer.h"
#include "base/number.h"
#include "base/str.h"
#include "base/utf8.h"
#include "config/encoding.h"
#include "config/quantity.h"
#include "os/signals.h"
#include "text/regex.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

enum { MAX_NAME = 100, MAX_GPUS = 1024 };

static size_t quote_size(const char *text) {
    return *text == '"' || *text == '\'' ? 1 : encoding_curly_quote(text);
}

static bool is_only_remark(const char *text) {
    text += strspn(text, " \t;");
    return !*text || *text == '#' || str_starts_with(text, "//");
}

/* What stands between the quotes, if they enclose the whole value; else NULL. */
static char *unquote(const char *text) {
    const char *start = text + quote_size(text);
    if (start == text)
        return NULL;
    for (const char *at = start; *at; at++) {
        bool closes = quote_size(text) == 1 ? *at == *text : encoding_curly_quote(at) > 0;
        if (closes)
            return is_only_remark(at + quote_size(at)) ? str_ndup(start, (size_t)(at - start))
                                                       : NULL;
    }
    return NULL;
}

static char *cut_remark(char *text, bool is_label) {
    for (char *at = text; *at; at++) {
        bool starts_word = at == text || char_is_space(at[-1]) || at[-1] == ';';
        bool is_hash = *at == '#' && (!is_label || char_is_space(at[1]));
        if (starts_word && (is_hash || (at > text && str_starts_with(at, "//")))) {
            *at = '\0';
            break;
        }
    }
    text = str_trim(text);
    if (str_ends_with(text, ";"))
        text[strlen(text) - 1] = '\0';
    return str_trim(text);
}

char *value_clean(const key_spec *spec, const char *text) {
    if (spec->type == KEY_VERBATIM || spec->type == KEY_COMMAND)
        return str_format("%s", text);
    AUTO_BUFFER spaced = {0};
    while (*text) {
        size_t odd = encoding_odd_space(text);
        buffer_add(&spaced, odd ? " " : text, 1);
        text += odd ? odd : 1;
    }
    AUTO_FREE char *copy = buffer_take(&spaced);
    char *trimmed = str_trim(copy);
    if (spec->type == KEY_SHELL || spec->type == KEY_PATTERN)
        return str_format("%s", trimmed);
    char *inside = unquote(trimmed);
    return inside ? inside : str_format("%s", cut_remark(trimmed, spec->flags & KEY_LABEL));
}

char *value_safe_name(const char *text) {
    buffer name = {0};
    bool gap = false;
    for (size_t length = strlen(text), at = 0; at < length;) {
        uint32_t code = 0;
        size_t size = utf8_decode(text + at, length - at, &code);
        bool is_letter = char_is_letter(text[at]) || char_is_digit(text[at]) || text[at] == '_' ||
                         (size && code >= 0xC0 && (code < 0x2000 || code > 0x206F));
        bool keep = is_letter || (name.length && strchr(".-+", text[at]));
        if (keep && name.length + gap + size > MAX_NAME)
            break;
        if (keep) {
            buffer_add_text(&name, gap && name.length ? "-" : "");
            buffer_add(&name, text + at, size);
        }
        gap = !keep;
        at += size ? size : 1;
    }
    if (!name.length)
        buffer_add_text(&name, "run");
    return buffer_take(&name);
}

static bool add_name(buffer *out, const char *text, errinfo *err) {
    AUTO_FREE char *safe = value_safe_name(text);
    buffer_add_text(out, safe);
    if (strchr(text, '/') || strlen(text) > MAX_NAME)
        return error_usage(err, "it names a folder, so it has no / and at most %d bytes; try %s",
                           MAX_NAME, safe);
    return true;
}

/* Appends the one of "a|b" that text is, in any letter case. */
static bool add_word(buffer *out, const char *words, const char *text) {
    size_t length = strlen(text);
    while (words && *words) {
        size_t size = strcspn(words, "|");
        if (size == length && strncasecmp(words, text, size) == 0) {
            buffer_add(out, words, size);
            return true;
        }
        words += size + (words[size] == '|');
    }
    return false;
}

static bool add_flag(buffer *out, const char *text, errinfo *err) {
    AUTO_BUFFER ignored = {0};
    bool yes = add_word(&ignored, "true|yes|on|1", text);
    buffer_add_text(out, yes ? "true" : "false");
    return yes || add_word(&ignored, "false|no|off|0", text) ||
           error_usage(err, "expected true or false");
}

static bool add_integer(buffer *out, const key_spec *spec, const char *text, errinfo *err) {
    int64_t value = 0;
    if (!quantity_integer(text, &value))
        return error_usage(err, "expected a whole number");
    if (value < spec->least)
        return error_usage(err, "expected a whole number of at least %" PRId64, spec->least);
    buffer_addf(out, "%" PRId64, value);
    return true;
}

static bool add_real(buffer *out, const char *text, errinfo *err) {
    double value = 0;
    if (!number_parse_real(text, &value) || !isfinite(value) || value < 0)
        return error_usage(err, "expected a number from 0 up, such as 0.25");
    buffer_addf(out, "%.15g", value);
    return true;
}

static bool add_quantity(buffer *out, const key_spec *spec, const char *text, errinfo *err) {
    int64_t bytes = 0;
    double seconds = 0;
    if (spec->type == KEY_SIZE ? !quantity_size(text, spec->least, &bytes, err)
                               : !quantity_time(text, &seconds, err))
        return false;
    if (spec->flags & KEY_POSITIVE && bytes == 0 && seconds == 0)
        return error_usage(err, "expected more than 0");
    if (spec->type == KEY_SIZE)
        buffer_addf(out, "%" PRId64, bytes);
    else
        buffer_addf(out, "%.15g", seconds);
    return true;
}

static bool add_signal(buffer *out, const key_spec *spec, const char *text, errinfo *err) {
    int number = signals_parse(text);
    if (!number)
        return error_usage(err, "expected a signal such as TERM, INT or USR1");
    if (number == SIGSTOP || (number == SIGKILL && !str_equal(spec->name, "trainer.stopSignal")))
        return error_usage(err, "no program can answer that signal; use one such as USR1");
    buffer_add_text(out, signals_name(number));
    return true;
}

static bool is_gpu_number(const char *text, int64_t *number) {
    return number_parse_int(text, number) && *number >= 0 && *number <= MAX_GPUS;
}

static bool read_count(const char *item, strvec *counts, errinfo *err) {
    int64_t count = 0;
    if (!is_gpu_number(item, &count))
        return error_usage(err, "expected a number of GPUs up to %d, or a list such as 4, 2, 1",
                           MAX_GPUS);
    strvec_addf(counts, "%" PRId64, count);
    return true;
}

static bool read_device(char *item, strvec *devices, errinfo *err) {
    if ((str_starts_with(item, "GPU-") || str_starts_with(item, "MIG-")) && item[4]) {
        strvec_add(devices, item);
        return true;
    }
    /* A range, 0-3, or a card and one of its MIG instances, 0:2. */
    char *mark = strpbrk(item, "-:");
    bool is_instance = mark && *mark == ':';
    if (mark)
        *mark = '\0';
    int64_t first = 0;
    int64_t last = 0;
    if (!is_gpu_number(item, &first) || !is_gpu_number(mark ? mark + 1 : item, &last) ||
        (last < first && !is_instance))
        return error_usage(err,
                           "expected all, or GPU numbers or UUIDs as nvidia-smi -L lists them");
    if (is_instance)
        strvec_addf(devices, "%" PRId64 ":%" PRId64, first, last);
    for (; !is_instance && first <= last; first++)
        strvec_addf(devices, "%" PRId64, first);
    return true;
}

static bool add_gpu_list(buffer *out, key_type type, const char *text, errinfo *err) {
    AUTO_STRVEC typed = {0};
    AUTO_STRVEC plain = {0};
    if (type == KEY_DEVICES && strcasecmp(text, "all") == 0)
        return true;
    strvec_split(&typed, text, ", \t[]");
    for (size_t i = 0; i < typed.count && plain.count <= MAX_GPUS; i++) {
        if (!(type == KEY_COUNTS ? read_count(typed.items[i], &plain, err)
                                 : read_device(typed.items[i], &plain, err)))
            return false;
    }
    if (!plain.count || plain.count > MAX_GPUS)
        return error_usage(err, "expected a list of 1 to %d items", MAX_GPUS);
    for (size_t i = 0; i < plain.count; i++) {
        const strvec earlier = {plain.items, i, i};
        if (strvec_contains(&earlier, plain.items[i]))
            return error_usage(err, "%s is listed twice", plain.items[i]);
        buffer_addf(out, "%s%s", i ? ", " : "", plain.items[i]);
    }
    return true;
}

/* Whether the first bracket is closed by the last character, unlike in the globs "[ab], c[de]". */
static bool is_in_brackets(const char *text) {
    const char *at = text;
    for (int depth = 0; *at && (depth += (*at == '[') - (*at == ']')) > 0;)
        at++;
    return at > text && *at && !at[1];
}

/* Also as Python, TOML and Windows write lists. */
static void add_list(buffer *out, const char *text) {
    size_t margin = is_in_brackets(text);
    AUTO_FREE char *inside = str_ndup(text + margin, strlen(text) - 2 * margin);
    AUTO_STRVEC items = {0};
    strvec_split(&items, inside, ",;");
    for (size_t i = 0; i < items.count; i++) {
        AUTO_FREE char *bare = unquote(items.items[i]);
        buffer_addf(out, "%s%s", i ? ", " : "", bare ? bare : items.items[i]);
    }
}

static bool check_pattern(const char *text, errinfo *err) {
    AUTO_REGEX *pattern = regex_new(text, err);
    return pattern && (regex_name_count(pattern) ||
                       error_usage(err, "it needs a named group, as in loss (?<loss>\\S+)"));
}

static bool add_plain(buffer *out, const key_spec *spec, const char *text, errinfo *err) {
    switch (spec->type) {
    case KEY_NAME:
        return add_name(out, text, err);
    case KEY_LIST:
        add_list(out, text);
        return true;
    case KEY_FLAG:
        return add_flag(out, text, err);
    case KEY_CHOICE:
        return error_usage(err, "expected one of");
    case KEY_INTEGER:
        return add_integer(out, spec, text, err);
    case KEY_REAL:
        return add_real(out, text, err);
    case KEY_SIZE:
    case KEY_TIME:
        return add_quantity(out, spec, text, err);
    case KEY_SIGNAL:
        return add_signal(out, spec, text, err);
    case KEY_COUNTS:
    case KEY_DEVICES:
        return add_gpu_list(out, spec->type, text, err);
    default:
        buffer_add_text(out, text);
        return spec->type != KEY_PATTERN || check_pattern(text, err);
    }
}

char *value_plain(const key_spec *spec, const char *text, errinfo *err) {
    AUTO_BUFFER out = {0};
    errinfo why;
    if (!*text && (spec->fallback || spec->type == KEY_NAME)) {
        error_record(err, ERROR_USAGE, 0, "it needs a value; the default is %s",
                     spec->fallback ? spec->fallback : spec->otherwise);
        return NULL;
    }
    if (!*text || add_word(&out, spec->words, text) || add_plain(&out, spec, text, &why))
        return buffer_take(&out);
    AUTO_STRVEC words = {0};
    strvec_split(&words, spec->words ? spec->words : "", "|");
    AUTO_FREE char *listed = strvec_join(&words, ", ");
    const char *link = spec->type == KEY_CHOICE ? " " : ", or ";
    error_record(err, ERROR_USAGE, 0, "%s%s%s", why.text, words.count ? link : "", listed);
    return NULL;
}
