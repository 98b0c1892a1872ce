#include "checkpoint/contents.h"

#include "base/json.h"
#include "base/str.h"
#include "checkpoint/clues.h"
#include "checkpoint/pickle.h"
#include "os/path.h"

#include <string.h>

enum { HEAD_SIZE = 4096, MOST_MEMBERS = 32 };
/* Before the saved object come a magic number, a version and facts about the system. */
enum { LEGACY_PREAMBLE = 3 };

#define BYTES(text) text, sizeof(text) - 1

static const struct {
    size_t offset;
    const char *bytes;
    size_t length;
    content_kind kind;
} signatures[] = {
    {0, BYTES("GGUF"), CONTENT_MODEL},
    {4, BYTES("TFL3"), CONTENT_MODEL},
    {2, BYTES("\x12\x07pytorch"), CONTENT_MODEL}, /* ONNX, by its producer */
    {2, BYTES("\x12\x07tf2onnx"), CONTENT_MODEL},
    {0, BYTES("tree\nversion="), CONTENT_MODEL}, /* LightGBM */
    {0, BYTES("{\"learner\":"), CONTENT_MODEL},  /* XGBoost */
    {10, BYTES("learner{"), CONTENT_MODEL},
    {0, BYTES("CBM1"), CONTENT_MODEL}, /* CatBoost */
    {0, BYTES("\x93NUMPY"), CONTENT_ARRAYS},
    {0, BYTES("\x89PNG"), CONTENT_DATA},
    {0, BYTES("\xff\xd8\xff"), CONTENT_DATA},
    {0, BYTES("GIF8"), CONTENT_DATA},
    {0, BYTES("RIFF"), CONTENT_DATA},
    {0, BYTES("fLaC"), CONTENT_DATA},
    {4, BYTES("ftyp"), CONTENT_DATA},
    {0, BYTES("%PDF"), CONTENT_DATA},
    {0, BYTES("PAR1"), CONTENT_DATA},
    {0, BYTES("ARROW1"), CONTENT_DATA},
    {0, BYTES("\xff\xff\xff\xff"), CONTENT_DATA}, /* an Arrow stream */
    {0, BYTES("SQLite format 3"), CONTENT_DATA},
    {23, BYTES("brain.Event:"), CONTENT_DATA},
    {0, BYTES("\177ELF"), CONTENT_DATA},
};

static void inspect_safetensors(cursor *c, checkpoint_contents *contents) {
    uint64_t length = cursor_number(c, 8);
    AUTO_JSON *header = format_read_safetensors_header(c, length);
    clues found = {0};
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (!str_equal(name, "__metadata__"))
            clues_add_array(&found, name);
    }
    json_t *metadata = json_object_get(header, "__metadata__");
    json_object_foreach(metadata, name, entry) {
        double number;
        if (json_is_string(entry) && number_parse_real(json_string_value(entry), &number))
            clues_add_number(&found, clue_role(name), number);
    }
    clues_conclude(&found, contents);
}

static void inspect_plain_pickle(cursor *c, bool is_legacy_torch, checkpoint_contents *contents) {
    pickle_step step;
    for (int stops = 0; is_legacy_torch && stops < LEGACY_PREAMBLE && c->offset < HEAD_SIZE &&
                        pickle_next(c, &step);)
        stops += step.action == PICKLE_STOP;
    inspect_pickle(c, c->source->size, contents);
}

static bool mentions(cursor *c, const char *const *words) {
    size_t count;
    const unsigned char *bytes = cursor_piece(c, c->source->size, &count);
    for (; *words; words++)
        if (memmem(bytes, count, *words, strlen(*words)))
            return true;
    return false;
}

static bool is_text(const unsigned char *head, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (head[i] < ' ' && !char_is_space((char)head[i]) && head[i] != '\b' && head[i] != 033)
            return false;
    return true;
}

