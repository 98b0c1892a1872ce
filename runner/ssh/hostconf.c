#include "ssh/hostconf.h"

#include "base/buffer.h"
#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

enum { RESOLVE_SECONDS = 120, CONNECT_SECONDS = 30, SILENCE_SECONDS = 60 };

/* OpenSSH goes by the account, not by $HOME. */
static const char *account_home(void) {
    const struct passwd *account = getpwuid(getuid());
    return account ? account->pw_dir : path_home();
}

static char *choose_config_file(const char *given) {
    if (given)
        return path_absolute(given, NULL);
    AUTO_FREE char *usual = path_join(path_home(), ".ssh/config");
    return !str_equal(path_home(), account_home()) && file_exists(usual) ? TAKE(usual) : NULL;
}

static void start_argv(const hostconf *conf, strvec *argv) {
    strvec_add(argv, "ssh");
    if (conf->config_file) {
        strvec_add(argv, "-F");
        strvec_add(argv, conf->config_file);
    }
}

/* A ProxyCommand hands the name to a shell, and older releases of OpenSSH do not check it. */
static bool is_destination(const char *alias) {
    for (const char *c = alias; *c; c++)
        if ((unsigned char)*c <= ' ' || strchr("'\"`$;&|<>(){}", *c))
            return false;
    return *alias && *alias != '-';
}

static char *host_in(const char *alias) {
    const char *authority = str_after(alias, "ssh://");
    const char *at = strrchr(alias, '@');
    const char *host = at ? at + 1 : authority ? authority : alias;
    if (!authority)
        return str_dup(host);
    return *host == '[' ? str_ndup(host + 1, strcspn(host + 1, "]"))
                        : str_ndup(host, strcspn(host, ":/"));
}

bool hostconf_resolve(hostconf *conf, const char *alias, const char *config_file, errinfo *err) {
    *conf = (hostconf){str_dup(alias), host_in(alias), choose_config_file(config_file), {0}};
    if (!is_destination(alias))
        return error_usage(err, "'%s' is not the name of an SSH host", alias);
    AUTO_STRVEC argv = {0};
    start_argv(conf, &argv);
    strvec_split(&argv, "-G -T --", " ");
    strvec_add(&argv, alias);
    AUTO_SPAWN_RESULT result = {0};
    if (!spawn_capture(&(spawn_options){.argv = &argv}, NULL, RESOLVE_SECONDS, &result, err))
        return error_hint(err, "%s",
                          err->system == ETIMEDOUT
                              ? "Check the `Match exec` lines of the SSH config."
                              : "runner reads the SSH config through OpenSSH's client, which is in "
                                "the package openssh-client.");
    if (result.status != 0)
        return error_usage(err, "ssh cannot work out the settings for %s: %s", alias,
                           result.errors.data ? str_trim(result.errors.data) : "it said nothing");
    hostconf_parse(conf, buffer_text(&result.output));
    return true;
}

void hostconf_parse(hostconf *conf, const char *text) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *gap = strchr(lines.items[i], ' ');
        if (gap) {
            *gap = '=';
            strvec_add(&conf->values, lines.items[i]);
        }
    }
}

void hostconf_free(hostconf *conf) {
    free(conf->alias);
    free(conf->host);
    free(conf->config_file);
    strvec_free(&conf->values);
    *conf = (hostconf){0};
}

const char *hostconf_text(const hostconf *conf, const char *keyword) {
    const char *value = strvec_lookup(&conf->values, keyword);
    return value && !str_equal(value, "none") ? value : "";
}

bool hostconf_is(const hostconf *conf, const char *keyword, const char *value) {
    return str_equal(hostconf_text(conf, keyword), value);
}

bool hostconf_is_on(const hostconf *conf, const char *keyword) {
    return !str_is_one_of(hostconf_text(conf, keyword), (const char *[]){"", "no", "false", NULL});
}

int64_t hostconf_number(const hostconf *conf, const char *keyword, int64_t if_unset) {
    int64_t value = 0;
    bool usable = number_parse_int(hostconf_text(conf, keyword), &value);
    return usable && value >= 0 && value <= INT32_MAX ? value : if_unset;
}

static const char *token_value(const hostconf *conf, char token) {
    switch (token) {
    case '%':
        return "%";
    case 'd':
        return account_home();
    case 'h':
        return hostconf_text(conf, "hostname");
    case 'n':
        return conf->host;
    case 'p':
        return hostconf_text(conf, "port");
    case 'r':
        return hostconf_text(conf, "user");
    default:
        return NULL;
    }
}

