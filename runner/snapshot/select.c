#include "snapshot/select.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/ignore.h"
#include "snapshot/kinds.h"
#include "snapshot/manifest.h"
#include "snapshot/tracked.h"
#include "store/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

enum { OMISSIONS_KEPT = 1000 };

/* Why something is left out without a word. */
static const char unremarkable[] = "";
static const char ignored[] = "ignored by git";

typedef struct folder folder;
struct folder {
    char *path; /* below the root, with a last slash; "" for the root */
    folder *parent;
    folder *checkout;     /* the top of the git checkout that it is in, or NULL */
    folder_kind kind;     /* FOLDER_DATA and FOLDER_OUTPUT pass down to the folders inside */
    const char *left_out; /* why, if it is entered only for tracked, named or included files */
    bool included;
    bool starts_afresh; /* the ignore rules above it do not apply */
    bool told;          /* that its data is left out */
    ignore_list ignores;
    char *git_dir;  /* of a checkout's top, */
    strvec tracked; /* and its index, read when first needed */
    bool has_read_index;
};

typedef struct {
    folder **items;
    size_t count, next;
} folder_queue;

typedef struct {
    const select_rules *rules;
    select_visitor visit;
    void *context;
    select_report *report;
    ignore_list include, exclude;
    char *store;
    bool in_home;
    folder_queue queues[3]; /* the trainer's folder, other code, data */
    size_t names, data_names, files;
    int64_t bytes;
    buffer path; /* absolute, of what is being looked at */
    size_t root_length;
} walk;

void select_rules_free(select_rules *rules) {
    strvec_free(&rules->programs);
    strvec_free(&rules->named);
    strvec_free(&rules->outputs);
    strvec_free(&rules->include);
    strvec_free(&rules->exclude);
}

void select_report_free(select_report *report) {
    for (size_t i = 0; i < report->omitted_count; i++)
        free(report->omitted[i].path);
    free(report->omitted);
    free(report->warning);
    *report = (select_report){0};
}

static void omit(walk *w, const char *path, const char *ending, const char *why) {
    select_report *report = w->report;
    if (why == unremarkable)
        return;
    if (report->omitted_count == OMISSIONS_KEPT)
        report->more_omitted++;
    else
        *ARRAY_ADD(report->omitted, report->omitted_count) =
            (omission){str_format("%s%s", path, ending), why};
}

static const char *over_limit(walk *w) {
    if (!w->report->warning)
        w->report->warning = str_format(
            "%s is too large to keep whole, so later edits to some of it will reach the run; "
            "--dry-run lists what is left out, and code.exclude or code.root narrows it",
            w->rules->root);
    return "over the limit";
}

static const char *relative(const walk *w) {
    return w->path.data + w->root_length;
}

static bool is_tracked(const folder *in, const char *path) {
    folder *top = in->checkout;
    if (!top)
        return false;
    if (!top->has_read_index)
        tracked_read(top->git_dir, &top->tracked);
    top->has_read_index = true;
    return tracked_has(&top->tracked, path + strlen(top->path));
}

static bool is_ignored(const folder *in, const char *path, bool is_folder) {
    for (; in; in = in->starts_afresh ? NULL : in->parent) {
        ignore_verdict verdict = ignore_match(&in->ignores, path + strlen(in->path), is_folder);
        if (verdict != IGNORE_SILENT)
            return verdict == IGNORE_MATCHED;
    }
    return false;
}

static bool leads_to_any(const char *path, const strvec *targets) {
    for (size_t i = 0; i < targets->count; i++)
        if (path_below(targets->items[i], path))
            return true;
    return false;
}

static bool holds_data(const folder *f) {
    return f->kind == FOLDER_DATA || f->kind == FOLDER_MODELS || f->kind == FOLDER_OUTPUT;
}

static const char *name_of_data(const folder *f) {
    return f->kind == FOLDER_DATA ? "data" : "output";
}

/* Once, by the topmost folder. */
static void omit_data(walk *w, folder *f) {
    while (holds_data(f->parent))
        f = f->parent;
    if (!f->told)
        omit(w, f->path, "", name_of_data(f));
    f->told = true;
}

/* Configs count at the top of data/ and models/, as in models/yolov5s.yaml. */
static const char *judge_among_data(const walk *w, const folder *in, file_kind kind) {
    bool at_top = in->kind != FOLDER_OUTPUT && !holds_data(in->parent);
    bool is_setting = kind == KIND_CONFIG && (at_top || is_tracked(in, relative(w)));
    return kind == KIND_SOURCE || is_setting ? NULL : name_of_data(in);
}

