//! Runs a test with a real agent, in a network that has only loopback.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use super::World;

const INSIDE: &str = "SLUICE_TEST_LOOPBACK_ONLY";

/// Where `scripts/test` links the programs that it installs.
pub fn programs() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("target/programs/bin")
}

/// The test counts as passed, and nextest hides its output. So the reason also goes to a file, which
/// `scripts/test` prints at its end.
pub fn skip(reason: &str) {
    let line = format!(
        "skipped {}: {reason}\n",
        std::thread::current().name().unwrap()
    );
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    if let Some(list) = std::env::var_os("SLUICE_TEST_SKIPPED") {
        let mut list = std::fs::File::options().append(true).open(list).unwrap();
        list.write_all(line.as_bytes()).unwrap();
    }
}

/// Like `loopback_only`, with `program` on the PATH.
pub fn with_agent(program: &str, test: impl FnOnce(World)) {
    if !programs().join(program).exists() {
        return skip(&format!(
            "{program} is not installed; scripts/test installs it"
        ));
    }
    loopback_only(test);
}

/// Runs `test` in a copy of this process that is cut off from the network, and may mount file systems of its own.
pub fn loopback_only(test: impl FnOnce(World)) {
    if std::env::var_os(INSIDE).is_some() {
        raise_loopback();
        let mut world = World::new();
        world.env.insert(
            "PATH".into(),
            format!("{}:{}", programs().display(), world.env["PATH"]),
        );
        return test(world);
    }
    let works = |flags: &&str| {
        Command::new("unshare")
            .args([flags, "true"])
            .output()
            .is_ok_and(|ran| ran.status.success())
    };
    let Some(flags) = ["-nm", "-rnm"].into_iter().find(works) else {
        return skip(
            "`unshare` cannot make a network namespace here, and real programs run only in one",
        );
    };
    let thread = std::thread::current();
    let mut inner = Command::new("unshare");
    inner
        .arg(flags)
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", thread.name().unwrap(), "--include-ignored"]);
    let ran = inner.env(INSIDE, "1").output().unwrap();
    let said = String::from_utf8_lossy(&ran.stdout);
    assert!(
        ran.status.success() && said.contains("1 passed"),
        "{said}\n{}",
        String::from_utf8_lossy(&ran.stderr)
    );
}

#[cfg(target_os = "linux")]
fn raise_loopback() {
    use std::os::fd::AsRawFd;
    let socket = std::os::unix::net::UnixDatagram::unbound().unwrap();
    // SAFETY: an all-zero `ifreq` is valid, and the call only reads it.
    let raised = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    assert_eq!(raised, 0, "{}", std::io::Error::last_os_error());
}

#[cfg(not(target_os = "linux"))]
fn raise_loopback() {}
