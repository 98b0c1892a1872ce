/* libssh as the transport, told by OpenSSH what to do. */
#include "base/str.h"
#include "os/clock.h"
#include "ssh/dial.h"
#include "ssh/login.h"

#include <libssh/server.h> /* for ssh_send_keepalive, which serves clients too */
#include <openssl/evp.h>
#include <string.h>

#define LIBSSH_HAS_FIXED_WINDOW (LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 11, 0))

enum {
    READ_SIZE = 256 << 10,
    WIDE_WINDOW = LIBSSH_HAS_FIXED_WINDOW ? 2 << 20 : 24 << 20,
    WIDEN_EVERY = 1 << 20,
    PROXY_LOGIN_SECONDS = 600, /* a jump host may be waiting for a password */
};

typedef struct {
    ssh_session ssh;
    dial_helper proxy;
    struct ssh_counter_struct traffic;
    uint64_t packets_heard;
    double last_heard;
} libssh_session;

typedef struct {
    ssh_channel ssh;
    bool wide;
    size_t since_widening; /* bytes */
} libssh_channel;

/* libcrypto builds a table for each kind of algorithm when it first needs one. */
void connection_prepare_for_many(void) {
    ssh_key key = NULL;
    unsigned char bytes[EVP_MAX_MD_SIZE] = {0};
    ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &key);
    ssh_key_free(key);
    EVP_Digest("", 0, bytes, NULL, EVP_sha256(), NULL);
}

bool libssh_suffices(const hostconf *conf) {
    static const char *const beyond_libssh[] = {
        "bindaddress",
        "bindinterface",
        "certificatefile",
        "checkhostip",
        "gssapikeyexchange",
        "hostbasedauthentication",
        "knownhostscommand",
        "pkcs11provider",
        "nohostauthenticationforlocalhost",
        "proxyusefdpass",
        "revokedhostkeys",
        "verifyhostkeydns",
        "setenv",
    };
    for (size_t i = 0; i < COUNT_OF(beyond_libssh); i++)
        if (hostconf_is_on(conf, beyond_libssh[i]))
            return false;
    AUTO_FREE char *proxy = hostconf_expand(conf, hostconf_text(conf, "proxycommand"));
    AUTO_FREE char *jump = hostconf_expand(conf, hostconf_text(conf, "proxyjump"));
    return proxy && jump && hostconf_number(conf, "requiredrsasize", 0) <= 1024 &&
           login_can_use_keys(conf);
}

static bool apply_settings(ssh_session ssh, const hostconf *conf, const known_host *host) {
    AUTO_FREE char *ciphers = hostconf_ciphers(conf);
    AUTO_FREE char *host_keys = login_host_key_algorithms(conf, host);
    const struct {
        enum ssh_options_e option;
        const char *value;
    } texts[] = {
        {SSH_OPTIONS_HOST, "host"}, /* only a label: the socket and the key check are runner's */
        {SSH_OPTIONS_KNOWNHOSTS, "/dev/null"},
        {SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null"},
        {SSH_OPTIONS_USER, hostconf_text(conf, "user")},
        {SSH_OPTIONS_CIPHERS_C_S, ciphers},
        {SSH_OPTIONS_CIPHERS_S_C, ciphers},
        {SSH_OPTIONS_HMAC_C_S, hostconf_text(conf, "macs")},
        {SSH_OPTIONS_HMAC_S_C, hostconf_text(conf, "macs")},
        {SSH_OPTIONS_KEY_EXCHANGE, hostconf_text(conf, "kexalgorithms")},
        {SSH_OPTIONS_HOSTKEYS, host_keys},
        {SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, hostconf_text(conf, "pubkeyacceptedalgorithms")},
        {SSH_OPTIONS_COMPRESSION,
         hostconf_is_on(conf, "compression") ? "zlib@openssh.com,none" : ""},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i].value && ssh_options_set(ssh, texts[i].option, texts[i].value) != 0)
            return false;
    const char *agent = hostconf_agent(conf);
    if (agent && !str_equal(agent, getenv("SSH_AUTH_SOCK")))
#if LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 10, 0)
        if (ssh_options_set(ssh, SSH_OPTIONS_IDENTITY_AGENT, agent) != 0)
#endif
            return false;
    return ssh_options_set(ssh, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false}) == 0;
}