/* Why the name rules the file out, or NULL. */
static const char *judge_name(const walk *w, const folder *in, file_kind kind) {
    const char *path = relative(w);
    if (kind == KIND_LITTER || kind == KIND_SECRET)
        return kind == KIND_SECRET ? "secret" : unremarkable;
    if (in->left_out && (in->left_out != ignored || !is_tracked(in, path)))
        return unremarkable;
    if (is_ignored(in, path, false) && !is_tracked(in, path))
        return ignored;
    if (w->in_home && (*path == '.' || (kind != KIND_SOURCE && kind != KIND_CONFIG && !*in->path &&
                                        !leads_to_any(w->path.data, &w->rules->named))))
        return unremarkable;
    if (holds_data(in))
        return judge_among_data(w, in, kind);
    if (kind_is_data(kind) && !is_tracked(in, path))
        return "data";
    return strvec_contains(&w->rules->outputs, w->path.data) ? "output" : NULL;
}

/* A link to elsewhere is how data usually comes into a project. */
static bool is_link_within(const walk *w) {
    AUTO_FREE char *target = file_read_link(w->path.data);
    AUTO_FREE char *real = path_canonical(w->path.data);
    return target && *target != '/' && path_below(real, w->rules->root);
}

/* Files that are neither source nor tracked get half the room, so that they crowd out no code. */
static const char *judge_content(walk *w, const folder *in, file_kind kind,
                                 const struct stat *info) {
    if (S_ISLNK(info->st_mode) && !is_link_within(w))
        return "a link to elsewhere";
    bool is_code = kind == KIND_SOURCE || is_tracked(in, relative(w));
    /* A flag or a lock, such as STOP, must not come back once it has been removed. */
    if (!is_code && kind == KIND_OTHER && !info->st_size)
        return "empty";
    if (info->st_size > (is_code ? SELECT_LARGE_CODE_BYTES : SELECT_LARGE_BYTES))
        return "large";
    if (!is_code && w->rules->is_output && w->rules->is_output(w->rules->context, w->path.data))
        return "output";
    int share = is_code ? 1 : 2;
    bool fits = w->files < (size_t)(SELECT_MAX_FILES / share) &&
                w->bytes + info->st_size <= SELECT_MAX_BYTES / share;
    return fits ? NULL : over_limit(w);
}

static const char *take_file(walk *w, const folder *in, int dir_fd, const char *name) {
    const char *path = relative(w);
    if (ignore_match(&w->exclude, path, false) == IGNORE_MATCHED)
        return "code.exclude";
    bool wanted = in->included || ignore_match(&w->include, path, false) == IGNORE_MATCHED ||
                  strvec_contains(&w->rules->programs, w->path.data);
    file_kind kind = kind_of_file(name);
    const char *why = wanted && kind != KIND_LITTER ? NULL : judge_name(w, in, kind);
    struct stat info;
    if (why)
        return why;
    if (fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
        (!S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode)))
        return unremarkable;
    if (info.st_size > SNAPSHOT_MAX_FILE_BYTES)
        return "large";
    why = !wanted                         ? judge_content(w, in, kind, &info)
          : w->files < SNAPSHOT_MAX_FILES ? NULL
                                          : over_limit(w);
    if (why || !w->visit(w->context, path, &info))
        return why ? why : "unreadable";
    w->files++;
    w->bytes += wanted ? 0 : info.st_size;
    return NULL;
}

static bool has_inside(const walk *w, const char *name) {
    AUTO_FREE char *path = path_join(w->path.data, name);
    return file_exists(path);
}

/* Why a folder is not searched, or NULL. */
static const char *judge_folder(const walk *w, const folder *in, folder_kind kind) {
    const char *path = relative(w);
    if (in->left_out || is_ignored(in, path, true))
        return in->left_out ? in->left_out : ignored;
    if (kind == FOLDER_ENVIRONMENT)
        return "environment";
    if (kind == FOLDER_RECORDS && !has_inside(w, "__init__.py"))
        return "output";
    if (*path_name(path) == '.' && (w->in_home || !is_tracked(in, path)))
        return "hidden";
    bool is_unrelated = w->in_home && !*in->path && !has_inside(w, "__init__.py") &&
                        !leads_to_any(w->path.data, &w->rules->named);
    return is_unrelated ? "not named by the command" : NULL;
}

static void enqueue(walk *w, const folder *f, bool is_near) {
    folder_queue *queue = &w->queues[holds_data(f) && !f->included ? 2 : is_near ? 0 : 1];
    queue->items = mem_extend(queue->items, queue->count, sizeof(folder *));
    folder *copy = queue->items[queue->count++] = mem_alloc(1, sizeof *copy);
    *copy = *f;
}

