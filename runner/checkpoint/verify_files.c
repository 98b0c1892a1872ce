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
    {"orbax", "commit_success.txt", "commit_success.txt"},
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

static checkpoint_check check_file(const char *name, const checkpoint_files *files, size_t index) {
    member_reader reader = {files, index};
    checkpoint_source source = member_source(&reader);
    return checkpoint_verify(name, &source);
}

static checkpoint_check check_member(const checkpoint_files *folder, size_t index) {
    const checkpoint_member *member = &folder->members[index];
    bool needs_content = str_ends_with(member->name, ".json") ||
                         checkpoint_name_classify(member->name, false, NULL) == NAME_CHECKPOINT ||
                         str_ends_with(member->name, ".pt") || str_ends_with(member->name, ".pth");
    /* The rest are markers, which may be empty, and chunks of arrays, which may be anything. */
    return needs_content ? check_file(member->name, folder, index) : format_unknown(NULL);
}

static checkpoint_check presumably(checkpoint_check check) {
    check.presumed = true;
    return check;
}

/* Each of PyTorch's distributed saves in the folder has a .metadata of its own. Only one that fills
 * the folder itself shows that no other is to come. */
static checkpoint_check check_distributed(const checkpoint_files *folder) {
    const char *format = "pytorch-distributed";
    AUTO_JSON *last_files = json_object();
    for (size_t i = 0; i < folder->member_count; i++) {
        AUTO_FREE char *part = path_parent(folder->members[i].name);
        if (str_ends_with(folder->members[i].name, ".metadata"))
            json_object_set_new_nocheck(last_files, part, json_integer((json_int_t)i));
    }
    checkpoint_check check = format_unknown(NULL);
    for (size_t i = 0; i < folder->member_count; i++) {
        const checkpoint_member *shard = &folder->members[i];
        if (!str_ends_with(shard->name, ".distcp"))
            continue;
        AUTO_FREE char *part = path_parent(shard->name);
        const json_t *last = json_object_get(last_files, part);
        if (!last)
            return format_broken(format, "it has no .metadata beside %s", shard->name);
        check = json_object_get(last_files, ".") ? format_complete(format) : format_unknown(format);
    }
    return check;
}

/* Orbax either renames a step into place, or fills it where it is and then notes the time. */
static checkpoint_check check_orbax(const checkpoint_files *folder, size_t index) {
    int64_t size = folder->members[index].size;
    size_t length = size < CURSOR_WINDOW ? (size_t)size : CURSOR_WINDOW;
    AUTO_FREE char *text = mem_alloc(length + 1, 1);
    errinfo trouble;
    if (length && !folder->read_at(folder->context, index, 0, text, length, &trouble)) {
        checkpoint_check check = {.verdict = VERDICT_UNREADABLE};
        STR_COPY(check.reason, trouble.text);
        return check;
    }
    const char *commit = strstr(text, "\"commit_timestamp_nsecs\":");
    commit = commit ? strchr(commit, ':') : NULL;
    bool is_committed = commit ? char_is_digit(commit[strspn(commit, ": ")])
                               : length && !strstr(text, "\"init_timestamp_nsecs\"");
    return is_committed ? format_complete("orbax")
                        : format_broken("orbax", "it was never committed");
}

/* Accelerate and hand-written loops use the Trainer's names too, but never write its last file. */
static bool resembles_hugging_face(const char *name, const checkpoint_files *folder) {
    return fnmatch("checkpoint-[0-9]*", path_name(name), 0) == 0 &&
           !holds(folder, "random_states_*") &&
           (holds(folder, "*config.json") || holds(folder, "*.safetensors") ||
            holds(folder, "pytorch_model*") || holds(folder, "training_args.bin"));
}

static checkpoint_check check_last_file(const char *name, const checkpoint_files *folder,
                                        checkpoint_check distributed) {
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (!holds(folder, layouts[i].sign))
            continue;
        return holds(folder, layouts[i].last)
                   ? format_complete(layouts[i].format)
                   : format_broken(layouts[i].format, "it has no %s", layouts[i].last);
    }
    for (size_t i = 0; i < folder->member_count; i++)
        if (str_equal(folder->members[i].name, "_CHECKPOINT_METADATA"))
            return check_orbax(folder, i);
    if (distributed.verdict == VERDICT_COMPLETE || !resembles_hugging_face(name, folder))
        return distributed;
    return presumably(format_broken("huggingface", "it has no trainer_state.json"));
}

static checkpoint_check check_layout(const char *name, const checkpoint_files *folder) {
    for (size_t i = 0; i < COUNT_OF(unfinished_marks); i++)
        if (holds(folder, unfinished_marks[i]))
            return format_broken(NULL, "it is marked as unfinished");
    checkpoint_check ranks = checkpoint_verify_ranks(folder->members, folder->member_count);
    if (ranks.verdict == VERDICT_BROKEN && !ranks.presumed)
        return ranks;
    checkpoint_check distributed = check_distributed(folder);
    if (distributed.verdict == VERDICT_BROKEN)
        return distributed;
    checkpoint_check last = check_last_file(name, folder, distributed);
    bool is_bad = last.verdict == VERDICT_BROKEN || last.verdict == VERDICT_UNREADABLE;
    ranks.format = last.format;
    return ranks.presumed && !is_bad ? ranks : last;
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
    checkpoint_source index = member_source(&reader);
    bundle_extent extent = {.ends = ends, .room = set->member_count};
    c->source = &index;
    checkpoint_check check = cursor_conclude(c, format_check_bundle(c, &extent));
    if (check.verdict == VERDICT_COMPLETE && extent.shards)
        return check_shards(set, &extent);
    if (check.verdict != VERDICT_UNREADABLE &&
        checkpoint_verify_ranks(set->members, set->member_count).verdict == VERDICT_BROKEN)
        return format_broken(check.format, "some of its shards are missing");
    return check;
}

checkpoint_check checkpoint_verify_files(const char *name, const checkpoint_files *files) {
    if (files->member_count == 0)
        return format_broken(NULL, "it is empty");
    if (files->form == FORM_FILE)
        return check_file(name, files, 0);
    if (checkpoint_name_is_image(name))
        return holds(files, CHECKPOINT_IMAGE_MANIFEST)
                   ? format_complete(holds(files, CHECKPOINT_IMAGE_UNTRIED)
                                         ? CHECKPOINT_IMAGE_UNTRIED
                                         : "process")
                   : format_broken("process", "it has no manifest");
    return files->form == FORM_SET ? check_set(files) : check_folder(name, files);
}
