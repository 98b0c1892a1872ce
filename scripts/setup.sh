#!/usr/bin/env bash
# Installs the missing packages of the named groups, which scripts/packages/ lists.
# Servers that come with them are neither started nor enabled: the tests run their own.
set -euo pipefail

lists=$(dirname "$0")/packages
policy=/usr/sbin/policy-rc.d

# Prints one column of the groups' lists: 1 for Debian's names, 2 for Fedora's.
packages() {
    local column=$1 group
    shift
    for group in "$@"; do
        awk -v column="$column" '!/^#/ && NF && $column != "-" { print $column }' "$lists/$group.txt"
    done | sort -u
}

can_build() {
    printf '#include <%s>\n' libconfig.h libssh/libssh.h jansson.h zlib.h openssl/evp.h curses.h \
        pcre2.h | "${CC:-cc}" -DPCRE2_CODE_UNIT_WIDTH=8 -E -x c - >/dev/null 2>&1
}

# The links through which systemd and SysV init start services at boot.
boot_links() {
    find /etc/systemd/system /etc/rc[2-5].d -type l \( -path '*.wants/*' -o -name 'S[0-9]*' \) \
        2>/dev/null | sort || true
}

install_as_root() {
    before=$(boot_links)
    if [ ! -e "$policy" ]; then
        printf '#!/bin/sh\nexit 101\n' >"$policy"
        chmod +x "$policy"
        own_policy=yes
    fi
    trap undo_services EXIT
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq \
        --no-install-recommends "$@" >/dev/null
}

undo_services() {
    comm -13 <(echo "$before") <(boot_links) | xargs -r rm -f --
    [ -z "${own_policy:-}" ] || rm -f "$policy"
}

if [ "${1:-}" = --install ]; then
    shift
    install_as_root "$@"
    exit
fi

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    [ "$*" = build ] && can_build && exit 0
    echo "Set-up installs packages only on Debian and Ubuntu. Here, see that these are installed" \
        "(Fedora's names):" >&2
    packages 2 "$@" | xargs echo " " >&2
    can_build
    exit
fi

mapfile -t wanted < <(packages 1 "$@")
mapfile -t missing < <(comm -23 <(printf '%s\n' "${wanted[@]}") <(
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${wanted[@]}" 2>/dev/null |
        awk '$1 == "installed" { print $2 }' | sort -u
))
[ ${#missing[@]} -gt 0 ] || exit 0
# Libraries from elsewhere, such as conda or an environment module, do as well.
[ "$*" = build ] && can_build && exit 0

echo "Installing with apt-get: ${missing[*]}" >&2
if [ "$(id -u)" = 0 ]; then
    install_as_root "${missing[@]}"
elif ! command -v sudo >/dev/null || ! sudo "$0" --install "${missing[@]}"; then
    echo "That needs root. Ask an administrator to run: apt-get install ${missing[*]}" >&2
    can_build && echo "Going on without them; what needs them will be skipped." >&2
fi
