#include "checkpoint/names.h"

#include "base/buffer.h"
#include "base/str.h"
#include "checkpoint/name_tokens.h"
#include "os/path.h"

#include <fnmatch.h>
#include <inttypes.h>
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
static const char *const step_words[] = {"step",    "steps",      "iter",  "iteration",
                                         "it",      "globalstep", "iters", "update",
                                         "updates", "timesteps",  NULL};
static const char *const recent_words[] = {"last", "latest", "global", NULL};
static const char *const export_words[] = {"best", "final", "ema", "adapter", NULL};
/* Saved beside a model, and of no use without it. */
static const char *const state_words[] = {"optimizer",    "optimiser", "optim",  "opt",
                                          "scheduler",    "sched",     "scaler", "rng",
                                          "vecnormalize", "replay",    "pdopt",  NULL};
/* Neither a model nor needed with each of its saves. */
static const char *const setup_words[] = {
    "args", "tokenizer", "vocab", "spiece", "hparams", "label", "tfevents", "sentencepiece", NULL};
/* A second model, which a trainer finds by the name of the first. */
static const char *const second_words[] = {"ema", "d",      "disc",   "discriminator", "dis",
                                           "do",  "critic", "target", "teacher",       NULL};
static const char *const rank_words[] = {"rank", "shard", "worker", "proc", "tp", "pp", NULL};
/* These number whole trainings, of which one run may do several. */
static const char *const variant_words[] = {"fold", "seed", "trial", "split", "cv", "task", NULL};
static const char *const measure_words[] = {"v", "acc", "top", "loss", "lr", "bs", "f", NULL};
static const char *const unfinished_extensions[] = {"tmp",        "temp", "part", "partial", "swp",
                                                    "incomplete", "lock", "new",  NULL};

/* Whether it has nothing but numbers and words about saving: "checkpoint-500", "best_model". */
static bool is_all_about_saving(const parsed_name *parsed) {
    for (size_t i = 0; i < parsed->count; i++) {
        const name_token *t = &parsed->tokens[i];
        if (t->kind == TOKEN_WORD && !str_is_one_of(t->word, save_words) &&
            !str_is_one_of(t->word, epoch_words) && !str_is_one_of(t->word, step_words) &&
            !str_is_one_of(t->word, recent_words) && !str_is_one_of(t->word, export_words))
            return false;
    }
    return parsed->count > 0;
}

enum { RANKS_PER_AXIS = 4096 };

typedef enum { NUMBER_PLAIN, NUMBER_RANK, NUMBER_TOTAL, NUMBER_VARIANT, NUMBER_MEASURE } number_use;

/* What the whole number at that index stands for, by the words beside it. */
static number_use use_of(const parsed_name *parsed, size_t index) {
    const char *before = index ? parsed->tokens[index - 1].word : "";
    const char *after = index + 2 < parsed->count ? parsed->tokens[index + 1].word : "";
    bool counted = str_is_one_of(before, epoch_words) || str_is_one_of(before, step_words);
    if (str_equal(before, "of"))
        return NUMBER_TOTAL;
    if (str_is_one_of(before, rank_words) || (str_equal(after, "of") && !counted))
        return NUMBER_RANK;
    if (str_is_one_of(before, variant_words))
        return NUMBER_VARIANT;
    return str_is_one_of(before, measure_words) ? NUMBER_MEASURE : NUMBER_PLAIN;
}

static void take_plain_number(const parsed_name *parsed, size_t index, checkpoint_numbers *found) {
    const char *label = index ? parsed->tokens[index - 1].word : "";
    opt_int number = known_int(parsed->tokens[index].value);
    /* "model_500_steps" */
    if (index + 2 == parsed->count &&
        str_is_one_of(parsed->tokens[index + 1].word, WORDS("steps", "iters", "epochs")))
        label = parsed->tokens[index + 1].word;
    found->number = found->counts ? found->number : number;
    if (str_is_one_of(label, epoch_words))
        found->epoch = number;
    else if (str_is_one_of(label, step_words))
        found->step = number;
    else if (parsed->count > 1 && !str_is_one_of(label, save_words))
        return;
    found->counts = true;
}

