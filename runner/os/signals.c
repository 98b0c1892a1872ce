#include "os/signals.h"

#include "base/memory.h"
#include "base/number.h"

#include <signal.h>
#include <strings.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const char *const names[] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",       [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
    [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT",     [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
    [SIGKILL] = "KILL", [SIGUSR1] = "USR1",     [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
    [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM",     [SIGTERM] = "TERM", [SIGCHLD] = "CHLD",
    [SIGCONT] = "CONT", [SIGSTOP] = "STOP",     [SIGTSTP] = "TSTP", [SIGTTIN] = "TTIN",
    [SIGTTOU] = "TTOU", [SIGURG] = "URG",       [SIGXCPU] = "XCPU", [SIGXFSZ] = "XFSZ",
    [SIGPROF] = "PROF", [SIGVTALRM] = "VTALRM", [SIGIO] = "IO",     [SIGWINCH] = "WINCH",
    [SIGPWR] = "PWR",   [SIGSYS] = "SYS",
};

int signals_parse(const char *text) {
    int64_t number = 0;
    if (number_parse_int(text, &number))
        return number > 0 && number < (int64_t)COUNT_OF(names) && names[number] ? (int)number : 0;
    if (strncasecmp(text, "SIG", 3) == 0)
        text += 3;
    for (size_t i = 1; i < COUNT_OF(names); i++)
        if (names[i] && strcasecmp(text, names[i]) == 0)
            return (int)i;
    return 0;
}

const char *signals_name(int number) {
    return number > 0 && (size_t)number < COUNT_OF(names) && names[number] ? names[number] : "?";
}

int signals_catch(const int *numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int *number = numbers; *number; number++)
        sigaddset(&set, *number);
    sigprocmask(SIG_BLOCK, &set, NULL);
    /* With SIGCHLD inherited as ignored, children would be reaped unseen. */
    if (sigismember(&set, SIGCHLD))
        signal(SIGCHLD, SIG_DFL);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool signals_is_ignored(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* A script's background commands get the terminal's Ctrl-C too, so the shell starts them with it
 * ignored. A blocked signal arrives even then. */
static bool is_typed_for_another(const struct signalfd_siginfo *info) {
    return info->ssi_signo == SIGINT && info->ssi_code == SI_KERNEL && signals_is_ignored(SIGINT);
}

int signals_next(int fd) {
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == (ssize_t)sizeof info)
        if (!is_typed_for_another(&info))
            return (int)info.ssi_signo;
    return 0;
}

void signals_reset(bool shares_terminal) {
    for (int number = 1; number < NSIG; number++) {
        bool from_terminal = number == SIGHUP || number == SIGINT || number == SIGQUIT;
        if (!(shares_terminal && from_terminal && signals_is_ignored(number)))
            signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool signals_is_pending(int number) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}
