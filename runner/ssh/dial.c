#include "ssh/dial.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/spawn.h"
#include "ssh/transport.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

bool dial_helper_start(dial_helper *helper, const strvec *argv, int socket, bool quiet,
                       errinfo *err) {
    int errors[2];
    /* A proxy's complaints are read only after a failure, and a full pipe must not hold it up. */
    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_system(err, "cannot run %s", argv->items[0]);
    spawn_options options = {.argv = argv, .input = socket, .output = socket, .errors = errors[1]};
    options.new_session = quiet;
    options.tethered = true;
    pid_t child = spawn_start(&options, err);
    close(errors[1]);
    if (child < 0) {
        close(errors[0]);
        return false;
    }
    *helper = (dial_helper){child, errors[0]};
    return true;
}

int dial_helper_connect(dial_helper *helper, const strvec *argv, bool quiet, errinfo *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_system(err, "cannot run %s", argv->items[0]);
        return -1;
    }
    if (!dial_helper_start(helper, argv, ends[1], quiet, err))
        file_close(&ends[0]);
    close(ends[1]);
    return ends[0];
}

char *dial_helper_complaint(const dial_helper *helper) {
    enum { KEPT = 1500 };
    char text[1 << 16];
    ssize_t got = helper->errors > 0 ? read(helper->errors, text, sizeof text - 1) : 0;
    text[got > 0 ? got : 0] = '\0';
    return str_dup(str_trim(got > KEPT ? text + got - KEPT : text));
}

int dial_helper_wait(dial_helper *helper) {
    int status = spawn_wait(helper->pid);
    helper->pid = 0;
    return status;
}

void dial_helper_stop(dial_helper *helper) {
    if (helper->pid > 0) {
        /* An ssh at a prompt puts the terminal right before it obeys this. */
        kill(helper->pid, SIGTERM);
        kill(helper->pid, SIGCONT);
        spawn_wait(helper->pid);
    }
    if (helper->errors > 0)
        close(helper->errors);
    *helper = (dial_helper){0};
}

/* `ssh -G` writes a hop as [user@]host[:port], with brackets around a numeric host. As a
 * destination ssh takes neither brackets nor a port, and no IPv6 address in a URL. */
static char *hop_destination(const char *hop, const char **port) {
    const char *at = strrchr(hop, '@');
    const char *host = at ? at + 1 : hop;
    const char *name = host + (*host == '[');
    int length = (int)strcspn(name, *host == '[' ? "]" : ":");
    const char *colon = strchr(name + length, ':');
    *port = colon ? colon + 1 : NULL;
    return str_format("%.*s%.*s", (int)(host - hop), hop, length, name);
}

/* The last hop forwards to the host, and ssh reaches that hop through the ones before. */
static bool jump_argv(const hostconf *conf, strvec *argv, errinfo *err) {
    AUTO_FREE char *hops = hostconf_expand(conf, hostconf_text(conf, "proxyjump"));
    char *comma = strrchr(hops, ',');
    const char *port = NULL;
    AUTO_FREE char *destination = hop_destination(comma ? comma + 1 : hops, &port);
    AUTO(hostconf_free) hostconf hop = {0};
    if (!hostconf_resolve(&hop, destination, conf->config_file, err))
        return false;
    hostconf_ssh_argv(&hop, argv);
    if (port)
        strvec_addf(argv, "-p%s", port);
    if (comma)
        strvec_addf(argv, "-J%.*s", (int)(comma - hops), hops);
    strvec_addf(argv, "-W[%s]:%s", hostconf_text(conf, "hostname"), hostconf_text(conf, "port"));
    strvec_add(argv, "--");
    strvec_add(argv, destination);
    return true;
}

static void proxy_argv(const hostconf *conf, strvec *argv) {
    AUTO_FREE char *command = hostconf_expand(conf, hostconf_text(conf, "proxycommand"));
    const char *shell = getenv("SHELL");
    strvec_add(argv, str_is_empty(shell) ? "/bin/sh" : shell);
    strvec_add(argv, "-c");
    strvec_addf(argv, "exec %s", command);
}

/* Returns the socket, or -1 with errno set. */
static int connect_to(const struct addrinfo *address, const hostconf *conf) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    int trouble = connect(fd, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    if (trouble == EINPROGRESS) {
        socklen_t size = sizeof trouble;
        int timeout = clock_poll_timeout((double)hostconf_connect_timeout(conf));
        trouble = ETIMEDOUT;
        if (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, timeout) > 0)
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &trouble, &size);
    }
    if (trouble) {
        close(fd);
        errno = trouble;
        return -1;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static int dial_directly(const hostconf *conf, errinfo *err) {
    const char *host = hostconf_text(conf, "hostname");
    const char *port = hostconf_text(conf, "port");
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM};
    if (!hostconf_is(conf, "addressfamily", "any"))
        wanted.ai_family = hostconf_is(conf, "addressfamily", "inet") ? AF_INET : AF_INET6;
    struct addrinfo *found = NULL;
    int trouble = getaddrinfo(host, port, &wanted, &found);
    int fd = -1;
    for (const struct addrinfo *each = trouble ? NULL : found; each && fd < 0; each = each->ai_next)
        fd = connect_to(each, conf);
    if (trouble) {
        error_fail(err, "cannot find the host %s: %s", host, gai_strerror(trouble));
        error_hint(err, "Check the name, or give it a Host entry in the SSH config.");
    } else if (fd < 0) {
        error_system(err, "cannot connect to %s (%s port %s)", conf->alias, host, port);
    }
    if (fd < 0)
        transport_blame_network(err);
    if (!trouble)
        freeaddrinfo(found);
    return fd;
}

int dial_host(const hostconf *conf, dial_helper *proxy, errinfo *err) {
    AUTO_STRVEC argv = {0};
    if (*hostconf_text(conf, "proxycommand"))
        proxy_argv(conf, &argv);
    else if (!*hostconf_text(conf, "proxyjump"))
        return dial_directly(conf, err);
    else if (!jump_argv(conf, &argv, err))
        return -1;
    return dial_helper_connect(proxy, &argv, false, err);
}
