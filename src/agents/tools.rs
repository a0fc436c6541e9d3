//! Works out what a tool call would do, from the names that agents give their tools.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::model::agent::approval::{Act, Call, Target};

const SHELLS: [&str; 6] = [
    "bash",
    "shell",
    "powershell",
    "exec_command",
    "run_shell_command",
    "execute",
];
const READERS: [&str; 7] = ["read", "grep", "find", "ls", "glob", "list", "search"];
const WRITERS: [&str; 8] = [
    "write",
    "edit",
    "multiedit",
    "notebookedit",
    "patch",
    "apply_patch",
    "delete",
    "move",
];
const INERT: [&str; 7] = [
    "todowrite",
    "todoread",
    "toolsearch",
    "update_plan",
    "think",
    "taskcreate",
    "taskupdate",
];
const QUESTIONS: [&str; 4] = [
    "askuserquestion",
    "exitplanmode",
    "question",
    "request_user_input",
];
const PI_TOOLS: [&str; 8] = [
    "read",
    "grep",
    "find",
    "ls",
    "write",
    "edit",
    "bash",
    "powershell",
];
const PATH_KEYS: [&str; 5] = ["path", "file_path", "filePath", "filepath", "notebook_path"];

/// Where an agent works.
pub struct Surroundings {
    pub worktree: PathBuf,
    pub home: Option<PathBuf>,
    /// The agent is told to read this file, so reading it needs no approval.
    pub brief: PathBuf,
}

impl Surroundings {
    /// A call at Pi's gate, where a name that is not one of Pi's own says nothing about the tool.
    pub fn gated_call(&self, tool: &str, input: &Value) -> Call {
        let call = self.call(tool, input);
        if PI_TOOLS.contains(&tool) {
            call
        } else {
            Call {
                act: Act::Other,
                ..call
            }
        }
    }

    pub fn call(&self, tool: &str, input: &Value) -> Call {
        self.call_from(None, tool, input)
    }

