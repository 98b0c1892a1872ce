/* Gathers the circumstances in which a checkpoint was written, for checkpoint_judge. */
#include "base/str.h"
#include "catalog/surveyor.h"
#include "os/clock.h"

#include <math.h>
#include <signal.h>

/* Seconds that a trainer must outlive a file's last change for the closing to have been its own
 * doing. Files open on other nodes cannot be seen, and some file systems keep whole seconds. */
#define CALM_LOCAL 0.04
#define CALM_UNSEEN 3.0

/* A dying process gives up its memory before it closes its files, and stays visible for a while. */
static bool trainer_is_whole(const attempt_report *report) {
    for (size_t n = 0; n < report->node_count; n++) {
        for (size_t r = 0; r < report->nodes[n].rank_count; r++) {
            const rank_report *rank = &report->nodes[n].ranks[r];
            proc_life life = rank->exited ? PROC_GONE : proc_probe(&rank->process);
            proc_info info;
            if (run_exit_is_success(rank->exit_code))
                continue;
            if (life == PROC_GONE ||
                (life == PROC_ALIVE &&
                 (!proc_inspect(rank->process.pid, &info) || info.resident_bytes == 0)))
                return false;
        }
    }
    return report->node_count > 0;
}

static writer_fate fate_of_ended(const surveyor *s) {
    const rank_report *last_word = attempt_verdict(s->asked->report, NULL);
    opt_int code =
        s->attempt->ended.known || !last_word ? s->attempt->exit_code : last_word->exit_code;
    bool asked = s->attempt->motive != STOP_NONE;
    if (!code.known || code.value == 128 + SIGKILL || str_equal(s->attempt->cause, "disk_full"))
        return WRITER_KILLED;
    if (code.value == 0 || asked)
        return asked ? WRITER_STOPPED : WRITER_FINISHED;
    return code.value < 128 ? WRITER_FAILED : WRITER_KILLED;
}

writer_fate survey_fate_of(const surveyor *s, const catalog_entry *entry) {
    if (!s->attempt || entry->attempt != s->attempt->number)
        return WRITER_FOREIGN;
    if (s->asked->moment == SURVEY_DURING)
        return trainer_is_whole(s->asked->report) ? WRITER_ALIVE : WRITER_DYING;
    return fate_of_ended(s);
}

bool survey_is_outlived(const surveyor *s, const catalog_entry *entry) {
    const timeline_report *last = s->asked->reports ? timeline_last(s->asked->reports) : NULL;
    return last && last->earliest > entry->shape.modified;
}

const catalog_entry *survey_follower(const surveyor *s, const catalog_entry *entry) {
    const catalog_entry *end = s->catalog->entries + s->catalog->count;
    for (const catalog_entry *next = entry + 1; next < end && next - entry <= CATALOG_SAVE_SPAN;
         next++)
        if (next->kind != KIND_NONE && str_equal(next->series, entry->series) &&
            !str_equal(next->path, entry->path))
            return next->touched > 0 || next->shape.modified >= entry->shape.modified ? next : NULL;
    return NULL;
}

static void find_predecessor(const surveyor *s, const catalog_entry *entry,
                             checkpoint_evidence *evidence) {
    for (const catalog_entry *e = entry;
         e > s->catalog->entries && entry - e < CATALOG_SAVE_SPAN;) {
        e--;
        if ((e->health == HEALTH_GOOD || e->held) && e->kind != KIND_NONE &&
            str_equal(e->series, entry->series)) {
            evidence->has_predecessor = true;
            evidence->predecessor = e->shape;
            evidence->predecessor_verified = e->verified;
            return;
        }
    }
}

/* The last save of its series that was not cut short, or NULL. */
static const catalog_entry *save_before(const surveyor *s, const catalog_entry *entry) {
    for (const catalog_entry *e = entry; e > s->catalog->entries && entry - e < CATALOG_SAVE_SPAN;)
        if ((--e)->kind != KIND_NONE && str_equal(e->series, entry->series) &&
            (e->health == HEALTH_GOOD || e->held ||
             (e->health == HEALTH_SUSPECT && e->place == PLACE_ORIGINAL)))
            return e;
    return NULL;
}

