#include "cli/watch_hosts.h"

#include "base/str.h"
#include "cli/remote.h"
#include "cli/watch_reading.h"
#include "os/clock.h"
#include "os/family.h"
#include "os/file.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 15, RETRY_SECONDS = 3, READ_BYTES = 256 << 10 };

typedef struct {
    pid_t child; /* 0 while there is none */
    int socket;
    buffer received;
    json_t *asked; /* the latest question */
    bool is_asking;
    double next; /* clock_steady of the next question, or the next child */
} feeder;

struct watch_hosts {
    host_pool *pool;
    const settings *s;
    double interval;
    feeder *feeders;
};

watch_hosts *watch_hosts_new(host_pool *pool, const settings *s, double interval) {
    watch_hosts *hosts = mem_alloc(1, sizeof *hosts);
    *hosts = (watch_hosts){pool, s, interval, mem_alloc(pool->count, sizeof(feeder))};
    return hosts;
}

/* False at the end of the input. With nothing to read from a socket that does not block, true. */
static bool read_more(int socket, buffer *received) {
    ssize_t got = read(socket, buffer_reserve(received, READ_BYTES), READ_BYTES);
    buffer_grew(received, got > 0 ? (size_t)got : 0);
    return got > 0 || (got < 0 && errno == EAGAIN);
}

static bool say(int socket, const json_t *fields) {
    AUTO_BUFFER text = {0};
    message_format(fields, NULL, &text);
    return send(socket, text.data, text.length, MSG_NOSIGNAL) == (ssize_t)text.length;
}

static _Noreturn void feed(int socket, const settings *s, const char *alias) {
    errinfo err;
    buffer received = {0};
    peer *p = pool_connect(s, alias, PATIENCE_SECONDS, &err);
    for (bool ok = p && peer_greet(p, &err); ok;) {
        AUTO_MESSAGE asked = {0};
        AUTO_MESSAGE answer = {.fields = json_object()};
        alarm(0);
        while (!asked.fields)
            if (!read_more(socket, &received) || !message_take(&received, &asked, NULL))
                _exit(0);
        alarm(PATIENCE_SECONDS);
        if (alias)
            ok = peer_ask(p, "watch", asked.fields, NULL, &answer, &err);
        else
            watch_answer(asked.fields, answer.fields);
        alarm(0);
        if (ok)
            say(socket, answer.fields);
    }
    say(socket, message_of_error(&err));
    peer_free(&p);
    _exit(0);
}

static void start(const watch_hosts *hosts, feeder *f, const char *alias) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        family_die_with_parent();
        if (spawn_prepare_child(&(spawn_options){0}, ends[1]))
            feed(ends[1], hosts->s, alias);
        _exit(1);
    }
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return;
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *f = (feeder){.child = child, .socket = ends[0]};
}

static void stop(feeder *f) {
    if (f->child) {
        spawn_kill(f->child);
        close(f->socket);
    }
    buffer_free(&f->received);
    json_decref(f->asked);
    *f = (feeder){.next = clock_steady() + RETRY_SECONDS};
}

static void collect(const watch_hosts *hosts, feeder *f, pool_host *host) {
    AUTO_MESSAGE m = {0};
    bool is_open = read_more(f->socket, &f->received) && message_take(&f->received, &m, NULL);
    if (is_open && !m.fields)
        return;
    json_decref(TAKE(host->answer));
    host->is_done = true;
    host->is_unreachable = is_open ? !message_check(m.fields, &host->trouble)
                                   : !error_fail(&host->trouble, "it gives no answer");
    if (host->is_unreachable) {
        stop(f);
        return;
    }
    host->answer = TAKE(m.fields);
    f->is_asking = false;
    f->next = clock_steady() + (jsonx_get_flag(host->answer, "behind") ? 0 : hosts->interval / 2);
}

/* The plain id if it is that host's run, else null. */
static json_t *id_on(const char *alias, const char *name) {
    const char *id = NULL;
    AUTO_FREE char *its = name ? remote_split_run(name, &id) : NULL;
    return jsonx_text(str_equal(its, alias) ? id : NULL);
}

void watch_hosts_update(watch_hosts *hosts, const char *pinned, const char *subject,
                        size_t metric) {
    for (size_t i = 0; i < hosts->pool->count; i++) {
        feeder *f = &hosts->feeders[i];
        pool_host *host = &hosts->pool->hosts[i];
        if (!f->child && clock_steady() >= f->next)
            start(hosts, f, host->alias);
        if (f->child)
            collect(hosts, f, host);
        AUTO_JSON *asked = json_pack("{sfsososI}", "interval", hosts->interval, "pinned",
                                     id_on(host->alias, pinned), "subject",
                                     id_on(host->alias, subject), "metric", (json_int_t)metric);
        if (!f->child || f->is_asking || (clock_steady() < f->next && json_equal(asked, f->asked)))
            continue;
        f->is_asking = say(f->socket, asked);
        json_decref(f->asked);
        f->asked = TAKE(asked);
    }
}

void watch_hosts_list_sources(const watch_hosts *hosts, struct pollfd *sources) {
    for (size_t i = 0; i < hosts->pool->count; i++)
        sources[i] =
            (struct pollfd){hosts->feeders[i].child ? hosts->feeders[i].socket : -1, POLLIN, 0};
}

void watch_hosts_free(watch_hosts **hosts) {
    for (size_t i = 0; *hosts && i < (*hosts)->pool->count; i++)
        stop(&(*hosts)->feeders[i]);
    if (*hosts)
        free((*hosts)->feeders);
    mem_release(hosts);
}
