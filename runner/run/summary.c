#include "run/summary.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "run/labels.h"
#include "store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* The file is HEADER, a "name value" line for each known field, and FOOTER. It is not JSON because
 * `status --all` reads thousands in little more time than it takes to open them. */
static const char header[] = "runner-summary 1\n";
static const char footer[] = "end\n";

typedef enum { FIELD_TEXT, FIELD_INT, FIELD_REAL, FIELD_STATUS } field_type;

typedef struct {
    const char *name;
    field_type type;
    size_t offset;
} field;

#define FIELD(member, type)                                                                        \
    { #member, FIELD_##type, offsetof(run_summary, member) }

static const field fields[] = {
    FIELD(id, TEXT),
    FIELD(name, TEXT),
    FIELD(sweep, TEXT),
    FIELD(kind, TEXT),
    FIELD(leader, TEXT),
    FIELD(status, STATUS),
    FIELD(reason, TEXT),
    FIELD(failure, TEXT),
    FIELD(exit_code, INT),
    FIELD(host, TEXT),
    FIELD(pid, INT),
    FIELD(job_id, TEXT),
    FIELD(attempt, INT),
    FIELD(gpus, TEXT),
    FIELD(nodes, TEXT),
    FIELD(batch_size, INT),
    FIELD(epoch, REAL),
    FIELD(total_epochs, INT),
    FIELD(step, INT),
    FIELD(total_steps, INT),
    FIELD(fraction, REAL),
    FIELD(loss, REAL),
    FIELD(curve, TEXT),
    FIELD(headline, TEXT),
    FIELD(headline_value, REAL),
    FIELD(metric, TEXT),
    FIELD(maximise, INT),
    FIELD(best, REAL),
    FIELD(best_checkpoint, TEXT),
    FIELD(checkpoint, TEXT),
    FIELD(checkpoint_written, REAL),
    FIELD(steps_per_second, REAL),
    FIELD(eta, REAL),
    FIELD(joules, REAL),
    FIELD(peak_gpu_bytes, INT),
    FIELD(created, REAL),
    FIELD(started, REAL),
    FIELD(ended, REAL),
    FIELD(idle, REAL),
    FIELD(idle_since, REAL),
    FIELD(updated, REAL),
    FIELD(code, TEXT),
    FIELD(workdir, TEXT),
    FIELD(supervisor, TEXT),
};

void summary_free(run_summary *s) {
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].type == FIELD_TEXT)
            mem_release((char *)s + fields[i].offset);
    *s = (run_summary){0};
}

opt_real summary_seconds(const run_summary *s) {
    opt_real end = s->idle_since.known               ? s->idle_since
                   : run_status_has_ended(s->status) ? s->ended
                                                     : known_real(clock_now());
    return (opt_real){s->started.known && end.known, end.value - s->started.value - s->idle.value};
}

static void format_text(const char *name, const char *text, buffer *out) {
    buffer_addf(out, "%s ", name);
    for (; *text; text++) {
        if (*text == '\n' || *text == '\\')
            buffer_add_text(out, *text == '\n' ? "\\n" : "\\\\");
        else
            buffer_add_char(out, *text);
    }
    buffer_add_char(out, '\n');
}

static void format_field(const field *f, const void *value, buffer *out) {
    const opt_int *whole = value;
    const opt_real *real = value;
    if (f->type == FIELD_STATUS)
        format_text(f->name, run_status_name(*(const run_status *)value), out);
    else if (f->type == FIELD_TEXT && *(char *const *)value)
        format_text(f->name, *(char *const *)value, out);
    else if (f->type == FIELD_INT && whole->known)
        buffer_addf(out, "%s %" PRId64 "\n", f->name, whole->value);
    else if (f->type == FIELD_REAL && real->known)
        buffer_addf(out, "%s %.17g\n", f->name, real->value);
}

void summary_format(const run_summary *s, buffer *out) {
    buffer_add_text(out, header);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        format_field(&fields[i], (const char *)s + fields[i].offset, out);
    buffer_add_text(out, footer);
}

static char *unescaped(const char *text) {
    char *copy = str_dup(text);
    char *to = strchr(copy, '\\');
    for (const char *from = to; from && (*to = *from); from++, to++)
        if (*from == '\\' && from[1] && *++from == 'n')
            *to = '\n';
    return copy;
}

static void parse_field(const field *f, const char *text, void *value) {
    switch (f->type) {
    case FIELD_TEXT:
        mem_release(value);
        *(char **)value = unescaped(text);
        break;
    case FIELD_INT:
        *(opt_int *)value = known_int(strtoll(text, NULL, 10));
        break;
    case FIELD_REAL:
        *(opt_real *)value = known_real(strtod(text, NULL));
        break;
    case FIELD_STATUS:
        *(run_status *)value = run_status_parse(text);
        break;
    }
}

/* Lines come in the table's order, so the search starts after the last match. */
static const field *find_field(const char *name, size_t *next) {
    for (size_t tried = 0; tried < COUNT_OF(fields); tried++) {
        const field *f = &fields[*next];
        *next = *next + 1 < COUNT_OF(fields) ? *next + 1 : 0;
        if (*f->name == *name && strcmp(f->name, name) == 0)
            return f;
    }
    return NULL;
}

