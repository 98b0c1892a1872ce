#include "checkpoint/names.h"

#include "base/buffer.h"
#include "base/str.h"
#include "os/path.h"

#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static const char *const model_extensions[] = {
    "pt",          "pth",        "ckpt",   "bin",    "safetensors", "h5",      "hdf5",
    "keras",       "zip",        "pkl",    "pickle", "npz",         "msgpack", "model",
    "weights",     "params",     "joblib", "ubj",    "nemo",        "t7",      "caffemodel",
    "solverstate", "pdparams",   "onnx",   "gguf",   "eqx",         "jld2",    "bson",
    "chkpt",       "checkpoint", "chk",    "cbm",    "torch",       "pytorch", NULL};
/* These hold anything, so the rest of the name has to speak for them. */
static const char *const plain_extensions[] = {"",    "json", "txt", "dat", "data", "state", "npy",
                                               "tar", "mat",  "rds", "sav", "ser",  "pb",    NULL};
static const char *const save_words[] = {"ckpt",  "checkpoint", "chkpt",   "chk",
                                         "model", "snapshot",   "weights", "save",
                                         "state", "net",        NULL};
static const char *const epoch_words[] = {"epoch", "epochs", "ep", NULL};
static const char *const step_words[] = {"step", "steps",      "iter", "iteration",
                                         "it",   "globalstep", NULL};
static const char *const recent_words[] = {"last", "latest", "global", NULL};
static const char *const export_words[] = {"best", "final", "ema", "adapter", NULL};
/* Saved beside a model, and of no use without it. */
static const char *const companion_words[] = {
    "optimizer", "optim",  "scheduler", "scaler",   "rng",           "args", "tokenizer",
    "vocab",     "spiece", "hparams",   "tfevents", "sentencepiece", NULL};
static const char *const unfinished_extensions[] = {"tmp",        "temp", "part", "partial", "swp",
                                                    "incomplete", "lock", "new",  NULL};

enum { MAX_TOKENS = 48, MAX_DIGITS = 18 };

typedef enum { TOKEN_WORD, TOKEN_WHOLE, TOKEN_FRACTION } token_kind;

typedef struct {
    token_kind kind;
    char word[16]; /* in lower case */
    int64_t value;
} token;

/* The last part of a name: the words and numbers of its stem, and its extension. */
typedef struct {
    token tokens[MAX_TOKENS];
    size_t count;
    char extension[16];
} parsed_name;

static size_t digits_at(const char *text) {
    return strspn(text, "0123456789");
}

/* The length of "0.52" if the text starts with such a number, else 0. */
static size_t fraction_at(const char *text) {
    size_t whole = digits_at(text);
    size_t decimals = whole && text[whole] == '.' ? digits_at(text + whole + 1) : 0;
    return decimals ? whole + 1 + decimals : 0;
}

static void copy_lower(char *to, size_t size, const char *text, size_t length) {
    size_t count = length < size ? length : size - 1;
    for (size_t i = 0; i < count; i++)
        to[i] = char_lower(text[i]);
    to[count] = '\0';
}

static size_t read_token(const char *text, token *t) {
    size_t length = fraction_at(text);
    *t = (token){.kind = TOKEN_FRACTION};
    if (length)
        return length;
    if ((length = digits_at(text))) {
        t->kind = TOKEN_WHOLE;
        for (size_t i = 0; i < length && i < MAX_DIGITS; i++)
            t->value = t->value * 10 + (text[i] - '0');
        return length;
    }
    while (char_is_letter(text[length]))
        length++;
    t->kind = TOKEN_WORD;
    copy_lower(t->word, sizeof t->word, text, length);
    return length;
}

static bool cut_suffix(char *text, const char *suffix) {
    bool found = str_ends_with(text, suffix);
    if (found)
        text[strlen(text) - strlen(suffix)] = '\0';
    return found;
}

/* "model.ckpt-100" and "loss0.5" have none. */
static void cut_extension(char *stem, char *extension, size_t size) {
    cut_suffix(stem, ".gz");
    if (str_ends_with(stem, ".pth.tar") || str_ends_with(stem, ".pt.tar"))
        cut_suffix(stem, ".tar");
    char *dot = strrchr(stem, '.');
    *extension = '\0';
    if (dot && char_is_letter(dot[1]) && !strpbrk(dot, "-_=")) {
        copy_lower(extension, size, dot + 1, strlen(dot + 1));
        *dot = '\0';
    }
}

static void parse(const char *name, parsed_name *parsed) {
    char stem[NAME_MAX + 1];
    STR_COPY(stem, path_name(name));
    cut_extension(stem, parsed->extension, sizeof parsed->extension);
    parsed->count = 0;
    for (const char *at = stem; *at && parsed->count < MAX_TOKENS;)
        if (char_is_digit(*at) || char_is_letter(*at))
            at += read_token(at, &parsed->tokens[parsed->count++]);
        else
            at++;
}

