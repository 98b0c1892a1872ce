#include "checkpoint/digest.h"

/* OpenSSL 3 deprecates these calls, but its EVP interface takes 2 to 3 ms to start. Every run's
 * snapshot would pay that: a twelfth of a run of `true`, and nearly all the margin of its target.
 */
#define OPENSSL_API_COMPAT 0x10100000L
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

static SHA256_CTX *started(digest *d) {
    if (!d->state) {
        d->state = mem_alloc(1, sizeof *d->state);
        SHA256_Init(d->state);
    }
    return d->state;
}

void digest_add(digest *d, const void *bytes, size_t count) {
    SHA256_Update(started(d), bytes, count);
}

digest_text digest_finish(digest *d) {
    unsigned char sum[SHA256_DIGEST_LENGTH];
    digest_text text = {0};
    SHA256_Final(sum, started(d));
    for (size_t i = 0; i < sizeof text.hex / 2; i++)
        snprintf(text.hex + 2 * i, 3, "%02x", sum[i]);
    digest_free(d);
    return text;
}

void digest_free(digest *d) {
    free(d->state);
    d->state = NULL;
}

void digest_add_member(digest *folder, const char *name, const digest_text *member) {
    AUTO_FREE char *line = str_format("%s  %s\n", member->hex, name);
    digest_add(folder, line, strlen(line));
}
