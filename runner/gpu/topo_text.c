#include "gpu/topo_text.h"

#include "base/str.h"
#include "base/strvec.h"
#include "text/display.h"

#include <string.h>
#include <strings.h>

enum { WORD_LIMIT = 1024 };

typedef struct {
    size_t line;
    size_t width; /* cells read; those of network cards come after the GPUs' */
    gpu_link cells[GPU_CARD_LIMIT];
    gpu_cpus cpus;
} row;

typedef struct {
    size_t line;
    size_t headed; /* GPUs named in the heading */
    row rows[GPU_CARD_LIMIT];
    size_t row_count;
    row peer_rows[GPU_CARD_LIMIT];
    bool other_capability; /* the last -p2p was for NVLink or atomics, which say nothing of reads */
} matrix;

/* The length of an escape sequence, also of one whose escape character a paste has lost. */
static size_t decoration_length(const char *text, size_t length) {
    if (length >= 3 && text[0] == '[' && char_is_digit(text[1]) && text[2] == 'm')
        return 3;
    return display_escape_length(text, length);
}

/* The N of PREFIX followed by a number, or -1. */
static int64_t number_after(const char *word, const char *prefix) {
    int64_t number = 0;
    size_t length = strlen(prefix);
    bool ok = word && strncasecmp(word, prefix, length) == 0 && char_is_digit(word[length]) &&
              number_parse_int(word + length, &number);
    return ok ? number : -1;
}

static bool is_self(const char *word) {
    return strcasecmp(word, "X") == 0;
}

static bool is_link(gpu_link link) {
    return link.path || link.direct_links;
}

/* The length of the cell that the text starts with, or 0. */
static size_t take_cell(const char *text, gpu_link *link) {
    static const struct {
        const char *word;
        gpu_link link;
    } known[] = {
        {"SYS", {.path = GPU_PATH_SYS}},        {"SOC", {.path = GPU_PATH_SYS}},
        {"NODE", {.path = GPU_PATH_NODE}},      {"PHB", {.path = GPU_PATH_PHB}},
        {"PXB", {.path = GPU_PATH_PXB}},        {"PIX", {.path = GPU_PATH_PIX}},
        {"OK", {.peer = GPU_PEER_OK}},          {"CNS", {.peer = GPU_PEER_NO_CHIPSET}},
        {"GNS", {.peer = GPU_PEER_NO_GPU}},     {"TNS", {.peer = GPU_PEER_NO_TOPOLOGY}},
        {"NS", {.peer = GPU_PEER_UNSUPPORTED}}, {"DR", {.peer = GPU_PEER_DISABLED}},
        {"U", {.peer = GPU_PEER_UNKNOWN}},      {"X", {.peer = GPU_PEER_UNKNOWN}},
        {"PSB", {.path = GPU_PATH_BOARD}},
    };
    size_t digits = strncasecmp(text, "NV", 2) == 0 ? strspn(text + 2, "0123456789") : 0;
    if (digits == 1 || digits == 2) {
        *link = (gpu_link){.direct_links = (int)strtol(text + 2, NULL, 10)};
        return link->direct_links ? 2 + digits : 0;
    }
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncasecmp(text, known[i].word, strlen(known[i].word)) == 0) {
            *link = known[i].link;
            return strlen(known[i].word);
        }
    return 0;
}

static bool parse_cell(const char *word, gpu_link *link) {
    size_t length = word ? take_cell(word, link) : 0;
    return length && !word[length];
}

/* A terminal drops a tab at its right edge, so what is copied from one has words like "NODESYS"
 * and "SYS0-31". Those are taken apart. */
static void add_word(const char *word, strvec *words) {
    gpu_link link;
    const char *rest = word;
    for (size_t length; (length = take_cell(rest, &link)) && is_link(link);)
        rest += length;
    while ((!*rest || char_is_digit(*rest)) && word < rest && words->count < WORD_LIMIT) {
        size_t length = take_cell(word, &link);
        strvec_adopt(words, str_ndup(word, length));
        word += length;
    }
    if (*word)
        strvec_add(words, word);
}

/* Table bars, quotes and any kind of space separate words. So does a comma, outside a list of
 * CPUs. */
static void split_words(const char *line, size_t length, strvec *words) {
    AUTO_BUFFER word = {0};
    bool numeric = false; /* the word is a list of CPUs, or ends in one */
    for (size_t i = 0; i <= length && words->count < WORD_LIMIT; i++) {
        char c = (char)(i < length ? line[i] : ' ');
        size_t decoration = i < length ? decoration_length(line + i, length - i) : 0;
        numeric = word.length && (numeric || c == '-' || char_is_digit(word.data[0]));
        bool in_list = c == ',' && numeric && i + 1 < length && char_is_digit(line[i + 1]);
        if (!decoration && (char_is_letter(c) || char_is_digit(c) || c == '-' || in_list)) {
            buffer_add_char(&word, c);
        } else if (word.length) {
            add_word(word.data, words);
            buffer_truncate(&word, 0);
        }
        i += decoration ? decoration - 1 : 0;
    }
}

/* Of several tables of peer access, the first is for reads. */
static void add_peer_row(matrix *m, size_t index, const row *found) {
    if (!m->other_capability && !m->peer_rows[index].width)
        m->peer_rows[index] = *found;
}

