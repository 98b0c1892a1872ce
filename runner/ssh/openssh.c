/* The system's ssh as the transport. One master holds the login, so that a second factor is asked
 * for once, and each stream is an ssh that joins it. */
#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/random.h"
#include "os/spawn.h"
#include "ssh/dial.h"
#include "ssh/transport.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SSH_FAILED = 255,
    OPENSSH_WINDOW = 2 << 20,
    READ_SIZE = 256 << 10,
    CONTROL_SECONDS = 10,
    /* How long a private master outlives a runner that was killed. */
    LINGER_SECONDS = 20,
};

typedef struct {
    char *private_socket; /* NULL where the user's own master is used */
    char *shared_socket;  /* the user's ControlPath, as -S takes it */
    dial_helper login;
} openssh_session;

typedef struct {
    dial_helper ssh;
    int socket;
    int status; /* once ssh has ended */
    bool output_ended, errors_ended;
} openssh_channel;

bool openssh_shares_login(const hostconf *conf) {
    const char *path = hostconf_text(conf, "controlpath");
    /* Older releases of ssh do not expand the path for -G. */
    return *path &&
           (file_exists(path) || strchr(path, '%') ||
            (hostconf_is_on(conf, "controlmaster") && hostconf_is_on(conf, "controlpersist")));
}

static strvec ssh_argv(const connection *c, const char *options, const char *command) {
    const openssh_session *session = c->session;
    strvec argv = {0};
    hostconf_ssh_argv(&c->conf, &argv);
    /* By its expanded name, since the options of a stream would change what %C stands for. */
    const char *socket = session->private_socket;
    strvec_addf(&argv, "-S%s", socket ? socket : session->shared_socket);
    if (socket)
        strvec_addf(&argv, "-oControlPersist=%d", LINGER_SECONDS);
    AUTO_FREE char *ciphers = hostconf_ciphers(&c->conf);
    strvec_addf(&argv, "-oCiphers=%s", ciphers);
    strvec_split(&argv, options, " ");
    strvec_add(&argv, "--");
    strvec_add(&argv, c->conf.alias);
    if (command)
        strvec_add(&argv, command);
    return argv;
}

static bool tell_master(const connection *c, const char *request) {
    AUTO_STRVEC argv = ssh_argv(c, request, NULL);
    AUTO_SPAWN_RESULT result = {0};
    return spawn_capture(&(spawn_options){.argv = &argv}, NULL, CONTROL_SECONDS, &result, NULL) &&
           result.status == 0;
}

