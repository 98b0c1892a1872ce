#include "checkpoint/recognise.h"

#include "base/str.h"
#include "checkpoint/name_tokens.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

static const char *const by_product_extensions[] = {
    "png", "jpg",  "jpeg",  "gif",  "svg", "bmp",  "tif",  "tiff",  "webp",  "pdf",
    "wav", "flac", "mp3",   "ogg",  "mp4", "avi",  "webm", "log",   "out",   "err",
    "csv", "tsv",  "jsonl", "html", "md",  "yaml", "yml",  "toml",  "py",    "pyc",
    "c",   "cpp",  "cu",    "h",    "o",   "so",   "sh",   "ipynb", "wandb", NULL};
static const char *const data_extensions[] = {
    "arrow", "parquet", "feather", "tfrecord", "tfrecords", "idx",  "mdb",
    "db",    "sqlite",  "cache",   "cubin",    "ptx",       "prof", "ply",
    "obj",   "nii",     "xml",     "conf",     "cfg",       "ini",  NULL};
/* These hold models as often as anything else. */
static const char *const container_extensions[] = {"bin", "pkl", "pickle", "npz",
                                                   "zip", "h5",  "hdf5",   NULL};
static const char *const data_words[] = {
    "pred",     "preds",   "predictions", "prediction",  "logits",      "probs",       "outputs",
    "features", "feats",   "embeddings",  "activations", "latents",     "samples",     "cache",
    "cached",   "dataset", "data",        "labels",      "annotations", "stats",       "statistics",
    "metrics",  "history", "results",     "scores",      "losses",      "evaluations", "indices",
    "tokens",   "meta",    "config",      "trace",       NULL};
/* The parts of a data set, and words that a model's name may have too. */
static const char *const split_words[] = {"train", "val",   "valid", "test",
                                          "split", "shard", "chunk", NULL};
static const char *const data_folders[] = {"data",        "dataset",  "datasets", "processed",
                                           "predictions", "features", "samples",  NULL};
/* In the name of a folder that holds what a model gave. */
static const char *const output_words[] = {
    "pred",        "preds",   "predictions", "logits", "probs",  "features", "feats", "embeddings",
    "activations", "latents", "samples",     "cache",  "cached", "oof",      NULL};
static const char *const input_folders[] = {
    "base",  "base_model", "base_models", "pretrained",    "pretrained_models",
    "cache", "hub",        "downloads",   "site-packages", NULL};

enum { SNIFFED_BYTES = 512 };

static bool is_by_product(const char *path, const parsed_name *parsed) {
    return str_is_one_of(parsed->extension, by_product_extensions) ||
           strstr(path_name(path), "tfevents");
}

bool checkpoint_is_by_product(const char *path) {
    parsed_name parsed;
    name_parse(path, &parsed);
    return is_by_product(path, &parsed);
}

/* MLflow, Sacred and Hydra give their experiments and runs folders with bare numbers. */
static bool is_of_tracker(const char *member) {
    return str_ends_with(member, ".log") || strstr(member, "artifacts/") ||
           str_starts_with(member, ".hydra/") || str_equal(member, "cout.txt");
}

/* What the folder of a whole training holds, and that of one save does not. */
static bool is_of_training(const char *member, const char *folder, opt_int own) {
    bool is_bare_number = char_is_digit(*path_name(folder));
    checkpoint_numbers numbers = checkpoint_name_numbers(member);
    if (str_starts_with(member, "checkpoint-") || str_starts_with(member, "checkpoints/") ||
        strstr(member, "tfevents") || (is_bare_number && is_of_tracker(member)))
        return true;
    if (checkpoint_name_classify(member, false, NULL) != NAME_CHECKPOINT)
        return false;
    if (is_bare_number)
        return checkpoint_name_is_best(member) || (numbers.counts && !numbers.rank.known);
    if (numbers.counts && !numbers.rank.known && str_starts_with(path_name(folder), "model") &&
        (strstr(member, "ckpt_") || strstr(member, "checkpoint_")))
        return true;
    return (numbers.epoch.known || numbers.step.known) && own.known &&
           numbers.epoch.value != own.value && numbers.step.value != own.value;
}

bool checkpoint_folder_is_one(const char *name, const checkpoint_tree *tree) {
    if (checkpoint_name_is_image(name))
        return true;
    bool is_bare_number = char_is_digit(*path_name(name));
    opt_int own = checkpoint_name_numbers(name).number;
    size_t by_products = 0;
    for (size_t i = 0; i < tree->member_count; i++) {
        by_products += checkpoint_is_by_product(tree->members[i].name);
        if (is_of_training(tree->members[i].name, name, own))
            return false;
    }
    return by_products < tree->member_count || (by_products == 0 && !is_bare_number);
}

bool checkpoint_marks_folder(const char *path) {
    return str_ends_with(path, ".distcp") ||
           str_is_one_of(path_name(path), WORDS("_CHECKPOINT_METADATA", "saved_model.pb"));
}

static bool lies_in(const char *below, const char *const *folders) {
    AUTO_STRVEC parts = {0};
    strvec_split(&parts, below, "/");
    for (size_t i = 0; i + 1 < parts.count; i++)
        if (str_is_one_of(parts.items[i], folders))
            return true;
    return false;
}

