#include "os/path.h"

#include "base/str.h"
#include "os/file.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

char *path_join(const char *dir, const char *name) {
    if (*name == '/')
        return str_dup(name);
    buffer joined = {0};
    buffer_add_text(&joined, dir);
    if (*dir && *name && !str_ends_with(dir, "/"))
        buffer_add_char(&joined, '/');
    buffer_add_text(&joined, name);
    return buffer_take(&joined);
}

char *path_parent(const char *path) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    while (end && path[end - 1] != '/')
        end--;
    while (end > 1 && path[end - 1] == '/')
        end--;
    return end ? str_ndup(path, end) : str_dup(".");
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_home(void) {
    const char *home = getenv("HOME");
    if (!str_is_empty(home))
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "/";
}

static char *tidy(const char *absolute) {
    buffer out = {0};
    for (const char *part = absolute; *part;) {
        part += strspn(part, "/");
        size_t length = strcspn(part, "/");
        if (length && !(length == 1 && *part == '.')) {
            buffer_add_char(&out, '/');
            buffer_add(&out, part, length);
        }
        part += length;
    }
    if (!out.length)
        buffer_add_char(&out, '/');
    return buffer_take(&out);
}

char *path_absolute(const char *path, const char *base) {
    if (*path == '/')
        return tidy(path);
    bool from_home = path[0] == '~' && (path[1] == '/' || !path[1]);
    AUTO_FREE char *anchor = from_home ? str_dup(path_home())
                             : base    ? path_absolute(base, NULL)
                                       : getcwd(NULL, 0);
    AUTO_FREE char *joined = str_format("%s/%s", anchor ? anchor : "", path + from_home);
    return tidy(joined);
}

char *path_canonical(const char *path) {
    AUTO_FREE char *absolute = path_absolute(path, NULL);
    char *real = realpath(absolute, NULL);
    if (real || str_equal(absolute, "/"))
        return real ? real : str_dup("/");
    AUTO_FREE char *parent = path_parent(absolute);
    AUTO_FREE char *real_parent = path_canonical(parent);
    const char *name = path_name(absolute);
    return str_equal(name, "..") ? path_parent(real_parent) : path_join(real_parent, name);
}

const char *path_below(const char *path, const char *dir) {
    const char *rest = str_after(path, dir);
    if (!rest || !*rest || str_ends_with(dir, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

char *path_for_display(const char *path) {
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *rest = here && here[1] ? path_below(path, here) : NULL;
    if (rest)
        return str_dup(*rest ? rest : ".");
    rest = strlen(path_home()) > 1 ? path_below(path, path_home()) : NULL;
    return rest ? path_join("~", rest) : str_dup(path);
}

char *path_xdg(const char *variable, const char *fallback) {
    const char *value = getenv(variable);
    return value && *value == '/' ? tidy(value) : path_absolute(fallback, path_home());
}

static bool is_program(const char *path) {
    return access(path, X_OK) == 0 && !file_is_dir(path);
}

char *path_find_program(const char *name, const char *search_path, const char *base) {
    if (strchr(name, '/')) {
        AUTO_FREE char *path = path_absolute(name, base);
        return is_program(path) ? TAKE(path) : NULL;
    }
    for (const char *dir = search_path ? search_path : "/usr/bin:/bin";; dir++) {
        size_t length = strcspn(dir, ":");
        AUTO_FREE char *entry = str_ndup(dir, length);
        AUTO_FREE char *folder = path_absolute(entry, base);
        AUTO_FREE char *path = path_join(folder, name);
        if (is_program(path))
            return TAKE(path);
        dir += length;
        if (!*dir)
            return NULL;
    }
}

char *path_self(void) {
    static const char replaced[] = " (deleted)";
    char *self = file_read_link(PATH_OWN_IMAGE);
    if (!self)
        return str_dup("runner");
    if (str_ends_with(self, replaced))
        self[strlen(self) - strlen(replaced)] = '\0';
    return self;
}

char *path_bundled(const char *name) {
    AUTO_FREE char *self = path_self();
    AUTO_FREE char *bin = path_parent(self);
    AUTO_FREE char *prefix = path_parent(bin);
    AUTO_FREE char *beside = path_join(bin, name);
    AUTO_FREE char *installed = str_format("%s/lib/runner/%s", prefix, name);
    return file_exists(beside) ? TAKE(beside) : file_exists(installed) ? TAKE(installed) : NULL;
}

char *path_place(const char *path) {
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *real = path_canonical(folder);
    return path_join(real, path_name(path));
}
