/* Keeps the trainer's reports, and gives each checkpoint the scores that are about it. */
#include "base/str.h"
#include "catalog/scope.h"
#include "duties/checkpoints/ckpt.h"
#include "duties/checkpoints/reviews.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/hang.h"
#include "os/path.h"
#include "os/writers.h"
#include "scores/sources.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* Seconds of rest for each score that is open, so that many of them cost little. */
#define REST_PER_LINK 0.005
enum { NEAR_BYTES = 16 << 10 };
/* How many saves an attempt is young for: the first count, or the second if they fit the third. */
enum { YOUNG_SAVES = 16, YOUNG_SMALL_SAVES = 1000, YOUNG_BYTES = 1 << 30 };

void ckpt_forget_series(ckpt_duty *d) {
    json_object_clear(d->series_index);
    mem_release(&d->series);
    d->series_count = 0;
}

static int64_t count_saves(const ckpt_duty *d) {
    int64_t saves = 0;
    for (size_t i = 0; i < d->series_count; i++)
        saves = d->series[i].all.count > saves ? d->series[i].all.count : saves;
    return saves;
}

static void reopen_links(ckpt_duty *d, bool scored_too) {
    int64_t attempt = supervisor_reading_of(d->sup).attempt;
    for (size_t i = 0; i < d->catalog.count; i++) {
        catalog_entry *entry = &d->catalog.entries[i];
        if (entry->attempt == attempt && entry->memo.ordinal.known && entry->link == LINK_TOLD &&
            (scored_too || !entry->scores.score.known))
            entry->link = LINK_OPEN;
    }
    d->has_open_links = true;
}

static bool runs_a_pipeline(const ckpt_duty *d) {
    const attempt_report *report = supervisor_report(d->sup);
    if (!report->node_count || !report->nodes[0].rank_count)
        return false;
    const proc_ref *rank = &report->nodes[0].ranks[0].process;
    return proc_probe(rank) == PROC_ALIVE && proc_is_shell(rank->pid) &&
           writers_child_pipes_output(rank->pid);
}

static void add_report(ckpt_duty *d, timeline_report report, opt_real written) {
    supervisor_reading reading = supervisor_reading_of(d->sup);
    if (reading.attempt != d->reports_attempt) {
        timeline_restart(&d->reports);
        timeline_restart(&d->logged);
        d->reports_attempt = reading.attempt;
        d->saw_finite_loss = false;
        d->began_with_pipe = runs_a_pipeline(d);
    }
    bool is_dated = written.known && written.value >= d->opened && written.value <= clock_now();
    report.earliest = is_dated ? written.value : reading.read_until;
    report.latest = is_dated ? written.value : clock_now();
    bool was_late = d->reports.validates_late;
    if (!d->reports.validations)
        d->saves_before_validation = count_saves(d);
    timeline_add(&d->reports, report);
    if (report.stream < SCORE_FILE_STREAM) {
        d->logged.validates = d->reports.validates;
        d->metric_is_logged |= report.scores.score.known;
        timeline_add(&d->logged, report);
    }
    if (d->reports.validates_late && !was_late)
        reopen_links(d, false);
    if (d->reports.piled == 2 && !d->reports.piles_recur)
        reopen_links(d, true);
    d->run_start = d->run_start.trains ? d->run_start : d->reports.first;
    opt_real loss = report.scores.loss;
    bool is_finite = isfinite(loss.value);
    d->saw_finite_loss |= loss.known && is_finite;
    d->may_need_maintenance |= loss.known && !is_finite && !d->loss_is_nan;
    d->loss_is_nan = loss.known ? !is_finite : d->loss_is_nan;
}

static void change_metric(ckpt_duty *d, const score_point *point) {
    STR_COPY(d->metric, point->metric);
    reopen_links(d, true);
    if (point->same_metric)
        return;
    timeline_forget_scores(&d->reports);
    timeline_forget_scores(&d->logged);
    d->metric_is_logged = false;
    /* With no metric left, the losses so far have proved unfit to rank saves too. */
    for (size_t i = 0; !*d->metric && i < d->reports.count; i++)
        d->reports.reports[i].scores.loss = (opt_real){0};
    d->reports.validates = false;
}

