#include "scores/meaning/tokens.h"

#include "base/str.h"
#include "scores/scan/shape.h"

#include <string.h>
#include <strings.h>

enum { TAB_SPACES = 4, NEARBY = 20, FAR = 256 };

/* A dash joins words, but not the parts of a logger's stamp: "trainer-INFO-loss". */
static bool borders_level(const char *word, size_t length) {
    return str_starts_with(word + length, "-INFO-") ||
           (length == 4 && str_starts_with(word, "INFO-"));
}

static size_t word_length(const char *text, bool *compound) {
    size_t length = 0;
    for (;; length++) {
        char c = text[length];
        bool joins = c && strchr("-./'", c) && shape_is_word(text[length + 1]) &&
                     !borders_level(text, length);
        joins |= c == ':' && char_is_digit(text[length + 1 + (text[length + 1] == '.')]);
        if (!shape_is_word(c) && !joins)
            return length;
        *compound |= joins || c == '_';
    }
}

/* The dash of "Valid -SISDR", but not one that opens a line or follows a value. */
static bool is_minus(const token *before, const char *text) {
    bool compound = false;
    return *text == '-' && char_is_letter(text[1]) &&
           (before->kind == TOKEN_WORD ? text[-1] == ' ' && !token_is_unit(before)
                                       : token_is_sign(before, "[({,|:")) &&
           (names_traits(text + 1, word_length(text + 1, &compound)) & WORD_HIGHER);
}

static token token_at(const token *before, const char *text) {
    token t = {.kind = TOKEN_SIGN, .text = text, .length = 1};
    if (shape_is_number(*text)) {
        t.kind = *text == SHAPE_WHOLE ? TOKEN_WHOLE : TOKEN_REAL;
    } else if (*text == SHAPE_BAR) {
        t.kind = TOKEN_BAR;
    } else if (shape_is_word(*text) || is_minus(before, text)) {
        t.kind = TOKEN_WORD;
        t.length = word_length(text, &t.compound);
        t.traits = names_traits(text, t.length);
        /* A word in humps has several words' traits. */
        t.compound |= (t.traits & WORD_UNKNOWN) && t.traits != WORD_UNKNOWN;
    }
    return t;
}

/* Whether commas alone divide names and their values: step,2,loss,0.3 */
static bool alternates(const char *tmpl) {
    for (size_t pairs = 1;; pairs++) {
        bool compound = false;
        size_t length = word_length(tmpl, &compound);
        if (!length || tmpl[length] != ',' || !shape_is_number(tmpl[length + 1]))
            return false;
        if (tmpl[length + 2] != ',')
            return pairs > 1 && !tmpl[length + 2];
        tmpl += length + 3;
    }
}

static bool opens_wrapped_value(const char *brace) {
    return shape_is_number(brace[1]) && brace[1 + strspn(brace + 1, "\1\2/%")] == '}';
}

token_list tokens_of(const char *tmpl, int numbers) {
    token *block = mem_resize(NULL, strlen(tmpl) + 2 * TOKENS_MARGIN, sizeof *block);
    memset(block, 0, TOKENS_MARGIN * sizeof *block);
    token *next = block + TOKENS_MARGIN;
    size_t spaces = 0;
    /* A tuple pairs a name with its value: ('loss', 0.3). */
    bool tuple = strstr(tmpl, "('");
    bool paired = alternates(tmpl);
    bool wrapped = false;
    for (const char *at = tmpl; *at;) {
        bool links = *at == ',' &&
                     ((tuple && at > tmpl && at[-1] == '\'') || (paired && shape_is_number(at[1])));
        /* Braces that a format string left around a value: loss {0.3}. */
        bool wraps = *at == '{' ? opens_wrapped_value(at) : *at == '}' && wrapped;
        wrapped = wraps ? *at == '{' : wrapped;
        if (links || wraps || *at == ' ' || *at == '\t' || *at == '"' || *at == '\'' ||
            *at == '\\') {
            spaces += *at == '\t' ? TAB_SPACES : *at == ' ';
            at++;
            continue;
        }
        /* token_at looks about the token before, and so at this one. */
        *next = (token){0};
        *next = token_at(next - 1, at);
        next->spaces = spaces;
        next->number = numbers;
        numbers += token_is_number(next);
        at += next->length;
        spaces = 0;
        next++;
    }
    memset(next, 0, TOKENS_MARGIN * sizeof *block);
    return (token_list){block, block + TOKENS_MARGIN, next};
}

void tokens_free(token_list *list) {
    free(list->block);
    *list = (token_list){0};
}

