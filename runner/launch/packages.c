#include "launch/packages.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

static bool is_python(const char *word) {
    return str_starts_with(path_name(word), "python");
}

/* What a script's first line names, or "". */
static char *read_interpreter(const char *program) {
    AUTO_BUFFER head = {0};
    file_read_range(program, 0, 512, &head, NULL);
    const char *line = str_after(buffer_text(&head), "#!");
    return str_ndup(line ? line : "", line ? strcspn(line, "\n") : 0);
}

/* The Python that the command names, or that a launcher such as torchrun was installed for. For a
 * shell, it is the one that a plain `python` would be. */
static char *find_python(const attempt_spec *spec, const char *search_path) {
    static const char *const shells[] = {"sh", "bash", "zsh", NULL};
    AUTO_FREE char *program = path_find_program(spec->argv.items[0], search_path, spec->dir);
    AUTO_FREE char *interpreter = read_interpreter(program ? program : "");
    AUTO_STRVEC words = {0};
    if (str_equal(path_name(spec->argv.items[0]), "uv"))
        strvec_add(&words, ".venv/bin/python");
    strvec_split(&words, interpreter, " \t");
    for (size_t i = 0; i < spec->argv.count; i++) {
        if (i && str_equal(spec->argv.items[i - 1], "-c"))
            strvec_split(&words, spec->argv.items[i], " \t\n;&|");
        else
            strvec_add(&words, spec->argv.items[i]);
    }
    if (*interpreter || str_is_one_of(path_name(spec->argv.items[0]), shells))
        strvec_split(&words, "python python3", " ");
    char *python = NULL;
    for (size_t i = 0; !python && i < words.count; i++)
        if (is_python(words.items[i]))
            python = path_find_program(words.items[i], search_path, spec->dir);
    return python;
}

/* The first word of the nearest .python-version, else of pyenv's own choice; or NULL. */
static char *read_pyenv_version(const char *dir, const char *root) {
    AUTO_FREE char *local = path_join(dir, ".python-version");
    AUTO_FREE char *global = path_join(root, "version");
    AUTO_FREE char *parent = path_parent(dir);
    if (file_exists(local) || str_equal(parent, dir))
        return file_read_word(file_exists(local) ? local : global);
    return read_pyenv_version(parent, root);
}

/* The Python that a shim of pyenv's would start; any other is itself. "3.11" means the last 3.11.x,
 * and without a version of pyenv's the search goes on along PATH. */
static char *see_through_shim(const attempt_spec *spec, const char *search_path,
                              const char *python) {
    AUTO_FREE char *shims = path_parent(python);
    AUTO_FREE char *root = path_parent(shims);
    AUTO_FREE char *versions = path_join(root, "versions");
    AUTO_STRVEC names = {0};
    if (!str_equal(path_name(shims), "shims") || !file_exists(versions))
        return str_dup(python);
    const char *given = strvec_lookup(&spec->env, "PYENV_VERSION");
    given = given ? given : getenv("PYENV_VERSION");
    AUTO_FREE char *chosen =
        str_is_empty(given) ? read_pyenv_version(spec->dir, root) : str_dup(given);
    size_t length = chosen ? strcspn(chosen, ": \n") : 0;
    file_list(versions, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = names.count; length && i-- > 0;)
        if (strncmp(names.items[i], chosen, length) == 0 && strchr(".", names.items[i][length]))
            return str_format("%s/%s/bin/%s", versions, names.items[i], path_name(python));
    AUTO_FREE char *others = str_substitute(search_path ? search_path : "", shims, versions);
    return path_find_program(path_name(python), others, spec->dir);
}

/* "python3.11": from the program's real name, else from the prefix's lib folder. */
static char *find_version(const char *python, const char *prefix) {
    AUTO_FREE char *real = path_canonical(python);
    AUTO_FREE char *lib = path_join(prefix, "lib");
    AUTO_STRVEC names = {0};
    if (is_python(real) && strchr(path_name(real), '.'))
        return str_dup(path_name(real));
    file_list(lib, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = names.count; i-- > 0;)
        if (str_starts_with(names.items[i], "python3."))
            return str_dup(names.items[i]);
    return NULL;
}

static void add_prefix(const char *prefix, const char *version, strvec *folders) {
    strvec_addf(folders, "%s/lib/%s/site-packages", prefix, version);
    strvec_addf(folders, "%s/lib64/%s/site-packages", prefix, version);
    strvec_addf(folders, "%s/local/lib/%s/dist-packages", prefix, version);
    strvec_addf(folders, "%s/lib/python3/dist-packages", prefix);
}

static char *prefix_of(const char *program) {
    AUTO_FREE char *bin = path_parent(program);
    return path_parent(bin);
}

void packages_find_folders(const attempt_spec *spec, const char *search_path, strvec *folders) {
    AUTO_FREE char *named = find_python(spec, search_path);
    AUTO_FREE char *python = named ? see_through_shim(spec, search_path, named) : NULL;
    if (!python)
        return;
    AUTO_FREE char *prefix = prefix_of(python);
    AUTO_FREE char *version = find_version(python, prefix);
    AUTO_FREE char *marker = path_join(prefix, "pyvenv.cfg");
    AUTO_FREE char *venv = file_read_word(marker);
    AUTO_STRVEC extra = {0};
    const char *given = strvec_lookup(&spec->env, "PYTHONPATH");
    given = given ? given : getenv("PYTHONPATH");
    strvec_split(&extra, given ? given : "", ":");
    for (size_t i = 0; i < extra.count; i++)
        strvec_adopt(folders, path_absolute(extra.items[i], spec->dir));
    if (version && venv)
        add_prefix(prefix, version, folders);
    if (!version || (venv && !strstr(venv, "include-system-site-packages = true")))
        return;
    AUTO_FREE char *real = path_canonical(python);
    AUTO_FREE char *base = prefix_of(real);
    strvec_addf(folders, "%s/.local/lib/%s/site-packages", path_home(), version);
    add_prefix(base, version, folders);
}

/* NAME-VERSION.dist-info, or NAME-VERSION[-pyX.Y].egg-info. */
static void add_package(json_t *packages, char *name) {
    char *dash = strchr(name, '-');
    if (!dash || (!str_ends_with(dash, ".dist-info") && !str_ends_with(dash, ".egg-info")))
        return;
    *strrchr(name, '.') = '\0';
    if (!char_is_digit(dash[1]))
        return;
    *dash++ = '\0';
    dash[strcspn(dash, "-")] = '\0';
    for (char *c = name; *c; c++)
        *c = (char)(*c == '_' || *c == '.' ? '-' : char_lower(*c));
    if (!json_object_get(packages, name))
        jsonx_set_text(packages, name, dash);
}

json_t *packages_list(const strvec *folders) {
    json_t *packages = json_object();
    for (size_t f = 0; f < folders->count; f++) {
        AUTO_STRVEC names = {0};
        file_list(folders->items[f], &names, NULL);
        strvec_sort_natural(&names);
        for (size_t i = 0; i < names.count; i++)
            add_package(packages, names.items[i]);
    }
    return packages;
}
