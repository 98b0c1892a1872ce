#include "remote/install.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "pull/host.h"
#include "text/quote.h"

#include <link.h>
#include <string.h>
#include <sys/utsname.h>

enum { FILE_LIMIT = 1 << 30 };

/* The layout is that of the prefix, so that the copy finds its parts while it is tried. */
#define STAGE "\"$HOME\"/" HOST_PREFIX "/.runner-install"
/* Where the program looks first for libraries; mk/program.mk says so to the linker. */
#define LIBRARIES "lib/runner/libraries"

static bool command(connection *host, const char *script, const buffer *input, const char *purpose,
                    errinfo *err) {
    AUTO_FREE char *printed = host_ask(host, script, input, purpose, err);
    return printed != NULL;
}

static bool check_machine(connection *host, errinfo *err) {
    struct utsname here;
    uname(&here);
    AUTO_FREE char *ours = str_format("%s %s", here.sysname, here.machine);
    AUTO_FREE char *theirs = host_ask(host, "uname -sm", NULL, "name its system", err);
    if (!theirs || str_equal(str_trim(theirs), ours))
        return theirs != NULL;
    error_fail(err, "this runner is built for %s, and %s is %s", ours, connection_alias(host),
               theirs);
    return error_hint(err, "Build runner there from its source, with `make`.");
}

static bool send_file(connection *host, const char *path, const char *folder, const char *name,
                      strvec *sent, errinfo *err) {
    AUTO_BUFFER bytes = {0};
    AUTO_BUFFER script = {0};
    strvec_addf(sent, "%s/%s", folder, name);
    buffer_addf(&script, "mkdir -p " STAGE "/%s && cd " STAGE " && file=", folder);
    quote_shell(&script, sent->items[sent->count - 1]);
    if (!file_read(path, FILE_LIMIT, &bytes, err))
        return false;
    buffer_addf(&script,
                " && cat >\"$file\" && [ $(wc -c <\"$file\") = %zu ] && chmod 755 \"$file\"",
                bytes.length);
    return command(host, script.data, &bytes, "store runner", err);
}

static bool send_helpers(connection *host, strvec *sent, errinfo *err) {
    /* The trainer is looked up on the PATH, which gets runner's own folder. */
    static const struct {
        const char *folder, *name;
    } helpers[] = {{"bin", "runner-classifier"},
                   {"lib/runner", "runner-probe"},
                   {"lib/runner", "librunner-memcap.so"},
                   {"lib/runner", "librunner-forks.so"},
                   {"lib/runner", "librunner-observer.so"}};
    for (size_t i = 0; i < COUNT_OF(helpers); i++) {
        AUTO_FREE char *path = path_bundled(helpers[i].name);
        if (path && !send_file(host, path, helpers[i].folder, helpers[i].name, sent, err))
            return false;
    }
    return true;
}

static int note_library(struct dl_phdr_info *library, size_t size, void *paths) {
    (void)size;
    if (library->dlpi_name[0] == '/')
        strvec_add(paths, library->dlpi_name);
    return 0;
}

/* The C library's parts belong to the host's loader, and cannot be brought along. */
static bool can_travel(const char *name) {
    static const char *const native[] = {"libc.so", "libm.so",      "libdl.so",   "libpthread.so",
                                         "ld-",     "libresolv.so", "libutil.so", "librt.so"};
    for (size_t i = 0; i < COUNT_OF(native); i++)
        if (str_starts_with(name, native[i]))
            return false;
    return true;
}

/* The library, not yet sent, that the loader's complaint is about. It names that one before the
 * file which needs it. */
static const char *blamed_library(const strvec *libraries, const char *complaint,
                                  const strvec *sent) {
    const char *blamed = NULL;
    const char *earliest = NULL;
    for (size_t i = 0; i < libraries->count; i++) {
        const char *name = path_name(libraries->items[i]);
        AUTO_FREE char *place = str_format(LIBRARIES "/%s", name);
        const char *mention = strstr(complaint, name);
        if (mention && can_travel(name) && !strvec_contains(sent, place) &&
            (!earliest || mention < earliest)) {
            blamed = libraries->items[i];
            earliest = mention;
        }
    }
    return blamed;
}

static bool make_it_run(connection *host, strvec *sent, errinfo *err) {
    AUTO_STRVEC libraries = {0};
    dl_iterate_phdr(note_library, &libraries);
    while (!command(host, "LD_BIND_NOW=1 " STAGE "/bin/runner --version", NULL,
                    "run this build of runner", err)) {
        const char *library = blamed_library(&libraries, err->text, sent);
        if (connection_was_lost(err))
            return false;
        if (!library)
            return error_hint(err, "Build runner there from its source, with `make`.");
        if (!send_file(host, library, LIBRARIES, path_name(library), sent, err))
            return false;
    }
    return true;
}

/* Each file is renamed into place, the program last, so that running copies are not disturbed. */
static bool move_into_place(connection *host, const strvec *sent, errinfo *err) {
    AUTO_BUFFER script = {0};
    buffer_add_text(&script, "cd " STAGE " && for file in");
    for (size_t i = sent->count; i-- > 0;) {
        buffer_add_char(&script, ' ');
        quote_shell(&script, sent->items[i]);
    }
    buffer_add_text(
        &script, "; do mkdir -p \"../${file%/*}\" && mv -f \"$file\" \"../$file\" || exit; done");
    return command(host, script.data, NULL, "install runner", err);
}

bool install_on_host(connection *host, strvec *installed, errinfo *err) {
    static const char clear_stage[] = "rm -rf " STAGE;
    if (!check_machine(host, err) || !command(host, clear_stage, NULL, "store runner", err))
        return false;
    AUTO_FREE char *self = path_self();
    AUTO_STRVEC sent = {0};
    bool ok = send_file(host, self, "bin", "runner", &sent, err) && make_it_run(host, &sent, err) &&
              send_helpers(host, &sent, err) && move_into_place(host, &sent, err);
    command(host, clear_stage, NULL, "tidy up", &(errinfo){0});
    for (size_t i = 0; ok && i < sent.count; i++)
        strvec_addf(installed, "~/" HOST_PREFIX "/%s", sent.items[i]);
    return ok;
}