static void inspect(cursor *c, checkpoint_contents *contents) {
    static const char *const keras[] = {"model_weights", "keras_version", "layer_names", "vars",
                                        NULL};
    static const char *const flax[] = {"\xa6params", "\xa6kernel", NULL};
    unsigned char head[HEAD_SIZE] = {0};
    size_t length = c->source->size < HEAD_SIZE ? (size_t)c->source->size : HEAD_SIZE;
    memcpy(head, cursor_bytes(c, length), length);
    cursor_seek(c, 0);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (memcmp(head + signatures[i].offset, signatures[i].bytes, signatures[i].length) == 0) {
            contents->kind = signatures[i].kind;
            return;
        }
    if (memcmp(head + 4, BYTES("\0\0\0\0{\"")) == 0) {
        inspect_safetensors(c, contents);
    } else if (memcmp(head, BYTES("PK\3\4")) == 0) {
        inspect_zip(c, contents);
    } else if (memcmp(head, BYTES("\x89HDF")) == 0) {
        contents->kind = mentions(c, keras) ? CONTENT_MODEL : CONTENT_ARRAYS;
    } else if (format_is_pickle(head)) {
        inspect_plain_pickle(c, memcmp(head, BYTES("\x80\x02\x8a\x0a")) == 0, contents);
    } else if (head[0] > 0x80 && head[0] < 0x90 && mentions(c, flax)) {
        contents->kind = CONTENT_MODEL;
    } else if (is_text(head, length)) {
        contents->kind = CONTENT_TEXT;
        if (head[0] == '{')
            inspect_json(c, c->source->size, contents);
    }
}

checkpoint_contents checkpoint_inspect(const checkpoint_source *source) {
    checkpoint_contents contents = {0};
    AUTO_FREE cursor *c = mem_alloc(1, sizeof *c);
    c->source = source;
    if (source->size > 0)
        inspect(c, &contents);
    return c->failed ? (checkpoint_contents){0} : contents;
}

static checkpoint_contents inspect_member(const checkpoint_files *files, size_t index) {
    member_reader reader = {files, index};
    checkpoint_source source = member_source(&reader);
    return checkpoint_inspect(&source);
}

/* Only a model's or a state's counters are the save's: a config's are plans. */
static void merge(checkpoint_contents *whole, const checkpoint_contents *part) {
    whole->kind = part->kind > whole->kind ? part->kind : whole->kind;
    whole->has_optimizer |= part->has_optimizer;
    if (!whole->best[0])
        STR_COPY(whole->best, part->best);
    if (part->kind < CONTENT_ARRAYS)
        return;
    whole->step = whole->step.known ? whole->step : part->step;
    whole->epoch = whole->epoch.known ? whole->epoch : part->epoch;
}

/* Layouts in which no single file looks like a model. */
static bool shows_model(const char *name) {
    return str_ends_with(name, ".distcp") || str_equal(name, "_CHECKPOINT_METADATA") ||
           str_equal(name, "saved_model.pb");
}

checkpoint_contents checkpoint_inspect_files(const checkpoint_files *files) {
    if (files->form == FORM_FILE)
        return files->member_count ? inspect_member(files, 0) : (checkpoint_contents){0};
    checkpoint_contents whole = {.kind = files->form == FORM_SET ? CONTENT_MODEL : CONTENT_UNKNOWN};
    AUTO_FREE char *previous = NULL;
    size_t read = 0;
    for (size_t i = 0; files->form == FORM_FOLDER && i < files->member_count; i++) {
        const char *name = path_name(files->members[i].name);
        /* Of a run of shards, the first tells enough. */
        AUTO_FREE char *stem = str_ndup(name, strcspn(name, "0123456789"));
        bool is_first = !str_equal(stem, previous);
        str_replace(&previous, stem);
        if (shows_model(name)) {
            whole.kind = CONTENT_MODEL;
        } else if (is_first && (read++ < MOST_MEMBERS || str_equal(name, "trainer_state.json"))) {
            checkpoint_contents part = inspect_member(files, i);
            merge(&whole, &part);
        }
    }
    return whole;
}
