#!/usr/bin/env bash
# Usage: sysroot.sh ARCH FOLDER
# Unpacks Debian's libraries for another architecture into FOLDER, with a dpkg database that says
# which package each file is from. They come from this machine's apt sources, but apt keeps its
# state in FOLDER, so the machine gains no architecture and no package. A finished FOLDER is kept
# until packages.txt changes; delete it to get newer packages.
set -euo pipefail

arch=$1 root=$(realpath -m "$2")
list=$(dirname "$0")/../../third_party/packages.txt
wanted=$(sed -nE 's/^(build|test) //p' "$list" | tr , '\n' | grep -e -dev | grep -v dpkg-dev |
  paste -sd,),ca-certificates,base-files
[[ $(cat "$root/.complete" 2>/dev/null) != "$wanted" ]] || exit 0

echo "Fetching the $arch libraries" >&2
rm -rf "$root"
state=$root/apt database=$root/var/lib/dpkg
mkdir -p "$state"/{lists,archives}/partial "$database/info" "$root/usr/lib"
touch "$database/status"
ln -s usr/lib "$root/lib"
# The hooks of the machine's own apt would act on the machine's own folders.
cat >"$state/config" <<END
#clear APT::Update;
#clear APT::Architectures;
APT { Architecture "$arch"; Architectures { "$arch"; }; Sandbox::User "$(id -un)"; };
Dir { State "$state"; State::status "$database/status"; Cache "$state"; };
END
apt-get -c "$state/config" -qq update
apt-get -c "$state/config" -qq satisfy --yes --download-only --no-install-recommends "$wanted"

for file in "$state"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$file" | tar -xv --keep-directory-symlink --no-same-owner -C "$root" |
    sed -E 's|^\./$|/.|; s|^\.||; s|/$||' >"$database/info/$(dpkg-deb --field "$file" Package).list"
  printf '%s\nStatus: install ok installed\n\n' "$(dpkg-deb --field "$file")" >>"$database/status"
done
rm -rf "$state"

# An absolute link would lead to this machine's own file.
find "$root" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
  ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "$wanted" >"$root/.complete"
