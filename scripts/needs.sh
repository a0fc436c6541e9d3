# Installs what is missing. Sourced by the other scripts.

has() { command -v "$1" >/dev/null 2>&1; }

# The command that installs the packages $@ here, if there is a package manager that we know.
installer() {
    sudo=
    [ "$(id -u)" = 0 ] || sudo="sudo "
    if has apt-get; then echo "${sudo}apt-get update -qq && ${sudo}apt-get install -y -qq $*"
    elif has dnf; then echo "${sudo}dnf install -y $*"
    elif has pacman; then echo "${sudo}pacman -S --needed --noconfirm $*"
    elif has zypper; then echo "${sudo}zypper install -y $*"
    elif has apk; then echo "${sudo}apk add $*"
    elif has brew; then echo "brew install $*"
    fi
}

# need PROGRAM [PACKAGE]. Asks first, except in CI.
need() {
    has "$1" && return
    install=$(installer "${2:-$1}")
    if [ -z "$install" ]; then
        echo "$1 is missing. Install it, and run this again." >&2
        exit 2
    elif [ -n "${CI:-}" ]; then
        answer=y
    elif [ -t 0 ]; then
        printf '%s is missing. Run `%s`? [Y/n] ' "$1" "$install" >&2
        read -r answer
    else
        answer=n
    fi
    case ${answer:-y} in
        [yY]*) sh -c "$install" >&2 ;;
        *) echo "$1 is missing. Install it with: $install" >&2; exit 2 ;;
    esac
}

need_basics() {
    has cargo || { echo "Rust is missing. Install it with rustup, and run this again." >&2; exit 2; }
    need cc "$(has apt-get && echo build-essential || echo gcc)"
    need git
    need tmux
}

# A terminal emulator for Python, under target/.
need_pyte() {
    need python3
    [ -d target/python/pyte ] || python3 -m pip install --quiet --target target/python pyte==0.8.2
    export PYTHONPATH="$PWD/target/python:$PWD/benches/whole"
}
