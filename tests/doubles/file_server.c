/* A FUSE mount of a folder that misbehaves as file servers do: `file-server FOLDER CONTROL MOUNT`.
 * CONTROL is a file that holds a `faults`, and may be changed at any time. Attributes and names are
 * cached for a second, and each mount has inode numbers of its own. */
#define FUSE_USE_VERSION 31
#undef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64 // NOLINT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <fuse3/fuse.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

typedef struct {
    int64_t error, percent; /* so many of the calls fail with that errno */
    int64_t connection;     /* a file that was opened under an earlier number is stale */
    int64_t stalled;        /* 1; or STALL_AT_READ, which the next read turns into 1 */
    int64_t listed_until; /* if not 0, listings lack what has changed since that Unix time in ns */
    int64_t model_delay;  /* microseconds for giving a model its name, which paces a trainer */
    int64_t quota;        /* if not 0, the bytes that all its files may take; statfs shows none */
} faults;

enum { STALL_AT_READ = 2 };

static volatile faults *now;

static int refusal(void) {
    while (now->stalled == 1)
        usleep(5000);
    return now->error && random() % 100 < now->percent ? -(int)now->error : 0;
}

static int refusal_for(const struct fuse_file_info *file) {
    int refused = refusal();
    return !refused && (int64_t)(file->fh >> 32) != now->connection ? -ESTALE : refused;
}

static int descriptor(const struct fuse_file_info *file) {
    return (int)(uint32_t)file->fh;
}

static const char *local(const char *path) {
    return path[1] ? path + 1 : ".";
}

static int answer(long result) {
    return result < 0 ? -errno : (int)result;
}

#define UNLESS(refused, call) ((refused) ?: answer(call))

static int do_getattr(const char *path, struct stat *info, struct fuse_file_info *file) {
    return file ? UNLESS(refusal_for(file), fstat(descriptor(file), info))
                : UNLESS(refusal(), lstat(local(path), info));
}

static int do_readlink(const char *path, char *target, size_t size) {
    int length = UNLESS(refusal(), readlink(local(path), target, size - 1));
    if (length >= 0)
        target[length] = '\0';
    return length < 0 ? length : 0;
}

static int do_mkdir(const char *path, mode_t mode) {
    return UNLESS(refusal(), mkdir(local(path), mode));
}

static int do_remove(const char *path) {
    return UNLESS(refusal(), remove(local(path)));
}

static int do_symlink(const char *target, const char *path) {
    return UNLESS(refusal(), symlink(target, local(path)));
}

static int do_rename(const char *from, const char *to, unsigned flags) {
    if (strstr(to, "/model") && now->model_delay)
        usleep((useconds_t)now->model_delay);
    return UNLESS(refusal(), renameat2(AT_FDCWD, local(from), AT_FDCWD, local(to), flags));
}

static int do_link(const char *from, const char *to) {
    return UNLESS(refusal(), link(local(from), local(to)));
}

static int do_chmod(const char *path, mode_t mode, struct fuse_file_info *file) {
    return UNLESS(refusal(), file ? fchmod(descriptor(file), mode) : chmod(local(path), mode));
}

static int do_truncate(const char *path, off_t size, struct fuse_file_info *file) {
    return file ? UNLESS(refusal_for(file), ftruncate(descriptor(file), size))
                : UNLESS(refusal(), truncate(local(path), size));
}

static int do_utimens(const char *path, const struct timespec times[2],
                      struct fuse_file_info *file) {
    return UNLESS(refusal(), file ? futimens(descriptor(file), times)
                                  : utimensat(AT_FDCWD, local(path), times, AT_SYMLINK_NOFOLLOW));
}

static int do_create(const char *path, mode_t mode, struct fuse_file_info *file) {
    int fd = UNLESS(refusal(), open(local(path), file->flags, mode));
    file->fh = (uint64_t)now->connection << 32 | (uint32_t)fd;
    return fd < 0 ? fd : 0;
}

