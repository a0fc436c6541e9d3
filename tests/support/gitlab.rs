//! A stand-in for GitLab's API on loopback, for the real `glab`, with a bare repository as its remote.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::World;
use super::github::add_remote;
use super::site::{Answer, Site, Visit};

/// Nothing in the host's name says that it is a GitLab.
pub const HOST: &str = "code.example.com";
const PROJECT: &str = "projects/acme/web/shop";
const FORK: &str = "projects/me/shop";

#[derive(Default)]
pub struct Lab {
    /// The first has the number 1.
    pub requests: Vec<Value>,
    /// The answers to other calls, by the end of their path. A number is a status.
    pub pages: Vec<(&'static str, Value)>,
    pub is_logged_out: bool,
}

pub struct GitLab {
    _site: Site,
    lab: Arc<Mutex<Lab>>,
}

impl GitLab {
    pub fn start(world: &World) -> Self {
        let lab = Arc::<Mutex<Lab>>::default();
        let shared = lab.clone();
        let site = Site::at("127.0.0.1:0", move |visit| {
            shared.lock().unwrap().answer(visit)
        });
        let address = site.url.trim_start_matches("http://");
        world.put(
            "home/.config/glab-cli/config.yml",
            &format!("telemetry: false\nhosts:\n  {HOST}:\n    api_host: {address}\n    api_protocol: http\n    token: dummy-token\n"),
        );
        world.sh("chmod 600 ~/.config/glab-cli/config.yml");
        add_remote(world, HOST, "acme/web");
        Self { _site: site, lab }
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut Lab) -> T) -> T {
        change(&mut self.lab.lock().unwrap())
    }
}

impl Lab {
    fn answer(&mut self, visit: &Visit) -> Answer {
        if self.is_logged_out || !visit.headers.contains("private-token: dummy-token") {
            return Answer::status(401);
        }
        let url = url::Url::parse(&format!("http://{HOST}{}", visit.path)).unwrap();
        let parameter = |name: &str| {
            let found = url.query_pairs().filter(|(key, _)| key == name).last();
            found.map(|(_, value)| value.into_owned())
        };
        let path = url
            .path()
            .trim_start_matches("/api/v4/")
            .replace("%2F", "/");
        let body: Value = serde_json::from_str(&visit.body).unwrap_or_default();
        let number = path.strip_prefix(&format!("{PROJECT}/merge_requests/"));
        let number = number.and_then(|number| number.parse::<usize>().ok());
        let project_id = if path.starts_with(FORK) { 2 } else { 1 };
        let reply = match (visit.method.as_str(), number) {
            ("POST", _) => {
                let number = self.requests.len() + 1;
                self.requests.push(json!({
                    "iid": number, "web_url": format!("https://{HOST}/acme/web/shop/-/merge_requests/{number}"),
                    "state": "opened", "title": body["title"], "description": body["description"],
                    "draft": body["title"].as_str().unwrap().starts_with("Draft: "),
                    "source_branch": body["source_branch"], "target_branch": body["target_branch"],
                    "source_project_id": project_id, "target_project_id": body["target_project_id"].as_u64().unwrap_or(project_id),
                }));
                self.requests[number - 1].clone()
            }
            (method, Some(number)) => {
                if method == "PUT" {
                    self.requests[number - 1]["description"] = body["description"].clone();
                }
                self.requests[number - 1].clone()
            }
            _ if path == PROJECT || path == FORK => json!({"id": project_id}),
            _ if path == format!("{PROJECT}/merge_requests") => {
                let is_wanted = |request: &&Value| {
                    request["state"] == "opened"
                        && request["source_branch"] == json!(parameter("source_branch"))
                };
                json!(Vec::from_iter(self.requests.iter().filter(is_wanted)))
            }
            _ => {
                let found = self.pages.iter().find(|(end, _)| path.ends_with(end));
                found.map_or(json!(404), |(_, page)| page.clone())
            }
        };
        match reply {
            Value::Number(status) => Answer::status(status.as_u64().unwrap() as u16),
            Value::String(log) => Answer::of("text/plain", log),
            // Lists come one item to a page.
            Value::Array(items) => {
                let page = parameter("page").map_or(1, |page| page.parse().unwrap());
                let items_of_page = json!(Vec::from_iter(items.get(page - 1)));
                let answer = Answer::of("application/json", items_of_page.to_string());
                if page >= items.len() {
                    return answer;
                }
                let host = visit
                    .headers
                    .lines()
                    .find_map(|line| line.strip_prefix("host: "));
                let next = format!(
                    "<http://{}{}&page={}>; rel=\"next\"",
                    host.unwrap(),
                    visit.path,
                    page + 1
                );
                answer.with("link", &next)
            }
            other => Answer::of("application/json", other.to_string()),
        }
    }
}
