/* The ways in which a trainer in a mirror would find its way back to the project's live code. */
#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/mirror_parts.h"

#include <string.h>

/* The mirror's place for a path that it has a copy of, or a folder of copies; else NULL. */
static char *redirected(const mirror *m, const char *written, bool folders) {
    if (*written != '/')
        return NULL;
    AUTO_FREE char *path = path_canonical(written);
    AUTO_FREE char *place = mirror_place(m, path);
    bool is_code = mirror_entry(m, path) ||
                   (folders && path_below(path, m->root) && mirror_has_folder(m, path));
    return is_code ? TAKE(place) : NULL;
}

/* Each path starts after one of the separators and ends before one. The root may hold any. */
static void redirect_paths(const mirror *m, char **text, const char *separators) {
    AUTO_BUFFER out = {0};
    for (const char *at = *text; *at;) {
        size_t length = str_starts_with(at, m->root) ? strlen(m->root) : 0;
        length += strcspn(at + length, separators);
        AUTO_FREE char *written = str_ndup(at, length);
        AUTO_FREE char *place = redirected(m, written, true);
        buffer_add_text(&out, place ? place : written);
        at += length;
        if (*at)
            buffer_add_char(&out, *at++);
    }
    str_replace(text, buffer_text(&out));
}

/* Only if the prefix needs no other quotes than the root did. */
void mirror_redirect_shell(const mirror *m, char **text) {
    if (*text && path_below(m->prefix, m->root))
        redirect_paths(m, text, " \t\n=:'\";&|<>()");
}

static void redirect_word(const mirror *m, char **word) {
    const char *value = **word == '/' || !strchr(*word, '=') ? *word : strchr(*word, '=') + 1;
    AUTO_FREE char *place = redirected(m, value, false);
    AUTO_FREE char *whole = place ? str_format("%.*s%s", (int)(value - *word), *word, place) : NULL;
    if (whole)
        str_replace(word, whole);
    else if (**word != '/' && **word != '-' && strchr(*word, ' '))
        mirror_redirect_shell(m, word);
}

void mirror_redirect(const mirror *m, strvec *argv, strvec *env) {
    for (size_t i = 0; i < argv->count; i++)
        redirect_word(m, &argv->items[i]);
    for (size_t i = 0; i < env->count; i++)
        if (!str_starts_with(env->items[i], "RUNNER_"))
            redirect_word(m, &env->items[i]);
    const char *given = strvec_lookup(env, "PATH");
    AUTO_FREE char *search = str_dup(given ? given : getenv("PATH"));
    if (!search)
        return;
    redirect_paths(m, &search, ":");
    strvec_assign(env, "PATH", search);
}

/* It runs after the .pth files, in any Python from 3.4 on, and then runs the one that it hides. */
static const char python_hook[] =
    "def kept(path):\n"
    "    real = os.path.realpath(path)\n"
    "    if not (real + '/').startswith(ROOT + '/') or real.startswith(PREFIX + '/'):\n"
    "        return path\n"
    "    place = PREFIX + real\n"
    "    there = os.path.exists(place) or os.path.exists(place + '.py')\n"
    "    return place if there and os.path.realpath(place) == place else path\n"
    "def find_in_mirror(entry):\n"
    "    if isinstance(entry, str) and kept(entry) != entry:\n"
    "        for hook in sys.path_hooks:\n"
    "            try:\n"
    "                return hook(kept(entry))\n"
    "            except ImportError:\n"
    "                pass\n"
    "    raise ImportError\n"
    "def redirect_editable_installs():\n"
    "    for finder in sys.meta_path:\n"
    "        module = sys.modules.get(getattr(finder, '__module__', ''))\n"
    "        for table in getattr(module, 'MAPPING', 0), getattr(finder, '_redirections', 0):\n"
    "            if isinstance(table, dict):\n"
    "                table.update({k: kept(v) for k, v in table.items() if isinstance(v, str)})\n"
    "    for folder in [p for p in sys.path if p.endswith('-packages') and os.path.isdir(p)]:\n"
    "        for name in [n for n in os.listdir(folder) if n.endswith('.pth')]:\n"
    "            with open(os.path.join(folder, name), 'rb') as lines:\n"
    "                for line in [os.fsdecode(raw.rstrip()) for raw in lines]:\n"
    "                    if line[:1] == '/' and line not in sys.path and kept(line) != line:\n"
    "                        sys.path.append(line)\n"
    "def let_rmtree_pass_links():\n"
    "    import functools, shutil\n"
    "    plain = shutil.rmtree\n"
    "    @functools.wraps(plain)\n"
    "    def rmtree(path, *args, **options):\n"
    "        link = os.path.abspath(os.fsdecode(path))\n"
    "        if not (link.startswith(PREFIX + '/') and os.path.islink(link)\n"
    "                and '/./' in os.readlink(link)):\n"
    "            return plain(path, *args, **options)\n"
    "        if not OWN:\n"
    "            plain(os.readlink(link), *args, **options)\n"
    "        if os.path.lexists(link):\n"
    "            os.unlink(link)\n"
    "    shutil.rmtree = rmtree\n"
    "def run_hidden_module(here):\n"
    "    sys.path[:] = [entry for entry in sys.path if entry != here]\n"
    "    this = sys.modules.pop('sitecustomize')\n"
    "    try:\n"
    "        import sitecustomize\n"
    "    except ImportError:\n"
    "        sys.modules['sitecustomize'] = this\n"
    "sys.path_hooks.insert(0, find_in_mirror)\n"
    "sys.path_importer_cache.clear()\n"
    "redirect_editable_installs()\n"
    "let_rmtree_pass_links()\n"
    "run_hidden_module(os.path.dirname(__file__))\n";

