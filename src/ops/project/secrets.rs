//! Gathers the secrets that must not leave the machine or reach a model.

use std::fs;
use std::path::{Path, PathBuf};

use crate::git::Checkout;
use crate::model::base::name::LaneName;
use crate::model::base::secrets::Secrets;
use crate::model::landing::Order;
use crate::model::lane::Lane;
use crate::ops::Project;

/// Larger files are data, and a whole included folder can hold thousands.
const MAX_FILE_BYTES: u64 = 64 << 10;
const MAX_FILES: usize = 200;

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
    let own_git_dir = lane
        .git_dir
        .clone()
        .filter(|git_dir| *git_dir != source.git_dir && git_dir.is_dir());
    let paths = match own_git_dir {
        Some(git_dir) => Checkout {
            git_dir,
            work_tree: lane.opening.path.clone(),
        }
        .included(&source),
        None => source.includable(),
    };
    add_files(
        &mut secrets,
        paths,
        &[&source.work_tree, &lane.opening.path],
    );
    secrets
}

/// Masks the parts of a landing that go into a commit, a note or a pull request.
pub fn mask_order(project: &Project, lane: &Lane, order: &mut Order) {
    let secrets = of_lane(project, lane);
    order.message = secrets.mask(&order.message);
    order.anyway = order.anyway.as_deref().map(|reason| secrets.mask(reason));
}

/// A name drawn from a prompt. It becomes the name of a branch, which may be pushed.
pub fn lane_name(project: &Project, prompt: &str, fallback: &str) -> LaneName {
    LaneName::draw(&of_project(project).mask(prompt), fallback)
}

/// Reads each path in each of the folders `tops`, beginning with the paths that are nearest to the
/// top.
fn add_files(secrets: &mut Secrets, mut paths: Vec<PathBuf>, tops: &[&Path]) {
    paths.sort_by_key(|path| path.components().count());
    for path in paths.iter().take(MAX_FILES) {
        for file in tops.iter().map(|top| top.join(path)) {
            if file
                .metadata()
                .is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)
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
