//! Identifiers and times, each with a type of its own.

use std::fmt::{self, Display, Write};
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

macro_rules! counted {
    ($($name:ident),*) => {$(
        #[derive(
            Clone,
            Copy,
            Debug,
            Default,
            PartialEq,
            Eq,
            PartialOrd,
            Ord,
            Hash,
            Serialize,
            Deserialize
        )]
        pub struct $name(pub i64);

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

macro_rules! hashed {
    ($($name:ident),*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(pub String);

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

counted!(
    TaskId, LaneId, ReceiptId, MessageId, RuleId, RunId, Revision
);
hashed!(TreeId, CommitId, BlobId, Digest);

fn prefix(hash: &str, length: usize) -> &str {
    hash.get(..length).unwrap_or(hash)
}

impl TreeId {
    pub fn short(&self) -> &str {
        prefix(&self.0, 7)
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        prefix(&self.0, 7)
    }
}

impl Digest {
    /// SHA-256.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::finish(Sha256::new_with_prefix(bytes))
    }

    pub fn finish(hasher: Sha256) -> Self {
        let mut hex = String::new();
        for byte in hasher.finalize().iter() {
            let _ = write!(hex, "{byte:02x}");
        }
        Self(hex)
    }

    /// Enough to tell apart the things of one machine, and short enough for a socket's name.
    pub fn short(&self) -> &str {
        prefix(&self.0, 10)
    }
}

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn after(self, delay: Duration) -> Self {
        let delay = i64::try_from(delay.as_millis()).unwrap_or(i64::MAX);
        Self(self.0.saturating_add(delay))
    }

    /// Zero if the clock was set back in between.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

const IDS_OF_A_HOST: i64 = 1 << 24;

impl LaneId {
    /// For a request that comes from no lane. Real ids start at 1.
    pub const NONE: Self = Self(0);

    /// Each host numbers its lanes within a range of its own, from here up. All of them fit in a
    /// JSON number.
    pub const FIRST_ON_A_HOST: Self = Self(1 << 32);

    pub fn range_of_host(name: &str) -> Range<Self> {
        let [a, b, c, ..]: [u8; 32] = Sha256::digest(name).into();
        let first = Self::FIRST_ON_A_HOST.0 + i64::from_be_bytes([0, 0, a, b, c, 0, 0, 0]);
        Self(first)..Self(first + IDS_OF_A_HOST)
    }

    /// It is the same for all the lanes of one host.
    pub fn host_number(self) -> i64 {
        self.0 / IDS_OF_A_HOST
    }
}
