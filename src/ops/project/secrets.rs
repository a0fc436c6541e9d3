//! Gathers the secrets that must not leave the machine or reach a model.

use std::fs;
use std::path::{Path, PathBuf};

use crate::git::Checkout;
use crate::model::base::name::LaneName;
use crate::model::base::secrets::Secrets;
use crate::model::landing::Order;
use crate::model::lane::Lane;
use crate::ops::Project;

/// Limits for the files whose names say nothing of secrets. Larger ones are data, and an included
/// folder can hold thousands.
const MAX_OTHER_FILE_BYTES: u64 = 64 << 10;
const MAX_OTHER_FILES: usize = 200;
/// The limit for a file that is named like a file of secrets. All of those are read.
const MAX_SECRET_FILE_BYTES: u64 = 8 << 20;

/// A name with one of these anywhere in it suggests secrets.
const NAME_PARTS: &str = "secret credential password passwd apikey kubeconfig";
/// So does a name with one of these as a whole word.
const NAME_WORDS: &str = "env envrc dotenv vars tfvars key keys pem rsa dsa ecdsa ed25519 token \
     tokens auth creds npmrc yarnrc pypirc netrc pgpass";
/// Any file in one of these folders may hold secrets, whatever its own name.
const SECRET_FOLDERS: &str = "secret secrets credentials keys envs ssh aws kube";
/// Installed packages have thousands of source files with names such as `keys.js`.
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "vendor"];
const CODE_EXTENSIONS: &str = "js mjs cjs jsx ts mts cts tsx map py pyi pyc rb go rs php md";

/// The secrets in the operator's environment, and in the files that a new lane would get copies of.
pub fn of_project(project: &Project) -> Secrets {
    let mut secrets = Secrets::among(project.local().env.pairs());
    if let Some(source) = project.checkout() {
        add_files(&mut secrets, source.includable(), &[&source.work_tree]);
    }
    secrets
}

/// The secrets in the operator's environment, in the lane's checks and in its included files.
pub fn of_lane(project: &Project, lane: &Lane) -> Secrets {
    let declared = lane
        .plan()
        .checks
        .iter()
        .flat_map(|check| check.definition.env.clone());
    let mut secrets = Secrets::among(project.local().env.pairs().chain(declared));
    let Some(source) = project.checkout() else {
        return secrets;
    };
    let tops = [source.work_tree.as_path(), &lane.opening.path];
    let here = if lane.opening.host.is_some() { 1 } else { 2 };
    add_files(&mut secrets, included_in(project, lane), &tops[..here]);
    secrets
}

/// The paths of the files that the lane has got, or would get, from the operator's checkout.
pub fn included_in(project: &Project, lane: &Lane) -> Vec<PathBuf> {
    let Some(source) = project.checkout() else {
        return Vec::new();
    };
    let own_git_dir = lane
        .git_dir
        .clone()
        .filter(|git_dir| *git_dir != source.git_dir && git_dir.is_dir());
    match own_git_dir {
        Some(git_dir) => Checkout {
            git_dir,
            work_tree: lane.opening.path.clone(),
        }
        .included(&source),
        None => source.includable(),
    }
}

/// Masks the parts of a landing that go into a commit, a note or a pull request.
pub fn mask_order(project: &Project, lane: &Lane, order: &mut Order) {
    let secrets = of_lane(project, lane);
    order.message = secrets.mask(&order.message);
    order.anyway = order.anyway.as_deref().map(|reason| secrets.mask(reason));
}

/// A name drawn from a prompt. It becomes the name of a branch, which may be pushed.
pub fn lane_name(project: &Project, prompt: &str, fallback: &str) -> LaneName {
    LaneName::from_prompt(&of_project(project).mask(prompt), fallback)
}

/// Reads each path in each of the folders `tops`: every file that is named like a file of secrets,
/// and of the others those that are nearest to the top.
fn add_files(secrets: &mut Secrets, mut paths: Vec<PathBuf>, tops: &[&Path]) {
    paths.sort_by_key(|path| path.components().count());
    let mut others = 0;
    for path in &paths {
        let max_bytes = if suggests_secrets(path) {
            MAX_SECRET_FILE_BYTES
        } else if others < MAX_OTHER_FILES {
            others += 1;
            MAX_OTHER_FILE_BYTES
        } else {
            continue;
        };
        for file in tops.iter().map(|top| top.join(path)) {
            if file
                .metadata()
                .is_ok_and(|found| found.is_file() && found.len() <= max_bytes)
                && let Ok(bytes) = fs::read(file)
            {
                secrets.add_file(
                    &path.to_string_lossy(),
                    &encoding_rs::UTF_8.decode(&bytes).0,
                );
            }
        }
    }
}

/// Whether the file is named like an env, secret, credential or key file.
fn suggests_secrets(path: &Path) -> bool {
    let is_among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let path = path.to_string_lossy().to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let folders: Vec<&str> = folders.split('/').collect();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let is_code = name
        .rsplit_once('.')
        .is_some_and(|(_, extension)| is_among(CODE_EXTENSIONS, extension));
    if is_code
        && folders
            .iter()
            .any(|folder| PACKAGE_FOLDERS.contains(folder))
    {
        return false;
    }
    NAME_PARTS.split(' ').any(|part| name.contains(part))
        || words.any(|word| is_among(NAME_WORDS, word))
        || folders
            .iter()
            .any(|folder| is_among(SECRET_FOLDERS, folder.trim_start_matches('.')))
}