void ckpt_take_point(ckpt_duty *d, const score_point *point) {
    if (!str_equal(point->metric, d->metric))
        change_metric(d, point);
    for (size_t i = 0; i < point->value_count; i++) {
        const score_value *value = &point->values[i];
        d->reports.validates |= value->validation && point->metric_value.known;
        d->has_rival_metric |= value->validation && !str_equal(value->name, d->metric);
    }
    /* A file's other numbers come late, and may count something else. */
    if (point->stream >= SCORE_FILE_STREAM && !point->loss.known && !point->metric_value.known)
        return;
    /* Which of these came before a save that has begun by now cannot be told. */
    bool is_undated = point->held_back && !point->written.known;
    if (is_undated && d->reports.count)
        d->reports.reports[d->reports.count - 1].before_gap = true;
    add_report(
        d,
        (timeline_report){.stream = point->stream,
                          .offset = known_int(point->offset),
                          .names_place = point->names_place,
                          .scores = {point->epoch, point->step, point->loss, point->metric_value}},
        is_undated ? known_real(clock_now()) : point->written);
}

void ckpt_take_bar(ckpt_duty *d) {
    const score_progress *now = supervisor_progress(d->sup);
    const timeline_report *last = timeline_last(&d->reports);
    opt_real score = str_equal(d->metric, "loss") ? now->last_loss : (opt_real){0};
    if (now->in_bar && !opt_real_equal(now->last_loss, d->shown_loss) && now->last_loss.known &&
        !(last && opt_real_equal(now->last_loss, last->scores.loss)))
        add_report(d,
                   (timeline_report){.unfinished = true,
                                     .scores = {now->epoch, now->step, now->last_loss, score}},
                   (opt_real){0});
    d->shown_loss = now->last_loss;
}

static ckpt_series *series_of(ckpt_duty *d, const catalog_entry *entry) {
    AUTO_FREE char *key = str_format("%lld %s", (long long)entry->attempt, entry->series);
    if (!json_object_get(d->series_index, key)) {
        json_object_set_new_nocheck(d->series_index, key,
                                    json_integer((json_int_t)d->series_count));
        (void)ARRAY_ADD(d->series, d->series_count);
    }
    return &d->series[json_integer_value(json_object_get(d->series_index, key))];
}

/* Whether output that C's stdout held back at the save has yet to be read. */
static bool awaits_held_output(const ckpt_duty *d, const catalog_entry *entry) {
    return entry->log_tail && entry->began.stream < d->logs.count &&
           (supervisor_reading_of(d->sup).offset < entry->began.offset.value ||
            file_size(d->logs.items[entry->began.stream]) < entry->began.offset.value);
}

/* Other output, such as stderr's, may have pushed that down the log; or a kill has lost it. */
static bool has_lost_its_place(const ckpt_duty *d, const catalog_entry *entry) {
    return entry->log_tail && entry->began.stream < d->logs.count &&
           !observe_log_ends_with(d->logs.items[entry->began.stream], entry->began.offset.value,
                                  entry->log_tail);
}

static save_facts facts_of(const ckpt_duty *d, const catalog_entry *entry) {
    static const checkpoint_numbers none = {0};
    const checkpoint_numbers *name = entry->rewritten && !entry->numbered ? &none : &entry->numbers;
    bool is_labelled = name->epoch.known || name->step.known;
    save_facts facts = {entry->began,
                        name->epoch.known ? name->epoch : entry->epoch,
                        name->step.known ? name->step : entry->step,
                        .ordinal = entry->memo.ordinal.value,
                        .is_numbered = entry->numbered,
                        .is_rewrite = entry->rewritten,
                        .ended = entry->shape.modified};
    if (entry->shape.is_folder)
        facts.folder = name->number;
    if (!is_labelled && !facts.epoch.known && !facts.step.known)
        facts.number = name->number;
    /* What an earlier supervisor's trainer printed was all read just now. */
    if (facts.began.time.value < d->opened)
        facts.began.time = (opt_real){0};
    return facts;
}

/* Whether the trainer has read that file, as it was after `since`, between its last training and
 * this save. What it read may then be all that it saved. */
