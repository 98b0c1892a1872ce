/* Zip archives, and with them PyTorch, Keras, NumPy and DL4J files. */
#include "base/str.h"
#include "checkpoint/clues.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { END_SIZE = 22, MAX_COMMENT = 65535, LOCATOR_SIZE = 20, END64_SIZE = 56 };
enum { ENTRY_SIZE = 46, LOCAL_SIZE = 30, ZIP64_FIELD = 1, MAX_PICKLE = 64 << 20 };

typedef struct {
    uint64_t start, size;
    uint64_t end; /* where the records that describe it begin */
} directory;

typedef struct {
    char name[512];
    bool stored; /* not compressed */
    uint64_t unpacked, packed, offset;
} entry;

/* What the entries' names show. */
typedef struct {
    bool torch, keras_config, keras_metadata, keras_weights, has_pickle;
    bool foreign; /* something that torch.save does not write */
    uint64_t storages;
    entry pickle;
    entry agent; /* the settings and counters of a Stable-Baselines3 agent */
    clues clues;
} survey;

static void read_zip64_end(cursor *c, directory *found) {
    if (found->end < LOCATOR_SIZE)
        return;
    cursor_seek(c, found->end - LOCATOR_SIZE);
    const unsigned char *locator = cursor_bytes(c, LOCATOR_SIZE);
    if (memcmp(locator, "PK\6\7", 4) != 0)
        return;
    uint64_t at = format_number(locator + 8, 8);
    cursor_seek(c, at);
    const unsigned char *record = cursor_bytes(c, END64_SIZE);
    if (memcmp(record, "PK\6\6", 4) == 0)
        *found = (directory){format_number(record + 48, 8), format_number(record + 40, 8), at};
}

static bool find_directory(cursor *c, directory *found) {
    int64_t size = c->source->size;
    size_t length = size < END_SIZE + MAX_COMMENT ? (size_t)size : END_SIZE + MAX_COMMENT;
    uint64_t base = (uint64_t)size - length;
    cursor_seek(c, base);
    const unsigned char *tail = cursor_bytes(c, length);
    for (size_t after = END_SIZE; after <= length; after++) {
        const unsigned char *record = tail + length - after;
        if (memcmp(record, "PK\5\6", 4) != 0 || format_number(record + 20, 2) > after - END_SIZE)
            continue;
        *found = (directory){format_number(record + 16, 4), format_number(record + 12, 4),
                             base + length - after};
        read_zip64_end(c, found);
        /* The end of an archive stored inside this one fails here. */
        return found->start <= found->end && found->end - found->start == found->size;
    }
    return false;
}

static void read_zip64_fields(const unsigned char *extra, size_t length, entry *e) {
    uint64_t *fields[] = {&e->unpacked, &e->packed, &e->offset};
    for (size_t at = 0; at + 4 <= length; at += 4 + format_number(extra + at + 2, 2)) {
        if (format_number(extra + at, 2) != ZIP64_FIELD)
            continue;
        for (size_t i = 0, next = at + 4; i < 3 && next + 8 <= length; i++) {
            if (*fields[i] != UINT32_MAX)
                continue;
            *fields[i] = format_number(extra + next, 8);
            next += 8;
        }
    }
}

static bool read_entry(cursor *c, entry *e) {
    const unsigned char *record = cursor_bytes(c, ENTRY_SIZE);
    if (memcmp(record, "PK\1\2", 4) != 0)
        return false;
    *e = (entry){.stored = format_number(record + 10, 2) == 0,
                 .packed = format_number(record + 20, 4),
                 .unpacked = format_number(record + 24, 4),
                 .offset = format_number(record + 42, 4)};
    size_t name_length = format_number(record + 28, 2);
    size_t extra_length = format_number(record + 30, 2);
    size_t comment_length = format_number(record + 32, 2);
    memcpy(e->name, cursor_bytes(c, name_length),
           name_length < sizeof e->name ? name_length : sizeof e->name - 1);
    read_zip64_fields(cursor_bytes(c, extra_length), extra_length, e);
    cursor_skip(c, comment_length);
    return cursor_ok(c);
}

static void note_clues(const entry *e, const char *inner, survey *seen) {
    /* Of Keras, Stable-Baselines3, DL4J, TorchScript, torch.package and torch.export. */
    static const char *const models[] = {"model.weights.h5", "policy.pth", "coefficients.bin",
                                         NULL};
    static const char *const inner_models[] = {"/constants.pkl", "/.data/extern_modules",
                                               "/archive_format", NULL};
    static const char *const optimizers[] = {"policy.optimizer.pth", "actor.optimizer.pth",
                                             "updaterState.bin", NULL};
    if (str_is_one_of(e->name, models) || (inner && str_is_one_of(inner, inner_models)))
        seen->clues.flags |= CLUE_MODEL;
    if (str_is_one_of(e->name, optimizers))
        seen->clues.flags |= CLUE_OPTIMIZER;
    if (str_equal(e->name, "data"))
        seen->agent = *e;
    if (str_ends_with(e->name, ".npy")) {
        AUTO_FREE char *array = str_ndup(e->name, strlen(e->name) - strlen(".npy"));
        clues_add_array(&seen->clues, array);
    }
}

