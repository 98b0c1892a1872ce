#!/usr/bin/env bash
# check-layers.sh [BUILD]: holds the architecture of docs/architecture.md, first by the includes and
# then by the symbols of the objects, which it builds in BUILD.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${1:-build}

# A folder uses only itself and earlier rows.
rows='
base
os text
observe
config store gpu queue scores checkpoint energy sched ssh
failure launch snapshot profile
run reserve image
history catalog cluster keeper
status
control
supervisor
duties
pull sweep doctor
remote
view export
cli'

# Each library, like what only Linux has, stays inside the folder that wraps it.
check_includes() {
    grep -rn --include='*.[ch]' --include='*.cu' '^ *# *include' runner | ROWS=$rows awk -F: '
    BEGIN {
        for (r = split(ENVIRON["ROWS"], row, "\n"); r > 0; r--)
            for (i = split(row[r], names, " "); i > 0; i--) rank[names[i]] = r
        rank["helpers"] = 0
        home["libconfig"] = "config"
        home["libssh"] = "ssh"
        home["pcre2"] = "text"
        home["curses"] = "cli"
        split("prctl inotify signalfd eventfd syscall", linux_only, " ")
        for (i in linux_only) home["sys/" linux_only[i]] = "os"
    }
    function complain(why) { print $1 ":" $2 ": " why; bad = 1 }
    {
        split($1, path, "/")
        from = path[2]
        if (!(from in rank)) complain("the folder " from "/ has no row")
        else if (match($3, /"[a-z]+\//)) {
            to = substr($3, RSTART + 1, RLENGTH - 2)
            if (to != from && rank[to] >= rank[from]) complain(from "/ may not include " to "/")
            if (to != from && $3 ~ /\/internal\.h"/) complain("that header is private to " to "/")
        }
        for (library in home)
            if (index($3, "<" library) && from != home[library] && from != "helpers")
                complain(library " belongs in " home[library] "/")
    }
    END { exit bad }'
}

# Prints "USER DEFINER SYMBOL" for each symbol that one object takes from another.
list_uses() {
    find runner -name '*.c' -not -path 'runner/helpers/*' | sed "s|^|$build/obj/|; s|c\$|o|" |
        xargs nm --print-file-name --extern-only --portability | awk '
    { sub(/.*\/obj\/runner\//, ""); sub(/\.o:/, "") }
    $3 == "U" { used[$1 " " $2] = 1; next }
    { definer[$2] = $1 }
    END {
        for (use in used) {
            split(use, part, " ")
            if (part[2] in definer) print part[1], definer[part[2]], part[2]
        }
    }'
}

check_uses() {
    awk '
    function complain(why) { print "runner/" $1 ".c uses " $3 ": " why; bad = 1 }
    { split($1, from, "/"); split($2, to, "/") }
    from[1] == "duties" && to[1] == "duties" && from[2] != to[2] && from[2] != "duties" {
        complain("duties never call each other")
    }
    from[1] == "view" && ($2 ~ /^(os\/(file|disk|spawn)|store\/)/ || ($2 !~ /^view/ && $3 ~ /_(open|read|load)$/)) {
        complain("views take values and read nothing")
    }
    END { exit bad }'
}

check_cycles() {
    local loops
    loops=$(cut -d ' ' -f 1,2 | LC_ALL=C tsort 2>&1 >/dev/null) && return
    sed 's|.*contains a loop.*|these call each other in a cycle:|; s|^tsort: \(.*\)|  runner/\1.c|' \
        <<<"$loops"
    return 1
}

status=0
check_includes || status=1
make --silent --no-print-directory -j"$(nproc)" BUILD="$build" "$build/runner" >/dev/null
uses=$(list_uses)
check_uses <<<"$uses" || status=1
check_cycles <<<"$uses" || status=1
exit $status