static bool add_row(matrix *m, size_t index, char *const *words, errinfo *err) {
    row found = {.line = m->line};
    bool links = false;
    bool self = false;
    for (gpu_link link; parse_cell(*words, &link); words++) {
        self |= found.width == index && is_self(*words);
        links |= is_link(link);
        if (found.width < GPU_CARD_LIMIT)
            found.cells[found.width++] = link;
    }
    if (index >= GPU_CARD_LIMIT)
        return error_usage(err, "line %zu: more GPUs than the limit of %d", m->line,
                           GPU_CARD_LIMIT);
    if (!self)
        return error_usage(err,
                           "line %zu: GPU%zu's row has no X in its own column; a cell is "
                           "missing or unknown",
                           m->line, index);
    if (!links && (m->row_count || found.width > 1)) {
        add_peer_row(m, index, &found);
        return true;
    }
    if (index != m->row_count)
        return error_usage(err,
                           "line %zu: a row for GPU%zu, where GPU%zu's was due; give one whole "
                           "table of one host",
                           m->line, index, m->row_count);
    /* Inside a job this column can be blank, and a lone number is then the next one's NUMA node. */
    if (*words && strpbrk(*words, "-,"))
        gpu_cpus_parse(*words, &found.cpus);
    m->rows[m->row_count++] = found;
    return true;
}

static bool has_self(char *const *words) {
    for (gpu_link link; parse_cell(*words, &link); words++)
        if (is_self(*words))
            return true;
    return false;
}

/* A line may start with anything, such as a log's prefix or a host named gpu01, and holds several
 * rows if a web page has joined them. */
static bool read_line(matrix *m, const char *line, size_t length, errinfo *err) {
    AUTO_STRVEC words = {0};
    size_t named = 0;
    split_words(line, length, &words);
    for (size_t i = 0; i < words.count; i++) {
        char *const *word = words.items + i;
        int64_t index = number_after(*word, "GPU");
        gpu_link link;
        if (str_equal(*word, "-p2p") && word[1])
            m->other_capability = str_equal(word[1], "n") || str_equal(word[1], "a");
        /* Further on in a line, "GPU1 PIX" may be somebody's remark. */
        if (index >= 0 && parse_cell(word[1], &link) && (i == 0 || has_self(word + 1)) &&
            !add_row(m, (size_t)index, word + 1, err))
            return false;
        named = index == (int64_t)named ? named + 1 : index == 0;
        m->headed = named > m->headed && !m->row_count ? named : m->headed;
    }
    return true;
}

static bool check_matrix(const matrix *m, errinfo *err) {
    if (!m->row_count && m->peer_rows[0].width)
        return error_usage(err,
                           "line %zu: this is a table of peer access; the output of "
                           "`nvidia-smi topo -m` must come with it",
                           m->peer_rows[0].line);
    if (!m->row_count)
        return error_usage(err, "no table of GPUs; save one with `nvidia-smi topo -m > FILE`");
    for (size_t i = m->row_count; i < GPU_CARD_LIMIT; i++)
        if (m->peer_rows[i].width)
            return error_usage(err,
                               "line %zu: GPU%zu has peer access but no links; give whole tables "
                               "of one host",
                               m->peer_rows[i].line, i);
    if (m->headed > m->row_count)
        return error_usage(err,
                           "the heading names %zu GPUs, but only %zu have a row; save the "
                           "whole table",
                           m->headed, m->row_count);
    for (size_t a = 0; a < m->row_count; a++)
        for (size_t b = 0; b < m->row_count; b++) {
            gpu_link there = m->rows[a].cells[b];
            gpu_link back = m->rows[b].cells[a];
            if (a != b && !is_link(there))
                return error_usage(err,
                                   "line %zu: GPU%zu has no known link to GPU%zu; the line is "
                                   "cut, wrapped or changed",
                                   m->rows[a].line, a, b);
            if (b < a && (there.path != back.path || there.direct_links != back.direct_links))
                return error_usage(err, "line %zu: GPU%zu to GPU%zu is %s, but the way back is %s",
                                   m->rows[a].line, a, b, gpu_link_name(there).text,
                                   gpu_link_name(back).text);
        }
    return true;
}

static gpu_snapshot snapshot_of(const matrix *m) {
    size_t count = m->row_count;
    gpu_snapshot s = {.is_saved = true, .card_count = count, .device_count = count};
    s.devices = mem_alloc(count, sizeof *s.devices);
    s.links = mem_alloc(count * count, sizeof *s.links);
    for (size_t a = 0; a < count; a++) {
        s.devices[a] = (gpu_device){.index = (int)a, .cpus = m->rows[a].cpus};
        for (size_t b = 0; b < count; b++) {
            gpu_link link = m->rows[a].cells[b];
            gpu_peer there = m->peer_rows[a].cells[b].peer;
            gpu_peer back = m->peer_rows[b].cells[a].peer;
            link.peer = there == GPU_PEER_OK || back > there ? back : there;
            s.links[a * count + b] = link;
        }
    }
    return s;
}

bool gpu_topo_parse(const char *text, gpu_snapshot *snapshot, errinfo *err) {
    AUTO_FREE matrix *m = mem_alloc(1, sizeof *m);
    while (*text) {
        size_t length = strcspn(text, "\n");
        m->line++;
        if (!read_line(m, text, length, err))
            return false;
        text += length + (text[length] != '\0');
    }
    if (!check_matrix(m, err))
        return false;
    *snapshot = snapshot_of(m);
    return true;
}