char *hostconf_expand(const hostconf *conf, const char *text) {
    AUTO_BUFFER out = {0};
    for (const char *c = text; *c; c++) {
        if (*c != '%') {
            buffer_add_char(&out, *c);
            continue;
        }
        const char *value = token_value(conf, *++c);
        if (!value)
            return NULL;
        buffer_add_text(&out, value);
    }
    return buffer_take(&out);
}

static char *expand_home(const char *path) {
    return str_starts_with(path, "~/") ? path_join(account_home(), path + 2) : str_dup(path);
}

bool hostconf_identity_files(const hostconf *conf, strvec *paths) {
    for (size_t i = 0; i < conf->values.count; i++) {
        const char *written = str_after(conf->values.items[i], "identityfile=");
        if (!written || str_equal(written, "none"))
            continue;
        AUTO_FREE char *filled = hostconf_expand(conf, written);
        if (!filled || strstr(filled, "${") || (filled[0] == '~' && filled[1] != '/'))
            return false;
        strvec_adopt(paths, expand_home(filled));
    }
    return true;
}

void hostconf_files(const hostconf *conf, const char *keyword, strvec *paths) {
    /* The quotes around a path with spaces are gone, so a path runs to the next that starts at a
     * root. */
    AUTO_STRVEC pieces = {0};
    strvec_split(&pieces, hostconf_text(conf, keyword), " ");
    AUTO_BUFFER path = {0};
    for (size_t i = 0; i < pieces.count; i++) {
        buffer_addf(&path, "%s%s", path.length ? " " : "", pieces.items[i]);
        const char *next = pieces.items[i + 1];
        if (!next || strchr("/~", next[0]) || file_exists(path.data)) {
            strvec_adopt(paths, expand_home(path.data));
            buffer_truncate(&path, 0);
        }
    }
}

const char *hostconf_agent(const hostconf *conf) {
    const char *agent = strvec_lookup(&conf->values, "identityagent");
    if (!agent || str_equal(agent, "SSH_AUTH_SOCK"))
        agent = getenv("SSH_AUTH_SOCK");
    else if (agent[0] == '$')
        agent = getenv(agent + 1);
    return str_is_empty(agent) || str_equal(agent, "none") ? NULL : agent;
}

char *hostconf_ciphers(const hostconf *conf) {
    static const char *const fast[] = {"aes128-gcm@openssh.com", "aes256-gcm@openssh.com", NULL};
    AUTO_STRVEC allowed = {0};
    AUTO_STRVEC ordered = {0};
    strvec_split(&allowed, hostconf_text(conf, "ciphers"), ",");
    for (const char *const *each = fast; *each; each++)
        if (strvec_contains(&allowed, *each))
            strvec_add(&ordered, *each);
    for (size_t i = 0; i < allowed.count; i++)
        if (!str_is_one_of(allowed.items[i], fast))
            strvec_add(&ordered, allowed.items[i]);
    return strvec_join(&ordered, ",");
}

int64_t hostconf_connect_timeout(const hostconf *conf) {
    int64_t seconds = hostconf_number(conf, "connecttimeout", 0);
    return seconds ? seconds : CONNECT_SECONDS;
}

int64_t hostconf_silence_timeout(const hostconf *conf) {
    int64_t interval = hostconf_number(conf, "serveraliveinterval", 0);
    int64_t seconds = interval * hostconf_number(conf, "serveralivecountmax", 0);
    return seconds ? seconds : SILENCE_SECONDS;
}

void hostconf_ssh_argv(const hostconf *conf, strvec *argv) {
    start_argv(conf, argv);
    /* What is meant for a login must not happen to a copy; scp turns the same off. */
    strvec_split(argv, "-x -oClearAllForwardings=yes -oPermitLocalCommand=no", " ");
    if (hostconf_is_on(conf, "remotecommand"))
        strvec_add(argv, "-oRemoteCommand=none");
    if (!hostconf_is_on(conf, "stricthostkeychecking"))
        strvec_add(argv, "-oStrictHostKeyChecking=accept-new");
    strvec_addf(argv, "-oConnectTimeout=%lld", (long long)hostconf_connect_timeout(conf));
    if (!hostconf_number(conf, "serveraliveinterval", 0))
        strvec_addf(argv, "-oServerAliveInterval=%d", SILENCE_SECONDS / 3);
}
