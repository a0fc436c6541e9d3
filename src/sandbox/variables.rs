//! Which variables go into a sandbox: the harmless ones listed here, and those that someone has
//! named.

use crate::process::env;

/// Separated by spaces. None of them holds a credential, unless it is a URL with one in it.
const HARMLESS: [&str; 12] = [
    "PATH HOME PWD USER LOGNAME SHELL HOSTNAME TZ TZDIR LANG LANGUAGE LC_* LOCALE_ARCHIVE CI \
     PORT SLUICE_*",
    "TERM TERM_PROGRAM TERM_PROGRAM_VERSION TERMINFO TERMINFO_DIRS COLORTERM COLORFGBG NO_COLOR \
     FORCE_COLOR",
    "CLICOLOR CLICOLOR_FORCE LS_COLORS EDITOR VISUAL PAGER LESS MANPATH DO_NOT_TRACK \
     SOURCE_DATE_EPOCH",
    "XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_CONFIG_DIRS XDG_DATA_DIRS",
    "EMAIL GIT_AUTHOR_* GIT_COMMITTER_* GIT_EDITOR GIT_PAGER GIT_EXEC_PATH GIT_CONFIG_NOSYSTEM
     GIT_LFS_SKIP_PUSH HUSKY LEFTHOOK",
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
     NODE_USE_ENV_PROXY",
    "CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH
     LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CUDA_HOME CUDA_VISIBLE_DEVICES
     OMP_NUM_THREADS NIX_CC NIX_CFLAGS_COMPILE NIX_LDFLAGS ZIG_LOCAL_CACHE_DIR",
    "CARGO_HOME CARGO_TARGET_DIR CARGO_BUILD_* CARGO_PROFILE_* CARGO_TERM_* CARGO_INCREMENTAL
     CARGO_NET_OFFLINE RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUST_LOG
     RUST_MIN_STACK RUST_TEST_THREADS",
    "PYTHONPATH PYTHONHOME PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED
     PYTHONWARNINGS PYTHONUTF8
     PYTHONIOENCODING PYTHONNOUSERSITE PYTHONSAFEPATH PYTHONDEVMODE
     VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYENV_ROOT PYENV_VERSION PYTEST_ADDOPTS TOX_WORK_DIR
     DJANGO_SETTINGS_MODULE PIP_INDEX_URL PIP_NO_INDEX UV_PROJECT_ENVIRONMENT UV_PYTHON UV_OFFLINE
     UV_DEFAULT_INDEX",
    "NODE_ENV NODE_OPTIONS NODE_PATH NVM_DIR NVM_BIN VOLTA_HOME PNPM_HOME BUN_INSTALL COREPACK_HOME
     npm_config_registry npm_config_offline npm_config_audit npm_config_update_notifier
     NPM_CONFIG_REGISTRY",
    "GOROOT GOPATH GOFLAGS GOPROXY GOTOOLCHAIN GOMODCACHE GOOS GOARCH CGO_ENABLED JAVA_HOME
     ANDROID_HOME
     DOTNET_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR",
    "GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION RUBYLIB BUNDLE_PATH BUNDLE_GEMFILE RAILS_ENV
     PERL5LIB
     MIX_ENV MIX_BUILD_ROOT MIX_BUILD_PATH",
];

/// Each names certificates to trust, which a sandbox may therefore read.
pub const CERTIFICATES: [&str; 6] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

/// These lead to what a sandbox does not have, so they stay out even if they are named.
const OUTSIDE_ONLY: [&str; 7] = [
    "SSH_AUTH_SOCK",
    "TMUX",
    "TMUX_PANE",
    "TMUX_TMPDIR",
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    env::TMUX_SOCKET,
];

pub fn passes(name: &str, value: &str, named: &[String]) -> bool {
    if OUTSIDE_ONLY.contains(&name) {
        return false;
    }
    if named.iter().any(|pattern| matches(pattern, name)) {
        return true;
    }
    let mut harmless = HARMLESS
        .iter()
        .flat_map(|group| group.split_whitespace())
        .chain(CERTIFICATES);
    harmless.any(|pattern| matches(pattern, name)) && !holds_a_login(name, value)
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |prefix| name.starts_with(prefix))
}

/// As in `https://user:password@host/`. A proxy may be given with no scheme.
fn holds_a_login(name: &str, value: &str) -> bool {
    let has_user = |rest: &str| {
        rest.split('/')
            .next()
            .is_some_and(|authority| authority.contains('@'))
    };
    value.split("://").skip(1).any(has_user)
        || (name.to_lowercase().ends_with("_proxy") && value.contains('@'))
}
