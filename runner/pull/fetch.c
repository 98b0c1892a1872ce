#include "pull/fetch.h"

#include "base/str.h"
#include "base/units.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "checkpoint/names.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/path.h"
#include "pull/examine.h"
#include "pull/partial.h"

#include <math.h>
#include <string.h>

/* Ages of the source, in seconds. SFTP gives whole seconds, so a change shows in a file's time only
 * if the change before it is a second old. */
enum { AGE_TO_START = 1, AGE_TO_DELIVER = 3, AGE_BEYOND_SUSPICION = 900 };

/* One try, at one version of the source. ESTALE ends it when that version is gone. */
typedef struct {
    const fetch_request *request;
    const fetch_observer *observer;
    fetch_result *result;
    pull_source *source;
    inventory content;
    double first_seen;
    partial part;
    hasher *sum; /* of the part, if it is needed */
} attempt;

static void attempt_free(attempt *a) {
    hasher_free(&a->sum);
    partial_close(&a->part);
    inventory_free(&a->content);
}

static original original_of(const attempt *a) {
    return (original){a->source, a->request->path, &a->content};
}

static bool complain(const attempt *a, int code, const char *what, const char *detail,
                     errinfo *err) {
    AUTO_FREE char *name = source_describe(a->source, a->request->path);
    error_fail(err, "%s %s%s", name, what, detail);
    err->system = code;
    return false;
}

/* For how long the source has been as it is, at the least. */
static double age(const attempt *a) {
    opt_real now = a->source->ops->now(a->source);
    return fmax(clock_steady() - a->first_seen, now.known ? now.value - a->content.modified : 0);
}

/* A recorded digest exposes any change, so there is nothing to wait for then. */
static bool may_be_unfinished(const attempt *a) {
    return !a->request->finished && !a->request->sha256;
}

static bool check_unchanged(attempt *a, double least_age, errinfo *err) {
    if (may_be_unfinished(a))
        clock_sleep(fmax(least_age - age(a), 0));
    AUTO_INVENTORY now = {0};
    if (!inventory_take(a->source, a->request->path, &now, err))
        return false;
    if (str_equal(now.stamp.hex, a->content.stamp.hex))
        return true;
    partial_discard(&a->part);
    return complain(a, ESTALE, "is still being written", "", err);
}

static bool await_rest(attempt *a, double least_age, errinfo *err) {
    if (!may_be_unfinished(a) || age(a) > AGE_BEYOND_SUSPICION)
        return true;
    original from = original_of(a);
    bool has_writer = false;
    if (!examine_writers(&from, &has_writer, err))
        return false;
    if (has_writer)
        return complain(a, ESTALE, "is still being written", ": a process has it open", err);
    return age(a) >= least_age || check_unchanged(a, least_age, err);
}

static bool refuse_to_replace(const attempt *a, errinfo *err) {
    AUTO_FREE char *target = path_for_display(a->request->target);
    complain(a, EEXIST, "differs from ", target, err);
    return error_hint(err, "Add --force to replace it, or give another DEST.");
}

/* What is here at `path`, without the names that the source does not have. */
static bool take_counterpart(const attempt *a, const char *path, inventory *found, strvec *others,
                             errinfo *err) {
    pull_source disk = source_local();
    if (!inventory_take(&disk, path, found, err))
        return false;
    inventory_narrow(found, &a->content, others);
    return true;
}

static bool hash_target(const attempt *a, digest_text *sum, errinfo *err) {
    AUTO_INVENTORY present = {0};
    if (!take_counterpart(a, a->request->target, &present, NULL, err))
        return false;
    AUTO_HASHER *hashing = hasher_start(a->request->target, &present, present.size);
    return hasher_finish(hashing, sum, err);
}

/* LIKENESS_SAMPLED means that only the whole content can tell. */
static bool compare_target(const attempt *a, likeness *result, errinfo *err) {
    const fetch_request *request = a->request;
    AUTO_INVENTORY present = {0};
    *result = LIKENESS_DIFFERENT;
    if (!take_counterpart(a, request->target, &present, NULL, err))
        return err->system == ENOENT;
    if (present.form == FORM_FOLDER && a->content.form != FORM_FOLDER)
        return error_fail(err, "%s is a folder, and a file does not replace one", request->target);
    if (!request->packed && !inventory_is_alike(&present, &a->content, false))
        return true;
    AUTO_HASHER *hashing = hasher_start(request->target, &present, present.size);
    if (request->sha256) {
        digest_text sum;
        bool hashed = hasher_finish(hashing, &sum, err);
        if (hashed && str_equal(sum.hex, request->sha256))
            *result = LIKENESS_SAME;
        return hashed;
    }
    original from = original_of(a);
    *result = LIKENESS_SAMPLED;
    if (!request->packed &&
        !examine_likeness(&from, request->target, hashing, present.size, result, err))
        return false;
    /* An earlier pull gave it the source's time, and neither has been touched since. */
    if (*result == LIKENESS_SAMPLED && !request->force &&
        inventory_is_alike(&present, &a->content, true))
        *result = LIKENESS_SAME;
    return true;
}