static bool was_loaded_for(const ckpt_duty *d, const catalog_entry *entry, const save_facts *facts,
                           const char *real, double since) {
    const timeline *line = &d->reports;
    size_t trained = (size_t)timeline_place(line, &facts->began).value;
    while (trained > 0 && !line->reports[trained - 1].trains)
        trained--;
    const observed_read *read = observe_find_read(&d->seen, entry->attempt, real);
    if (!trained || !read || !line->reports[trained - 1].offset.known)
        return false;
    /* It may have read the new file since. */
    const observed_moment *when = read->last.time <= entry->touched ? &read->last : &read->first;
    const timeline_report *report = &line->reports[trained - 1];
    bool is_later = report->stream < SCORE_FILE_STREAM ? when->log_length >= report->offset.value
                                                       : when->time >= report->earliest;
    return is_later && when->time > since && when->time <= entry->touched;
}

/* The checkpoint that it has loaded and saved again, such as the best weights; or NULL. */
static const catalog_entry *loaded_before(const ckpt_duty *d, const catalog_entry *entry,
                                          const save_facts *facts, const catalog_scope *scope) {
    const catalog *c = &d->catalog;
    const catalog_entry *namer = NULL;
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *source = &c->entries[i - 1];
        namer = namer || !source->names_best ? namer : source;
        bool is_best = source->is_called_best || (namer && catalog_names_as_best(namer, source));
        if (source->began.time.value >= entry->began.time.value ||
            source->began.offset.value >= entry->began.offset.value ||
            !(str_equal(source->path, entry->path) ||
              (is_best && !entry->is_called_best && entry->is_export)))
            continue;
        AUTO_FREE char *real = scope_real(scope, source->path);
        if (was_loaded_for(d, entry, facts, real, source->touched))
            return source;
    }
    return NULL;
}

/* False unless it is an earlier save that was loaded and saved again. If that was in the same
 * place, the earlier one may have gone before the catalogue had it. */
static bool link_of_resaved(const ckpt_duty *d, const catalog_entry *entry, const save_facts *facts,
                            bool over, score_link *link) {
    if (entry->numbered || entry->touched == 0)
        return false;
    AUTO_SCOPE scope = scope_of(supervisor_resolved(d->sup), d->catalog.run_id);
    AUTO_FREE char *real = scope_real(&scope, entry->path);
    const catalog_entry *source = loaded_before(d, entry, facts, &scope);
    const observed_file *file = observe_find(&d->seen, real);
    observed_moment before = file && file->began.time == entry->began.time.value
                                 ? file->began_before
                                 : (observed_moment){0};
    if (before.attempt == entry->attempt && before.log_length < entry->began.offset.value &&
        !(source && source->began.time.value >= before.time) &&
        was_loaded_for(d, entry, facts, real, before.time)) {
        save_facts earlier = {.began = {{facts->began.time.known, before.time},
                                        before.rank,
                                        known_int(before.log_length)}};
        *link = score_link_find(&d->reports, &(save_series){0}, &earlier, over);
        return true;
    }
    if (source)
        *link = (score_link){source->link, source->scores};
    return source != NULL;
}

/* The entry that a file which the attempt wrote and then read is part of; or NULL. */
static const catalog_entry *save_read_by(const ckpt_duty *d, const observed_read *read) {
    const observed_file *file = observe_find(&d->seen, read->path);
    for (size_t i = file ? d->catalog.count : 0; i > 0; i--) {
        const catalog_entry *entry = &d->catalog.entries[i - 1];
        if (entry->attempt == read->first.attempt && entry->numbered &&
            entry->touched >= file->touched.time && strstr(read->path, path_name(entry->name)))
            return entry;
    }
    return NULL;
}

const catalog_entry *ckpt_first_awaiting_score(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    if (d->phase != PHASE_RUN || ckpt_space_is_short(d))
        return NULL;
    if (settings_is_given(supervisor_resolved(d->sup), "score.metric")) {
        if (!supervisor_progress(d->sup)->latest.known)
            return c->entries;
    } else if (catalog_best_basis(c) == BEST_BY_TRAINER) {
        return NULL;
    }
    const catalog_entry *first = NULL;
    AUTO_JSON *readers = json_object();
    for (size_t i = d->seen.read_count; i > 0; i--) {
        const observed_read *read = &d->seen.reads[i - 1];
        const catalog_entry *entry =
            read->first.attempt == d->seen.attempt ? save_read_by(d, read) : NULL;
        AUTO_FREE char *pid = entry ? str_format("%lld", (long long)read->last.pid) : NULL;
        if (!entry || json_object_get(readers, pid))
            continue;
        jsonx_set(readers, pid, json_true());
        if ((d->reports.validates && entry->scores.score.known) || (first && first < entry))
            continue;
        if (proc_inspect((pid_t)read->last.pid, &(proc_info){0}))
            first = entry;
    }
    /* One that has just ended has printed its score. */
    if (json_object_size(readers))
        supervisor_read_output(d->sup);
    return first;
}