/* In /tmp because a socket's path must be short. Whoever can reach the socket has the login. */
static char *private_socket_path(errinfo *err) {
    AUTO_FREE char *dir = str_format("/tmp/runner-ssh-%u", (unsigned)geteuid());
    struct stat info;
    disk_make_dir(dir, DISK_PRIVATE_DIR, NULL);
    if (lstat(dir, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
        !(info.st_mode & (S_IRWXG | S_IRWXO)))
        return str_format("%s/%016" PRIx64, dir, random_bits());
    error_fail(err, "%s is not a private folder of this user", dir);
    error_hint(err,
               "Remove it, or set ControlMaster, ControlPath and ControlPersist for the host.");
    return NULL;
}

/* ssh expands the argument of -S, so a "%" that -G has expanded already must be doubled. Whether
 * this release does expand for -G shows in its answer for "%%". */
static char *shared_socket_argument(const hostconf *conf) {
    const char *path = hostconf_text(conf, "controlpath");
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT answer = {0};
    strvec_split(&argv, "ssh -F /dev/null -G -T -S %% localhost", " ");
    bool expanded =
        strchr(path, '%') &&
        spawn_capture(&(spawn_options){.argv = &argv}, NULL, CONTROL_SECONDS, &answer, NULL) &&
        strstr(buffer_text(&answer.output), "controlpath %\n");
    return expanded ? str_substitute(path, "%", "%%") : str_dup(path);
}

static login_result openssh_connect(connection *c, errinfo *err) {
    openssh_session *session = c->session = mem_alloc(1, sizeof *session);
    session->shared_socket = shared_socket_argument(&c->conf);
    bool shared = *session->shared_socket != '\0';
    if (shared && tell_master(c, "-Ocheck"))
        return LOGIN_DONE;
    if (!shared || !hostconf_is_on(&c->conf, "controlmaster") ||
        !hostconf_is_on(&c->conf, "controlpersist")) {
        session->private_socket = private_socket_path(err);
        if (!session->private_socket)
            return LOGIN_FAILED;
    }
    AUTO_STRVEC argv = ssh_argv(c, "-f -N -oControlMaster=auto", NULL);
    if (!dial_helper_start(&session->login, &argv, SPAWN_NULL, false, err))
        return LOGIN_FAILED;
    if (dial_helper_wait(&session->login) == 0)
        return LOGIN_DONE;
    AUTO_FREE char *complaint = dial_helper_complaint(&session->login);
    error_fail(err, "cannot log in to %s: %s", c->conf.alias, complaint);
    if (!transport_was_refused(complaint))
        transport_blame_network(err);
    return LOGIN_FAILED;
}

static void openssh_disconnect(connection *c) {
    openssh_session *session = c->session;
    if (session->private_socket && file_exists(session->private_socket))
        tell_master(c, "-Oexit");
    dial_helper_stop(&session->login);
    free(session->private_socket);
    free(session->shared_socket);
    free(session);
}

int openssh_interact(connection *c, const char *command, errinfo *err) {
    AUTO_STRVEC argv = ssh_argv(c, "-t -oControlMaster=no -oLogLevel=ERROR", command);
    spawn_options options = {
        .argv = &argv, .input = SPAWN_INHERIT, .output = SPAWN_INHERIT, .errors = SPAWN_INHERIT};
    pid_t child = spawn_start(&options, err);
    int status = child < 0 ? -1 : spawn_wait(child);
    if (status != SSH_FAILED)
        return status;
    stream_lost(&(stream){.connection = c}, err);
    return -1;
}

static bool openssh_open(stream *s, const char *command, errinfo *err) {
    openssh_channel *channel = s->channel = mem_alloc(1, sizeof *channel);
    /* If the master has gone, ssh would log in by itself, where nobody sees its questions. */
    AUTO_FREE char *options = str_format("-T -a -oControlMaster=no -oProxyCommand=false "
                                         "-oLogLevel=QUIET %s",
                                         command ? "" : "-s");
    AUTO_STRVEC argv = ssh_argv(s->connection, options, command ? command : "sftp");
    channel->socket = dial_helper_connect(&channel->ssh, &argv, true, err);
    return channel->socket >= 0;
}

static void openssh_close(stream *s) {
    openssh_channel *channel = s->channel;
    file_close(&channel->socket);
    dial_helper_stop(&channel->ssh);
    free(channel);
}

static bool read_ready(const struct pollfd *from, buffer *into, bool *ended) {
    if (!from->revents)
        return false;
    ssize_t got = read(from->fd, buffer_reserve(into, READ_SIZE), READ_SIZE);
    if (got > 0)
        buffer_grew(into, (size_t)got);
    else
        *ended = got == 0 || (errno != EINTR && errno != EAGAIN);
    return got > 0;
}

static stream_event openssh_receive(stream *s, buffer *output, buffer *errors, double timeout) {
    openssh_channel *channel = s->channel;
    while (!channel->output_ended || !channel->errors_ended) {
        struct pollfd ends[] = {{channel->output_ended ? -1 : channel->socket, POLLIN, 0},
                                {channel->errors_ended ? -1 : channel->ssh.errors, POLLIN, 0}};
        if (poll(ends, COUNT_OF(ends), clock_poll_timeout(timeout)) <= 0)
            return STREAM_IDLE;
        bool got_output = read_ready(&ends[0], output, &channel->output_ended);
        if (read_ready(&ends[1], errors, &channel->errors_ended) || got_output)
            return STREAM_DATA;
    }
    /* ssh has one status for all its own failures, a refused stream among them. */
    if (channel->ssh.pid > 0)
        channel->status = dial_helper_wait(&channel->ssh);
    return channel->status == SSH_FAILED && !tell_master(s->connection, "-Ocheck") ? STREAM_LOST
                                                                                   : STREAM_END;
}

static int64_t openssh_send(stream *s, const void *bytes, size_t count) {
    const openssh_channel *channel = s->channel;
    ssize_t sent = send(channel->socket, bytes, count, MSG_NOSIGNAL | MSG_DONTWAIT);
    return sent < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : sent;
}

static void openssh_end_input(stream *s) {
    const openssh_channel *channel = s->channel;
    shutdown(channel->socket, SHUT_WR);
}

static int openssh_exit_status(stream *s) {
    const openssh_channel *channel = s->channel;
    return channel->status;
}

static size_t openssh_widen(stream *s) {
    (void)s;
    return OPENSSH_WINDOW;
}

const transport_ops transport_openssh = {
    .connect = openssh_connect,
    .disconnect = openssh_disconnect,
    .open = openssh_open,
    .close = openssh_close,
    .receive = openssh_receive,
    .send = openssh_send,
    .end_input = openssh_end_input,
    .exit_status = openssh_exit_status,
    .widen = openssh_widen,
};