bool checkpoint_looks_like_input(const char *below) {
    parsed_name parsed;
    name_parse(below, &parsed);
    return !checkpoint_name_numbers(below).counts &&
           (lies_in(below, input_folders) || name_has_word(&parsed, WORDS("pretrained")) ||
            (parsed.count && str_equal(parsed.tokens[0].word, "base")));
}

static bool is_hidden(const char *below) {
    return *below == '.' || strstr(below, "/.");
}

static bool is_named_as_data(const char *path, const parsed_name *parsed) {
    return str_is_one_of(parsed->extension, data_extensions) ||
           (name_has_word(parsed, data_words) && !checkpoint_name_tells_of_model(path));
}

bool checkpoint_is_named_as_data(const char *path) {
    parsed_name parsed;
    name_parse(path, &parsed);
    return is_named_as_data(path, &parsed);
}

static bool is_binary(const char *path) {
    AUTO_BUFFER head = {0};
    file_read_range(path, 0, SNIFFED_BYTES, &head, NULL);
    for (size_t i = 0; i < head.length; i++)
        if ((unsigned char)head.data[i] < '\t')
            return true;
    return false;
}

/* Tesseract's "eng_checkpoint" and Darknet's "backup/yolo.backup" are what those resume from. */
static bool is_called_checkpoint(const checkpoint_site *site, const parsed_name *parsed) {
    return *parsed->extension
               ? str_equal(parsed->extension, "backup") &&
                     lies_in(site->below, WORDS("backup", "backups"))
               : parsed->count > 1 && name_has_word(parsed, WORDS("checkpoint", "ckpt"));
}

/* For an extension that says nothing, which only a file that the run wrote gets the benefit of. */
static checkpoint_kind kind_of_strange(const checkpoint_site *site, const parsed_name *parsed) {
    checkpoint_numbers numbers = checkpoint_name_numbers(site->path);
    bool of_model = checkpoint_name_tells_of_model(site->path);
    if (!site->written || str_is_one_of(parsed->extension, WORDS("json", "txt")))
        return KIND_NONE;
    if (is_called_checkpoint(site, parsed) && is_binary(site->path))
        return KIND_CERTAIN;
    if (of_model && (checkpoint_name_tells_of_training(site->path) || numbers.number.known))
        return KIND_POSSIBLE;
    bool placed =
        site->expected || lies_in(site->below, WORDS("checkpoints", "ckpt", "ckpts", "models",
                                                     "weights", "saves", "saved"));
    bool counted = numbers.number.known && numbers.number.value < INT32_MAX && *parsed->extension &&
                   parsed->tokens[parsed->count - 1].kind == TOKEN_WHOLE;
    bool is_own_format = site->in_project && !str_equal(path_name(site->path), "core") &&
                         !str_is_one_of(parsed->extension, WORDS("dat", "raw", "tar", "pid")) &&
                         file_size(site->path) >= SNIFFED_BYTES;
    bool hinted = of_model || checkpoint_name_tells_of_training(site->path) ||
                  ((placed || counted || is_own_format) && !str_equal(parsed->extension, "npy"));
    if ((numbers.epoch.known || numbers.step.known) && *parsed->extension)
        return KIND_GUESSED;
    return hinted && is_binary(site->path) ? KIND_GUESSED : KIND_NONE;
}

static checkpoint_kind kind_by_name(const checkpoint_site *site, const parsed_name *parsed) {
    bool telling =
        checkpoint_name_tells_of_model(site->path) || checkpoint_name_tells_of_training(site->path);
    if (!telling && lies_in(site->below, data_folders))
        return KIND_NONE;
    checkpoint_name_kind named = checkpoint_name_classify(site->path, false, NULL);
    if (named == NAME_POSSIBLE)
        return KIND_POSSIBLE;
    if (named == NAME_OTHER)
        return checkpoint_name_is_of_model(site->path) ? KIND_NONE : kind_of_strange(site, parsed);
    if (telling || !str_is_one_of(parsed->extension, container_extensions))
        return KIND_CERTAIN;
    return site->expected ? KIND_POSSIBLE : site->written ? KIND_GUESSED : KIND_NONE;
}

/* "val_preds/epoch_3.pt", or "test_step500.pt" with bare arrays in it. */
static bool may_be_output(const checkpoint_site *site, const parsed_name *parsed,
                          content_kind holds) {
    AUTO_FREE char *folder = path_parent(site->below);
    parsed_name above;
    name_parse(folder, &above);
    bool opens_with_set =
        parsed->count > 1 &&
        str_is_one_of(parsed->tokens[0].word, WORDS("val", "valid", "test", "eval", "oof"));
    return name_has_word(&above, output_words) ||
           (opens_with_set &&
            (holds == CONTENT_ARRAYS || !checkpoint_name_tells_of_training(site->path)));
}

