#include "control/config_file.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>
#include <zlib.h>

/* The first line of a lent file: this, the checksum of the rest, and the run's id. */
#define STAMP "# Written by runner, which puts the original back when the run ends: "
enum { SIZE_LIMIT = 64 << 20 };

typedef enum { FOUND_NOTHING, FOUND_USERS, FOUND_LENT, FOUND_LENT_AND_EDITED } occupant;

static char *stamp_of(const char *body, size_t length) {
    return str_format(STAMP "%08x ", (unsigned)crc32(0, (const Bytef *)body, (uInt)length));
}

static occupant examine(const char *path, char **lender) {
    AUTO_BUFFER text = {0};
    if (!file_exists(path))
        return FOUND_NOTHING;
    const char *line_end = NULL;
    if (!file_read(path, SIZE_LIMIT, &text, NULL) || !str_starts_with(buffer_text(&text), STAMP) ||
        !(line_end = strchr(text.data, '\n')))
        return FOUND_USERS;
    AUTO_FREE char *line = str_ndup(text.data, (size_t)(line_end - text.data));
    AUTO_FREE char *expected = stamp_of(line_end + 1, text.length - strlen(line) - 1);
    *lender = str_dup(strrchr(str_trim(line), ' ') + 1);
    return str_starts_with(line, expected) ? FOUND_LENT : FOUND_LENT_AND_EDITED;
}

/* Moves a file to the first free name of NAME.runner-kept-N. */
static bool keep_aside(const char *from, const char *path, strvec *warnings, errinfo *err) {
    for (int number = 1;; number++) {
        AUTO_FREE char *kept = str_format("%s.runner-kept-%d", path, number);
        if (file_exists(kept))
            continue;
        strvec_addf(warnings, "%s was changed while a run used it; the other version is kept as %s",
                    path, path_name(kept));
        return disk_rename(from, kept, err);
    }
}

bool config_file_lend(const run *r, const settings *resolved, const char *path, strvec *warnings,
                      errinfo *err) {
    AUTO_FREE char *original = str_format("%s.runner-original", path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *lender = NULL;
    AUTO_BUFFER body = {0};
    if (file_is_dir(path))
        return error_fail(err, "trainer.configFile is a folder: %s", path);
    settings_write_properties(resolved, &body);
    AUTO_FREE char *stamp = stamp_of(buffer_text(&body), body.length);
    AUTO_FREE char *text = str_format("%s%s\n%s", stamp, r->id, buffer_text(&body));
    AUTO_DRAFT draft = {0};
    if (!disk_make_dirs(parent, DISK_SHARED_DIR, err) ||
        !disk_draft_open(&draft, path, DISK_PRIVATE, err) ||
        !disk_draft_write(&draft, text, strlen(text), err))
        return false;
    occupant found = examine(path, &lender);
    if (found == FOUND_LENT_AND_EDITED && !keep_aside(path, path, warnings, err))
        return false;
    if (found == FOUND_USERS &&
        ((file_exists(original) && !keep_aside(original, path, warnings, err)) ||
         !disk_rename(path, original, err)))
        return false;
    return disk_draft_commit(&draft, DISK_DURABLE, err);
}

bool config_file_restore(const run *r, const settings *resolved, strvec *warnings, errinfo *err) {
    AUTO_FREE char *path = settings_path(resolved, "trainer.configFile");
    if (!path)
        return true;
    AUTO_FREE char *original = str_format("%s.runner-original", path);
    AUTO_FREE char *lender = NULL;
    occupant found = examine(path, &lender);
    if (found == FOUND_USERS)
        return !file_exists(original) || keep_aside(original, path, warnings, err);
    if (found != FOUND_NOTHING && !str_equal(lender, r->id))
        return true;
    if (found == FOUND_LENT_AND_EDITED && !keep_aside(path, path, warnings, err))
        return false;
    return file_exists(original) ? disk_rename(original, path, err) : disk_remove(path, err);
}
