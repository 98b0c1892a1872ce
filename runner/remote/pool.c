#include "remote/pool.h"

#include "base/str.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/worker.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

void pool_free(host_pool *pool) {
    for (size_t i = 0; i < pool->count; i++) {
        free(pool->hosts[i].alias);
        json_decref(pool->hosts[i].answer);
    }
    free(pool->hosts);
    *pool = (host_pool){0};
}

static bool means_the_pool(const char *hosts) {
    return str_equal(hosts, "any") || str_equal(hosts, "all");
}

bool pool_is_named(const char *hosts) {
    return hosts && (means_the_pool(hosts) || strchr(hosts, ','));
}

void pool_add(host_pool *pool, const char *alias) {
    for (size_t i = 0; i < pool->count; i++)
        if (str_equal(pool->hosts[i].alias, alias))
            return;
    ARRAY_ADD(pool->hosts, pool->count)->alias = str_dup(alias);
}

bool pool_add_named(host_pool *pool, const char *hosts, const settings *s, errinfo *err) {
    const char *list = means_the_pool(hosts) ? settings_text(s, "remote.pool") : hosts;
    AUTO_STRVEC aliases = {0};
    strvec_split(&aliases, list ? list : "", ", ");
    if (!aliases.count) {
        error_usage(err, "--host %s names no host%s", hosts,
                    list ? "" : ": remote.pool is not set");
        return error_hint(err, "List SSH aliases in runner.properties: remote.pool = atlas, uni");
    }
    if (aliases.count > POOL_MAX_HOSTS)
        return error_usage(err, "up to %d hosts can be asked, and these are %zu", POOL_MAX_HOSTS,
                           aliases.count);
    for (size_t i = 0; i < aliases.count; i++)
        pool_add(pool, aliases.items[i]);
    return true;
}

static unsigned as_alarm(double seconds) {
    return (unsigned)ceil(fmin(fmax(seconds, 1), INT32_MAX));
}

static double login_seconds(const settings *s) {
    return settings_real(s, "remote.timeout").value;
}

static unsigned answer_seconds;

static void allow_for_the_answer(void) {
    alarm(answer_seconds);
}

peer *pool_connect(const settings *s, const char *alias, double patience, errinfo *err) {
    AUTO_SETTINGS *its = alias ? settings_for_host(s, alias, err) : settings_copy(s);
    if (!its)
        return NULL;
    setsid();
    setenv("SSH_ASKPASS_REQUIRE", "never", 1);
    unsetenv("DISPLAY");
    signal(SIGALRM, SIG_DFL);
    answer_seconds = as_alarm(fmax(patience, login_seconds(its)));
    alarm(alias ? as_alarm(login_seconds(its)) : answer_seconds);
    peer *p = peer_new(s, (connection_options){.alias = alias}, err);
    if (p)
        p->on_greeting = allow_for_the_answer;
    return p;
}

typedef struct {
    const settings *s;
    const pool_question *q;
    const char *alias;
} errand;

static json_t *ask_in_worker(void *context) {
    const errand *e = context;
    errinfo err;
    AUTO_PEER *p = pool_connect(e->s, e->alias, e->q->patience, &err);
    json_t *answer = p ? e->q->ask(p, e->q->context, &err) : NULL;
    if (answer)
        return answer;
    json_t *failure = message_of_error(&err);
    bool was_heard = p && p->has_answered && !connection_was_lost(&err) && err.system != ENOEXEC;
    jsonx_set(failure, "unreachable", json_boolean(e->alias && !was_heard));
    return failure;
}

static void take_result(pool_host *host, json_t *result, double seconds) {
    host->is_done = true;
    host->is_unreachable = !result || jsonx_get_flag(result, "unreachable");
    if (!result)
        error_fail(&host->trouble, "%s gave no answer in %s",
                   host->alias ? host->alias : "this machine", units_duration(seconds).text);
    else if (message_check(result, &host->trouble))
        host->answer = json_incref(result);
}

void pool_ask(host_pool *pool, const settings *s, const pool_question *q) {
    AUTO_FREE worker *workers = mem_alloc(pool->count, sizeof *workers);
    AUTO_FREE struct pollfd *pipes = mem_alloc(pool->count, sizeof *pipes);
    double began = clock_steady();
    connection_prepare_for_many();
    for (size_t i = 0; i < pool->count; i++) {
        pool_host *host = &pool->hosts[i];
        host->is_done = host->is_unreachable =
            !worker_start(&workers[i], ask_in_worker, &(errand){s, q, host->alias}, &host->trouble);
    }
    for (bool is_over = false; !is_over;) {
        size_t busy = 0;
        for (size_t i = 0; i < pool->count; i++) {
            AUTO_JSON *result = NULL;
            if (worker_collect(&workers[i], &result))
                take_result(&pool->hosts[i], result, floor(clock_steady() - began));
            if (worker_is_busy(&workers[i]))
                pipes[busy++] = (struct pollfd){workers[i].fd, POLLIN, 0};
        }
        is_over = !busy || (q->is_enough && q->is_enough(pool));
        if (!is_over)
            poll(pipes, busy, -1);
    }
    for (size_t i = 0; i < pool->count; i++)
        worker_cancel(&workers[i]);
}