static void set_timeout(ssh_session ssh, int64_t seconds) {
    enum { LONGEST = INT32_MAX / 1000 };
    ssh_options_set(ssh, SSH_OPTIONS_TIMEOUT, &(long){seconds < LONGEST ? seconds : LONGEST});
}

static login_result shake_hands(connection *c, int socket, errinfo *err) {
    libssh_session *session = c->session;
    bool may_prompt = session->proxy.pid && c->options.ask;
    set_timeout(session->ssh,
                may_prompt ? PROXY_LOGIN_SECONDS : hostconf_connect_timeout(&c->conf));
    ssh_options_set(session->ssh, SSH_OPTIONS_FD, &socket);
    if (ssh_connect(session->ssh) == SSH_OK)
        return LOGIN_DONE;
    if (strstr(ssh_get_error(session->ssh), "no match for method"))
        return LOGIN_NEEDS_OPENSSH;
    AUTO_FREE char *complaint = dial_helper_complaint(&session->proxy);
    error_fail(err, "cannot connect to %s: %s", c->conf.alias,
               *complaint ? complaint : ssh_get_error(session->ssh));
    if (!transport_was_refused(complaint))
        transport_blame_network(err);
    return LOGIN_FAILED;
}

static login_result libssh_connect(connection *c, errinfo *err) {
    libssh_session *session = c->session = mem_alloc(1, sizeof *session);
    AUTO(known_hosts_free) known_host host = {0};
    session->ssh = ssh_new();
    if (!session->ssh || !login_read_known_host(&c->conf, &host, NULL) || host.has_authority ||
        !apply_settings(session->ssh, &c->conf, &host))
        return LOGIN_NEEDS_OPENSSH;
    ssh_set_counters(session->ssh, NULL, &session->traffic);
    int socket = dial_host(&c->conf, &session->proxy, err);
    login_result result = socket < 0 ? LOGIN_FAILED : shake_hands(c, socket, err);
    if (result != LOGIN_DONE)
        return result;
    if (!login_check_host_key(c, session->ssh, &host, err))
        return LOGIN_FAILED;
    /* A second factor on a phone takes its time. */
    set_timeout(session->ssh, PROXY_LOGIN_SECONDS);
    result = login_authenticate(c, session->ssh, err);
    set_timeout(session->ssh, hostconf_silence_timeout(&c->conf));
    return result;
}

static void libssh_disconnect(connection *c) {
    libssh_session *session = c->session;
    if (session->ssh) {
        ssh_set_blocking(session->ssh, 0);
        ssh_disconnect(session->ssh);
    }
    ssh_free(session->ssh);
    dial_helper_stop(&session->proxy);
    free(session);
}

static ssh_session session_of(const stream *s) {
    return ((const libssh_session *)s->connection->session)->ssh;
}

static bool is_lost(const stream *s) {
    ssh_session ssh = session_of(s);
    return !ssh_is_connected(ssh) || (ssh_get_status(ssh) & (SSH_CLOSED | SSH_CLOSED_ERROR));
}

static bool libssh_open(stream *s, const char *command, errinfo *err) {
    libssh_channel *channel = s->channel = mem_alloc(1, sizeof *channel);
    channel->ssh = ssh_channel_new(session_of(s));
    int outcome = channel->ssh ? ssh_channel_open_session(channel->ssh) : SSH_ERROR;
    if (outcome == SSH_OK)
        outcome = command ? ssh_channel_request_exec(channel->ssh, command)
                          : ssh_channel_request_subsystem(channel->ssh, "sftp");
    if (outcome == SSH_OK)
        return true;
    if (is_lost(s) || ssh_get_error_code(session_of(s)) != SSH_REQUEST_DENIED)
        return stream_lost(s, err);
    return error_fail(err, "%s refuses to %s", s->connection->conf.alias,
                      command ? "run a command" : "start SFTP");
}

static void libssh_close(stream *s) {
    libssh_channel *channel = s->channel;
    /* Closing waits for its message to leave, which on a dead link it never does. */
    ssh_set_blocking(session_of(s), 0);
    ssh_channel_free(channel->ssh);
    ssh_set_blocking(session_of(s), 1);
    free(channel);
}

