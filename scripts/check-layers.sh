#!/usr/bin/env bash
# Holds the architecture: a folder includes only itself and earlier rows, and each library, like
# what only Linux has, stays inside the folder that wraps it.
set -euo pipefail
cd "$(dirname "$0")/../runner"

grep -rn --include='*.[ch]' --include='*.cu' '^ *# *include' . | awk -F: '
BEGIN {
    rows = split("base|os text|config store gpu queue scores checkpoint energy sched ssh|failure launch|" \
                 "run reserve|history catalog cluster keeper|status|control|supervisor|duties|" \
                 "pull sweep doctor|remote|view export|cli", row, "|")
    for (r = 1; r <= rows; r++) {
        count = split(row[r], names, " ")
        for (i = 1; i <= count; i++) rank[names[i]] = r
    }
    rank["helpers"] = 0
    home["libconfig"] = "config"
    home["libssh"] = "ssh"
    home["pcre2"] = "text"
    home["curses"] = "cli"
    split("prctl inotify signalfd eventfd syscall", linux_only, " ")
    for (i in linux_only) home["sys/" linux_only[i]] = "os"
}
function complain(why) { print "runner/" substr($1, 3) ":" $2 ": " why; bad = 1 }
{
    split($1, path, "/")
    from = path[2]
    if (!(from in rank)) complain("the folder " from "/ has no row")
    else if (match($3, /"[a-z]+\//)) {
        to = substr($3, RSTART + 1, RLENGTH - 2)
        if (to != from && rank[to] >= rank[from]) complain(from "/ may not include " to "/")
    }
    for (library in home)
        if (index($3, "<" library) && from != home[library])
            complain(library " belongs in " home[library] "/")
}
END { exit bad }'