bool token_is_sign(const token *t, const char *signs) {
    return t->kind == TOKEN_SIGN && strchr(signs, *t->text);
}

bool token_is_word(const token *t, const char *words) {
    while (t->kind == TOKEN_WORD && *words) {
        size_t length = strcspn(words, " ");
        if (length == t->length && !strncasecmp(t->text, words, length))
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static bool is_known_unit(const token *word) {
    if (word->kind != TOKEN_WORD || !token_is_number(word - 1))
        return false;
    bool names_next = token_is_sign(word + 1, ":=") || token_is_number(word + 1);
    const char *slash = memrchr(word->text, '/', word->length);
    bool is_pace =
        slash && !token_is_sign(word + 1, ":=") &&
        (!strncmp(word->text, "s/", 2) || !strncmp(word->text, "ms/", 3) ||
         (slash[1] == 's' && (!shape_is_word(slash[2]) || str_starts_with(slash, "/sec"))));
    return !(word->spaces && names_next) &&
           (is_pace || token_is_word(word, "s ms us sec secs second seconds minutes hours min "
                                           "batches steps G MB GB MiB GiB"));
}

bool token_is_unit(const token *word) {
    bool attached = word->kind == TOKEN_WORD && token_is_number(word - 1) && !word->spaces &&
                    !(word->traits & (WORD_PHASE | WORD_SCORE));
    return (attached && !token_is_sign(word + 1, ":=")) || is_known_unit(word);
}

bool token_is_shortened(const token *number) {
    return token_is_number(number) && number[1].kind == TOKEN_WORD && !number[1].spaces &&
           number[1].length == 1 && strchr("kKMB", *number[1].text);
}

const token *token_total_after(const token *number) {
    const token *next = number + 1 + token_is_shortened(number);
    next += token_is_word(next, "out");
    bool divides = token_is_sign(next, "/") || token_is_word(next, "of");
    return divides && (next[1].kind == TOKEN_WHOLE || token_is_shortened(next + 1)) ? next + 1
                                                                                    : NULL;
}

bool token_starts_clock(const token *number) {
    return number->kind == TOKEN_WHOLE && token_is_sign(number + 1, ":") &&
           token_is_number(number + 2) && !number[2].spaces;
}

const token *token_end_of_moment(const token *number) {
    if (number->kind == TOKEN_WHOLE && token_is_sign(number + 1, "-") && !number[1].spaces &&
        number[2].kind == TOKEN_WHOLE && token_is_sign(number + 3, "-") &&
        number[4].kind == TOKEN_WHOLE)
        return number + 4;
    const token *last = number;
    while (token_starts_clock(last))
        last += 2;
    return last > number ? last : NULL;
}

const token *token_end_of_date(const token *t) {
    if (t->length != 3 || t[1].kind != TOKEN_WORD || t[2].kind != TOKEN_WHOLE ||
        !token_starts_clock(t + 3) || !token_is_word(t, "Mon Tue Wed Thu Fri Sat Sun"))
        return NULL;
    const token *last = token_end_of_moment(t + 3);
    return last + (last[1].kind == TOKEN_WHOLE);
}

const token *token_end_of_list(const token *open) {
    size_t fractions = 0;
    const token *t = open + 1;
    for (; t->kind == TOKEN_REAL || token_is_sign(t, ",()") || (t->traits & WORD_WRAPPER); t++)
        fractions += t->kind == TOKEN_REAL;
    return fractions > 1 && token_is_sign(t, "]") ? t : NULL;
}

const token *token_end_of_remark(const token *open) {
    const token *close = open + 1;
    while (close->kind == TOKEN_WORD || token_is_sign(close, "%") ||
           (close > open + 1 && token_is_sign(close, ",")) ||
           (close->kind == TOKEN_WHOLE &&
            (token_is_word(close - 1, "last past") ||
             token_is_word(close + 1, "episodes eps ep games runs steps batches samples"))))
        close++;
    return close > open + 1 && token_is_sign(close, ")]") ? close : NULL;
}

static bool links_fraction(const token *sign) {
    return token_is_sign(sign, ":=") && sign[1].kind == TOKEN_REAL;
}

const token *token_end_of_condition(const token *open) {
    bool plain = token_is_number(open + 1) && token_total_after(open + 1);
    const token *close = open + 1;
    for (; close->kind != TOKEN_END && close < open + NEARBY / 2 && !token_is_sign(close, ")]");
         close++)
        plain |= (close->traits & (WORD_SETTING | WORD_COUNTER)) || token_is_sign(close, "+") ||
                 links_fraction(close);
    return plain && token_is_sign(close, ")]") && links_fraction(close + 1) ? close : NULL;
}

bool token_is_threshold(const token *number) {
    return number->kind == TOKEN_REAL && token_is_sign(number + 1, ":") &&
           links_fraction(number + 1);
}

const token *token_value_of_tensor(const token *t) {
    t += token_is_sign(t, "<");
    if (!(t->traits & WORD_WRAPPER) || !token_is_word(t + 2, "shape id"))
        return NULL;
    const token *value = t;
    while (value->kind != TOKEN_END && value->kind != TOKEN_REAL && value < t + 2 * NEARBY)
        value++;
    return value->kind == TOKEN_REAL && token_is_sign(value + 1, ">])") ? value : NULL;
}

const token *token_result_of_sum(const token *number) {
    const token *term = number;
    while (token_is_sign(term + 1, "+") && token_is_number(term + 2))
        term += 2;
    return term > number && links_fraction(term + 1) ? term + 2 : number;
}

bool tokens_name_whole_step(const token *from) {
    for (const token *t = from; t->kind != TOKEN_END && t - from < FAR; t++)
        if ((t->traits & WORD_STEP) && t[1 + token_is_sign(t + 1, ":=")].kind == TOKEN_WHOLE)
            return true;
    return false;
}

bool token_precedes_loss(const token *number) {
    for (const token *t = number + 1; t->kind != TOKEN_END && t < number + NEARBY; t++)
        if (names_kind(t->traits) >= NAME_LOWER &&
            (t[1 + token_is_sign(t + 1, ":=")].kind == TOKEN_REAL || token_opens_losses(t)))
            return true;
    return false;
}

bool token_is_date_or_share(const token *number, const token *total) {
    return token_is_sign(number - 1, "/") || token_is_sign(total + 1, "/") ||
           (total[1].kind == TOKEN_WHOLE && token_is_sign(total + 2, ":") &&
            number[-1].kind != TOKEN_BAR) ||
           (token_is_sign(number - 1, "(") && token_is_sign(number - 2, "%"));
}

bool tokens_part_two_cells(const token *first, const token *sign, const token *end) {
    return token_is_sign(first, "|") && sign + 3 == end && token_is_sign(sign + 2, "|");
}

bool tokens_stand_for_bar(const token *first, const token *end) {
    for (const token *t = first; t < end; t++)
        if ((t->compound && token_is_word(t, "it/s s/it") && token_is_sign(t + 1, ",]")) ||
            (t->kind == TOKEN_SIGN && str_starts_with(t->text, "[====")))
            return true;
    return false;
}

/* As in "3/10 [00:02<", or with a bar before it. */
static bool opens_tqdm_times(const token *t) {
    return token_is_sign(t, "[") && token_is_sign(t - 2, "/") &&
           (t[-4].kind == TOKEN_BAR || (token_is_sign(t - 4, "%|") && token_starts_clock(t + 1)));
}

const token *tokens_end_of_tqdm(const token_list *list) {
    const token *t = list->first;
    while (t < list->end && !opens_tqdm_times(t))
        t++;
    for (int depth = 0; t < list->end; t++) {
        depth += token_is_sign(t, "[") - token_is_sign(t, "]");
        if (token_is_sign(t, "]") && !depth)
            return t + 1;
    }
    return NULL;
}

word_traits tokens_declared_phase(const token *first, const token *end) {
    size_t phases = 0;
    for (const token *t = first; t < end; t++) {
        if (!(t->traits & WORD_PHASE))
            continue;
        if (!t->compound && token_is_sign(t - 1, ":=") &&
            token_is_word(t - 2, "split phase mode stage type kind event set subset dataset tag"))
            return t->traits & WORD_PHASE;
        phases++;
    }
    bool closes = token_is_sign(end - 3, "[") && token_means(end - 2, WORD_PHASE) &&
                  token_is_sign(end - 1, "]") &&
                  token_is_number(end - 4 - token_is_sign(end - 4, "%"));
    return closes && phases == 1 ? end[-2].traits & WORD_PHASE : 0;
}

/* "data loading 0.1s", "loading time: 3" and "epoch loaded: 2" only name a number. */
static bool names_number(const token *t) {
    const token *value = t + 1 + token_is_sign(t + 1, ":=");
    if (!token_is_number(value))
        return token_is_word(t + 1, "time");
    return token_is_word(t - 1, "data") || token_means(t - 1, WORD_COUNTER) ||
           token_is_word(value + 1, "s ms sec");
}

bool token_starts_aside(const token *t) {
    return (token_means(t, WORD_ASIDE) && !token_is_sign(t - 1, "[") && !names_number(t)) ||
           (t->compound && (t->traits & WORD_WARNING));
}

bool token_opens_losses(const token *t) {
    if (!token_means(t, WORD_LOSS) || !token_is_sign(t + 1, ":={"))
        return false;
    return token_is_word(t, "losses") ? !token_is_number(t + 2)
                                      : token_is_sign(t + 2, "[{") && t[3].kind == TOKEN_WORD &&
                                            token_is_sign(t + 4, ":=");
}

bool token_names_one_class(const token *t) {
    if (!token_is_word(t, "class category class_id"))
        return false;
    return token_is_word(t - 1, "for of") ||
           t[1 + token_is_sign(t + 1, ":=#[")].kind == TOKEN_WHOLE;
}

/* "checkpoint-500" and "out/step_500". */
static bool names_saved_folder(const token *word) {
    const char *slash = memrchr(word->text, '/', word->length);
    token stem = {TOKEN_WORD, .text = slash ? slash + 1 : word->text};
    const char *end = word->text + word->length, *digits = end;
    while (digits > stem.text && char_is_digit(digits[-1]))
        digits--;
    if (digits == end || digits == stem.text || !strchr("-_", digits[-1]))
        return false;
    stem.length = (size_t)(digits - 1 - stem.text);
    return token_is_word(&stem, slash ? "checkpoint ckpt step epoch iter" : "checkpoint ckpt");
}

bool token_is_dotted(const token *word) {
    const char *dot = memrchr(word->text, '.', word->length);
    if (!dot)
        return names_saved_folder(word);
    token ending = {TOKEN_WORD, dot, .length = word->length - (size_t)(dot - word->text)};
    return (!names_is_score(word->traits) && !(word->traits & WORD_COUNTER)) ||
           token_is_word(&ending, ".pt .pth .ckpt .safetensors .keras .h5 .bin .pkl .tar .zip");
}

static bool precedes_level(const token *word) {
    const token *level = word + 1;
    while (level < word + 3 && token_is_sign(level, "-|:[]"))
        level++;
    return token_is_word(level, "info debug");
}

bool token_names_logger(const token *word) {
    return !(word->traits & WORD_PHASE) && precedes_level(word);
}

bool token_only_sounds_of_training(const token *word) {
    if (!(word->traits & WORD_TRAIN))
        return false;
    bool is_function = token_is_sign(word - 1, ":") && !word->spaces &&
                       token_is_sign(word + 1, ":") && word[2].kind == TOKEN_WHOLE &&
                       token_is_sign(word + 3, "-");
    return is_function || precedes_level(word) ||
           (token_is_word(word, "trained") &&
            token_is_word(word + 1, "model network weights agent"));
}

bool token_names_test_logger(const token *word) {
    if (!token_is_word(word, "test") || word[1].kind != TOKEN_SIGN)
        return false;
    for (const token *t = word + 1; t->kind != TOKEN_END && t < word + NEARBY / 2; t++)
        if (t->traits == WORD_FILLER && t->length == 4 && str_starts_with(t->text, "INFO"))
            return true;
    return false;
}

bool token_names_set(const token *t) {
    bool has_word_value = token_is_sign(t + 1, ":=") && t[2].kind == TOKEN_WORD &&
                          (t[3].kind == TOKEN_END || token_is_sign(t + 3, ",})"));
    if (!(t->traits & WORD_PHASE) || ((t->traits & WORD_NEUTRAL) && has_word_value))
        return false;
    bool is_log = t->length > 3 && !strncasecmp(t->text + t->length - 3, "log", 3);
    word_traits traits = is_log ? names_traits(t->text, t->length - 3) : t->traits;
    return !(traits & ~(word_traits)(WORD_PHASE | WORD_FILLER | WORD_NEUTRAL)) &&
           !memchr(t->text, '.', t->length);
}

bool token_hints_at_set(const token *t) {
    if (!(t->traits & WORD_HELD_OUT) || (t->traits & (WORD_TRAIN | WORD_SETTING | WORD_SCORE)) ||
        memchr(t->text, '.', t->length) || token_is_sign(t - 1, "/"))
        return false;
    return token_is_sign(t + 1, ":](|") || (t->traits & WORD_COUNTER) ||
           (token_is_sign(t + 1, "=") && token_is_sign(t + 2, "{"));
}
