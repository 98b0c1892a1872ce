#!/usr/bin/env bash
# deb.sh STAGE VERSION OUT: packs the tree installed at STAGE/debian/runner.
set -euo pipefail
version=$2 out=$(realpath "$3")
cd "$1"
tree=debian/runner
architecture=$(dpkg --print-architecture)
mapfile -t programs < <(find $tree/usr/bin $tree/usr/lib -type f)

strip --strip-unneeded "${programs[@]}"
gzip -9n $tree/usr/share/man/man?/*
mv $tree/usr/share/zsh/site-functions $tree/usr/share/zsh/vendor-completions
mv $tree/usr/share/doc/runner/LICENSE $tree/usr/share/doc/runner/copyright

# dpkg-shlibdeps will not work without this file.
printf 'Source: runner\n\nPackage: runner\nArchitecture: any\n' >debian/control
mkdir -p $tree/DEBIAN
depends=$(dpkg-shlibdeps --warnings=0 -O "${programs[@]}")
cat >$tree/DEBIAN/control <<END
Package: runner
Version: $version
Architecture: $architecture
Maintainer: The runner authors
Installed-Size: $(du -sk $tree/usr | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: curl, openssh-client
Suggests: dataset-fashion-mnist
Section: science
Priority: optional
Description: takes a training program from a config file to a finished model
 runner reserves GPUs, launches and recovers any trainer, reads scores from its
 log, measures energy, submits to Slurm or PBS, and pulls models over SSH.
END
chmod -R go-w,go+rX $tree
package=$out/runner_${version}_$architecture.deb
dpkg-deb --root-owner-group --build $tree "$package" >/dev/null
echo "Built $package"