static const char *take_folder(walk *w, folder *in) {
    const char *path = relative(w);
    folder f = {.parent = in, .checkout = in->checkout, .kind = kind_of_folder(path)};
    if (f.kind == FOLDER_LITTER || str_equal(w->path.data, w->store))
        return unremarkable;
    if (ignore_match(&w->exclude, path, true) == IGNORE_MATCHED)
        return "code.exclude";
    f.included = in->included || ignore_match(&w->include, path, true) == IGNORE_MATCHED;
    const char *why = f.included ? NULL : judge_folder(w, in, f.kind);
    bool is_on_the_way = path_below(w->rules->work, w->path.data);
    if (str_equal(w->rules->work, w->path.data)) {
        f.starts_afresh = why != NULL;
        why = NULL;
    }
    if (why && !is_on_the_way && !ignore_leads_into(&w->include, path) &&
        !(why == ignored &&
          (is_tracked(in, path) || leads_to_any(w->path.data, &w->rules->programs))))
        return in->left_out ? unremarkable : why;
    if (is_on_the_way)
        f.kind = FOLDER_CODE;
    else if (strvec_contains(&w->rules->outputs, w->path.data))
        f.kind = FOLDER_OUTPUT;
    else if (in->kind != FOLDER_CODE && f.kind != FOLDER_CONFIGS)
        f.kind = in->kind;
    if (f.kind > FOLDER_OUTPUT || (f.kind == FOLDER_CONFIGS && in->kind == FOLDER_OUTPUT))
        f.kind = in->kind;
    f.left_out = why;
    f.path = str_format("%s/", path);
    enqueue(w, &f, is_on_the_way || path_below(w->path.data, w->rules->work));
    return in->left_out ? NULL : why;
}

/* Each name is followed by a NUL and preceded by 'd' for a folder, or '-'. */
typedef struct {
    buffer names;
    size_t count, files;
    bool has_source, has_ignores, is_checkout, is_package, is_environment, is_cut;
} listing;

static void note_name(listing *l, const char *name, bool is_folder) {
    buffer_add_char(&l->names, is_folder ? 'd' : '-');
    buffer_add(&l->names, name, strlen(name) + 1);
    l->count++;
    l->files += !is_folder;
    l->has_source = l->has_source || (!is_folder && kind_of_file(name) == KIND_SOURCE);
    l->has_ignores |= *name == '.' && str_equal(name, ".gitignore");
    l->is_checkout |= *name == '.' && str_equal(name, ".git");
    l->is_package |= *name == '_' && str_equal(name, "__init__.py");
    l->is_environment |= str_equal(name, is_folder ? "conda-meta" : "pyvenv.cfg");
}

