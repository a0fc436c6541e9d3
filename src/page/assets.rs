//! The page's files, which are the same for every project and need no pairing.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../../assets/page/", $name)))),*]
    };
}

const FILES: &[(&str, &[u8])] = embedded![
    "index.html",
    "style.css",
    "manifest.webmanifest",
    "icon.svg",
    "icon.png",
    "actions.js",
    "app.js",
    "backlog.js",
    "camera.js",
    "changes.js",
    "code.js",
    "dom.js",
    "drafts.js",
    "files.js",
    "graph.js",
    "inbox.js",
    "lane.js",
    "list.js",
    "loader.js",
    "new-lane.js",
    "overview.js",
    "pairing.js",
    "pointer.js",
    "records.js",
    "server.js",
    "terminal.js",
];

pub async fn serve(uri: Uri) -> Response {
    let wanted = match uri.path() {
        "/" => "index.html",
        path => path.trim_start_matches('/'),
    };
    let Some((name, content)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "application/manifest+json",
    };
    ([(header::CONTENT_TYPE, media_type)], *content).into_response()
}