/* Validations that began late and then keep pace with the saves may be about earlier ones. */
static bool may_be_catching_up(const ckpt_duty *d) {
    const timeline *line = &d->reports;
    int64_t before = d->saves_before_validation;
    return before >= SAVES_AWAITED && line->validations && !line->validates_late &&
           count_saves(d) - before <= line->validations;
}

bool ckpt_holds_pruned(const ckpt_duty *d) {
    const catalog *c = &d->catalog;
    const catalog_entry *latest = catalog_latest(c);
    if (d->phase != PHASE_RUN || !latest ||
        settings_is_given(supervisor_resolved(d->sup), "score.metric") ||
        catalog_best_basis(c) == BEST_BY_TRAINER)
        return false;
    int64_t saves = count_saves(d), bytes = 0;
    for (const catalog_entry *part = NULL; (part = catalog_next_part(c, latest, part));)
        bytes += part->shape.size;
    bool is_small = saves <= YOUNG_SMALL_SAVES && (!saves || bytes <= YOUNG_BYTES / saves);
    if (d->reports.validates && !may_be_catching_up(d))
        return is_small && d->has_rival_metric;
    return is_small || saves <= YOUNG_SAVES;
}

/* The parts of a save share its scores. The first shows where among them it began, and exactly so
 * only if it is of the rank that prints them. */
static const catalog_entry *leading_part(const ckpt_duty *d, const catalog_entry *entry) {
    const timeline_report *last = timeline_last(&d->reports);
    size_t rank = last && last->stream < SCORE_FILE_STREAM ? last->stream : 0;
    if (!last ||
        (entry->save == entry->serial && catalog_is_listed(entry) && entry->began.stream == rank))
        return entry;
    for (const catalog_entry *part = NULL; (part = catalog_next_part(&d->catalog, entry, part));)
        if (catalog_is_listed(part) && part->memo.ordinal.known && part->began.stream == rank)
            return part;
    return entry;
}

/* 0 if that is not known. */
static pid_t writer_of(const ckpt_duty *d, const catalog_entry *entry) {
    for (size_t i = d->seen.file_count; entry->touched > 0 && i > 0; i--)
        if (d->seen.files[i - 1].touched.time >= entry->touched &&
            strstr(d->seen.files[i - 1].path, path_name(entry->name)))
            return (pid_t)d->seen.files[i - 1].touched.pid;
    return 0;
}

/* Its writer may have ended by now. */
static bool prints_into_pipe(const ckpt_duty *d, const catalog_entry *entry) {
    const char *command = settings_text(supervisor_resolved(d->sup), "trainer.command");
    return d->began_with_pipe || (command && strstr(command, " | ")) ||
           writers_has_pipe(writer_of(d, entry), STDOUT_FILENO);
}

/* Only output since the save, which cannot have overtaken other output, shows that no scores are
 * being held back. */
static bool prints_no_scores(ckpt_duty *d, const catalog_entry *entry, const timeline *line) {
    if (line->count || supervisor_reading_of(d->sup).offset <= entry->began.offset.value)
        return false;
    pid_t writer = writer_of(d, entry);
    d->output_is_piped |=
        writers_has_pipe(writer, STDOUT_FILENO) && !writers_has_pipe(writer, STDERR_FILENO);
    return !d->output_is_piped;
}

static bool leaves_losses_to_file(const ckpt_duty *d) {
    return d->metric_is_logged && d->reports.first.trains && !d->logged.first.trains;
}

/* For a trainer that prints its scores and leaves its losses to a file. The file's reports arrive
 * out of turn, so the log alone tells the score, unless they show that training went on after it.
 */
