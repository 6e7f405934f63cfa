# shellcheck shell=bash
# Builds gpuext, installs it in a temporary folder, and runs a throw-away server
# on it.  The server has no TCP port, and all of it is removed on exit.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=scripts/lib/packages.sh
source "$repo/scripts/lib/packages.sh"

# The cuda device takes minutes to build, so without a GPU it must be asked for.
[[ -v NVCC ]] || nvidia-smi -L >/dev/null 2>&1 || export NVCC=

work=$(mktemp -d "${TMPDIR:-/tmp}/gpuext.XXXXXX")
chmod 755 "$work"
run=$work/run # the server's user may write here
mkdir "$run"
((EUID != 0)) || chown nobody "$run"

# PostgreSQL refuses to run as root.
as_server_user() {
    if ((EUID == 0)); then
        (cd "$run" && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups env HOME="$run" USER=nobody LOGNAME=nobody "$@")
    else
        (cd "$run" && "$@")
    fi
}

stop_server() {
    local file
    for file in "$run"/*/postmaster.pid; do
        [[ ! -f $file ]] || as_server_user pg_ctl stop --silent -D "$(dirname "$file")" --mode "${1:-fast}"
    done
}

clean_up() {
    stop_server immediate || true
    if [[ ${GPUEXT_KEEP:-} ]]; then echo "Kept $work"; else rm -rf "$work"; fi
}
trap clean_up EXIT

# Builds for this machine's GPU alone, which is several times quicker.
local_cuda_archs() {
    local capability
    capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | head -n 1 | tr -d .) || true
    if [[ $capability =~ ^[0-9]+$ ]]; then echo "$capability"; else echo 75; fi
}

# Leaves $work/gpuext.conf, which makes a server use what is installed under a folder, or with "" in its own.
use_stage() {
    local stage=$1 bindir
    bindir=$("$PG_CONFIG" --bindir)
    export PATH=$bindir:$PATH
    library_dir=$stage$("$PG_CONFIG" --pkglibdir)
    printf '%s\n' "shared_preload_libraries = 'gpuext'" "dynamic_library_path = '$library_dir:\$libdir'" >"$work/gpuext.conf"
    chmod 644 "$work/gpuext.conf"
    if [[ -z $stage ]]; then
        return
    elif [[ $("$PG_CONFIG" --version) =~ \ (1[89]|[2-9][0-9]) ]]; then
        echo "extension_control_path = '$stage$("$PG_CONFIG" --sharedir):\$system'" >>"$work/gpuext.conf"
    elif grep -q extension_destdir "$bindir/postgres"; then
        echo "extension_destdir = '$stage'" >>"$work/gpuext.conf"
    else
        die "this PostgreSQL loads extensions only from its own folders. Set GPUEXT_INSTALL=1 to install gpuext there"
    fi
}

# Takes make's commands, of which at most so many compile a file.  On a terminal it keeps to one line.
show_progress() {
    local line started=0
    while IFS= read -r line; do
        if [[ $line != *" -MMD "* ]]; then
            [[ $line != gpuext:* ]] || printf '%s\n' "$line"
        elif ((++started)) && [[ -t 1 ]]; then
            printf 'Compiling file %d of at most %d\r' "$started" "$1"
        elif ((started % 50 == 1)); then
            printf 'Compiling file %d of at most %d\n' "$started" "$1"
        fi
    done
}

# Arguments go to make.
build_and_stage() {
    local source=$repo stage=$work/stage files
    if [[ ! -w $repo || (-e $repo/build && ! -w $repo/build) ]]; then
        source=$work/source
        mkdir "$source"
        tar -C "$repo" --exclude='*.[od]' --exclude='*.so' -c Makefile gpuext.control gpuext.map cuda sql src | tar -C "$source" -x
    fi

    say "Building for $("$PG_CONFIG" --version)"
    [[ -z ${GPUEXT_INSTALL:-} ]] || stage=
    use_stage "$stage"
    make_options=(-C "$source" -j"$(nproc)" PG_CONFIG="$PG_CONFIG" CUDA_ARCHS="${CUDA_ARCHS:-$(local_cuda_archs)}" "$@")
    files=$(make "${make_options[@]}" --dry-run 2>/dev/null | grep -c ' -MMD ') || true
    (umask 022 && make "${make_options[@]}" DESTDIR="$stage" install) | show_progress "$files"
}

# The arguments are a name, a port, and further lines for postgresql.conf.
start_node() {
    local name=$1 port=$2 log=${1/#data/server}.log
    shift 2
    unset PGPORT PGHOSTADDR PGSERVICE PGOPTIONS PGDATA
    as_server_user initdb -D "$name" --username=postgres --auth=trust --encoding=UTF8 --locale=C.UTF-8 --no-sync >/dev/null
    printf '%s\n' "include '$work/gpuext.conf'" "listen_addresses = ''" "unix_socket_directories = '$run'" \
        "unix_socket_permissions = 0700" "port = $port" "fsync = off" "$@" >>"$run/$name/postgresql.conf"
    # A packed or partial installation may lack the JIT provider.
    [[ -e $(pg_config --pkglibdir)/llvmjit.so ]] || echo "jit = off" >>"$run/$name/postgresql.conf"
    as_server_user pg_ctl start --silent --wait -D "$name" -l "$log" || die "the server did not start: $(tail "$run/$log")"
}

# Arguments are further lines for postgresql.conf.  Points psql at the server.
start_server() {
    start_node data 5432 "$@"
    export PGHOST=$run PGUSER=postgres PGDATABASE=postgres PGCLIENTENCODING=UTF8
}

sql() { psql -XqAt -v ON_ERROR_STOP=1 "$@"; }

# Sets $device to cuda or cpu, and says which.  Needs the extension.
find_device() {
    local cuda
    cuda=$(sql -c "SELECT available, coalesce(model, reason) FROM gpuext_devices WHERE device = 'cuda:0'")
    if [[ $cuda == t* && ${GPUEXT_DEVICE:-} != cpu ]]; then
        device=cuda
        say "Device: cuda:0, ${cuda#*|}"
    elif [[ ${GPUEXT_DEVICE:-} == cuda ]]; then
        die "GPUEXT_DEVICE is cuda, but there is no GPU: ${cuda#*|}"
    else
        device=cpu
        [[ $cuda == t* ]] && cuda="GPUEXT_DEVICE is cpu"
        say "Device: cpu, not a GPU (${cuda#*|})"
    fi
    sql -c "ALTER SYSTEM SET gpuext.device = $device" -c "SELECT pg_reload_conf()" >/dev/null
}