static void note_entry(const entry *e, survey *seen) {
    static const char *const records[] = {"/version",
                                          "/byteorder",
                                          "/.format_version",
                                          "/.storage_alignment",
                                          "/.data/serialization_id",
                                          "/.data/version",
                                          NULL};
    const char *inner = strchr(e->name, '/');
    note_clues(e, inner, seen);
    if (str_ends_with(e->name, "/data.pkl") || str_equal(e->name, "data.pkl")) {
        seen->torch = seen->has_pickle = true;
        if (str_equal(inner, "/data.pkl"))
            seen->pickle = *e;
    }
    seen->torch |= str_equal(inner, "/.data/serialization_id") || str_equal(inner, "/version");
    bool is_storage = inner && str_starts_with(inner, "/data/");
    seen->storages += is_storage;
    seen->foreign |= !is_storage && !(inner && str_is_one_of(inner, records));
    seen->keras_config |= str_equal(e->name, "config.json");
    seen->keras_metadata |= str_equal(e->name, "metadata.json");
    seen->keras_weights |= str_starts_with(e->name, "model.weights");
}

static bool survey_entries(cursor *c, const directory *where, survey *seen) {
    for (cursor_seek(c, where->start); (uint64_t)c->offset < where->end;) {
        entry e;
        if (!read_entry(c, &e) || e.offset > where->start || e.packed > where->start - e.offset)
            return false;
        note_entry(&e, seen);
    }
    return true;
}

/* Moves to an entry's bytes, and yields their end. */
static int64_t open_entry(cursor *c, const entry *e) {
    cursor_seek(c, e->offset);
    const unsigned char *header = cursor_bytes(c, LOCAL_SIZE);
    cursor_skip(c, format_number(header + 26, 2) + format_number(header + 28, 2));
    return c->offset + (int64_t)e->packed;
}

/* torch.save closes the archive properly even when an exception has cut it short. */
static checkpoint_check check_torch(cursor *c, const survey *seen) {
    if (!seen->has_pickle)
        return format_broken("pytorch", "it has no data.pkl, so the save failed");
    if (!seen->pickle.stored || seen->pickle.packed > MAX_PICKLE)
        return format_complete("pytorch");
    uint64_t wanted = format_count_storages(c, open_entry(c, &seen->pickle));
    if (wanted > seen->storages)
        return format_broken("pytorch", "it has only %" PRIu64 " of its %" PRIu64 " tensors",
                             seen->storages, wanted);
    return format_complete("pytorch");
}

checkpoint_check format_check_zip(cursor *c, const char *name) {
    bool named_torch =
        str_ends_with(name, ".pt") || str_ends_with(name, ".pth") || str_ends_with(name, ".ckpt");
    bool named_keras = str_ends_with(name, ".keras");
    const char *format = named_torch ? "pytorch" : named_keras ? "keras" : "zip";
    directory where;
    if (!find_directory(c, &where))
        return format_broken(format, "it is cut short: its zip directory is missing");
    survey seen = {0};
    if (!survey_entries(c, &where, &seen))
        return format_broken(format, "its zip directory is damaged");
    if (seen.has_pickle || ((seen.torch || named_torch) && !seen.foreign))
        return check_torch(c, &seen);
    if (named_keras && seen.keras_config && seen.keras_metadata && !seen.keras_weights)
        return format_broken(format, "it has no weights, so the save failed");
    return format_complete(named_keras ? "keras" : "zip");
}

static opt_real read_real(cursor *c, uint64_t width) {
    union {
        uint32_t bits;
        float value;
    } narrow;
    union {
        uint64_t bits;
        double value;
    } wide;
    if (width != sizeof narrow && width != sizeof wide)
        return (opt_real){0};
    wide.bits = cursor_number(c, width);
    narrow.bits = (uint32_t)wide.bits;
    double value = width == sizeof wide ? wide.value : narrow.value;
    return (opt_real){cursor_ok(c) && isfinite(value), value};
}

static opt_real read_scalar(cursor *c, const directory *where, int64_t storage) {
    AUTO_FREE char *name = str_format("/data/%" PRId64, storage);
    entry e;
    for (cursor_seek(c, where->start); (uint64_t)c->offset < where->end && read_entry(c, &e);) {
        if (e.stored && str_equal(strchr(e.name, '/'), name)) {
            open_entry(c, &e);
            return read_real(c, e.packed);
        }
    }
    return (opt_real){0};
}

void inspect_zip(cursor *c, checkpoint_contents *contents) {
    directory where;
    survey seen = {0};
    if (!find_directory(c, &where) || !survey_entries(c, &where, &seen)) {
        /* An unfinished torch.save still begins with its pickle. */
        c->overran = false;
        seen = (survey){.pickle = {.stored = true, .packed = MAX_PICKLE}};
    }
    opt_int storage = {0};
    if (seen.pickle.stored)
        storage = inspect_pickle(c, open_entry(c, &seen.pickle), contents);
    else if (seen.agent.stored)
        inspect_json(c, open_entry(c, &seen.agent), contents);
    if (storage.known && seen.storages)
        contents->score.value = read_scalar(c, &where, storage.value);
    clues_conclude(&seen.clues, contents);
}
