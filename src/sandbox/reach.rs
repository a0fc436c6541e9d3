//! The paths that a sandbox needs for its tools, and those that must be kept out of it.

use std::path::{Path, PathBuf};

use super::locator::{Locator, XDG_FOLDERS};
use super::variables::CERTIFICATES;
use crate::process::local::LocalEnv;

/// Where tools that are on the PATH keep the rest of themselves, from the home folder.
const TOOLCHAINS: [&str; 10] = [
    ".rustup",
    ".asdf",
    ".volta",
    "go/pkg",
    ".m2/repository",
    ".local/lib",
    ".local/share/mise",
    ".local/share/uv",
    ".local/share/pipx",
    ".local/share/pnpm",
];
const CREDENTIALS: [&str; 12] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".config/gh",
    ".config/gcloud",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".npmrc",
];

/// The folders on the PATH, and the folder that `program` resolves to. For a `bin` folder it gives
/// the whole installation.
pub fn tools(local: &LocalEnv, program: Option<&str>) -> Vec<PathBuf> {
    let home = local.home().unwrap_or_default();
    let is_too_wide = |dir: &Path| {
        [
            home.join(".local/share"),
            "/tmp".into(),
            "/var".into(),
            "/run".into(),
        ]
        .iter()
        .any(|wide| wide.starts_with(dir))
    };
    let installation = |dir: PathBuf| {
        let packages = dir
            .ancestors()
            .filter(|folder| folder.ends_with("node_modules"))
            .last();
        let is_installation = |parent: &&Path| {
            [
                "lib",
                "libexec",
                "versions",
                "registry",
                "bin/rustup",
                "pkg",
            ]
            .iter()
            .any(|part| parent.join(part).exists())
        };
        let parent = dir
            .parent()
            .filter(|_| dir.ends_with("bin") || dir.ends_with("shims"))
            .filter(is_installation);
        [packages, parent, Some(&dir)]
            .into_iter()
            .flatten()
            .find(|dir| !is_too_wide(dir))
            .map(PathBuf::from)
    };
    let real = program.and_then(|program| {
        let found = local.env.find_program(program, Path::new("/"))?;
        found.canonicalize().ok()?.parent().map(PathBuf::from)
    });
    let path = std::env::split_paths(local.env.get("PATH").unwrap_or_default())
        .chain(real)
        .filter(|dir| dir.is_absolute())
        .filter_map(installation);
    let named = ["RUSTUP_HOME", "CARGO_HOME", "JAVA_HOME", "GOROOT"]
        .into_iter()
        .chain(CERTIFICATES)
        .filter_map(|name| local.env.path(name))
        .filter(|dir| !is_too_wide(dir));
    path.chain(named)
        .chain(TOOLCHAINS.iter().map(|folder| home.join(folder)))
        .filter(|dir| dir.is_absolute())
        .collect()
}

pub fn credentials(local: &LocalEnv) -> Vec<PathBuf> {
    let cargo = local
        .env
        .path("CARGO_HOME")
        .map(|dir| dir.join("credentials.toml"));
    let locator = Locator {
        env: &local.env,
        moved_by: &Default::default(),
    };
    let moved = CREDENTIALS
        .iter()
        .filter_map(|path| locator.locate(&format!("~/{path}")));
    let usual = local
        .home()
        .into_iter()
        .flat_map(|home| CREDENTIALS.map(|path| home.join(path)));
    usual.chain(moved).chain(cargo).collect()
}

/// The home folder, and the parts of it that the operator keeps elsewhere.
pub fn homes(local: &LocalEnv) -> Vec<PathBuf> {
    let moved = XDG_FOLDERS
        .iter()
        .filter_map(|(variable, _)| local.env.path(variable));
    local
        .home()
        .into_iter()
        .chain(moved.filter(|dir| dir.is_absolute()))
        .collect()
}

/// Every unix socket that has a path. A read-only mount does not stop a connection.
pub(super) fn sockets() -> Vec<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let paths = String::from_utf8_lossy(&table)
        .lines()
        .filter_map(|line| Path::new(&line[line.find(" /")? + 1..]).canonicalize().ok())
        .collect::<std::collections::BTreeSet<_>>();
    paths.into_iter().collect()
}
