#include "store/owner.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/retry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { CLAIM_LIMIT = 1 << 20, FILLING_SECONDS = 10, HEARTBEAT_SLACK = 5 };

char *owner_journal_path(const char *run_dir, const char *series, int64_t number) {
    return str_format("%s/%s.%" PRId64, run_dir, series, number);
}

/* Clears *sure if that cannot be told. */
static bool has_owner(const char *run_dir, int64_t number, bool *sure) {
    AUTO_FREE char *path = owner_journal_path(run_dir, "owner", number);
    bool exists = file_exists(path);
    *sure = exists || errno == ENOENT;
    return exists;
}

/* Where there are no hard links, a claim is an empty file for a moment. */
static bool is_being_filled(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && fabs(clock_now() - file_modified(&info)) < FILLING_SECONDS;
}

static proc_ref read_claim(const char *path) {
    AUTO_BUFFER text = {0};
    errinfo err;
    if (!retry_read_file(path, CLAIM_LIMIT, &text, &err))
        return err.system == ENOENT || err.system == EFBIG ? (proc_ref){0} : proc_ref_unknown();
    if (!text.length && is_being_filled(path))
        return proc_ref_unknown();
    AUTO_JSON *stored = jsonx_parse(text.data, text.length, NULL);
    return proc_ref_from_json(stored);
}

int64_t owner_latest(const char *run_dir, proc_ref *process) {
    int64_t number = 0;
    bool sure = true;
    while (has_owner(run_dir, number + 1, &sure))
        number++;
    AUTO_FREE char *path = owner_journal_path(run_dir, "owner", number);
    *process = !sure ? proc_ref_unknown() : number ? read_claim(path) : (proc_ref){0};
    return number;
}

bool owner_claim(const char *run_dir, int64_t number, errinfo *err) {
    AUTO_FREE char *path = owner_journal_path(run_dir, "owner", number);
    proc_ref self = proc_self();
    AUTO_JSON *stored = proc_ref_to_json(&self);
    AUTO_BUFFER text = {0};
    jsonx_dump_pretty(&text, stored);
    return disk_write_file(path, text.data, text.length, DISK_PRIVATE, DISK_EXCLUSIVE, err);
}

bool owner_write_off(const char *run_dir, int64_t number, errinfo *err) {
    AUTO_FREE char *path = owner_journal_path(run_dir, "written-off", number);
    return disk_touch(path, err);
}

bool owner_is_written_off(const char *run_dir, int64_t number) {
    AUTO_FREE char *path = owner_journal_path(run_dir, "written-off", number);
    return file_exists(path);
}

static char *heartbeat_path(const char *run_dir, const proc_ref *process) {
    return str_format("%s/heartbeat.%s", run_dir, path_name(process->boot));
}

/* In place, so that it works on a full disk; the text is always of one length. */
void owner_beat(const char *run_dir) {
    proc_ref self = proc_self();
    AUTO_FREE char *path = heartbeat_path(run_dir, &self);
    AUTO_FREE char *text = str_format("%020.6f\n", clock_now());
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_CREAT, DISK_PRIVATE, NULL);
    if (fd >= 0)
        disk_write_at(fd, path, text, strlen(text), 0, NULL);
}

opt_real owner_last_beat(const char *run_dir, const proc_ref *process) {
    AUTO_FREE char *path = heartbeat_path(run_dir, process);
    AUTO_BUFFER text = {0};
    if (!file_read_range(path, 0, 64, &text, NULL))
        return errno == ENOENT ? (opt_real){0} : known_real(clock_now());
    opt_real beat = {0};
    beat.known = text.length && number_parse_real(str_trim(text.data), &beat.value);
    return beat;
}

proc_life owner_probe(const char *run_dir, const proc_ref *process) {
    proc_life life = proc_probe(process);
    if (life != PROC_GONE || process->pid <= 0 || proc_shares_boot(process))
        return life;
    opt_real beat = owner_last_beat(run_dir, process);
    double longest = fmax(clock_uptime(), HEARTBEAT_SECONDS + HEARTBEAT_SLACK);
    return beat.known && clock_now() - beat.value < longest ? PROC_ELSEWHERE : PROC_GONE;
}

bool owner_read(const char *run_dir, const char *series, owner_cursor *cursor,
                journal_visitor visit, void *context) {
    if (cursor->owner == 0)
        cursor->owner = 1;
    for (;;) {
        /* Asked first: only a journal that already has a successor is known to be complete. */
        bool sure = true;
        bool complete = has_owner(run_dir, cursor->owner + 1, &sure);
        if (!sure)
            return false;
        AUTO_FREE char *path = owner_journal_path(run_dir, series, cursor->owner);
        if (!journal_read(path, &cursor->offset, visit, context))
            return false;
        if (!complete)
            return true;
        *cursor = (owner_cursor){.owner = cursor->owner + 1};
    }
}
