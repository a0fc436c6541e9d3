//! A stand-in for GitHub's API on a unix socket, for the real `gh`, with a bare repository as its remote.

use super::World;
use serde_json::{Value, json};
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
    pub hangs: bool,
    hanging: Vec<Request>,
}

pub struct GitHub {
    server: Arc<Server>,
    hub: Arc<Mutex<Hub>>,
}

impl GitHub {
    pub fn start(world: &mut World) -> Self {
        let socket = world.root.join("github");
        world.put(
            "home/.config/gh/config.yml",
            &format!("version: 1\nhttp_unix_socket: {}\n", socket.display()),
        );
        world.env.insert("GH_TOKEN".into(), "dummy-token".into());
        world.put("ssh", "#!/bin/sh\ncd $ROOT; eval \"$2\"");
        world.sh("git clone -q --bare . ../remote; mkdir ../acme; ln -s ../remote ../acme/shop.git; chmod +x ../ssh
            git config core.sshCommand $ROOT/ssh; git config ssh.variant simple
            git remote add origin git@github.com:acme/shop.git; git fetch -q; git branch -qu origin/main");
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
        let path = request.url().split('?').next().unwrap().to_owned();
        let reply = match path.strip_prefix("/repos/acme/shop/") {
            None => {
                json!({"data": self.graphql(body["query"].as_str().unwrap_or_default(), &body["variables"])})
            }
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
        let (kind, text) = reply
            .as_str()
            .map_or(("application/json", reply.to_string()), |log| {
                ("text/plain", log.into())
            });
        let _ = request.respond(
            Response::from_string(text)
                .with_header(Header::from_bytes("content-type", kind).unwrap()),
        );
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
