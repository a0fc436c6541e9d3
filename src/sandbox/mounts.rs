//! The file system that a sandbox sees, as bubblewrap's arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::inside::EXIT_FILE;
use super::{Pin, SandboxSpec};

const SYSTEM: [&str; 12] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/nix/store",
    "/sys",
    "/run/current-system",
];

/// If two mounts have the same path, the later variant wins.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Read,
    Write,
    /// Empty, and gone with the sandbox.
    Scratch,
    /// Empty, and not writable.
    Hidden,
    /// Another file or folder in its place, not writable.
    Cover(PathBuf),
    /// Another file or folder in its place, writable.
    Copy(PathBuf),
    Lent,
    Own,
}

/// A path that the sandbox may read or write.
struct Grant {
    /// The path with its links resolved.
    real: PathBuf,
    named: PathBuf,
    mount: Mount,
}

pub fn arguments(
    spec: &SandboxSpec,
    sockets: &[PathBuf],
    exit_file: Option<&Path>,
) -> Vec<OsString> {
    let is_hidden = |path: &Path| spec.hidden.iter().any(|hidden| path.starts_with(hidden));
    let all = |paths: &[PathBuf], mount: Mount| {
        paths
            .iter()
            .map(|path| (path.clone(), mount.clone()))
            .collect::<Vec<_>>()
    };
    // resolv.conf is often a link into /run.
    let system: Vec<_> = SYSTEM
        .iter()
        .map(PathBuf::from)
        .chain(Path::new("/etc/resolv.conf").canonicalize())
        .collect();
    let granted = [
        all(&system, Mount::Read),
        all(&spec.read, Mount::Read),
        all(&spec.write, Mount::Write),
    ]
    .concat();
    // Each at its real path, so that no link gives a second way to what is hidden.
    let granted: Vec<_> = granted
        .into_iter()
        .filter_map(|(named, mount)| {
            let real = named.canonicalize().ok()?;
            (!is_hidden(&real) && !is_hidden(&named)).then_some(Grant { real, named, mount })
        })
        .collect();
    let is_granted = |path: &Path| granted.iter().any(|grant| path.starts_with(&grant.real));
    let mut mounts: Vec<_> = granted
        .iter()
        .map(|grant| (grant.real.clone(), grant.mount.clone()))
        .collect();
    let scratch = [PathBuf::from("/tmp"), "/var/tmp".into()]
        .into_iter()
        .chain(spec.scratch.clone());
    mounts.extend(
        scratch
            .filter(|path| !is_granted(path) && path.parent().is_some())
            .map(|path| (path, Mount::Scratch)),
    );
    let (folders, files): (Vec<_>, Vec<_>) = spec
        .hidden
        .iter()
        .chain(sockets)
        .filter(|path| path.exists())
        .cloned()
        .partition(|path| path.is_dir());
    mounts.extend(all(&folders, Mount::Hidden));
    mounts.extend(
        files
            .into_iter()
            .filter(|file| {
                is_granted(file) && !folders.iter().any(|folder| file.starts_with(folder))
            })
            .map(|file| (file, Mount::Cover("/dev/null".into()))),
    );
    mounts.extend(all(&spec.lent, Mount::Lent));
    mounts.extend([
        (spec.exe.clone(), Mount::Lent),
        (spec.worktree.clone(), Mount::Own),
        (spec.repository.clone(), Mount::Own),
        (spec.worktree.join(".git"), Mount::Cover(spec.link.clone())),
    ]);
    for pin in &spec.pins {
        mounts.extend(pinned(pin, &spec.worktree));
    }
    for state in &spec.agent.state.mounts {
        let mount = if state.is_writable {
            Mount::Copy
        } else {
            Mount::Cover
        };
        mounts.push((state.at.clone(), mount(state.source.clone())));
    }
    // A path sorts after those that it is in.
    mounts.sort();
    mounts.dedup();

    let mut words: Vec<OsString> = Vec::new();
    let mut add = |flag: &str, paths: &[&Path]| {
        words.push(flag.into());
        words.extend(paths.iter().map(OsString::from));
    };
    for (path, mount) in &mounts {
        match mount {
            Mount::Read | Mount::Lent => add("--ro-bind-try", &[path, path]),
            Mount::Write | Mount::Own => add("--bind", &[path, path]),
            Mount::Scratch | Mount::Hidden => add("--tmpfs", &[path]),
            Mount::Cover(other) => add("--ro-bind", &[other, path]),
            Mount::Copy(other) => add("--bind", &[other, path]),
        }
    }
    // The agent's state has its own links, in the copy.
    let is_there = |path: &Path| {
        is_granted(path)
            || spec
                .agent
                .state
                .mounts
                .iter()
                .any(|state| path.starts_with(&state.at))
    };
    let mut links: Vec<_> = granted
        .iter()
        .filter(|grant| !is_there(&grant.named))
        .map(|grant| (&grant.named, &grant.real))
        .collect();
    links.sort();
    links.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer));
    for (named, real) in links {
        add("--symlink", &[real, named]);
    }
    add("--proc", &["/proc".as_ref()]);
    add("--dev", &["/dev".as_ref()]);
    if let Some(exit_file) = exit_file {
        add("--bind", &[exit_file, EXIT_FILE.as_ref()]);
    }
    for folder in &folders {
        add("--remount-ro", &[folder]);
    }
    add("--remount-ro", &["/".as_ref()]);
    words
}

/// A mount point cannot be renamed or removed, so each folder on the way to the pin is made one.
fn pinned(pin: &Pin, worktree: &Path) -> Vec<(PathBuf, Mount)> {
    let (fixed, mount) = match pin {
        Pin::ReadOnly(path) => (path.clone(), Mount::Lent),
        Pin::Submodule { folder, link, .. } => (folder.join(".git"), Mount::Cover(link.clone())),
    };
    let folders = fixed
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != worktree);
    let mut mounts: Vec<_> = folders
        .map(|folder| (folder.to_owned(), Mount::Own))
        .collect();
    mounts.push((fixed, mount));
    if let Pin::Submodule { repository, .. } = pin {
        mounts.push((repository.clone(), Mount::Own));
    }
    mounts
}