static score_link link_beside_file(const ckpt_duty *d, const save_series *series,
                                   const save_facts *facts, bool over) {
    score_link link = score_link_find(&d->logged, series, facts, over);
    int64_t place = timeline_place(&d->logged, &facts->began).value;
    const timeline_report *said = place ? &d->logged.reports[place - 1] : NULL;
    const timeline_report *trained = NULL;
    int since = 0;
    for (size_t i = 0; facts->began.time.known && i < d->reports.count; i++) {
        const timeline_report *each = &d->reports.reports[i];
        if (each->trains && each->earliest <= facts->began.time.value) {
            trained = each;
            since += said && each->earliest > said->latest;
        }
    }
    /* One loss may be the epoch's summary. */
    if (since > 1 && !facts->epoch.known && opt_real_equal(link.scores.score, said->scores.score))
        link.scores.score = (opt_real){0};
    if (trained) {
        link.scores.loss = trained->scores.loss;
        link.scores.step = link.scores.step.known ? link.scores.step : trained->scores.step;
    }
    return link;
}

static score_link link_among(ckpt_duty *d, const timeline *line, const catalog_entry *entry,
                             bool over) {
    const ckpt_series *series = series_of(d, entry);
    save_facts facts = facts_of(d, entry);
    if (!over && awaits_held_output(d, entry) && !ckpt_space_is_short(d))
        return (score_link){.state = LINK_OPEN};
    if (has_lost_its_place(d, entry))
        facts.began = (timeline_moment){0};
    score_link link;
    if (line->count && link_of_resaved(d, entry, &facts, over, &link))
        return link;
    bool waits_no_more = series->all.count - facts.ordinal >= SAVES_AWAITED &&
                         (prints_no_scores(d, entry, line) || ckpt_space_is_short(d));
    if (line->count && leaves_losses_to_file(d))
        return link_beside_file(d, &series->logged, &facts, over || waits_no_more);
    return score_link_find(line, &series->all, &facts, over || waits_no_more);
}

static score_link link_of(ckpt_duty *d, const reviews *found, const catalog_entry *entry,
                          bool over) {
    static const timeline silence = {0};
    if (entry->attempt != d->reports_attempt)
        return link_among(d, &silence, entry, over);
    score_link plain = link_among(d, &d->reports, entry, over);
    if (!found->count || reviews_precede(found, entry))
        return plain;
    score_link link = link_among(d, &found->rest, entry, over);
    if (link.scores.score.known)
        return link;
    /* The score beside it may have been its own after all. */
    if (plain.scores.score.known && link.state == LINK_TOLD)
        link.state = LINK_UNTOLD;
    return reviews_link(found, entry, link, over);
}

/* Reopens the links that they bear on. */
static reviews take_reviews(ckpt_duty *d) {
    if (d->seen.attempt != d->reports_attempt || leaves_losses_to_file(d))
        return (reviews){0};
    AUTO_SCOPE scope = scope_of(supervisor_resolved(d->sup), d->catalog.run_id);
    reviews found = reviews_find(&d->catalog, &scope, &d->seen, &d->reports, d->opened);
    for (size_t i = 0; found.count && i < d->catalog.count; i++) {
        catalog_entry *entry = &d->catalog.entries[i];
        if (entry->attempt != d->reports_attempt || entry->link != LINK_TOLD ||
            entry->scores.score.known || !entry->memo.ordinal.known ||
            reviews_precede(&found, entry))
            continue;
        score_link link = reviews_link(&found, entry, (score_link){.state = LINK_TOLD}, false);
        entry->link = link.state != LINK_TOLD || link.scores.score.known ? LINK_OPEN : LINK_TOLD;
    }
    return found;
}

static bool same_scores(const checkpoint_scores *a, const checkpoint_scores *b) {
    return opt_real_equal(a->epoch, b->epoch) && a->step.known == b->step.known &&
           a->step.value == b->step.value && opt_real_equal(a->loss, b->loss) &&
           opt_real_equal(a->score, b->score);
}

