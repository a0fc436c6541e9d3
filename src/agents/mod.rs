//! What is known of particular agents: their manifests, how each is connected, and the signals that
//! they send.

mod claude_settings;
mod codex_hooks;
pub mod codex_servers;
pub mod coven;
pub mod hooks;
mod last_rows;
mod options;
pub mod questions;
pub mod sessions;
pub mod signs;
pub mod status;
pub mod status_line;
pub mod tools;
mod transcript;
pub mod trust;
pub mod wiring;

macro_rules! manifests {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../assets/agents/", $name, ".toml")))),*]
    };
}

/// By name, in the order in which they are offered.
pub const MANIFESTS: &[(&str, &str)] = manifests![
    "pi",
    "claude",
    "codex",
    "opencode",
    "gemini",
    "qwen",
    "amp",
    "cline",
    "cursor",
    "copilot",
    "crush",
    "coven",
    "omp",
    "dsh",
    "goose",
    "droid",
    "kilo",
    "kiro",
    "openclaw",
    "pi-rpc",
    "gemini-acp",
    "opencode-acp",
    "shell"
];
