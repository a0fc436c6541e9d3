//! The sessions of Coven's daemon, which speaks HTTP on a Unix socket.

use std::path::PathBuf;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::process::local::LocalEnv;

const API_VERSION: &str = "coven.daemon.v1";
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REPLY_BYTES: usize = 16 << 20;
/// All that may stand in a path as it is.
const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CovenSession {
    pub id: String,
    #[serde(alias = "projectRoot")]
    pub project_root: PathBuf,
    pub harness: Option<String>,
    pub title: Option<String>,
    pub status: Option<String>,
    #[serde(alias = "archivedAt")]
    archived_at: Option<String>,
}

pub struct Daemon {
    socket: PathBuf,
}

impl Daemon {
    /// `None` if none is running. Without a socket, that costs one look at the disk.
    pub fn find(local: &LocalEnv) -> Result<Option<Self>> {
        let home = (local.env.path("COVEN_HOME")).or_else(|| Some(local.home()?.join(".coven")));
        let socket = (local.env.path("COVEN_SOCKET")).or_else(|| Some(home?.join("coven.sock")));
        let is_open = |socket: &PathBuf| std::os::unix::net::UnixStream::connect(socket).is_ok();
        let Some(daemon) = socket.filter(is_open).map(|socket| Self { socket }) else {
            return Ok(None);
        };
        match daemon.ask(Method::GET, "health", None)?["apiVersion"].as_str() {
            Some(API_VERSION) => Ok(Some(daemon)),
            other => {
                let version = text::line(other.unwrap_or("an unnamed version"));
                Err(Error::refused(format!("Coven's daemon speaks {version}"))
                    .hint(format!("Sluice knows {API_VERSION}")))
            }
        }
    }

    /// Those that are not archived.
    pub fn sessions(&self) -> Result<Vec<CovenSession>> {
        let reply = self.ask(Method::GET, "sessions", None)?;
        let listed = reply.get("sessions").unwrap_or(&reply);
        let mut sessions =
            Vec::<CovenSession>::deserialize(listed).context("cannot read Coven's sessions")?;
        sessions.retain(|session| session.archived_at.is_none());
        Ok(sessions)
    }

    pub fn send(&self, session: &CovenSession, message: &str) -> Result<()> {
        let path = format!(
            "sessions/{}/input",
            utf8_percent_encode(&session.id, ESCAPED)
        );
        let input = json!({"data": format!("{}\n", message.trim_end())});
        self.ask(Method::POST, &path, Some(input)).map(drop)
    }

    fn ask(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        const FAILED: &str = "Coven's daemon did not answer";
        let request = Request::builder()
            .method(method)
            .uri(format!("/api/v1/{path}"))
            .header("host", "localhost")
            .header("content-type", "application/json")
            .body(body.map(|body| body.to_string()).unwrap_or_default())
            .context(FAILED)?;
        let exchange = async {
            let stream = tokio::net::UnixStream::connect(&self.socket)
                .await
                .context(FAILED)?;
            let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
            let (mut sender, connection) = handshake.await.context(FAILED)?;
            tokio::spawn(connection);
            let (head, body) = sender
                .send_request(request)
                .await
                .context(FAILED)?
                .into_parts();
            let body = (Limited::new(body, MAX_REPLY_BYTES).collect().await)
                .map_err(|error| Error::inconclusive(format!("{FAILED}: {error}")))?;
            let body = body.to_bytes();
            if !head.status.is_success() {
                let said = text::cut(&text::line(&String::from_utf8_lossy(&body)), 200);
                return Err(Error::negative(format!(
                    "Coven's daemon said {}: {said}",
                    head.status
                )));
            }
            Ok(serde_json::from_slice(&body).unwrap_or_default())
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let answered = (runtime.context(FAILED)?)
            .block_on(async { tokio::time::timeout(TIMEOUT, exchange).await });
        answered.map_err(|_| Error::inconclusive(FAILED))?
    }
}