static bool store(void *context, const void *bytes, size_t count, errinfo *err) {
    attempt *a = context;
    if (!partial_append(&a->part, bytes, count, err))
        return false;
    if (a->sum)
        hasher_advance(a->sum, a->part.kept);
    a->source->bytes_received += (int64_t)count;
    a->observer->progress(a->observer->context, a->request->name, a->part.kept, a->content.size);
    return true;
}

/* The CRC takes time, and adds nothing where a resumed copy is hashed whole. */
static bool open_part(attempt *a, errinfo *err) {
    enum { WORTH_ASKING = 64 << 20 };
    const fetch_request *request = a->request;
    bool hashed = request->sha256 != NULL;
    bool asks = !hashed && !request->packed && a->content.size >= WORTH_ASKING;
    return (!asks || hasher_probe_source(a->source, &hashed, err)) &&
           partial_open(&a->part, request->target, &a->content, !hashed, err);
}

static bool copy(attempt *a, errinfo *err) {
    const fetch_request *request = a->request;
    if (!open_part(a, err))
        return false;
    int64_t kept = a->result->resumed_at = a->part.kept;
    int64_t room = disk_free_bytes(a->part.path);
    if (room >= 0 && room < a->content.size - kept) {
        errno = ENOSPC;
        return error_system(err, "%s needs %s more, and %s is free", request->target,
                            units_bytes(a->content.size - kept).text, units_bytes(room).text);
    }
    if ((request->sha256 || kept) && !request->packed)
        a->sum = hasher_start(a->part.path, &a->content, kept);
    return inventory_read(a->source, request->path, &a->content, kept, a->content.size, store, a,
                          err) &&
           partial_complete(&a->part, err);
}

/* After a resume the fault may be in the kept part, which one more try replaces. */
static bool reject_content(attempt *a, const char *why, errinfo *err) {
    partial_discard(&a->part);
    return complain(a, a->result->resumed_at ? EAGAIN : EBADMSG, why, "", err);
}

static bool check_digest(attempt *a, const digest_text *sum, errinfo *err) {
    return !a->request->sha256 || str_equal(sum->hex, a->request->sha256) ||
           reject_content(a,
                          "does not have the SHA-256 that its run recorded: it has been written "
                          "over or damaged since",
                          err);
}

static bool check_content(attempt *a, errinfo *err) {
    if (!a->sum)
        return true;
    digest_text sum;
    if (a->request->sha256)
        return hasher_finish(a->sum, &sum, err) && check_digest(a, &sum, err);
    original from = original_of(a);
    likeness result = LIKENESS_DIFFERENT;
    if (!examine_likeness(&from, a->part.path, a->sum, a->result->resumed_at, &result, err))
        return false;
    return result != LIKENESS_DIFFERENT || reject_content(a, "differs from the part kept", err);
}

static bool check_format(attempt *a, const char *path, errinfo *err) {
    pull_source disk = source_local();
    AUTO_INVENTORY content = {0};
    if (!take_counterpart(a, path, &content, NULL, err))
        return false;
    checkpoint_check check = examine_format(&(original){&disk, path, &content}, a->request->name);
    a->result->size = content.size;
    a->result->format = check.verdict == VERDICT_COMPLETE ? check.format : NULL;
    if (check.verdict == VERDICT_UNREADABLE)
        return error_fail(err, "cannot verify %s: %s", a->request->name, check.reason);
    /* Only a checkpoint cannot be empty, and a run knows better than a naming convention. */
    bool excused = (check.presumed && !may_be_unfinished(a)) ||
                   (content.size == 0 &&
                    checkpoint_name_classify(a->request->name, content.form == FORM_FOLDER, NULL) ==
                        NAME_OTHER);
    if (check.verdict != VERDICT_BROKEN || excused)
        return true;
    partial_discard(&a->part);
    return complain(a, EBADMSG, "is incomplete or damaged: ", check.reason, err);
}

static bool unpack(attempt *a, const char *unpacked, digest_text *sum, errinfo *err) {
    if (!disk_remove(unpacked, err))
        return false;
    if (checkpoint_copy(a->part.path, unpacked, COPY_UNPACK, sum, err))
        return check_digest(a, sum, err);
    return err->system == EBADMSG && reject_content(a, "cannot be unpacked", err);
}

/* Settles, with the whole content at hand, what could not be told before. */
static bool compare_fetched(attempt *a, const char *path, digest_text *fetched, errinfo *err) {
    digest_text present;
    if ((!a->request->packed && !checkpoint_hash(path, fetched, err)) ||
        !hash_target(a, &present, err))
        return false;
    a->result->was_present = str_equal(fetched->hex, present.hex);
    return a->result->was_present || refuse_to_replace(a, err);
}

