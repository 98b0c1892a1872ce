#include "pull/host.h"

#include "base/str.h"
#include "ssh/shell.h"

/* Unused by runner, by shells and by the usual signals. */
enum { STATUS_NO_FOLDER = 97, STATUS_NO_RUNNER = 98 };

connection *host_connect(const settings *s, connection_options options, errinfo *err) {
    options.config_file = settings_text(s, "remote.sshConfig");
    return connection_new(&options, err);
}

bool host_is_familiar(const settings *s, const char *alias) {
    errinfo ignored;
    AUTO_CONNECTION *c = host_connect(s, (connection_options){.alias = alias}, &ignored);
    return c && connection_is_familiar(c);
}

void host_add_prologue(buffer *script, const settings *s) {
    if (settings_is_given(s, "remote.dir")) {
        buffer_add_text(script, "[ -d ");
        shell_add_path(script, settings_text(s, "remote.dir"));
        buffer_addf(script, "/. ] || exit %d\n", STATUS_NO_FOLDER);
    }
    host_add_lenient_prologue(script, s);
}

void host_add_lenient_prologue(buffer *script, const settings *s) {
    buffer_add_text(script, "missing=");
    if (settings_is_given(s, "remote.dir")) {
        shell_add_path(script, settings_text(s, "remote.dir"));
        buffer_add_text(script, "\nCDPATH= cd \"$missing\" 2>/dev/null && missing=");
    }
    buffer_add_char(script, '\n');
    buffer_add_text(script, "runner=");
    shell_add_path(script, settings_text(s, "remote.runner"));
    static const char if_missing[] = "\ncommand -v \"$runner\" >/dev/null || ";
    /* A login without a terminal seldom has the user's own folder on its PATH. */
    if (!settings_is_given(s, "remote.runner"))
        buffer_addf(script, "%srunner=$HOME/" HOST_PREFIX "/bin/runner", if_missing);
    buffer_addf(script,
                "\nrunner=$(command -v \"$runner\") && [ -x \"$runner\" ] || exit %d\n"
                "case $runner in /*) ;; *) runner=$PWD/$runner ;; esac\n",
                STATUS_NO_RUNNER);
}

bool host_explain(const settings *s, const char *alias, int status, bool had_output, errinfo *err) {
    if (had_output)
        return true;
    if (status == STATUS_NO_FOLDER) {
        error_usage(err, "%s has no folder %s", alias, settings_text(s, "remote.dir"));
        return error_hint(err, "Create it there, or change remote.dir.");
    }
    if (status != STATUS_NO_RUNNER)
        return true;
    error_fail(err, "%s is not installed on %s", settings_text(s, "remote.runner"), alias);
    err->system = ENOEXEC;
    return error_hint(err,
                      "`runner doctor --host %s --install` copies this one there; if it is there "
                      "already, set remote.runner to its path.",
                      alias);
}

bool host_hint_install(const char *alias, errinfo *err) {
    return error_hint(err, "`runner doctor --host %s --install` copies this one there.", alias);
}

bool host_blame_age(const char *alias, errinfo *err) {
    error_fail(err, "the runner on %s is older than this one", alias);
    err->system = ENOEXEC;
    return host_hint_install(alias, err);
}

char *host_ask(connection *host, const char *script, const buffer *input, const char *purpose,
               errinfo *err) {
    AUTO_SPAWN_RESULT result = {0};
    if (!shell_run(host, script, input, &result, err))
        return NULL;
    if (result.status == 0)
        return buffer_take(&result.output);
    error_fail(err, "%s cannot %s: %s", connection_alias(host), purpose,
               result.errors.data ? str_trim(result.errors.data) : "it gives no reason");
    return NULL;
}
