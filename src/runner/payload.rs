//! Builds what a worker gets: packs, files, and at the end the script that says what each is.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{Client, Job};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{Digest, TreeId};
use crate::process::ssh::{quote, quote_all};

const FAILED: &str = "cannot gather what the worker needs";

struct Payload(File);

impl Payload {
    /// Gives the offset and the size of what `write` appends, as two words.
    fn append(&mut self, write: impl FnOnce(&File) -> Result<()>) -> Result<String> {
        let start = self.0.stream_position().context(FAILED)?;
        write(&self.0)?;
        let end = self.0.stream_position().context(FAILED)?;
        Ok(format!("{start} {}", end - start))
    }

    /// Gives the command that writes the content to `target`, which is a word for the shell.
    fn file(&mut self, mut content: impl Read, mode: u32, target: &str) -> Result<String> {
        let place =
            self.append(|mut to| io::copy(&mut content, &mut to).map(drop).context(FAILED))?;
        Ok(format!("put_file {place} {mode:o} {target}"))
    }

    fn copy_of(&mut self, source: &Path, target: &str) -> Result<String> {
        let failed = format!("cannot read {}", source.display());
        let file = File::open(source).context(&failed)?;
        let mode = file.metadata().context(&failed)?.permissions().mode();
        self.file(file, mode & 0o700, target)
    }
}

/// Gives the line that announces the payload, and the payload.
pub fn build(
    job: &Job,
    known: &[TreeId],
    client: &dyn Client,
    scratch: &Path,
) -> Result<(String, File)> {
    let mut payload = Payload(tempfile::tempfile_in(scratch).context(FAILED)?);
    let mut packs = Vec::new();
    for (number, part) in job.parts.iter().enumerate() {
        if !known.contains(&part.tree) {
            let place = payload.append(|to| client.write_pack(number, known, to))?;
            packs.push(format!("unpack {place}"));
        }
    }
    let run_files = run_files(job, &mut payload)?;
    let mut named_files = Vec::new();
    for file in &job.files {
        let target = quote(&format!("./{}", file.path));
        named_files.push(format!("note_named_file {target}"));
        named_files.push(payload.copy_of(&file.source, &target)?);
    }
    let parts = job.parts.iter().enumerate().map(|(number, part)| {
        let (path, commit, tree) = (quote(&part.path), &part.commit, &part.tree);
        format!("part_number={number} part_path={path} commit={commit} tree={tree} && \"$1\"")
    });
    let trees = Vec::from_iter(job.parts.iter().map(|part| &part.tree));
    let script = [
        format!("name={}\n", quote(&job.name)),
        format!(
            "setup_key={}\n",
            Digest::of(format!("{trees:?}{:?}", job.setup))
        ),
        function("unpack_all", packs),
        function("put_run_files", run_files),
        function("put_named_files", named_files),
        function("each_part", parts),
        function("report_files", job.report.as_deref().map(list_reports)),
    ]
    .concat();
    let Payload(mut file) = payload;
    file.write_all(script.as_bytes()).context(FAILED)?;
    let size = file.stream_position().context(FAILED)?;
    file.rewind().context(FAILED)?;
    Ok((format!("{size} {}\n", script.len()), file))
}

fn function(name: &str, commands: impl IntoIterator<Item = String>) -> String {
    let body: String = (commands.into_iter())
        .map(|command| format!("{command} || return\n"))
        .collect();
    format!("{name}() {{\n{body}:\n}}\n")
}

/// The files that go into the run's own folder, which is deleted afterwards.
fn run_files(job: &Job, payload: &mut Payload) -> Result<Vec<String>> {
    let in_run = |path: &str| format!("\"$run\"/{}", quote(path));
    let mut texts = vec![
        ("ignored", job.ignored.clone()),
        ("stdin", job.stdin.clone().unwrap_or_default()),
        ("check", check_script(job)?),
    ];
    if !job.setup.is_empty() {
        texts.push(("setup", setup_script(job)?));
    }
    let mut commands = Vec::new();
    for (name, text) in texts {
        commands.push(payload.file(text.as_bytes(), 0o600, &in_run(name))?);
    }
    if let Some(cases) = &job.cases {
        for entry in walkdir::WalkDir::new(cases).follow_links(true) {
            let entry = entry.context("cannot read the cases")?;
            let inner = entry.path().strip_prefix(cases).unwrap_or(Path::new(""));
            let target = Path::new("cases").iter().chain(inner);
            let target = std::path::PathBuf::from_iter(target);
            if entry.file_type().is_file() {
                commands.push(payload.copy_of(entry.path(), &in_run(&target.to_string_lossy()))?);
            }
        }
    }
    Ok(commands)
}

fn exports(variables: &[(String, String)]) -> Result<String> {
    let mut lines = String::new();
    for (name, value) in variables {
        let is_plain = !name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_plain {
            return Err(Error::refused(format!(
                "a worker's shell cannot pass on a variable named `{name}`"
            )));
        }
        lines += &format!("export {name}={}\n", quote(value));
    }
    Ok(lines)
}

fn setup_script(job: &Job) -> Result<String> {
    let steps = (job.setup.iter()).map(|argv| format!("(exec {}) || exit\n", quote_all(argv)));
    Ok(exports(&job.setup_env)? + &steps.collect::<String>())
}

fn check_script(job: &Job) -> Result<String> {
    let refuse = |cause: String| {
        let cause = quote(&cause.replace('\n', " "));
        format!("{{ printf '%s unstartable %s\\n' \"$SLUICE_CHECK_MARK\" {cause}; exit 1; }}")
    };
    let mut script = exports(&job.env)?;
    if job.cases.is_some() {
        script += "export SLUICE_CASES=\"$1/cases\"\n";
    }
    if let Some(cwd) = &job.cwd {
        // The folder could be a link that leads out of the code being checked.
        let is_inside = r#"case $(pwd -P)/ in "$1"/*) ;; *) false ;; esac"#;
        let refusal = refuse(format!("{cwd} is no folder of the worktree"));
        let folder = quote(&format!("./{cwd}"));
        script += &format!("set -- \"$(pwd -P)\"\ncd {folder} && {is_inside} || {refusal}\n");
    }
    let program = job.argv.first().map_or("", String::as_str);
    let refusal = refuse(format!("{program} is not installed"));
    script += &format!("command -v {} >/dev/null || {refusal}\n", quote(program));
    Ok(script + &format!("exec {}\n", quote_all(&job.argv)))
}

/// A path with no `*` names one file, or the XML files in a folder.
fn list_reports(declared: &str) -> String {
    let list = |pattern: String| {
        let arguments = quote(&pattern);
        format!("part_number=0 part_path=. && part_git ls-files --others -- {arguments}")
    };
    if declared.contains('*') {
        return list(format!(":(glob){declared}"));
    }
    let path = quote(declared);
    let in_folder = list(format!(":(literal){declared}")) + " | grep '\\.xml$'";
    let alone = list(format!(":(literal){declared}"));
    format!("if [ -d ./{path} ]; then {in_folder}; else {alone}; fi")
}
