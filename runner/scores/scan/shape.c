#include "scores/scan/shape.h"

#include "base/utf8.h"
#include "scores/meaning/names.h"

#include <string.h>
#include <strings.h>

enum { SHORTEST_PLAIN_BAR = 5, LONGEST_CUTOFF = 4 };

/* Where a scan stands in the line, and in the template that it writes. */
typedef struct {
    const char *line, *at, *end;
    char *start, *out;
} cursor;

void shape_free(shape *s) {
    buffer_free(&s->tmpl);
    free(s->numbers);
    *s = (shape){0};
}

static void reserve_numbers(shape *s, size_t count) {
    if (count <= s->capacity)
        return;
    s->capacity = 2 * count;
    s->numbers = mem_resize(s->numbers, s->capacity, sizeof *s->numbers);
}

numeral *shape_next_number(shape *s) {
    reserve_numbers(s, s->count + 1);
    return &s->numbers[s->count];
}

static char mark_of(const numeral *number) {
    return number->whole ? SHAPE_WHOLE : SHAPE_REAL;
}

void shape_keep_number(shape *s) {
    buffer_add_char(&s->tmpl, mark_of(&s->numbers[s->count++]));
}

int shape_numbers_before(const char *tmpl, const char *place) {
    int count = 0;
    for (; tmpl < place; tmpl++)
        count += shape_is_number(*tmpl);
    return count;
}

static char last_written(const cursor *c) {
    return (char)(c->out > c->start ? c->out[-1] : '\0');
}

static bool takes_no_padding(char before) {
    return !before || before == '(' || before == '[' || before == '/';
}

static void drop_spaces(cursor *c) {
    while (last_written(c) == ' ')
        c->out--;
}

/* The digits of 3d_loss or 5way_acc, but not those of "epoch 3val_loss". */
static bool starts_name(const cursor *c, const numeral *number) {
    const char *letters = c->at + number->length;
    const char *at = letters;
    while (at < c->end && char_is_letter(*at))
        at++;
    return at > letters && at < c->end && *at == '_' && number->whole && char_is_digit(*c->at) &&
           names_traits(letters, (size_t)(at - letters)) == WORD_UNKNOWN;
}

static bool scan_number(shape *s, cursor *c) {
    numeral *number = shape_next_number(s);
    if (!numeral_scan(c->line, c->at, c->end, number) || starts_name(c, number))
        return false;
    if (last_written(c) == ' ') {
        drop_spaces(c);
        c->out += !takes_no_padding(last_written(c));
    }
    *c->out++ = mark_of(number);
    c->at += number->length;
    s->count++;
    return true;
}