bool summary_parse(char *text, size_t length, run_summary *s) {
    *s = (run_summary){.status = RUN_UNKNOWN};
    if (length < strlen(header) + strlen(footer) || memcmp(text, header, strlen(header)) != 0)
        return false;
    char *limit = text + length - strlen(footer);
    if (limit[-1] != '\n' || memcmp(limit, footer, strlen(footer)) != 0)
        return false;
    size_t next = 0;
    for (char *line = text + strlen(header), *end = NULL; line < limit; line = end + 1) {
        end = memchr(line, '\n', (size_t)(limit - line));
        char *value = memchr(line, ' ', (size_t)(end - line));
        if (!value)
            continue;
        *end = *value = '\0';
        const field *f = find_field(line, &next);
        if (f)
            parse_field(f, value + 1, (char *)s + f->offset);
    }
    if (!s->id)
        summary_free(s);
    return s->id != NULL;
}

bool summary_read(int dir_fd, const char *path, run_summary *s) {
    char text[8192];
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (length < (ssize_t)sizeof text)
        return length > 0 && summary_parse(text, (size_t)length, s);
    AUTO_BUFFER whole = {0};
    buffer_add(&whole, text, sizeof text);
    return file_read_fd(fd, path, 16 << 20, &whole, NULL) &&
           summary_parse(whole.data, whole.length, s);
}

bool summary_load(const char *run_dir, run_summary *s) {
    AUTO_FREE char *path = path_join(run_dir, "summary");
    return summary_read(AT_FDCWD, path, s);
}

static bool is_current(const run_summary *s, const buffer *written) {
    AUTO_BUFFER text = {0};
    summary_format(s, &text);
    double age = clock_now() - s->updated.value;
    return str_equal(text.data, written->data) && age >= 0 && age < HEARTBEAT_SECONDS;
}

void summary_publish(const char *run_dir, run_summary *s, buffer *written, bool durable) {
    if (!durable && is_current(s, written))
        return;
    s->updated = known_real(clock_now());
    buffer_truncate(written, 0);
    summary_format(s, written);
    AUTO_FREE char *path = path_join(run_dir, "summary");
    if (disk_write_file(path, written->data, written->length, DISK_PRIVATE,
                        durable ? DISK_DURABLE : DISK_CACHED, NULL))
        return;
    buffer_truncate(written, 0);
    /* An old summary would be believed; without one, readers go to the events. */
    disk_remove(path, NULL);
}

static json_t *best_to_json(const run_summary *s) {
    json_t *best = json_object();
    jsonx_set_text(best, "metric", s->metric);
    jsonx_set(best, "value", jsonx_real(s->best));
    jsonx_set_text(best, "checkpoint", s->best_checkpoint);
    return best;
}

json_t *summary_to_json(const run_summary *s) {
    AUTO_FREE char *dir = store_run_dir(s->id);
    json_t *nodes = s->nodes ? jsonx_parse(s->nodes, strlen(s->nodes), NULL) : NULL;
    json_t *gpus = json_incref(json_object_get(json_array_get(nodes, 0), "gpus"));
    json_t *object = json_object();
    jsonx_set_text(object, "id", s->id);
    jsonx_set_text(object, "name", s->name);
    jsonx_set_text(object, "state", run_status_name(s->status));
    jsonx_set_text(object, "reason", s->reason);
    jsonx_set_text(object, "failure", s->failure);
    jsonx_set(object, "exit_code", jsonx_int(s->exit_code));
    jsonx_set_text(object, "host", s->host);
    jsonx_set(object, "pid", jsonx_int(s->pid));
    jsonx_set_text(object, "job_id", s->job_id);
    jsonx_set(object, "attempt", jsonx_int(s->attempt));
    jsonx_set(object, "gpus", gpus ? gpus : json_array());
    jsonx_set(object, "nodes", nodes ? nodes : json_array());
    jsonx_set(object, "batch_size", jsonx_int(s->batch_size));
    jsonx_set(object, "epoch", jsonx_whole_or_real(s->epoch));
    jsonx_set(object, "epochs", jsonx_int(s->total_epochs));
    jsonx_set(object, "step", jsonx_int(s->step));
    jsonx_set(object, "loss", jsonx_real(s->loss));
    jsonx_set(object, "best", best_to_json(s));
    jsonx_set_text(object, "checkpoint", s->checkpoint);
    jsonx_set(object, "eta_s", jsonx_real(s->eta));
    jsonx_set(object, "energy_j", jsonx_real(s->joules));
    jsonx_set(object, "created", jsonx_real(s->created));
    jsonx_set(object, "started", jsonx_real(s->started));
    jsonx_set(object, "ended", jsonx_real(s->ended));
    jsonx_set_text(object, "sweep", s->sweep);
    jsonx_set_text(object, "dir", dir);
    jsonx_set_text(object, "code", s->code);
    jsonx_set_text(object, "workdir", s->workdir);
    AUTO_LABELS labels = labels_read(dir);
    labels_add_to_json(&labels, object);
    return object;
}