/* os.walk and rglob enter no link, and would find none of the project's data. */
static const char python_walks[] =
    "def let_walks_pass_links():\n"
    "    plain_scandir, plain_walk, plain_fwalk = os.scandir, os.walk, os.fwalk\n"
    "    def is_in_mirror(path):\n"
    "        return (not isinstance(path, int)\n"
    "                and os.fsdecode(os.path.abspath(path)).startswith(PREFIX + '/')\n"
    "                and os.fsdecode(os.path.realpath(path)).startswith(PREFIX + '/'))\n"
    "    def stands_in(link):\n"
    "        try:\n"
    "            target = os.fsdecode(os.readlink(link))\n"
    "        except OSError:\n"
    "            return False\n"
    "        return ('/./' in target and os.path.exists(target) and not os.path.islink(target)\n"
    "                and not PREFIX.startswith(os.path.realpath(target) + '/'))\n"
    "    class Entry:\n"
    "        def __init__(self, entry):\n"
    "            self.entry = entry\n"
    "        def __getattr__(self, name):\n"
    "            return getattr(object.__getattribute__(self, 'entry'), name)\n"
    "        def __fspath__(self):\n"
    "            return self.entry.path\n"
    "        def is_symlink(self):\n"
    "            return False\n"
    "        def is_dir(self, follow_symlinks=True):\n"
    "            return self.entry.is_dir()\n"
    "        def is_file(self, follow_symlinks=True):\n"
    "            return self.entry.is_file()\n"
    "        def stat(self, follow_symlinks=True):\n"
    "            return self.entry.stat()\n"
    "    class Listing:\n"
    "        def __init__(self, entries):\n"
    "            self.entries, self.close = entries, entries.close\n"
    "        def __iter__(self):\n"
    "            return self\n"
    "        def __enter__(self):\n"
    "            return self\n"
    "        def __exit__(self, *error):\n"
    "            self.close()\n"
    "        def __next__(self):\n"
    "            entry = next(self.entries)\n"
    "            return Entry(entry) if entry.is_symlink() and stands_in(entry.path) else entry\n"
    "    class Scandir:  # pathlib up to 3.10 would bind a function as a method\n"
    "        def __call__(self, path=None):\n"
    "            entries = plain_scandir(path)\n"
    "            is_ours = is_in_mirror('.' if path is None else path)\n"
    "            return Listing(entries) if is_ours else entries\n"
    "    def pruned(steps):\n"
    "        for root, folders, *rest in steps:\n"
    "            chosen = list(folders)\n"
    "            yield (root, chosen) + tuple(rest)\n"
    "            paths = [(name, os.path.join(root, name)) for name in chosen]\n"
    "            folders[:] = [name for name, path in paths if not os.path.islink(path)\n"
    "                          or is_in_mirror(root) and stands_in(path)]\n"
    "    def walk(top, topdown=True, onerror=None, followlinks=False):\n"
    "        if topdown and not followlinks and is_in_mirror(top):\n"
    "            return pruned(plain_walk(top, True, onerror, True))\n"
    "        return plain_walk(top, topdown, onerror, followlinks)\n"
    "    def fwalk(top='.', topdown=True, onerror=None, **options):\n"
    "        if topdown and not any(options.values()) and (is_in_mirror(top) or stands_in(top)):\n"
    "            return pruned(plain_fwalk(top, True, onerror, follow_symlinks=True))\n"
    "        return plain_fwalk(top, topdown, onerror, **options)\n"
    "    os.scandir, os.walk, os.fwalk = Scandir(), walk, fwalk\n"
    "    os.supports_fd.add(os.scandir)\n"
    "let_walks_pass_links()\n";

/* `find data` would list only the link. */
static const char find_hook[] =
    "#!/bin/sh\n"
    "# Written by runner: find enters the folders that stand in for the project's.\n"
    "leads=true\n"
    "for word; do\n"
    "    case $word in -[HLP]) ;; -* | '(' | '!') leads=false ;; esac\n"
    "    if $leads && [ -L \"$word\" ] && [ -d \"$word\" ]; then\n"
    "        origin=$(readlink -- \"$word\")\n"
    "        case $origin in /*/./*) [ -L \"$origin\" ] || word=$word/ ;; esac\n"
    "    fi\n"
    "    shift\n"
    "    set -- \"$@\" \"$word\"\n"
    "done\n"
    "command -p find \"$@\"\n";

static void add_python_path(buffer *out, const char *name, const char *path) {
    buffer_addf(out, "%s = os.fsdecode(b'", name);
    for (; *path; path++)
        buffer_addf(out, "\\x%02x", (unsigned char)*path);
    buffer_add_text(out, "')\n");
}

bool mirror_write_hooks(const mirror *m, const char *dir, errinfo *err) {
    AUTO_FREE char *find = path_join(dir, "find");
    AUTO_FREE char *path = path_join(dir, "sitecustomize.py");
    AUTO_BUFFER text = {0};
    buffer_addf(&text,
                "# Written by runner: imports lead to the run's own code.\n"
                "import os, sys\n"
                "OWN = %s\n",
                m->own ? "True" : "False");
    add_python_path(&text, "ROOT", m->root);
    add_python_path(&text, "PREFIX", m->prefix);
    buffer_add_text(&text, python_hook);
    buffer_add_text(&text, python_walks);
    return disk_make_dirs(dir, DISK_PRIVATE_DIR, err) &&
           disk_write_file(find, find_hook, strlen(find_hook), 0700, DISK_CACHED, err) &&
           disk_write_file(path, text.data, text.length, DISK_PRIVATE, DISK_CACHED, err);
}
