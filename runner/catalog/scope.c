#include "catalog/scope.h"

#include "base/str.h"
#include "catalog/catalog.h"
#include "os/path.h"
#include "store/store.h"

#include <string.h>

/* Of a path elsewhere, the rest is the site's choice: /data/me, /scratch/cache. */
enum { TELLING_PARTS = 3 };

catalog_scope scope_of(const settings *resolved, const char *run_id) {
    AUTO_FREE char *project = settings_path(resolved, "trainer.dir");
    AUTO_FREE char *home = store_home();
    const char *pattern = settings_text(resolved, "checkpoint.pattern");
    catalog_scope scope = {.dir = settings_path(resolved, "checkpoint.dir"),
                           .project = path_canonical(project ? project : "."),
                           .home = path_canonical(home),
                           .pattern = str_is_empty(pattern) ? NULL : pattern,
                           .run_id = run_id};
    scope.real_dir = path_canonical(scope.dir);
    scope.is_dedicated = !path_below(scope.project, scope.real_dir);
    scope.is_own = run_id && scope.is_dedicated && catalog_is_own_folder(scope.dir, run_id);
    return scope;
}

void scope_free(catalog_scope *scope) {
    free(scope->dir);
    free(scope->real_dir);
    free(scope->project);
    free(scope->home);
    *scope = (catalog_scope){0};
}

static char *rebased(const char *path, const char *from, const char *to) {
    const char *below = path_below(path, from);
    return str_is_empty(below) ? str_dup(path) : path_join(to, below);
}

char *scope_spelled(const catalog_scope *scope, const char *real) {
    return rebased(real, scope->real_dir, scope->dir);
}

char *scope_real(const catalog_scope *scope, const char *path) {
    return rebased(path, scope->dir, scope->real_dir);
}

/* What follows the last folder that two paths share. */
static const char *own_part(const char *path, const char *other) {
    const char *rest = path;
    for (size_t i = 0; path[i] && (path[i] == other[i] || (!other[i] && path[i] == '/')); i++) {
        rest = path[i] == '/' ? path + i + 1 : rest;
        if (!other[i])
            break;
    }
    return rest;
}

static const char *telling_part(const catalog_scope *scope, const char *path) {
    const char *in_project = path_below(path, scope->project);
    const char *rest = path_below(path, scope->home);
    if (in_project && !rest)
        return in_project;
    rest = rest ? rest : own_part(path, scope->project);
    if (*rest == '.' || strstr(rest, "/."))
        return rest;
    const char *start = rest + strlen(rest);
    for (int parts = 0; start > rest && (start[-1] != '/' || ++parts < TELLING_PARTS);)
        start--;
    return start;
}

checkpoint_site scope_site(const catalog_scope *scope, const char *path, bool written) {
    const char *below = path_below(path, scope->dir);
    return (checkpoint_site){
        path,           below ? below : telling_part(scope, path),
        scope->pattern, below && scope->is_dedicated,
        written,        .in_project = path_below(path, scope->project) != NULL};
}

typedef struct {
    const catalog_scope *scope;
    const strvec *skipped;
} exclusions;

/* With checkpoint.dir = models, the default folders of other runs lie inside this run's. */
static bool is_excluded(const void *context, const char *path) {
    const exclusions *rules = context;
    const char *name = path_name(path);
    AUTO_FREE char *real = scope_real(rules->scope, path);
    return str_equal(real, rules->scope->home) ||
           (rules->skipped && strvec_contains(rules->skipped, path)) ||
           (!str_equal(name, rules->scope->run_id) && store_has_run(name));
}

bool scope_scan(const catalog_scope *scope, const strvec *skipped, checkpoint_listing *listing,
                errinfo *err) {
    scan_options options = {scope->pattern, is_excluded, &(exclusions){scope, skipped}};
    return checkpoint_scan(scope->dir, &options, listing, err);
}
