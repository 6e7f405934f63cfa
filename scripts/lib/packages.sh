# shellcheck shell=bash
# Finds or installs what the scripts need.
#
# Root, or a user with sudo, installs Debian packages.  Any other user gets them
# unpacked under ~/.cache/gpuext, which works for all but the compiler.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpuext
mkdir -p "$cache" 2>/dev/null || cache=${TMPDIR:-/tmp}/gpuext-cache-$(id -u)
unpacked=$cache/debian

say() { printf '\n== %s\n' "$*"; }
have() { command -v "$1" >/dev/null; }
die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

use_unpacked() {
    [[ -d $unpacked && -O $unpacked ]] || return 0
    local folder
    for folder in "$unpacked"/usr/lib/*-linux-gnu*; do
        export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    done
    export PATH=$PATH:$unpacked/usr/bin
    export CPLUS_INCLUDE_PATH=$unpacked/usr/include${CPLUS_INCLUDE_PATH:+:$CPLUS_INCLUDE_PATH}
    export PERL5LIB=$unpacked/usr/share/perl5${PERL5LIB:+:$PERL5LIB}
}

unpack_packages() {
    local options=(-qq -o "Dir::State::Lists=$cache/lists" -o "Dir::Cache=$cache/apt" -o Debug::NoLocking=true) archive
    mkdir -p "$cache/lists/partial" "$cache/apt/archives/partial" "$unpacked"
    apt-get "${options[@]}" update 2>/dev/null || true
    apt-get "${options[@]}" install --yes --download-only --no-install-recommends --reinstall "$@" || return 1
    for archive in "$cache"/apt/archives/*.deb; do
        dpkg-deb --extract "$archive" "$unpacked" && rm "$archive"
    done
    use_unpacked
}

install_packages() {
    (($#)) || return 0
    say "Missing Debian packages: $*"
    have apt-get || return 1
    local elevate=()
    if ((EUID != 0)); then
        if have sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
            elevate=(sudo)
        elif [[ " $* " == *" build-essential "* ]]; then
            return 1
        else
            echo "Unpacking them under $unpacked, as this user cannot install."
            unpack_packages "$@"
            return
        fi
    fi
    "${elevate[@]}" apt-get -qq -o Acquire::Retries=0 -o Acquire::http::Timeout=20 update || true
    "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --yes --no-install-recommends --no-upgrade "$@" >/dev/null
}

# Sets $venv to a Python environment with some packages, each given as name==version.  Fails if they cannot be installed.
make_venv() {
    local name
    name=$(IFS=-; echo "${*//==/-}")
    venv=$cache/venv-$name
    [[ ! -e $venv/complete ]] || return 0
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv || return 1
    say "Installing $* in $venv"
    python3 -m venv "$venv" && "$venv/bin/pip" -q install --retries 1 --disable-pip-version-check "$@" && touch "$venv/complete"
}

require_packages() {
    install_packages "$@" || die "could not install them. As root, run: apt-get install $*"
}

# Sets PG_CONFIG to a PostgreSQL that has both its server and its headers.
find_postgres() {
    local config
    for config in ${PG_CONFIG:-$(command -v pg_config) /usr/lib/postgresql/*/bin/pg_config "$unpacked"/usr/lib/postgresql/*/bin/pg_config}; do
        if [[ -x $("$config" --bindir 2>/dev/null)/postgres && -f $("$config" --includedir-server)/postgres.h ]]; then
            PG_CONFIG=$("$config" --bindir)/pg_config
            return 0
        fi
    done
    return 1
}

# Sets PG_CONFIG to conda-forge's build of a major version.  The server's user must be able to read it, so root's is not in its home.
use_conda_postgres() {
    local prefix=$cache/postgres-$1
    ((EUID != 0)) || prefix=/var/cache/gpuext/postgres-$1
    if [[ ! -e $prefix/complete ]]; then
        have micromamba || return 1
        say "Installing PostgreSQL $1 from conda-forge in $prefix"
        (umask 022 && micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "postgresql=$1") || return 1
        touch "$prefix/complete"
    fi
    export PG_CONFIG=$prefix/bin/pg_config GPUEXT_INSTALL=1
}

# The major version that is installed, or else the one this Debian release has.
postgres_major() {
    local server major=
    for server in /usr/lib/postgresql/*/bin/postgres; do
        [[ -x $server ]] && major=$(cut -d/ -f5 <<<"$server")
    done
    [[ $major ]] || case $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release) in
        bookworm) major=15 ;;
        noble) major=16 ;;
        trixie) major=17 ;;
        *) major=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]\+\)$/\1/p') ;;
    esac
    echo "$major"
}

find_nvcc() { command -v nvcc || command -v /usr/local/cuda/bin/nvcc; }
have_nvcc() { [[ ${NVCC-$(find_nvcc)} ]]; }
have_thrust() { [[ ${THRUST_INCLUDE:-} || -d /usr/include/thrust || -d $unpacked/usr/include/thrust ]]; }

# Installs what building and running need, and the packages named.
require_build_packages() {
    local missing=("$@") major
    have make && have gcc && have g++ || missing+=(build-essential)
    have_nvcc || have_thrust || missing+=(libthrust-dev)
    if ! find_postgres; then
        [[ -z ${PG_CONFIG:-} ]] || die "$PG_CONFIG is of a PostgreSQL without its server or its headers"
        major=$(postgres_major)
        missing+=("postgresql-$major" "postgresql-client-$major" "postgresql-server-dev-$major")
    fi
    require_packages "${missing[@]}"
    find_postgres || die "found no PostgreSQL with its server and its headers. Set PG_CONFIG"
}

# Sets WORD_LIST, if Debian's wamerican-insane is there.
find_word_list() {
    local file usual=/usr/share/dict/american-english-insane
    for file in "${WORD_LIST:-$usual}" "${WORD_LIST:-$unpacked$usual}"; do
        [[ -r $file ]] && WORD_LIST=$file && return 0
    done
    return 1
}

require_build_packages_and_words() {
    if find_word_list; then require_build_packages; else require_build_packages wamerican-insane; fi
    find_word_list || die "found no word list. Set WORD_LIST to a file with a word on each line"
}

use_unpacked
