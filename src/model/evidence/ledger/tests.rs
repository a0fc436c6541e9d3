use Reading::*;

use super::*;
use crate::model::base::ids::{LaneId, ReceiptId, Timestamp};
use crate::model::base::snapshot::Gap;
use crate::model::evidence::plan::{Criterion, Globs};
use crate::model::evidence::receipt::{Asker, End, Site};

fn plan() -> Plan {
    Plan {
        checks: vec![Check::new("t", vec!["test".into()])],
        ..Plan::default()
    }
}

fn snapshot(tree: &str) -> Snapshot {
    Snapshot {
        tree: TreeId(tree.into()),
        ..Snapshot::default()
    }
}

/// Each word is a run: a tree's letter, then `+` passed, `-` failed, `?` inconclusive, `x` cancelled
/// or `.` still running.
fn record(runs: &str) -> Record {
    let receipt = |(run, id): (&str, i64)| {
        let verdict = match &run[1..] {
            "+" => Some(Verdict::Passed),
            "-" => Some(Verdict::Failed),
            "?" => Some(Verdict::Inconclusive),
            "x" => Some(Verdict::Cancelled),
            _ => None,
        };
        Receipt {
            id: ReceiptId(id),
            lane: LaneId(1),
            site: Site::Lane,
            subject: None,
            check: "t".into(),
            definition: plan().checks[0].definition.clone(),
            snapshot: snapshot(&run[..1]),
            asker: Asker::Operator,
            started: Timestamp(0),
            end: verdict.map(|verdict| End {
                verdict,
                ..End::interrupted(Timestamp(1))
            }),
            set_aside: None,
        }
    };
    Record {
        receipts: runs.split_whitespace().zip(1..).map(receipt).collect(),
        ..Record::default()
    }
}

/// The ledger of tree `a`, in which `src/lib.rs` was changed.
fn ledger(plan: &Plan, record: &Record) -> Ledger {
    read(
        plan,
        Ok(Present {
            snapshot: &snapshot("a"),
            changed: &["src/lib.rs".into()],
        }),
        record,
    )
}

#[test]
fn readings_follow_the_runs_on_this_code() {
    for (runs, reading) in [
        ("", NotRun),
        ("ax", NotRun),
        ("a.", NotRun),
        ("a+", Passed),
        ("a-", Failed),
        ("a?", Inconclusive),
        ("b+", Stale),
        ("b-", Stale),
        ("b+ ax", Stale),
        ("a+ b-", Passed),
        ("a+ a?", Passed),
        ("a- a?", Failed),
        ("b+ a?", Inconclusive),
        ("a+ a-", Mixed),
        ("a- a+ a+ a+", Mixed),
    ] {
        assert_eq!(ledger(&plan(), &record(runs)).worst(), reading, "{runs}");
    }
}

#[test]
fn declared_retries_excuse_only_so_many_failures() {
    let mut plan = plan();
    plan.checks[0].retries = 1;
    let retried = ledger(&plan, &record("a- a+"));
    assert_eq!(
        (retried.worst(), retried.checks[0].on_retry),
        (Passed, true)
    );
    assert_eq!(ledger(&plan, &record("a- a- a+")).worst(), Mixed);
    assert_eq!(ledger(&plan, &record("a+ a-")).worst(), Mixed);
}

#[test]
fn a_receipt_for_another_definition_or_set_aside_does_not_count() {
    let mut other = plan();
    other.checks[0].definition.argv.push("--quick".into());
    assert_eq!(ledger(&other, &record("a+")).worst(), NotRun);

    let mut runs = record("a- a+");
    runs.receipts[0].set_aside = Some("the database was down".into());
    assert_eq!(ledger(&plan(), &runs).worst(), Passed);
}

#[test]
fn a_pass_is_doubted_beside_a_protected_change_or_a_gap() {
    let protecting = Plan {
        protect: Globs(vec!["src/**".into()]),
        ..plan()
    };
    assert_eq!(ledger(&protecting, &record("a+")).worst(), Inconclusive);
    assert_eq!(ledger(&protecting, &record("a-")).worst(), Failed);

    let snapshot = Snapshot {
        gaps: vec![Gap::NestedRepository("lib".into())],
        ..snapshot("a")
    };
    let present = Present {
        snapshot: &snapshot,
        changed: &[],
    };
    assert_eq!(
        read(&plan(), Ok(present), &record("a+")).worst(),
        Inconclusive
    );
}

#[test]
fn what_cannot_be_read_is_unavailable() {
    assert_eq!(
        read(&plan(), Err("the worktree is gone"), &record("a+")).worst(),
        Unavailable
    );
    let mut runs = record("a+");
    runs.damaged.push(Damaged {
        id: ReceiptId(9),
        check: "t".into(),
        cause: "not JSON".into(),
    });
    assert_eq!(ledger(&plan(), &runs).worst(), Unavailable);
}

#[test]
fn a_criterion_has_the_worst_reading_of_the_checks_that_apply() {
    let mut plan = plan();
    plan.checks.push(Check {
        paths: Globs(vec!["docs".into()]),
        ..Check::new("docs", vec![])
    });
    plan.checks.push(Check::new("slow", vec![]));
    plan.criteria = [&["t", "docs"][..], &["docs"], &["t", "slow"], &[]]
        .map(|names| Criterion {
            text: String::new(),
            checks: names.iter().map(|n| n.to_string()).collect(),
        })
        .into();
    let readings: Vec<_> = ledger(&plan, &record("a+"))
        .criteria
        .iter()
        .map(|c| c.reading)
        .collect();
    assert_eq!(readings, [Passed, NotApplicable, NotRun, Judgment]);
}
