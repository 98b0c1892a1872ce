#include "checkpoint/verify.h"

#include "base/memory.h"
#include "base/str.h"
#include "checkpoint/format.h"

#include <string.h>

#define SIGNATURE(text) text, sizeof(text) - 1
#define HDF5_SIGNATURE SIGNATURE("\x89HDF\r\n\x1a\n")

enum { HEAD_SIZE = 16, FIRST_USER_BLOCK = 512, LAST_USER_BLOCK = 1 << 24 };

typedef struct {
    const char *signature;
    size_t length;
    checkpoint_check (*check)(cursor *c, const char *name);
} signed_format;

static const signed_format signed_formats[] = {
    {SIGNATURE("PK\3\4"), format_check_zip},      {SIGNATURE("PK\5\6"), format_check_zip},
    {HDF5_SIGNATURE, format_check_hdf5},          {SIGNATURE("\x1f\x8b\x08"), format_check_gzip},
    {SIGNATURE("\x80\x02"), format_check_pickle}, {SIGNATURE("\x80\x03"), format_check_pickle},
    {SIGNATURE("\x80\x04"), format_check_pickle}, {SIGNATURE("\x80\x05"), format_check_pickle},
};

/* Extensions that promise a signature. ".pt" and ".ckpt" do not: anything goes by those. */
static const struct {
    const char *extension, *format;
} promises[] = {
    {".zip", "zip"}, {".npz", "zip"},   {".keras", "keras"},
    {".h5", "hdf5"}, {".hdf5", "hdf5"}, {".gz", "gzip"},
};

/* An HDF5 file may start with a block of the user's, whose size is a power of two. */
static bool seek_hdf5_signature(cursor *c) {
    for (int64_t at = FIRST_USER_BLOCK; at < c->source->size - HEAD_SIZE && at <= LAST_USER_BLOCK;
         at *= 2) {
        cursor_seek(c, (uint64_t)at);
        bool found = memcmp(cursor_bytes(c, HEAD_SIZE), HDF5_SIGNATURE) == 0;
        cursor_seek(c, (uint64_t)at);
        if (found)
            return true;
    }
    return false;
}

static checkpoint_check check_unsigned(cursor *c, const char *name, const unsigned char *head) {
    if (str_ends_with(name, ".json") && (head[0] == '{' || head[0] == '['))
        return format_check_json(c, name);
    for (size_t i = 0; i < COUNT_OF(promises); i++) {
        if (!str_ends_with(name, promises[i].extension))
            continue;
        if (str_equal(promises[i].format, "hdf5") && seek_hdf5_signature(c))
            return format_check_hdf5(c, name);
        return format_broken(promises[i].format, "it does not start as a %s file does",
                             promises[i].extension);
    }
    return format_unknown(NULL);
}

static checkpoint_check check_content(cursor *c, const char *name) {
    unsigned char head[HEAD_SIZE] = {0};
    size_t length = c->source->size < HEAD_SIZE ? (size_t)c->source->size : HEAD_SIZE;
    memcpy(head, cursor_bytes(c, length), length);
    cursor_seek(c, 0);
    /* First, since its header's length can look like any short signature. */
    if (str_ends_with(name, ".safetensors") || memcmp(head + 4, SIGNATURE("\0\0\0\0{\"")) == 0)
        return format_check_safetensors(c, name);
    for (size_t i = 0; i < COUNT_OF(signed_formats); i++) {
        const signed_format *format = &signed_formats[i];
        if (length < format->length && memcmp(head, format->signature, length) == 0)
            return format_broken(NULL, "it is cut short");
        if (memcmp(head, format->signature, format->length) == 0)
            return format->check(c, name);
    }
    return check_unsigned(c, name, head);
}

checkpoint_check checkpoint_verify(const char *name, const checkpoint_source *source) {
    if (source->size <= 0)
        return format_broken(NULL, "it is empty");
    AUTO_FREE cursor *c = mem_alloc(1, sizeof *c);
    c->source = source;
    return cursor_conclude(c, check_content(c, name));
}
