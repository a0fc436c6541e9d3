//! `conflicts`: tries the merges that are to come, on uncommitted work too, and touches nothing.

mod cache;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use self::cache::{MergeCache, MergeResult};
use super::{Content, stack};
use crate::git::{Marked, Scratch, Work};
use crate::model::base::change;
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, LaneId, TreeId};
use crate::model::landing::radar::{Clash, ConflictForecast, Footprint, SharedEdit};
use crate::model::lane::{Lane, Phase};
use crate::ops::Project;
use crate::ops::project::checkout_of;

/// Remembers the last sweep, so that the next merges only what has changed since.
#[derive(Default)]
pub struct Radar {
    merges: cache::Results,
    /// What a base has gained, by the trees of a fork and of its tip.
    gains: Gains,
}

type Gains = HashMap<(TreeId, TreeId), Arc<Footprint>>;

/// What the merge of two lanes depends on.
#[derive(Serialize)]
enum Sides<'a> {
    Trees([&'a TreeId; 2]),
    /// With the paths in which each lane conflicts with the base.
    Files(Vec<SharedEdit<'a>>, [&'a [String]; 2]),
}

struct Candidate<'a> {
    lane: &'a Lane,
    content: &'a Content,
    footprint: Footprint,
    tip: CommitId,
    /// Where its history leaves the base. That is below its fork while it is stacked on work that
    /// has not landed.
    root: CommitId,
    /// The paths that only the work under it changed.
    inherited: Vec<String>,
    /// The lanes that it is stacked on, all the way down.
    below: Vec<LaneId>,
}

struct Sweep<'a> {
    project: &'a Project,
    merges: MergeCache,
    last_gains: Gains,
    gains: Gains,
    scratch: Option<Scratch>,
}

impl Radar {
    pub fn sweep(
        &mut self,
        project: &Project,
        lanes: &[(&Lane, &Content)],
    ) -> BTreeMap<LaneId, ConflictForecast> {
        let live = lanes.iter().filter(|(lane, content)| {
            // `gc` has to know whether a closed lane has landed elsewhere.
            (lane.phase == Phase::Open || lane.is_closed())
                && lane.opening.part.is_none()
                && lane.require_own_worktree().is_ok()
                && !content.changes.is_empty()
        });
        let mut candidates: Vec<_> = live
            .filter_map(|(lane, content)| Candidate::of(project, lane, content))
            .collect();
        candidates.sort_by_key(|candidate| candidate.lane.id);
        let mut sweep = Sweep {
            project,
            merges: MergeCache::new(project, std::mem::take(&mut self.merges)),
            last_gains: std::mem::take(&mut self.gains),
            gains: Gains::new(),
            scratch: None,
        };
        let mut forecasts: Vec<_> = candidates
            .iter()
            .map(|candidate| match sweep.with_base(candidate) {
                result if candidate.lane.is_closed() => ConflictForecast {
                    absorbed: result.is_ok_and(|result| result.adds_nothing),
                    ..ConflictForecast::default()
                },
                Ok(MergeResult {
                    paths,
                    adds_nothing,
                }) => ConflictForecast {
                    base: paths,
                    absorbed: adds_nothing,
                    ..ConflictForecast::default()
                },
                Err(error) => ConflictForecast {
                    unknown: Some(error.cause),
                    ..ConflictForecast::default()
                },
            })
            .collect();
        for (second, b) in candidates.iter().enumerate() {
            for (first, a) in candidates[..second].iter().enumerate() {
                let gone = forecasts[first].absorbed || forecasts[second].absorbed;
                if gone
                    || a.lane.is_closed()
                    || b.lane.is_closed()
                    || a.lane.opening.base != b.lane.opening.base
                    || !a.footprint.can_collide(&b.footprint)
                {
                    continue;
                }
                let found =
                    sweep.with_lane(a, b, [&forecasts[first].base, &forecasts[second].base]);
                for (at, other) in [(first, b.lane), (second, a.lane)] {
                    let rival = a.lane.opening.task == b.lane.opening.task;
                    match &found {
                        Ok(paths) if paths.is_empty() => {}
                        Ok(paths) => forecasts[at].lanes.push(Clash {
                            lane: other.id,
                            name: other.name().into(),
                            paths: paths.clone(),
                            rival,
                        }),
                        Err(error) => forecasts[at].unknown = Some(error.cause.clone()),
                    }
                }
            }
        }
        for (forecast, candidate) in forecasts
            .iter_mut()
            .zip(&candidates)
            .filter(|(_, candidate)| !candidate.lane.is_closed())
        {
            forecast.tip = Some(candidate.tip.clone());
            forecast.waits_for = stack::awaited(project, candidate.lane, |_| false)
                .map(|parent| parent.name().into());
        }
        self.merges = sweep.merges.finish();
        self.gains = sweep.gains;
        let mut forecasts: BTreeMap<_, _> = candidates
            .iter()
            .map(|candidate| candidate.lane.id)
            .zip(forecasts)
            .collect();
        for (lane, _) in lanes.iter().filter(|(lane, _)| lane.phase == Phase::Open) {
            if lane.require_own_worktree().is_ok() && project.repo.base_tip(lane) == Ok(None) {
                forecasts.entry(lane.id).or_default().base_is_gone = true;
            }
        }
        forecasts
    }
}