static checkpoint_numbers numbers_of(const parsed_name *parsed) {
    checkpoint_numbers found = {0};
    for (size_t i = 0; i < parsed->count; i++) {
        int64_t value = parsed->tokens[i].value;
        if (parsed->tokens[i].kind != TOKEN_WHOLE)
            continue;
        number_use use = use_of(parsed, i);
        if (use == NUMBER_PLAIN)
            take_plain_number(parsed, i, &found);
        else if (use == NUMBER_RANK && value < INT32_MAX && found.rank.value < INT32_MAX)
            found.rank = known_int(found.rank.value * RANKS_PER_AXIS + value);
        else if (use == NUMBER_TOTAL && found.rank.known)
            found.ranks = known_int(value);
        else if (use == NUMBER_VARIANT)
            found.variant = known_int(value);
    }
    if (found.step.known || found.epoch.known)
        found.number = found.step.known ? found.step : found.epoch;
    return found;
}

/* Of a folder such as "rank_3". */
static opt_int rank_of_folder(const char *folder) {
    parsed_name parsed;
    name_parse(folder, &parsed);
    return parsed.count == 2 ? numbers_of(&parsed).rank : (opt_int){0};
}

/* Where the number begins in "sft_step300/model.pt", whose folder tells one save from the next; or
 * NULL. The plural, as in "epochs10", is that of a setting. */
static const char *counter_of_folder(const char *name) {
    AUTO_FREE char *folder = path_parent(name);
    const char *last = path_name(name);
    if (last - name < 2 || !char_is_digit(last[-2]))
        return NULL;
    parsed_name parsed;
    name_parse(folder, &parsed);
    const name_token *end = parsed.tokens + parsed.count;
    bool counts = parsed.count > 1 && end[-1].kind == TOKEN_WHOLE && !*parsed.extension &&
                  str_is_one_of(end[-2].word, WORDS("step", "epoch", "iter", "iteration"));
    if (!counts)
        return NULL;
    const char *digits = last - 1 - end[-1].length;
    name_parse(name, &parsed);
    return digits < name || numbers_of(&parsed).number.known ? NULL : digits;
}

checkpoint_numbers checkpoint_name_numbers(const char *name) {
    parsed_name parsed;
    name_parse(name, &parsed);
    checkpoint_numbers found = numbers_of(&parsed);
    AUTO_FREE char *folder = path_parent(name);
    found.rank = found.rank.known ? found.rank : rank_of_folder(folder);
    const char *counter = counter_of_folder(name);
    found.number = counter ? known_int(strtoll(counter, NULL, 10) % INT32_MAX) : found.number;
    return found;
}

/* "opt_125m" is a model, and "model_and_optimizer" holds one. */
static checkpoint_part part_of(const parsed_name *parsed) {
    if (str_is_one_of(parsed->extension, state_words))
        return PART_STATE;
    for (size_t i = 0; i + 2 < parsed->count; i++)
        if (str_equal(parsed->tokens[i].word, "opt") &&
            str_is_one_of(parsed->tokens[i + 2].word, WORDS("m", "b")))
            return PART_MODEL;
    if (name_has_word(parsed, state_words) && !name_has_word(parsed, WORDS("and", "with")))
        return PART_STATE;
    /* "unet3d" is no discriminator. */
    for (size_t i = 0; i < parsed->count; i++) {
        const name_token *t = &parsed->tokens[i];
        bool is_unit = i && t[-1].kind != TOKEN_WORD && t[-1].start + t[-1].length == t->start;
        if (str_is_one_of(t->word, second_words) && !is_unit)
            return PART_SECOND;
    }
    return PART_MODEL;
}

checkpoint_part checkpoint_name_part(const char *name) {
    parsed_name parsed;
    name_parse(name, &parsed);
    return part_of(&parsed);
}

bool checkpoint_name_is_temporary(const char *name) {
    const char *last = path_name(name);
    if (*last == '.' || str_ends_with(last, "~"))
        return true;
    parsed_name parsed;
    name_parse(name, &parsed);
    /* "temp0.7" is more often a temperature than a temporary. */
    for (size_t i = 0; i < parsed.count; i++) {
        bool valued = i + 1 < parsed.count && parsed.tokens[i + 1].kind != TOKEN_WORD;
        if (str_equal(parsed.tokens[i].word, "temp") && !valued)
            return true;
    }
    return str_starts_with(last, "tmp") || str_is_one_of(parsed.extension, unfinished_extensions) ||
           name_has_word(&parsed, WORDS("tmp", "incomplete", "partial"));
}

