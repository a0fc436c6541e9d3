//! A second machine: a real sshd with a HOME of its own, behind a link that can fail.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::real::{loopback_only, skip};
use super::{World, until};

const SSHD: &str = "/usr/sbin/sshd";

pub struct Machine {
    pub home: PathBuf,
    link: Arc<Link>,
    server: Child,
}

#[derive(Default)]
struct Link {
    sockets: Mutex<Vec<TcpStream>>,
    is_cut: AtomicBool,
    is_stalled: AtomicBool,
    bytes_sent: AtomicUsize,
}

/// Runs `test` in a network of its own, with a machine for each name.
pub fn with_machines<const N: usize>(names: [&str; N], test: impl FnOnce(&World, &[Machine; N])) {
    with_world_and_machines(names, |world, machines| test(world, machines));
}

pub fn with_world_and_machines<const N: usize>(
    names: [&str; N],
    test: impl FnOnce(&mut World, &[Machine; N]),
) {
    if !Path::new(SSHD).exists() {
        return skip("sshd is not installed; scripts/test installs it on Debian and Ubuntu");
    }
    loopback_only(|mut world| {
        // ssh looks for its config in the account's real home, whatever HOME says.
        let (ssh, root) = (which::which("ssh").unwrap(), world.root.display());
        let wrapper = format!(
            "#!/bin/sh\nexec {} -F {root}/openssh/config \"$@\"\n",
            ssh.display()
        );
        world.put("openssh/bin/ssh", &wrapper);
        world.sh("cd ../openssh; chmod +x bin/ssh; ssh-keygen -qt ed25519 -N '' -f key");
        let path = format!("{root}/openssh/bin:{}", world.env["PATH"]);
        world.env.insert("PATH".into(), path);
        let machines = names.map(|name| Machine::start(&world, name));
        test(&mut world, &machines);
    });
}

/// The user that this process really is, where a user namespace makes it look like root.
pub fn real_uid() -> u32 {
    let map = fs::read_to_string("/proc/self/uid_map").unwrap();
    map.split_whitespace().nth(1).unwrap().parse().unwrap()
}

impl Machine {
    fn start(world: &World, name: &str) -> Self {
        let root = world.root.join(name);
        let (home, keys) = (root.join("home"), world.root.join("openssh/key"));
        let (far, keys) = (root.display(), keys.display());
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let enter = "cd; command=$SSH_ORIGINAL_COMMAND; unset SSH_ORIGINAL_COMMAND; \
             exec sh -c \"$command\"";
        world.put(&format!("{name}/enter"), enter);
        world.put(&format!("{name}/home/.profile"), "");
        let config = world.put(
            &format!("{name}/sshd_config"),
            &format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {keys}\nAuthorizedKeysFile {keys}.pub\n\
                 PidFile none\nUsePAM no\nStrictModes no\nPermitUserRC no\nAllowAgentForwarding yes\n\
                 SetEnv HOME={far}/home TMPDIR={far} TMUX_TMPDIR={far} SHELL=/bin/sh LANG=C.UTF-8 \
                 GIT_CONFIG_NOSYSTEM=1 ROOT={}\nForceCommand exec /bin/sh {far}/enter\n",
                world.root.display()
            ),
        );
        let mut server = match real_uid() {
            0 => {
                fs::create_dir_all("/run/sshd").unwrap();
                Command::new(SSHD)
            }
            uid => {
                // sshd gives each terminal to the group tty, so its own must have that group.
                let script = format!(
                    "mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
                    exec unshare --map-user={uid} --map-group=tty {SSHD} \"$@\""
                );
                let mut unshare = Command::new("unshare");
                unshare.args(["--mount", "/bin/sh", "-ec", &script, "sh"]);
                unshare
            }
        };
        server.args(["-D", "-f", &config, "-E", &format!("{far}/sshd.log")]);
        let server = server.env_clear().stdin(Stdio::null()).spawn().unwrap();
        until("sshd to listen", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let entry = format!(
            "Host {name}\n HostName 127.0.0.1\n Port {}\n User $(id -un {})\n IdentityFile {keys}\n \
             HostKeyAlias machine\n UserKnownHostsFile {keys}.known\n ForwardAgent yes\n",
            listener.local_addr().unwrap().port(),
            real_uid()
        );
        world.sh(&format!(
            "echo \"{entry}\" >>../openssh/config; echo machine $(cat {keys}.pub) >{keys}.known"
        ));
        let link = Arc::<Link>::default();
        let relay = link.clone();
        std::thread::spawn(move || relay.serve(&listener, port));
        Self { home, link, server }
    }

    /// Closes every connection, and each new one until `mend`.
    pub fn cut(&self) {
        self.link.is_cut.store(true, SeqCst);
        for socket in self.link.sockets.lock().unwrap().drain(..) {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    /// Passes nothing on and tells neither end, as when a laptop sleeps.
    pub fn stall(&self) {
        self.link.is_stalled.store(true, SeqCst);
    }

    pub fn mend(&self) {
        self.link.is_cut.store(false, SeqCst);
        self.link.is_stalled.store(false, SeqCst);
    }

    /// How many bytes have gone to it since this was last asked.
    pub fn take_bytes_sent(&self) -> usize {
        self.link.bytes_sent.swap(0, SeqCst)
    }

    /// The processes that were started through its sshd.
    pub fn processes(&self) -> Vec<String> {
        super::processes_with_home(&self.home.to_string_lossy())
    }

    #[track_caller]
    pub fn await_no_processes(&self) {
        super::eventually(|| match self.processes().join(",") {
            pids if pids.is_empty() => Ok(()),
            pids => {
                let listed = Command::new("ps").args(["-fp", &pids]).output().unwrap();
                Err(String::from_utf8_lossy(&listed.stdout).into())
            }
        });
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.mend();
        self.cut();
        self.server.kill().and_then(|()| self.server.wait()).ok();
        super::kill_all(|| self.processes());
    }
}

impl Link {
    fn serve(self: Arc<Self>, listener: &TcpListener, port: u16) {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(("127.0.0.1", port));
            let mut sockets = self.sockets.lock().unwrap();
            let Some(far) = far.ok().filter(|_| !self.is_cut.load(SeqCst)) else {
                continue;
            };
            for (from, to, is_outward) in [(&near, &far, true), (&far, &near, false)] {
                from.set_nodelay(true).unwrap();
                sockets.push(from.try_clone().unwrap());
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                let link = self.clone();
                std::thread::spawn(move || link.copy(from, to, is_outward));
            }
        }
    }

    fn copy(&self, mut from: TcpStream, mut to: TcpStream, is_outward: bool) {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            while self.is_stalled.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(10));
            }
            if is_outward {
                self.bytes_sent.fetch_add(length, SeqCst);
            }
            if length == 0 || to.write_all(&buffer[..length]).is_err() {
                to.shutdown(Shutdown::Both).ok();
                return;
            }
        }
    }
}