static bool deliver(attempt *a, errinfo *err) {
    const fetch_request *request = a->request;
    AUTO_FREE char *unpacked =
        request->packed ? partial_sibling(request->target, "unpacked") : NULL;
    const char *path = unpacked ? unpacked : a->part.path;
    digest_text sum;
    bool ok = (!unpacked || unpack(a, unpacked, &sum, err)) && check_format(a, path, err) &&
              (request->force || !checkpoint_exists(request->target) ||
               compare_fetched(a, path, &sum, err)) &&
              (a->result->was_present || partial_install(path, request->target, err));
    if (unpacked)
        disk_remove(unpacked, NULL);
    if (ok)
        partial_discard(&a->part);
    return ok;
}

static bool has_file_like(const inventory *content, const char *name) {
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < content->entries.count; i++)
        if (str_ends_with(content->entries.items[i].name, extension))
            return true;
    return false;
}

/* A link such as last.ckpt beside other saves is no loss. */
static bool check_links(const attempt *a, errinfo *err) {
    enum { MOST_CHECKED = 100 };
    for (size_t i = 0; i < a->content.dangling.count && i < MOST_CHECKED; i++) {
        const char *name = a->content.dangling.items[i];
        if (checkpoint_name_classify(name, false, NULL) == NAME_CHECKPOINT &&
            !has_file_like(&a->content, name))
            return complain(a, EBADMSG, "has its weights in a link that leads nowhere: ", name,
                            err);
    }
    return true;
}

static void name_some(const attempt *a, const char *what, const strvec *names) {
    enum { MOST_NAMED = 10 };
    AUTO_FREE char *target = path_for_display(a->request->target);
    AUTO_BUFFER text = {0};
    buffer_addf(&text, "%s %s:", target, what);
    for (size_t i = 0; i < names->count && i < MOST_NAMED; i++)
        buffer_addf(&text, "%s %s", i ? "," : "", names->items[i]);
    if (names->count > MOST_NAMED)
        buffer_addf(&text, " and %zu more", names->count - MOST_NAMED);
    if (names->count)
        a->observer->notice(text.data);
}

static void name_differences(const attempt *a) {
    AUTO_INVENTORY present = {0};
    AUTO_STRVEC others = {0};
    if (a->content.form == FORM_FOLDER)
        take_counterpart(a, a->request->target, &present, &others, &(errinfo){0});
    name_some(a, "keeps what the source does not have", &others);
    name_some(a, "lacks the source's links that lead nowhere", &a->content.dangling);
}

static bool try_once(attempt *a, double least_age, errinfo *err) {
    const fetch_request *request = a->request;
    if (!inventory_take(a->source, request->path, &a->content, err))
        return false;
    a->first_seen = clock_steady();
    *a->result = (fetch_result){.size = a->content.size, .dangling = a->content.dangling.count};
    if (!check_links(a, err) || !await_rest(a, least_age, err))
        return false;
    if (checkpoint_exists(request->target)) {
        likeness present = LIKENESS_DIFFERENT;
        if (!compare_target(a, &present, err))
            return false;
        if (request->force && partial_is_unfinished(request->target))
            present = LIKENESS_DIFFERENT;
        a->result->was_present = present == LIKENESS_SAME;
        if (present == LIKENESS_SAME)
            return check_unchanged(a, AGE_TO_DELIVER, err) && check_format(a, request->target, err);
        if (present == LIKENESS_DIFFERENT && !request->force)
            return refuse_to_replace(a, err);
    }
    if (copy(a, err))
        return check_unchanged(a, AGE_TO_DELIVER, err) && check_content(a, err) && deliver(a, err);
    /* A file that shrank or went is a change like any other. */
    if (err->system == ESTALE || err->system == ENOENT)
        check_unchanged(a, 0, err);
    return false;
}

bool fetch(pull_source *from, const fetch_request *request, const fetch_observer *observer,
           fetch_result *result, errinfo *err) {
    opt_real deadline = {0};
    for (bool rejected_part = false;;) {
        AUTO(attempt_free) attempt a = {request, observer, result, .source = from};
        if (try_once(&a, deadline.known ? AGE_TO_DELIVER : AGE_TO_START, err)) {
            name_differences(&a);
            return true;
        }
        if (err->system == EAGAIN && !rejected_part) {
            rejected_part = true;
            continue;
        }
        if (err->system != ESTALE)
            return false;
        if (!deadline.known && request->patience > 0) {
            AUTO_FREE char *text = str_format("%s; waiting for it", err->text);
            observer->notice(text);
        }
        if (!deadline.known)
            deadline = known_real(clock_steady() + request->patience);
        if (clock_steady() >= deadline.value) {
            err->system = EBUSY;
            return false;
        }
        clock_sleep(0.5);
    }
}
