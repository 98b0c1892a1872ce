#!/usr/bin/env bash
# get-criu.sh DIR: unpacks Debian 13's CRIU and its libraries into DIR, and makes DIR/bin/criu.
# It needs apt and Debian's keyring but no root, and leaves this machine's packages as they are.
set -euo pipefail
root=$(realpath -m "${1:?usage: get-criu.sh DIR}")
[ ! -x "$root/bin/criu" ] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$work/none" "$root"/{bin,lib}
: >"$work/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "${DEBIAN_MIRROR:-http://deb.debian.org/debian} trixie main" >"$work/sources.list"
apt=(apt-get -qq -o Debug::NoLocking=true -o APT::Sandbox::User=root -o "Dir::State=$work"
    -o "Dir::State::status=$work/status" -o "Dir::Cache=$work" -o Acquire::Languages=none
    -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none")

echo "Fetching CRIU into $root" >&2
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends criu
for package in "$work"/archives/{criu,lib}*.deb; do
    dpkg-deb --extract "$package" "$work/tree"
done

# It runs on the C library that it was built for, through that library's loader.
loader=$(find "$work/tree" -type f -name 'ld-linux*')
cp "$loader" "$root/lib/ld.so"
cp "$work/tree/usr/sbin/criu" "$root/lib/criu"
"$loader" --library-path "$(dirname "$loader")" --list "$root/lib/criu" |
    awk '$2 == "=>" && $1 !~ /^\// { print $3 }' | xargs cp --dereference --target-directory "$root/lib"
cat >"$root/bin/criu.new" <<'END'
#!/bin/sh
lib=$(dirname "$(readlink -f "$0")")/../lib
exec "$lib/ld.so" --library-path "$lib" "$lib/criu" "$@"
END
chmod -R a+rX "$root"
chmod a+x "$root/bin/criu.new"
mv "$root/bin/criu.new" "$root/bin/criu"
