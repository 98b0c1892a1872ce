/* Checkpoints of several files. */
#include "base/str.h"
#include "checkpoint/format.h"
#include "checkpoint/names.h"
#include "os/path.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

/* A way of filling a folder, in which one file comes last. */
typedef struct {
    const char *format;
    const char *sign; /* glob of a file that shows the layout */
    const char *last;
} folder_layout;

static const folder_layout layouts[] = {
    {"huggingface", "trainer_state.json", "trainer_state.json"},
    {"pytorch-distributed", "*.distcp", "*.metadata"},
    {"orbax", "commit_success.txt", "commit_success.txt"},
    {"orbax", "_CHECKPOINT_METADATA", "_CHECKPOINT_METADATA"}, /* renamed into place when whole */
    {"savedmodel", "variables/variables.*", "saved_model.pb*"},
};

static const char *const unfinished_marks[] = {"checkpoint-is-incomplete.txt",
                                               "*.orbax-checkpoint-tmp*"};

static bool holds(const checkpoint_files *folder, const char *glob) {
    for (size_t i = 0; i < folder->member_count; i++)
        if (fnmatch(glob, folder->members[i].name, 0) == 0)
            return true;
    return false;
}

typedef struct {
    const checkpoint_files *files;
    size_t index;
} member_reader;

static bool read_member(void *context, int64_t offset, void *bytes, size_t count, errinfo *err) {
    const member_reader *reader = context;
    return reader->files->read_at(reader->files->context, reader->index, offset, bytes, count, err);
}

static checkpoint_check check_file(const char *name, const checkpoint_files *files, size_t index) {
    member_reader reader = {files, index};
    return checkpoint_verify(
        name, &(checkpoint_source){files->members[index].size, read_member, &reader});
}

static checkpoint_check check_member(const checkpoint_files *folder, size_t index) {
    const checkpoint_member *member = &folder->members[index];
    bool needs_content = str_ends_with(member->name, ".json") ||
                         checkpoint_name_classify(member->name, false, NULL) == NAME_CHECKPOINT ||
                         str_ends_with(member->name, ".pt") || str_ends_with(member->name, ".pth");
    /* The rest are markers, which may be empty, and chunks of arrays, which may be anything. */
    return needs_content ? check_file(member->name, folder, index) : format_unknown(NULL);
}

/* Of files called "model-00001-of-00003.safetensors", all must be there. */
static bool lacks_shards(const checkpoint_files *folder) {
    for (size_t i = 0; i < folder->member_count; i++) {
        const char *total = strstr(path_name(folder->members[i].name), "-of-0");
        if (!total)
            continue;
        long missing = strtol(total + strlen("-of-"), NULL, 10);
        for (size_t j = 0; j < folder->member_count; j++)
            missing -= str_ends_with(folder->members[j].name, total);
        return missing > 0;
    }
    return false;
}

/* Accelerate and hand-written loops use the Trainer's names too, but never write its last file. */
static bool resembles_hugging_face(const char *name, const checkpoint_files *folder) {
    return fnmatch("checkpoint-[0-9]*", path_name(name), 0) == 0 &&
           !holds(folder, "random_states_*") &&
           (holds(folder, "*config.json") || holds(folder, "*.safetensors") ||
            holds(folder, "pytorch_model*") || holds(folder, "training_args.bin"));
}

static checkpoint_check check_layout(const char *name, const checkpoint_files *folder) {
    for (size_t i = 0; i < COUNT_OF(unfinished_marks); i++)
        if (holds(folder, unfinished_marks[i]))
            return format_broken(NULL, "it is marked as unfinished");
    if (lacks_shards(folder))
        return format_broken(NULL, "some of its shards are missing");
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (!holds(folder, layouts[i].sign))
            continue;
        return holds(folder, layouts[i].last)
                   ? format_complete(layouts[i].format)
                   : format_broken(layouts[i].format, "it has no %s", layouts[i].last);
    }
    if (!resembles_hugging_face(name, folder))
        return format_unknown(NULL);
    checkpoint_check check = format_broken("huggingface", "it has no trainer_state.json");
    check.presumed = true;
    return check;
}

static checkpoint_check check_folder(const char *name, const checkpoint_files *folder) {
    checkpoint_check whole = check_layout(name, folder);
    if (whole.verdict == VERDICT_BROKEN && !whole.presumed)
        return whole;
    for (size_t i = 0; i < folder->member_count; i++) {
        checkpoint_check part = check_member(folder, i);
        if (part.verdict == VERDICT_UNREADABLE)
            return part;
        if (part.verdict == VERDICT_BROKEN)
            return format_broken(whole.format, "%s: %s", folder->members[i].name, part.reason);
    }
    return whole;
}

static checkpoint_check check_shards(const checkpoint_files *set, const bundle_extent *extent) {
    AUTO_FREE char *total = str_format("-of-%05" PRIu64, extent->shards);
    uint64_t found = 0;
    for (size_t i = 0; i < set->member_count; i++) {
        const checkpoint_member *member = &set->members[i];
        if (!checkpoint_set_is_shard(member->name) || !str_ends_with(member->name, total))
            continue;
        uint64_t shard = strtoull(strchr(member->name, '-') + 1, NULL, 10);
        found += shard < extent->shards;
        if (shard < extent->room && extent->ends[shard] > (uint64_t)member->size)
            return format_broken("tensorflow", "its shard %s is cut short", member->name);
    }
    return found < extent->shards ? format_broken("tensorflow", "some of its shards are missing")
                                  : format_complete("tensorflow");
}

static checkpoint_check check_set(const checkpoint_files *set) {
    member_reader reader = {set, 0};
    while (reader.index < set->member_count &&
           !str_equal(set->members[reader.index].name, CHECKPOINT_SET_INDEX))
        reader.index++;
    if (reader.index == set->member_count || set->members[reader.index].size == 0)
        return format_broken("tensorflow", "its index is empty");
    AUTO_FREE cursor *c = mem_alloc(1, sizeof *c);
    AUTO_FREE uint64_t *ends = mem_alloc(set->member_count, sizeof *ends);
    checkpoint_source index = {set->members[reader.index].size, read_member, &reader};
    bundle_extent extent = {.ends = ends, .room = set->member_count};
    c->source = &index;
    checkpoint_check check = cursor_conclude(c, format_check_bundle(c, &extent));
    if (check.verdict == VERDICT_COMPLETE && extent.shards)
        return check_shards(set, &extent);
    if (check.verdict != VERDICT_UNREADABLE && lacks_shards(set))
        return format_broken(check.format, "some of its shards are missing");
    return check;
}

checkpoint_check checkpoint_verify_files(const char *name, const checkpoint_files *files) {
    if (files->member_count == 0)
        return format_broken(NULL, "it is empty");
    if (files->form == FORM_FILE)
        return check_file(name, files, 0);
    return files->form == FORM_SET ? check_set(files) : check_folder(name, files);
}