static bool has_word(const parsed_name *parsed, const char *const *words) {
    for (size_t i = 0; i < parsed->count; i++)
        if (str_is_one_of(parsed->tokens[i].word, words))
            return true;
    return false;
}

/* Whether it has nothing but numbers and words about saving: "checkpoint-500", "best_model". */
static bool is_all_about_saving(const parsed_name *parsed) {
    for (size_t i = 0; i < parsed->count; i++) {
        const token *t = &parsed->tokens[i];
        if (t->kind == TOKEN_WORD && !str_is_one_of(t->word, save_words) &&
            !str_is_one_of(t->word, epoch_words) && !str_is_one_of(t->word, step_words) &&
            !str_is_one_of(t->word, recent_words) && !str_is_one_of(t->word, export_words))
            return false;
    }
    return parsed->count > 0;
}

static checkpoint_numbers numbers_of(const parsed_name *parsed) {
    checkpoint_numbers found = {0};
    for (size_t i = 0; i < parsed->count; i++) {
        if (parsed->tokens[i].kind != TOKEN_WHOLE)
            continue;
        const char *label = i ? parsed->tokens[i - 1].word : "";
        opt_int number = known_int(parsed->tokens[i].value);
        found.number = found.counts ? found.number : number;
        if (str_is_one_of(label, epoch_words))
            found.epoch = number;
        else if (str_is_one_of(label, step_words))
            found.step = number;
        else if (parsed->count > 1 && !str_is_one_of(label, save_words))
            continue;
        found.counts = true;
    }
    if (found.step.known || found.epoch.known)
        found.number = found.step.known ? found.step : found.epoch;
    return found;
}

checkpoint_numbers checkpoint_name_numbers(const char *name) {
    parsed_name parsed;
    parse(name, &parsed);
    return numbers_of(&parsed);
}

bool checkpoint_name_is_temporary(const char *name) {
    const char *last = path_name(name);
    if (*last == '.' || str_ends_with(last, "~"))
        return true;
    parsed_name parsed;
    parse(name, &parsed);
    /* "temp0.7" is more often a temperature than a temporary. */
    for (size_t i = 0; i < parsed.count; i++) {
        bool valued = i + 1 < parsed.count && parsed.tokens[i + 1].kind != TOKEN_WORD;
        if (str_equal(parsed.tokens[i].word, "temp") && !valued)
            return true;
    }
    return str_starts_with(last, "tmp") || str_is_one_of(parsed.extension, unfinished_extensions) ||
           has_word(&parsed, (const char *const[]){"tmp", "incomplete", "partial", NULL});
}

static bool matches_pattern(const char *name, const char *pattern) {
    AUTO_FREE char *glob = str_dup(str_starts_with(pattern, "./") ? pattern + 2 : pattern);
    cut_suffix(glob, "/");
    const char *anywhere = str_after(glob, "**/");
    const char *wanted = anywhere && !strchr(anywhere, '/') ? anywhere : glob;
    AUTO_FREE char *subject = str_dup(strchr(wanted, '/') ? name : path_name(name));
    int flags = strstr(wanted, "**") ? 0 : FNM_PATHNAME;
    return fnmatch(wanted, subject, flags) == 0 ||
           (cut_suffix(subject, ".gz") && fnmatch(wanted, subject, flags) == 0);
}

static checkpoint_name_kind classify_folder(const parsed_name *parsed) {
    checkpoint_numbers numbers = numbers_of(parsed);
    bool marked = has_word(parsed, recent_words) || has_word(parsed, export_words);
    if (str_is_one_of(parsed->extension, model_extensions) ||
        (is_all_about_saving(parsed) && (numbers.counts || marked)))
        return NAME_CHECKPOINT;
    return numbers.counts && has_word(parsed, (const char *const[]){"checkpoint", "ckpt", NULL})
               ? NAME_CHECKPOINT
               : NAME_OTHER;
}

static checkpoint_name_kind classify_file(const char *name, const parsed_name *parsed) {
    bool names_a_model =
        has_word(parsed, (const char *const[]){"checkpoint", "ckpt", "model", NULL});
    if (has_word(parsed, companion_words) && !names_a_model)
        return NAME_OTHER;
    if (str_is_one_of(parsed->extension, model_extensions))
        return NAME_CHECKPOINT;
    /* TensorFlow's list of its checkpoints is called just that. */
    if (str_equal(path_name(name), "checkpoint") || !is_all_about_saving(parsed) ||
        !str_is_one_of(parsed->extension, plain_extensions))
        return NAME_OTHER;
    bool is_text = str_is_one_of(parsed->extension, (const char *const[]){"json", "txt", NULL});
    checkpoint_numbers numbers = numbers_of(parsed);
    bool counted = numbers.epoch.known || numbers.step.known;
    return has_word(parsed, save_words) || (counted && !is_text) ? NAME_POSSIBLE : NAME_OTHER;
}