static void find_shortfall(const surveyor *s, const catalog_entry *entry,
                           checkpoint_evidence *evidence) {
    /* An image has files for each process and thread, which come and go. */
    const catalog_entry *before =
        entry->shape.is_folder && !entry->is_image ? save_before(s, entry) : NULL;
    AUTO_TREE tree = {0};
    AUTO_TREE former = {0};
    if (!before || entry->shape.members > before->shape.members ||
        !checkpoint_tree_read(entry->path, &tree, NULL))
        return;
    AUTO_FREE char *location = catalog_location(s->catalog, before);
    bool is_same_name = str_equal(before->path, entry->path);
    evidence->may_differ = is_same_name || before->attempt != entry->attempt;
    if (entry->shape.members < before->shape.members)
        evidence->lacks = checkpoint_tree_read(location, &former, NULL)
                              ? checkpoint_lacks(&tree, &former)
                              : LACKS_NOTHING;
    else if (is_same_name && entry->attempt > 0 &&
             checkpoint_is_half_rewritten(entry->path, &tree,
                                          before->began.time.value - FILE_TIME_LAG,
                                          before->shape.modified))
        evidence->lacks = LACKS_PART;
}

static bool is_calm(const surveyor *s, const catalog_entry *entry, bool unchanged) {
    bool sees_all = s->attempt->where.node_count <= 1 && fmod(entry->shape.modified, 1) != 0;
    double wanted = sees_all ? CALM_LOCAL : CALM_UNSEEN;
    /* A file server's clock may differ, so the time since the last survey counts too. */
    double age = clock_now() - entry->shape.modified;
    return age >= wanted || (unchanged && clock_now() - s->asked->surveyed >= wanted);
}

/* Without the observer, a later write from another node would have gone unnoticed. */
static bool was_renamed(const surveyor *s, const catalog_entry *entry) {
    return json_is_true(survey_due(s, entry)) ||
           (entry->touched == 0 && s->asked->moment == SURVEY_AT_END &&
            s->attempt->where.node_count <= 1 && s->asked->renamed &&
            strvec_contains(s->asked->renamed, entry->name));
}

static checkpoint_evidence gather(surveyor *s, const catalog_entry *entry, bool unchanged) {
    /* Every file is open for a moment while it is empty, so having seen that says nothing. */
    bool was_open =
        entry->open && (unchanged || jsonx_get_int(survey_before(s, entry), "size").value > 0);
    bool running = s->asked->moment == SURVEY_DURING;
    checkpoint_evidence e = {.shape = entry->shape,
                             .followed = survey_follower(s, entry) != NULL,
                             .renamed = was_renamed(s, entry),
                             .watched = entry->shape.modified >= s->asked->watched_since,
                             .outlived = survey_is_outlived(s, entry)};
    find_predecessor(s, entry, &e);
    find_shortfall(s, entry, &e);
    /* In this order: a trainer found whole afterwards was whole when the file was found closed. */
    e.calm = running && is_calm(s, entry, unchanged);
    double lived_until = running                   ? clock_now()
                         : e.watched && s->attempt ? s->attempt->ended.value
                                                   : 0;
    e.rested = lived_until - entry->shape.modified >= CHECKPOINT_REST_SECONDS;
    e.open = running ? survey_is_open(s, entry->path) : was_open;
    e.writer = survey_fate_of(s, entry);
    if (e.writer == WRITER_DYING)
        e.open |= was_open;
    e.check = running && e.open ? (checkpoint_check){.verdict = VERDICT_UNKNOWN}
                                : checkpoint_verify_path(entry->path, s->asked->deadline);
    if (running && !checkpoint_is_unchanged(entry->path, entry->shape.stamp))
        e.open = true;
    return e;
}

static void judge(surveyor *s, catalog_entry *entry) {
    const json_t *before = survey_before(s, entry);
    bool unchanged = before && jsonx_get_int(before, "stamp").value == entry->shape.stamp;
    if (entry->held && unchanged)
        return;
    checkpoint_evidence evidence = gather(s, entry, unchanged);
    checkpoint_judgement verdict = checkpoint_judge(&evidence);
    entry->health = verdict.health;
    entry->held = false;
    str_replace(&entry->reason, verdict.reason);
    str_replace(&entry->format, evidence.check.format);
    entry->verified = evidence.check.verdict == VERDICT_COMPLETE;
    entry->open = evidence.open;
    if (verdict.health == HEALTH_WRITING) {
        s->restless |= !evidence.calm && !evidence.open;
        s->growing ^= entry->shape.stamp;
    }
}

void survey_judge(surveyor *s) {
    for (size_t i = 0; json_object_size(s->due) && i < s->catalog->count; i++) {
        catalog_entry *entry = &s->catalog->entries[i];
        if (entry->kind != KIND_NONE && entry->place == PLACE_ORIGINAL && survey_due(s, entry))
            judge(s, entry);
    }
}
