#!/usr/bin/env bash
# Usage: layer.sh ARCH ROOT PROGRAM >TAR
# Writes the files of nodefit's image: PROGRAM, the libraries that it loads and the public
# certificate authorities. They come from the Debian under ROOT that it was built against, each with
# its package's licence and dpkg record. Nothing is run, so ARCH may be another machine's. Equal
# inputs give equal bytes.
set -euo pipefail
umask 022
export LC_ALL=C

arch=$1 root=${2%/} program=$3
triplet=$(sed 's/amd64/x86_64/; s/arm64/aarch64/' <<<"$arch")-linux-gnu
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
# Patterns for the files that the image takes from packages.
taken=()

query() { dpkg-query --admindir="$root/var/lib/dpkg" "$@"; }

# Adds the libraries that an ELF file names, and those that they name.
add_libraries() {
  local names name
  names=$(readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
  for name in $names; do
    [[ ! -e $files/usr/lib/$triplet/$name ]] || continue
    install -D "$root/lib/$triplet/$name" "$files/usr/lib/$triplet/$name"
    taken+=("*/lib/$triplet/$name")
    add_libraries "$files/usr/lib/$triplet/$name"
  done
}

install -D --strip --strip-program="$triplet-strip" "$program" "$files/usr/bin/nodefit"
install -Dm644 "$(dirname "$0")/../../LICENSE" "$files/usr/share/doc/nodefit/copyright"
add_libraries "$program"
ln -s usr/lib "$files/lib"
loader=$(readelf --program-headers "$program" | sed -n 's/.*interpreter: \(.*\)\]/\1/p')
mkdir -p "$files$(dirname "$loader")"
ln -sr "$files/usr/lib/$triplet/$(basename "$loader")" "$files$loader"

# These libraries are compiled into the program.
taken+=("/usr/lib/$triplet/libarchive.a" /usr/include/{boost/version.hpp,CLI/CLI.hpp,rapidjson/reader.h})

# The builder's own bundle may hold private authorities, so the package's files are used.
mkdir -p "$files"/{etc/ssl/certs,tmp,var/lib/dpkg}
sed -s "\$a\\" "$root"/usr/share/ca-certificates/mozilla/*.crt >"$files/etc/ssl/certs/ca-certificates.crt"
taken+=(/usr/share/ca-certificates/mozilla)

# Scanners read the first two to choose a list of advisories. Copyright files refer to the third.
cp -L "$root/usr/lib/os-release" "$root/etc/debian_version" "$files/etc"
cp -r "$root/usr/share/common-licenses" "$files/usr/share"
taken+=(/usr/share/common-licenses)

# A search reads dpkg's whole database, so one search serves for all files.
packages=$(query --search "${taken[@]}" | sed -nE '/^(local )?diversion /!s/[,:] .*//p' | sort -u)
for package in $packages; do
  doc=usr/share/doc/${package%:*}
  install -Dm644 "$root/$doc/copyright" "$files/$doc/copyright"
  query --status "$package"
  echo
done >"$files/var/lib/dpkg/status"

echo 'nodefit:x:65532:65532::/nonexistent:/nonexistent' >"$files/etc/passwd"
echo 'nodefit:x:65532:' >"$files/etc/group"
echo 'hosts: files dns' >"$files/etc/nsswitch.conf"
chmod 755 "$files"
chmod 1777 "$files/tmp"
tar --owner=0 --group=0 --numeric-owner --sort=name --mtime=@0 -C "$files" -c .
