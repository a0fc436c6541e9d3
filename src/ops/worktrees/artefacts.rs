//! The files that build tools leave behind, which no project wants committed.

use std::path::Path;

const FOLDERS: &str = "node_modules __pycache__ .venv .tox .nox .pytest_cache .mypy_cache \
     .ruff_cache .hypothesis .gradle .kotlin .turbo .nyc_output htmlcov";
/// Source may have these names too, so only the very folder that appeared is ignored.
const OUTPUT_FOLDERS: [&str; 4] = ["target", "build", "dist", "coverage"];
const FILES: [&str; 5] = [
    ".coverage",
    ".eslintcache",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    "install-state.gz",
];
const ENDINGS: [&str; 3] = [".egg-info", ".pyc", ".tsbuildinfo"];
/// Tools' own folders that a project usually ignores itself.
const TOOL_FOLDERS: &str = ".next .nuxt .svelte-kit .angular .astro .docusaurus .parcel-cache \
     .vite .dart_tool .zig-cache zig-cache .stack-work dist-newstyle .eggs .pyre .pytype \
     .sass-cache";
/// A folder with one of these files in it belongs to a tool, whatever its name.
const CACHE_SIGNS: [&str; 4] = [
    "CACHEDIR.TAG",
    "pyvenv.cfg",
    "CMakeCache.txt",
    ".rustc_info.json",
];
/// Folders that a build tool's `clean` deletes, each with the file beside it that shows the tool.
const CLEANED_FOLDERS: [(&str, &str); 7] = [
    ("target", "Cargo.toml"),
    ("target", "pom.xml"),
    ("target", "build.sbt"),
    ("build", "build.gradle"),
    ("build", "build.gradle.kts"),
    ("_build", "mix.exs"),
    ("_build", "dune-project"),
];
const COMPILED_ENDINGS: [&str; 3] = [".o", ".class", ".pyo"];

/// Whether a tool made all that is in this folder.
pub fn is_cache(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_cleaned =
        |(cleaned, sign): &(&str, &str)| name == *cleaned && folder.with_file_name(sign).exists();
    // `cmake .` puts its sign among the sources.
    let has_sign = || {
        CACHE_SIGNS.iter().any(|sign| folder.join(sign).exists())
            && !folder.join("CMakeLists.txt").exists()
    };
    FOLDERS
        .split(' ')
        .chain(TOOL_FOLDERS.split(' '))
        .any(|known| name == known)
        || name.ends_with(".egg-info")
        || [".yarn/cache", ".yarn/unplugged"]
            .iter()
            .any(|known| folder.ends_with(known))
        || CLEANED_FOLDERS.iter().any(is_cleaned)
        || has_sign()
}

/// Whether nobody writes a file of this name by hand.
pub fn is_generated(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    FILES.contains(&name)
        || name == ".DS_Store"
        || ENDINGS
            .iter()
            .chain(&COMPILED_ENDINGS)
            .any(|ending| name.ends_with(ending))
}

/// Whether builds and tests write files like this one, although people do too.
pub fn may_be_generated(path: &str) -> bool {
    let is_output =
        |part: &str| OUTPUT_FOLDERS.contains(&part) || ["out", "test-results"].contains(&part);
    path.ends_with(".log") || path.split('/').any(is_output)
}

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
        let is_output = OUTPUT_FOLDERS.contains(&part)
            || [".yarn/cache/", ".yarn/unplugged/"].contains(&&*prefix);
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
        assert_eq!(
            of("src/shop.egg-info/PKG-INFO").as_deref(),
            Some("*.egg-info")
        );
        assert_eq!(
            of("tools/build/__pycache__/run.pyc").as_deref(),
            Some("__pycache__/")
        );
        assert_eq!(of("tools/build/out.txt"), None);
        assert_eq!(of("Cargo.lock"), None);
    }
}