static void list_folder(DIR *dir, size_t limit, listing *l) {
    for (const struct dirent *entry; (entry = readdir(dir));) {
        const char *name = entry->d_name;
        struct stat info;
        if (*name == '.' && (!name[1] || str_equal(name, "..")))
            continue;
        if ((l->is_cut = l->count == limit))
            return;
        note_name(l, name,
                  entry->d_type == DT_DIR ||
                      (entry->d_type == DT_UNKNOWN &&
                       fstatat(dirfd(dir), name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                       S_ISDIR(info.st_mode)));
    }
}

static void read_rules(const walk *w, folder *f, const listing *l) {
    if (l->is_checkout && !(w->in_home && !*f->path)) {
        f->checkout = f;
        f->starts_afresh = true;
        f->git_dir = tracked_git_dir(w->path.data);
        AUTO_FREE char *excludes = path_join(f->git_dir, "info/exclude");
        ignore_read_personal(&f->ignores);
        ignore_read(&f->ignores, excludes);
    }
    /* A home's own .gitignore is for dotfiles, and often ignores everything else. */
    if (l->has_ignores && !(w->in_home && !*f->path)) {
        AUTO_FREE char *path = path_join(w->path.data, ".gitignore");
        ignore_read(&f->ignores, path);
    }
}

static void take_names(walk *w, folder *f, int dir_fd, const listing *l) {
    size_t length = w->path.length;
    for (size_t at = 0; at < l->names.length; at += strlen(l->names.data + at) + 1) {
        const char *name = l->names.data + at + 1;
        bool is_folder = name[-1] == 'd';
        buffer_add_text(&w->path, name);
        const char *why = is_folder ? take_folder(w, f) : take_file(w, f, dir_fd, name);
        if (why && holds_data(f) && str_equal(why, name_of_data(f))) {
            omit_data(w, f);
        } else if (why) {
            omit(w, relative(w), is_folder ? "/" : "", why);
        }
        buffer_truncate(&w->path, length);
    }
}

static void search_folder(walk *w, folder *f) {
    buffer_truncate(&w->path, w->root_length);
    buffer_add_text(&w->path, f->path);
    DIR *dir = opendir(w->path.data);
    if (!dir) {
        omit(w, f->path, "", "unreadable");
        return;
    }
    listing l = {0};
    bool is_data = holds_data(f) && !f->included;
    list_folder(dir, is_data ? SELECT_CROWD : SELECT_MAX_FOLDER_NAMES, &l);
    w->names += l.count;
    w->data_names += is_data && !l.has_source ? l.count : 0;
    if (l.is_package && holds_data(f) && f->kind != FOLDER_OUTPUT)
        f->kind = FOLDER_CODE;
    else if (f->parent && l.files > SELECT_CROWD && !l.has_source && !holds_data(f))
        f->kind = FOLDER_DATA;
    if (l.is_cut && (l.has_source || !f->parent))
        omit(w, f->path, "*", over_limit(w));
    read_rules(w, f, &l);
    if (l.is_environment && !f->included && !path_below(w->rules->work, w->path.data) && f->parent)
        omit(w, f->path, "", f->left_out ? unremarkable : "environment");
    else
        take_names(w, f, dirfd(dir), &l);
    buffer_free(&l.names);
    closedir(dir);
}

static folder *next_folder(walk *w) {
    for (size_t i = 0; i < COUNT_OF(w->queues); i++)
        if (w->queues[i].next < w->queues[i].count)
            return w->queues[i].items[w->queues[i].next++];
    return NULL;
}

static void walk_free(walk *w) {
    for (size_t q = 0; q < COUNT_OF(w->queues); q++) {
        for (size_t i = 0; i < w->queues[q].count; i++) {
            folder *f = w->queues[q].items[i];
            free(f->path);
            free(f->git_dir);
            ignore_free(&f->ignores);
            strvec_free(&f->tracked);
            free(f);
        }
        free(w->queues[q].items);
    }
    ignore_free(&w->include);
    ignore_free(&w->exclude);
    free(w->store);
    buffer_free(&w->path);
}

static void parse_patterns(ignore_list *list, const strvec *patterns) {
    for (size_t i = 0; i < patterns->count; i++)
        ignore_parse(list, patterns->items[i] + str_starts_with(patterns->items[i], "./"));
}

/* Home, what is above it and /tmp hold many projects. */
static bool is_common_ground(const char *dir) {
    AUTO_FREE char *home = path_canonical(path_home());
    struct stat info;
    return path_below(home, dir) || (stat(dir, &info) == 0 && info.st_mode & S_ISVTX);
}

void select_files(const select_rules *rules, select_visitor visit, void *context,
                  select_report *report) {
    AUTO_FREE char *store = store_home();
    AUTO(walk_free) walk w = {.rules = rules, .visit = visit, .context = context, .report = report};
    w.store = path_canonical(store);
    w.in_home = is_common_ground(rules->root);
    parse_patterns(&w.include, &rules->include);
    parse_patterns(&w.exclude, &rules->exclude);
    buffer_addf(&w.path, "%s%s", rules->root, str_ends_with(rules->root, "/") ? "" : "/");
    w.root_length = w.path.length;
    enqueue(&w, &(folder){.path = str_dup("")}, true);
    double deadline = clock_steady() + SELECT_MAX_SECONDS;
    for (folder *f; (f = next_folder(&w));) {
        bool is_spent = w.names > SELECT_MAX_NAMES || clock_steady() > deadline;
        if (holds_data(f) && !f->included && (is_spent || w.data_names > SELECT_MAX_DATA_NAMES))
            omit_data(&w, f);
        else if (is_spent)
            omit(&w, f->path, "", over_limit(&w));
        else
            search_folder(&w, f);
    }
    if (w.in_home && !report->warning && report->omitted_count)
        report->warning = str_format("%s is no project's folder, so only its own scripts, configs "
                                     "and packages and the folders that the command names are kept",
                                     rules->root);
}

static bool has_marker(const char *dir, const char *name) {
    AUTO_FREE char *path = path_join(dir, name);
    return file_exists(path);
}

char *select_find_root(const char *work) {
    AUTO_FREE char *package = NULL;
    for (AUTO_FREE char *dir = str_dup(work); !is_common_ground(dir);) {
        if (has_marker(dir, ".git"))
            return TAKE(dir);
        if (!package && (has_marker(dir, "pyproject.toml") || has_marker(dir, "setup.py")))
            package = str_dup(dir);
        AUTO_FREE char *parent = path_parent(dir);
        str_replace(&dir, parent);
    }
    return str_format("%s", package ? package : work);
}
