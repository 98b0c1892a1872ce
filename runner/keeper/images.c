/* How a keeper carries out the orders to save, under checkpoint.method = process. */
#include "base/str.h"
#include "image/image.h"
#include "keeper/keeper.h"
#include "run/run.h"

static image_purpose purpose_of(const char *order) {
    return str_ends_with(order, ORDER_LAST)        ? IMAGE_SAVE_LAST
           : str_ends_with(order, ORDER_REHEARSAL) ? IMAGE_REHEARSE
                                                   : IMAGE_SAVE;
}

static void answer(keeper *k, bool is_saved, const char *text, const char *doubt) {
    json_t *record = journal_record("signalled");
    jsonx_set_text(record, "order", k->images.order);
    jsonx_set_int(record, "reached", is_saved);
    jsonx_set_text(record, "text", text);
    jsonx_set_text(record, "doubt", doubt);
    keeper_record(k, record, false, NULL);
}

static void start(keeper *k, image_purpose purpose) {
    AUTO_FREE char *log = keeper_log_path(k, 0);
    AUTO_FREE char *observed_log = keeper_observed_path(k, log);
    image_order order = {purpose,        &k->spec,     k->options.run_dir,
                         k->dir,         observed_log, k->report.ranks[0].process.pid,
                         k->images.tried};
    errinfo err;
    k->images.is_releasing = purpose == IMAGE_RELEASE;
    if (worker_start(&k->images.saver, image_save, &order, &err))
        keeper_add_helper(k, k->images.saver.pid);
    else
        answer(k, false, err.text, NULL);
}

static bool is_paused(const keeper *k) {
    AUTO_RUN r = {0};
    return run_open_dir(&r, k->options.run_dir, NULL) && r.state.pause.progress != PAUSE_NONE;
}

void keeper_make_image(keeper *k, const char *order) {
    if (worker_is_busy(&k->images.saver) || is_paused(k))
        return;
    STR_COPY(k->images.order, order);
    if (k->stopping || !k->report.rank_count || k->report.ranks[0].exited)
        answer(k, false, "it is ending", NULL);
    else
        start(k, purpose_of(order));
}

bool keeper_collect_image(keeper *k) {
    AUTO_JSON *result = NULL;
    if (!worker_collect(&k->images.saver, &result))
        return false;
    if (!result && !k->images.is_releasing) {
        start(k, IMAGE_RELEASE);
        return false;
    }
    AUTO_FREE char *refusal =
        k->images.is_releasing ? str_dup("the save was killed") : jsonx_dup_text(result, "refusal");
    AUTO_FREE char *tried = jsonx_dup_text(result, "tried");
    if (tried)
        str_replace(&k->images.tried, tried);
    keeper_copy_observed(k);
    AUTO_FREE char *image = jsonx_dup_text(result, "image");
    AUTO_FREE char *doubt = refusal ? NULL : jsonx_dup_text(result, "doubt");
    answer(k, !refusal, refusal ? refusal : image, doubt);
    return !refusal && purpose_of(k->images.order) == IMAGE_SAVE_LAST;
}

void keeper_finish_images(keeper *k) {
    worker_cancel(&k->images.saver);
    mem_release(&k->images.tried);
    if (k->spec.saves_process)
        image_remove_draft(k->spec.checkpoint_dir, k->options.run_dir);
}