/* "New best F1, saved to out/epoch_3.pt", near where the log stood at that save. */
static bool is_called_best_in_log(const ckpt_duty *d, const catalog_entry *entry) {
    int64_t from =
        entry->began.offset.value > NEAR_BYTES ? entry->began.offset.value - NEAR_BYTES : 0;
    const char *name = entry->numbered && !strpbrk(path_name(entry->name), "0123456789")
                           ? entry->name
                           : path_name(entry->name);
    AUTO_BUFFER text = {0};
    AUTO_STRVEC lines = {0};
    if (entry->attempt != d->seen.attempt || entry->began.stream >= d->logs.count ||
        !settings_integer(supervisor_resolved(d->sup), "checkpoint.keep").known)
        return false;
    file_read_range(d->logs.items[entry->began.stream], from, 2 * (size_t)NEAR_BYTES, &text, NULL);
    strvec_split(&lines, buffer_text(&text), "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *named = strstr(lines.items[i], name),
                   *best = strcasestr(lines.items[i], "best");
        if (named && best && best < named && !char_is_digit(named[strlen(name)]))
            return true;
    }
    return false;
}

static bool apply_link(ckpt_duty *d, catalog_entry *entry, score_link link) {
    const char *metric = link.scores.score.known ? d->metric : NULL;
    if (link.state == entry->link && same_scores(&link.scores, &entry->scores) &&
        str_equal(metric, entry->metric))
        return false;
    entry->link = link.state;
    entry->praised = link.state == LINK_TOLD && is_called_best_in_log(d, entry);
    entry->scores = link.scores;
    str_replace(&entry->metric, metric);
    entry->maximise = supervisor_progress(d->sup)->maximise;
    entry->metric_given = settings_is_given(supervisor_resolved(d->sup), "score.metric");
    ckpt_record_entry(d, entry);
    return true;
}

static bool awaits_link(const catalog_entry *entry) {
    return entry->link == LINK_OPEN && entry->kind != KIND_NONE && entry->health != HEALTH_WRITING;
}

static void reopen_series(ckpt_duty *d, const catalog_entry *newest) {
    for (catalog_entry *entry = d->catalog.entries; entry < newest; entry++)
        if (entry->attempt == newest->attempt && entry->memo.ordinal.known &&
            str_equal(entry->series, newest->series))
            entry->link = LINK_OPEN;
}

static void enter_new_saves(ckpt_duty *d) {
    static const timeline silence = {0};
    for (size_t i = 0; i < d->catalog.count; i++) {
        catalog_entry *entry = &d->catalog.entries[i];
        if (!awaits_link(entry) || entry->memo.ordinal.known)
            continue;
        save_facts facts = facts_of(d, entry);
        ckpt_series *series = series_of(d, entry);
        bool is_heard = entry->attempt == d->reports_attempt;
        facts.is_piped = series->all.count < SERIES_SAMPLES && prints_into_pipe(d, entry);
        bool changed = save_series_add(&series->all, is_heard ? &d->reports : &silence, &facts);
        changed |= save_series_add(&series->logged, is_heard ? &d->logged : &silence, &facts) &&
                   leaves_losses_to_file(d);
        if (changed)
            reopen_series(d, entry);
        entry->memo.ordinal = known_int(facts.ordinal);
    }
}

void ckpt_link_scores(ckpt_duty *d, bool over) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    bool has_news = d->has_new_saves || d->reports.added != d->linked_report;
    if (!d->has_open_links || !last || supervisor_reading_of(d->sup).behind ||
        (!over && (!has_news || clock_steady() < d->links_allowed)) || !hang_servers_answer())
        return;
    enter_new_saves(d);
    AUTO_REVIEWS found = take_reviews(d);
    size_t open = 0;
    bool changed = false;
    for (size_t i = 0; i < d->catalog.count; i++) {
        catalog_entry *entry = &d->catalog.entries[i];
        if (!awaits_link(entry))
            continue;
        bool is_past = entry->attempt != last->number || last->decided;
        if (is_past && entry->attempt != d->reports_attempt)
            changed |= apply_link(d, entry, (score_link){LINK_UNTOLD, entry->scores});
        else
            changed |=
                apply_link(d, entry, link_of(d, &found, leading_part(d, entry), over || is_past));
        open += entry->link == LINK_OPEN;
    }
    d->has_open_links = open > 0;
    d->has_new_saves = false;
    d->linked_report = d->reports.added;
    d->links_allowed = clock_steady() + (double)open * REST_PER_LINK +
                       (double)d->catalog.count * REST_PER_LINK / 20;
    if (changed)
        ckpt_record_latest(d);
}
