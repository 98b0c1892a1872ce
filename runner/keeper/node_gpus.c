#include "keeper/node_gpus.h"

#include "base/str.h"
#include "gpu/mask.h"
#include "keeper/remote.h"
#include "launch/setup.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "run/run.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>

static const double POLL_PAUSE = 0.05;

static void tell(const keeper_options *at, size_t rank, const char *prefix, const char *text) {
    AUTO_FREE char *path = store_log_path(at->run_dir, at->attempt, at->node, rank);
    AUTO_FREE char *dir = path_parent(path);
    AUTO_FREE char *line = str_format("%s%s\n", prefix, text);
    disk_make_dirs(dir, DISK_PRIVATE_DIR, NULL);
    AUTO_CLOSE int log = disk_open(path, O_WRONLY | O_CREAT | O_APPEND, DISK_PRIVATE, NULL);
    if (log >= 0)
        disk_write(log, path, line, strlen(line), NULL);
}

static bool may_wait_on(const keeper_options *at, errinfo *err) {
    AUTO_STRVEC orders = {0};
    clock_sleep(POLL_PAUSE);
    attempt_read_orders(at->run_dir, at->attempt, &orders);
    return !(strvec_contains(&orders, ORDER_TERMINATE) || strvec_contains(&orders, ORDER_KILL)) ||
           error_fail(err, "the attempt was stopped before %s had its GPUs", proc_host_name());
}

static bool await_grant(const keeper_options *at, size_t rank, reservation *r, placement *granted,
                        errinfo *err) {
    AUTO_FREE char *told = str_dup("");
    do {
        AUTO(reserve_answer_free) reserve_answer answer = reserve_poll(r);
        if (answer.verdict == RESERVE_REFUSED) {
            tell(at, rank, LAUNCH_FAILURE_PREFIX, answer.why);
            return error_fail(err, "%s", answer.why);
        }
        if (answer.verdict == RESERVE_GRANTED) {
            *granted = placement_copy(&answer.where);
            return true;
        }
        if (*answer.why && !str_equal(told, answer.why))
            tell(at, rank, "runner: waiting: ", answer.why);
        str_replace(&told, answer.why);
    } while (may_wait_on(at, err));
    return false;
}

/* Under MPI each rank has a keeper, and the others of a node learn its GPUs from the first. The
 * folder is listed because NFS may answer from its cache that a file is not there. */
static bool await_first_keeper(const keeper_options *at, const char *path, placement *granted,
                               errinfo *err) {
    AUTO_FREE char *dir = path_parent(path);
    do {
        AUTO_STRVEC names = {0};
        file_list(dir, &names, NULL);
        AUTO_JSON *stored = store_read_json(path, NULL);
        *granted = placement_from_json(json_object_get(stored, "nodes"));
    } while (!granted->node_count && may_wait_on(at, err));
    return granted->node_count > 0;
}

static bool share(const char *path, const placement *granted, errinfo *err) {
    AUTO_JSON *stored = json_object();
    jsonx_set(stored, "nodes", placement_to_json(granted));
    return store_write_json(path, stored, err);
}

static void export_mask(const placement_node *node) {
    AUTO_STRVEC env = {0};
    placement_assign_mask(node, &env);
    for (size_t i = 0; i < env.count; i++) {
        char *value = env.items[i];
        const char *name = strsep(&value, "=");
        if (value)
            setenv(name, value, 1);
        else
            unsetenv(name);
    }
}

bool keeper_reserve_node(keeper_options *options, reservation **held, errinfo *err) {
    AUTO_SPEC spec = {0};
    AUTO_MASKS named = gpu_masks_inherited();
    if (options->adopt || options->node == 0 || named.count ||
        !run_read_spec(options->run_dir, options->attempt, &spec, NULL))
        return true;
    size_t rank = options->node * spec_ranks_per_keeper(&spec);
    size_t node = rank / spec.ranks_per_node;
    if (node >= spec.where.node_count || spec.where.nodes[node].mask)
        return true;
    keeper_load_environment(options->run_dir, options->attempt);
    AUTO_FREE char *dir = store_attempt_dir(options->run_dir, options->attempt);
    AUTO_FREE char *path = str_format("%s/gpus.%zu.json", dir, node);
    AUTO(placement_free) placement granted = {0};
    if (rank % spec.ranks_per_node == 0) {
        AUTO_RUN r = {0};
        AUTO_SETTINGS *s = run_open_dir(&r, options->run_dir, err) ? run_settings(&r, err) : NULL;
        if (!s)
            return false;
        *held = reserve_join(s, r.id, known_int((int64_t)spec.where.nodes[node].gpu_count));
        if (!await_grant(options, rank, *held, &granted, err) || !share(path, &granted, err))
            return false;
        if (options->reservation_fd < 0)
            options->reservation_fd = reserve_held_fd(*held);
    } else if (!await_first_keeper(options, path, &granted, err)) {
        return false;
    }
    export_mask(&granted.nodes[0]);
    return true;
}
