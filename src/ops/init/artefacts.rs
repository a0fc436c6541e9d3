//! The files that build tools leave behind, which no project wants committed.

const FOLDERS: &str = "node_modules __pycache__ .venv .tox .nox .pytest_cache .mypy_cache .ruff_cache \
     .hypothesis .gradle .kotlin .turbo .nyc_output htmlcov";
/// Source may have these names too, so only the very folder that appeared is ignored.
const OUTPUT_FOLDERS: [&str; 4] = ["target", "build", "dist", "coverage"];
const FILES: [&str; 5] = [".coverage", ".eslintcache", ".pnp.cjs", ".pnp.loader.mjs", "install-state.gz"];
const ENDINGS: [&str; 3] = [".egg-info", ".pyc", ".tsbuildinfo"];

/// The pattern with which git would ignore this new file, if it is a well-known artefact.
pub fn pattern(path: &str, tracked: &[String]) -> Option<String> {
    let mut prefix = String::new();
    for part in path.split('/') {
        prefix += part;
        if let Some(ending) = ENDINGS.iter().find(|ending| part.ends_with(**ending)) {
            return Some(format!("*{ending}"));
        }
        if prefix == path {
            return FILES.contains(&part).then(|| part.to_owned());
        }
        prefix.push('/');
        if FOLDERS.split(' ').any(|folder| folder == part) {
            return Some(format!("{part}/"));
        }
        let is_output =
            OUTPUT_FOLDERS.contains(&part) || [".yarn/cache/", ".yarn/unplugged/"].contains(&&*prefix);
        let is_literal = !prefix.contains(['*', '?', '[', '\\', '\n']);
        if is_output && is_literal && !tracked.iter().any(|file| file.starts_with(&prefix)) {
            return Some(format!("/{prefix}"));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_holds_tracked_files_is_no_build_output() {
        let tracked = ["tools/build/run.py".to_owned()];
        let of = |path| pattern(path, &tracked);
        assert_eq!(of("api/target/a.class").as_deref(), Some("/api/target/"));
        assert_eq!(of("src/shop.egg-info/PKG-INFO").as_deref(), Some("*.egg-info"));
        assert_eq!(of("tools/build/__pycache__/run.pyc").as_deref(), Some("__pycache__/"));
        assert_eq!(of("tools/build/out.txt"), None);
        assert_eq!(of("Cargo.lock"), None);
    }
}
