# shellcheck shell=bash
# What the scripts share: where things go, what to install and how to build. Source it.
#
#   EMBSTORE_VENV             the Python environment for tests and linters (default: .venv)
#   EMBSTORE_PEERS            where Redis and Valkey are kept (default: build/peers)
#   EMBSTORE_CONFIGURE_FLAGS  more flags for configure, such as --enable-werror

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=${EMBSTORE_VENV:-$ROOT/.venv}
PEERS=$(realpath -m "${EMBSTORE_PEERS:-$ROOT/build/peers}")
JOBS=$(nproc)

BUILD_PACKAGES=(autoconf automake libtool pkg-config make gcc libc6-dev libevent-dev
    libjemalloc-dev libxxhash-dev libhiredis-dev libjansson-dev uthash-dev libunistring-dev
    zlib1g-dev libcsv-dev libprotobuf-c-dev protobuf-c-compiler)
TEST_PACKAGES=(git libcmocka-dev python3-venv ca-certificates redis-tools time nodejs node-redis)
# llvm has the symbolizer, without which tests/tsan.supp matches nothing.
CLANG_PACKAGES=(clang libclang-rt-dev llvm)
LINT_PACKAGES=(clang-format clang-tidy shellcheck)

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^$/s/^# \?//p' "$0"
    exit
}

has_apt() {
    command -v apt-get >/dev/null
}

apt_as_root() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$@" >&2
}

# One unreachable source fails the update, though it may hold nothing that we need.
apt_update() {
    apt_as_root update || echo "apt-get update failed; trying the package lists at hand" >&2
}

# install_packages NAME...: installs those that are missing. Without apt, it only names them.
install_packages() {
    if ! has_apt; then
        echo "This is not Debian or Ubuntu. You need your system's equivalents of: $*" >&2
        return
    fi
    local name missing=()
    for name; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ||
            missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    local install=(install -y --no-install-recommends "${missing[@]}")
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || sudo true ||
        die "have root run this, then try again:"$'\n'"  apt-get update && apt-get ${install[*]}"
    apt_update
    quietly apt_as_root "${install[@]}"
}

# conda_install DIR PACKAGE...: a folder that is there already is added to, not replaced.
conda_install() {
    local verb=create
    [[ ! -d $1/conda-meta ]] || verb=install
    command -v micromamba >/dev/null && echo "Installing ${*:2} into $1" >&2 &&
        micromamba "$verb" -qy -p "$1" --override-channels -c conda-forge "${@:2}" >&2
}

# The tests compare with PyTorch. PyPI's brings gigabytes of CUDA along and conda-forge's does not,
# so given micromamba, a new $VENV is laid over a conda environment that has it.
setup_venv() {
    if [[ ! -x $VENV/bin/pip ]]; then
        local version
        version=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
        if conda_install "$VENV/base" "python=$version" pytorch-cpu; then
            "$VENV/base/bin/python" -m venv --system-site-packages "$VENV"
        else
            python3 -m venv "$VENV"
        fi
    fi
    "$VENV/bin/python" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' && return
    echo "Installing torch with pip, which brings some 5 GB of CUDA. For a small one, install" \
        "micromamba and remove $VENV, or put a CPU-only wheel in it yourself." >&2
    "$VENV/bin/pip" install -q --disable-pip-version-check torch
}

# install_requirements FILE: installs a requirements file, unless $VENV has it as it stands.
install_requirements() {
    cmp -s "$ROOT/$1" "$VENV/$1" && return
    echo "Installing $1 into $VENV" >&2
    "$VENV/bin/pip" install -q --disable-pip-version-check -r "$ROOT/$1"
    cp "$ROOT/$1" "$VENV/$1"
}

# Unpacked beside the Python tools, because installing it would start a service on every interface.
unpack_redis_exporter() {
    local name=prometheus-redis-exporter scratch
    [[ -x $VENV/bin/$name ]] && return
    has_apt || { install_packages "$name" && return; }
    scratch=$(mktemp -d)
    (
        cd "$scratch"
        apt-get -qq download "$name" 2>/dev/null || { apt_update && apt-get -qq download "$name"; }
        dpkg-deb --extract ./*.deb .
    )
    install "$scratch/usr/bin/$name" "$VENV/bin/"
    rm -r "$scratch"
}

# Each install_PEER prints the path of its program, or fails.
install_conda_server() {
    local program=$PEERS/$1/bin/$1-server
    [[ -x $program ]] || conda_install "$PEERS/$1" "$1-server" && echo "$program"
}

install_redis() {
    install_conda_server redis
}

install_valkey() {
    install_conda_server valkey
}

# Debian's redis-server is a link to this program of redis-tools, plus a service that we don't want.
install_debian() {
    local program
    program=$(command -v redis-check-rdb) && mkdir -p "$PEERS/debian" &&
        ln -sf "$program" "$PEERS/debian/redis-server" && echo "$PEERS/debian/redis-server"
}

# The servers that can be had here to load the module into.
host_peers() {
    echo debian
    ! command -v micromamba >/dev/null || printf '%s\n' redis valkey
}

setup_hosts() {
    local peer
    for peer in $(host_peers); do
        "install_$peer" >/dev/null || die "cannot install $peer, which the module's tests need"
    done
}

setup_build() {
    install_packages "${BUILD_PACKAGES[@]}"
}

setup_test() {
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    setup_venv
    install_requirements requirements-test.txt
    unpack_redis_exporter
}

setup_clang() {
    install_packages "${BUILD_PACKAGES[@]}" "${CLANG_PACKAGES[@]}"
}

# The linters read the tests' headers and modules too.
setup_lint() {
    setup_test
    install_packages "${LINT_PACKAGES[@]}"
    install_requirements requirements-lint.txt
}

# configure_build plain|address|thread|fuzzer: sets $BUILD to that configured folder.
configure_build() {
    local flags
    read -ra flags <<<"${EMBSTORE_CONFIGURE_FLAGS:-}"
    [[ $1 == plain ]] || flags+=("--enable-sanitizer=$1")
    # gcc has no libFuzzer, and rejects atomic fences under ThreadSanitizer.
    [[ $1 != thread && $1 != fuzzer ]] || flags+=(CC=clang)
    BUILD=$ROOT/build/$1

    [[ -f $BUILD/Makefile ]] || echo "Building in $BUILD; the first time takes a minute or two" >&2
    [[ -f $ROOT/Makefile.in && -x $ROOT/configure ]] || quietly autoreconf --install "$ROOT"
    if [[ -f $BUILD/Makefile ]]; then
        # A folder that was configured by hand has no record of its flags, and is left as it is.
        [[ -f $BUILD/flags && $(<"$BUILD/flags") != "${flags[*]}" ]] || return 0
    fi
    mkdir -p "$BUILD"
    # A relative path, since make cannot work with spaces in the checkout's name.
    (cd "$BUILD" && quietly ../../configure "${flags[@]}" && quietly make clean)
    echo "${flags[*]}" >"$BUILD/flags"
}

# quietly COMMAND...: shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$1 failed:"$'\n'"$output"
}

# run_make [TARGET...]: runs make in $BUILD on every core.
run_make() {
    make -s -C "$BUILD" -j "$JOBS" "$@"
}

# make_value NAME: prints the words of a make variable, one a line.
make_value() {
    run_make --eval "print-value: ; @printf '%s\\n' \$($1)" print-value
}