static bool matches_pattern(const char *name, const char *pattern) {
    AUTO_FREE char *glob = str_dup(str_starts_with(pattern, "./") ? pattern + 2 : pattern);
    name_cut_suffix(glob, "/");
    const char *anywhere = str_after(glob, "**/");
    const char *wanted = anywhere && !strchr(anywhere, '/') ? anywhere : glob;
    AUTO_FREE char *subject = str_dup(strchr(wanted, '/') ? name : path_name(name));
    int flags = strstr(wanted, "**") ? 0 : FNM_PATHNAME;
    return fnmatch(wanted, subject, flags) == 0 ||
           (name_cut_suffix(subject, ".gz") && fnmatch(wanted, subject, flags) == 0);
}

static checkpoint_name_kind classify_folder(const parsed_name *parsed) {
    checkpoint_numbers numbers = numbers_of(parsed);
    bool marked = name_has_word(parsed, recent_words) || name_has_word(parsed, export_words);
    if (str_is_one_of(parsed->extension, model_extensions) ||
        (is_all_about_saving(parsed) && (numbers.counts || marked)))
        return NAME_CHECKPOINT;
    return numbers.counts && name_has_word(parsed, WORDS("checkpoint", "ckpt")) ? NAME_CHECKPOINT
                                                                                : NAME_OTHER;
}

static checkpoint_name_kind classify_file(const char *name, const parsed_name *parsed) {
    if (part_of(parsed) == PART_STATE ||
        (name_has_word(parsed, setup_words) &&
         !name_has_word(parsed, WORDS("checkpoint", "ckpt", "model"))))
        return NAME_OTHER;
    if (str_is_one_of(parsed->extension, model_extensions))
        return NAME_CHECKPOINT;
    /* TensorFlow's list of its checkpoints is called just that. */
    if (str_equal(path_name(name), "checkpoint") || !is_all_about_saving(parsed) ||
        !str_is_one_of(parsed->extension, plain_extensions))
        return NAME_OTHER;
    bool is_text = str_is_one_of(parsed->extension, WORDS("json", "txt"));
    checkpoint_numbers numbers = numbers_of(parsed);
    bool counted = numbers.epoch.known || numbers.step.known;
    return name_has_word(parsed, save_words) || (counted && !is_text) ? NAME_POSSIBLE : NAME_OTHER;
}

opt_int checkpoint_name_image_number(const char *name) {
    const char *digits = str_after(path_name(name), "process-");
    size_t count = digits ? strspn(digits, "0123456789") : 0;
    return count && count < 18 && str_equal(digits + count, ".image")
               ? known_int(strtoll(digits, NULL, 10))
               : (opt_int){0};
}

bool checkpoint_name_is_image(const char *name) {
    return name && checkpoint_name_image_number(name).known;
}

checkpoint_name_kind checkpoint_name_classify(const char *name, bool is_folder,
                                              const char *pattern) {
    if (checkpoint_name_is_temporary(name))
        return NAME_OTHER;
    if (is_folder && checkpoint_name_is_image(name))
        return NAME_CHECKPOINT;
    if (!str_is_empty(pattern))
        return matches_pattern(name, pattern) ? NAME_CHECKPOINT : NAME_OTHER;
    parsed_name parsed;
    name_parse(name, &parsed);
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
    name_parse(name, &parsed);
    return name_has_word(&parsed, export_words) || str_is_one_of(path_name(name), weights_only) ||
           (strstr(path_name(name), "-of-0") && !numbers_of(&parsed).counts) ||
           str_equal(parsed.extension, "onnx") || str_equal(parsed.extension, "gguf");
}

bool checkpoint_name_is_best(const char *name) {
    parsed_name parsed;
    name_parse(name, &parsed);
    AUTO_FREE char *folder = path_parent(name);
    return name_has_word(&parsed, WORDS("best", "bestmodel")) ||
           str_is_one_of(path_name(folder), WORDS("best", "best_model", "best_checkpoint"));
}

bool checkpoint_name_is_of_model(const char *name) {
    parsed_name parsed;
    name_parse(name, &parsed);
    return str_is_one_of(parsed.extension, model_extensions);
}

bool checkpoint_name_tells_of_training(const char *name) {
    parsed_name parsed;
    name_parse(name, &parsed);
    return numbers_of(&parsed).counts ||
           name_has_word(&parsed, WORDS("ckpt", "checkpoint", "chkpt", "snapshot", "last", "latest",
                                        "best", "final"));
}

