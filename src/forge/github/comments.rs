//! The reviews and comments on a pull request, and which of them an agent should get.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use super::{GitHub, REPOSITORY};
use crate::forge::Feedback;
use crate::forge::program::GH;
use crate::model::base::error::{Kind, Result};
use crate::model::landing::pull::{self, Remark};

/// Only GraphQL says whether a thread is resolved, or tells an outsider who may push.
const STANDING: &str = "\
query($owner: String!, $name: String!, $number: Int!, $endCursor: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviews(last: 100) { nodes { authorCanPushToRepository author { login } } }
    reviewThreads(first: 100, after: $endCursor) {
      nodes { isResolved comments(first: 1) { nodes { databaseId } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}";

/// A review, a comment on a line, or one on the whole.
#[derive(Deserialize)]
struct Comment {
    id: u64,
    in_reply_to_id: Option<u64>,
    body: Option<String>,
    user: Option<User>,
    author_association: String,
    path: Option<String>,
    /// Absent once the line has changed.
    line: Option<u64>,
    original_line: Option<u64>,
    state: Option<String>,
    created_at: Option<String>,
    updated_at: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Default)]
struct Standing {
    /// The first comment of each resolved thread.
    resolved: HashSet<u64>,
    maintainers: HashSet<String>,
}

impl GitHub {
    pub(super) fn add_comments(&self, number: u64, feedback: &mut Feedback) -> Result<()> {
        let mut comments: Vec<Comment> = Vec::new();
        for list in [
            format!("pulls/{number}/reviews"),
            format!("pulls/{number}/comments"),
            format!("issues/{number}/comments"),
        ] {
            let path = format!("{REPOSITORY}/{list}");
            comments.extend(self.0.read_list(GH, &["api", "--paginate", &path])?);
        }
        comments.retain(Comment::says_something);
        if comments.is_empty() {
            return Ok(());
        }
        let standing = match self.standing(number) {
            Err(error) if error.kind == Kind::Forbidden => {
                (feedback.warnings)
                    .push(format!("resolved comments cannot be told apart: {error}"));
                Standing::default()
            }
            standing => standing?,
        };
        for comment in comments {
            let thread = comment.in_reply_to_id.unwrap_or(comment.id);
            if comment.path.is_some() && standing.resolved.contains(&thread) {
                continue;
            }
            if comment.is_trusted(&standing) {
                feedback.remarks.push(comment.remark());
            } else {
                feedback.strangers += 1;
            }
        }
        Ok(())
    }

    fn standing(&self, number: u64) -> Result<Standing> {
        let args = [
            "api",
            "graphql",
            "--paginate",
            "--field=owner={owner}",
            "--field=name={repo}",
            &format!("--field=number={number}"),
            &format!("--raw-field=query={STANDING}"),
        ];
        let mut standing = Standing::default();
        for page in self.0.read::<Value>(GH, &args, None)? {
            let pull = &page["data"]["repository"]["pullRequest"];
            let marked = |list: &str, flag: &'static str| {
                let nodes = pull[list]["nodes"].as_array().into_iter().flatten();
                nodes.filter(move |node| node[flag] == true)
            };
            for thread in marked("reviewThreads", "isResolved") {
                let first = &thread["comments"]["nodes"][0];
                standing.resolved.extend(first["databaseId"].as_u64());
            }
            for review in marked("reviews", "authorCanPushToRepository") {
                let login = review["author"]["login"].as_str();
                standing.maintainers.extend(login.map(String::from));
            }
        }
        Ok(standing)
    }
}

impl Comment {
    fn says_something(&self) -> bool {
        !pull::is_only_assent(self.body.as_deref().unwrap_or_default())
            && !matches!(self.state.as_deref(), Some("PENDING" | "DISMISSED"))
    }

    fn is_from_a_bot(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.kind == "Bot")
    }

    /// On a public repository anyone can write a comment, and an agent would take it for an order.
    fn is_trusted(&self, standing: &Standing) -> bool {
        ["OWNER", "MEMBER", "COLLABORATOR"].contains(&self.author_association.as_str())
            || self.is_from_a_bot()
            || (self.user.as_ref()).is_some_and(|user| standing.maintainers.contains(&user.login))
    }

    fn remark(self) -> Remark {
        let is_a_notice = self.is_from_a_bot() && self.path.is_none();
        let asks_for_work = !is_a_notice && self.state.as_deref() != Some("APPROVED");
        let place = self.path.map(|path| match (self.line, self.original_line) {
            (Some(line), _) => format!("{path}:{line}"),
            (None, Some(line)) => format!("{path}:{line}, which has changed since"),
            (None, None) => path,
        });
        let text = self.body.unwrap_or_default();
        let is_edited = self.updated_at != self.created_at;
        Remark {
            id: if is_edited {
                Remark::id_of_version(self.id, &text)
            } else {
                self.id
            },
            author: self.user.map(|user| user.login).unwrap_or_default(),
            place,
            asks_for_work,
            text,
        }
    }
}
