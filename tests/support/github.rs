//! A stand-in for GitHub's API on a unix socket, for the real `gh`, with a bare repository as its remote.

use super::World;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use tiny_http::{Header, Request, Response, Server};

#[derive(Default)]
pub struct Hub {
    /// As GraphQL gives them. The first has the number 1.
    pub pulls: Vec<Value>,
    /// As GraphQL gives them, with `labels` as a list of names.
    pub issues: Vec<Value>,
    /// The answers to other requests, by the end of their path.
    pub pages: Vec<(&'static str, Value)>,
    /// The review threads, as GraphQL gives them.
    pub threads: Vec<Value>,
    /// The logins of the reviewers who may push.
    pub maintainers: Vec<&'static str>,
    /// As for a fine-grained token.
    pub refuses_checks: bool,
    /// The `Host` of each request.
    pub hosts: BTreeSet<String>,
    pub hangs: bool,
    hanging: Vec<Request>,
}

pub struct GitHub {
    server: Arc<Server>,
    hub: Arc<Mutex<Hub>>,
}

/// Gives the repository an `origin` on that host, which is really the bare repository `remote`.
/// The real ssh answers questions about its config, from the file `ssh_config`.
pub fn add_remote(world: &World, host: &str, owner: &str) {
    world.put("ssh_config", "");
    world.put(
        "ssh",
        "#!/bin/sh\n[ \"$1\" != -G ] || exec ssh -F $ROOT/ssh_config \"$@\"\ncd $ROOT; eval \"$2\"",
    );
    world.sh(&format!(
        "git clone -q --bare . ../remote; mkdir -p ../{owner}; ln -s $ROOT/remote ../{owner}/shop.git; chmod +x ../ssh
        git config core.sshCommand $ROOT/ssh; git config ssh.variant simple
        git remote add origin git@{host}:{owner}/shop.git; git fetch -q; git branch -qu origin/main"
    ));
}

impl GitHub {
    pub fn start(world: &mut World) -> Self {
        let socket = world.root.join("github");
        world.put(
            "home/.config/gh/config.yml",
            &format!("version: 1\nhttp_unix_socket: {}\n", socket.display()),
        );
        world.env.insert("GH_TOKEN".into(), "dummy-token".into());
        (world.env).insert("GH_ENTERPRISE_TOKEN".into(), "dummy-token".into());
        add_remote(world, "github.com", "acme");
        let github = Self {
            server: Arc::new(Server::http_unix(&socket).unwrap()),
            hub: Arc::default(),
        };
        let (server, hub) = (github.server.clone(), github.hub.clone());
        std::thread::spawn(move || {
            server
                .incoming_requests()
                .for_each(|request| hub.lock().unwrap().answer(request))
        });
        github
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut Hub) -> T) -> T {
        change(&mut self.hub.lock().unwrap())
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn without_labels(issue: &Value) -> Value {
    let mut issue = issue.clone();
    issue.as_object_mut().unwrap().remove("labels");
    issue
}

impl Hub {
    pub fn report_ci(&mut self, runs: Value) {
        let contexts = json!({"nodes": runs, "pageInfo": {"hasNextPage": false}});
        self.pulls[0]["statusCheckRollup"] =
            json!({"nodes": [{"commit": {"statusCheckRollup": {"contexts": contexts}}}]});
    }

    fn answer(&mut self, mut request: Request) {
        if self.hangs {
            return self.hanging.push(request);
        }
        if !request
            .headers()
            .iter()
            .any(|header| header.value.as_str().ends_with("dummy-token"))
        {
            return drop(request.respond(Response::empty(401)));
        }
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let headers = request.headers().iter();
        let host = headers.filter(|header| header.field.equiv("host"));
        self.hosts
            .extend(host.map(|header| header.value.to_string()));
        let url = request.url().to_owned();
        let path = url.split('?').next().unwrap().trim_start_matches("/api/v3");
        let query = body["query"].as_str().unwrap_or_default();
        let mut reply = match path.strip_prefix("/repos/acme/shop/") {
            None if self.refuses_checks && query.contains("statusCheckRollup") => {
                let message = "Resource not accessible by personal access token";
                json!({"errors": [{"type": "FORBIDDEN", "message": message}]})
            }
            None => json!({"data": self.graphql(query, &body["variables"])}),
            Some(path) if request.method().as_str() == "PATCH" => {
                self.pulls[path
                    .strip_prefix("pulls/")
                    .unwrap()
                    .parse::<usize>()
                    .unwrap()
                    - 1]["body"] = body["body"].clone();
                json!({})
            }
            Some(path) => self
                .pages
                .iter()
                .find(|(end, _)| path.ends_with(end))
                .map_or(json!([]), |(_, page)| page.clone()),
        };
        if let Some(status) = reply.as_u64() {
            return drop(request.respond(Response::empty(status as u16)));
        }
        // Lists come one item to a page.
        let page = url
            .split_once("&page=")
            .map_or(0, |(_, page)| page.parse().unwrap());
        let mut next = None;
        if let Some(items) = reply.as_array() {
            next = (page + 1 < items.len()).then(|| {
                format!(
                    "<https://api.github.com{path}?per_page=1&page={}>; rel=\"next\"",
                    page + 1
                )
            });
            reply = json!(Vec::from_iter(items.get(page)));
        }
        let (kind, text) = match reply.as_str() {
            Some(log) => ("text/plain", log.into()),
            None => ("application/json", reply.to_string()),
        };
        let mut response = Response::from_string(text);
        for (name, value) in [("content-type", Some(kind.into())), ("link", next)] {
            if let Some(value) = value {
                response.add_header(Header::from_bytes(name, value).unwrap());
            }
        }
        let _ = request.respond(response);
    }

    fn graphql(&mut self, query: &str, variables: &Value) -> Value {
        if query.contains("createPullRequest") {
            let (input, number) = (&variables["input"], self.pulls.len() + 1);
            let url = format!("https://github.com/acme/shop/pull/{number}");
            let head = input["headRefName"].as_str().unwrap();
            let (owner, branch) = head.split_once(':').unwrap_or(("acme", head));
            self.pulls.push(json!({
                "id": "P", "number": number, "url": url, "state": "OPEN", "title": input["title"], "body": input["body"], "isDraft": input["draft"],
                "headRefName": branch, "baseRefName": input["baseRefName"],
                "isCrossRepository": owner != "acme", "headRepositoryOwner": {"login": owner},
            }));
            json!({"createPullRequest": {"pullRequest": {"id": "P", "url": url}}})
        } else if query.contains("reviewThreads(") {
            let at = variables["endCursor"]
                .as_str()
                .map_or(0, |at| at.parse().unwrap());
            let more = json!({"hasNextPage": at + 1 < self.threads.len(), "endCursor": (at + 1).to_string()});
            let threads = json!({"nodes": Vec::from_iter(self.threads.get(at)), "pageInfo": more});
            let review =
                |login| json!({"authorCanPushToRepository": true, "author": {"login": login}});
            let reviews = json!({"nodes": Vec::from_iter(self.maintainers.iter().map(review))});
            let is_ours = variables["owner"] == "acme"
                && variables["name"] == "shop"
                && variables["number"] == 1;
            json!({"repository": {"pullRequest": is_ours.then(|| json!({"reviews": reviews, "reviewThreads": threads}))}})
        } else if query.contains("issueOrPullRequest(") {
            let wanted = |issue: &&Value| issue["number"] == variables["number"];
            let issue = self.issues.iter().find(wanted).map(without_labels);
            json!({"repository": {"hasIssuesEnabled": true, "issue": issue}})
        } else if query.contains("search(") || query.contains("issues(") {
            let search = variables["query"].as_str();
            let has_label = |label: &Value| search.unwrap().contains(&format!("label:{label}"));
            let wanted = |issue: &&Value| {
                let labels = issue["labels"].as_array().unwrap();
                issue["state"] == "OPEN" && (search.is_none() || labels.iter().any(has_label))
            };
            let nodes: Vec<_> = self
                .issues
                .iter()
                .filter(wanted)
                .map(without_labels)
                .collect();
            let page = json!({"nodes": nodes, "pageInfo": {"hasNextPage": false}});
            json!({"repository": {"hasIssuesEnabled": true, "issues": page}, "search": page})
        } else if query.contains("pullRequests(") {
            let wanted = |pull: &&Value| {
                pull["state"] == "OPEN"
                    && [&variables["headBranch"], &variables["headRefName"]]
                        .contains(&&pull["headRefName"])
            };
            json!({"repository": {"pullRequests": {"nodes": self.pulls.iter().filter(wanted).collect::<Vec<_>>()}}})
        } else if query.contains("pullRequest(") {
            json!({"repository": {"pullRequest": self.pulls[variables["pr_number"].as_u64().unwrap() as usize - 1]}})
        } else {
            let repository = json!({"id": "R", "name": "shop", "owner": {"login": "acme"}, "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}});
            if query.contains("repo_000") {
                json!({"repo_000": repository})
            } else {
                json!({"repository": repository})
            }
        }
    }
}