bool checkpoint_name_tells_of_model(const char *name) {
    parsed_name parsed;
    name_parse(name, &parsed);
    return name_has_word(&parsed, save_words) || strstr(parsed.extension, "model") ||
           str_equal(parsed.extension, "checkpoint") ||
           name_has_word(&parsed, WORDS("agent", "policy", "actor", "network", "params",
                                        "generator", "classifier", "encoder", "decoder"));
}

checkpoint_name_gap checkpoint_name_compare(const char *one, const char *other) {
    parsed_name a, b;
    name_parse(one, &a);
    name_parse(other, &b);
    checkpoint_name_gap gap = {0}, none = {0};
    size_t same = 0;
    if (numbers_of(&a).rank.known || !numbers_of(&a).counts)
        return none;
    for (size_t i = 0; a.count == b.count && i < a.count; i++) {
        const char *label = i ? a.tokens[i - 1].word : "";
        int64_t apart = llabs(a.tokens[i].value - b.tokens[i].value);
        if (a.tokens[i].kind != TOKEN_WHOLE || use_of(&a, i) != NUMBER_PLAIN)
            continue;
        if (apart && (gap.token || a.tokens[i].value >= RANKS_PER_AXIS ||
                      str_is_one_of(label, epoch_words) || str_is_one_of(label, step_words)))
            return none;
        if (apart)
            gap = (checkpoint_name_gap){i + 1, apart, same > 0};
        same += !apart;
    }
    return same ? gap : none;
}

char *checkpoint_name_with_rank(const char *name, size_t token) {
    parsed_name parsed;
    name_parse(name, &parsed);
    if (token == 0 || token > parsed.count)
        return str_dup(name);
    const char *digits = path_name(name) + parsed.tokens[token - 1].start;
    return str_format("%.*s_rank%s", (int)(digits - name), name, digits);
}

char *checkpoint_name_with_counter(const char *name) {
    const char *last = path_name(name), *digits = last > name ? last - 1 : last;
    while (digits > name && char_is_digit(digits[-1]))
        digits--;
    return str_format("%.*s%s%s", (int)(digits - name), name, digits + 1 < last ? "_step" : "",
                      digits);
}

static char *series_of(const char *name, bool keeps_ranks) {
    parsed_name parsed;
    name_parse(name, &parsed);
    buffer series = {0};
    const char *last = path_name(name);
    size_t done = 0;
    const char *counter = counter_of_folder(name);
    buffer_add(&series, name, (size_t)((counter ? counter : last) - name));
    buffer_add_text(&series, counter ? "#/" : "");
    for (size_t i = 0; i < parsed.count; i++) {
        const name_token *t = &parsed.tokens[i];
        number_use use = t->kind == TOKEN_WHOLE ? use_of(&parsed, i) : NUMBER_PLAIN;
        if (t->kind == TOKEN_WORD || use == NUMBER_VARIANT || (use == NUMBER_RANK && keeps_ranks))
            continue;
        /* "-v1" is Lightning's way out of a clash. */
        bool clash = t->start >= done + 2 && str_starts_with(last + t->start - 2, "-v") &&
                     last[t->start + t->length] == '.';
        buffer_add(&series, last + done, t->start - done - (clash ? 2 : 0));
        buffer_add_text(&series, clash ? "" : "#");
        done = t->start + t->length;
    }
    buffer_add_text(&series, last + done);
    char *text = buffer_take(&series);
    name_cut_suffix(text, ".gz");
    return text;
}

char *checkpoint_name_series(const char *name) {
    return series_of(name, true);
}

/* The folder, or its parent if each rank has one. */
static char *shared_folder(const char *name) {
    AUTO_FREE char *folder = path_parent(name);
    return rank_of_folder(folder).known ? path_parent(folder) : TAKE(folder);
}

char *checkpoint_name_of_all_ranks(const char *name) {
    AUTO_FREE char *folder = shared_folder(name);
    AUTO_FREE char *series = series_of(path_name(name), false);
    return path_join(folder, series);
}

char *checkpoint_name_line(const char *name) {
    parsed_name parsed;
    name_parse(name, &parsed);
    checkpoint_numbers numbers = numbers_of(&parsed);
    AUTO_FREE char *folder = shared_folder(name);
    const char *mark = name_has_word(&parsed, WORDS("best"))             ? "best"
                       : name_has_word(&parsed, WORDS("last", "latest")) ? "last"
                       : name_has_word(&parsed, WORDS("final"))          ? "final"
                                                                         : "";
    return str_format("%s/%s %" PRId64, folder, mark, numbers.variant.value);
}
