#!/usr/bin/env bash
# Installs gpuext from a git clone, from its Debian package and from its PGXN archive, and searches with each.
# The builds have no CUDA and no optimisation, which makes them several times quicker.
set -euo pipefail
# shellcheck source=scripts/lib/server.sh
source "$(dirname "$0")/../scripts/lib/server.sh"

missing=()
have git || missing+=(git)
have pgxn || missing+=(pgxnclient)
have dh || missing+=(debhelper)
have dh_pgxs_test || missing+=(postgresql-server-dev-all)
have lintian || missing+=(lintian)
require_build_packages "${missing[@]}"
MAKEFLAGS="-s -j$(nproc) NVCC= TEST_SETTINGS= SERVICE_EXTRA=-O0 PG_EXTRA=-O0 PG_CONFIG=$PG_CONFIG"
export MAKEFLAGS
umask 022
failed=0

check() {
    local name=$1
    shift
    if "$@"; then echo "ok - $name"; else echo "not ok - $name" && failed=1; fi
}

# The argument is the folder that gpuext is installed under.
# shellcheck disable=SC2317 # check() calls it
searches() {
    local search="SELECT id, word FROM words ORDER BY levenshtein(word, 'c4ca4238'), id LIMIT 5" status=0
    use_stage "$work/$1"
    start_server "gpuext.mode = always"
    sql -c "CREATE EXTENSION gpuext" -c "CREATE EXTENSION fuzzystrmatch" \
        -c "CREATE TABLE words AS SELECT id, left(md5(id::text), 8) AS word FROM generate_series(1, 5000) id"
    [[ $(sql -c "$search") == "$(sql -c "SET gpuext.mode = off" -c "$search")" &&
    $(sql -c "EXPLAIN ANALYZE $search") == *GpuScan*"Device Time"* &&
    $(sql -c "SELECT current_setting('gpuext.test_cache', true) IS NULL") == t &&
    $(readlink "/proc/$(sql -c "SELECT max(service_pid) FROM gpuext_devices")/exe") == "$work/$1"/* ]] || status=1
    stop_server
    rm -r "$run/data"
    return "$status"
}

# A repository of the files as they are now, committed or not.
origin=$work/origin clone=$work/clone
git init --quiet --initial-branch=main "$origin"
git -C "$origin" --work-tree="$repo" add -- "$repo"/{.gitignore,Makefile,META.json,{README,CHANGELOG}.md,LICENSE,gpuext.{control,map},cuda,debian,docs,scripts,sql,src}
git -C "$origin" -c user.name=test -c user.email=test@localhost commit --quiet --message=Snapshot

git clone --quiet "file://$origin" "$clone"
make -C "$clone" install DESTDIR="$work/from-git"
check "a clone installs, and searches" searches from-git

NVCC='' SERVICE_EXTRA=-O0 PG_EXTRA=-O0 make -C "$clone" deb dist >"$work/deb.log" 2>&1 || die "$(tail -n 30 "$work/deb.log")"
deb=$(echo "$clone"/build/*.deb) zip=$(echo "$clone"/build/*.zip)
mkdir -p "$work"/from-deb/var/lib/dpkg
PATH=$PATH:/usr/sbin:/sbin dpkg --root="$work/from-deb" --log=/dev/null --force-not-root --force-depends --install "$deb" >/dev/null 2>&1
check "the Debian package installs, and searches" searches from-deb
read -r _ server _ < <("$PG_CONFIG" --version)
check "it needs at least the minor release that it was built for" grep -q "postgresql-${server%%.*} (>[>=] $server)" <(dpkg-deb --field "$deb" Depends)
check "lintian finds no error in it" lintian --allow-root --fail-on error "$deb"
check "this machine has what it depends on" dpkg-checkbuilddeps -I -d "$(dpkg-deb --field "$deb" Depends)" /dev/null

rm -rf "$clone"/{cuda,src}
check "the archive's META.json is valid" python3 -B "$repo/t/check_meta.py" "$zip"
DESTDIR=$work/from-pgxn pgxn install --nosudo --pg_config "$PG_CONFIG" "$zip"
check "the archive installs through pgxn, and searches" searches from-pgxn
exit "$failed"
