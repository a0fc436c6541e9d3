//! The TCP ports that a worktree has to itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ids::Digest;

/// The variable that gets the first port when the config names none.
pub const DEFAULT_NAME: &str = "PORT";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports {
    pub first: u16,
    pub last: u16,
}

/// Where the ranges come from.
#[derive(Clone, Debug, PartialEq)]
pub struct PortPool {
    pub from: u16,
    pub to: u16,
    pub each: u16,
    /// Variables that get the first ports of a range, in order.
    pub names: Vec<String>,
}

impl Default for PortPool {
    /// Below the ports that systems hand out for outgoing connections.
    fn default() -> Self {
        Self {
            from: 20_000,
            to: 29_999,
            each: 10,
            names: Vec::new(),
        }
    }
}

impl PortPool {
    /// Every range, starting with the one that `key` prefers, so that a worktree tends to keep its
    /// ports.
    pub fn ranges(&self, key: &[u8]) -> impl Iterator<Item = Ports> {
        let from = u32::from(self.from);
        let each = u32::from(self.each.max(1));
        let count = (u32::from(self.to) + 1).saturating_sub(from) / each;
        let preferred = u32::from_str_radix(&Digest::of(key).0[..6], 16).unwrap_or(0);
        (0..count).map(move |step| {
            let first = from + (preferred + step) % count * each;
            Ports {
                first: first as u16,
                last: (first + each - 1) as u16,
            }
        })
    }

    pub fn variables(&self, ports: Ports) -> BTreeMap<String, String> {
        let ends = [
            ("SLUICE_PORT", ports.first),
            ("SLUICE_PORT_LAST", ports.last),
        ];
        // Most dev servers listen on PORT. Without it, the servers of two worktrees would both take
        // their default port.
        let default = self.names.is_empty().then_some(DEFAULT_NAME);
        let named = self
            .names
            .iter()
            .map(String::as_str)
            .chain(default)
            .zip(ports.first..=ports.last);
        named
            .chain(ends)
            .map(|(name, port)| (name.into(), port.to_string()))
            .collect()
    }
}
