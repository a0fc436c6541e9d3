//! Which host is behind a remote's address, and which forge runs there.

use super::program::{GH, GLAB, Program};
use super::{Address, Site};

const PUBLIC_HOSTS: [&str; 4] = [
    "github.com",
    "ssh.github.com",
    "gitlab.com",
    "altssh.gitlab.com",
];
const SH: Program = Program {
    name: "sh",
    about: "a shell",
};

impl Site {
    /// The address, with an ssh alias replaced by the host that it stands for.
    pub fn locate(&self, url: &str) -> Option<Address> {
        let mut address = Address::parse(url)?;
        if address.is_ssh
            && !PUBLIC_HOSTS.contains(&address.host.as_str())
            && let Some(real) = self.ssh_host(&address.host)
            && real != address.host
            && self.is_an_alias(&address.host, &real)
        {
            address.host = real;
        }
        // The public forges have further names for ssh on port 443.
        for prefix in ["ssh.", "altssh."] {
            if let Some(host) = address.host.strip_prefix(prefix) {
                address.host = host.into();
            }
        }
        Some(address)
    }

    pub(super) fn is_gitlab(&self, host: &str) -> bool {
        if host == "github.com" || !host.contains('.') {
            return false;
        }
        host.split('.').any(|label| label == "gitlab") || self.glab_knows(host)
    }

    /// The user's ssh config may also lead a forge's own name to some inner address.
    fn is_an_alias(&self, written: &str, real: &str) -> bool {
        !written.contains('.')
            || written.contains(real)
            || PUBLIC_HOSTS.contains(&real)
            || self.gh_knows(real)
            || self.glab_knows(real)
    }

    /// `ssh -G` prints its settings for a host, and connects to nothing.
    fn ssh_host(&self, alias: &str) -> Option<String> {
        let ssh = (self.env.text("GIT_SSH_COMMAND")).or(self.ssh_command.as_deref());
        let line = format!("{} -G -- \"$1\"", ssh.unwrap_or("ssh"));
        let settings = self.text_of(SH, &["-c", &line, "sh", alias])?;
        let mut lines = settings.lines();
        lines.find_map(|line| Some(line.strip_prefix("hostname ")?.to_owned()))
    }

    fn gh_knows(&self, host: &str) -> bool {
        self.env.text("GH_HOST") == Some(host)
            || (self.text_of(GH, &["config", "get", "user", &format!("--host={host}")])).is_some()
    }

    /// `glab auth login` saves an `api_host` for each host.
    fn glab_knows(&self, host: &str) -> bool {
        let named = self.env.text("GITLAB_HOST").unwrap_or_default();
        let flag = format!("--host={host}");
        named.trim_end_matches('/').rsplit('/').next() == Some(host)
            || (self.text_of(GLAB, &["config", "get", "api_host", &flag])).is_some()
    }

    /// What the program prints, if it succeeds and prints anything.
    fn text_of(&self, program: Program, args: &[&str]) -> Option<String> {
        let output = self.run(program, args, None).ok()?;
        Some(String::from_utf8_lossy(&output).trim().to_owned()).filter(|text| !text.is_empty())
    }
}
