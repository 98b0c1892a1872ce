#!/usr/bin/env bash
# arm-sysroot.sh DIR: unpacks Debian's arm64 builds of runner's libraries into DIR.
# apt works on lists of its own there, so this machine's packages and architectures stay as they are.
set -euo pipefail
root=$1
[ ! -e "$root/complete" ] || exit 0

mapfile -t libraries < <(awk '$1 ~ /-dev$/ { print $1 }' "$(dirname "$0")"/packages/{build,test}.txt)
state=$root/apt
rm -rf "$root"
mkdir -p "$state"/{lists,archives}/partial
: >"$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true
    -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$state" -o "Dir::State::status=$state/status"
    -o "Dir::Cache=$state")

echo "Fetching for arm64 into $root: ${libraries[*]}" >&2
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends "${libraries[@]}"
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$root"
done
rm -rf "$state"

# An absolute link would lead to this machine's own files.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfn "$root$(readlink "$link")" "$link"
done
touch "$root/complete"