impl<'a> Candidate<'a> {
    fn of(project: &Project, lane: &'a Lane, content: &'a Content) -> Option<Self> {
        let tip = project.repo.base_tip(lane).ok()??;
        let stacked = stack::unlanded_parent(project, lane)
            .and_then(|_| project.repo.merge_base(&content.fork, &tip).ok()?);
        let repo = &project.repo;
        let root = stacked.unwrap_or_else(|| content.fork.clone());
        let mut inherited = change::paths(
            &repo
                .changes(
                    &repo.tree_of(&root).ok()?,
                    &repo.tree_of(&content.fork).ok()?,
                    None,
                )
                .ok()?,
        );
        inherited.retain(|path| !content.changes.iter().any(|change| change.path == *path));
        let below = std::iter::successors(lane.opening.parent, |id| {
            project.lane(*id).ok()?.opening.parent
        })
        .collect();
        Some(Self {
            lane,
            content,
            footprint: Footprint::of(&content.changes),
            tip,
            root,
            inherited,
            below,
        })
    }

    fn tree(&self) -> &TreeId {
        &self.content.snapshot.tree
    }

    /// Removes the paths that only its parent changed.
    fn own(&self, mut paths: Vec<String>) -> Vec<String> {
        paths.retain(|path| !self.inherited.contains(path));
        paths
    }
}