static int do_open(const char *path, struct fuse_file_info *file) {
    return do_create(path, 0, file);
}

static int do_read(const char *path, char *bytes, size_t count, off_t offset,
                   struct fuse_file_info *file) {
    (void)path;
    if (now->stalled == STALL_AT_READ)
        now->stalled = 1;
    return UNLESS(refusal_for(file), pread(descriptor(file), bytes, count, offset));
}

static _Thread_local int64_t used;

static int count_use(const char *path, const struct stat *info, int kind) {
    (void)path;
    used += kind == FTW_F ? info->st_size : 0;
    return 0;
}

static int refusal_to_grow(const struct fuse_file_info *file, int64_t count) {
    used = count;
    if (now->quota)
        ftw(".", count_use, 8);
    return now->quota && used > now->quota ? -EDQUOT : refusal_for(file);
}

static int do_fallocate(const char *path, int mode, off_t offset, off_t count,
                        struct fuse_file_info *file) {
    (void)path;
    return UNLESS(refusal_to_grow(file, count), fallocate(descriptor(file), mode, offset, count));
}

static int do_write(const char *path, const char *bytes, size_t count, off_t offset,
                    struct fuse_file_info *file) {
    (void)path;
    return UNLESS(refusal_to_grow(file, (int64_t)count),
                  pwrite(descriptor(file), bytes, count, offset));
}

/* No test cuts the power, so nothing needs to reach the disk. */
static int do_fsync(const char *path, int only_data, struct fuse_file_info *file) {
    (void)path, (void)only_data;
    return refusal_for(file);
}

static int do_release(const char *path, struct fuse_file_info *file) {
    (void)path;
    return answer(close(descriptor(file)));
}

static int do_statfs(const char *path, struct statvfs *space) {
    return UNLESS(refusal(), statvfs(local(path), space));
}

static int is_listed(DIR *folder, const char *name) {
    struct stat info;
    return !now->listed_until || fstatat(dirfd(folder), name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
           info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec < now->listed_until;
}

static int do_readdir(const char *path, void *listing, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags) {
    (void)offset, (void)file, (void)flags;
    int refused = refusal();
    DIR *folder = refused ? NULL : opendir(local(path));
    if (!folder)
        return refused ?: -errno;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_listed(folder, entry->d_name))
            add(listing, entry->d_name, NULL, 0, 0);
    return answer(closedir(folder));
}

static const struct fuse_operations operations = {.getattr = do_getattr,
                                                  .readlink = do_readlink,
                                                  .mkdir = do_mkdir,
                                                  .unlink = do_remove,
                                                  .rmdir = do_remove,
                                                  .symlink = do_symlink,
                                                  .rename = do_rename,
                                                  .link = do_link,
                                                  .chmod = do_chmod,
                                                  .truncate = do_truncate,
                                                  .utimens = do_utimens,
                                                  .create = do_create,
                                                  .open = do_open,
                                                  .read = do_read,
                                                  .write = do_write,
                                                  .fallocate = do_fallocate,
                                                  .fsync = do_fsync,
                                                  .release = do_release,
                                                  .statfs = do_statfs,
                                                  .readdir = do_readdir};

int main(int argc, char **argv) {
    int control = argc == 4 ? open(argv[2], O_RDWR | O_CLOEXEC) : -1;
    now = mmap(NULL, sizeof *now, PROT_READ | PROT_WRITE, MAP_SHARED, control, 0);
    if (now == MAP_FAILED || chdir(argv[1]) != 0)
        return 2;
    umask(0);
    /* fuse_main would leave the folder. */
    struct fuse_args args = FUSE_ARGS_INIT(1, argv);
    struct fuse *mount = fuse_new(&args, &operations, sizeof operations, NULL);
    if (!mount || fuse_mount(mount, argv[3]) != 0)
        return 1;
    puts("mounted");
    fflush(stdout);
    return fuse_loop_mt(mount, 0) != 0;
}
