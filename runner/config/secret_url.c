/* The parts of a URL that let its bearer in: credentials, a webhook's path, a query's signature.
 * Hiding a harmless part costs a reader little, so doubt goes that way. */
#include "config/secret.h"
#include "config/secret_scan.h"

#include "base/str.h"

#include <string.h>

#define PARAMETER_STARTS "?&;#"

static const char *first_of(const char *at, const char *end, const char *characters) {
    while (at < end && !strchr(characters, *at))
        at++;
    return at;
}

static char *lower_copy(const char *start, const char *end) {
    char *copy = str_ndup(start, (size_t)(end - start));
    for (char *c = copy; *c; c++)
        *c = char_lower(*c);
    return copy;
}

/* At a space or a quote, or where the next URL of a list begins. */
static const char *url_end(const char *start) {
    const char *end = start;
    while ((unsigned char)*end > ' ' && !strchr("\"'`<>", *end) && !str_starts_with(end, "://"))
        end++;
    if (*end == ':')
        while (end > start && char_is_letter(end[-1]))
            end--;
    while (end > start && strchr(",.:)", end[-1]))
        end--;
    return end;
}

/* The "@" after "user:password", or NULL. People leave "/" and "#" in passwords unescaped, which
 * shows in a port that is no number. */
static const char *credentials_end(const char *start, const char *end) {
    const char *path = first_of(start, end, "/");
    const char *colon = first_of(start, path, ":[");
    const char *port_end = colon < path ? colon + 1 + strspn(colon + 1, "0123456789") : path;
    const char *at = memrchr(start, '@', (size_t)(path - start));
    if (at || port_end >= path || *colon == '[')
        return at;
    return memchr(path, '@', (size_t)(end - path));
}

typedef enum { OTHER, DIGIT, LOWER, UPPER } char_class;

static char_class class_of(char c) {
    if (char_is_letter(c))
        return c == char_lower(c) ? LOWER : UPPER;
    return char_is_digit(c) ? DIGIT : OTHER;
}

bool secret_looks_generated(const char *start, const char *end) {
    enum { MIXED_RUN = 12, ANY_RUN = 20, MOST_CHANGES = 6 };
    size_t run = 0, digits = 0, changes = 0;
    for (const char *c = start; c < end; c++) {
        char_class now = class_of(*c);
        char_class before = c > start ? class_of(c[-1]) : OTHER;
        run = now == OTHER ? 0 : run + 1;
        digits = now == OTHER ? 0 : digits + (now == DIGIT);
        changes += now != OTHER && before != OTHER && now != before && now != LOWER;
        if (run >= ANY_RUN || (run >= MIXED_RUN && digits > 0) || changes > MOST_CHANGES)
            return true;
    }
    return false;
}

/* A host or a folder below which the path is the key. */
static bool announces_key(const char *start, const char *end) {
    static const char *const parts[] = {"hook", "ntfy", "hc-ping", "notif", "trigger", "callback"};
    static const char *const words[] = {"services", "ping", "push", "send", "t", NULL};
    AUTO_FREE char *name = lower_copy(start, end);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return str_is_one_of(name, words) || secret_is_name(name);
}

static void scan_path(const char *host, const char *end, secret_spans *found) {
    for (const char *part = host, *next = NULL; part < end; part = next + 1) {
        next = first_of(part, end, "/");
        if (part > host && secret_looks_generated(part, next)) {
            secret_spans_add(found, part, next);
        } else if (next < end && announces_key(part, next)) {
            secret_spans_add(found, next + 1, end);
            return;
        }
    }
}

bool secret_is_parameter(const char *name) {
    static const char *const words[] = {"sig", "sign", "code", "hmac", "jwt", "ticket", NULL};
    AUTO_FREE char *lower = lower_copy(name, name + strlen(name));
    return str_is_one_of(lower, words) || str_ends_with(lower, "signature") || secret_is_name(name);
}

/* Services name their parameters as they like, so only a short value or a plain word is shown. */
static void scan_query(const char *at, const char *end, secret_spans *found) {
    enum { LONGEST_SHOWN = 7, LONGEST_WORD = 15 };
    for (const char *next = NULL; at < end; at = next) {
        next = first_of(++at, end, PARAMETER_STARTS);
        const char *equals = first_of(at, next, "=");
        const char *value = equals < next ? equals + 1 : at;
        AUTO_FREE char *name = str_ndup(at, (size_t)(value - at));
        name[strcspn(name, "=")] = '\0';
        size_t length = (size_t)(next - value);
        bool is_word =
            length <= LONGEST_WORD && strspn(value, "abcdefghijklmnopqrstuvwxyz_") >= length;
        if (secret_is_parameter(name) || (length > LONGEST_SHOWN && !is_word))
            secret_spans_add(found, value, next);
    }
}

const char *secret_scan_url(const char *scheme, const char *colon, secret_spans *found) {
    /* Knowing a path there opens nothing. */
    static const char *const stores[] = {"file", "s3",   "s3a",    "gs",   "az",  "abfs", "hdfs",
                                         "hf",   "oras", "docker", "sftp", "ssh", NULL};
    AUTO_FREE char *kind = lower_copy(scheme, colon);
    const char *host = colon + strlen("://");
    const char *end = url_end(host);
    const char *at = credentials_end(host, end);
    if (at) {
        secret_spans_add(found, host, at);
        host = at + 1;
    }
    const char *query = first_of(host, end, PARAMETER_STARTS);
    if (!str_is_one_of(kind, stores))
        scan_path(host, query, found);
    scan_query(query, end, found);
    return end;
}
