#include "checkpoint/copy.h"

#include "base/str.h"
#include "checkpoint/move.h"
#include "checkpoint/scan.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"

#include <fcntl.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { CHUNK = 1 << 20, GZIP_WINDOW = 16 + MAX_WBITS, ZLIB_MEMORY_LEVEL = 8 };

/* The comment in the header of a gzip file, which follows its fixed part. */
#define SIGNATURE "runner"
enum { GZIP_FIXED_HEADER = 10 };

/* One file's bytes on their way through the digest, and perhaps zlib, to a descriptor. */
typedef struct {
    const char *from, *to;
    int input, output; /* no output: -1 */
    checkpoint_copy_mode mode;
    z_stream stream;
    int status; /* zlib's latest */
    digest sum;
    unsigned char read[CHUNK], converted[CHUNK];
} pump;

static bool convert(pump *p, size_t count, errinfo *err) {
    p->stream.next_in = p->read;
    p->stream.avail_in = (uInt)count;
    do {
        p->stream.next_out = p->converted;
        p->stream.avail_out = CHUNK;
        p->status = p->mode == COPY_PACK ? deflate(&p->stream, count ? Z_NO_FLUSH : Z_FINISH)
                                         : inflate(&p->stream, Z_NO_FLUSH);
        size_t made = CHUNK - p->stream.avail_out;
        if (p->mode == COPY_UNPACK)
            digest_add(&p->sum, p->converted, made);
        if (!disk_write(p->output, p->to, p->converted, made, err))
            return false;
    } while (p->stream.avail_out == 0 && p->status == Z_OK);
    if (p->status == Z_STREAM_END || (count && (p->status == Z_OK || p->status == Z_BUF_ERROR)))
        return true;
    errno = EBADMSG;
    return error_system(err, "%s is damaged", p->from);
}

static bool pump_all(pump *p, errinfo *err) {
    for (;;) {
        ssize_t got = read(p->input, p->read, CHUNK);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return outage_error(err, p->from, "cannot read %s", p->from);
        if (p->mode != COPY_UNPACK)
            digest_add(&p->sum, p->read, (size_t)got);
        bool ok = p->mode != COPY_PLAIN
                      ? convert(p, (size_t)got, err)
                      : p->output < 0 || disk_write(p->output, p->to, p->read, (size_t)got, err);
        if (!ok || got == 0)
            return ok;
        /* Gigabytes left for the last sync would hold up every other sync on that disk. */
        if (p->output >= 0 && got == CHUNK)
            disk_start_flush(p->output, 0, 0);
    }
}

static bool transfer(pump *p, digest_text *sum, errinfo *err) {
    /* Weights hardly compress, so the higher levels would only cost time. */
    if ((p->mode == COPY_PACK && deflateInit2(&p->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
                                              ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) ||
        (p->mode == COPY_UNPACK && inflateInit2(&p->stream, GZIP_WINDOW) != Z_OK))
        abort();
    gz_header header = {.os = 3, .comment = (Bytef *)SIGNATURE};
    if (p->mode == COPY_PACK)
        deflateSetHeader(&p->stream, &header);
    posix_fadvise(p->input, 0, 0, POSIX_FADV_SEQUENTIAL);
    bool ok = pump_all(p, err);
    if (p->mode == COPY_PACK)
        deflateEnd(&p->stream);
    if (p->mode == COPY_UNPACK)
        inflateEnd(&p->stream);
    *sum = digest_finish(&p->sum);
    return ok;
}

/* Only hashes and syncs if `to` is NULL. */
static bool pass_file(const char *from, const char *to, checkpoint_copy_mode mode, digest_text *sum,
                      errinfo *err) {
    AUTO_CLOSE int input = file_open(from, err);
    struct stat info;
    if (input < 0 || fstat(input, &info) != 0)
        return error_system(err, "cannot read %s", from);
    AUTO_CLOSE int output =
        to ? disk_open(to, O_WRONLY | O_CREAT | O_EXCL, info.st_mode & ACCESSPERMS, err) : -1;
    if (to && output < 0)
        return false;
    AUTO_FREE pump *p = mem_alloc(1, sizeof *p);
    p->from = from;
    p->to = to;
    p->input = input;
    p->output = output;
    p->mode = mode;
    if (!transfer(p, sum, err))
        return false;
    if (!to) {
        disk_sync(input, from, NULL); /* a read-only disk has nothing to lose */
        return true;
    }
    futimens(output, (struct timespec[]){info.st_atim, info.st_mtim});
    return disk_sync(output, to, err);
}

static bool pass_tree(const char *from, const checkpoint_tree *tree, const char *to,
                      checkpoint_copy_mode mode, digest_text *sum, errinfo *err) {
    if (tree->form == FORM_FILE)
        return pass_file(from, to, mode, sum, err);
    AUTO_DIGEST whole = {0};
    for (size_t i = 0; i < tree->member_count; i++) {
        const char *name = tree->members[i].name;
        AUTO_FREE char *source = checkpoint_member_path(tree->form, from, name);
        AUTO_FREE char *target = to ? checkpoint_member_path(tree->form, to, name) : NULL;
        AUTO_FREE char *parent = to ? path_parent(target) : NULL;
        digest_text part;
        if ((to && !disk_make_dirs(parent, DISK_SHARED_DIR, err)) ||
            !pass_file(source, target, COPY_PLAIN, &part, err) ||
            (to && !disk_sync_path(parent, err)))
            return false;
        digest_add_member(&whole, name, &part);
    }
    *sum = digest_finish(&whole);
    return true;
}

static bool pass_unchanged(const char *from, const char *to, checkpoint_copy_mode mode,
                           digest_text *sum, errinfo *err) {
    AUTO_TREE tree = {0};
    if (!checkpoint_tree_read(from, &tree, err) || !pass_tree(from, &tree, to, mode, sum, err))
        return false;
    if (checkpoint_is_unchanged(from, tree.shape.stamp))
        return true;
    errno = EAGAIN;
    return error_system(err, "%s changed while it was being read", from);
}

bool checkpoint_hash(const char *path, digest_text *sum, errinfo *err) {
    return pass_unchanged(path, NULL, COPY_PLAIN, sum, err);
}

bool checkpoint_is_own_gzip(const char *path) {
    AUTO_BUFFER comment = {0};
    return file_read_range(path, GZIP_FIXED_HEADER, sizeof SIGNATURE, &comment, NULL) &&
           str_equal(buffer_text(&comment), SIGNATURE);
}

/* A fixed name, so that the next try clears what a killed one left. */
char *checkpoint_draft_path(const char *to) {
    AUTO_FREE char *parent = path_parent(to);
    return str_format("%s/.%.200s.tmp", parent, path_name(to));
}

bool checkpoint_copy(const char *from, const char *to, checkpoint_copy_mode mode, digest_text *sum,
                     errinfo *err) {
    if (checkpoint_exists(to)) {
        errno = EEXIST;
        return error_system(err, "cannot create %s", to);
    }
    AUTO_FREE char *parent = path_parent(to);
    AUTO_FREE char *draft = checkpoint_draft_path(to);
    /* The draft of a set is a folder that holds it. */
    bool is_set = checkpoint_is_set(from);
    AUTO_FREE char *made = is_set ? path_join(draft, "set") : str_dup(draft);
    bool ok = disk_make_dirs(parent, DISK_SHARED_DIR, err) && disk_remove_tree(draft, err) &&
              pass_unchanged(from, made, mode, sum, err) && checkpoint_move(made, to, err);
    if (is_set || !ok)
        disk_remove_tree(draft, NULL);
    return ok;
}
