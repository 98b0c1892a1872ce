#include "cli/remote.h"

#include "cli/output.h"
#include "os/clock.h"
#include "os/file.h"
#include "text/display.h"
#include "view/pull.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

settings *remote_settings(const cli_args *args, errinfo *err) {
    AUTO_STRVEC warnings = {0};
    settings *s =
        settings_load(&(settings_sources){.assignments = &args->remote, .for_another_host = true},
                      &warnings, err);
    output_warnings(&warnings);
    return s;
}

static int open_terminal(void) {
    int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    return fd < 0 && isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : fd;
}

/* NULL at the end of input, or after the character `interrupt`. */
static char *read_answer(int terminal, int interrupt) {
    enum { LONGEST = 4096 };
    AUTO_BUFFER answer = {0};
    buffer_reserve(&answer, LONGEST);
    for (unsigned char c = 0; answer.length < LONGEST && read(terminal, &c, 1) == 1;) {
        if (c == '\n')
            return buffer_take(&answer);
        if (c == interrupt)
            break;
        buffer_add_char(&answer, (char)c);
    }
    return NULL;
}

static char *ask(const char *question, bool secret) {
    AUTO_CLOSE int terminal = open_terminal();
    struct termios usual;
    if (terminal < 0 || tcgetattr(terminal, &usual) != 0)
        return NULL;
    struct termios changed = usual;
    if (secret) {
        /* Ctrl-C ends the line instead of the program, which would leave the echo off. */
        changed.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
        changed.c_cc[VEOL] = usual.c_cc[VINTR];
    }
    AUTO_BUFFER shown = {0};
    display_add_lines(&shown, question);
    output_progress(NULL);
    tcsetattr(terminal, TCSANOW, &changed);
    file_write_all(terminal, shown.data, shown.length);
    char *answer = read_answer(terminal, usual.c_cc[VINTR]);
    tcsetattr(terminal, TCSANOW, &usual);
    if (secret || !answer)
        file_write_all(terminal, "\n", 1);
    if (!answer)
        raise(SIGINT);
    return answer;
}

static void notice(const char *text) {
    output_notice("%s", text);
}

connection_options remote_options(const char *alias, bool interactive) {
    AUTO_CLOSE int terminal = open_terminal();
    return (connection_options){.alias = alias,
                                .interactive = interactive,
                                .ask = terminal >= 0 ? ask : NULL,
                                .notice = notice};
}

peer *remote_peer(const settings *s, const char *alias, errinfo *err) {
    return peer_new(s, remote_options(alias, false), err);
}

/* An alias may hold colons, as in ssh://host:22, and an id holds none. */
char *remote_split_run(const char *word, const char **id) {
    const char *colon = strrchr(word, ':');
    bool names_host = colon && colon > word && colon[1] && !strchr(word, '=');
    *id = names_host ? colon + 1 : word;
    return names_host ? str_ndup(word, (size_t)(colon - word)) : NULL;
}

static void show_progress(void *context, const char *name, int64_t done, int64_t total) {
    static const double redraw_seconds = 0.1;
    remote_meter *meter = context;
    double now = clock_steady();
    if (meter->began == 0 || done < meter->last)
        *meter = (remote_meter){.began = now, .first = done};
    meter->last = done;
    if (now - meter->drawn < redraw_seconds)
        return;
    meter->drawn = now;
    view_style style = style_of_stream(STDERR_FILENO);
    AUTO_BUFFER line = {0};
    double rate = now > meter->began ? (double)(done - meter->first) / (now - meter->began) : 0;
    view_pull_progress(&line, &style, name, done, total, rate);
    output_progress(line.data);
}

fetch_observer remote_observer(remote_meter *meter) {
    return (fetch_observer){show_progress, notice, meter};
}