impl Sweep<'_> {
    fn with_base(&mut self, candidate: &Candidate) -> Result<MergeResult> {
        let repo = &self.project.repo;
        let span = (
            repo.tree_of(&candidate.root)?,
            repo.tree_of(&candidate.tip)?,
        );
        let known = self
            .gains
            .get(&span)
            .or(self.last_gains.get(&span))
            .cloned();
        let gain = match known {
            Some(gain) => gain,
            None => Arc::new(Footprint::of(&repo.changes(&span.0, &span.1, None)?)),
        };
        self.gains.insert(span.clone(), gain.clone());
        if !gain.can_collide(&candidate.footprint) {
            return Ok(MergeResult::default());
        }
        let merge = |sweep: &mut Self| {
            let merged = sweep.merge(&[candidate], &candidate.root, [&span.1, candidate.tree()])?;
            let adds_nothing = (merged.paths.is_empty() && merged.tree == span.1)
                || sweep.was_squashed(candidate)?;
            let paths = if adds_nothing {
                Vec::new()
            } else {
                merged.paths
            };
            Ok(MergeResult {
                paths,
                adds_nothing,
            })
        };
        // `gc` deletes a closed lane on the strength of this, so it is never taken from the cache.
        let result = if candidate.lane.is_closed() {
            merge(self)?
        } else {
            self.cached_merge(
                &("base", &candidate.root, &candidate.tip, candidate.tree()),
                merge,
            )?
        };
        Ok(MergeResult {
            paths: candidate.own(result.paths),
            ..result
        })
    }

    /// Call this after a merge, which makes the sweep's scratch folder.
    fn was_squashed(&self, candidate: &Candidate) -> Result<bool> {
        let scratches: Vec<_> = self
            .scratch
            .iter()
            .chain(&candidate.content.scratch)
            .collect();
        let checkout = checkout_of(candidate.lane).ok();
        let work = Work {
            fork: &candidate.root,
            tree: candidate.tree(),
            checkout: checkout.as_ref(),
            scratches: &scratches,
        };
        self.project.repo.was_squashed(&work, &candidate.tip)
    }

    /// Where `b` would conflict once `a` has landed. `with_base` is where each conflicts with the
    /// base already.
    fn with_lane(
        &mut self,
        a: &Candidate,
        b: &Candidate,
        with_base: [&[String]; 2],
    ) -> Result<Vec<String>> {
        let repo = &self.project.repo;
        if b.below.contains(&a.lane.id) {
            // Only what `a` has done since they parted can be in the way.
            let parted = self.parted(a, b)?;
            let inputs = ("stack", repo.tree_of(&parted)?, a.tree(), b.tree());
            let merge = |sweep: &mut Self| {
                sweep
                    .merge(&[a, b], &parted, [a.tree(), b.tree()])
                    .map(|merged| MergeResult {
                        adds_nothing: merged.paths.is_empty() && merged.tree == *a.tree(),
                        paths: merged.paths,
                    })
            };
            return self.cached_merge(&inputs, merge).map(|result| result.paths);
        }
        let direct = a.content.fork == b.content.fork;
        let (roots, tip) = if direct {
            ([&b.content.fork; 2], None)
        } else {
            ([&a.root, &b.root], Some(repo.tree_of(&b.tip)?))
        };
        let is_stacked = a.root != a.content.fork || b.root != b.content.fork;
        let shared = a
            .footprint
            .shared_edits(&b.footprint)
            .filter(|_| !is_stacked);
        // If they meet only in the content of some files, an edit to any other changes nothing.
        let sides = match shared {
            Some(edits) => Sides::Files(edits, with_base),
            None => Sides::Trees([a.tree(), b.tree()]),
        };
        let result = self.cached_merge(&("pair", roots, &tip, sides), |sweep| {
            let landed = match &tip {
                Some(tip) => Some(sweep.merge(&[a], roots[0], [tip, a.tree()])?),
                None => None,
            };
            let ours = landed.as_ref().map_or(a.tree(), |landed| &landed.tree);
            Ok(MergeResult {
                paths: sweep.merge(&[a, b], roots[1], [ours, b.tree()])?.paths,
                adds_nothing: false,
            })
        })?;
        let mut paths = a.own(b.own(result.paths));
        paths.retain(|path| direct || !with_base.iter().any(|paths| paths.contains(path)));
        Ok(paths)
    }

    /// The commit of `a`'s that the stack under `b` stands on.
    fn parted(&self, a: &Candidate, b: &Candidate) -> Result<CommitId> {
        match b.below.iter().take_while(|id| **id != a.lane.id).last() {
            None => Ok(b.content.fork.clone()),
            Some(child) => self.project.lane(*child).map(|child| {
                child
                    .footings
                    .last()
                    .map_or(child.opening.start, |footing| footing.commit.clone())
            }),
        }
    }

    /// `inputs` is all that the merge depends on.
    fn cached_merge(
        &mut self,
        inputs: &impl Serialize,
        work: impl FnOnce(&mut Self) -> Result<MergeResult>,
    ) -> Result<MergeResult> {
        let key = self.merges.key(inputs);
        if let Some(result) = self.merges.get(&key) {
            return Ok(result);
        }
        let result = work(self)?;
        self.merges.insert(key, result.clone());
        Ok(result)
    }

    fn merge(
        &mut self,
        candidates: &[&Candidate],
        fork: &CommitId,
        trees: [&TreeId; 2],
    ) -> Result<Marked> {
        let own = match &mut self.scratch {
            Some(scratch) => &*scratch,
            none => none.insert(Scratch::new(&self.project.layout.scratch())?),
        };
        let scratches: Vec<_> = [own]
            .into_iter()
            .chain(
                candidates
                    .iter()
                    .filter_map(|candidate| candidate.content.scratch.as_ref()),
            )
            .collect();
        let checkout = candidates
            .first()
            .and_then(|candidate| checkout_of(candidate.lane).ok());
        self.project
            .repo
            .merge_among(checkout.as_ref(), &scratches, fork, trees)
    }
}