    /// `shell_dir` is the folder that the agent's shell is in, if that is known.
    pub fn call_from(&self, shell_dir: Option<&Path>, tool: &str, input: &Value) -> Call {
        let name = tool.to_lowercase();
        let text = |keys: &[&str]| keys.iter().find_map(|key| input[key].as_str());
        let is = |names: &[&str]| names.contains(&name.as_str());
        let mut links_out = Vec::new();
        let act = match text(&PATH_KEYS) {
            // If the input names no command, the whole input is used in its place, so that a rule
            // made from it allows nothing else.
            _ if is(&SHELLS) => {
                let command =
                    text(&["command", "cmd"]).map_or_else(|| input.to_string(), String::from);
                let dir =
                    text(&["workdir", "cwd", "dir_path"]).or(shell_dir.and_then(Path::to_str));
                links_out = self.links_out(&command, &self.target(dir.unwrap_or(".")).path);
                let elsewhere = dir.filter(|dir| !self.target(dir).in_worktree);
                Act::Shell(match elsewhere {
                    Some(dir) => format!("cd {dir} && {command}"),
                    None => command,
                })
            }
            path if is(&READERS) => {
                let target = self.target(path.unwrap_or("."));
                Act::Read(Target {
                    in_worktree: target.in_worktree || target.path == self.brief,
                    ..target
                })
            }
            Some(path) if is(&WRITERS) => Act::Write(self.target(path)),
            None if is(&WRITERS) => Act::Write(Target {
                path: PathBuf::new(),
                in_worktree: false,
            }),
            _ if is(&INERT) => Act::Inert,
            _ if is(&QUESTIONS) => Act::Question,
            _ => Act::Other,
        };
        let shown = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| format!("{value:#}"), String::from)
        };
        let mut arguments: Vec<_> = match input {
            Value::Object(fields) => fields
                .iter()
                .map(|(key, value)| (key.clone(), shown(value)))
                .collect(),
            other => vec![("input".into(), shown(other))],
        };
        arguments.sort_by_key(|(key, _)| {
            !["command", "cmd"]
                .iter()
                .chain(&PATH_KEYS)
                .any(|first| first == key)
        });
        Call {
            tool: tool.into(),
            act,
            arguments,
            links_out,
        }
    }

    /// The places outside the worktree to which links take the words of a command that runs in
    /// `dir`.
    fn links_out(&self, command: &str, dir: &Path) -> Vec<PathBuf> {
        let mut places = Vec::new();
        let whole = shlex::split(command).unwrap_or_default();
        let parts = whole.iter().flat_map(|word| word.split([';', '|', '&']));
        for word in parts.chain(whole.iter().map(String::as_str)) {
            let mut paths: Vec<&str> = word.split(['=', ':', ',']).chain([word]).collect();
            if word.starts_with('-') && !word.starts_with("--") {
                // A short option can have its path attached, after any number of other letters.
                paths.extend((2..word.len().min(12)).filter_map(|start| word.get(start..)));
            }
            places.extend(
                paths
                    .into_iter()
                    .filter_map(|path| self.link_out(&dir.join(path))),
            );
        }
        places.sort();
        places.dedup();
        places
    }

    fn link_out(&self, path: &Path) -> Option<PathBuf> {
        let within = path.strip_prefix(&self.worktree).ok()?;
        let mut step = self.worktree.clone();
        let mut has_link = false;
        for part in within.components() {
            let next = step.join(part);
            let Ok(found) = next.symlink_metadata() else {
                break;
            };
            has_link |= found.is_symlink();
            step = next;
        }
        if !has_link {
            return None;
        }
        match step.canonicalize() {
            Ok(real) => Some(real).filter(|real| !real.starts_with(&self.worktree)),
            // The link is dangling, but a command may still write through it.
            Err(_) => step.read_link().ok(),
        }
    }

    /// Resolves a path as Pi does, since Pi's file tools run without approval.
    fn target(&self, written: &str) -> Target {
        let bare = written.strip_prefix('@').unwrap_or(written);
        let path = match (Path::new(bare).strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.worktree.join(bare),
        };
        let mut flat = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                flat.pop();
            } else {
                flat.push(part)
            }
        }
        let existing = flat
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok())
            .unwrap_or(&flat);
        // The target is unknown for a dangling link, a URL, or a name with a kind of space that Pi
        // would replace.
        let unclear =
            bare.starts_with("file:") || bare.contains(|c: char| c.is_whitespace() && c != ' ');
        let path: PathBuf = match (existing.canonicalize(), flat.strip_prefix(existing)) {
            (Ok(real), Ok(rest)) if !unclear => {
                real.components().chain(rest.components()).collect()
            }
            _ => {
                return Target {
                    path: PathBuf::new(),
                    in_worktree: false,
                };
            }
        };
        let inside = path
            .strip_prefix(&self.worktree)
            .is_ok_and(|rest| !rest.iter().any(|part| part.eq_ignore_ascii_case(".git")));
        Target {
            path,
            in_worktree: inside,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use serde_json::json;

    use super::*;

    #[test]
    fn no_spelling_of_a_path_leaves_the_worktree_unnoticed() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let worktree = root.join("lane");
        std::fs::create_dir(&worktree).unwrap();
        symlink(&root, worktree.join("out")).unwrap();
        symlink(root.join("not-yet"), worktree.join("dangling")).unwrap();
        let absolute = worktree.join("a").display().to_string();
        let around = Surroundings {
            worktree,
            home: Some(root.clone()),
            brief: root.join("brief.md"),
        };
        let inside = |tool, path: &str| match around.call(tool, &json!({"path": path})).act {
            Act::Read(target) | Act::Write(target) => target.in_worktree,
            other => panic!("{other:?}"),
        };
        for path in ["a", "new/deep/a", "@a", "new/../a", "out/lane/a", &absolute] {
            assert!(inside("write", path), "{path}");
        }
        for path in [
            "../a",
            "../lane-2/a",
            "/etc/x",
            "@/etc/x",
            "~/a",
            "out/a",
            "dangling",
            "file:///etc/x",
            ".git",
            "sub/.GIT/x",
            "../brief.md",
        ] {
            assert!(!inside("write", path), "{path}");
        }
        assert!(inside("read", "../brief.md"));
    }

    #[test]
    fn a_commands_words_are_followed_through_links() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let worktree = root.join("lane");
        std::fs::create_dir_all(worktree.join("src")).unwrap();
        symlink(&root, worktree.join("out")).unwrap();
        symlink("../out", worktree.join("src/deep")).unwrap();
        symlink("src", worktree.join("near")).unwrap();
        symlink(root.join("not-yet"), worktree.join("dangling")).unwrap();
        let around = Surroundings {
            worktree: worktree.clone(),
            home: None,
            brief: root.join("brief.md"),
        };
        for (dir, command, leaves) in [
            ("", "cat out/key", true),
            ("", "cat 'near/deep/key'", true),
            ("", "grep -ifout/key src", true),
            ("", "cargo build --target-dir=dangling", true),
            ("", "cat out; ls", true),
            ("", "ls&&grep -fout|head", true),
            ("src", "cat deep/key", true),
            ("", "cat deep/key near/a out/lane/src", false),
            ("", "git commit -m 'Check out\nthe rest'", false),
        ] {
            let call = around.call_from(
                Some(&worktree.join(dir)),
                "Bash",
                &json!({"command": command}),
            );
            assert_eq!(!call.links_out.is_empty(), leaves, "{command}");
        }
        let moved = around.call_from(
            Some(&worktree.join("out")),
            "Bash",
            &json!({"command": "cat key"}),
        );
        assert_eq!(
            moved.act,
            Act::Shell(format!("cd {}/out && cat key", worktree.display()))
        );
    }
}
