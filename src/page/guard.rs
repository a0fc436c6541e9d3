//! What every request must pass, and the headers that every response has.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, Request};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use url::{Position, Url};

use super::Shared;
use super::listener::READ_TIMEOUT;
use crate::model::base::device::Device;
use crate::model::base::error::{Error, Outcome};

const MAX_BODY_BYTES: usize = 256 << 10;

const RESPONSE_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would send no Origin either.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The addresses by which this connection's client may know the server.
#[derive(Clone)]
pub struct OwnNames(pub Arc<[Url]>);

pub struct Refusal(pub StatusCode, pub Error);

impl Refusal {
    pub fn new(status: StatusCode, cause: &str, hint: &str) -> Self {
        Self(status, Error::refused(cause).hint(hint))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.outcome {
            Outcome::Refused => Self(StatusCode::BAD_REQUEST, error),
            _ => Self(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        (
            status,
            Json(json!({"error": error.cause, "hint": error.hint})),
        )
            .into_response()
    }
}

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = match admit(request).await {
        Ok(request) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        (response.headers_mut()).insert(
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        );
    }
    response
}

fn header_of(parts: &Parts, name: HeaderName) -> Option<&str> {
    (parts.headers.get(name)).map(|value| value.to_str().unwrap_or_default())
}

async fn admit(request: Request) -> Result<Request, Refusal> {
    let (parts, body) = request.into_parts();
    let names = parts
        .extensions
        .get()
        .map_or(&[][..], |OwnNames(names)| names);
    let host = header_of(&parts, header::HOST).unwrap_or_default();
    let is_own_host =
        |name: &Url| name[Position::BeforeHost..Position::AfterPort].eq_ignore_ascii_case(host);
    if !names.iter().any(is_own_host) {
        return Err(Refusal::new(
            StatusCode::MISDIRECTED_REQUEST,
            "this server does not go by that name",
            "behind a tunnel, give `sluice serve` the tunnel's address with --public-url",
        ));
    }
    let is_own_origin = match header_of(&parts, header::ORIGIN) {
        Some(origin) => (names.iter()).any(|name| name.origin().ascii_serialization() == origin),
        None => [Method::GET, Method::HEAD].contains(&parts.method),
    };
    if !is_own_origin {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "the request does not come from this page",
            "open the address that Sluice shows",
        ));
    }
    let too_large = || {
        let hint = format!("the limit is {} KiB", MAX_BODY_BYTES >> 10);
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the request is too large",
            &hint,
        )
    };
    let declared = header_of(&parts, header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
    if declared.is_some_and(|length: u64| length > MAX_BODY_BYTES as u64) {
        return Err(too_large());
    }
    let read = tokio::time::timeout(READ_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES));
    let too_slow = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request was too slow",
            "try again",
        )
    };
    let bytes = read.await.map_err(too_slow)?.map_err(|_| too_large())?;
    Ok(Request::from_parts(parts, Body::from(bytes)))
}

/// A request with the token of a paired device. The token is never in a cookie, which a browser
/// would also send to any other server on this machine.
#[derive(Clone)]
pub struct Paired {
    pub device: Device,
    token: String,
}

impl Paired {
    /// A device can be revoked or expire while it waits for a reply.
    pub fn is_still_paired(&self, shared: &Shared) -> bool {
        matches!(shared.devices.with_token(&self.token), Ok(Some(_)))
    }

    pub fn refusal() -> Refusal {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "this device is not paired",
            "pair it with a code from Sluice's terminal",
        )
    }
}

impl FromRequestParts<Arc<Shared>> for Paired {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let token =
            header_of(parts, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        let token = token.ok_or_else(Self::refusal)?.to_owned();
        let unreadable = |_| {
            Error::inconclusive("the paired devices cannot be read")
                .hint("`sluice devices` says why")
        };
        let device = shared.devices.with_token(&token).map_err(unreadable)?;
        Ok(Self {
            device: device.ok_or_else(Self::refusal)?,
            token,
        })
    }
}
