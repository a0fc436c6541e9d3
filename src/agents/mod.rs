//! What is known of particular agents: their manifests, and the signals that they send.

pub mod status;

use std::collections::BTreeMap;

use crate::model::agent::Manifest;
use crate::model::error::{Context, Result};

macro_rules! manifests {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../assets/agents/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = manifests!["pi", "claude", "codex", "shell"];

/// The user's own agents, then the built-in ones with the user's changes laid over them.
pub fn catalogue(configured: &BTreeMap<String, Manifest>) -> Result<Vec<(String, Manifest)>> {
    let mut own = configured.clone();
    let mut built_in = Vec::new();
    for (name, text) in BUILT_IN {
        let mut manifest: Manifest = toml::from_str(text).context(format_args!("the manifest of {name}"))?;
        manifest.overlay(own.remove(*name).unwrap_or_default());
        built_in.push((name.to_string(), manifest));
    }
    Ok(own.into_iter().chain(built_in).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_field_leaves_the_rest_of_a_built_in_manifest() {
        let argv = Some(vec!["pi".into(), "--model".into(), "m".into()]);
        let configured =
            BTreeMap::from([("pi".into(), Manifest { argv: argv.clone(), ..Manifest::default() })]);
        let all = catalogue(&configured).unwrap();
        assert_eq!((all.len(), &all[0].1.argv), (BUILT_IN.len(), &argv));
        assert!(all[0].1.resume.is_some());
    }
}