checkpoint_name_kind checkpoint_name_classify(const char *name, bool is_folder,
                                              const char *pattern) {
    if (checkpoint_name_is_temporary(name))
        return NAME_OTHER;
    if (!str_is_empty(pattern))
        return matches_pattern(name, pattern) ? NAME_CHECKPOINT : NAME_OTHER;
    parsed_name parsed;
    parse(name, &parsed);
    return is_folder ? classify_folder(&parsed) : classify_file(name, &parsed);
}

bool checkpoint_name_is_set(const char *prefix, const char *pattern) {
    if (checkpoint_name_is_temporary(prefix))
        return false;
    /* A SavedModel keeps its weights in a set of this name. */
    return str_is_empty(pattern) ? !str_equal(path_name(prefix), "variables")
                                 : matches_pattern(prefix, pattern);
}

bool checkpoint_name_is_log(const char *name) {
    static const char *const endings[] = {".log", ".txt",   ".out",  ".err", ".csv",
                                          ".tsv", ".jsonl", ".lock", NULL};
    const char *last = path_name(name);
    return str_is_one_of(strrchr(last, '.'), endings) || strstr(last, "tfevents");
}

bool checkpoint_name_is_export(const char *name) {
    static const char *const weights_only[] = {"model.safetensors", "pytorch_model.bin", NULL};
    parsed_name parsed;
    parse(name, &parsed);
    return has_word(&parsed, export_words) || str_is_one_of(path_name(name), weights_only) ||
           strstr(path_name(name), "-of-0") || str_equal(parsed.extension, "onnx") ||
           str_equal(parsed.extension, "gguf");
}

char *checkpoint_name_series(const char *name) {
    buffer series = {0};
    const char *last = path_name(name);
    size_t length = strlen(last) - (str_ends_with(last, ".gz") ? strlen(".gz") : 0);
    buffer_add(&series, name, (size_t)(last - name));
    for (size_t i = 0; i < length;) {
        size_t version = str_starts_with(last + i, "-v") ? digits_at(last + i + 2) : 0;
        size_t number = fraction_at(last + i) ? fraction_at(last + i) : digits_at(last + i);
        if (version && last[i + 2 + version] == '.') { /* Lightning's way out of a clash */
            i += 2 + version;
        } else if (number) {
            buffer_add_char(&series, '#');
            i += number;
        } else {
            buffer_add_char(&series, last[i++]);
        }
    }
    return buffer_take(&series);
}

enum { KEY_NUMBERS = 8 };

typedef struct {
    checkpoint_rank item;
    char *series;
    int64_t numbers[KEY_NUMBERS]; /* the most significant first */
    double time;                  /* never before that of one earlier in its series */
    size_t position;
} sort_key;

static sort_key key_of(const checkpoint_rank *item) {
    parsed_name parsed;
    parse(item->name, &parsed);
    checkpoint_numbers labelled = numbers_of(&parsed);
    sort_key key = {.item = *item,
                    .series = checkpoint_name_series(item->name),
                    .numbers = {labelled.epoch.value, labelled.step.value}};
    for (size_t i = 0, used = 2; i < parsed.count && used < KEY_NUMBERS; i++)
        if (parsed.tokens[i].kind == TOKEN_WHOLE)
            key.numbers[used++] = parsed.tokens[i].value;
    return key;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_series(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    int order = strcmp(a->series, b->series);
    for (size_t i = 0; !order && i < KEY_NUMBERS; i++)
        order = COMPARE(a->numbers[i], b->numbers[i]);
    order = order ? order : COMPARE(a->item.modified, b->item.modified);
    return order ? order : COMPARE(a->item.index, b->item.index);
}

static int by_time(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    int order = COMPARE(a->time, b->time);
    return order ? order : COMPARE(a->position, b->position);
}

void checkpoint_sort(checkpoint_rank *items, size_t count) {
    if (count < 2)
        return;
    AUTO_FREE sort_key *keys = mem_alloc(count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = key_of(&items[i]);
    qsort(keys, count, sizeof *keys, by_series);
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && str_equal(keys[i].series, keys[i - 1].series);
        keys[i].time =
            follows ? fmax(keys[i].item.modified, keys[i - 1].time) : keys[i].item.modified;
        keys[i].position = i;
    }
    qsort(keys, count, sizeof *keys, by_time);
    for (size_t i = 0; i < count; i++) {
        items[i] = keys[i].item;
        free(keys[i].series);
    }
}
