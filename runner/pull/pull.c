#include "pull/pull.h"

#include "base/str.h"
#include "checkpoint/move.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "pull/locate.h"
#include "store/store.h"

#include <math.h>
#include <string.h>

enum {
    PATIENCE_SECONDS = 30, /* with a checkpoint that is being written */
    FIRST_CONTACT_TRIES = 3,
    RECONNECT_TRIES = 10, /* in a row without a byte: about a minute */
    LONGEST_PAUSE_SECONDS = 15,
    FOLLOW_SECONDS = 2,
    FALLBACKS = 5,
};

typedef struct {
    const pull_request *request;
    const pull_observer *observer;
    pull_source source;
    locator locator;
    int failures; /* of the link, in a row */
    int64_t bytes_at_failure;
    json_t *versions; /* by run and name: the version that has been dealt with */
    json_t *targets;  /* those that this pull has delivered, and so may replace */
} puller;

static void puller_free(puller *p) {
    p->source.ops->reset(&p->source);
    locator_free(&p->locator);
    json_decref(p->versions);
    json_decref(p->targets);
}

static void tell(const puller *p, const errinfo *trouble, const char *remedy) {
    AUTO_FREE char *text = str_format("%s; %s", trouble->text, remedy);
    p->observer->fetch.notice(text);
}

/* After a failure: whether it was the link's, and has been prepared for another try. */
static bool reconnect(puller *p, errinfo *err) {
    if (!connection_was_lost(err))
        return false;
    if (p->source.bytes_received > p->bytes_at_failure)
        p->failures = 0;
    p->bytes_at_failure = p->source.bytes_received;
    bool endless = p->request->query.follows && p->source.answered;
    if (++p->failures >= (p->source.answered ? RECONNECT_TRIES : FIRST_CONTACT_TRIES) && !endless)
        return p->source.bytes_received > 0 && error_hint(err, "The same command resumes it.");
    if (p->source.answered && p->failures == 1)
        tell(p, err, "reconnecting");
    p->source.ops->reset(&p->source);
    clock_sleep(fmin(0.2 * (exp2(p->failures - 1) - 1), LONGEST_PAUSE_SECONDS));
    return true;
}

static bool find(puller *p, candidate_list *list, errinfo *err) {
    do {
        candidate_list_free(list);
        if (locator_find(&p->locator, list, err))
            return true;
    } while (reconnect(p, err));
    return false;
}

/* Other commands take a RUN where this one takes its DEST. Which runs a host has is not known,
 * so there it is one that differs from the offered run only in its number. */
static bool dest_is_a_run(const puller *p, const candidate *item) {
    const char *dest = p->request->dest;
    if (p->request->query.want == WANT_NAMED || p->request->query.run || !item->run ||
        strpbrk(dest, "/.") || checkpoint_exists(dest))
        return false;
    if (!p->source.alias)
        return store_has_run(dest);
    const char *dash = strrchr(dest, '-');
    return dash && number_parse_int(dash + 1, &(int64_t){0}) &&
           strncmp(dest, item->run, (size_t)(dash + 1 - dest)) == 0;
}

/* Only the last part of a name is used, so no name leads out of DEST. */
static char *target_of(const puller *p, const candidate *item, errinfo *err) {
    const char *dest = p->request->dest;
    const char *name = path_name(item->name);
    if (dest_is_a_run(p, item)) {
        error_usage(err, "%s would be the name of the copy, but looks like a run", dest);
        error_hint(err, "Write --run %s to pull from that run, or ./%s to keep the name.", dest,
                   dest);
        return NULL;
    }
    if (!p->request->query.follows && !str_ends_with(dest, "/") && !file_is_dir(dest))
        return path_absolute(dest, NULL);
    if (str_is_one_of(name, (const char *[]){"", ".", "..", NULL})) {
        error_usage(err, "'%s' has no name to give the copy", item->name);
        error_hint(err, "Give a DEST that does not exist yet.");
        return NULL;
    }
    AUTO_FREE char *folder = path_absolute(dest, NULL);
    return path_join(folder, name);
}

static bool find_digest(puller *p, const candidate *item, char **sha256, errinfo *err) {
    *sha256 = str_dup(item->sha256);
    while (!item->run && !item->packed &&
           !locator_find_digest(&p->locator, item->path, sha256, err))
        if (!reconnect(p, err))
            return false;
    return true;
}

