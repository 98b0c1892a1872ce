#include "run/containers.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"

#include <inttypes.h>

#define FOLDER "containers"
#define RECORD ".json"

static char *name_of(const proc_ref *client, const char *ending) {
    return str_format("%d-%" PRIu64 "%s", client->pid, client->start, ending);
}

char *containers_path(const char *node_dir, const proc_ref *client, const char *ending,
                      errinfo *err) {
    AUTO_FREE char *folder = path_join(node_dir, FOLDER);
    AUTO_FREE char *name = name_of(client, ending);
    return disk_make_dirs(folder, DISK_PRIVATE_DIR, err) ? path_join(folder, name) : NULL;
}

bool containers_write(const char *node_dir, const run_container *container, errinfo *err) {
    AUTO_FREE char *path = containers_path(node_dir, &container->client, RECORD, err);
    AUTO_JSON *record = json_object();
    jsonx_set(record, "client", proc_ref_to_json(&container->client));
    jsonx_set(record, "engine", jsonx_texts(&container->engine));
    jsonx_set(record, "env", jsonx_texts(&container->env));
    jsonx_set_text(record, "id_file", container->id_file);
    if (container->first.pid)
        jsonx_set(record, "first", proc_ref_to_json(&container->first));
    return path && store_write_json(path, record, err);
}

static bool is_listed(const run_containers *list, const char *name) {
    for (size_t i = 0; i < list->count; i++) {
        AUTO_FREE char *own = name_of(&list->items[i].client, RECORD);
        if (str_equal(own, name))
            return true;
    }
    return false;
}

void containers_read(const char *node_dir, run_containers *list) {
    AUTO_FREE char *folder = path_join(node_dir, FOLDER);
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        if (!str_ends_with(names.items[i], RECORD) || is_listed(list, names.items[i]))
            continue;
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        AUTO_JSON *record = store_read_json(path, NULL);
        if (!json_array_size(json_object_get(record, "engine")) || !*jsonx_word(record, "id_file"))
            continue;
        run_container *container = ARRAY_ADD(list->items, list->count);
        container->client = proc_ref_from_json(json_object_get(record, "client"));
        jsonx_get_texts(record, "engine", &container->engine);
        jsonx_get_texts(record, "env", &container->env);
        container->id_file = jsonx_dup_text(record, "id_file");
        if (json_object_get(record, "first"))
            container->first = proc_ref_from_json(json_object_get(record, "first"));
    }
}

void containers_free(run_containers *list) {
    for (size_t i = 0; i < list->count; i++) {
        strvec_free(&list->items[i].engine);
        strvec_free(&list->items[i].env);
        free(list->items[i].id_file);
    }
    free(list->items);
    *list = (run_containers){0};
}

const run_container *containers_begun_by(const run_containers *list, const proc_info *process) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].first.pid == process->pid &&
            list->items[i].first.start == process->start)
            return &list->items[i];
    return NULL;
}

static size_t place_of(const proc_list *list, pid_t pid) {
    size_t at = 0;
    while (at < list->count && list->items[at].pid != pid)
        at++;
    return at;
}

static void replace_clients(const run_containers *list, proc_list *members) {
    for (size_t i = 0; i < list->count; i++) {
        const run_container *container = &list->items[i];
        size_t first = place_of(members, container->first.pid);
        size_t client = place_of(members, container->client.pid);
        if (first == members->count || client == members->count ||
            members->items[first].start != container->first.start ||
            members->items[client].start != container->client.start)
            continue;
        members->items[first].parent = members->items[client].parent;
        members->items[client] = members->items[--members->count];
    }
}

typedef struct {
    const run_containers *list;
    family_test is_founder;
    const void *context;
} wider_family;

static bool founds_or_begins(const void *context, const proc_info *process) {
    const wider_family *family = context;
    return containers_begun_by(family->list, process) ||
           family->is_founder(family->context, process);
}

proc_list containers_collect_family(const run_containers *list, family_test is_founder,
                                    const void *context) {
    proc_list members =
        family_collect(founds_or_begins, &(wider_family){list, is_founder, context});
    replace_clients(list, &members);
    return members;
}

bool containers_stand_for(const run_containers *list, const proc_info *process,
                          const proc_ref *client) {
    const run_container *container = containers_begun_by(list, process);
    return container && container->client.pid == client->pid &&
           container->client.start == client->start;
}

run_containers containers_of_attempt(const run *r) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    run_containers list = {0};
    for (size_t i = 0; last && i < attempt_keepers_per_node(last); i++) {
        AUTO_FREE char *node_dir = store_node_dir(r->dir, last->number, i);
        containers_read(node_dir, &list);
    }
    return list;
}
