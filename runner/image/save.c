/* One save, from the order to the image's name. */
#include "checkpoint/names.h"
#include "helpers/observer/record.h"
#include "image/internal.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/namespaces.h"
#include "os/spawn.h"
#include "os/worker.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { INIT_PATIENCE_SECONDS = 60 };

static char *draft_path(const char *checkpoint_dir, const char *run_dir) {
    return str_format("%s/.%s.image-draft", checkpoint_dir, path_name(run_dir));
}

void image_remove_draft(const char *checkpoint_dir, const char *run_dir) {
    AUTO_FREE char *draft = draft_path(checkpoint_dir, run_dir);
    if (file_exists(draft))
        disk_remove_tree(draft, NULL);
}

static pid_t await_init(pid_t holder) {
    proc_info info;
    for (double deadline = clock_steady() + INIT_PATIENCE_SECONDS;
         clock_steady() < deadline && proc_inspect(holder, &info); clock_sleep(0.02)) {
        AUTO_PROC_LIST all = proc_list_all();
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].parent == holder && str_equal(all.items[i].name, IMAGE_INIT_NAME))
                return all.items[i].pid;
    }
    return 0;
}

static char *next_name(const char *dir) {
    AUTO_STRVEC names = {0};
    int64_t last = 0;
    file_list(dir, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        int64_t number = checkpoint_name_image_number(names.items[i]).value;
        last = number > last ? number : last;
    }
    return str_format("%s/" CHECKPOINT_IMAGE_NAME, dir, last + 1);
}

static bool publish(const saving *s, json_t *result, errinfo *err) {
    const char *log = s->order->observed_log;
    AUTO_FREE char *image = next_name(s->order->spec->checkpoint_dir);
    AUTO_FREE char *stem = str_ndup(log, strlen(log) - strlen(OBSERVER_LOG));
    /* Told before, so that no kill leaves an image that is nobody's, and after, to have it seen. */
    if (!records_note_written(stem, s->draft, image, s->log_length, err) ||
        !disk_rename(s->draft, image, err) ||
        !records_note_written(stem, image, image, s->log_length, err))
        return false;
    jsonx_set_text(result, "image", image);
    return true;
}

/* A trial takes as long as a restore, so it is spared where the like has come back before. */
static bool prove(const saving *s, json_t *result, errinfo *err) {
    AUTO_FREE char *makeup = jsonx_dup_text(s->manifest, "makeup");
    bool is_like_tried = str_equal(makeup, s->order->tried);
    if (is_like_tried && s->order->purpose == IMAGE_SAVE)
        return true;
    trial_verdict verdict = trial_restore(s->draft, s->manifest, s->size, err);
    if (verdict == TRIAL_PASSED)
        jsonx_set_text(result, "tried", makeup);
    if (verdict != TRIAL_LEFT_OUT || is_like_tried)
        return verdict != TRIAL_FAILED || error_wrap(err, "its image would not come back");
    AUTO_FREE char *mark = path_join(s->draft, CHECKPOINT_IMAGE_UNTRIED);
    AUTO_FREE char *why = str_format("%s\n", err->text);
    jsonx_set_text(result, "doubt", err->text);
    return disk_write_file(mark, why, strlen(why), DISK_PRIVATE, DISK_CACHED, err);
}

static json_t *flush_draft(void *s) {
    manifest_start_flush(((const saving *)s)->draft);
    return NULL;
}

static bool save_inside(saving *s, json_t *result, errinfo *err) {
    image_purpose purpose = s->order->purpose;
    s->turn = hold_take_turn();
    criu_work_in(s->order->node_dir);
    bool ok = purpose != IMAGE_RELEASE &&
              disk_make_dirs(s->order->spec->checkpoint_dir, DISK_SHARED_DIR, err) &&
              dump_trainer(s, err);
    /* The disk takes the image while that is tried and summed. */
    worker flushing = {0};
    if (ok && purpose != IMAGE_REHEARSE)
        worker_start(&flushing, flush_draft, s, NULL);
    ok = ok && prove(s, result, err);
    bool is_held = ok && purpose == IMAGE_SAVE_LAST;
    /* The draft goes first, as it may have filled the disk. */
    if (!ok)
        disk_remove_tree(s->draft, NULL);
    if (!is_held)
        dump_release(s->order);
    ok = ok && (purpose == IMAGE_REHEARSE ||
                (manifest_seal(s->draft, s->manifest, err) && publish(s, result, err)));
    worker_cancel(&flushing);
    image_remove_draft(s->order->spec->checkpoint_dir, s->order->run_dir);
    if (is_held && !ok)
        dump_release(s->order);
    return ok;
}

static json_t *begin_manifest(const image_order *order, int64_t *gpu_bytes) {
    json_t *manifest = json_object();
    jsonx_set_text(manifest, "run", order->run_dir);
    jsonx_set_int(manifest, "attempt", order->spec->attempt);
    jsonx_set(manifest, "argv", jsonx_texts(&order->spec->argv));
    jsonx_set(manifest, "host",
              host_describe(&order->spec->where.nodes[0], order->holder, gpu_bytes));
    return manifest;
}

/* The child inside does not die with this process or the keeper, so it lets the trainer go on. */
json_t *image_save(void *order) {
    static const int ignored[] = {SIGHUP, SIGUSR1, SIGUSR2, SIGXFSZ, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    proc_set_name("runner-image");
    saving s = {.order = order};
    AUTO_FREE char *draft = draft_path(s.order->spec->checkpoint_dir, s.order->run_dir);
    AUTO_JSON *manifest = begin_manifest(order, &s.gpu_bytes);
    s.draft = draft;
    s.manifest = manifest;
    records_read(s.order->run_dir, s.order->spec->attempt - 1, &s.seen);
    errinfo err = {.text = "it is not running"};
    pid_t init = await_init(s.order->holder);
    pid_t inside = init && namespaces_join(init, &err) ? fork() : -1;
    if (inside > 0)
        _exit(spawn_wait(inside));
    json_t *result = json_object();
    if (inside < 0 || !save_inside(&s, result, &err))
        jsonx_set_text(result, "refusal", err.text);
    observe_free(&s.seen);
    return result;
}