/* Digits belong to a name, as in top5, except after these: Epoch3, rank0. */
static bool is_numbered(const char *word, size_t length) {
    static const char *const words[] = {"epoch", "ep",   "step", "iter", "iteration",
                                        "batch", "fold", "rank", "gpu",  "default"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (char_lower(*word) == *words[i] && strlen(words[i]) == length &&
            !strncasecmp(word, words[i], length))
            return true;
    return false;
}

/* Goes by the template, where letters have lost their accents. */
static bool wrote_numbered(const cursor *c) {
    const char *word = c->out;
    while (word > c->start && char_is_letter(word[-1]))
        word--;
    return is_numbered(word, (size_t)(c->out - word));
}

/* Whether a number starts there and is no part of a longer word, a path or a version. */
static bool stands_alone(const cursor *c, const char *at, const char *endings, numeral *number) {
    if (!numeral_scan(c->line, at, c->end, number))
        return false;
    return at + number->length == c->end || strchr(endings, at[number->length]);
}

/* The letter of "E3", or of a step or batch just after it: "E3 S100". */
static bool is_initial(const cursor *c, const char *word) {
    numeral number;
    bool after_epoch = c->out - c->start > 3 && !strncasecmp(c->out - 4, "e\1 ", 3);
    return c->at == word + 1 && strchr(after_epoch ? "sb" : "e", char_lower(*word)) &&
           stands_alone(c, c->at, " \t,:|/])", &number) && number.whole;
}

/* Whether the dash or underscore at the cursor stands between a name and its value: "Loss-0.9",
 * "Epoch_3". A checkpoint can have the same name, but does not open a line or a part of one. */
static bool links_value(const cursor *c, const char *word) {
    numeral number;
    size_t length = (size_t)(c->at - word);
    if (c->end - c->at < 2 || !char_is_digit(c->at[1]) ||
        !stands_alone(c, c->at + 1, " \t,;|])", &number))
        return false;
    if (!number.whole)
        return *c->at == '-' && names_is_score(names_traits(word, length));
    const char *before = word;
    while (before > c->line && before[-1] == ' ')
        before--;
    bool goes_on = number.text + number.length < c->end;
    return is_numbered(word, length) &&
           (before == c->line || (goes_on && strchr("[]|,-", before[-1])));
}

/* Whether a score's value is at the cursor, with nothing after its name: "loss0.312". The 0.75 of
 * "mAP0.75" is part of the name. */
static bool is_glued_value(const cursor *c, const char *word) {
    numeral number;
    return char_is_digit(*c->at) && c->at > word && char_is_letter(c->at[-1]) &&
           stands_alone(c, c->at, " \t,;|])", &number) && number.exponent <= -3 &&
           names_is_score(names_traits(word, (size_t)(c->at - word)));
}

/* Whether a counter's value is at the cursor, after a name of several words: "train_step20". Where
 * more of a name or a path goes with it, it is a checkpoint's. */
static bool is_glued_count(const cursor *c, const char *word) {
    numeral number;
    if (!char_is_digit(*c->at) || c->at == word || !char_is_letter(c->at[-1]) ||
        (word > c->line && word[-1] == '/') || !stands_alone(c, c->at, " \t,;:|-/])", &number) ||
        !number.whole)
        return false;
    word_traits traits = names_traits(word, (size_t)(c->at - word));
    traits &= ~(word_traits)(WORD_PHASE | WORD_NEUTRAL);
    return traits == WORD_EPOCH || traits == WORD_STEP || traits == WORD_BATCH;
}

/* At the colon of "mAP_0.5:0.95". */
static bool ends_coco_range(const cursor *c, const char *word) {
    size_t left = (size_t)(c->end - c->at);
    return *c->at == ':' && left >= 5 && !memcmp(c->at, ":0.95", 5) &&
           (left == 5 || !char_is_digit(c->at[5])) && memmem(word, (size_t)(c->at - word), ".5", 2);
}

/* At the space of "top 5: 0.9". */
static bool parts_name(const cursor *c, const char *word) {
    return c->at - word == 3 && char_lower(*word) == 't' && c->end - c->at > 3 && *c->at == ' ' &&
           char_is_digit(c->at[1]) && strchr(" :=", c->at[2]) && !strncasecmp(word, "top", 3);
}

/* Writes the cut-off of "Recall @ 10: 0.3" or "mAP(0.5): 0.7" as it is in Recall@10. */
static void scan_cutoff(cursor *c, const char *word) {
    const char *at = c->at;
    bool marked = at[-1] == '@';
    for (; at < c->end && at < c->at + 3 && (*at == ' ' || *at == '@' || *at == '(' || *at == '[');
         at++)
        marked |= *at == '@';
    numeral number;
    if (at == c->at || at == c->end || (!marked && *at != '0') || !char_is_digit(*at) ||
        !numeral_scan(c->line, at, c->end, &number) || number.length > LONGEST_CUTOFF ||
        (!marked && number.whole))
        return;
    const char *end = at + number.length;
    bool bracketed = at[-1] == '(' || at[-1] == '[';
    if (bracketed && (end == c->end || (*end != ')' && *end != ']')))
        return;
    end += bracketed;
    const char *link = end + (end < c->end && *end == ' ');
    if (link == c->end || !(*link == ':' || (*link == '=' && (marked || bracketed))) ||
        names_kind(names_traits(word, (size_t)(c->at - word))) != NAME_HIGHER)
        return;
    if (c->at[-1] != '@')
        *c->out++ = '@';
    c->out = mempcpy(c->out, at, number.length);
    c->at = end;
}

static void scan_word(cursor *c) {
    const char *word = c->at;
    bool is_unit = shape_is_number(last_written(c));
    const char *letter = word;
    char *out = c->out;
    for (const char *end = c->end; letter < end && char_is_letter(*letter);)
        *out++ = *letter++;
    c->at = letter;
    c->out = out;
    if (c->at > word && c->at < c->end && char_is_digit(*c->at) &&
        (is_unit || wrote_numbered(c) || is_initial(c, word)))
        return;
    c->at += parts_name(c, word);
    /* Names such as top-1, mAP0.5 and mAP@.5:.95 hold what looks like numbers. */
    for (bool threshold = false; c->at < c->end; *c->out++ = *c->at++) {
        char next = (char)(c->at + 1 < c->end ? c->at[1] : '\0');
        if ((*c->at == '-' || *c->at == '_') && c->at > word && links_value(c, word)) {
            *c->out++ = ':';
            c->at++;
            break;
        }
        if (is_glued_value(c, word) || is_glued_count(c, word))
            break;
        threshold |= *c->at == '@';
        bool joins =
            (*c->at == '-' && shape_is_word(next)) ||
            (*c->at == '.' && char_is_digit(next) && (threshold || char_is_digit(c->at[-1]))) ||
            (threshold && *c->at == ':' && next == '.') || ends_coco_range(c, word);
        if (!shape_is_word(*c->at) && !joins) {
            if (*c->at != ':' && !is_unit)
                scan_cutoff(c, word);
            break;
        }
    }
}

static void write_bar(cursor *c) {
    drop_spaces(c);
    if (last_written(c) != SHAPE_BAR)
        *c->out++ = SHAPE_BAR;
}

/* [====>.....] and tqdm's |###4   |, which is blank at first. */
static bool scan_plain_bar(cursor *c) {
    bool tqdm = *c->at == '|';
    if (tqdm && last_written(c) != '%')
        return false;
    const char *at = c->at + 1;
    while (at < c->end && (tqdm ? *at & 0x80 || *at == ' ' || *at == '#' || char_is_digit(*at)
                                : *at == '=' || *at == '.' || *at == '>' || *at == '#' ||
                                      *at == '-' || *at == ' '))
        at++;
    if (at == c->end || *at != (tqdm ? '|' : ']') || (!tqdm && at - c->at <= SHORTEST_PLAIN_BAR))
        return false;
    write_bar(c);
    c->at = at + 1;
    return true;
}

/* What a character outside ASCII stands for, or 0 if only for itself. */
static char plain_form(uint32_t code) {
    static const struct {
        uint32_t first, last;
        char form;
    } forms[] = {
        {0x00A0, 0x00A0, ' '},       {0x2018, 0x201D, '"'},       {0x2192, 0x2192, '='},
        {0x2500, 0x2501, SHAPE_BAR}, {0x2502, 0x2503, '|'},       {0x2551, 0x2551, '|'},
        {0x2578, 0x257A, SHAPE_BAR}, {0x2588, 0x2593, SHAPE_BAR}, {0xFEFF, 0xFEFF, ' '},
    };
    /* Accented letters from U+00C0 on, so that "Pérdida" is one word. */
    static const char letters[] =
        "AAAAAAACEEEEIIIIDNOOOOO*OUUUUYPsaaaaaaaceeeeiiiidnooooo/ouuuuypy";
    if (code >= 0xC0 && code <= 0xFF)
        return letters[code - 0xC0];
    for (size_t i = 0; i < COUNT_OF(forms) && code >= forms[i].first; i++)
        if (code <= forms[i].last)
            return forms[i].form;
    return '\0';
}

/* A template has room for a translation twice as long as its word. */
static bool translate(cursor *c, const char *word, const char *english) {
    size_t length = *c->at == *word ? strlen(word) : 0;
    if (!length || (size_t)(c->end - c->at) < length || memcmp(c->at, word, length) != 0)
        return false;
    c->out = mempcpy(c->out, english, strlen(english));
    c->at += length;
    return true;
}

static bool scan_foreign_word(cursor *c) {
    /* `legacy` is the word as Windows writes it in its country: GBK, Big5, Shift JIS and so on. */
    static const struct {
        const char *word, *legacy, *english;
    } words[] = {
        {"训练次数", "\xD1\xB5\xC1\xB7\xB4\xCE\xCA\xFD", "step "},
        {"训练集", "\xD1\xB5\xC1\xB7\xBC\xAF", "train "},
        {"训练", "\xD1\xB5\xC1\xB7", "train "},
        {"验证集", "\xD1\xE9\xD6\xA4\xBC\xAF", "val "},
        {"验证", "\xD1\xE9\xD6\xA4", "val "},
        {"测试集", "\xB2\xE2\xCA\xD4\xBC\xAF", "test "},
        {"测试", "\xB2\xE2\xCA\xD4", "test "},
        {"损失值", "\xCB\xF0\xCA\xA7\xD6\xB5", "loss "},
        {"损失", "\xCB\xF0\xCA\xA7", "loss "},
        {"准确率", "\xD7\xBC\xC8\xB7\xC2\xCA", "accuracy "},
        {"学习率", "\xD1\xA7\xCF\xB0\xC2\xCA", "lr "},
        {"平均", "\xC6\xBD\xBE\xF9", "avg "},
        {"最佳", "\xD7\xEE\xBC\xD1", "best "},
        {"轮次", "\xC2\xD6\xB4\xCE", "epoch "},
        {"批次", "\xC5\xFA\xB4\xCE", "batch "},
        {"正确率", "\xD5\xFD\xC8\xB7\xC2\xCA", "accuracy "},
        {"迭代", "\xB5\xFC\xB4\xFA", "iter "},
        {"奖励", "\xBD\xB1\xC0\xF8", "reward "},
        {"最优", "\xD7\xEE\xD3\xC5", "best "},
        {"最好", "\xD7\xEE\xBA\xC3", "best "},
        {"保存", "\xB1\xA3\xB4\xE6", "saved "},
        {"精度", "\xBE\xAB\xB6\xC8", "accuracy "},
        {"误差", "\xCE\xF3\xB2\xEE", "error "},
        {"【", "\xA1\xBE", "["},
        {"】", "\xA1\xBF", "]"},
        {"为", "\xCE\xAA", "="},
        {"²", "\xC2\xB2", "2"},
        {"：", "\xA3\xBA", ":"},
        {"，", "\xA3\xAC", ","},
        {"訓練", "\xB0\x56\xBD\x6D", "train "},
        {"驗證", "\xC5\xE7\xC3\xD2", "val "},
        {"測試", "\xB4\xFA\xB8\xD5", "test "},
        {"損失", "\x91\xB9\x8E\xB8", "loss "},
        {"検証", "\x8C\x9F\x8F\xD8", "val "},
        {"テスト", "\x83\x65\x83\x58\x83\x67", "test "},
        {"エポック", "\x83\x47\x83\x7C\x83\x62\x83\x4E", "epoch "},
        {"에폭", "\xBF\xA1\xC6\xF8", "epoch "},
        {"에포크", "\xBF\xA1\xC6\xF7\xC5\xA9", "epoch "},
        {"손실", "\xBC\xD5\xBD\xC7", "loss "},
        {"검증", "\xB0\xCB\xC1\xF5", "val "},
        {"정확도", "\xC1\xA4\xC8\xAE\xB5\xB5", "accuracy "},
        {"Эпоха", "\xDD\xEF\xEE\xF5\xE0", "epoch "},
        {"эпоха", "\xFD\xEF\xEE\xF5\xE0", "epoch "},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (translate(c, words[i].word, words[i].english) ||
            translate(c, words[i].legacy, words[i].english))
            return true;
    return false;
}

/* What is no UTF-8 is an accented letter of Latin-1 if ASCII surrounds it. Else it opens a
 * character of two bytes, whose second may look like a letter. */
static void scan_legacy_character(cursor *c) {
    unsigned char first = (unsigned char)*c->at++;
    unsigned char next = c->at < c->end ? (unsigned char)*c->at : 0;
    bool accented = first >= 0xC0 && next < 0x80 && !(last_written(c) & 0x80);
    *c->out++ = (char)(accented ? plain_form(first) : first);
    c->at += !accented && next >= '@' && next != '|';
}

static void scan_wide_character(cursor *c) {
    uint32_t code = 0;
    size_t size = utf8_decode(c->at, (size_t)(c->end - c->at), &code);
    char form = plain_form(code);
    if (!form && scan_foreign_word(c))
        return;
    if (!size) {
        scan_legacy_character(c);
    } else if (form == SHAPE_BAR) {
        write_bar(c);
        while ((size_t)(c->end - c->at) >= 2 * size && !memcmp(c->at, c->at + size, size))
            c->at += size;
    } else if (!form) {
        c->out = mempcpy(c->out, c->at, size);
    } else if (form != ' ' || last_written(c)) {
        *c->out++ = form;
    }
    c->at += size;
}

static bool may_start_number(const cursor *c) {
    char first = char_lower(*c->at);
    if (char_is_digit(first))
        return true;
    if (first != '-' && first != '+' && first != '.' && first != 'n' && first != 'i')
        return false;
    char before = last_written(c);
    return !shape_is_word(before) && !shape_is_number(before) && before != '.';
}

/* R^2 is R2. */
static void scan_square(cursor *c) {
    *c->out++ = '2';
    c->at += 2;
}

static cursor trimmed(const char *text, size_t length) {
    cursor c = {.line = text, .at = text, .end = text + length};
    while (c.at < c.end && *c.at == ' ')
        c.at++;
    while (c.at < c.end && c.end[-1] == ' ')
        c.end--;
    return c;
}

void shape_scan(shape *s, const char *text, size_t length) {
    cursor c = trimmed(text, length);
    s->count = 0;
    buffer_truncate(&s->tmpl, 0);
    c.start = c.out = buffer_reserve(&s->tmpl, 2 * length);
    while (c.at < c.end) {
        char first = *c.at;
        if (first == ' ') {
            *c.out++ = *c.at++;
            continue;
        }
        if (may_start_number(&c) && scan_number(s, &c))
            continue;
        if (shape_is_word(first))
            scan_word(&c);
        else if (first == '^' && c.end - c.at > 1 && c.at[1] == '2' &&
                 char_lower(last_written(&c)) == 'r')
            scan_square(&c);
        else if (first & 0x80)
            scan_wide_character(&c);
        else if ((first != '[' && first != '|') || !scan_plain_bar(&c))
            *c.out++ = *c.at++;
    }
    buffer_grew(&s->tmpl, (size_t)(c.out - c.start));
}

cached_template cached_template_of(const shape *s) {
    cached_template cached = {.tmpl = str_dup(buffer_text(&s->tmpl)),
                              .gaps = mem_alloc(s->count + 1, sizeof *cached.gaps)};
    for (const char *at = cached.tmpl; *at; at++) {
        if (shape_is_number(*at))
            cached.count++;
        else
            cached.gaps[cached.count]++;
        cached.has_bar |= *at == SHAPE_BAR;
    }
    return cached;
}

void cached_template_free(cached_template *cached) {
    free(cached->tmpl);
    free(cached->gaps);
    *cached = (cached_template){0};
}

static const char *skip_spaces(const char *at, const char *end) {
    while (at < end && *at == ' ')
        at++;
    return at;
}

/* Most gaps are a few characters, for which a call to memcmp costs more than the comparison. */
static inline bool same_text(const char *a, const char *b, size_t length) {
    if (length >= sizeof(uint64_t))
        return !memcmp(a, b, length);
    if (length >= sizeof(uint32_t))
        return !memcmp(a, b, 4) && !memcmp(a + length - 4, b + length - 4, 4);
    return !length ||
           (a[0] == b[0] && a[length / 2] == b[length / 2] && a[length - 1] == b[length - 1]);
}

/* Where the text that fits the cached template ends, spaces after it included; or NULL. */
static inline const char *fit(shape *s, const cached_template *cached, const char *text,
                              const char *end) {
    if (!cached->tmpl || cached->has_bar)
        return NULL;
    reserve_numbers(s, cached->count);
    s->count = cached->count;
    const char *tmpl = cached->tmpl;
    const char *at = skip_spaces(text, end);
    numeral *number = s->numbers;
    for (const size_t *gap = cached->gaps, *last = gap + cached->count;; gap++, number++) {
        if ((size_t)(end - at) < *gap || !same_text(at, tmpl, *gap))
            return NULL;
        at += *gap;
        tmpl += *gap;
        if (gap == last)
            return skip_spaces(at, end);
        if (at < end && *at == ' ' && *gap && (at[-1] == ' ' || takes_no_padding(at[-1])))
            at = skip_spaces(at, end);
        if (!numeral_scan_quickly(text, at, end, number) || mark_of(number) != *tmpl++)
            return NULL;
        at += number->length;
    }
}

bool shape_fit(shape *s, const cached_template *cached, const char *text, size_t length) {
    return fit(s, cached, text, text + length) == text + length;
}

const char *shape_fit_raw(shape *s, const cached_template *cached, const char *text,
                          const char *end) {
    const char *at = fit(s, cached, text, end);
    if (at && at < end && *at == '\r')
        at++;
    return at && at < end && *at == '\n' ? at + 1 : NULL;
}
