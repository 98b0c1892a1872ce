/* The checksum of an image's files is AES-GMAC with known keys, cut to 63 bits. A restore waits for
 * it, and of the sums in runner's libraries it is the fastest: thrice zlib's CRC-32. */
#include "image/internal.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <unistd.h>

enum { BLOCK = 256 << 10, SHARED_FROM = 32 << 20, SHARES = 8, TAG_BYTES = 16 };

typedef struct {
    int fd;
    int trouble; /* an errno */
    int64_t start, end;
    unsigned char key[TAG_BYTES], tag[TAG_BYTES];
    pthread_t thread;
    bool is_threaded;
} share;

static int read_into(const share *s, EVP_CIPHER_CTX *mac) {
    AUTO_FREE unsigned char *block = mem_resize(NULL, BLOCK, 1);
    for (int64_t at = s->start; at < s->end;) {
        ssize_t got = pread(s->fd, block, s->end - at < BLOCK ? (size_t)(s->end - at) : BLOCK, at);
        if (got <= 0)
            return got < 0 ? errno : EBADMSG;
        if (!EVP_EncryptUpdate(mac, NULL, &(int){0}, block, (int)got))
            return ENOTSUP;
        at += got;
    }
    return 0;
}

static void *sum_share(void *argument) {
    share *s = argument;
    EVP_CIPHER_CTX *mac = EVP_CIPHER_CTX_new();
    s->trouble = mac && EVP_EncryptInit_ex(mac, EVP_aes_128_gcm(), NULL, s->key, s->key)
                     ? read_into(s, mac)
                     : ENOTSUP;
    if (!s->trouble && (!EVP_EncryptFinal_ex(mac, s->tag, &(int){0}) ||
                        !EVP_CIPHER_CTX_ctrl(mac, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, s->tag)))
        s->trouble = ENOTSUP;
    EVP_CIPHER_CTX_free(mac);
    return NULL;
}

/* Each share has a key of its own, so that their order counts. */
bool sum_range(const char *path, int64_t start, int64_t end, int64_t *sum, errinfo *err) {
    AUTO_CLOSE int fd = file_open(path, err);
    if (fd < 0)
        return false;
    share shares[SHARES];
    int64_t count = end - start < SHARED_FROM ? 1 : SHARES, each = (end - start) / count;
    for (int64_t i = count; i-- > 0;) {
        share *s = &shares[i];
        *s =
            (share){fd, .start = start + each * i,
                    .end = i + 1 < count ? start + each * (i + 1) : end, .key = {(unsigned char)i}};
        s->is_threaded = i > 0 && pthread_create(&s->thread, NULL, sum_share, s) == 0;
        if (!s->is_threaded)
            sum_share(s);
    }
    uint64_t whole = 0;
    int trouble = 0;
    for (share *s = shares; s < shares + count; s++) {
        if (s->is_threaded)
            pthread_join(s->thread, NULL);
        for (size_t i = 0; i < sizeof whole; i++)
            whole ^= (uint64_t)s->tag[i] << 8 * i;
        trouble = trouble ? trouble : s->trouble;
    }
    *sum = (int64_t)(whole >> 1);
    errno = trouble;
    return !trouble || error_system(err, "cannot read %s", path);
}