static checkpoint_kind kind_of_file(const checkpoint_site *site, content_kind holds) {
    parsed_name parsed;
    name_parse(site->path, &parsed);
    bool of_model = checkpoint_name_tells_of_model(site->path);
    bool of_training = checkpoint_name_tells_of_training(site->path);
    bool numbered = checkpoint_name_numbers(site->path).number.known;
    if (holds == CONTENT_MODEL || holds == CONTENT_STATE)
        return KIND_CERTAIN;
    /* "cache/17.pt" is a sample, not a step. */
    if (numbered && parsed.count == 1 &&
        (lies_in(site->below, data_folders) || lies_in(site->below, input_folders)))
        return KIND_NONE;
    if (checkpoint_name_part(site->path) == PART_STATE)
        return checkpoint_name_is_of_model(site->path) || (site->written && numbered) ? KIND_CERTAIN
                                                                                      : KIND_NONE;
    if (is_named_as_data(site->path, &parsed) ||
        (holds == CONTENT_DATA && !(of_model && of_training)))
        return KIND_NONE;
    checkpoint_kind named = kind_by_name(site, &parsed);
    if (named != KIND_CERTAIN && !of_model && !of_training && name_has_word(&parsed, split_words))
        return KIND_NONE;
    if (named == KIND_CERTAIN && !of_model && may_be_output(site, &parsed, holds))
        return site->written || of_training ? KIND_GUESSED : KIND_NONE;
    /* Bare arrays are a model only if something else speaks for that. */
    if (holds != CONTENT_ARRAYS || named == KIND_NONE || of_model || of_training)
        return named;
    return site->expected ? KIND_POSSIBLE : numbered ? KIND_GUESSED : KIND_NONE;
}

/* Outside checkpoint.dir, "step_100" may as well hold that step's predictions. */
static checkpoint_kind kind_of_folder(const checkpoint_site *site, const checkpoint_tree *tree,
                                      content_kind holds) {
    size_t others = 0;
    if (holds == CONTENT_MODEL)
        return KIND_CERTAIN;
    if (holds == CONTENT_DATA && !checkpoint_name_tells_of_model(site->path) && !site->expected)
        return KIND_NONE;
    for (size_t i = 0; i < tree->member_count; i++) {
        const char *member = tree->members[i].name;
        parsed_name parsed;
        name_parse(member, &parsed);
        if (is_by_product(member, &parsed) || is_named_as_data(member, &parsed))
            continue;
        if (checkpoint_marks_folder(member) || checkpoint_name_is_of_model(member) ||
            checkpoint_set_is_shard(member))
            return KIND_CERTAIN;
        others++;
    }
    if (checkpoint_name_tells_of_model(site->path))
        return KIND_CERTAIN;
    return site->expected && (others || !tree->member_count) ? KIND_POSSIBLE
           : others && site->written                         ? KIND_GUESSED
                                                             : KIND_NONE;
}

static checkpoint_part part_of(const char *path, content_kind holds) {
    checkpoint_part named = checkpoint_name_part(path);
    if (holds == CONTENT_STATE)
        return PART_STATE;
    /* "ckpt_opt.pt" may hold the model as well. */
    bool may_be_whole = (holds == CONTENT_MODEL && !strcasestr(path_name(path), "optim")) ||
                        checkpoint_name_tells_of_model(path);
    return named == PART_STATE && may_be_whole && checkpoint_name_is_of_model(path) ? PART_SECOND
                                                                                    : named;
}

static bool is_input_by_name(const checkpoint_site *site) {
    return !site->expected && !checkpoint_name_tells_of_training(site->path) &&
           checkpoint_looks_like_input(site->below) &&
           (!site->after_training ||
            lies_in(site->below, WORDS("cache", "hub", "downloads", "site-packages")));
}

checkpoint_identity checkpoint_recognise(const checkpoint_site *site, const checkpoint_tree *tree) {
    checkpoint_identity found = {.kind = KIND_NONE};
    bool is_folder = tree->form == FORM_FOLDER, by_pattern = !str_is_empty(site->pattern);
    if (checkpoint_name_is_temporary(site->path))
        return found;
    if (is_folder && checkpoint_name_is_image(site->path))
        return (checkpoint_identity){.kind = KIND_CERTAIN, .part = PART_MODEL};
    if (by_pattern
            ? checkpoint_name_classify(site->below, is_folder, site->pattern) != NAME_CHECKPOINT
            : (!is_folder && checkpoint_is_by_product(site->path)) ||
                  (is_hidden(site->below) &&
                   (site->expected || !checkpoint_name_numbers(site->path).counts)) ||
                  is_input_by_name(site))
        return found;
    if (is_folder && !by_pattern && !checkpoint_folder_is_one(site->path, tree))
        return found;
    checkpoint_contents inside = checkpoint_inspect_path(site->path);
    found = (checkpoint_identity){KIND_CERTAIN, PART_MODEL, inside};
    if (tree->form == FORM_FILE)
        found.part = part_of(site->path, inside.kind);
    if (by_pattern && found.part == PART_STATE)
        found.part = PART_SECOND;
    if (!by_pattern && tree->form != FORM_SET)
        found.kind =
            is_folder ? kind_of_folder(site, tree, inside.kind) : kind_of_file(site, inside.kind);
    return found;
}
