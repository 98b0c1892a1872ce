/* Finding and running CRIU. */
#include "image/internal.h"
#include "os/disk.h"
#include "os/namespaces.h"
#include "os/spawn.h"
#include "os/worker.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ASK_SECONDS = 60, MOST_ERRORS = 3, MOST_SAID = 1 << 20 };

static const char cure[] = "docs/process-images.md says how to get CRIU without root";

static const char *work_dir = "/";

static char *find_criu(void) {
    const char *path = getenv("PATH");
    /* A command that comes over SSH has none of the user's folders on its PATH. */
    AUTO_FREE char *folders = str_format("%s:%s/criu/bin:/usr/local/sbin:/usr/sbin",
                                         path ? path : "/usr/bin", path_home());
    return path_find_program("criu", folders, NULL);
}

static bool check_version(char **version, errinfo *err) {
    AUTO_FREE char *program = find_criu();
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT said = {0};
    if (!program)
        return error_fail(err, "there is no criu on PATH; %s", cure);
    strvec_add(&argv, program);
    strvec_add(&argv, "--version");
    if (!spawn_capture(&(spawn_options){.argv = &argv}, NULL, ASK_SECONDS, &said, err))
        return false;
    const char *number = str_after(buffer_text(&said.output), "Version: ");
    if (!number)
        return error_fail(err, "%s does not tell its version; %s", program, cure);
    *version = str_ndup(number, strcspn(number, "\n"));
    return str_compare_natural(*version, "4.1") >= 0 ||
           error_fail(err, "%s is CRIU %s, and 4.1 or later is needed; %s", program, *version,
                      cure);
}

static json_t *try_namespaces(void *unused) {
    (void)unused;
    errinfo err = {0};
    pid_t init = namespaces_leave((opt_real){0}, &err) ? fork() : -1;
    if (init > 0)
        _exit(spawn_wait(init));
    if (init == 0 && namespaces_settle(&err))
        namespaces_continue_pids(IMAGE_FIRST_PID, &err);
    return json_pack("{so}", "refusal", jsonx_text(err.text));
}

bool image_check_host(char **version, errinfo *err) {
    worker trying = {0};
    if (!check_version(version, err) || !worker_start(&trying, try_namespaces, NULL, err))
        return false;
    AUTO_JSON *result = worker_await(&trying, ASK_SECONDS);
    AUTO_FREE char *refusal = jsonx_dup_text(result, "refusal");
    return str_equal(refusal, "") || error_fail(err, "%s; only root can allow that",
                                                refusal ? refusal : "no namespace could be made");
}

/* CRIU probes the kernel at each start, unless it can keep its findings on a disk in memory. */
void criu_work_in(const char *dir) {
    AUTO_FREE char *findings = str_format("/dev/shm/runner-criu-%u", geteuid());
    struct stat info;
    if (file_is_absent(findings))
        disk_make_dir(findings, DISK_PRIVATE_DIR, NULL);
    bool is_own = lstat(findings, &info) == 0 && info.st_uid == geteuid() &&
                  info.st_mode == (S_IFDIR | DISK_PRIVATE_DIR);
    work_dir = dir;
    setenv("XDG_RUNTIME_DIR", is_own ? findings : dir, 1);
}

const char *criu_work_dir(void) {
    return work_dir;
}

/* It says these in a user namespace, and goes on. */
static bool is_harmless(const char *error) {
    return str_starts_with(error, "rlimit: ") || str_starts_with(error, "net: Unexpected error");
}

/* Its lines are like "(00.01) 312: Error (criu/files.c:55): Can't dump file". The first tell why.
 */
void criu_quote_errors(const char *said, buffer *quoted) {
    for (int count = 0; count < MOST_ERRORS && (said = strstr(said, "Error ("));) {
        const char *text = strstr(said, "): ");
        said = text ? text + strlen("): ") : said + 1;
        if (!is_harmless(said))
            buffer_addf(quoted, "%s%.*s", count++ ? "; " : "", (int)strcspn(said, "\n"), said);
    }
}

static _Noreturn void become_criu(strvec *argv, const json_t *manifest, int output, int keep_fd) {
    AUTO_STRVEC env = {0};
    strvec_split(&env, "LD_PRELOAD CRIU_CONFIG_FILE", " ");
    spawn_options options = {.argv = argv,
                             .env = &env,
                             .output = output,
                             .errors = output,
                             .keep_fd = keep_fd,
                             .new_session = true};
    /* Killed in the middle of a dump, it may leave its code in the trainer. */
    const int ignored[] = {SIGXFSZ, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    bool prepared = spawn_prepare_child(&options, -1);
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    umask(S_IRWXG | S_IRWXO);
    files_reopen_grown(manifest, argv);
    namespaces_share_powers();
    if (prepared)
        spawn_exec(&options);
    _exit(127);
}

static bool run(const char *verb, const char *image, const json_t *manifest, const strvec *words,
                int keep_fd, errinfo *err) {
    AUTO_STRVEC argv = {0};
    char *program = find_criu();
    if (!program)
        return error_fail(err, "there is no criu on PATH");
    strvec_adopt(&argv, program);
    strvec_add(&argv, verb);
    strvec_split(&argv, "--no-default-config --unprivileged --file-locks -v1", " ");
    strvec_addf(&argv, "--images-dir=%s", image);
    strvec_addf(&argv, "--work-dir=%s", work_dir);
    /* In memory, so that it can tell of a full disk. */
    AUTO_CLOSE int output = memfd_create("criu", MFD_CLOEXEC);
    strvec_extend(&argv, words);
    pid_t child = output < 0 ? -1 : fork();
    if (child == 0)
        become_criu(&argv, manifest, output, keep_fd);
    if (child < 0)
        return error_system(err, "cannot start CRIU");
    int status = spawn_wait(child);
    if (status == 0)
        return true;
    AUTO_BUFFER said = {0};
    AUTO_BUFFER quoted = {0};
    file_read_at(output, "CRIU's log", 0, MOST_SAID, &said, NULL);
    criu_quote_errors(buffer_text(&said), &quoted);
    return quoted.length
               ? error_fail(err, "CRIU cannot %s it: %s", verb, quoted.data)
               : error_fail(err, "CRIU cannot %s it: it ended with status %d", verb, status);
}

bool image_is_blamed(const char *evidence) {
    return evidence && strstr(evidence, "CRIU cannot restore it");
}

bool criu_dump(const char *image, const strvec *words, int keep_fd, errinfo *err) {
    return run("dump", image, NULL, words, keep_fd, err);
}

bool criu_restore(const char *image, const json_t *manifest, int output, errinfo *err) {
    AUTO_STRVEC words = {0};
    AUTO_STRVEC outputs = {0};
    AUTO_CLOSE int passed = dup(output);
    strvec_split(&words, "--restore-detached --cpu-cap=fpu,ins --skip-file-rwx-check", " ");
    jsonx_get_texts(manifest, "outputs", &outputs);
    for (size_t i = 0; i < outputs.count; i++)
        strvec_addf(&words, "--inherit-fd=fd[%d]:%s", passed, outputs.items[i]);
    return run("restore", image, manifest, &words, passed, err);
}
