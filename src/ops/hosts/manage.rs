//! `host add`, `ls` and `remove`.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::NamedHost;
use super::cache::{self, Contact};
use super::session::copied_program;
use crate::config::{self, Origin, Settings, Source};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::ops::Project;
use crate::ops::project::configure::Config;
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;
use crate::process::{self, lock, ssh};

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const COPY_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Serialize, Deserialize)]
pub struct HostRow {
    pub name: String,
    pub ssh: String,
    pub max_lanes: u32,
    /// Its open lanes in this project.
    pub lanes: usize,
    pub connected: bool,
    /// Why the last try to reach it failed.
    pub error: Option<String>,
}

pub fn list(local: &LocalEnv, project: Option<&Project>) -> Result<Vec<HostRow>> {
    let config = match project {
        Some(project) => Config::load(project, None)?,
        None => Config::personal(local),
    };
    if let Some(fault) = config.faults.first() {
        return Err(fault.clone());
    }
    let mut rows = Vec::new();
    for host in NamedHost::all(&config) {
        let mut row = HostRow {
            name: host.name.clone(),
            ssh: host.settings.destination.clone(),
            max_lanes: host.settings.max_lanes,
            lanes: 0,
            connected: false,
            error: None,
        };
        if let Some(project) = project {
            row.lanes = cache::count_lanes(project, &host)?;
            row.connected = lock::is_held(&project.layout.host_link_lock(&host.name));
            let fault = Contact::read(project, &host.name).fault;
            row.error = fault.filter(|_| !row.connected).map(|fault| fault.cause);
        }
        rows.push(row);
    }
    Ok(rows)
}

/// The user's config, as it is or as it is to be.
pub struct ConfigFile {
    path: PathBuf,
    source: Source,
}

impl ConfigFile {
    fn read(local: &LocalEnv) -> Result<Self> {
        let folder = local
            .config_dir()
            .ok_or_else(|| Error::refused("HOME is not set"))?;
        let path = folder.join("config.toml");
        let source = Source::read_if_present(&path)?.unwrap_or_else(|| Source {
            name: path.display().to_string(),
            text: String::new(),
        });
        Settings::read(&source, Origin::Personal)?;
        // The file may be a link into a repository of the user's.
        let path = path.canonicalize().unwrap_or(path);
        Ok(Self { path, source })
    }

    /// With no destination, a host that is there keeps its own.
    pub fn with_host(
        local: &LocalEnv,
        name: &str,
        destination: Option<&str>,
        max_lanes: Option<u32>,
    ) -> Result<(Self, NamedHost)> {
        let mut file = Self::read(local)?;
        let known = Settings::read(&file.source, Origin::Personal)?
            .hosts
            .remove(name);
        let known = known.as_ref().map(|host| host.destination.as_str());
        let destination = destination.or(known).unwrap_or(name);
        config::require_host(name, destination)?;
        file.source.text = config::with_host(&file.source, name, destination, max_lanes)?;
        let settings = Settings::read(&file.source, Origin::Personal)?
            .hosts
            .remove(name);
        let host = NamedHost {
            name: name.into(),
            settings: settings.ok_or_else(|| Error::refused("the host cannot be added"))?,
        };
        Ok((file, host))
    }

    pub fn save(&self) -> Result<()> {
        process::write_file(&self.path, &self.source.text)
    }
}

/// Its copies of projects stay where they are.
pub fn remove(local: &LocalEnv, project: Option<&Project>, name: &str) -> Result<()> {
    let mut file = ConfigFile::read(local)?;
    let Some(text) = config::without_host(&file.source, name)? else {
        let cause = format!("{} has no host `{name}`", file.source.name);
        return Err(Error::refused(cause).hint("`sluice host ls` lists the hosts"));
    };
    if let Some(project) = project
        && let open @ 1.. = cache::count_lanes(project, &NamedHost::named(project, name)?)?
        && Contact::read(project, name).fault.is_none()
    {
        let cause = format!(
            "{name} has {} of this project",
            text::count(open, "open lane")
        );
        return Err(Error::refused(cause).hint("land or close them first"));
    }
    file.source.text = text;
    file.save()
}

/// The host's system and processor as `uname` names them, if this program could not run there.
pub fn other_platform(local: &LocalEnv, host: &NamedHost) -> Result<Option<String>> {
    let target = ssh::Target::resolve(local, &host.settings.destination)?;
    let printed = target.output(
        local,
        "uname -sm",
        None,
        PROBE_TIMEOUT,
        &Interrupt::default(),
    )?;
    let theirs = text::line(printed.lines().last().unwrap_or_default());
    let own = rustix::system::uname();
    let own = format!(
        "{} {}",
        own.sysname().to_string_lossy(),
        own.machine().to_string_lossy()
    );
    Ok((theirs != own).then_some(theirs))
}

/// The copy takes its place only if it runs there.
pub fn copy_program(local: &LocalEnv, host: &NamedHost, interrupt: &Interrupt) -> Result<()> {
    const FAILED: &str = "cannot read Sluice's own program";
    let program = std::fs::File::open(&local.exe).context(FAILED)?;
    let size = program.metadata().context(FAILED)?.len();
    let script = format!(
        "set -e\nprogram=$HOME/{}\nmkdir -p \"${{program%/*}}\"\n\
         trap 'rm -f \"$program.$$\"' EXIT\n\
         cat >\"$program.$$\"\n[ $(wc -c <\"$program.$$\") -eq {size} ]\n\
         chmod +x \"$program.$$\"\n\"$program.$$\" --version\nmv \"$program.$$\" \"$program\"\n",
        copied_program()
    );
    let target = ssh::Target::resolve(local, &host.settings.destination)?;
    let copied = target.output(local, &script, Some(program), COPY_TIMEOUT, interrupt);
    copied.map(drop).map_err(|error| {
        let version = super::calls::VERSION;
        (error.during(format_args!("this program cannot be put on {}", host.name)))
            .hint(format!("install Sluice {version} there yourself"))
    })
}
