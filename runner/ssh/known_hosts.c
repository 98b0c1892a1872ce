#include "ssh/known_hosts.h"

#include "base/buffer.h"
#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <string.h>

enum { FILE_LIMIT = 256 << 20, HASH_BYTES = 20, HASH_TEXT = 28 };

static void add_base64(buffer *out, const unsigned char bytes[HASH_BYTES]) {
    unsigned char text[HASH_TEXT + 1];
    buffer_add(out, text, (size_t)EVP_EncodeBlock(text, bytes, HASH_BYTES));
}

/* "|1|SALT|HASH" */
static void add_hashed_name(buffer *out, const char *name, const unsigned char *salt) {
    unsigned char hash[EVP_MAX_MD_SIZE] = {0};
    HMAC(EVP_sha1(), salt, HASH_BYTES, (const unsigned char *)name, strlen(name), hash, NULL);
    buffer_add_text(out, "|1|");
    add_base64(out, salt);
    buffer_add_char(out, '|');
    add_base64(out, hash);
}

static bool matches_hash(const char *field, const char *name) {
    const char *encoded = str_after(field, "|1|");
    unsigned char salt[HASH_TEXT];
    if (!encoded || strlen(encoded) < HASH_TEXT ||
        EVP_DecodeBlock(salt, (const unsigned char *)encoded, HASH_TEXT) < HASH_BYTES)
        return false;
    AUTO_BUFFER expected = {0};
    add_hashed_name(&expected, name, salt);
    return str_equal(field, expected.data);
}

/* Only * and ? are special: brackets belong to the name, as in [host]:2222. */
static bool matches_pattern(const char *pattern, const char *name) {
    AUTO_FREE char *literal = str_substitute(pattern, "[", "[[]");
    return fnmatch(literal, name, FNM_NOESCAPE | FNM_CASEFOLD) == 0;
}

static bool matches(char *field, const char *name) {
    if (field[0] == '|')
        return matches_hash(field, name);
    bool found = false;
    for (const char *pattern = NULL; (pattern = strsep(&field, ","));) {
        if (pattern[0] == '!' && matches_pattern(pattern + 1, name))
            return false;
        found = found || matches_pattern(pattern, name);
    }
    return found;
}

static void parse_line(known_host *host, const char *name, char *line, const char *file,
                       size_t number) {
    static const char gaps[] = " \t\r";
    char *rest = NULL;
    char *field = strtok_r(line, gaps, &rest);
    const char *marker = field && field[0] == '@' ? field : NULL;
    if (marker)
        field = strtok_r(NULL, gaps, &rest);
    if (!field || field[0] == '#')
        return;
    const char *type = strtok_r(NULL, gaps, &rest);
    const char *key = strtok_r(NULL, gaps, &rest);
    if (!key || !matches(field, name))
        return;
    if (str_equal(marker, "@revoked")) {
        strvec_add(&host->revoked, key);
    } else if (str_equal(marker, "@cert-authority")) {
        host->has_authority = true;
    } else if (!marker) {
        strvec_add(&host->keys, key);
        strvec_add(&host->types, type);
        strvec_addf(&host->places, "%s:%zu", file, number);
    }
}

void known_hosts_parse(known_host *host, const char *name, const char *text, const char *file) {
    AUTO_FREE char *copy = str_dup(text);
    char *rest = copy;
    for (size_t number = 1; rest; number++)
        parse_line(host, name, strsep(&rest, "\n"), file, number);
}

bool known_hosts_read(known_host *host, const char *name, const strvec *files, errinfo *err) {
    for (size_t i = 0; i < files->count; i++) {
        AUTO_BUFFER text = {0};
        if (file_exists(files->items[i]) && !file_read(files->items[i], FILE_LIMIT, &text, err))
            return false;
        /* A crash can leave NULs in a file, and the lines after them still count. */
        for (size_t at = 0; at < text.length; at++)
            if (!text.data[at])
                text.data[at] = ' ';
        known_hosts_parse(host, name, buffer_text(&text), files->items[i]);
    }
    return true;
}

void known_hosts_free(known_host *host) {
    strvec_free(&host->keys);
    strvec_free(&host->types);
    strvec_free(&host->places);
    strvec_free(&host->revoked);
}

host_key_trust known_hosts_judge(const known_host *host, const char *key) {
    if (strvec_contains(&host->revoked, key))
        return HOST_KEY_REVOKED;
    if (strvec_contains(&host->keys, key))
        return HOST_KEY_KNOWN;
    return host->keys.count ? HOST_KEY_CHANGED : HOST_KEY_UNKNOWN;
}

static bool lacks_last_newline(const char *file) {
    int64_t size = file_size(file);
    AUTO_BUFFER last = {0};
    return size > 0 && file_read_range(file, size - 1, 1, &last, NULL) &&
           buffer_text(&last)[0] != '\n';
}

bool known_hosts_append(const char *file, const char *name, bool hashed, const char *type,
                        const char *key, errinfo *err) {
    AUTO_BUFFER line = {0};
    if (lacks_last_newline(file))
        buffer_add_char(&line, '\n');
    unsigned char salt[HASH_BYTES];
    if (hashed && RAND_bytes(salt, sizeof salt) != 1)
        return error_fail(err, "cannot hash the name %s", name);
    if (hashed)
        add_hashed_name(&line, name, salt);
    else
        buffer_add_text(&line, name);
    buffer_addf(&line, " %s %s\n", type, key);
    AUTO_FREE char *folder = path_parent(file);
    if (!disk_make_dirs(folder, DISK_PRIVATE_DIR, err))
        return false;
    AUTO_CLOSE int fd = disk_open(file, O_WRONLY | O_CREAT | O_APPEND, DISK_PRIVATE, err);
    return fd >= 0 && disk_write(fd, file, line.data, line.length, err);
}