/* libssh opens the window as wide as the read that it is asked for. It says so to the host each
 * time, so only a read now and then is a wide one. Unused room in a buffer costs no memory. */
static uint32_t next_read_size(libssh_channel *channel) {
    if (!channel->wide || channel->since_widening < WIDEN_EVERY)
        return READ_SIZE;
    channel->since_widening = 0;
    return WIDE_WINDOW;
}

static int read_some(ssh_channel ssh, buffer *into, uint32_t size, bool errors, double timeout) {
    char *room = buffer_reserve(into, size);
    int got = ssh_channel_read_timeout(ssh, room, size, errors, clock_poll_timeout(timeout));
    if (got > 0)
        buffer_grew(into, (size_t)got);
    return got;
}

/* A quiet command and a dead link look alike until the host is asked. TCP's own probes would get
 * no further than a proxy. */
static bool still_answers(const stream *s) {
    libssh_session *session = s->connection->session;
    if (session->traffic.in_packets == session->packets_heard) {
        if (clock_steady() - session->last_heard < connection_patience(s->connection) / 2)
            return true;
        ssh_send_keepalive(session->ssh);
    }
    bool heard = session->traffic.in_packets != session->packets_heard;
    session->packets_heard = session->traffic.in_packets;
    session->last_heard = clock_steady();
    return heard;
}

static stream_event libssh_receive(stream *s, buffer *output, buffer *errors, double timeout) {
    libssh_channel *channel = s->channel;
    int got = read_some(channel->ssh, output, next_read_size(channel), false, timeout);
    channel->since_widening += got > 0 ? (size_t)got : 0;
    /* A bulk transfer cannot afford a look at the other half after each packet. */
    if (got > 0 && channel->wide)
        return STREAM_DATA;
    if (read_some(channel->ssh, errors, READ_SIZE, true, 0) > 0 || got > 0 ||
        read_some(channel->ssh, output, READ_SIZE, false, 0) > 0)
        return STREAM_DATA;
    if (ssh_channel_is_eof(channel->ssh))
        return STREAM_END;
    if (is_lost(s))
        return STREAM_LOST;
    if (ssh_channel_is_closed(channel->ssh))
        return STREAM_END;
    return got == SSH_ERROR || !still_answers(s) ? STREAM_LOST : STREAM_IDLE;
}

static int64_t libssh_send(stream *s, const void *bytes, size_t count) {
    const libssh_channel *channel = s->channel;
    if (!ssh_channel_is_open(channel->ssh))
        return -1;
    uint32_t room = ssh_channel_window_size(channel->ssh);
    uint32_t size = count < room ? (uint32_t)count : room;
    int sent = size ? ssh_channel_write(channel->ssh, bytes, size) : 0;
    return sent < 0 ? -1 : sent;
}

static void libssh_end_input(stream *s) {
    const libssh_channel *channel = s->channel;
    ssh_channel_send_eof(channel->ssh);
}

static int libssh_exit_status(stream *s) {
    enum { KILLED = 255 }; /* as ssh reports a command that a signal ended */
    const libssh_channel *channel = s->channel;
#if LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 11, 0)
    uint32_t code = UINT32_MAX;
    ssh_channel_get_exit_state(channel->ssh, &code, NULL, NULL);
    int status = code <= KILLED ? (int)code : -1;
#else
    int status = ssh_channel_get_exit_status(channel->ssh);
#endif
    return status >= 0 || is_lost(s) ? status : KILLED;
}

static size_t libssh_widen(stream *s) {
    libssh_channel *channel = s->channel;
    channel->wide = true;
    channel->since_widening = WIDEN_EVERY;
    return WIDE_WINDOW;
}

const transport_ops transport_libssh = {
    .connect = libssh_connect,
    .disconnect = libssh_disconnect,
    .open = libssh_open,
    .close = libssh_close,
    .receive = libssh_receive,
    .send = libssh_send,
    .end_input = libssh_end_input,
    .exit_status = libssh_exit_status,
    .widen = libssh_widen,
};
