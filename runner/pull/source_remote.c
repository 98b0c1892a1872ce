/* A pull's source on an SSH host. */
#include "os/clock.h"
#include "pull/source.h"
#include "ssh/shell.h"

#include <sys/stat.h>

static source_info describe(const wire_attributes *attributes) {
    /* Without a type in a listing, the entry is looked at by itself, as a link is. */
    unsigned mode = attributes->mode.known ? (unsigned)attributes->mode.value : S_IFLNK;
    if (S_ISREG(mode) && !attributes->size.known)
        mode = S_IFLNK;
    return source_info_of(mode, attributes->size.value, (double)attributes->modified.value);
}

static fileserver *server_of(pull_source *s, errinfo *err) {
    fileserver *server = download_server(&s->remote, err);
    s->answered = s->answered || server;
    return server;
}

static bool remote_stat(pull_source *s, const char *path, source_info *info, errinfo *err) {
    fileserver *server = server_of(s, err);
    wire_attributes attributes;
    if (!server || !fileserver_stat(server, path, &attributes, err))
        return false;
    *info = describe(&attributes);
    return true;
}

static bool add_entry(void *entries, const char *name, const wire_attributes *attributes,
                      errinfo *err) {
    return source_entries_add(entries, str_dup(name), describe(attributes), err);
}

static bool remote_list(pull_source *s, const char *path, source_entries *entries, errinfo *err) {
    fileserver *server = server_of(s, err);
    return server && fileserver_list(server, path, add_entry, entries, err);
}

static bool remote_read(pull_source *s, const char *path, int64_t from, int64_t to,
                        download_sink sink, void *context, errinfo *err) {
    return download_range(&s->remote, path, from, to, sink, context, err);
}

static bool remote_run(pull_source *s, const char *script, const buffer *input,
                       spawn_result *result, errinfo *err) {
    errno = ENOEXEC;
    if (s->runs_no_commands)
        return error_system(err, "%s does not run commands for this account", s->alias);
    bool ok = shell_run(s->remote.connection, script, input, result, err);
    s->answered = s->answered || ok || err->system == ENOEXEC;
    s->runs_no_commands = !ok && err->system == ENOEXEC;
    return ok;
}

/* Linux stamps /proc/self when it is first looked at, which for the server is now. That works on
 * an account without commands too, unless it is confined to a folder. */
static opt_real remote_now(pull_source *s) {
    errinfo ignored;
    source_info self;
    if (!s->clock_asked && remote_stat(s, "/proc/self", &self, &ignored) && self.modified > 0)
        s->clock_offset = known_real(self.modified - clock_steady());
    s->clock_asked = true;
    return (opt_real){s->clock_offset.known, s->clock_offset.value + clock_steady()};
}

static void remote_reset(pull_source *s) {
    download_stop(&s->remote);
    connection_drop(s->remote.connection);
    s->clock_asked = s->clock_offset.known;
}

pull_source source_remote(connection *c) {
    static const source_ops ops = {remote_stat, remote_list, remote_read,
                                   remote_run,  remote_now,  remote_reset};
    return (pull_source){.ops = &ops, .alias = connection_alias(c), .remote = {.connection = c}};
}
