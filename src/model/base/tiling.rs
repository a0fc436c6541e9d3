//! The layouts of a lane's window.

use serde::{Deserialize, Serialize};

/// How the panes of a lane share its window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tiling {
    /// The first on the left, and the others one above another beside it.
    #[default]
    Main,
    Columns,
    Rows,
    Tiled,
}

impl Tiling {
    pub const ALL: [(&str, Self); 4] = [
        ("main", Self::Main),
        ("columns", Self::Columns),
        ("rows", Self::Rows),
        ("tiled", Self::Tiled),
    ];
}
