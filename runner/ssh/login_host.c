#include "base/str.h"
#include "ssh/login.h"

#include <string.h>
#include <strings.h>

typedef struct {
    const char *type;
    char *base64;
    char *fingerprint;
} offered_key;

static char *known_name(const hostconf *conf) {
    const char *host = hostconf_text(conf, "hostname");
    if (*hostconf_text(conf, "hostkeyalias"))
        return str_dup(hostconf_text(conf, "hostkeyalias"));
    if (hostconf_is(conf, "port", "22"))
        return str_dup(host);
    return str_format("[%s]:%s", host, hostconf_text(conf, "port"));
}

static bool read_files(const hostconf *conf, const char *name, known_host *host, errinfo *err) {
    AUTO_STRVEC files = {0};
    hostconf_files(conf, "userknownhostsfile", &files);
    hostconf_files(conf, "globalknownhostsfile", &files);
    return known_hosts_read(host, name, &files, err);
}

bool login_read_known_host(const hostconf *conf, known_host *host, errinfo *err) {
    AUTO_FREE char *name = known_name(conf);
    return read_files(conf, name, host, err);
}

bool connection_is_familiar(const connection *c) {
    AUTO(known_hosts_free) known_host host = {0};
    login_read_known_host(&c->conf, &host, NULL);
    return host.keys.count > 0 ||
           strcasecmp(hostconf_text(&c->conf, "hostname"), c->conf.host) != 0;
}

char *login_host_key_algorithms(const hostconf *conf, const known_host *host) {
    AUTO_STRVEC allowed = {0};
    AUTO_STRVEC known = {0};
    AUTO_STRVEC others = {0};
    strvec_split(&allowed, hostconf_text(conf, "hostkeyalgorithms"), ",");
    for (size_t i = 0; i < allowed.count; i++) {
        const char *algorithm = allowed.items[i];
        const char *type = str_starts_with(algorithm, "rsa-sha2-") ? "ssh-rsa" : algorithm;
        if (!strstr(algorithm, "-cert-"))
            strvec_add(strvec_contains(&host->types, type) ? &known : &others, algorithm);
    }
    strvec_extend(&known, &others);
    return strvec_join(&known, ",");
}

static void offered_key_free(offered_key *key) {
    ssh_string_free_char(key->base64);
    ssh_string_free_char(key->fingerprint);
}

static bool read_offered_key(ssh_session session, offered_key *offered) {
    ssh_key key = NULL;
    unsigned char *hash = NULL;
    size_t length = 0;
    if (ssh_get_server_publickey(session, &key) == SSH_OK &&
        ssh_pki_export_pubkey_base64(key, &offered->base64) == SSH_OK &&
        ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &length) == 0) {
        offered->type = ssh_key_type_to_char(ssh_key_type(key));
        offered->fingerprint = ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, length);
    }
    ssh_clean_pubkey_hash(&hash);
    ssh_key_free(key);
    return offered->type && offered->fingerprint;
}

static bool user_accepts(const connection *c, const char *name, const offered_key *key) {
    AUTO_FREE char *question = str_format("The host %s is new. Its %s key has the fingerprint\n%s\n"
                                          "Trust it and continue (yes/no/[fingerprint])? ",
                                          name, key->type, key->fingerprint);
    AUTO_FREE char *answer = c->options.ask(question, false);
    return answer && (strcasecmp(answer, "yes") == 0 || strcasecmp(answer, "y") == 0 ||
                      str_equal(answer, key->fingerprint));
}

static void remember(const connection *c, const char *name, const offered_key *key) {
    AUTO_STRVEC files = {0};
    hostconf_files(&c->conf, "userknownhostsfile", &files);
    errinfo err;
    if (files.count &&
        !known_hosts_append(files.items[0], name, hostconf_is_on(&c->conf, "hashknownhosts"),
                            key->type, key->base64, &err))
        c->options.notice(err.text);
}

static bool admit_new_key(const connection *c, const char *name, const offered_key *key,
                          errinfo *err) {
    const hostconf *conf = &c->conf;
    bool automatic = !hostconf_is_on(conf, "stricthostkeychecking") ||
                     hostconf_is(conf, "stricthostkeychecking", "accept-new");
    bool can_ask = c->options.ask && hostconf_is(conf, "stricthostkeychecking", "ask");
    if (automatic || (can_ask && user_accepts(c, name, key))) {
        remember(c, name, key);
        return true;
    }
    error_fail(err, "the host key of %s is unknown (%s %s)", conf->alias, key->type,
               key->fingerprint);
    return error_hint(err, "Run `ssh %s` once on a terminal, to check the key and accept it.",
                      conf->alias);
}

/* OpenSSH also trusts, for any port, a key that is recorded without one. */
static host_key_trust trust_without_port(const hostconf *conf, const char *key) {
    AUTO(known_hosts_free) known_host host = {0};
    if (*hostconf_text(conf, "hostkeyalias") ||
        !read_files(conf, hostconf_text(conf, "hostname"), &host, NULL))
        return HOST_KEY_UNKNOWN;
    host_key_trust trust = known_hosts_judge(&host, key);
    return trust == HOST_KEY_CHANGED ? HOST_KEY_UNKNOWN : trust;
}

bool login_check_host_key(connection *c, ssh_session session, const known_host *host,
                          errinfo *err) {
    AUTO(offered_key_free) offered_key key = {0};
    if (!read_offered_key(session, &key))
        return error_fail(err, "cannot read the host key of %s", c->conf.alias);
    AUTO_FREE char *name = known_name(&c->conf);
    host_key_trust trust = known_hosts_judge(host, key.base64);
    if (trust == HOST_KEY_UNKNOWN)
        trust = trust_without_port(&c->conf, key.base64);
    switch (trust) {
    case HOST_KEY_KNOWN:
        return true;
    case HOST_KEY_UNKNOWN:
        return admit_new_key(c, name, &key, err);
    case HOST_KEY_REVOKED:
        error_fail(err, "the host key of %s is revoked (%s)", c->conf.alias, key.fingerprint);
        return error_hint(err,
                          "Whoever holds it may be an impostor. Ask the host's administrator.");
    default:
        error_fail(err, "the host key of %s has changed: it is now %s, not the one at %s",
                   c->conf.alias, key.fingerprint, host->places.items[0]);
        return error_hint(err,
                          "Someone may be intercepting the connection. If the administrator "
                          "confirms the new key, forget the old one: ssh-keygen -R '%s'",
                          name);
    }
}