static bool take(puller *p, const candidate *item, double patience, errinfo *err) {
    AUTO_FREE char *target = target_of(p, item, err);
    AUTO_FREE char *sha256 = NULL;
    if (!target || !find_digest(p, item, &sha256, err))
        return false;
    AUTO_FREE char *from = source_describe(&p->source, item->path);
    fetch_request request = {
        .path = item->path,
        .name = item->name,
        .target = target,
        .sha256 = sha256,
        .packed = item->packed,
        .force = p->request->force || json_object_get(p->targets, target),
        .finished = item->finished,
        .patience = patience,
    };
    pull_delivery delivery = {item, from, target, sha256, .transferred = -p->source.bytes_received};
    double start = clock_steady();
    while (!fetch(&p->source, &request, &p->observer->fetch, &delivery.result, err))
        if (!reconnect(p, err))
            return false;
    delivery.seconds = clock_steady() - start;
    delivery.transferred += p->source.bytes_received;
    json_object_set_new_nocheck(p->targets, target, json_true());
    p->observer->delivered(p->observer->fetch.context, &delivery);
    return true;
}

static bool is_unfit(const errinfo *err) {
    return err->system == EBUSY || err->system == EBADMSG || err->system == ENOENT;
}

/* The first that is whole. */
static bool take_first(puller *p, const candidate_list *list, errinfo *err) {
    size_t count = list->count < FALLBACKS ? list->count : FALLBACKS;
    for (size_t i = 0; i < count; i++) {
        bool is_last = i + 1 == count;
        if (take(p, &list->items[i], is_last ? PATIENCE_SECONDS : 0, err))
            return true;
        if (is_last || !is_unfit(err))
            break;
        tell(p, err, "taking the one before it");
    }
    return false;
}

static bool pull_once(puller *p, errinfo *err) {
    AUTO_CANDIDATES list = {0};
    if (!find(p, &list, err))
        return false;
    if (!list.count)
        return error_fail(err, "%s", list.empty);
    if (list.note)
        p->observer->fetch.notice(list.note);
    if (take_first(p, &list, err))
        return true;
    /* A live run may have overwritten or packed it since it was listed. */
    AUTO_CANDIDATES again = {0};
    errinfo ignored;
    if (list.items[0].run && is_unfit(err) && find(p, &again, &ignored) && again.count &&
        (!str_equal(again.items[0].version, list.items[0].version) ||
         !str_equal(again.items[0].path, list.items[0].path)))
        return take_first(p, &again, err);
    return err->system == EBUSY && error_hint(err, "Try again when it is done, or use --follow.");
}

static char *key_of(const candidate *item) {
    return str_format("%s/%s", item->run ? item->run : "", item->name);
}

static bool is_new(const puller *p, const candidate *item) {
    AUTO_FREE char *key = key_of(item);
    return !str_equal(jsonx_word(p->versions, key), item->version);
}

static void mark_done(puller *p, const candidate *item) {
    AUTO_FREE char *key = key_of(item);
    json_object_set_new_nocheck(p->versions, key, json_string_nocheck(item->version));
}

/* Oldest first. One that is not whole yet comes up again at the next search. */
static bool take_new(puller *p, const candidate_list *list, errinfo *err) {
    for (size_t i = list->count; i-- > 0;) {
        const candidate *item = &list->items[i];
        if (!is_new(p, item))
            continue;
        bool taken = take(p, item, 0, err);
        if (!taken && !is_unfit(err))
            return false;
        if (!taken && err->system == EBADMSG)
            tell(p, err, "leaving it until it changes");
        if (taken || err->system == EBADMSG)
            mark_done(p, item);
    }
    return true;
}

static bool follow(puller *p, errinfo *err) {
    for (bool first = true;; first = false) {
        AUTO_CANDIDATES list = {0};
        if (!find(p, &list, err) && (first || err->system != ENOENT))
            return false;
        p->failures = 0;
        if (first && list.run)
            locator_keep_to(&p->locator, list.run);
        if (first && list.empty && !list.ended) {
            AUTO_FREE char *text = str_format("Waiting, since %s", list.empty);
            p->observer->fetch.notice(text);
        }
        /* What was there before the newest is not new. */
        for (size_t i = 1; first && i < list.count; i++)
            mark_done(p, &list.items[i]);
        if (!take_new(p, &list, err))
            return false;
        if (list.ended)
            return json_object_size(p->targets) > 0 ||
                   (list.empty && error_fail(err, "%s", list.empty));
        clock_sleep(FOLLOW_SECONDS);
    }
}

bool pull(const settings *s, connection *host, const pull_request *request,
          const pull_observer *observer, errinfo *err) {
    AUTO(puller_free)
    puller p = {request, observer, .versions = json_object(), .targets = json_object()};
    p.source = host ? source_remote(host) : source_local();
    p.locator = locator_new(s, &p.source, request, observer->fetch.notice);
    return request->query.follows ? follow(&p, err) : pull_once(&p, err);
}
